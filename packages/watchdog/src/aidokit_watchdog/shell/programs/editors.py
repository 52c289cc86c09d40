"""Handlers for stream editors, which write files only with an in-place option."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments
from aidokit_watchdog.shell.evaluate.state import is_resolved


def handle_sed(call: Invocation) -> bool:
    """Record the files that `sed -i` edits."""
    words = list(call.args)
    for index, word in enumerate(words[:-2]):
        # BSD sed takes the backup suffix as a separate argument.
        suffix = words[index + 1]
        is_suffix = not suffix or (suffix[0] == "." and suffix[1:].isalnum())
        is_in_place = word[:1] == "-" and word.lstrip("-Enr") in ("i", "I")
        if is_in_place and is_suffix and not call.path_exists(suffix):
            words[index : index + 2] = [word + suffix]
            break
    options = ParsedArguments(words, "-e -f -l --expression --file", attached_options="-i -I")
    scripts, files = options.split_patterns_and_files()
    script = "\n".join(scripts)
    if len(script) == 1 and not is_resolved(script):  # the placeholder may expand to options
        files = [word for word in files if call.path_exists(word) or not is_resolved(word)]
    backup_suffix = options.get_value("-i -I --in-place")
    if backup_suffix is not None:
        record_in_place_edits(call, files, backup_suffix)
    return not options.has_option("-f --file") and "w " not in script


def record_in_place_edits(call: Invocation, files: list[str], backup_suffix: str = "") -> None:
    """Record a write to each of `files`, and to its backup if `backup_suffix` is set."""
    for word in files:
        if call.is_directory(word):
            continue
        if backup_suffix and "*" not in backup_suffix and call.resolve_path(word):
            call.record_write(word + backup_suffix)
        call.record_write(word)


def handle_ruby_or_perl(call: Invocation) -> bool:
    """Record the files that `-i` edits, or the source of the script. The code is not analyzed."""
    options = ParsedArguments(
        call.args, "-e -E -I -r", attached_options="-i -F -x -C -M -m", stop_at_operand=True
    )
    backup_suffix = options.get_value("-i")
    if backup_suffix is not None:
        record_in_place_edits(
            call, options.operands[not options.has_option("-e -E") :], backup_suffix
        )
    elif options.has_option("-e"):
        call.record_script_source(options.get_value("-e"))
    elif options.operands in ([], ["-"]):
        call.record_script_source(call.stdin)
    return False


def handle_awk(call: Invocation) -> bool:
    """Record the files that `awk -i inplace` edits."""
    options = call.parse_options(
        "-F -v -f -i -e --include --file --source --assign", stop_at_operand=True
    )
    operands = options.operands
    has_program = not options.has_option("-f --file -e --source")
    program = "".join(operands[:1] if has_program else options.get_values("-e --source"))
    if "inplace" in options.get_values("-i --include"):
        record_in_place_edits(call, [word for word in operands[has_program:] if "=" not in word])
    return bool(program) and not any(marker in program for marker in (">", "system", "| "))
