"""Handlers for programs that delete, create, copy and move files."""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.invocation import Invocation, build_preview, is_remote_path
from aidokit_watchdog.shell.evaluate.state import is_resolved, is_subpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.api import ChangeKind

_TARGET_DIRECTORY_OPTIONS = "-t --target-directory"
_RSYNC_VALUE_OPTIONS = """-e -f -T --exclude --include --exclude-from --include-from --filter --rsh
    --files-from --chmod --chown --log-file --bwlimit --timeout --link-dest --port"""


def handle_rm(call: Invocation, recursive: bool = False) -> bool:
    """Record the deletions of `rm`. `recursive` is set for tools that always recurse."""
    options = call.parse_options()
    operands = options.operands
    if recursive:  # these tools expand quoted wildcards themselves
        from aidokit_watchdog.shell.evaluate.globs import to_glob_word

        operands = call.shell.expand_globs([to_glob_word(word) for word in operands], call.cwd)
    recursive = recursive or options.has_option("-r -R --recursive")
    for word in operands:
        path = call.resolve_path(word)
        if recursive and path is None:
            _check_unresolved_removal(call, word)
        if recursive or path is None or not os.path.isdir(path) or os.path.islink(path):
            call.record_change("delete", word, recursive=recursive)
    return False


def _check_unresolved_removal(call: Invocation, word: str) -> None:
    """Record a destructive effect if the unresolved `word` may expand to a critical directory.

    For example, `rm -r "$DIR"/*` deletes `/*` if `DIR` is unset.
    """
    state = call.state
    if call.cwd is None and state.restore_source_text(word) in ("*", "./*"):
        state.record_destructive_effect("it deletes everything in an unknown directory")
    placeholders = [char for char in word if not is_resolved(char)]
    names = [state.restore_source_text(placeholder).strip("${}") for placeholder in placeholders]
    is_unset = all(name.isidentifier() and name not in call.shell.variables for name in names)
    has_dynamic_variables = any(
        invocation.name in ("source", ".", "eval") for invocation in state.analysis.invocations
    )
    is_checked = state.has_shell_option("u", "nounset") or any(
        map(state.has_test_for, placeholders)
    )
    if placeholders and is_unset and not (has_dynamic_variables or is_checked):
        literal_text = "".join(filter(is_resolved, word))
        directory = (
            call.resolve_path(literal_text.removesuffix("*"))
            if literal_text.endswith(("/", "/*"))
            else None
        )
        if directory and (
            is_subpath(state.checkout_root, directory) or directory == state.env.get("HOME")
        ):
            state.record_destructive_effect(f"${names[0]} is not set, so it deletes {literal_text}")


def handle_rmdir(call: Invocation) -> bool:
    """Record the deletion of each operand that is an empty directory."""
    for word in call.parse_options().operands:
        path = call.resolve_path(word)
        try:
            if path and not os.listdir(path):
                call.record_change("delete", word)
        except OSError:
            continue
    return False


def handle_mkdir(call: Invocation) -> bool:
    """Record the directories that `mkdir` creates, including their parents."""
    for word in call.parse_options("-m --mode -o -g").operands:
        path = call.resolve_path(word)
        if path:
            call.state.append_change("mkdir", path)
        while path and path not in call.state.created_directories:
            call.state.created_directories.add(path)
            path = os.path.dirname(path)
    return False


def handle_copy_or_move(
    call: Invocation, kind: ChangeKind = "write", value_options: str = ""
) -> bool:
    """Record the transfers of `cp`, `mv` or `install`. `kind` is `write` or `move`."""
    options = call.parse_options(f"{_TARGET_DIRECTORY_OPTIONS} -S --suffix {value_options}")
    operands = options.operands + options.get_values(_TARGET_DIRECTORY_OPTIONS)
    if len(operands) < 2 or (call.name == "install" and options.has_option("-d --directory")):
        return False
    *sources, target = operands
    is_into_directory = not options.has_option("-T --no-target-directory") and (
        len(sources) > 1
        or options.has_option(_TARGET_DIRECTORY_OPTIONS)
        or target.endswith("/")
        or call.is_directory(target)
    )
    is_no_clobber = options.has_option("-n --no-clobber") or options.get_value("--update") == "none"
    for source in sources:
        name = source if options.has_option("--parents") else os.path.basename(source.rstrip("/"))
        destination = os.path.join(target, name.lstrip("/")) if is_into_directory else target
        if call.resolve_path(source) is None and is_into_directory:
            destination = target
        if not (is_no_clobber and call.path_exists(destination)):
            record_transfer(call, kind, source, destination)
    return False


def record_transfer(call: Invocation, kind: ChangeKind, source: str, destination: str) -> None:
    """Record a copy (`kind` is `write`) or a `move` of `source` to the full path `destination`."""
    state, source_path, destination_path = (
        call.state,
        call.resolve_path(source),
        call.resolve_path(destination),
    )
    if kind == "move" and (source_path is None or destination_path is None):
        # With either path unknown this may be a rename, so it counts as a deletion only if the
        # destination is outside the checkout.
        is_outside_checkout = destination_path is not None and not is_subpath(
            destination_path, state.checkout_root
        )
        call.record_change("delete" if is_outside_checkout else "write", source, recursive=True)
        kind = "write"
    if kind == "move" and destination == "/dev/null":
        call.record_change("delete", source)
    if source_path and destination_path and state.is_directory(source_path):
        state.created_directories.add(destination_path)
    reader = Invocation(call.shell, "cat", [source_path or source], None)
    state.record_change(
        kind, destination, call.cwd, source=source_path, preview=build_preview(call.shell, reader)
    )


def handle_ln(call: Invocation) -> bool:
    """Record a write for each link that `ln` creates."""
    options = call.parse_options(f"{_TARGET_DIRECTORY_OPTIONS} -S --suffix")
    operands = options.operands + options.get_values(_TARGET_DIRECTORY_OPTIONS)
    *sources, target = operands if len(operands) > 1 else [*operands, "."]
    is_into_directory = call.is_directory(target) or target.endswith("/")
    if options.has_option("-T") or (
        options.has_option("-n -h") and os.path.islink(call.resolve_path(target) or "")
    ):
        is_into_directory = False
    for source in sources:
        call.record_write(
            os.path.join(target, os.path.basename(source.rstrip("/")))
            if is_into_directory
            else target
        )
    return False


def handle_rsync_or_scp(call: Invocation) -> bool:
    """Record the local writes and deletions of `rsync` or `scp`."""
    is_rsync = call.name == "rsync"
    options = call.parse_options(_RSYNC_VALUE_OPTIONS if is_rsync else "-i -o -P -F -J")
    if len(options.operands) < 2 or options.has_option("-n --dry-run --list-only"):
        return False
    *sources, target = options.operands
    has_delete_option = any(option.startswith("--del") for option, _ in options.parsed_options)
    for source in sources:
        if options.has_option("--remove-source-files") and not is_remote_path(source):
            call.record_change("delete", source, recursive=True)
        if is_remote_path(target):
            continue
        is_contents_only = is_rsync and source.endswith("/")
        is_into_directory = len(sources) > 1 or target.endswith("/") or call.is_directory(target)
        is_into_directory = not is_contents_only and (
            is_into_directory or (is_rsync and call.is_directory(source))
        )
        name = os.path.basename(source.rpartition(":")[2].rstrip("/"))
        destination = os.path.join(target, name) if is_into_directory else target
        if is_remote_path(source):
            call.record_write(destination)
            continue
        if not (
            options.has_option("--ignore-existing")
            and os.path.isfile(call.resolve_path(destination) or "")
        ):
            record_transfer(call, "write", source, destination)
        if has_delete_option:
            _record_extraneous_deletions(call, source, destination)
    return False


def _record_extraneous_deletions(call: Invocation, source: str, destination: str) -> None:
    """Record that `rsync --delete` deletes the files in `destination` that `source` lacks."""
    source_path, destination_path = call.resolve_path(source), call.resolve_path(destination)
    if (
        source_path
        and destination_path
        and (os.path.isdir(source_path) or _is_new_empty_directory(call, source_path))
    ):
        source_root, prefix_length = source_path, len(destination_path)
        call.state.append_change(
            "delete",
            destination_path,
            selects=lambda path: not os.path.lexists(source_root + path[prefix_length:]),
        )


def _is_new_empty_directory(call: Invocation, directory: str) -> bool:
    """Return whether the command line created `directory` and cannot have written to it."""
    previous_commands = call.state.analysis.commands[:-1]
    has_only_mkdir = all(argv[0] in ("mkdir", "mktemp") for argv in previous_commands)
    written_paths = (
        change.path for change in call.state.analysis.changes if change.kind != "mkdir"
    )
    return (
        directory in call.state.created_directories
        and has_only_mkdir
        and not any(is_subpath(path, directory) for path in written_paths)
    )


def handle_tee(call: Invocation) -> bool:
    """Record a write of the standard input to each operand."""
    options = call.parse_options()
    for word in options.operands:
        call.record_write(
            word, build_preview(call.shell, call.stdin, append=options.has_option("-a --append"))
        )
    return True


def handle_dd(call: Invocation) -> bool:
    """Record a write to the `of=` operand."""
    for word in call.args:
        if word.startswith("of="):
            call.record_write(word[3:])
    return True


def handle_shred(call: Invocation) -> bool:
    """Record a write to each operand, or a deletion with `--remove`."""
    options = call.parse_options("-n -s --iterations --size")
    for word in options.operands:
        call.record_change("delete" if options.has_option("-u --remove") else "write", word)
    return False
