"""Determine which of the project's CLIs can run a job, and in what order."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

from aidokit_core.contract import Adapter, ProjectContext
from aidokit_core.errors import AidokitError
from aidokit_core.headless import Account, HeadlessCli
from aidokit_core.install.desired_state import DesiredState
from aidokit_core.processes import kill_children_on_signal

type EngineState = Literal[
    "ready", "exhausted", "no-headless", "no-binary", "no-hooks", "signed-out"
]
_QUOTA_EXHAUSTED_PERCENT = 5


@dataclass(frozen=True)
class Engine:
    """An agent CLI and the result of its preflight check."""

    adapter: Adapter
    state: EngineState
    error_message: str = ""
    hint: str = ""
    account: Account = field(default_factory=Account)

    @property
    def name(self) -> str:
        return self.adapter.manifest.name

    @property
    def cli(self) -> HeadlessCli:
        cli: HeadlessCli = self.adapter.extension("headless")
        return cli

    @property
    def can_run(self) -> bool:
        return self.state in ("ready", "exhausted")

    @property
    def needs_hooks(self) -> bool:
        """Whether hooks must fire. False if the adapter declares only post-hoc scope checks."""
        scope = self.adapter.manifest.enforcement.get("scope")
        return not (scope and {scope.edit_tools, scope.shell} - {None} == {"post-hoc-only"})

    def as_json(self) -> dict[str, Any]:
        is_signed_in, percent_left = self.account.signed_in, self.account.percent_left
        return {
            "engine": self.name,
            "state": self.state,
            "signed_in": "unknown" if is_signed_in is None else is_signed_in,
            "quota_percent_left": "unknown" if percent_left is None else percent_left,
            "problem": self.error_message,
            "fix": self.hint,
        }

    def build_error(self) -> AidokitError:
        """Return the error that explains why this engine cannot run."""
        code = "HOOKS_NOT_FIRING" if self.state == "no-hooks" else "PREREQ_MISSING"
        return AidokitError(code, f"{self.name} cannot run: {self.error_message}", self.hint)


@dataclass(frozen=True)
class EngineSelection:
    """The engines selected to build and review."""

    checked_engines: Sequence[Engine]
    builders: list[Engine]
    """The builders, in the order in which they are tried."""
    reviewer: Engine | None
    requested_names: Sequence[str]

    @staticmethod
    def order_builders(
        desired_state: DesiredState,
        requested_names: Sequence[str],
        reviewer_name: str | None,
        allows_fallback: bool,
    ) -> list[str]:
        """Return the builder names in preference order, without running any CLI."""
        adapter_names = desired_state.config.adapters
        desired_state.config.require_adapters(filter(None, [*requested_names, reviewer_name]))
        candidates = dict.fromkeys(
            [*requested_names, *(adapter_names if allows_fallback or not requested_names else ())]
        )
        builder_names = [name for name in candidates if name != reviewer_name]
        if reviewer_name in requested_names or not builder_names:
            hint = "Name another agent CLI. `aidokit add adapter NAME` adds one to the project."
            raise AidokitError(
                "BAD_INVOCATION", f"{reviewer_name} cannot review its own work", hint
            )
        return builder_names

    @classmethod
    def run_preflight(
        cls,
        desired_state: DesiredState,
        builder_names: Sequence[str],
        requested_names: Sequence[str],
        reviewer_name: str | None,
    ) -> EngineSelection:
        """Check the engines in parallel, and select the builders and the reviewer.

        Raise if a requested engine cannot run, or if no builder can.
        """
        adapters = {adapter.manifest.name: adapter for adapter in desired_state.adapters}
        required_names = [*requested_names, *([reviewer_name] if reviewer_name else [])]
        names = dict.fromkeys([*builder_names, *required_names])
        with kill_children_on_signal(), ThreadPoolExecutor(len(names)) as pool:
            checked_engines = list(
                pool.map(lambda name: _check_engine(adapters[name], desired_state.ctx), names)
            )
        engines = {engine.name: engine for engine in checked_engines}
        for name in required_names:
            if not engines[name].can_run:
                raise engines[name].build_error()
        builders = [engines[name] for name in builder_names if engines[name].can_run]
        if not builders:
            reasons = "".join(
                f"\n  {name}: {engines[name].error_message}" for name in builder_names
            )
            hints = " ".join(engines[name].hint for name in builder_names)
            raise AidokitError("PREREQ_MISSING", f"no agent CLI can run:{reasons}", hints)
        # A CLI whose quota is exhausted may still have paid credit, so it is tried last.
        builders.sort(key=lambda engine: engine.state == "exhausted")
        return cls(checked_engines, builders, engines.get(reviewer_name or ""), requested_names)


def _check_engine(adapter: Adapter, ctx: ProjectContext) -> Engine:
    """Check the headless support, binary, hooks, sign-in and quota of `adapter`."""
    manifest, engine = adapter.manifest, Engine(adapter, "ready")
    if adapter.extension("headless") is None:
        hint = "Name another agent CLI with --engine."
        return Engine(adapter, "no-headless", "its adapter has no headless mode", hint)
    if manifest.binary and not shutil.which(manifest.binary):
        problem = f"`{manifest.binary}` is not on the PATH"
        return Engine(adapter, "no-binary", problem, f"Install {manifest.cli_target}.")
    for check in engine.cli.hook_checks(ctx) if engine.needs_hooks else ():
        if check.severity != "pass":
            problem = f"its hooks would not fire ({check.label}: {check.message})"
            return Engine(adapter, "no-hooks", problem, check.hint or "See `aidokit doctor`.")
    try:
        account = engine.cli.account(ctx.project_root)
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        account = Account()
    if account.signed_in is False:
        hint = f"Start `{manifest.binary}`, and sign in."
        return Engine(adapter, "signed-out", "it is not signed in", hint, account)
    if account.percent_left is not None and account.percent_left <= _QUOTA_EXHAUSTED_PERCENT:
        problem = f"{account.percent_left:.0f}% of its quota is left, so it is tried last"
        return Engine(adapter, "exhausted", problem, "", account)
    return Engine(adapter, "ready", account=account)
