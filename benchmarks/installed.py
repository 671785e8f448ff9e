"""Installs Equiloop outside the checkout, runs the demo, and opens its dashboard in Chromium.

    python -m benchmarks.installed [wheel] [git]

The wheel is built from the working tree, and the git URL gives the last commit. Each goes into a
new environment with an empty cache of kernels. The demo runs in a network with no way out, which
takes root.
"""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from playwright.sync_api import expect

from tests.service.harness import Network, launch, until
from tests.views.browser import chromium, watched_page

CHECKOUT = Path(__file__).resolve().parents[1]


def uv(*arguments, folder):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True, cwd=folder)


def install(source, folder):
    requirement = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", folder, CHECKOUT, folder=folder)
        (requirement,) = folder.glob("*.whl")
    uv("venv", "--python", sys.executable, "venv", folder=folder)
    uv("pip", "install", "--compile-bytecode", "-p", "venv", requirement, folder=folder)
    return folder / "venv" / "bin" / "equiloop"


def open_dashboard(link):
    url, token = link.split("/#token=")
    with (
        chromium() as browser,
        watched_page(browser, SimpleNamespace(url=url, token=token)) as page,
    ):
        page.goto(link)
        page.get_by_role("link", name="Demo").click()
        expect(page.locator("canvas").first).to_be_visible()
        expect(page.locator(".main-svg").first).to_be_visible()


def try_out(source, folder):
    equiloop, log = install(source, folder), folder / "log"
    with Network() as network:
        start = time.monotonic()
        command = ["env", "-C", folder, equiloop, "demo", "--stay"]
        demo = launch(command, log, PYTHONPATH="", NUMBA_CACHE_DIR=folder / "kernels")
        until(lambda: "Ctrl-C" in log.read_text() or demo.poll() is not None, 900)
        seconds, found = time.monotonic() - start, re.search(r"Found .*", log.read_text())
        assert found, log.read_text()
        open_dashboard(re.search(r"http://\S+", log.read_text())[0])
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0 and not network.processes()
    print(f"{source}: {found[0]} First result after {seconds:.0f} s. The dashboard drew it.")


if __name__ == "__main__":
    for source in sys.argv[1:] or ["wheel", "git"]:
        if source not in ("wheel", "git"):
            sys.exit(__doc__)
        with TemporaryDirectory() as name:
            try_out(source, Path(name))
