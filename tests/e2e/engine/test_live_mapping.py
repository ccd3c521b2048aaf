"""Reconcilers are added, changed and removed while the host runs, in a file or in the cluster."""

import copy
import json

import pytest

from engine.observing import finalizers, intact, names, wait_data, wait_event, wait_value
from testbed import condition, eventually, manifest, plugin, rule
from testbed.scripted import Scripted, config_map, script


class InFile:
    def __init__(self, testbed, first):
        self._served = {first.name: first}
        self.host = testbed.host(first.reconciler)
        self._since = 0

    def apply(self, things):
        things.host = self.host
        self._served[things.name] = things
        self._write()

    def remove(self, things):
        del self._served[things.name]
        self._write()

    def wait_serving(self, things):
        self.host.wait_ready(things.name, since=self._since)

    def wait_refusal(self, things, reason):
        fields = {"reconciler": things.name, "reason": reason}
        return self.host.wait_log("reconciler not ready", self._since, **fields)["cause"]

    def _write(self):
        self._since = self.host.mark()
        self.host.configure(*(each.reconciler for each in self._served.values()))


class InCluster:
    def __init__(self, testbed, first):
        self._api = testbed.cluster.api
        self.host = testbed.host()
        self.apply(first)

    def apply(self, things):
        things.host = self.host
        self._api.apply(things.reconciler)

    def remove(self, things):
        self._api.delete(things.reconciler)
        self._api.wait_gone(things.reconciler)

    def wait_serving(self, things):
        self._api.wait_condition(things.reconciler, reason="Serving")

    def wait_refusal(self, things, reason):
        return self._api.wait_condition(things.reconciler, "False", reason)["message"]


@pytest.fixture(scope="module")
def source(registry):
    return registry.push(plugin("scripted"))


@pytest.fixture
def new(testbed, group, name, source):
    def new(suffix, kind="Thing", **spec):
        return Scripted(testbed, group, kind, f"{name}-{suffix}", source, **spec)

    return new


@pytest.fixture
def sentinels(new):
    """A Reconciler that is there from the start and never changes."""
    return new("sentinel", "Sentinel")


@pytest.fixture(params=[InFile, InCluster], ids=["file", "cluster"])
def mapping(request, testbed, sentinels):
    mapping = request.param(testbed, sentinels)
    sentinels.host = mapping.host
    return mapping


def plain(things, namespace, name="a"):
    """A parent that follows the script in the Reconciler's config."""
    return manifest(things.api_version, things.kind, name, namespace)


def version(number):
    return {"script": script([config_map("$NAME", version=str(number))])}


def test_a_reconciler_is_added_and_changed_without_disturbing_another(
    mapping, new, sentinels, api, namespace
):
    sentinel = sentinels.look(sentinels.converge(namespace, "sentinel"))
    since = mapping.host.mark()
    things = new("main", config=version(1))
    mapping.apply(things)
    api.create(plain(things, namespace))
    wait_data(api, config_map("a", namespace), version="1")

    things.spec["config"] = version(2)
    mapping.apply(things)
    wait_data(api, config_map("a", namespace), version="2")
    assert sentinels.calls(sentinel, since) == 0


def test_no_event_is_lost_while_a_reconciler_keeps_changing(mapping, new, api, namespace):
    things = new("main")
    mapping.apply(things)
    parents = [things.create(namespace, f"p{n}", objects=[config_map("$NAME")]) for n in range(12)]
    for step, parent in enumerate(parents):
        things.spec["config"] = {"step": step}
        mapping.apply(things)
        things.play(parent, objects=[config_map("$NAME-edited")])
        if step % 3 == 0:
            mapping.wait_serving(things)
    expected = {f"p{n}-edited" for n in range(12)}
    eventually(lambda: names(api, namespace) == expected, "every edit")


def test_a_removed_reconciler_leaves_children_and_only_its_plugins_finalizer(
    mapping, new, sentinels, api, namespace, elsewhere
):
    manage = [rule("", "configmaps", namespaces=[elsewhere])]
    things = new("main", config={"finalizes": True}, permissions={"manage": manage})
    mapping.apply(things)
    children = [config_map("near", namespace), config_map("far", elsewhere)]
    parent = things.converge(namespace, objects=children)
    assert len(finalizers(parent)) == 2

    mapping.remove(things)
    remaining = f"finalize.wasmop.dev/{things.name}"
    api.wait(parent, lambda live: finalizers(live) == [remaining])
    assert remaining in wait_event(api, parent, type="Warning")["message"]
    things.play(parent, objects=children[:1])
    sentinels.look(sentinels.converge(namespace, "sentinel"))
    assert all(intact(api, each) for each in [*children, things.crd])

    mapping.apply(things)
    api.wait_gone(children[1])


@pytest.mark.parametrize("fault", ["absent artifact", "failing describe"])
def test_the_last_good_plugin_keeps_running_and_says_so(mapping, new, source, namespace, fault):
    things = new("main")
    mapping.apply(things)
    mapping.wait_serving(things)
    good = copy.deepcopy(things.spec)
    if fault == "absent artifact":
        things.spec["plugin"]["source"] = source.replace(":1.0.0", ":absent")
        reason, cause = "PluginUnavailable", ":absent"
    else:
        things.spec["config"] = {"describeError": "the config is wrong"}
        reason, cause = "PluginInvalid", "the config is wrong"
    mapping.apply(things)
    message = mapping.wait_refusal(things, reason)
    assert cause in message
    assert "last good" in message
    things.converge(namespace, objects=[config_map("settings")])

    things.reconciler["spec"] = good
    mapping.apply(things)
    mapping.wait_serving(things)


def test_a_grant_is_withdrawn_even_if_the_new_plugin_does_not_load(
    mapping, new, source, api, namespace
):
    things = new("main")
    mapping.apply(things)
    mapping.wait_serving(things)
    things.spec["plugin"]["source"] = source.replace(":1.0.0", ":absent")
    things.spec["permissions"] = {"manage": [rule("", "secrets")]}
    mapping.apply(things)
    mapping.wait_refusal(things, "PluginUnavailable")
    parent = things.create(namespace, objects=[config_map("settings")])
    api.wait_condition(parent, "False", "Forbidden")


def test_the_later_of_two_status_writers_is_refused_until_the_first_goes(
    mapping, new, api, namespace
):
    # The later one sorts first, so that order by name would show.
    first, later = (new(n, config={"script": {"status": {"by": n}}}) for n in ("z", "a"))
    mapping.apply(first)
    parent = api.create(plain(first, namespace))
    wait_value(api, parent, "status", "by", equals="z")

    mapping.apply(later)
    assert first.name in mapping.wait_refusal(later, "StatusConflict")
    assert first.look(parent)["status"]["by"] == "z"
    mapping.remove(first)
    wait_value(api, parent, "status", "by", equals="a")


def test_status_writers_of_different_namespaces_share_a_kind(
    mapping, new, api, namespace, elsewhere
):
    for place in (namespace, elsewhere):
        things = new(place, namespaces=[place], config={"script": {"status": {"by": place}}})
        mapping.apply(things)
        wait_value(api, api.create(plain(things, place)), "status", "by", equals=place)


def test_a_reconcilers_status_counts_its_parents(testbed, new, api, namespace):
    things = new("main")
    InCluster(testbed, things)
    things.converge(namespace, "ready")
    things.create(namespace, "waiting", health={"state": "progressing", "message": "soon"})
    failed = things.create(namespace, "failed", fail={"message": "no", "permanent": True})
    counts = {"total": 3, "ready": 1, "failed": 1}
    status = wait_value(api, things.reconciler, "status", "parents", equals=counts)["status"]
    assert status["digest"].startswith("sha256:")
    assert status["plugin"]["name"] == "scripted"

    api.delete(failed)
    counts = {"total": 2, "ready": 1, "failed": 0}
    wait_value(api, things.reconciler, "status", "parents", equals=counts)


def test_a_reconciler_in_the_cluster_cannot_name_a_file_on_the_host(testbed, new, api):
    things = new("main", plugin={"source": str(plugin("scripted"))})
    InCluster(testbed, things)
    assert "source" in condition(api.wait(things.reconciler, condition))["message"]
    api.wait_condition(things.reconciler, "False", "InvalidSpec")


@pytest.mark.parametrize("text", ["spec: [unclosed", ""], ids=["broken", "empty"])
def test_a_bad_config_file_changes_nothing_until_it_is_mended(testbed, new, api, namespace, text):
    things = new("main", config=version(1)).serve()
    api.create(plain(things, namespace))
    since = things.host.mark()
    things.host.config.write_text(text)
    eventually(lambda: things.host.config.name in str(things.host.logs(since=since)), "the error")
    things.converge(namespace, "still-served")

    things.spec["config"] = version(2)
    things.host.configure(things.reconciler)
    wait_data(api, config_map("a", namespace), version="2")


def test_files_come_and_go_in_a_config_directory(testbed, new, api, namespace, elsewhere, tmp_path):
    manage = [rule("", "configmaps", namespaces=[elsewhere])]
    first, second = new("first"), new("second", "Other", permissions={"manage": manage})
    (tmp_path / "first.yaml").write_text(json.dumps(first.reconciler))
    testbed.host(flags=["--config", tmp_path]).wait_ready(first.name)

    (tmp_path / "second.yaml").write_text(json.dumps(second.reconciler))
    parent = second.converge(namespace, objects=[config_map("far", elsewhere)])
    (tmp_path / "second.yaml").unlink()
    api.wait(parent, lambda live: not finalizers(live))
    first.converge(namespace)


def test_a_reconciler_deleted_while_the_host_is_down_still_lets_its_parents_go(
    testbed, new, api, namespace, elsewhere
):
    manage = [rule("", "configmaps", namespaces=[elsewhere])]
    things, far = new("main", permissions={"manage": manage}), config_map("far", elsewhere)
    host = InCluster(testbed, things).host
    parent = things.converge(namespace, objects=[far])
    api.wait(things.reconciler, finalizers)
    host.kill()
    api.delete(things.reconciler)
    host.start()
    api.wait_gone(things.reconciler)
    assert not finalizers(api.refresh(parent))
    assert intact(api, far)
