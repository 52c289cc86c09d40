"""The `bypass` rule: detect commands that skip or disable git hooks."""

from __future__ import annotations

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.command_matching import PatternViolation
from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments
from aidokit_watchdog.shell.programs.git import is_scratch_repository

_SUBCOMMANDS_WITH_HOOKS = (
    "commit",
    "push",
    "merge",
    "pull",
    "rebase",
    "am",
    "cherry-pick",
    "revert",
)
_OPTIONS_WITH_VALUES = """-m -F -C -c -t -o --message --file --author --date --reuse-message
    --reedit-message --template --trailer --fixup --squash --push-option"""
_HOOK_ENABLE_VARIABLES = ("HUSKY", "LEFTHOOK")
_HOOK_SKIP_VARIABLES = """SKIP PREK_SKIP HUSKY_SKIP_HOOKS LEFTHOOK_EXCLUDE OVERCOMMIT_DISABLE
    SKIP_SIMPLE_GIT_HOOKS"""
_HOOKS_PATH_KEY = "core.hookspath"
_DISABLED_DIRECTORY_MARKERS = ("no", "empty", "dis")  # as in `no-hooks` and `hooks.disabled`


def check_hook_bypass(invocation: Invocation) -> list[PatternViolation]:
    """Return a violation if `invocation`, of git or a hook manager, skips or disables git hooks."""
    if invocation.name == "git":
        allow_entry = (
            None
            if is_scratch_repository(invocation, invocation.cwd)
            else _find_git_bypass(invocation)
        )
    else:
        is_uninstall = invocation.argv[1:2] in (["uninstall"], ["--uninstall"])
        allow_entry = " ".join(invocation.argv[:2]) if is_uninstall else None
    if allow_entry is None or "--help" in invocation.argv:
        return []
    return [PatternViolation(kinds.BYPASSES_HOOKS, invocation, allow_entry, allow_entry)]


def _find_git_bypass(invocation: Invocation) -> str | None:
    """Return the part of the git command `invocation` that bypasses hooks, or None."""
    global_options = ParsedArguments(
        invocation.argv[1:], "-C -c --git-dir --work-tree --config-env", stop_at_operand=True
    )
    subcommand, *arguments = global_options.operands or [""]
    if subcommand == "config":
        return _find_config_bypass(invocation, arguments)
    options = ParsedArguments(arguments, _OPTIONS_WITH_VALUES, attached_options="-S -u")
    if subcommand not in _SUBCOMMANDS_WITH_HOOKS or options.has_option("--dry-run --abort"):
        return None
    if options.has_option("--no-verify --no-verif --no-veri"):
        return f"git {subcommand} --no-verify"
    if subcommand in ("commit", "am") and options.has_option("-n"):
        return f"git {subcommand} -n"
    for setting in global_options.get_values("-c --config-env"):
        key, _, directory = setting.partition("=")
        if key.lower() == _HOOKS_PATH_KEY and not _is_hooks_directory(invocation, directory):
            return f"git -c {key}={directory} {subcommand}"
    for name in (name.upper().removeprefix("ENV:") for name in invocation.variables):
        value = invocation.get_variable(name) or ""
        is_disabled = name in _HOOK_ENABLE_VARIABLES and value in ("0", "false")
        is_skipped = name in _HOOK_SKIP_VARIABLES.split() and value not in ("", "0", "$" + name)
        if (
            is_disabled
            or is_skipped
            or (name.startswith("GIT_CONFIG") and _HOOKS_PATH_KEY in value.lower())
        ):
            return f"{name}={value} git {subcommand}"
    return None


def _find_config_bypass(invocation: Invocation, arguments: list[str]) -> str | None:
    """Return the `git config` command if its `arguments` disable the hooks path, or None."""
    options = ParsedArguments(arguments, "-f --file --type")
    operands = options.operands
    action = operands.pop(0) if operands[:1] in (["set"], ["unset"], ["get"]) else ""
    if "".join(operands[:1]).lower() != _HOOKS_PATH_KEY or action == "get":
        return None
    is_unset = action == "unset" or options.has_option("--unset --unset-all")
    if is_unset or (operands[1:] and not _is_hooks_directory(invocation, operands[1])):
        return " ".join(["git config", *action.split(), operands[0]])
    return None


def _is_hooks_directory(invocation: Invocation, directory: str) -> bool:
    """Return whether `directory` appears to contain real hooks.

    Setting `core.hooksPath` to the project's hooks enables them, so it is not a bypass.
    """
    name = directory.lower()
    is_dummy = name.startswith(("/tmp", "/dev")) or any(
        marker in name for marker in _DISABLED_DIRECTORY_MARKERS
    )
    return ("hook" in name or "husky" in name) and (
        not is_dummy or invocation.is_directory(directory)
    )
