"""`render` and `test` prune, default and validate a parent as the real API server does."""

import json
import re
from pathlib import Path

from testbed import load, manifest, plugin, reconciler, rule
from testbed.api import ApiError

[FIELDS] = load(Path(__file__).with_name("schemas.yaml"))
GOOD_METADATA = [
    {"name": "a.b-c"},
    {"labels": {"example.com/A_b": "", "c": None}, "annotations": {"Example.com/a": "b c"}},
    {"labels": None, "colour": "red", "finalizers": ["example.com/a"]},
]
BAD_METADATA = [
    {"name": "Upper"},
    {"name": "a_b"},
    {"name": "a" * 254},
    {"name": "forbidden"},
    {"labels": {"a": 1}},
    {"labels": {"a": "b c"}},
    {"labels": {"a": "b" * 64}},
    {"labels": {"a/b/c": "d"}},
    {"labels": {"Example.com/a": "b"}},
    {"labels": ["a"]},
    {"annotations": {"a": True}},
    {"annotations": {"a": "b" * (256 << 10)}},
    {"finalizers": ["a b"]},
]


def definition(group):
    spec = {"type": "object", "properties": {name: row["schema"] for name, row in FIELDS.items()}}
    root = {
        "type": "object",
        "properties": {
            "spec": spec,
            "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        },
        "x-kubernetes-validations": [
            {"rule": "self.metadata.name != 'forbidden'", "message": "metadata.name is taken"}
        ],
    }
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"scale": scale}}
    return manifest(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"things.{group}",
        spec={
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [{**version, "schema": {"openAPIV3Schema": root}}],
        },
    )


def table():
    """Rows of: the verdict, the field that an error must name, metadata and spec."""
    for name, row in FIELDS.items():
        for verdict in ("good", "bad", "unchecked"):
            for value in row.get(verdict, []):
                yield verdict, f"spec.{name}", {}, {name: value}
    for verdict, rows in (("good", GOOD_METADATA), ("bad", BAD_METADATA)):
        for metadata in rows:
            yield verdict, f"metadata.{next(iter(metadata))}", metadata, {}


def authored(stored):
    metadata = {key: stored["metadata"].get(key) for key in ("labels", "annotations", "colour")}
    return {**stored, "metadata": metadata}


def test_a_parent_is_stored_or_refused_as_the_api_server_does_it(
    testbed, api, group, namespace, tmp_path
):
    kind, crd = (f"{group}/v1", "Thing"), definition(group)
    api.apply(crd)
    api.create(manifest(*kind, "served", namespace))
    rows, parents = list(table()), []
    (tmp_path / "cases").mkdir()
    for index, (_, _, metadata, spec) in enumerate(rows):
        parents.append(manifest(*kind, "a", namespace, spec=spec, unknown=1))
        parents[index]["metadata"] |= metadata
        case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "parent": parents[index]}
        (tmp_path / "cases" / f"{index}.json").write_text(json.dumps(case))

    # The plugin reads its parent back, and --update stores what it saw.
    itself = {"apiVersion": kind[0], "kind": kind[1], "name": "$NAME", "pointer": ""}
    config = {"crds": [crd], "script": {"reads": [{"get": itself}]}}
    grants = {"read": [rule(group, "things")]}
    mapping = reconciler("a", *kind, plugin("scripted"), config=config, permissions=grants)
    (tmp_path / "reconciler.yaml").write_text(json.dumps(mapping))
    finished = testbed.wasmop("test", "--update", cwd=tmp_path, check=False)
    errors = dict(re.findall(r"^ERROR +cases/(\d+)\.json\n((?: .*\n)+)", finished.stdout, re.M))

    disagreements = []
    for index, (verdict, field, metadata, spec) in enumerate(rows):
        try:
            path = api.path(*kind, namespace=namespace)
            theirs = authored(api.request("POST", path, parents[index], dryRun="All"))
        except ApiError as error:
            theirs = str(error)
        ours = errors.get(str(index))
        if ours is None:
            written = json.loads((tmp_path / "cases" / f"{index}.json").read_text())
            ours = authored(written["expect"]["status"]["reads"][0]["ok"])
        if verdict == "good":
            agree = isinstance(theirs, dict) and ours == theirs
        elif verdict == "unchecked":
            agree = isinstance(theirs, str) and isinstance(ours, dict)
        else:
            agree = isinstance(theirs, str) and isinstance(ours, str) and field in ours
        if not agree:
            disagreements.append(f"{metadata or spec}\n  server: {theirs}\n  wasmop: {ours}"[:900])
    assert not disagreements, "\n".join(disagreements)
    warned = set(re.findall(r"spec\.(\w+)\S*: only the API server", finished.stderr))
    assert warned == {name for name, row in FIELDS.items() if row.get("unchecked")}
