"""Application: the move from Argo CD, and what its users' repositories hold."""

import json

import yaml

from applications import ARGO, AUTOMATED, CASCADE, config_map, deployment, serve, synced_by_argo_cd
from testbed import load, manifest, unique
from testbed.argo import argo_secret
from testbed.charts import ChartRepository, package
from testbed.distribution import USER, Distribution
from testbed.tools import write_tree

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
CHART = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
TEMPLATE = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  values: {{ toJson .Values | quote }}
  namespace: {{ .Release.Namespace }}
"""


def test_the_move_is_previewed_and_leaves_argo_cd_stopped(testbed, api, namespace):
    with serve(testbed) as argo:
        [reconciler] = load(argo.host.config)
        argo.host.stop()
        ignored = "resource.customizations.ignoreDifferences.apps_Deployment"
        argo.configure("argocd-cm", {ignored: "jsonPointers: [/spec/replicas]"})
        web, controller = deployment("web"), deployment("argocd-applicationset-controller")
        scaled = argo.app(namespace, web, syncPolicy=AUTOMATED).create()
        scaled_web = api.patch(synced_by_argo_cd(scaled, web), {"spec": {"replicas": 20}})
        changed = argo.app(namespace, config_map("a", "new"), syncPolicy=AUTOMATED).create()
        synced_by_argo_cd(changed, config_map("a", "old"))
        refused = argo.app(namespace, source={"plugin": {"name": "vault"}}).create()
        itself = argo.app(argo.control_plane, controller, syncPolicy=AUTOMATED).create()
        stopped = api.patch(synced_by_argo_cd(itself, controller), {"spec": {"replicas": 0}})

        name = reconciler["metadata"]["name"]
        command = ["diff", name, "--config", argo.host.config]
        shown = testbed.wasmop(*command, access=testbed.cluster.admin, check=False).stdout
        assert "/data/key\n    -old\n    +new" in shown
        assert refused.name in shown and "config.plugins" in shown
        assert "/spec/replicas" not in shown

        argo.host.start()
        changed.wait()
        scaled.wait(health=None, phase=None)
        assert api.refresh(scaled_web)["spec"]["replicas"] == 20
        argo.configure("argocd-cm", {})
        api.wait(scaled_web, lambda live: live["spec"]["replicas"] == 1)
        itself.push(deployment(controller["metadata"]["name"], "web:2"))
        live = api.wait(stopped, lambda live: "web:2" in json.dumps(live["spec"]))
        assert live["spec"]["replicas"] == 0


def test_kustomize_renders_charts_and_files_by_url_as_the_program_does(
    argo, testbed, namespace, tmp_path
):
    argo.configure("argocd-cm", {"kustomize.buildOptions": "--enable-helm"})
    with ChartRepository() as server:
        defaults = "a: default\nb: default\nc: default\n"
        server.add("web", "1.0.0", {"templates/a.yaml": TEMPLATE, "values.yaml": defaults})
        server.files["/org/repo/v1/install.yaml"] = json.dumps(config_map("fetched")).encode()
        server.files["/patch"] = json.dumps(config_map("fetched", "patched")).encode()
        remote = {"name": "web", "repo": server.url, "version": "1.0.0"}
        inline = {"valuesFile": "own.yaml", "valuesInline": {"a": "inline", "d": "yes"}}
        charts = [
            {**remote, **inline, "releaseName": "one", "additionalValuesFiles": ["more.yaml"]},
            {**remote, **inline, "releaseName": "two", "valuesMerge": "merge"},
            {"name": "web", "releaseName": "local", "namespace": "elsewhere"},
        ]
        root = {
            "namespace": namespace,
            "namePrefix": "x-",
            "resources": ["base", f"{server.url}/org/repo/v1/install.yaml"],
            "patches": [{"path": f"{server.url}/patch"}],
        }
        files = {
            "app/kustomization.yaml": json.dumps(root),
            "app/base/kustomization.yaml": json.dumps({"helmCharts": charts}),
            "app/base/own.yaml": "a: own\nb: own",
            "app/base/more.yaml": "b: more",
            "app/base/charts/web/Chart.yaml": CHART,
            "app/base/charts/web/templates/a.yaml": TEMPLATE,
            "app/base/charts/web/values.yaml": "local: true",
        }
        folder = write_tree(tmp_path, files) / "app"
        built = testbed.workspace.run("kustomize", "build", "--enable-helm", cwd=folder).stdout
        app = argo.app(namespace, syncPolicy=AUTOMATED)
        app.repository.commit(files)
        assert len(app.create().wait()["resources"]) == 4
        for expected in yaml.safe_load_all(built):
            assert app.live(expected)["data"] == expected["data"]
            assert set(app.live(expected)["metadata"]["annotations"]).isdisjoint(
                {
                    "config.kubernetes.io/helm-generated",
                    "internal.config.kubernetes.io/helm-generated",
                }
            )

        server.files["/patch"] = json.dumps(config_map("fetched", "again")).encode()
        app.refresh()
        app.api.wait(app.deployed(config_map("x-fetched")), lambda it: it["data"]["key"] == "again")
        del server.files["/patch"]
        app.refresh()
        app.wait_condition("ComparisonError", f"{server.url}/patch")
    app.api.delete(app.subject)


def test_a_git_lfs_pointer_is_an_error_in_every_tool(argo, namespace):
    chart = {"app/Chart.yaml": CHART, "app/templates/a.yaml": TEMPLATE}
    generator = "configMapGenerator: [{name: a, files: [big.bin]}]"
    for files, pointer, source in [
        (chart, "app/files/big.bin", {}),
        (chart, "prod.yaml", {"helm": {"valueFiles": ["/prod.yaml"]}}),
        ({"app/kustomization.yaml": generator}, "app/big.bin", {}),
    ]:
        app = argo.app(namespace, source=source)
        app.repository.commit({**files, pointer: POINTER})
        app.create().wait_condition("ComparisonError", pointer, "Git LFS")
        app.api.delete(app.subject)


def test_a_chart_is_rendered_from_its_own_oci_url(argo, testbed, api, namespace, tmp_path):
    archive = tmp_path / "web-1.2.3.tgz"
    archive.write_bytes(package("web", "1.2.3", {"templates/a.yaml": TEMPLATE}))
    with Distribution(testbed.workspace, "basic") as registry:
        place = f"oci://{registry.address}/charts"
        login = {"username": USER, "password": registry.password}
        flags = [f"--ca-file={registry.ca}", *(f"--{key}={value}" for key, value in login.items())]
        testbed.workspace.run("helm", "push", *flags, archive, place)
        argo.configure("argocd-tls-certs-cm", {"127.0.0.1": registry.ca.read_text()})
        api.apply(argo_secret("repository", unique("oci"), argo.control_plane, url=place, **login))
        source = {"repoURL": f"{place}/web", "path": ".", "targetRevision": "1.2.3"}
        app = argo.app(namespace, source=source, syncPolicy=AUTOMATED).create()
        assert app.wait()["sourceType"] == "Helm"
    assert app.live(config_map(app.name))
    api.delete(app.subject)


def test_a_project_warns_of_orphans_and_goes_once_it_is_unused(argo, testbed, api, namespace):
    example = testbed.registry.publish_example("appproject")
    example["metadata"]["name"] = unique("appproject")
    example["spec"]["for"]["namespaces"] = [argo.control_plane]
    testbed.host(example)
    spec = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "orphanedResources": {"warn": True},
    }
    held = {"finalizers": [CASCADE]}
    project = manifest(ARGO, "AppProject", "team", argo.control_plane, metadata=held, spec=spec)
    unused = manifest(ARGO, "AppProject", "unused", argo.control_plane, metadata=held, spec=spec)
    api.create(project)
    app = argo.app(namespace, config_map("a"), project="team", syncPolicy=AUTOMATED).create()
    api.create(manifest("v1", "ConfigMap", "stray", namespace))
    app.wait_condition("OrphanedResourceWarning", "has 1 orphaned")

    api.delete(project)
    api.delete(api.create(unused))
    api.wait_gone(unused)
    assert api.refresh(project)
    api.delete(app.subject)
    api.wait_gone(project)


def test_a_plugin_may_template_a_chart_into_the_file_that_its_kustomization_reads(
    testbed, namespace
):
    template = {"file": "all.yaml", "releaseName": "$ARGOCD_APP_NAME", "valueFiles": ["prod.yaml"]}
    plugins = {"both": {"tool": "kustomize", "arguments": {"helmTemplate": template}}}
    files = {
        "app/Chart.yaml": CHART,
        "app/templates/a.yaml": json.dumps(config_map("{{ .Release.Name }}", "{{ .Values.a }}")),
        "app/prod.yaml": "a: prod",
        "app/kustomization.yaml": "{namePrefix: x-, resources: [./all.yaml]}",
    }
    with serve(testbed, plugins=plugins) as argo:
        app = argo.app(namespace, source={"plugin": {"name": "both"}}, syncPolicy=AUTOMATED)
        app.repository.commit(files)
        app.create().wait()
        assert app.live(config_map(f"x-{app.name}"))["data"] == {"key": "prod"}
