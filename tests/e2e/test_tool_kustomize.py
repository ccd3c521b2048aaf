"""The kustomize tool against the real `kustomize build` and `kustomize edit`."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from testbed.git import HttpGitServer, Link
from testbed.paths import EXAMPLES
from testbed.tools import Tool, write_tree

FIXTURES = Path(__file__).parent / "tool_fixtures" / "kustomize"
COMPONENT = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"


def config_map(name):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n"


@pytest.fixture
def source(tmp_path):
    shutil.copytree(EXAMPLES / "deploy-repo", tmp_path / "src")
    return shutil.copytree(FIXTURES, tmp_path / "src", dirs_exist_ok=True)


@pytest.fixture
def tool(testbed, source):
    return Tool(testbed, "kustomize", {"/src": source})


@pytest.fixture
def program(testbed, source):
    def run(folder, *arguments, check=True):
        return testbed.workspace.run("kustomize", *arguments, cwd=source / folder, check=check)

    return run


@pytest.mark.parametrize(
    "folder", ["shop/overlays/dev", "base", "overlay", "deprecated", "metadata", "schema"]
)
def test_a_build_is_what_the_program_prints(tool, program, folder):
    assert tool.yaml(path=f"/src/{folder}") == program(folder, "build").stdout


def test_json_output_holds_the_same_objects_in_the_same_order(tool, program):
    expected = list(yaml.safe_load_all(program("overlay", "build").stdout))
    assert tool.json(path="/src/overlay/", images=None) == expected


def test_a_kustomization_with_no_resources_gives_an_empty_array(tool, source):
    write_tree(source, {"none/kustomization.yaml": "resources: []\n"})
    assert tool.json(path="/src/none") == []


PATCH = '[{"op": "add", "path": "/spec/minReadySeconds", "value": 7}]'
DIGEST = "sha256:" + "ab" * 32
EDITS = {
    "names": (
        {"namePrefix": "a-", "nameSuffix": "-z", "namespace": "other"},
        ["set nameprefix a-", "set namesuffix -- -z", "set namespace other"],
    ),
    "images": (
        {"images": ["nginx=*:$TAG", f"redis@{DIGEST}", "exporter=localhost:5000/x:2"]},
        [f"set image nginx=*:v9 redis@{DIGEST} exporter=localhost:5000/x:2"],
    ),
    "replicas as a number": ({"replicas": [{"name": "web", "count": 0}]}, ["set replicas web=0"]),
    "replicas as text": ({"replicas": [{"name": "web", "count": "5"}]}, ["set replicas web=5"]),
    "labels": ({"commonLabels": {"a": "${TAG}x", "b": "1"}}, ["add label a:v9x b:1"]),
    "forced labels": (
        {"commonLabels": {"team": "other"}, "forceCommonLabels": True},
        ["add label --force team:other"],
    ),
    "labels outside selectors": (
        {"commonLabels": {"a": "b"}, "labelWithoutSelector": True},
        ["add label --without-selector a:b"],
    ),
    "labels in templates": (
        {"commonLabels": {"a": "b"}, "labelWithoutSelector": True, "labelIncludeTemplates": True},
        ["add label --without-selector --include-templates a:b"],
    ),
    "annotations": (
        {"commonAnnotations": {"link": "https://example.com/$TAG"}},
        ["add annotation link:https://example.com/$TAG"],
    ),
    "forced and expanded annotations": (
        {
            "commonAnnotations": {"owner": "$TAG$UNSET$$"},
            "commonAnnotationsEnvsubst": True,
            "forceCommonAnnotations": True,
        },
        ["add annotation --force owner:v9$"],
    ),
    "patches": (
        {"patches": [{"path": "paused.yaml"}, {"patch": PATCH, "target": {"kind": "Deployment"}}]},
        [
            "add patch --path paused.yaml",
            f"add patch --kind Deployment --patch {''.join(PATCH.split())}",
        ],
    ),
    "components": (
        {
            "components": ["../components/metrics", "../absent", "../components/token"],
            "ignoreMissingComponents": True,
        },
        ["add component ../components/metrics ../components/token"],
    ),
}


@pytest.mark.parametrize(("options", "edits"), EDITS.values(), ids=EDITS)
def test_an_option_does_what_kustomize_edit_does(tool, program, options, edits):
    built = tool.yaml(path="/src/overlay", variables={"TAG": "v9"}, **options)
    unedited = program("overlay", "build").stdout
    for edit in edits:
        program("overlay", "edit", *edit.split())
    assert built == program("overlay", "build").stdout != unedited


def test_options_keep_the_meaning_of_deprecated_fields(tool, program):
    built = tool.yaml(path="/src/shop/overlays/prod", images=["nginx:2.0"])
    program("shop/overlays/prod", "edit", "set", "image", "nginx:2.0")
    assert built == program("shop/overlays/prod", "build").stdout


def test_crlf_and_a_byte_order_mark_change_nothing(tool, source):
    arguments = {"path": "/src/shop/overlays/dev", "nameSuffix": "-z"}
    clean = tool.json(**arguments)
    for file in (source / "shop").rglob("*.yaml"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert tool.json(**arguments) == clean


def test_a_warm_instance_keeps_no_edit_schema_or_failure(tool, program, source):
    shutil.copytree(source / "schema", source / "bad-schema")
    write_tree(source, {"bad-schema/schema.yaml": "{"})
    folders = ["overlay", "schema", "no-schema", "bad-schema", "overlay"]
    runs = [{"path": f"/src/{folder}", "output": "yaml"} for folder in folders]
    done = tool.run({**runs[0], "nameSuffix": "-first"}, *runs)
    expected = [program(folder, "build", check=False).stdout for folder in folders]
    assert expected[1] != expected[2]
    assert done.stdout.endswith("".join(expected))
    assert "invalid schema file" in done.stderr


def test_hundreds_of_builds_in_one_instance_agree(tool, program):
    arguments = {"path": "/src/shop/overlays/dev", "output": "yaml", "namePrefix": "dev-"}
    expected = program("shop/overlays/dev", "build").stdout
    assert tool.run(*[arguments] * 200).stdout == expected * 200


def test_files_of_megabytes_arrive_whole(tool, program, source):
    lines = "".join(f"line {number}\n" for number in range(200_000))
    generator = "configMapGenerator: [{name: big, files: [a.txt, b.bin]}]"
    files = {"kustomization.yaml": generator, "a.txt": lines, "b.bin": bytes(range(256)) * 4000}
    write_tree(source / "big", files)
    assert tool.yaml(path="/src/big") == program("big", "build").stdout


def test_a_linked_folder_is_built_from_where_it_really_is(tool, program, source):
    write_tree(source, {"current": Link("shop/overlays/prod")})
    assert tool.yaml(path="/src/current") == program("", "build", "current").stdout


REJECTED = {
    "a file above the folder": ("resources: [../base/workloads.yaml]", {}, "is not in or below"),
    "a link to a file above the folder": (
        "resources: [link.yaml]",
        {"link.yaml": Link("../base/workloads.yaml")},
        "is not in or below",
    ),
    "a link out of the tree": (
        "resources: [link.yaml]",
        {"link.yaml": Link("../../outside/a.yaml")},
        "/src/bad/link.yaml is a symbolic link that leaves the repository",
    ),
    "a generator's link out of the tree": (
        "configMapGenerator: [{name: a, files: [link]}]",
        {"link": Link("../../outside/a.yaml")},
        "/src/bad/link is a symbolic link that leaves the repository",
    ),
    "a missing file": ("resources: [gone.yaml]", {}, "/src/bad/gone.yaml: file does not exist"),
    "an unknown field": ("resourcez: []", {}, '/src/bad/kustomization.yaml: .*"resourcez"'),
    "a broken kustomization": ("a: b\nc: [", {}, "/src/bad/kustomization.yaml: .*line 2"),
    "a broken resource": ("resources: [a.yaml]", {"a.yaml": "a: b\nc: d: e"}, "line 2.*a.yaml"),
    "a cycle": ("resources: [in]", {"in/kustomization.yaml": "resources: [..]"}, "cycle detected"),
    "a patch with no target": (
        "patches: [{path: a.yaml}]",
        {"a.yaml": config_map("a")},
        "no resource matches",
    ),
    "an exec plugin": (
        "generators: [a.yaml]",
        {"a.yaml": "{apiVersion: example.com/v1, kind: Script, metadata: {name: a}}"},
        "external plugins disabled",
    ),
    "a chart": ("helmCharts: [{name: a}]", {}, "helmCharts needs .* --enable-helm"),
}


@pytest.mark.parametrize(("kustomization", "files", "message"), REJECTED.values(), ids=REJECTED)
def test_what_the_program_rejects_fails_with_the_cause(
    tool, program, source, kustomization, files, message
):
    write_tree(source.parent, {"outside/a.yaml": config_map("outside")})
    write_tree(source / "bad", {"kustomization.yaml": kustomization, **files})
    assert program("bad", "build", check=False).returncode == 1
    assert re.search(message, tool.error(path="/src/bad"), re.DOTALL)


@pytest.mark.parametrize("base", ["../../other", "../link"])
def test_a_base_cannot_leave_its_tree_even_for_another_mount(tool, source, base):
    tool.mounts["/other"] = write_tree(source.parent / "other", {"kustomization.yaml": "bases: []"})
    write_tree(source, {"bad/kustomization.yaml": f"resources: [{base}]", "link": Link("../other")})
    assert re.search("(leads out of|leaves) the repository", tool.error(path="/src/bad"))


BAD_ARGUMENTS = [
    ({"path": "overlay"}, "give an absolute path"),
    ({"path": "/src/absent"}, "/src/absent: file does not exist"),
    ({"path": "/src/base/settings.env"}, "must name a folder"),
    ({"path": "/src/components"}, "unable to find one of 'kustomization.yaml'"),
    ({"prefix": "a"}, 'unknown field "prefix"'),
    ({"output": "xml"}, "use json or yaml"),
    ({"images": ["nginx"]}, "images: invalid format of image"),
    ({"replicas": [{"name": "web", "count": 1.5}]}, "replicas: invalid format"),
    ({"commonLabels": {"team": "b"}}, "Use forceCommonLabels"),
    ({"commonAnnotations": {"owner": "b"}}, "Use forceCommonAnnotations"),
    ({"commonLabels": {"a": "b"}, "labelIncludeTemplates": True}, "labelWithoutSelector"),
    ({"components": ["../absent"]}, "/src/absent: file does not exist"),
]


@pytest.mark.parametrize(("arguments", "message"), BAD_ARGUMENTS, ids=lambda case: f"{case}"[:40])
def test_a_bad_argument_is_named(tool, arguments, message):
    assert message in tool.error(**{"path": "/src/overlay", **arguments})


def test_every_url_dialect_becomes_a_repository_and_a_revision(tool, source):
    host = "git.example.com"
    dialects = {
        f"https://{host}/a/b//x?ref=v1": (f"https://{host}/a/b", "v1"),
        f"https://{host}/a/b/y?ref=v1&timeout=9": (f"https://{host}/a/b", "v1"),
        f"https://{host}/a/b/c.git/x?version=v2": (f"https://{host}/a/b/c.git", "v2"),
        f"https://{host}/a/_git/b/x": (f"https://{host}/a/_git/b", "HEAD"),
        f"git@{host}:a/b.git/x?ref=refs/pull/1/head": (f"git@{host}:a/b.git", "refs/pull/1/head"),
        f"ssh://git@{host}:2222/a/b": (f"ssh://git@{host}:2222/a/b", "HEAD"),
        "github.com/a/b/x?ref=main": ("https://github.com/a/b", "main"),
    }
    write_tree(source, {"remote/kustomization.yaml": json.dumps({"resources": list(dialects)})})
    needs = tool.needs(path="/src/remote")
    assert [(need["url"], need["revision"]) for need in needs] == [
        *dict.fromkeys(dialects.values())
    ]
    assert {need["kind"] for need in needs} == {"git"}
    assert len({need["mount"] for need in needs}) == len(needs)


def test_nested_remote_bases_and_components_build_as_with_git(tool, program, source, tmp_path):
    with HttpGitServer(tmp_path / "git") as server:
        inner, outer = server.repository("inner"), server.repository("outer")
        files = {
            inner.url: {
                "kustomization.yaml": "resources: [a.yaml]\nnameSuffix: -inner",
                "a.yaml": config_map("a"),
                "extra/kustomization.yaml": COMPONENT + "commonAnnotations: {extra: here}",
            },
            outer.url: {
                "app/kustomization.yaml": "resources: [../base]\nnamePrefix: outer-",
                "base/kustomization.yaml": f"resources: [b.yaml, '{inner.url}']",
                "base/b.yaml": config_map("b"),
            },
        }
        inner.commit(files[inner.url])
        outer.commit(files[outer.url])
        outer.tag("v1")
        root = {
            "bases": [f"{outer.url}//app?ref=v1"],
            "components": [f"{inner.url}//extra?ref=main"],
            "buildMetadata": ["originAnnotations", "transformerAnnotations"],
        }
        write_tree(source, {"remote/kustomization.yaml": json.dumps(root)})
        expected = program("remote", "build").stdout

    for wanted in [[(outer.url, "v1"), (inner.url, "main")], [(inner.url, "HEAD")]]:
        needs = tool.needs(path="/src/remote")
        assert [(need["url"], need["revision"]) for need in needs] == wanted
        for need in needs:
            tool.mounts[need["mount"]] = write_tree(
                tmp_path / need["mount"][1:], files[need["url"]]
            )
    # The program writes its placeholder folder for a URL that has no path.
    assert tool.yaml(path="/src/remote") == expected.replace("notCloned/", "")


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("escape", "../../../src/base leads out of the repository"),
        ("absent", "https://git.example.com/a/b has no folder absent at HEAD"),
        ("loop", "cycle detected"),
    ],
)
def test_a_bad_remote_base_fails_with_the_cause(tool, source, tmp_path, folder, message):
    kustomization = f"resources: ['https://git.example.com/a/b//{folder}']"
    write_tree(source, {"remote/kustomization.yaml": kustomization})
    [need] = tool.needs(path="/src/remote")
    files = {
        "escape/kustomization.yaml": "resources: [../../../src/base]",
        "loop/kustomization.yaml": kustomization,
    }
    tool.mounts[need["mount"]] = write_tree(tmp_path / "remote", files)
    assert message in tool.error(path="/src/remote")


@pytest.mark.parametrize("field", ["resources: ['{}']", "patches: [{{path: '{}'}}]"])
def test_a_single_file_by_url_is_asked_of_the_plugin(tool, source, tmp_path, field):
    with HttpGitServer(tmp_path / "git") as server:
        kustomization = field.format(f"{server.url}/org/repo/install.yaml")
        write_tree(source, {"remote/kustomization.yaml": kustomization})
        [need] = tool.needs(path="/src/remote")
        assert (need["kind"], need["url"]) == ("file", f"{server.url}/org/repo/install.yaml")
        assert not server.requests


def generating(**generator):
    return {"secretGenerator": [{"name": "db", **generator}]}


SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {a: hunter2}\n"
QUOTING = {
    "a literal": (generating(literals=["a=hunter2", "hunter2"]), ""),
    "a literal that is a map": (generating(literals=[{"a": "hunter2"}]), ""),
    "an env file": (generating(envs=["file"]), b"a=hunter2\xff"),
    "a merge": (generating(literals=["a=hunter2"], behavior="merge"), ""),
    "a repeated key": (generating(literals=["a=hunter2", "a=hunter2"]), ""),
    "no kind": ({"resources": ["file"]}, SECRET.replace("kind", "knid")),
    "no name": ({"resources": ["file"]}, SECRET.replace("name", "nmae")),
    "an alias": ({"resources": ["file"]}, SECRET.replace("hunter2", "*hunter2")),
    "a tag": ({"resources": ["file"]}, SECRET.replace("hunter2", "!!int hunter2")),
    "a map as a key": ({"resources": ["file"]}, SECRET.replace("hunter2", "{{hunter2}}")),
    "a text": ({"resources": ["file"]}, "hunter2"),
    "a patch": ({"patches": [{"patch": "stringData: {a: hunter2}"}]}, ""),
    "a patch and a path": ({"patches": [{"patch": SECRET, "path": "file"}]}, ""),
    "no target": (
        {"patches": [{"patch": '[{"op": "add", "path": "/a", "value": "hunter2"}]'}]},
        "",
    ),
    "an old patch": ({"patchesStrategicMerge": ["stringData: {a: hunter2}"]}, ""),
    "a wrong shape": (
        {
            "resources": ["file"],
            "patches": [{"patch": SECRET.replace("{a: hunter2}", "[hunter2]")}],
        },
        SECRET,
    ),
    "one name twice": (
        {"resources": ["file"], "namespace": "a"},
        "---\n".join(SECRET.replace("db}", f"db, namespace: {name}}}") for name in "bc"),
    ),
}


@pytest.mark.parametrize(("kustomization", "file"), QUOTING.values(), ids=QUOTING)
def test_an_error_quotes_no_value(tool, source, kustomization, file):
    write_tree(source / "bad", {"kustomization.yaml": json.dumps(kustomization), "file": file})
    assert "hunter2" not in tool.error(path="/src/bad")
