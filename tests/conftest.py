"""The testbed as pytest fixtures. README.md describes them."""

import os
from collections.abc import Generator, Iterator
from contextlib import suppress

import pytest

from testbed import Api, Cluster, Json, Registry, Testbed, Workspace, unique
from testbed.api import NotFoundError
from testbed.paths import SEARCH_PATH

TESTBED = pytest.StashKey[Testbed]()
LOG_TAIL = 150


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    os.environ["PATH"] = SEARCH_PATH
    # Keeps tmp_path and the workers' common cache where even SIGKILL leaves nothing.
    if not hasattr(config, "workerinput"):
        workspace = Workspace()
        config.add_cleanup(workspace.close)
        config.option.basetemp = config.option.basetemp or workspace.path / "pytest"
        if not os.environ.get("WASMOP_TEST_CACHE"):
            os.environ["WASMOP_TEST_CACHE"] = str(workspace.directory("cache"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (testbed := item.config.stash.get(TESTBED, None)):
        for host in testbed.hosts:
            tail = [line[:1000] for line in host.output().splitlines()[-LOG_TAIL:]]
            report.sections.append((f"wasmop run (pid {host.process.pid})", "\n".join(tail)))
    return report


@pytest.fixture(scope="session")
def testbed(pytestconfig: pytest.Config) -> Iterator[Testbed]:
    with Testbed() as testbed:
        pytestconfig.stash[TESTBED] = testbed
        yield testbed


@pytest.fixture(scope="module", autouse=True)
def _module_scope(testbed: Testbed) -> Iterator[None]:
    with testbed.scope():
        yield


@pytest.fixture(autouse=True)
def _test_scope(testbed: Testbed) -> Iterator[None]:
    with testbed.scope():
        yield


@pytest.fixture(scope="session")
def cluster(testbed: Testbed) -> Cluster:
    return testbed.cluster


@pytest.fixture(scope="session")
def api(cluster: Cluster) -> Api:
    return cluster.api


@pytest.fixture(scope="session")
def registry(testbed: Testbed) -> Registry:
    return testbed.registry


@pytest.fixture
def namespace(cluster: Cluster) -> str:
    return cluster.namespace()


@pytest.fixture
def name(api: Api) -> Iterator[str]:
    """A Reconciler name. Cluster Reconcilers whose names start with it go after the test."""
    name = unique("r")
    yield name
    with suppress(NotFoundError):
        for reconciler in api.list("wasmop.dev/v1alpha1", "Reconciler"):
            if reconciler["metadata"]["name"].startswith(name):
                _remove(api, reconciler)


@pytest.fixture
def group(api: Api) -> Iterator[str]:
    """An API group. Its CRDs go after the test, since each one slows the API server."""
    group = f"{unique('g')}.example.com"
    yield group
    for crd in api.list("apiextensions.k8s.io/v1", "CustomResourceDefinition"):
        if crd["spec"]["group"].endswith(group):
            _remove(api, crd)


def _remove(api: Api, subject: Json) -> None:
    """Delete, without waiting for a host that is gone to release its finalizers."""
    path = api.path(subject["apiVersion"], subject["kind"], subject["metadata"]["name"])
    with suppress(NotFoundError):
        api.request("DELETE", path)
        api.patch(subject, {"metadata": {"finalizers": None}})
