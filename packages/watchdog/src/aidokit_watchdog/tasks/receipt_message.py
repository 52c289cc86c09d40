"""Format a turn's receipt as one paragraph."""

from __future__ import annotations

import os

from aidokit_watchdog.journal.models import FAILED
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system.file_types import get_database_path
from aidokit_watchdog.system.formatting import format_truncated_list
from aidokit_watchdog.tasks.receipt import Receipt

_MAX_LISTED_ITEMS = 3


def format_receipt(receipt: Receipt, workspace: Workspace) -> str:
    """Return the text of `receipt`, which ends with the undo command for `workspace`."""
    sentences = []
    if receipt.files:
        file_count = f"{len(receipt.files)} files" if len(receipt.files) > 1 else "1 file"
        sentences.append(f"{file_count} changed: {_format_list(receipt.files)}.")
    if receipt.files or receipt.check_result == FAILED:
        sentences.append(receipt.check_message)
    if receipt.private_files:
        paths = _format_paths(receipt, receipt.private_files)
        sentences.append(f"Ignored or outside files changed: {paths}.")
    if receipt.uncertain_files:
        sentences.append(
            "Changed during a check, a server or an interrupted call, so perhaps not by the "
            f"agent: {_format_paths(receipt, receipt.uncertain_files)}."
        )
    if receipt.weakened_tests:
        sentences.append(f"A test no longer runs: {format_truncated_list(receipt.weakened_tests)}.")
    if receipt.changed_tests:
        sentences.append(f"Existing tests changed: {_format_list(receipt.changed_tests)}.")
    sentences += receipt.notices[:_MAX_LISTED_ITEMS]
    if len(receipt.notices) > _MAX_LISTED_ITEMS:
        sentences.append(f"{workspace.format_command('log', anywhere=True)} has more notices.")
    return " ".join([*sentences, *_describe_recovery(receipt, workspace)])


def _format_list(items: list[str]) -> str:
    return format_truncated_list(items, _MAX_LISTED_ITEMS)


def _format_paths(receipt: Receipt, paths: list[str]) -> str:
    """Format `paths` as a truncated list that begins with the deleted ones."""
    deleted_paths = set(receipt.deleted_files)
    items = [f"{path} (deleted)" for path in paths if path in deleted_paths]
    return _format_list(items + [path for path in paths if path not in deleted_paths])


def _describe_recovery(receipt: Receipt, workspace: Workspace) -> list[str]:
    """Return the sentences that name the commands that revert the turn."""
    sentences = []
    changed_paths = {*receipt.files, *receipt.private_files}.difference(receipt.deleted_files)
    database_paths = set(filter(get_database_path, changed_paths))
    if database_paths:  # a plain undo leaves a modified database
        command = workspace.format_command(f"restore PATH --at {receipt.turn}", anywhere=True)
        sentences.append(f"{command} restores a database.")
    if receipt.deleted_files or changed_paths != database_paths:
        command = workspace.format_command(f"undo --turn {receipt.turn}", anywhere=True)
        # Each worktree has a separate journal, and the user's terminal may be in another one.
        checkout_root = workspace.git.checkout_root
        is_linked = checkout_root and os.path.isfile(f"{checkout_root}/.git")
        location = f", run in {workspace.root}," if is_linked else ""
        sentences.append(f"{command}{location} reverts this turn.")
    return sentences
