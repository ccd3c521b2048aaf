"""What programs rely on. The metrics are in operations/test_monitoring.py, which has them all."""

import json
import re
from collections.abc import Iterator
from typing import Any

from previews import config_file
from promises import assert_kept
from testbed import ROOT, Json, plugin
from testbed.scripted import Scripted, config_map, script

OPTION = re.compile(r"^ {2,6}(?:(-\w), )?(--[-\w]+)( <)?|^  ([<\[][A-Z][^ ]*)", re.MULTILINE)


def options(command: str, text: str) -> Iterator[str]:
    """Each flag and argument in a `--help`, with its default, values and variable."""
    text = text.partition("\nExample")[0]
    found, position = list(OPTION.finditer(text)), 0
    for option, following in zip(found, [*found[1:], None], strict=True):
        short, long, takes_value, argument = option.groups()
        position += bool(argument)
        name = f"{command} {long or f'argument {position}'}"
        yield f"{name} VALUE" if takes_value else name
        if short:
            yield f"{name} short {short}"
        about = " ".join(text[option.end() : following and following.start()].split())
        # A default of several words is a description.
        yield from (f"{name} default {each}" for each in re.findall(r"\[default: (\S+)]", about))
        yield from (f"{name} variable {each}" for each in re.findall(r"\[env: (\w+)", about))
        for values in re.findall(r"\[possible values: (.*?)]", about):
            yield from (f"{name} value {each}" for each in values.split(", "))


def fields(path: str, schema: Json) -> Iterator[str]:
    yield f"{path} {schema.get('type', 'int-or-string')}"
    yield from (f"{path} value {each}" for each in schema.get("enum", []))
    for name, field in schema.get("properties", {}).items():
        if path.startswith("spec") and name not in schema.get("required", []):
            yield f"{path}.{name} optional"
        yield from fields(f"{path}.{name}", field)
    for keyword, step in [("items", "[]"), ("additionalProperties", ".*")]:
        if keyword in schema:
            yield from fields(path + step, schema[keyword])


def declarations(wit: str) -> Iterator[str]:
    """Each type, function and world whole, since a compiled plugin breaks even if one grows."""
    text = " ".join(re.sub(r"//.*", "", wit).split()).replace(", }", " }")
    [package] = re.findall(r"package (.*?);", text)
    yield from (f"{package} {world}" for world in re.findall(r"world \S+ {.*?}", text))
    for name, body in re.findall(r"interface (\S+) {((?:[^{}]|{.*?})*)}", text):
        items = re.findall(r"\S[^{;]*(?:;|{.*?};?)", body)
        yield from (f"{package} {name}: {item}" for item in items if not item.startswith("use "))


def option_keys(path: str, schema: Json) -> Iterator[str]:
    types = schema.get("type", schema.get("$ref", []))
    yield from (f"{path} {each}" for each in ([types] if isinstance(types, str) else types))
    yield from (f"{path} value {each}" for each in schema.get("enum", []))
    for choice in schema.get("anyOf", []):
        yield from option_keys(path, choice)
    if "items" in schema:
        yield from option_keys(f"{path}[]", schema["items"])
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name} {'required' if name in schema.get('required', []) else 'optional'}"
        yield from option_keys(f"{path}.{name}", field)


def keys(path: str, value: Any) -> Iterator[str]:
    yield path
    if isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)
    elif isinstance(value, dict) and not path.endswith(".manifest"):
        for name, field in value.items():
            yield from keys(f"{path}.{name}", field)


def test_the_plugin_interface_stays():
    wit = ROOT / "wit"
    found = [line for file in wit.rglob("*.wit") for line in declarations(file.read_text())]
    for name, schema in json.loads((wit / "options.schema.json").read_text())["$defs"].items():
        found += option_keys(name, schema)
    assert_kept("interface", found)


def test_every_verb_and_flag_stays(testbed):
    top = testbed.wasmop("-h").stdout
    listing = top.partition("Commands:\n")[2].partition("\n\n")[0]
    found = set(options("wasmop", top))
    for verb in set(re.findall(r"^  (\S+)", listing, re.MULTILINE)) - {"help"}:
        own = options(verb, testbed.wasmop(verb, "-h").stdout)
        found |= {line for line in own if not re.search(" --(help|log-)", line)} | {verb}
    assert_kept("commands", found)


def test_every_field_of_a_reconciler_stays(testbed):
    printed = json.loads(testbed.wasmop("install", "-o", "json").stdout)["items"]
    [crd] = [each for each in printed if each["kind"] == "CustomResourceDefinition"]
    [version] = [each for each in crd["spec"]["versions"] if each["name"] == "v1alpha1"]
    assert version["served"]
    parts = version["schema"]["openAPIV3Schema"]["properties"]
    assert_kept("reconciler", [*fields("spec", parts["spec"]), *fields("status", parts["status"])])


def test_every_key_of_the_outputs_for_programs_stays(testbed, api, group, namespace):
    things = Scripted(testbed, group).serve()
    parent = things.converge(namespace, "well", objects=[config_map("a", size="1")])
    api.wait_condition(things.create(namespace, "ill", fail={"message": "no"}), "False")

    def printed(*command: object) -> Any:
        run = testbed.wasmop(*command, "-o", "json", access=testbed.cluster.admin, check=False)
        return json.loads(run.stdout)

    status = printed("status", "-n", namespace)
    status["reconcilers"] = [each for each in status["reconcilers"] if each["name"] == things.name]
    # What cannot be seen depends on what other tests have left.
    status["unseen"].clear()
    things.host.stop()
    things.play(parent, **script([config_map("a", size="2"), config_map("b")]))
    outputs = {
        "status": status,
        "diff": printed("diff", things.name, *config_file(testbed, things.reconciler)),
        "inspect": printed("inspect", plugin("hello")),
    }
    assert_kept("outputs", [line for verb in outputs for line in keys(verb, outputs[verb])])
