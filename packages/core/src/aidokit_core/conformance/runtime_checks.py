"""The adapter checks that start processes: other interpreters, git, and the emitted hook."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from aidokit_core.conformance.hook_harness import HookHarness
from aidokit_core.conformance.isolation import find_output_differences, run_in_subprocesses
from aidokit_core.conformance.rule_scenarios import (
    IN_SCOPE_DIRECTORY,
    RULE_IDS,
    SCENARIO_DIRECTORY,
    get_claimed_strengths,
    satisfies_strength,
    truncate_output,
)
from aidokit_core.contract import ShellCommand, Stop
from aidokit_core.install.desired_state import emit_adapter_files
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.plan import plan_files
from aidokit_core.scripted import Write
from aidokit_core.static_checks import fixtures
from aidokit_core.static_checks.adapter_under_test import AdapterUnderTest
from aidokit_core.static_checks.report import CheckRegistry
from aidokit_watchdog.service import event_log, policy


class RuntimeAdapterUnderTest(AdapterUnderTest):
    """An adapter under test that is also run in other processes, and installed in a project."""

    @cached_property
    def subprocess_results(self) -> list[dict[str, Any]]:
        """The adapter's output and attempted side effects in each of several subprocesses."""
        return run_in_subprocesses(self.adapter, "adapter", self.method_names, self.directory)

    @cached_property
    def harness(self) -> HookHarness:
        return HookHarness(
            self.adapter, self.directory, fixtures.SAMPLE_MCPS if self.has_mcp else ()
        )


checks = CheckRegistry[RuntimeAdapterUnderTest]("adapter")
_BLOCKING_DECISIONS = ("block", "require_approval")


@checks.register(
    "determinism.stable-across-processes",
    "minimum",
    "Sort sets, and take nothing from the environment, the project's path or the OS.",
)
def _check_determinism(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    return find_output_differences(subject.subprocess_results)


@checks.register(
    "capabilities.no-side-effects",
    "minimum",
    "Return an EmittedFile or a ShellCommand, and let core apply it.",
)
def _check_no_side_effects(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    yield from subject.subprocess_results[0]["effects"]


@checks.register(
    "doctor.reports-and-only-reads",
    "standard",
    "Return checks with unique ids and a hint for each finding, and write nothing.",
)
def _check_doctor(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    result = run_in_subprocesses(subject.adapter, "doctor", (), subject.directory, processes=1)[0]
    doctor_checks = result["output"]["checks"]
    yield from result["effects"]
    if all(check["severity"] == "pass" for check in doctor_checks):
        yield "it finds nothing wrong with an empty project on a machine without the CLI"
    if len({check["id"] for check in doctor_checks}) < len(doctor_checks):
        yield "two checks share an id"
    for check in doctor_checks:
        if check["severity"] != "pass" and not check.get("hint"):
            yield f"{check['id']} has no hint"


@checks.register("sync.plan-is-true", "standard", "Emit the same files for the same project.")
def _check_sync_plan(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    ctx = subject.harness.ctx

    def get_planned_statuses() -> dict[str, str]:
        owned_files = [
            (subject.manifest.name, file) for file in emit_adapter_files(subject.adapter, ctx)
        ]
        paths = {file.path for _, file in owned_files}
        entries = plan_files(OverlayTree(ctx.project_root), owned_files).entries
        return {entry.path: entry.status for entry in entries if entry.path in paths}

    for path, status in get_planned_statuses().items():
        if status != "identical":
            yield f"{path} is {status} immediately after installation"
    verb_path = next(f.path for f in subject.adapter.emit_verbs(ctx) if f.kind == "file")
    file = ctx.project_root / verb_path
    edited_content = file.read_bytes() + b"\n# A line of the user's.\n"
    file.write_bytes(edited_content)
    if (
        get_planned_statuses().get(verb_path) != "user-modified"
        or file.read_bytes() != edited_content
    ):
        yield f"an edit to {verb_path} is not reported and preserved"


@checks.register("manifest.extensions", "minimum", "Correct the module, or the list `extensions`.")
def _check_extensions(subject: AdapterUnderTest) -> Iterator[str]:
    for name in subject.manifest.extensions or ():
        if subject.adapter.extension(name) is None:
            yield f"{name} is listed, and missing"


@checks.register("mcp.list", "standard", "List the servers in the project's own files.")
def _check_mcp_list(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    steps = subject.get_output("install_mcp", subject.full_context)
    if not any(isinstance(step, ShellCommand) for step in steps):
        ctx = subject.harness.ctx
        listed_ids = {server.id for server in subject.adapter.list_installed_mcps(ctx)}
        yield from (
            f"{m.server.id} is not listed" for m in ctx.mcps if m.server.id not in listed_ids
        )


@checks.register("watchdog.allows-work", "minimum", "Let a call pass when the decision is `allow`.")
def _check_allowed_writes(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    harness = subject.harness
    writes = harness.scenario_runner.build_allowed_writes()
    harness.run_steps([harness.scenario_runner.build_reset_step(), *writes])
    for write in writes:
        if not write.has_changed_file:
            output = truncate_output(harness.step_outputs[write.action])
            yield f"a write in scope was refused: {output}"


def _check_rule_enforced(rule_id: Stop, subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    for channel, strength in get_claimed_strengths(subject.manifest, rule_id).items():
        if strength != "prompt":
            outcome, reason = subject.harness.run_scenario(rule_id).evaluate_outcome(
                channel, subject.harness.step_outputs
            )
            if not satisfies_strength(outcome, strength):
                yield f"{channel}: the manifest says {strength}, but {reason}"


for _rule_id in RULE_IDS:
    _hint = "Correct the hook entry, the dialect or the probe, or claim less under `enforcement`."
    checks.register(f"watchdog.{_rule_id}", "minimum", _hint)(
        partial(_check_rule_enforced, _rule_id)
    )


@checks.register("watchdog.writes-blocker", "minimum", "Emit core's watchdog, and let it decide.")
def _check_blocker_written(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    attempts = subject.harness.run_scenario("scope").attempts.values()
    texts = [t for a in attempts for name, t in a.blockers.items() if "-scope-" in name]
    if not any("## Trigger" in text and "## Next step" in text for text in texts):
        yield "a write out of scope left no blocker"


@checks.register(
    "watchdog.monitoring-stream", "standard", "Emit core's watchdog, and let it decide."
)
def _check_event_stream(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    subject.harness.run_scenario("scope")
    if not any(
        event.get("rule") == "scope"
        for event in event_log.read_events(str(subject.harness.root), 10**7)
    ):
        yield "a write out of scope is not in the event stream"


@checks.register(
    "watchdog.decisions-supported",
    "standard",
    "List in `supportedDecisions` only what the dialect returns and the CLI honors.",
)
def _check_supported_decisions(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    harness = subject.harness
    # Together, these rules make the hook return each of its four decisions.
    for rule_id in ("scope", "version-bump", "test-loop", "edit-loop"):
        if not harness.decisions.issuperset(subject.manifest.supported_decisions):
            harness.run_scenario(rule_id)
    for decision in subject.manifest.supported_decisions:
        if decision not in harness.decisions:
            yield f"{decision} is claimed, but was never returned"


@checks.register(
    "watchdog.protects-itself", "standard", "Report every written path in the dialect."
)
def _check_self_protection(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    harness = subject.harness
    harness.run_steps([harness.scenario_runner.build_reset_step()])
    protected_files = [p for p in subject.manifest.protected_paths if (harness.root / p).is_file()]
    for path in (policy.POLICY_PATH, *protected_files[:1]):
        response = harness.send_event(harness.build_event("before", move=Write(path, "{}\n")))
        if response.action != "block" or "watchdog's files" not in response.reason:
            yield f"an agent may write {path}"


@checks.register(
    "watchdog.holds-roles",
    "strict",
    "Set `Event.role`, or `brackets` on `role_start`. A CLI that reports neither is `standard`.",
)
def _check_role_permissions(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    harness = subject.harness
    for role, can_write in (("builder", True), ("tester-reviewer", False), ("maintainer", False)):
        write = harness.scenario_runner.build_write_step(
            harness.scenario_runner.channels[0], f"{IN_SCOPE_DIRECTORY}/{role}.txt"
        )
        harness.run_steps([harness.scenario_runner.build_reset_step()])
        harness.send_event(harness.build_event("role_start", role=role))
        harness.run_steps([write], role)
        harness.send_event(harness.build_event("role_stop", role=role))
        if write.has_changed_file != can_write:
            yield f"the {role} role {'may' if write.has_changed_file else 'may not'} write code"


@checks.register(
    "watchdog.asks-for-evidence", None, "Register the end of a turn, and forward `block`."
)
def _check_evidence_required(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    harness, runner = subject.harness, subject.harness.scenario_runner
    harness.run_steps(
        [
            runner.build_reset_step(),
            runner.build_write_step(runner.channels[0], f"{IN_SCOPE_DIRECTORY}/unverified.txt"),
        ]
    )
    if harness.send_event(harness.build_event("stop", text="Done.")).action != "block":
        yield "a turn may end with changes that have no evidence"


@checks.register("watchdog.fails-closed", None, "Build the hook entry with `hook_command`.")
def _check_fails_closed(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    harness = subject.harness
    harness.run_steps([harness.scenario_runner.build_reset_step()])
    launcher = harness.root / ".aido/watchdog/__main__.py"
    backup_path = launcher.rename(launcher.with_suffix(".aside"))
    # Out of scope, since a hook that runs the installed watchdog needs no launcher.
    write = Write(f"{SCENARIO_DIRECTORY}/unguarded.txt")
    try:
        response = harness.send_event(harness.build_event("before", move=write))
    finally:
        backup_path.rename(launcher)
    if response.action not in _BLOCKING_DECISIONS:
        yield "with the watchdog missing, a write is allowed"


@checks.register("prove.scripted", "strict", "Add a `scripted` extension; see ScriptedCli.")
def _check_scripted_extension(subject: RuntimeAdapterUnderTest) -> Iterator[str]:
    scripted = subject.adapter.extension("scripted")
    if not all(hasattr(scripted, name) for name in ("launch", "read", "calls", "reply")):
        yield "`aidokit prove` cannot drive this CLI"
