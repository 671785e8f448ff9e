import pytest

SLOWEST = "views/dashboard/", "front/test_docs.py", "service/", "views/", "front/", "stored/"


def pytest_collection_modifyitems(items):
    """Slow files go first, so that the quick ones can even out the processes' ends."""
    items.sort(key=lambda item: [not item.nodeid.startswith(f"tests/{s}") for s in SLOWEST])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A process takes a whole file, and all files of the dashboard, which share their server."""
    from xdist.scheduler import LoadFileScheduling

    class Together(LoadFileScheduling):
        def _split_scope(self, nodeid):
            shared = "tests/views/dashboard/"
            return shared if nodeid.startswith(shared) else super()._split_scope(nodeid)

    return Together(config, log) if config.getoption("dist") == "loadfile" else None
