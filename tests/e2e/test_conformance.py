"""Every SDK does the same. tests/conformance/README.md specifies their plugin."""

import json
import time

import pytest
import yaml

from engine.manifests import pod_spec, secret
from testbed import ROOT, eventually, load, manifest, plugin, reconciler, rule, unique
from testbed.api import ApiError
from testbed.git import HttpGitServer, Link
from testbed.scripted import config_map, log_name
from testbed.serving import Handler, Server
from webhooks.admitting import attempt, configurations, serving

LANGUAGES = ["rust", "go", "python", "typescript"]
FOLDER = ROOT / "tests" / "conformance"
TEXT = 'Grüße, 世界 🦀 "quoted" \\ <&>'
BIG = [2**53 + 1, -(2**63) + 1]
LOOPBACK = ["http://127.0.0.1:*", "https://127.0.0.1:*"]
PERMISSIONS = {
    "manage": [rule("apps", "deployments"), rule("", "services", "configmaps")],
    "read": [
        rule("", "configmaps", "pods/log", namespaces=["*"]),
        rule("", "secrets", resourceNames=["remote"]),
    ],
    "sources": LOOPBACK,
    "http": LOOPBACK,
    "clusters": LOOPBACK,
}


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture
def component(language):
    return plugin(f"conformance-{language}")


@pytest.fixture(scope="module")
def domain(api):
    """Each language serves a group under it: its own Hello, and a Lax whose CRD checks nothing."""
    domain = f"{unique('conformance')}.example.com"
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    for language in LANGUAGES:
        spec = {
            "group": f"{language}.{domain}",
            "scope": "Namespaced",
            "names": {"kind": "Lax", "plural": "laxes"},
            "versions": [{**version, "schema": {"openAPIV3Schema": anything}}],
        }
        name = f"laxes.{language}.{domain}"
        api.create(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec))
    return domain


@pytest.fixture(scope="module")
def host(testbed, registry, domain):
    """One host, which runs all four languages from the registry."""
    tools = {"kustomize": {"source": registry.push(plugin("kustomize"))}}
    sources = {each: registry.push(plugin(f"conformance-{each}")) for each in LANGUAGES}
    return testbed.host(
        *(
            reconciler(
                f"{each}-{kind.lower()}",
                f"{each}.{domain}/v1",
                kind,
                source,
                permissions=PERMISSIONS,
                tools=tools,
            )
            for each, source in sources.items()
            for kind in ("Hello", "Lax")
        )
    )


@pytest.fixture
def create(host, api, domain, language, namespace):
    def create(name="a", kind="Hello", **spec):
        version = f"{language}.{domain}/v1"
        return api.create(manifest(version, kind, name, namespace, spec={"size": 1, **spec}))

    return create


@pytest.fixture
def probe(api, create, namespace):
    """Runs a probe, and gives its report."""

    def probe(which, name="a", **spec):
        api.wait_condition(create(name, probe=which, **spec))
        return report_of(api.get("v1", "ConfigMap", name, namespace))

    return probe


def report_of(subject):
    return json.loads(subject["data"]["report"])


def messages(api, parent, reason):
    return [event["message"] for event in api.events(parent) if event["reason"] == reason]


def test_the_same_hello_gives_the_same_objects(testbed, component):
    # A failure is worded by each language.
    cases = (ROOT / "plugins/hello/cases").glob("*.yaml")
    cases = [path for path in cases if "failure" not in load(path)[0]["expect"]]
    assert len(cases) >= 3
    config = ROOT / "registry-examples/hello/reconciler.yaml"
    testbed.wasmop("test", *cases, "--plugin", component, "--config", config)


def test_modes_options_responses_and_failures_cross_unchanged(testbed, component):
    testbed.wasmop("test", FOLDER, "--plugin", component)


def test_the_description_is_the_same(testbed, component):
    described = yaml.safe_load(testbed.wasmop("inspect", component).stdout)
    assert (described["name"], described["version"]) == ("conformance", "0.1.0")
    assert described["for"] == {"apiVersion": "mygroup.example.com/v1", "kind": "Hello"}
    assert (described["finalizes"], described["statusWriter"]) == (True, "host")
    assert described["crds"] == ["hellos.mygroup.example.com"]
    asked = {
        grant: {resource for each in rules for resource in each["resources"]}
        for grant, rules in described["permissions"].items()
        if rules
    }
    assert asked == {"manage": {"deployments", "services", "configmaps"}, "read": {"deployments"}}
    [action] = described["actions"]
    [argument] = action["arguments"]
    assert (action["name"], argument["name"], argument["required"]) == ("greet", "who", True)


def test_a_config_of_the_wrong_type_is_refused_by_name(testbed, component, tmp_path):
    wrong = reconciler("a", "example.com/v1", "Hello", component, config={"adopt": "yes"})
    (tmp_path / "reconciler.json").write_text(json.dumps(wrong))
    done = testbed.wasmop(
        "inspect", component, "--config", tmp_path / "reconciler.json", check=False
    )
    assert done.returncode == 1
    assert "adopt" in done.stderr


def test_a_request_of_four_megabytes_survives(testbed, component):
    padding = "aé世🦀" * 420_000
    spec = {"size": 1, "probe": "echo", "text": TEXT, "big": BIG[0], "padding": padding}
    parent = json.dumps(
        manifest("mygroup.example.com/v1", "Hello", "a", spec=spec), ensure_ascii=False
    )
    done = testbed.wasmop("render", "--plugin", component, "-f", "-", stdin=parent)
    assert report_of(yaml.safe_load(done.stdout))["paddingBytes"] == 4_200_000


def test_a_hello_becomes_ready_and_scales(api, cluster, create, namespace):
    hello = create(size=2)
    api.wait_condition(hello)
    cluster.kubectl(
        "scale", f"hellos.{hello['apiVersion'][:-3]}/a", "--replicas=3", "-n", namespace
    )
    api.wait(hello, lambda live: live["status"]["readyReplicas"] == 3)
    assert api.get("v1", "Service", "a", namespace)["spec"]["type"] == "NodePort"


@pytest.mark.parametrize("big", BIG)
def test_text_and_64_bit_integers_survive(api, host, create, namespace, language, big):
    parent = create(probe="echo", text=TEXT, big=big)
    api.wait_condition(parent)
    report = report_of(api.get("v1", "ConfigMap", "a", namespace))
    assert report == {"text": TEXT, "paddingBytes": 0, "big": big + 1, "untypedBig": big}
    assert api.refresh(parent)["status"]["big"] == big + 1
    assert host.wait_log(TEXT, parent=log_name(parent))["fields"] == 'probe="echo"'
    if language != "rust":
        host.wait_log(f"printed {TEXT}", parent=log_name(parent))


def test_each_call_has_the_time_and_fresh_randomness(probe, language):
    before = int(time.time() * 1000)
    first, second = probe("chance", "a"), probe("chance", "b")
    assert before <= first["now"] <= second["now"] <= time.time() * 1000
    assert len(bytes.fromhex(first["random"])) == 16
    assert first["random"] != second["random"]
    if language != "rust":
        assert first["nativeNow"] == pytest.approx(first["now"], abs=1)
        assert first["nativeRandom"] != second["nativeRandom"]


def test_every_kind_of_read_works(testbed, api, probe, namespace):
    kubeconfig = testbed.remote.operator.kubeconfig.read_text()
    api.create(secret("remote", namespace, kubeconfig=kubeconfig))
    testbed.remote.api.apply(config_map("wanted", "default", text="far"))
    api.create(config_map("wanted", namespace, text=TEXT))
    for name, label in {"one": "yes", "other": "no", "two": "yes"}.items():
        labels = {"labels": {"probe": label}}
        api.create(manifest("v1", "ConfigMap", name, namespace, metadata=labels))
    logged = {"annotations": {"testbed.wasmop.dev/log": f"first\n{TEXT}\n"}}
    pod = api.create(manifest("v1", "Pod", "pod", namespace, metadata=logged, spec=pod_spec()))
    api.wait(pod, lambda live: live["status"]["phase"] == "Running")
    version = api.request("GET", "/version")["gitVersion"]
    assert probe("reads") == {
        "get": {"text": TEXT},
        "absent": None,
        "denied": {"error": "denied"},
        "list": ["one", "two"],
        "remote": {"text": "far"},
        "discover": {"version": version, "plural": "deployments"},
        "compare": {"exists": True, "changed": ["/data/text"]},
        "podLog": f"{TEXT}\n",
    }


def test_a_source_is_read_and_given_to_a_tool(probe, tmp_path):
    generator = "configMapGenerator: [{name: made, files: [greeting.txt]}]\n"
    files = {"base/greeting.txt": TEXT, "base/kustomization.yaml": generator, "out": Link("../x")}
    with HttpGitServer(tmp_path) as server:
        repository = server.repository("deploy")
        commit = repository.commit(files)
        report = probe("sources", url=repository.url)
    [made] = yaml.safe_load(report.pop("tool")["output"])
    assert made["data"] == {"greeting.txt": TEXT}
    assert "absent" in report.pop("toolFailed")["failed"]
    assert report == {
        "resolved": commit,
        "entries": [
            ["base", "directory"],
            ["base/greeting.txt", "file"],
            ["base/kustomization.yaml", "file"],
            ["out", "outside-link"],
        ],
        "read": TEXT,
        "missing": {"error": "not-found"},
    }


def test_an_import_that_fails_is_an_ordinary_failure(api, create):
    parent = create(probe="sources", url="https://git.invalid/deploy.git")
    assert "git.invalid" in api.wait_condition(parent, "False", "Forbidden")["message"]


class Doubler(Handler):
    def do_POST(self):
        body = self.body() * 2
        self.send_response(418)
        self.send_header("X-Answer", self.headers["X-Probe"])
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_http_reaches_only_what_is_granted(probe):
    text, server = TEXT * 2500, Server(Doubler)
    try:
        report = probe("http", url=f"{server.url}/path", text=text)
        refused = probe("http", "b", url=f"http://localhost:{server.server_port}/", text="")
    finally:
        server.close()
    assert report == {"http": {"status": 418, "header": "yes", "body": text * 2}}
    assert refused == {"http": {"error": "denied"}}


def test_the_request_holds_the_children_and_the_last_pass(api, probe, namespace):
    probe("request")
    child = {"name": "a-child", "wave": -1, "health": None}
    settled = {"child": child, "lastPass": "unchanged"}
    api.wait(config_map("a", namespace), lambda live: report_of(live) == settled)


def test_a_memo_reaches_the_next_call(probe):
    assert probe("memo", text=TEXT) == {"memo": TEXT}


def test_a_panic_is_a_failure_with_its_message_and_line(api, create, language):
    [place] = [
        f"{path.name}:{number}"
        for pattern in ("src/*.rs", "*.go", "*.py", "*.ts")
        for path in (FOLDER / language).glob(pattern)
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if line.endswith("the panic probe")
    ]
    parent = create(probe="panic", text=TEXT)
    message = api.wait_condition(parent, "False")["message"]
    assert TEXT in message and place in message
    assert [each["type"] for each in api.refresh(parent)["status"]["conditions"]] == ["Ready"]


def test_a_spec_that_does_not_fit_fails_for_good_and_names_the_field(api, create):
    parent = create(kind="Lax", size="3")
    assert "spec.size" in api.wait_condition(parent, "False", "InvalidSpec")["message"]
    api.wait_condition(parent, type="Stalled")


def test_an_action_is_taken_or_refused(testbed, cluster, api, create, namespace):
    hello = create(size=0)
    api.wait_condition(hello)
    greet = ["action", f"hellos.{hello['apiVersion'][:-3]}/a", "greet", "-n", namespace]
    testbed.wasmop(*greet, "who=世界", access=cluster.admin)
    eventually(lambda: messages(api, hello, "Greeted") == ["Hello, 世界"], "the greeting")
    refused = testbed.wasmop(*greet, "who=nobody", access=cluster.admin, check=False)
    assert refused.returncode == 1
    assert "nobody is not here" in refused.stderr


def test_finalize_holds_a_parent_until_it_is_done(api, create):
    hello = create(size=0)
    api.wait_condition(hello)
    api.patch(hello, {"metadata": {"annotations": {"hold": TEXT}}})
    api.delete(hello)
    eventually(lambda: messages(api, hello, "Held") == [TEXT], "the hold")
    api.patch(hello, {"metadata": {"annotations": {"hold": None}}})
    api.wait_gone(hello)


def test_packed_files_are_read_in_describe_and_in_a_call(testbed, component, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/tool").write_text("helm")
    packed = tmp_path / "packed.wasm"
    built = testbed.wasmop("build", tmp_path / "files", "--plugin", component, "-o", packed)
    assert "a tool is packed" in built.stderr
    [mapping] = yaml.safe_load_all(testbed.wasmop("inspect", packed, "--reconciler").stdout)
    assert list(mapping["spec"]["tools"]) == ["helm"]
    rendered = testbed.wasmop("render", "--plugin", packed, "-f", FOLDER / "cases/others.yaml")
    assert report_of(next(yaml.safe_load_all(rendered.stdout)))["packed"] == "helm"


@pytest.fixture
def hello_with_webhooks(testbed, api, component, group, name, namespace):
    """Makes manifests of a Hello whose webhooks the API server calls."""
    permissions = PERMISSIONS | {"admit": [rule("", "serviceaccounts")]}
    spec = {"namespaces": [namespace], "permissions": permissions, "config": {"webhooks": True}}
    mapping = reconciler(name, f"{group}/v1", "Hello", component, **spec)
    host = testbed.host(mapping, flags=serving(testbed.workspace.port()))

    def hello(version="v1", annotations=None, **spec):
        metadata = {"annotations": annotations or {}}
        return manifest(f"{group}/{version}", "Hello", "a", namespace, metadata=metadata, spec=spec)

    def is_enforced():
        code, text = attempt(api, hello(size=1))
        return code == 201 and "CREATE" in text and "Grüße" in text

    eventually(is_enforced, "both webhooks being called")
    yield hello
    host.configure()
    eventually(lambda: not configurations(api, name), "the webhooks' removal")


def test_objects_are_defaulted_validated_and_converted(
    api, cluster, hello_with_webhooks, namespace
):
    hello, user = hello_with_webhooks, cluster.admin.user

    code, text = attempt(api, hello(size=11))
    assert (code, "spec.size is over 10" in text) == (403, True)
    assert f'["CREATE","{user}",true,null]' in text.replace("\\", "")
    code, text = attempt(api, hello(size=1, annotations={"broken": ""}))
    assert code >= 400 and "the validator is broken" in text

    # No field of the metadata, and no 64-bit integer, is lost on the way through the spec's type.
    created = api.create(hello(size=0, big=BIG[0], annotations={"keep": TEXT}))
    assert created["spec"] == {"size": 0, "big": BIG[0], "text": "Grüße"}
    old = api.refresh(hello("v1alpha1"))
    assert old["spec"] == {"replicas": 0, "text": "Grüße"}

    applied = json.dumps(hello("v1alpha1", replicas=1))
    done = cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=applied)
    assert f'["UPDATE","{user}",false,0]' in done.stderr and "use v1" in done.stderr
    assert api.refresh(created)["spec"] == {"size": 1, "big": BIG[0], "text": "Grüße"}

    with pytest.raises(ApiError, match="世界"):
        api.delete(created)
    api.patch(created, {"metadata": {"annotations": {"keep": None}}})
    api.delete(created)
    api.wait_gone(created)

    api.create(config_map("labels", namespace, team="blue"))
    pull = {"imagePullSecrets": [{"name": "pull"}]}
    account = api.create(manifest("v1", "ServiceAccount", "a", namespace, **pull))
    assert account["metadata"]["labels"] == {"team": "blue"}
    assert account["imagePullSecrets"] == pull["imagePullSecrets"]
