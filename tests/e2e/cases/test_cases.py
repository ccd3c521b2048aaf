"""`wasmop test` and `render`, in a project whose plugin is the scripted one."""

import json
import os
import shutil

import pytest
import yaml

from testbed import dig, manifest, plugin, reconciler, rule
from testbed.paths import EXAMPLES

KIND = "example.com/v1", "Thing"
SETTINGS = manifest("v1", "ConfigMap", "a", data={"colour": "blue"})
REPOSITORY = {"kind": "git", "url": "git@git.example.com:deploy.git", "revision": "main"}


class Project:
    def __init__(self, testbed, folder):
        self.testbed, self.folder = testbed, folder
        self.file = folder / "cases" / "a.yaml"
        self.file.parent.mkdir()
        self.configure()

    def configure(self, **grants):
        rules = [rule("", "configmaps", "secrets", "pods/log"), rule("apps", "deployments")]
        grants = {"manage": rules, "read": rules, **grants}
        mapping = reconciler("a", *KIND, plugin("scripted"), permissions=grants)
        (self.folder / "reconciler.yaml").write_text(yaml.safe_dump(mapping))

    def write(self, script, **fields):
        parent = manifest(*KIND, "a", spec={"script": script})
        case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "parent": parent, **fields}
        self.file.write_text(yaml.safe_dump(case, sort_keys=False))

    def wasmop(self, *arguments, code=0):
        finished = self.testbed.wasmop(*arguments, cwd=self.folder, check=False)
        assert finished.returncode == code, finished.stdout + finished.stderr
        return finished.stdout + finished.stderr

    def outcome(self, script, **fields):
        """What --update writes, which must then pass."""
        self.write(script, **fields)
        self.wasmop("test", "--update")
        self.wasmop("test")
        return yaml.safe_load(self.file.read_text())["expect"]


@pytest.fixture
def project(testbed, tmp_path):
    return Project(testbed, tmp_path)


def test_a_difference_fails_with_a_diff_and_update_keeps_the_authors_text(project):
    project.write({"objects": [{"manifest": SETTINGS}]})
    authored = f"# Why.\n{project.file.read_text()}"
    project.file.write_text(authored)
    assert "--update" in project.wasmop("test", code=1)
    assert "1 updated" in project.wasmop("test", "--update")
    golden = project.file.read_text() + "# The end.\nseed: 1\n"
    assert golden.startswith(authored)

    project.file.write_text(golden.replace("blue", "red", 1))
    report = project.wasmop("test", code=1)
    assert "FAILED  cases/a.yaml\n    ConfigMap default/a differs\n" in report
    assert "-  colour: blue\n    +  colour: red\n" in report
    project.wasmop("test", "--update")
    assert project.file.read_text() == golden.replace("blue", "red")
    for path in (".", "cases", "cases/a.yaml", project.folder):
        assert "1 passed, 0 failed" in project.wasmop("test", path)


def test_a_new_failure_is_shown_first_and_is_not_accepted_by_update(project):
    project.outcome({"objects": [{"manifest": SETTINGS}]})
    golden = project.file.read_text()
    project.configure(manage=[])
    assert "cases/a.yaml\n    the plugin failed: Forbidden" in project.wasmop("test", code=1)
    assert "remove its `expect`" in project.wasmop("test", "--update", code=1)
    assert project.file.read_text() == golden


def test_every_part_of_an_answer_is_expected_and_compared(project):
    created = {"mode": "create", "options": {"wave": 1, "whenDropped": "leave"}}
    script = {
        "objects": [{"manifest": SETTINGS, **created}],
        "status": {"count": 2**63 - 1},
        "health": {"state": "degraded", "message": "why"},
        "events": [{"warning": True, "reason": "Odd", "message": "é"}],
        "requeueMillis": 500,
        "prune": False,
        "patch": {"spec": {"more": 1}},
    }
    expected = {
        "objects": [
            {
                **created,
                "object": manifest("v1", "ConfigMap", "a", "default", data=SETTINGS["data"]),
            }
        ],
        "status": script["status"],
        "health": {"state": "Degraded", "message": "why"},
        "events": [{"type": "Warning", "reason": "Odd", "message": "é"}],
        "requeueAfterMillis": 500,
        "parentPatch": script["patch"],
        "prune": False,
    }
    assert project.outcome(script) == expected
    project.write(script, expect={})
    assert project.wasmop("test", code=1).count(" is not expected\n") == len(expected)
    project.write({}, expect=expected)
    assert project.wasmop("test", code=1).count(" is missing\n") == len(expected)


def test_a_failure_and_a_refused_result_are_outcomes(project):
    failure = {"message": "no", "permanent": True, "reason": "Unwilling"}
    assert project.outcome({"fail": failure})["failure"] == failure
    ungranted = {"objects": [{"manifest": manifest("v1", "Service", "a")}]}
    assert project.outcome(ungranted)["failure"]["reason"] == "Forbidden"
    assert project.outcome({"patch": {"status": {}}})["failure"]["reason"] == "InvalidResult"


def test_the_plugin_sees_children_with_their_health_the_last_pass_and_the_action(project):
    deployment = manifest("apps/v1", "Deployment", "web", spec={"replicas": 2, "paused": True})
    resize = {"name": "resize", "arguments": [{"name": "to", "type": "integer"}]}
    refused = {"apiVersion": "v1", "kind": "ConfigMap", "name": "b", "effect": "refused"}
    status = project.outcome(
        {"report": True, "reads": [{"compare": {"manifest": SETTINGS}}]},
        children=[
            {"object": deployment, "options": {"wave": 3}},
            SETTINGS | {"data": {"colour": "red"}},
        ],
        config={"options": {"actions": [resize]}},
        action={"name": "resize", "arguments": {"to": "4"}},
        lastPass=[refused | {"message": "too large"}],
    )["status"]
    assert status["reads"] == [{"ok": {"exists": True, "changed": ["/data/colour"]}}]
    assert "suspended" in json.dumps(status["children"]).lower()
    assert "too large" in json.dumps(status["lastPass"])
    assert status["action"]["arguments"] == {"to": 4}


def test_a_deleted_parent_is_finalized(project):
    script = {"finalize": {"status": {"bye": 1}}}
    outcome = project.outcome(script, deleting=True, config={"finalizes": True})
    assert outcome == {"status": {"bye": 1}, "done": True}


def test_randomness_follows_the_seed(project):
    drawn = [project.outcome({"status": {"r": "$RANDOM"}}, seed=seed) for seed in (1, 2, 1)]
    assert drawn[0] == drawn[2] != drawn[1]


def test_stand_ins_answer_under_the_grants_and_nothing_reaches_the_network(project, service):
    tree = project.file.parent / "tree"
    tree.mkdir()
    (tree / "motd").write_text("hi")
    (tree / "shared.yaml").write_text(yaml.safe_dump(SETTINGS))
    reads = [
        {"get": {"apiVersion": "v1", "kind": "ConfigMap", "name": "a"}},
        {"resolve": REPOSITORY},
        {"file": REPOSITORY | {"path": "motd"}},
        {"http": {"method": "PUT", "url": f"{service.url}/a", "body": "new"}},
        {"podLog": {"pod": "p", "options": {"tailLines": 1}}},
        {"http": {"method": "GET", "url": f"{service.url}/a"}},
        {"resolve": REPOSITORY | {"url": f"{service.url}/other.git"}},
    ]
    stand_ins = {
        "objects": ["tree/shared.yaml"],
        "sources": [{"url": REPOSITORY["url"], "folder": "tree", "resolved": "abc"}],
        "http": [{"method": "PUT", "url": f"{service.url}/a", "status": 201, "body": {"id": 1}}],
        "logs": [{"pod": "p", "text": "first\nlast\n"}],
    }
    denied = project.outcome({"reads": reads}, **stand_ins)["status"]["reads"]
    assert [dig(answer, "error", "kind") for answer in denied[1:4]] == ["denied"] * 3

    project.configure(sources=["ssh://git@git.example.com/*", f"{service.url}/*"], http=["*"])
    outcome = project.outcome({"reads": reads}, **stand_ins)
    answers = [answer.get("ok") for answer in outcome["status"]["reads"]]
    created = {"status": 201, "body": '{"id":1}'}
    assert answers == [SETTINGS["data"], "abc", "hi", created, "last\n", None, None]
    assert outcome["requests"] == [reads[3]["http"]]
    project.write({"reads": reads}, expect={})
    assert f"no entry in `http` for GET {service.url}/a" in project.wasmop("test", code=1)
    assert service.requests == []


def test_render_takes_a_case_and_the_projects_reconciler(project):
    seen = manifest("v1", "ConfigMap", "seen", data={"read": "$READ0"})
    read = {"get": {"apiVersion": "v1", "kind": "ConfigMap", "name": "a"}}
    script = {"reads": [read], "objects": [{"manifest": seen}]}
    expected = project.outcome(script, children=[SETTINGS])["objects"]
    assert "blue" in expected[0]["data"]["read"]
    printed = project.testbed.wasmop("render", "-f", project.file, cwd=project.folder).stdout
    assert list(yaml.safe_load_all(printed)) == expected


def test_render_finds_the_reconciler_of_a_file_in_another_folder(project, tmp_path_factory):
    project.write({"objects": [{"manifest": SETTINGS}]})
    away = tmp_path_factory.mktemp("away")
    assert "colour: blue" in project.testbed.wasmop("render", "-f", project.file, cwd=away).stdout


def test_a_plugin_that_is_older_than_its_source_gets_a_warning(project):
    project.write({}, expect={})
    for name in ["go.mod", "main.go", "main_test.go"]:
        (project.folder / name).touch()
    built = shutil.copy(plugin("scripted"), project.folder / "plugin.wasm")
    later = (os.stat(built).st_mtime + 1,) * 2
    os.utime(project.folder / "main_test.go", later)
    assert "wasmop build" not in project.wasmop("test", "--plugin", "plugin.wasm")
    os.utime(project.folder / "main.go", later)
    warning = "main.go is newer than plugin.wasm; run `wasmop build`"
    assert warning in project.wasmop("test", "--plugin", "plugin.wasm")
    reference = f"{project.testbed.registry.address}/stale:1"
    assert warning in project.wasmop("push", "plugin.wasm", reference)


def test_a_misspelt_built_in_kind_gets_its_right_name(project):
    project.write({"objects": [{"manifest": SETTINGS}]})
    assert "does not have" not in project.wasmop("render", "-f", project.file)
    project.write({"objects": [{"manifest": manifest("v1", "Configmap", "a")}]})
    refusal = project.wasmop("render", "-f", project.file, code=1)
    assert "does not have; write v1 ConfigMap" in refusal


def test_a_plugins_words_cannot_steer_the_terminal(project):
    project.write({"fail": {"message": "a\x1b[2Jb\u202ec\rd"}}, expect={})
    for command in [["render", "-f", project.file], ["test"]]:
        assert "a\ufffd[2Jb\ufffdc\ufffdd" in project.wasmop(*command, code=1)


def test_a_difference_keeps_its_own_colours_and_no_others(project):
    project.write({"status": {"said": "a\u202eb"}}, expect={})
    forced = {"CLICOLOR_FORCE": "1"}
    printed = project.testbed.wasmop("test", cwd=project.folder, env=forced, check=False).stdout
    assert "\x1b[32m+said:" in printed and "\u202e" not in printed


def test_a_whole_number_written_with_a_point_reaches_the_plugin_as_an_integer(project):
    deployment = manifest("apps/v1", "Deployment", "a", spec={"replicas": 2.0})
    (project.folder / "deployment.json").write_text(json.dumps(deployment))
    read = {"get": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}}
    for given in ({"children": [deployment]}, {"objects": ["../deployment.json"]}):
        outcome = project.outcome({"reads": [read], "status": {"seen": "$READ0"}}, **given)
        assert '"replicas":2}' in outcome["status"]["seen"]


def test_a_child_on_another_cluster_is_reached_through_its_secret(project):
    server = "https://far.example.com"
    login = manifest("v1", "Secret", "far", stringData={"server": server, "token": "a-long-token"})
    far = {"cluster": {"server": server, "secret": {"name": "far"}, "token": {"key": "token"}}}
    project.configure(clusters=[server])
    script = {
        "objects": [{"manifest": SETTINGS, "options": far}],
        "reads": [{"compare": {"manifest": SETTINGS, "options": far}}],
    }
    outcome = project.outcome(
        script, objects=[login], children=[{"object": SETTINGS, "options": far}]
    )
    assert outcome["objects"][0]["options"] == far
    assert outcome["status"]["reads"] == [{"ok": {"exists": True, "changed": []}}]


BROKEN = {
    "unknown field `childs`": {"childs": []},
    "expect.objectz: unknown field": {"expect": {"objectz": []}},
    "expect.objects[0]: options.wav": {
        "expect": {"objects": [{"object": {}, "options": {"wav": 1}}]}
    },
    "apiVersion: this wasmop reads": {"apiVersion": "wasmop.dev/v2", "novel": 1},
    "not a wasmop.dev Case": {"kind": "Other"},
    "parent: cases/absent.yaml": {"parent": "absent.yaml"},
    "but the Reconciler is for example.com/v1 Thing": {"parent": SETTINGS},
    "apiVersion: the CRD does not serve v2": {"parent": manifest("example.com/v2", "Thing", "a")},
    "default/a\\u{1b} is invalid: metadata.name": {"parent": manifest(*KIND, "a\x1b")},
    "objects[0]: it has no `kind`": {"objects": [{"apiVersion": "v1"}]},
    "ConfigMap default/a is there twice": {"children": [SETTINGS, SETTINGS]},
    "action: there is no action `fly`": {"action": {"name": "fly"}},
    "no finalizer of the plugin's": {"deleting": True},
    "time: ": {"time": "yesterday"},
    "sources[0]: folder: cases/absent": {"sources": [{"url": "u", "folder": "absent"}]},
    "http[0]: url: ": {"http": [{"url": "/path"}]},
}


def test_a_broken_case_names_its_fault_is_not_updated_and_stops_no_other(project):
    for index, fields in enumerate(BROKEN.values()):
        project.write({}, **fields)
        project.file.rename(project.file.with_name(f"{index:02}.yaml"))
    before = {file: file.read_text() for file in project.file.parent.iterdir()}
    project.write({}, expect={})
    report = project.wasmop("test", "--update", code=1)
    for cause, told in zip(BROKEN, report.split("ERROR")[1:], strict=True):
        assert cause in told
    assert f"1 passed, 0 updated, {len(BROKEN)} failed" in report
    assert before == {file: file.read_text() for file in before}


def test_finding_no_case_or_no_plugin_is_a_failure(project):
    assert "there is no case" in project.wasmop("test", code=1)
    project.write({}, expect={})
    (project.folder / "reconciler.yaml").unlink()
    assert "--plugin" in project.wasmop("test", code=1)
    project.wasmop("test", "--plugin", plugin("scripted"))


SAVED_FORMS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "comments and empty documents": lambda text: f"---\n# A\tnote\n---\n{text}...\n---\n",
    "anchors": lambda text: text.replace("name: a", "<<: {name: &name a}", 1),
    "json": lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    "list": lambda text: yaml.safe_dump(
        {"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(text)]}
    ),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_cases_and_reconcilers_are_read_and_updated_as_people_save_them(project, form):
    script = {"objects": [{"manifest": SETTINGS}]}
    expected = project.outcome(script)
    for expect, verdict in [(expected, "1 passed"), ({"done": True}, "1 updated")]:
        project.write(script, expect=expect)
        project.configure()
        for file in (project.file, project.folder / "reconciler.yaml"):
            file.write_bytes(SAVED_FORMS[form](file.read_text()).encode())
        assert verdict in project.wasmop("test", "--update")
    project.wasmop("test")


def test_render_names_the_file_the_field_and_the_remedy(testbed, tmp_path):
    file = tmp_path / "hello.yaml"

    def render(spec):
        file.write_text((EXAMPLES / "hello.yaml").read_text().replace("size: 3", spec))
        return testbed.wasmop("render", "--plugin", plugin("hello"), "-f", file, check=False)

    quoted, negative, misspelt = map(render, ['size: "3"', "size: -1", "size: 3\n  imag: x"])
    assert (quoted.returncode, negative.returncode, misspelt.returncode) == (1, 1, 0)
    assert str(file) in quoted.stderr
    assert "spec.size: must be an integer, not a string; remove the quotes" in quoted.stderr
    assert "spec.size: must be at least 0" in negative.stderr
    assert "spec.imag is not in the CRD's schema" in misspelt.stderr
