"""Deny agents the content of every journal's files, which include copies of secrets files.

Listing their names and sizes is allowed.
"""

from __future__ import annotations

import os

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.system import paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from aidokit_watchdog.api import Change
    from aidokit_watchdog.rules.write_permissions import WritePermissions
    from aidokit_watchdog.shell import CommandAnalysis
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_METADATA_PROGRAMS = """[ [[ basename cd df dir dirname du echo eza fd file find get-childitem ls
    popd printf pushd pwd readlink realpath stat test test-path tree wc"""
_PATTERN_PROGRAMS = ("grep", "egrep", "fgrep", "rg", "ag", "ack")
_GIT_TEXT_COMMANDS = ("grep", "log", "commit", "check-ignore")
_STRING_LITERAL_PATTERN = r"""['"]([^'"\n]{1,1000})(?=['"])"""


def check_journal_access(
    permissions: WritePermissions,
    analysis: CommandAnalysis | None,
    changes: Iterable[Change],
    read_paths: Iterable[str],
    cwd: str,
) -> Iterator[Violation]:
    """Yield a violation per journal file in `changes`, `read_paths` or a command's `analysis`."""
    root = permissions.snapshot.workspace.root
    changed_paths = [path for change in changes for path in (change.path, change.source) if path]
    named_paths = [paths.normalize_path(path, cwd) for path in (*changed_paths, *read_paths)]
    for invocation in analysis.invocations if analysis else ():
        if not invocation.is_wrapper and invocation.name.lower() not in _METADATA_PROGRAMS.split():
            named_paths += filter(os.path.lexists, _list_accessed_paths(invocation))
    for path in dict.fromkeys(named_paths):
        if _is_journal_path(path, root):
            yield Violation(kinds.JOURNAL_FILE, permissions.format_path(path))


def _is_journal_path(path: str, project_root: str) -> bool:
    """Return whether the absolute `path` is in aidokit's part of a state or git directory.

    No environment variable is read, because the hook's may differ from the journal creator's.
    """
    try:
        names = os.path.realpath(path).split(os.sep)
    except (OSError, ValueError):
        return False  # no file has this name
    for index, name in enumerate(map(str.lower, names)):
        if name != "aidokit" and not name.startswith("aidokit-journal"):
            continue
        parent = "/".join(names[:index])
        if os.path.isfile(f"{parent}/HEAD") and any(
            os.path.exists(f"{parent}/{marker}") for marker in ("objects", "commondir")
        ):
            return True
        journals_directory = f"{parent}/{names[index]}/journals"
        if (
            "".join(names[index + 1 : index + 2]).lower() in ("", "journals")
            and os.path.isdir(journals_directory)
            and paths.get_relative_path(journals_directory, project_root) is None
        ):
            return True
    return False


def _list_accessed_paths(invocation: Invocation) -> Iterator[str]:
    """Yield the absolute paths that `invocation` may open, including its working directory."""
    words = [".", *_list_path_arguments(invocation)]
    if invocation.name == "git":
        words += [
            invocation.get_variable(name) or "." for name in ("GIT_DIR", "GIT_OBJECT_DIRECTORY")
        ]
    if invocation.accepts_inline_code:
        code = " ".join([*invocation.argv, invocation.inline_input])
        if "aidokit" in code:
            import re

            words += map(os.path.expanduser, re.findall(_STRING_LITERAL_PATTERN, code))
    for word in words:
        selection = invocation.state.selections.get(word)
        if path := selection.directory if selection else invocation.resolve_path(word):
            yield path


def _list_path_arguments(invocation: Invocation) -> list[str]:
    """Return the arguments and option values of `invocation`, without patterns and exclusions."""
    if invocation.name in _PATTERN_PROGRAMS:
        from aidokit_watchdog.shell.evaluate.invocation import GREP_VALUE_OPTIONS

        return invocation.parse_options(GREP_VALUE_OPTIONS).split_patterns_and_files()[1]
    if invocation.name == "git" and "".join(invocation.words[:1]) in _GIT_TEXT_COMMANDS:
        return []
    return [
        argument.rpartition("=")[2].removeprefix("@")
        for previous, argument in zip(["", *invocation.args], invocation.args)
        if previous != "--exclude" and not argument.startswith("--exclude")
    ]
