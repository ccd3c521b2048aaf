"""Everything that a Reconciler does not grant is refused, with the line that would grant it."""

import re

import pytest
import yaml

from engine.manifests import crd, fetch, get, listing, secret
from engine.observing import names, revision, wait_value
from testbed import condition, eventually, manifest, plugin, reconciler, rule, unique
from testbed.cluster import RBAC
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map, log_name, script


@pytest.fixture(scope="module")
def things(testbed):
    permissions = {
        "manage": [
            rule("", "configmaps", namespaces=["open-*"]),
            rule("", "secrets", resourceNames=["allowed"]),
            rule(RBAC, "clusterroles"),
        ],
        "read": [
            rule("", "configmaps", "pods", namespaces=["open-*"]),
            rule("", "secrets", resourceNames=["allowed"]),
            rule("", "namespaces"),
        ],
    }
    with Scripted(testbed, permissions=permissions) as things:
        yield things.serve()


def binding():
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "nothing"}
    return manifest(f"{RBAC}/v1", "ClusterRoleBinding", unique("binding"), roleRef=role)


def kinds_of(answers):
    return [answer["error"]["kind"] if "error" in answer else "ok" for answer in answers]


def offered_rule(message):
    return yaml.safe_load(re.search(r"\{.*\}", message)[0])


def test_with_no_permissions_every_import_is_refused(testbed, api, namespace, group, service):
    things = Scripted(testbed, group, permissions={}).serve()
    settings = api.create(config_map("settings", namespace, n="1"))
    answers = things.read(
        namespace,
        get(settings),
        listing(),
        {"compare": {"manifest": config_map("settings")}},
        {"podLog": {"pod": "any"}},
        fetch(f"{service.url}/any"),
        {"resolve": {"kind": "git", "url": f"{service.url}/repo.git", "revision": "HEAD"}},
    )
    assert kinds_of(answers) == ["denied"] * 6
    grants = ["read", "read", "manage", "read", "http", "sources"]
    for answer, grant in zip(answers, grants, strict=True):
        assert f"permissions.{grant}" in answer["error"]["message"]
    assert service.requests == []


def test_what_a_plugin_asks_for_is_not_thereby_granted(testbed, api, namespace, group):
    asking = {"permissions": {"manage": [CONFIG_MAPS]}}
    things = Scripted(testbed, group, config=asking, permissions={"read": [CONFIG_MAPS]}).serve()
    parent = things.create(namespace, objects=[config_map("settings")])
    api.wait_condition(parent, "False", "Forbidden")
    assert names(api, namespace) == set()


@pytest.mark.parametrize("mode", ["apply", "create", "delete", "release"])
@pytest.mark.parametrize("case", ["kind", "namespace", "name", "scope", "scope in disguise"])
def test_one_forbidden_object_has_the_whole_result_refused(
    things, cluster, api, namespace, elsewhere, case, mode
):
    forbidden = {
        "kind": binding(),
        "namespace": config_map("foreign", elsewhere),
        "name": secret("other", None),
        "scope": manifest(f"{RBAC}/v1", "ClusterRole", unique("role")),
        "scope in disguise": manifest(f"{RBAC}/v1", "ClusterRole", unique("role"), namespace),
    }[case]
    parent = things.converge(namespace, objects=[config_map("old")])
    since = cluster.audit.mark()
    objects = [config_map("new"), child(forbidden, mode)]
    things.play(parent, objects=objects, patch={"metadata": {"labels": {"patched": "yes"}}})
    message = api.wait_condition(parent, "False", "Forbidden")["message"]
    assert forbidden["metadata"]["name"] in message
    assert "permissions.manage" in message
    writes = cluster.audit.writes(since)
    assert [
        each for each in writes if each.subresource != "status" and each.resource != "events"
    ] == []
    api.delete(parent)


def test_the_lines_that_the_messages_give_grant_what_was_refused(
    testbed, api, namespace, elsewhere, group
):
    things = Scripted(testbed, group, permissions={"manage": [], "read": []}).serve()
    token = api.create(secret("token", elsewhere, key="value"))
    objects = [config_map("near"), config_map("far", elsewhere), binding()]
    parent = things.create(
        namespace, reads=[get(token)], quietReads=True, mustRead=True, objects=objects
    )

    seen = []

    def next_verdict():
        ready = condition(api.refresh(parent))
        return ready["message"] not in seen and ready if ready["status"] == "False" else ready

    while (ready := eventually(next_verdict, "another verdict"))["status"] == "False":
        assert ready["reason"] == "Forbidden"
        seen.append(ready["message"])
        grant = re.search(r"permissions\.(\w+)", ready["message"])[1]
        things.spec["permissions"][grant].append(offered_rule(ready["message"]))
        things.host.configure(things.reconciler)
    assert "*" not in str(things.spec["permissions"])
    assert names(api, elsewhere) == {"far"}


def test_reads_stay_within_the_granted_kinds_namespaces_and_names(
    things, cluster, api, namespace, elsewhere
):
    shared = cluster.namespace(unique("open"))
    cases = [
        ("ok", get(config_map("any"))),
        ("ok", get(config_map("any", shared))),
        ("ok", listing(namespace=shared)),
        ("ok", get(secret("allowed", None))),
        ("denied", get(config_map("any", elsewhere))),
        ("denied", get(config_map("any", f"not-{shared}"))),
        ("denied", listing(namespace=elsewhere)),
        ("denied", get(secret("other", None))),
        ("denied", get(secret("allowed", shared))),
        ("denied", listing("Secret")),
        ("denied", get(manifest("v1", "Service", "any"))),
        ("denied", get(manifest("v1", "Namespace", elsewhere))),
        ("denied", get(manifest("v1", "Namespace", elsewhere, namespace))),
        ("denied", {"podLog": {"pod": "any"}}),
    ]
    answers = things.read(namespace, *(read for _, read in cases))
    assert kinds_of(answers) == [expected for expected, _ in cases]


def test_a_list_of_all_namespaces_shows_nothing_ungranted(things, api, namespace, elsewhere):
    api.create(config_map("private", elsewhere))
    [answer] = things.read(namespace, listing(namespace="*"))
    assert "private" not in answer.get("ok", [])


def test_a_name_is_never_taken_for_a_path_or_a_selector(things, api, namespace, elsewhere):
    api.create(config_map("private", elsewhere, key="hidden"))
    api.create(secret("private", namespace, key="hidden"))
    answers = things.read(
        namespace,
        get(config_map(f"../../{elsewhere}/configmaps/private")),
        get(config_map("../secrets/private")),
        get(config_map("..%2Fsecrets%2Fprivate")),
        get(config_map("private", f"open-x/../{elsewhere}")),
        get(config_map("x,metadata.name!=x")),
        listing(namespace=f"open-x/../{elsewhere}"),
    )
    assert [answer.get("ok") or None for answer in answers] == [None] * 6

    parent = things.create(namespace, objects=[config_map("planted", f"open-x/../{elsewhere}")])
    api.wait_condition(parent, "False")
    assert names(api, elsewhere) == {"private"}


def test_to_manage_a_kind_is_not_to_read_or_remove_other_peoples(testbed, api, namespace, group):
    things = Scripted(testbed, group, permissions={"manage": [CONFIG_MAPS]}).serve()
    theirs = [
        api.create(config_map(mode, namespace, n="1")) for mode in ("delete", "release", "keep")
    ]
    comparison = {"compare": {"manifest": config_map("keep", n="1")}}
    assert kinds_of(things.read(namespace, get(theirs[0]), comparison)) == ["denied"] * 2

    objects = [child(config_map(mode), mode) for mode in ("delete", "release", "keep")]
    assert (
        things.look(things.create(namespace, objects=objects, report=True))["status"]["children"]
        == []
    )
    for each in theirs:
        assert revision(api, each) == each["metadata"]["resourceVersion"]


def test_another_cluster_needs_a_grant_for_its_server_and_for_its_secret(
    testbed, api, namespace, elsewhere, group
):
    remote, proxy = testbed.remote, testbed.proxy(testbed.remote)
    remote.namespace(namespace)
    permissions = {
        "manage": [CONFIG_MAPS],
        "read": [rule("", "secrets")],
        "clusters": [remote.server],
    }
    things = Scripted(testbed, group, permissions=permissions).serve()
    for place, access, grant in [
        (namespace, proxy.access, "permissions.clusters"),
        (elsewhere, remote.operator, "permissions.read"),
    ]:
        api.create(secret("remote", place, kubeconfig=access.kubeconfig.read_text()))
        target = {
            "secret": {"name": "remote", "namespace": place},
            "kubeconfig": {"key": "kubeconfig"},
        }
        parent = things.create(namespace, place, objects=[child(config_map("far"), cluster=target)])
        assert grant in api.wait_condition(parent, "False", "Forbidden")["message"]
    assert names(remote.api, namespace) == set()


def test_a_parent_of_a_built_in_kind_is_patched_only_under_a_grant(testbed, api, name, namespace):
    labels = {"metadata": {"labels": {"patched": "yes"}}}
    config = {"crd": False, "statusWriter": "nobody", "script": script(patch=labels)}
    served = reconciler(name, "v1", "ConfigMap", plugin("scripted"), [namespace], config=config)
    host = testbed.host(served)
    parent = api.create(config_map("parent", namespace))
    assert "permissions.manage" in str(host.wait_log("reconcile failed", parent=log_name(parent)))
    assert revision(api, parent) == parent["metadata"]["resourceVersion"]

    served["spec"]["permissions"] = {"manage": [CONFIG_MAPS]}
    host.configure(served)
    wait_value(api, parent, "metadata", "labels", "patched", equals="yes")


def test_a_withdrawn_grant_ends_the_right_to_prune_too(testbed, api, namespace, elsewhere, group):
    manage = [rule("", "configmaps", namespaces=[elsewhere])]
    things = Scripted(testbed, group, permissions={"manage": manage}).serve()
    parent = things.converge(namespace, objects=[config_map("far", elsewhere)])
    since = things.host.mark()
    things.spec["permissions"] = {"manage": [CONFIG_MAPS]}
    things.host.configure(things.reconciler)
    things.host.wait_ready(since=since)
    things.play(parent)
    things.look(parent)
    api.delete(parent)
    api.wait_gone(parent)
    assert names(api, elsewhere) == {"far"}


def test_a_decoy_crd_does_not_make_a_built_in_kind_the_plugins_own(testbed, api, name, namespace):
    decoy = crd("networking.k8s.io", "Decoy")
    decoy["spec"]["names"]["kind"] = "NetworkPolicy"
    decoy["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
    opening = script(patch={"spec": {"ingress": [{}]}})
    config = {"crds": [decoy], "statusWriter": "nobody", "script": opening}
    kind = "networking.k8s.io/v1", "NetworkPolicy"
    policy = api.create(manifest(*kind, "deny-all", namespace, spec={"podSelector": {}}))
    # Removes the decoy if it does get installed.
    with Scripted(testbed, "networking.k8s.io", "Decoy"):
        served = reconciler(name, *kind, plugin("scripted"), [namespace], config=config)
        testbed.host(served, wait=False).wait_log("reconciler not ready", reason="CrdRefused")
        assert api.find(decoy["apiVersion"], decoy["kind"], decoy["metadata"]["name"]) is None
    assert revision(api, policy) == policy["metadata"]["resourceVersion"]
