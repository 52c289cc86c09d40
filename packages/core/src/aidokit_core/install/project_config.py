"""Load and emit the project config: `.aido/adapter.md` and the MCP servers in `state.json`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from packaging.version import InvalidVersion, Version
from pydantic import ConfigDict, Field

from aidokit_core import frontmatter
from aidokit_core.contract import (
    CONTRACT_VERSION,
    SPEC_VERSION,
    TIER_LEVELS,
    ConformanceLevel,
    EmittedFile,
    Frozen,
    SelectedMCP,
    Tier,
)
from aidokit_core.errors import (
    AidokitError,
    build_migration_required_error,
    build_not_initialized_error,
)
from aidokit_core.install import lock
from aidokit_core.install.config_loader import build_corrupt_file_error, load_fields, load_json
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_watchdog.service import paths

CONFIG_PATH = ".aido/adapter.md"
STATE_PATH = ".aido/state.json"
_CONFIG_BODY = """# aidokit selections

Change these with `aidokit init`, `add adapter` and `remove adapter`.
"""


class ProjectState(Frozen):
    """The contents of `.aido/state.json`."""

    model_config = ConfigDict(extra="allow")

    mcps: tuple[SelectedMCP, ...] = Field((), alias="mcps")


class ProjectConfig(Frozen):
    """A project's adapters, stack packs and options. Unknown fields are preserved."""

    model_config = ConfigDict(extra="allow")

    contract_version: str = Field(CONTRACT_VERSION, alias="contractVersion")
    spec_version: str = Field(SPEC_VERSION, alias="specVersion")
    project_name: str = Field(alias="projectName")
    adapters: tuple[str, ...] = Field(alias="adapters")
    stacks: tuple[str, ...] = Field((), alias="stacks")
    conformance: ConformanceLevel = Field("standard", alias="conformance")
    brownfield: bool = Field(False, alias="brownfield")
    beads_enabled: bool = Field(False, alias="beadsEnabled")
    guard_only: Literal[True] | None = Field(None, alias="guardOnly")
    """True for the `guard` tier, which installs the hooks and the policy without the kit."""
    local: Literal[True] | None = Field(None, alias="local")
    state: ProjectState = Field(default_factory=ProjectState, alias="state")

    @property
    def tier(self) -> Tier | Literal["guard"]:
        return "guard" if self.guard_only else self.kit_tier

    @property
    def kit_tier(self) -> Tier:
        """The tier passed to adapters, which emit no kit at the `guard` tier."""
        return next(tier for tier, level in TIER_LEVELS.items() if level == self.conformance)

    def copy_with(self, **fields: Any) -> Self:
        """Return a copy with `fields` replaced."""
        return self.model_copy(update=fields)

    def require_adapters(self, names: Iterable[str]) -> None:
        """Raise `ADAPTER_NOT_FOUND` unless the project has every adapter in `names`."""
        for name in names:
            if name not in self.adapters:
                message = f"this project has no adapter {name!r}"
                hint = f"It has: {', '.join(self.adapters)}. `aidokit add adapter NAME` adds one."
                raise AidokitError("ADAPTER_NOT_FOUND", message, hint)

    def replace_mcps(self, mcps: list[SelectedMCP]) -> Self:
        """Return a copy whose MCP servers are `mcps`, sorted by id."""
        sorted_mcps = tuple(sorted(mcps, key=lambda mcp: mcp.server.id))
        return self.copy_with(state=self.state.model_copy(update={"mcps": sorted_mcps}))

    @classmethod
    def find(cls, tree: OverlayTree) -> Self | None:
        """Load the config from `tree`, or return None if the project is not initialized."""
        version = detect_layout(tree)
        if version is None:
            return None
        fields = frontmatter.split(tree.read_text(CONFIG_PATH) or "", CONFIG_PATH)[0]
        if Version(version) > Version(CONTRACT_VERSION):
            message = f"this project has the {version} layout, which is newer than this aidokit"
            raise AidokitError("PREREQ_VERSION_TOO_LOW", message, "Upgrade aidokit.")
        if version != CONTRACT_VERSION:
            raise build_migration_required_error(version, CONTRACT_VERSION)
        text = tree.read_text(tree.resolve_project_path(STATE_PATH))
        state = ProjectState() if text is None else load_json(ProjectState, text, STATE_PATH)
        return load_fields(cls, {**fields, "contractVersion": version, "state": state}, CONFIG_PATH)

    @classmethod
    def load(cls, tree: OverlayTree) -> Self:
        """Load the config from `tree`, and raise if the project is not initialized."""
        config = cls.find(tree)
        if config is None:
            raise build_not_initialized_error()
        return config

    def emit_files(self) -> list[EmittedFile]:
        """Return the files that store this config."""
        fields = self.as_json()
        state_json = json.dumps(fields.pop("state"), indent=2) + "\n"
        texts = {CONFIG_PATH: frontmatter.join(fields, _CONFIG_BODY)}
        if self.state.mcps or self.state.model_extra:
            texts[STATE_PATH] = state_json
        return [EmittedFile(path=p, content=text, kind="generated") for p, text in texts.items()]


def detect_layout(tree: OverlayTree) -> str | None:
    """Return the contract version of the project in `tree`, or None if it is not initialized.

    A config without a version is 1.0, which did not record one.
    """
    text = tree.read_text(tree.resolve_project_path(CONFIG_PATH))
    if text is None:
        return None
    version = frontmatter.split(text, CONFIG_PATH)[0].get("contractVersion")
    if version is None and tree.read_text(lock.LOCK_PATH) is not None:  # 1.0 had no lock
        raise build_corrupt_file_error(
            "it has no header with a `contractVersion`", text, CONFIG_PATH
        )
    try:
        return str(Version(str(version or "1.0")))
    except InvalidVersion:
        raise build_corrupt_file_error(
            f"its `contractVersion` {version!r} is not a version", text, CONFIG_PATH
        ) from None


def find_root(start: Path) -> Path:
    """Return the nearest project or repository root that contains `start`, else `start`."""
    resolved_start = paths.resolve_path(str(start))
    project_root = paths.find_ancestor_with(resolved_start, CONFIG_PATH)
    checkout_root = paths.find_checkout_root(resolved_start)
    return Path(max(filter(None, (project_root, checkout_root)), key=len, default=resolved_start))
