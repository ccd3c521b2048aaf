"""What would change for one parent: in `wasmop diff KIND/NAME`, `tree` and the page."""

import base64
import json
import re
import zlib

import pytest

from applications import AUTOMATED, Argo, config_map, deployment, job
from testbed import eventually, manifest, plugin, reconciler, rule, unique
from testbed.git import HttpGitServer
from testbed.host import READY_TIMEOUT
from testbed.scripted import Scripted
from testbed.scripted import config_map as scripted_map
from testbed.ui import Ui

READ = ["get", "list", "watch"]
PASSWORDS = ["first-Xk29fLq8Zr41", "second-Pq77mmAa90zz"]


@pytest.fixture(scope="module")
def argo(bed):
    api, host = bed.cluster.api, bed.host()
    example = bed.registry.publish_example("application")
    api.wait_condition(api.apply(example), timeout=READY_TIMEOUT)
    with HttpGitServer(bed.workspace.directory("git")) as git:
        yield Argo(bed, host, git, bed.cluster.namespace("argocd"))


def secret(password):
    values = {"password": password, "user": "same"}
    return manifest("v1", "Secret", "login", stringData=values)


@pytest.fixture(scope="module")
def shop(bed, argo):
    """A manual Application, and a commit that it has not been synced to."""
    ignored = [{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]
    spared = config_map("spared", sync_options="Prune=false")
    objects = [deployment("web"), config_map("same"), config_map("old"), spared]
    app = argo.app(
        bed.cluster.namespace(), *objects, secret(PASSWORDS[0]), ignoreDifferences=ignored
    )
    app.create().act("sync")
    app.wait()
    app.api.patch(app.deployed(deployment("web")), {"spec": {"replicas": 2}})
    app.push(
        deployment("web", "web:2"),
        config_map("new", f"db://{PASSWORDS[1]}"),
        secret(PASSWORDS[1]),
        job("migrate", hook="PreSync"),
        files={"app/old.yaml": None, "app/spared.yaml": None},
    )
    app.api.wait(app.subject, lambda live: len(stored(live)["changes"]) == 6)
    return app


def stored(parent):
    """The preview, as anybody who reads the parent can unpack it."""
    notes = parent["metadata"].get("annotations", {})
    texts = [text for key, text in notes.items() if key.startswith("preview.wasmop.dev/")]
    if not texts:
        return {"changes": []}
    return json.loads(zlib.decompress(base64.b64decode(texts[0].removeprefix("1:") + "=="), -15))


def diff(bed, parent, *flags, access=None, command="diff"):
    name, place = f"{parent['kind']}/{parent['metadata']['name']}", parent["metadata"]["namespace"]
    access = access or bed.cluster.admin
    return bed.wasmop(command, name, "-n", place, *flags, access=access, check=False)


def changes(result):
    """By name, of `-o json`."""
    return {each["name"]: each for each in json.loads(result.stdout)["preview"]["changes"]}


def changed_lines(change):
    lines = change["diff"].splitlines()
    return [line[0] + line[1:].strip(" -") for line in lines if line[0] in "+-"]


def test_a_manual_application_shows_what_a_sync_would_do(bed, argo, shop):
    result = diff(bed, shop.subject, "-o", "json")
    found = changes(result)
    assert result.returncode == 1
    assert {name: each["change"] for name, each in found.items()} == {
        "old": "prune",
        "login": "update",
        "web": "update",
        "new": "create",
        "migrate": "create",
    }
    assert changed_lines(found["web"]) == ["-image: web:1", "+image: web:2"]
    assert [line.split(":")[0] for line in changed_lines(found["login"])] == [
        "-password",
        "+password",
    ]
    assert "db://[secret]" in found["new"]["diff"]
    assert "-name: old" in changed_lines(found["old"])
    assert "PreSync hook" in found["migrate"]["note"]
    assert changes(diff(bed, shop.subject, "--live", "-o", "json")) == found

    text, revision = diff(bed, shop.subject).stdout, shop.status()["sync"]["revision"]
    assert f"keep ConfigMap {shop.namespace}/spared" in text
    assert text.endswith(f"2 to create, 2 to update, 1 to prune, at revision {revision}\n")
    public = json.dumps(stored(shop.api.refresh(shop.subject)))
    uid = shop.live(deployment("web"))["metadata"]["uid"]
    assert not any(word in public for word in ["web:2", uid])
    for password in PASSWORDS:
        assert password not in text and base64.b64encode(password.encode()).decode() not in text

    tree = diff(bed, shop.subject, command="tree").stdout
    for row in [
        "ConfigMap/new .* Missing +OutOfSync +create",
        "ConfigMap/old .* OutOfSync +prune",
        "ConfigMap/same .* Synced\n",
    ]:
        assert re.search(row, tree), tree

    mark, logged = bed.cluster.audit.mark(), argo.host.mark()
    shop.api.patch(shop.deployed(deployment("web")), {"status": {"collisionCount": 1}}, "status")
    argo.host.wait_log("reconciled", since=logged, parent=f"argocd/{shop.name}")
    assert bed.cluster.audit.writes(mark) == []
    assert bed.cluster.audit.writes(mark, dry_run=True, resource="jobs") == []


def test_an_account_sees_the_diffs_of_what_it_may_read_and_no_others(bed, shop):
    account = bed.cluster.account(shop.namespace)
    bed.cluster.grant(account, [rule("argoproj.io", "applications", verbs=READ)], "argocd")

    def shown():
        result = diff(bed, shop.subject, "-o", "json", access=account)
        assert result.returncode == 1, result.stderr
        found = changes(result)
        assert all(
            "diff" in each or "the right to get" in each["hidden"] for each in found.values()
        )
        return {name for name, each in found.items() if "diff" in each}

    assert eventually(lambda: shown() == set())
    bed.cluster.grant(account, [rule("", "configmaps", verbs=READ)], shop.namespace)
    assert eventually(lambda: shown() == {"old", "new"})
    rules = [rule("apps", "deployments", verbs=READ), rule("batch", "jobs", verbs=READ)]
    bed.cluster.grant(account, rules, shop.namespace)
    assert eventually(lambda: shown() == {"old", "new", "web", "migrate"})


def test_the_page_marks_each_change_and_shows_its_diff(bed, browser, shop):
    ui = Ui(bed, bed.cluster.admin)
    browser.sign_in(ui)
    browser.driver.get(f"{ui.origin}/#parent=argoproj.io/Application/argocd/{shop.name}")
    browser.wait(".node[data-change=create][data-health=Missing]", "new")
    browser.wait(".node[data-change=prune]", "To prune")
    browser.click(".node[data-change=update][data-kind=Deployment]")
    browser.click(".panel .tabs a", "Diff")
    browser.wait(".panel ins", "image: web:2")
    assert browser.texts(".panel mark") == ["1", "2"]
    browser.click(".node[data-change=create][data-kind=Job]")
    browser.wait(".panel .aside", "PreSync hook")
    browser.click("[aria-label=Close]")
    browser.click(".tabs a", "Changes")
    browser.wait_count(".changes section", 6)
    browser.wait(".changes del", "name: old")


def test_a_sync_ends_the_preview_and_an_automated_one_never_stores_one(bed, argo):
    app = argo.app(bed.cluster.namespace(), config_map("a")).create()
    app.wait("OutOfSync", "Missing", None)
    assert "+  key: " in diff(bed, app.subject).stdout
    app.act("sync")
    app.wait()
    app.api.wait(app.subject, lambda live: not stored(live)["changes"])
    result = diff(bed, app.subject)
    assert (result.returncode, result.stderr) == (0, "")

    mark = argo.host.mark()
    app.patch({"spec": {"syncPolicy": AUTOMATED}})
    app.wait(revision=app.push(config_map("a", "2"), deployment("web", sync_wave="1")))
    assert argo.host.logs("write", since=mark, verb="preview") == []

    app.push(files={"app/a.yaml": "kind: ["})
    app.api.wait(app.subject, lambda live: "unknown" in stored(live))
    result = diff(bed, app.subject)
    assert result.returncode == 2 and "a.yaml" in result.stderr


def test_a_refusal_is_for_its_objects_readers_and_a_changing_crd_causes_none(bed, argo):
    group = f"{unique('plants')}.test"

    def objects(*fields):
        spec = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        definition = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Fern", "plural": "ferns"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"ferns.{group}")
        fern = manifest(f"{group}/v1", "Fern", "fern", spec=dict.fromkeys(fields, "1"))
        return manifest(*crd, spec=definition), fern

    app = argo.app(bed.cluster.namespace(), *objects("a")).create()
    app.act("sync", "--wait")
    invalid = config_map("invalid") | {"data": {"not for all": ""}}
    for each in (*objects("a", "b"), invalid):
        app.repository.commit({f"app/{each['metadata']['name']}.yaml": json.dumps(each)})
    # The host has not polled since, and no refresh is asked for.
    app.repository.tag("v2")
    app.patch({"spec": {"source": {"targetRevision": "v2"}}})
    live = app.api.wait(app.subject, lambda live: len(stored(live)["changes"]) == 3)
    found = changes(diff(bed, app.subject, "-o", "json"))
    assert "not for all" in found["invalid"]["held"]
    assert "not for all" not in json.dumps(stored(live))
    assert "held" not in found["fern"] and "CRD" in found["fern"]["note"]

    app.patch({"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    assert re.search(r"\(stale\).*paused", diff(bed, app.subject, command="tree").stdout)


def test_another_clusters_changes_are_shown_to_who_can_reach_it(bed, argo):
    remote, place = bed.remote, bed.remote.namespace()
    ca = base64.b64encode(remote.operator.ca.read_bytes()).decode()
    config = {"bearerToken": remote.operator.token, "tlsClientConfig": {"caData": ca}}
    values = {"name": "far", "server": remote.operator.server, "config": json.dumps(config)}
    labels = {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}
    login = manifest("v1", "Secret", "far", "argocd", metadata=labels, stringData=values)
    bed.cluster.api.apply(login)
    destination = {"server": remote.operator.server, "namespace": place}
    app = argo.app(place, config_map("a"), destination=destination).create()
    app.api.wait(app.subject, lambda live: stored(live)["changes"])
    found = changes(diff(bed, app.subject, "-o", "json"))["a"]
    assert found["cluster"] == remote.operator.server and "+name: a" in changed_lines(found)

    account = bed.cluster.account("argocd")
    bed.cluster.grant(account, [rule("argoproj.io", "applications", verbs=READ)], "argocd")
    hidden = eventually(lambda: diff(bed, app.subject, access=account).stdout)
    assert "--also-context" in hidden and "key:" not in hidden


def test_a_refused_write_is_shown_until_it_is_mended(bed):
    with Scripted(bed) as things:
        place, api = bed.cluster.namespace(), bed.cluster.api
        frozen = scripted_map("frozen") | {"immutable": True, "data": {"key": "1"}}
        parent = things.serve().converge(place, objects=[frozen])
        assert diff(bed, parent).returncode == 0
        things.play(parent, objects=[frozen | {"data": {"key": "2"}}])
        api.wait(parent, lambda live: stored(live)["changes"])
        found = changes(diff(bed, parent, "-o", "json"))["frozen"]
        assert "immutable" in found["held"] and len(changed_lines(found)) == 2
        things.play(parent, objects=[frozen])
        api.wait(parent, lambda live: not stored(live)["changes"])


def test_a_parent_that_no_host_looks_at_is_never_taken_to_be_in_sync(bed, argo):
    api, place, group = bed.cluster.api, bed.cluster.namespace(), f"{unique('hello')}.test"
    grants = {"manage": [rule("apps", "deployments"), rule("", "services")]}
    source = bed.registry.push(plugin("hello"))
    served = reconciler(unique("hello"), f"{group}/v1", "Hello", source, permissions=grants)
    api.wait_condition(api.apply(served), timeout=READY_TIMEOUT)
    hello = api.apply(manifest(f"{group}/v1", "Hello", "a", place, spec={"size": 1}))
    api.wait_condition(hello)
    account = bed.cluster.account(place)
    rules = [rule(group, "hellos", verbs=READ), rule("apps", "deployments", verbs=READ)]
    bed.cluster.grant(account, rules, place)
    assert eventually(lambda: diff(bed, hello, access=account).returncode == 0)

    api.patch(hello, {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    api.wait_condition(hello, "False", "Paused")
    api.patch(api.get("apps/v1", "Deployment", "a", place), {"spec": {"replicas": 3}})
    result = diff(bed, hello, "-o", "json")
    assert result.returncode == 1, result.stderr
    assert changed_lines(changes(result)["a"]) == ["-replicas: 3", "+replicas: 1"]
    result = diff(bed, hello, access=account)
    assert (result.returncode, result.stdout) == (2, "") and "paused" in result.stderr
    assert "Synced" not in diff(bed, hello, command="tree").stdout
