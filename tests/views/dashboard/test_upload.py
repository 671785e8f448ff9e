"""The upload form: its files, and what it keeps."""

import os

from playwright.sync_api import expect

import equiloop
from equiloop.analyses import options_model
from equiloop.reading import save_study
from tests.reading.test_counts import simulated, write_outs
from tests.service.harness import small_study
from tests.views.dashboard.steps import (
    column,
    drop,
    drop_paths,
    held,
    opened,
    press,
    sample_files,
    saved,
    stored_design,
)


def test_from_dropped_files_to_a_report(page, server):
    page.get_by_role("link", name="Upload data").click()
    cells = small_study(cells=400).data.groupby("condition")
    files = {f"{name}.csv": c.drop(columns="condition").to_csv(index=False) for name, c in cells}
    files["spoilt.csv"] = files["control.csv"]
    drop(page, files)

    for target in "abc":
        page.get_by_label(f"Target in {target} perfect").fill(target)
    page.get_by_label("Give every row").select_option("perfect")
    page.get_by_label("Type in control").select_option("control")
    press(page, "Upload and check")
    expect(page.get_by_label("Type in spoilt")).to_be_focused()  # it is no control by default
    page.get_by_label("Type in spoilt").select_option("leave out")
    press(page, "Upload and check")
    stored = server.get(f"/v1/datasets/{opened(page)}")
    assert [tuple(row.values())[:3] for row in stored["design"]] == [
        *((f"{target} perfect", target, "perfect") for target in "abc"),
        ("control", None, None),
    ]
    expect(page.get_by_role("heading", name="Data check")).to_be_visible()
    expect(page.get_by_role("main")).to_contain_text("spoilt")

    page.get_by_role("link", name="New job").click()
    page.get_by_label("Subsamples", exact=True).fill("5")
    page.get_by_label("Max edges").fill("3")
    press(page, "Start job")
    job = server.finish(opened(page))
    assert job["options"] == options_model("search")(subsamples=5, max_edges=3).model_dump()

    expect(page.locator(".network")).to_contain_text("3 edges, 3 on loops")
    assert set(column(page, "Edges", 1)[:3]) == {"a → b", "b → c", "c → a"}
    expect(page.get_by_role("img", name="Observed beside fitted")).to_be_visible()
    report = saved(page, "Download report").read_text()
    assert "3 lie on feedback loops" in report
    assert f"{stored['name']} ({stored['id']})" in report and job["id"] in report


def test_a_design_file_and_reading_options_are_used(page, server, tmp_path):
    data, design, _ = small_study().write(tmp_path)
    page.goto(f"{server.url}/#/datasets/new")
    page.get_by_text("How to read them").click()
    page.get_by_role("textbox", name="Exclude").fill("nothing like it")
    page.get_by_label("Data files").set_input_files([data, design])
    expect(page.get_by_role("alert")).to_contain_text("nothing like it")
    page.get_by_role("textbox", name="Exclude").fill("")
    press(page, "Read again")
    expect(page.get_by_role("main")).to_contain_text("Filled in from design.csv")
    press(page, "Upload and check")
    assert server.get(f"/v1/datasets/{opened(page)}")["condition_count"] == 4


def test_a_screen_needs_no_table(page, server):
    cells = small_study().data.replace({"condition": {" perfect": ""}}, regex=True).to_csv()
    page.goto(f"{server.url}/#/datasets/new")
    file = {"name": "screen.csv", "mimeType": "text/csv", "buffer": cells.encode()}
    page.get_by_label("Data files").set_input_files(file)
    expect(page.get_by_label("Target in b")).to_have_value("b")
    page.get_by_text("How to read them").click()
    page.get_by_label("Intervention type").select_option("abundance")
    page.get_by_role("textbox", name="Control", exact=True).fill("control")
    page.get_by_role("group", name="Rename").get_by_role("button", name="Add").click()
    page.keyboard.type("a")
    page.get_by_label("becomes").fill("Akt")
    press(page, "Upload and check")
    design = server.get(f"/v1/datasets/{opened(page)}")["design"]
    assert tuple(design[0].values())[:3] == ("a", "Akt", "abundance")


def test_the_form_survives_more_files_a_reload_and_back(form, server):
    first, *others = sample_files("a", "dmso", "b").items()
    reading = held(form, "**/inspect")
    drop(form, dict([first]))
    reading()
    drop(form, dict(others))
    form.get_by_label("Type in dmso").select_option("control")
    form.get_by_label("Type in a").select_option("activity")
    form.get_by_label("Dataset name").fill("Tuesday")
    form.get_by_text("How to read them").click()
    form.get_by_role("textbox", name="Exclude").fill("c")
    form.reload()
    form.get_by_label("Type in b").select_option("perfect")
    form.get_by_role("link", name="Jobs").click()
    expect(form.get_by_role("heading", name="Jobs")).to_be_visible()
    form.go_back()
    expect(form.get_by_label("Type in b")).to_have_value("perfect")
    design = stored_design(form, server)
    assert design == [("a", "a", "activity"), ("b", "b", "perfect"), ("dmso", None, None)]
    expect(form.get_by_role("heading", name="Tuesday")).to_be_visible()
    source = form.locator(".card", has=form.get_by_role("heading", name="Source"))
    expect(source).to_have_text("Source" + "a.csvdmso.csvb.csv" + "Exclude" + "c")
    form.go_back()
    expect(form.get_by_label("Data files")).to_be_attached()
    expect(form.get_by_role("listitem")).to_have_count(0)


def test_an_upload_that_ends_leaves_the_next_form_alone(form, server):
    drop(form, sample_files("earlier"))
    upload = held(form, "**/v1/datasets")
    press(form, "Upload and check")
    request = upload()
    expect(form.get_by_role("progressbar", name="Upload")).to_be_visible()
    form.get_by_role("link", name="Jobs").click()
    form.get_by_role("link", name="Upload data").click()
    drop(form, sample_files("later"))
    form.get_by_label("Dataset name").fill("the next")
    request.continue_()
    expect(form.get_by_role("link", name="earlier.csv")).to_be_visible()
    form.reload()
    expect(form.get_by_label("Dataset name")).to_have_value("the next")
    assert stored_design(form, server) == [("later", None, None)]


def test_a_folder_is_read_as_the_command_line_reads_it(form, server, tmp_path):
    data, design, _ = small_study().write(folder := tmp_path / "run 3")
    (folder / "old").mkdir()
    (folder / "old" / "cells.csv").write_text(data.read_text())
    for name in ("protocol.pdf", "Thumbs.db", "~$cells.xlsx"):
        (folder / name).write_bytes(b"\x00\xff")
    drop_paths(form, folder)
    expect(form.get_by_label("Type in a perfect")).to_have_value("perfect")
    press(form, "Upload and check")
    stored, study = server.get(f"/v1/datasets/{opened(form)}"), equiloop.read_study(folder, design)
    assert stored["data_hash"] == study.fingerprint
    assert stored["origin"]["files"] == ["run 3/data.csv", "run 3/truth.csv"]
    assert stored["notes"] == [note for note in study.notes if design.name not in note]


def test_a_saved_study_is_taken_whole(form, server, tmp_path):
    study = equiloop.read_study(small_study().data, small_study().design)
    save_study(study, tmp_path / "panel.equiloop")
    drop_paths(form, tmp_path / "panel.equiloop")
    expect(form.get_by_text("has its design already")).to_be_visible()
    press(form, "Upload and check")
    assert server.get(f"/v1/datasets/{opened(form)}")["data_hash"] == study.fingerprint


def test_a_file_that_changed_on_disk_is_asked_for_again(form, server, tmp_path):
    (file := tmp_path / "control.csv").write_text(sample_files("control")["control.csv"])
    drop_paths(form, file)
    expect(form.get_by_label("Type in control")).to_be_visible()
    file.write_text(file.read_text().replace("a,b,c", "x,y,z"))
    os.utime(file, (1, 1))
    press(form, "Upload and check")
    expect(form.get_by_role("alert")).to_contain_text("“control.csv” has changed")
    drop_paths(form, file)
    expect(form.get_by_text("Replaced: control.csv")).to_be_visible()
    press(form, "Upload and check")
    assert server.get(f"/v1/datasets/{opened(form)}")["variables"] == ["x", "y", "z"]


def test_enter_among_the_reading_options_reads_again(form, server):
    before = server.get("/v1/datasets")
    form.get_by_text("How to read them").click()
    option = form.get_by_label("Condition column")
    option.press("Enter")  # with no files yet
    table = small_study().data.rename(columns={"condition": "drug"}).to_csv(index=False)
    drop(form, {"cells.csv": table})
    expect(form.get_by_label("Type in cells")).to_be_visible()
    press(form, "Upload and check")
    expect(form.get_by_role("alert")).to_contain_text("“Condition column”")
    option.fill("drug")
    option.press("Enter")
    expect(form.get_by_label("Type in b perfect")).to_be_visible()
    assert server.get("/v1/datasets") == before


def test_a_screen_of_guides_in_cell_rangers_folder(form, server, tmp_path):
    folder = tmp_path / "lane 1"
    write_outs(folder / "outs", *simulated(cells=400, genes=12))
    drop_paths(form, folder)
    expect(form.get_by_text("gives its targets, with the type activity")).to_be_visible()
    press(form, "Use a table instead")
    expect(form.get_by_label("Type in ABSENT1_g0")).to_have_value("unknown")
    for guide in ("NT_g0", "NT_g1"):
        form.get_by_label(f"Type in {guide}").select_option("control")
    press(form, "Upload and check")
    stored = server.get(f"/v1/datasets/{opened(form)}")
    assert stored["data_hash"] == equiloop.read_study(folder).fingerprint
