import pytest

from testbed import Testbed


@pytest.fixture(scope="module")
def bed():
    """A testbed of the file's own, since a viewer shows whatever other tests have left behind."""
    with Testbed() as bed:
        yield bed


@pytest.fixture(autouse=True)
def _bed_scope(bed):
    with bed.scope():
        yield
