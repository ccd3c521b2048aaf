"""Short questions about what is in a cluster."""

from datetime import datetime

from testbed import dig, eventually


def names(api, namespace, kind="ConfigMap", api_version="v1"):
    return {each["metadata"]["name"] for each in api.list(api_version, kind, namespace)}


def uid(api, subject):
    return api.refresh(subject)["metadata"]["uid"]


def revision(api, subject):
    return api.refresh(subject)["metadata"]["resourceVersion"]


def finalizers(live):
    return live["metadata"].get("finalizers", [])


def deleting(live):
    return "deletionTimestamp" in live["metadata"]


def intact(api, subject):
    """Whether it exists and nobody has asked for its deletion."""
    metadata = subject["metadata"]
    place = metadata["name"], metadata.get("namespace")
    live = api.find(subject["apiVersion"], subject["kind"], *place)
    return live is not None and not deleting(live)


def marks(live):
    """wasmop's labels and annotations."""
    return {
        part: {k: v for k, v in live["metadata"].get(part, {}).items() if "wasmop.dev/" in k}
        for part in ("labels", "annotations")
    }


def wait_value(api, subject, *path, equals):
    __tracebackhide__ = True
    return api.wait(subject, lambda live: dig(live, *path) == equals)


def wait_data(api, subject, **data):
    __tracebackhide__ = True
    return wait_value(api, subject, "data", equals=data)


def wait_event(api, subject, **fields):
    __tracebackhide__ = True

    def matching():
        return [each for each in api.events(subject) if fields.items() <= each.items()]

    return eventually(matching, f"an Event with {fields}")[0]


def seconds(line):
    """When a line was logged."""
    return datetime.fromisoformat(line["timestamp"]).timestamp()
