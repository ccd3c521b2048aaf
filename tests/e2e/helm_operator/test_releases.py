"""A Helm chart as an operator, on the real control plane and beside the real `helm`."""

import base64
import json

import pytest

from helm_operator.project import Project
from loss.holding import run_remedy, wait_held
from testbed import condition, consistently, eventually, manifest

FINALIZER = "helm.sdk.operatorframework.io/uninstall-release"
CLUSTER_ROLE = ("rbac.authorization.k8s.io/v1", "ClusterRole")


@pytest.fixture
def shop(testbed, tmp_path, group):
    return Project(testbed, "shop", tmp_path, group)


def wait_phase(api, parent, revision, phase="Deployed"):
    def has_come(live):
        release = live["status"]["release"]
        return (release["revision"], release["phase"]) == (revision, phase)

    return api.wait(parent, has_come)


def jobs_made(cluster, since, namespace):
    """A child is made by an apply, whose answer is 201."""
    made = cluster.audit.writes(since, namespace=namespace, resource="jobs", code=201)
    return [request.name for request in made]


def test_a_release_is_installed_upgraded_and_uninstalled_with_its_hooks(
    testbed, cluster, api, namespace, group, name, shop
):
    host = testbed.host(shop.reconciler(name))
    start = cluster.audit.mark()
    parent = api.apply(manifest(f"{group}/v1", "Shop", "a", namespace, spec={"limit": 2000000}))
    api.wait_condition(parent)
    live = wait_phase(api, parent, 1)
    assert condition(live, "Initialized")["status"] == "True"
    assert condition(live, "Deployed")["reason"] == "InstallSuccessful"
    assert "kind: Deployment" in live["status"]["deployedRelease"]["manifest"]
    assert api.get("v1", "ConfigMap", "a-kept", namespace)["data"] == {
        "release": "1 true false",
        "limit": "2000000",
        "hasJobs": "true",
        "hasRemovedApi": "false",
    }
    assert api.get("v1", "ConfigMap", "a-cache", namespace)
    assert api.find("v1", "Pod", "a-ping", namespace) is None
    secret = api.get("v1", "Secret", "a", namespace)
    password = secret["data"]["password"]
    for form in password, base64.b64decode(password).decode():
        assert form not in json.dumps(live)
    eventually(lambda: api.find("batch/v1", "Job", "a-seed", namespace) is None)
    writes = [each.name for each in cluster.audit.writes(start, namespace=namespace, code=201)]
    order = ["a-setup", "a-migrate", "a-kept", "a-seed"]
    assert [each for each in writes if each in order] == order

    api.patch(parent, {"spec": {"limit": ""}})
    failure = api.wait_condition(parent, "False", "UpgradeError")
    assert "shop/templates/app.yaml:41" in failure["message"]
    assert condition(api.refresh(parent), "ReleaseFailed")["reason"] == "UpgradeError"

    api.patch(parent, {"spec": {"limit": 3, "migration": "fail"}})
    failure = api.wait(parent, lambda live: live["status"]["release"]["failure"])
    assert "pre-upgrade hook Job" in condition(failure, "ReleaseFailed")["message"]
    assert api.get("v1", "ConfigMap", "a-kept", namespace)["data"]["limit"] == "2000000"
    testbed.wasmop("action", f"shop.{group}/a", "retry", "-n", namespace, access=cluster.admin)
    eventually(lambda: jobs_made(cluster, start, namespace).count("a-migrate") == 3)

    api.patch(parent, {"spec": {"migration": "succeed"}})
    wait_phase(api, parent, 3)
    api.wait(parent, lambda live: not condition(live, "ReleaseFailed"))
    assert condition(api.refresh(parent), "Deployed")["reason"] == "UpgradeSuccessful"
    assert api.get("v1", "ConfigMap", "a-kept", namespace)["data"]["release"] == "3 false true"

    # A new chart replaces the last hook's Job with no approval asked.
    values = shop.chart / "values.yaml"
    values.write_text(values.read_text().replace('tag: "1"', 'tag: "2"'))
    shop.build()
    wait_phase(api, parent, 4)
    deployment = api.get("apps/v1", "Deployment", "a", namespace)
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == "shop:2"
    assert api.refresh(secret)["data"]["password"] == password

    api.wait_condition(parent)
    host.stop()
    idle = cluster.audit.mark()
    host.start()
    consistently(lambda: cluster.audit.writes(idle, namespace=namespace) == [])

    api.delete(parent)
    api.wait_gone(parent)
    assert jobs_made(cluster, idle, namespace) == ["a-backup", "a-notify"]
    assert jobs_made(cluster, start, namespace).count("a-seed") == 1
    assert api.find(*CLUSTER_ROLE, f"{namespace}-a") is None
    assert api.find("apps/v1", "Deployment", "a", namespace) is None
    assert api.get("v1", "ConfigMap", "a-kept", namespace)


def install_as_operator_sdk(testbed, shop, parent):
    """Helm's own command makes the release, and the rest is what operator-sdk adds to it."""
    api, cluster = testbed.cluster.api, testbed.cluster
    name, namespace = parent["metadata"]["name"], parent["metadata"]["namespace"]
    flags = ["-n", namespace, "--server-side=false", "--no-hooks", "--skip-schema-validation"]
    flags += ["--set-string=image.name=shop"]
    environment = {"KUBECONFIG": cluster.admin.kubeconfig}
    testbed.workspace.run("helm", "install", name, shop.chart, *flags, env=environment)
    owner = {key: parent[key] for key in ("apiVersion", "kind")}
    owner |= {"name": name, "uid": parent["metadata"]["uid"], "controller": True}
    owned = [
        api.get("apps/v1", "Deployment", name, namespace),
        api.get("v1", "Service", name, namespace),
        api.get("v1", "Secret", name, namespace),
        api.get("v1", "Secret", f"sh.helm.release.v1.{name}.v1", namespace),
    ]
    change = {"metadata": {"ownerReferences": [owner]}}
    api.patch(parent, {"metadata": {"finalizers": [FINALIZER]}}, manager="helm-operator")
    return [api.patch(each, change, manager="helm-operator") for each in owned]


def test_a_release_of_operator_sdk_is_taken_over_in_place_and_no_other_object_is(
    testbed, cluster, api, namespace, group, name, shop
):
    reconciler = shop.reconciler(name)
    cluster.kubectl("apply", "-f-", stdin=testbed.wasmop("inspect", shop.artifact, "--crds").stdout)
    running, deleted, clashing = (
        api.apply(manifest(f"{group}/v1", "Shop", each, namespace, spec={})) for each in "abc"
    )
    before = install_as_operator_sdk(testbed, shop, running)
    install_as_operator_sdk(testbed, shop, deleted)
    api.delete(deleted)
    stranger = api.apply(manifest("v1", "Secret", "c", namespace, stringData={"a": "b"}))
    start = cluster.audit.mark()
    testbed.host(reconciler)

    api.wait_condition(running)
    assert condition(wait_phase(api, running, 1), "Deployed")["reason"] == "InstallSuccessful"
    for old in before:
        new = api.refresh(old)
        assert new["metadata"]["uid"] == old["metadata"]["uid"]
        assert (new.get("spec"), new.get("data")) == (old.get("spec"), old.get("data"))
    assert not [job for job in jobs_made(cluster, start, namespace) if job.startswith("a-")]

    # No host saw the deletion, which may have been meant to leave the ClusterRole.
    run_remedy(cluster, wait_held(api, deleted, "CascadeUnknown"))
    api.wait_gone(deleted)
    assert api.find(*CLUSTER_ROLE, f"{namespace}-b") is None
    failure = api.wait_condition(clashing, "False", "InstallError")
    assert "is not part of this release" in failure["message"]
    assert api.refresh(stranger) == stranger

    api.delete(running)
    api.wait_gone(running)
    assert api.find(*CLUSTER_ROLE, f"{namespace}-a") is None


def test_a_child_waits_for_anothers_status_and_outlasts_its_absence(
    testbed, cluster, api, namespace, group, name, tmp_path
):
    testbed.host(Project(testbed, "chain", tmp_path, group).reconciler(name))
    parent = api.apply(manifest(f"{group}/v1", "Chain", "a", namespace, spec={}))

    def config_maps():
        found = api.list("v1", "ConfigMap", namespace, labels="app.kubernetes.io/managed-by=Helm")
        return {each["metadata"]["name"]: each.get("data") for each in found}

    def wait_for_endpoint():
        api.wait(parent, lambda live: "waits for the database's" in condition(live)["message"])

    wait_for_endpoint()
    assert config_maps() == {}
    database = api.wait(manifest(f"{group}/v1", "Database", "a", namespace))
    api.patch(database, {"status": {"endpoint": "db:5432"}}, subresource="status")
    api.wait(parent, lambda live: "until self.status.phase" in condition(live)["message"])
    assert "a-settings" not in config_maps()
    api.patch(database, {"status": {"phase": "Available"}}, subresource="status")
    api.wait_condition(parent)
    complete = {"a-settings": {"endpoint": "db:5432"}, "a-last": None, "a-report": None}
    assert config_maps() == complete
    assert api.refresh(parent)["status"]["endpoint"] == "db:5432"

    start = cluster.audit.mark()
    api.patch(database, {"status": {"endpoint": None}}, subresource="status")
    wait_for_endpoint()
    assert config_maps() == complete
    assert "endpoint" not in api.refresh(parent)["status"]
    api.patch(database, {"status": {"endpoint": "db:5432"}}, subresource="status")
    api.wait_condition(parent)
    assert cluster.audit.writes(start, namespace=namespace, resource="configmaps") == []

    api.patch(parent, {"spec": {"report": False}})
    eventually(lambda: "a-report" not in config_maps())
    # The CRD is no release's own, so a second one can use it.
    other = api.apply(manifest(f"{group}/v1", "Chain", "b", namespace, spec={}))
    api.wait(other, lambda live: "waits for the database's" in condition(live)["message"])


def test_a_missing_dependency_is_refused_with_the_remedy(testbed, shop):
    (shop.chart / "charts/cache-1.0.0.tgz").unlink()
    refusal = testbed.wasmop("build", shop.folder, "-o", shop.artifact, check=False)
    assert refusal.returncode == 1
    assert "run `helm dependency build ./helm-charts/shop/`" in refusal.stderr
