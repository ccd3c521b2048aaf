"""Holds the table of templates to real Ansible. `--write` fills in the cases that have no result.

It runs in the environment that `make compare-ansible` installs. tests/README.md has the format.
"""

import json
import os
import sys
from pathlib import Path

import yaml
from ansible.executor.task_executor import remove_omit
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.conditional import Conditional
from ansible.plugins.loader import init_plugin_loader, lookup_loader
from ansible.template import Templar
from ansible.utils.listify import listify_lookup_plugin_terms
from ansible.utils.unsafe_proxy import wrap_var

TABLE = Path(__file__).resolve().parent / "table"
SAME = "  ==>  "
DIFFERENT = "  =/=>  "
OMIT = "__omit_place_holder__"


def evaluate(case):
    loader = DataLoader()
    loader.set_basedir(str(TABLE))
    variables = {
        **loader.load_from_file(str(TABLE / "variables.yaml")),
        **wrap_var(json.loads(json.dumps(DATA, sort_keys=True))),
        "omit": OMIT,
        "ansible_search_path": [str(TABLE)],
    }
    variables["vars"] = dict(variables)
    templar = Templar(loader, variables)
    keyword, _, rest = case.partition(": ")
    if keyword == "when":
        condition = Conditional(loader)
        condition.when = [rest]
        return condition.evaluate_conditional(templar, variables)
    if keyword == "yaml":
        return remove_omit(templar.template(loader.load(rest)), OMIT)
    if keyword.startswith("with_"):
        terms = listify_lookup_plugin_terms(loader.load(rest), templar)
        lookup = lookup_loader.get(keyword[5:], loader=loader, templar=templar)
        return lookup.run(terms, variables=variables, wantlist=True)
    return remove_omit(templar.template(case), OMIT)


def result(case):
    try:
        text = json.dumps(evaluate(case.replace("↵", "\n")), ensure_ascii=False, default=str)
    except Exception:
        return "error"
    return text.replace(str(TABLE), "")


def agrees(found, expected):
    if "error" in (found, expected.split()[0]):
        return found == expected.split()[0]
    found, expected = json.loads(found), json.loads(expected)
    # The one difference that the table does not mark: this Ansible prints what 2.19 keeps.
    printed = {
        int: str,
        float: str,
        list: lambda items: str(tuple(items)),
        type(None): lambda _: "",
    }
    if type(expected) in printed and found == printed[type(expected)](expected):
        return True
    return json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)


def main():
    same = wrong = 0
    for path in sorted(TABLE.glob("*.txt")):
        lines = path.read_text().splitlines()
        for index, line in enumerate(lines):
            if not line or line.startswith("# ") or DIFFERENT in line:
                continue
            case, _, expected = line.partition(SAME)
            found = result(case)
            if not expected and "--write" in sys.argv:
                lines[index] = case + SAME + found
            elif expected and agrees(found, expected):
                same += 1
            else:
                wrong += 1
                print(f"{path.name}:{index + 1}: {line}\n  Ansible gives {found}")
        if "--write" in sys.argv:
            path.write_text("\n".join(lines) + "\n")
    print(f"Ansible agrees with {same} cases, and disagrees with {wrong}.")
    return 1 if wrong else 0


if __name__ == "__main__":
    os.environ["TABLE_IMAGE"] = "memcached:1"
    DATA = yaml.safe_load((TABLE / "data.yaml").read_text())
    init_plugin_loader()
    sys.exit(main())
