import pytest

from testbed import Testbed
from testbed.browser import Browser
from testbed.drivers import DRIVERS


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        mark = item.get_closest_marker("only_in")
        assert not mark or mark.args[0] in DRIVERS
        return not mark or item.callspec.params["browser"] == mark.args[0]

    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="module")
def bed():
    """A testbed of the file's own, since a viewer shows whatever other tests have left behind."""
    with Testbed() as bed:
        yield bed


@pytest.fixture(scope="module", params=DRIVERS)
def browser(bed, request):
    """Each test that uses it runs in every browser, on the same `bed`, unless marked `only_in`."""
    with Browser(bed, request.param) as browser:
        yield browser


@pytest.fixture(autouse=True)
def _bed_scope(bed):
    with bed.scope():
        yield
