"""Many small files give what each would give by itself."""

import numpy as np
import pandas as pd
import pytest

from equiloop import InputError, read_study
from equiloop.reading import stacks, text


def tube(k):
    rng = np.random.default_rng(k)
    cells = pd.DataFrame(rng.normal(50, 9, (5 + k % 3, 3)).round(2), columns=["x10", "Erk", "x2"])
    return cells.assign(donor=f"0{k % 2}", kind=rng.choice(["T", "B"], len(cells)))


def outcome(folder, design):
    try:
        study = read_study(folder, design)
    except InputError as error:
        return str(error).partition(", unlike")[0]
    return study.fingerprint, study.notes


TUBES = [tube(k).to_csv(index=False) for k in range(20)]
ODD = {
    "nothing": lambda csv: csv,
    "a summary": lambda csv: csv + "1,2,3,00,Mean\n",
    "a total": lambda csv: csv[: csv.index("\n") + 1] + "1,2,3,00,T\n" * 4 + "4,8,12,00,T\n",
    "empty rows": lambda csv: csv.replace("\n", "\n,,,,\n\n", 2),
    "a title": lambda csv: "Export\n" + csv,
    "a gap": lambda csv: csv + "1,NA,3,00,T\n",
    "an empty column": lambda csv: csv[: csv.index("\n") + 1] + "1,,3,00,T\n2,,5,00,T\n",
    "a word": lambda csv: csv + "1,n.d.,3,00,T\n",
    "a short row": lambda csv: csv + "1,2\n",
    "two lines in a field": lambda csv: csv + '1,2,3,00,"T\ncell"\n',
    "no cells": lambda csv: csv[: csv.index("\n")],
    "old line ends": lambda csv: csv.replace("\n", "\r"),
}


@pytest.mark.parametrize(
    ("odd", "place"), [*((odd, 13) for odd in ODD), ("a title", 0), ("an empty column", 0)]
)
def test_one_odd_file_among_many(odd, place, write, monkeypatch):
    for k in range(20):
        folder = write(ODD[odd](TUBES[k]) if k == place else TUBES[k], f"tubes/t{k}.csv").parent
    design = pd.DataFrame({"condition": [f"t{k}" for k in range(20)], "target": "", "type": ""})
    together = outcome(folder, design)
    monkeypatch.setattr(stacks, "stacked", lambda files, intake: files)
    assert together == outcome(folder, design)


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "index": True}])
def test_only_the_first_of_many_plain_files_is_looked_over(form, write, monkeypatch):
    tubes = {f"t{k}": tube(k) for k in range(40)}
    for name, cells in tubes.items():
        folder = write(cells.to_csv(**{"index": False} | form), f"tubes/{name}.csv").parent
    design = pd.DataFrame({"condition": list(tubes)[3:], "target": "", "type": ""})
    looked, table = [], text.table
    monkeypatch.setattr(text, "table", lambda f, i: looked.append(f.name) or table(f, i))
    assert read_study(folder, design).fingerprint == read_study(tubes, design).fingerprint
    assert looked == ["t0.csv"]
