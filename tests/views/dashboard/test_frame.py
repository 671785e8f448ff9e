"""Signing in, rights, and a server that fails now and then."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.harness import until
from tests.views.dashboard.steps import (
    drop,
    press,
    sample_files,
    visit,
)


def test_the_link_signs_in_and_leaves_no_token_in_the_address(page, server):
    assert page.url == f"{server.url}/#/jobs"
    page.reload()
    press(page, "Sign out")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not accept")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
    page.keyboard.type(server.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert not page.context.cookies()


def test_the_page_runs_only_its_own_scripts(server):
    with server.client(None) as anyone:
        policy = anyone.get("/").headers["content-security-policy"]
        assert "default-src 'none'; script-src 'self';" in policy
        assert anyone.get("/dashboard/libraries/plotly.js").status_code == 200
        assert anyone.get("/dashboard/%2e%2e/__init__.py").status_code == 404


def test_a_read_only_user_is_offered_no_change(page, server, finished):
    with server.user("wall", read_only=True) as wall:
        token = wall.headers["authorization"].split()[1]
    page.goto(f"{server.url}/#token={token}")
    expect(page.get_by_role("navigation")).to_contain_text("wall (read only)")
    visit(page, server, finished)
    expect(page.get_by_role("button", name="Download report")).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    expect(page.get_by_role("link", name="Run again")).to_have_count(0)


@pytest.mark.parametrize(
    "fail",
    [lambda route: route.abort(), lambda route: route.fulfill(status=500)],
    ids=["no answer", "a fault"],
)
def test_a_page_outlasts_requests_that_fail(page, server, dataset, finished, fail):
    for pattern in (f"**/datasets/{dataset}", "**/plotly.js"):
        page.route(pattern, fail, times=1)
    visit(page, server, finished)
    expect(page.get_by_role("heading", name=re.compile("behind . → ."))).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()


def test_a_page_that_opens_during_a_restart_waits(page):
    page.route("**/v1/**", lambda route: route.fulfill(status=502))
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute("**/v1/**")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()


def test_signing_out_leaves_no_draft_and_no_cells_behind(page, server):
    page.goto(f"{server.url}/#/datasets/new")
    drop(page, sample_files("control"))
    expect(page.get_by_label("Type in control")).to_be_visible()
    kept = """() => new Promise(done => indexedDB.open("equiloop").onsuccess = ({target}) =>
      target.result.transaction("files").objectStore("files").count().onsuccess =
        ({target}) => done(target.result))"""
    assert page.evaluate(kept) == 1
    press(page, "Sign out")
    until(lambda: page.evaluate(kept) == 0, 30)
    assert page.evaluate("sessionStorage.length") == 0
