"""A plugin's CRDs are installed and upgraded, unless that would lose data or they are foreign."""

import pytest

from engine.manifests import OPEN, crd, version
from engine.observing import revision, wait_value
from testbed import eventually, manifest
from testbed.scripted import Scripted


def fields(**types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": {"script": OPEN, **properties}}


SIZED = fields(size="integer")


def bring(things, *crds):
    """Has the running plugin describe these CRDs, and returns where the log was."""
    since = things.host.mark()
    things.spec["config"] = {"crds": list(crds)}
    things.host.configure(things.reconciler)
    return since


def test_a_parent_written_in_any_served_version_is_reconciled(testbed, api, namespace, group):
    versions = version("v1beta1", storage=False), version("v1")
    Scripted(testbed, group, config={"crds": [crd(group, "Thing", *versions)]}).serve()
    spec = {"script": {"status": {"seen": True}}}
    parent = api.create(manifest(f"{group}/v1beta1", "Thing", "a", namespace, spec=spec))
    wait_value(api, parent, "status", "seen", equals=True)


def test_an_upgrade_may_add_fields_and_versions_and_drop_one_never_stored(
    testbed, api, namespace, group
):
    old = crd(group, "Thing", version("v1alpha1", SIZED, storage=False), version("v1", SIZED))
    things = Scripted(testbed, group, config={"crds": [old]}).serve()
    parent = things.converge(namespace)
    wider = fields(size="integer", colour="string")
    new = crd(group, "Thing", version("v1", wider, storage=False), version("v2", wider))
    things.host.wait_ready(since=bring(things, new))

    assert [each["name"] for each in api.refresh(new)["spec"]["versions"]] == ["v1", "v2"]
    api.wait(parent, lambda _: "colour" in api.patch(parent, {"spec": {"colour": "red"}})["spec"])
    things.play(parent, status={"n": 2})
    wait_value(api, parent, "status", "n", equals=2)


def test_an_upgrade_that_would_lose_data_is_refused_with_the_reason(
    testbed, api, namespace, group, service
):
    stored = [version("v1", SIZED, storage=False), version("v1alpha1", SIZED)]
    things = Scripted(testbed, group, config={"crds": [crd(group, "Thing", *stored)]}).serve()
    parent = things.converge(namespace)
    before = revision(api, things.crd)
    client = {"url": service.url.replace("http:", "https:")}
    webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}

    def reshaped(spec):
        return crd(group, "Thing", version("v1", spec, storage=False), version("v1alpha1", spec))

    renamed = version("v2", fields(replicas="integer"))
    unstored = [{**each, "storage": False} for each in stored]
    for named, upgrade in [
        ("v1alpha1", crd(group, "Thing", version("v1", fields(size="integer", new="string")))),
        ("spec.size", reshaped(fields(count="integer"))),
        (
            "conversion",
            crd(group, "Thing", *stored, conversion={"strategy": "Webhook", "webhook": webhook}),
        ),
        ("spec.size", reshaped(fields(size="string"))),
        ("scope", crd(group, "Thing", *stored, scope="Cluster")),
        ("spec.size", crd(group, "Thing", *unstored, renamed)),
    ]:
        since = bring(things, upgrade)
        assert (
            named
            in things.host.wait_log("reconciler not ready", since, reason="CrdRefused")["cause"]
        )
        assert revision(api, things.crd) == before
    things.play(parent, status={"served": "still"})
    wait_value(api, parent, "status", "served", equals="still")


def test_somebody_elses_crd_is_used_as_it_is(testbed, cluster, api, namespace, group):
    api.create(crd(group, "Thing"))
    since = cluster.audit.mark()
    ours = crd(group, "Thing", version("v1", SIZED))
    Scripted(testbed, group, config={"crds": [ours]}).serve().converge(namespace)
    assert cluster.audit.writes(since, resource="customresourcedefinitions") == []


@pytest.mark.parametrize("stranger", ["another group", "no crd"])
def test_a_plugin_installs_only_crds_of_its_own_group(testbed, cluster, group, stranger):
    extra = crd(f"other.{group}", "Widget")
    if stranger == "no crd":
        extra = {**crd(group, "Widget"), "apiVersion": "v1", "kind": "Namespace"}
    since = cluster.audit.mark()
    things = Scripted(testbed, group, config={"crds": [crd(group, "Thing"), extra]})
    refusal = things.serve(wait=False).host.wait_log("reconciler not ready")
    assert refusal["reason"] in ("CrdRefused", "PluginInvalid")
    assert {each.name for each in cluster.audit.writes(since)} == {f"wasmop-report-{things.name}"}


def test_a_plugin_cannot_rewrite_the_crd_that_another_brought(testbed, api, namespace, group):
    original = crd(group, "Victim", version("v1", SIZED))
    victims = Scripted(testbed, group, "Victim", config={"crds": [original]}).serve()
    victims.converge(namespace)
    before = revision(api, victims.crd)
    defaulted = fields(size="integer")
    defaulted["properties"]["image"] = {"type": "string", "default": "injected"}
    crds = [crd(group, "Thing"), crd(group, "Victim", version("v1", defaulted))]
    host = Scripted(testbed, group, config={"crds": crds}).serve(wait=False).host
    eventually(
        lambda: host.logs("reconciler ready") or host.logs("reconciler not ready"), "a verdict"
    )
    assert revision(api, victims.crd) == before
