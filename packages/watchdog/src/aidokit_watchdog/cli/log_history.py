"""Serialize the parts of `log` besides turns: versions of files, and changes outside turns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from aidokit_watchdog.journal import turns, versions
from aidokit_watchdog.journal.attribution import TURN_ORIGINS
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.history import History, is_selected_path
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.state.event_log import format_timestamp

TimedRecord = tuple[JournalEntry, dict[str, Any]]
"""A JSON object, and the entry that determines its time and order."""


def serialize_versions(journal: Journal, paths: list[str]) -> list[TimedRecord]:
    """Return each recorded version of the files at or below `paths`, by path and newest first."""
    versions_by_path = {
        file_path: file_versions
        for path in paths
        for file_path, file_versions in versions.list_versions(journal, path).items()
    }
    return [
        (recorded_version.entry, _serialize_version(journal, path, recorded_version))
        for path, file_versions in versions_by_path.items()
        for recorded_version in reversed(file_versions)
    ]


def _serialize_version(
    journal: Journal, path: str, recorded_version: versions.RecordedVersion
) -> dict[str, Any]:
    version, entry, is_before, is_private, change = recorded_version
    return {
        "path": path,
        "checkpoint": versions.get_stable_id(journal, recorded_version),
        "at": format_timestamp(entry.timestamp),
        "exists": version is not None,
        "stored": version is not None and version.is_stored,
        "private": is_private,
        "attribution": None if is_before else change.attribution if change else entry.kind,
        "turn": (change and change.turn) or None,
        "command": (change and change.call.command) or None,
    }


def serialize_changes_outside_turns(history: History, paths: list[str]) -> list[TimedRecord]:
    """Return the changes at or below `paths` that no turn lists, including each undo and redo."""
    records = []
    for entry, attribution, edits in _iterate_changes_outside_turns(history):
        files = [
            {"path": path, "change": turns.STATUS_LABELS[edit.status]}
            for path, edit in edits.items()
            if is_selected_path(path, paths)
        ]
        fields = {"at": format_timestamp(entry.timestamp), "attribution": attribution}
        records += [(entry, {**fields, "files": files})] if files else []
    return sorted(records, key=lambda record: -record[0].number)


def _iterate_changes_outside_turns(
    history: History,
) -> Iterator[tuple[JournalEntry, str, dict[str, FileEdit]]]:
    entries_by_number = {entry.number: entry for entry in history.entries}
    for change in history.changes:
        edits = change.all_edits
        if change.turn and change.origin in TURN_ORIGINS:
            turn_edits = turns.select_turn_edits(change).all_edits
            edits = {path: edit for path, edit in edits.items() if path not in turn_edits}
        yield entries_by_number[change.number], change.attribution, edits
    for entry in history.filter_by_kind("undo", "redo", "restore"):
        yield entry, entry.kind, entry.edits
