"""docs/recipes.md shows the code that is tested."""

import re
import textwrap

from testbed import plugin
from testbed.paths import ROOT

PROJECT = ROOT / "sdk/rust/examples/recipes"


def test_the_recipes_pass_their_cases(testbed):
    finished = testbed.wasmop("test", PROJECT, "--plugin", plugin("recipes"), check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    recipes = {path.stem for path in PROJECT.glob("src/*.rs")} - {"lib"}
    assert {path.stem.replace("-", "_") for path in PROJECT.glob("cases/*.yaml")} == recipes


def test_each_block_of_the_page_comes_from_a_tested_file():
    paths = [*PROJECT.glob("src/*.rs"), PROJECT / "reconciler.yaml"]
    files = [path.read_text() for path in [*paths, ROOT / "plugins/greeting/src/lib.rs"]]
    page = (ROOT / "docs/recipes.md").read_text()
    blocks = re.findall(r"```(rust|yaml)\n(.*?)```", page, re.DOTALL)
    assert blocks
    for language, block in blocks:
        # The YAML is part of a Reconciler's `spec`.
        wanted = textwrap.indent(block, "  ") if language == "yaml" else block
        assert any(wanted in file for file in files), block
