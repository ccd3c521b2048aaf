"""The page of `wasmop ui`, in a real browser."""

import json
import queue

import pytest
from selenium.webdriver import Keys

from applications import AUTOMATED, Argo, config_map, deployment
from engine.manifests import encoded, pod_spec
from testbed import eventually, manifest, rule, unique
from testbed.git import HttpGitServer
from testbed.host import READY_TIMEOUT
from testbed.node import LOG, OUTCOME
from testbed.serving import Handler, Server
from testbed.ui import Ui
from viewer.reports import labelled, report

MARKUP = "<img src=x onerror=alert(1)><marquee>"
POD = ".node[data-kind=Pod]"
RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module")
def argo(bed):
    api, host = bed.cluster.api, bed.host()
    example = bed.registry.publish_example("application")
    api.wait_condition(api.apply(example), timeout=READY_TIMEOUT)
    with HttpGitServer(bed.workspace.directory("git")) as git:
        yield Argo(bed, host, git, bed.cluster.namespace("argocd"))


@pytest.fixture(scope="module")
def ui(bed, argo, browser):
    ui = Ui(bed, bed.cluster.admin)
    browser.sign_in(ui)
    return ui


@pytest.fixture
def deploy(bed, argo):
    def deploy(*objects):
        app = argo.app(bed.cluster.namespace(), *objects, syncPolicy=AUTOMATED).create()
        app.wait()
        return app

    return deploy


def visit(browser, ui, app):
    browser.driver.get(f"{ui.origin}/#parent=argoproj.io/Application/argocd/{app.name}")
    browser.wait("h1", app.name)


def web(image="web:1", log="listening on :80\n"):
    subject = deployment("web", image)
    subject["spec"]["template"]["metadata"]["annotations"] = {LOG: log}
    return subject


def focused(browser):
    return browser.driver.switch_to.active_element


def test_a_user_watches_a_pod_fail_reads_about_it_and_rolls_back(bed, browser, ui, deploy):
    api, app = bed.cluster.api, deploy(web("web:1"))
    first = app.status()["sync"]["revision"]
    app.wait(revision=app.push(web("web:2")))

    browser.driver.get(ui.origin)
    [reconciler] = api.list("wasmop.dev/v1alpha1", "Reconciler")
    assert "Serving" in browser.wait(".reconciler", reconciler["status"]["digest"][:19]).text
    eventually(lambda: "HealthySynced" in browser.texts(f"tr[data-key$={app.name}]")[0])
    browser.click("tbody a", app.name)
    browser.wait_count(".node", 4)
    assert browser.texts(".node small") == [
        "Application",
        *(f"{kind} · 1/1" for kind in ("Deployment", "ReplicaSet", "Pod")),
    ]

    [pod] = api.list("v1", "Pod", app.namespace)
    api.patch(pod, {"metadata": {"annotations": {OUTCOME: "fail"}}})
    browser.wait(f"{POD}[data-health=Degraded]", "CrashLoopBackOff")
    browser.wait(".family > .remark", "CrashLoopBackOff")
    status = bed.wasmop("status", access=bed.cluster.admin).stdout
    assert f"Pod {pod['metadata']['name']}: CrashLoopBackOff" in status
    browser.click(".tabs a", "Pods")
    browser.wait(".machine[aria-label=simulated]", pod["metadata"]["name"])
    browser.click(POD)
    browser.wait(".panel .remarks li", "ReadyFalse")
    browser.click(".panel .tabs a", "YAML")
    browser.wait(".panel pre", "image: web:2")
    browser.click(".panel .tabs a", "Logs")
    browser.wait(".log", "listening on :80")
    browser.click(".tabs a", "Tree")
    browser.click(".node[data-kind=Deployment]")
    browser.click(".panel .tabs a", "Events")
    browser.wait(".panel li", "ScalingReplicaSet")
    browser.click("[aria-label=Close]")

    browser.click(".tabs a", "History")
    browser.wait(".choices tr[data-key='0']", first)
    browser.click(".choices tr[data-key='0'] button", "Rollback")
    browser.click("dialog [type=submit]")
    browser.wait("dialog [role=alert]", "automated sync would undo a rollback")
    app.patch({"spec": {"syncPolicy": {"automated": {"enabled": False}}}})
    browser.click("dialog [type=submit]")
    browser.wait(".toast", "accepted rollback")
    browser.wait(".title", "HealthyOutOfSync")
    assert app.live(web())["spec"]["template"]["spec"]["containers"][0]["image"] == "web:1"

    browser.click(".actions button", "Sync")
    browser.click("dialog [name=prune]")
    browser.click("dialog [type=submit]")
    browser.wait(".title", "HealthySynced")
    assert app.status()["operationState"]["operation"]["sync"]["prune"] is True


@pytest.mark.only_in("chromium")
def test_an_action_that_is_accepted_and_then_fails_is_shown_until_one_succeeds(
    bed, argo, browser, ui
):
    invalid = config_map("settings") | {"data": {"no spaces": "1"}}
    app = argo.app(bed.cluster.namespace(), invalid).create()
    app.wait("OutOfSync", None, None)
    visit(browser, ui, app)
    browser.click(".actions button", "Sync")
    browser.click("dialog [type=submit]")
    browser.wait(".family > .remark", "no spaces")
    browser.click(".node[data-kind=Application]")
    browser.click(".panel .tabs a", "Events")
    browser.wait(".panel li", "OperationStarted")
    tree = ["tree", f"application/{app.name}", "-n", "argocd"]
    assert "no spaces" in bed.wasmop(*tree, access=bed.cluster.admin).stdout

    app.push(config_map("settings"))
    app.act("sync")
    browser.wait(".title", "HealthySynced")
    browser.wait_count(".family > .remark", 0)


@pytest.mark.only_in("firefox")
def test_many_quiet_siblings_are_one_card_and_other_namespaces_are_named(bed, browser, ui, deploy):
    other = bed.cluster.namespace()
    account = manifest("v1", "ServiceAccount", "robot", other)
    visit(browser, ui, deploy(*(config_map(f"map-{n}") for n in range(12)), account, web()))
    browser.wait_count(".node", 6)
    browser.wait(".node", f"ServiceAccount · {other}")
    browser.click(".node", "12 × ConfigMap")  # noqa: RUF001
    browser.wait_count(".node[data-kind=ConfigMap]", 12)


def test_markup_in_names_annotations_messages_and_logs_stays_text(bed, browser, ui, deploy):
    role = manifest(f"{RBAC}/v1", "Role", MARKUP, metadata={"annotations": {"note": MARKUP}})
    api, app = bed.cluster.api, deploy(role, web(log=MARKUP))
    about = {"kind": "Role", "namespace": app.namespace, "name": MARKUP}
    [live] = api.list(f"{RBAC}/v1", "Role", app.namespace)
    about["uid"] = live["metadata"]["uid"]
    event = {"involvedObject": about, "type": "Warning", "reason": "Odd", "message": MARKUP}
    api.create(manifest("v1", "Event", "odd", app.namespace, **event))

    def shows(selector):
        browser.wait(selector, MARKUP)
        assert browser.texts("marquee, main img") == []

    visit(browser, ui, app)
    browser.click(".node", MARKUP)
    shows(".panel h2")
    for part in ("YAML", "Events"):
        browser.click(".panel .tabs a", part)
        shows(".panel pre" if part == "YAML" else ".panel li")
    browser.click(POD)
    browser.click(".panel .tabs a", "Logs")
    shows(".log")
    app.patch({"spec": {"source": {"path": MARKUP}}})
    shows(".family > .remark")
    browser.click(".trail a", "Overview")
    shows(".reason")


@pytest.mark.only_in("chromium")
def test_a_secrets_values_are_masked(bed, browser, ui, deploy):
    secret = manifest("v1", "Secret", "login", stringData={"password": "correct-horse"})
    app = deploy(secret)
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secret)}
    bed.cluster.api.patch(app.deployed(secret), {"metadata": {"annotations": applied}})
    visit(browser, ui, app)
    browser.click(".node[data-kind=Secret]")
    browser.click(".panel .tabs a", "YAML")
    shown = browser.wait(".panel pre", "last-applied-configuration").text
    assert "password" in shown
    assert "correct-horse" not in shown
    assert encoded("correct-horse") not in shown


def test_a_log_is_shown_as_it_is_written(bed, browser, ui, deploy):
    lines = queue.Queue()

    class Kubelet(Handler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Connection", "close")
            self.end_headers()
            for line in iter(lines.get, None):
                self.wfile.write(line)

    kubelet = Server(Kubelet, bed.cluster.authority.issue())
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.server_port}},
    }
    try:
        node = unique("talkative")
        bed.cluster.api.create(manifest("v1", "Node", node, status=status))
        pod = manifest("v1", "Pod", "web", spec={**pod_spec(), "nodeName": node})
        visit(browser, ui, deploy(pod))
        browser.click(POD)
        browser.click(".panel .tabs a", "Logs")
        lines.put(b"\x1b[32mfirst\x1b[0m\n")
        browser.wait(".log", "first\n")
        lines.put("sécond\n".encode())
        browser.wait(".log", "first\nsécond\n")
    finally:
        lines.put(None)
        kubelet.close()
    browser.wait(".panel button", "Reload")


def test_the_keyboard_alone_is_enough_and_a_reload_keeps_the_place(browser, ui, deploy):
    app = deploy(config_map("settings"), web())
    browser.driver.get(ui.origin)
    browser.wait("tbody a", app.name)
    browser.press("/", app.name)
    browser.wait_count("tbody tr", 1)
    browser.driver.refresh()
    browser.wait_count("tbody tr", 1)
    browser.press("/", Keys.DOWN, Keys.ENTER)
    browser.wait(POD)

    browser.press("/", Keys.TAB)
    for _ in range(2):
        # A region that can scroll is a stop of its own.
        if focused(browser).get_attribute("role") != "treeitem":
            browser.press(Keys.TAB)
    browser.press(Keys.RIGHT, Keys.DOWN, Keys.RIGHT, Keys.RIGHT, Keys.LEFT, Keys.ENTER)
    browser.wait(".panel header", "ReplicaSet")
    browser.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.ENTER)
    browser.wait(".panel pre", "kind: ReplicaSet")
    browser.driver.refresh()
    browser.wait(".panel pre", "kind: ReplicaSet")
    browser.press(Keys.ESCAPE)
    browser.wait_count(".panel", 0)
    assert focused(browser).get_attribute("data-kind") == "ReplicaSet"

    browser.wait(".actions button", "Refresh").send_keys(Keys.ENTER)
    browser.wait("dialog", f"Refresh Application {app.name}?")
    assert focused(browser).text == "Cancel"
    browser.press(Keys.TAB, Keys.ENTER)
    browser.wait(".toast", "accepted refresh")


@pytest.mark.only_in("firefox")
def test_a_filtered_tree_keeps_the_owners_of_what_it_finds(browser, ui, deploy):
    visit(browser, ui, deploy(config_map("settings"), web()))
    browser.wait_count(".node", 5)
    browser.press("/", "replicaset")
    browser.wait_count(".node", 3)
    browser.click(".toggle", "Only unhealthy")
    browser.wait_count(".node", 1)


def test_the_choice_of_light_or_dark_is_kept(browser, ui):
    def background():
        browser.wait("h1")
        return browser.run("return getComputedStyle(document.documentElement).backgroundColor")

    browser.driver.get(ui.origin)
    before = background()
    browser.click("[aria-label^=Switch]")
    browser.driver.refresh()
    assert background() != before


def test_a_used_address_signs_nobody_in_and_the_session_is_no_cookie(bed, browser):
    ui = Ui(bed, bed.cluster.admin)
    used = ui.url()
    browser.sign_in(ui)
    assert "token" not in browser.driver.current_url
    assert browser.driver.get_cookies() == []
    browser.run("localStorage.clear()")
    browser.driver.get(used)
    browser.wait(".blank", "Not signed in")

    first = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    browser.sign_in(ui)
    browser.driver.close()
    browser.driver.switch_to.window(first)
    browser.wait(".pulse", "Live")


@pytest.mark.only_in("chromium")
def test_each_part_that_is_forbidden_says_so_and_the_rest_is_shown(bed, browser, deploy):
    cluster, app = bed.cluster, deploy(web())
    user = cluster.account(app.namespace)

    def allow(group, resource, namespace=None):
        cluster.grant(user, [rule(group, resource, verbs=["get", "list", "watch"])], namespace)

    ui = Ui(bed, user, "-n", "argocd")
    browser.sign_in(ui)
    browser.wait(".blank", "You may not see the Reconcilers")
    allow("wasmop.dev", "reconcilers")
    browser.wait(".notice", "You may not see applications in argocd")
    allow("argoproj.io", "applications", "argocd")
    allow("apps", "*", app.namespace)
    browser.click("tbody a", app.name)
    browser.wait(".notice", f"You may not see pods in {app.namespace}")
    browser.wait_count(".node", 3)

    allow("", "pods", app.namespace)
    browser.click(POD)
    browser.click(".panel .tabs a", "Events")
    browser.wait(".panel .notice", "You may not see events")
    browser.click(".panel .tabs a", "Logs")
    browser.wait(".panel .blank", 'cannot get resource "pods/log"')
    browser.click(".actions button", "Refresh")
    browser.click("dialog [type=submit]")
    browser.wait("dialog [role=alert]", 'cannot patch resource "applications"')


@pytest.mark.only_in("firefox")
def test_an_empty_cluster_fills_and_outlasts_an_outage(bed, browser):
    cluster = bed.new_cluster()
    api, ui = cluster.api, Ui(bed, cluster.admin)
    browser.sign_in(ui)
    browser.wait(".blank", "No Reconcilers yet")
    rollout = {"phase": "Progressing", "message": "step 1 of 3"}
    maps = labelled("ConfigMap", many="yes")
    api.apply(report("maps", "default", maps, rollout=rollout))
    browser.wait(".blank", "No parents to show")
    browser.wait(".reconciler", "Rollout: step 1 of 3")
    halted = {"type": "Ready", "status": "False", "reason": "RolloutHalted", "message": "on fire"}
    rollout = {"phase": "Halted", "message": "on fire"}
    api.apply(report("maps", "default", maps, rollout=rollout, conditions=[halted]))
    browser.wait(".reconciler .remark[data-health=Degraded]", "Rollout: on fire")

    def parent(number):
        labels = {"labels": {"many": "yes"}}
        return manifest("v1", "ConfigMap", f"map-{number}", "default", metadata=labels)

    for number in range(120):
        api.create(parent(number))
    browser.wait(".listing footer", "120 parents, page 1 of 2")
    browser.click(".listing footer a", "Next")
    browser.wait_count("tbody tr", 20)

    cluster.stop_api_server()
    browser.wait(".outage", f"{cluster.server} is unreachable")
    assert len(browser.texts("tbody tr")) == 20
    cluster.restart_api_server()
    api.delete(parent(119))
    browser.wait_count("tbody tr", 19)
    browser.wait_count(".outage", 0)
    browser.click(".tile", "Degraded")
    browser.wait(".blank", "No parent matches")
    browser.driver.get(f"{ui.origin}/#parent=/ConfigMap/default/map-119")
    browser.wait(".blank", "ConfigMap map-119 does not exist")

    assert ui.process.stop() == 0
    browser.wait(".outage", "wasmop ui does not answer")


@pytest.mark.only_in("chromium")
def test_a_confirmed_sync_does_what_it_listed_and_nothing_newer(bed, argo, browser, ui):
    asking = config_map("asking", sync_options="Prune=confirm")
    app = argo.app(bed.cluster.namespace(), asking, config_map("a"), config_map("b")).create()
    app.act("sync", "--wait")
    shown = app.push(config_map("a", "2"), files={"app/asking.yaml": None})
    visit(browser, ui, app)
    browser.wait(".title", "OutOfSync")

    browser.click(".actions button", "Sync")
    app.patch({"spec": {"revisionHistoryLimit": 5}})
    browser.click("dialog [type=submit]")
    browser.wait("dialog [role=alert]", "has changed since")
    browser.click("dialog button", "Show the latest")
    browser.click("dialog [name=prune]")
    browser.wait("dialog .totals", f"1 to apply, 1 to delete{shown}")
    newer = app.push(config_map("a", "3"), files={"app/b.yaml": None})
    browser.wait("dialog .news", newer[:7])
    browser.click("dialog [type=submit]")

    browser.wait(".operation .steps", "askingits deletion waits for approval")
    assert browser.texts(".actions button") == ["Refresh", "Approve", "Terminate", "Hide steps"]
    browser.click(".operation button", "Approve")
    browser.wait("dialog .deletions", "asking")
    browser.click("dialog [type=submit]")
    browser.wait(".operation", f"Sync succeeded{shown}by {bed.cluster.admin.user}")
    assert app.live(config_map("a"))["data"] == {"key": "2"}
    assert app.live(config_map("b")) and not app.live(asking)

    browser.click(".tabs a", "History")
    browser.wait(".history tr[data-key='1']", "Current")
    browser.click(".actions button", "Rollback")
    browser.wait("dialog .journey", "Entry 0")
    browser.click("dialog button", "List the changes")
    browser.wait("dialog .steps", "askingapplied (dry run)")
    browser.click("dialog .cancel")

    browser.click(".actions button", "Sync")
    browser.wait("dialog [name=revision]").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE)
    browser.wait("dialog [type=submit]", "List the changes")
    browser.click("dialog .cancel")
