"""A finished job."""

import re
from types import SimpleNamespace

from playwright.sync_api import expect

from equiloop.simulate import System, screen, simulate
from tests.service.harness import small_study, study_files
from tests.views.dashboard.steps import (
    column,
    figure,
    held,
    plotted,
    press,
    visit,
)

MARKUP = "<img src=x onerror=alert(1)>"
LINK = '<a href="x">b</a>'


def test_a_result_can_be_explored_by_keyboard(page, server, dataset, finished):
    visit(page, server, finished)
    matrix = server.matrix(finished)["probabilities"]
    assert plotted(page, ".matrix", "data[0].z[0].slice(1)") == matrix[0][1:]
    assert plotted(page, ".matrix", "layout.yaxis.title.text") == "cause (row)"

    assert len(column(page, "Edges", 1)) == 3
    page.get_by_label("Also those not drawn").press("Space")
    expect(page.get_by_role("button", name="c → b")).to_be_visible()
    edges = page.get_by_role("table", name="Edges").first
    edges.get_by_role("button", name="Effect size").press("Enter")
    assert column(page, "Edges", 1)[-1] == "c → a"
    edges.get_by_role("button", name="Effect size").press("Enter")
    assert column(page, "Edges", 3)[0] == "inhibits"

    edges.get_by_role("button", name="c → b").press("Enter")
    expect(page.get_by_role("heading", name="The cells behind c → b")).to_be_visible()
    drawn = plotted(page, ".cells", "data.find(trace => trace.name === 'control')")
    sample = server.get(f"/v1/datasets/{dataset}/cells", x="c", y="b", limit=1600)["conditions"]
    assert [drawn["x"], drawn["y"]] == [sample[-1]["x"], sample[-1]["y"]]

    page.get_by_label("Around").press("ArrowDown")
    expect(page.locator(".network")).to_contain_text("2 edges")
    assert all("a" in edge for edge in column(page, "Edges", 1))


def test_an_edge_chosen_while_the_plots_load_keeps_its_title(page, server, finished):
    library = held(page, "**/plotly.js")
    with page.expect_response("**/cells?*"):
        visit(page, server, finished)
    page.get_by_label("Also those not drawn").check()
    with page.expect_response("**/cells?x=c&y=b*"):
        press(page, "c → b")
    library().continue_()
    expect(page.locator(".cells .xtitle")).to_have_text("c")
    expect(page.locator(".matrix .xtitle")).to_be_visible()
    expect(page.get_by_role("heading", name="The cells behind c → b")).to_be_visible()


def test_the_slider_and_a_click_on_the_matrix(page, server):
    system = System.from_edges({("a", "b"): 0.8})
    files = study_files(simulate(system, {"control": []}, cells=300))
    visit(page, server, server.submit(server.upload(files), "search", model="paper", subsamples=4))
    expect(page.get_by_role("heading", name=re.compile("behind . → ."))).to_be_visible()
    slider = page.get_by_role("slider")
    slider.press("End")
    expect(page.locator(".network")).to_contain_text("0 edges")
    slider.press("Home")
    expect(page.locator(".network")).to_contain_text("2 edges, 0 on loops")  # one way or the other

    for edge, x, y in (("a → b", 70, 10), ("b → a", 10, 70)):
        page.locator(".matrix .nsewdrag").click(position={"x": x, "y": y}, force=True)
        expect(page.get_by_role("heading", name=f"The cells behind {edge}")).to_be_visible()


def test_a_click_on_the_network_shows_the_cells(page, server):
    """Two nodes one above the other, so the middle of the canvas is their edge."""
    system = System.from_edges({("b", "a"): 0.8})
    dataset = server.upload(study_files(simulate(system, screen(system.variables), cells=200)))
    visit(page, server, server.submit(dataset, "llc", subsamples=2))
    expect(page.get_by_role("heading", name="The cells behind b → a")).to_be_visible()
    page.get_by_label("Also those not drawn").check()
    press(page, "a → b")
    expect(page.get_by_role("heading", name="The cells behind a → b")).to_be_visible()
    page.locator(".canvas").click()
    expect(page.get_by_role("heading", name="The cells behind b → a")).to_be_visible()


def test_the_cells_are_those_that_the_job_used(page, server):
    simulation = small_study(cells=200)
    cells = simulation.data.assign(cell_type=["T", "B", "B", "B"] * 200)
    dataset = server.upload(study_files(SimpleNamespace(data=cells, design=simulation.design)))
    visit(page, server, server.submit(dataset, "llc", subsamples=2, where=["cell_type=T"]))
    assert plotted(page, ".cells", "data.flatMap(trace => trace.x).length") == 200


def test_names_stay_text(page, server):
    system = System.from_edges({(MARKUP, LINK): 0.8})
    simulation = simulate(system, screen(system.variables), cells=200)
    visit(page, server, server.submit(server.upload(study_files(simulation)), "llc", subsamples=2))
    expect(page.get_by_role("heading", name=f"The cells behind {MARKUP} → {LINK}")).to_be_visible()
    expect(page.locator(".matrix .ytick")).to_have_text([LINK, MARKUP])
    expect(page.locator(".cells .ytitle")).to_have_text(LINK)
    assert page.locator('img[src="x"], a[*|href="x"]').count() == 0
    assert figure(page).edges == {f"{MARKUP} → {LINK}"}


def test_a_kind_without_a_network_shows_its_pictures(page, server, dataset):
    visit(page, server, server.submit(dataset, "check"))
    picture = page.get_by_role("img", name="Each condition against the control")
    expect(picture).to_have_js_property("complete", True)
    expect(picture).not_to_have_js_property("naturalWidth", 0)
