"""Stack: Jobs, conditions, limits and moving from Pulumi's operator. Its Pods are simulated."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from stack.stacks import (
    FINALIZER,
    REQUEST,
    RESTRICTED,
    program,
    serve,
    simulated,
)
from testbed import EXAMPLES, ROOT, consistently, dig, eventually, load, manifest
from testbed.node import LOG, OUTCOME


@pytest.fixture(scope="module")
def operator(testbed):
    with serve(testbed, "pulumi.com", maxConcurrentRuns=2) as operator:
        yield operator


def test_the_example_gets_its_job_as_soon_as_its_secret_exists(operator, api, cluster):
    namespace = cluster.namespace(labels=RESTRICTED)
    cluster.kubectl("apply", "-n", namespace, "-f", ROOT / "registry-examples/stack/rbac.yaml")
    secret, example = load(EXAMPLES / "stack.yaml")
    stack = operator.stack(namespace)
    example["spec"]["projectRepo"] = stack.repository.url
    secret["metadata"]["namespace"] = example["metadata"]["namespace"] = namespace
    stack.subject = example
    stack.create().wait("SpecInvalid", "the Secret pulumi-api-secret does not exist")
    assert not stack.jobs()

    api.create(secret)
    commit = stack.repository.git("rev-parse", "main")
    stack.wait(commit=commit)
    [job] = stack.jobs()
    pod = job["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert (pod["serviceAccountName"], container["image"]) == (
        "pulumi",
        "pulumi/pulumi:3.245.0-nonroot",
    )
    assert container["args"] == [
        "operation=up",
        "stack=example/nginx/dev",
        "create=true",
        "option=--refresh",
        f"repository={stack.repository.url}",
        f"commit={commit}",
        "folder=",
    ]
    token = {"secretKeyRef": {"name": "pulumi-api-secret", "key": "accessToken"}}
    assert {"name": "PULUMI_ACCESS_TOKEN", "valueFrom": token} in container["env"]
    assert "not-a-real-token" not in json.dumps(job)
    table = cluster.kubectl("get", "stacks.pulumi.com", "-n", namespace, "-o", "wide").stdout
    assert all(word in table.split() for word in ["succeeded", "True", commit])

    api.delete(stack.subject)
    api.wait_gone(stack.subject)


def test_a_wrong_source_stalls_with_the_cause_and_starts_no_job(operator, api, namespace):
    stack = operator.stack(namespace, branch="1.x", resyncFrequencySeconds=1).create()
    stack.wait("SourceUnavailable", "refs/heads/1.x")
    stack.patch(commit="a" * 40)
    stack.wait("SpecInvalid", "spec.branch and spec.commit are both set")
    stack.patch(commit=None, updateTemplate={"spec": {"parallel": 1}})
    stack.wait("SpecInvalid", "spec.updateTemplate is not supported")
    stack.patch(updateTemplate=None)
    stack.wait("SourceUnavailable")
    assert not stack.jobs()
    stack.wait(commit=stack.repository.commit({}, branch="1.x"))
    # It would go on polling through the other tests.
    api.delete(stack.subject)


def test_an_idle_stack_is_not_written_to_and_the_annotation_fetches_and_runs(
    operator, api, cluster, namespace
):
    stack = operator.stack(namespace).create()
    stack.wait()
    stack.wait_event("StackCreated")
    mark = cluster.audit.mark()
    operator.host.restart()
    consistently(lambda: not cluster.audit.writes(mark, namespace=namespace))

    commit = stack.repository.commit(program({"a": 1}))
    api.patch(stack.subject, {"metadata": {"annotations": {REQUEST: "now"}}})
    assert stack.wait(commit=commit)["lastUpdate"]["reconcileRequest"] == "now"
    assert len(stack.jobs()) == 2


def test_a_secret_that_a_failing_run_prints_is_masked(operator, api, namespace):
    api.apply(manifest("v1", "Secret", "cloud", namespace, stringData={"KEY": "hunter22"}))
    stack = operator.stack(namespace, envSecrets=["cloud"], workspaceTemplate=simulated("run"))
    [pod] = eventually(stack.create().running_pods)
    stack.patch(envSecrets=None, branch="gone")
    log = "error: hunter22 was refused\n[wasmop/1] failed up\n"
    api.patch(pod, {"metadata": {"annotations": {OUTCOME: "fail", LOG: log}}})
    [event] = stack.wait_event("StackUpdateFailure")
    assert event["message"].endswith("error: [secret] was refused")
    assert "hunter22" not in json.dumps(api.refresh(stack.subject)["status"])


def test_a_job_that_is_refused_or_deleted_is_a_failure_with_the_cause(operator, api, namespace):
    template = {"spec": {"resources": {"limits": {"cpu": "-1"}}}}
    stack = operator.stack(namespace, workspaceTemplate=template).create()
    stack.wait("RetryingAfterFailure", "resources.limits[cpu]")

    stack.patch(workspaceTemplate={"spec": {"resources": None, **simulated("run")["spec"]}})
    eventually(stack.running_pods)
    [job] = stack.jobs()
    api.delete(job)
    stack.wait("RetryingAfterFailure", job["metadata"]["name"])
    api.delete(stack.subject)
    api.wait_gone(stack.subject)


def test_no_more_runs_go_at_once_than_the_limit_across_namespaces(
    operator, api, namespace, elsewhere
):
    stacks = [
        operator.stack(place, name=f"s{index}", workspaceTemplate=simulated("run"))
        for index, place in enumerate([namespace, elsewhere] * 2)
    ]
    # They all come due in the same moment.
    operator.host.stop()
    waiting = [stack.create() for stack in stacks]
    operator.host.start()

    def started():
        return [stack for stack in waiting if stack.jobs()]

    while waiting:
        eventually(lambda: len(started()) >= 2)
        consistently(lambda: len(started()) == 2, seconds=1)
        for stack in started():
            stack.finish_simulated_run()
            stack.wait()
            waiting.remove(stack)


def test_prerequisites_run_first_and_again_when_they_are_too_old(operator, api, namespace):
    requirement = {"succeededWithinDuration": "1h"}
    needs = [{"name": "network", "requirement": requirement}]
    web = operator.stack(namespace, prerequisites=needs).create()
    web.wait("PrerequisiteNotSatisfied", "the Stack network does not exist")

    operator.host.stop()
    network = operator.stack(namespace, name="network", workspaceTemplate=simulated("run"))
    leave_as_the_original_would(api, network)
    operator.host.start()
    web.wait("PrerequisiteNotSatisfied", "too long ago")
    network.finish_simulated_run()
    web.wait()
    assert len(network.jobs()) == 1


def test_wait_follows_the_run_that_was_asked_for(operator, api, namespace):
    stack = operator.stack(namespace).create()
    stack.wait()
    assert "succeeded" in stack.act("run", "--wait").stdout
    assert len(stack.jobs()) == 2

    stack.patch(workspaceTemplate=simulated("run"))
    eventually(stack.running_pods)
    # The run that is going is an earlier one, and its end is not this one's.
    stack.patch(workspaceTemplate=simulated("fail"))
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(stack.act, "run", "--wait", check=False)
        api.wait(
            stack.subject,
            lambda live: (
                live["status"]["observedReconcileRequest"]
                != live["status"]["currentUpdate"]["reconcileRequest"]
            ),
        )
        stack.act("cancel", "--wait")
    assert asked.result().returncode == 1 and "cancelled" not in asked.result().stderr
    api.delete(stack.subject)


def leave_as_the_original_would(api, stack):
    stack.subject["metadata"]["finalizers"] = [FINALIZER]
    commit = stack.repository.git("rev-parse", "main")
    last = {
        "state": "succeeded",
        "lastAttemptedCommit": commit,
        "lastSuccessfulCommit": commit,
        "permalink": "https://app.pulumi.test/updates/1",
        "lastResyncTime": "2024-01-01T00:00:00Z",
    }
    status = {"observedGeneration": 1, "lastUpdate": last, "outputs": {"url": "a"}}
    api.patch(stack.create().subject, {"status": status}, "status")
    return status


def first_version_crd(group):
    """With the status of the original's version 1, which drops every other field."""

    def fields(*names, **others):
        strings = {name: {"type": "string"} for name in names}
        return {"type": "object", "properties": strings | others}

    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    commits = ["lastAttemptedCommit", "lastSuccessfulCommit"]
    status = fields(
        "observedReconcileRequest",
        observedGeneration={"type": "integer"},
        lastUpdate=fields("state", "permalink", "lastResyncTime", *commits),
        outputs=anything,
        conditions={"type": "array", "items": anything},
    )
    schema = {"openAPIV3Schema": fields(spec=anything, status=status)}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": group,
        "names": {"kind": "Stack", "plural": "stacks"},
        "scope": "Namespaced",
        "versions": [{**version, "schema": schema}],
    }
    kind = ["apiextensions.k8s.io/v1", "CustomResourceDefinition"]
    return manifest(*kind, f"stacks.{group}", spec=spec)


def test_a_stack_of_the_original_is_taken_over_under_its_crd_and_a_run_has_a_deadline(
    testbed, api, namespace, group
):
    api.apply(first_version_crd(group))
    with serve(testbed, group, deadlineSeconds=2) as operator:
        operator.host.stop()
        stack = operator.stack(namespace, workspaceTemplate=simulated("run"))
        before = leave_as_the_original_would(api, stack)
        operator.host.start()
        status = stack.wait()
        assert {field: status[field] for field in before} == before
        assert FINALIZER in dig(api.refresh(stack.subject), "metadata", "finalizers")
        consistently(lambda: not stack.jobs())

        stack.patch(retryMaxBackoffDurationSeconds=1)
        status = stack.wait("UpdateFailed", "was stopped after 2 s")
        assert status["lastUpdate"]["state"] == "failed"
        assert len(stack.jobs()) == 3
        api.delete(stack.subject)
        api.wait_gone(stack.subject)
