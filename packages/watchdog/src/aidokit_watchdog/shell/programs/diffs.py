"""Handlers for programs that apply a diff. The changed paths are parsed from the diff."""

from __future__ import annotations

import re

from aidokit_watchdog.api import patch_changes
from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments
from aidokit_watchdog.shell.evaluate.streams import read_input, read_stream

_DIFF_HEADER_PATTERN = re.compile(r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n(?=@@)", re.MULTILINE)


def handle_patch(call: Invocation) -> bool:
    """Record the files that `patch` changes."""
    options = call.parse_options("-p -i -d -o -r -F -z --strip --input --directory --output")
    if options.has_option("--dry-run --check -C"):
        return True
    call.change_directory(options.get_value("-d --directory"))
    target = options.get_value("-o --output") or "".join(options.operands[:1])
    diff = read_input(call, options.get_values("-i --input") or options.operands[1:2]) or ""
    if target and target != "-":
        call.record_write(target)
    elif not target:
        _record_diff_changes(call, diff, options, options.get_value("-p --strip"))
    return False


def handle_git_apply(call: Invocation) -> bool:
    """Record the files that `git apply` changes."""
    options = call.parse_options("-p -C --directory --exclude --include --whitespace")
    if options.has_option("--check --stat --numstat --summary --cached") and not options.has_option(
        "--apply"
    ):
        return True
    if options.operands in ([], ["-"]) and _handle_reversed_git_diff(
        call, options.has_option("-R --reverse")
    ):
        return False
    diff = read_input(call, options.operands) or ""
    call.change_directory(options.get_value("--directory"))
    if not options.has_option("--exclude --include"):
        _record_diff_changes(call, diff, options, options.get_value("-p") or "1")
    return False


def _handle_reversed_git_diff(call: Invocation, is_reversed: bool) -> bool:
    """Record `git diff | git apply -R` as `git restore`. Return whether `call` has that form."""
    source = call.stdin
    if not isinstance(source, Invocation) or source.name != "git" or source.cwd != call.cwd:
        return False
    command, *words = source.args or [""]
    paths = [word for word in words if word not in ("--", "HEAD", "--binary")]
    is_restore = command == "diff" and is_reversed and all(map(call.path_exists, paths))
    if is_restore:
        call.emulate_command("git restore", paths or ["."])
    return is_restore


def handle_apply_patch(call: Invocation) -> bool:
    """Record the changes in the `*** Begin Patch` text passed to `apply_patch`."""
    text = call.args[0] if call.args else read_stream(call.stdin)
    for change in patch_changes(text) if text and "*** Begin Patch" in text else []:
        source = call.resolve_path(change.source) if change.source else None
        call.state.record_change(
            change.kind, change.path, call.cwd, source=source, preview=change.preview
        )
    return False


def _record_diff_changes(
    call: Invocation, diff: str, options: ParsedArguments, strip_count: str | None
) -> None:
    """Record a write or a deletion for each file header in the unified `diff`."""
    is_reversed = options.has_option("-R --reverse")
    _, *sections = _DIFF_HEADER_PATTERN.split(diff.replace("\r\n", "\n"))
    for old_path, new_path in zip(sections[::3], sections[1::3]):
        source_path, target_path = (new_path, old_path) if is_reversed else (old_path, new_path)
        if target_path == "/dev/null":
            call.record_change("delete", _strip_path_components(call, source_path, strip_count))
        else:
            call.record_write(_strip_path_components(call, target_path, strip_count))


def _strip_path_components(call: Invocation, path: str, strip_count: str | None) -> str:
    """Remove `strip_count` leading components from `path`, as `patch -p` does.

    Without a numeric `strip_count`, return the longest existing suffix of `path`, or an empty
    string.
    """
    components = path.strip().strip('"').split("/")
    if strip_count is not None and strip_count.isdecimal():
        return "/".join(components[int(strip_count[:3]) :])
    suffixes = ("/".join(components[start:]) for start in range(min(len(components), 9)))
    return next((suffix for suffix in suffixes if call.path_exists(suffix)), "")
