"""A harness that installs an adapter in a temporary repository and simulates its CLI."""

import itertools
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from aidokit_core.conformance.rule_scenarios import (
    RuleScenario,
    RuleScenarioRunner,
    ScenarioStep,
    ToolAction,
)
from aidokit_core.contract import Adapter, SelectedMCP, Stop
from aidokit_core.install import apply
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.plan import plan_files
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.processes import run_group
from aidokit_core.registry import Registry
from aidokit_core.scripted import Delete, Meanwhile, Shell, Step, Write
from aidokit_core.scripted.probe import Answer, Moment, run_hook


class HookHarness:
    """Installs `adapter` under `directory` and sends events to its hook through its probe."""

    def __init__(self, adapter: Adapter, directory: Path, mcps: Sequence[SelectedMCP]) -> None:
        self._adapter, name = adapter, adapter.manifest.name
        self.root, self._home = directory / "a project", directory / "home"
        for subdirectory in (self.root, self._home / "tmp"):
            subdirectory.mkdir(parents=True)
        search_path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
        self._env = dict.fromkeys(("HOME", "USERPROFILE"), str(self._home))
        self._env |= {
            "PATH": search_path,
            "TMPDIR": str(self._home / "tmp"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._env |= {"SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
        self.step_outputs: dict[Step, str] = {}
        self.decisions: set[str] = set()
        self._scenarios: dict[Stop, RuleScenario] = {}
        self._call_counter = itertools.count(1)

        # The adapter's own commands are never run: they would start its CLI.
        tree = OverlayTree(self.root)
        config = ProjectConfig(project_name="scratch", adapters=(name,))
        registry = Registry({name: lambda: adapter}, {})
        desired_state = DesiredState.build(tree, config.replace_mcps(list(mcps)), registry)
        apply.execute_plan(plan_files(tree, desired_state.emit_files()))
        self.ctx = desired_state.ctx

    @cached_property
    def scenario_runner(self) -> RuleScenarioRunner:
        """The scenario runner for the temporary project, with its task started."""
        runner = RuleScenarioRunner(self.root, self._adapter.manifest, self._env)
        runner.start_task()
        return runner

    def build_event(self, kind: str, **fields: object) -> Moment:
        """Return an event of `kind` in the temporary project, with `fields` set."""
        return replace(Moment("before", self.root, self._home), kind=kind, **fields)  # type: ignore[arg-type]

    def send_event(self, event: Moment) -> Answer:
        """Run the hook for `event`, record its decision, and return its response."""
        probe = self._adapter.extension("probe")
        if probe is None:
            raise LookupError("the adapter has no `probe` extension with which to run its hook")
        response = run_hook(probe, event, self._env) or Answer("allow")
        self.decisions.add(response.action)
        return response

    def run_scenario(self, rule_id: Stop) -> RuleScenario:
        """Run the scenario for `rule_id` unless it has already run, and return it."""
        if rule_id not in self._scenarios:
            scenario = self.scenario_runner.build_scenario(rule_id)
            self.run_steps([scenario])
            self._scenarios[rule_id] = scenario
        return self._scenarios[rule_id]

    def run_steps(
        self, steps: Iterable[ScenarioStep | Meanwhile | RuleScenario], role: str | None = None
    ) -> None:
        """Run `steps` as `role`, and record the hook's messages in `step_outputs`."""
        for step in self.scenario_runner.flatten_steps(list(steps)):
            if isinstance(step, Meanwhile):
                step.action()
            elif isinstance(step, Write | Shell):
                self.step_outputs[step] = self._simulate_tool_call(step, role)

    def _simulate_tool_call(self, action: ToolAction, role: str | None) -> str:
        """Run `action` between its two hooks, unless it is denied, and return their messages."""
        before_event = self.build_event(
            "before", move=action, role=role, call_id=f"call-{next(self._call_counter)}"
        )
        response = self.send_event(before_event)
        if response.action in ("block", "require_approval"):
            return response.reason
        status, output = self._execute_action(before_event, action)
        after_response = self.send_event(
            replace(before_event, kind="after", exit_code=status, text=output)
        )
        return f"{response.reason}\n{after_response.reason}"

    def _execute_action(self, event: Moment, action: ToolAction) -> tuple[int, str]:
        """Execute `action` in the project, and return its exit status and output."""
        if isinstance(action, Delete):
            call = self._adapter.extension("probe").call(event)
            if action.content.strip() not in str(call and call.payload):
                (self.root / action.path).unlink()
                return 0, ""
        if isinstance(action, Write):
            (self.root / action.path).write_bytes(action.content.encode())
            return 0, ""
        argv = [shutil.which("sh") or "/bin/sh", "-c", action.command]
        result = run_group(argv, self.root, self._env, seconds=60)
        return (
            1 if result.exit_status is None else result.exit_status,
            result.stdout + result.stderr,
        )
