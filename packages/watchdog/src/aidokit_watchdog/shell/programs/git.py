"""The handler for git: each subcommand's effects on the working tree, history and remote.

Subcommands that only write the files in their arguments are registered in `registry`.
"""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.invocation import ParsedArguments
from aidokit_watchdog.shell.evaluate.state import is_resolved, is_subpath
from aidokit_watchdog.shell.programs.registry import count_subcommand_words, run_handler
from aidokit_watchdog.system.filesystem import read_small_text
from aidokit_watchdog.system.paths import find_checkout_root, resolve_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.api import ChangeKind
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_READ_ONLY_SUBCOMMANDS = """blame cat-file check-attr check-ignore cherry count-objects describe
    diff diff-files diff-index diff-tree for-each-ref fsck grep help log ls-files ls-remote ls-tree
    merge-base name-rev range-diff rev-list rev-parse shortlog show show-branch show-ref status var
    verify-commit version whatchanged"""
_METADATA_SUBCOMMANDS = ("fetch", "tag", "remote", "notes")
# Subcommand -> (trigger arguments, reason). With no trigger arguments, it is always destructive.
_DESTRUCTIVE_SUBCOMMANDS = {
    "reflog": ("expire delete", "expiring the reflog makes old commits unrecoverable"),
    "gc": ("--prune=now --prune=all", "pruning now loses unreachable commits"),
    "prune": ("", "pruning now loses unreachable commits"),
    "filter-branch": ("", "git filter-branch rewrites history"),
    "filter-repo": ("", "git filter-repo rewrites history"),
}
# Options with which a subcommand may discard data, depending on the repository state.
_DISCARD_OPTIONS_BY_SUBCOMMAND = {
    **dict.fromkeys(("merge", "rebase", "cherry-pick", "revert", "am"), "--abort --skip"),
    **dict.fromkeys(("checkout", "switch"), "-f --force --discard-changes -B -C --force-create"),
    **dict.fromkeys(("clean", "worktree", "checkout-index"), "-f --force"),
    "branch": "-D -M -C -f --force",
    "push": "-f --force --force-with-lease -d --delete --mirror --prune",
    "read-tree": "--reset",
    "reset": "--hard --keep --merge",
    "restore": "",
    "rm": "--cached",
    "stash": "",
}


def handle_git(call: Invocation) -> bool:
    """Record the effects of a git command.

    Afterwards `call.words` starts at the subcommand, which the rules rely on.
    """
    options = ParsedArguments(
        call.words, "-C -c --git-dir --work-tree --namespace", stop_at_operand=True
    )
    if git_directory := options.get_value("--git-dir"):
        call.variables["GIT_DIR"] = [git_directory]
    work_tree = options.get_values("--work-tree") or call.shell.variables.get("GIT_WORK_TREE") or []
    for directory in options.get_values("-C") + work_tree[-1:]:
        call.change_directory(directory)
    if not options.operands:
        return True
    subcommand, *words = _expand_alias(options)
    if subcommand.startswith("!"):
        return call.run_script(f'{subcommand[1:]} "$@"', words)
    if words[:1] in (["-h"], ["--help"]):
        return True
    call.words = [subcommand, *words]
    if subcommand in _READ_ONLY_SUBCOMMANDS.split():
        for output_path in ParsedArguments(words, "--output -S -G -e").get_values("--output"):
            call.record_write(output_path)
        return True
    words = call.shell.expand_globs(words, call.shell.cwd)
    if subcommand in _DESTRUCTIVE_SUBCOMMANDS:
        triggers, reason = _DESTRUCTIVE_SUBCOMMANDS[subcommand]
        matched_triggers = set(triggers.split()) & set(words)
        if (matched_triggers or not triggers) and not {"-n", "--dry-run", "--analyze"} & set(words):
            _record_destructive_effect(call, reason)
    call.words[1:] = words
    if subcommand in _SUBCOMMAND_HANDLERS:
        return bool(_SUBCOMMAND_HANDLERS[subcommand](call, words))
    if count_subcommand_words("git", [subcommand, *words]):
        return run_handler(call)
    return subcommand in _METADATA_SUBCOMMANDS or (
        subcommand == "reflog" and words[:1] in ([], ["show"])
    )


def _expand_alias(options: ParsedArguments) -> list[str]:
    """Return the subcommand and its arguments, expanding an alias defined with `-c`."""
    subcommand, *words = options.operands
    if subcommand in (
        *_DESTRUCTIVE_SUBCOMMANDS,
        *_DISCARD_OPTIONS_BY_SUBCOMMAND,
        *_SUBCOMMAND_HANDLERS,
    ) or count_subcommand_words("git", [subcommand]):
        return options.operands  # git ignores an alias that shadows a built-in command
    for name, _, value in (setting.partition("=") for setting in options.get_values("-c")):
        if name == f"alias.{subcommand}" and value.strip():
            return ([value] if value[0] == "!" else value.split()) + words
    return options.operands


def may_discard_changes(call: Invocation) -> bool:
    """Return whether the git command `call` may discard changes or commits.

    This is a fast precheck, so that ordinary git commands import no further rule modules.
    """
    subcommand, *words = call.words
    if subcommand not in _DISCARD_OPTIONS_BY_SUBCOMMAND:
        return subcommand == "update-ref" or bool(get_restored_paths(call))
    options = ParsedArguments(words)
    if subcommand == "stash":
        return options.operands[:1] in (["drop"], ["clear"])
    if subcommand == "push" and any(word.startswith(("+", ":")) for word in options.operands):
        return True
    return options.has_option(_DISCARD_OPTIONS_BY_SUBCOMMAND[subcommand]) or bool(
        get_restored_paths(call)
    )


def is_scratch_repository(call: Invocation, directory: str | None) -> bool:
    """Return whether `directory` is in a temporary directory or a clone made by this command.

    The agent is allowed to reset such a repository.
    """
    state = call.state
    if directory and any(is_subpath(directory, clone) for clone in state.cloned_repositories):
        return True
    home = state.env.get("HOME") or state.env.get("USERPROFILE") or state.checkout_root
    real_path = resolve_path(directory or state.checkout_root)
    if any(is_subpath(real_path, resolve_path(root)) for root in (state.checkout_root, home)):
        return False
    return any(
        is_subpath(real_path, resolve_path(temp_root))
        for temp_root in (state.temp_directory, "/tmp", "/var/tmp")
    )


def _record_destructive_effect(call: Invocation, reason: str) -> None:
    """Record `reason` as a destructive effect, unless `call` runs in a scratch repository."""
    if call.cwd is None:
        call.state.record_destructive_effect(f"{reason}, in a directory that may be the project")
    elif not is_scratch_repository(call, call.cwd):
        call.state.record_destructive_effect(reason)


def resolve_pathspec(call: Invocation, word: str) -> str:
    """Convert the pathspec `word` to a path, a selection or a placeholder."""
    if word.startswith((":/", ":(top)")) and call.cwd:
        relative_path = word[2:] if word[1] == "/" else word[6:]
        word = os.path.join(find_checkout_root(call.cwd) or call.cwd, relative_path)
    if word.startswith(":"):
        return call.state.create_placeholder(word)
    if is_resolved(word) and ("*" in word or "?" in word):
        from aidokit_watchdog.shell.evaluate.file_selection import select_by_glob

        return select_by_glob(call.state, word, call.cwd, is_pathspec=True)
    return word


def has_exclusion(pathspecs: list[str]) -> bool:
    """Return whether any of `pathspecs` is an exclude pathspec."""
    return any(word.startswith((":!", ":^", ":(exclude")) for word in pathspecs)


def _record_pathspec_changes(call: Invocation, kind: ChangeKind, words: list[str]) -> None:
    if has_exclusion(words):
        return
    for word in words:
        pathspec = resolve_pathspec(call, "." if word == "*" else word)
        if kind != "restore" or call.resolve_path(pathspec) != call.state.checkout_root:
            call.record_change(kind, pathspec, recursive=True)


def _is_branch(call: Invocation, name: str) -> bool:
    git_directory = os.path.join(find_checkout_root(call.cwd or call.state.cwd) or "", ".git")
    packed_refs = read_small_text(os.path.join(git_directory, "packed-refs")) or ""
    return f" refs/heads/{name}\n" in packed_refs or os.path.isfile(
        f"{git_directory}/refs/heads/{name}"
    )


def get_restored_paths(call: Invocation) -> list[str]:
    """Return the pathspecs that `checkout`, `restore` or `show HEAD:file > file` overwrites."""
    subcommand, *words = call.words
    if subcommand in ("show", "cat-file"):
        relative_path, target = (
            "".join(words[-1:]).partition(":")[2].removeprefix("./"),
            call.output_target,
        )
        return [target] if isinstance(target, str) and target.endswith(f"/{relative_path}") else []
    options = ParsedArguments(words, "-b -B --orphan --conflict -s --source")
    operands = options.operands
    if subcommand == "restore":
        is_staged_only = options.has_option("-S --staged --stage") and not options.has_option(
            "-W --worktree"
        )
        return [] if is_staged_only else operands
    if subcommand != "checkout" or options.separator_index is not None:
        return operands[options.separator_index :] if subcommand == "checkout" else []
    if operands and not options.has_option("-b -B --orphan") and _is_path(call, operands[0]):
        return operands
    return [word for word in operands[1:] if is_resolved(operands[0]) or _is_path(call, word)]


def _is_path(call: Invocation, word: str) -> bool:
    """Return whether `word` is a pathspec rather than a branch name."""
    if word in call.state.selections or "*" in word or word.startswith(":/"):
        return True
    return call.path_exists(word) and not _is_branch(call, word)


def _handle_restore(call: Invocation, words: list[str]) -> None:
    _record_pathspec_changes(call, "restore", get_restored_paths(call))


def _handle_rm(call: Invocation, words: list[str]) -> None:
    options = ParsedArguments(words)
    if not options.has_option("-n --dry-run --cached"):
        _record_pathspec_changes(call, "delete", options.operands)


def _handle_mv(call: Invocation, words: list[str]) -> None:
    options = ParsedArguments(words)
    if not options.has_option("-n --dry-run"):
        call.emulate_command("mv", options.operands)


def _handle_stash(call: Invocation, words: list[str]) -> bool:
    if words[:1] in (["list"], ["show"], ["drop"], ["clear"]):
        return True
    options = ParsedArguments(words, "-m --message")
    if options.has_option("-a --all") and options.operands in ([], ["push"], ["save"]):
        _record_destructive_effect(
            call,
            "git stash --all removes ignored files, including the watchdog's state"
            " (for a baseline, use `aidokit exec --at HEAD -- COMMAND`)",
        )
    return False


def _handle_submodule(call: Invocation, words: list[str]) -> None:
    if words[:1] == ["add"]:
        call.record_write(resolve_pathspec(call, ":/.gitmodules"))
    elif words[:1] == ["deinit"] and ParsedArguments(words).has_option("-f --force"):
        _record_destructive_effect(call, "force-removing a submodule loses its uncommitted changes")
    elif "foreach" in words:
        call.cwd = None
        script = ParsedArguments(words[words.index("foreach") + 1 :], stop_at_operand=True).operands
        call.run_program(["sh", "-c", " ".join(script)], is_wrapper=False)


_SUBCOMMAND_HANDLERS: dict[str, Callable[[Invocation, list[str]], bool | None]] = {
    "branch": lambda call, words: True,
    "checkout": _handle_restore,
    "clean": lambda call, words: ParsedArguments(words, "-e").has_option("-n --dry-run"),
    "mv": _handle_mv,
    "restore": _handle_restore,
    "rm": _handle_rm,
    "stash": _handle_stash,
    "submodule": _handle_submodule,
    "worktree": lambda call, words: words[:1] == ["list"],
}
