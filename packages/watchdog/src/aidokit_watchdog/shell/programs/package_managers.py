"""Handlers for package managers and release tools, mainly to detect version bumps."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments
from aidokit_watchdog.shell.programs.registry import (
    HANDLER_REGISTRY,
    count_subcommand_words,
    run_handler,
)

_DIRECTORY_OPTIONS = "-C --prefix --cwd --dir --directory --project -P"
_OPTIONS_WITH_VALUES = f"""{_DIRECTORY_OPTIONS} -w -F -m -p --workspace --filter --message --preid
    --tag-version-prefix --registry --loglevel --package --output-format --python --manifest-path
    --current-version --config-file --color --new-version --bump --exclude"""
_BUMP_FLAGS = "--new-version --major --minor --patch --premajor --preminor --prepatch --prerelease"
_MANIFEST_EDIT_SUBCOMMANDS = (["pkg", "set"], ["pkg", "delete"])
# Only scripts that match one of these keywords are looked up, so `npm run build` reads no file.
_RISKY_SCRIPT_KEYWORDS = (
    *("db", "reset", "drop", "wipe", "nuke", "destroy", "down", "migrat", "prisma"),
    *("publish", "release", "deploy", "clean", "prune", "purge", "fresh"),
)
_NODE_READ_ONLY_SUBCOMMANDS = (
    "ls",
    "list",
    "view",
    "info",
    "outdated",
    "why",
    "whoami",
    "root",
    "help",
)


def handle_version_bump(
    call: Invocation, trigger_operands: str = "", enabled_by: str = "", disabled_by: str = ""
) -> bool:
    """Record a version bump if `call` has one of `trigger_operands` or an option in `enabled_by`.

    `*` matches any operand; if both are empty, the program always bumps. `disabled_by` lists the
    options and operands with which it only prints.
    """
    options = call.parse_options(_OPTIONS_WITH_VALUES + " -b")
    operands = set(options.operands)
    if "-DdryRun=true" in call.args:
        return False
    if options.has_option(f"--dry-run -h --help --version {disabled_by}") or operands & set(
        disabled_by.split()
    ):
        return False
    has_trigger = (
        bool(operands)
        if trigger_operands == "*"
        else bool(operands & set(trigger_operands.split()))
    )
    if has_trigger or options.has_option(enabled_by) or not (trigger_operands or enabled_by):
        call.change_directory(
            options.get_value(_DIRECTORY_OPTIONS) if call.name not in ("mvn", "mvnw") else None
        )
        _record_version_bump(call)
    return False


def _record_version_bump(call: Invocation) -> None:
    call.state.analysis.version_bump_directories.append(call.cwd or call.state.cwd)


def handle_package_manager(call: Invocation) -> bool:
    """Skip the global options of a package manager, and run the handler of its subcommand."""
    words = call.words[call.name == "cargo" and "".join(call.words[:1])[:1] == "+" :]
    options = ParsedArguments(words, _OPTIONS_WITH_VALUES, stop_at_operand=True)
    words = options.operands
    if words[:2] == ["tool", "run"]:
        words = words[1:]
    if not count_subcommand_words(call.name, words):
        return False
    call.change_directory(
        options.get_value("-C --directory" if words[0] == "run" else _DIRECTORY_OPTIONS)
    )
    call.words = words
    return run_handler(call)


def handle_node_package_manager(call: Invocation) -> bool:
    """Record the tools, scripts, version bumps and manifest edits of npm, pnpm, yarn or bun."""
    value_options = (
        _OPTIONS_WITH_VALUES.replace(" -w ", " ") if call.name == "pnpm" else _OPTIONS_WITH_VALUES
    )
    global_options = ParsedArguments(call.words, value_options, stop_at_operand=True)
    words = global_options.operands
    if words[:1] == ["workspace"]:
        words = words[2:]
    if words[:1] == ["pm"] or (
        words[1:] and words[0] == "run" and _is_installed_tool(call.name, words[1])
    ):
        words = words[1:]
    if not words:
        return global_options.has_option("-v")
    if call.name == "bun" and (
        global_options.has_option("-e --eval") or words[0] in ("-e", "--eval")
    ):
        call.name = "node"
        return run_handler(call)
    if words[0] in ("exec", "x", "dlx") or _is_installed_tool(call.name, words[0]):
        call.change_directory(global_options.get_value(_DIRECTORY_OPTIONS))
        call.run_program(["npx", *words[words[0] in ("exec", "x", "dlx") :]])
        return False
    options = ParsedArguments(call.words, value_options)
    operands = ParsedArguments(words, value_options).operands
    call.change_directory(options.get_value(_DIRECTORY_OPTIONS))
    _record_package_script(call, words)
    if options.has_option("-h --help --dry-run"):
        return False
    is_manifest_edit = operands[:2] in _MANIFEST_EDIT_SUBCOMMANDS or operands == ["init"]
    if _is_version_bump(operands, options):
        _record_version_bump(call)
    elif is_manifest_edit and not options.has_option("-w --workspace --workspaces"):
        call.record_write("package.json")
    return words[0] in _NODE_READ_ONLY_SUBCOMMANDS


def _record_package_script(call: Invocation, words: list[str]) -> None:
    """Analyze the `package.json` script that `words` names.

    A script that is not found is recorded as a program of the same name.
    """
    is_run = words[0] in ("run", "run-script")
    name, *arguments = words[is_run:] or [""]
    if call.name == "npm" and not is_run:
        return
    is_risky = any(
        keyword in " ".join([name, *arguments[:2]]) for keyword in _RISKY_SCRIPT_KEYWORDS
    )
    script = _read_package_script(call, name) if is_risky else None
    arguments = [word for word in arguments if word != "--"]
    if script is not None:
        call.run_detached(" ".join([script, *arguments]), is_remote=False)
    elif name:
        Invocation(call.shell, name, arguments, call.stdin).register_invocation()


def _read_package_script(call: Invocation, name: str) -> str | None:
    """Return the script `name` from `package.json`, or None if it is missing or recursive."""
    from aidokit_watchdog import fastjson
    from aidokit_watchdog.shell.evaluate.streams import read_file_text

    if sum(name in ancestor.argv for ancestor in call.get_call_chain()) > 2:
        return None  # recursive script
    try:
        manifest = fastjson.loads((read_file_text(call, "package.json") or "").lstrip("\ufeff"))
        return str(manifest["scripts"][name])
    except (ValueError, LookupError, TypeError):
        return None


def _is_installed_tool(manager: str, word: str) -> bool:
    """Return whether `word` is a known tool that `manager` runs by name (npm does not)."""
    handler = HANDLER_REGISTRY.get(word, HANDLER_REGISTRY.get(f"{word}/format", ("",)))[0]
    return manager != "npm" and (
        handler in ("generic_handlers.handle_formatter", "package_managers.handle_version_bump")
        or word == "rimraf"
    )


def _is_version_bump(operands: list[str], options: ParsedArguments) -> bool:
    if operands[:1] == ["version"]:
        return operands[1:2] not in ([], ["check"]) or options.has_option(_BUMP_FLAGS)
    if operands[:2] in _MANIFEST_EDIT_SUBCOMMANDS:
        return any(word.partition("=")[0] == "version" for word in operands[2:])
    return False
