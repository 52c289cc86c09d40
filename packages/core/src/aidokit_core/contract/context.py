"""The immutable input of every adapter method."""

from pathlib import Path
from typing import Literal

from aidokit_core.contract.base import Frozen
from aidokit_core.contract.mcp import SelectedMCP
from aidokit_core.contract.templates import SkillTemplate
from aidokit_core.contract.tiers import TIER_LEVELS, ConformanceLevel, Tier

OperatingSystem = Literal["linux", "darwin", "win32"]
"""A platform, named as in `sys.platform`."""


class ValidationCommand(Frozen):
    """A command that `task finish` runs from the project's root."""

    command: str
    paths: tuple[str, ...] = ()
    """Globs, one of which a changed file must match for the command to run. Empty means always."""
    known_failures: tuple[str, ...] = ()
    """Tests that were already failing, and do not block a task."""


class ProjectContext(Frozen):
    """The project configuration that adapters receive.

    Emitted text is committed, so it must not depend on `project_root` or `os`.
    """

    project_root: Path
    project_name: str
    os: OperatingSystem = "linux"
    adapters: tuple[str, ...] = ()
    stacks: tuple[str, ...] = ()
    tier: Tier = "standard"
    brownfield: bool = False
    beads_enabled: bool = False
    local: bool = False
    """Whether this is a local setup, which leaves git-tracked files unmodified."""
    validation_commands: tuple[ValidationCommand, ...] = ()
    skills: tuple[SkillTemplate, ...] = ()
    mcps: tuple[SelectedMCP, ...] = ()
    project_rules: str = ""
    """The project-specific rules, from `.aido/project.md`."""
    rules_paths: dict[str, str] = {}
    """The file that core selected for the rules block, by adapter name."""
    rules_imported_by: tuple[str, ...] = ()
    """The adapters whose CLI would load the rules file twice: directly, and through an import."""
    mcp_paths: dict[str, str] = {}
    """The file that core selected for MCP servers, by adapter name."""

    @property
    def conformance(self) -> ConformanceLevel:
        return TIER_LEVELS[self.tier]
