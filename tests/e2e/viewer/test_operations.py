"""Operations, as `wasmop action --wait`, `tree` and `status` show them."""

import pytest

from applications import config_map, job, serve
from testbed import eventually, rule


@pytest.fixture(scope="module")
def argo(bed):
    with serve(bed) as argo:
        yield argo


def start(app, access, *words):
    command = ["action", f"application/{app.name}", *words, "--wait"]
    place = app.subject["metadata"]["namespace"]
    return app.testbed.spawn("wasmop", *command, "-n", place, env={"KUBECONFIG": access.kubeconfig})


def hear(process, text):
    eventually(lambda: text in process.output(), f"{text!r} from the command")


def test_a_pipeline_follows_its_own_sync_through_a_broken_watch(bed, argo):
    cluster, namespace = bed.cluster, bed.cluster.namespace()
    app = argo.app(namespace, job("pre", "task:run", hook="PreSync"), config_map("a")).create()
    app.wait("OutOfSync", None, None)

    def wasmop(*words):
        return bed.wasmop(*words, "-n", argo.control_plane, access=cluster.admin).stdout

    rehearsal = app.act("sync", "dryRun=true", "--wait").stdout
    assert f"ConfigMap {namespace}/a: applied (dry run)" in rehearsal
    assert "applied (dry run)" in wasmop("tree", f"application/{app.name}")

    proxy = bed.proxy()
    ended = start(app, proxy.access, "sync")
    hear(ended, "waiting for completion of hook")
    assert "waiting for completion of hook" in wasmop("tree", f"application/{app.name}")
    proxy.stall_watches()
    app.act("terminate", "--wait")
    assert ended.wait() == 1
    assert f"terminated by {cluster.admin.user}" in ended.output()
    assert "terminated" in wasmop("status")

    late = app.act("sync", "--wait", "--timeout", "2s", check=False)
    assert late.returncode == 1 and "goes on" in late.stderr
    app.act("terminate", "--wait")

    app.push(job("pre", "task:fail", hook="PreSync"))
    failed = app.act("sync", "--wait", check=False)
    assert failed.returncode == 1 and f"Job {namespace}/pre" in failed.stderr
    assert f"Job {namespace}/pre" in wasmop("status")

    app.push(job("pre", hook="PreSync"))
    assert "succeeded" in app.act("sync", "--wait").stdout
    assert app.name not in wasmop("status")
    assert app.status()["history"][-1]["initiatedBy"] == {"username": cluster.admin.user}


def test_deletions_are_approved_in_a_sync_and_with_the_application(bed, argo):
    asking = (
        config_map("a", sync_options="Prune=confirm"),
        config_map("b", sync_options="Delete=confirm"),
    )
    app = argo.app(bed.cluster.namespace(), *asking)
    app.subject["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io"]
    app.create().act("sync", "--wait")
    app.push(files={"app/a.yaml": None})
    pipeline = bed.cluster.account(argo.control_plane)
    rights = [rule("argoproj.io", "applications", verbs=["get", "patch"])]
    bed.cluster.grant(pipeline, rights, namespace=argo.control_plane)
    syncing = start(app, pipeline, "sync", "prune=true")
    hear(syncing, f"ConfigMap {app.namespace}/a: its deletion waits for approval")
    app.act("approve", "--wait")
    assert syncing.wait() == 0
    assert app.live(asking[0]) is None
    assert app.status()["history"][-1]["initiatedBy"] == {"username": pipeline.user}

    # An approval counts for all that began in its second.
    app.patch({"metadata": {"annotations": {"argocd.argoproj.io/deletion-approved": None}}})
    app.api.delete(app.subject)
    app.wait_message("waiting for approval")
    assert "is deleted" in app.act("approve", "--wait").stdout
    assert app.live(asking[1]) is None
