"""The list of jobs, and a job that has no result yet."""

from itertools import combinations

from playwright.sync_api import expect

from tests.service.harness import study_files
from tests.views.dashboard.steps import plotted, visit


def test_the_matrix_fills_in_and_the_job_can_be_cancelled(page, server, dataset):
    job = server.submit(dataset, "toy", subsamples=20_000, seconds=0.1)
    server.wait(job, lambda info: info["units_done"])
    page.goto(f"{server.url}/#/jobs/{job}")
    caption = page.get_by_text("These will still change")
    expect(caption).not_to_have_text(caption.inner_text())
    assert plotted(page, ".matrix", "data[0].z[0][1]") is None
    assert plotted(page, ".matrix", "[data[2].name, data[2].x, data[2].y]") == [
        "unidentified",
        [0.5, 1.5, 1.5, 0.5, None],
        [-0.5, -0.5, 0.5, 0.5, None],
    ]

    expect(page.get_by_role("definition").filter(has_text="20000")).to_be_visible()
    page.get_by_role("link", name="Jobs").click()
    row = page.get_by_role("row").filter(has=page.locator(f'a[href="#/jobs/{job}"]'))
    row.get_by_role("button", name="Cancel").focus()
    progress = row.get_by_role("progressbar")
    expect(progress).not_to_have_attribute("value", progress.get_attribute("value"))
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.keyboard.press("Enter")  # the focus has survived a poll
    assert server.get(f"/v1/jobs/{job}")["status"] == "running"
    page.once("dialog", lambda dialog: dialog.accept())
    page.keyboard.press("Enter")
    expect(row).to_contain_text("Cancelled")
    server.finish(job, "cancelled")


def test_a_failed_job_says_why(page, server, dataset):
    visit(page, server, server.submit(dataset, "toy", raises=0), "failed")
    expect(page.get_by_role("main")).to_contain_text("the toy broke")


def test_the_list_is_searched_by_dataset_and_keeps_its_ticks(page, server, finished):
    dataset = server.upload([*study_files(), ("name", (None, "Jurkat " + "x" * 190))])
    job = server.submit(dataset)
    page.locator(f'input[value="{finished}"]').check()
    page.get_by_role("searchbox").fill("jurkat")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator(f'a[href="#/jobs/{job}"]')).to_be_visible()
    expect(page.locator("tbody").get_by_role("link", name="Jurkat")).to_be_visible()
    page.goto(f"{server.url}/#/jobs?status=succeeded")
    expect(page.locator(f'input[value="{finished}"]')).to_be_checked()


def test_long_and_blank_names_fit_a_phone(page, server):
    for name in ("  ", "x" * 200):
        dataset = server.upload([*study_files(), ("name", (None, name))])
        job = {"dataset_id": dataset, "kind": "toy", "name": name, "options": {"subsamples": 1}}
        job = server.api.post("/v1/jobs", json=job).json()["id"]
    places = {"jobs": "tbody tr", "datasets": "tbody tr", f"datasets/{dataset}": ".card"}
    for place, part in (places | {f"jobs/{job}": ".files", "jobs/new": "form"}).items():
        page.goto(f"{server.url}/#/{place}")
        page.locator(part).first.wait_for()
        assert all(text.strip() for text in page.locator("main a:visible").all_inner_texts())
        for width in (1360, 360):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") == width, place
        for badge in page.locator(".badge").all()[:1]:
            expect(badge).to_be_in_viewport(ratio=1)
    parts = page.locator("header a, #user, #sign-out").all()
    for a, b in combinations([part.bounding_box() for part in parts], 2):
        assert a["x"] + a["width"] <= b["x"] or a["y"] + a["height"] <= b["y"]
