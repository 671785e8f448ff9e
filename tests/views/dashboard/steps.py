"""What a user does on several screens."""

from collections import namedtuple
from xml.etree import ElementTree

import networkx as nx
import pytest
from playwright.sync_api import expect

from tests.service.harness import small_study, until

Figure = namedtuple("Figure", "edges aims places words")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def opened(page):
    """The id of the job or dataset that the page goes to."""
    page.locator("#alert div, main:not(:has(form)) h1").first.wait_for()
    assert not (alert := page.get_by_role("alert").inner_text()), alert
    return page.url.rpartition("/")[2]


def visit(page, server, job, status="succeeded"):
    page.goto(f"{server.url}/#/jobs/{server.finish(job, status)['id']}")


def planted(server, dataset, result):
    """A finished job that has this result, whose numbers no quick job would be sure to give."""
    job = server.finish(server.submit(dataset, subsamples=1))["id"]
    result.save(server.data / "jobs" / job)
    return job


def column(page, table, number):
    cells = page.get_by_role("table", name=table).first.locator(f"td:nth-child({number})")
    return cells.all_inner_texts()


def plotted(page, selector, expression):
    expect(page.locator(f"{selector} .main-svg").first).to_be_visible()
    return page.locator(selector).evaluate(f"({{data, layout}}) => {expression}")


def saved(page, name):
    """The file that a button downloads."""
    with page.expect_download() as download:
        press(page, name)
    return download.value.path()


def figure(page):
    """What the network's saved SVG shows."""
    root = ElementTree.parse(saved(page, "Save the network as SVG")).getroot()
    edges, aims = (
        {title.text for title in root.iterfind(f"{{*}}g[@class='{kind}']/{{*}}title")}
        for kind in ("edge", "aim")
    )
    labels = root.iterfind("{*}g/{*}text")
    places = {label.text: (float(label.get("x")), float(label.get("y"))) for label in labels}
    return Figure(edges, aims, places, " ".join(text.text for text in root.iterfind("{*}text")))


def sample_files(*names, cells=30):
    """One file for each of these conditions."""
    table = small_study(cells=cells * len(names)).data.drop(columns="condition")
    return {f"{n}.csv": table[i :: len(names)].to_csv(index=False) for i, n in enumerate(names)}


def drop(page, files):
    transfer = page.evaluate_handle(
        """files => {
          const transfer = new DataTransfer();
          for (const [name, text] of Object.entries(files))
            transfer.items.add(new File([text], name));
          return transfer;
        }""",
        files,
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})


def drop_paths(page, *paths):
    """As from a file manager."""
    page.evaluate("scrollTo(0, 0)")
    box, session = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        session.send("Input.dispatchDragEvent", event)


def stored_design(page, server, columns=3):
    press(page, "Upload and check")
    design = server.get(f"/v1/datasets/{opened(page)}")["design"]
    return [tuple(row.values())[:columns] for row in design]


def held(page, pattern):
    """Hold back the next such request. The function that this gives waits for it."""
    routes = []
    page.route(pattern, lambda route: routes.append(route), times=1)
    return lambda: until(lambda: page.wait_for_timeout(10) or routes)[0]


def assert_exports_agree(page):
    """Gives the figure."""
    shown = figure(page)
    graph = nx.read_graphml(saved(page, "Save the network as GraphML"))
    assert {f"{a} → {b}" for a, b in graph.edges} == shown.edges == set(column(page, "Edges", 1))
    assert set(graph) == {name for name in shown.places if not name.startswith("[")}
    for name, place in graph.nodes.items():
        assert (place["x"], place["y"]) == pytest.approx(shown.places[name], abs=0.2)
    return shown
