"""Designs in the service: every column is kept, and a design can be fetched and mended."""

import pytest

from tests.service.harness import detail, small_study, study_files

DESIGN = """condition,target,type,reagent,dose,batch
control,,,,,day 2
c perfect,,unknown,=mystery,1.125,day 1
a perfect,a,activity,U0126,10 nM,day 1
b perfect,a,activity,U0126,2 uM,day 2
"""


def cells(table=None):
    table = small_study().data if table is None else table
    return ("files", ("cells.csv", table.to_csv(index=False)))


def rows(dataset):
    return [tuple(row.values()) for row in dataset["design"]]


def copy(server, dataset, design, **settings):
    files = {"design": ("mended.csv", design)}
    return server.api.post(f"/v1/datasets/{dataset}/copies", files=files, **settings)


@pytest.fixture(scope="module")
def dosed(server):
    files = [cells(), ("design", ("d.csv", DESIGN)), ("max_missing", (None, "0.5"))]
    return server.get(f"/v1/datasets/{server.upload(files)}")


def test_every_column_is_kept(dosed):
    assert rows(dosed) == [
        ("a perfect", "a", "activity", "U0126", 10, "day 1"),
        ("b perfect", "a", "activity", "U0126", 2000, "day 2"),
        ("c perfect", None, "unknown", "=mystery", 1.125, "day 1"),
        ("control", None, None, None, None, "day 2"),
    ]


def test_a_downloaded_design_gives_the_same_study(server, dosed):
    design = server.api.get(f"/v1/datasets/{dosed['id']}/design").text
    assert ",'=mystery," in design
    uploaded = server.get(f"/v1/datasets/{server.upload([cells(), ('design', ('d.csv', design))])}")
    assert uploaded["data_hash"] == dosed["data_hash"]
    assert copy(server, dosed["id"], design).json()["data_hash"] == dosed["data_hash"]


@pytest.mark.parametrize("batch", ["x", ""])
def test_a_copy_is_what_an_upload_under_its_design_would_be(server, dosed, batch):
    design = f"condition,target,type,batch\nControl,,,\nb perfect,B+c,perfect,{batch}\n"
    key = {"Idempotency-Key": f"copy {batch}".strip()}
    made, again = (copy(server, dosed["id"], design, headers=key).json() for _ in range(2))
    uploaded = server.get(f"/v1/datasets/{server.upload([cells(), ('design', ('d.csv', design))])}")
    assert made["data_hash"] == uploaded["data_hash"] and again["id"] == made["id"]
    assert "2 conditions left out" in made["notes"][-1]
    assert made["origin"] == {
        "files": ["cells.csv"],
        "reading_options": {"max_missing": 0.5},
        "copy_of": dosed["id"],
    }
    assert server.get(f"/v1/datasets/{dosed['id']}") == dosed


def test_a_copy_keeps_batches_that_its_design_does_not_speak_of(server, dosed):
    made = copy(server, dosed["id"], "condition,target,type\ncontrol,,\n").json()
    assert rows(made) == rows(dosed)[-1:]

    table = small_study().data
    mixed = cells(table.assign(batch=["p", "q"] * (len(table) // 2)))
    dataset = server.upload([mixed, ("design", ("d.csv", "condition,target,type\ncontrol,,"))])
    design = "condition,target,type,batch\ncontrol,,,"
    hashed = server.get(f"/v1/datasets/{dataset}")["data_hash"]
    assert copy(server, dataset, design).json()["data_hash"] == hashed
    assert "are in the batches" in detail(copy(server, dataset, design + "p"), 422)


def test_a_wrong_design_makes_no_copy(server, dosed):
    before = server.get("/v1/datasets")
    answer = copy(server, dosed["id"], "condition,target,type\ncontrol,typo,perfect\n")
    assert "mended.csv, row 2" in detail(answer, 422)
    detail(copy(server, "nothing", DESIGN), 404)
    assert server.get("/v1/datasets") == before


def test_a_files_rows_come_back_right_or_wrong(server):
    file = "Condition;Target;Type;Dose (nM)\nDMSO.fcs;NA;Control;\nother;typo;Drug;0,5\n"
    form = {"files": {"file": ("d.csv", file)}, "data": {"conditions": ["dmso", "pma"]}}
    assert [tuple(row.values()) for row in server.api.post("/v1/designs", **form).json()] == [
        ("dmso", "", "", "", "", ""),
        ("other", "typo", "drug", "", "0,5", ""),
    ]


@pytest.mark.parametrize("name", ["run/../a.csv", "run//a.csv", "run", "run/" + "long" * 99])
def test_a_folders_files_stay_in_it(server, name):
    form = {"files": {"files": (name, "a,b\n1,2\n")}, "data": {"folders": "run"}}
    assert "cannot have the name" in detail(server.api.post("/v1/datasets", **form), 422)


def test_copies_share_the_cells_and_outlive_their_original(server):
    original = server.upload(study_files(small_study(cells=2000)))
    design = "condition,target,type\ncontrol,,\nb perfect,b,perfect\n"
    first = copy(server, original, design + "c perfect,a,activity\n").json()
    second = copy(server, first["id"], design).json()

    def size(*datasets):
        files = (f.stat() for id in datasets for f in (server.data / "datasets" / id).iterdir())
        return sum({file.st_ino: file.st_size for file in files}.values())

    assert size(original, first["id"], second["id"]) < 1.02 * size(original)
    before = server.get(f"/v1/datasets/{original}/cells", x="a", y="b", limit=10_000)["conditions"]
    for gone in (original, first["id"]):
        server.api.delete(f"/v1/datasets/{gone}").raise_for_status()
    after = server.get(f"/v1/datasets/{second['id']}/cells", x="a", y="b")["conditions"]
    assert after == [c for c in before if c["name"] in ("control", "b perfect")]
    job = server.finish(server.submit(second["id"], "llc", subsamples=0))["id"]
    assert server.get(f"/v1/jobs/{job}/result")["data_hash"] == second["data_hash"]

    (server.data / "datasets" / second["id"] / "cells.npz").unlink()
    assert "missing" in detail(copy(server, second["id"], design), 410)
