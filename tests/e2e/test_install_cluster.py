"""The printed manifests on a real API server, and the host under exactly the printed rights."""

import json
import re

import pytest
import yaml

from applications import AUTOMATED, CASCADE, Argo, deployment
from engine.manifests import get, secret
from testbed import (
    ROOT,
    Cluster,
    condition,
    consistently,
    eventually,
    manifest,
    plugin,
    rule,
    unique,
)
from testbed.api import ApiError, identity
from testbed.git import HttpGitServer
from testbed.installation import IMAGE, Installation
from testbed.node import LOG
from testbed.scripted import CONFIG_MAPS, Scripted, config_map

RBAC = "rbac.authorization.k8s.io"
HELLO = ROOT / "registry-examples" / "hello" / "reconciler.yaml"
RECONCILERS = "crd/reconcilers.wasmop.dev"


class StrictCluster(Cluster):
    """As on OpenShift, an owner reference takes rights of its own."""

    def _api_server_flags(self, etcd_url, controllers):
        strict = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
        return [*super()._api_server_flags(etcd_url, controllers), strict]


@pytest.fixture(scope="module")
def strict(testbed):
    cluster = StrictCluster(testbed.workspace, controllers=True)
    yield cluster
    cluster.close()


@pytest.fixture(scope="module", autouse=True)
def groups(testbed, strict):
    """API groups that have Things and Hellos already, one for each test that has parents.

    The admission plugin looks for new kinds only every 30 s, and until then refuses their children.
    """
    groups = [f"{unique('g')}.example.com" for _ in range(6)]
    hellos = testbed.wasmop("inspect", plugin("hello"), "--crds").stdout
    for group in groups:
        text = hellos.replace("mygroup.example.com", group)
        strict.api.create(yaml.safe_load(text))
        things = yaml.safe_load(text.replace("Hello", "Thing").replace("hello", "thing"))
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        things["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": anything}
        strict.api.create(things)
    for group in groups:
        for kind in ("Hello", "Thing"):
            strict.api.wait_for_kind(f"{group}/v1", kind)
    return groups


@pytest.fixture
def group(groups):
    return groups.pop()


@pytest.fixture
def installation(testbed, strict):
    installation = Installation(testbed, strict)
    installation.apply()
    return installation


@pytest.fixture(scope="module")
def scripted(registry):
    return registry.push(plugin("scripted"))


def serve(installation, cluster, reconciler, *flags):
    """Adds a Reconciler, and starts the host that serves it."""
    installation.add(reconciler, *flags)
    host = installation.host()
    host.wait_ready(reconciler["metadata"]["name"])
    cluster.api.wait_condition(reconciler)
    return host


def hello_reconciler(registry, group):
    hello = registry.publish_example("hello")
    hello["metadata"]["name"] = unique("hello")
    hello["spec"]["for"]["apiVersion"] = f"{group}/v1"
    return hello


def new_hello(cluster, reconciler):
    api_version = reconciler["spec"]["for"]["apiVersion"]
    hello = manifest(api_version, "Hello", "a", cluster.namespace(), spec={"size": 1})
    return cluster.api.create(hello)


def refused(cluster, installation):
    requests = cluster.audit.requests(user=installation.access().user, code=403)
    return {(each.verb, each.resource, each.namespace) for each in requests}


def may(cluster, installation, *question):
    user = installation.access().user
    return cluster.kubectl("auth", "can-i", *question, "--as", user, check=False).returncode == 0


def follow_the_manual(testbed, cluster, installation, heading, block=0, **replaced):
    """Runs the commands under a heading of docs/install.md, for this installation."""
    section = (ROOT / "docs" / "install.md").read_text().partition(f"# {heading}\n")[2]
    commands = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[block]
    for old, new in {"wasmop-system": installation.namespace, **replaced}.items():
        commands = commands.replace(old, new)
    env = {"KUBECONFIG": cluster.admin.kubeconfig}
    testbed.workspace.run("bash", "-euo", "pipefail", "-c", commands, env=env)


def test_it_installs_on_an_empty_cluster_and_its_pod_is_restricted(testbed, strict):
    """First in this file: the Reconcilers that other tests leave would hold the CRD."""
    for name, apply in [("client", ["apply"]), ("server", ["apply", "--server-side"])]:
        flags = ["install", "--image", IMAGE, "--namespace", name]
        bare = testbed.wasmop(*flags).stdout
        full = testbed.wasmop(*flags, "--config", HELLO).stdout
        assert strict.kubectl(*apply, "-f", "-", stdin=bare).stderr == ""
        strict.kubectl("delete", RECONCILERS)

        # kubectl looks up every kind before it writes anything.
        first = strict.kubectl(*apply, "-f", "-", stdin=full, check=False)
        assert re.findall(r'no matches for kind "(\w+)"', first.stderr) == ["Reconciler"]
        strict.kubectl("wait", "--for=condition=Established", RECONCILERS)
        assert strict.kubectl(*apply, "-f", "-", stdin=full).stderr == ""
        strict.kubectl("diff", *apply[1:], "-f", "-", stdin=full)
        strict.kubectl("delete", RECONCILERS)

    pod = strict.api.get("apps/v1", "Deployment", "wasmop", "server")["spec"]["template"]["spec"]
    strict.api.create(manifest("v1", "Pod", "as-printed", "server", spec=pod))
    del pod["securityContext"]
    laxer = json.dumps(manifest("v1", "Pod", "laxer", "server", spec=pod))
    refusal = strict.kubectl("create", "-f", "-", stdin=laxer, check=False).stderr
    assert 'violates PodSecurity "restricted' in refusal


def test_hello_and_application_run_side_by_side_each_under_its_own_rights(
    testbed, registry, strict, installation, group
):
    api, control_plane, target = strict.api, strict.namespace(), strict.namespace()
    wide = Installation(testbed, strict, "wide")
    wide.namespace = installation.namespace
    wide.apply()
    hellos = hello_reconciler(registry, group)
    applications = registry.publish_example("application")
    applications["spec"]["config"] = {"controlPlaneNamespace": control_plane}
    narrow_host = serve(installation, strict, hellos)
    wide_host = serve(wide, strict, applications)

    hello = new_hello(strict, hellos)
    api.wait_condition(hello)
    service = api.get("v1", "Service", "a", hello["metadata"]["namespace"])
    assert service["metadata"]["ownerReferences"][0]["blockOwnerDeletion"]
    api.delete(service)
    api.wait(service)

    # As charts have them: a role with a verb that the host itself lacks, and its binding.
    role = manifest(f"{RBAC}/v1", "ClusterRole", target, rules=[rule("", "pods", verbs=["update"])])
    with HttpGitServer(testbed.workspace.directory("git")) as git:
        argo = Argo(testbed, wide_host, git, control_plane)
        objects = [deployment("web"), role, binding(target)]
        app = argo.app(target, *objects, syncPolicy=AUTOMATED)
        app.api, app.subject["metadata"]["finalizers"] = api, [CASCADE]
        app.create().wait()
        assert all(app.live(each) for each in objects)
        api.delete(app.subject)
        api.wait_gone(app.subject)
        assert not any(app.live(each) for each in objects)

    assert refused(strict, installation) == refused(strict, wide) == set()
    assert not narrow_host.logs(reconciler="application")
    assert not wide_host.logs(reconciler=hellos["metadata"]["name"])
    elections = api.list(
        "coordination.k8s.io/v1", "Lease", wide.namespace, labels="!wasmop.dev/host"
    )
    assert len(elections) == 2
    patch = ("patch", "reconcilers/application")
    for question in [("list", "secrets"), patch, (*patch, "--subresource=status")]:
        assert (may(strict, installation, *question), may(strict, wide, *question)) == (False, True)
    for reconciler in (hellos, applications):
        assert condition(api.refresh(reconciler), "RightsComplete").get("status") != "False"

    # Either would choose the code that the wide installation runs.
    own = installation.access().api
    handed_over = {"labels": dict([wide.selector.split("=")])}
    for change in [{"metadata": handed_over}, {"spec": {"config": {"other": True}}}]:
        with pytest.raises(ApiError, match="may not change a Reconciler's spec or labels"):
            own.patch(hellos, change)
    # A plugin that manages Reconcilers still can.
    wide.access().api.patch(hellos, {"metadata": {"labels": {"team": "a"}}})


def binding(role):
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": "default"}]
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    return manifest(f"{RBAC}/v1", "RoleBinding", "bound", roleRef=reference, subjects=subjects)


def test_a_finalizing_plugin_works_with_rights_in_named_namespaces_and_on_named_objects(
    testbed, registry, strict, installation, scripted, group
):
    api, home, far = strict.api, strict.namespace(), strict.namespace()
    manage = [
        rule("", "configmaps", namespaces=[far], resourceNames=["near", "far"]),
        rule("scheduling.k8s.io", "priorityclasses", clusterScoped=True, resourceNames=[home]),
    ]
    read = [rule("", "secrets", namespaces=[far], resourceNames=["token"]), rule("", "pods/log")]
    spec = {"permissions": {"manage": manage, "read": read}, "config": {"finalizes": True}}
    things = Scripted(testbed, group, source=scripted, cluster=strict, namespaces=[home], **spec)
    things.spec["plugin"]["pullSecret"] = {"namespace": far, "name": "login"}
    login = [f"--docker-server={registry.address}", "--docker-username=a", "--docker-password=b"]
    strict.kubectl("create", "secret", "docker-registry", "login", "-n", far, *login)
    pod = manifest("v1", "Pod", "job", home, spec={"containers": [{"name": "a", "image": "a"}]})
    pod["metadata"]["annotations"] = {LOG: "done"}
    api.wait(api.create(pod), lambda live: live["status"]["phase"] == "Running")
    serve(installation, strict, things.reconciler)

    priority = manifest("scheduling.k8s.io/v1", "PriorityClass", home, value=1)
    children = [config_map("near", home), config_map("far", far), priority]
    reads = [get(secret("token", far)), {"podLog": {"pod": "job"}}]
    script = {"reads": reads, "mustRead": True, "events": [{"reason": "Seen", "message": "it"}]}
    parent = things.converge(home, objects=children, **script)
    eventually(lambda: api.events(parent), "an Event")
    api.delete(parent)
    for each in [parent, *children]:
        api.wait_gone(each)
    api.delete(things.reconciler)
    api.wait_gone(things.reconciler)

    # The host tries one list for the whole cluster before it takes one for each namespace.
    assert refused(strict, installation) <= {("list", "configmaps", ""), ("list", "things", "")}
    assert not may(strict, installation, "list", "secrets", "-n", far)
    assert not may(strict, installation, "patch", "configmaps/other", "-n", far)
    assert not may(strict, installation, "list", "configmaps", "-n", "default")


def test_with_a_service_account_the_host_holds_only_the_right_to_impersonate_it(
    testbed, strict, installation, scripted, group
):
    home = strict.namespace()
    account = {"namespace": home, "name": "writer"}
    things = Scripted(testbed, group, source=scripted, cluster=strict, serviceAccount=account)
    # All but the right that the admission plugin asks for.
    strict.grant(strict.account(home, "writer"), [CONFIG_MAPS | {"verbs": ["*"]}], home)
    serve(installation, strict, things.reconciler)
    parent = things.create(home, objects=[config_map("settings")])
    strict.api.wait(parent, lambda live: "blockOwnerDeletion" in condition(live)["message"])

    installation.add(things.reconciler, "--grant-accounts")
    strict.api.wait_condition(parent)
    assert not may(strict, installation, "get", "configmaps", "-n", home)
    assert not may(strict, installation, "impersonate", "serviceaccounts/default", "-n", home)


def test_a_plugin_gives_rights_that_the_host_lacks_only_where_escalation_is_allowed(
    testbed, strict, installation, scripted, group
):
    home, permissions = strict.namespace(), {"manage": [rule(RBAC, "roles", "rolebindings")]}
    spec = {"namespaces": [home], "permissions": permissions}
    things = Scripted(testbed, group, source=scripted, cluster=strict, **spec)
    serve(installation, strict, things.reconciler)
    role = manifest(f"{RBAC}/v1", "Role", "reader", rules=[rule("", "secrets", verbs=["get"])])
    parent = things.create(home, objects=[role, binding("edit")])
    strict.api.wait(parent, lambda live: "not currently held" in condition(live)["message"])

    installation.add(things.reconciler, "--allow-escalation")
    strict.api.wait_condition(parent)
    assert not may(strict, installation, "bind", "clusterroles", "-n", "default")


def test_missing_rights_show_on_the_reconciler_as_rules_that_can_be_pasted(
    testbed, strict, installation, scripted, group
):
    api, home, far = strict.api, strict.namespace(), strict.namespace()
    permissions = {"manage": [rule("", "configmaps", namespaces=[far])]}
    spec = {"namespaces": [home], "permissions": permissions}
    things = Scripted(testbed, group, source=scripted, cluster=strict, **spec)
    things.reconciler["metadata"]["labels"] = dict([installation.selector.split("=")])
    # By hand, with only the right that an installation without a selector has on every Reconciler.
    api.create(things.reconciler)
    access = installation.access()
    strict.grant(access, [rule("wasmop.dev", "reconcilers/status", verbs=["patch"])])
    installation.host()

    message = api.wait_condition(things.reconciler, "False", type="RightsComplete")["message"]
    roles = re.findall(r"# In a (?:ClusterRole|Role in namespace (\S+)):\n((?:- .*\n?)+)", message)
    assert {namespace for namespace, _ in roles} == {"", home, far}, message
    for namespace, rules in roles:
        strict.grant(access, yaml.safe_load(rules), namespace or None)
    api.wait_condition(things.reconciler)
    api.wait(
        things.reconciler, lambda live: condition(live, "RightsComplete").get("status") != "False"
    )
    things.converge(home, objects=[config_map("near"), config_map("far", far)])

    since, reviews = strict.audit.mark(), {"user": access.user, "group": "authorization.k8s.io"}
    # Longer than the 10 s between reviews while something is missing.
    consistently(lambda: not strict.audit.requests(since, **reviews), "no review when idle", 11)


def test_the_documented_upgrade_and_uninstall_delete_no_workload(
    testbed, registry, strict, installation, scripted, group
):
    api, home, far = strict.api, strict.namespace(), strict.namespace()
    neighbour = Installation(testbed, strict)
    neighbour.apply()
    neighbour.add(foreign := hello_reconciler(registry, "foreign.example.com"))
    installation.apply("--shards=3")
    installation.apply()
    permissions = {"manage": [CONFIG_MAPS | {"namespaces": [far]}]}
    spec = {"permissions": permissions, "config": {"finalizes": True}}
    things = Scripted(testbed, group, source=scripted, cluster=strict, **spec)
    installation.add(hellos := hello_reconciler(registry, group))
    host = serve(installation, strict, things.reconciler)
    host.wait_ready(hellos["metadata"]["name"])
    api.wait_condition(hello := new_hello(strict, hellos))
    thing = things.converge(home, objects=[config_map("near"), config_map("far", far)])
    assert len(thing["metadata"]["finalizers"]) == 2
    place = hello["metadata"]["namespace"]
    kept = [
        *(hello, thing, things.crd, foreign, config_map("near", home), config_map("far", far)),
        *(manifest(*kind, "a", place) for kind in [("apps/v1", "Deployment"), ("v1", "Service")]),
    ]

    def states():
        metadata = [api.refresh(each)["metadata"] for each in kept]
        return [(each["uid"], each.get("deletionTimestamp")) for each in metadata]

    before, since, user = states(), strict.audit.mark(), installation.access().user
    config = testbed.workspace.directory("reconcilers")
    (config / "all.yaml").write_text(yaml.safe_dump_all([hellos, things.reconciler]))
    flags = f"{config} -n {installation.namespace} --reconcilers {installation.selector}"
    follow_the_manual(testbed, strict, installation, "Upgrade", **{"reconcilers/": flags})
    follow_the_manual(testbed, strict, installation, "Upgrade", 1)
    [only] = api.list("apps/v1", "Deployment", installation.namespace)
    assert only["spec"]["template"]["spec"]["containers"][0]["image"] != IMAGE
    host.stop()
    host = installation.host()
    host.wait_ready(hellos["metadata"]["name"], things.name)
    assert states() == before

    follow_the_manual(testbed, strict, installation, "Uninstall")
    host.stop()
    assert api.refresh(thing)["metadata"]["finalizers"] == [f"finalize.wasmop.dev/{things.name}"]
    names = {"databases": f"things.{things.group}", "/database": f"/{things.name}"}
    follow_the_manual(testbed, strict, installation, "Uninstall", 1, **names)
    assert not api.refresh(thing)["metadata"].get("finalizers")
    printed = list(yaml.safe_load_all(installation.print("--config", str(config))))
    left = [each["kind"] for each in printed if api.find(*identity(each))]
    assert left == ["Namespace", "CustomResourceDefinition"]
    assert neighbour.pod()

    strict.kubectl("delete", "namespace", installation.namespace)
    assert states() == before
    assert not strict.audit.writes(since, user=user, verb="delete")
