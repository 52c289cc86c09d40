"""Resolve the config for `init` from flags, repository detection and interactive prompts."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from aidokit_core import stacks
from aidokit_core.contract import TIER_LEVELS, DetectContext, Tier
from aidokit_core.errors import AidokitError
from aidokit_core.install.desired_state import CURRENT_OS
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.plan import InstallPlan
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.registry import Registry
from aidokit_watchdog.service import Git, policy

_MAX_LISTED_COMMANDS = 8
_NON_CODE_PREFIXES = ("readme", "license", "licence", "copying", "agents.md", "changelog")


class InitPrompter(Protocol):
    """The interface for the interactive questions of `init`."""

    def select_adapters(
        self, available_names: Sequence[str], installed_names: Sequence[str]
    ) -> Sequence[str]: ...

    def confirm_stack(self, name: str, reason: str) -> bool: ...


class InitOptions(NamedTuple):
    """The flags of `init`. None retains the project's setting, or enables detection."""

    adapters: Sequence[str] | None = None
    stacks: Sequence[str] | None = None
    tier: Tier | Literal["guard"] | None = None
    is_brownfield: bool | None = None
    use_beads: bool | None = None
    is_local: bool = False


def resolve_project_config(
    tree: OverlayTree, registry: Registry, options: InitOptions, prompter: InitPrompter | None
) -> tuple[ProjectConfig, list[str]]:
    """Return the config for `options`, and a note for each detected setting.

    The user is prompted only if `prompter` is not None.
    """
    if tree.root.resolve() == Path.home().resolve():
        message = "this is your home directory, where the agent CLIs keep their global settings"
        hint = "Go to a project first, or name it: `aidokit init DIR`."
        raise AidokitError("BAD_INVOCATION", message, hint)
    detection_notes: list[str] = []
    existing_config = ProjectConfig.find(tree)
    if options.is_local and existing_config and not existing_config.local:
        hint = "Omit --local, or run `aidokit uninstall` first."
        raise AidokitError("BAD_INVOCATION", "this project already has a shared setup", hint)
    config = existing_config or ProjectConfig(
        project_name=tree.name,
        adapters=()
        if options.adapters
        else _detect_adapters(tree, registry, prompter, detection_notes),
        stacks=detect_stacks(tree, registry, prompter, detection_notes)
        if options.stacks is None
        else (),
        brownfield=_has_code(tree, registry),
    )
    config = config.copy_with(local=options.is_local or None)
    if tier := options.tier:
        level = TIER_LEVELS["starter" if tier == "guard" else tier]
        config = config.copy_with(conformance=level, guard_only=tier == "guard" or None)
    overrides = {
        "adapters": tuple(sorted({*config.adapters, *(options.adapters or ())})),
        "stacks": None if options.stacks is None else tuple(sorted(set(options.stacks))),
        "brownfield": options.is_brownfield,
        "beads_enabled": options.use_beads,
    }
    return config.copy_with(
        **{k: value for k, value in overrides.items() if value is not None}
    ), detection_notes


def format_validation_commands(tree: OverlayTree) -> list[str]:
    """Return output lines listing the validation commands of a new policy planned in `tree`."""
    if (tree.root / policy.POLICY_PATH).exists():
        return []
    checks = policy.parse_policy(tree.read_text(policy.POLICY_PATH) or "{}").validation_commands
    if not checks:
        return [f"Found no validation commands: add yours to {policy.POLICY_PATH}."]
    command_lines = [f"  {check.command}" for check in checks[:_MAX_LISTED_COMMANDS]]
    overflow_lines = (
        [f"  and {len(checks) - len(command_lines)} more"] if checks[_MAX_LISTED_COMMANDS:] else []
    )
    return [
        f"A task is done when these pass (change them in {policy.POLICY_PATH}):",
        *command_lines,
        *overflow_lines,
    ]


def list_first_steps(plan: InstallPlan, registry: Registry, config: ProjectConfig) -> list[str]:
    """Return the getting-started instructions to print after `init` applies `plan`."""
    manifest = registry.get_adapter(config.adapters[0]).manifest
    has_git = Git(str(plan.tree.root)).checkout_root
    commit_instruction = "Commit" if has_git else "Run `git init` (tasks need git), and commit"
    share_step = f"{commit_instruction} these files, so that everyone who clones is guarded."
    if config.local:
        share_step = (
            "Only this checkout is set up. `aidokit init` shares it; `uninstall` removes it."
        )
    elif plan.local_only_adapters:
        adapter_names = ", ".join(plan.local_only_adapters)
        share_step = (
            f"{commit_instruction} these files. A clone will not be guarded in {adapter_names}."
        )
    steps = [
        share_step,
        f"Start `{manifest.start_command}` and work as usual. `aidokit log` shows what the agent "
        "changed, and `aidokit undo` reverts it.",
    ]
    if not config.guard_only:
        steps.append(
            f"For larger work, type `{manifest.verb_prefix}intake` with what you want. Read the "
            "brief that it writes, then approve it: `aidokit task start ID`."
        )
    return steps


def _detect_adapters(
    tree: OverlayTree, registry: Registry, prompter: InitPrompter | None, detection_notes: list[str]
) -> tuple[str, ...]:
    """Return the adapter names to install, appending the reasons to `detection_notes`."""
    names, manifests_by_name = registry.list_adapter_names(), registry.read_manifests()
    if not names:
        raise registry.build_no_adapter_error()
    manifests = list(manifests_by_name.values())
    detection_notes += [
        f"a broken adapter, {n}: see `aidokit adapters`"
        for n in names
        if n not in manifests_by_name
    ]
    reasons = {
        manifest.name: f"the project has {path}"
        for manifest in manifests
        for path in manifest.engine_paths
        if (tree.root / path).exists()
    }
    names = [manifest.name for manifest in manifests]
    path_reasons = {
        manifest.name: f"`{manifest.binary}` is on the PATH"
        for manifest in manifests
        if manifest.binary and shutil.which(manifest.binary)
    }
    # Several CLIs on the PATH do not indicate which of them the project needs.
    if not reasons and not (prompter and len(path_reasons) > 1):
        reasons = path_reasons
    if not reasons and len(names) == 1:
        reasons = {names[0]: "it is the only one installed"}
    detection_notes += [f"{name}: {reason}" for name, reason in reasons.items()]
    selected_names = list(reasons) or (
        prompter.select_adapters(names, list(path_reasons)) if prompter else []
    )
    if not selected_names:
        hint = f"Name it with --adapter; one or more of {','.join(names)}."
        raise AidokitError("BAD_INVOCATION", "cannot tell which agent CLI you use", hint)
    return tuple(selected_names)


def detect_stacks(
    tree: OverlayTree, registry: Registry, prompter: InitPrompter | None, detection_notes: list[str]
) -> tuple[str, ...]:
    """Return the names of the matching stack packs, appending the reasons to `detection_notes`.

    `prompter`, if not None, must confirm each medium-confidence match.
    """
    packs = map(registry.get_stack_pack, registry.list_stack_pack_names())
    selected_names = []
    for pack, result in stacks.detect_stacks(packs, DetectContext(tree.root, CURRENT_OS)):
        name, reason = pack.manifest.name, result.reason or "detected"
        is_likely = result.confidence == "medium" and (
            not prompter or prompter.confirm_stack(name, reason)
        )
        if result.confidence == "high" or is_likely:
            selected_names.append(name)
            detection_notes.append(f"{name}: {reason}")
    return tuple(sorted(selected_names))


def _has_code(tree: OverlayTree, registry: Registry) -> bool:
    agent_paths = {*manifest.engine_paths for manifest in registry.read_first_party_manifests()}
    names = [entry.name for entry in tree.root.iterdir()] if tree.root.is_dir() else []
    return any(
        not n.lower().startswith((".", *_NON_CODE_PREFIXES)) and n not in agent_paths for n in names
    )
