import pytest

from testbed import Testbed
from testbed.browser import Browser
from testbed.drivers import DRIVERS


@pytest.fixture(scope="module")
def bed():
    """A testbed of the file's own, since a viewer shows whatever other tests have left behind."""
    with Testbed() as bed:
        yield bed


@pytest.fixture(scope="module", params=DRIVERS)
def browser(bed, request):
    """Each test that uses it runs in every browser, on the same `bed`."""
    with Browser(bed, request.param) as browser:
        yield browser


@pytest.fixture(autouse=True)
def _bed_scope(bed):
    with bed.scope():
        yield
