"""What a plugin reads is answered from shared watches, and its change reconciles the reader."""

from urllib.parse import unquote

from engine.manifests import ABSENT, crd, encoded, get, listing, pod_spec, secret
from engine.observing import revision, wait_value
from testbed import eventually, manifest, rule
from testbed.node import LOG
from testbed.scripted import Scripted, config_map


def wait_answer(api, parent, answer):
    __tracebackhide__ = True
    wait_value(api, parent, "status", "reads", equals=[{"ok": answer}])


def test_an_absent_object_is_followed_through_creation_change_and_deletion(things, api, namespace):
    settings = config_map("settings", namespace, colour="red")
    parent = things.converge(namespace, reads=[get(settings)])
    assert parent["status"]["reads"] == [ABSENT]

    api.create(settings)
    wait_answer(api, parent, {"colour": "red"})
    api.patch(settings, {"data": {"colour": "blue"}})
    wait_answer(api, parent, {"colour": "blue"})
    api.delete(settings)
    wait_value(api, parent, "status", "reads", equals=[ABSENT])


def test_a_list_is_sorted_and_follows_its_selector(things, api, namespace, elsewhere):
    def create(name, place, tier):
        return api.create(
            manifest("v1", "ConfigMap", name, place, metadata={"labels": {"tier": tier}})
        )

    zebra, _ = create("zebra", namespace, "web"), create("ant", namespace, "web")
    mole, _ = create("mole", namespace, "db"), create("foreign", elsewhere, "web")
    parent = things.converge(namespace, reads=[listing(selector="tier in (web, edge)")])
    assert parent["status"]["reads"] == [{"ok": ["ant", "zebra"]}]

    api.patch(mole, {"metadata": {"labels": {"tier": "edge"}}})
    wait_answer(api, parent, ["ant", "mole", "zebra"])
    api.patch(zebra, {"metadata": {"labels": None}})
    wait_answer(api, parent, ["ant", "mole"])


def test_a_malformed_selector_is_invalid(things, namespace):
    [answer] = things.read(namespace, listing(selector="tier in (web"))
    assert answer["error"]["kind"] == "invalid"
    assert "selector" in answer["error"]["message"]


def test_a_change_reconciles_only_the_parents_whose_last_call_read_it(things, api, namespace):
    first, second = (api.create(config_map(name, namespace, n="0")) for name in ("one", "two"))
    reader = things.converge(namespace, "reader", reads=[get(first)])
    former = things.converge(namespace, "former", reads=[get(first)])
    other = things.converge(namespace, "other", reads=[get(second)])
    things.play(former)
    for parent in (former, other):
        things.look(parent)

    since = things.host.mark()
    for value in "123":
        api.patch(first, {"data": {"n": value}})
        wait_answer(api, reader, {"n": value})
    assert (things.calls(former, since), things.calls(other, since)) == (0, 0)


def test_many_names_read_in_one_call_share_a_watch_and_reconcile_only_their_reader(
    testbed, api, namespace, group
):
    proxy = testbed.proxy()
    things = Scripted(testbed, group, permissions={"read": [rule("", "configmaps", "secrets")]})
    things.serve(access=proxy.access)
    inputs = {
        name: [config_map(f"{name}-{n}", namespace, n="1") for n in range(40)] for name in "ab"
    }
    reader, other = (
        things.converge(namespace, name, reads=[*map(get, inputs[name])]) for name in "ab"
    )
    things.converge(namespace, "secretive", reads=[get(secret(f"s{n}", None)) for n in range(20)])
    eventually(lambda: proxy.watches("secrets") == 20, "a watch for each Secret")
    assert proxy.watches("configmaps") <= 2 * 16 + 1
    things.look(other)

    since = things.host.mark()
    api.create(config_map("read-by-nobody", namespace))
    for n in (0, 39):
        api.create(inputs["a"][n])
        wait_value(api, reader, "status", "reads", n, equals={"ok": {"n": "1"}})
    assert things.calls(other, since) == 0


def test_a_repeated_read_does_not_reach_the_api_server(things, cluster, api, namespace):
    settings = api.create(config_map("settings", namespace, colour="red"))
    parent = things.converge(namespace, reads=[get(settings), listing("Secret")])
    since = cluster.audit.mark()
    things.look(parent)
    requests = cluster.audit.requests(since, namespace=namespace)
    assert [each.uri for each in requests if each.verb != "watch"] == []


def test_managed_fields_are_given_only_when_asked_for(things, api, namespace):
    settings = config_map("settings", namespace, colour="red")
    api.apply(settings, manager="somebody")
    pointer = "/metadata/managedFields/0/manager"
    asking = get(settings, pointer=pointer, options={"managedFields": True})
    answers = things.read(namespace, get(settings, pointer=pointer), asking)
    assert answers == [ABSENT, {"ok": "somebody"}]


def test_compare_names_what_would_change_and_changes_nothing(things, api, namespace):
    live = api.create(config_map("live", namespace, same="1", different="1"))
    answers = things.read(
        namespace,
        {"compare": {"manifest": config_map("absent", same="1")}},
        {"compare": {"manifest": config_map("live", same="1")}},
        {"compare": {"manifest": config_map("live", same="1", different="2")}},
    )
    assert answers[0]["ok"]["exists"] is False
    assert answers[1]["ok"] == {"exists": True, "changed": []}
    assert answers[2]["ok"] == {"exists": True, "changed": ["/data/different"]}
    assert revision(api, live) == live["metadata"]["resourceVersion"]
    assert api.find("v1", "ConfigMap", "absent", namespace) is None


def test_a_compared_object_is_watched(things, api, namespace):
    live = config_map("live", namespace, colour="red")
    api.create(live)
    parent = things.converge(namespace, reads=[{"compare": {"manifest": live}}])
    api.patch(live, {"data": {"colour": "blue"}})
    wait_answer(api, parent, {"exists": True, "changed": ["/data/colour"]})


def test_the_end_of_a_pod_log_is_read(things, api, namespace):
    logged = {"annotations": {LOG: "one\ntwo\nthree\n"}}
    pod = api.create(manifest("v1", "Pod", "pod", namespace, metadata=logged, spec=pod_spec()))
    wait_value(api, pod, "status", "phase", equals="Running")
    whole, tail, absent = things.read(
        namespace,
        {"podLog": {"pod": "pod"}},
        {"podLog": {"pod": "pod", "options": {"container": "main", "tailLines": 1}}},
        {"podLog": {"pod": "absent"}},
    )
    assert (whole, tail) == ({"ok": "one\ntwo\nthree\n"}, {"ok": "three\n"})
    assert absent["error"]["kind"] == "not-found"


def test_discovery_and_reads_of_an_unknown_kind_follow_a_new_crd(testbed, api, namespace, group):
    things = Scripted(testbed, group, permissions={"read": [rule(group, "widgets")]}).serve()
    widget = manifest(f"{group}/v1", "Widget", "w", namespace, spec={"size": 1})
    discoverer = things.converge(namespace, "discoverer", reads=[{"discover": {}}])
    reader = things.converge(namespace, "reader", reads=[get(widget)])
    kinds = discoverer["status"]["reads"][0]["ok"]
    assert {"v1/Pod", "apps/v1/Deployment", f"{group}/v1/Thing"} <= set(kinds)
    assert f"{group}/v1/Widget" not in kinds
    assert reader["status"]["reads"][0]["error"]["kind"] == "not-found"

    api.create(crd(group, "Widget"))
    api.create(widget)
    wait_answer(api, reader, {"size": 1})
    api.wait(discoverer, lambda live: f"{group}/v1/Widget" in live["status"]["reads"][0]["ok"])


def test_readers_of_one_secret_share_a_watch_on_it_alone_while_they_need_it(
    testbed, cluster, api, namespace, group
):
    proxy, since = testbed.proxy(), cluster.audit.mark()
    things = Scripted(testbed, group, permissions={"read": [rule("", "secrets")]})
    things.serve(access=proxy.access)
    things.converge(namespace, "idle")
    assert proxy.watches("secrets") == 0

    wanted = api.create(secret("wanted", namespace, key="value"))
    parents = [things.converge(namespace, f"reader-{n}", reads=[get(wanted)]) for n in range(4)]
    api.patch(wanted, {"data": {"added": encoded("more")}})
    for parent in parents:
        api.wait(parent, lambda live: "added" in live["status"]["reads"][0]["ok"])
    assert proxy.watches("secrets") == 1
    for request in cluster.audit.requests(since, resource="secrets", namespace=namespace):
        assert request.verb == "get" or "metadata.name=wanted" in unquote(request.uri)

    for parent in parents:
        things.play(parent)
    eventually(lambda: proxy.watches("secrets") == 0, "the unused watch to stop")
