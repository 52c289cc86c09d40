"""Parse an agent's final report, and compare it with git and the event log."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from aidokit_core.headless.embedded_json import extract_json_objects
from aidokit_core.merge.text import is_text
from aidokit_watchdog.service import (
    MAX_EXCERPT_LENGTH,
    Git,
    is_project_file,
    paths,
    truncate_and_mask,
)

_REPORT_KEYS = {"files_changed", "commands_run", "tests_run", "verification", "uncertainty"}
_MAX_MESSAGE_LENGTH = 200_000


@dataclass(frozen=True)
class ExecutedCommand:
    """A command that ran, and its exit code if known."""

    command: str
    exit_code: int | None


class AgentReport:
    """The agent's final report. Any field may be missing or have an unexpected type."""

    def __init__(self, messages: Sequence[str]) -> None:
        json_objects = (*extract_json_objects(text[-_MAX_MESSAGE_LENGTH:]) for text in messages)
        reports = [
            candidate
            for candidate in json_objects
            if _REPORT_KEYS & candidate.keys() or candidate.get("status") == "blocked"
        ]
        self._fields = fields = reports[-1] if reports else {}
        self.is_present = bool(reports)
        self.is_blocked = str(fields.get("status")).lower() == "blocked"
        verification = fields.get("verification")
        self.is_verification_passed = _is_truthy(
            verification.get("passed") if isinstance(verification, dict) else verification
        )
        confidence: Any = fields.get("confidence")
        self.confidence = (
            confidence if type(confidence) in (int, float) and 0 <= confidence <= 1 else None
        )
        self.uncertainties = [
            truncate_and_mask(text) for text in self._get_text_items("uncertainty", "text")
        ]
        next_action = fields.get("recommended_next_action")
        self.next_action = truncate_and_mask(next_action) if isinstance(next_action, str) else ""

    def _get_list_field(self, key: str) -> list[Any]:
        value = self._fields.get(key)
        return value if isinstance(value, list) else [value]

    def _get_text_items(self, key: str, item_key: str) -> list[str]:
        """Return the non-blank strings in the field `key`, reading `item_key` from object items."""
        texts = (
            item.get(item_key) if isinstance(item, dict) else item
            for item in self._get_list_field(key)
        )
        return [text for text in texts if isinstance(text, str) and text.strip()]

    def find_file_contradictions(self, root: str, changed_paths: Iterable[str]) -> Iterator[str]:
        """Yield a message for each claimed change that is not in `changed_paths`.

        Ignored files and files outside `root` are skipped.
        """
        raw_paths = (
            text.strip("` ").replace("\\", "/")
            for text in self._get_text_items("files_changed", "path")
        )
        root = paths.resolve_path(root)
        claimed_paths = (
            paths.get_relative_path(paths.resolve_path(t, root), root)
            for t in raw_paths
            if is_text(t)
        )
        unchanged_paths = {
            path
            for path in claimed_paths
            if path and is_project_file(path)
            if not any(
                Git(root).matcher.matches_pattern(path, changed_path)
                for changed_path in changed_paths
            )
        }
        for path in sorted(unchanged_paths - Git(root).find_ignored_paths(unchanged_paths)):
            yield f"It says that it changed {truncate_and_mask(path)}, and git shows no change."

    def find_command_contradictions(self, executed: Sequence[ExecutedCommand]) -> Iterator[str]:
        """Yield a message for each claimed command or test result that `executed` contradicts."""
        claimed_commands = [
            *self._get_text_items("commands_run", "command"),
            *self._get_text_items("tests_run", "command"),
        ]
        for command in dict.fromkeys(map(truncate_and_mask, claimed_commands)):
            if not any(_matches_logged_command(command, entry.command) for entry in executed):
                yield f"It says that it ran `{command}`, and the hooks saw no such command."
        for test in self._get_list_field("tests_run"):
            if isinstance(test, dict) and _is_truthy(test.get("passed")):
                command = truncate_and_mask(str(test.get("command")))
                last_run = next(
                    (r for r in reversed(executed) if _matches_logged_command(command, r.command)),
                    None,
                )
                # A compound command's exit code may come from another of its commands.
                if last_run and last_run.command == command and last_run.exit_code:
                    yield f"It says that `{command}` passed, and it exited {last_run.exit_code}."


def _is_truthy(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "pass", "passed")


def _matches_logged_command(claimed: str, logged: str) -> bool:
    """Return whether `claimed` and `logged` may be the same command.

    A model may abbreviate its command, and the log truncates long ones.
    """
    words = re.findall(r"(?<![\w-])\w[\w-]*", re.sub(r"\s\(.*\)$", "", claimed))
    return len(logged) >= MAX_EXCERPT_LENGTH or all(word in logged for word in words)
