"""Starts the service's parts in order, and stops them in reverse."""

import os
import resource
import shlex
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack, suppress
from multiprocessing.util import Finalize

import uvicorn

from equiloop.analyses import KINDS
from equiloop.basics.errors import InputError
from equiloop.running.machine import ONE_THREAD
from equiloop_service.apart import preloaded
from equiloop_service.app import create_app
from equiloop_service.observe import log_to_stderr
from equiloop_service.scheduler import Scheduler
from equiloop_service.settings import Settings
from equiloop_service.store import Store
from equiloop_worker.cluster import Place
from equiloop_worker.pieces import code_version
from equiloop_worker.temporary import private_folder

PRELOADED = (
    "equiloop_service.cli",
    "equiloop_service.intake",
    "equiloop_service.matrices",
    "equiloop_service.routes.drawings",
    "equiloop_service.scheduler",
    "equiloop.reading.assemble",
    "equiloop.structure.paper",
    "equiloop.views.exports",
    "equiloop.views.files",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_svg",
    *(f"equiloop.analyses.{kind}.job" for kind in KINDS),
)
"""With what those import only when they need it, which each forked process would do again."""


def serve(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. Call it on the main thread."""
    log_to_stderr()
    code_version()  # of the files as they are now, whatever is installed later
    os.environ.update(ONE_THREAD)
    for secret in ("EQUILOOP_TOKEN", "EQUILOOP_DATABASE_URL"):
        os.environ.pop(secret, None)  # no child process needs them
    _raise_file_limit()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        store = stack.enter_context(Store.for_server(settings))
        listener = stack.enter_context(_bind(settings.host, settings.port))
        place = Place(
            settings.cpus, settings.memory_bytes, settings.ray_listen, settings.ray_address
        )
        scheduler = Scheduler(store, place, settings.actors)
        stack.callback(scheduler.pool.close)
        _own_temporary_folder()
        stack.enter_context(preloaded(PRELOADED))
        config = uvicorn.Config(
            create_app(settings, store, scheduler),
            log_config=None,
            access_log=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=2,
        )
        stack.enter_context(scheduler.running())
        listener.listen()
        given = settings.token.get_secret_value().strip() if settings.token else None
        _announce(listener, settings, store.people.admit_first(given))
        uvicorn.Server(config).run([listener])


def _own_temporary_folder() -> None:
    """Whatever killed processes leave in it goes with it: at the exit, or at the next start."""
    stack = ExitStack()
    folder = stack.enter_context(private_folder(tempfile.gettempdir()))
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder)
    Finalize(None, stack.close, exitpriority=-1000)  # once multiprocessing has removed its own


def _bind(host: str, port: int) -> socket.socket:
    # With the protocol named, asyncio turns off Nagle's delay on each connection.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    return listener


def _raise_file_limit() -> None:
    """Each poller holds a socket and each uploaded file a descriptor; the usual limit is 1,024."""
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _announce(listener: socket.socket, settings: Settings, new_token: str | None) -> None:
    host, port = listener.getsockname()[:2]
    host = "127.0.0.1" if host == "0.0.0.0" else f"[{host}]" if ":" in host else host
    link = f"http://{host}:{port}/"
    if new_token:
        print(f"Equiloop is ready. Sign in at {link}#token={new_token}")
        print("Keep that token: it is stored only as a hash.")
    else:
        print(f"Equiloop is ready at {link}")
        folder = shlex.quote(str(settings.data_dir))
        print(f"For a new token: equiloop tokens create admin --data-dir {folder}")
    sys.stdout.flush()
