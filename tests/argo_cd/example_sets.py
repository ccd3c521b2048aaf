"""Counts the ApplicationSets in an Argo CD checkout's examples that make their Applications.

Every URL in them is changed to a server on loopback, and they get the projects, clusters and
repositories that they name. The Applications are not synced.
"""

import argparse
import json
import re
from pathlib import Path

import yaml

from testbed import Api, Json, Testbed, condition, load, manifest, rule
from testbed.argo import argo_secret
from testbed.forges import GitHub, GitLab, Project, Pull
from testbed.git import HttpGitServer, files_in
from testbed.host import READY_TIMEOUT

ARGO = "argoproj.io/v1alpha1"
OCM = "cluster.open-cluster-management.io"
EXAMPLES = "applicationset/examples"
PROJECTS = ["my-project", "project", "project2", "dev", "preprod", "prod"]
CLUSTERS = {"cluster-01": "1.2.3.4", "cluster-02": "2.4.6.8", "cluster-03": "9.8.7.6"}
OTHER_URL = re.compile(r"https?://(?!127\.0\.0\.1|kubernetes\.default\.svc)([^\s'\"]+)")


def prepare(api: Api, examples: Path, clusters_url: str) -> None:
    for name, address in CLUSTERS.items():
        secret = argo_secret(
            "cluster", name, "argocd", name=name, server=f"{clusters_url}/{address}"
        )
        secret["metadata"]["labels"]["environment"] = "dev"
        api.apply(secret)
    api.apply(manifest("v1", "Secret", "github-token", "argocd", stringData={"token": "a-token"}))
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": OCM,
        "scope": "Namespaced",
        "names": {"kind": "PlacementDecision", "plural": "placementdecisions"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    api.apply(manifest(*kind, f"placementdecisions.{OCM}", spec=spec))
    for file in ("configMap.yaml", "placementdecision.yaml"):
        for each in load(examples / "clusterDecisionResource" / file):
            each["metadata"]["namespace"] = "argocd"
            api.apply(each)


def deployments(cluster: Json) -> dict[str, str]:
    """The repository that the design documents describe in their comments."""
    listed = [{"cluster": cluster, "appVersions": {"guestbook": "v1"}}]
    return {
        "add-ons/grafana/README.md": "",
        "cluster-config/dev/config.json": json.dumps({"cluster": cluster}),
        "config/clusters.json": json.dumps(listed),
    }


def failure(api: Api, appset: Json) -> str | None:
    """Applies a set, and removes it again."""

    def has_settled(live: Json) -> bool:
        return bool(live["status"]["health"]["status"] != "Progressing")

    api.wait(api.apply(appset), has_settled, READY_TIMEOUT)
    live = api.refresh(appset)
    api.delete(appset, propagation="Orphan")
    api.wait_gone(appset)
    for application in api.list(ARGO, "Application", "argocd"):
        api.patch(application, {"metadata": {"finalizers": None}})
        api.delete(application)
    error = condition(live, "ErrorOccurred")
    if error["status"] == "True":
        return str(error["message"])
    return None if live["status"]["resourcesCount"] else "it makes no Application"


def run(
    testbed: Testbed, examples: Path, git: HttpGitServer, github: GitHub, gitlab: GitLab
) -> None:
    api, clusters_url = testbed.cluster.api, f"{github.url}/clusters"
    argo_cd, other = git.repository("argo-cd"), git.repository("other")
    argo_cd.commit(files_in(examples, EXAMPLES))
    other.commit(deployments({"name": "dev", "address": f"{clusters_url}/1.2.3.4"}))
    main: dict[str, list[str]] = {"main": []}
    github.projects["myrepo"] = Project(main, {1: Pull("fix", ("preview",))})
    github.projects["argocd-example-apps"] = gitlab.projects["test-app"] = Project(main)
    known = {"github.com/argoproj/argo-cd.git": argo_cd.url, "git.example.com/": github.url}
    known |= {"gitlab.com": gitlab.url} | {it: f"{clusters_url}/{it}" for it in CLUSTERS.values()}

    testbed.cluster.namespace("argocd")
    applications, sets = map(testbed.registry.publish_example, ["application", "applicationset"])
    # It is here for its CRDs.
    applications["spec"]["for"]["namespaces"] = [testbed.cluster.namespace()]
    grants = sets["spec"]["permissions"]
    grants |= {"sources": [argo_cd.url, other.url], "http": [f"{github.url}/*", f"{gitlab.url}/*"]}
    grants["read"] += [rule(OCM, "placementdecisions"), rule("", "configmaps")]
    prepare(api, examples, clusters_url)
    testbed.host(applications, sets)
    for name in PROJECTS:
        api.apply(manifest(ARGO, "AppProject", name, "argocd", spec={}))

    files = [
        it for it in sorted(examples.rglob("*.yaml")) if "kind: ApplicationSet" in it.read_text()
    ]
    served = 0
    for file in files:
        text = OTHER_URL.sub(lambda found: known.get(found[1], other.url), file.read_text())
        appset = yaml.safe_load(text)
        appset["metadata"]["namespace"] = "argocd"
        for generator in appset["spec"]["generators"]:
            generator.get("scmProvider", {}).get("github", {})["api"] = github.url
        why = failure(api, appset)
        served += why is None
        print(f"{file.relative_to(examples)}: {why or 'ok'}", flush=True)
    print(f"{served} of {len(files)} make their Applications")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    examples = parser.parse_args().checkout / EXAMPLES
    with (
        Testbed() as testbed,
        HttpGitServer(testbed.workspace.directory("git")) as git,
        GitHub() as github,
        GitLab() as gitlab,
    ):
        run(testbed, examples, git, github, gitlab)


if __name__ == "__main__":
    main()
