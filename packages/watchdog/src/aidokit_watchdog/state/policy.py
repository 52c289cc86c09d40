"""Parse and validate `.aido/policy.json`, the team's settings."""

from __future__ import annotations

from aidokit_watchdog import fastjson
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.state.policy_schema import (
    DEFAULT_STAGE_MINUTES,
    POLICY_SCHEMA,
    VALIDATION_SCHEMA,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

POLICY_PATH = ".aido/policy.json"
MAX_POLICY_BYTES = 1_000_000
DOCUMENTATION_PATTERNS = (
    "docs/**",
    "doc/**",
    "**/README*",
    "**/CHANGELOG*",
    "CHANGES*",
    "HISTORY*",
    ".changeset/**",
)
CACHE_PATTERNS = ("**/__pycache__/**", "**/.coverage", "**/.eslintcache", "**/*.tsbuildinfo")
"""The files that running a check leaves behind, in a project that does not ignore them."""
_ROOT_DOCUMENTATION_PATTERNS = ("*.md", "*.rst", "!AGENTS*.md", "!CLAUDE*.md", "!GEMINI*.md")
"""The documentation files in the project root, excluding agent instruction files."""


class ValidationCommand:
    """One command that `task finish` runs."""

    def __init__(self, entry: str | dict[str, Any]) -> None:
        fields = VALIDATION_SCHEMA.apply_defaults(
            {"command": entry} if isinstance(entry, str) else entry
        )
        self.command: str = fields["command"]
        self.paths = _normalize_patterns(fields["paths"])
        self.known_failures: list[str] = fields["knownFailures"]
        self.is_always_run: bool = fields["always"]


class Policy:
    """The validated policy fields, with defaults applied."""

    def __init__(self, raw_fields: dict[str, Any]) -> None:
        fields = POLICY_SCHEMA.apply_defaults(raw_fields)
        thresholds, paths, commands = fields["thresholds"], fields["paths"], fields["commands"]
        self.is_observe_mode: bool = fields["mode"] == "observe"
        self.checkpoints_enabled: bool = fields["checkpoints"]
        self.max_test_failures: int = thresholds["testFailures"]
        self.max_command_failures: int = thresholds["commandFailures"]
        self.file_edit_threshold: int = thresholds["fileEdits"]
        self.max_repair_attempts: int = thresholds["repairAttempts"]
        self.validation_timeout_minutes: float = thresholds["validationMinutes"]
        self._stage_timeouts = thresholds["stageTimeoutMinutes"]
        self.validation_commands = [ValidationCommand(entry) for entry in fields["validation"]]
        self.known_failures = [
            test for check in self.validation_commands for test in check.known_failures
        ]
        self.generated_patterns = [*CACHE_PATTERNS, *_normalize_patterns(paths["generated"])]
        self.documentation_patterns = _normalize_patterns(
            (*_ROOT_DOCUMENTATION_PATTERNS, *DOCUMENTATION_PATTERNS, *paths["docs"])
        )
        self.protected_patterns = _normalize_patterns(paths["protected"])
        self.secret_patterns = _normalize_patterns(paths["secrets"])
        self.approval_commands: list[str] = commands["ask"]
        self.blocked_commands: list[str] = commands["block"]
        self.allowed_commands: list[str] = commands["allow"]
        self.requires_task: bool = fields["review"]["requireTask"]
        self.requires_fresh_evidence: bool = fields["review"]["requireFreshEvidence"]
        self.setup_command: str | None = fields["setup"]

    def get_timeout_minutes(self, stage: str) -> float:
        """Return the working-time limit of `stage` in minutes."""
        timeouts = self._stage_timeouts
        return float(
            timeouts.get(stage, DEFAULT_STAGE_MINUTES) if isinstance(timeouts, dict) else timeouts
        )


def parse_policy(text: str, path: str = POLICY_PATH) -> Policy:
    """Parse the policy `text`. Raise POLICY_INVALID, with `path` and a line, if it is invalid."""
    if len(text) > MAX_POLICY_BYTES:
        message = f"the policy is over {MAX_POLICY_BYTES:,} bytes"
        raise AidokitError("POLICY_INVALID", message, "Shorten it.", path=path)
    text = text.replace("\xa0", " ")  # non-breaking spaces occur in text pasted from a web page
    try:
        fields = fastjson.loads(text)
    except ValueError:
        fields = None
    if POLICY_SCHEMA.find_error(fields) is None:
        return Policy(fields)

    # Comments and errors require the slower JSONC parser, which tracks line numbers.
    from aidokit_watchdog.system import jsonc

    node = jsonc.parse_object(text, path, "POLICY_INVALID")
    schema_error = POLICY_SCHEMA.find_error(node.value)
    if schema_error is None:
        return Policy(node.value)
    keys, problem, hint = schema_error
    for key in keys:
        node = node.get_member(key) or node
    message = f"`{'.'.join(map(str, keys))}` {problem}"
    raise AidokitError(
        "POLICY_INVALID", message, hint, path=path, line=jsonc.get_line_number(text, node)
    )


def normalize_pattern(pattern: str) -> str:
    """Convert the user-written `pattern` to the form that `globs` expects."""
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    body = body.strip().replace("\\", "/")
    segments = [segment for segment in body.split("/") if segment not in ("", ".")]
    if segments and body.endswith("/") and segments[-1] != "**":
        segments.append("**")
    return negation + ("/".join(segments) or "**")


def _normalize_patterns(patterns: Iterable[str]) -> list[str]:
    return [normalize_pattern(pattern) for pattern in patterns]
