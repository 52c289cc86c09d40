"""Helpers with which adapters build checks for `doctor`."""

from collections.abc import Callable
from typing import NamedTuple

from aidokit_core.contract import DoctorCheck, DoctorSeverity
from aidokit_core.errors import AidokitError


class Finding(NamedTuple):
    """The result of a check. `hint` tells the user how to fix the problem."""

    severity: DoctorSeverity
    message: str
    hint: str | None = None
    code: str | None = None
    """The id of the rule that reported it, for a check that runs several rules."""
    path: str | None = None
    line: int | None = None
    target: str | None = None
    """The agent CLI to which it applies, or None if it applies to all."""

    def as_check(self, id: str, label: str) -> DoctorCheck:
        """Convert this finding to a `DoctorCheck` with `id` and `label`."""
        return DoctorCheck(
            id=id, label=label, severity=self.severity, message=self.message, hint=self.hint
        )


def doctor_check(
    id: str, label: str, look: Callable[[], Finding | None], *, needed_for_hooks: bool = False
) -> DoctorCheck:
    """Call `look` and return its finding as a check, which passes if `look` returns None.

    An error from reading a settings file is reported as a failed check.
    """
    try:
        finding = look() or Finding("pass", "yes", None)
    except AidokitError as error:
        finding = Finding("fail", str(error), error.hint)
    except (OSError, AttributeError, TypeError, ValueError) as error:
        hint = "Start the CLI to see which of its settings it rejects, and correct that."
        finding = Finding("fail", f"the CLI's settings cannot be read: {error}", hint)
    return finding.as_check(id, label).model_copy(update={"needed_for_hooks": needed_for_hooks})


def check_hook_requirement(id: str, label: str, look: Callable[[], Finding | None]) -> DoctorCheck:
    """Run `doctor_check` with `needed_for_hooks=True`, for a precondition of the CLI's hooks."""
    return doctor_check(id, label, look, needed_for_hooks=True)
