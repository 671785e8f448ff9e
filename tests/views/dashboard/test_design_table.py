"""The design's table, in an upload and in a copy: what it shows is what is stored."""

import re

from playwright.sync_api import expect

from tests.views.dashboard.steps import (
    column,
    drop,
    drop_paths,
    opened,
    press,
    sample_files,
    saved,
    stored_design,
)

HEADER = "condition,target,type\n"


def test_the_latest_design_file_counts(form, server, tmp_path):
    drop(form, sample_files("dmso", "drug"))
    for attempt, target in enumerate(["typo", "tpyo", "b"]):
        (folder := tmp_path / str(attempt % 2)).mkdir(exist_ok=True)
        (folder / "design.csv").write_text(f"{HEADER}dmso,,\ndrug,{target},activity\n")
        drop_paths(form, folder / "design.csv")
        expect(form.get_by_label("Target in drug")).to_have_value(target)
        if target == "typo":
            press(form, "Upload and check")
            expect(form.get_by_role("alert")).to_contain_text(re.compile("^Design, “drug”: .*typo"))
            expect(form.locator(".refused th")).to_have_text("drug")
    assert stored_design(form, server) == [("dmso", None, None), ("drug", "b", "activity")]


def test_every_wrong_row_is_named_and_marked_at_once(form):
    rows = ["dmso,,,", "u,typo,activity,", "v,a,activity,lots", "w,b,perfect,1", "gone,a,perfect,"]
    design = "\n".join(["condition,target,type,dose", *rows])
    drop(form, sample_files("dmso", "u", "v", "w") | {"design.csv": design})
    expect(form.get_by_label("Dose in v")).to_have_value("lots")
    press(form, "Upload and check")
    expect(form.locator(".refused th")).to_have_text(["u", "v", "gone not in the data"])
    lines = form.locator("#alert span").inner_text().splitlines()
    assert [line.split(":")[0] for line in lines] == [f"Design, “{c}”" for c in ("u", "v", "gone")]
    form.get_by_label("Target in u").fill("c")
    press(form, "Upload and check")
    expect(form.locator(".refused")).to_have_count(2)


def test_a_lone_file_is_no_control_once_others_come(form):
    first, second = sample_files("u0126", "dmso").items()
    drop(form, dict([first]))
    expect(form.get_by_label("Type in u0126")).to_have_value("control")
    form.get_by_label("Batch in u0126").fill("1")
    drop(form, dict([second]))
    expect(form.get_by_label("Type in dmso")).to_have_value("")
    expect(form.get_by_label("Type in u0126")).to_have_value("")


def test_a_rejected_design_file_stays_rejected(form, server):
    drop(form, sample_files("a", "dmso") | {"design.csv": f"{HEADER}dmso,b,perfect\n"})
    expect(form.get_by_label("Type in a")).to_have_value("leave out")
    press(form, "Empty the table")
    form.get_by_label("Type in a").select_option("mechanism")
    form.get_by_label("Type in dmso").select_option("control")
    form.get_by_text("How to read them").click()
    press(form, "Read again")
    assert stored_design(form, server) == [("a", "a", "mechanism"), ("dmso", None, None)]


def test_a_condition_is_left_out_as_a_whole(form, server):
    drop(form, sample_files("a+b", "dmso"))
    form.get_by_label("Give every row").select_option("perfect")
    form.get_by_label("Type in dmso").select_option("control")
    form.get_by_label("Type in a+b").last.select_option("leave out")
    expect(form.get_by_label("Type in a+b").first).to_have_value("leave out")
    assert stored_design(form, server) == [("dmso", None, None)]


def test_an_intervention_type_fills_only_a_designs_empty_types(form, server):
    drop(form, {"design.csv": f"{HEADER}A.csv,c,\nb,a,activity\nDMSO,NA,NA\n"})
    expect(form.get_by_text("The design is from design.csv")).to_be_visible()
    drop(form, sample_files("a", "b", "dmso"))
    form.get_by_text("How to read them").click()
    form.get_by_label("Intervention type").select_option("perfect")
    expect(form.get_by_label("Type in a")).to_have_value("perfect")
    design = stored_design(form, server)
    assert design == [("a", "c", "perfect"), ("b", "a", "activity"), ("dmso", None, None)]


def test_reagents_doses_and_batches_are_stored_and_mended_in_a_copy(form, server):
    design = "Condition;Target;Type;Reagent;Dose\nlow;a;activity;U0126;0,5 uM\ndmso;;;;\n"
    drop(form, sample_files("low", "extract", "dmso") | {"design.csv": design})
    form.get_by_label("Type in extract").select_option("unknown")
    form.get_by_label("Reagent in extract").fill('the "bark", boiled')
    form.get_by_label("Batch in dmso").fill("day 1")
    dmso, extract, low = stored_design(form, server, columns=6)
    assert dmso == ("dmso", None, None, None, None, "day 1")
    assert extract == ("extract", None, "unknown", 'the "bark", boiled', None, None)
    assert low == ("low", "a", "activity", "U0126", 0.5, None)
    assert column(form, "Design", 2) == ["control", "unknown", "activity"]
    assert "low,a,activity,U0126,0.5," in saved(form, "Download design").read_text()

    form.get_by_role("link", name="Mend in a copy").click()
    form.get_by_label("Target in low").fill("b")
    form.get_by_label("Batch in dmso").fill("")
    form.reload()
    press(form, "Save as a copy")
    copy = [tuple(row.values()) for row in server.get(f"/v1/datasets/{opened(form)}")["design"]]
    assert copy == [("dmso", *[None] * 5), extract, ("low", "b", *low[2:])]
