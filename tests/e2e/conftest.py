"""Fixtures that several test files share."""

import pytest

from applications import serve
from sandbox.service import Service
from testbed.distribution import Distribution, Front


@pytest.fixture
def elsewhere(cluster):
    """A second namespace."""
    return cluster.namespace()


@pytest.fixture
def service():
    with Service() as service:
        yield service


@pytest.fixture(scope="module")
def distribution(testbed):
    with Distribution(testbed.workspace) as registry:
        yield registry


@pytest.fixture
def front(distribution):
    with Front(distribution.address) as front:
        yield front


@pytest.fixture(scope="module")
def argo(testbed):
    """A host that serves Applications."""
    with serve(testbed) as argo:
        yield argo
