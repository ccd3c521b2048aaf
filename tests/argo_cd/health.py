"""Counts the health cases of an Argo CD checkout for which the plugin gives Argo CD's status.

Each case's object becomes the only child of an Application in a golden case, which `wasmop test`
runs with the built plugin and tool. Messages are not compared.
"""

import argparse
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = "https://git.example.com/argo-cd.git"
DEPLOY = "https://git.example.com/deploy.git"
# The API groups of the projects that the plugin has rules for.
GROUPS = [
    "argoproj.io",
    "bitnami.com",
    "cert-manager.io",
    "certmanager.k8s.io",
    "external-secrets.io",
    "gateway.networking.k8s.io",
    "kafka.strimzi.io",
    "keda.sh",
    "monitoring.coreos.com",
    "postgresql.cnpg.io",
    "*.crossplane.io",
    "*.knative.dev",
    "*.upbound.io",
]


class Loader(yaml.CSafeLoader):
    """Leaves times as text, as Kubernetes does."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


@dataclass
class Case:
    name: str
    subject: dict[str, Any]
    expected: str


def read(path: Path) -> Any:
    return next(each for each in yaml.load_all(path.read_text(), Loader) if each)


def find_cases(folder: Path) -> list[Case]:
    cases = []
    for listing in sorted(folder.rglob("health_test.yaml")):
        for test in read(listing)["tests"]:
            # Go reads keys in any case, and a few are written so.
            path = listing.parent / (test.get("inputPath") or test["inputpath"])
            expected = (test.get("healthStatus") or {}).get("status", "")
            cases.append(Case(str(path.relative_to(folder)), read(path), expected))
    return cases


def golden_case(subject: dict[str, Any], scripts: Path | None) -> dict[str, Any]:
    # An object with an owner is not an Application's.
    dropped = ("ownerReferences", "managedFields", "resourceVersion")
    metadata = {k: v for k, v in (subject.get("metadata") or {}).items() if k not in dropped}
    metadata = {"name": "unnamed", **metadata, "namespace": metadata.get("namespace") or "default"}
    group = subject["apiVersion"].rpartition("/")[0]
    mark = f"app:{group}/{subject['kind']}:{metadata['namespace']}/{metadata['name']}"
    annotations = metadata.get("annotations") or {}
    metadata["annotations"] = annotations | {"argocd.argoproj.io/tracking-id": mark}
    config: dict[str, Any] = {"resourceHealth": True}
    sources = [{"url": DEPLOY, "folder": "empty"}]
    if scripts:
        config["healthScripts"] = {"repoURL": SCRIPTS}
        sources.append({"url": SCRIPTS, "folder": str(scripts), "resolved": "2" * 40})
    spec = {
        "project": "default",
        "source": {"repoURL": DEPLOY, "path": "."},
        "destination": {"name": "in-cluster", "namespace": "default"},
    }
    return {
        "apiVersion": "wasmop.dev/v1alpha1",
        "kind": "Case",
        "parent": {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": "app", "namespace": "argocd"},
            "spec": spec,
        },
        "children": [
            {"object": subject | {"metadata": metadata}, "options": {"whenParentDeleted": "leave"}}
        ],
        "config": config,
        "sources": sources,
    }


def measure(title: str, cases: list[Case], scripts: Path | None) -> int:
    """Prints each case that differs, and gives the number of those that agree."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "empty").mkdir()
        (folder / "empty/README.md").touch()
        for index, case in enumerate(cases):
            text = yaml.dump(golden_case(case.subject, scripts), Dumper=yaml.CSafeDumper)
            (folder / f"{index}.yaml").write_text(text)
        command: list[str | Path] = [
            *(ROOT / "dist/wasmop", "test", "--update", folder),
            *("--config", ROOT / "registry-examples/application/reconciler.yaml"),
            *("--plugin", ROOT / "dist/plugins/application.wasm"),
            *("--tool", f"lua={ROOT}/dist/tools/lua.wasm"),
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        errors = dict(re.findall(r"^ERROR .*/(\d+)\.yaml\n +(.*)", done.stdout, re.MULTILINE))
        if done.returncode and not errors:
            raise SystemExit(done.stderr or done.stdout[-2000:])
        agreed = 0
        for index, case in enumerate(cases):
            status = read(folder / f"{index}.yaml").get("expect", {}).get("status", {})
            health = status.get("resources", [{}])[0].get("health", {})
            if status and health.get("status", "") == case.expected:
                agreed += 1
            else:
                found = errors.get(str(index)) or json.dumps(health or status.get("conditions"))
                print(f"  {case.name}: {case.expected}, but here {found[:200]}")
    print(f"{title}: {agreed} of {len(cases)} ({agreed / len(cases):.1%})", flush=True)
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    folder = parser.parse_args().checkout.resolve() / "resource_customizations"
    cases = find_cases(folder)
    known = [case for case in cases if any(fnmatch(case.name, f"{group}/*") for group in GROUPS)]
    if not known:
        raise SystemExit(f"{folder} has no health cases; give a checkout of Argo CD")
    by_rules = measure("By the rules, for their projects", known, None)
    measure("By Argo CD's scripts, for all kinds", cases, folder)
    if by_rules < 0.9 * len(known):
        raise SystemExit("The rules agree in less than 90% of the cases")


if __name__ == "__main__":
    main()
