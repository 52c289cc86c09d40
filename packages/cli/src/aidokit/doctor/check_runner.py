"""Run checks, converting an exception into a finding so that the other checks still run."""

from collections.abc import Callable, Sequence

from aidokit_core.adapter import Finding
from aidokit_core.contract import DoctorCheck, DoctorSeverity
from aidokit_core.errors import AidokitError

SYNC_HINT = "Run `aidokit sync --apply`."
# These concern the local aidokit installation. The project's watchdog may still work.
_WARNING_ERROR_CODES = ("ADAPTER_NOT_FOUND", "STACK_PACK_NOT_FOUND", "PREREQ_VERSION_TOO_LOW")
_SEVERITY_ORDER = ("pass", "warn", "fail")
ASSUMES_DEFAULTS = "assumes-defaults"
"""The `code` of a finding that assumes the CLI's default settings. An adapter may override it."""


class CheckRunner:
    """Runs checks and collects their results in `checks`."""

    def __init__(self) -> None:
        self.checks: list[DoctorCheck] = []
        self._first_check_by_error: dict[str, str] = {}
        self._overridable_ids: set[str] = set()

    def run_check(self, check_id: str, label: str, check: Callable[[], Finding | None]) -> None:
        """Run `check`, and record its finding under `check_id`.

        None means that it does not apply.
        """

        def run_labeled_check() -> list[DoctorCheck]:
            finding = check()
            if finding and finding.code == ASSUMES_DEFAULTS:
                self._overridable_ids.add(check_id)
            return [finding.as_check(check_id, label)] if finding else []

        self.run_check_group(check_id, label, run_labeled_check)

    def run_check_group(
        self, check_id: str, label: str, run_checks: Callable[[], Sequence[DoctorCheck]]
    ) -> None:
        """Call `run_checks`, and record its results.

        A result replaces a previous one with the same id only if `_should_replace` returns True.
        """
        try:
            results = list(run_checks())
        except Exception as error:
            results = [self._convert_error_to_finding(check_id, error).as_check(check_id, label)]
        results = [check for check in results if self._should_replace(check)]
        replaced_ids = {check.id for check in results}
        self.checks = [check for check in self.checks if check.id not in replaced_ids] + results

    def _should_replace(self, check: DoctorCheck) -> bool:
        """Return whether `check` may override, or is more severe than, results with its id."""
        return check.id in self._overridable_ids or all(
            _SEVERITY_ORDER.index(check.severity) > _SEVERITY_ORDER.index(previous.severity)
            for previous in self.checks
            if previous.id == check.id
        )

    def _convert_error_to_finding(self, check_id: str, error: Exception) -> Finding:
        """Convert `error` to a finding.

        A repeated error refers to the check that first raised it.
        """
        first_check_id = self._first_check_by_error.setdefault(str(error), check_id)
        if first_check_id != check_id:
            return Finding("warn", "not checked", f"Fix the `{first_check_id}` finding first.")
        if isinstance(error, AidokitError):
            severity: DoctorSeverity = "warn" if error.code in _WARNING_ERROR_CODES else "fail"
            return Finding(severity, str(error), error.hint or SYNC_HINT)
        if isinstance(error, OSError):
            return Finding("fail", str(error), "Check that file and its permissions.")
        hint = "Fix the other findings. If this one stays, report it as a bug."
        return Finding("fail", f"the check crashed: {type(error).__name__}: {error}", hint)
