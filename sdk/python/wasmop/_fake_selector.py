"""Label selectors, as the API server takes them."""

import re
from collections.abc import Callable, Mapping

from ._failure import HostError

type Requirement = Callable[[Mapping[str, str]], bool]

NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
KEY = rf"(?:{DNS_LABEL}(?:\.{DNS_LABEL})*/)?{NAME}"
VALUE = rf"\s*(?:{NAME}\s*)?"
FORMS = [
    rf"(?P<operator>!?)\s*(?P<key>{KEY})(?P<values>)",
    rf"(?P<key>{KEY})\s*(?P<operator>==?|!=)(?P<values>{VALUE})",
    rf"(?P<key>{KEY})\s*(?P<operator>[<>])\s*(?P<values>\d+)",
    rf"(?P<key>{KEY})\s+(?P<operator>in|notin)\s*\((?P<values>{VALUE}(?:,{VALUE})*)\)",
]


def parse_selector(selector: str) -> list[Requirement]:
    terms = re.split(r",(?![^(]*\))", selector) if selector.strip() else []
    return [_requirement(term.strip()) for term in terms]


def _requirement(term: str) -> Requirement:
    parts = next(filter(None, (re.fullmatch(form, term, re.ASCII) for form in FORMS)), None)
    if parts is None:
        forms = "a=b, a!=b, `a in (b,c)`, `a notin (b,c)`, a or !a"
        raise HostError("invalid", f"`{term}` is no label selector; write {forms}")
    values = [value.strip() for value in parts["values"].split(",")]

    def holds(labels: Mapping[str, str]) -> bool:
        value = labels.get(parts["key"])
        number = int(value) if value and value.isdecimal() else None
        match parts["operator"]:
            case "":
                return value is not None
            case "!":
                return value is None
            case "<":
                return number is not None and number < int(values[0])
            case ">":
                return number is not None and number > int(values[0])
            case "!=" | "notin":
                return value not in values
        return value in values

    return holds
