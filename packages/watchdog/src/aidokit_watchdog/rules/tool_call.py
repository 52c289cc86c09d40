"""Evaluate one tool call against all of the rules."""

from __future__ import annotations

import os

from aidokit_watchdog.api import Event
from aidokit_watchdog.rules import kinds, loop_detection
from aidokit_watchdog.rules.file_changes import check_file_changes, is_ignored_data_file
from aidokit_watchdog.rules.journal_files import check_journal_access
from aidokit_watchdog.rules.violation import Violation, merge_violations
from aidokit_watchdog.rules.write_permissions import PROFILE_BY_ROLE, WritePermissions
from aidokit_watchdog.state.workspace import is_project_file
from aidokit_watchdog.system import paths
from aidokit_watchdog.system.file_types import DATABASE_SUFFIXES, has_data_file_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from aidokit_watchdog.api import Change
    from aidokit_watchdog.rules.file_changes import FileChangeResult
    from aidokit_watchdog.shell import CommandAnalysis
    from aidokit_watchdog.state.snapshot import Snapshot

_ALWAYS_STORED_BYTES = 1_000_000  # well below the journal's limit, whose module is slow to import


def analyze_event_command(event: Event) -> CommandAnalysis | None:
    """Return the analysis of the shell command in `event`, or None if it has none."""
    if event.command is None:
        return None
    from aidokit_watchdog.shell import analyze_command

    return analyze_command(event.command, event.cwd, os.environ, powershell=event.powershell)


def compute_call_fingerprint(event: Event) -> str:
    """Return a checksum that is equal for the call in `event` and for a repetition of it."""
    named_paths = [*(change.path for change in event.changes), *event.reads]
    tool = event.mcp_tool and f"{event.mcp_tool} {sorted(event.mcp_input.items())}"
    description = event.command or tool or "\0".join(named_paths)
    import zlib  # a shared library, which most hooks need not load

    return f"{zlib.crc32(description.strip().encode('utf-8', 'replace')):08x}"


class ToolCall:
    """The tool call in `event`, with the analysis of its command and its write permissions."""

    def __init__(
        self, snapshot: Snapshot, event: Event, analysis: CommandAnalysis | None = None
    ) -> None:
        self.snapshot, self.event = snapshot, event
        self.analysis = analysis = analysis or analyze_event_command(event)
        self.permissions = WritePermissions.create_for_call(
            snapshot, "edit" if analysis is None else "command", event.role, event.session
        )
        self.has_unknown_effects = bool(event.mcp_tool or (analysis and not analysis.is_read_only))
        """Whether the call may change files that its arguments do not name."""

    def select_edited_paths(self, named_paths: Iterable[str]) -> list[str]:
        """Return the relative `named_paths` whose edits count toward the edit loop."""
        if self.analysis and all(change.kind == "format" for change in self.analysis.changes):
            return []
        return [p for p in named_paths if is_project_file(p) and not p.endswith(".log")]


class CallEvaluation:
    """The `violations` of a tool call, most severe first, and the `changes` that it names.

    `files` has the project's files among them.
    `created_paths` are the absolute paths that the call would create, and that the journal may not
    record.
    """

    def __init__(
        self,
        violations: list[Violation],
        changes: list[Change],
        files: FileChangeResult,
        created_paths: list[str],
    ) -> None:
        self.violations = violations
        self.changes = changes
        self.files = files
        self.created_paths = created_paths


def evaluate_call(call: ToolCall) -> CallEvaluation:
    """Apply every rule to `call`, before it runs."""
    snapshot, event, analysis = call.snapshot, call.event, call.analysis
    changes = [*event.changes, *(analysis.changes if analysis else ())]
    read_paths = _find_read_paths(call)
    violations: list[Violation] = []
    created_paths: list[str] = []
    if event.mcp_tool:
        from aidokit_watchdog.rules import mcp_calls

        changes += mcp_calls.extract_changes(event.mcp_tool, event.mcp_input)
        read_paths += mcp_calls.extract_read_paths(event.mcp_tool, event.mcp_input)
        violations += mcp_calls.check_sql(event.mcp_tool, event.mcp_input)
        if shell_command := mcp_calls.extract_command(event.mcp_tool, event.mcp_input):
            shell_evaluation = evaluate_call(_build_shell_call(call, *shell_command))
            violations += shell_evaluation.violations
            created_paths += shell_evaluation.created_paths
    files = check_file_changes(call.permissions, changes, event.cwd)
    named_paths = dict.fromkeys((*files.written_paths, *files.removed_paths))
    project_paths = [p for p in named_paths if is_project_file(p) and not p.endswith("*")]
    violations += check_journal_access(
        call.permissions, analysis, changes, [*event.reads, *read_paths], event.cwd
    )
    violations += [*files.violations, *_check_mcp_server_role(call)]
    violations += _check_loops(call, files, project_paths, call.select_edited_paths(project_paths))
    new_paths, at_risk_changes = _classify_targets(call, changes)
    if at_risk_changes or files.deleted_paths:
        violations += _check_data_loss(call, changes, files.deleted_paths, at_risk_changes)
    if read_paths:
        from aidokit_watchdog.rules.secrets import files as secrets_files

        violations += secrets_files.check_secret_reads(snapshot, read_paths, event.cwd)
    if analysis is not None:
        from aidokit_watchdog.rules import commands

        violations += commands.evaluate_command(
            call.permissions, event.command or "", analysis, event.cwd
        )
    if any(violation.grant_kind == "call" for violation in violations) and _is_approved(call):
        violations = [violation for violation in violations if violation.grant_kind != "call"]
    return CallEvaluation(merge_violations(violations), changes, files, created_paths + new_paths)


def _build_shell_call(call: ToolCall, command: str, directory: str) -> ToolCall:
    event, cwd = call.event, paths.normalize_path(directory, call.event.cwd)
    shell_event = Event("before", cwd=cwd, session=event.session, role=event.role, command=command)
    return ToolCall(call.snapshot, shell_event)


def _classify_targets(
    call: ToolCall, changes: list[Change]
) -> tuple[list[str], list[tuple[str, Change]]]:
    """Return the paths that `changes` create, and the existing ones whose content may be lost."""
    root, cwd = call.snapshot.workspace.root, call.event.cwd
    regenerable = call.snapshot.settings.install_config.regenerable_directories
    created_paths, at_risk_changes, copied_paths = [], [], set()
    for change in changes:
        path = paths.resolve_path(change.path, cwd, follow=change.kind != "delete")
        is_external = paths.get_relative_path(path, root) is None and not paths.is_temporary(path)
        if change.source:
            copied_paths.add(paths.resolve_path(change.source, cwd))
        if path in copied_paths or change.kind in ("format", "restore") or paths.is_device(path):
            continue
        if not os.path.lexists(path):
            is_unrecorded = is_external or path.endswith(DATABASE_SUFFIXES)
            is_data_file = change.kind == "write" and not has_data_file_name(path)
            if is_data_file or (change.kind in ("write", "mkdir") and is_unrecorded):
                created_paths.append(path)
        elif (
            os.path.isdir(path)
            and regenerable.matches_name(os.path.basename(path))
            and not is_external
        ):
            continue
        elif change.kind == "delete" or (
            os.path.isfile(path)
            and (
                is_external
                or is_ignored_data_file(path)
                or os.path.getsize(path) > _ALWAYS_STORED_BYTES
            )
        ):
            at_risk_changes.append((path, change))
    return created_paths, at_risk_changes


def _check_data_loss(
    call: ToolCall,
    changes: list[Change],
    deleted_files: list[str],
    at_risk_changes: list[tuple[str, Change]],
) -> list[Violation]:
    """Return the data-loss violations of the project's `deleted_files` and `at_risk_changes`."""
    from aidokit_watchdog.rules.destructive import files as rule

    command, analysis, root = call.event.command or "", call.analysis, call.snapshot.workspace.root
    copied_paths = {paths.resolve_path(c.source, call.event.cwd) for c in changes if c.source}
    loss_check = rule.DataLossCheck(call.permissions)
    replaced_paths = rule.find_overwritten_paths(analysis, command)
    deleted_paths = (f"{root}/{file}" for file in deleted_files)
    violations = loss_check.check_deletion(
        path for path in deleted_paths if path not in copied_paths
    )
    for path, change in at_risk_changes:
        if change.kind == "delete":
            violations += loss_check.build_violations(
                kinds.UNRECOVERABLE, loss_check.find_unrecoverable_paths(path, change)
            )
        elif not (rule.has_existence_check(path, command) or rule.is_edited_copy(change, analysis)):
            violations += loss_check.check_overwrite(path, change, replaced_paths)
    return violations


def _find_read_paths(call: ToolCall) -> list[str]:
    """Return the paths that `call` reads. For a search, only files with a match count."""
    if not call.event.search:
        return [*call.event.reads]
    from aidokit_watchdog.rules.secrets import files as secrets_files
    from aidokit_watchdog.rules.secrets import search_matches

    has_secret_patterns = bool(call.snapshot.settings.policy.secret_patterns)
    return search_matches.find_displayed_files(
        call.event,
        call.snapshot.workspace.git,
        lambda path: has_secret_patterns or secrets_files.has_secret_keyword(path),
    )


def _is_approved(call: ToolCall) -> bool:
    """Return whether a grant has the fingerprint of `call`."""
    approved_calls = (grant.call_fingerprint for grant in call.snapshot.get_grants())
    return compute_call_fingerprint(call.event) in approved_calls


def _check_loops(
    call: ToolCall, files: FileChangeResult, project_paths: list[str], edited_paths: list[str]
) -> Iterator[Violation]:
    snapshot, event = call.snapshot, call.event
    is_code = call.permissions.has_code(project_paths)
    yield from loop_detection.check_edits(snapshot, event.session, edited_paths, is_code=is_code)
    if call.analysis is not None:
        yield from loop_detection.check_command(
            snapshot, event.session, event.command or "", call.analysis
        )
    if snapshot.task and (
        project_paths or (call.has_unknown_effects and not _is_allowed_after_timeout(call, files))
    ):
        yield from loop_detection.check_stage_timeout(snapshot)


def _is_allowed_after_timeout(call: ToolCall, files: FileChangeResult) -> bool:
    """Return whether `call` writes a report or runs one of aidokit's commands."""
    from aidokit_watchdog.shell.evaluate.invocation import get_aidokit_arguments

    commands = call.analysis.commands if call.analysis else []
    return bool(files.written_paths) or any(get_aidokit_arguments(argv) for argv in commands)


def _check_mcp_server_role(call: ToolCall) -> Iterator[Violation]:
    tool, role = (call.event.mcp_tool or "").replace("-", "_"), call.event.role
    if not tool or role not in PROFILE_BY_ROLE:
        return
    roles = call.snapshot.settings.install_config.mcp_roles
    servers = [server for server in roles if tool.startswith(server.replace("-", "_") + "_")]
    server = max(servers, key=len, default=None)
    if server is not None and role not in roles[server]:
        yield Violation(kinds.MCP_SERVER_ROLE, server, role=role)
