"""The host's layers, as docs/architecture.md draws them."""

import graphlib
import re
import tomllib
from collections import defaultdict

import pytest

from testbed.paths import ROOT

HOST = ROOT / "host"
CRATES = [HOST, *sorted(manifest.parent for manifest in HOST.glob("*/Cargo.toml"))]
# Each may use only those in the layers before its own.
LAYERS = [
    {"model"},
    {"files", "registry"},
    {"sources", "cluster"},
    {"sandbox"},
    {"engine"},
    {"operator", "devtools", "viewer"},
    {"host"},
]


def dependencies(crate):
    return set(tomllib.loads((crate / "Cargo.toml").read_text())["dependencies"])


def expand(tree):
    """The paths in the body of a `use`."""
    while inner := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        paths = [inner[1] + name.strip() for name in inner[2].split(",") if name.strip()]
        tree = tree[: inner.start()] + ",".join(paths) + tree[inner.end() :]
    return [tuple(path.split(" as ")[0].strip().split("::")) for path in tree.split(",")]


def imports(source):
    """For each module, the modules of its crate that it names. Re-exports are followed."""
    texts = {}
    for file in source.rglob("*.rs"):
        module = file.relative_to(source).with_suffix("").parts
        if "tests" not in module:
            text = re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])
            texts[() if module in [("lib",), ("main",)] else module] = text
    used = {
        module: [path for tree in re.findall(r"\buse ([^;]+);", text) for path in expand(tree)]
        + [tuple(path.split("::")) for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", text)]
        for module, text in texts.items()
    }

    def resolve(module, path):
        while path and (path[0] in ["crate", "super"] or (*module, path[0]) in texts):
            module = {"crate": (), "super": module[:-1]}.get(path[0], (*module, path[0]))
            path = path[1:]
        for origin in used[module] if path else []:
            if origin[-1] == path[0] and (*module, origin[0]) in texts:
                return resolve(module, origin)
        return module

    return {module: {resolve(module, path) for path in paths} for module, paths in used.items()}


def cycle(source):
    """Among the modules of one folder, each taken with all that is below it."""
    graph = defaultdict(set)
    for module, others in imports(source).items():
        for other in others:
            parting = [at for at, (a, b) in enumerate(zip(module, other, strict=False)) if a != b]
            if parting:
                graph[module[: parting[0] + 1]].add(other[: parting[0] + 1])
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return ["::".join(module) for module in error.args[1]]
    return []


@pytest.mark.parametrize("crate", CRATES, ids=lambda crate: crate.name)
def test_a_crate_uses_only_lower_layers_and_has_no_import_cycle(crate):
    layer = next(index for index, names in enumerate(LAYERS) if crate.name in names)
    lower = {f"wasmop-{name}" for names in LAYERS[:layer] for name in names}
    assert {name for name in dependencies(crate) if name.startswith("wasmop-")} <= lower
    assert cycle(crate / "src") == []


def test_the_model_has_no_runtime_client_or_sandbox():
    assert not dependencies(HOST / "model") & {"tokio", "kube", "reqwest", "wasmtime"}


def test_a_cycle_through_a_re_export_is_found(tmp_path):
    (tmp_path / "lib.rs").write_text("mod a;\nmod b;\npub use a::A;")
    (tmp_path / "a.rs").write_text("use super::b::{self, B};")
    (tmp_path / "b.rs").write_text("fn f(_: crate::A) {}")
    assert set(cycle(tmp_path)) == {"a", "b"}
