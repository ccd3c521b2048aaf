"""A preview of a takeover shows every deletion that the first sync would make."""

import pytest

import previews
from applications import AUTOMATED, Argo, config_map, job, synced_by_argo_cd
from testbed.git import HttpGitServer


@pytest.mark.parametrize(
    ("hooks", "options"), [([job("migrate", hook="PreSync")], []), ([], ["PruneLast=true"])]
)
def test_a_prune_behind_a_hook_or_a_wave_is_shown(
    testbed, cluster, tmp_path, name, namespace, hooks, options
):
    control_plane = cluster.namespace()
    mapping = testbed.registry.publish_example("application")
    mapping["metadata"]["name"] = name
    mapping["spec"]["config"] = {"controlPlaneNamespace": control_plane}
    mapping["spec"]["for"]["namespaces"] = [control_plane]
    host = testbed.host(mapping)
    host.stop()
    with HttpGitServer(tmp_path) as git:
        policy = AUTOMATED | {"syncOptions": options}
        argo = Argo(testbed, host, git, control_plane)
        app = argo.app(namespace, config_map("new"), *hooks, syncPolicy=policy)
        synced_by_argo_cd(app, config_map("dropped"))
        listed = {"version": "v1", "kind": "ConfigMap", "namespace": namespace, "name": "dropped"}
        app.subject["status"] = {"resources": [listed]}
        app.create()
        flags = previews.config_file(testbed, mapping)
        shown = testbed.wasmop("diff", name, *flags, access=cluster.admin, check=False).stdout
    assert any("delete ConfigMap" in line and "dropped" in line for line in shown.splitlines())
