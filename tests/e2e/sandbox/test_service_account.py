"""With `serviceAccount`, reads and children are impersonated, so RBAC has the last word."""

import pytest

from engine.manifests import get, listing, secret
from engine.observing import names, wait_data, wait_value
from testbed import eventually, rule
from testbed.scripted import Scripted, config_map

READ = ["get", "list", "watch"]
WRITE = [*READ, "create", "patch", "delete"]
WIDE = [rule("", "configmaps", "secrets", namespaces=["*"])]


@pytest.fixture
def account(cluster, namespace):
    return cluster.account(namespace, "limited")


@pytest.fixture
def limited(testbed, group, namespace):
    """Its Reconciler grants far more than its account may do."""
    return Scripted(
        testbed,
        group,
        serviceAccount={"namespace": namespace, "name": "limited"},
        permissions={"manage": WIDE, "read": WIDE},
    )


def test_children_and_reads_are_impersonated_and_the_parents_status_is_not(
    limited, account, cluster, api, namespace
):
    cluster.grant(account, [rule("", "configmaps", "secrets", verbs=WRITE)])
    since = cluster.audit.mark()
    reads = [get(secret("token", None)), {"compare": {"manifest": config_map("settings")}}]
    parent = limited.serve().converge(namespace, reads=reads, objects=[config_map("settings")])
    limited.play(parent)
    api.wait_gone(config_map("settings", namespace))

    # The host keeps its reports in its own namespace, as itself.
    requests = [each for each in cluster.audit.requests(since) if each.namespace != "default"]
    for resource, identity in [
        ("configmaps", account.user),
        ("secrets", account.user),
        ("things", ""),
    ]:
        assert {each.impersonated for each in requests if each.resource == resource} == {identity}


def test_rbac_refuses_a_write_that_the_reconciler_grants_until_it_too_allows_it(
    limited, account, cluster, api, namespace
):
    cluster.grant(account, [rule("", "configmaps", "secrets", verbs=READ)], namespace)
    parent = limited.serve().create(namespace, objects=[config_map("settings")])
    assert account.user in api.wait_condition(parent, "False")["message"]
    assert names(api, namespace) == set()

    cluster.grant(account, [rule("", "configmaps", verbs=WRITE)], namespace)
    api.wait_condition(parent)
    assert names(api, namespace) == {"settings"}


def test_what_one_identity_has_cached_is_not_served_to_another(
    testbed, limited, account, cluster, api, namespace, group
):
    cluster.grant(account, [rule("", "configmaps", verbs=WRITE)])
    limited.spec["permissions"]["manage"] = [rule("", "configmaps")]
    privileged = Scripted(testbed, group, "Privileged", permissions={"read": WIDE})
    privileged.serve(limited)
    token = api.create(secret("token", namespace, key="value"))
    reads = get(token), listing("Secret")
    assert privileged.read(namespace, *reads) == [{"ok": token["data"]}, {"ok": ["token"]}]

    for answer in limited.read(namespace, *reads):
        assert answer["error"]["kind"] == "denied"
        assert account.user in answer["error"]["message"]


def test_an_account_with_rights_in_only_some_namespaces_works_there(
    limited, account, cluster, api, namespace, elsewhere
):
    barred = cluster.namespace()
    for place in (namespace, elsewhere):
        cluster.grant(account, [rule("", "configmaps", "secrets", verbs=WRITE)], place)
    outsider = limited.serve().create(barred, objects=[config_map("settings")])
    assert account.user in api.wait_condition(outsider, "False")["message"]

    near, far = config_map("near", namespace, n="1"), config_map("far", elsewhere, n="1")
    token = secret("token", namespace, key="value")
    parent = limited.converge(namespace, objects=[near, far], reads=[get(token)])
    api.create(token)
    wait_value(api, parent, "status", "reads", equals=[{"ok": token["data"]}])
    for each in (near, far):
        api.patch(each, {"data": {"n": "edited"}})
        wait_data(api, each, n="1")
    api.delete(parent)
    api.wait_gone(parent)
    assert names(api, elsewhere) | names(api, barred) == set()


def test_an_account_that_may_read_one_secret_by_name_follows_it(
    limited, account, cluster, api, namespace
):
    cluster.grant(account, [rule("", "secrets", verbs=READ, resourceNames=["token"])], namespace)
    limited.spec["permissions"]["manage"] = []
    token = secret("token", namespace, key="value")
    parent = limited.serve().converge(namespace, reads=[get(token)])
    api.create(token)
    wait_value(api, parent, "status", "reads", equals=[{"ok": token["data"]}])


def test_reconcilers_share_a_watch_only_if_they_have_the_same_account(
    testbed, group, cluster, api, namespace
):
    for name in ("one", "other"):
        cluster.grant(cluster.account(namespace, name), [rule("", "secrets", verbs=READ)])
    api.create(secret("token", namespace, value="a"))
    permissions = {"read": [rule("", "secrets")]}
    first, second, third = (
        Scripted(
            testbed,
            group,
            kind,
            serviceAccount={"namespace": namespace, "name": name},
            permissions=permissions,
        )
        for kind, name in [("First", "one"), ("Second", "one"), ("Third", "other")]
    )
    first.serve(second, third)
    since = cluster.audit.mark()
    for things in (first, second, third):
        things.read(namespace, get(secret("token", None)))

    def listers():
        lists = cluster.audit.requests(since, verb="list", resource="secrets")
        names = [each.impersonated.rsplit(":")[-1] for each in lists]
        return "other" in names and names

    assert eventually(listers, "the last list") == ["one", "other"]
