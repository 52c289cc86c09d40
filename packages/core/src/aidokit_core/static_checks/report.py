"""Conformance checks, their results, and computation of the verified level."""

import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

from aidokit_core.contract import ConformanceLevel, Frozen
from aidokit_core.errors import AidokitError

CONFORMANCE_LEVELS: tuple[ConformanceLevel, ...] = get_args(ConformanceLevel)
_MAX_LISTED_ERRORS = 4
type CheckFunction[Subject] = Callable[[Subject], Iterable[str]]


class Result(Frozen):
    """The result of one conformance check. `message` and `hint` are set if it did not pass."""

    id: str
    requirement: Literal["MUST", "SHOULD"]
    """The check's requirement at the requested level."""
    must_from: ConformanceLevel | None
    status: Literal["pass", "warn", "fail"]
    message: str | None = None
    hint: str | None = None


class Report(Frozen):
    """The results of one conformance run on an adapter or a stack pack."""

    name: str
    kind: Literal["adapter", "stack-pack"]
    claimed_level: ConformanceLevel
    level: ConformanceLevel
    """The level at which `overall` was evaluated."""
    overall: Literal["pass", "fail"]
    verified_level: ConformanceLevel | None
    """The highest level whose MUST checks all pass, or None after a partial run."""
    results: tuple[Result, ...]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.status == "fail"]

    def format_findings(self) -> list[str]:
        """Return a user-facing message, with its fix, for each check that did not pass."""
        wrap_text = partial(textwrap.fill, width=80, subsequent_indent="  ", break_on_hyphens=False)
        return [
            f"{r.status.upper()} {r.id} ({r.requirement})\n"
            + "\n".join(map(wrap_text, (f"  {r.message}", f"  Fix: {r.hint}")))
            for r in self.results
            if r.status != "pass"
        ]


@dataclass(frozen=True)
class ConformanceCheck[Subject]:
    """A check that is a MUST at `min_required_level` and above, and a SHOULD below it."""

    id: str
    min_required_level: ConformanceLevel | None
    hint: str
    find_errors: CheckFunction[Subject]

    def run(self, subject: Subject, level: ConformanceLevel) -> Result:
        """Run the check on `subject`, and return its result at `level`."""
        try:
            errors = list(dict.fromkeys(self.find_errors(subject)))
        except Exception as error:  # third-party code may raise any exception
            errors = [f"{type(error).__name__}: {error}"]
        if omitted_errors := errors[_MAX_LISTED_ERRORS:]:
            errors[_MAX_LISTED_ERRORS:] = [f"and {len(omitted_errors)} more"]
        is_required = _is_required(self.min_required_level, level)
        return Result(
            id=self.id,
            requirement="MUST" if is_required else "SHOULD",
            must_from=self.min_required_level,
            status="pass" if not errors else "fail" if is_required else "warn",
            message="; ".join(errors) or None,
            hint=self.hint if errors else None,
        )


class CheckRegistry[Subject](list[ConformanceCheck[Subject]]):
    """A list of checks whose ids start with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self._id_prefix = prefix

    def register(
        self, id: str, min_level: ConformanceLevel | None, hint: str
    ) -> Callable[[CheckFunction[Subject]], CheckFunction[Subject]]:
        """Return a decorator that registers a function as the check `id`.

        The function yields one message for each error.
        """

        def add_check(find_errors: CheckFunction[Subject]) -> CheckFunction[Subject]:
            self.append(ConformanceCheck(f"{self._id_prefix}.{id}", min_level, hint, find_errors))
            return find_errors

        return add_check


def _is_required(min_level: ConformanceLevel | None, level: ConformanceLevel) -> bool:
    return min_level is not None and CONFORMANCE_LEVELS.index(
        min_level
    ) <= CONFORMANCE_LEVELS.index(level)


def find_highest_level(results: Sequence[Result]) -> ConformanceLevel | None:
    """Return the highest level whose required checks all pass in `results`, or None."""
    failed_levels = [result.must_from for result in results if result.status != "pass"]
    passed_levels = [
        level
        for level in CONFORMANCE_LEVELS
        if not any(_is_required(failed_level, level) for failed_level in failed_levels)
    ]
    return passed_levels[-1] if passed_levels else None


def run_checks(
    kind: Literal["adapter", "stack-pack"],
    subject: Any,
    checks: Sequence[ConformanceCheck[Any]],
    level: ConformanceLevel | None,
    only: Collection[str],
    quick: bool,
) -> Report:
    """Run `checks`, or those with ids in `only`, at `level` or else at the claimed level."""
    selected_ids = {only} if isinstance(only, str) else set(only)
    if unknown_ids := selected_ids - {check.id for check in checks}:
        message = f"there is no such check: {', '.join(sorted(unknown_ids))}"
        raise AidokitError("BAD_INVOCATION", message, "Use ids from a full report.")
    if level not in (None, *CONFORMANCE_LEVELS):
        hint = f"Use one of: {', '.join(CONFORMANCE_LEVELS)}."
        raise AidokitError("BAD_INVOCATION", f"there is no level {level!r}", hint)
    claimed_level = (
        subject.manifest.conformance
        if subject.manifest.conformance in CONFORMANCE_LEVELS
        else CONFORMANCE_LEVELS[0]
    )
    level = level or claimed_level
    results = [
        check.run(subject, level)
        for check in checks
        if not selected_ids or check.id in selected_ids
    ]
    return Report(
        name=subject.manifest.name,
        kind=kind,
        claimed_level=claimed_level,
        level=level,
        overall="fail" if any(result.status == "fail" for result in results) else "pass",
        verified_level=None if quick or selected_ids else find_highest_level(results),
        results=tuple(results),
    )
