"""`wasmop new` and `wasmop build`, run by an installed binary outside the checkout."""

import shutil
import subprocess

import pytest
import yaml

from projects import LINK_SDK, Author
from testbed import ROOT, plugin

# Each language's source file, the program that builds it, and its native test.
# Rust's runs with the SDK's tests, where its dependencies are compiled already.
LANGUAGES = {
    "rust": ("src/lib.rs", "rustc", None),
    "go": ("main.go", "go", "go test -trimpath -vet=off"),
    "python": ("plugin.py", "python3", "pytest"),
    "typescript": ("plugin.ts", "node", f"{LINK_SDK} && node --test"),
}


@pytest.fixture(scope="module")
def author(testbed):
    return Author(testbed)


@pytest.fixture
def new(author, tmp_path):
    def new(language, flags=""):
        author.shell(f"wasmop new 'Web Shop' --lang {language} {flags}", tmp_path)
        return tmp_path / "Web Shop"

    return new


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def fails(author, line, folder, **variables):
    done = author.shell(line, folder, check=False, **variables)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_fresh_clone_of_a_new_project_builds_and_passes_its_tests(author, new, language):
    original = new(language, "--group shop.example.org --kind Proxy")
    commit = "git -c user.name=a -c user.email=a@example.com commit --message start"
    author.shell(f"git init && git add . && {commit} && git clone . '../a clone'", original)
    project = original.with_name("a clone")
    assert len(author.shell("git ls-files", project).stdout.splitlines()) <= 9

    assert author.shell("wasmop build 'a clone'", project.parent).stdout == ""
    author.shell("wasmop test", project)
    source, _, native_test = LANGUAGES[language]
    if native_test:
        author.shell(native_test, project)
    changed = author.shell("git status --porcelain", project).stdout.splitlines()
    assert set(changed) <= {"?? Cargo.lock"}

    assert "name: web-shop\n" in author.shell("wasmop inspect plugin.wasm", project).stdout
    crd = yaml.safe_load(author.shell("wasmop inspect plugin.wasm --crds", project).stdout)
    assert crd["metadata"]["name"] == "proxies.shop.example.org"
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    replicas = spec["properties"]["replicas"]
    assert (replicas["default"], replicas["minimum"], replicas["maximum"]) == (1, 0, 100)
    assert spec["properties"]["message"]["description"] == "What to say."

    built = (project / "plugin.wasm").read_bytes()
    with (project / source).open("a") as file:
        file.write("\n)(\n")
    assert source in fails(author, "wasmop build", project)
    assert (project / "plugin.wasm").read_bytes() == built


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_binary_carries_the_checkouts_sdk_and_no_clutter(new, language):
    carried = files_in(new(language) / ".wasmop" / "sdk")
    del carried[".files"]
    folder = ROOT / "sdk" / language
    assert carried == {path: (folder / path).read_bytes() for path in carried}
    left_out = ("template/", "tests/", "examples/", "_test.go", ".mk", ".work")
    tracked = subprocess.check_output(["git", "ls-files"], cwd=folder, text=True).splitlines()
    wanted = {path for path in tracked if not any(part in path for part in left_out)}
    # What is under a linked folder, git does not list.
    assert {path for path in carried if not path.startswith("wit/")} == {
        path for path in wanted if path.split("/")[0] != "wit"
    }


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_missing_toolchain_is_named_with_where_to_get_it(author, new, language):
    without = f"PATH=/nowhere {author.wasmop} build"
    message = fails(author, without, new(language))
    assert f"`{LANGUAGES[language][1]}` is not installed" in message
    assert "install it from https://" in message


def test_a_missing_rust_target_is_named_with_the_command_that_adds_it(author, new, tmp_path):
    stand_in = tmp_path / "rustc"
    stand_in.write_text(f'#!/bin/sh\nexec {shutil.which("rustc")} --sysroot "{tmp_path}" "$@"\n')
    stand_in.chmod(0o755)
    message = fails(author, f"PATH={tmp_path}:$PATH wasmop build", new("rust"))
    assert "rustup target add wasm32-unknown-unknown" in message


def test_a_build_mends_the_sdk_and_replaces_the_plugin_in_one_step(author, new):
    project = new("go")
    sdk, output = project / ".wasmop" / "sdk", project / "out" / "web.wasm"
    pristine = files_in(sdk)
    (sdk / "go.mod").write_text("from an older wasmop")
    (sdk / "wasmop" / "dropped.go").write_text("from an older wasmop")
    author.shell("wasmop build -o out/web.wasm", project)
    assert files_in(sdk) == pristine

    written, first = (sdk / "go.mod").stat().st_mtime_ns, output.read_bytes()
    source = project / "main.go"
    source.write_text(source.read_text().replace("Hello", "Howdy"))
    with output.open("rb") as reader:
        author.shell(
            "wasmop build -o out/web.wasm & wasmop build -o out/web.wasm && wait $!", project
        )
        assert reader.read() == first != output.read_bytes()
    assert (sdk / "go.mod").stat().st_mtime_ns == written
    assert [path.name for path in output.parent.iterdir()] == ["web.wasm"]


def test_new_overwrites_nothing(author, tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    (folder / "README.md").write_text("mine")
    (folder / "sample.yaml").write_text("mine")
    assert "sample.yaml exists already" in fails(author, "wasmop new . --lang go", folder)
    assert files_in(folder) == {"README.md": b"mine", "sample.yaml": b"mine"}

    (folder / "sample.yaml").unlink()
    author.shell("wasmop new . --lang go", folder)
    assert (folder / "README.md").read_text() == "mine"
    assert 'name: "shop"' in (folder / "reconciler.yaml").read_text()
    assert "go.mod exists already" in fails(author, "wasmop new . --lang python", folder)


def test_new_adds_to_a_repositorys_own_gitignore(author, tmp_path):
    (tmp_path / ".gitignore").write_text("/target/\nmine")
    author.shell("wasmop new . --lang rust", tmp_path)
    assert (tmp_path / ".gitignore").read_text() == "/target/\nmine\n/.wasmop/\n/plugin.wasm\n"


def test_new_prints_commands_that_a_shell_can_take(author, tmp_path):
    printed = author.shell('wasmop new "Ann\'s shop" --lang go', tmp_path).stdout
    [enter] = [line for line in printed.splitlines() if line.startswith("  cd ")]
    assert "go.mod" in author.shell(f"{enter} && ls", tmp_path).stdout


def test_a_name_that_holds_a_placeholder_is_kept(new):
    project = new("go", "--group my-plugin.example.com --kind GreetingCard")
    sample = yaml.safe_load((project / "sample.yaml").read_text())
    assert (sample["apiVersion"], sample["kind"]) == ("my-plugin.example.com/v1", "GreetingCard")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("9lives", "the folder's name"),
        ("世界", "the folder's name"),
        ("a" * 64, "the folder's name"),
        ("shop --group shop", "--group"),
        ("shop --group example.com/v1", "--group"),
        ("shop --group Shop.example.com", "--group"),
        ("shop --group shop.k8s.io", "--group"),
        ("shop --kind webSite", "--kind"),
        ("shop --kind 'Web\"Site'", "--kind"),
        (f"shop --kind {'A' * 60}", "--kind"),
    ],
)
def test_a_bad_name_is_refused_before_anything_is_written(author, tmp_path, arguments, named):
    assert fails(author, f"wasmop new --lang go {arguments}", tmp_path).startswith(
        f"error: {named}"
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("", "wasmop new"),
        ("absent", "absent: No such file"),
        ("notes.txt", "notes.txt: it is no WebAssembly module"),
        ("empty.wasm", "exports neither wasmop:plugin/reconciler"),
        ("cut.wasm", "cut.wasm: "),
        ("empty.wasm -o .", "it is a folder"),
    ],
)
def test_what_cannot_be_built_is_explained(author, tmp_path, arguments, said):
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "empty.wasm").write_bytes(b"\0asm\1\0\0\0")
    (tmp_path / "cut.wasm").write_bytes(b"\0asm\1\0\0\0\7\x40")
    before = files_in(tmp_path)
    assert said in fails(author, f"wasmop build {arguments}", tmp_path)
    assert files_in(tmp_path) == before


def test_a_component_is_passed_on_as_it_is(author, tmp_path):
    author.shell(f"wasmop build {plugin('hello')} -o copy.wasm", tmp_path)
    assert (tmp_path / "copy.wasm").read_bytes() == plugin("hello").read_bytes()
