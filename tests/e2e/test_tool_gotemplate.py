"""The gotemplate tool."""

import json

import pytest

from testbed.tools import Tool


@pytest.fixture
def tool(testbed):
    return Tool(testbed, "gotemplate", {})


def job(template, *parameters, **fields):
    return {"template": template, "parameters": parameters, **fields}


def test_each_job_is_rendered_with_each_of_its_parameter_sets(tool):
    tree = {"{{.env}}-key": ["{{.env}}", 2**63 + 1, True, None], "plain": "<a> }}"}
    jobs = [job(tree, {"env": "dev"}, {"env": 'q"\n'}), job("{{.a}}"), job("{{.a}}", {"a": "b"})]
    trees = [
        {f"{env}-key": [env, 2**63 + 1, True, None], "plain": "<a> }}"} for env in ("dev", 'q"\n')
    ]
    assert tool.json(jobs=jobs) == [trees, [], ["b"]]


def test_sprig_and_the_added_functions_are_there(tool):
    parameters = {"branch": "Feature/Ünïcode_and a-Very-Long-Name.", "map": {"b": [1], "a": "x"}}
    expected = {
        '{{ .absent | default "x" | upper | b64enc }}': "WA==",
        '{{ dig "map" "a" "none" . }}': "x",
        '{{ semverCompare "^1.2" "1.9.0" }}': "true",
        "{{ normalize .branch }}": "feature--n-code-and-a-very-long-name",
        '{{ repeat 300 "a" | normalize | len }}': "253",
        "{{ slugify .branch }}": "feature-n-code-and-a-very-long-name",
        "{{ .branch | slugify 12 }}": "feature-n",
        "{{ .branch | slugify 12 false }}": "feature-n-c",
        '{{ repeat 60 "a" | slugify | len }}': "50",
        "{{ toYaml .map }}": "a: x\nb:\n- 1",
        '{{ (fromYaml "a: {b: c}").a.b }}': "c",
        '{{ fromYamlArray "[a, b]" | last }}': "b",
        "{{ .absent }}": "<no value>",
    }
    assert tool.json(jobs=[job(list(expected), parameters)]) == [[list(expected.values())]]


def test_a_string_map_gives_nothing_for_an_absent_key(tool):
    jobs = [job('{{ index .all 1 "labels" "absent" }}', {"all": [3, {"labels": {"a": "b"}}]})]
    assert tool.json(jobs=jobs) == [["<no value>"]]
    assert tool.json(jobs=jobs, stringMaps=["/all/*/labels", "/absent/a"]) == [[""]]


def test_a_result_can_be_parsed_as_yaml(tool):
    patch = "{{ if .auto }}spec:\n  prune: {{ .auto }}{{ end }}"
    jobs = [job(patch, {"auto": True}, {"auto": False}, parseYaml=True)]
    assert tool.json(jobs=jobs) == [[{"spec": {"prune": True}}, None]]


def test_an_error_names_the_job_the_parameter_set_and_the_place(tool):
    jobs = [job({"metadata": {"name": "{{.env}}"}}, {"env": "dev"}, {}, name="template")]
    assert (
        "template, parameter set 2: template: /metadata/name:1:2: "
        'executing "/metadata/name" at <.env>: map has no entry for key "env"'
    ) in tool.error(jobs=jobs, options=["missingkey=error"])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (job({"a": ["{{ .x"]}), "job 1: template: /a/0:1: unclosed action"),
        (job('{{ env "HOME" }}'), 'function "env" not defined'),
        (job('{{ expandenv "$HOME" }}'), 'function "expandenv" not defined'),
        (job('{{ getHostByName "localhost" }}'), 'function "getHostByName" not defined'),
        (job("{{ slugify 1 2 }}", {}), "expected an optional length"),
        (job('{{ fromYaml "[" }}', {}), "error calling fromYaml"),
        (job("{{ div 1 0 }}", {}), "divide by zero"),
        (job('{{define "a"}}{{template "a"}}{{end}}{{template "a"}}', {}), "template depth"),
        (job("a: [", {}, parseYaml=True), "parameter set 1: the result is not YAML"),
        (job({}, {}, parseYaml=True), "must be a string"),
        ({"parameters": [{}]}, "it has no template"),
    ],
)
def test_a_bad_template_fails_with_the_cause(tool, bad, message):
    assert message in tool.error(jobs=[bad])


def test_an_unknown_option_is_named(tool):
    assert 'option "missingkey=panic"; use one of' in tool.error(options=["missingkey=panic"])


def test_hundreds_of_runs_of_growing_size_arrive_whole_in_one_instance(tool):
    texts = [f"{number}é" * number * 10 for number in range(300)] + ["x" * (8 << 20), "small"]
    done = tool.run(*({"jobs": [job("{{.text}}", {"text": text})]} for text in texts))
    assert done.stdout == "".join(json.dumps([[text]], ensure_ascii=False) for text in texts)
