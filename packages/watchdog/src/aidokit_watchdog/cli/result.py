"""Define the result of a command, and print it."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from typing import Any

from aidokit_watchdog.cli.terminal import print_lines
from aidokit_watchdog.errors import AidokitError


@dataclass
class CommandResult:
    """A command's `data` for `--json`, its text `lines`, and the `error` if it failed."""

    data: dict[str, Any]
    lines: list[str]
    error: AidokitError | None = None
    raw_output: bytes = b""
    """Bytes for stdout, which are neither decoded nor escaped."""
    exit_status: int = 0
    """The exit status if there is no `error`."""

    def print_result(self, as_json: bool) -> int:
        """Print the result as JSON if `as_json`, or else as text. Return the exit status."""
        error = self.error
        if as_json:
            error_fields = {"error": error.as_json()} if error else {}
            is_ok = not (error or self.exit_status)
            print(json.dumps({"ok": is_ok, **self.data, **error_fields}, indent=2))
        else:
            if self.raw_output:
                sys.stdout.buffer.write(self.raw_output)
                sys.stdout.buffer.flush()
            if self.lines:
                print_lines(self.lines)
            if error:
                hint = [f"  Fix: {error.hint}"] if error.hint else []
                print_lines([f"Error: {error} ({error.code})", *hint], sys.stderr)
        return error.exit_status if error else self.exit_status
