"""Asking an API server that calls the scripted plugin's admission."""

import json

from testbed import eventually, manifest

CONFIGURATIONS = [
    ("admissionregistration.k8s.io/v1", f"{phase}WebhookConfiguration")
    for phase in ("Mutating", "Validating")
]
DEFAULTS = {"patch": {"spec": {"colour": "red"}}}


def told(subject, **scripts):
    """The object, with a script of its own for `mutate` or `validate`."""
    notes = {f"test.wasmop.dev/{step}": json.dumps(script) for step, script in scripts.items()}
    metadata = subject["metadata"]
    return subject | {
        "metadata": metadata | {"annotations": metadata.get("annotations", {}) | notes}
    }


def unwelcome(subject):
    return told(subject, validate={"refuse": "not this one"})


def thing(things, name, namespace, **fields):
    return manifest(things.api_version, things.kind, name, namespace, **{"spec": {}} | fields)


def serving(port):
    return ["--webhook-addr", f"127.0.0.1:{port}", "--webhook-url", f"https://127.0.0.1:{port}"]


def configurations(api, reconciler):
    every = [each for kind in CONFIGURATIONS for each in api.list(*kind)]
    return [each for each in every if each["metadata"]["name"].endswith(f".{reconciler}")]


def attempt(api, subject):
    """A dry run of a creation. Gives the code, and a line for each warning before the body."""
    path = api.path(
        subject["apiVersion"], subject["kind"], None, subject["metadata"].get("namespace")
    )
    connection = api.connect()
    try:
        headers = {**api.headers, "Content-Type": "application/json"}
        connection.request("POST", f"{path}?dryRun=All", json.dumps(subject), headers)
        response = connection.getresponse()
        return response.status, "\n".join(
            [*response.headers.get_all("Warning", []), response.read().decode()]
        )
    finally:
        connection.close()


def is_refused(api, subject):
    code, text = attempt(api, unwelcome(subject))
    return code == 403 and "not this one" in text


def wait_enforced(api, subject):
    """The API server takes a moment to learn of a configuration."""
    eventually(lambda: is_refused(api, subject), "the webhook being called")
