"""Runs the same roles through ansible-playbook and through wasmop, and compares their objects."""

import argparse
import difflib
import sys
from pathlib import Path

import yaml

from testbed import ROOT, Cluster, Testbed
from testbed.ansible import PLAYBOOK, Project, succeeded

PROJECTS = [ROOT / "tests/e2e/ansible_operator/memcached", ROOT / "tests/ansible/gallery"]
KINDS = [
    *(("v1", kind) for kind in ("ConfigMap", "Secret", "Service", "ServiceAccount")),
    *(("apps/v1", kind) for kind in ("Deployment", "StatefulSet")),
    ("batch/v1", "CronJob"),
]


def objects(cluster: Cluster, namespace: str) -> list[str]:
    """As lines of YAML, without what the API server chooses and without wasmop's marks."""
    found = []
    for api_version, kind in KINDS:
        for each in cluster.api.list(api_version, kind, namespace):
            metadata = {"name": each["metadata"]["name"]}
            for field in ("labels", "annotations"):
                marks = each["metadata"].get(field, {}).items()
                metadata[field] = {key: text for key, text in marks if "wasmop.dev/" not in key}
            for chosen in ("clusterIP", "clusterIPs"):
                each.get("spec", {}).pop(chosen, None)
            found.append(each | {"kind": kind, "metadata": metadata})
    assert found, f"the role made nothing in {namespace}"
    return yaml.safe_dump_all(found).replace(namespace, "NAMESPACE").splitlines()


def compare(testbed: Testbed, cluster: Cluster, project: Project) -> int:
    host = testbed.host(project.reconciler(), access=cluster.operator)
    different = 0
    for index, spec in enumerate(project.samples()):
        theirs, ours = cluster.namespace(), cluster.namespace()
        parent = cluster.api.apply(project.parent("sample", ours, spec))
        project.play(cluster, project.parent("sample", theirs, spec))
        cluster.api.wait(parent, succeeded)
        sides = objects(cluster, theirs), objects(cluster, ours)
        difference = list(difflib.unified_diff(*sides, "ansible-playbook", "wasmop", lineterm=""))
        print("\n".join(difference) or f"{parent['kind']} {index}: {len(sides[0])} lines agree")
        different += bool(difference)
    host.stop()
    return different


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", type=Path, default=PROJECTS)
    parser.add_argument(
        "--playbook", type=Path, default=PLAYBOOK, help="the ansible-playbook to run"
    )
    flags = parser.parse_args()
    with Testbed() as testbed:
        cluster = testbed.new_cluster()
        projects = [Project(testbed, folder, flags.playbook) for folder in flags.projects]
        return min(1, sum(compare(testbed, cluster, project) for project in projects))


if __name__ == "__main__":
    sys.exit(main())
