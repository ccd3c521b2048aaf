"""A generator that comes to find nothing is no wish to delete every Application."""

import json
import shlex

from applications import ARGO, config_map
from testbed import condition, manifest, unique
from testbed.git import HttpGitServer

REFRESH = {"metadata": {"annotations": {"argocd.argoproj.io/application-set-refresh": "true"}}}


def test_a_renamed_folder_deletes_no_application_until_that_is_approved(
    testbed, cluster, api, namespace, tmp_path
):
    examples = [testbed.registry.publish_example(n) for n in ["application", "applicationset"]]
    for example in examples:
        example["metadata"]["name"] = unique(example["metadata"]["name"])
        example["spec"]["config"] = {"controlPlaneNamespace": namespace}
        example["spec"]["for"]["namespaces"] = [namespace]
    for grant in examples[1]["spec"]["permissions"]["read"][1:]:
        grant["namespaces"] = [namespace]
    host = testbed.host(*examples)

    def names():
        return [each["metadata"]["name"] for each in api.list(ARGO, "Application", namespace)]

    def commit(files):
        repository.commit(files)
        api.patch(appset, REFRESH)

    with HttpGitServer(tmp_path) as git:
        repository, text = git.repository("deploy"), json.dumps(config_map("a"))
        repository.commit({f"apps/{name}/a.yaml": text for name in "abc"})
        application = {
            "project": "default",
            "source": {"repoURL": repository.url, "path": "{{path}}"},
            "destination": {"name": "in-cluster", "namespace": namespace},
        }
        spec = {
            "generators": [
                {"git": {"repoURL": repository.url, "directories": [{"path": "apps/*"}]}}
            ],
            "template": {"metadata": {"name": "{{path.basename}}"}, "spec": application},
        }
        appset = api.create(manifest(ARGO, "ApplicationSet", "shop", namespace, spec=spec))
        api.wait(appset, lambda _: names() == ["a", "b", "c"])
        commit({"apps/c/a.yaml": None})
        api.wait(appset, lambda _: names() == ["a", "b"])

        commit({"apps/a/a.yaml": None, "apps/b/a.yaml": None, "services/a/a.yaml": text})
        api.wait(appset, lambda live: not names() or "kubectl" in json.dumps(live["status"]))
        host.restart()
        host.wait_log("reconciled", parent=f"{namespace}/shop")
        assert names() == ["a", "b"]

        message = condition(api.refresh(appset), "ErrorOccurred")["message"]
        assert "spec.generators[0].git" in message and "a, b" in message
        cluster.kubectl(*shlex.split(message.partition("kubectl ")[2]))
        api.wait(appset, lambda _: not names())
