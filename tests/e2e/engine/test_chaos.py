"""Random edits and deletions while the host is killed and the API server restarted.

WASMOP_CHAOS_SEED and WASMOP_CHAOS_STEPS give other and longer runs.
"""

import itertools
import os
import random
from contextlib import suppress

from engine.observing import deleting, marks, revision
from testbed import condition, eventually, manifest, rule
from testbed.api import NotFoundError, identity
from testbed.scripted import Scripted, child

SEED = int(os.environ.get("WASMOP_CHAOS_SEED", "1"))
STEPS = int(os.environ.get("WASMOP_CHAOS_STEPS", "200"))
KINDS = ["ConfigMap", "Secret"]
# Valid both as text and as base64.
VALUES = ["AAAA", "BBBB", "CCCC"]


class Chaos:
    """Each child has a name of its own, so a deletion in the audit log can be judged by it."""

    def __init__(self, things, cluster):
        self.things, self.cluster, self.api = things, cluster, cluster.api
        self.random = random.Random(SEED)
        self.places = [cluster.namespace() for _ in range(3)]
        self.numbers = itertools.count()
        self.wanted = {}
        self.bystanders = []
        self.uids = {}

    def parent(self, name):
        return self.things.manifest(self.places[0], name, objects=self.wanted.get(name, []))

    def new_child(self):
        kind, place = self.random.choice(KINDS), self.random.choice(self.places)
        subject = manifest(
            "v1", kind, f"child-{next(self.numbers)}", place, data={"key": VALUES[0]}
        )
        return child(subject, wave=self.random.choice([0, 0, 1, 2]))

    def pick(self):
        name = self.random.choice(sorted(self.wanted))
        return name, self.random.choice(self.wanted[name])

    def add_parent(self):
        name = f"parent-{next(self.numbers)}"
        self.wanted[name] = [self.new_child() for _ in range(3)]
        self.api.create(self.parent(name))

    def delete_parent(self):
        if len(self.wanted) > 3:
            name, _ = self.pick()
            self.check_nothing_wanted_was_deleted()
            self.api.delete(self.parent(name))
            del self.wanted[name]

    def edit_parent(self):
        name, entry = self.pick()
        self.check_nothing_wanted_was_deleted()
        entry["manifest"]["data"]["key"] = self.random.choice(VALUES)
        if self.random.random() < 0.5:
            self.wanted[name].append(self.new_child())
        if self.random.random() < 0.5 and len(self.wanted[name]) > 1:
            self.wanted[name].remove(entry)
        self.things.play(self.parent(name), objects=self.wanted[name])

    def edit_child(self):
        with suppress(NotFoundError):
            self.api.patch(self.pick()[1]["manifest"], {"data": {"key": "DDDD"}})

    def delete_child(self):
        subject = self.pick()[1]["manifest"]
        with suppress(NotFoundError):
            self.api.delete(subject)
        self.uids.pop(subject["metadata"]["name"], None)

    def add_bystander(self):
        subject = self.pick()[1]["manifest"]
        metadata = marks(self.api.find(*identity(subject)) or subject)
        name, place = f"bystander-{next(self.numbers)}", subject["metadata"]["namespace"]
        bystander = manifest("v1", subject["kind"], name, place, metadata=metadata)
        self.bystanders.append(self.api.create(bystander))

    def kill_host(self):
        self.things.host.kill()
        self.edit_parent()
        self.things.host.start()

    def children(self):
        found = [each for kind in KINDS for each in self.api.list("v1", kind)]
        return [each for each in found if each["metadata"]["name"].startswith("child-")]

    def manifests(self):
        return [entry["manifest"] for entries in self.wanted.values() for entry in entries]

    def check_nothing_wanted_was_deleted(self):
        wanted = {each["metadata"]["name"] for each in self.manifests()}
        assert not wanted & {each.name for each in self.cluster.audit.writes(verb="delete")}
        # The garbage collector's deletions are not in the log, but would show as a new UID.
        for metadata in (each["metadata"] for each in self.children()):
            if metadata["name"] in wanted:
                assert self.uids.setdefault(metadata["name"], metadata["uid"]) == metadata["uid"]

    def has_settled(self):
        live = {identity(each): each["data"] for each in self.children() if not deleting(each)}
        assert live == {identity(each): each["data"] for each in self.manifests()}
        parents = self.api.list(self.things.api_version, "Thing")
        verdicts = {each["metadata"]["name"]: condition(each).get("reason") for each in parents}
        assert verdicts == dict.fromkeys(self.wanted, "Healthy")
        return True


def test_chaos_ends_with_exactly_the_wanted_objects(testbed):
    cluster = testbed.new_cluster(controllers=True)
    manage = [rule("", "configmaps", "secrets", namespaces=["test-*"])]
    things = Scripted(testbed, cluster=cluster, permissions={"manage": manage}).serve()
    chaos = Chaos(things, cluster)
    for _ in range(5):
        chaos.add_parent()
    weights = {
        chaos.edit_parent: 8,
        chaos.edit_child: 3,
        chaos.delete_child: 3,
        chaos.add_parent: 2,
        chaos.delete_parent: 2,
        chaos.add_bystander: 2,
        chaos.kill_host: 2,
    }
    for step, act in enumerate(chaos.random.choices([*weights], [*weights.values()], k=STEPS)):
        act()
        if step == STEPS // 2:
            cluster.restart_api_server()

    eventually(chaos.has_settled, "exactly the wanted objects")
    chaos.check_nothing_wanted_was_deleted()
    assert chaos.bystanders
    for each in chaos.bystanders:
        assert revision(cluster.api, each) == each["metadata"]["resourceVersion"]
    assert "panicked" not in things.host.output()
