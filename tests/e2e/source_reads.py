"""Reads sources through the scripted plugin, as test_sources*.py do."""

import base64

from testbed import manifest, rule, unique
from testbed.scripted import Scripted


def serve(testbed, sources=("*",), **options):
    """A scripted kind that may read these sources, with or without TLS checks, and Secrets."""
    permissions = {"read": [rule("", "secrets")], "sources": list(sources), "insecure": ["*"]}
    return Scripted(testbed, permissions=permissions).serve(**options)


def resolve(url, revision="", kind="git", **options):
    return {"resolve": {"kind": kind, "url": url, "revision": revision, "options": options}}


def file(url, revision="", path="f", kind="git", **options):
    return {"file": {**resolve(url, revision, kind, **options)["resolve"], "path": path}}


def entries(url, revision="", path="", kind="git", **options):
    return {"entries": {**file(url, revision, path, kind, **options)["file"], "recursive": True}}


def credentials(api, namespace, **values):
    """Stores the values in a new Secret and returns the option that refers to them."""
    name = unique("login")
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    api.create(manifest("v1", "Secret", name, namespace, data=data))
    return {"secret": {"name": name}, **{key: {"key": key} for key in values}}


def check(kind, namespace, *cases):
    """Makes each (read, expected) in one call. `expected` is the answer, or a `Refusal`."""
    __tracebackhide__ = True
    answers = kind.read(namespace, *(read for read, _ in cases))
    for (read, expected), answer in zip(cases, answers, strict=True):
        assert answer.get("error", answer.get("ok")) == expected, read
    return answers


class Refusal:
    """Equals an error of this kind whose message has all of these words."""

    def __init__(self, kind, *words):
        self.kind, self.words = kind, words

    def __eq__(self, error):
        if not isinstance(error, dict) or error.get("kind") != self.kind:
            return False
        return all(word in error["message"] for word in self.words)

    def __repr__(self):
        return f"Refusal{(self.kind, *self.words)}"
