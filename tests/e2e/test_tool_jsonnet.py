"""The jsonnet tool: variables, imports, results and errors."""

import pytest

from testbed.git import Link
from testbed.tools import Tool, write_tree

MAIN = {"path": "/src/app", "file": "main.jsonnet"}


@pytest.fixture
def jsonnet(testbed, tmp_path):
    def with_files(program, files=None):
        (tmp_path / "outside").write_text("{}")
        tree = write_tree(tmp_path / "src", {"app/main.jsonnet": program, **(files or {})})
        return Tool(testbed, "jsonnet", {"/src": tree})

    return with_files


def test_variables_and_arguments_are_text_or_code_and_are_expanded(jsonnet):
    tool = jsonnet("function(a, b, c=3) {all: [a, b, c, std.extVar('d'), std.extVar('e')]}")
    [result] = tool.json(
        **MAIN,
        tlas=[{"name": "a", "value": "1"}, {"name": "b", "value": "$N + 1", "code": True}],
        extVars=[
            {"name": "d", "value": "${N}$$$ABSENT"},
            {"name": "e", "value": "{x: 5, y: $.x}.y", "code": True},
        ],
        variables={"N": "7"},
    )
    assert result == {"all": ["1", 8, 3, "7$", 5]}


def test_an_import_is_looked_for_beside_its_file_then_in_the_last_lib_then_in_the_source(jsonnet):
    program = "\ufeff[import 'pkg/a.libsonnet', null, {text: |||\r\n  x\r\n|||}]\r\n"
    files = {
        "real/a.libsonnet": "{found: [importstr 'b', importstr 'c', importstr 'd', import '../e']}",
        "one/pkg": Link("../real"),
        "real/b": "beside",
        "two/b": "two",
        "one/c": "one",
        "two/c": "two",
        "app/c": "app",
        "app/d": "app\r\n",
        "e": "local depth(n) = if n == 0 then 0 else 1 + depth(n - 1); depth(490)",
    }
    assert jsonnet(program, files).json(**MAIN, libs=["one", "/two", "absent"]) == [
        {"found": ["beside", "two", "app\r\n", 490]},
        {"text": "x\n"},
    ]


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("import '../../outside'", "leads out of the repository (at /src/app/main.jsonnet:1:1"),
        ("importstr '/outside'", "give a relative path"),
        ("import 'link'", "symbolic link that leaves the repository"),
        ("import 'absent.libsonnet'", "cannot import absent.libsonnet: there is no such file"),
        ("{\n a: 1 'hunter2'}", "main.jsonnet:2:7"),
        ("{a: 1} 'hunter2'", "a string"),
        ("{a: std.extVar('env')}", "Undefined external variable: env"),
        ("function(name) {}", "Missing argument: name"),
        ("local f(n) = 1 + f(n); {a: f(1)}", "a recursion with no end (at /src/app/main.jsonnet"),
        ("[[{}]]", "std.flattenArrays"),
        ("'hunter2'", "has a string"),
    ],
)
def test_a_broken_program_fails_with_its_cause(jsonnet, program, cause):
    error = jsonnet(program, {"app/link": Link("../../outside")}).error(**MAIN)
    assert cause in error and "hunter2" not in error


def test_a_lib_cannot_leave_the_repository(jsonnet):
    assert "libs[0]: .. leads out" in jsonnet("{}").error(**MAIN, libs=[".."])
