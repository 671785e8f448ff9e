"""The default server, whose Ray is its own: private, and with the results of a run without it."""

import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from equiloop.result import Result
from equiloop_worker.cluster import PRIVATE
from tests.service.harness import (
    EQUILOOP,
    Server,
    addresses,
    launch,
    small_study,
    study_files,
    traced,
    until,
)

JOBS = {"search": {"subsamples": 12, "restarts": 8}, "llc": {"subsamples": 12}}


@pytest.fixture(scope="module")
def server(network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    with Server(folder, command=traced(folder / "trace", EQUILOOP, "serve")) as server:
        yield server


@pytest.mark.parametrize("kind", JOBS)
def test_a_served_job_gives_the_files_of_the_command_alone(server, kind, tmp_path):
    # Targets that vary between cells, or LLC could not tell their effects from batch effects.
    simulation = small_study(500, "abundance")
    dataset = server.upload(study_files(simulation))
    job = server.finish(server.submit(dataset, kind, **JOBS[kind]))["id"]
    data, design, _ = simulation.write(tmp_path)
    flags = [f"--{name}={value}" for name, value in JOBS[kind].items()]
    command = [EQUILOOP, "run", data, "--design", design, "--method", kind, "--workers=1", *flags]
    subprocess.run([*command, "--out", tmp_path / "out"], check=True, capture_output=True)
    for name in ("edge_probabilities.csv", "edges.csv", "tables.json", "result.json"):
        served = server.api.get(f"/v1/jobs/{job}/files/{name}").content
        assert served == (tmp_path / "out" / name).read_bytes()
    matrix = server.matrix(job)
    assert matrix["final"] and matrix["variables"] == ["a", "b", "c"]
    alone = Result.load(tmp_path / "out").edge_probabilities
    np.testing.assert_array_equal(np.array(matrix["probabilities"], float), alone)
    for cause, effect in simulation.graph:
        assert alone.loc[cause, effect] > 0.9 > 0.5 > alone.loc[effect, cause]


def test_ray_is_closed_to_other_users_of_the_machine(server, tmp_path):
    processes = psutil.Process(server.process.pid).children(recursive=True)
    (raylet,) = (process for process in processes if process.name() == "raylet")
    token = raylet.environ()["RAY_AUTH_TOKEN"]
    assert len(token) == 64 and not any(token in " ".join(p.cmdline()) for p in processes)
    for folder in (*Path(server.temporary).glob("equiloop-*"), server.data):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    address = re.search(r"--gcs-address=(\S+)", " ".join(raylet.cmdline()))[1]
    join = [sys.executable, "-c", f"import ray; ray.init({address!r})"]
    log = tmp_path / "log"
    attempt = launch(join, log, **PRIVATE, RAY_AUTH_MODE="disabled", HOME=tmp_path)
    assert attempt.wait(120) and "AuthenticationError" in log.read_text()


def test_actors_are_in_the_servers_session_where_their_niceness_counts(server, dataset):
    server.finish(server.submit(dataset, "check"))
    processes = psutil.Process(server.process.pid).children(recursive=True)
    actors = [process.pid for process in processes if process.name().startswith("ray::Actor")]
    assert {os.getsid(actor) for actor in actors} == {os.getsid(server.process.pid)}
    assert os.getpgid(server.process.pid) not in map(os.getpgid, actors)  # nor reached by Ctrl-C


def test_nothing_listens_or_connects_beyond_loopback(server, dataset, network):
    server.finish(server.submit(dataset, "check"))
    listeners = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in network.processes()
        if process.is_running()
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    }
    assert server.stop() == 0
    until(lambda: not network.processes())
    assert "127.0.0.1" in listeners & addresses(server.folder / "trace")
    assert listeners | addresses(server.folder / "trace") <= {"127.0.0.1", "::1"}
    assert "htons(53)" not in (server.folder / "trace").read_text()
    assert not list(Path(server.temporary).glob("equiloop-*"))
    for line in server.log.read_text().splitlines()[2:]:
        assert json.loads(line)["level"] == "info"
