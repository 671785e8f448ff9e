"""Contrasts, doses and screens, from their forms to their results."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from equiloop.simulate import System, Treatment, screen, simulate
from tests.search.screens import counts_of, names_of
from tests.service.harness import study_files
from tests.views.dashboard.steps import (
    assert_exports_agree,
    column,
    drop,
    figure,
    opened,
    press,
    saved,
)
from tests.views.test_files import svg_texts


def start(page, server, **options):
    page.get_by_text("More options").click()
    for label, value in options.items():
        page.get_by_label(label.replace("_", " ").capitalize(), exact=True).fill(str(value))
    press(page, "Start job")
    return server.finish(opened(page))["id"]


def test_a_contrast_shows_the_edge_that_one_line_has_lost(page, server):
    lines = {"K562": {("a", "b"): 0.8}, "Jurkat": {("a", "b"): 0.8, ("b", "c"): 0.7}}
    parts = []
    for seed, (line, edges) in enumerate(lines.items()):
        system = System.from_edges({("b", "c"): 1e-6} | edges)
        made = simulate(system, screen(system.variables), cells=300, seed=seed)
        parts.append(made.data.assign(line=line))
    dataset = server.upload(study_files(SimpleNamespace(data=pd.concat(parts), design=made.design)))
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=contrast")
    first = page.locator("[data-title]").first
    expect(first.locator("label")).to_have_text("By")
    assert first.locator("input").evaluate("box => box.list.options[0].value") == "line"
    start(page, server, by="line", subsamples=10, restarts=2)

    expect(page.locator(".lead")).to_contain_text("1 differs between the 2 groups of 'line'")
    row = page.get_by_role("table", name="Contrast").locator("tbody tr").first
    expect(row).to_be_visible()
    cause, effect, probability, _, jurkat, k562 = row.get_by_role("cell").all_inner_texts()
    assert (cause, effect) == ("b", "c") and float(probability) > 0.9
    assert float(jurkat) > 0.4 > 0.1 > float(k562.lstrip("−"))
    picture = saved(page, "Download Edges that differ as SVG").read_bytes()
    assert {"b → c", "Jurkat", "K562"} <= set(svg_texts(picture))


def test_a_reagent_at_three_doses_has_its_target_and_its_curve(page, server):
    doses = {f"{dose} nM": [Treatment("a", "mechanism", np.log(dose))] for dose in (3, 10, 30)}
    made = simulate(System.from_edges({("a", "b"): 0.8}), {"control": []} | doses, cells=200)
    design = made.design.assign(reagent="EGF", dose=made.design.condition)
    design.loc[design.condition == "control", ["reagent", "dose"]] = ""
    dataset = server.upload(study_files(SimpleNamespace(data=made.data, design=design)))
    page.goto(f"{server.url}/#/jobs/new?dataset={dataset}&kind=search")
    start(page, server, subsamples=2, restarts=2)
    page.get_by_label("Reagents").select_option("all")
    assert figure(page).aims == {"[EGF] → a"}
    for title in ("Observed beside fitted", "What each reagent acts on", "Dose curves"):
        expect(page.get_by_role("img", name=title)).not_to_have_js_property("naturalWidth", 0)
    curves = saved(page, "Download Dose curves as SVG").read_bytes()
    assert {"EGF", "3", "30"} <= set(svg_texts(curves))


def test_a_screen_opens_on_its_regulators_and_the_strongest_edges_of_one(form, server):
    names, slopes = names_of(204), np.zeros((204, 204))
    slopes[0, 2:42], slopes[1, 50:56] = np.linspace(0.6, 1.1, 40), -0.9
    counts = counts_of(slopes, [0, 1], cells=150, shares=(0.9, 0.8))
    drop(form, {"screen.csv": counts.rename(columns={"guide": "condition"}).to_csv(index=False)})
    expect(form.get_by_text("7 conditions and 204 variables found")).to_be_visible()
    press(form, "Upload and check")
    form.get_by_role("link", name="New job").click()
    requests = []
    form.on("request", lambda request: requests.append(request.url))
    start(form, server, subsamples=4, restarts=1, subsample_restarts=1)

    expect(form.locator(".chosen text")).to_have_text(names[0])
    assert column(form, "Regulators", 1)[0] == names[0]
    for title in ("The largest modules", "How well the guides work", "Edge probabilities"):
        expect(form.get_by_role("img", name=title)).not_to_have_js_property("naturalWidth", 0)
    # These two grow with the square of the genes.
    assert not [url for url in requests if url.endswith(("edge-probabilities", "tables.json"))]

    shown = assert_exports_agree(form)
    assert len(shown.edges) == 25 and "Only the strongest 25 of 4" in shown.words
    assert f"{names[0]} → {names[41]}" in shown.edges and names[2] not in shown.places
    form.get_by_label("How many edges").select_option("")
    form.reload()
    expect(form.locator(".node text").get_by_text(names[2], exact=True)).to_be_visible()
    press(form, names[1])
    expect(form.locator(".chosen text")).to_have_text(names[1])
    assert {f"{names[1]} → {name}" for name in names[50:56]} <= set(column(form, "Edges", 1))
