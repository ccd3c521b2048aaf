"""The exports of `wasmop:webhooks`."""

from typing import Any

from wit_world import exports
from wit_world.exports import admission

from .._admission import Review, Step, User
from .._context import Context
from .._plugin import Plugin, call_admission, call_convert
from .._shapes import decode
from .exports import guarded_with_text
from .imports import Imports
from .values import from_json, optional_json, printable, to_json


def export_webhooks(
    plugin: Plugin[Any, Any],
) -> tuple[type[exports.Admission], type[exports.Conversion]]:
    class Admission(exports.Admission):
        def mutate(self, review: admission.Review) -> admission.Verdict:
            return guarded_with_text(lambda: _admit(plugin, "mutate", review))

        def validate(self, review: admission.Review) -> admission.Verdict:
            return guarded_with_text(lambda: _admit(plugin, "validate", review))

    class Conversion(exports.Conversion):
        def convert(self, object: str, api_version: str, config: str) -> str:
            def run() -> str:
                return to_json(
                    call_convert(plugin, from_json(object), api_version, _context(config))
                )

            return guarded_with_text(run)

    return Admission, Conversion


def _context(config: str) -> Context:
    return Context(Imports(), from_json(config), (), last_pass=None, action=None, unobserved=None)


def _admit(plugin: Plugin[Any, Any], step: Step, given: admission.Review) -> admission.Verdict:
    operation: Any = given.operation
    review = Review(
        operation=operation,
        object=from_json(given.object or given.old_object or ""),
        old=from_json(given.old_object) if given.object and given.old_object else None,
        user=decode(User, from_json(given.user), "user"),
        dry_run=given.dry_run,
    )
    verdict = call_admission(plugin, step, review, _context(given.config))
    return admission.Verdict(
        object=optional_json(verdict.object),
        refusal=None if verdict.refusal is None else printable(verdict.refusal),
        warnings=[printable(warning) for warning in verdict.warnings],
        options="",
    )
