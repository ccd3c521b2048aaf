"""What `wasmop install` prints, with no cluster."""

import json

import pytest
import yaml

from testbed import ROOT, manifest, reconciler, rule

SOURCE = "oci://registry.example.com/plugins/thing:1"
RBAC = "rbac.authorization.k8s.io"
CRDS = "apiextensions.k8s.io/customresourcedefinitions"
EVERYWHERE = None


def thing(api_version="example.com/v1", kind="Thing", **spec):
    return reconciler("thing", api_version, kind, spec.pop("source", SOURCE), **spec)


def example(name):
    return ROOT / "registry-examples" / name / "reconciler.yaml"


@pytest.fixture
def install(testbed):
    def install(*flags, config=(), check=True):
        stdin = "\n---\n".join(map(json.dumps, config))
        flags = ["--config=-", *flags] if config else flags
        done = testbed.wasmop("install", *flags, stdin=stdin, check=check)
        done.objects = list(yaml.safe_load_all(done.stdout))
        return done

    return install


def rights(done):
    """Verbs by namespace, `group/resource` and, where one is named, object."""
    found = {}
    for role in done.objects:
        for each in role.get("rules", []):
            [group] = each["apiGroups"]
            for resource in each["resources"]:
                for name in each.get("resourceNames", [None]):
                    place = (role["metadata"].get("namespace"), f"{group}/{resource}")
                    found.setdefault((*place, name) if name else place, set()).update(each["verbs"])
    return found


def kinds(done):
    return [each["kind"] for each in done.objects]


def identity(subject):
    return subject["kind"], subject["metadata"].get("namespace"), subject["metadata"]["name"]


def test_hello_gets_these_rights_and_no_others(install):
    done = install("--config", example("hello"), "--only-reconcilers", "--hide-parents")
    read = {"get", "list", "watch"}
    assert rights(done) == {
        (EVERYWHERE, "mygroup.example.com/hellos"): {*read, "patch"},
        (EVERYWHERE, "mygroup.example.com/hellos/status"): {"patch"},
        (EVERYWHERE, "mygroup.example.com/hellos/finalizers"): {"update"},
        (EVERYWHERE, "apps/deployments"): {*read, "create", "patch", "delete"},
        (EVERYWHERE, "/services"): {*read, "create", "patch", "delete"},
        (EVERYWHERE, "/events"): {"create"},
        (EVERYWHERE, "apps/controllerrevisions"): {"get", "create", "patch", "delete"},
        (EVERYWHERE, CRDS, "hellos.mygroup.example.com"): {*read, "create", "patch"},
        (EVERYWHERE, "wasmop.dev/reconcilers", "hello"): {"patch"},
        (EVERYWHERE, "wasmop.dev/reconcilers/status", "hello"): {"patch"},
    }
    assert kinds(done) == ["ClusterRole", "ClusterRoleBinding", "Reconciler"]
    assert done.stderr == ""


def test_view_gains_the_reconcilers_the_leases_and_custom_parents_but_no_secret(install):
    def viewed(*flags, config):
        done = install(*flags, config=[config])
        label = f"{RBAC}/aggregate-to-view"
        done.objects = [
            each for each in done.objects if label in each["metadata"].get("labels", {})
        ]
        assert all(verbs == {"get", "list", "watch"} for verbs in rights(done).values())
        return {resource for _, resource in rights(done)}

    of_hosts = {"wasmop.dev/reconcilers", "coordination.k8s.io/leases"}
    assert viewed(config=thing()) == {*of_hosts, "example.com/things"}
    assert viewed(config=thing("v1", "Secret")) == of_hosts
    assert viewed("--only-reconcilers", config=thing()) == {"example.com/things"}
    assert viewed("--hide-parents", config=thing()) == of_hosts


def test_named_namespaces_get_roles_and_a_glob_needs_the_cluster(install):
    read = [
        rule("", "secrets", namespaces=["shared"], resourceNames=["token"]),
        rule("", "configmaps", namespaces=["team-*"]),
        rule("", "namespaces", "pods", clusterScoped=True),
    ]
    done = install(
        "--only-reconcilers", config=[thing(namespaces=["a"], permissions={"read": read})]
    )
    assert {key for key in rights(done) if key[1].startswith("/")} == {
        ("a", "/secrets", "token"),
        ("shared", "/secrets", "token"),
        (EVERYWHERE, "/configmaps"),
        (EVERYWHERE, "/namespaces"),
        ("a", "/pods"),
        ("a", "/events"),
    }
    assert "must exist: a, shared" in done.stderr


def test_a_wildcard_for_reading_opens_no_shell_in_a_pod(install):
    granted = rights(install(config=[thing(permissions={"read": [rule("*", "*")]})]))
    assert granted[EVERYWHERE, "*/*"] == {"list", "watch"}
    assert granted[EVERYWHERE, "/pods/log"] == {"get"}


def test_a_built_in_parent_gives_no_right_on_its_status_or_on_crds(install):
    granted = rights(install("--only-reconcilers", config=[thing("v1", "Namespace")]))
    assert set(granted) == {
        (EVERYWHERE, "/namespaces"),
        ("wasmop-system", "apps/controllerrevisions"),
        (EVERYWHERE, "wasmop.dev/reconcilers", "thing"),
        (EVERYWHERE, "wasmop.dev/reconcilers/status", "thing"),
    }


def test_crds_give_the_plural_the_scope_and_the_plugins_other_kinds(install, tmp_path):
    def crd(kind, plural):
        names = {"kind": kind, "plural": plural}
        spec = {"group": "example.com", "scope": "Cluster", "names": names}
        return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural, spec=spec)

    crds = tmp_path / "crds.yaml"
    crds.write_text(yaml.safe_dump_all([crd("Mouse", "mice"), crd("Goose", "geese")]))
    granted = rights(install("--crds", crds, config=[thing(kind="Mouse", namespaces=["a"])]))
    assert "watch" in granted[EVERYWHERE, "example.com/mice"]
    assert "create" in granted[EVERYWHERE, CRDS, "geese.example.com"]


@pytest.mark.parametrize(
    ("permissions", "flags", "warning"),
    [
        ({"manage": [rule("*", "*")]}, [], "every kind in every namespace, which amounts to"),
        ({"manage": [rule("", "*")]}, [], "a token for any account, which amounts to"),
        ({"manage": [rule("wasmop.dev", "*")]}, [], "any Reconciler, which amounts to"),
        ({"read": [rule("*", "*")]}, [], "every Secret"),
        ({"manage": [rule(RBAC, "rolebindings")]}, [], "--allow-escalation lifts"),
        ({"manage": [rule(RBAC, "*")]}, ["--allow-escalation"], "bind any role, which amounts to"),
    ],
)
def test_rights_that_reach_far_come_with_a_warning(install, permissions, flags, warning):
    assert warning in install(*flags, config=[thing(permissions=permissions)]).stderr


def test_a_wildcard_within_named_namespaces_is_not_called_cluster_admin(install):
    done = install(config=[thing(namespaces=["a"], permissions={"manage": [rule("*", "*")]})])
    assert "cluster-admin" not in done.stderr
    assert (EVERYWHERE, "*/*") not in rights(done)


@pytest.mark.parametrize("other", [["--name=wide"], ["--namespace=wide"]])
def test_two_installations_share_only_the_crd_and_perhaps_the_namespace(install, other):
    first, second = (
        {identity(each) for each in install(*flags, "--shards=2").objects} for flags in ([], other)
    )
    assert {kind for kind, _, _ in first & second} <= {"CustomResourceDefinition", "Namespace"}


def test_only_an_installation_that_serves_every_reconciler_may_write_every_status(install):
    statuses = (EVERYWHERE, "wasmop.dev/reconcilers/status")
    assert rights(install())[statuses] == {"patch"}
    assert statuses not in rights(install("--reconcilers=rights!=wide"))


def test_each_shard_has_its_own_pods_and_budget(install):
    flags = ["--shards=3", "--replicas=4", "--image=r.example.com/w:2", "--image-pull-secret=login"]
    objects = install(*flags, "--memory=3Gi", "--", "--require-signatures").objects
    deployments, budgets = (
        [each["spec"] for each in objects if each["kind"] == kind]
        for kind in ("Deployment", "PodDisruptionBudget")
    )
    assert len({json.dumps(each["selector"]) for each in deployments}) == 3
    for index, (deployment, budget) in enumerate(zip(deployments, budgets, strict=True)):
        pod = deployment["template"]["spec"]
        [container] = pod["containers"]
        assert {f"--shard={index}/3", "--require-signatures"} <= set(container["args"])
        assert (deployment["replicas"], container["image"]) == (4, "r.example.com/w:2")
        assert container["resources"]["limits"] == {"memory": "3Gi"}
        assert pod["imagePullSecrets"] == [{"name": "login"}]
        spreads = [each["labelSelector"] for each in pod["topologySpreadConstraints"]]
        assert [budget["selector"], *spreads] == [deployment["selector"]] * 3


@pytest.mark.parametrize("flags", [["-n", "kube-system"], ["-n", "ops", "--existing-namespace"]])
def test_a_namespace_with_others_pods_is_not_relabelled(install, flags):
    assert "Namespace" not in kinds(install(*flags))


def test_a_reconciler_from_kubectl_get_loses_what_the_server_added(install):
    exported = thing(config={"text": "no", "port": "0755"})
    exported["metadata"] |= {"uid": "1", "resourceVersion": "2", "labels": {"team": "a"}}
    printed = install(config=[exported | {"status": {}}]).objects[-1]
    labels = {"team": "a", "wasmop.dev/installation": "wasmop-system.wasmop"}
    assert printed == thing(config=exported["spec"]["config"]) | {
        "metadata": {"name": "thing", "labels": labels}
    }


CLAIMED = {"name": "thing", "labels": {"wasmop.dev/installation": "wasmop-system.wide"}}
MANY = [f"n{number}" for number in range(30)]
HUGE = {"apiGroups": MANY, "resources": MANY, "namespaces": MANY}


@pytest.mark.parametrize(
    ("flags", "config", "message"),
    [
        ([], [thing(source="thing.wasm")], "spec.plugin.source: `thing.wasm` is a local path"),
        ([], [thing(tools={"helm": {"source": "/h.wasm"}})], "spec.tools.helm.source: `/h.wasm`"),
        ([], [thing(permission={})], "Reconciler thing: spec.permission: unknown field"),
        ([], [thing(), thing()], "rename one"),
        ([], [manifest("v1", "Secret", "a")], "holds a v1 Secret"),
        ([], [thing(namespaces=[""])], "spec.for.namespaces: `` is not the name of a namespace"),
        ([], [thing(permissions={"read": [HUGE]})], "over 10000 combinations"),
        (["--config=-"], [], "holds no Reconciler"),
        (["--config=absent.yaml"], [], "absent.yaml: No such file"),
        (["--reconcilers=rights=wide"], [thing()], "its labels do not match --reconcilers"),
        ([], [thing() | {"metadata": CLAIMED}], "that installation's --namespace and --name"),
        (["--reconcilers=a in (b"], [], "--reconcilers"),
        (["--only-reconcilers", "--shards=2"], [thing()], "cannot be used with"),
        (["--name=Wide"], [], "lower-case"),
        (["--name", "a" * 50], [], "shorten one"),
        (["--shards=65"], [], "1..=64"),
        (["--image=oci://r.example.com/w"], [], "REGISTRY/REPOSITORY:TAG"),
        (["--", "--require-signature"], [], "--require-signatures"),
        (["--", "--config=a.yaml"], [], "a Pod has no such file"),
    ],
)
def test_bad_input_prints_nothing_and_says_why(install, flags, config, message):
    done = install(*flags, config=config, check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert message in done.stderr
