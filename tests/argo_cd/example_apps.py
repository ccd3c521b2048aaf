"""Syncs the applications of a checkout of argocd-example-apps, and prints how each ended.

Its own `apps` chart makes the others. The repository and the one chart that it depends on are
served from loopback, so their two addresses are all that is changed. `release-name` is a copy of
kustomized-helm with the patch syntax of Kustomize 5, under the name that its patch expects.
"""

import argparse
import re
from pathlib import Path

import yaml

from testbed import Json, Testbed, dig, eventually, manifest
from testbed.charts import ChartRepository
from testbed.git import HttpGitServer

ARGO = "argoproj.io/v1alpha1"
HERE = "https://kubernetes.default.svc"
HELM_TEMPLATE = {
    "file": "all.yaml",
    "releaseName": "$ARGOCD_APP_NAME",
    "namespace": "$ARGOCD_APP_NAMESPACE",
    "kubeVersion": "$KUBE_VERSION",
}


def files_in(folder: Path, prefix: str = "") -> dict[str, bytes]:
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    kept = [path for path in paths if ".git" not in path.parts]
    return {f"{prefix}{path}": (folder / path).read_bytes() for path in kept}


def rollouts() -> Json:
    """Stands for Argo Rollouts, which blue-green needs installed."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "argoproj.io",
        "names": {"kind": "Rollout", "plural": "rollouts"},
        "scope": "Namespaced",
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    name = "rollouts.argoproj.io"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def ending(application: Json) -> str | None:
    status = application.get("status", {})
    for condition in status.get("conditions", []):
        if condition["type"].endswith("Error"):
            return f"{condition['type']}: {condition['message']}"
    phase, sync = dig(status, "operationState", "phase"), dig(status, "sync", "status")
    if (phase, sync) == ("Succeeded", "Synced"):
        return f"Synced, {len(status['resources'])} objects, {status['health']['status']}"
    return None


def sync_all(testbed: Testbed, examples: Path, stable: Path) -> dict[str, str | None]:
    api, files = testbed.cluster.api, files_in(examples)
    with HttpGitServer(testbed.workspace.directory("git")) as git, ChartRepository() as charts:
        wordpress = files_in(stable / "wordpress") | files_in(stable / "mariadb", "charts/mariadb/")
        charts.add("wordpress", yaml.safe_load(wordpress["Chart.yaml"])["version"], wordpress)
        chart = "helm-dependency/Chart.yaml"
        files[chart] = re.sub(rb"(?<=repository: )\S+", charts.url.encode(), files[chart])
        files |= files_in(examples / "plugins/kustomized-helm", "plugins/mended/")
        mended = "plugins/mended/kustomization.yaml"
        files[mended] = files[mended].replace(b"- overlays/", b"- path: overlays/")
        repository = git.repository("examples")
        repository.commit(files)

        reconciler = testbed.registry.publish_example("application")
        reconciler["spec"]["permissions"] |= {
            "sources": [repository.url, f"{charts.url}*"],
            "clusters": [],
        }
        plugin = {"tool": "kustomize", "arguments": {"helmTemplate": HELM_TEMPLATE}}
        reconciler["spec"]["config"]["plugins"] = {"kustomized-helm": plugin}
        testbed.host(reconciler)
        api.apply(rollouts())
        source = {"repoURL": repository.url, "targetRevision": "main"}
        values = {"config": {"spec": {"source": source}}}
        spec = {
            "project": "default",
            "source": source | {"path": "apps", "helm": {"valuesObject": values}},
            "destination": {"server": HERE, "namespace": testbed.cluster.namespace("argocd")},
            "syncPolicy": {"automated": {}},
        }
        api.create(manifest(ARGO, "Application", "apps", "argocd", spec=spec))
        spec["source"] = source | {"path": "plugins/mended", "plugin": {"name": "kustomized-helm"}}
        api.create(manifest(ARGO, "Application", "release-name", "argocd", spec=spec))

        def endings() -> dict[str, str | None]:
            found = api.list(ARGO, "Application", "argocd")
            return {each["metadata"]["name"]: ending(each) for each in found}

        eventually(lambda: all(endings().values()), "an end of each sync", 400)
        return endings()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path, help="a checkout of argoproj/argocd-example-apps")
    parser.add_argument("charts", type=Path, help="a checkout of helm/charts")
    arguments = parser.parse_args()
    with Testbed() as testbed:
        results = sync_all(testbed, arguments.examples, arguments.charts / "stable")
    for name, result in results.items():
        print(f"{name.removeprefix('example.'):24} {result}")
