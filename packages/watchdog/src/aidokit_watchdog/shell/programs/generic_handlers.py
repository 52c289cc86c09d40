"""Generic handlers, for programs that their registry settings describe completely."""

from __future__ import annotations

import os

from aidokit_watchdog.shell.evaluate.invocation import Invocation

# Options of any formatter whose value could be mistaken for a path to rewrite.
_FORMATTER_VALUE_OPTIONS = """
    --config --config-path --config-file --settings-path --settings-file --sp --src --exclude
    --extend-exclude --force-exclude --include --ignore --ignore-path --ignore-pattern
    --ignore-words --skip --extend-skip --skip-glob --select --extend-select --line-length
    --target-version --output-format --output-file --cache-dir --cache-location --stdin-filename
    --stdin-filepath --plugin --parser --ext --format --rule --rulesdir --style --profile --edition
    --manifest-path --max-warnings --log-level --print-width --tab-width --trailing-comma --package
    --per-file-ignores --known-first-party --known-local-folder --project --thirdparty
"""


def handle_file_writer(
    call: Invocation,
    output_slice: tuple[int, int | None] = (0, 0),
    output_options: str = "",
    value_options: str = "",
    enabled_by: str = "",
    disabled_by: str = "",
    is_exhaustive: bool = False,
    is_long_only: bool = False,
) -> bool:
    """Record writes to the operands in `output_slice` and the values of `output_options`.

    `enabled_by` and `disabled_by` list the options that enable and disable writing. `is_exhaustive`
    means that the program writes nothing else. See `ParsedArguments` for `value_options` and
    `is_long_only`.
    """
    options = call.parse_options(f"{value_options} {output_options}", is_long_only=is_long_only)
    if (enabled_by and not options.has_option(enabled_by)) or options.has_option(disabled_by):
        return False
    for word in options.operands[slice(*output_slice)] + options.get_values(output_options):
        if word != "-":
            call.record_write(word)
    return is_exhaustive


def handle_chmod_or_chown(call: Invocation) -> bool:
    """Record a write to each file operand of `chmod`, `chown` or `chgrp`.

    Arguments are parsed manually because a mode such as `-x` resembles an option.
    """
    words = [word for word in call.args if word[:2] != "--" and word.strip("RfvchHLP") != "-"]
    has_reference = any(word.startswith("--reference") for word in call.args)
    is_executable_mode = "".join(words[:1]).endswith(("+x", "755"))
    for word in words[not has_reference :]:
        if is_executable_mode and "/.git/hooks/" in (call.resolve_path(word) or ""):
            continue  # making a hook executable enables it
        if word in call.state.selections:
            call.record_change("write", word, recursive="-R" in call.args)
        else:
            call.record_write(word, lambda text: text)
    return False


def handle_git_config(call: Invocation) -> bool:
    """Record the write of `git config --file`."""
    options = call.parse_options("-f --file --type --default")
    is_read = options.has_option("--get --get-all --get-regexp") or options.operands[:1] == ["get"]
    is_edit = options.has_option("--unset --unset-all --remove-section -e --edit")
    if is_read or (len(options.operands) < 2 and not is_edit):
        return True
    for word in options.get_values("-f --file"):
        call.record_write(word)
    return False


def handle_aidokit_init(call: Invocation) -> bool:
    """Record the target directory of `aidokit init`, if it is certain.

    After a failed `cd`, the command would run in the project instead.
    """
    operands = call.parse_options("--adapter --stack --tier --mcp").operands
    word = operands[0] if operands else "."
    path = call.resolve_path(word)
    is_new = os.path.isabs(word) and not call.path_exists(word)
    if path and (is_new or call.is_directory(word)):
        call.state.analysis.init_directories.append(path)
    return False


def handle_destructive_program(call: Invocation, reason: str, required_prefix: str = "") -> bool:
    """Record `reason` as a destructive effect, if an argument starts with `required_prefix`."""
    is_triggered = not required_prefix or any(
        word.startswith(required_prefix) for word in call.args
    )
    if is_triggered and "--help" not in call.args:
        call.state.record_destructive_effect(f"{call.name} {reason}")
    return False


def handle_formatter(
    call: Invocation,
    enabled_by: str = "",
    disabled_by: str = "",
    value_options: str = "",
    is_long_only: bool = False,
) -> bool:
    """Record a `format` change to each operand, or to the working directory if there is none.

    `enabled_by` and `disabled_by` list the options that enable and disable rewriting.
    """
    options = call.parse_options(
        f"{_FORMATTER_VALUE_OPTIONS} {value_options}", is_long_only=is_long_only
    )
    if (enabled_by and not options.has_option(enabled_by)) or options.has_option(
        f"{disabled_by} -h --help --version"
    ):
        return False
    for word in options.operands or ["."]:
        word = word.removesuffix("...") or "."  # Go's ./...
        if word in call.state.selections or call.path_exists(word):
            call.record_change("format", word, recursive=True)
    return False
