"""The whole path on a simulated study: a service, an upload, a search on Ray, and the truth."""

import os
import re
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import psutil

from equiloop.result import Result
from equiloop.simulate import Simulation, as_measured, signalling
from equiloop.views.findings import findings
from equiloop.views.view import THRESHOLD
from equiloop_service.cli import printing
from equiloop_service.cli.jobs import connected

STOP_SECONDS = 30


def run_demo(*, stay: bool) -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    simulation, token = as_measured(signalling(cells=2000)), secrets.token_urlsafe()
    study = simulation.study
    click.echo("Starting the service and Ray, on this machine only ...")
    with temporary_service(token) as url, connected(url, token) as client:
        dataset = client.upload(study, name="Simulated signalling")
        printing.paragraph(
            f"Uploaded {dataset.cell_count:,} simulated cells of {len(study.variables)} proteins: "
            f"{', '.join(condition.name for condition in study.conditions)}. They come as "
            "from a cytometer, with replicates, cell size and noise that nothing is told about."
        )
        click.echo("Searching. The first search after installing also compiles the code ...\n")
        _show(client.search(dataset, name="Demo"), simulation)
        if stay:
            click.echo(f"\nThe dashboard is at {url}#token={token}")
            click.echo("Ctrl-C stops the service and deletes all that it holds.")
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(60)
    click.echo("\nThe service has stopped. For your own data, see: equiloop run --help")


def _show(result: Result, simulation: Simulation) -> None:
    probabilities, system = result.tables["edge_probabilities"], simulation.system
    found = {edge for edge, value in probabilities.stack().items() if value >= THRESHOLD}
    slopes = dict(zip(system.graph, system.weights[system.weights != 0], strict=True))
    rows = [
        (
            " -> ".join(edge),
            slopes.get(edge),
            probabilities.loc[edge],
            "missed" if edge not in found else "found" if edge in slopes else "false",
        )
        for edge in sorted(found | set(slopes))
    ]
    printing.table(("edge", "true slope", "probability", ""), rows)
    click.echo(
        f"\nFound {len(found & set(slopes))} of the {len(slopes)} true edges, "
        f"and {len(found - set(slopes))} that are false."
    )
    printing.paragraph(findings(result, None)[-1])
    for loop in result.summary["loops"]:
        if loop["share"] >= THRESHOLD:
            path = " -> ".join([*loop["variables"], loop["variables"][0]])
            click.echo(f"Feedback loop: {path}, in {loop['share']:.0%} of the subsamples.")


@contextmanager
def temporary_service(token: str) -> Iterator[str]:
    """The address of a service on a free loopback port. It leaves no file and no process."""
    # The user's own settings could point it at their database or their cluster.
    environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("EQUILOOP_")}
    with TemporaryDirectory(prefix="equiloop-") as folder, Path(folder, "log").open("w+") as log:
        command = ["serve", "--host", "127.0.0.1", "--port", "0", "--data-dir", f"{folder}/data"]
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "equiloop_service.cli", *command],
            env=environment | {"EQUILOOP_TOKEN": token},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,  # Ctrl-C reaches only us, and we stop it in good order
        ) as server:
            try:
                links = (re.search(r"http://[\d.:]+/", line) for line in server.stdout or ())
                if link := next(filter(None, links), None):
                    yield link[0]
                    return
            finally:
                _stop(server)
        log.seek(0)
        raise click.ClickException(f"The service did not start.\n{log.read()[-2000:].strip()}")


def _stop(server: subprocess.Popen[str]) -> None:
    """Ask it to stop, and then end whatever is left of the processes that it had."""
    family = psutil.Process(server.pid).children(recursive=True)
    server.terminate()
    try:
        with suppress(subprocess.TimeoutExpired):
            server.wait(STOP_SECONDS)
    finally:
        server.kill()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(family, timeout=1)
