"""Stack: Pulumi's resource, with a Job for each run"""

import json

from demo_scenes.stage import Stage
from testbed import EXAMPLES, ROOT, load
from testbed.host import READY_TIMEOUT
from testbed.node import LOG, OUTCOME

SAMPLE = EXAMPLES / "program.yaml"
CLI = ".toolchain/bin/pulumi"
COLUMNS = "STATE:status.lastUpdate.state,REVISION:status.lastUpdate.lastSuccessfulCommit"


def play(stage: Stage) -> None:
    api = stage.api
    program, stack = load(SAMPLE)
    # Building the CLI would add minutes to the first `make demo`.
    is_real = (ROOT / CLI).exists()
    pods = {OUTCOME: "execute"} if is_real else {LOG: "[wasmop/1] outputs {}\n"}
    stack["spec"]["workspaceTemplate"]["spec"]["podTemplate"]["metadata"] = {"annotations": pods}

    def show(revision: str) -> None:
        api.wait(
            stack,
            lambda live: live["status"]["lastUpdate"]["lastSuccessfulCommit"] == revision,
            READY_TIMEOUT,
        )
        stage.kubectl("get", "stacks", "-o", f"custom-columns={COLUMNS},OUTPUTS:status.outputs")

    stage.install("stack")
    stage.kubectl("apply", "-f", ROOT / "registry-examples/stack/rbac.yaml")
    stage.say("Apply a Pulumi program and its Stack. The plugin returns a Job that runs the CLI.")
    if is_real:
        stage.say("Here the Job's command runs as a local process, with the real Pulumi CLI.")
    else:
        stage.say(
            f"Its Pod is only simulated, so there are no outputs. `make {CLI}` makes it real."
        )
    api.apply(program)
    stage.apply(stack, SAMPLE)
    show("1")

    stage.say("Edit the Program, and the Stack runs again.")
    change = json.dumps({"program": {"outputs": {"greeting": "Goodbye, ${who}"}}})
    stage.kubectl("patch", "program/greeting", "--type=merge", "-p", change)
    show("2")
    stage.kubectl("get", "jobs", "-l", "stack.wasmop.dev/name=greeting")
