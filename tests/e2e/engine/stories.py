"""The engine on a cluster in memory: a scripted parent, through the steps of a case."""

import json

from testbed import condition, manifest, plugin
from testbed.scripted import script


def merge_patch(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: merge_patch(old.get(key), new[key]) for key in new}


def reference(subject):
    return {"kind": subject["kind"], "name": subject["metadata"]["name"]}


class State(dict):
    """A step's `expect`. It has a `status`, so `condition` reads it as it would the parent."""

    @property
    def names(self):
        return {each["metadata"]["name"] for each in self.get("objects", [])}

    @property
    def ready(self):
        return condition(self)["status"], condition(self)["reason"]

    def live(self, subject):
        [found] = [each for each in self["objects"] if reference(each) == reference(subject)]
        return found

    def deleting(self, subject):
        return "deletionTimestamp" in self.live(subject)["metadata"]


class Story:
    """Each method takes one more step, and gives the state once the parent has settled."""

    def __init__(self, testbed, folder):
        self._testbed, self._file = testbed, folder / "case.json"

    def start(self, config=None, metadata=None, given=(), **keys):
        self._script, self._steps = script(**keys), []
        fields = {"metadata": metadata or {}, "spec": {"script": self._script}}
        parent = manifest("example.com/v1", "Thing", "a", **fields)
        self._case = {"parent": parent, "config": config or {}, "objects": list(given)}
        return self.step()

    def step(self, **changes):
        """With no changes, it asks for a pass."""
        self._steps.append(changes)
        case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "steps": self._steps}
        self._file.write_text(json.dumps(case | self._case))
        self._testbed.wasmop("test", self._file, "--update", "--plugin", plugin("scripted"))
        return State(json.loads(self._file.read_text())["steps"][-1]["expect"])

    def play(self, **keys):
        """Replaces the parent's script."""
        old, self._script = self._script, script(**keys)
        return self.step(parent={"spec": {"script": merge_patch(old, self._script)}})

    def patch(self, subject, change):
        return self.step(patch=[reference(subject) | change])

    def delete(self, subject):
        return self.step(delete=[reference(subject)])

    def delete_parent(self):
        return self.step(deleteParent=True)
