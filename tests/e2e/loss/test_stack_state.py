"""A Stack destroys only what it deployed, and never keeps its state in a Pod."""

import pytest

from stack.stacks import serve, simulated
from testbed import eventually


@pytest.fixture(scope="module")
def operator(testbed):
    with serve(testbed) as operator:
        yield operator


def arguments(job):
    return job["spec"]["template"]["spec"]["containers"][0]["args"]


def wait_for_stall_or_job(stack, jobs):
    def holds(live):
        conditions = [each["type"] for each in live["status"]["conditions"]]
        is_current = live["status"]["observedGeneration"] == live["metadata"]["generation"]
        return (is_current and "Stalled" in conditions) or len(stack.jobs()) > jobs

    stack.api.wait(stack.subject, holds)
    assert [arguments(job)[:2] for job in stack.jobs()][jobs:] == []


def test_a_stack_that_was_never_deployed_is_not_destroyed(operator, api, namespace):
    stack = operator.stack(namespace, destroyOnFinalize=True).create()
    stack.wait()
    operator.host.stop()
    stack.patch(stack="prod")
    api.delete(stack.subject)
    operator.host.start()

    wait_for_stall_or_job(stack, jobs=1)
    stack.wait("SpecInvalid", "deployed the stack dev")
    stack.patch(stack="dev")
    api.wait_gone(stack.subject)


def cancelled_in(step, operator, namespace):
    template = simulated("run", f"[wasmop/1] step {step}\n")
    stack = operator.stack(namespace, destroyOnFinalize=True, workspaceTemplate=template).create()
    eventually(stack.running_pods)
    stack.act("cancel")
    stack.wait("UpdateFailed", "was cancelled")
    return stack


def test_a_first_run_that_is_cancelled_in_the_checkout_is_not_destroyed(operator, api, namespace):
    stack = cancelled_in("checkout", operator, namespace)
    api.delete(stack.subject)
    wait_for_stall_or_job(stack, jobs=0)
    stack.wait("SpecInvalid", "not known to have deployed")


def test_a_first_run_that_is_cancelled_in_the_update_is_destroyed(operator, api, namespace):
    stack = cancelled_in("up", operator, namespace)
    api.delete(stack.subject)
    eventually(lambda: any("operation=destroy" in arguments(job) for job in stack.jobs()))


def test_a_file_backend_that_is_on_no_claim_stalls_before_the_first_run(operator, namespace):
    stack = operator.stack(namespace, backend="file:///state")
    pod = {
        "volumes": [{"name": "state", "persistentVolumeClaim": {"claimName": "state"}}],
        "containers": [{"name": "pulumi", "volumeMounts": [{"name": "state", "mountPath": "/a"}]}],
    }
    stack.subject["spec"]["workspaceTemplate"]["spec"]["podTemplate"]["spec"] = pod
    wait_for_stall_or_job(stack.create(), jobs=0)
    stack.wait("SpecInvalid", "PersistentVolumeClaim")
    stack.patch(backend="file:///a/state")
    stack.wait()
