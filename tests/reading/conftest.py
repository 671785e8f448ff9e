import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def cells():
    """Three conditions of 12 cells, with values that text holds exactly."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "Raf": rng.normal(5, 1, 36).round(2),
            "Mek": rng.uniform(500, 4000, 36).round(1),
            "Erk": rng.integers(-9, 9, 36).astype(float),
            "condition": np.repeat(["control", "Mek inhibitor", "Raf knockout"], 12),
        }
    )


@pytest.fixture
def design():
    rows = [
        ("control", "", ""),
        ("Mek inhibitor", "Mek", "activity"),
        ("Raf knockout", "Raf", "perfect"),
    ]
    return pd.DataFrame(rows, columns=["condition", "target", "type"])


@pytest.fixture
def write(tmp_path):
    def write(content, name="cells.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
