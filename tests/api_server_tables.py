"""Writes the two tables that hold the in-memory cluster to a real one: `make api-server-tables`.

One has the API server's answers to the writes of e2e/cases/writes.yaml. The other has the built-in
kinds: the control plane's discovery and OpenAPI, less all that a write does not depend on.
A schema is the name of a type or of another schema, or else a map of OpenAPI's keywords.
"""

import json

from testbed import Testbed, dig, load
from testbed.api import Api, ApiError
from testbed.objects import Json
from testbed.paths import ROOT

TABLE = ROOT / "host/cluster/src/memory/built_in.json"
WRITES = ROOT / "tests/e2e/cases/writes.yaml"
ANSWERS = WRITES.with_name("answers.json")
# These hold any JSON, or hold themselves.
OPEN = ("RawExtension", "FieldsV1", "JSON", "JSONSchemaProps", "CustomResourceSubresourceStatus")


def short(reference: str) -> str:
    return ".".join(reference.split(".")[-3:])


def compact(schema: Json, all_schemas: Json, used: Json) -> str | Json:
    reference = schema.get("allOf", [schema])[0].get("$ref", "").rpartition("/")[2]
    if reference:
        name = short(reference)
        if name.endswith(OPEN):
            return "any"
        if name.endswith("Quantity"):
            return "quantity"
        if name.endswith("IntOrString"):
            return "int-or-string"
        if name not in used:
            used[name] = compact(all_schemas[reference], all_schemas, used)
        if "x-kubernetes-map-type" in schema:
            return {"is": name, "x-kubernetes-map-type": schema["x-kubernetes-map-type"]}
        return name
    kept: Json = {}
    if "properties" in schema:
        fields = schema["properties"].items()
        kept["properties"] = {name: compact(field, all_schemas, used) for name, field in fields}
    for keyword in ("items", "additionalProperties"):
        if keyword in schema:
            kept[keyword] = compact(schema[keyword], all_schemas, used)
    for keyword in ("list-type", "list-map-keys", "map-type"):
        if schema.get(f"x-kubernetes-{keyword}"):
            kept[f"x-kubernetes-{keyword}"] = schema[f"x-kubernetes-{keyword}"]
    # A list is atomic unless it says otherwise.
    if kept.get("x-kubernetes-list-type") == "atomic":
        del kept["x-kubernetes-list-type"]
    scalar = "int32" if schema.get("format") == "int32" else str(schema.get("type", "any"))
    # A list's key may have a default, as a port's protocol has.
    if schema.get("default") and not kept:
        return {"is": scalar, "default": schema["default"]}
    return kept or scalar


def table(api: Api) -> str:
    """`api` must be of a cluster with no CRD."""
    groups = api.request("GET", "/apis")["groups"]
    versions = ["v1", *(served["groupVersion"] for one in groups for served in one["versions"])]
    kinds: list[Json] = []
    used: Json = {}
    for version in versions:
        path = f"apis/{version}" if "/" in version else "api/v1"
        document = api.request("GET", f"/openapi/v3/{path}", accept="application/json")
        schemas = document["components"]["schemas"]
        resources = api.request("GET", f"/{path}")["resources"]
        names = {resource["name"] for resource in resources}
        group, _, number = version.rpartition("/")
        for resource in sorted(resources, key=lambda resource: resource["name"]):
            if "/" in resource["name"]:
                continue
            wanted = {"group": group, "version": number, "kind": resource["kind"]}
            [name] = [
                name
                for name, schema in schemas.items()
                if wanted in schema.get("x-kubernetes-group-version-kind", [])
            ]
            kinds.append(
                {
                    "apiVersion": version,
                    "kind": resource["kind"],
                    "plural": resource["name"],
                    "namespaced": resource["namespaced"],
                    "hasStatus": f"{resource['name']}/status" in names,
                    "watchable": "watch" in resource["verbs"],
                    "schema": compact({"$ref": name}, schemas, used),
                }
            )

    def line(value: object) -> str:
        return json.dumps(value, separators=(",", ":"))

    rows = ",\n".join(map(line, kinds))
    definitions = ",\n".join(f'"{name}":{line(used[name])}' for name in sorted(used))
    return f'{{"kinds":[\n{rows}\n],"schemas":{{\n{definitions}\n}}}}\n'


class Client:
    """Sends rows of writes.yaml, as host/cluster/src/memory/tests.rs does in memory."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self._uids: dict[str, str] = {}

    def answer(self, row: Json) -> object:
        text = json.dumps(row)
        for name, uid in self._uids.items():
            text = text.replace(f"${name}$", uid)
        try:
            return self._send(json.loads(text))
        except ApiError as error:
            message = str(error).split(": ", 2)[2]
            return error.code if row.get("onlyCode") else f"{error.code}: {message}"

    def _send(self, row: Json) -> object:
        api, kind, name = self._api, (row["of"]["apiVersion"], row["of"]["kind"]), row.get("name")
        api.wait_for_kind(*kind)
        path, collection = (api.path(*kind, each, self._namespace) for each in (name, None))
        query = {"fieldManager": row.get("by", "first")}
        if row.get("dryRun"):
            query["dryRun"] = "All"
        fields = row.get("apply") or row.get("create") or {}
        whole = {**row["of"], **fields, "metadata": {**fields.get("metadata", {}), "name": name}}
        merge = "application/merge-patch+json"
        if "apply" in row:
            style = "application/apply-patch+yaml"
            found = api.request("PATCH", path, whole, style, force="true", **query)
        elif "create" in row:
            found = api.request("POST", collection, whole, **query)
        elif "merge" in row:
            found = api.request("PATCH", path, row["merge"], merge, **query)
        elif "status" in row:
            found = api.request(
                "PATCH", f"{path}/status", {"status": row["status"]}, merge, **query
            )
        elif "delete" in row:
            options = dict(row["delete"])
            policy = options.pop("propagation", "background").title()
            api.request("DELETE", path, {"propagationPolicy": policy, "preconditions": options})
            return {}
        elif "list" in row:
            listed = api.list(*kind, self._namespace, labels=row["list"])
            return [each["metadata"]["name"] for each in listed]
        elif not (found := api.find(*kind, row["name"], self._namespace) or {}):
            return "absent"
        self._uids[row["name"]] = found["metadata"].get("uid", "")
        shown = {pointer: dig(found, *pointer.split("/")[1:]) for pointer in row.get("show", [])}
        if row.get("owners"):
            keys = "manager", "operation", "subresource"
            shown["owners"] = {
                " ".join(entry.get(key, "") for key in keys).strip(): entry["fieldsV1"]
                for entry in found["metadata"].get("managedFields", [])
            }
        return shown


def answers(api: Api) -> str:
    """`api` must be of a new cluster with no controllers."""
    client = Client(api, "default")
    lines = [json.dumps(client.answer(row), sort_keys=True) for row in load(WRITES)[0]["writes"]]
    return "[\n" + ",\n".join(lines) + "\n]\n"


if __name__ == "__main__":
    with Testbed() as testbed:
        private = testbed.new_cluster().api
        TABLE.write_text(table(private))
        ANSWERS.write_text(answers(private))
