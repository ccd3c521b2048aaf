"""The helm tool against the real `helm template` and `helm dependency build`."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from testbed.charts import ChartRepository, package
from testbed.git import Link
from testbed.tools import Tool, write_tree

FIXTURES = Path(__file__).parent / "tool_fixtures" / "helm"
VERSIONED = {
    "templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\n"
    "metadata: {name: '{{ .Chart.Name }}-{{ .Chart.Version }}'}\n"
}


def chart_file(name, version="1.0.0", **fields):
    return json.dumps({"apiVersion": "v2", "name": name, "version": version, **fields})


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "src")


@pytest.fixture
def tool(testbed, source):
    return Tool(testbed, "helm", {"/src": source})


@pytest.fixture
def program(testbed, source, tmp_path):
    def run(folder, *arguments, check=True):
        home = {"HOME": tmp_path / "home"}
        return testbed.workspace.run("helm", *arguments, cwd=source / folder, env=home, check=check)

    return run


OPTIONS = {
    "defaults": ({}, ""),
    "release": ({"releaseName": "web", "namespace": "prod"}, "--name-template web -n prod"),
    "cluster": (
        {"kubeVersion": "v1.30.2-eks-1", "apiVersions": ["monitoring.example.com/v1/Monitor"]},
        "--kube-version v1.30.2-eks-1 --api-versions monitoring.example.com/v1/Monitor",
    ),
    "no tests": ({"skipTests": True}, "--skip-tests"),
    "no CRDs": ({"skipCrds": True}, "--include-crds=false"),
    "no validation": (
        {"skipSchemaValidation": True, "values": "replicas: -1"},
        "--skip-schema-validation --set replicas=-1",
    ),
    "condition": ({"values": "orders: {enabled: false}"}, "--set orders.enabled=false"),
    "tag and global": (
        {"valuesObject": {"tags": {"analytics": True}, "global": {"region": "south"}}},
        "--set tags.analytics=true --set global.region=south",
    ),
    "an object replaces text": ({"values": "a: 1", "valuesObject": {"b": 2}}, "--set b=2"),
    "null removes a default": ({"valuesObject": {"big": None}}, "--set big=null"),
    "value files": (
        {"valueFiles": ["environments/b.yaml", "/shop/environments/$FILE.yaml"]},
        "-f environments/b.yaml -f environments/a.yaml",
    ),
    "a glob": (
        {"valueFiles": ["environments/*.yaml"]},
        "-f environments/a.yaml -f environments/b.yaml",
    ),
    "a deep glob around a named file": (
        {"valueFiles": ["environments/a.yaml", "environments/b.yaml", "**/{a,c}.yaml"]},
        "-f environments/a.yaml -f environments/b.yaml -f environments/more/c.yaml",
    ),
    "missing files": (
        {"valueFiles": ["x.yaml", "environments/a.yaml", "x/*"], "ignoreMissingValueFiles": True},
        "-f environments/a.yaml",
    ),
    "parameters": (
        {
            "parameters": [
                {"name": "number", "value": "07", "forceString": True},
                {"name": "number", "value": "8"},
                {"name": "commas", "value": r",a,,b\,c=d"},
                {"name": "list", "value": "{a,2}"},
                {"name": r"deep[1].a\.b", "value": "$FILE$$"},
            ]
        },
        r"--set-string number=07 --set number=8 --set commas=\,a\,\,b\,c=d --set list={a,2}"
        r" --set deep[1].a\.b=a$",
    ),
    "precedence": (
        {
            "valueFiles": ["environments/a.yaml"],
            "values": "{replicas: 3, image: {tag: inline}, motd: inline}",
            "parameters": [{"name": "replicas", "value": "4"}, {"name": "motd", "value": "set"}],
            "fileParameters": [{"name": "motd", "path": "files/motd.txt"}],
        },
        "-f environments/a.yaml --set image.tag=inline,replicas=4 --set-file motd=files/motd.txt",
    ),
}


@pytest.mark.parametrize(("options", "flags"), OPTIONS.values(), ids=OPTIONS)
def test_a_render_is_what_the_program_prints(tool, program, options, flags):
    expected = program("shop", "template", ".", "--include-crds", *flags.split()).stdout
    assert tool.yaml(path="/src/shop", variables={"FILE": "a"}, **options) == expected


def test_the_starter_chart_renders_as_in_the_program(tool, program):
    program("", "create", "starter")
    values = {"ingress": {"enabled": True}, "autoscaling": {"enabled": True}}
    expected = program("starter", "template", ".", f"--set-json={json.dumps(values)}").stdout
    assert tool.yaml(path="/src/starter", valuesObject=values) == expected


def test_json_output_flattens_lists_and_drops_empty_documents(tool, program):
    documents = list(yaml.safe_load_all(program("shop", "template", ".", "--include-crds").stdout))
    assert None in documents
    expected = [item for found in documents if found for item in found.get("items", [found])]
    assert tool.json(path="/src/shop") == expected


def test_an_archived_subchart_and_a_linked_file_render_as_in_the_program(tool, program, source):
    program("shop/charts", "package", "store")
    shutil.rmtree(source / "shop/charts/store")
    write_tree(source, {"shared.txt": "shared", "shop/files/linked.txt": Link("../../shared.txt")})
    rendered = tool.yaml(path="/src/shop", skipCrds=True)
    assert rendered == program("shop", "template", ".").stdout
    assert "linked.txt: shared" in rendered and "PersistentVolumeClaim" in rendered


def test_crlf_and_byte_order_marks_render_as_in_the_program(tool, program, source):
    for file in source.rglob("*"):
        if file.is_file():
            file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    printed = program("shop", "template", ".", "--include-crds", "-f", "environments/a.yaml").stdout
    documents = filter(None, yaml.safe_load_all(printed))
    expected = [item for found in documents for item in found.get("items", [found])]
    assert tool.json(path="/src/shop", valueFiles=["environments/a.yaml"]) == expected


def test_values_come_from_another_mount_by_its_ref(tool, program, tmp_path):
    other = write_tree(tmp_path / "other", {"prod/values.yaml": "replicas: 9", "key": "text"})
    tool.mounts["/ref-0"] = other
    rendered = tool.yaml(
        path="/src/shop",
        skipCrds=True,
        refs={"values": "/ref-0"},
        valueFiles=["$values/prod/values.yaml"],
        fileParameters=[{"name": "key", "path": "$values/key"}],
    )
    flags = [f"--values={other}/prod/values.yaml", f"--set-file=key={other}/key"]
    assert rendered == program("shop", "template", ".", *flags).stdout


def test_hundreds_of_renders_in_one_instance_keep_nothing_from_each_other(tool, program):
    plain = {"path": "/src/shop", "output": "yaml", "skipCrds": True}
    other = {**plain, "apiVersions": ["a/v1"], "kubeVersion": "1.30", "values": "replicas: 7"}
    flags = ["--api-versions=a/v1", "--kube-version=1.30", "--set=replicas=7"]
    expected = [program("shop", "template", ".", *more).stdout for more in (flags, [])]
    assert tool.run(*[other, plain] * 100).stdout == "".join(expected) * 100


def test_random_values_differ_between_runs_of_one_instance(tool, source):
    secret = "kind: Secret\nstringData: {password: a{{ randAlphaNum 20 }}}"
    write_tree(source / "random", {"Chart.yaml": chart_file("a"), "templates/a.yaml": secret})
    printed = tool.run(*[{"path": "/src/random", "output": "yaml"}] * 3).stdout
    assert len({found["stringData"]["password"] for found in yaml.safe_load_all(printed)}) == 3


def test_missing_dependencies_are_asked_for_in_one_round(tool, source):
    dependencies = [
        {"name": "a", "version": "^1.0.0", "repository": "https://charts.example.com"},
        {
            "name": "a",
            "version": "^1.0.0",
            "repository": "https://charts.example.com",
            "alias": "b",
        },
        {"name": "c", "repository": "oci://registry.example.com/charts"},
        {"name": "d", "version": "2.0.0", "repository": "alias:team"},
        {"name": "held", "version": "1.0.0", "repository": "https://charts.example.com"},
    ]
    files = {
        "Chart.yaml": chart_file("app", dependencies=dependencies),
        "charts/held-1.0.0.tgz": package("held", "1.0.0"),
    }
    write_tree(source / "app", files)
    needs = tool.needs(path="/src/app")
    assert [(need["kind"], need["url"], need["chart"], need["revision"]) for need in needs] == [
        ("chart", "https://charts.example.com", "a", "^1.0.0"),
        ("chart", "oci://registry.example.com/charts", "c", "*"),
        ("chart", "@team", "d", "2.0.0"),
    ]


@pytest.mark.parametrize("by_alias", [False, True])
def test_locked_and_local_dependencies_render_as_after_a_dependency_build(
    tool, program, source, tmp_path, by_alias
):
    write_tree(source / "local", {"Chart.yaml": chart_file("local"), **VERSIONED})
    with ChartRepository() as repository:
        repository.add("remote", "1.1.0", VERSIONED)
        program("", "repo", "add", "team", repository.url)
        url = "@team" if by_alias else repository.url
        remote = {"name": "remote", "version": "^1.0.0", "repository": url}
        local = {"name": "local", "version": "1.x", "repository": "file://../local"}
        dependencies = [remote, {**remote, "alias": "again"}, local]
        write_tree(source / "app", {"Chart.yaml": chart_file("app", dependencies=dependencies)})
        program("app", "dependency", "update")
        repository.add("remote", "1.2.0", VERSIONED)
        program("app", "dependency", "build")
    expected = program("app", "template", ".").stdout
    shutil.unpack_archive(source / "app/charts/remote-1.1.0.tgz", tmp_path, filter="data")
    shutil.rmtree(source / "app/charts")

    [need] = tool.needs(path="/src/app")
    assert (need["url"], need["chart"], need["revision"]) == (repository.url, "remote", "1.1.0")
    tool.mounts[need["mount"]] = tmp_path / "remote"
    assert tool.yaml(path="/src/app") == expected
    assert expected.count("kind: ConfigMap") == 3

    remote["version"] = "^2.0.0"
    write_tree(source / "app", {"Chart.yaml": chart_file("app", dependencies=dependencies)})
    assert "run `helm dependency update`" in tool.error(path="/src/app")


def depending_on(**dependency):
    return {"Chart.yaml": chart_file("bad", dependencies=[{"name": "shop", **dependency}])}


REJECTED = {
    "a syntax error": ({"templates/a.yaml": "\n{{ if }}"}, r"bad/templates/a.yaml:2"),
    "a nil pointer": ({"templates/a.yaml": "{{ .Values.a.b }}"}, r"a.yaml:1.*nil pointer"),
    "a call of fail": ({"templates/a.yaml": '{{ fail "no way" }}'}, r"a.yaml:1.*no way"),
    "the environment": ({"templates/a.yaml": '{{ env "HOME" }}'}, '"env" not defined'),
    "output that is not YAML": ({"templates/a.yaml": "a: b\nc: d: e"}, r"a.yaml.*line 2"),
    "endless inclusion": (
        {"templates/a.yaml": '{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}'},
        "nested reference name: a",
    ),
    "broken values": ({"values.yaml": "a: ["}, r"/src/bad: cannot load values.yaml.*line 1"),
    "no version": ({"Chart.yaml": "name: bad"}, "version is required"),
    "a later format": ({"Chart.yaml": chart_file("bad", apiVersion="v9")}, "apiVersion is v9"),
    "a library": ({"Chart.yaml": chart_file("bad", type="library")}, "library chart"),
    "a broken archive": ({"charts/a.tgz": "text"}, "a.tgz"),
    "a huge file": ({"big": bytes(6 << 20)}, "/src/bad/big is over Helm's limit of 5 MiB"),
    "a loop of links": ({"files/loop": Link("..")}, "loop of symbolic links"),
    "no repository": (depending_on(), "dependency shop: it is not in charts/"),
    "a local chart of another version": (
        depending_on(repository="file://../shop", version="2.x"),
        "has version 1.2.3, which does not match 2.x",
    ),
    "a local chart outside the tree": (
        depending_on(repository="file://../../shop"),
        "leads out of the repository",
    ),
}


@pytest.mark.parametrize(("files", "message"), REJECTED.values(), ids=REJECTED)
def test_what_the_program_rejects_fails_with_the_cause(tool, program, source, files, message):
    write_tree(source / "bad", {"Chart.yaml": chart_file("bad"), **files})
    assert program("bad", "template", ".", check=False).returncode == 1
    assert re.search(message, tool.error(path="/src/bad"), re.DOTALL)


def test_a_link_out_of_the_tree_is_never_read(tool, source, tmp_path):
    write_tree(tmp_path, {"outside.yaml": "a: b"})
    write_tree(source, {"link.yaml": Link("../outside.yaml")})
    arguments = {"valueFiles": ["../link.yaml"], "ignoreMissingValueFiles": True}
    assert "leaves the repository" in tool.error(path="/src/shop", **arguments)
    write_tree(source, {"shop/files/link": Link(str(tmp_path / "outside.yaml"))})
    assert "/src/shop/files/link is a symbolic link that leaves" in tool.error(path="/src/shop")


BAD_ARGUMENTS = [
    ({"path": "/src"}, "/src/Chart.yaml: file does not exist"),
    ({"releaseName": "Not_Valid"}, 'releaseName "Not_Valid"'),
    ({"kubeVersion": "new"}, "kubeVersion: "),
    ({"kubeVersion": "1.20.0"}, "requires kubeVersion >=1.25.0-0, but Kubernetes is v1.20.0"),
    ({"values": "replicas: many"}, "at '/replicas': got string, want integer"),
    ({"values": "image: {name: null}"}, "image.name is required"),
    ({"values": "a: ["}, "values: cannot unmarshal"),
    ({"valuesObject": [1]}, "valuesObject: cannot unmarshal"),
    ({"valueFiles": ["x.yaml"]}, "valueFiles: /src/shop/x.yaml: file does not exist"),
    ({"valueFiles": ["x*"]}, "valueFiles: /src/shop/x* matches nothing"),
    ({"valueFiles": ["files/motd.txt"]}, "/src/shop/files/motd.txt: cannot unmarshal"),
    ({"valueFiles": ["../../other/a.yaml"]}, "leads out of the repository"),
    ({"valueFiles": ["$v/../src/a.yaml"], "refs": {"v": "/v"}}, "leads out of the repository"),
    ({"valueFiles": ["$values/a.yaml"]}, "no source has `ref: values`"),
    ({"valueFiles": ["https://example.com/a.yaml"]}, "cannot be fetched by URL"),
    ({"parameters": [{"name": "a[x]", "value": "1"}]}, "parameters: a[x]: "),
    ({"fileParameters": [{"name": "a", "path": "x"}]}, "fileParameters: a: /src/shop/x"),
]


@pytest.mark.parametrize(("arguments", "message"), BAD_ARGUMENTS, ids=lambda case: f"{case}"[:40])
def test_a_bad_argument_is_named(tool, arguments, message):
    assert message in tool.error(**{"path": "/src/shop", **arguments})


def schema(**rules):
    return {"values.schema.json": json.dumps({"properties": {"token": rules}})}


QUOTING = {
    "a pattern": (schema(pattern="^a"), "it's\nhunter2", "/token"),
    "a format": (
        {
            "values.schema.json": json.dumps(
                {
                    "$schema": "http://json-schema.org/draft-07/schema#",
                    "properties": {"token": {"format": "uri"}},
                }
            )
        },
        ":hunter2",
        "/token",
    ),
    "a bound": (schema(maximum=1), 222, "/token"),
    "a range": ({"templates/a.yaml": "{{ range .Values.token }}{{ end }}"}, "hunter2", "token"),
    "a function": (
        {"templates/a.yaml": "{{ mustToDate `2006` .Values.token }}"},
        "hunter2",
        "token",
    ),
    "the chart's own": (
        {"templates/a.yaml": "{{ fail (cat `bad` .Values.token) }}"},
        "hunter2",
        "token",
    ),
    "an alias": ({"templates/a.yaml": "a: {{ .Values.token }}"}, "*hunter2", "a.yaml"),
    "a map as a key": ({"templates/a.yaml": "a: {{ .Values.token }}"}, "{{hunter2}}", "a.yaml"),
}


@pytest.mark.parametrize(("files", "value", "place"), QUOTING.values(), ids=QUOTING)
def test_an_error_names_the_place_and_quotes_no_value(tool, source, files, value, place):
    write_tree(source / "bad", {"Chart.yaml": chart_file("bad"), **files})
    message = tool.error(path="/src/bad", valuesObject={"token": value})
    assert place in message and not re.search("hunter2|222", message)
