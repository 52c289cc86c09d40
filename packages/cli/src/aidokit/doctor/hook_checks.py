"""Check the hook, the rules file and the adapter of each agent CLI."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from aidokit.doctor.check_runner import ASSUMES_DEFAULTS, SYNC_HINT
from aidokit.doctor.project_loader import LazyProject
from aidokit_core.adapter import Finding
from aidokit_core.contract import Adapter
from aidokit_core.install.config_loader import load_json
from aidokit_core.merge import blocks
from aidokit_core.merge.text import encode_text
from aidokit_core.scripted.probe import Moment, run_hook
from aidokit_core.scripted.scenario import Shell, Write
from aidokit_core.scripted.shells import ShellNotFoundError
from aidokit_core.static_checks.snapshot import SNAPSHOT_PATH, run_static_checks
from aidokit_watchdog.api import DRY_RUN_SESSION
from aidokit_watchdog.service import format_timestamp, format_truncated_list, hosts

_PROTECTED_PROBE_PATH = ".aido/doctor-rehearsal.txt"
_RECENT_SECONDS = 7 * 24 * 3600


def check_hook_response(project: LazyProject, adapter: Adapter) -> Finding:
    """Check that the hook blocks a forbidden write and allows a harmless command.

    Neither is executed.
    """
    probe = adapter.extension("probe")
    if probe is None:
        hint = "Try it with `aidokit prove`, and run `aidokit check` in CI."
        return Finding("warn", "this adapter has no probe for its hook", hint)
    with tempfile.TemporaryDirectory() as temporary_directory:
        actions = Write(_PROTECTED_PROBE_PATH), Shell("pwd")
        moments = [
            Moment("before", project.root, Path(temporary_directory), m, DRY_RUN_SESSION)
            for m in actions
        ]
        try:
            write_response, read_response = (
                run_hook(probe, moment, os.environ) for moment in moments
            )
        except ShellNotFoundError as error:
            return Finding("fail", str(error), "Install that shell, and put it on the PATH.")
    if write_response is None or read_response is None:
        hint = "Run `aidokit sync --apply`. If you edited aidokit's entry, delete it first."
        return Finding(
            "fail",
            f"no aidokit hook is registered for {'commands' if write_response else 'edits'}",
            hint,
        )
    if write_response.action != "block":
        return Finding("fail", "the hook lets an agent write to .aido/", SYNC_HINT)
    # A hook that cannot start also refuses. Only a real refusal names the file.
    if _PROTECTED_PROBE_PATH not in write_response.reason:
        hint = "Fix the findings above. If there are none, run `aidokit sync --apply`."
        return Finding(
            "fail",
            f"the hook starts, but fails before it evaluates: {write_response.reason.strip()}",
            hint,
        )
    if read_response.action != "allow":
        hint = "`aidokit explain pwd` names the rule."
        return Finding(
            "fail", f"the hook blocks a read-only command: {read_response.reason.strip()}", hint
        )
    if not adapter.manifest.proved:
        message = "not proved: it follows the vendor's source, but has never run in the real CLI"
        return Finding("warn", message, "Run `aidokit check` in CI as well.")
    return Finding("pass", "it refused a write to .aido/, and let a read-only command pass")


def has_current_hook(project: LazyProject, adapter: Adapter) -> bool:
    """Return False only if the probe of `adapter` finds no hook entry of this release."""
    probe = adapter.extension("probe")
    with tempfile.TemporaryDirectory() as temporary_directory:
        moment = Moment(
            "before",
            project.root,
            Path(temporary_directory),
            Write(_PROTECTED_PROBE_PATH),
            DRY_RUN_SESSION,
        )
        try:
            return probe is None or probe.call(moment) is not None
        except Exception:  # `check_hook_response` reports it
            return True


def check_hook_invoked(project: LazyProject, adapter: Adapter) -> Finding:
    """Check that the CLI of `adapter` has run the hook in this checkout."""
    manifest = adapter.manifest
    timestamp = project.snapshot.state.last_hook_times.get(manifest.name)
    if timestamp is None:
        program = manifest.start_command
        hint = f"Start `{program}` here, have it run a command, and check again."
        return Finding("warn", "not yet in this checkout", hint)
    return Finding("pass", f"last at {format_timestamp(timestamp)}")


def check_rules_loaded(project: LazyProject, adapter: Adapter) -> Finding:
    """Check that the rules are in the file that the CLI currently loads, within its size limit."""
    if project.ctx.local and adapter.manifest.name not in project.ctx.rules_paths:
        hint = "Share it with `aidokit init`."
        return Finding("warn", "a private setup cannot add to its rules file", hint)
    rules_file, sources = (
        adapter.emit_agent_rules_file(project.desired_state.ctx),
        adapter.manifest.rules_files,
    )
    text = project.tree.read_text(rules_file.path)
    block = blocks.find_block(text or "", rules_file.path)
    if text is None or (block is None and rules_file.kind == "block"):
        for source in sources:
            shadowing_paths = [
                path for path in source.hidden_by if project.tree.read_text(path) is not None
            ]
            if shadowing_paths and blocks.find_block(
                project.tree.read_text(source.path) or "", source.path
            ):
                return Finding(
                    "warn",
                    f"{shadowing_paths[0]} hides aidokit's rules in {source.path}",
                    SYNC_HINT,
                )
        hint = "Run `aidokit sync --apply --restore`."
        return Finding("warn", f"aidokit's rules are not in {rules_file.path}", hint)
    end_offset = len(encode_text(text)) - len(encode_text(block.text_after if block else ""))
    max_bytes = next(
        (source.max_bytes for source in sources if source.path == rules_file.path), None
    )
    if max_bytes is not None and end_offset > max_bytes:
        message = (
            f"aidokit's rules end at byte {end_offset:,} of {rules_file.path}, "
            f"and the CLI reads {max_bytes:,}"
        )
        hint = "Shorten that file, or move aidokit's block up in it."
        return Finding("warn", message, hint, code=ASSUMES_DEFAULTS)
    return Finding("pass", f"in {rules_file.path}")


class _ConformanceSnapshot(BaseModel):
    """The conformance results recorded at install time, by adapter name."""

    adapters: dict[str, dict[str, Any]]


def check_adapter_conformance(project: LazyProject, adapter: Adapter) -> Finding:
    """Check that `adapter` passes the static conformance checks with its install-time results."""
    name = adapter.manifest.name
    report = run_static_checks(adapter)
    if report.failures:
        failed_ids = format_truncated_list([result.id for result in report.failures])
        hint = f"`aidokit conformance {name}` says more. Upgrade or reinstall the adapter."
        return Finding("fail", f"it fails {failed_ids}", hint)
    text = project.tree.read_text(SNAPSHOT_PATH)
    install_report = text and load_json(_ConformanceSnapshot, text, SNAPSHOT_PATH).adapters.get(
        name
    )
    if not install_report:
        return Finding("warn", f"{SNAPSHOT_PATH} has no report from its install", SYNC_HINT)
    previous = {"level": install_report.get("level"), **install_report.get("results", {})}
    current = {"level": report.level, **{result.id: result.status for result in report.results}}
    differences = [
        f"{key} was {previous.get(key, 'absent')} and is {current.get(key, 'absent')}"
        for key in {**previous, **current}
        if previous.get(key) != current.get(key)
    ]
    if differences:
        return Finding(
            "warn", f"since its install, {format_truncated_list(differences)}", SYNC_HINT
        )
    return Finding("pass", f"{len(report.results)} quick checks at the {report.level} level")


def check_other_agents(project: LazyProject) -> Finding:
    """Report the agent CLIs without an installed adapter that ran a hook in the last week."""
    installed_names, last_hook_times = (
        list(project.adapter_names),
        project.snapshot.state.last_hook_times,
    )
    recent_hosts = [
        name
        for name, timestamp in last_hook_times.items()
        if time.time() - timestamp < _RECENT_SECONDS
    ]
    hint = "Run `aidokit check` before you merge its work."
    if hosts.UNKNOWN_HOST in recent_hosts:
        time_text = format_timestamp(last_hook_times[hosts.UNKNOWN_HOST])
        message = f"at {time_text} an unknown agent CLI ran the hook, and was not guarded"
        return Finding("warn", message, hint)
    foreign_hosts = [
        name
        for name in recent_hosts
        if name not in installed_names and hosts.select_adapter(name, installed_names)
    ]
    lines = [
        f"{name} is {'not proved, and judged' if name in hosts.UNVERIFIED_HOSTS else 'guarded'} "
        f"through the {hosts.select_adapter(name, installed_names)} hook"
        for name in foreign_hosts
    ]
    if set(foreign_hosts) & set(hosts.UNVERIFIED_HOSTS):
        return Finding("warn", "; ".join(lines), hint)
    return Finding("pass", "; ".join(lines) or "none in the last week")
