"""Handle a tool call: evaluate and register it before it runs, and count its result afterwards."""

from __future__ import annotations

import os
import time

from aidokit_watchdog.api import Decision
from aidokit_watchdog.hook.named_paths import MAX_EXPANDED_FILES, NamedPaths
from aidokit_watchdog.rules import messages
from aidokit_watchdog.rules.tool_call import ToolCall, compute_call_fingerprint, evaluate_call
from aidokit_watchdog.state.event_log import truncate_and_mask
from aidokit_watchdog.state.run_state import ApprovalPrompt
from aidokit_watchdog.state.serialization import evict_oldest
from aidokit_watchdog.state.settings import SETTINGS_PATHS
from aidokit_watchdog.state.workspace import REPORTS_DIRECTORY
from aidokit_watchdog.system import filesystem, formatting
from aidokit_watchdog.system import paths as path_utils

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.api import Action
    from aidokit_watchdog.hook.context import HookContext
    from aidokit_watchdog.journal.models import OpenCall
    from aidokit_watchdog.journal.recorder import Journal
    from aidokit_watchdog.rules.tool_call import CallEvaluation

_MAX_APPROVAL_PROMPTS = 200
_MAX_STORED_PATHS = 200


def handle_pre_call(context: HookContext, call_key: str) -> Decision:
    """Decide whether the call may run, and register it under `call_key` if it may."""
    transaction, event = context.transaction, context.event
    context.save_journal()  # the rules read the stored journal
    call = ToolCall(transaction, event)
    evaluation = evaluate_call(call)
    violations = evaluation.violations
    if violations and violations[0].action != "warn":
        violations = context.apply_enforcement_mode(violations)
    action: Action = violations[0].action if violations else "allow"
    if action == "require_approval" and not context.host.can_ask:
        action = "block"
    rule = violations[0].rule if violations else ""
    context.log_event(action, rule, evaluation.files.written_paths + evaluation.files.removed_paths)
    if action in ("allow", "warn"):
        transaction.state.approval_prompts.pop(call_key, None)
        _register_call(context, call, evaluation, call_key)
        return Decision(action, rule, messages.format_explanations(violations))
    refusals = [violation for violation in violations if violation.action != "warn"]
    reason, blockers = context.report_violations(refusals, compute_call_fingerprint(event))
    if transaction.task:
        transaction.task.waive_evidence()  # the turn may end on this blocker
    if action == "require_approval":
        transaction.state.approval_prompts[call_key] = ApprovalPrompt(blockers)
        evict_oldest(transaction.state.approval_prompts, _MAX_APPROVAL_PROMPTS)
        _register_call(context, call, evaluation, call_key)
    return Decision(action, rule, reason)


def _register_call(
    context: HookContext, call: ToolCall, evaluation: CallEvaluation, call_key: str
) -> None:
    """Open a call that may run now in the journal, unless it cannot change a recorded file."""
    transaction, files, state = context.transaction, evaluation.files, context.transaction.state
    is_prompted = call_key in state.approval_prompts
    _consume_call_grant(context)
    if context.event.reads and not is_prompted:
        return  # no after-event follows a read
    state.created_paths.update(dict.fromkeys(evaluation.created_paths, time.time()))
    evict_oldest(state.created_paths, _MAX_STORED_PATHS)
    if transaction.task and _find_report(files.written_paths, "blockers"):
        transaction.task.waive_evidence()
    paths = [
        path for path in (*files.written_paths, *files.removed_paths) if not path.endswith("*")
    ]
    changes = evaluation.changes if transaction.settings.policy.checkpoints_enabled else []
    named = NamedPaths(call.permissions, changes, context.event.cwd)
    if call.has_unknown_effects or named.paths or (paths and context.is_journal_enabled):
        open_call = _build_open_call(context, call, evaluation, paths)
        open_call.removed_paths = list(dict.fromkeys((*files.removed_paths, *named.removed_paths)))
        # If the user declines, their own later edits must not count as this call's.
        if is_prompted:
            from aidokit_watchdog.journal.models import OVERDUE

            open_call.phase = OVERDUE
        context.update_journal(
            lambda journal: _begin_call(context, journal, call_key, open_call, named)
        )


def _find_report(paths: list[str], subdirectory: str) -> str | None:
    """Return the first of the relative `paths` that is in the reports' `subdirectory`."""
    return next((p for p in paths if p.startswith(f"{REPORTS_DIRECTORY}/{subdirectory}/")), None)


def _build_open_call(
    context: HookContext, call: ToolCall, evaluation: CallEvaluation, paths: list[str]
) -> OpenCall:
    from aidokit_watchdog.journal.models import OpenCall

    transaction, event, open_call = context.transaction, context.event, OpenCall()
    open_call.session, open_call.role = event.session, event.role or ""
    open_call.task = transaction.task.id if transaction.task else ""
    open_call.branch = transaction.branch
    open_call.command = truncate_and_mask(event.command or event.mcp_tool or "")
    open_call.has_unknown_effects = call.has_unknown_effects and context.is_journal_enabled
    open_call.paths = paths if context.is_journal_enabled else list(SETTINGS_PATHS)
    open_call.conflicted_paths = sorted(evaluation.files.conflicted_paths)
    open_call.expected_blob_ids = _compute_expected_blob_ids(context)
    if call.has_unknown_effects and call.analysis:
        from aidokit_watchdog.hook.passive_commands import is_passive_command

        open_call.is_passive = is_passive_command(transaction, event.command or "", call.analysis)
    open_call.is_exempt = transaction.is_paused
    open_call.worktree_violation_paths = [
        path
        for blocker in transaction.state.blockers.values()
        if blocker.worktree not in ("", context.workspace.root)
        for path in blocker.paths_to_revert
    ]
    return open_call


def _compute_expected_blob_ids(context: HookContext) -> dict[str, str]:
    """Return the id of the content that the event's edit tool would write, by relative path."""
    from aidokit_watchdog.journal.object_store import compute_blob_id

    event, root, blob_ids = context.event, context.workspace.root, {}
    for change in event.changes:
        path = path_utils.resolve_path(change.path, event.cwd)
        text = change.preview and change.preview(filesystem.read_small_text(path) or "")
        if text is not None:
            journal_path = path_utils.get_relative_path(path, root) or path
            blob_ids[journal_path] = compute_blob_id(text.encode("utf-8", "replace"))
    return blob_ids


def _begin_call(
    context: HookContext,
    journal: Journal,
    call_key: str,
    open_call: OpenCall,
    named: NamedPaths,
) -> None:
    """Take the checkpoint before `open_call`. In a task, note the paths that others changed."""
    if context.is_journal_enabled:
        if not journal.store.is_writable:
            raise PermissionError("the git directory is read-only")
        open_call.turn = journal.get_or_create_turn(context.event.session, context.host.name)
    settings = context.transaction.settings
    journal.state.records_private_files = settings.policy.checkpoints_enabled
    journal.state.secret_patterns = list(settings.policy.secret_patterns)
    journal.state.regenerable_names = settings.install_config.regenerable_directories.pack_names
    journal.state.regenerable_patterns = [
        *settings.policy.generated_patterns,
        *(p for p in settings.install_config.housekeeping_patterns if not p.startswith(("~", "/"))),
    ]
    journal.begin_call(call_key, open_call, named.paths)
    for directory in named.truncated_directories:
        from aidokit_watchdog.journal.models import JournalEntry

        text = f"Only the first {MAX_EXPANDED_FILES:,} files in {directory} are recorded."
        journal.append_entry(JournalEntry("notice", text)).turn = open_call.turn
    if context.transaction.task and journal.new_changes:
        from aidokit_watchdog.hook.post_call_checks import find_new_external_changes

        open_call.external_paths = find_new_external_changes(journal)[:_MAX_STORED_PATHS]


def _consume_call_grant(context: HookContext) -> None:
    """Remove the single-use grant for the current call, if there is one."""
    state = context.transaction.state
    if state.grants:
        fingerprint = compute_call_fingerprint(context.event)
        state.grants = [grant for grant in state.grants if grant.call_fingerprint != fingerprint]


def record_prompt_approvals(context: HookContext, call_key: str) -> None:
    """Grant what the CLI asked about before the call `call_key`: it ran, so the user approved."""
    prompt = context.transaction.state.approval_prompts.pop(call_key, None)
    for blocker in prompt.blockers if prompt else ():
        from aidokit_watchdog.state import blockers
        from aidokit_watchdog.tasks import grants

        grants.record_grants(context.transaction, blocker.grants, "prompt")
        blockers.resolve_blocker(context.transaction, blocker.id)
        _consume_call_grant(context)


def handle_post_call(
    context: HookContext, call: ToolCall, ended_call: OpenCall | None, changed_paths: list[str]
) -> Decision:
    """Count the edits and the result of `call`, which has changed `changed_paths`.

    `ended_call` is its record in the journal, if it has one.
    """
    transaction, event, task = context.transaction, context.event, context.transaction.task
    named_paths = _list_named_paths(context, ended_call)
    edited_paths = call.select_edited_paths(named_paths)
    if call.has_unknown_effects:
        edited_paths = sorted(set(edited_paths).intersection(changed_paths))
    elif event.exit_code:
        edited_paths = []
    is_strict = transaction.settings.install_config.is_strict
    transaction.update_counters(event.session).record_edits(edited_paths, count_all=is_strict)
    if task and call.permissions.has_code(edited_paths):
        task.record_repair()
    if task and (report_path := _find_report(named_paths, "test-reports")):
        from aidokit_watchdog.tasks.review_verdict import record_verdict

        report = filesystem.read_text(f"{context.workspace.root}/{report_path}")
        record_verdict(transaction, report or "")
    decision = Decision()
    if call.analysis is not None:
        from aidokit_watchdog.hook.command_results import handle_command_result

        decision = handle_command_result(context, call.analysis, changed_paths)
    if ended_call and ended_call.external_paths:
        warning = format_external_changes_warning(ended_call.external_paths)
        reason = f"{decision.reason} {warning}".strip()
        decision = Decision("warn", decision.rule or "changed-by-others", reason, decision.notice)
    return decision


def _list_named_paths(context: HookContext, ended_call: OpenCall | None) -> list[str]:
    """Return the relative paths that `ended_call` names, or without one, that the event names."""
    if ended_call:
        return [path for path in ended_call.paths if not os.path.isabs(path)]
    event, root = context.event, context.workspace.root
    paths = (path_utils.resolve_path(change.path, event.cwd) for change in event.changes)
    return list(filter(None, (path_utils.get_relative_path(path, root) for path in paths)))


def format_external_changes_warning(paths: list[str]) -> str:
    """Tell the agent not to revert `paths`, which it did not change."""
    listed_paths = formatting.format_truncated_list(paths)
    return f"Someone else changed these files, so do not revert them: {listed_paths}."
