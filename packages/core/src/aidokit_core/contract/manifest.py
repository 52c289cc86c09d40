"""The adapter manifest: what an adapter declares about itself and its CLI."""

from typing import Literal, get_args

from pydantic import Field, ValidationInfo, field_validator

from aidokit_core.contract.base import Frozen, ProjectPath, Slug
from aidokit_core.contract.tiers import ConformanceLevel

Stop = Literal[
    "test-loop",
    "command-loop",
    "edit-loop",
    "repair-cap",
    "stage-timeout",
    "scope",
    "version-bump",
    "deletion",
]
"""One of the eight conditions on which the watchdog stops an agent."""
Strength = Literal["native", "process-layer", "post-hoc-only", "prompt"]
"""How a rule is enforced: by the CLI's hook, a wrapper, a later check, or only the prompt."""
DecisionName = Literal["allow", "warn", "require_approval", "block"]
"""A decision that the watchdog can return for an event."""
ExtensionName = Literal[
    "probe", "health", "scripted", "headless", "transcripts", "plugin", "legacy"
]
"""An optional part of an adapter: a module that defines an object, both with this name."""

_SHELL_ONLY_RULES = ("test-loop", "command-loop")


class CapabilityDeclarations(Frozen):
    """The paths, commands and endpoints that an adapter may use. Any other fails conformance."""

    writes_paths: tuple[str, ...]
    runs_shell_commands: tuple[str, ...] = ()
    network_calls: tuple[str, ...] = ()


class Capabilities(Frozen):
    """The user-facing summary of an adapter's access.

    By default it is derived from declarations.
    """

    shell_commands: tuple[str, ...] = ()
    writes_outside_engine: tuple[str, ...] = ()
    network_endpoints: tuple[str, ...] = ()
    background_processes: bool = False


class Enforcement(Frozen):
    """One rule's strength on each channel. None means that the channel cannot violate the rule."""

    edit_tools: Strength | None = None
    shell: Strength | None = None


class SourceFile(Frozen):
    """A project file that the CLI loads automatically."""

    path: ProjectPath
    hidden_by: tuple[ProjectPath, ...] = ()
    """Paths that take precedence: the CLI skips this file if any of them exists."""
    expands_imports: bool = False
    """Whether the CLI also loads the files that this one references as `@path`."""
    writable: bool = True
    """False for a file that the CLI reads but aidokit must not write, such as a per-user file."""
    max_bytes: int | None = None


class AdapterManifest(Frozen):
    """The front matter of `adapter.md`: the CLI's files, and the adapter's enforcement claims."""

    name: Slug
    cli_target: str
    """The CLI's name and version range, such as `Example CLI >=1.2`."""
    spec_version: str
    contract_version: str = "1.0"
    sdk_version: str
    """The versions of aidokit-core that the adapter works with, as a PEP 440 range."""
    conformance: ConformanceLevel
    capability_declarations: CapabilityDeclarations
    gaps: tuple[str, ...] = ()
    proved: bool = True
    """False if the claims are based on the vendor's source and docs, untested on the real CLI."""

    binary: str | None = None
    launcher: str | None = None
    """The command that starts the CLI with the watchdog, if `binary` alone does not."""
    verb_prefix: str = "/"
    """The prefix that the user types before a verb's name."""
    engine_paths: tuple[ProjectPath, ...] = ()
    """The CLI's directories and files. If one exists, the project uses the CLI."""
    rules_files: tuple[SourceFile, ...] = ()
    """Every rules file that the CLI reads, in order of preference for the rules block."""
    mcp_files: tuple[SourceFile, ...] = ()
    protected_paths: tuple[str, ...] = ()
    """Globs of files that register or disable the hooks.

    `~/` is the home directory, and `$NAME/` the directory in that variable, if it is set.
    """
    housekeeping_paths: tuple[str, ...] = ()
    """Globs of the CLI's own plan and memory files, which the agent may always write."""
    capabilities: Capabilities | None = Field(default=None, validate_default=True)
    default_enforcement: Enforcement | None = None
    """The enforcement of each rule that `enforcement` does not list."""
    enforcement: dict[Stop, Enforcement] = Field(default={}, validate_default=True)
    supported_decisions: tuple[DecisionName, ...] = ()
    extensions: tuple[ExtensionName, ...] | None = None
    """The adapter's optional modules. If None, each is discovered by its module name."""

    @property
    def start_command(self) -> str:
        """The command with which the user starts the CLI with the watchdog."""
        return self.launcher or self.binary or self.name

    @field_validator("capabilities")
    @classmethod
    def _derive_capabilities(
        cls, capabilities: Capabilities | None, info: ValidationInfo
    ) -> Capabilities | None:
        declarations = info.data.get("capability_declarations")
        if capabilities is not None or declarations is None:
            return capabilities
        engine_paths = info.data.get("engine_paths", ())
        external_paths = (
            path
            for path in declarations.writes_paths
            if path.removesuffix("/**") not in engine_paths
        )
        return Capabilities(
            shell_commands=declarations.runs_shell_commands,
            writes_outside_engine=tuple(external_paths),
            network_endpoints=declarations.network_calls,
        )

    @field_validator("enforcement")
    @classmethod
    def _apply_default_enforcement(
        cls, enforcement: dict[Stop, Enforcement], info: ValidationInfo
    ) -> dict[Stop, Enforcement]:
        default = info.data.get("default_enforcement")
        if default is None:
            return enforcement
        shell_default = Enforcement(shell=default.shell)
        return {
            rule_id: enforcement.get(
                rule_id, shell_default if rule_id in _SHELL_ONLY_RULES else default
            )
            for rule_id in get_args(Stop)
        }
