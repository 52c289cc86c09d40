"""Handlers for shell builtins that change the directory or variables, or evaluate text."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments
from aidokit_watchdog.shell.evaluate.streams import read_stream_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.invocation import Stream

_READ_VALUE_OPTIONS = "-a -d -i -n -N -p -t -u"


def handle_cd(call: Invocation) -> bool:
    """Update the working directory of `call.shell` for `cd`, `pushd` or `popd`."""
    shell = call.shell
    operands = call.parse_options().operands
    if call.name == "pushd":
        shell.directory_stack.append(shell.cwd)
    if call.name == "popd":
        directory = shell.directory_stack.pop() if shell.directory_stack else None
    else:
        if operands[:1] in ([], ["-"]):
            operands = shell.get_variable("OLDPWD" if operands else "HOME") or [""]
        directory = call.resolve_path(operands[0])
    shell.variables["OLDPWD"] = [shell.cwd or call.state.create_placeholder("$OLDPWD")]
    shell.variables.pop("PWD", None)
    state = call.state
    # If a previous command was not read-only, it may have created the directory.
    is_missing = directory and state.analysis.is_read_only and not state.is_directory(directory)
    may_continue = is_missing and not (
        state.has_shell_option("e", "errexit") or any(map(state.has_test_for, operands))
    )
    shell.cwd_if_cd_fails = (shell.cwd_if_cd_fails or shell.cwd) if may_continue else None
    shell.cwd = directory
    return True


def handle_set_or_shift(call: Invocation) -> bool:
    """Update the positional parameters of `call.shell` for `set` or `shift`."""
    shell = call.shell
    if call.name == "shift":
        arguments = shell.get_variable("@")
        shift_count = call.args[0] if call.args else "1"
        is_valid_count = shift_count.isdecimal() and len(shift_count) < 4
        shell.set_arguments(arguments[int(shift_count) :] if arguments and is_valid_count else None)
    elif call.args and (call.args[0] == "--" or call.args[0][:1] not in "-+"):
        shell.set_arguments(call.args[call.args[0] == "--" :])
    return True


def handle_variable_builtin(call: Invocation) -> bool:
    """Invalidate the variables named by `read`, `unset` and similar builtins.

    `mapfile` and `readarray` assign the lines of their input, if it is known.
    """
    for word in call.words:
        if word.isidentifier():
            call.shell.invalidate_variable(word)
    if call.name in ("mapfile", "readarray") and call.words:
        lines = read_stream_lines(call.stdin)
        if lines is not None:
            call.shell.variables[call.words[-1]] = lines
    return True


def handle_eval(call: Invocation) -> bool:
    """Analyze the script passed to `eval` or `trap`."""
    if call.name == "trap":
        actions = call.parse_options().operands
        return len(actions) < 2 or actions[0] == "-" or call.run_script(actions[0])
    call.state.consume_steps(len(call.args))
    call.output = call.shell.run_script(" ".join(call.args), call.stdin)
    call.is_wrapper = True
    return True


def handle_command_prefix(call: Invocation) -> bool:
    """Analyze the command after `command`, `builtin`, `exec` or `time`.

    It runs in the current shell, so a `cd` takes effect.
    """
    options = ParsedArguments(call.words, "-a -f -o --format --output", stop_at_operand=True)
    if call.name == "command" and options.has_option("-v -V"):
        return True
    for report_path in options.get_values("-o --output"):
        call.record_write(report_path)
    call.output = call.shell.run_program(options.operands, call.stdin)
    call.is_wrapper = bool(options.operands)
    return True


def get_read_iterations(condition: Stream) -> list[dict[str, str]] | None:
    """Return the variables of each `while read` iteration, or None if the input is unknown.

    `condition` is the output of the loop condition.
    """
    while isinstance(condition, list) and condition:
        condition = condition[0]
    if not isinstance(condition, Invocation) or condition.name != "read":
        return None
    lines = read_stream_lines(condition.stdin)
    if lines is None:
        return None
    names = condition.parse_options(_READ_VALUE_OPTIONS).operands or ["REPLY"]
    if len(names) > 1 and any(line in condition.state.selections for line in lines):
        return None
    ifs_value = condition.get_variable("IFS") or ""
    separator, padding = ifs_value if len(ifs_value.strip()) == 1 else None, [""] * len(names)
    field_lists = (line.strip().split(separator, len(names) - 1) for line in lines)
    return [dict(zip(names, fields + padding)) for fields in field_lists]
