"""The manual's examples, run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from equiloop.result import Result
from tests.shared_material import SHARED, needs_shared

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@needs_shared
def test_the_tutorial_runs_and_shows_what_it_says(tmp_path):
    (tmp_path / "sachs").symlink_to(SHARED / "data/sachs/xls")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "".join(examples("tutorial.md", "sh"))
    printed = subprocess.check_output(
        ["sh", "-e", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
    )
    results = {
        file.parent.name: Result.load(file.parent) for file in tmp_path.glob("*/result.json")
    }
    findings = results["checked"].data_check
    assert sorted(f["kind"] for f in findings) == ["copied_column", "detection_limit"]
    assert all(f["message"] in " ".join(printed.split()) for f in findings)
    matrix = results["network"].edge_probabilities
    assert min(matrix.loc["Mek", "PKC"], matrix.loc["PKC", "Mek"]) > 0.9
    assert results["network"].confounded_pairs
    validated = results["validated"]
    assert set(validated.validation.condition) == {"5. cd3cd28+psitect"}
    assert 0.5 < validated.errors["model"] / validated.errors["no_change"] < 1
    assert validated.coverage < 0.5
    assert max(map(len, results["plan"].experiments)) == 2


def test_the_examples_of_the_library_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples("library.md", "python"):
        if "Client" not in example:
            exec(example, names)
    assert set(names["result"].to_networkx().edges) == set(names["example"].graph)
    assert names["missed"] == set()
