"""What an account sees that has rights only in its own namespaces."""

import json
import re

import yaml

from testbed import eventually, manifest, plugin, reconciler, rule, unique
from testbed.scripted import CONFIG_MAPS, Scripted, config_map, script

RBAC = "rbac.authorization.k8s.io"


def status(testbed, access):
    finished = testbed.wasmop("status", "-o", "json", access=access, check=False)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def bind(api, access, role, namespace=None):
    binding = manifest(
        f"{RBAC}/v1",
        "RoleBinding" if namespace else "ClusterRoleBinding",
        unique("viewer"),
        namespace,
        roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        subjects=[{"apiGroup": RBAC, "kind": "User", "name": access.user}],
    )
    api.create(binding)


def test_a_team_sees_its_parents_with_view_and_their_host_with_the_viewers_role(
    testbed, cluster, api, namespace, group, name
):
    things = Scripted(testbed, group)
    config = {"crd": False, "statusWriter": "nobody", "script": script([config_map("$NAME")])}
    spec = {"config": config, "permissions": {"manage": [CONFIG_MAPS]}}
    decorator = reconciler(name, "v1", "ServiceAccount", plugin("scripted"), [namespace], **spec)
    decorator["spec"]["for"]["selector"] = {"matchLabels": {"served": "yes"}}
    sets = Scripted(testbed, kind="Set", permissions={"manage": [rule(group, "things")]})
    testbed.host(things.reconciler, sets.reconciler, decorator)
    things.converge(namespace, "well", objects=[config_map("settings")])
    things.converge(cluster.namespace(), "theirs")
    ill = things.manifest(namespace, "ill", fail={"message": "no"})
    sets.converge(namespace, objects=[ill], health={"state": "healthy", "message": ""})
    api.wait_condition(ill, "False")
    labels = {"labels": {"served": "yes"}}
    api.create(manifest("v1", "ServiceAccount", "robot", namespace, metadata=labels))
    api.wait(config_map("robot", namespace))

    published = reconciler(things.name, things.api_version, "Thing", "oci://127.0.0.1:1/things:1")
    printed = testbed.wasmop("install", "--name", name, "--config=-", stdin=json.dumps(published))
    of_hosts, of_things = (
        api.apply(each)
        for each in yaml.safe_load_all(printed.stdout)
        if f"{RBAC}/aggregate-to-view" in each["metadata"].get("labels", {})
    )
    member = cluster.account(namespace).within(namespace)
    bind(api, member, "view", namespace)
    cluster.grant(member, [rule(sets.group, "sets", verbs=["get", "list", "watch"])], namespace)

    def counts(host):
        report = status(testbed, member)
        ours = [each for each in report["reconcilers"] if each["name"] in (name, things.name)]
        assert [(each["reason"], each["host"]) for each in ours] == [("Hidden", host)] * 2
        assert {each["name"]: each["parents"]["total"] for each in ours} == {
            name: 1,
            things.name: 2,
        }
        assert sorted(each["name"] for each in report["unhealthy"]) == ["a", "ill"]
        tree = testbed.wasmop("tree", f"sets.{sets.group}/a", access=member).stdout
        assert re.search(r"Set/a .*Degraded.*\n.*Thing/ill", tree), tree
        return {each["what"] for each in report["unseen"]}

    unseen = eventually(lambda: counts("unknown"), "the team's parents")
    assert unseen >= {f"parents outside {namespace}", "whether the hosts are running"}
    tree = testbed.wasmop("tree", f"things.{group}/well", access=member).stdout
    assert "ConfigMap/settings" in tree

    bind(api, member, of_hosts["metadata"]["name"])
    unseen = eventually(lambda: counts("running"), "the host")
    assert f"things outside {namespace}" in unseen
    assert "whether the hosts are running" not in unseen
    for role in (of_hosts, of_things):
        api.delete(role)
