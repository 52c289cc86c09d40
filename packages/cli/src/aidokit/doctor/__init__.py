"""The `doctor` checks, which verify the setup on this machine without changing it."""

from functools import partial
from pathlib import Path

from aidokit.doctor import environment_checks, file_checks, hook_checks, journal_checks
from aidokit.doctor.check_runner import SYNC_HINT, CheckRunner
from aidokit.doctor.project_loader import LazyProject
from aidokit_core.adapter import Finding
from aidokit_core.contract import DoctorCheck
from aidokit_core.errors import AidokitError
from aidokit_core.install.apply import is_interrupted
from aidokit_core.registry import Registry

# An error is reported only by the first check that raises it, so root causes are listed first.
_PROJECT_CHECKS = (
    ("interrupted", "The last setup command finished", file_checks.check_interrupted_run),
    ("python", "Python can run the hook", environment_checks.check_interpreter),
    ("git", "git works here", environment_checks.check_git),
    ("selections", "The project configuration can be read", file_checks.check_project_config),
    ("version", "aidokit has the project's version", file_checks.check_version),
    ("policy", "The policy is valid", file_checks.check_policy),
    ("state", "The task state can be read", file_checks.check_task_state),
    ("mode", "The watchdog is on", file_checks.check_enforcement_mode),
    ("hosts", "Other agent CLIs that run aidokit's hooks", hook_checks.check_other_agents),
    ("files", "Managed files are up to date", file_checks.check_files_up_to_date),
    ("ignored", "Teammates get the managed files", file_checks.check_files_not_ignored),
    ("audit", "The audit log is undamaged", file_checks.check_audit_log),
    ("journal", "The journal is private and undamaged", journal_checks.check_journal),
    ("mcp", "The MCP servers have what they need", environment_checks.check_mcp_servers),
    ("beads", "Beads is set up in this checkout", environment_checks.check_beads),
)
_ADAPTER_CHECKS = (
    ("hook", "{}: the registered hook works", hook_checks.check_hook_response),
    ("fired", "{}: the CLI has fired the hook", hook_checks.check_hook_invoked),
    ("rules", "{}: the CLI reads aidokit's rules", hook_checks.check_rules_loaded),
    (
        "conformance",
        "{}: the adapter conforms, as it did at install",
        hook_checks.check_adapter_conformance,
    ),
)
_KIT_CHECK_IDS = ("rules", "conformance")


def run_doctor_checks(root: Path, registry: Registry) -> list[DoctorCheck]:
    """Run the project and adapter checks on `root`, and return their results.

    Raise only if aidokit is not installed in the project, or the project has an older layout.
    """
    project, runner = LazyProject(root.resolve(), registry), CheckRunner()
    _require_project(project)
    for check_id, label, check in _PROJECT_CHECKS:
        runner.run_check(check_id, label, partial(check, project))
    for name in project.adapter_names:
        _run_adapter_checks(project, runner, name)
    return runner.checks


def _require_project(project: LazyProject) -> None:
    """Raise if `project` needs a migration or has no aidokit files at all."""
    try:
        file_checks.check_project_config(project)
    except AidokitError as error:
        has_partial_install = (
            is_interrupted(project.root) or (project.root / ".aido/watchdog").is_dir()
        )
        if error.code == "MIGRATION_REQUIRED" or (
            error.code == "NOT_INITIALISED" and not has_partial_install
        ):
            raise
    except OSError:
        pass  # the selections check reports it


def _run_adapter_checks(project: LazyProject, runner: CheckRunner, name: str) -> None:
    """Run the checks of the adapter `name`, stopping early if it does not load."""

    def check_adapter_loads() -> Finding:
        return Finding("pass", f"for {project.registry.get_adapter(name).manifest.cli_target}")

    runner.run_check(f"{name}.adapter", f"{name}: the adapter loads", check_adapter_loads)
    if runner.checks[-1].severity != "pass":
        return
    adapter = project.registry.get_adapter(name)
    if project.has_version_mismatch and not hook_checks.has_current_hook(project, adapter):
        # The checks would report another release's hook as missing.
        finding = Finding("warn", "not checked, because its entry is not this release's", SYNC_HINT)
        runner.run_check(f"{name}.hook", f"{name}: the registered hook works", lambda: finding)
        return
    skipped_ids = (
        set() if project.has_kit else {f"{name}.{check_id}" for check_id in _KIT_CHECK_IDS}
    )
    for check_id, label, check in _ADAPTER_CHECKS:
        if f"{name}.{check_id}" not in skipped_ids:
            runner.run_check(
                f"{name}.{check_id}", label.format(name), partial(check, project, adapter)
            )
    runner.run_check_group(
        f"{name}.checks",
        f"{name}: the adapter's own checks",
        lambda: [check for check in adapter.doctor(project.ctx) if check.id not in skipped_ids],
    )
