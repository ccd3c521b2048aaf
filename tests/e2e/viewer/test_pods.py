"""Pods that fail, their logs, and finding one's way to them."""

import json
import re

import pytest
from selenium.webdriver import Keys

from engine.manifests import deployment
from testbed import eventually, rule
from testbed.node import NAME, SCHEDULER
from testbed.scheduler import start_scheduler
from testbed.scripted import Scripted, config_map
from testbed.ui import Ui

POD = ".node[data-kind=Pod]"
LOOP = "CrashLoopBackOff: init container migrate, 1 restart, last exit code 137 (OOMKilled)"
LINE_TOP = "return document.querySelectorAll('.log span')[arguments[0]].getBoundingClientRect().top"
CUT = """
return [...document.querySelectorAll("td, td *")]
  .filter((each) => getComputedStyle(each).overflow !== "visible" && !each.closest("svg"))
  .filter((each) => each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight)
  .map((each) => each.textContent)
"""
# Stands in for the download, whose folder each browser chooses in its own way.
SAVE = """
const done = arguments[0];
URL.createObjectURL = (blob) => { blob.text().then(done); return "#"; };
HTMLAnchorElement.prototype.click = () => {};
[...document.querySelectorAll(".log-foot button")].find((each) => each.textContent === "Save").click();
"""  # noqa: E501


@pytest.fixture(scope="module")
def things(bed):
    manage = [rule("", "configmaps"), rule("apps", "deployments")]
    config = {"options": {"actions": [{"name": "restart", "description": "Start again"}]}}
    return Scripted(bed, permissions={"manage": manage}, config=config).serve()


@pytest.fixture(scope="module")
def sets(bed, things):
    permissions = {"manage": [rule(things.group, "things")]}
    return Scripted(bed, kind="Set", permissions=permissions).serve()


@pytest.fixture(scope="module")
def ui(bed, sets, browser):
    ui = Ui(bed, bed.cluster.admin)
    browser.sign_in(ui)
    return ui


@pytest.fixture
def space(bed):
    return bed.cluster.namespace()


def played(bed, space):
    [pod] = eventually(lambda: bed.cluster.api.list("v1", "Pod", space), "the Pod")
    return bed.cluster.node.play(pod)


def unhealthy(bed, space):
    status = bed.wasmop("status", "-n", space, "-o", "json", access=bed.cluster.admin)
    return {each["name"]: each for each in json.loads(status.stdout)["unhealthy"]}


def visit(browser, ui, things, space):
    browser.driver.get(f"{ui.origin}/#parent={things.group}/Thing/{space}/a")


@pytest.mark.only_in("chromium")
def test_a_crashing_init_container_fails_all_above_it_and_its_log_is_a_click_away(
    bed, browser, ui, things, sets, space
):
    web = deployment("web", space, "app:play")
    web["spec"]["template"]["spec"]["initContainers"] = [{"name": "migrate", "image": "db:1"}]
    member = things.manifest(space, objects=[web])
    sets.create(space, "all", objects=[member], health={"state": "healthy", "message": ""})
    pod = played(bed, space)
    pod.start("migrate", "first try")
    pod.exit("migrate", 1)
    pod.start("migrate", "second try")
    pod.exit("migrate", 137, "OOMKilled")
    pod.wait("migrate", "CrashLoopBackOff", "back-off 10s")

    cause = f"Pod {pod.name}: {LOOP}"
    browser.driver.get(f"{ui.origin}/#q=degraded+{space}")
    browser.wait("tbody tr[data-key$='/all']", f"Thing a: {cause}")
    found = unhealthy(bed, space)
    assert found["all"]["health"] == found["a"]["health"] == "Degraded"
    assert found["a"]["message"].startswith(cause)
    drawn = bed.wasmop("tree", "set/all", "-n", space, access=bed.cluster.admin).stdout
    kinds = re.findall(r"(\w+)/\S+ .*✗ Degraded", drawn)
    assert kinds == ["Set", "Thing", "Deployment", "ReplicaSet", "Pod"]
    assert found["all"]["message"] in drawn

    browser.click("tbody tr[data-key$='/all'] .reason a", pod.name)
    browser.wait(".log", "second try")
    browser.wait(".log-state", "1 restart · last exit code 137 (OOMKilled)")
    pod.start("migrate", "third try")
    browser.wait(".log", "second try\nStarted again\nthird try\n")
    browser.wait(".title", "allDegraded")
    browser.click(".toggle", "Previous run")
    eventually(lambda: browser.texts(".log") == ["second try\n"], "the previous log")

    browser.click("[aria-label=Close]")
    browser.click(".entrance")
    browser.wait(".heading", "Thing in")
    browser.click(POD)
    browser.wait(".containers li", "Previous log")
    browser.click(".panel .tabs a", "Logs")
    browser.wait(".log", "third try")
    browser.click(".heading a", "Set all")
    browser.click(".tabs a", "Pods")
    browser.wait(".machine .node", "2 restarts")
    pod.exit("migrate", 0)
    pod.start("main")
    browser.wait(".title", "allHealthy")
    eventually(lambda: unhealthy(bed, space) == {}, "no unhealthy parent")


def test_a_pod_that_no_node_fits_fails_its_parent_until_one_does(bed, things, space):
    start_scheduler(bed)
    web = deployment("web", space)
    web["spec"]["template"]["spec"] |= {"schedulerName": SCHEDULER, "nodeSelector": {"gpu": "yes"}}
    things.create(space, objects=[web])
    eventually(lambda: unhealthy(bed, space)["a"]["health"] == "Degraded", "the failure")
    assert re.match(r"Pod web-\S+: Unschedulable: 0/1 nodes", unhealthy(bed, space)["a"]["message"])

    api = bed.cluster.api
    node = api.patch(api.get("v1", "Node", NAME), {"metadata": {"labels": {"gpu": "yes"}}})
    api.patch(node, {"status": {"allocatable": {"pods": "100"}}}, "status")
    eventually(lambda: unhealthy(bed, space) == {}, "no unhealthy parent")


def test_a_followed_log_holds_still_and_outlasts_its_pod(bed, browser, ui, things, space):
    things.create(space, objects=[deployment("web", space, "app:play")])
    pod = played(bed, space)
    lines = [f"line {number}" for number in range(100)]
    pod.start("main", *lines)
    visit(browser, ui, things, space)
    browser.click(POD)
    browser.click(".panel .tabs a", "Logs")
    log = browser.wait(".log", "line 99\n")

    def write(text):
        lines.append(text)
        pod.write("main", text)

    browser.run("getSelection().selectAllChildren(arguments[0].children[95])", log)
    top = browser.run(LINE_TOP, 95)
    write("while selected")
    browser.wait(".log", "while selected")
    assert browser.run("return String(getSelection())").strip() == "line 95"
    assert browser.run(LINE_TOP, 95) == top
    browser.click(".log-foot button", "To the end")
    eventually(lambda: browser.run(LINE_TOP, 95) < top, "the end")

    browser.click(".log-foot button", "Pause")
    write("while paused")
    browser.wait(".log-foot", "Paused, 1 new line")
    assert "while paused" not in browser.texts(".log")[0]
    browser.click(".log-foot button", "Resume")
    browser.click(".panel .tabs a", "Summary")
    browser.wait(".containers")
    write("while away")
    browser.driver.back()
    log = browser.wait(".log", "while away")

    browser.run("arguments[0].scrollTop = 200", log)
    browser.wait(".log-foot button", "To the end")
    top = browser.run(LINE_TOP, 20)
    write("last words")
    bed.cluster.api.delete(pod.pod)
    browser.wait(".log-foot", "The Pod has gone")
    browser.wait(".log", "last words")
    assert browser.run(LINE_TOP, 20) == top
    assert browser.driver.execute_async_script(SAVE).splitlines() == lines
    browser.driver.refresh()


def test_a_long_name_and_a_long_reason_are_shown_to_their_ends(browser, ui, things, space):
    name = "catalogue-search-production-europe-west-cluster-" * 2 + "standby"
    things.create(space, name, fail={"message": "while rendering: " * 100 + "the disk is full"})
    browser.driver.get(f"{ui.origin}/#namespace={space}")
    browser.wait("tbody a", name)
    browser.wait(".reason", "the disk is full")
    assert browser.run(CUT) == []


def test_back_search_groups_and_dialogs_behave_as_on_any_page(bed, browser, ui, things, space):
    maps = [config_map(f"map-{number}") for number in range(30)]
    workloads = [deployment("many", space, replicas=9), deployment("few", space, replicas=2)]
    things.converge(space, objects=[*maps, *workloads])
    browser.driver.get(f"{ui.origin}/#namespace={space}")
    browser.wait("tbody tr", space)
    browser.press("/", "thing/a healthy")
    browser.wait_count("tbody tr", 1)
    browser.press("x")
    browser.wait(".blank", "No parent matches")
    browser.driver.back()
    browser.click("tbody a")

    browser.click(".node", "9 × Pod")  # noqa: RUF001
    browser.wait_count(POD, 9)
    browser.click(".chip")
    browser.click(".node", "30 × ConfigMap")  # noqa: RUF001
    browser.wait_count(".node", 31)
    browser.click(".toggle", "Only unhealthy")
    browser.wait_count(".node", 1)
    browser.driver.back()
    browser.wait_count(".node", 31)

    browser.run("document.querySelector('.canvas').scrollTop = 700")
    browser.click(".trail a", "Overview")
    browser.wait("tbody tr", space)
    browser.driver.back()
    canvas = browser.wait(".canvas")
    assert canvas.get_property("scrollTop") == 700

    browser.wait(".actions button", "Restart").send_keys(Keys.ENTER)
    browser.wait("dialog")
    browser.driver.back()
    browser.wait_count("dialog", 0)
