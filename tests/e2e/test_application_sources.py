"""Application: git, Kustomize and Helm sources, good and bad."""

import json

import pytest
import yaml

from applications import AUTOMATED, config_map, serve
from testbed import consistently, manifest, unique
from testbed.argo import argo_secret
from testbed.charts import ChartRepository, package
from testbed.distribution import USER, Distribution
from testbed.git import HttpGitServer, Link, SshGitServer, Submodule

SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}}
data:
  values: {{ toJson .Values | quote }}
  release: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Chart.Version }}
  cluster: {{ .Capabilities.KubeVersion.Version }}
  argo: {{ .Capabilities.APIVersions.Has "argoproj.io/v1alpha1/Application" | quote }}
"""
CHART = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
WEB = config_map("web")


def test_polling_follows_a_range_of_tags(testbed, namespace):
    with serve(testbed, pollSeconds=1) as polling:
        source = {"targetRevision": "1.*", "tagPrefix": "web/"}
        app = polling.app(namespace, config_map("a"), source=source, syncPolicy=AUTOMATED)
        app.repository.tag("web/1.0.0")
        app.create().wait()
        wanted = app.repository.commit({"app/a.yaml": json.dumps(config_map("a", "2"))})
        app.repository.commit({"app/a.yaml": json.dumps(config_map("a", "3"))})
        app.repository.tag("web/2.0.0")
        app.repository.tag("web/1.1.0", wanted)
        app.wait(revision=wanted)
        assert app.live(config_map("a"))["data"] == {"key": "2"}


@pytest.mark.parametrize("secret_type", ["repository", "repo-creds"])
def test_a_private_repository_syncs_once_its_secret_exists(
    argo, api, namespace, tmp_path, secret_type
):
    password = unique("password")
    with HttpGitServer(tmp_path, users={"ann": password}) as server:
        private = server.repository()
        private.commit({"app/a.yaml": json.dumps(config_map("a"))})
        app = argo.app(namespace, source={"repoURL": private.url}, syncPolicy=AUTOMATED).create()
        app.wait_condition("ComparisonError", private.url)
        url = private.url if secret_type == "repository" else server.url
        login = {"url": url, "username": "ann", "password": password}
        api.apply(argo_secret(secret_type, app.name, argo.control_plane, **login))
        assert password not in json.dumps(app.wait()) + argo.host.output()


def test_ssh_needs_a_known_host_and_a_key(argo, api, namespace, tmp_path):
    with SshGitServer(tmp_path) as server:
        private = server.repository()
        private.commit({"app/a.yaml": json.dumps(config_map("a"))})
        login = {"url": private.url, "sshPrivateKey": server.authorize()}
        api.apply(argo_secret("repository", unique("ssh"), argo.control_plane, **login))
        app = argo.app(namespace, source={"repoURL": private.url}, syncPolicy=AUTOMATED).create()
        app.wait_condition("ComparisonError", "host key")
        argo.configure("argocd-ssh-known-hosts-cm", {"ssh_known_hosts": server.known_hosts})
        app.wait()
        api.delete(app.subject)


def test_bad_input_gives_a_condition_and_prunes_nothing(argo, namespace):
    both = [config_map("a"), config_map("b")]
    policy = {"automated": {"prune": True, "allowEmpty": True}}
    app = argo.app(namespace, *both, syncPolicy=policy).create()
    app.wait()
    uids = [app.live(each)["metadata"]["uid"] for each in both]

    def expect(*parts):
        assert app.wait_condition("ComparisonError", *parts)["sync"]["status"] == "Unknown"

    argo.git.stop()
    try:
        app.refresh()
        expect(app.repository.url)
    finally:
        argo.git.start()
    app.wait()
    app.patch({"spec": {"source": {"targetRevision": "no-such-branch"}}})
    expect("no-such-branch")
    app.patch({"spec": {"source": {"targetRevision": None, "path": "no/such/path"}}})
    expect("no/such/path")
    app.patch({"spec": {"source": {"path": "app"}}})
    app.push(files={"app/b.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b: c\n"})
    expect("app/b.yaml", "line 4")
    app.patch({"spec": {"source": {"directory": {"recurse": True}}}})
    app.push(files={"app/vendor": Submodule("1" * 40)})
    expect("vendor", "submodule")
    app.patch({"spec": {"source": {"directory": None}}})
    app.push(files={"app/vendor": None, "app/b.yaml": Link("../../outside.yaml")})
    expect("app/b.yaml", "leaves the repository")
    app.push(files={"app/kustomization.yaml": "resources: [a.yaml, b.yaml]"})
    expect("kustomize", "b.yaml")
    app.push(files={"app/b.yaml": None, "app/kustomization.yaml": "resources: [absent.yaml]"})
    expect("kustomize", "absent.yaml")
    broken = {"app/Chart.yaml": CHART, "app/templates/a.yaml": '{{ fail "a chart that fails" }}'}
    app.push(files={"app/kustomization.yaml": None, **broken})
    expect("helm", "a chart that fails")
    app.patch({"spec": {"source": {"plugin": {"name": "vault"}}}})
    app.wait_condition("InvalidSpecError", "spec.source.plugin is not supported")
    assert [app.live(each)["metadata"]["uid"] for each in both] == uids


def test_kustomize_takes_options_and_remote_bases(argo, namespace):
    base = argo.git.repository(unique("base"))
    base.commit(
        {"a.yaml": json.dumps(config_map("a")), "kustomization.yaml": "resources: [a.yaml]"}
    )
    options = {"namePrefix": "x-", "commonLabels": {"owner": "$ARGOCD_APP_NAME"}}
    app = argo.app(namespace, source={"kustomize": options}, syncPolicy=AUTOMATED)
    app.repository.commit({"app/kustomization.yaml": f"resources: ['{base.url}?ref=main']"})
    app.create().wait()
    assert app.live(config_map("x-a"))["metadata"]["labels"]["owner"] == app.name

    app.patch({"spec": {"source": {"kustomize": {"turbo": True}}}})
    app.wait_condition("ComparisonError", "turbo")
    app.patch({"spec": {"source": {"kustomize": None, "directory": {"recurse": True}}}})
    app.wait_condition("KustomizationWarning", "built with Kustomize")
    app.api.wait(app.deployed(config_map("a")))


def test_a_chart_in_git_gets_its_dependencies_values_hooks_and_cluster(argo, api, namespace):
    with ChartRepository() as charts:
        charts.add("cache", "2.1.0", {"templates/a.yaml": SETTINGS})
        needs = [{"name": "cache", "version": "^2", "repository": charts.url}]
        hook = config_map("hook")
        hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
        helm = {
            "releaseName": "shop",
            "valueFiles": ["own.yaml", "$settings/prod.yaml"],
            "valuesObject": {"inline": 1, "removed": None},
            "parameters": [{"name": "set", "value": "1", "forceString": True}],
        }
        settings = argo.git.repository(unique("settings"))
        settings.commit({"prod.yaml": "file: prod\ninline: 0"})
        app = argo.app(namespace, syncPolicy=AUTOMATED)
        app.subject["spec"]["sources"] = [
            app.subject["spec"].pop("source") | {"helm": helm},
            {"repoURL": settings.url, "ref": "settings"},
        ]
        files = {
            "Chart.yaml": f"{CHART}dependencies: {json.dumps(needs)}",
            "values.yaml": "removed: 1",
            "own.yaml": "file: own\nown: 1",
            "templates/a.yaml": SETTINGS,
            "templates/hook.yaml": json.dumps(hook, indent=1),
        }
        app.repository.commit({f"app/{path}": text for path, text in files.items()})
        status = app.create().wait()

    data = app.live(WEB)["data"]
    values = {"cache": {"global": {}}, "file": "prod", "inline": 1, "own": 1, "set": "1"}
    assert json.loads(data.pop("values")) == values
    version = api.request("GET", "/version")["gitVersion"].split("-")[0].split("+")[0]
    assert data == {"release": f"shop {namespace} 1.0.0", "cluster": version, "argo": "true"}
    assert app.live(config_map("cache"))["data"]["release"] == f"shop {namespace} 2.1.0"
    assert status["operationState"]["syncResult"]["resources"][0]["hookType"] == "PreSync"
    api.delete(app.subject)


def test_a_private_chart_repository_is_followed_by_version_range(argo, api, namespace):
    with ChartRepository(users={"ann": "a password"}) as charts:
        for version in ["1.0.0", "2.0.0"]:
            charts.add("web", version, {"templates/a.yaml": SETTINGS})
        login = {"url": charts.url, "type": "helm", "username": "ann", "password": "a password"}
        api.apply(argo_secret("repository", unique("charts"), argo.control_plane, **login))
        source = {"repoURL": charts.url, "chart": "web", "targetRevision": "1.x", "path": ""}
        source["helm"] = {"values": "a: 1"}
        app = argo.app(namespace, source=source, syncPolicy=AUTOMATED).create()
        app.wait(revision="1.0.0")
        charts.add("web", "1.1.0", {"templates/a.yaml": SETTINGS})
        app.refresh()
        assert app.wait(revision="1.1.0")["sourceType"] == "Helm"
    data = app.live(WEB)["data"]
    assert (data["release"], data["values"]) == (f"{app.name} {namespace} 1.1.0", '{"a":1}')


def test_a_chart_in_a_private_registry_brings_its_crds(argo, testbed, namespace, group, tmp_path):
    schema = {"openAPIV3Schema": {"type": "object"}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    names = {"kind": "Gadget", "plural": "gadgets"}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"gadgets.{group}"},
        "spec": {"group": group, "names": names, "scope": "Cluster", "versions": [version]},
    }
    archive = tmp_path / "web-1.2.3.tgz"
    archive.write_bytes(
        package("web", "1.2.3", {"templates/a.yaml": SETTINGS, "crds/a.yaml": json.dumps(crd)})
    )
    with Distribution(testbed.workspace, "basic") as registry:
        place = f"{registry.address}/charts"
        login = {"username": USER, "password": registry.password}
        flags = [f"--ca-file={registry.ca}", *(f"--{key}={value}" for key, value in login.items())]
        testbed.workspace.run("helm", "push", *flags, archive, f"oci://{place}")
        argo.configure("argocd-tls-certs-cm", {"127.0.0.1": registry.ca.read_text()})
        login |= {"url": place, "type": "helm", "enableOCI": "true"}
        testbed.cluster.api.apply(
            argo_secret("repository", unique("oci"), argo.control_plane, **login)
        )
        source = {"repoURL": place, "chart": "web", "targetRevision": "^1", "path": ""}
        app = argo.app(namespace, source=source, syncPolicy=AUTOMATED).create()
        status = app.wait(revision="1.2.3")
    assert [each["name"] for each in status["resources"]] == ["web", f"gadgets.{group}"]
    app.api.delete(app.subject)


def test_a_chart_with_random_values_settles_and_stays_so_after_a_restart(argo, api, namespace):
    app = argo.app(namespace, syncPolicy=AUTOMATED)
    random = config_map("web", "{{ randAlphaNum 20 }}-{{ .Values.suffix }}")
    app.repository.commit({"app/Chart.yaml": CHART, "app/templates/a.yaml": json.dumps(random)})
    operation = app.create().wait()["operationState"]
    generated = app.live(WEB)["data"]

    argo.host.restart()
    argo.host.wait_log("reconciled", parent=f"{argo.control_plane}/{app.name}")
    consistently(lambda: app.status()["operationState"] == operation, seconds=1)
    assert (app.wait()["operationState"], app.live(WEB)["data"]) == (operation, generated)

    app.patch({"spec": {"source": {"helm": {"valuesObject": {"suffix": "new"}}}}})
    api.wait(app.deployed(WEB), lambda live: live["data"]["key"].endswith("-new"))
    api.patch(app.deployed(WEB), {"data": {"key": "by hand"}})
    api.wait(app.deployed(WEB), lambda live: live["data"]["key"].endswith("-new"))
    assert len(app.wait()["history"]) == 2


def test_render_gives_a_cluster_scoped_object_no_namespace(argo, testbed):
    role = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")
    app = argo.app("web", role, syncPolicy=AUTOMATED)
    app.subject["operation"] = {"sync": {}}
    command = ["render", "--config", argo.host.config, "-f", "-"]
    shown = testbed.wasmop(*command, stdin=json.dumps(app.subject))
    assert "some objects are not valid" not in shown.stderr
    assert yaml.safe_load(shown.stdout)["metadata"].get("namespace") is None
