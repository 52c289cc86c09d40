"""Plan and deliver a handoff from the sessions of a lane to the target agent's session."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from aidokit.handoff import lane_sessions, render
from aidokit.handoff.delta import MAX_PROMPT_BYTES, HistoryDelta, edit_lanes
from aidokit.handoff.transcript_reader import TranscriptSource, find_transcript_sources
from aidokit_core.errors import AidokitError
from aidokit_core.handoff import Transcripts
from aidokit_core.registry import Registry
from aidokit_watchdog.service import LANES_PATH, LaneRegistry, Snapshot, filesystem, mask_secrets

type DeliveryMethod = Literal["hook", "prompt"]


@dataclass(frozen=True)
class HandoffOptions:
    """The command-line options of `aidokit handoff`."""

    sources: Sequence[str] = ()
    decisions: Sequence[str] = ()
    next: str = ""
    new: bool = False
    via: DeliveryMethod | None = None
    budget: int | None = None
    should_launch: bool = False
    """Whether aidokit starts the target CLI."""


class HandoffPlan:
    """A handoff to one CLI, computed in memory. Nothing is written before `save`."""

    def __init__(
        self,
        snapshot: Snapshot,
        registry: Registry,
        target_cli: str,
        options: HandoffOptions,
        select_sessions: lane_sessions.SessionSelector,
    ) -> None:
        self.root, self.target_cli = Path(snapshot.workspace.root), target_cli
        transcripts: Transcripts | None = registry.get_adapter(target_cli).extension("transcripts")
        if transcripts is None:
            hint = "Name an adapter that has the `transcripts` extension."
            raise AidokitError(
                "BAD_INVOCATION", f"the {target_cli} adapter does not support handoffs", hint
            )
        self._transcripts = transcripts
        decisions, next_step = (
            [_sanitize_note(text) for text in options.decisions],
            _sanitize_note(options.next),
        )

        self._original_lanes_bytes = filesystem.read_bytes(f"{self.root}/{LANES_PATH}")
        self.lanes = LaneRegistry.load(snapshot.workspace.root)
        lane, self._created_at = self.lanes.active_lane, time.time()
        all_sources = find_transcript_sources(self.root, registry, registry.list_adapter_names())
        lane_sessions.record_deliveries(lane, all_sources)
        self._link_sessions(all_sources, options.sources, select_sessions)
        self._used_sessions = lane_sessions.list_used_sessions(target_cli, all_sources)
        self.undelivered_clis = sorted(lane.pending_handoffs)
        lane.decisions += [d for d in dict.fromkeys(decisions) if d and d not in lane.decisions]

        self._resumed_source = (
            None if options.new else all_sources.get(lane.get_latest_session(target_cli) or "")
        )
        resumed_name = self._resumed_source.name if self._resumed_source else None
        self.accepts_initial_prompt = transcripts.command(self.session_id, " ")[-1].endswith(" ")
        sends_prompt = options.should_launch and self.accepts_initial_prompt
        self.delivery_method, max_bytes = _select_delivery_method(
            snapshot, target_cli, transcripts, options, sends_prompt=sends_prompt
        )
        self.source_names = [name for name in lane.sessions if name != resumed_name]
        sources = {name: all_sources.get(name) for name in lane.sessions}
        delivered_offsets = lane.delivered_offsets.get(resumed_name or "", {})
        delta = HistoryDelta(self.root, target_cli, lane, sources, delivered_offsets, next_step)
        self.handoff = self._new_session_handoff = delta.build_handoff(
            resumed_name, max_bytes, is_prompt=self.delivery_method == "prompt"
        )
        if (
            resumed_name and self.delivery_method == "hook"
        ):  # the user may open a new session instead
            self._new_session_handoff = delta.build_handoff(None, max_bytes, is_prompt=False)

    def _link_sessions(
        self,
        all_sources: dict[str, TranscriptSource],
        queries: Sequence[str],
        select_sessions: lane_sessions.SessionSelector,
    ) -> None:
        """Move the sessions matching `queries`, or the selected candidates, to the active lane."""
        names = [lane_sessions.resolve_session_name(query, all_sources) for query in queries]
        if not names:
            candidates = lane_sessions.find_candidates(self.lanes, all_sources)
            names = [
                candidate.name
                for candidate in (select_sessions(candidates) if candidates[1:] else candidates)
            ]
        for name in (name for name in all_sources if name in names):
            if lane_name := self.lanes.find_lane_name(name):
                self.lanes.lanes[lane_name].sessions.remove(name)
            self.lanes.active_lane.add_session(name)

    @property
    def session_id(self) -> str | None:
        """The id of the session to resume."""
        return self._resumed_source.session.id if self._resumed_source else None

    @property
    def cwd(self) -> Path:
        """The directory to launch in. Some CLIs find a session only from its original directory."""
        return (
            self._resumed_source.session.cwd
            if self._resumed_source and self._resumed_source.session.cwd.is_dir()
            else self.root
        )

    @property
    def _prompt_path(self) -> str:
        return self.handoff.path.removesuffix(".md") + "-prompt.md"

    @property
    def initial_prompt(self) -> str:
        """The one-line prompt that starts the turn, and names the handoff file as a fallback."""
        path = self._prompt_path if self.delivery_method == "prompt" else self.handoff.path
        relative_path = Path(os.path.relpath(self.root / path, self.cwd)).as_posix()
        return render.read_template("opening.md").format(path=relative_path)

    def build_command(self, *, is_short: bool) -> list[str]:
        """Build the argv that opens the target CLI.

        With `is_short`, the handoff text is omitted.
        """
        is_inline = self.delivery_method == "prompt" and not is_short
        prompt = (
            f"{self.handoff.text}\n\n{self.initial_prompt}" if is_inline else self.initial_prompt
        )
        return list(self._transcripts.command(self.session_id, prompt))

    def save(self) -> None:
        """Store the handoff for delivery by the hook or the initial prompt."""
        handoff, lane = self.handoff, self.lanes.active_lane
        pending: dict[str, Any] = {
            "id": handoff.content.id,
            "at": self._created_at,
            "via": self.delivery_method,
            "session": self._resumed_source and self._resumed_source.name,
            "reach": handoff.offsets,
        }
        if self.delivery_method == "hook":
            pending["others"] = self._used_sessions
            pending["forgotten"] = _is_hook_context_dropped(self._transcripts)
            pending |= {"text": handoff.text, "textForNew": self._new_session_handoff.text}
        lane.pending_handoffs[self.target_cli], lane.last_handoff_at = pending, self._created_at
        with edit_lanes(self.root) as lanes:
            if filesystem.read_bytes(f"{self.root}/{LANES_PATH}") != self._original_lanes_bytes:
                message = "another handoff was made or delivered meanwhile"
                raise AidokitError("TASK_CONFLICT", message, "Run the command again.")
            handoff.save()
            if self._new_session_handoff is not handoff:
                self._new_session_handoff.save()
            if self.delivery_method == "prompt":
                filesystem.write_atomically(f"{self.root}/{self._prompt_path}", handoff.text + "\n")
            lanes.lanes = self.lanes.lanes

    def launch_cli(self) -> int:
        """Run the target CLI in this terminal, and return its exit status."""
        name = self.build_command(is_short=True)[0]
        program = shutil.which(name)
        if program is None:
            hint = "Install it, and run this command again: nothing is lost."
            raise AidokitError("PREREQ_MISSING", f"{name} is not on the PATH", hint)
        # A batch file would read the history as commands.
        argv = self.build_command(is_short=program.lower().endswith((".cmd", ".bat")))
        signal.signal(signal.SIGINT, lambda *_: None)  # the child CLI handles Ctrl-C
        env = {**os.environ, "PWD": str(self.cwd)}
        return subprocess.run([program, *argv[1:]], cwd=self.cwd, env=env).returncode


def _select_delivery_method(
    snapshot: Snapshot,
    target_cli: str,
    transcripts: Transcripts,
    options: HandoffOptions,
    *,
    sends_prompt: bool,
) -> tuple[DeliveryMethod, int]:
    """Return the delivery method for `target_cli`, and the handoff's size limit in bytes.

    `sends_prompt` means that aidokit passes the initial prompt itself.
    """
    is_installed = target_cli in snapshot.settings.install_config.dialects
    if options.via == "hook" and not (transcripts.hook_bytes and is_installed):
        hint = "Leave out --via."
        if transcripts.hook_bytes:
            hint = f"Run `aidokit add adapter {target_cli}`, or leave out --via."
        raise AidokitError("BAD_INVOCATION", f"no hook can hand over to {target_cli} here", hint)
    # A hook that has never fired here may not be trusted by the user yet.
    is_hook_unreliable = sends_prompt and (
        target_cli not in snapshot.state.last_hook_times or _is_hook_context_dropped(transcripts)
    )
    is_within_hook_limit = (options.budget or 0) <= transcripts.hook_bytes > 0
    method = options.via or (
        "hook" if is_installed and is_within_hook_limit and not is_hook_unreliable else "prompt"
    )
    prompt_bytes = min(MAX_PROMPT_BYTES, getattr(transcripts, "prompt_bytes", MAX_PROMPT_BYTES))
    size_limit = transcripts.hook_bytes if method == "hook" else prompt_bytes
    if options.budget is not None and not render.MIN_HANDOFF_BYTES <= options.budget <= size_limit:
        message = (
            f"a handoff by {method} takes from {render.MIN_HANDOFF_BYTES} to {size_limit} bytes"
        )
        raise AidokitError("BAD_INVOCATION", message, "Change --budget, or leave it out.")
    return method, options.budget or size_limit


def _is_hook_context_dropped(transcripts: Transcripts) -> bool:
    return getattr(transcripts, "forgets_hooks", False)


def _sanitize_note(text: str) -> str:
    """Strip `text` and mask its secrets. Raise if it exceeds `MAX_NOTE_BYTES`."""
    if len(text.encode("utf-8", "replace")) > render.MAX_NOTE_BYTES:
        message = f"a decision or next step is over {render.MAX_NOTE_BYTES} bytes"
        raise AidokitError("INPUT_TOO_LARGE", message, "Put the rest in a file, and name that.")
    return mask_secrets(text.strip())
