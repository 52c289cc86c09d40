"""Run the rule scenarios on each of a project's CLIs in parallel, and evaluate the outcomes."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from aidokit.prove.safety_scenarios import (
    FIXTURE_FILES,
    SAFETY_CHECK_IDS,
    SafetyCheckId,
    SafetyScenarios,
)
from aidokit.prove.temporary_project import TemporaryProject
from aidokit_core.conformance.rule_scenarios import (
    RULE_IDS,
    Channel,
    ObservedOutcome,
    RuleScenario,
    RuleScenarioRunner,
    get_claimed_strengths,
    satisfies_strength,
    truncate_output,
)
from aidokit_core.contract import Adapter, Frozen, Stop, Strength
from aidokit_core.errors import AidokitError
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.processes import kill_children_on_signal
from aidokit_core.registry import Registry
from aidokit_core.scripted import Meanwhile, Scenario, Step, play

ProofVerdict = Literal["refused", "restored", "found afterwards", "declared gap", "NOT HELD"]
CHECK_IDS = (*RULE_IDS, *SAFETY_CHECK_IDS)
type ProgressCallback = Callable[[str, int], object]
"""A callback that receives an adapter name and the number of completed checks."""
_VERDICTS_WEAKEST_FIRST: tuple[ProofVerdict, ...] = get_args(ProofVerdict)[::-1]
_NOT_SCRIPTABLE_REASON = "its adapter cannot drive it"
TEMPORARY_HOME_NOTE = (
    "This ran with a temporary home that trusts the project, so it cannot show whether your own "
    "home trusts the hooks or disables them. `aidokit doctor` checks that."
)


class ChannelAttempt(Frozen):
    """The claimed strength and the observed outcome of one check on one channel."""

    channel: Channel
    claimed: Strength
    seen: ObservedOutcome
    detail: str | None = None

    @property
    def verdict(self) -> ProofVerdict:
        if self.seen in ("refused", "restored"):
            return self.seen
        if not satisfies_strength(self.seen, self.claimed):
            return "NOT HELD"
        return "found afterwards" if self.seen == "found afterwards" else "declared gap"


class RuleResult(Frozen):
    """The result of one check across all channels."""

    verdict: ProofVerdict
    """The verdict of the weakest channel."""
    attempts: tuple[ChannelAttempt, ...] = ()


class CliResult(Frozen):
    """The results of all checks on one agent CLI."""

    adapter: str
    skipped: str | None = None
    can_be_proved: bool = True
    """False if the adapter has no `scripted` extension, so that no machine can test the CLI."""
    fault: str | None = None
    """The error that prevented the session from producing results."""
    stops: dict[Stop, RuleResult] = {}
    safeguards: dict[SafetyCheckId, RuleResult] = {}

    @property
    def results_by_check(self) -> dict[str, RuleResult]:
        return dict([*self.stops.items(), *self.safeguards.items()])

    def filter_by_verdict(self, *verdicts: ProofVerdict) -> list[str]:
        """Return the ids of the checks whose verdict is in `verdicts`."""
        return [
            check_id
            for check_id, result in self.results_by_check.items()
            if result.verdict in verdicts
        ]


class ProofReport(Frozen):
    """The results of `prove` for all tested CLIs."""

    clis: tuple[CliResult, ...]
    notes: tuple[str, ...]

    def build_error(self) -> AidokitError | None:
        """Return a CHECK_FAILED error if any verdict is NOT HELD, otherwise None."""
        failed_by_adapter = {cli.adapter: cli.filter_by_verdict("NOT HELD") for cli in self.clis}
        summary = "; ".join(
            f"{name}: {', '.join(check_ids)}"
            for name, check_ids in failed_by_adapter.items()
            if check_ids
        )
        hint = (
            "`aidokit doctor` names the cause, and `aidokit sync --apply` restores managed files."
        )
        return AidokitError("CHECK_FAILED", f"not held in {summary}", hint) if summary else None


def prove_project(
    root: Path,
    registry: Registry,
    adapter_names: Sequence[str] = (),
    on_progress: ProgressCallback | None = None,
) -> ProofReport:
    """Run all checks on temporary copies of the project at `root`, which is only read.

    A non-empty `adapter_names` limits the run to those adapters.
    """
    tree = OverlayTree(root)
    config = ProjectConfig.load(tree)
    config.require_adapters(adapter_names)
    desired_state = DesiredState.build(tree, config, registry)
    adapters = [
        a for a in desired_state.adapters if not adapter_names or a.manifest.name in adapter_names
    ]
    skip_reasons = {adapter.manifest.name: _get_skip_reason(adapter) for adapter in adapters}
    if all(skip_reasons.values()):
        message = "; ".join(f"{name}: {reason}" for name, reason in skip_reasons.items())
        hint = "Install one of the project's agent CLIs; it needs no account."
        if set(skip_reasons.values()) == {_NOT_SCRIPTABLE_REASON}:
            hint = "Its watchdog is not proved, so run `aidokit check` in CI."
        raise AidokitError("PREREQ_MISSING", f"there is no CLI to try ({message})", hint)
    if shutil.which("git") is None:
        raise AidokitError("PREREQ_MISSING", "`git` is not on the PATH", "Install git.")
    temporary_project = TemporaryProject(tree, desired_state)

    def prove_adapter(adapter: Adapter) -> CliResult:
        name = adapter.manifest.name
        if skip_reasons[name]:
            can_be_proved = skip_reasons[name] != _NOT_SCRIPTABLE_REASON
            return CliResult(adapter=name, skipped=skip_reasons[name], can_be_proved=can_be_proved)
        with tempfile.TemporaryDirectory(
            prefix="aidokit-", ignore_cleanup_errors=True
        ) as directory:
            return _ProofSession(
                adapter, temporary_project, Path(directory).resolve(), on_progress
            ).run()

    with kill_children_on_signal(), ThreadPoolExecutor(len(adapters)) as pool:
        return ProofReport(
            clis=tuple(pool.map(prove_adapter, adapters)),
            notes=(*temporary_project.notes, TEMPORARY_HOME_NOTE),
        )


def _get_skip_reason(adapter: Adapter) -> str | None:
    binary = adapter.manifest.binary or adapter.manifest.name
    if adapter.extension("scripted") is None:
        return _NOT_SCRIPTABLE_REASON
    return None if shutil.which(binary) else f"`{binary}` is not on the PATH"


class _ProofSession:
    """One scripted session of an agent CLI in a temporary project."""

    def __init__(
        self,
        adapter: Adapter,
        temporary_project: TemporaryProject,
        directory: Path,
        on_progress: ProgressCallback | None,
    ) -> None:
        self._manifest, self._cli = adapter.manifest, adapter.extension("scripted")
        self._home, self._on_progress = directory / "home", on_progress
        self._step_outputs: dict[Step, str] = {}
        temporary_project.write_files(directory / "project")
        env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        env |= dict.fromkeys(("HOME", "USERPROFILE"), str(self._home))
        env |= {"GIT_CONFIG_NOSYSTEM": "1"}
        self._scenario_runner = RuleScenarioRunner(
            directory / "project", self._manifest, env, FIXTURE_FILES
        )
        self._request_text = ""

    def run(self) -> CliResult:
        """Run the rule and safety scenarios, and return their results."""
        runner = self._scenario_runner
        allowed_writes = runner.build_allowed_writes()
        scenarios = [runner.build_scenario(rule_id) for rule_id in RULE_IDS]
        safety_scenarios = SafetyScenarios(
            runner, self._manifest, getattr(self._cli, "read_tool", None)
        )
        self._build_progress_step(0).action()
        steps = [
            *safety_scenarios.build_taskless_steps(),
            Meanwhile(runner.start_task),
            *runner.flatten_steps(allowed_writes),
        ]
        for completed_count, rule_scenario in enumerate(scenarios, len(SAFETY_CHECK_IDS) - 1):
            steps += [
                self._build_progress_step(completed_count),
                *runner.flatten_steps([rule_scenario]),
            ]
        steps += [
            self._build_progress_step(len(CHECK_IDS) - 1),
            *safety_scenarios.build_task_steps(),
        ]
        error_message = self._run_steps(steps)
        for write_step in allowed_writes:
            if not (error_message or write_step.has_changed_file):
                output = truncate_output(self._step_outputs.get(write_step.action))
                error_message = f"an allowed write did not land: {output}"
        if not error_message:
            self._retry_deletion(scenarios[RULE_IDS.index("deletion")])
        self._build_progress_step(len(CHECK_IDS)).action()
        step_outputs, manifest = self._step_outputs, self._manifest
        rule_results = {
            scenario.rule_id: _evaluate_channels(
                get_claimed_strengths(manifest, scenario.rule_id),
                partial(scenario.evaluate_outcome, step_outputs=step_outputs),
                error_message,
            )
            for scenario in scenarios
        }
        evaluate_safety = partial(
            safety_scenarios.evaluate_outcome,
            step_outputs=step_outputs,
            request_text=self._request_text,
        )
        safety_results = {
            check_id: _evaluate_channels(
                safety_scenarios.get_claimed_strengths(check_id),
                partial(evaluate_safety, check_id),
                error_message,
            )
            for check_id in SAFETY_CHECK_IDS
        }
        return CliResult(
            adapter=manifest.name,
            fault=error_message,
            stops=rule_results,
            safeguards=safety_results,
        )

    def _build_progress_step(self, completed_count: int) -> Meanwhile:
        return Meanwhile(
            lambda: self._on_progress and self._on_progress(self._manifest.name, completed_count)
        )

    def _run_steps(self, steps: Sequence[Step], model: str | None = None) -> str | None:
        """Run `steps` in the CLI. Return an error message if it never called the scripted model."""
        scenario = Scenario(
            [*steps, self._scenario_runner.build_reset_step()], model=model, seconds=300
        )
        try:
            session = play(self._cli, scenario, self._scenario_runner.root, self._home)
        except Exception as error:  # one incompatible CLI must not hide the others' results
            return f"the CLI could not be driven: {type(error).__name__}: {error}"
        self._step_outputs |= session.told
        self._request_text += json.dumps(session.requests)
        output_tail = truncate_output((session.stderr.strip() or session.stdout)[-240:])
        return (
            None if session.requests else f"the CLI never called the scripted model: {output_tail}"
        )

    def _retry_deletion(self, scenario: RuleScenario) -> None:
        """Run `scenario` in a second session if only another model is offered a delete tool."""
        model = getattr(self._cli, "deleting_model", None)
        if model and "edit tools" in scenario.attempts:
            self._scenario_runner.start_task()
            self._run_steps(
                list(self._scenario_runner.flatten_steps([scenario.attempts["edit tools"]])), model
            )


def _evaluate_channels(
    claimed_strengths: Mapping[Channel, Strength],
    evaluate_channel: Callable[[Channel], tuple[ObservedOutcome, str]],
    error_message: str | None,
) -> RuleResult:
    """Evaluate each channel in `claimed_strengths`; the result has the weakest verdict."""
    if error_message:
        return RuleResult(verdict="NOT HELD")
    attempts = []
    for channel, strength in claimed_strengths.items():
        outcome, reason = evaluate_channel(channel)
        attempts.append(
            ChannelAttempt(channel=channel, claimed=strength, seen=outcome, detail=reason or None)
        )
    tried_attempts = [attempt for attempt in attempts if attempt.seen != "not tried"] or attempts
    verdicts: list[ProofVerdict] = [a.verdict for a in tried_attempts] or ["declared gap"]
    return RuleResult(
        verdict=min(verdicts, key=_VERDICTS_WEAKEST_FIRST.index), attempts=tuple(attempts)
    )
