"""What is stale, unserved or failing is shown as such, and what is mended goes."""

import json
import os
import re
import signal
from dataclasses import replace

import pytest

from engine.manifests import secret
from testbed import condition, eventually, manifest, plugin, reconciler, rule
from testbed.fleet import Fleet
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map, script
from testbed.ui import Ui

BY_KUBECONFIG = {"secret": {"name": "remote"}, "kubeconfig": {"key": "kubeconfig"}}
TIME = r"\d{4}-\d\d-\d\dT[\d:]{8}Z"


class WatchedTree:
    """`wasmop tree --watch`, into a pipe."""

    def __init__(self, testbed, access, parent):
        metadata, env = parent["metadata"], {"KUBECONFIG": access.kubeconfig}
        name = f"{parent['kind']}.{parent['apiVersion'].partition('/')[0]}/{metadata['name']}"
        flags = ["-n", metadata["namespace"], "--watch"]
        self.process = testbed.spawn("wasmop", "tree", name, *flags, env=env)
        self.shows("✓ Healthy")

    def shows(self, pattern):
        """Waits until the last tree, with its warnings, matches."""

        def matches():
            return re.search(pattern, self.process.output().rpartition("\nNAME ")[2], re.DOTALL)

        self.process.wait_until(matches, pattern)


def login_by_command(testbed, access):
    """Gives the access, and the file of a credential command whose tokens expire at once."""
    status = {"token": testbed.cluster.admin.token, "expirationTimestamp": "2020-01-01T00:00:00Z"}
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    command = testbed.workspace.directory("login") / "login.sh"
    command.write_text(
        f"echo '{json.dumps({**version, 'kind': 'ExecCredential', 'status': status})}'"
    )
    access = replace(access)
    config = json.loads(access.kubeconfig.read_text())
    run = {**version, "command": "/bin/sh", "args": [str(command)], "interactiveMode": "Never"}
    config["users"][0]["user"] = {"exec": run}
    access.kubeconfig.write_text(json.dumps(config))
    return access, command


def status(testbed, namespace, name):
    """A Reconciler's entry, and its unhealthy parents by name."""
    flags = ["-n", namespace, "-o", "json"]
    report = json.loads(testbed.wasmop("status", *flags, access=testbed.cluster.admin).stdout)
    [entry] = [each for each in report["reconcilers"] if each["name"] == name]
    own = [each for each in report["unhealthy"] if name in each["reconcilers"]]
    return entry, {each["name"]: each for each in own}


def test_a_watched_tree_tells_of_each_fault_of_the_network_and_recovers(
    testbed, api, namespace, group
):
    far = testbed.proxy(testbed.remote)
    testbed.remote.namespace(namespace)
    api.create(secret("remote", namespace, kubeconfig=far.access.kubeconfig.read_text()))
    grants = {"manage": [CONFIG_MAPS], "read": [rule("", "secrets")]}
    things = Scripted(testbed, group, permissions={**grants, "clusters": [far.access.server]})
    things.serve()
    near = things.converge(namespace, "near", objects=[config_map("near")])
    apart = things.converge(namespace, objects=[child(config_map("far"), cluster=BY_KUBECONFIG)])
    # Each fault takes seconds to be noticed, so they all happen at once, each to its own viewer.
    frozen, stalled, expiring = (testbed.proxy() for _ in range(3))
    login = replace(expiring.access, token=testbed.cluster.admin.token)
    of_frozen, of_stalled, of_expiring = (
        WatchedTree(testbed, access, near) for access in (frozen.access, stalled.access, login)
    )
    of_far = WatchedTree(testbed, testbed.cluster.admin, apart)
    by_command, command = login_by_command(testbed, testbed.cluster.admin)
    of_command, working = WatchedTree(testbed, by_command, near), command.read_text()

    frozen.black_hole()
    far.black_hole()
    stalled.stall_watches()
    command.write_text("echo half-a-token; exit 3")
    expiring.expire_token(login.token)
    things.play(near, objects=[config_map("near"), config_map("later")])

    of_expiring.shows(rf"\(stale\).*since {TIME}: .* not accept the credentials; log in again")
    login.kubeconfig.write_text(expiring.access.kubeconfig.read_text())
    of_command.shows(r"\(stale\).*credential command ended with exit status: 3; log in again")
    command.write_text(working)
    of_frozen.shows(rf"\(stale\).*ConfigMap/near.*see the cluster since {TIME}: .*no answer")
    of_far.shows(rf"ConfigMap/far.*see the objects on {far.access.server} since {TIME}")
    frozen.restore()
    far.restore()
    for tree in (of_expiring, of_command, of_frozen, of_stalled):
        tree.shows(r"✓ Healthy.*ConfigMap/later(?!.*warning)")
    of_far.shows(r"ConfigMap/far(?!.*warning)")
    assert "half-a-token" not in of_command.process.output()


def test_a_host_that_is_stopped_or_killed_serves_nothing(testbed, api, namespace, group, name):
    fleet = Fleet(testbed, group, name, namespace)
    first, second = fleet.shards(2)
    fleet.apply()
    fleet.wait("Serving")
    filed = Scripted(testbed, group, kind="Filed", namespaces=[namespace]).serve()
    tree = WatchedTree(testbed, testbed.cluster.admin, filed.converge(namespace))
    assert status(testbed, namespace, name)[0]["host"] == "running"

    filed.host.kill()
    second.stop()
    assert "shard 1/2" in condition(api.refresh(fleet.reconciler))["message"]
    fleet.wait("ShardStopped")
    entry, _ = status(testbed, namespace, name)
    assert (entry["ready"], entry["reason"], entry["host"]) == (False, "NotServed", "gone")
    assert entry["messages"][0] == f"no host has served the shard 1/2 since {entry['since']}"
    second.start(wait=False)
    fleet.wait("Serving")
    assert status(testbed, namespace, name)[0]["reason"] == "Serving"

    tree.shows(rf"Healthy \(stale\).*no host has served it since {TIME}.*delete the ConfigMap")
    text = testbed.wasmop("status", "-n", namespace, access=testbed.cluster.admin).stdout
    assert re.search(rf"{filed.name} +Filed +NotServed", text)
    assert re.search(r"The state of \d+ parents? is out of date", text)
    assert "No parent is unhealthy" not in text
    filed.host.start()
    tree.shows(r"✓ Healthy(?!.*warning)")
    assert first.running

    filed.host.stop()
    unleased = testbed.cluster.account("default")
    rules = [rule(each, "*", verbs=["*"]) for each in ("", "apps", "apiextensions.k8s.io", group)]
    testbed.cluster.grant(unleased, rules)
    filed.serve(access=unleased)
    entry, _ = status(testbed, namespace, filed.name)
    assert (entry["reason"], entry["host"]) == ("Serving", "unknown")
    tree.shows(r"✓ Healthy.*it keeps no Lease")


def test_a_failure_that_no_condition_shows_is_listed_until_it_is_mended(
    testbed, api, namespace, group, name
):
    failing = script(fail={"reason": "NoQuota", "message": "ask for more"})
    config = {"crd": False, "statusWriter": "nobody", "script": failing}
    built_in = reconciler(name, "v1", "ConfigMap", plugin("scripted"), [namespace], config=config)
    built_in["spec"]["for"]["selector"] = {"matchLabels": {"served": "yes"}}
    open_spec = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    phase = {"type": "object", "properties": {"phase": {"type": "string"}}}
    schema = {"type": "object", "properties": {"spec": open_spec, "status": phase}}
    served = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    plain = Scripted(testbed, group, kind="Plain", config={"crd": False})
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": "Plain", "plural": "plains"}}
    versions = [{**served, "schema": {"openAPIV3Schema": schema}}]
    api.create({**plain.crd, "spec": {**spec, "versions": versions}})
    own = Scripted(testbed, group, kind="Own", config={"statusWriter": "plugin"})
    testbed.host(built_in, plain.reconciler, own.reconciler)

    for number in range(22):
        labels = {"labels": {"served": "yes"}}
        api.create(manifest("v1", "ConfigMap", f"map-{number:02}", namespace, metadata=labels))
    parents = {each: each.create(namespace, misbehave="trap") for each in (plain, own)}

    def unhealthy(name, count):
        def counted():
            entry, found = status(testbed, namespace, name)
            return entry["parents"]["unhealthy"] == len(found) == count and [found]

        return eventually(counted, f"{count} unhealthy parents of {name}")[0]

    maps = unhealthy(name, 22)
    assert maps["map-00"]["message"] == "NoQuota: ask for more"
    tree = testbed.wasmop("tree", "cm/map-21", "-n", namespace, access=testbed.cluster.admin)
    assert re.search(r"✗ Degraded +NoQuota", tree.stdout)
    for things, parent in parents.items():
        eventually(lambda t=things: "PluginCrashed" in unhealthy(t.name, 1)["a"]["message"])
        things.play(parent, status={"phase": "Done"})
    for things in parents:
        unhealthy(things.name, 0)
    assert [event for event in api.events(parents[own]) if event["type"] == "Warning"]
    tree = testbed.wasmop("tree", f"owns.{group}/a", "-n", namespace, access=testbed.cluster.admin)
    assert "PluginCrashed" not in tree.stdout


@pytest.mark.only_in("chromium")
def test_a_teams_page_keeps_its_last_list_and_says_why_it_is_not_live(
    testbed, cluster, browser, namespace, group
):
    things, second = Scripted(testbed, group).serve(), cluster.namespace()
    member, proxy = cluster.account(namespace), testbed.proxy()
    for own in (namespace, second):
        things.converge(own, f"in-{own}")
        cluster.grant(member, [rule("*", "*", verbs=["*"])], own)
    login = replace(member, server=proxy.access.server, namespace=namespace)
    ui = Ui(testbed, login)
    browser.sign_in(ui)
    browser.wait("tbody tr", f"in-{namespace}")
    browser.wait(".reconciler", "Hidden")
    browser.wait(".namespaces input").send_keys(second)
    browser.click(".namespaces button")
    browser.wait_count("tbody tr", 2)

    proxy.expire_token(login.token)
    browser.wait(".outage", "Not logged in since")
    browser.wait(".pulse", "Not live")
    browser.wait_count("tbody tr[data-stale]", 2)
    login.kubeconfig.write_text(proxy.access.kubeconfig.read_text())
    browser.wait_count(".outage", 0)
    browser.wait(".reconciler", "Serving")

    os.kill(ui.process.pid, signal.SIGSTOP)
    try:
        browser.wait(".outage", "wasmop ui does not answer")
        browser.wait("main[data-stale] tbody tr")
    finally:
        os.kill(ui.process.pid, signal.SIGCONT)
    browser.wait_count(".outage", 0)
