"""Evaluate a shell command against the rules that depend on the programs it runs."""

from __future__ import annotations

import os

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.secrets.files import has_secret_keyword, is_secret_candidate
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.shell.evaluate.invocation import get_aidokit_arguments, is_remote_path
from aidokit_watchdog.shell.programs.registry import READ_ONLY_PROGRAMS
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system import paths
from aidokit_watchdog.system.git import Git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from aidokit_watchdog.rules.command_matching import PatternViolation
    from aidokit_watchdog.rules.write_permissions import WritePermissions
    from aidokit_watchdog.shell import CommandAnalysis
    from aidokit_watchdog.shell.evaluate.invocation import Invocation
    from aidokit_watchdog.state.policy import Policy

USER_ONLY_COMMANDS = (
    "task start",
    "task stop",
    "task undo",
    "task cancel",
    "undo",
    "redo",
    "restore",
    "purge",
    "approve",
    "pause",
    "run",
    "init",
    "sync --apply",
    "add",
    "remove",
    "uninstall",
    "migrate",
    "mcp add",
    "mcp remove",
    "new skill",
    "adapters trust",
    "plugin install",
    "plugin remove",
    "hook",
)
_READ_ONLY_OPTIONS = frozenset({"-h", "--help", "--dry-run"})
_REQUESTED_UNDO_OPTIONS = _READ_ONLY_OPTIONS | {"-y", "--yes", "--json", "--"}
"""The options that do not widen an `undo`. The parser accepts abbreviations of the others."""
_HOOK_MANAGERS = ("pre-commit", "pre_commit", "prek", "lefthook", "husky", "overcommit")


def evaluate_command(
    permissions: WritePermissions, command: str, analysis: CommandAnalysis, cwd: str
) -> Iterator[Violation]:
    """Yield the violations of running `command`, described by `analysis`, in `cwd`."""
    snapshot = permissions.snapshot
    yield from _check_self_protection(snapshot, command, analysis, cwd)
    if snapshot.settings.policy.blocked_commands or snapshot.settings.policy.approval_commands:
        yield from _check_policy_commands(snapshot.settings.policy, command, analysis)
    yield from _check_builtin_rules(snapshot, analysis)
    yield from _check_destructive(permissions, analysis)
    for directory in analysis.version_bump_directories:
        manifest_path = _find_manifest(snapshot.workspace.root, directory, analysis)
        if manifest_path is not None and not snapshot.workspace.git.find_ignored_paths(
            [manifest_path]
        ):
            role_violation = permissions.check_role(manifest_path)
            if role_violation or not permissions.is_granted("bump", manifest_path):
                yield role_violation or Violation(kinds.VERSION_BUMP, manifest_path)


def _check_self_protection(
    snapshot: Snapshot, command: str, analysis: CommandAnalysis, cwd: str
) -> Iterator[Violation]:
    """Yield a violation for each command in `analysis` that only the user may run."""
    scratch_init_count = sum(
        _is_scratch_directory(snapshot, directory) for directory in analysis.init_directories
    )
    for argv in (*analysis.commands, *analysis.copy_commands):
        arguments = get_aidokit_arguments(argv)
        if scratch_init_count and argv[:2] == ["aidokit", "init"]:
            scratch_init_count -= 1
        elif arguments is not None:
            if not _is_requested_undo(snapshot, arguments, cwd):
                yield from _check_user_only_command(arguments)
            elif not _has_read_only_option(arguments):
                yield Violation(kinds.AGENT_UNDO, " ".join(arguments))
        elif argv[0].replace("-", "_").startswith("aidokit_adapter_"):
            yield Violation(kinds.ADAPTER_COMMAND, argv[0])
        elif argv[0] in snapshot.settings.install_config.binaries and "implement-task" in command:
            # A nested agent CLI would treat the agent's prompt as the user's.
            yield from _check_user_only_command(["task", "start"])
        elif argv[0] in snapshot.settings.install_config.binaries and _has_approve_verb(argv):
            yield from _check_user_only_command(["approve"])


def _check_destructive(
    permissions: WritePermissions, analysis: CommandAnalysis
) -> Iterator[Violation]:
    """Yield the data-loss violations of `analysis`, including remote deletions and git commands."""
    yield from (Violation(kinds.DESTRUCTIVE, reason) for reason in analysis.destructive_effects)
    regenerable = permissions.snapshot.settings.install_config.regenerable_directories
    for invocation in analysis.invocations:
        for path in _find_remote_deletions(invocation):
            if not any(map(regenerable.matches_name, path.replace(":", "/").split("/"))):
                yield Violation(kinds.DELETES_REMOTE_FILES, path)
        if invocation.name == "git" and invocation.words:
            from aidokit_watchdog.shell.programs.git import may_discard_changes

            if may_discard_changes(invocation):
                from aidokit_watchdog.rules.destructive import git

                yield from git.evaluate_git_command(permissions, invocation)


def _find_remote_deletions(invocation: Invocation) -> list[str]:
    """Return the remote directories that `invocation` deletes with `ssh rm -r` or `rsync --delete`.

    Only paths that are explicit on the command line are returned.
    """
    if invocation.name == "rm" and any(
        program.name == "ssh" for program in invocation.get_call_chain()
    ):
        arguments = (
            invocation.argv[1:]
            if invocation.parse_options().has_option("-r -R --recursive")
            else []
        )
        invocations = invocation.state.analysis.invocations
        cd_targets = [
            other.argv[-1]
            for other in invocations
            if other.name == "cd" and other.state is invocation.state
        ]
        target_paths = (
            word if word.startswith(("/", "~")) else "/".join([*cd_targets[-1:], word])
            for word in arguments
            if word[:1] != "-"
        )
        return [path for path in target_paths if path.startswith(("/", "~"))]
    if invocation.name == "rsync" and is_remote_path(invocation.argv[-1]):
        options = invocation.parse_options("-e")
        has_delete_option = any(name.startswith("--del") for name, _ in options.parsed_options)
        return (
            invocation.argv[-1:]
            if has_delete_option and not options.has_option("-n --dry-run")
            else []
        )
    return []


def _has_approve_verb(argv: list[str]) -> bool:
    """Return whether `argv` passes the `approve` verb to an agent CLI."""
    command_line = " ".join(argv).replace("--command=", "--command ")
    return any(f"{prefix}approve" in command_line for prefix in ("/", "$", ":", "--command "))


def _is_scratch_directory(snapshot: Snapshot, directory: str) -> bool:
    """Return whether `directory` is temporary and outside every checkout of the repository."""
    path = paths.resolve_path(directory)
    if paths.get_relative_path(path, snapshot.workspace.root) is not None or not paths.is_temporary(
        path
    ):
        return False
    common_directory = Git(path).get_common_directory()
    return (
        common_directory is None
        or common_directory != snapshot.workspace.git.get_common_directory()
    )


def _is_requested_undo(snapshot: Snapshot, arguments: list[str], cwd: str) -> bool:
    """Return whether `arguments` run `undo` only on files that a blocker requires reverting."""
    command, *path_arguments = [word for word in arguments if not word.startswith("-")] or [""]
    if (
        command != "undo"
        or not path_arguments
        or not _REQUESTED_UNDO_OPTIONS.issuperset(w for w in arguments if w.startswith("-"))
    ):
        return False
    paths_to_revert = {
        path for blocker in snapshot.state.blockers.values() for path in blocker.paths_to_revert
    }
    relative_paths = (
        paths.get_relative_path(paths.resolve_path(p, cwd, follow=False), snapshot.workspace.root)
        for p in path_arguments
    )
    return paths_to_revert.issuperset(relative_paths)


def _has_read_only_option(arguments: list[str]) -> bool:
    """Return whether aidokit's `arguments` request help or a dry run, before any `--`."""
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    return not _READ_ONLY_OPTIONS.isdisjoint(options)


def _check_user_only_command(arguments: list[str]) -> Iterator[Violation]:
    """Yield a violation if aidokit's `arguments` match an entry of `USER_ONLY_COMMANDS`."""
    if _has_read_only_option(arguments):
        return
    operands = [word for word in arguments if not word.startswith("-")]
    for command in USER_ONLY_COMMANDS:
        expected_operands = [word for word in command.split() if not word.startswith("-")]
        if operands[: len(expected_operands)] == expected_operands and set(command.split()) <= set(
            arguments
        ):
            yield Violation(kinds.USER_COMMAND, command)


def _check_policy_commands(
    policy: Policy, command: str, analysis: CommandAnalysis
) -> Iterator[Violation]:
    """Yield a violation for each blocked or approval-only entry of `policy` that `command` runs."""
    from aidokit_watchdog.rules.command_matching import PolicyCommand

    def matches_entry(entry: str) -> bool:
        is_prefix = command.split()[: len(entry.split())] == entry.split()
        return is_prefix or any(map(PolicyCommand(entry).matches, analysis.invocations))

    for entry in filter(matches_entry, policy.blocked_commands):
        yield Violation(kinds.POLICY_BLOCKS_COMMAND, entry)
    for entry in filter(matches_entry, policy.approval_commands):
        yield Violation(kinds.POLICY_ASKS_FOR_COMMAND, entry)


def _check_builtin_rules(snapshot: Snapshot, analysis: CommandAnalysis) -> list[PatternViolation]:
    """Return the `irreversible`, `bypass` and `secret` violations of `analysis`.

    Each rule's module is imported only for a command that can violate it.
    """
    violations: list[PatternViolation] = []
    for invocation in analysis.invocations:
        if invocation.name != "git" and (
            invocation.name not in READ_ONLY_PROGRAMS or invocation.script_download
        ):
            from aidokit_watchdog.rules import irreversible

            violations += irreversible.check_irreversible(invocation)
        if invocation.name in _HOOK_MANAGERS or (
            invocation.name == "git" and _can_skip_hooks(invocation)
        ):
            from aidokit_watchdog.rules import bypass

            violations += bypass.check_hook_bypass(invocation)
    command_text = " ".join(
        word
        for invocation in analysis.invocations
        for word in (*invocation.argv, invocation.inline_input)
    )
    searched_files = {
        invocation: _find_searched_secrets(snapshot, invocation)
        for invocation in analysis.invocations
        if _is_recursive_search(invocation)
    }
    has_archiver = any(invocation.name in ("tar", "zip") for invocation in analysis.invocations)
    has_git_add = any(
        invocation.name == "git" and invocation.words[:1] == ["add"]
        for invocation in analysis.invocations
    )
    has_secret_candidate = (
        snapshot.settings.policy.secret_patterns
        or has_secret_keyword(command_text)
        or any(searched_files.values())
    )
    if has_secret_candidate or has_archiver or has_git_add:
        from aidokit_watchdog.rules.secrets import commands

        violations += commands.check_secret_exposure(snapshot, analysis, searched_files)
    if violations and snapshot.settings.policy.allowed_commands:
        from aidokit_watchdog.rules.command_matching import PolicyCommand

        for entry in map(PolicyCommand, snapshot.settings.policy.allowed_commands):
            violations = [
                violation
                for violation in violations
                if not any(map(entry.matches, violation.invocation.get_call_chain()))
            ]
    return violations


def _is_recursive_search(invocation: Invocation) -> bool:
    """Return whether `invocation` searches directories recursively, including ignored files."""
    if invocation.name == "rg":
        return invocation.parse_options("-e -g -t").has_option(
            "-u --unrestricted --no-ignore --no-ignore-vcs"
        )
    is_grep = invocation.name in ("grep", "egrep", "fgrep")
    return is_grep and invocation.parse_options("-e").has_option("-r -R --recursive")


def _find_searched_secrets(snapshot: Snapshot, invocation: Invocation) -> list[str]:
    """Return the possible secrets files in which the recursive search `invocation` has a match."""
    from aidokit_watchdog.rules.secrets.search_matches import find_grepped_files

    return find_grepped_files(
        invocation, snapshot.workspace.git, lambda path: is_secret_candidate(snapshot, path)
    )


def _can_skip_hooks(invocation: Invocation) -> bool:
    """Return whether `invocation` has a variable, a hooks path, `--no-verify` or `-n`.

    This is a fast pre-filter for `bypass.check_hook_bypass`.
    """
    short_options = (word for word in invocation.argv if word[:1] == "-" and word[:2] != "--")
    command = " ".join(invocation.argv).lower()
    has_variables = any(name.isupper() or ":" in name for name in invocation.variables)
    return (
        has_variables
        or "--no-ver" in command
        or "hookspath" in command
        or "n" in "".join(short_options)
    )


def _find_manifest(root: str, directory: str, analysis: CommandAnalysis) -> str | None:
    """Return the manifest that a version bump run in `directory` changes; None outside `root`."""
    relative_directory = paths.get_relative_path(paths.resolve_path(directory), root)
    if relative_directory is None:
        return None
    parts = relative_directory.split("/") if relative_directory else []
    written_paths = {
        paths.resolve_path(change.path) for change in analysis.changes if change.kind == "write"
    }
    for depth in range(len(parts), -1, -1):
        for file_name in ("package.json", "pyproject.toml", "Cargo.toml", "setup.cfg", "setup.py"):
            manifest_path = "/".join([*parts[:depth], file_name])
            if (
                os.path.isfile(f"{root}/{manifest_path}")
                or f"{root}/{manifest_path}" in written_paths
            ):
                return manifest_path
    return "VERSION"
