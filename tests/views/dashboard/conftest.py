import pytest
from playwright.sync_api import expect

from equiloop.simulate import screen, simulate
from tests.service.harness import Network, Server, small_study, study_files
from tests.views.browser import chromium, watched_page

pytest.register_assert_rewrite("tests.views.dashboard.steps")


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Network(), Server(tmp_path_factory.mktemp("server"), cpus=1) as server:
        yield server


@pytest.fixture(scope="package")
def browser(server):
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    with watched_page(browser, server) as page:
        page.goto(f"{server.url}/#token={server.token}")
        expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
        yield page


@pytest.fixture(scope="package")
def dataset(server):
    """The loop a → b → c ⊣ a."""
    system = small_study().system
    return server.upload(study_files(simulate(system, screen(system.variables), cells=400)))


@pytest.fixture(scope="package")
def finished(server, dataset):
    return server.finish(server.submit(dataset, "llc", subsamples=4))["id"]


@pytest.fixture
def form(page, server):
    """The upload form."""
    page.goto(f"{server.url}/#/datasets/new")
    return page
