"""Read `.git/info/exclude` for the journal, without the rules that aidokit added.

Those rules hide a local-mode setup and an inactive task's brief. Git has no copy of these files, so
the journal must record them.
"""

from __future__ import annotations

import os

from aidokit_watchdog.system import filesystem, paths
from aidokit_watchdog.system.git import Git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection


def copy_exclude_rules(journal_directory: str, git: Git) -> None:
    """Copy the applicable exclude rules of `git` into `journal_directory`."""
    text = os.fsencode("\n".join(_read_exclude_rules(git)[0]))
    if text != (filesystem.read_bytes(f"{journal_directory}/info/exclude") or b""):
        filesystem.write_atomically(f"{journal_directory}/info/exclude", text)


def find_ignored_paths(git: Git, relative_paths: Collection[str]) -> set[str]:
    """Return the `relative_paths` that git ignores, except those that aidokit itself excluded."""
    ignored_paths = git.find_ignored_paths(relative_paths)
    recorded_paths = (
        [f"{git.checkout_root}{rule}".rstrip("/\r") for rule in _read_exclude_rules(git)[1]]
        if ignored_paths
        else []
    )
    return {
        path
        for path in ignored_paths
        if all(paths.get_relative_path(f"{git.root}/{path}", p) is None for p in recorded_paths)
    }


def find_private_paths(git: Git, journal_paths: Collection[str]) -> set[str]:
    """Return the `journal_paths` that are outside the project, or that their checkout ignores."""
    private_paths = set(filter(os.path.isabs, journal_paths))
    paths_by_checkout: dict[str | None, list[str]] = {}
    for path in set(journal_paths) - private_paths:
        checkout_root = paths.find_checkout_root(os.path.dirname(f"{git.root}/{path}"))
        paths_by_checkout.setdefault(checkout_root, []).append(path)
    relative_paths = [path for group in paths_by_checkout.values() for path in group]
    private_paths |= find_ignored_paths(git, relative_paths)
    for checkout_root, group in paths_by_checkout.items():
        if directory := checkout_root and paths.get_relative_path(checkout_root, git.root):
            inner_paths = [path[len(directory) + 1 :] for path in group]
            ignored_paths = Git(f"{git.root}/{directory}").find_ignored_paths(inner_paths)
            private_paths.update(f"{directory}/{path}" for path in ignored_paths)
    return private_paths


def _read_exclude_rules(git: Git) -> tuple[list[str], list[str]]:
    """Return the rules that apply to the journal, and those whose paths it records anyway."""
    lines = os.fsdecode(
        filesystem.read_bytes(f"{git.get_common_directory()}/info/exclude") or b""
    ).split("\n")
    applicable_rules, recorded_rules, is_local_block = [], [], False
    for previous_line, line in zip(["", *lines], lines):
        if line.startswith(("# begin aidokit init --local", "# end aidokit init --local")):
            is_local_block = line.startswith("# begin")
        elif previous_line.startswith("# aidokit: a task") or (
            is_local_block and _is_recorded_pattern(line.rstrip())
        ):
            recorded_rules.append(line.replace("\\", ""))
        else:
            applicable_rules.append(line)
    return applicable_rules, recorded_rules


def _is_recorded_pattern(rule: str) -> bool:
    """Return whether the journal records the paths that the local-mode `rule` excludes.

    The other rules cover run state, caches and user-specific settings.
    """
    is_file = not (rule.endswith("/") or "**" in rule or "/settings.local." in rule)
    return is_file or rule.endswith(("/.aido/", "/agent-artifacts/"))
