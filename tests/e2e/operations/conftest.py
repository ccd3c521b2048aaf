import pytest

from testbed.fleet import Fleet


@pytest.fixture
def fleet(testbed, group, name, namespace):
    return Fleet(testbed, group, name, namespace)
