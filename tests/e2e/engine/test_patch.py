"""Patches on a real API server. Their many rules are in test_patch_rules.py."""

import json
import re

from engine.manifests import OPEN, crd, deployment, get, pod_spec, secret, version
from engine.observing import finalizers, marks, wait_data, wait_value
from loss.holding import run_remedy, wait_held
from previews import config_file
from testbed import condition, dig, eventually, manifest, plugin, rule
from testbed.installation import Installation
from testbed.scripted import Scripted, child, config_map, script

GRANTS = {"patch": [rule("", "configmaps", "pods"), rule("apps", "deployments")]}


def patch(subject, subresource=None, **fields):
    name = manifest(subject["apiVersion"], subject["kind"], subject["metadata"]["name"], **fields)
    return child(name, patch=True, subresource=subresource)


def scaled(subject, replicas):
    return patch(subject, "scale", spec={"replicas": replicas})


def container(**fields):
    return {"template": {"spec": {"containers": [{"name": "main", **fields}]}}}


def test_under_the_printed_rights_patches_come_and_go_and_nothing_else_changes(
    testbed, cluster, api, group, name, namespace
):
    installation = Installation(testbed, cluster, name)
    installation.apply()
    source = testbed.registry.push(plugin("scripted"))
    things = Scripted(
        testbed, group, name=name, source=source, permissions=GRANTS, namespaces=[namespace]
    )
    installation.add(things.reconciler)
    rights = installation.access()
    for verb in "create", "delete":
        answer = cluster.kubectl(
            "auth", "can-i", verb, "pods", "-n", namespace, "--as", rights.user, check=False
        )
        assert answer.stdout.strip() == "no"
    things.host = installation.host()
    things.host.wait_ready(name)

    web = api.apply(deployment("web", namespace, replicas=2))
    pod = api.create(manifest("v1", "Pod", "pod", namespace, spec=pod_spec()))
    late = config_map("late", namespace, own="1")
    gate, toleration = (
        {"type": "example.com/gate", "status": "True"},
        {"key": "a", "operator": "Exists"},
    )
    tolerations = [*pod["spec"].get("tolerations", []), toleration]
    limits = {"limits": {"cpu": "1000m"}}
    objects = [
        patch(
            web, spec=container(image="app:2", resources=limits, env=[{"name": "A", "value": "1"}])
        ),
        scaled(web, 5),
        patch(pod, metadata={"labels": {"a": "b"}}, spec={"tolerations": tolerations}),
        patch(pod, "status", status={"conditions": [gate]}),
        patch(late, data={"ours": "1"}),
    ]
    parent = things.create(namespace, objects=objects)
    api.wait(parent, lambda live: "late does not exist" in condition(live)["message"])
    api.create(late)
    api.wait_condition(parent)
    live = api.refresh(web)
    assert (
        live["spec"]["replicas"],
        dig(live, "spec", "template", "spec", "containers")[0]["image"],
    ) == (5, "app:2")
    assert condition(api.refresh(pod), gate["type"])["status"] == "True"
    assert marks(api.refresh(late)) == {"labels": {}, "annotations": {}}

    api.patch(web, {"spec": {"replicas": 1}}, subresource="scale")
    wait_value(api, web, "spec", "replicas", equals=5)
    api.delete(late)
    api.create(late)
    wait_data(api, late, own="1", ours="1")

    api.wait_condition(parent)
    things.look(parent)
    since = cluster.audit.mark()
    things.host.restart()
    things.host.wait_ready(name)
    things.look(parent)
    assert [
        each
        for each in cluster.audit.writes(since, namespace=namespace)
        if each.resource != "leases"
    ] == []

    things.host.stop()
    api.delete(parent)
    things.host.start()
    api.wait_gone(parent)
    live = api.refresh(web)
    assert live["spec"]["template"] == web["spec"]["template"]
    assert live["spec"]["replicas"] == 5
    assert marks(live) == {"labels": {}, "annotations": {}}
    assert api.refresh(late)["data"] == {"own": "1"}
    live = api.refresh(pod)
    # A Pod cannot lose a toleration.
    assert live["spec"]["tolerations"] == tolerations
    assert "labels" not in live["metadata"]
    assert condition(live, gate["type"]) == {}


def test_of_two_parents_the_first_keeps_a_field_and_the_other_reports_it(
    testbed, cluster, api, group, namespace
):
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    api.create(crd(group, "Pool", version(spec=OPEN) | {"subresources": {"scale": scale}}))
    pool = api.create(manifest(f"{group}/v1", "Pool", "pool", namespace, spec={"size": 2}))
    theirs = api.create(config_map("theirs", namespace, both="old"))
    grants = {"patch": [rule("", "configmaps"), rule(group, "pools/scale")]}
    things = Scripted(testbed, group, permissions=grants).serve()

    def objects(own, both, size):
        return [patch(theirs, data={own: "1", "both": both}), scaled(pool, size)]

    first = things.converge(namespace, "first", objects=objects("a", "1", 3))
    second = things.converge(namespace, "second", objects=objects("b", "1", 3))
    things.play(second, objects=objects("b", "2", 0))
    words = f"parent {namespace}/first", "data.both", "scale of Pool"
    api.wait(second, lambda live: all(each in condition(live)["message"] for each in words))
    things.look(second)
    since = cluster.audit.mark()
    things.look(first)
    things.look(second)
    assert cluster.audit.writes(since, resource="configmaps") == []
    assert cluster.audit.writes(since, resource="pools") == []

    api.delete(first)
    wait_data(api, theirs, b="1", both="2")
    wait_value(api, pool, "spec", "size", equals=0)
    api.delete(second)
    api.wait_gone(second)
    assert api.refresh(theirs)["data"] == {"both": "old"}
    assert api.refresh(pool)["spec"] == {"size": 0}


def test_withdrawing_keeps_what_others_have_put_inside_our_fields(testbed, api, group, namespace):
    def containers(*items):
        return {"template": {"spec": {"containers": list(items)}}}

    api.create(crd(group, "Pool", version(spec=OPEN)))
    pool = api.create(manifest(f"{group}/v1", "Pool", "pool", namespace, spec={"size": 2}))
    edited, applied = (api.apply(deployment(name, namespace)) for name in ("edited", "applied"))
    grants = {"patch": [rule("apps", "deployments"), rule(group, "pools")]}
    things = Scripted(testbed, group, permissions=grants).serve()
    sidecar, theirs = {"name": "side", "image": "side:1"}, {"workingDir": "/theirs"}
    ours = containers(
        {"name": "main", "env": [{"name": "A", "value": "1"}]},
        sidecar,
        {"name": "untouched", "image": "side:1"},
    )
    objects = [patch(each, spec=ours) for each in (edited, applied)]
    parent = things.converge(namespace, objects=[*objects, patch(pool, spec={"zone": {"a": 1}})])
    where = "/spec/template/spec/containers/1/workingDir"
    api.patch(edited, [{"op": "add", "path": where, "value": "/theirs"}])
    fields = patch(applied, spec=containers({"name": "side", **theirs}))["manifest"]
    api.apply(fields | {"metadata": {"name": "applied", "namespace": namespace}}, manager="other")
    api.patch(pool, {"spec": {"zone": {"b": 2}}})

    api.delete(parent)
    api.wait_gone(parent)
    assert api.refresh(pool)["spec"] == {"size": 2, "zone": {"b": 2}}
    for web in edited, applied:
        main, side = dig(api.refresh(web), "spec", "template", "spec", "containers")
        assert [main] == dig(web, "spec", "template", "spec", "containers")
        assert side.items() >= (sidecar | theirs).items()


def test_the_owners_latest_value_comes_back_or_in_a_secret_stays(testbed, api, group, namespace):
    shared, taken = (api.create(config_map(name, namespace, a=name)) for name in ("ours", "taken"))
    password = api.create(secret("password", namespace, a="ours"))
    things = Scripted(testbed, group, permissions={"patch": [rule("", "*")]}).serve()
    objects = [patch(each, data={"a": "ours"}) for each in (shared, taken)]
    parent = things.converge(namespace, objects=[*objects, patch(password, data=password["data"])])
    for each in shared, taken:
        api.patch(each, {"data": {"a": "latest"}})
        wait_data(api, each, a="ours")
    rotated = api.patch(password, {"stringData": {"a": "latest"}})
    things.look(parent)

    api.delete(parent)
    api.wait_gone(parent)
    assert [api.refresh(each).get("data") for each in (shared, taken, password)] == [
        {"a": "latest"},
        {"a": "latest"},
        rotated["data"],
    ]
    assert marks(api.refresh(password)) == {"labels": {}, "annotations": {}}


def test_a_target_that_the_cache_still_shows_is_not_brought_back(testbed, api, group, namespace):
    theirs, proxy = api.create(config_map("theirs", namespace)), testbed.proxy()
    things = Scripted(testbed, group, permissions=GRANTS).serve(access=proxy.access)
    things.converge(namespace, "watcher", objects=[patch(theirs, data={"a": "1"})])
    proxy.delay_watches(float("inf"), "configmaps")
    api.delete(theirs)
    late = things.create(namespace, objects=[patch(theirs, data={"b": "1"})])
    api.wait(late, lambda live: "does not exist" in condition(live)["message"])
    assert api.find("v1", "ConfigMap", "theirs", namespace) is None


def test_previews_show_patches_and_a_change_of_plugin_alone_withdraws_none(
    testbed, cluster, api, group, namespace
):
    theirs = api.create(config_map("theirs", namespace, taken="old"))
    web = api.apply(deployment("web", namespace, replicas=2))
    status = patch(web, "status", status={"conditions": [{"type": "Gate", "status": "True"}]})
    config = {"script": script([patch(theirs, data={"taken": "new", "ours": "1"})])}
    source = testbed.registry.push(plugin("scripted"))
    things = Scripted(testbed, group, source=source, permissions=GRANTS, config=config).serve()
    parent = api.create(manifest(things.api_version, things.kind, "a", namespace))
    api.wait_condition(parent)

    tree = testbed.wasmop("tree", f"things.{group}/a", "-n", namespace, access=cluster.admin)
    assert re.search("ConfigMap.theirs .* patched", tree.stdout), tree.stdout

    config = {"script": script([scaled(web, 4), status])}
    flags = [
        "--plugin",
        plugin("scripted"),
        *config_file(testbed, things.reconciler, config=config),
    ]
    shown = testbed.wasmop(
        "diff", things.name, *flags, "-o", "json", access=cluster.operator, check=False
    )
    changes = json.loads(shown.stdout)["changes"]
    fields = {
        each["path"]: each.get("after") for change in changes for each in change.get("fields", [])
    }
    assert fields.pop("/status/conditions")[-1]["type"] == "Gate"
    assert fields == {"/data/taken": "old", "/data/ours": None, "/spec/replicas": 4}

    things.spec["config"] = {"script": script([])}
    things.host.configure(things.reconciler)
    held = wait_held(api, parent, "PluginChanged")
    assert api.refresh(theirs)["data"]["ours"] == "1"
    run_remedy(cluster, held)
    wait_data(api, theirs, taken="old")


def test_nothing_is_withdrawn_after_a_call_that_could_not_see(testbed, api, group, namespace):
    theirs = api.create(config_map("theirs", namespace))
    other = api.create(config_map("other", namespace))
    things = Scripted(testbed, group, permissions=GRANTS).serve()
    objects = [patch(each, data={"a": "1", "b": "1"}) for each in (theirs, other)]
    parent = things.converge(namespace, objects=objects)
    things.play(parent, objects=[patch(theirs, data={"a": "1"})], reads=[get(theirs)])
    assert wait_held(api, parent, "Unseen").count("fields of ConfigMap") == 2
    assert api.refresh(theirs)["data"] == api.refresh(other)["data"] == {"a": "1", "b": "1"}


def test_a_parent_that_is_deselected_while_the_host_is_down_loses_its_patches(
    testbed, api, group, namespace
):
    theirs = api.create(config_map("theirs", namespace, own="1"))
    things = Scripted(testbed, group, permissions={"patch": [rule("*", "*")]})
    things.spec["for"]["selector"] = {"matchLabels": {"on": "yes"}}
    things.serve()
    selected = {"labels": {"on": "yes"}}
    own = patch(things.manifest(namespace, "own"), metadata={"labels": {"ours": "1"}})
    parents = [
        things.converge(namespace, "own", selected, objects=[own]),
        things.converge(namespace, "other", selected, objects=[patch(theirs, data={"ours": "1"})]),
    ]
    wait_value(api, parents[0], "metadata", "labels", "ours", equals="1")
    things.host.stop()
    for parent in parents:
        api.patch(parent, {"metadata": {"labels": {"on": None}}})
    things.host.start()
    wait_data(api, theirs, own="1")
    wait_value(api, parents[0], "metadata", "labels", equals=None)
    eventually(lambda: not finalizers(api.refresh(parents[1])), "the release")
