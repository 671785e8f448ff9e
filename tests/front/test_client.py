"""The client and `--server`, against a real service on Ray."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest

import equiloop
from equiloop.analyses import KINDS
from equiloop.running import api
from equiloop_service.client import Client, ServerError
from tests.service.harness import PLUGIN, Network, Server, until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with (
        Network(),
        Server(tmp_path_factory.mktemp("service")) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.settings["port"] = httpx.URL(server.url).port  # for a restart
        patch.setenv("EQUILOOP_TOKEN", server.token)
        patch.setenv("EQUILOOP_SERVER", server.url)
        patch.setattr(equiloop.analyses, "__path__", [*equiloop.analyses.__path__, str(PLUGIN)])
        patch.setattr(api, "KINDS", (*KINDS, "toy"))
        yield server


@pytest.fixture
def client(server):
    with Client(patience=200) as client:
        yield client


@pytest.mark.parametrize("method", ["search", "llc"])
def test_a_server_gives_the_files_of_the_command_alone(server, command, files, method):
    Path("part.csv").write_text("".join(Path(files.design).read_text().splitlines(True)[:-1]))
    run = ["run", files.data, "--design", "part.csv", "--method", method, "--subsamples", 12]
    alone = command(*run, "--out", "alone").stdout
    served = command(*run, "--out", "served", "--server", server.url).stdout
    assert served == alone.replace("in alone", "in served")
    assert "left out" in " ".join(served.split())
    assert sorted(os.listdir("alone")) == sorted(os.listdir("served"))  # noqa: PTH208
    for name in ("edge_probabilities.csv", "edges.csv", "result.json"):
        assert Path("alone", name).read_bytes() == Path("served", name).read_bytes()


def test_the_client_has_the_calls_of_the_library(client, simulation):
    data, design = simulation.data, simulation.design
    here, there = (place.search(data, design, subsamples=4) for place in (equiloop, client))
    assert here.summary == there.summary
    pd.testing.assert_frame_equal(here.edges, there.edges, check_exact=True)
    matrix = client.edge_probabilities(client.jobs(limit=1)[0])
    pd.testing.assert_frame_equal(matrix, here.edge_probabilities, check_names=False)
    model = {"graph": simulation.graph, "standardize": False, "noise": "sech"}
    assert client.score(data, design, **model) == equiloop.score(data, design, **model)
    plans = [place.design(names=list("abcde")).experiments for place in (equiloop, client)]
    assert plans[0] == plans[1]


def test_a_server_contrasts_groups_that_look_like_conditions(client, simulation):
    cells = simulation.data.query("condition == 'control'").drop(columns="condition")
    cells["line"] = [("WT", "mutant")[k % 2] for k in range(len(cells))]
    options = {"by": "line", "restarts": 2, "subsamples": 4, "progress": False}
    there, here = (place.contrast(cells, **options) for place in (client, equiloop))
    assert len(here.contrast) and list(here.groups) == ["mutant", "WT"]
    pd.testing.assert_frame_equal(there.contrast, here.contrast)


def test_a_study_is_uploaded_once(client, simulation):
    data = simulation.data, simulation.design
    dataset = client.upload(*data, rename="a=once", name="mine")
    assert (dataset.name, dataset.variables) == ("mine", ["b", "c", "d", "once"])
    assert client.submit("toy", *data, rename="a=once").dataset_id == dataset.id
    assert client.submit("toy", dataset).dataset_id == dataset.id
    assert client.upload(*data, rename="a=other").id != dataset.id
    with pytest.raises(equiloop.InputError, match="on the server"):
        client.submit("toy", dataset, variables=["b", "c"])


def test_jobs_are_listed_followed_downloaded_and_cancelled(server, client, command, files):
    flags = ["--server", server.url, "--detach", "--label", "my check"]
    job = command("check", files.data, "--design", files.design, *flags).stdout.strip()
    assert command("jobs", "follow", job).stdout == f"Job {job} succeeded.\n"
    _, row = command("jobs", "list", "--kind", "check", "--limit", 1).stdout.splitlines()
    assert row.split()[:4] == [job, "check", "succeeded", "100%"] and row.endswith("my check")
    command("jobs", "download", job, "--out", "out")
    assert equiloop.Result.load("out").kind == "check"
    assert client.download(job, "out") == Path("out")
    assert Path("out/earlier-1/report.html").exists()

    long = client.submit("toy", files.data, files.design, seconds=1000).id
    assert command("jobs", "cancel", long).stdout == f"Job {long}: cancelled.\n"
    assert "was cancelled" in command("jobs", "follow", long, status=1).stderr
    listed = json.loads(command("jobs", "list", "--status", "cancelled", "--json").stdout)
    assert [job["id"] for job in listed] == [long]
    client.delete(client.job(long))
    assert client.jobs(status=["cancelled"]) == []


def test_lists_run_over_pages(client, simulation, monkeypatch):
    monkeypatch.setattr("equiloop_service.client.PAGE", 2)
    ids = [client.submit("toy", simulation.study, subsamples=0).id for _ in range(5)]
    assert [job.id for job in client.jobs(limit=5)] == ids[::-1]


def test_a_failed_job_gives_its_cause(client, simulation):
    with pytest.raises(ServerError, match="the toy broke"):
        client.run("toy", simulation.study, raises=1)


def test_refusals_of_the_server_are_one_message(server, refusal, files, monkeypatch):
    run = ["run", files.data, "--design", files.design, "--out", "out", "--server"]
    assert "arcsinh" in refusal(*run, server.url, "--transform", "log")
    assert "no-such" in refusal("jobs", "download", "no-such", "--out", "out")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "No service answers" in refusal(*run, "http://{}:{}".format(*closed.getsockname()))
    monkeypatch.setenv("EQUILOOP_TOKEN", "wrong")
    assert "does not accept this token" in refusal(*run, server.url)
    assert Client(f"{server.url}/#token={server.token}").me().name == "admin"
    monkeypatch.delenv("EQUILOOP_TOKEN")
    assert "Set EQUILOOP_TOKEN" in refusal(*run, server.url)
    assert not Path("out").exists()


def test_a_change_whose_answer_is_lost_is_made_once(client, simulation, monkeypatch):
    send, lost = httpx.Client.send, {}

    def lose_each_first_answer(self, request, **options):
        answer, change = send(self, request, **options), (request.method, request.url.path)
        if request.method != "GET" and change not in lost:
            lost[change] = answer.content and answer.json()["id"]
            raise httpx.ReadError("the connection was reset")
        return answer

    monkeypatch.setattr(httpx.Client, "send", lose_each_first_answer)
    before = client.datasets()
    job = client.submit("toy", simulation.data, simulation.design, rename="a=lost")
    assert list(lost.values()) == [job.dataset_id, job.id]
    dataset = client.dataset(job.dataset_id)
    for item in (job, dataset):
        with Client() as fresh:
            fresh.delete(item)
    assert len(lost) == 4 and client.datasets() == before
    with pytest.raises(equiloop.InputError, match="no dataset"):
        client.delete(dataset)


def test_following_survives_a_restart_of_the_server(server, client, simulation):
    options = {"subsamples": 20, "seed": 77}
    job = client.submit("toy", simulation.study, seconds=0.3, **options)
    with Client(patience=0) as impatient, ThreadPoolExecutor() as threads:
        result = threads.submit(client.result, job)
        until(lambda: impatient.job(job).units_done)
        server.kill()
        with pytest.raises(ServerError, match="stopped answering"):
            impatient.follow(job)
        server.start()
        expected = api.HERE.run("toy", simulation.study, **options)
        assert result.result().edge_probabilities.equals(expected.edge_probabilities)
