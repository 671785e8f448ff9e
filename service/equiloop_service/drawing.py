"""A result's files, drawn in a process of their own."""

import pickle
from pathlib import Path
from tempfile import TemporaryDirectory


def result_files(pickled: bytes) -> dict[str, bytes]:
    """By name, from the `Result` that an actor combined."""
    with TemporaryDirectory() as folder:
        pickle.loads(pickled).save(folder)
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}
