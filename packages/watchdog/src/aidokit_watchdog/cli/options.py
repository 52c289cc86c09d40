"""Define the options that all commands share."""

from __future__ import annotations

from typing import NamedTuple

from aidokit_watchdog.cli.terminal import confirm_plan


class GlobalOptions(NamedTuple):
    """The values of `--json`, `--dry-run` and `--yes`."""

    as_json: bool = False
    dry_run: bool = False
    yes: bool = False

    def confirm_plan(self, plan: list[str], question: str) -> list[str]:
        """Ask `question` about `plan`, unless `--yes`. Return the lines not yet printed."""
        return confirm_plan(plan, question, yes=self.yes, as_json=self.as_json)
