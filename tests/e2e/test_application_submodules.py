"""Application: submodules, and a repository Secret that names a GitHub App and a proxy."""

import json

from applications import AUTOMATED, config_map
from testbed.argo import argo_secret
from testbed.forward_proxy import ForwardProxy
from testbed.git import HttpGitServer, Submodule, gitmodules
from testbed.github_app import APP_ID, GitHubAppServer, private_key

A, B = config_map("a"), config_map("b")


def test_a_submodule_that_cannot_be_read_stops_only_what_needs_it(argo, namespace, tmp_path):
    with HttpGitServer(tmp_path) as server:
        lib = server.repository()
        first = lib.commit({"b.yaml": json.dumps(B)})
        source = {"directory": {"recurse": True}}
        app = argo.app(namespace, A, source=source, syncPolicy=AUTOMATED)
        urls = gitmodules({"app/lib": lib.url, "unused": f"{server.url}/absent.git"})
        app.repository.commit({"app/lib": Submodule(first), "unused": Submodule(first), **urls})
        app.create().wait()
        uid = app.live(B)["metadata"]["uid"]

        second = lib.commit({"b.yaml": json.dumps(config_map("b", "2"))})
        server.stop()
        app.push(files={"app/lib": Submodule(second)})
        app.wait_condition("ComparisonError", 'submodule "app/lib"', "cannot reach")
        # Helm would pass over a values file that it cannot see.
        helm = {"valueFiles": ["../app/lib/values.yaml"], "ignoreMissingValueFiles": True}
        chart = {"chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n"}
        app.patch({"spec": {"source": {"path": "chart", "directory": None, "helm": helm}}})
        app.wait_condition("ComparisonError", 'path "chart"', "does not exist")
        app.push(files=chart)
        app.wait_condition("ComparisonError", 'submodule "app/lib"')

        server.start()
        app.patch({"spec": {"source": {"path": "app", "helm": None, **source}}})
        app.api.wait(app.deployed(B), lambda live: app.refresh() or live["data"] == {"key": "2"})
        assert app.live(B)["metadata"]["uid"] == uid


def test_no_submodule_is_read_if_argo_cd_was_told_so(argo, api, namespace):
    argo.configure("argocd-cmd-params-cm", {"reposerver.enable.git.submodule": "false"})
    lib = argo.git.repository(f"{namespace}-lib")
    pinned = Submodule(lib.commit({"b.yaml": json.dumps(B)}))
    app = argo.app(namespace, A, source={"directory": {"recurse": True}}, syncPolicy=AUTOMATED)
    app.repository.commit({"app/lib": pinned, **gitmodules({"app/lib": lib.url})})
    assert [each["name"] for each in app.create().wait()["resources"]] == ["a"]
    argo.configure("argocd-cmd-params-cm", {})
    api.wait(app.deployed(B))


def test_a_template_logs_in_as_a_github_app_through_a_proxy(argo, api, namespace, tmp_path):
    with GitHubAppServer(tmp_path) as github, ForwardProxy() as proxy:
        lib, private = github.repository("example/lib"), github.repository("example/app")
        base = lib.commit({"a.yaml": json.dumps(A), "kustomization.yaml": "resources: [a.yaml]"})
        files = {"lib": Submodule(base), "app/kustomization.yaml": "resources: [../lib]"}
        urls = gitmodules({"lib": "../lib.git", "app/unused": "../absent.git"})
        private.commit({**files, **urls, "app/unused": Submodule(base)})
        app = argo.app(namespace, source={"repoURL": private.url}, syncPolicy=AUTOMATED)
        login = {
            "url": f"{github.url}/example",
            "githubAppID": APP_ID,
            "githubAppPrivateKey": private_key(),
            "githubAppEnterpriseBaseUrl": github.api_url,
            "proxy": proxy.url(),
        }
        api.apply(argo_secret("repo-creds", app.name, argo.control_plane, **login))
        status = app.create().wait()
        [token] = github.tokens
        assert app.live(A) and len(proxy.ports) == len(github.requests)
        assert token not in json.dumps(status) + argo.host.output()
        api.delete(app.subject)
