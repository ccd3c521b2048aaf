import pytest

from testbed import rule
from testbed.scripted import Scripted


@pytest.fixture(scope="module")
def things(testbed):
    """A kind and host that a file's tests share. ConfigMaps may go to any test's namespace."""
    rules = [
        rule("", "configmaps", namespaces=["test-*"]),
        rule("", "secrets", "persistentvolumeclaims"),
        rule("apps", "deployments"),
        rule("batch", "jobs"),
    ]
    permissions = {
        "manage": rules,
        "read": [*rules, rule("", "pods/log")],
        "http": ["http://127.0.0.1:*/*"],
    }
    with Scripted(testbed, permissions=permissions) as things:
        yield things.serve()
