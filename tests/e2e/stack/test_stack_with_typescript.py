"""Stack: a TypeScript program, with the real CLI and SDK and a stand-in for the language host."""

import os

from stack.stacks import RUN_TIMEOUT, literal, serve
from testbed import ROOT
from testbed.git import files_in

TYPESCRIPT = ROOT / "tests/pulumi/typescript"


def test_a_dynamic_resource_is_made_and_then_destroyed_by_its_program_whatever_its_prerequisites(
    testbed, api, namespace, tmp_path
):
    note = tmp_path / "note"
    path = [TYPESCRIPT / "bin", ROOT / ".toolchain/bin", os.environ["PATH"]]
    with serve(testbed) as operator:
        stack = operator.real_stack(
            namespace,
            files_in(TYPESCRIPT / "program"),
            envRefs={"PATH": literal(os.pathsep.join(map(str, path)))},
            config={"note": {"path": str(note), "text": "one"}},
            destroyOnFinalize=True,
            runProgram=True,
        ).create()
        assert stack.wait()["outputs"] == {"path": str(note)}
        assert note.read_text() == "one"

        stack.patch(prerequisites=[{"name": "absent"}])
        stack.wait("PrerequisiteNotSatisfied")
        api.delete(stack.subject)
        api.wait_gone(stack.subject, RUN_TIMEOUT)
        assert not note.exists()
