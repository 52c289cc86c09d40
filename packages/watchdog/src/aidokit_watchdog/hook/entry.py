"""Run the hook once: read a native payload from stdin, and write a native response to stdout."""

from __future__ import annotations

import os
import sys
import time

from aidokit_watchdog import api, fastjson, hosts
from aidokit_watchdog.api import Decision, Event
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.hook.context import AgentHost
from aidokit_watchdog.hook.dispatcher import MESSAGE_PREFIX, dispatch_event, mark_missed_call
from aidokit_watchdog.migrations import migrate_stored_data
from aidokit_watchdog.rules.messages import format_message
from aidokit_watchdog.rules.tool_call import ToolCall, analyze_event_command, evaluate_call
from aidokit_watchdog.state.discovery import select_worktree
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from aidokit_watchdog.system import filesystem, paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_PAYLOAD_BYTES = 32_000_000


def load_dialect(cli: str) -> Any:
    """Import the dialect of `cli`. Raise ImportError if it targets another API version."""
    module_name = f"aidokit_dialects.{cli.replace('-', '_')}"
    dialect = _import_module(module_name)
    if dialect.API_VERSION != api.API_VERSION:
        raise ImportError(f"{module_name} was written for watchdog API {dialect.API_VERSION}")
    return dialect


def _import_module(name: str) -> Any:
    __import__(name)
    return sys.modules[name]


def run_hook(root: str, cli: str, dialect: Any, arguments: list[str]) -> None:
    """Handle the payload on stdin, and write the response to stdout.

    Errors become decisions, because a crash would let a write proceed. `cli` is the adapter that
    registered this hook, which another agent CLI may also run.
    """
    event: Event | None = Event("before", cwd=root)
    try:
        data = _read_payload()
        payload, workspace = fastjson.loads(filesystem.decode_utf8(data)), Workspace(root)
        sender, peers = hosts.detect_host(payload, cli), _get_installed_dialects(workspace)
        if sender != cli:
            dialect, arguments = _import_module(f"aidokit_watchdog.hosts.{sender}"), []
        is_responsible = sender == cli or hosts.select_adapter(sender, peers) in (cli, None)
        event = dialect.read(payload, arguments, peers) if is_responsible else None
        if event is not None:
            event.cwd = paths.normalize_path(
                event.cwd or ".", os.getcwd() if not event.cwd else root
            )
            event.host = event.host or sender
            if sender != cli:
                # The sender may run the hook once for each settings file that registers it.
                event.delivery = _compute_checksum(data)
            decision = _evaluate_event(workspace, event, dialect)
    except api.UnknownPayloadError as error:
        event = Event("before", cwd=root, native=payload.get("hook_event_name"))
        decision = _handle_unknown_payload(workspace, error)
    except Exception as error:
        assert event is not None
        decision = _handle_internal_error(event, error)
    response = None if event is None else dialect.answer(event, decision)
    response = getattr(dialect, "EMPTY_ANSWER", None) if response is None else response
    if response is not None:
        sys.stdout.write(fastjson.dumps(response) + "\n")


def _compute_checksum(data: bytes) -> str:
    import zlib

    return f"{len(data)} {zlib.crc32(data)}"


def _handle_unknown_payload(workspace: Workspace, error: api.UnknownPayloadError) -> Decision:
    """Warn that the call is unguarded through stderr, the reason and the notice.

    An unknown agent CLI may ignore any of the three.
    """
    message = (
        f"{MESSAGE_PREFIX}this call is not guarded, because aidokit does not know {error}. "
        "The user should know that, and run `aidokit check` before merging this agent's work."
    )
    sys.stderr.write(message + "\n")
    try:
        with WorkspaceLock(workspace) as transaction:
            transaction.state.last_hook_times[hosts.UNKNOWN_HOST] = time.time()  # for `doctor`
    except (OSError, AidokitError):
        pass
    return Decision("warn", "unknown-payload", message, message)


def _evaluate_event(workspace: Workspace, event: Event, dialect: Any) -> Decision:
    """Migrate the stored data of the event's worktree, then dispatch `event` under the lock."""
    if event.session == api.DRY_RUN_SESSION:
        return _evaluate_dry_run(workspace, event)
    approval_mechanisms = (getattr(dialect, name, "") for name in ("APPROVE_VERB", "SHELL_ESCAPE"))
    host = AgentHost(event.host, dialect.CAN_ASK, *approval_mechanisms)
    decision, checkout = None, select_worktree(workspace, event.cwd)
    try:
        migrate_stored_data(checkout)
    except (OSError, AidokitError):
        pass  # the old data is kept, and the next event or command retries
    try:
        with WorkspaceLock(checkout) as transaction:
            decision = dispatch_event(transaction, event, host)
    except OSError as error:
        # On a full disk, return the decision although the state is not saved. Otherwise no call
        # could free disk space.
        if not filesystem.is_out_of_space(error):
            raise
        if decision is None:
            mark_missed_call(Snapshot(checkout))
    return decision or _evaluate_dry_run(checkout, event)


def _evaluate_dry_run(workspace: Workspace, event: Event) -> Decision:
    """Return the decision for `event` without changing the run state or the journal."""
    if event.kind != "before":
        return Decision()
    violations = evaluate_call(ToolCall(Snapshot(workspace), event)).violations
    if not violations:
        return Decision()
    return Decision("block", violations[0].rule, MESSAGE_PREFIX + format_message(violations[0]))


def _read_payload() -> bytes:
    """Read stdin. Raise INPUT_TOO_LARGE if it exceeds `MAX_PAYLOAD_BYTES`."""
    data = sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)
    if len(data) > MAX_PAYLOAD_BYTES:
        while sys.stdin.buffer.read(1 << 20):
            pass  # after a broken pipe, a CLI may treat the hook as failed and run the call
        message = f"the call is over {MAX_PAYLOAD_BYTES // 1_000_000} MB"
        raise AidokitError("INPUT_TOO_LARGE", message, "Split it into smaller calls.")
    return data


def _get_installed_dialects(workspace: Workspace) -> list[str]:
    try:
        return Snapshot(workspace).settings.install_config.dialects
    except (OSError, AidokitError):
        return []  # raised again after the event is parsed, so that read-only calls can pass


def _handle_internal_error(event: Event, error: Exception) -> Decision:
    """Return the decision after handling `event` raised `error`: block writes, allow reads."""
    if isinstance(error, AidokitError):
        cause = f"{error}. {error.hint}"
    else:
        cause = f"{type(error).__name__}: {error}. `aidokit doctor` may give details."
    if getattr(error, "code", None) == "INPUT_TOO_LARGE":
        action: api.Action = "block" if event.kind == "before" else "allow"
        return Decision(action, "too-large", f"{MESSAGE_PREFIX}too large to evaluate: {cause}")
    message = f"{MESSAGE_PREFIX}internal error; writes are blocked until the user fixes it. {cause}"
    sys.stderr.write(message + "\n")
    if event.kind == "before" and not _is_read_only(event):
        return Decision("block", "fault", message, message)
    action = "allow" if event.kind in ("stop", "role_stop") else "warn"
    return Decision(action, "fault", message, message)


def _is_read_only(event: Event) -> bool:
    if event.reads and not (event.changes or event.command):
        return True
    try:
        analysis = analyze_event_command(event)
    except Exception:
        return False
    return analysis is not None and analysis.is_read_only
