"""Builds the plugin in the current folder: `python3 build.py OUTPUT`. `wasmop build` runs this.

With `--toolchain` in place of the output, it installs componentize-py and prints its folder.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

if sys.version_info < (3, 12):  # noqa: UP036
    sys.exit(
        "building a Python plugin needs Python 3.12 or later, and python3 is "
        f"{sys.version.split()[0]}; install it from https://www.python.org/downloads/"
    )

import tomllib

COMPONENTIZE_PY = "0.25.1"
SDK = Path(__file__).resolve().parent
ENTRY = """\
from wasmop._guest.exports import export
from wasmop._guest.webhooks import export_webhooks

import plugin

Reconciler = export(getattr(plugin, "plugin", None), {name!r}, {version!r})
Admission, Conversion = export_webhooks(plugin.plugin)
"""


def pip_install(requirements: list[str], folder: Path) -> None:
    """Leaves the folder complete or absent, also when two builds run at once."""
    if importlib.util.find_spec("pip") is None:
        sys.exit(
            f"building a Python plugin needs pip, which {sys.executable} lacks; "
            "run `python3 -m ensurepip`, or install your system's python3-pip"
        )
    print(f"Installing {', '.join(requirements)}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch, "packages")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
        quiet = {"PIP_ROOT_USER_ACTION": "ignore", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        command = [*pip, "--target", str(partial), "--", *requirements]
        if subprocess.run(command, env=os.environ | quiet, stdout=sys.stderr).returncode:
            sys.exit(f"pip could not install {', '.join(requirements)}")
        partial.mkdir(exist_ok=True)
        try:
            partial.rename(folder)
        except OSError:
            if not folder.exists():
                raise


def toolchain() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    toolchains = Path(os.environ.get("WASMOP_TOOLCHAINS") or cache / "wasmop-toolchains")
    folder = toolchains.resolve() / f"componentize-py-{COMPONENTIZE_PY}"
    if not folder.exists():
        pip_install([f"componentize-py=={COMPONENTIZE_PY}"], folder)
    return folder


def read_project() -> tuple[str, str, list[str]]:
    try:
        project = tomllib.loads(Path("pyproject.toml").read_text("utf-8-sig"))["project"]
        return str(project["name"]), str(project["version"]), project.get("dependencies", [])
    except (OSError, ValueError) as error:
        sys.exit(f"pyproject.toml: {error}")
    except KeyError:
        sys.exit("pyproject.toml: give the table [project] a name and a version")


def install_dependencies(requirements: list[str]) -> Path:
    """Gives a folder that looks like a virtual environment with just these packages."""
    environment = Path(".wasmop/python").resolve()
    packages, stamp = environment / "lib/site-packages", environment / "requirements.txt"
    wanted = "\n".join(requirements)
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        shutil.rmtree(environment, ignore_errors=True)
        if requirements:
            pip_install(requirements, packages)
        packages.mkdir(parents=True, exist_ok=True)
        stamp.write_text(wanted, "utf-8")
    return environment


def authors_part(errors: str) -> str:
    """Of a failed import of the plugin, the traceback from the project's first line on."""
    _, frame, rest = errors.partition('  File "/0/')
    if not frame:
        return errors
    traceback = (frame + rest).partition("\nCaused by:")[0].replace('File "/0/', 'File "').rstrip()
    if "\nModuleNotFoundError" in traceback:
        traceback += "; a package belongs under `dependencies` in pyproject.toml"
    return f"importing the plugin failed:\n{traceback}"


def build(output: str) -> None:
    name, version, requirements = read_project()
    if not (Path("plugin.py").exists() or Path("plugin/__init__.py").exists()):
        sys.exit("there is no plugin.py; write it, and set `plugin = Plugin(...)` in it")
    # Without VIRTUAL_ENV, componentize-py would take packages from the whole system.
    variables = {
        "PYTHONPATH": str(toolchain()),
        "VIRTUAL_ENV": str(install_dependencies(requirements)),
    }
    with tempfile.TemporaryDirectory() as entry:
        Path(entry, "wasmop_entry.py").write_text(ENTRY.format(name=name, version=version), "utf-8")
        # The project comes first, which is how a traceback tells the author's lines from ours.
        path = [flag for folder in (".", str(SDK), entry) for flag in ("--python-path", folder)]
        program = [sys.executable, "-P", "-c", "import componentize_py; componentize_py.script()"]
        world = ["--quiet", "--wit-path", str(SDK / "wit"), "--world", "guest"]
        command = [*program, *world, "componentize", *path, "wasmop_entry", "--output", output]
        done = subprocess.run(
            command, env=os.environ | variables, stderr=subprocess.PIPE, errors="replace"
        )
    if done.returncode:
        sys.exit(authors_part(done.stderr))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--toolchain":
        print(toolchain())
    else:
        build(sys.argv[1])
