"""Define aidokit's exception type, its stable error codes and their exit statuses."""

from __future__ import annotations

EXIT_STATUS = {
    "CORRUPT_STATE": 1,
    "GIT_FAILED": 1,
    "INTERNAL_ERROR": 1,
    "NO_ACTIVE_TASK": 1,
    "TASK_CONFLICT": 1,
    "TASK_NOT_FOUND": 1,
    "BLOCKER_NOT_FOUND": 1,
    "INPUT_TOO_LARGE": 1,
    "CHECK_FAILED": 1,
    "TASK_NOT_FINISHED": 1,
    "RUN_FAILED": 1,
    "HOOKS_NOT_FIRING": 1,
    "RATE_LIMITED": 1,
    "TIMED_OUT": 1,
    "CLAIM_CONTRADICTED": 1,
    "REVIEW_FAILED": 1,
    "UNDO_CONFLICT": 1,
    "UNDO_INCOMPLETE": 1,
    "BAD_INVOCATION": 2,
    "PLUGIN_INVALID": 2,
    "NOT_INITIALISED": 10,
    "PREREQ_MISSING": 10,
    "PREREQ_VERSION_TOO_LOW": 10,
    "ADAPTER_NOT_FOUND": 11,
    "ADAPTER_LOAD_FAILED": 11,
    "ADAPTER_SPEC_MISMATCH": 11,
    "STACK_PACK_NOT_FOUND": 12,
    "CONFORMANCE_FAILED": 13,
    "FS_WRITE_FAILED": 20,
    "FS_PERMISSION_DENIED": 20,
    "POLICY_READ_FAILED": 20,
    "MCP_INSTALL_FAILED": 21,
    "MCP_NOT_IN_CATALOG": 21,
    "PLUGIN_INSTALL_FAILED": 21,
    "MIGRATION_FAILED": 30,
    "MIGRATION_REQUIRED": 30,
    "USER_CANCELLED": 40,
    "NETWORK_FAILED": 50,
    "OFFLINE": 50,
    "VALIDATION_FAILED": 60,
    "POLICY_INVALID": 60,
    "CONFIG_INVALID": 60,
    "SYNC_CONFLICT": 70,
    "INTERRUPTED": 130,
}
"""The exit status of a command that fails with each error code."""


class AidokitError(Exception):
    """An expected failure: `message` names the cause and `hint` the fix."""

    def __init__(
        self, code: str, message: str, hint: str = "", *, path: str = "", line: int = 0
    ) -> None:
        location = f"{path}:{line}: " if line else f"{path}: " if path else ""
        super().__init__(location + message)
        self.code = code
        self.message = message
        self.hint = hint
        self.path = path
        self.line = line

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.code]

    def as_json(self) -> dict[str, object]:
        """Return the error object of the `--json` output."""
        details = {"path": self.path, "line": self.line or None} if self.path else {}
        return {"code": self.code, "message": str(self), "hint": self.hint, "details": details}


def build_not_initialized_error() -> AidokitError:
    """Return the error for a directory that is not in an aidokit project."""
    hint = "Run `aidokit init` in the repository."
    return AidokitError("NOT_INITIALISED", "aidokit is not set up here", hint)


def build_migration_required_error(project_version: str, current_version: str) -> AidokitError:
    """Return the error for a project whose `project_version` is older than `current_version`."""
    hint = f"Run `aidokit migrate --from {project_version} --to {current_version}`."
    return AidokitError(
        "MIGRATION_REQUIRED", f"this project has the {project_version} layout", hint
    )
