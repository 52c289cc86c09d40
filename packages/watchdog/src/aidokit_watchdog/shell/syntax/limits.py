"""Size, nesting and step limits that bound the time spent analyzing one command line."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

MAX_TEXT_LENGTH = 1_000_000
MAX_NESTING_DEPTH = 32
MAX_BRACE_WORDS = 10_000  # from the braces of one word
MAX_STEPS = 50_000  # commands, words and directory entries, per command line
MAX_LOOP_STEPS = 10_000  # above this, loops stop after one iteration and globs are not expanded


class StepBudget:
    """A counter of the steps spent analyzing one command line."""

    def __init__(self) -> None:
        self.step_count = 0

    def consume_steps(self, count: int) -> None:
        """Add `count` to `step_count`. Raise `INPUT_TOO_LARGE` if it exceeds `MAX_STEPS`."""
        self.step_count += count
        if self.step_count > MAX_STEPS:
            raise_too_large(f"it takes more than {MAX_STEPS:,} steps to analyze")


def raise_too_large(reason: str) -> NoReturn:
    """Raise `INPUT_TOO_LARGE` with `reason` in its message."""
    from aidokit_watchdog.errors import AidokitError

    raise AidokitError(
        "INPUT_TOO_LARGE",
        f"The command is too large to check: {reason}.",
        "Split it into smaller commands, or write long text with the edit tool.",
    )


def check_size(length: int) -> None:
    """Raise `INPUT_TOO_LARGE` if `length` exceeds `MAX_TEXT_LENGTH`."""
    if length > MAX_TEXT_LENGTH:
        raise_too_large(f"it has more than {MAX_TEXT_LENGTH:,} characters")


def check_nesting(depth: int) -> None:
    """Raise `INPUT_TOO_LARGE` if `depth` exceeds `MAX_NESTING_DEPTH`."""
    if depth > MAX_NESTING_DEPTH:
        raise_too_large(f"it nests more than {MAX_NESTING_DEPTH} levels deep")
