"""`wasmop record` and `wasmop replay`."""

import json
from pathlib import Path

import pytest

from applications import AUTOMATED, Argo
from previews import assert_exact, encoded, leaks, marker, next_hello, record, replay, secret
from source_reads import entries, file
from testbed import load, manifest, plugin, reconciler, rule
from testbed.git import HttpGitServer
from testbed.scripted import CONFIG_MAPS, Scripted, config_map

VERSION_1 = Path(__file__).parent / "recordings" / "version-1.yaml"
BOTH = [CONFIG_MAPS, rule("", "secrets")]


@pytest.fixture(scope="module")
def things(testbed):
    """A kind with its CRD and no host, which a recording does not need."""
    permissions = {"manage": BOTH, "read": BOTH, "sources": ["*"], "http": ["http://127.0.0.1:*"]}
    with Scripted(testbed, permissions=permissions) as things:
        things.serve().host.stop()
        yield things


@pytest.fixture
def git(testbed, tmp_path):
    with HttpGitServer(tmp_path / "git") as git:
        yield git


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.recording.yaml"


def get(kind, name, **more):
    return {"get": {"apiVersion": "v1", "kind": kind, "name": name, **more}}


def test_an_application_replays_with_its_cluster_and_git_server_stopped(testbed, git, path):
    cluster, (password, _) = testbed.new_cluster(), marker()
    served, control_plane = testbed.registry.publish_example("application"), cluster.namespace()
    served["spec"]["config"] = {"controlPlaneNamespace": control_plane}
    host = testbed.host(served, access=cluster.operator)
    objects = [config_map("settings", size="1"), secret("login", password=password)]
    app = Argo(testbed, host, git, control_plane).app("default", *objects, syncPolicy=AUTOMATED)
    app.api = cluster.api
    app.repository.commit({"app/kustomization.yaml": "resources: [settings.yaml, login.yaml]"})
    app.create().wait()
    host.stop()
    preview = ["diff", "application", "--plugin", plugin("application"), "--config", host.config]
    assert "1 unchanged" in testbed.wasmop(*preview, access=cluster.admin).stdout

    commit = app.push(config_map("settings", size="2"))
    record(testbed, app.subject, served, path, cluster=cluster)
    [recording] = load(path)
    assert {"resolve", "open", "run", "compare"} <= {each["call"] for each in recording["effects"]}
    assert recording["result"]["status"]["sync"]["revision"] == commit
    assert not leaks(password, path.read_text())
    pending = testbed.wasmop(*preview, access=cluster.admin, check=False)
    assert pending.stdout.startswith("update ConfigMap default/settings")

    git.stop()
    cluster.stop_api_server()
    assert_exact(testbed, path, plugin("application"))


def test_every_effect_replays_after_the_world_has_changed(
    testbed, api, things, namespace, git, service, path
):
    api.create(config_map("settings", namespace, colour="red"))
    repository = git.repository("r")
    repository.commit({"f": "text"})
    reads = [
        get("ConfigMap", "settings"),
        get("ConfigMap", "absent"),
        get("Service", "denied"),
        {"list": {"apiVersion": "v1", "kind": "ConfigMap", "selector": "no=such"}},
        {"compare": {"manifest": config_map("settings", colour="blue")}},
        {"podLog": {"pod": "denied"}},
        file(repository.url),
        entries(repository.url),
        {"http": {"method": "GET", "url": f"{service.url}/echo/a"}},
        {"http": {"method": "PUT", "url": f"{service.url}/records/a", "body": "b"}},
        {"tool": {"name": "absent", "arguments": {}}},
    ]
    parent = things.create(namespace, reads=reads, objects=[config_map("dice", roll="$RANDOM")])
    record(testbed, parent, things.reconciler, path)
    again = record(testbed, parent, things.reconciler, "-").stdout
    [recording] = load(path)
    assert recording["seed"] not in again
    assert path.stat().st_mode & 0o777 == 0o600

    git.stop()
    api.delete(config_map("settings", namespace))
    assert_exact(testbed, path, plugin("scripted"))
    result = json.loads(replay(testbed, path, plugin("scripted"), "-o", "json").stdout)
    answers = result["status"]["reads"]
    assert [answers[0]["ok"], answers[6]["ok"]] == [{"colour": "red"}, "text"]
    assert [answers[2]["error"]["kind"], answers[9]["error"]["kind"]] == ["denied", "denied"]
    assert [method for method, _, _ in service.requests] == ["GET", "GET"]


def test_another_version_shows_the_difference_also_as_a_case(
    testbed, api, group, name, namespace, path, tmp_path
):
    grants = {"manage": [rule("apps", "deployments"), rule("", "services")]}
    served = reconciler(name, f"{group}/v1", "Hello", plugin("hello"), permissions=grants)
    host = testbed.host(served)
    hello = api.apply(manifest(f"{group}/v1", "Hello", "a", namespace, spec={"size": 0}))
    api.wait_condition(hello)
    host.stop()
    record(testbed, hello, served, path)
    assert len(load(path)[0]["request"]["children"]) == 2
    assert_exact(testbed, path, plugin("hello"))

    new = next_hello(tmp_path)
    finished = replay(testbed, path, new)
    changed = [line for line in finished.stdout.splitlines() if line[0] in "+-"]
    assert [(line[0], line[-4:]) for line in changed] == [("-", "2.53"), ("+", "2.99")]
    assert finished.returncode == 1

    testbed.wasmop("test", tmp_path, "--plugin", plugin("hello"))
    failed = testbed.wasmop("test", tmp_path, "--plugin", new, check=False)
    assert failed.returncode == 1 and "agnhost:2.99" in failed.stdout
    testbed.wasmop("test", tmp_path, "--plugin", new, "--update")
    assert_exact(testbed, path, new)


@pytest.mark.parametrize("ending", [{}, {"fail": {"message": "with $KEY and $READ0"}}])
def test_a_secret_value_is_nowhere_in_a_recording_that_is_still_exact(
    testbed, api, things, namespace, git, service, path, ending
):
    (read, variables), (in_git, _) = marker(), marker()
    api.create(secret("login", namespace, password=read))
    api.create(config_map("copy", namespace, basic=encoded(f"user:{read}"), plain=f"a {read} b"))
    service.records["a"] = json.dumps({"token": read})
    repository = git.repository("r")
    repository.commit({"f": json.dumps(secret("stored", key=in_git, pin="x4711"))})
    reads = [
        get("Secret", "login", pointer="/data/password"),
        get("ConfigMap", "copy"),
        file(repository.url),
        {"http": {"method": "GET", "url": f"{service.url}/records/a", "headers": {"key": "$KEY"}}},
    ]
    objects = [config_map("passed-on", value="$READ0 $READ1")]
    script = {"reads": reads, "objects": objects, "variables": variables, "log": ["$KEY"]}
    parent = things.create(namespace, **script, **ending)
    finished = record(testbed, parent, things.reconciler, path, "--log-level", "debug")

    text = path.read_text() + finished.stderr
    assert not any(leaks(value, text) for value in [read, in_git]) and "x4711" not in text
    assert service.requests[0][2]["key"] == read
    assert_exact(testbed, path, plugin("scripted"))


def test_a_value_that_cannot_be_searched_for_stays_out_of_the_result_too(
    testbed, api, things, namespace, path
):
    api.create(secret("login", namespace, pin="4711"))
    reads, objects = [get("Secret", "login", pointer="/data/pin")], [config_map("a", pin="$READ0")]
    record(testbed, things.create(namespace, reads=reads, objects=objects), things.reconciler, path)
    assert encoded("4711") not in path.read_text()
    assert_exact(testbed, path, plugin("scripted"))


def test_what_an_earlier_pass_derived_from_a_secret_is_taken_out_of_the_children(
    testbed, api, group, namespace, path
):
    # As with a hash, the plugin makes one text of the value and another of its stand-in.
    derived, variables = marker()
    api.create(secret("login", namespace, password="<$KEY>"))
    things = Scripted(testbed, group, permissions={"manage": BOTH, "read": BOTH}).serve()
    objects, reads = [config_map("a", checksum="<$KEY>")], [get("Secret", "login")]
    script = {"objects": objects, "reads": reads, "quietReads": True, "variables": variables}
    parent = things.converge(namespace, **script)
    things.host.stop()
    live = api.refresh(config_map("a", namespace))
    assert derived in live["data"]["checksum"]

    assert "inexact" in record(testbed, parent, things.reconciler, path).stderr
    text = path.read_text()
    assert derived not in text and live["metadata"]["annotations"]["wasmop.dev/applied"] not in text
    assert replay(testbed, path, plugin("scripted")).returncode == 0


def test_the_reconciler_and_the_plugin_can_be_chosen(testbed, things, namespace, path, tmp_path):
    parent, config = things.create(namespace, fail={"message": "on fire"}), tmp_path / "two.json"
    other = reconciler("other", things.api_version, things.kind, plugin("hello"))
    config.write_text(json.dumps(manifest("v1", "List", "", items=[things.reconciler, other])))
    command = ["record", f"thing.{things.group}/{parent['metadata']['name']}", "-n", namespace]
    command += ["-o", path, "--config", config]
    several = testbed.wasmop(*command, access=testbed.cluster.admin, check=False)
    assert "choose one with --reconciler" in several.stderr

    command += ["--reconciler", "other", "--plugin", plugin("scripted")]
    said = testbed.wasmop(*command, access=testbed.cluster.admin).stderr
    [recording] = load(path)
    assert (recording["reconciler"], recording["plugin"]["name"]) == ("other", "scripted")
    assert recording["plugin"]["digest"] in said and 'failed: "on fire"' in said


def test_a_generated_password_is_not_stored(testbed, api, group, name, namespace, path):
    grants = {"manage": [rule("", "secrets", "services"), rule("apps", "*"), rule("batch", "*")]}
    served = reconciler(name, f"{group}/v1", "Database", plugin("database"), permissions=grants)
    host = testbed.host(served)
    spec = {"image": "db:1", "migration": "", "backupSchedule": "0 0 * * *", "backupCommand": []}
    database = api.apply(manifest(f"{group}/v1", "Database", "db", namespace, spec=spec))
    real = api.wait(secret("db", namespace))["data"]["password"]
    host.stop()
    record(testbed, database, served, path)
    assert_exact(testbed, path, plugin("database"))
    [recording] = load(path)
    assert recording["result"]["objects"][0]["manifest"]["stringData"] == {"password": "[secret]"}
    assert real not in path.read_text()


def test_a_recording_says_where_redaction_changed_the_result(testbed, things, namespace, path):
    # The plugin expands the value, and finds nothing to expand in its stand-in.
    parent = things.create(namespace, objects=[secret("login", user="$NAME@$NAMESPACE")])
    assert "inexact" in record(testbed, parent, things.reconciler, path).stderr
    assert load(path)[0]["inexact"] == ["/result/objects/0/manifest/stringData/user"]
    finished = replay(testbed, path, plugin("scripted"))
    assert finished.returncode == 0 and "inexact" in finished.stderr


def test_a_crash_and_a_finalize_are_recorded_too(testbed, api, group, namespace, path):
    things = Scripted(testbed, group, config={"finalizes": True}).serve()
    parent = things.converge(namespace, finalize={"misbehave": "trap"})
    things.host.stop()
    api.delete(parent)
    record(testbed, parent, things.reconciler, path)
    [recording] = load(path)
    assert recording["request"]["finalize"] and "crashed" in recording["result"]["stopped"]
    assert_exact(testbed, path, plugin("scripted"))


def test_what_cannot_be_recorded_is_said(testbed, things, namespace, path):
    def refusal(parent, served, to=path):
        finished = record(testbed, parent, served, to, check=False)
        assert finished.returncode == 1 and not path.exists()
        return finished.stderr

    assert "does not exist" in refusal(things.manifest(namespace), things.reconciler)
    parent = things.create(namespace)
    assert "no Reconciler serves" in refusal(parent, Scripted(testbed).reconciler)
    assert "cannot be written" in refusal(parent, things.reconciler, path / "below")


def test_a_recording_of_the_first_format_still_replays(testbed):
    assert_exact(testbed, VERSION_1, plugin("scripted"))


def test_a_recording_as_people_save_it_replays(testbed, path):
    text = VERSION_1.read_text()
    for variant in [text.replace("\n", "\r\n"), f"\ufeff---\n# a note\n{text}---\n"]:
        path.write_text(variant, newline="")
        assert_exact(testbed, path, plugin("scripted"))


def edited(old, new):
    """The fixture with a change, and without its checksum."""
    lines = VERSION_1.read_text().splitlines(keepends=True)
    return "".join(line for line in lines if "checksum:" not in line).replace(old, new, 1)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace("colour: red", "colour: rod"), "does not match its checksum"),
        (lambda text: text.replace("version: 1", "version: 2", 1), "version 2"),
        (lambda _: "", "is not a recording"),
        (lambda _: json.dumps(config_map("a")), "is not a recording"),
        (lambda _: "#" * (64 << 20) + "\n", "over the limit of 64Mi"),
        (lambda _: edited("seed: ", "sead: "), "unknown field `sead`"),
        (lambda _: edited("exists: true", "exists: 3"), "effects[4].answer.exists"),
        (lambda _: edited("name: absent", "name: other"), 'not recorded: get {"apiVersion":"v1"'),
    ],
    ids=["cut", "changed", "newer", "empty", "other", "large", "field", "answer", "unrecorded"],
)
def test_a_recording_that_cannot_be_replayed_gets_a_clear_message(testbed, path, content, words):
    path.write_text(content(VERSION_1.read_text()))
    finished = replay(testbed, path, plugin("scripted"))
    assert finished.returncode == 2
    assert str(path) in finished.stderr and words in finished.stderr
