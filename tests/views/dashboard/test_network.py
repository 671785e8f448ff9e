"""The Network card: what it shows, and that it saves the same."""

import json
import re
from itertools import combinations

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.views.dashboard.steps import (
    assert_exports_agree,
    column,
    figure,
    planted,
    press,
    saved,
    visit,
)
from tests.views.made_up import dosed_pathway, hub, random_network, rare_loop
from tests.views.test_files import Page


@pytest.fixture(scope="module")
def pathway(server, dataset):
    return planted(server, dataset, dosed_pathway())


def node(page, name):
    return page.locator(".node").filter(has=page.locator("text", has_text=name))


def test_every_download_and_the_address_have_the_view(page, server, pathway):
    visit(page, server, pathway)
    before = figure(page)
    assert len(before.edges) == 4
    page.get_by_role("slider").fill("0.9")
    node(page, "Jnk").drag_to(page.locator(".canvas"), target_position={"x": 40, "y": 40})
    shown = assert_exports_agree(page)
    assert shown.edges == {"Raf → Mek", "Mek → Erk"}
    assert [name for name in shown.places if shown.places[name] != before.places[name]] == ["Jnk"]
    assert saved(page, "Save the network as DOT").read_text().count("->") == 2
    page.reload()
    assert figure(page) == shown

    page.get_by_role("slider").fill("0.5")
    node(page, "Mek").click()
    expect(page.locator(".chosen text")).to_have_text("Mek")
    assert_exports_agree(page)
    assert column(page, "Edges", 1) == ["Raf → Mek", "Erk → Mek", "Mek → Erk"]  # causes first
    page.get_by_label("Which edges").select_option("effects")
    page.reload()
    shown = assert_exports_agree(page)
    assert shown.edges == {"Mek → Erk"} and "at least 0.50, effects of Mek" in shown.words
    report = Page(saved(page, "Download report").read_text()).texts
    assert "1 edge among the effects of Mek" in "".join(report) and "Jnk" not in report
    picture = Image.open(saved(page, "Save the network as PNG"))
    assert picture.format == "PNG" and picture.convert("L").getextrema()[0] < 60


def test_reagents_are_drawn_with_their_targets(page, server, pathway):
    visit(page, server, pathway)
    assert figure(page).aims == {"[U0126] → Mek", "[U0126] → Akt"}
    page.get_by_label("Reagents").select_option("all")
    page.get_by_role("slider").fill("0.9")
    assert figure(page).aims == {"[U0126] → Mek", "[PLX] → Raf"}
    page.get_by_label("Reagents").select_option("none")
    page.reload()
    assert figure(page).places.keys() == {"Akt", "Erk", "Jnk", "Mek", "Raf"}


def test_the_keyboard_moves_and_zooms(page, server, pathway):
    visit(page, server, pathway)
    before = node(page, "Raf").bounding_box()
    page.locator(".canvas").press("ArrowRight")
    assert node(page, "Raf").bounding_box()["x"] < before["x"]
    page.locator(".canvas").press("+")
    assert node(page, "Raf").bounding_box()["width"] > before["width"]
    press(page, "Fit")
    assert node(page, "Raf").bounding_box()["x"] == before["x"]


def test_the_words_agree_with_a_drawn_loop_that_is_rarely_whole(page, server, dataset):
    visit(page, server, planted(server, dataset, rare_loop()))
    rarely = re.compile("3 (edges )?close a loop in th.* picture that is whole in fewer than 50%")
    for part in (".lead", ".network"):
        expect(page.locator(part)).to_contain_text(rarely)
    assert figure(page).edges == {"a → b", "b → c", "c → a"}
    page.get_by_role("slider").fill("0.49")
    assert column(page, "Edges", 2) == ["0.70", "0.60", "0.55", "0.49"]  # the last is 0.4985
    assert "0.49" in Page(saved(page, "Download report").read_text()).texts
    page.get_by_role("slider").fill("0.6")
    expect(page.locator(".network")).not_to_contain_text("close a loop")
    page.get_by_role("slider").fill("0.1")
    expect(page.locator(".network")).to_contain_text("4 edges, 3 on loops")


def test_at_a_hub_signs_keep_apart_and_long_names_differ(page, server, dataset):
    visit(page, server, planted(server, dataset, hub()))
    tips = """signs => signs.map(sign => sign.transform.baseVal[0].matrix).map(m => [m.e, m.f])"""
    for around, count in (("", 18), ("hub", 12)):
        page.get_by_label("Around").select_option(around)
        signs = [complex(*tip) for tip in page.locator(".edge .sign").evaluate_all(tips)]
        assert len(signs) == count
        assert min(abs(a - b) for a, b in combinations(signs, 2)) > 8
    assert len(figure(page).places) == 13


def test_a_matrix_of_61_fits_and_a_result_of_the_first_release_is_drawn(page, server, dataset):
    job = planted(server, dataset, random_network(61, 0))
    (server.data / "jobs" / job / "overview.json").write_text(json.dumps({"format": 1}))
    visit(page, server, job)
    expect(page.locator(".node")).to_have_count(61)
    expect(page.locator(".matrix .xtitle")).to_be_visible()
    assert page.locator(".sideways").evaluate("area => area.scrollWidth <= area.clientWidth")
