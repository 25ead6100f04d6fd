"""Tells the quick tests from those that need a whole installation or a browser, and shares them among processes."""

import pytest

from tests.harness.site import Site

# The fixtures and marks that make a test slow. The work that they stand for is longest for the first.
SLOW = ("crash_site", "own_site", "browser", "site")


def pytest_configure(config):
    config.addinivalue_line("markers", "own_site: starts an installation that only the tests of its file use")
    config.addinivalue_line("markers", "slow: needs an installation or a browser; follows from the test's fixtures")


def pytest_itemcollected(item):
    # A group runs in one process, so what its tests share is started once.
    item.add_marker(pytest.mark.xdist_group(_group(item)))
    if _rank(item) < len(SLOW):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest groups first, so that no process ends long after the others."""
    ranks = {_group(item): _rank(item) for item in sorted(items, key=_rank, reverse=True)}
    items.sort(key=lambda item: (ranks[_group(item)], _group(item)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("slow"):
            patch.setattr(Site, "spawn", _refuse)
        return (yield)


def _group(item):
    return "crash_site" if "crash_site" in item.fixturenames else item.nodeid.partition("::")[0]


def _rank(item):
    uses = {*item.fixturenames, *(mark.name for mark in item.iter_markers())}
    return next((rank for rank, name in enumerate(SLOW) if name in uses), len(SLOW))


def _refuse(*_):
    pytest.fail(
        "This test starts an installation, which `make quick` must not. "
        "Use the fixture `site` or `crash_site`, or mark the test with `pytest.mark.own_site`."
    )
