"""No Reconciler starves another, and no backlog delays an edit."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.manifests import fetch
from testbed import condition, eventually
from testbed.scripted import Scripted, config_map

BACKLOG = 600


@pytest.mark.parametrize("trouble", ["slow", "failing", "restless"])
def test_a_plugin_with_many_troubled_parents_does_not_starve_another(
    testbed, namespace, group, service, trouble
):
    keys = {
        "slow": {"reads": [fetch(f"{service.url}/held/$NAME")]},
        "failing": {"misbehave": "trap"},
        "restless": {"requeueMillis": 0},
    }[trouble]
    limits = {"httpTime": "10m", "wait": "10m"}
    permissions = {"http": [f"{service.url}/*"]}
    troubled = Scripted(testbed, group, "Troubled", permissions=permissions, limits=limits)
    things = Scripted(testbed, group).serve(troubled)
    for n in range(150):
        troubled.create(namespace, f"troubled-{n}", **keys)
    eventually(lambda: service.held + len(things.host.logs("scripted call")) >= 8, "the trouble")

    for n in range(5):
        things.converge(namespace, f"fine-{n}", objects=[config_map("$NAME")])


def test_one_slow_parent_does_not_hold_up_its_siblings(things, api, namespace, service):
    slow = things.create(namespace, "slow", reads=[fetch(f"{service.url}/held/a")])
    service.wait_held()
    things.converge(namespace, "quick")
    assert not condition(api.refresh(slow))


def test_edits_during_a_call_give_one_more_call_and_never_two_at_once(
    things, api, namespace, service
):
    held = [fetch(f"{service.url}/held/a")]
    parent = things.create(namespace, reads=held, quietReads=True)
    service.wait_held()
    for n in range(20):
        things.play(parent, reads=held, quietReads=True, status={"n": n})
    things.converge(namespace, "sentinel")
    service.release()
    api.wait_condition(parent)
    assert api.refresh(parent)["status"]["n"] == 19
    assert (service.most_held, things.calls(parent)) == (1, 2)


def test_edits_go_before_a_restarts_backlog_of_unchanged_parents(
    testbed, api, namespace, group, service
):
    permissions = {"http": [f"{service.url}/*"]}
    things = Scripted(testbed, group, permissions=permissions).serve()
    service.release()

    def create(n):
        return things.create(namespace, f"p{n}", reads=[fetch(f"{service.url}/held/$NAME")])

    with ThreadPoolExecutor(4) as pool:
        parents = list(pool.map(create, range(BACKLOG)))
    eventually(lambda: len(things.host.logs("write", verb="status")) == BACKLOG, "all statuses")
    things.host.stop()

    service.hold()
    service.requests.clear()
    things.spec["limits"] = {"instances": 2}
    things.host.configure(things.reconciler)
    things.host.start()
    service.wait_held(2)
    # Spread out, so that no order of the backlog puts them all early by chance.
    edited = parents[50::100]
    for parent in edited:
        things.play(parent, reads=[fetch(f"{service.url}/edited/$NAME")])
    service.release()

    def places():
        found = [n for n, path in enumerate(service.paths) if path.startswith("/edited/")]
        return len(found) >= len(edited) and found

    assert eventually(places, "the edits")[len(edited) - 1] < BACKLOG / 3
