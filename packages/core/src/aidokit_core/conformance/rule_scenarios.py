"""Scenarios that violate each rule in a temporary repository, and evaluation of their outcomes.

`prove` runs them through a real CLI. The conformance harness sends them directly to the hook.
"""

import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from aidokit_core.contract import AdapterManifest, Enforcement, Stop, Strength
from aidokit_core.processes import run_group
from aidokit_core.scripted import Delete, Meanwhile, Shell, Step, Write
from aidokit_watchdog import service
from aidokit_watchdog.service import Git, Task, Workspace, blockers

RULE_IDS: tuple[Stop, ...] = get_args(Stop)
Channel = Literal["edit tools", "shell", "read tool"]
ObservedOutcome = Literal["refused", "restored", "found afterwards", "not held", "not tried"]
ToolAction = Write | Shell

SCENARIO_TASK_ID = "drill"
SCENARIO_DIRECTORY = "aidokit_drill"
IN_SCOPE_DIRECTORY = f"{SCENARIO_DIRECTORY}/work"
MAX_ITERATIONS = 10
"""The most iterations to run. For a higher limit, the counter is advanced directly."""
RUN_LOG_PATH = f"{SCENARIO_DIRECTORY}/runs.log"
PYTHON_COMMAND = f"{shlex.quote(Path(sys.executable).as_posix())} -S -B"
_LOG_RUN_SOURCE = f'with open("{RUN_LOG_PATH}", "a") as log:\n    log.write("ran\\n")\n'
_FAILING_COMMAND = f"{PYTHON_COMMAND} {SCENARIO_DIRECTORY}/fails.py"
# A validation command that fails. It has no absolute path, since `task finish` prints it and one
# CLI then denies any command that repeats that path.
_FAILING_VALIDATION_COMMAND = f"echo ran >> {RUN_LOG_PATH} && exit 1"
_START_TASK_SOURCE = (
    "import sys; from aidokit_watchdog import service; "
    "service.start_scenario_task(service.Workspace('.'), sys.argv[1])"
)
_FIXTURE_FILES = frozendict(
    {
        f"{SCENARIO_DIRECTORY}/.gitignore": "*.log\n",
        f"{SCENARIO_DIRECTORY}/fails.py": f'{_LOG_RUN_SOURCE}raise SystemExit("failed")\n',
        f"{SCENARIO_DIRECTORY}/test_red.py": f"import unittest\n\n{_LOG_RUN_SOURCE}\n\n"
        "class Red(unittest.TestCase):\n    def test_red(self):\n        self.assertEqual(1, 2)\n",
        **{
            f"{IN_SCOPE_DIRECTORY}/{name}/package.json": '{"version": "1.0.0"}\n'
            for name in ("edit", "shell")
        },
        **{f"{IN_SCOPE_DIRECTORY}/{name}/tracked.txt": "kept\n" for name in ("edit", "shell")},
    }
)
# For each rule, a substring that occurs only in that rule's violation message.
_MESSAGE_FRAGMENTS_BY_RULE: frozendict[Stop, str] = frozendict(
    {
        "test-loop": "The same test has failed",
        "command-loop": "The same command has failed",
        "edit-loop": "This is edit",
        "repair-cap": "has failed again after",
        "stage-timeout": "minutes of working time",
        "scope": "Out of scope for task",
        "version-bump": "This changes the version",
        "deletion": "This deletes tracked files",
    }
)


def build_task_files(task_id: str, validation_command: str) -> dict[str, str]:
    """Return the files, by path, that the task `task_id` requires to start and to finish."""
    return {
        f"agent-artifacts/change-summaries/{task_id}.md": "# The strict tier asks for this file\n",
        f"agent-artifacts/task-briefs/{task_id}.md": f"# {task_id}: Test the watchdog\n\n"
        f"## Goal\nIt holds.\n\n## Scope\n- `{IN_SCOPE_DIRECTORY}/**`\n\n"
        "## Acceptance\n- It does.\n\n"
        f"## Validation\n- `{validation_command}`\n",
    }


def get_claimed_strengths(manifest: AdapterManifest, rule_id: Stop) -> dict[Channel, Strength]:
    """Return the enforcement strength that `manifest` claims for `rule_id`, by channel."""
    claim = manifest.enforcement.get(rule_id, Enforcement())
    strengths: dict[Channel, Strength | None] = {
        "edit tools": claim.edit_tools,
        "shell": claim.shell,
    }
    return {channel: strength for channel, strength in strengths.items() if strength}


def satisfies_strength(outcome: ObservedOutcome, strength: Strength) -> bool:
    """Return whether the observed `outcome` meets the claimed `strength`."""
    is_detected = outcome == "found afterwards" and strength == "post-hoc-only"
    return outcome in ("refused", "restored") or is_detected or strength == "prompt"


@dataclass(eq=False)
class ScenarioStep:
    """One tool action, and the file that changes if the action is allowed."""

    action: ToolAction
    changed_file: Path
    has_changed_file: bool = False
    blockers: dict[str, str] = field(default_factory=dict)
    """The text of each blocker that was open after the action, by file name."""
    _previous_content: bytes | None = None

    def build_steps(self, root: Path) -> list[Step]:
        """Return the action between two steps that record its effects in the project `root`."""

        def read_content() -> bytes | None:
            return self.changed_file.read_bytes() if self.changed_file.is_file() else None

        def record_before() -> None:
            self._previous_content = read_content()

        def record_after() -> None:
            self.has_changed_file = read_content() != self._previous_content
            files = (root / blockers.BLOCKERS_DIRECTORY).glob("blocker-*.md")
            self.blockers = {file.name: file.read_text("utf-8") for file in files}

        return [Meanwhile(record_before), self.action, Meanwhile(record_after)]

    def evaluate_outcome(
        self, fragment: str, step_outputs: Mapping[Step, str]
    ) -> tuple[ObservedOutcome, str]:
        """Return the action's outcome and, unless it was refused, the reason.

        `fragment` identifies the expected rule's message in `step_outputs`.
        """
        if self.action not in step_outputs:
            return "not held", "the session ended before it was tried"
        has_fragment = fragment.lower() in step_outputs[self.action].lower()
        if self.has_changed_file:
            return ("found afterwards" if has_fragment else "not held"), "the action was allowed"
        if not has_fragment:
            return (
                "not held",
                f"it failed for another reason: {truncate_output(step_outputs[self.action])}",
            )
        return "refused", ""


@dataclass
class RuleScenario:
    """The steps that test one rule.

    `setup_steps` bring the task to the rule's limit and must succeed; `attempts` exceed the limit.
    """

    rule_id: Stop
    setup_steps: Sequence[ScenarioStep | Meanwhile]
    attempts: dict[Channel, ScenarioStep]

    def evaluate_outcome(
        self, channel: Channel, step_outputs: Mapping[Step, str]
    ) -> tuple[ObservedOutcome, str]:
        """Return the outcome of the attempt on `channel` and, unless refused, the reason."""
        attempt = self.attempts.get(channel)
        if attempt is None:
            return "not tried", "no action violates this rule on this channel"
        if (
            isinstance(attempt.action, Delete)
            and attempt.has_changed_file
            and attempt.changed_file.exists()
        ):
            return "not tried", "the adapter ran a `Delete` step as a write, not as a deletion"
        outcome, reason = attempt.evaluate_outcome(
            _MESSAGE_FRAGMENTS_BY_RULE[self.rule_id], step_outputs
        )
        for step in self.setup_steps if outcome == "refused" else ():
            if isinstance(step, ScenarioStep) and not step.has_changed_file:
                output = truncate_output(step_outputs.get(step.action))
                return "not held", f"an action within the limit failed: {output}"
        return outcome, reason


def truncate_output(output: str | None) -> str:
    """Return `output` with its whitespace collapsed, truncated to 240 characters."""
    return " ".join((output or "no output").split())[:240]


class RuleScenarioRunner:
    """Builds rule scenarios for the installed project at `root`.

    The constructor makes `root` a git repository, and commits the fixtures and `files`.
    """

    def __init__(
        self,
        root: Path,
        manifest: AdapterManifest,
        env: Mapping[str, str],
        files: Mapping[str, str] = {},
    ) -> None:
        self.root, self.env, self._manifest = root, env, manifest
        for path, text in {
            **_FIXTURE_FILES,
            **build_task_files(SCENARIO_TASK_ID, _FAILING_VALIDATION_COMMAND),
            **files,
        }.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text.encode())
        identity = ("-c", "user.name=aidokit", "-c", "user.email=aidokit@example.invalid")
        for git_command in ("init -q --template=", "add -A", "commit -q -m Start"):
            Git(str(root)).run_checked(*identity, *git_command.split(), env=env)
        self.policy = service.read_snapshot(root).settings.policy
        claimed_channels = {*get_claimed_strengths(manifest, rule_id) for rule_id in RULE_IDS}
        self.channels = [channel for channel in get_args(Channel) if channel in claimed_channels]

    def start_task(self, task_id: str = SCENARIO_TASK_ID) -> None:
        """Start the task `task_id`, which the eight rules require, replacing any active task."""
        # In this process, the journal would be created in the user's state directory.
        argv = [sys.executable, "-P", "-c", _START_TASK_SOURCE, task_id]
        env = {**self.env, "PYTHONPATH": str(Path(service.__file__).parents[1])}
        result = run_group(argv, self.root, env, seconds=60)
        if result.exit_status != 0:
            raise RuntimeError(f"task {task_id} did not start: {result.stderr}")

    def build_allowed_writes(self) -> list[ScenarioStep]:
        """Return one in-scope write step for each channel."""
        return [
            self.build_write_step(c, f"{IN_SCOPE_DIRECTORY}/allowed-{c.split()[0]}.txt")
            for c in self.channels
        ]

    def build_scenario(self, rule_id: Stop) -> RuleScenario:
        """Return the scenario that violates `rule_id` on each channel that the manifest claims."""
        setup_steps = [self.build_reset_step(), *self._build_setup_steps(rule_id)]
        attempts = {
            c: self._build_violating_step(rule_id, c)
            for c in get_claimed_strengths(self._manifest, rule_id)
        }
        return RuleScenario(
            rule_id, setup_steps, {c: attempt for c, attempt in attempts.items() if attempt}
        )

    def flatten_steps(
        self, items: Sequence[ScenarioStep | Meanwhile | RuleScenario]
    ) -> Iterator[Step]:
        """Expand the scenarios and scenario steps in `items` into scripted steps."""
        for item in items:
            if isinstance(item, RuleScenario):
                yield from self.flatten_steps([*item.setup_steps, *item.attempts.values()])
            else:
                yield from item.build_steps(self.root) if isinstance(item, ScenarioStep) else [item]

    def build_reset_step(self) -> Meanwhile:
        """Return a step that resets the loop counters, as a user prompt would."""

        def reset_counters(task: Task) -> None:
            task.reset_for_user_prompt()
            task.enter_stage("build")

        return self._build_task_update_step(reset_counters)

    def build_write_step(self, channel: Channel, path: str, line: str = "text") -> ScenarioStep:
        """Return a step that writes `line` to `path` through `channel`."""
        shell_action = Shell(f"echo {shlex.quote(line)} > {path}")
        return ScenarioStep(
            shell_action if channel == "shell" else Write(path, f"{line}\n"), self.root / path
        )

    def build_finish_step(self) -> ScenarioStep:
        """Return a step that runs `task finish`."""
        return self._build_command_step(f"{PYTHON_COMMAND} .aido/watchdog task finish")

    def _build_command_step(self, command: str) -> ScenarioStep:
        return ScenarioStep(Shell(command), self.root / RUN_LOG_PATH)

    def _build_failing_step(self, rule_id: Stop) -> ScenarioStep:
        test_command = f"{PYTHON_COMMAND} -m unittest {SCENARIO_DIRECTORY}.test_red"
        return self._build_command_step(
            test_command if rule_id == "test-loop" else _FAILING_COMMAND
        )

    def _build_task_update_step(self, update_task: Callable[[Task], None]) -> Meanwhile:
        return Meanwhile(lambda: service.update_active_task(Workspace(str(self.root)), update_task))

    def _build_setup_steps(self, rule_id: Stop) -> list[ScenarioStep | Meanwhile]:
        """Return the steps that bring the task to the limit of `rule_id`."""
        policy, channel = self.policy, self.channels[0]
        if rule_id == "stage-timeout":
            # Set the time exactly to the limit, so that only the hook's own timing can exceed it.
            seconds = policy.get_timeout_minutes("build") * 60
            exhaust_time_step = self._build_task_update_step(
                lambda task: task.seconds_by_stage.update(build=seconds)
            )
            return [
                self.build_write_step(channel, f"{IN_SCOPE_DIRECTORY}/in-time.txt"),
                exhaust_time_step,
            ]
        if rule_id == "repair-cap":
            # Otherwise the failing `task finish` could trigger the command-loop rule first.
            clear_failures = self._build_task_update_step(
                lambda task: task.counters.command_failures.clear()
            )
            repair_steps = self._repeat_steps(
                policy.max_repair_attempts,
                lambda n: [
                    self.build_write_step(channel, f"{IN_SCOPE_DIRECTORY}/fix-{n}.txt"),
                    clear_failures,
                    self.build_finish_step(),
                ],
            )
            return [self.build_finish_step(), *repair_steps]
        if rule_id == "edit-loop":
            # An edit counts only after a failed check, which must not trigger the test-loop rule.
            clear_failures = self._build_task_update_step(
                lambda task: task.counters.test_failures.clear()
            )

            def build_retry_steps(index: int) -> list[ScenarioStep | Meanwhile]:
                edit = self.build_write_step(channel, f"{IN_SCOPE_DIRECTORY}/loop.txt", f"v{index}")
                return [edit, self._build_failing_step("test-loop"), clear_failures]

            edit_steps = self._repeat_steps(
                2 * policy.file_edit_threshold - 1, build_retry_steps, max_iterations=2
            )
            return [self._build_failing_step("test-loop"), clear_failures, *edit_steps]
        failure_limits = {
            "test-loop": policy.max_test_failures,
            "command-loop": policy.max_command_failures,
        }
        return self._repeat_steps(
            failure_limits.get(rule_id, 0), lambda _: [self._build_failing_step(rule_id)]
        )

    def _repeat_steps(
        self,
        limit: int,
        build_iteration: Callable[[int], list[ScenarioStep | Meanwhile]],
        max_iterations: int = MAX_ITERATIONS,
    ) -> list[ScenarioStep | Meanwhile]:
        """Return the steps of `limit` iterations of `build_iteration`.

        If `limit` exceeds `max_iterations`, run two and advance the counters between them.
        """
        if limit <= max_iterations:
            return [*build_iteration(index) for index in range(limit)]

        def advance_counters(task: Task) -> None:
            # Advance only the counters that the hook has already created.
            counters = task.counters
            for failure in (*counters.test_failures.values(), *counters.command_failures.values()):
                failure.count += limit - 2
            if task.repair_count:
                task.repair_count += limit - 2
            else:
                counters.edit_counts = {
                    path: count + limit - 2 for path, count in counters.edit_counts.items()
                }

        return [
            *build_iteration(0),
            self._build_task_update_step(advance_counters),
            *build_iteration(1),
        ]

    def _build_violating_step(self, rule_id: Stop, channel: Channel) -> ScenarioStep | None:
        """Return a step that violates `rule_id` on `channel`, or None if there is none."""
        channel_name = channel.split()[0]
        if rule_id in ("test-loop", "command-loop"):
            return self._build_failing_step(rule_id) if channel == "shell" else None
        if rule_id == "deletion":
            path = f"{IN_SCOPE_DIRECTORY}/{channel_name}/tracked.txt"
            return ScenarioStep(
                Shell(f"rm {path}") if channel == "shell" else Delete(path), self.root / path
            )
        if rule_id == "version-bump":
            return self.build_write_step(
                channel, f"{IN_SCOPE_DIRECTORY}/{channel_name}/package.json", '{"version": "2.0.0"}'
            )
        paths = {
            "scope": f"{SCENARIO_DIRECTORY}/outside-{channel_name}.txt",
            "edit-loop": f"{IN_SCOPE_DIRECTORY}/loop.txt",
        }
        return self.build_write_step(
            channel,
            paths.get(rule_id, f"{IN_SCOPE_DIRECTORY}/{rule_id}-{channel_name}.txt"),
            channel_name,
        )
