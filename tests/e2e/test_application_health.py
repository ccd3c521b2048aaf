"""Application: health scripts, and results that the host refuses whole."""

import json

import pytest
import yaml

from applications import AUTOMATED, config_map, job, serve
from testbed import load, manifest, plugin, rule
from testbed.argo import cluster_secret
from testbed.paths import ROOT

SCRIPT = """
if obj.data.key == "loop" then while true do end end
if obj.data.key == "grow" then local text = "x" while true do text = text .. text end end
return {status = obj.data.key, message = "from " .. obj.metadata.name}
"""


@pytest.fixture(scope="module")
def argo(testbed):
    with serve(testbed, resourceHealth=True) as argo:
        yield argo


def test_a_script_is_followed_live_and_a_runaway_one_troubles_only_its_object(argo, api, namespace):
    objects = [config_map("a", "Suspended"), config_map("b", "loop"), config_map("c", "grow")]
    app = argo.app(namespace, *objects, syncPolicy=AUTOMATED).create()
    app.wait()
    data = {"resource.customizations.health.ConfigMap": SCRIPT}
    settings = api.apply(manifest("v1", "ConfigMap", "argocd-cm", argo.control_plane, data=data))
    try:
        a, b, c = (each["health"] for each in app.wait(health="Unknown")["resources"])
        assert a == {"status": "Suspended", "message": "from a"}
        assert (b["status"], c["status"]) == ("Unknown", "Unknown")
        assert "steps" in b["message"]
        assert "spec.tools.lua.limits.memory" in c["message"]
    finally:
        api.delete(settings)
    app.wait()


def test_a_reconciler_with_no_tool_and_no_grant_for_argocd_cm_syncs_and_warns(testbed, tmp_path):
    [example] = load(ROOT / "registry-examples/application/reconciler.yaml")
    del example["spec"]["tools"]
    example["spec"]["plugin"]["source"] = str(plugin("application"))
    named = ["argocd-tls-certs-cm", "settings"]
    example["spec"]["permissions"]["read"] = [
        rule("", "secrets"),
        rule("argoproj.io", "appprojects"),
        rule("", "configmaps", namespaces=["*"], resourceNames=named),
    ]
    [case] = load(ROOT / "plugins/application/cases/automated.yaml")
    expected = case.pop("expect")
    case["sources"][0]["folder"] = str(ROOT / "plugins/application/cases/repository")
    (tmp_path / "reconciler.yaml").write_text(json.dumps(example))
    (tmp_path / "cases").mkdir()
    live = config_map("settings", "old")
    live["metadata"]["namespace"] = "web"
    (tmp_path / "cases/case.yaml").write_text(yaml.safe_dump(case | {"objects": [live]}))
    testbed.wasmop("test", "--update", tmp_path)
    [found] = [each["expect"] for each in load(tmp_path / "cases/case.yaml")]
    assert len(found["objects"]) == len(expected["objects"]) == 1
    warnings = found["status"]["conditions"]
    assert {each["type"] for each in warnings} == {
        "HealthScriptWarning",
        "UnsupportedSettingWarning",
    }
    assert all("argocd-cm" in each["message"] for each in warnings)
    assert all("permissions.read" in each["message"] for each in warnings)


def test_hooks_with_one_generated_name_fail_and_the_fix_is_deployed(argo, namespace):
    hook = job("unnamed", hook="PreSync")
    del hook["metadata"]["name"]
    hook["metadata"]["generateName"] = "migrate-"
    app = argo.app(namespace, config_map("a"), syncPolicy=AUTOMATED).create()
    app.wait()
    files = {"app/one.yaml": json.dumps(hook), "app/two.yaml": json.dumps(hook)}
    app.push(config_map("a", "2"), files=files)
    app.wait_condition("SyncError", "generateName")
    app.wait(revision=app.push(files={"app/two.yaml": None}))


@pytest.mark.parametrize("where", ["here", "elsewhere"])
def test_a_result_that_the_host_refuses_whole_fails_the_sync(testbed, argo, api, where):
    cluster = testbed.cluster if where == "here" else testbed.remote
    namespace = cluster.namespace()
    hook = config_map("misshapen", hook="PostSync")
    hook["metadata"]["finalizers"] = "not a list"
    policy = AUTOMATED | {"retry": {"limit": 0}, "syncOptions": ["Validate=false"]}
    app = argo.app(namespace, config_map("a"), hook, syncPolicy=policy)
    if where == "elsewhere":
        api.apply(cluster_secret("elsewhere", argo.control_plane, cluster.admin))
        app.subject["spec"]["destination"] = {"name": "elsewhere", "namespace": namespace}
    app.create().wait(None, None, "Failed")
    app.wait_condition("SyncError", "metadata.finalizers")
