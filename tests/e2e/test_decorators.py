"""Plugins for other people's kinds: `for.annotations`, and failures with no status to show them."""

import json

import pytest
import yaml

from projects import LINK_SDK, Author
from testbed import condition, eventually, manifest, plugin, reconciler
from testbed.scripted import CONFIG_MAPS, config_map, script

WANTED = "test.wasmop.dev/tier"


def decorator(name, source, namespace, **keys):
    config = {"crd": False, "statusWriter": "nobody", "script": script(**keys)}
    permissions = {"manage": [CONFIG_MAPS]}
    served = reconciler(
        name, "v1", "ServiceAccount", source, [namespace], config=config, permissions=permissions
    )
    served["spec"]["for"]["annotations"] = {WANTED: "gold*"}
    return served


def account(name, namespace, tier):
    annotated = {"annotations": {WANTED: tier}}
    return manifest("v1", "ServiceAccount", name, namespace, metadata=annotated)


def test_only_annotated_parents_are_served_and_one_that_stops_matching_is_let_go(
    testbed, cluster, api, name, namespace
):
    served = decorator(name, plugin("scripted"), namespace, objects=[config_map("$NAME")])
    served["spec"]["for"]["pruneUnselected"] = True
    other = api.create(account("other", namespace, "silver"))
    host = testbed.host(served)
    chosen = api.create(account("chosen", namespace, "golden"))
    child = api.wait(config_map("chosen", namespace))
    assert api.refresh(other) == other
    assert not host.logs("scripted call", parent=f"{namespace}/other")

    api.patch(other, {"metadata": {"annotations": {WANTED: "gold"}}})
    late = api.wait(config_map("other", namespace))
    api.patch(chosen, {"metadata": {"annotations": {WANTED: None}}})
    api.wait_gone(child)
    api.wait(chosen, lambda live: not live["metadata"].get("finalizers"))

    host.stop()
    api.patch(other, {"metadata": {"annotations": {WANTED: "lead"}}})
    host.start()
    api.wait_gone(late)


@pytest.mark.parametrize("from_a_file", [True, False])
def test_a_failure_shows_in_an_event_the_reconciler_and_status_until_it_is_mended(
    testbed, cluster, api, name, namespace, from_a_file
):
    source = testbed.registry.push(plugin("scripted"))
    served = decorator(name, source, namespace, objects=[config_map("$NAME")])
    taken = api.create(config_map("broken", namespace))
    parent = api.create(account("broken", namespace, "gold"))
    api.create(account("sound", namespace, "gold"))
    if from_a_file:
        testbed.host(served)
    else:
        testbed.host()
        api.apply(served)

    def shown():
        done = testbed.wasmop("status", "-n", namespace, "-o", "json", access=cluster.admin)
        report = json.loads(done.stdout)
        [ours] = [each for each in report["reconcilers"] if each["name"] == name] or [{}]
        return ours, [each for each in report["unhealthy"] if name in each["reconcilers"]]

    eventually(lambda: shown()[1])
    ours, [unhealthy] = shown()
    assert (unhealthy["name"], unhealthy["health"]) == ("broken", "Degraded")
    assert ours["ready"] and ours["parents"] == {"total": 2, "unhealthy": 1}
    [event] = [each for each in api.events(parent) if each["type"] == "Warning"]
    assert unhealthy["message"] == f"{event['reason']}: {event['message']}"
    assert ours["messages"] == [
        f"1 parent fails; for example {namespace}/broken: {event['message']}"
    ]
    if not from_a_file:
        live = api.wait(served, lambda live: live["status"]["parents"]["failed"] == 1)
        assert condition(live, "ParentsReconciled")["status"] == "False"

    api.delete(taken)
    api.patch(parent, {"metadata": {"annotations": {"wasmop.dev/reconcile-now": "1"}}})
    eventually(lambda: not shown()[1])
    assert shown()[0]["messages"] == []


@pytest.mark.parametrize(
    ("flags", "api_version"),
    [
        ("--group apps --kind Deployment", "apps/v1"),
        ("--group batch/v1 --kind CronJob", "batch/v1"),
        ("--group '' --kind Service", "v1"),
        ("--kind Ingress", "networking.k8s.io/v1"),
        ("--kind Namespace", "v1"),
    ],
)
def test_the_sample_of_a_built_in_kind_is_valid(testbed, cluster, tmp_path, flags, api_version):
    Author(testbed).shell(f"wasmop new notes --lang go {flags}", tmp_path)
    sample = tmp_path / "notes" / "sample.yaml"
    assert yaml.safe_load(sample.read_text())["apiVersion"] == api_version
    cluster.kubectl("apply", "--dry-run=server", "-f", str(sample))


@pytest.mark.parametrize("flags", ["--group apps --kind Service", "--kind Node"])
def test_a_built_in_kind_that_the_template_cannot_serve_is_refused(testbed, tmp_path, flags):
    done = Author(testbed).shell(f"wasmop new notes --lang go {flags}", tmp_path, check=False)
    assert done.stderr.startswith("error: --kind") and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("language", "native_test"),
    [
        ("go", "go test -trimpath -vet=off"),
        ("python", "pytest"),
        ("typescript", f"{LINK_SDK} && node --test"),
    ],
)
def test_a_new_decorator_passes_its_unit_test(testbed, tmp_path, language, native_test):
    """Rust's runs with the SDK's tests."""
    new = f"wasmop new notes --lang {language} --kind StatefulSet"
    Author(testbed).shell(f"{new} && cd notes && {native_test}", tmp_path)


def test_a_new_decorator_builds_brings_no_crd_and_passes_its_case(testbed, tmp_path):
    line = "wasmop new notes --lang go --kind Deployment && wasmop build notes && wasmop test notes"
    author = Author(testbed)
    author.shell(line, tmp_path)
    shown = yaml.safe_load(author.shell("wasmop inspect notes/plugin.wasm", tmp_path).stdout)
    assert (shown["crds"], shown["statusWriter"]) == ([], "nobody")
