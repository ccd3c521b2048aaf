"""What an Application does not delete, overwrite or show."""

import base64
import json

import pytest

from applications import (
    AUTOMATED,
    CASCADE,
    REFRESH,
    TRACKING,
    config_map,
    deployment,
    synced_by_argo_cd,
)
from testbed import eventually, manifest, unique

CHART = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
HELD = "HeldDeletionWarning"


def claim(name, **annotations):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"annotations": annotations}
    return manifest("v1", "PersistentVolumeClaim", name, metadata=metadata, spec=spec)


def identity(api, subject):
    """Changes when the object is deleted or made again."""
    metadata = api.refresh(subject)["metadata"]
    return metadata["uid"], metadata.get("deletionTimestamp")


def is_child(live):
    return "wasmop.dev/child" in live["metadata"]["annotations"]


def test_a_claim_that_helm_would_keep_stays_when_it_leaves_the_sources(argo, api, namespace):
    data = claim("data", **{"helm.sh/resource-policy": "keep"})
    app = argo.app(namespace, data, config_map("a"), config_map("b"), syncPolicy=AUTOMATED)
    app.create().wait()
    before = identity(api, app.deployed(data))
    app.wait(revision=app.push(files={"app/data.yaml": None, "app/b.yaml": None}))
    assert (identity(api, app.deployed(data)), app.live(config_map("b"))) == (before, None)
    app.wait_condition(HELD, f"kubectl delete persistentvolumeclaim data -n {namespace}")


def test_no_hook_policy_or_force_remakes_a_namespace_or_claim(argo, api):
    namespace = unique("shop")
    hook = {"annotations": {"helm.sh/hook": "pre-install"}}
    home, data = manifest("v1", "Namespace", namespace, metadata=hook), claim("data")
    policy = AUTOMATED | {"syncOptions": ["Force=true", "Replace=true"]}
    app = argo.app(namespace, home, data, config_map("a"), syncPolicy=policy)
    app.create().wait()
    before = identity(api, home), identity(api, app.deployed(data))
    app.wait(revision=app.push(config_map("a", "2")))
    assert (identity(api, home), identity(api, app.deployed(data))) == before


def test_a_namespace_of_two_applications_goes_with_the_last(argo, api):
    home = manifest("v1", "Namespace", unique("shared"))
    first, second = (
        argo.app(home["metadata"]["name"], home, config_map(name), syncPolicy=AUTOMATED)
        for name in "ab"
    )
    for app in first, second:
        app.subject["metadata"]["finalizers"] = [CASCADE]
        app.create().wait()
    before = identity(api, home)

    api.delete(first.subject)
    api.wait_gone(first.subject)
    assert (identity(api, home), first.live(config_map("a"))) == (before, None)
    api.wait(home, lambda live: live["metadata"]["annotations"][TRACKING].startswith(second.name))
    second.wait()
    assert second.live(config_map("b"))

    api.delete(second.subject)
    api.wait_gone(home)


@pytest.mark.parametrize(
    ("annotations", "cascade"),
    [
        ({"helm.sh/resource-policy": "keep"}, "Background"),
        ({"argocd.argoproj.io/sync-options": "Delete=false"}, "Background"),
        ({}, "Orphan"),
    ],
    ids=["keep", "Delete=false", "orphaned"],
)
def test_a_shared_namespace_stays_for_a_claim_that_another_left(argo, api, annotations, cascade):
    home, data = manifest("v1", "Namespace", unique("shared")), claim("data", **annotations)
    first, second = (
        argo.app(home["metadata"]["name"], home, own, syncPolicy=AUTOMATED)
        for own in (data, config_map("b"))
    )
    for app in first, second:
        app.subject["metadata"]["finalizers"] = [CASCADE]
        app.create().wait()
    before = identity(api, home), identity(api, first.deployed(data))

    api.delete(first.subject, propagation=cascade)
    api.wait_gone(first.subject)
    api.wait(home, lambda live: live["metadata"]["annotations"][TRACKING].startswith(second.name))
    second.wait()
    api.delete(second.subject)
    api.wait_gone(second.subject)
    assert (identity(api, home), identity(api, first.deployed(data))) == before


def test_an_orphaning_deletion_leaves_the_objects_despite_the_finalizer(argo, api, namespace):
    app = argo.app(namespace, config_map("a"), syncPolicy=AUTOMATED)
    app.subject["metadata"]["finalizers"] = [CASCADE]
    app.create().wait()
    api.delete(app.subject, propagation="Orphan")
    api.wait_gone(app.subject)
    assert app.live(config_map("a"))


def test_a_takeover_leaves_the_keys_that_an_installer_wrote(argo, api, namespace):
    secret = manifest("v1", "Secret", "keys", stringData={"hook": "1"})
    app = argo.app(namespace, secret, syncPolicy=AUTOMATED)
    marks = {"annotations": {TRACKING: f"{app.name}:/Secret:{namespace}/keys"}}
    data = {key: base64.b64encode(b"1").decode() for key in ["hook", "signing"]}
    live = manifest("v1", "Secret", "keys", namespace, metadata=marks, data=data)
    api.apply(live, manager="installer")
    app.create().wait(phase=None)
    assert api.wait(live, is_child)["data"] == data


def test_a_takeover_leaves_what_git_dropped_for_a_sync(argo, api, namespace):
    web, wide = deployment("web"), deployment("web")
    wide["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "OLD", "value": "1"}]
    ignored = [{"kind": "ConfigMap", "name": "a", "jsonPointers": ["/data/tuned"]}]
    app = argo.app(namespace, web, config_map("a"), config_map("b"), ignoreDifferences=ignored)
    before = synced_by_argo_cd(app, wide)
    tuned = synced_by_argo_cd(app, config_map("a") | {"data": {"key": "1", "tuned": "2"}})
    same = synced_by_argo_cd(app, config_map("b"))

    app.create()
    api.wait(same, is_child)
    app.refresh()
    api.wait(app.subject, lambda live: REFRESH not in live["metadata"]["annotations"])
    assert (app.live(web)["spec"], api.refresh(tuned)["data"]) == (before["spec"], tuned["data"])
    app.wait("OutOfSync", phase=None)

    app.act("sync")
    app.wait()
    assert "env" not in app.live(web)["spec"]["template"]["spec"]["containers"][0]


def test_an_error_names_the_key_of_a_secret_value_and_not_the_value(argo, api, namespace):
    generator = {"name": "db", "literals": ["user=hunter2-user", "password:hunter2-typo"]}
    schema = {"properties": {"password": {"pattern": "^[0-9]+$"}}}
    sources = {
        "literals[1]": {"app/kustomization.yaml": json.dumps({"secretGenerator": [generator]})},
        "/password": {
            "app/Chart.yaml": CHART,
            "app/values.yaml": "password: hunter2-value",
            "app/values.schema.json": json.dumps(schema),
        },
    }
    for key, files in sources.items():
        app = argo.app(namespace)
        app.repository.commit(files)
        shown = json.dumps(app.create().wait_condition("ComparisonError"))
        assert "hunter2" not in shown and key in shown and "password" in shown


def test_what_rests_on_an_api_that_does_not_answer_is_not_pruned(argo, api, namespace, group):
    asks = '{{ if or .Values.force (.Capabilities.APIVersions.Has "%s") }}%s{{ end }}'
    files = {"app/Chart.yaml": CHART, "app/values.yaml": "force: true"}
    for name, served in [("by-version", f"{group}/v1"), ("by-kind", f"{group}/v1/Gauge")]:
        files[f"app/templates/{name}.yaml"] = asks % (served, json.dumps(config_map(name)))
    for name in "stays", "goes":
        files[f"app/templates/{name}.yaml"] = json.dumps(config_map(name))
    app = argo.app(namespace, syncPolicy=AUTOMATED)
    app.repository.commit(files)
    app.create().wait()

    # Its Service does not exist, so its kinds are never seen.
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": namespace, "name": "none"}, "insecureSkipTLSVerify": True}
    service = manifest("apiregistration.k8s.io/v1", "APIService", f"v1.{group}", spec=spec)
    api.create(service)
    try:
        eventually(lambda: group in json.dumps(api.request("GET", "/apis")), "the API's listing")
        argo.host.restart()
        change = {"app/values.yaml": "", "app/templates/goes.yaml": None}
        app.wait(revision=app.push(files=change))
        left = [name for name in ["by-version", "by-kind", "goes"] if app.live(config_map(name))]
        assert left == ["by-version", "by-kind"]
        app.wait_condition(HELD, "by-kind", f"{group}/v1")
    finally:
        api.delete(service)
