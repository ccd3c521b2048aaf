"""What build.py says of a project that it cannot build."""

import subprocess
import sys
from pathlib import Path

import pytest
from build import authors_part

BUILD = Path(__file__).parents[1] / "build.py"


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("[project", "pyproject.toml: Expected ']'"),
        ('[project]\nname = "a"', "give the table [project] a name and a version"),
        ('\ufeff[project]\r\nname = "a"\r\nversion = "1"\r\n', "there is no plugin.py"),
    ],
)
def test_a_broken_project_is_told_what_to_mend(tmp_path: Path, manifest: str, message: str) -> None:
    (tmp_path / "pyproject.toml").write_bytes(manifest.encode())
    command = [sys.executable, str(BUILD), "out.wasm"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stderr and "Traceback" not in done.stderr


def test_a_failed_import_is_shown_from_the_authors_line() -> None:
    errors = """\
Traceback (most recent call last):
  File "<string>", line 1, in <module>
AssertionError: Traceback (most recent call last):
  File "/2/wasmop_entry.py", line 3, in <module>
    import plugin
  File "/0/plugin.py", line 2, in <module>
    import nope
ModuleNotFoundError: No module named 'nope'


Caused by:
    ModuleNotFoundError: No module named 'nope'
"""
    _, place, _, cause = authors_part(errors).splitlines()
    assert place == '  File "plugin.py", line 2, in <module>'
    assert cause.startswith("ModuleNotFoundError: No module named 'nope'; a package belongs")
