"""Parse the Aider launcher's payloads, which hold `Event` fields and edits.

Uses only the standard library.
"""

from __future__ import annotations

from aidokit_watchdog.api import Change, Decision, Event, patch_changes, replacement, verb_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

API_VERSION = 1
CAN_ASK = False
SHELL_ESCAPE = "!"


def read(payload: dict[str, Any], arguments: list[str], peers: list[str]) -> Event | None:
    """Build the `Event` for the launcher's `payload`."""
    changes = [_build_change(path, edit) for path, edit in payload.pop("files", {}).items()]
    changes += patch_changes(payload.pop("patch", ""))
    event = Event(**payload, changes=changes, by_person=payload["kind"] == "prompt")
    if event.by_person and (verb := verb_in(event.text)):
        event.verb, event.text = verb
    return event


def _build_change(path: str, edit: str | list[list[str]]) -> Change:
    """Build the `Change` to `path` from `edit`: the new content, or (old, new) text pairs."""
    if isinstance(edit, str):
        return Change("write", path, preview=lambda _: edit)
    suffix = "".join(new for old, new in edit if not old.strip())  # an empty search appends
    preview = replacement(path, *((old, new) for old, new in edit if old.strip())).preview
    return Change("write", path, preview=lambda text: preview(text + suffix) if preview else None)


def answer(event: Event, decision: Decision) -> dict[str, Any] | None:
    """Serialize `decision` for the launcher."""
    return {"action": decision.action, "reason": decision.reason, "notice": decision.notice}
