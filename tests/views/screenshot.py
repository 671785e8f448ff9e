"""Takes the manual's picture of the dashboard: `python -m tests.views.screenshot FILE`."""

import sys
import tempfile

from PIL import Image

from equiloop.simulate import signalling
from tests.service.harness import Network, Server, study_files
from tests.views.browser import chromium, watched_page


def main(path):
    files = [*study_files(signalling()), ("name", (None, "a simulated pathway"))]
    with (
        tempfile.TemporaryDirectory() as folder,
        Network(),
        Server(folder) as server,
        chromium() as browser,
        watched_page(browser, server, viewport={"width": 1360, "height": 925}) as page,
    ):
        job = {"kind": "search", "name": "Inhibitor panel", "dataset_id": server.upload(files)}
        job = server.finish(server.api.post("/v1/jobs", json=job).json()["id"])
        page.goto(f"{server.url}/#token={server.token}")
        page.goto(f"{server.url}/#/jobs/{job['id']}")
        page.get_by_role("button", name="RAF → MEK").click()
        page.get_by_role("heading", name="The cells behind RAF → MEK").wait_for()
        page.screenshot(path=path)
    Image.open(path).quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
