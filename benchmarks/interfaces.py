"""Every kind of job through the library, the command line and REST, and the command's start-up.

    python -m benchmarks.interfaces [start-up] [small] [larger]

Figures are seconds on the clock, with default options, on all cores, with the kernels compiled.
Each starts from the same CSV files. The library gives a `Result`; the command also starts Python
and writes every file; REST uploads, runs on a warm service, and downloads every file.
"""

import secrets
import statistics
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from equiloop.analyses import KINDS
from equiloop.basics.spelling import flag_name
from equiloop.running.api import HERE
from equiloop.simulate import System, screen, simulate
from equiloop_service.cli.analyses import METHODS
from equiloop_service.client import Client
from equiloop_service.demo import temporary_service

EQUILOOP = Path(sys.executable).with_name("equiloop")
SIZES = {"small": (6, 6, 200), "larger": (25, 15, 1000)}
"""Variables, targets, and cells a condition."""
MODELS = list(product(("linear", "nonlinear"), ("gaussian", "sech")))


def study_files(size, folder):
    variables, targets, cells = SIZES[size]
    system = System.random(variables, loops=variables // 6, seed=101)
    design = screen(system.variables[:targets]) | screen(system.variables[-2:], "activity")
    paths = simulate(system, design, cells=cells, seed=101).write(folder / size)
    return *map(str, paths), system.variables[0]


def cases(size, truth, target):
    """A label, a kind and its options."""
    needed = {
        "compare": {"graphs": [truth]},
        "predict": {"interventions": [f"{target}:perfect:0"]},
    }
    for prior, noise in MODELS:
        slow = size == "larger" and (prior, noise) != MODELS[0]
        fewer = {"subsamples": 2, "restarts": 1} if slow else {}
        label = f"search, {prior}, {noise}{', 2 halves and 1 restart' * slow}"
        yield label, "search", {"model": "paper", "prior": prior, "noise": noise} | fewer
    yield "search, the full model", "search", {}
    others = (kind for kind in KINDS if kind not in ("search", "contrast"))  # there are no groups
    yield from ((kind, kind, needed.get(kind, {})) for kind in others)


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def command(*arguments):
    subprocess.run([EQUILOOP, *arguments], check=True, stdout=subprocess.DEVNULL)


def through_command(kind, data, design, **options):
    words = ["run", "--method", kind] if kind in METHODS else [kind]
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            words += [flag_name(name), str(value)]
    with TemporaryDirectory() as out:
        command(*words, data, "--design", design, "--out", out)


def through_rest(client, kind, data, design, **options):
    with TemporaryDirectory() as out:
        job = client.submit(kind, data, design, **options)
        client.download(job, out, progress=False)
    client.delete(client.dataset(job.dataset_id))  # or the next case would skip its upload


def start_up(folder):
    data, design, *_ = study_files("small", folder / "start-up")
    works = [
        ("equiloop --help", 0.5, command, ["--help"]),
        ("a small run", 3, through_command, ["search", data, design]),
    ]
    print("| command | median of 5 | target | |\n| --- | --- | --- | --- |")
    for name, target, work, arguments in works:
        work(*arguments)
        median = statistics.median(seconds(work, *arguments) for _ in range(5))
        print(f"| {name} | {median:.2f} | {target} | {'met' if median < target else 'missed'} |")
    print()


def every_kind(sizes, folder):
    token = secrets.token_urlsafe()
    with temporary_service(token) as url, Client(url, token) as client:
        data, design, *rest = study_files("small", folder / "warm-up")
        for _, kind, options in cases("small", *rest):
            few = {"subsamples": 4} if kind in ("search", "predict", "validate") else {}
            HERE.run(kind, data, design, progress=False, **options, **few)
        through_rest(client, "search", data, design)
        for size in sizes:
            data, design, *rest = study_files(size, folder)
            print("{}: {} variables, {} targets, {} cells each\n".format(size, *SIZES[size]))
            print("| job | library | command | REST |\n| --- | --- | --- | --- |")
            for label, kind, options in cases(size, *rest):
                times = [
                    seconds(HERE.run, kind, data, design, progress=False, **options),
                    seconds(through_command, kind, data, design, **options),
                    seconds(through_rest, client, kind, data, design, **options),
                ]
                print(f"| {label} | {' | '.join(f'{t:.2f}' for t in times)} |", flush=True)
            print()


if __name__ == "__main__":
    parts = sys.argv[1:] or ["start-up", *SIZES]
    if not {*parts} <= {"start-up", *SIZES}:
        sys.exit(__doc__)
    with TemporaryDirectory() as name:
        if "start-up" in parts:
            start_up(Path(name))
        if sizes := [size for size in SIZES if size in parts]:
            every_kind(sizes, Path(name))
