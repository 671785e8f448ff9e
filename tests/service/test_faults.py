"""No single fault costs a job, and no job holds up another: on a server with one CPU."""

import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.service.harness import detail, has_ended, repeated, study_files, until

SETTINGS = {"cpus": 1, "memory_bytes": 2**30}
ROOM = 2**28
"""What that leaves for jobs."""
FOREVER = {"seconds": 3600, "subsamples": 20}


@pytest.fixture(scope="module")
def undisturbed(server, dataset):
    return server.matrix(server.finish(server.submit(dataset, subsamples=40, seed=1))["id"])


@pytest.fixture(autouse=True)
def tidy(server):
    yield
    for job in server.get("/v1/jobs", status=["queued", "running"])["items"]:
        server.api.post(f"/v1/jobs/{job['id']}/cancel")
    (server.folder / "hold").unlink(missing_ok=True)


def sql(server, script):
    with closing(sqlite3.connect(server.data / "equiloop.sqlite", timeout=60)) as database:
        database.executescript(script)


def knockouts(variables, conditions, cells):
    """The files of a screen of noise."""
    names = [f"g{j}" for j in range(variables)]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(conditions * cells, variables)))
    table = table.round(2).set_axis(names, axis=1).assign(condition=table.index // cells)
    rows = "".join(f"{c},{names[c % variables]},abundance\n" for c in range(conditions))
    return [
        ("files", ("cells.csv", table.to_csv(index=False))),
        ("design", ("design.csv", f"condition,target,type\n{rows}")),
    ]


def test_a_killed_drawing_is_drawn_again(server, dataset, undisturbed):
    server.hold()
    job = server.submit(dataset, subsamples=40, seed=1, held_drawing=True)
    os.kill(until(lambda: server.drawings(1))[0].pid, signal.SIGKILL)
    until(lambda: len(server.drawings(1)) == 2)
    assert server.get(f"/v1/jobs/{job}")["seconds_left"] > 0
    server.release()
    server.finish(job)
    assert server.matrix(job) == undisturbed and len(server.runs(1)) == 40


def test_long_drawings_hold_up_nobody_else_and_cancelling_ends_them(server, dataset):
    server.hold()
    ann = server.user("drawing")
    large = [server.submit(dataset, api=ann, seed=2, held_drawing=True) for _ in range(4)]
    until(lambda: len(server.drawings(2)) == 4)
    processes = [psutil.Process(drawing.pid) for drawing in server.drawings(2)]
    server.finish(server.submit(dataset))
    for job in large:
        ann.post(f"/v1/jobs/{job}/cancel")
    until(lambda: all(map(has_ended, processes)))
    until(lambda: not list((server.data / "scratch").glob("tmp*")))


def test_only_the_units_of_damaged_pieces_run_again(server, dataset, undisturbed):
    job = server.midway(dataset, actors=1)
    sql(
        server,
        """
        UPDATE pieces SET data = substr(data, 1, 100) WHERE unit = 1;
        UPDATE pieces SET data = x'' WHERE unit = 2;
        UPDATE pieces SET data = zeroblob(length(data)) WHERE unit = 4;
        UPDATE pieces SET data = (SELECT data FROM pieces WHERE unit = 0) WHERE unit = 6;
        DELETE FROM pieces WHERE unit = 7;
        """,
    )
    assert server.matrix(job)["subsamples"] == 5
    server.release()
    server.finish(job)
    assert server.matrix(job) == undisturbed
    assert repeated(server.runs(1)) == {1, 2, 4, 6, 7}


def test_a_piece_that_cannot_be_stored_fails_its_job_alone(server, dataset):
    sql(
        server,
        """
        CREATE TRIGGER refuse BEFORE INSERT ON pieces WHEN length(NEW.data) > 5000 BEGIN
            SELECT RAISE(ABORT, 'too large') WHERE length(NEW.data) > 50000;
            SELECT abs(-9223372036854775807 - 1 + 0 * NEW.unit);
        END
        """,
    )
    bad = {"too large": 60_000, "integer overflow": 6_000}
    jobs = {cause: server.submit(dataset, padding=size) for cause, size in bad.items()}
    server.finish(server.submit(dataset))
    for cause, job in jobs.items():
        assert server.finish(job, "failed")["error"] == f"Storing its pieces failed: {cause}"
    sql(server, "DROP TRIGGER refuse")


def test_time_left_appears_before_a_unit_ends(server, dataset):
    job = server.submit(dataset, **FOREVER)
    assert server.wait(job, lambda info: info["seconds_left"])["units_done"] == 0


def test_a_job_too_large_is_refused_before_it_is_made(server):
    def refusal(dataset, kind, **options):
        body = {"dataset_id": dataset, "kind": kind, "options": options}
        return detail(server.api.post("/v1/jobs", json=body), 422)

    wide = server.upload(knockouts(variables=400, conditions=150, cells=3))
    for kind in ("search", "llc"):
        assert "GiB of memory, and an actor can have 0.25 GiB" in refusal(wide, kind)
    many = server.upload(knockouts(variables=3, conditions=1000, cells=6))
    for model in ("full", "paper"):
        assert "GiB of memory" in refusal(many, "validate", subsamples=100_000, model=model)
    limit = "100,016 units, and the limit is 100,000"
    assert limit in refusal(many, "search", subsamples=100_000, model="paper")


def test_jobs_that_do_not_fit_in_memory_together_take_turns(server, dataset):
    server.hold()
    large = {"memory": ROOM * 2 // 3, "subsamples": 2}
    first = server.submit(dataset, seed=3, held_from=1, **large)
    until(lambda: len(server.runs(3)) == 2)
    second = server.submit(dataset, api=server.user("large"), seed=4, **large)
    server.finish(server.submit(dataset))
    assert not server.runs(4)
    server.release()
    server.finish(first)
    server.finish(second)


def test_a_small_job_passes_however_many_long_ones(server, dataset):
    """Their own user's too, and when they have taken every spare."""
    users = [server.user(name) for name in ("u1", "u2", "u3", "u4")]
    for seed, api in enumerate([users[0], users[0]], 10):
        server.submit(dataset, api=api, seed=seed, **FOREVER)
        until(lambda seed=seed: server.runs(seed))
    server.finish(server.submit(dataset, api=users[0]))
    for seed, api in enumerate(users[1:], 12):
        server.submit(dataset, api=api, seed=seed, **FOREVER)
        until(lambda seed=seed: server.runs(seed))
    server.finish(server.submit(dataset))
    assert [len(server.runs(seed)) for seed in range(10, 14)] == [1] * 4


def test_missing_files_are_named_as_such(server):
    dataset = server.upload()
    job = server.finish(server.submit(dataset))["id"]
    body = {"dataset_id": dataset, "kind": "toy"}
    study = server.data / "datasets" / dataset / "study.npz"
    study.write_bytes(study.read_bytes()[:500])
    assert "damaged" in detail(server.api.post("/v1/jobs", json=body), 410)
    shutil.rmtree(study.parent)
    for folder in ("jobs", "scratch"):
        shutil.rmtree(server.data / folder)
    assert "missing" in detail(server.api.post("/v1/jobs", json=body), 410)
    routes = [f"jobs/{job}/{r}" for r in ("result", "files", "files/a", "edge-probabilities")]
    for route in (*routes, f"datasets/{dataset}/cells?x=a&y=b"):
        message = detail(server.api.get(f"/v1/{route}"), 410)
        assert "missing from the server's data folder" in message
    for route in (f"jobs/{job}", f"datasets/{dataset}"):
        assert server.api.delete(f"/v1/{route}").status_code == 204
    server.finish(server.submit(server.upload()))


def test_a_dataset_that_is_deleted_during_a_submission(server):
    with ThreadPoolExecutor() as threads, server.client(server.token) as other:
        for _ in range(8):
            body = {"dataset_id": server.upload(), "kind": "toy", "options": {"seconds": 60}}
            submission = threads.submit(other.post, "/v1/jobs", json=body)
            deletion = server.api.delete(f"/v1/datasets/{body['dataset_id']}")
            assert (submission.result().status_code, deletion.status_code) in [
                (404, 204),
                (202, 409),
            ]


def test_a_repeated_upload_gives_the_same_dataset(server):
    def upload(files):
        return server.api.post("/v1/datasets", files=files, headers={"Idempotency-Key": "once"})

    before = set((server.data / "datasets").iterdir())
    with ThreadPoolExecutor() as threads:
        (made,) = {answer.json()["id"] for answer in threads.map(upload, [study_files()] * 3)}
    detail(upload(knockouts(3, 3, 20)), 409)
    assert {folder.name for folder in set((server.data / "datasets").iterdir()) - before} == {made}


@pytest.mark.parametrize("name", ["gcs_server", "raylet"])
def test_the_server_outlives_rays_own_processes(server, dataset, undisturbed, name):
    job = server.midway(dataset, actors=1)
    family = psutil.Process(server.process.pid).children()
    (relay,) = (process for process in family if "equiloop_worker.relay" in process.cmdline())
    ray = relay.children(recursive=True)
    for process in ray:
        with suppress(psutil.NoSuchProcess):
            if process.name() == name:
                process.kill()
    until(lambda: server.api.get("/readyz").status_code == 503)
    paused = server.get(f"/v1/jobs/{job}")
    assert "Ray does not answer" in paused["waiting"] and paused["seconds_left"] is None
    assert server.api.get("/healthz").is_success
    meanwhile = server.submit(dataset)
    server.release()
    server.finish(job)
    server.finish(meanwhile)
    assert server.matrix(job) == undisturbed and repeated(server.runs(1)) == {10}
    assert server.api.get("/readyz").is_success
    assert all(map(has_ended, ray)) and len(server.temporary_folders()) == 2
