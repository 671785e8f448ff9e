"""Pieces as bytes, and the version of the code within which pieces may be mixed."""

import hashlib
import io
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

import equiloop
from equiloop.data.pieces import Piece


def pack(piece: Piece) -> bytes:
    """As one record, since each array in a zip costs as much as a small unit does."""
    buffer, fields = io.BytesIO(), [(name, x.dtype, x.shape) for name, x in piece.items()]
    np.savez_compressed(buffer, piece=np.array((*piece.values(),), fields), allow_pickle=False)
    return buffer.getvalue()


def unpack(packed: bytes) -> Piece:
    with np.load(io.BytesIO(packed)) as arrays:
        record = arrays["piece"]
    return {name: record[name].copy() for name in record.dtype.names}


def sources() -> list[Path]:
    return [*sorted(Path(equiloop.__file__).parent.rglob("*.py")), Path(__file__)]


@cache
def code_version() -> str:
    """A hash of the core's source, this file, and the versions of the numerical libraries."""
    digest = hashlib.sha256(" ".join(map(version, ("numpy", "scipy", "numba"))).encode())
    for source in sources():
        digest.update(source.read_bytes())
    return digest.hexdigest()
