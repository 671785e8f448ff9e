"""The local runner, in processes of its own, with a kind of job that sleeps and logs its units."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from equiloop.result import Result
from tests.service.harness import EQUILOOP, PLUGIN, has_ended, until


@contextmanager
def started(*command):
    environment = os.environ | {"PYTHONPATH": str(PLUGIN), "TOY_LOG": "units"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def toy(files, flags):
    return started(EQUILOOP, "toy", files.data, "--design", files.design, *flags.split())


def units_run():
    """Each unit's index and process, in the order in which they began."""
    lines = Path("units").read_text().splitlines() if Path("units").exists() else []
    return [(int(unit), int(pid)) for _, unit, pid, _ in map(str.split, lines)]


def processes_used():
    return {pid for _, pid in units_run()}


SCRIPT = """
import os, sys, time
from equiloop.analyses.toy import job
from equiloop.running.api import HERE

print("the script runs")


def wait_for_the_pool(shared, unit, run=job.run):
    while unit == 0 and not os.path.exists("units"):
        time.sleep(0.05)
    return run(shared, unit)


alone = HERE.run("toy", *sys.argv[1:], subsamples=20, workers=1)
os.remove("units")
job.run = wait_for_the_pool
pooled = HERE.run("toy", *sys.argv[1:], subsamples=20, workers=2)
print(alone.edge_probabilities.equals(pooled.edge_probabilities))
"""


def test_a_script_with_no_main_guard_gets_the_same_result_from_the_pool(files):
    Path("script.py").write_text(SCRIPT)
    with started(sys.executable, "script.py", files.data, files.design) as process:
        output, errors = process.communicate(timeout=200)
    assert output == "the script runs\nTrue\n", errors
    assert "Warning" not in errors
    assert sorted(unit for unit, _ in units_run()) == list(range(20))
    assert processes_used() > {process.pid}


def test_a_small_job_starts_no_pool(files):
    script = (
        "import sys; from equiloop.running.api import HERE; "
        "HERE.run('toy', *sys.argv[1:], workers=8); "
        "print([name for name in ('loky', 'ray', 'fastapi') if name in sys.modules])"
    )
    with started(sys.executable, "-c", script, files.data, files.design) as process:
        assert process.communicate(timeout=200) == ("[]\n", "")


@pytest.mark.parametrize(
    ("call", "unused"),
    [("check(*sys.argv[1:]).save('out')", "numba"), ("llc(*sys.argv[1:])", "equiloop.models.full")],
)
def test_a_job_imports_no_model_that_it_does_not_use(files, call, unused):
    script = f"import sys, equiloop; equiloop.{call}; print({unused!r} in sys.modules)"
    with started(sys.executable, "-c", script, files.data, files.design) as process:
        assert process.communicate(timeout=200)[0] == "False\n"


def test_the_bar_shows_the_time_left(files):
    with toy(files, "--out out --seconds 0.25 --subsamples 400 --workers 1") as process:
        assert any(" left" in line and "%" in line for line in process.stderr)


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_does_not_wait_for_running_units_and_leaves_nothing(files, workers):
    with toy(files, f"--out new/out --seconds 1000 --workers {workers} --quiet") as process:
        until(lambda: len(processes_used()) == {1: 1, 2: 3}[workers])
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        output, errors = process.communicate(timeout=60)
        assert (process.returncode, output, errors.strip()) == (130, "", "Stopped.")
        until(lambda: all(map(has_ended, family)), 60)
    assert not Path("new").exists()


def test_workers_end_when_their_parent_is_killed(files):
    with toy(files, "--out out --seconds 1000 --workers 2") as process:
        until(lambda: len(processes_used()) == 3)
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        until(lambda: all(map(has_ended, family)), 60)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--raises 3", "the toy broke"),
        ("--raises 1 --seconds 1000", "the toy broke"),
        ("--crashes 1 --seconds 1000", "Use fewer workers"),
    ],
)
def test_a_unit_that_fails_ends_the_job(files, flags, cause):
    with toy(files, f"--out out --workers 2 {flags}") as process:
        _, errors = process.communicate(timeout=200)
    assert process.returncode == 1 and cause in errors
    assert not Path("out").exists()


def test_a_job_of_no_units_has_a_result(files):
    with toy(files, "--out out --subsamples 0") as process:
        assert process.wait(200) == 0
    assert Result.load("out").summary["options"]["subsamples"] == 0
