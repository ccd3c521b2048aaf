"""What a deletion rests on must still hold when its turn comes."""

import base64
import json
import threading

import pytest

from engine.observing import intact
from loss.holding import ANYWHERE, wait_held
from testbed import eventually, manifest, rule, unique
from testbed.certificates import Authority
from testbed.scripted import Scripted, child, config_map
from testbed.serving import Handler, Server


@pytest.fixture
def gate(api, namespace, tmp_path):
    """Holds up the deletion of any ConfigMap in the namespace until it is opened."""

    class Gate(Handler):
        installed, reached, opened = threading.Event(), threading.Event(), threading.Event()

        def do_POST(self):
            review = json.loads(self.body())
            request = review.pop("request")
            self.installed.set()
            if request["operation"] == "DELETE":
                self.reached.set()
                self.opened.wait()
            review["response"] = {"uid": request["uid"], "allowed": True}
            self.answer(200, json.dumps(review).encode(), "application/json")

    authority = Authority(tmp_path)
    server = Server(Gate, tls=authority.issue())
    rules = rule("", "configmaps", apiVersions=["v1"], operations=["CREATE", "DELETE"])
    webhook = {
        "name": "gate.example.com",
        "clientConfig": {
            "url": server.url,
            "caBundle": base64.b64encode(authority.certificate.read_bytes()).decode(),
        },
        "rules": [rules],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    configuration = api.create(manifest(*kind, unique("gate"), webhooks=[webhook]))
    eventually(
        lambda: api.create(config_map(unique("probe"), namespace)) and Gate.installed.is_set()
    )
    yield Gate
    Gate.opened.set()
    api.delete(configuration)
    server.close()


def test_a_namespace_stays_if_another_parent_moves_in_during_the_prune(
    testbed, api, namespace, group, gate
):
    manage = [ANYWHERE, rule("", "namespaces", clusterScoped=True)]
    things = Scripted(testbed, group, permissions={"manage": manage}).serve()
    shared = manifest("v1", "Namespace", unique("test"))
    objects = [child(shared, whenDropped="delete"), config_map("earlier")]
    first = things.converge(namespace, "first", objects=objects)

    things.play(first)
    eventually(gate.reached.is_set)
    theirs = config_map("theirs", shared["metadata"]["name"])
    things.converge(namespace, "second", objects=[theirs])
    gate.opened.set()
    assert "second" in wait_held(api, first, "InUse")
    assert intact(api, shared)
