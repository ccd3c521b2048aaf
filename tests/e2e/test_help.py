"""Examples in `--help`, and shell completions."""

import re

import pytest


@pytest.fixture(scope="module")
def verbs(testbed):
    listing = testbed.wasmop("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    verbs = re.findall(r"^  (\S+)", listing, re.MULTILINE)
    assert {"run", "new", "build"} < set(verbs)
    return [verb for verb in verbs if verb != "help"]


def test_every_verb_has_examples_that_use_only_its_own_flags(testbed, verbs):
    for verb in verbs:
        options, _, examples = testbed.wasmop(verb, "--help").stdout.partition("\nExample")
        uses = re.findall(rf"wasmop {verb}\b([^|>\n]*)", examples)
        assert uses, f"`wasmop {verb} --help` has no example"
        for flag in re.findall(r" (--?[a-z][-a-z]*)", "".join(uses)):
            assert re.search(rf" {flag}[ ,\n]", options), f"wasmop {verb} has no {flag}"


def test_bash_completes_verbs_flags_and_values(testbed, verbs):
    def complete(*words):
        script = """source <(wasmop completions bash)
            COMP_WORDS=(wasmop "$@") COMP_CWORD=$#
            _wasmop wasmop "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
            echo "${COMPREPLY[@]}" """
        return testbed.workspace.run("bash", "-c", script, "bash", *words).stdout.split()

    assert [word for word in complete("") if word[0] != "-"] == [*verbs, "help"]
    assert complete("new", "--la") == ["--lang"]
    languages = ["rust", "go", "python", "typescript", "helm", "ansible"]
    assert complete("new", "--lang", "") == languages
    assert complete("run", "--log-f") == ["--log-format"]


@pytest.mark.parametrize("shell", ["zsh", "fish", "elvish", "powershell"])
def test_other_shells_get_a_script_with_no_hidden_verb(testbed, shell):
    script = testbed.wasmop("completions", shell).stdout
    assert "completions" in script and "run-tool" not in script
