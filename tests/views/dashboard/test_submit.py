"""The form for a new job."""

import re

from playwright.sync_api import expect

from equiloop.analyses import KINDS, options_model
from tests.service.harness import small_study
from tests.views.dashboard.steps import opened, press


def test_every_option_of_every_kind_has_a_field(page, server, dataset):
    for kind in KINDS:
        page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind={kind}")
        expect(page.get_by_role("radio", name=re.compile(f"^{kind} ", re.I))).to_be_checked()
        labels = page.locator(".field label, .field legend").all_text_contents()
        shown = {label.lower().replace(" ", "_") for label in labels}
        assert set(options_model(kind).model_fields) <= shown


def test_a_graph_comes_from_a_file_and_a_refusal_keeps_the_form(page, server, dataset):
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=search")
    page.get_by_text("More options").click()
    forbid = page.get_by_role("group", name="Forbid")
    graph = {"name": "g.csv", "mimeType": "text/csv", "buffer": b"Cause;Effect\na;b\nb;typo\n"}
    forbid.get_by_label("From a graph file").set_input_files(graph)
    expect(forbid.get_by_label("Effect")).to_have_count(2)
    page.get_by_label("Subsamples", exact=True).fill("0")
    press(page, "Start job")
    expect(page.get_by_role("alert")).to_contain_text("“Forbid”: 'typo' is not")
    expect(page.locator(".refused > legend")).to_have_text("Forbid")
    forbid.get_by_label("Effect").last.fill("c")
    press(page, "Start job")
    job = server.finish(opened(page))
    assert job["options"]["forbid"] == [["a", "b"], ["b", "c"]]
    expect(page.locator("dt:text-is('Forbid') + dd")).to_have_text("a → b, b → c")

    page.get_by_role("link", name="Run again").click()
    press(page, "Start job")
    assert server.finish(opened(page))["options"] == job["options"]


def test_named_graphs_and_lists_of_choices(page, server, dataset):
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=compare")
    page.get_by_label("Name", exact=True).fill("mine")
    press(page, "Add an edge")
    page.get_by_label("Cause", exact=True).fill("a")
    page.get_by_label("Effect", exact=True).fill("b")
    press(page, "Add")
    page.keyboard.type("mine")
    page.get_by_label("sech").check()
    press(page, "Start job")
    expect(page.locator("input:invalid")).to_have_js_property(
        "validationMessage", "This name is used twice."
    )
    page.get_by_label("Name", exact=True).last.fill("empty")
    press(page, "Start job")  # the form shows the full model, so no other is used in silence
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Only the paper"))
    page.get_by_label("Model", exact=True).select_option("paper")
    press(page, "Start job")
    options = server.finish(opened(page))["options"]
    assert options["graphs"] == {"mine": [["a", "b"]], "empty": []}
    assert options["noises"] == ["gaussian", "sech"]
    assert (options["model"], options["transform"]) == ("paper", "none")


def test_a_list_of_interventions_and_a_change_of_kind(page, server, dataset):
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=search")
    page.get_by_label("Subsamples", exact=True).fill("2")
    page.get_by_role("radio", name="Predict the shift").check()
    page.get_by_role("group", name="Interventions").get_by_role("button", name="Add").click()
    page.get_by_label("Target", exact=True).fill("b")
    page.get_by_label("Type", exact=True).select_option("activity")
    page.get_by_label("Strength").fill("0.25")
    press(page, "Start job")
    options = server.finish(opened(page))["options"]
    assert options["interventions"] == [{"target": "b", "type": "activity", "strength": 0.25}]
    assert options["subsamples"] == 2


def test_reagents_and_groups_are_offered_and_a_dose_is_predicted(page, server):
    cells = small_study(cells=200).data
    cells["cell_type"] = ["T", "B"] * (len(cells) // 2)
    rows = ["control,,,,", "a perfect,a,abundance,siA,1", "b perfect,b,abundance,siB,0.5"]
    design = "\n".join(["condition,target,type,reagent,dose", *rows])
    files = [("files", ("cells.csv", cells.to_csv(index=False))), ("design", ("d.csv", design))]
    page.goto(f"{server.url}/#/jobs/new?dataset={server.upload(files)}&kind=predict")
    page.get_by_label("Subsamples", exact=True).fill("2")
    press(page, "Start job")
    expect(page.locator(".refused > legend")).to_have_text(["Reagents", "Interventions"])
    page.get_by_role("group", name="Reagents").get_by_role("button", name="Add").click()
    name = page.get_by_label("Name", exact=True)
    assert name.evaluate("box => [...box.list.options].map(o => o.value)") == ["siA", "siB"]
    name.fill("siB")
    page.get_by_label("Dose").fill("0.5")
    page.get_by_label("Choice to add to Where").select_option("cell_type=T")
    page.get_by_role("group", name="Where").get_by_role("button", name="Add").click()
    press(page, "Start job")
    options = server.finish(opened(page))["options"]
    assert options["reagents"] == [{"name": "siB", "dose": 0.5}]
    expect(page.get_by_role("main")).to_contain_text("Only 300 of 600 cells are used")
    expect(page.get_by_role("table", name="Prediction").locator("tbody tr")).to_have_count(3)


def test_a_plan_needs_no_dataset(page, server):
    page.goto(f"{server.url}/#/jobs/new?kind=design")
    page.get_by_role("combobox", name="Dataset").select_option("")
    page.get_by_role("textbox", name="Names").fill("x\ny\nz\n")
    press(page, "Start job")
    assert server.finish(opened(page))["options"]["names"] == ["x", "y", "z"]
    expect(page.get_by_role("img", name="The experiments to run")).to_be_visible()


def test_options_survive_another_kind_and_a_reload(page, server, dataset):
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=search")
    page.get_by_label("Job name").fill("bounded")
    page.get_by_label("Max edges").fill("2")
    page.get_by_text("More options").click()
    page.get_by_role("group", name="Forbid").get_by_role("button", name="Add an edge").click()
    page.get_by_label("Cause", exact=True).fill("a")
    page.get_by_label("Effect", exact=True).fill("b")
    page.get_by_role("radio", name=re.compile("^LLC")).check()
    page.get_by_label("Subsamples", exact=True).fill("0")
    page.reload()
    expect(page.get_by_role("radio", name=re.compile("^LLC"))).to_be_checked()
    page.get_by_role("radio", name=re.compile("^Search")).check()
    press(page, "Start job")
    options = server.get(f"/v1/jobs/{opened(page)}")["options"]
    assert (options["max_edges"], options["forbid"], options["subsamples"]) == (2, [["a", "b"]], 0)
    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_label("Job name")).to_have_value("bounded")


def test_graphs_keep_their_order_though_one_is_named_by_a_number(page, server, dataset):
    names = ["consensus", "2005", 'cyclic "1":']
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=compare")
    for name in names:
        if name != names[0]:
            press(page, "Add")
        page.get_by_label("Name", exact=True).last.fill(name)
    page.reload()
    press(page, "Start job")
    job = server.finish(opened(page))["id"]
    assert server.get(f"/v1/jobs/{job}/result")["reference"] == "consensus"
    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_label("Name", exact=True)).to_have_count(3)
    assert [box.input_value() for box in page.get_by_label("Name", exact=True).all()] == names


def test_a_second_try_after_a_lost_answer_starts_no_second_job(page, server):
    dataset = server.upload()
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=toy")
    page.route("**/v1/jobs", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Start job")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.reload()
    press(page, "Start job")
    job = opened(page)
    assert [j["id"] for j in server.get("/v1/jobs", dataset_id=dataset)["items"]] == [job]


def test_the_transform_follows_the_model_until_it_is_chosen(page, server, dataset):
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=search")
    model, transform = (page.get_by_label(name, exact=True) for name in ("Model", "Transform"))
    page.get_by_label("Subsamples", exact=True).fill("0")
    for name, default in (("paper", "none"), ("full", "auto"), ("paper", "none")):
        model.select_option(name)
        expect(transform).to_have_value(default)
    page.reload()
    expect(transform).to_have_value("none")
    transform.select_option("auto")
    model.select_option("full")
    model.select_option("paper")
    press(page, "Start job")
    assert server.get(f"/v1/jobs/{opened(page)}")["options"]["transform"] == "auto"
    page.get_by_role("link", name="Run again").click()
    expect(transform).to_have_value("auto")


def test_a_refusal_names_and_marks_every_field(page, server, dataset):
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=llc")
    page.get_by_label("Cofactor").fill("0")
    page.get_by_role("textbox", name="Where").fill("no equation")
    press(page, "Start job")
    expect(page.locator("#alert span")).to_have_text(
        "“Cofactor”: it should be greater than 0, not 0. “Where”: write it as COLUMN=VALUE."
    )
    expect(page.locator(".refused > :is(label, legend)")).to_have_text(["Cofactor", "Where"])
