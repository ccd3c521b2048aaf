"""`new`, `build`, `test`, `render` and `inspect` on a project with watches.yaml."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from projects import Author
from testbed import DIST, manifest


@pytest.fixture(scope="module")
def author(testbed):
    return Author(testbed)


@pytest.mark.parametrize("language", ["helm", "ansible"])
def test_a_new_project_is_built_tested_and_pushed_with_no_other_program(
    author, registry, tmp_path, language
):
    def wasmop(line):
        return author.shell(f"PATH={author.wasmop.parent}; {line}", tmp_path)

    wasmop(f"wasmop new cache --lang {language}")
    done = wasmop("wasmop build cache -o cache.wasm && wasmop test cache")
    assert "1 passed" in done.stdout and "WARN" not in done.stderr
    pushed = wasmop(f"wasmop push cache.wasm oci://{registry.address}/cache:{language}").stdout

    shown = yaml.safe_load(wasmop(f"wasmop inspect {pushed}").stdout)
    assert shown["crds"] == ["greetings.example.com"]
    assert {path.split("/")[0] for path in shown["packed"]["files"]} == {
        "watches.yaml",
        {"helm": "chart", "ansible": "roles"}[language],
    }


def test_a_case_that_compares_only_objects_still_fails_with_the_plugin(author, tmp_path):
    author.shell("wasmop new shop --lang helm", tmp_path)
    (tmp_path / "shop/chart/templates/stop.yaml").write_text('{{ fail "stop here" }}')
    done = author.shell("wasmop test shop --update", tmp_path, check=False)
    assert done.returncode == 1 and "stop here" in done.stdout


def test_a_hook_or_a_crd_does_not_hide_a_charts_objects_from_render(author, tmp_path):
    author.shell("wasmop new shop --lang helm && rm shop/reconciler.yaml", tmp_path)
    chart = tmp_path / "shop" / "chart"
    hook = manifest("v1", "ConfigMap", "hook")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    (chart / "templates/hook.yaml").write_text(json.dumps(hook))

    def names():
        printed = author.shell("wasmop render -f shop/sample.yaml", tmp_path).stdout
        return [each["metadata"]["name"] for each in yaml.safe_load_all(printed)]

    assert names() == ["sample-0", "sample-1"]
    shutil.copytree(Path(__file__).parent / "helm_operator/chain/chart/crds", chart / "crds")
    assert names() == ["databases.example.test", "sample-0", "sample-1"]


def test_a_project_with_no_case_is_tested_on_its_samples(author, tmp_path):
    author.shell("wasmop new shop --lang helm && rm -r shop/cases shop/reconciler.yaml", tmp_path)
    project = tmp_path / "shop"
    samples = project / "config" / "samples"
    samples.mkdir(parents=True)
    (samples / "kustomization.yaml").write_text("resources: [sample.yaml]")
    (samples / "other.yaml").write_text("{apiVersion: v1, kind: Secret, metadata: {name: a}}")
    done = author.shell("wasmop test", project, check=False)
    assert done.returncode == 1 and "no sample of a watched kind" in done.stderr

    shutil.move(project / "sample.yaml", samples)
    assert "1 passed, 0 failed" in author.shell("wasmop test", project).stdout
    (project / "chart/templates/stop.yaml").write_text('{{ fail "stop here" }}')
    done = author.shell("wasmop test", project, check=False)
    assert done.returncode == 1 and "stop here" in done.stdout


def test_a_project_with_two_kinds_and_no_reconciler(author, tmp_path):
    author.shell("wasmop new shop --lang helm && rm shop/reconciler.yaml", tmp_path)
    project = tmp_path / "shop"
    selector = {"matchLabels": {"tier": "gold"}}
    second = {"group": "example.com", "version": "v1", "kind": "Farewell", "chart": "chart"}
    with (project / "watches.yaml").open("a") as watches:
        watches.write(f"- {json.dumps({**second, 'selector': selector})}\n")
    sample = project / "config" / "samples" / "farewell.yaml"
    sample.parent.mkdir(parents=True)
    sample.write_text("{apiVersion: example.com/v1, kind: Farewell, metadata: {name: bye}}")
    assert "name: bye-0" in author.shell(f"wasmop render -f {sample}", tmp_path).stdout
    author.shell("wasmop test shop && wasmop build shop", tmp_path)

    printed = author.shell("wasmop inspect plugin.wasm --reconciler", project).stdout
    specs = {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(printed)}
    assert list(specs) == ["greeting", "farewell"]
    assert specs["farewell"]["for"]["selector"] == selector
    assert specs["farewell"]["permissions"]["manage"][0]["resources"] == ["configmaps"]
    (project / "reconciler.yaml").write_text(printed)
    assert "WARN" not in author.shell("wasmop test --reconciler greeting", project).stderr
    crds = author.shell("wasmop inspect plugin.wasm --crds", project).stdout
    assert len(list(yaml.safe_load_all(crds))) == 2

    (project / "chart" / "values.yaml").write_text("{message: Bye, replicas: 1}")
    render = f"wasmop render --reconciler farewell -f {sample}"
    assert "message: Bye" in author.shell(render, project).stdout
    built = author.shell(f"{render} --plugin plugin.wasm", project)
    assert "message: Hello" in built.stdout and "run `wasmop build`" in built.stderr


@pytest.mark.parametrize(
    ("watches", "said"),
    [
        ("", "it must list each kind"),
        ("- {chart: a}\n- {role: b}", "both charts and roles"),
        ("- {group: a.test, version: v1, kind: A, chart: absent}", "absent"),
    ],
)
def test_a_wrong_project_is_refused_and_nothing_is_written(author, tmp_path, watches, said):
    (tmp_path / "watches.yaml").write_text(watches)
    done = author.shell("wasmop build", tmp_path, check=False)
    assert done.returncode == 1 and "watches.yaml" in done.stderr and said in done.stderr
    assert not (tmp_path / "plugin.wasm").exists()


def test_a_binary_by_itself_says_where_the_plugin_belongs_and_takes_it_from_a_flag(
    author, tmp_path
):
    shutil.copy(author.wasmop, tmp_path)
    done = author.shell("./wasmop new a --lang helm && ./wasmop build a", tmp_path, check=False)
    assert f"put it at {tmp_path}/plugins/helm-operator.wasm" in done.stderr
    author.shell(f"./wasmop build a --plugin {DIST}/plugins/helm-operator.wasm", tmp_path)
