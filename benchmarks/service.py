"""The service's figures beside their targets: python -m benchmarks.service [PART...] [--small]

Run it as root on a quiet machine with two cores or more. Each part starts a real server in a
network namespace. Searches have the default model. `--small` only shows that the parts work.
"""

import argparse
import asyncio
import os
import random
import signal
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

from equiloop.analyses import options_model
from equiloop.reading import read_study
from equiloop.running.seam import Job
from equiloop.simulate import System, screen, simulate
from equiloop.warm import warm
from equiloop_service.settings import Settings
from equiloop_service.store import Store, tables
from tests.service.harness import Network, Server, study_files, until
from tests.shared_material import SHARED, reference

SACHS = SHARED / "data" / "sachs"
LONG = {"subsamples": 20_000}
FEW = {"subsamples": 4, "restarts": 4}


def show(what, figure, target=""):
    print(f"{what:<62}{figure:>16}   {target}", flush=True)


@contextmanager
def serving(actors=2):
    with (
        tempfile.TemporaryDirectory() as folder,
        Network(),
        Server(folder, cpus=actors, RAY_worker_niceness=None) as server,
    ):
        server.await_actors(actors)
        yield server


def upload_sachs(server, design="design.csv"):
    files = [("files", (file.name, file.read_bytes())) for file in (SACHS / "xls").iterdir()]
    return server.upload([*files, ("design", ("design.csv", (SACHS / design).read_bytes()))])


def timed(server, dataset, kind, **options):
    """A job's id, and the seconds from before its submission to its stored result."""
    start = time.time()
    job = server.submit(dataset, kind, **options)
    with server.api.stream("GET", f"/v1/jobs/{job}/events") as events:
        events.read()
    return job, datetime.fromisoformat(server.finish(job)["finished_at"]).timestamp() - start


def title(process):
    """Ray names an actor's process after the method that it is in."""
    with suppress(psutil.NoSuchProcess):
        return process.name()
    return ""


def actors_of(server):
    children = psutil.Process(server.process.pid).children(recursive=True)
    return [process for process in children if title(process).startswith("ray::Actor")]


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def sachs(small):
    """The cost of scheduling and storage, the gain from a second actor, and an actor's memory."""
    for design in ("design-all.csv", "design.csv"):
        sachs_job(design, *((FEW, 1) if small else ({}, 3)))


def sachs_job(design, options, repeats):
    study = read_study(SACHS / "xls", SACHS / design)

    def alone():
        start = time.perf_counter()
        with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
            job = Job.plan("search", study, options_model("search")(**options))
            job.combine([job.run(unit) for unit in range(len(job.units))]).save(folder)
            matrix = Path(folder, "edge_probabilities.csv").read_bytes()
        return time.perf_counter() - start, matrix

    warm()
    runs = [alone() for _ in range(repeats)]
    bare, expected = statistics.median(took for took, _ in runs), runs[0][1]
    show(
        f"a search of {len(study.conditions)} Sachs files: a plain loop, with its files",
        f"{bare:.2f} s",
    )
    seconds = {}
    for actors in (1, 2):
        with serving(actors) as server:
            dataset = upload_sachs(server, design)
            timed(server, dataset, "search", **FEW)  # until the server has loaded its libraries
            runs = [timed(server, dataset, "search", **options) for _ in range(repeats)]
            seconds[actors] = statistics.median(took for _, took in runs)
            served = server.api.get(f"/v1/jobs/{runs[0][0]}/files/edge_probabilities.csv").content
            show(f"  served by {actors}", f"{seconds[actors]:.2f} s")
            show("  the same matrix", str(served == expected), "True")
            memory = max(map(peak_megabytes, actors_of(server)))
            show("  peak memory of an actor", f"{memory:.0f} MB", "under 400")
    show("scheduling and storage", f"{1 - bare / seconds[1]:.1%}", "under 10%")
    show("two actors against one", f"{seconds[1] / seconds[2]:.2f} x", "at least 1.7")


def memory(small):
    """An actor's, on 100 variables in 200 conditions."""
    reference("suite")  # which `real` imports
    dream4 = reference("real").dream4(10 if small else 100)
    files = study_files(SimpleNamespace(**dream4))
    with serving() as server:
        _, took = timed(server, server.upload(files), "search")
        peak = max(map(peak_megabytes, actors_of(server)))
    show(f"DREAM4, in {took:.0f} s: peak memory of an actor", f"{peak:.0f} MB", "under 500")


def throughput(small):
    """Units that do nothing. The server's own processor time bounds what it could carry."""
    with serving() as server:
        dataset, process = server.upload(), psutil.Process(server.process.pid)
        units = 500 if small else 20_000
        _, took = timed(server, dataset, "toy", subsamples=units)
        show("empty units, batched, end to end", f"{units / took:,.0f} a second")
        units = 20 if small else 400
        relay = (p for p in process.children() if "equiloop_worker.relay" in p.cmdline())
        both = process, *relay
        before = sum(sum(p.cpu_times()[:2]) for p in both)
        timed(server, dataset, "toy", subsamples=units, seconds=0.06)  # too long to be batched
        each = (sum(sum(p.cpu_times()[:2]) for p in both) - before) / units
        show("server's time for a call and its commit", f"{each * 1000:.1f} ms")
        show("  so, unbatched", f"{1 / each:,.0f} a second")
        show("  so, cores fed at half load with calls of 0.1 s", f"{0.05 / each:,.0f}")
        show("  so, cores fed at half load with calls of 1 s", f"{0.5 / each:,.0f}")


def sharing(small):
    """A small job behind long units, and cancelling those."""
    starts, frees = [], []
    system = System.random(150, loops=15, seed=100)  # a unit takes longer than anyone should wait
    files = study_files(simulate(system, screen(system.variables[:40]), cells=200, seed=100))
    with serving() as server:
        large, little, other = server.upload(files), server.upload(), server.user("other")
        for seed in range(1 if small else 5):
            server.await_actors(2)
            long = server.submit(large, "search", api=other, **LONG)
            until(lambda: server.get("/v1/service")["busy_actors"] == 2)
            time.sleep(5)
            start = time.time()
            server.finish(server.submit(little, seed=seed))
            starts.append(server.runs(seed)[0].time - start)
            held = [p for p in actors_of(server) if title(p).endswith(".run")]
            assert len(held) == 2
            start = time.time()
            other.post(f"/v1/jobs/{long}/cancel")
            until(lambda held=held: not any(title(p).endswith(".run") for p in held))
            frees.append(time.time() - start)
    show("a small job starts behind a long one, at worst", f"{max(starts):.2f} s", "under 2")
    show("cancelling frees the actors, at worst", f"{max(frees):.2f} s", "under 2")


async def poll(server, paths, clients, seconds):
    """Each client keeps a connection and asks once a second. Times count from when it was due."""
    times, statuses = [], Counter()
    start = time.perf_counter() + 1

    async def client(number):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.api.base_url.port)
        path, offset = paths[number % len(paths)], random.Random(number).random()
        request = f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token}\r\n\r\n"
        for second in range(seconds):
            due = start + second + offset
            await asyncio.sleep(due - time.perf_counter())
            writer.write(request.encode())
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            times.append(time.perf_counter() - due)
            statuses[int(head.split()[1])] += 1
        writer.close()

    await asyncio.gather(*map(client, range(clients)))
    return np.percentile(times, [50, 99]) * 1000, len(times) - statuses[200]


def polling(small):
    """Pollers while every actor is busy, and the effect of many stored jobs."""

    def median_ms(path):
        took = [server.api.get(path).raise_for_status().elapsed for _ in range(200)]
        return statistics.median(took).total_seconds() * 1000

    def store_jobs(count):
        store = Store(Settings(data_dir=server.data))
        row = dict(store.database.rows(tables.jobs.select().filter_by(id=first))[0])
        del row["number"]
        with store.database.writing() as connection:
            rows = [row | {"id": os.urandom(8).hex()} for _ in range(count)]
            connection.execute(tables.jobs.insert(), rows)

    with serving() as server:
        dataset = upload_sachs(server)
        first = server.finish(server.submit(dataset, "check"))["id"]
        paths = [f"/v1/jobs/{first}", "/v1/jobs", "/v1/jobs?status=succeeded&owner=admin"]
        store_jobs(100)
        few = [median_ms(path) for path in paths]
        store_jobs(10_000)
        for name, path, before in zip(
            ("a status", "a page", "a filtered page"), paths, few, strict=True
        ):
            figure = f"{before:.1f}, {median_ms(path):.1f} ms"
            show(f"{name} among 100 jobs, and among 10,000", figure, "the same")
        job = server.submit(dataset, "search", **LONG)
        until(lambda: server.matrix(job)["subsamples"])
        paths = [f"/v1/jobs/{job}"] * 8 + [f"/v1/jobs/{job}/edge-probabilities", "/v1/jobs"]
        (median, slowest), errors = asyncio.run(poll(server, paths, 200, 5 if small else 30))
        assert server.get(f"/v1/jobs/{job}")["status"] == "running"
        show("200 pollers, actors busy: errors", str(errors), "0")
        show("  median and 99th percentile", f"{median:.0f}, {slowest:.0f} ms", "under 100")


def loading(small):
    """Polls while a large Parquet file is uploaded and read."""
    cells, took = 10_000 if small else 1_000_000, []
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(cells, 40))).add_prefix("x")
    files = [("files", ("cells.parquet", table.to_parquet()))]
    with serving() as server, server.client(server.token) as api, ThreadPoolExecutor() as threads:
        server.await_actors(2)
        start, upload = time.perf_counter(), threads.submit(server.upload, files, api)
        while not upload.done():
            took.append(server.api.get("/v1/jobs").raise_for_status().elapsed.total_seconds())
            time.sleep(0.02)
        upload.result()
        show(f"uploading {cells:,} cells by 40 variables", f"{time.perf_counter() - start:.1f} s")
        show(f"  the slowest of {len(took)} polls meanwhile", f"{max(took) * 1000:.0f} ms")


def kills(small):
    """kill -9 of the server or an actor at random moments, amid uploads and jobs."""
    rng, datasets, jobs, stop = random.Random(0), [], {}, threading.Event()
    options, files = {"subsamples": 8, "seconds": 0.05}, study_files()

    def keep_submitting():
        for seed in range(1, 10**9):
            if stop.wait(0.2):
                return
            with suppress(httpx.TransportError), server.client(server.token) as api:
                datasets.append(server.upload(files, api))
                if not api.get("/v1/jobs?status=queued").json()["items"]:  # no growing backlog
                    jobs[seed] = server.submit(datasets[-1], api=api, seed=seed, **options)

    with serving() as server:
        server.settings["port"] = server.api.base_url.port
        cells, redraws = upload_sachs(server), 25 if small else 200
        search = server.submit(cells, "search", subsamples=redraws)
        (submitter := threading.Thread(target=keep_submitting, daemon=True)).start()
        stored, count = [], 3 if small else 20
        for number in range(count):
            done = server.metric("equiloop_units_total")
            until(lambda done=done: server.metric("equiloop_units_total") > done)
            time.sleep(rng.uniform(0, 2))
            if number % 4 == 1:
                rng.choice(actors_of(server)).send_signal(signal.SIGKILL)
                continue
            server.kill()
            store = Store(Settings(data_dir=server.data))
            rows = store.database.rows(tables.pieces.select())
            stored.append((time.time(), {(row["job_id"], row["unit"]) for row in rows}))
            store.database.engine.dispose()
            server.start()
        assert submitter.is_alive()
        stop.set()
        submitter.join()
        lost = sum(
            not server.api.get(f"/v1/datasets/{d}/cells?x=a&y=b").is_success for d in datasets
        )
        wrong = repeated = 0
        for seed, job in jobs.items():
            server.finish(job)
            draws = [np.random.default_rng([seed, unit]).random((3, 3)) for unit in range(8)]
            wrong += not np.allclose(server.matrix(job)["probabilities"][2], np.mean(draws, 0)[2])
            repeated += sum(
                run.time > moment and (job, run.unit) in pieces
                for run in server.runs(seed)
                for moment, pieces in stored
            )
        show(f"{count} kills: of {len(datasets)} acknowledged datasets, lost", str(lost), "0")
        show(f"  of {len(jobs)} acknowledged jobs, with another matrix", str(wrong), "0")
        again = server.submit(cells, "search", subsamples=redraws)
        first, second = (server.matrix(server.finish(job)["id"]) for job in (search, again))
        show("  a search amid them has the same matrix", str(first == second), "True")
        at_stake = sum(len(pieces) for _, pieces in stored)
        show(f"  of {at_stake} units stored at a kill, run again", str(repeated), "0")


PARTS = {f.__name__: f for f in (sachs, memory, throughput, sharing, polling, loading, kills)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--small", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.small)
