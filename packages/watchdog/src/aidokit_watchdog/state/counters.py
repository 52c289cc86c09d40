"""Count failures and edits since the last user prompt, for `rules.loop_detection`."""

from __future__ import annotations

from aidokit_watchdog.state.serialization import JsonRecord, evict_oldest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_MAX_COUNTER_ENTRIES = 100


class FailureCounter(JsonRecord):
    """A test or command that failed `count` consecutive times, most recently with `reason`."""

    KEYS = {"count": "count", "reason": "why", "command": "by"}

    def __init__(self, count: int = 0, reason: str = "", command: str = "") -> None:
        self.count = count
        self.reason = reason
        self.command = command
        """The command that produced the last failure."""

    def has_same_reason(self, reason: str) -> bool:
        """Return whether `reason` matches the stored one. A runner flag may truncate or omit it."""
        shorter, longer = sorted((self.reason, reason), key=len)
        return shorter in ("", longer) or (
            shorter.endswith("...") and longer.startswith(shorter[:-3])
        )


class LoopCounters(JsonRecord):
    """The failure and edit counts of one task or session."""

    KEYS = {
        "test_failures": "tests",
        "command_failures": "commands",
        "edit_counts": "edits",
        "has_failed_check": "check_failed",
        "edited_since_failure": "edited_since_failure",
    }
    NESTED_TYPES = {"test_failures": FailureCounter, "command_failures": FailureCounter}

    def __init__(self) -> None:
        self.test_failures: dict[str, FailureCounter] = {}
        self.command_failures: dict[str, FailureCounter] = {}
        self.edit_counts: dict[str, int] = {}
        self.has_failed_check = False
        self.edited_since_failure: list[str] = []

    def is_retry(self, path: str) -> bool:
        """Return whether an edit of `path` is its first since a failed check.

        Planned edits with no failure between them are not a loop.
        """
        return self.has_failed_check and path not in self.edited_since_failure

    def record_edits(self, paths: Iterable[str], *, count_all: bool) -> None:
        """Increment the edit count of each of `paths` that is a retry, or of all if `count_all`."""
        for path in paths:
            if count_all or self.is_retry(path):
                self.edit_counts[path] = self.edit_counts.pop(path, 0) + 1
                self.edited_since_failure.append(path)
        evict_oldest(self.edit_counts, _MAX_COUNTER_ENTRIES)
        del self.edited_since_failure[:-_MAX_COUNTER_ENTRIES]

    def record_failed_check(self) -> None:
        self.has_failed_check, self.edited_since_failure = True, []

    def record_passed_check(self) -> None:
        self.has_failed_check, self.edit_counts = False, {}


def record_failure(
    failures: dict[str, FailureCounter],
    key: str,
    reason: str,
    command: str,
    *,
    is_strict: bool,
    has_progress: bool,
) -> None:
    """Increment the counter of `key` in `failures`.

    Unless `is_strict`, the count restarts at 1 if `has_progress` or if `reason` has changed.
    """
    previous = failures.pop(key, FailureCounter())
    is_repeat = is_strict or (not has_progress and previous.has_same_reason(reason))
    failures[key] = FailureCounter(previous.count + 1 if is_repeat else 1, reason, command)
    evict_oldest(failures, _MAX_COUNTER_ENTRIES)
