"""The first release's children outlive an upgrade. They are marked here as that release did it."""

import hashlib
import json

import pytest

from engine.manifests import deployment, encoded
from engine.observing import finalizers, intact
from testbed import manifest, rule
from testbed.scripted import Scripted, child, config_map


def compact(value, sort_keys=True):
    return json.dumps(value, separators=(",", ":"), sort_keys=sort_keys)


def short_hash(text):
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def path(subject):
    group, metadata = subject["apiVersion"].rpartition("/")[0], subject["metadata"]
    return f"{group}/{subject['kind']}/{metadata['namespace']}/{metadata['name']}"


def as_first_applied(entry, parent, reconciler):
    subject, options = json.loads(json.dumps(entry["manifest"])), entry["options"]
    metadata, home = subject["metadata"], parent["metadata"]
    mark = {"v": 1, "parent": path(parent), "self": path(subject)}
    if options.get("wave"):
        mark["wave"] = options["wave"]
    if metadata["namespace"] == home["namespace"]:
        mark["owned"] = True
        owner = {"apiVersion": parent["apiVersion"], "kind": parent["kind"], "name": home["name"]}
        owner |= {"uid": home["uid"], "controller": True, "blockOwnerDeletion": True}
        metadata["ownerReferences"] = [owner]
    bucket = int(short_hash(f"{home['namespace']}/{home['name']}")[:2], 16) % 64
    metadata["labels"] = {"wasmop.dev/reconciler": reconciler, "wasmop.dev/bucket": str(bucket)}
    metadata["annotations"] = {"wasmop.dev/child": compact(mark, sort_keys=False)}
    hashed = compact(subject)
    if "fingerprint" in options:
        parts = [
            metadata["annotations"]["wasmop.dev/child"],
            metadata.get("ownerReferences"),
            False,
        ]
        hashed = options["fingerprint"] + "".join(map(compact, parts))
    metadata["annotations"]["wasmop.dev/applied"] = short_hash(hashed)
    return json.loads(json.dumps(subject).replace("$RANDOM", encoded("first")))


@pytest.mark.parametrize("finalizes", [True, False])
def test_an_upgrade_deletes_remakes_and_restarts_no_child(
    testbed, api, namespace, elsewhere, group, finalizes
):
    manage = [
        rule("", "configmaps", "secrets", namespaces=[elsewhere]),
        rule("apps", "deployments"),
    ]
    things = Scripted(
        testbed, group, config={"finalizes": finalizes}, permissions={"manage": manage}
    )
    things.serve().host.stop()
    password, dropped, kept = (
        manifest("v1", "Secret", name, namespace, data={"key": "$RANDOM"})
        for name in ("password", "dropped", "kept")
    )
    entries = [
        child(password, "create"),
        child(config_map("token", namespace, value="$RANDOM"), fingerprint="1"),
        child(config_map("far", elsewhere, n="1")),
        child(deployment("app", namespace), wave=int(finalizes)),
    ]
    prefixes = ["finalize", "cleanup"] if finalizes else ["cleanup"]
    held = [f"{prefix}.wasmop.dev/{things.name}" for prefix in prefixes]
    parent = things.create(
        namespace, metadata={"finalizers": held}, objects=[*entries, child(kept, "keep")]
    )
    places = [{"kinds": {"v1/ConfigMap": [elsewhere]}}]
    record = {"v": 1, "origin": parent["metadata"]["uid"], "places": places}
    created = {
        "v": 1,
        "children": sorted(short_hash(path(each))[:12] for each in (password, dropped, kept)),
    }
    annotations = {f"record.wasmop.dev/{things.name}": compact(record)}
    annotations[f"created.wasmop.dev/{things.name}"] = compact(created)
    api.patch(parent, {"metadata": {"annotations": annotations}})
    before = [
        api.apply(as_first_applied(entry, parent, things.name), manager=f"wasmop/{things.name}")
        for entry in [*entries, child(dropped, "create"), child(kept, "create")]
    ]

    things.host.start()
    api.wait_condition(parent)
    things.look(parent)
    for old in before:
        new = api.refresh(old)
        assert new["metadata"]["uid"] == old["metadata"]["uid"]
        assert [new.get(key) for key in ("data", "spec")] == [
            old.get(key) for key in ("data", "spec")
        ]
        hashes = [each["metadata"]["annotations"]["wasmop.dev/applied"] for each in (old, new)]
        assert hashes[0] == hashes[1]
    assert not any(api.refresh(each)["metadata"].get("ownerReferences") for each in (dropped, kept))
    assert set(held) == set(finalizers(api.refresh(parent)))

    api.delete(parent)
    api.wait_gone(parent)
    assert [intact(api, each) for each in before] == [True, False, False, False, True, True]
