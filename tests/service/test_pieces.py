"""Pieces as bytes."""

import numpy as np
import pytest

from equiloop_worker.pieces import pack, unpack

AWKWARD = {
    "whole links": np.arange(6, dtype=np.int32).reshape(2, 3).T,
    "flag": np.array(True),
    "edges": np.zeros((0, 3, 3), np.float32),
    "file": np.array([np.nan, np.inf, 0.1]),
    "names": np.array(["a", "Δ b"]),
    "one": np.ones(1),
}


@pytest.mark.parametrize("piece", [AWKWARD, {}, {"edges": np.zeros((0, 2, 2))}])
def test_a_piece_comes_back_as_it_was(piece):
    back = unpack(pack(piece))
    assert list(back) == list(piece)
    for name, array in piece.items():
        np.testing.assert_array_equal(back[name], array, strict=True)
        assert back[name].flags.aligned
        assert back[name].flags.writeable


def test_objects_are_never_pickled():
    with pytest.raises(ValueError, match="allow_pickle"):
        pack({"names": np.array(["a"], object)})
