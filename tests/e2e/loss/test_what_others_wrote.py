"""What others wrote is theirs."""

import json

import pytest

from engine.manifests import BLOCKER, deployment, encoded, secret
from engine.observing import finalizers, intact, revision
from loss.holding import ANYWHERE, wait_held
from previews import config_file
from testbed import manifest, plugin, rule, unique
from testbed.scripted import Scripted, child, config_map

MANAGE = [ANYWHERE, rule("apps", "deployments"), rule("", "namespaces", clusterScoped=True)]


@pytest.fixture(scope="module")
def things(testbed):
    config = {"options": {"userFinalizers": ["example.com/ours"]}}
    permissions = {"manage": MANAGE, "read": MANAGE}
    with Scripted(testbed, config=config, permissions=permissions) as things:
        yield things.serve()


def with_variables(namespace, *names):
    app = deployment("app", namespace)
    app["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": each} for each in names]
    return app


def variables(live):
    return sorted(each["name"] for each in live["spec"]["template"]["spec"]["containers"][0]["env"])


def made_by(api, subject, manager):
    path = api.path(subject["apiVersion"], subject["kind"], "", subject["metadata"]["namespace"])
    return api.request("POST", path.rstrip("/"), subject, fieldManager=manager)


@pytest.mark.parametrize("replaces", [[], ["old-tool"], ["installer"]])
def test_adoption_leaves_the_keys_of_a_secret_that_no_manifest_had(
    things, api, namespace, replaces
):
    theirs = made_by(api, secret("keys", namespace, hook="one", signing="two"), "installer")
    options = {"replaces": replaces} if replaces else {}
    ours = child(secret("keys", namespace, hook="new"), adopt=True, **options)
    things.converge(namespace, objects=[ours])
    assert api.refresh(theirs)["data"] == {"hook": encoded("new"), "signing": encoded("two")}


def test_adoption_leaves_the_fields_of_a_tool_that_it_does_not_replace(things, api, namespace):
    app = made_by(api, with_variables(namespace, "OURS", "THEIRS"), "installer")
    things.converge(namespace, objects=[child(with_variables(namespace, "OURS"), adopt=True)])
    assert variables(api.refresh(app)) == ["OURS", "THEIRS"]


def test_compare_tells_what_adoption_then_removes(things, api, namespace):
    app = made_by(api, with_variables(namespace, "KEPT", "OLD"), "old-tool")
    added = [
        {"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "X"}}
    ]
    api.patch(app, added, manager="somebody")
    api.wait(app, lambda live: live["metadata"]["annotations"]["deployment.kubernetes.io/revision"])
    api.wait(
        app, lambda live: live["status"]["observedGeneration"] == live["metadata"]["generation"]
    )
    same, fewer = (
        child(with_variables(namespace, *names), adopt=True, replaces=["old-tool"])
        for names in (["KEPT", "OLD"], ["KEPT"])
    )
    answers = things.read(namespace, {"compare": same}, {"compare": fewer})
    changed = [each["ok"]["changed"] for each in answers]
    assert changed == [[], ["/spec/template/spec/containers/0/env"]]
    things.converge(namespace, objects=[fewer])
    assert variables(api.refresh(app)) == ["KEPT", "X"]


def test_a_preview_shows_what_adoption_removes_first_and_counts_what_it_leaves_out(
    testbed, cluster, api, namespace, group, name
):
    things = Scripted(testbed, group, name=name, permissions={"manage": MANAGE}, mode="observe")
    things.spec["plugin"]["source"] = testbed.registry.push(plugin("scripted"))
    testbed.host(wait=False)
    api.wait_condition(api.create(things.reconciler), reason="Observing")
    app = made_by(api, with_variables(namespace, "KEPT", "OLD"), "old-tool")
    # The previous operator is known by the owner reference that it set.
    parent = things.create(
        namespace, "z", objects=[child(with_variables(namespace, "KEPT"), adopt=True)]
    )
    owner = {key: parent[key] for key in ("apiVersion", "kind")}
    owner |= {key: parent["metadata"][key] for key in ("name", "uid")}
    api.patch(app, {"metadata": {"ownerReferences": [owner]}}, manager="old-tool")
    api.patch(parent, {"metadata": {"labels": {"look": "again"}}})
    things.create(namespace, objects=[config_map(f"c{n}") for n in range(60)])

    def listed(live):
        pending = live["status"]["pending"]
        return (
            "11 more" in pending[-1]
            and "removes /spec/template/spec/containers/0/env" in pending[0]
        )

    api.wait(things.reconciler, listed)
    flags = config_file(testbed, things.reconciler)
    shown = testbed.wasmop("diff", name, "-o", "json", *flags, access=cluster.admin, check=False)
    first = json.loads(shown.stdout)["changes"][0]
    assert (first["action"], first["fields"][0]["after"]) == ("adopt", [{"name": "KEPT"}])
    assert variables(api.refresh(app)) == ["KEPT", "OLD"]


def reusing(namespace, **options):
    """A script that makes up a password unless its child has one, and copies it."""
    source = {"name": "password", "pointer": "/data/key", "otherwise": "$RANDOM"}
    password = manifest("v1", "Secret", "password", namespace, data={"key": "$KEY"})
    copy = manifest("v1", "Secret", "copy", namespace, data={"key": "$KEY"})
    return {
        "reuse": {"KEY": source},
        "objects": [child(copy, "create"), child(password, **options)],
    }


def test_a_plugin_sees_an_object_before_it_adopts_it(things, api, namespace):
    password = api.create(secret("password", namespace, key="original"))
    things.converge(namespace, **reusing(namespace, adopt=True))
    for name in ("password", "copy"):
        assert api.get("v1", "Secret", name, namespace)["data"] == password["data"]


def test_a_plugin_sees_a_child_that_lost_its_marks_before_it_is_repaired(things, api, namespace):
    parent = things.converge(namespace, **reusing(namespace))
    password = api.get("v1", "Secret", "password", namespace)
    api.patch(password, {"metadata": {"labels": None, "annotations": None}})
    api.wait(password, lambda live: live["metadata"]["labels"])
    things.look(parent)
    assert api.refresh(password)["data"] == password["data"]


def test_a_plugin_removes_only_the_finalizers_that_it_declares(things, api, namespace):
    both = {"finalizers": [BLOCKER, "example.com/ours"]}
    parent = things.create(namespace, metadata=both, patch={"metadata": {"finalizers": []}})
    assert BLOCKER in api.wait_condition(parent, "False", "InvalidResult")["message"]
    assert finalizers(api.refresh(parent)) == both["finalizers"]
    things.play(parent, patch={"metadata": {"finalizers": [BLOCKER]}})
    api.wait(parent, lambda live: finalizers(live) == [BLOCKER])


def test_a_namespace_stays_while_another_parent_has_children_in_it(things, api, namespace):
    shared = manifest("v1", "Namespace", unique("test"))
    fates = {"whenDropped": "delete", "whenParentDeleted": "delete"}
    first = things.converge(namespace, "first", objects=[child(shared, **fates)])
    theirs = config_map("theirs", shared["metadata"]["name"])
    things.converge(namespace, "second", objects=[theirs])
    before = revision(api, theirs)

    things.look(things.play(first))
    assert intact(api, shared)
    assert "second" in wait_held(api, first, "InUse")
    api.delete(first)
    api.wait_gone(first)
    assert intact(api, shared) and revision(api, theirs) == before
