"""Format violations for the agent and the user, after the decision is final."""

from __future__ import annotations

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.system.formatting import format_truncated_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from aidokit_watchdog.rules.violation import Violation

UNCERTAIN_AUTHOR_HINT = (
    "Some of this changed during a check or an unconfirmed call, so it may be the user's own "
    "work. Revert only what you know that you changed, and ask the user about the rest."
)
_SCRATCH_FILE_HINT = " A scratch file may go in the temp directory, or in a git-ignored one."


def format_message(violation: Violation) -> str:
    """Return the sentence that describes `violation`."""
    subjects = format_truncated_list(violation.subjects)
    return violation.kind.message.format(subjects=subjects, **violation.details)


def format_template(violation: Violation) -> str:
    """Return the message of `violation` with `{}` for its subjects, for a caller to quote them."""
    return violation.kind.message.format(subjects="{}", **violation.details)


def format_remediation(violation: Violation) -> str:
    """Return the sentences that tell the agent what to do about `violation`."""
    is_root_file = violation.kind is kinds.OUT_OF_SCOPE and "/" not in violation.subjects[0]
    hint = _SCRATCH_FILE_HINT if is_root_file else ""
    return violation.kind.remediation.format(**violation.details) + hint


def format_messages(violations: Iterable[Violation]) -> str:
    """Join the message of each of `violations`."""
    return " ".join(map(format_message, violations))


def format_explanations(violations: Iterable[Violation]) -> str:
    """Join the message and the remediation of each of `violations`."""
    return " ".join(f"{format_message(v)} {format_remediation(v)}" for v in violations)
