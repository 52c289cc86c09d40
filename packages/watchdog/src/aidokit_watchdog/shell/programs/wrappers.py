"""Handlers for programs that run another program or a script."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.invocation import (
    Invocation,
    ParsedArguments,
    get_aidokit_arguments,
)
from aidokit_watchdog.shell.syntax.limits import MAX_LOOP_STEPS

_UV_VALUE_OPTIONS = """--with --with-editable --with-requirements --from --spec --python -p -w
    --project --directory --package --extra --group --only-group --no-group --env-file --index
    --index-url --extra-index-url --default-index --pip-args --cache-dir --resolution
    --exclude-newer"""
_XARGS_VALUE_OPTIONS = """-a -d -E -I -J -j -L -n -P -s --arg-file --delimiter --max-args
    --max-procs --max-chars --jobs"""
_PROGRAM_BY_NODE_PACKAGE = {
    "@changesets/cli": "changeset",
    "@lerna-lite/cli": "lerna",
    "@ast-grep/cli": "ast-grep",
    "markdownlint-cli": "markdownlint",
}


def handle_wrapper(
    call: Invocation,
    value_options: str = "",
    skip_count: int = 0,
    directory_options: str = "",
    script_options: str = "",
    join_operands: bool = False,
    is_long_only: bool = False,
) -> bool:
    """Analyze the command that follows a wrapper's options and `skip_count` operands.

    `directory_options` and `script_options` list the options that specify the working directory and
    a script. With `join_operands`, the operands form one script. See `ParsedArguments` for
    `value_options` and `is_long_only`.
    """
    options = ParsedArguments(
        call.words, value_options, stop_at_operand=True, is_long_only=is_long_only
    )
    call.change_directory(options.get_value(directory_options))
    argv = options.operands[skip_count:]
    if join_operands:
        return call.run_script(" ".join(argv))
    if argv[1:] and argv[0] in script_options.split():
        return call.run_script(argv[1])
    return _apply_env_assignments(call, argv[1:] if argv[:1] == ["--"] else argv)


def handle_script_option(call: Invocation, script_options: str) -> bool:
    """Analyze the script passed as the value of one of `script_options`."""
    script = ParsedArguments(call.words, script_options).get_value(script_options)
    if script is not None:
        call.run_script(script)
    return False


def handle_command_after_separator(call: Invocation) -> bool:
    """Analyze the command that follows `--`."""
    if "--" in call.words:
        call.run_program(call.words[call.words.index("--") + 1 :])
    return False


def handle_command_alias(call: Invocation, command: str) -> bool:
    """Analyze `call` as `command` followed by the same arguments."""
    call.run_program([*command.split(), *call.words], is_wrapper=False)
    return False


def handle_env(call: Invocation) -> bool:
    """Analyze the command that `env` runs, with its directory and variable assignments."""
    options = ParsedArguments(
        call.words, "-u -C -S --unset --chdir --split-string", stop_at_operand=True
    )
    call.change_directory(options.get_value("-C --chdir"))
    argv = (options.get_value("-S --split-string") or "").split() + options.operands
    return _apply_env_assignments(call, argv[1:] if argv[:1] == ["-"] else argv)


def _apply_env_assignments(call: Invocation, argv: list[str]) -> bool:
    """Apply the leading `NAME=value` words of `argv`, and analyze the remaining command."""
    call.shell = call.shell.fork(call.cwd)
    for index, word in enumerate(argv):
        name, equals, value = word.partition("=")
        if not equals or not name.isidentifier():
            return call.run_program(argv[index:])
        call.shell.variables[name] = [value]
    return True


def handle_python_runner(call: Invocation) -> bool:
    """Analyze the command of `uv run`, `uvx` or `pipx run`.

    Return False, because they may also write a lock file or a virtual environment.
    """
    options = ParsedArguments(call.words, _UV_VALUE_OPTIONS, stop_at_operand=True)
    call.change_directory(options.get_value("--directory"))
    argv = options.operands
    if argv and (argv[0] == "-" or argv[0].endswith(".py")):
        call.run_program(["python", *argv])
    elif argv:
        call.run_program(
            [argv[0].partition("@")[0].partition("==")[0].partition("[")[0], *argv[1:]]
        )
    return False


def handle_node_runner(call: Invocation) -> bool:
    """Analyze the command or script of `npx`, `pnpx` or `bunx`."""
    options = ParsedArguments(
        call.words, "-p -c -w --package --call --workspace", stop_at_operand=True
    )
    script = options.get_value("-c --call")
    if script is not None:
        call.run_script(script)
    elif options.operands:
        package, *arguments = options.operands
        package = package[:1] + package[1:].partition("@")[0]
        program = _PROGRAM_BY_NODE_PACKAGE.get(package, package)
        call.run_program([program, *arguments[arguments[:1] == ["--"] :]])
    return False


def read_script(call: Invocation, operands: list[str]) -> str | None:
    """Return an interpreter's script if it is piped in or this command line wrote it, else None."""
    is_stdin = not operands or operands[0] in ("-", "/dev/stdin")
    call.record_script_source(call.stdin if is_stdin else operands[0])
    if not is_stdin and call.resolve_path(operands[0]) not in call.state.change_indexes_by_path:
        return None
    from aidokit_watchdog.shell.evaluate.streams import read_file_text, read_stream

    return read_stream(call.stdin) if is_stdin else read_file_text(call, operands[0])


def handle_unsupported_interpreter(call: Invocation) -> bool:
    """Record only the source of the script; its code is not analyzed."""
    options = ParsedArguments(call.words, stop_at_operand=True)
    if not options.has_option("-r -c"):
        read_script(call, options.operands if options.separator_index is None else [])
    return False


def handle_shell(call: Invocation) -> bool:
    """Analyze the script that a POSIX shell gets from `-c`, stdin or a generated file."""
    words = ["-o" if word == "+o" else word for word in call.args]
    options = ParsedArguments(words, "-o -O --rcfile --init-file", stop_at_operand=True)
    operands = options.operands
    if options.has_option("-n"):
        return True
    if options.has_option("-c"):
        return bool(operands) and _run_script_with_arguments(call, operands[0], operands[1:])
    if options.has_option("-s"):
        operands = ["-", *operands]
    text = read_script(call, operands)
    if text is None:
        return False
    call.stdin = None
    return _run_script_with_arguments(call, text, operands)


def _run_script_with_arguments(call: Invocation, text: str, arguments: list[str]) -> bool:
    """Analyze the script `text`, with `arguments` as `$0`, `$1` and so on."""
    call.shell = call.shell.fork(call.cwd)
    call.shell.variables["0"] = arguments[:1] or None
    return call.run_script(text, arguments[1:])


def run_generated_script(call: Invocation, word: str) -> None:
    """Analyze the script `word`, written by this command line, with its shebang interpreter."""
    text = read_script(call, [word])
    if text is not None:
        first_line = text.partition("\n")[0]
        interpreter = first_line[2:].split() if first_line.startswith("#!") else ["sh"]
        call.run_program([*interpreter, word, *call.words], is_wrapper=False)


def handle_source(call: Invocation) -> bool:
    """Analyze a sourced script in the current shell. An `activate` script counts as read-only."""
    text = read_script(call, call.args) if call.args else None
    if text is not None:
        call.shell.run_script(text)
    return text is not None or "".join(call.args[:1]).endswith("/activate")


def handle_python(call: Invocation) -> bool:
    """Analyze the module (`-m`), inline code (`-c`) or script that Python runs."""
    words = call.words
    index = 0
    while index < len(words) and words[index][:1] == "-" and words[index] != "-":
        options = ParsedArguments(words[index : index + 2], "-c -m -W -X", stop_at_operand=True)
        name, value = options.parsed_options[-1] if options.parsed_options else ("", "")
        letters = words[index].lstrip("-bBdEiIOPqRsSuvx")
        index += 2 if letters in ("c", "m", "W", "X") else 1
        if letters[:1] == "m" and name == "-m":
            return call.run_program([value, *words[index:]])
        if letters[:1] == "c" and name == "-c":
            return _analyze_python_code(call, value, ["-c", *words[index:]])
    if words == ["-V"]:
        return True
    if (get_aidokit_arguments(call.argv) or [])[:1] in (["exec"], ["check"]):
        return call.run_program(["aidokit", *words[index + 1 :]])
    text = read_script(call, words[index:])
    return text is not None and _analyze_python_code(call, text, words[index:])


def _analyze_python_code(call: Invocation, code: str, argv: list[str]) -> bool:
    from aidokit_watchdog.shell.programs.python_code import analyze_python

    call.record_script_source(code)
    analyze_python(call, code, call.shell.expand_globs(argv, call.cwd))
    return False


def handle_xargs(call: Invocation) -> bool:
    """Analyze the commands that `xargs` or `parallel` builds from its input."""
    from aidokit_watchdog.shell.evaluate.streams import read_file_text, read_stream

    options = ParsedArguments(
        call.args, _XARGS_VALUE_OPTIONS, attached_options="-i", stop_at_operand=True
    )
    argv = options.operands or ["echo"]
    argument_file = options.get_value("-a --arg-file")
    text = read_stream(call.stdin) if argument_file is None else read_file_text(call, argument_file)
    replace_string = options.get_value("-I -J -i --replace")
    if call.name == "parallel":
        if ":::" in argv:
            argv, text = argv[: argv.index(":::")], "\n".join(argv[argv.index(":::") + 1 :])
        script = " ".join(argv)
        argv, replace_string = ["sh", "-c", script if "{}" in script else script + " {}"], "{}"
    text = call.state.create_placeholder("{}") if text is None else text.replace("\0", "\n")
    is_line_delimited = replace_string is not None or options.has_option("-0 --null -d --delimiter")
    items = [item for item in text.splitlines() if item] if is_line_delimited else text.split()
    call.stdin, call.is_wrapper = None, True
    if replace_string is None and options.get_value("-n --max-args") != "1":
        return not items or call.run_program(argv + items)
    replace_string = replace_string if replace_string is None else replace_string or "{}"
    for item in items:
        call.state.consume_steps(len(argv))
        call.run_program(
            [*argv, item]
            if replace_string is None
            else [word.replace(replace_string, item) for word in argv]
        )
        if call.state.step_count > MAX_LOOP_STEPS:
            break
    call.output = call.output if len(items) == 1 else None
    return call.state.step_count <= MAX_LOOP_STEPS
