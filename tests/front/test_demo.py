import re
import signal
import tempfile
from pathlib import Path

import httpx
import pytest

from tests.service.harness import EQUILOOP, Network, launch, until


@pytest.fixture
def network():
    with Network() as network:
        yield network


@pytest.fixture
def temporary():
    """Ray needs a short path."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def test_the_demo_finds_the_pathway_serves_the_dashboard_and_leaves_nothing(
    network, temporary, tmp_path
):
    log = tmp_path / "log"
    users_own = {"EQUILOOP_DATA_DIR": tmp_path / "real", "EQUILOOP_DATABASE_URL": "nonsense"}
    demo = launch([EQUILOOP, "demo", "--stay"], log, TMPDIR=temporary, **users_own)
    until(lambda: "Ctrl-C" in log.read_text() or demo.poll() is not None)
    assert "Found 10 of the 10 true edges, and 0 that are false." in log.read_text()
    url, token = re.search(r"(http://\S+)#token=(\S+)", log.read_text()).groups()
    with httpx.Client(base_url=url, trust_env=False) as browser:
        assert "Equiloop" in browser.get("/").text
        jobs = browser.get("/v1/jobs", headers={"Authorization": f"Bearer {token}"}).json()
        assert [job["status"] for job in jobs["items"]] == ["succeeded"]
    demo.send_signal(signal.SIGINT)
    assert demo.wait(100) == 0
    assert network.processes() == []
    assert list(temporary.iterdir()) == []
    assert not (tmp_path / "real").exists()


def test_a_demo_that_is_stopped_while_ray_starts_leaves_nothing(network, temporary, tmp_path):
    demo = launch([EQUILOOP, "demo"], tmp_path / "log", TMPDIR=temporary)
    until(lambda: len(network.processes()) > 5)
    demo.terminate()
    assert demo.wait(100) == 130
    assert network.processes() == []
    assert list(temporary.iterdir()) == []
