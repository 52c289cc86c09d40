"""The result of a rule, and the merging of several results."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from aidokit_watchdog.api import Action
    from aidokit_watchdog.rules.kinds import ViolationKind

_SEVERITY = {"allow": 0, "warn": 1, "require_approval": 2, "block": 3}


class Violation:
    """One `kind` of violation by one or more subjects, such as paths or commands.

    `details` are the other values that the kind's message names. `rules.messages` formats it.
    """

    def __init__(self, kind: ViolationKind, subject: str, **details: Hashable) -> None:
        self.kind = kind
        self.subjects = [subject]
        self.details = details
        self.grant_kind = kind.grant_kind
        self.is_post_call = False
        """The agent has certainly made the change already, so it is told to revert it."""

    @property
    def rule(self) -> str:
        return self.kind.rule

    @property
    def action(self) -> Action:
        return self.kind.action

    @property
    def paths(self) -> list[str]:
        """The paths in `subjects`, for a violation about files or the tests in them."""
        if self.rule != "weakened-test":
            return self.subjects
        return list(dict.fromkeys(subject.partition("::")[0] for subject in self.subjects))

    def replace(self, **attributes: object) -> Violation:
        """Return a copy of the same class, with `attributes` changed."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **attributes)
        return copy


def merge_violations(violations: Iterable[Violation]) -> list[Violation]:
    """Merge the `violations` that have the same kind and details, and sort them by severity."""
    groups: dict[Hashable, list[Violation]] = {}
    for violation in violations:
        groups.setdefault((violation.kind, *violation.details.items()), []).append(violation)
    merged = [
        group[0].replace(
            subjects=list(dict.fromkeys(s for violation in group for s in violation.subjects)),
            is_post_call=all(violation.is_post_call for violation in group),
        )
        for group in groups.values()
    ]
    # A violation that cannot be approved is reported first.
    return sorted(merged, key=lambda v: (-_SEVERITY[v.action], v.grant_kind is not None))
