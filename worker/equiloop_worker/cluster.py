"""Starts or joins Ray, so that it contacts nobody else and only its owner can use it.

Left to itself, Ray listens on every interface, finds its address through a public resolver, asks
the clouds' metadata services where it is, and reports its use. It reads the settings against that
when it is imported, so nothing may import it before `connected` does.
"""

import os
import secrets
import site
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from logging import ERROR
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import structlog

from equiloop.basics.errors import InputError
from equiloop.running import machine
from equiloop_worker.temporary import private_folder

USER_HOME = "EQUILOOP_USER_HOME"
"""The variable from which actors get back the home that holds the user's caches."""
LOOPBACK_ONLY = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
OBJECT_STORE_BYTES = 2**30
PRIVATE = {
    LOOPBACK_ONLY: "0",  # on Linux too; an address that is given is still used
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # `ray start` reports that reports are off
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a call after the shutdown would start a Ray of its own
}

log = structlog.get_logger()


class Place(NamedTuple):
    """Join the cluster at `address`, or head one at `listen`, or else start Ray on loopback."""

    cpus: int | None = None
    memory: int | None = None
    listen: str | None = None
    address: str | None = None

    def resources(self) -> tuple[int, int]:
        """The CPUs and bytes that this machine gives. Ray's own count ignores what SLURM allots."""
        memory = self.memory or machine.memory()
        # Unless told, no more actors than leave half of the memory for their jobs.
        unasked = 0 if self.address else machine.workers(memory // 2)
        return unasked if self.cpus is None else self.cpus, memory


@contextmanager
def connected(place: Place) -> Iterator[None]:
    """Call it on the main thread, since Ray ends with the thread that started it."""
    listen, address, (cpus, memory) = place.listen, place.address, place.resources()
    if "ray" in sys.modules:
        raise RuntimeError("Ray was imported too early to be kept from contacting the outside.")
    if listen and address:
        raise InputError("Give an address for Ray to listen on or one to join, not both.")
    with ExitStack() as stack:
        folder = stack.enter_context(_ray_folder())
        if head := listen or address:
            _require_token(own_cluster=bool(listen))
            head, own = _locate(head)
            if listen and _split(head)[0] != own:
                raise InputError(f"Ray cannot listen on {listen}: not an address of this machine.")
            stack.enter_context(_node(folder, head, own, place))
            how: dict[str, Any] = {"address": head, "_node_ip_address": own}
        else:
            os.environ.pop("RAY_AUTH_TOKEN_PATH", None)
            os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
            how = {"address": "local", "num_cpus": cpus, "_memory": memory, "num_gpus": 0}
            how |= {"object_store_memory": OBJECT_STORE_BYTES, "include_dashboard": False}
        os.environ.update(PRIVATE)
        import ray

        try:
            with _home(folder):
                ray.init(
                    **how, _temp_dir=str(folder / "ray"), log_to_driver=False, logging_level=ERROR
                )
        except Exception as error:  # its time limits, which a very busy machine passes, are fixed
            raise InputError(f"Ray did not start: {error}") from error
        stack.callback(ray.shutdown)
        yield


def work_for(address: str, cpus: int | None, memory: int | None) -> None:
    """Give this machine's CPUs to the cluster at `address`, and again whenever that restarts."""
    _require_token(own_cluster=False)
    _split(address)
    place = Place(cpus, memory)
    while True:
        try:
            socket.create_connection(_split(address), timeout=5).close()
            head, own = _locate(address)
            with _ray_folder() as folder, _node(folder, head, own, place) as node:
                log.info("joined", head=head)
                # Ray itself would wait a minute for a head that cannot come back as it was.
                while node.poll() is None and not _refuses(head):
                    time.sleep(1)
            log.warning("left", head=head)
        except (OSError, InputError) as error:
            log.warning("cannot join yet", head=address, cause=str(error))
        time.sleep(2)


def _refuses(head: str) -> bool:
    try:
        socket.create_connection(_split(head), timeout=5).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return False


def _require_token(*, own_cluster: bool) -> None:
    if os.environ.get("RAY_AUTH_MODE") == "disabled" and not own_cluster:
        return
    os.environ["RAY_AUTH_MODE"] = "token"
    if not (os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")):
        raise InputError(
            "Set RAY_AUTH_TOKEN (or RAY_AUTH_TOKEN_PATH) to the same secret on every machine: "
            "whoever can reach Ray can run code."
        )


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16) or "/" in host:
        raise InputError(f"Ray's address must be HOST:PORT, not {address!r}.")
    return host, int(port)


def _locate(address: str) -> tuple[str, str]:
    """The head's address in numbers, and this machine's as the head sees it."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(_split(address))  # only picks a route; nothing is sent
        except OSError as error:
            raise InputError(f"Cannot reach Ray's address {address}: {error}.") from error
        (host, port), own = probe.getpeername(), probe.getsockname()[0]
    if host.startswith("127."):
        raise InputError(f"{address} is on loopback. Give the head's address on the network.")
    return f"{host}:{port}", own


def short_enough(temporary: str) -> str:
    """Where Ray's folder goes. The path of that may have 43 bytes at most."""
    return temporary if len(os.fsencode(temporary)) <= 21 else "/tmp"


@contextmanager
def _ray_folder() -> Iterator[Path]:
    """A home for Ray that is closed to other users.

    Ray opens the folder of its sockets and logs to everyone, so that is `ray` within this one.
    """
    with private_folder(short_enough(gettempdir())) as folder:
        # With this file in its home, Ray does not ask which cloud it is on.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        yield folder


@contextmanager
def _home(folder: Path) -> Iterator[None]:
    """Processes that start meanwhile have `folder` as their home."""
    home = str(Path.home())
    os.environ.update({USER_HOME: home, "PYTHONUSERBASE": site.getuserbase(), "HOME": str(folder)})
    try:
        yield
    finally:
        os.environ["HOME"] = home


@contextmanager
def _node(folder: Path, head: str, own: str, place: Place) -> Iterator[subprocess.Popen[bytes]]:
    """A Ray node that has started. It ends with this process, however that ends."""
    flags = [f"--temp-dir={folder}/ray", "--num-gpus=0"]
    flags += [f"--object-store-memory={OBJECT_STORE_BYTES}", "--dashboard-agent-listen-port=0"]
    flags += ["--min-worker-port=0", "--max-worker-port=0"]
    cpus, memory = place.resources()
    flags += [f"--num-cpus={cpus}", f"--memory={memory}"]
    if place.listen:
        flags += ["--head", f"--port={_split(head)[1]}", "--include-dashboard=false"]
    else:
        flags += [f"--address={head}"]
    output = folder / "node.log"
    with _home(folder), output.open("w") as file:
        node = subprocess.Popen(
            [sys.executable, "-m", "equiloop_worker.node", own, *flags],
            env=os.environ | PRIVATE,
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file,
            process_group=0,
        )
    with node:
        while not (folder / "ray" / "ray_current_cluster").exists():
            if node.poll() is not None:
                raise InputError(f"Ray did not start at {head}:\n{output.read_text()[-600:]}")
            time.sleep(0.1)
        yield node
