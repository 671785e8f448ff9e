from collections import namedtuple

import pytest
from click.testing import CliRunner

from equiloop.simulate import System, screen, simulate
from equiloop_service.cli import main

Files = namedtuple("Files", "data design truth")


@pytest.fixture(scope="session")
def simulation():
    slopes = {("a", "b"): 0.8, ("b", "c"): 0.7, ("c", "b"): -0.6, ("c", "d"): 0.9}
    return simulate(System.from_edges(slopes), screen("abcd"), cells=200, seed=3)


@pytest.fixture
def files(simulation, tmp_path, monkeypatch):
    """The simulated study's files, in the folder `study` of the working folder."""
    monkeypatch.chdir(tmp_path)
    return Files(*map(str, simulation.write("study")))


@pytest.fixture
def command():
    """Runs `equiloop` in this process, and checks its exit status."""

    def invoke(*arguments, status=0):
        outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome

    return invoke


@pytest.fixture
def refusal(command):
    """The message of a command that must be refused."""

    def invoke(*arguments):
        outcome = command(*arguments, status=2)
        assert outcome.stdout == ""
        assert outcome.stderr.startswith("Error: ") and outcome.stderr.count("\n") == 1
        return outcome.stderr

    return invoke
