"""Objects and reads that many scripts use."""

import base64

from testbed import manifest
from testbed.scripted import CRD

OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# Stands for another controller that is not done with an object.
BLOCKER = "example.com/blocker"
# The answer to a read of something that does not exist.
ABSENT = {"ok": None}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def secret(name, namespace, **values):
    data = {key: encoded(value) for key, value in values.items()}
    return manifest("v1", "Secret", name, namespace, data=data)


def pod_spec(image="app:1", restart="Always"):
    return {"restartPolicy": restart, "containers": [{"name": "main", "image": image}]}


def deployment(name, namespace, image="app:1", kind="Deployment", **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(image)}
    spec = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return manifest("apps/v1", kind, name, namespace, spec=spec)


def job(name, namespace, image="app:1", **spec):
    spec = {"backoffLimit": 0, "template": {"spec": pod_spec(image, "Never")}, **spec}
    return manifest("batch/v1", "Job", name, namespace, spec=spec)


def claim(name, namespace, **fields):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("v1", "PersistentVolumeClaim", name, namespace, spec=spec, **fields)


def version(name="v1", spec=OPEN, status=OPEN, storage=True, subresource=True):
    schema = {"type": "object", "properties": {"spec": spec, "status": status}}
    return {
        "name": name,
        "served": True,
        "storage": storage,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}} if subresource else {},
    }


def crd(group, kind, *versions, **spec):
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "names": names, "scope": "Namespaced", **spec}
    spec["versions"] = list(versions) or [version()]
    return manifest(*CRD, f"{names['plural']}.{group}", spec=spec)


def get(subject, **query):
    """The read of this object."""
    kind = {"apiVersion": subject["apiVersion"], "kind": subject["kind"]}
    return {"get": {**kind, **subject["metadata"], **query}}


def listing(kind="ConfigMap", **query):
    return {"list": {"apiVersion": "v1", "kind": kind, **query}}


def fetch(url, method="GET", **query):
    return {"http": {"method": method, "url": url, **query}}
