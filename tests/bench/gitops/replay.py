"""One Application's sync as wasmop wrote it, for the floor to send to every Application."""

import json

from bench.gitops.shops import Shop
from bench.gitops.versions import Versions
from bench.harness.floor import Floor, Waves
from testbed import Api, Json, manifest
from testbed.api import identity

MANAGER = "wasmop/application"
EVENT_FIELDS = (
    *("involvedObject", "type", "reason", "message", "source"),
    *("firstTimestamp", "lastTimestamp", "count"),
)


class Witness:
    """Follows one Application from sync to sync."""

    def __init__(self, api: Api, floor: Floor, shop: Shop, application: Json) -> None:
        self._api = api
        self._floor = floor
        self._shop = shop
        self._application = application
        self._versions = Versions(api, application)

    def last_sync(self, commit: str, image: str) -> "Replay":
        floor, wanted = self._floor, self._shop.deployment(image)
        marks = self._api.get(*identity(wanted))["metadata"]
        annotations = {
            key: value for key, value in marks["annotations"].items() if "kubernetes.io" not in key
        }
        wanted["metadata"] |= {"labels": marks["labels"], "annotations": annotations}
        begin, *later = map(self._patch_again, self._versions.patches())
        events = [each for each in self._api.events(self._application) if commit in each["message"]]
        requests = [begin, floor.apply(wanted, MANAGER), *later, *map(self._create_again, events)]
        return Replay(self._shop, requests)

    def _patch_again(self, change: Json) -> Json:
        # Under another name it would also pay for taking over wasmop's fields.
        request = self._floor.patch(self._application, change)
        return request | {"path": f"{request['path']}?fieldManager={MANAGER}"}

    def _create_again(self, event: Json) -> Json:
        again = manifest("v1", "Event", "", event["metadata"]["namespace"])
        again["metadata"]["generateName"] = event["metadata"]["generateName"]
        return self._floor.create(again | {field: event[field] for field in EVENT_FIELDS})


class Replay:
    def __init__(self, witness: Shop, requests: list[Json]) -> None:
        self._witness = witness
        self._text = json.dumps([[request] for request in requests])
        self.requests = len(requests)

    def to(self, shop: Shop) -> Waves:
        text = self._text.replace(self._witness.name, shop.name)
        waves: Waves = json.loads(text.replace(self._witness.overlay, shop.overlay))
        return waves
