"""How long `Result.save` takes: `python -m benchmarks.views [SIZE...]`.

Each size runs in a new process, so the figure includes importing matplotlib, as in a command.
"""

import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

from benchmarks.measure import cpu_seconds
from tests.views.made_up import random_network

TARGETS = {11: "at most 1 s", 100: "a few seconds", 500: "finishes"}


def seconds_to_save(size):
    result = random_network(size, seed=0)
    result.tables["path_probabilities"] = result.edge_probabilities  # as many pictures as a search
    with tempfile.TemporaryDirectory() as folder:
        return cpu_seconds(lambda: result.save(folder))[1]


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or TARGETS):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds = pool.submit(seconds_to_save, size).result()
        print(f"save, {size} variables: {seconds:.2f} s (target: {TARGETS.get(size, 'none')})")
