"""The writes to one object, recovered from a watch so that the floor can send them again."""

import json
from urllib.parse import urlencode

from testbed import Api, Json
from testbed.api import identity


class Versions:
    """Follows an object from now on."""

    def __init__(self, api: Api, subject: Json) -> None:
        self._api = api
        self._last = api.refresh(subject)
        api_version, kind, name, namespace = identity(subject)
        query = {
            "watch": "true",
            "fieldSelector": f"metadata.name={name}",
            "resourceVersion": self._last["metadata"]["resourceVersion"],
        }
        self._connection = api.connect()
        path = f"{api.path(api_version, kind, None, namespace)}?{urlencode(query)}"
        self._connection.request("GET", path, headers=api.headers)
        self._events = self._connection.getresponse()

    def patches(self) -> list[Json]:
        """A merge patch for each change since the last call, without the metadata."""
        latest, patches = self._api.refresh(self._last), []
        while self._last["metadata"]["resourceVersion"] != latest["metadata"]["resourceVersion"]:
            changed = json.loads(self._events.readline())["object"]
            patches.append(merge_patch({**self._last, "metadata": {}}, {**changed, "metadata": {}}))
            self._last = changed
        return patches


def merge_patch(before: Json, after: Json) -> Json:
    patch: Json = dict.fromkeys(before.keys() - after.keys())
    for key, value in after.items():
        old = before.get(key)
        if old != value:
            both_are_maps = isinstance(old, dict) and isinstance(value, dict)
            patch[key] = merge_patch(before[key], value) if both_are_maps else value
    return patch
