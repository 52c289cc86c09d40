"""Render the text of a handoff within a byte limit, with secrets masked and history quoted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from aidokit_core.handoff import Message
from aidokit_watchdog.service import mask_secrets

MIN_HANDOFF_BYTES = 3000
MAX_NOTE_BYTES = 1000
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff]")
_MENTION_PATTERN = re.compile(r"(?<![\w\\])@(?=\S)")
_SKILL_REFERENCE_PATTERN = re.compile(
    r"\$((?:[\w-]*:)*(?:intake|implement-task|orchestrator-next))"
)


def read_template(name: str) -> str:
    """Read the template file `name` of this package."""
    return Path(__file__).with_name(name).read_text("utf-8").strip()


def count_line_bytes(text: str) -> int:
    """Return the UTF-8 size of `text` plus one newline."""
    return len(text.encode()) + 1


def quote_text(text: str) -> str:
    """Mask secrets in `text`, and prefix each line so none is parsed as a marker or command."""
    return "\n".join(
        f"| {line}"
        for line in mask_secrets(_CONTROL_CHARACTER_PATTERN.sub("", text)).splitlines() or [""]
    )


def escape_prompt_syntax(text: str) -> str:
    """Escape `@file` and `$verb` in `text`, which in a prompt would attach a file or run a verb."""
    return _SKILL_REFERENCE_PATTERN.sub(r"/\1", _MENTION_PATTERN.sub(r"\\@", text))


@dataclass(frozen=True, eq=False)
class QuotedMessage:
    """A transcript message and the CLI that it came from."""

    cli: str
    message: Message

    @cached_property
    def text(self) -> str:
        speaker = f"The user, to {self.cli}" if self.message.speaker == "person" else self.cli
        return f"{speaker}:\n{quote_text(self.message.text)}"


@dataclass(frozen=True)
class HandoffContent:
    """The sections of a handoff, before truncation."""

    id: str
    next_step: str
    task_lines: Sequence[str]
    decisions: Sequence[str]
    repository_lines: Sequence[str]
    messages: Sequence[QuotedMessage]
    """The conversation, oldest message first."""
    unread_count: int
    """The number of messages that are too old or too long even for the untruncated file."""
    unreadable_sessions: Sequence[str]
    """The names of the sessions that have no readable transcript."""

    def render_text(
        self, max_bytes: int, full_path: str, *, is_prompt: bool = False
    ) -> tuple[str, int]:
        """Render at most `max_bytes` of text, and return it with its message count.

        `full_path` is the file that contains the omitted content.
        """

        def quote_lines(lines: Sequence[str]) -> list[str]:
            return [
                escape_prompt_syntax(quote_text(line)) if is_prompt else quote_text(line)
                for line in lines
            ]

        lines_by_title = {
            "Next": quote_lines([self.next_step]),
            "Task": quote_lines(self.task_lines),
            "Decisions, newest first": quote_lines(self.decisions[::-1]),
            "Work": quote_lines(self.repository_lines),
        }
        line_count = sum(map(len, lines_by_title.values()))
        notes = self._format_omission_notes(len(self.messages), line_count, full_path)
        free_bytes = max_bytes - count_line_bytes(
            self._render_sections({**{t: [] for t in lines_by_title}, "Conversation": notes})
        )
        texts = {
            message: escape_prompt_syntax(message.text) if is_prompt else message.text
            for message in self.messages
        }
        # The conversation gets up to half of the bytes, plus those that the lists do not use.
        list_bytes = free_bytes - min(free_bytes // 2, sum(map(count_line_bytes, texts.values())))
        sections = _allocate_lines(lines_by_title, list_bytes)
        retained_lines = [*lines for lines in sections.values()]
        selected = _select_recent_messages(
            texts, free_bytes - sum(map(count_line_bytes, retained_lines))
        )
        notes = self._format_omission_notes(
            len(self.messages) - len(selected), line_count - len(retained_lines), full_path
        )
        sections["Conversation"] = [*(texts[s] for s in self.messages if s in selected), *notes]
        return self._render_sections({t: lines for t, lines in sections.items() if lines}), len(
            selected
        )

    def _format_omission_notes(
        self, message_count: int, line_count: int, full_path: str
    ) -> list[str]:
        notes = []
        if message_count or line_count:
            counts_text = f"{message_count} messages and {line_count} other lines"
            notes.append(f"Left out for size: {counts_text}. They are in {full_path}.")
        if self.unread_count:
            notes.append(f"Too old or too long to hand over: {self.unread_count} more messages.")
        if self.unreadable_sessions:
            clis = sorted({name.partition(":")[0] for name in self.unreadable_sessions})
            notes.append(f"A transcript could not be read for: {', '.join(clis)}.")
        return notes

    def _render_sections(self, sections: dict[str, list[str]]) -> str:
        body = "\n\n".join("\n".join([f"## {title}", *lines]) for title, lines in sections.items())
        return read_template("frame.md").format(id=self.id, sections=body)


def _allocate_lines(lines_by_title: dict[str, list[str]], free_bytes: int) -> dict[str, list[str]]:
    """Select lines from `lines_by_title` round-robin, skipping those that exceed `free_bytes`."""
    retained_lines: dict[str, list[str]] = {title: [] for title in lines_by_title}
    for index in range(max(map(len, lines_by_title.values()))):
        for title, lines in lines_by_title.items():
            if index < len(lines) and count_line_bytes(lines[index]) <= free_bytes:
                retained_lines[title].append(lines[index])
                free_bytes -= count_line_bytes(lines[index])
    return retained_lines


def _select_recent_messages(texts: dict[QuotedMessage, str], free_bytes: int) -> set[QuotedMessage]:
    """Select whole messages, newest first, within `free_bytes`.

    Each step takes from the CLI that has used the fewest bytes.
    """
    queues: dict[str, list[QuotedMessage]] = {}
    for message in texts:
        queues[message.cli] = queues.pop(message.cli, [])
        queues[message.cli].append(message)
    bytes_by_cli, selected, large_threshold = (
        dict.fromkeys(reversed(queues), 0),
        set(),
        free_bytes // 2,
    )
    while bytes_by_cli:
        cli = min(bytes_by_cli, key=bytes_by_cli.__getitem__)
        message = queues[cli].pop()
        size = count_line_bytes(texts[message])
        has_capacity = size <= free_bytes
        if has_capacity:
            selected.add(message)
            free_bytes, bytes_by_cli[cli] = free_bytes - size, bytes_by_cli[cli] + size
        # One large message must not exclude all older messages.
        if not queues[cli] or (not has_capacity and size <= large_threshold):
            del bytes_by_cli[cli]
    return selected
