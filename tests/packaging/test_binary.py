"""A binary that cargo installed, in WASMOP_TEST_BIN, needs no file of the checkout."""

import os
import shutil
from pathlib import Path

import pytest

from testbed import ROOT, Testbed
from testbed.paths import SEARCH_PATH


def test_the_testbed_runs_the_installed_binary() -> None:
    installed = Path(os.environ["WASMOP_TEST_BIN"], "wasmop")
    assert shutil.which("wasmop", path=SEARCH_PATH) == str(installed)
    assert not installed.is_relative_to(ROOT)


@pytest.mark.parametrize("language", ["rust", "go", "python", "typescript"])
def test_it_scaffolds_the_same_plugin_as_the_checkouts_binary(
    testbed: Testbed, tmp_path: Path, language: str
) -> None:
    def scaffold(program: str | Path, folder: Path) -> dict[Path, bytes]:
        testbed.workspace.run(program, "new", folder / "note", "--lang", language)
        files = [each for each in folder.rglob("*") if each.is_file()]
        return {each.relative_to(folder): each.read_bytes() for each in files}

    expected = scaffold(ROOT / "dist" / "wasmop", tmp_path / "checkout")
    assert expected
    assert scaffold("wasmop", tmp_path / "installed") == expected
