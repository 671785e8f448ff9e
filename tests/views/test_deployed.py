"""The service as the manual deploys it: on PostgreSQL, and behind nginx. Firefox is its client."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import psycopg
import pytest

from tests.front.test_docs import examples
from tests.service.harness import Network, Server, need, postgresql, small_study, study_files, until
from tests.views.dashboard.steps import planted, sample_files
from tests.views.firefox import firefox
from tests.views.made_up import pathway

PORT = 8080


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployed")
    (location,) = examples("service.md", "nginx")
    stores = "client_body proxy fastcgi uwsgi scgi".split()  # noqa: SIM905
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
        + "".join(f"{store}_temp_path {store}; " for store in stores)
        + f"server {{ listen 127.0.0.1:{PORT}; {location} }} }}"
    )
    command = [need("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with (
        Network(),  # leaving it ends nginx
        postgresql() as database,
        Server(folder, port=8000, cpus=1, database_url=database) as server,
    ):
        nginx = subprocess.Popen(command)
        until(lambda: f":{PORT:X} " in Path("/proc/thread-self/net/tcp").read_text(), 30)
        server.api.base_url = server.url = f"http://127.0.0.1:{PORT}"
        yield SimpleNamespace(server=server, database=database)
    nginx.wait()


def test_an_upload_a_job_and_its_events_pass_through(proxy):
    server, files = proxy.server, study_files(small_study(cells=8000))
    assert len(files[0][1][1]) > 2**20  # nginx's usual limit
    assert httpx.post(f"{server.url}/v1/datasets", trust_env=False).status_code == 401
    dataset = server.upload(files)
    server.hold()
    job = server.submit(dataset, subsamples=4, held_from=2, seconds=0.2)
    statuses = []
    with server.api.stream("GET", f"/v1/jobs/{job}/events") as events:
        assert events.headers["server"].startswith("nginx")
        for line in events.iter_lines():
            if line.startswith("data:"):
                statuses.append(json.loads(line.removeprefix("data:"))["status"])
                # The job cannot end before this event has come, so a buffer would stall it.
                if statuses[-1] == "running" and statuses.count("running") == 1:
                    server.release()
    assert "running" in statuses and statuses[-1] == "succeeded"
    assert server.matrix(job)["final"]
    with psycopg.connect(proxy.database) as connection:
        stored = connection.execute("SELECT dataset_id, status FROM jobs WHERE id = %s", [job])
        assert stored.fetchall() == [(dataset, "succeeded")]


def test_firefox_stores_an_edited_file_that_is_dropped_again(proxy, tmp_path):
    server, files = proxy.server, sample_files("dmso", "drug", cells=100)
    files["design.csv"] = "condition,target,type\ndmso,,\ndrug,typo,perfect\n"

    def drop(*names):
        """Files on disk, which the browser reads only when it needs them."""
        for name in names:
            (tmp_path / name).write_text(files[name])
        browser.run("document.body.insertAdjacentHTML('beforeend', '<input type=file multiple>')")
        paths = "\n".join(str(tmp_path / name) for name in names)
        browser.call("ElementSendKeys", id=browser.find("body > input"), text=paths)
        browser.run(
            """const input = document.querySelector("body > input");
            const dataTransfer = new DataTransfer();
            for (const file of input.files) dataTransfer.items.add(file);
            document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer}));
            input.remove();"""
        )

    with firefox(tmp_path / "profile") as browser:
        browser.call("Navigate", url=f"{server.url}/#token={server.token}")
        browser.click("a[href='#/datasets/new']")
        browser.find(".drop")
        drop(*files)
        browser.find("[aria-label='Target in drug'][value=typo]")
        browser.click("button.primary")
        browser.find(".refused")

        files["design.csv"] = files["design.csv"].replace("typo", "b")
        files["drug.csv"] = "".join(files["drug.csv"].splitlines(keepends=True)[:71])
        drop("design.csv", "drug.csv")
        browser.find("[aria-label='Target in drug'][value=b]")
        browser.click("button.primary")
        browser.find("a[href$='/mend']")
        stored = server.get(f"/v1/datasets/{browser.call('GetCurrentURL').rpartition('/')[2]}")
        assert [row["target"] for row in stored["design"]] == [None, "b"]
        assert [condition["cells"] for condition in stored["conditions"]] == [400, 70]

        job = planted(server, stored["id"], pathway())
        browser.call("Navigate", url=f"{server.url}/#/jobs/{job}")
        browser.click(".node:nth-last-child(4) text")  # Erk
        browser.find(".chosen")
        assert browser.run("return document.querySelectorAll('.edge').length") == 3
