import pytest

from tests.service.harness import Network, Server


@pytest.fixture(scope="module")
def network():
    with Network() as network:
        yield network


@pytest.fixture(scope="module")
def server(network, request, tmp_path_factory):
    """One server for a module, with the module's `SETTINGS`."""
    settings = getattr(request.module, "SETTINGS", {})
    with Server(tmp_path_factory.mktemp("server"), **settings) as server:
        yield server


@pytest.fixture(scope="module")
def dataset(server):
    return server.upload()
