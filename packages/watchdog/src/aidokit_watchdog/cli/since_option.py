"""Parse the value of `log --since`."""

from __future__ import annotations

import re
import time
from datetime import date, datetime, timedelta

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal.history import find_turn_start
from aidokit_watchdog.journal.recorder import Journal

_SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION_PATTERN = r"([0-9]{1,9}) ?([smhdw]|(?:sec|second|min|minute|hour|day|week)s?)(?: ago)?"
_DAYS_AGO_BY_NAME = {"today": 0, "yesterday": 1}


def parse_since(journal: Journal, since: str | None) -> tuple[int, float]:
    """Return the lowest entry number and the earliest Unix time that `since` selects."""
    if since is None:
        return 0, 0
    if since.lstrip("#").isdecimal():
        return find_turn_start(journal, int(since.lstrip("#"))).number, 0
    return 0, _parse_time(since)


def _parse_time(text: str) -> float:
    if match := re.fullmatch(_DURATION_PATTERN, text):
        return time.time() - int(match[1]) * _SECONDS_BY_UNIT[match[2][0]]
    if text in _DAYS_AGO_BY_NAME:
        text = str(date.today() - timedelta(_DAYS_AGO_BY_NAME[text]))
    try:
        return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError, OSError):
        hint = "Give a turn number, a duration such as 30m, 2h or 3d, today, or YYYY-MM-DD [HH:MM]."
        raise AidokitError("BAD_INVOCATION", f"--since cannot be {text!r}", hint) from None
