import pytest

from sandbox.service import Service


@pytest.fixture
def elsewhere(cluster):
    """A second namespace."""
    return cluster.namespace()


@pytest.fixture
def service():
    with Service() as service:
        yield service
