"""Seeded runs of commits, hand edits, another controller's writes and takeovers.

Each goes through an Application in one namespace and through kubectl in another, and the two must
agree after every sync. `make compare-apply` runs many more seeds.
"""

import copy
import difflib
import json
import os
import re
from itertools import product
from random import Random

import pytest
import yaml

from applications import REFRESH, TRACKING
from applying import generate
from engine.manifests import crd, version
from testbed import ApiError, unique
from testbed.host import READY_TIMEOUT

SEEDS = range(*map(int, os.environ.get("WASMOP_APPLY_SEEDS", "0-1").split("-")))
# A null at a takeover; a renumbered port of which somebody has edited a field.
RARE = [("apply", 11), ("server-side", 47)]
SYNCS = 5
WAYS = {
    "apply": ([], ["apply"]),
    "server-side": (["ServerSideApply=true"], ["apply", "--server-side", "--force-conflicts"]),
    "replace": (["Replace=true"], ["replace"]),
}
# Others have added a mount or a container that needs what git drops. Only a person can choose.
UNMENDABLE = re.compile(r"volumeMounts\[\d\]\.name: Not found|\.image: Required value")
# What is not a manifest's to say, or differs from one namespace to another.
BOOKKEEPING = (
    "wasmop.dev/",
    "argocd.argoproj.io/",
    "kubectl.kubernetes.io/",
    "deployment.kubernetes.io/",
)


@pytest.fixture(scope="module")
def makers(testbed):
    group, api = f"{unique('widgets')}.test", testbed.cluster.api
    api.create(crd(group, "Widget", version(spec=generate.WIDGET)))
    api.wait_for_kind(f"{group}/v1", "Widget")
    return generate.makers(group)


def content(live):
    """What must be equal in the two namespaces."""
    kept = {
        key: copy.deepcopy(value)
        for key, value in live.items()
        if key not in ("metadata", "status")
    }
    for field in ("clusterIP", "clusterIPs"):
        kept.get("spec", {}).pop(field, None)
    kept["metadata"] = {"name": live["metadata"]["name"]}
    for part in ("labels", "annotations"):
        found = live["metadata"].get(part, {}).items()
        kept["metadata"][part] = {
            key: value for key, value in found if not key.startswith(BOOKKEEPING)
        }
    return kept


def merge_patch(before, after):
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    changed = {
        key: merge_patch(before.get(key), value)
        for key, value in after.items()
        if before.get(key) != value
    }
    return dict.fromkeys(before.keys() - after.keys()) | changed


def difference(theirs, ours):
    lines = [yaml.safe_dump(each).splitlines() for each in (theirs, ours)]
    return "\n".join(difflib.unified_diff(*lines, "kubectl", "wasmop", n=8, lineterm=""))


def placed(subject, namespace):
    return subject | {"metadata": subject["metadata"] | {"namespace": namespace}}


class Run:
    def __init__(self, argo, makers, way, seed):
        self.cluster, self.api = argo.testbed.cluster, argo.testbed.cluster.api
        self.random, self.makers, self.way = Random(f"{way} {seed}"), makers, way
        self.ours, self.theirs = self.cluster.namespace(), self.cluster.namespace()
        self.git = [make(self.random) for make in makers]
        self.app = argo.app(self.ours, syncPolicy={"syncOptions": WAYS[way][0]})
        self.is_created = False
        # Objects that kubectl could not write, so that the two namespaces have parted.
        self.parted = set()
        self.compared = 0

    def kubectl(self, namespace, *command):
        """Syncs as Argo CD would, and gives the indexes of the objects that failed."""
        marked = copy.deepcopy(self.git)
        for each in marked:
            group, name = each["apiVersion"].rpartition("/")[0], each["metadata"]["name"]
            mark = f"{self.app.name}:{group}/{each['kind']}:{namespace}/{name}"
            each["metadata"].setdefault("annotations", {})[TRACKING] = mark
        flags = ["-n", namespace, "--field-manager=argocd-controller", "-o", "name", "-f", "-"]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": marked})
        done = self.cluster.kubectl(*command, *flags, stdin=listed, check=False).stdout.split()
        names = {each.partition("/")[2] for each in done}
        assert names, "kubectl wrote nothing"
        return {index for index, each in enumerate(marked) if each["metadata"]["name"] not in names}

    def sync_theirs(self, namespace):
        is_new = self.api.find("v1", "ConfigMap", "settings", namespace) is None
        command = ["create"] if self.way == "replace" and is_new else WAYS[self.way][1]
        self.parted |= self.kubectl(namespace, *command)

    def remove_unmendable(self, message):
        """Deletes the objects that a message names, if kubectl has failed on them too."""
        for index in self.parted:
            if f'"{self.git[index]["metadata"]["name"]}" is invalid' in message:
                self.api.delete(placed(self.git[index], self.ours))
                self.api.wait_gone(placed(self.git[index], self.ours))

    def sync_ours(self):
        commit = self.app.repository.commit(
            {f"app/{each['metadata']['name']}.yaml": json.dumps(each) for each in self.git}
            | {"README.md": unique("commit")}
        )
        if not self.is_created:
            self.app.create()
            self.is_created = True
        self.app.patch({"operation": {"sync": {"syncOptions": WAYS[self.way][0]}}})

        def is_over(live):
            state = live["status"]["operationState"]
            return "operation" not in live and state["syncResult"]["revision"] == commit

        state = self.api.wait(self.app.subject, is_over, READY_TIMEOUT)["status"]["operationState"]
        return commit, state

    def is_valid(self, subject):
        path = self.api.path(subject["apiVersion"], subject["kind"], None, "default")
        try:
            self.api.request("POST", path, subject, dryRun="All")
        except ApiError as error:
            assert error.code == 422, error
            return False
        return True

    def commit(self):
        for index, make in enumerate(self.makers):
            blended = generate.blend(self.random, self.git[index], make(self.random))
            if self.random.random() < 0.7 and self.is_valid(blended):
                self.git[index] = blended

    def disturb(self):
        """A hand edit, or another controller's apply, of the same fields in both namespaces."""
        for index, make in enumerate(self.makers):
            subject, other, chance = self.git[index], make(self.random), self.random.random()
            if index in self.parted or chance > 0.6:
                continue
            before = content(self.api.refresh(placed(subject, self.theirs)))
            edit = merge_patch(before, generate.blend(self.random, before, other, removes=0.1))
            # Taking a whole map off would take wasmop's marks and kubectl's annotation too.
            edit["metadata"] = {
                part: each for part, each in edit.get("metadata", {}).items() if each
            }
            for namespace in self.theirs, self.ours:
                try:
                    if chance < 0.4:
                        self.api.patch(placed(subject, namespace), edit, manager="kubectl-edit")
                    else:
                        self.api.apply(placed(other, namespace), manager="controller")
                except ApiError as error:
                    assert error.code == 422, error
                    if namespace == self.ours:
                        self.parted.add(index)
                    break
            # What another controller's apply removes depends on who else owns it, not on a sync.
            if (
                chance >= 0.4
                and len({json.dumps(each, sort_keys=True) for each in self.contents(subject)}) > 1
            ):
                self.parted.add(index)

    def contents(self, subject):
        return [
            content(self.api.refresh(placed(subject, each))) for each in (self.ours, self.theirs)
        ]

    def check(self, when):
        for index, subject in enumerate(self.git):
            if index not in self.parted:
                ours, theirs = self.contents(subject)
                assert ours == theirs, f"{when}: {subject['kind']}:\n{difference(theirs, ours)}"
                self.compared += 1


@pytest.mark.parametrize(("way", "seed"), sorted({*product(WAYS, SEEDS), *RARE}))
def test_a_sync_gives_what_kubectl_gives(argo, makers, way, seed, record_property):
    run = Run(argo, makers, way, seed)
    # Argo CD's time, before wasmop takes over.
    for _ in range((seed + list(WAYS).index(way)) % 3):
        for namespace in run.ours, run.theirs:
            run.sync_theirs(namespace)
        run.disturb()
        run.commit()
    for number in range(SYNCS):
        run.sync_theirs(run.theirs)
        commit, state = run.sync_ours()
        for _ in makers:
            if UNMENDABLE.search(state["message"]):
                run.remove_unmendable(state["message"])
                commit, state = run.sync_ours()
        assert state["phase"] == "Succeeded", f"sync {number}: {state['message']}"
        run.check(f"sync {number}")
        run.app.refresh()
        run.api.wait(
            run.app.subject,
            lambda live: REFRESH not in json.dumps(live["metadata"].get("annotations")),
        )
        status = run.app.wait(None, None, revision=commit)
        differing = [each["kind"] for each in status["resources"] if each["status"] != "Synced"]
        assert not differing, f"sync {number}"
        if number < SYNCS - 1:
            run.disturb()
            run.commit()
    record_property("compared", run.compared)
    assert run.compared >= SYNCS * len(makers) / 2, "kubectl failed too often to compare"
