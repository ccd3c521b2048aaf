"""Random edits, takeovers, deletions and changes of plugin, while the host is killed, the API
server restarted and discovery broken. No object or field may go that nobody asked to go.

WASMOP_CHAOS_SEED and WASMOP_CHAOS_STEPS give other and longer runs.
"""

import itertools
import json
import os
import random
from contextlib import suppress

from engine.manifests import crd
from engine.observing import deleting, finalizers, marks, revision, uid
from loss.holding import run_remedy, set_answering
from testbed import condition, eventually, manifest, plugin, rule
from testbed.api import NotFoundError, identity
from testbed.scripted import Scripted, child

SEED = int(os.environ.get("WASMOP_CHAOS_SEED", "1"))
STEPS = int(os.environ.get("WASMOP_CHAOS_STEPS", "200"))
KINDS = ["ConfigMap", "Secret"]
# Valid both as text and as base64.
VALUES = ["AAAA", "BBBB", "CCCC"]
OPTIONAL = "optional.example.com"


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
        # Manifests, by name.
        self.orphans, self.extras = {}, {}
        # The keys that others wrote, by the child's name.
        self.foreign = {}
        self.orphaned = set()
        self.cascades = itertools.cycle(["Orphan", "Background", "Foreground"])
        self.answers, self.may_lose_extras = True, False

    def script(self, name):
        reads = {"reads": [{"discover": {}}], "quietReads": True}
        return {"objects": self.wanted.get(name, []), **reads}

    def parent(self, name):
        return self.things.manifest(self.places[0], name, **self.script(name))

    def new_child(self):
        kind, place = self.random.choice(KINDS), self.random.choice(self.places)
        subject = manifest(
            "v1", kind, f"child-{next(self.numbers)}", place, data={"key": VALUES[0]}
        )
        entry = child(subject, wave=self.random.choice([0, 0, 1, 2]))
        if self.random.random() < 0.3:
            entry["onlyIfRead"] = f"{OPTIONAL}/v1/Widget"
        return entry

    def pick(self):
        name = self.random.choice(sorted(self.wanted))
        return name, self.random.choice(self.wanted[name])

    def add_parent(self):
        name = f"parent-{next(self.numbers)}"
        self.wanted[name] = [self.new_child() for _ in range(3)]
        self.api.create(self.parent(name))

    def delete_parent(self):
        if len(self.wanted) <= 3:
            return
        name, _ = self.pick()
        cascade = next(self.cascades)
        is_down = self.random.random() < 0.3
        if cascade == "Orphan":
            # The garbage collector does not orphan what is made while it is at work.
            self.things.look(self.parent(name))
            self.api.wait_condition(self.parent(name))
            self.orphaned.add(uid(self.api, self.parent(name)))
            live = {identity(each) for each in self.children()}
            left = [each["manifest"] for each in self.wanted[name]]
            self.orphans |= {
                each["metadata"]["name"]: each for each in left if identity(each) in live
            }
        self.check_nothing_was_lost()
        if is_down:
            self.things.host.kill()
        self.api.delete(self.parent(name), cascade)
        del self.wanted[name]
        self.extras.pop(f"{name}-extra", None)
        if is_down:
            find = lambda: self.api.find(*identity(self.parent(name))) or self.parent(name)  # noqa: E731
            eventually(lambda: "orphan" not in finalizers(find()), "the garbage collector")
            self.things.host.start()
        if cascade == "Orphan":
            self.api.wait_gone(self.parent(name))
            self.wanted[name] = [self.new_child()]
            self.api.create(self.parent(name))

    def take_over(self):
        name, _ = self.pick()
        entry = child(self.new_child()["manifest"], adopt=True, wave=-1)
        subject = entry["manifest"]
        self.api.create({**subject, "data": {"key": "EEEE", "installed": "FFFF"}})
        self.foreign[subject["metadata"]["name"]] = {"installed": "FFFF"}
        self.wanted[name].append(entry)
        self.things.play(self.parent(name), **self.script(name))
        self.api.wait(subject, lambda live: marks(live)["labels"])

    def write_to_child(self):
        subject, key = self.pick()[1]["manifest"], f"other-{next(self.numbers)}"
        with suppress(NotFoundError):
            self.api.patch(subject, {"data": {key: "GGGG"}}, manager="other")
            self.foreign.setdefault(subject["metadata"]["name"], {})[key] = "GGGG"

    def change_plugin(self):
        """Forth to a version that adds a child to each parent, or back to the one without."""
        self.check_nothing_was_lost()
        config = self.things.spec["config"]
        extra = child(manifest("v1", "ConfigMap", "$NAME-extra"))
        config["also"] = [] if config["also"] else [extra]
        self.things.host.configure(self.things.reconciler)

    def toggle_discovery(self):
        self.answers = not self.answers
        set_answering(self.api, OPTIONAL, self.answers)

    def edit_parent(self):
        name, entry = self.pick()
        self.check_nothing_was_lost()
        entry["manifest"]["data"]["key"] = self.random.choice(VALUES)
        if self.random.random() < 0.5:
            self.wanted[name].append(self.new_child())
        if self.random.random() < 0.5 and len(self.wanted[name]) > 1:
            self.wanted[name].remove(entry)
        self.things.play(self.parent(name), **self.script(name))

    def edit_child(self):
        with suppress(NotFoundError):
            self.api.patch(self.pick()[1]["manifest"], {"data": {"key": "DDDD"}})

    def delete_child(self):
        subject = self.pick()[1]["manifest"]
        with suppress(NotFoundError):
            self.api.delete(subject)
        self.uids.pop(subject["metadata"]["name"], None)
        self.foreign.pop(subject["metadata"]["name"], None)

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

    def check_nothing_was_lost(self):
        for each in self.api.list("v1", "ConfigMap", self.places[0]):
            name = each["metadata"]["name"]
            stamp = each["metadata"].get("annotations", {}).get("wasmop.dev/stamp")
            if name.endswith("-extra") and name.removesuffix("-extra") in self.wanted and stamp:
                self.extras.setdefault(name, each)
        protected = {each["metadata"]["name"] for each in self.manifests()}
        protected |= {*self.orphans, *([] if self.may_lose_extras else self.extras)}
        assert not protected & {each.name for each in self.cluster.audit.writes(verb="delete")}
        # The garbage collector's deletions are not in the log, but would show as a new UID or none.
        live = {each["metadata"]["name"]: each for each in self.children()}
        assert set(self.orphans) <= set(live)
        for name in protected & set(live):
            found = live[name]["metadata"]["uid"]
            assert self.uids.setdefault(name, found) == found
            assert self.foreign.get(name, {}).items() <= live[name]["data"].items()

    def is_orphan(self, live):
        stamp = json.loads(live["metadata"]["annotations"]["wasmop.dev/stamp"])
        return stamp["uid"] in self.orphaned

    def approve_deletions(self):
        for parent in self.api.list(self.things.api_version, "Thing"):
            held = condition(parent, "DeletionHeld")
            if held.get("reason") == "PluginChanged":
                run_remedy(self.cluster, held["message"])

    def has_settled(self):
        self.approve_deletions()
        live = {each["metadata"]["name"]: each for each in self.children() if not deleting(each)}
        wanted = {each["metadata"]["name"]: each for each in self.manifests()}
        # An orphaning deletion also leaves what was about to be pruned.
        strays = set(live) - set(wanted) - set(self.orphans)
        assert all(self.is_orphan(live[name]) for name in strays)
        for name, subject in wanted.items():
            assert live[name]["data"] == subject["data"] | self.foreign.get(name, {})
        parents = self.api.list(self.things.api_version, "Thing")
        verdicts = {each["metadata"]["name"]: condition(each).get("reason") for each in parents}
        assert verdicts == dict.fromkeys(self.wanted, "Healthy")
        return True


def test_chaos_ends_with_exactly_the_wanted_objects(testbed):
    cluster = testbed.new_cluster(controllers=True)
    manage = [rule("", "configmaps", "secrets", namespaces=["test-*"])]
    cluster.api.create(crd(OPTIONAL, "Widget"))
    cluster.api.wait_for_kind(f"{OPTIONAL}/v1", "Widget")
    # From a registry, since the deletions of a local file need no approval.
    spec = {"source": testbed.registry.push(plugin("scripted")), "config": {"also": []}}
    things = Scripted(testbed, cluster=cluster, permissions={"manage": manage}, **spec).serve()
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
        chaos.take_over: 2,
        chaos.write_to_child: 2,
        chaos.change_plugin: 2,
        chaos.toggle_discovery: 1,
    }
    for step, act in enumerate(chaos.random.choices([*weights], [*weights.values()], k=STEPS)):
        act()
        if step == STEPS // 2:
            cluster.restart_api_server()

    set_answering(cluster.api, OPTIONAL, True)
    chaos.check_nothing_was_lost()
    assert chaos.extras and chaos.orphans and chaos.foreign and chaos.bystanders
    chaos.may_lose_extras = True
    eventually(chaos.has_settled, "exactly the wanted objects")
    chaos.check_nothing_was_lost()
    for each in chaos.bystanders:
        assert revision(cluster.api, each) == each["metadata"]["resourceVersion"]
    assert "panicked" not in things.host.output()
