"""Compute the output of `echo` and `printf`."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.invocation import Invocation
from aidokit_watchdog.shell.syntax.lexer import decode_escapes
from aidokit_watchdog.shell.syntax.limits import MAX_TEXT_LENGTH


def handle_printf(call: Invocation) -> bool:
    """Invalidate the variable that `printf -v` assigns."""
    if call.words[:1] == ["-v"] and call.words[1:]:
        call.shell.invalidate_variable(call.words[1])
        call.output = ""
    return True


def render_echo(call: Invocation) -> str:
    """Return the output of the `echo` invocation `call`."""
    flags, flag_count = "", 0
    for word in call.args:
        if word[:1] != "-" or word == "-" or word[1:].strip("neE"):
            break
        flags, flag_count = flags + word, flag_count + 1
    text = " ".join(call.args[flag_count:])
    return (decode_escapes(text) if "e" in flags else text) + ("" if "n" in flags else "\n")


def render_printf(call: Invocation) -> str | None:
    """Return the output of `printf`, or None for a directive other than `%s`, `%d` or `%b`."""
    words = call.args[call.args[:1] == ["--"] :]
    if not words or len(words[0]) * len(words) > MAX_TEXT_LENGTH:
        return None
    prefix, *directives = (
        decode_escapes(words[0], decode_quotes=True).replace("%%", "\1").split("%")
    )
    if any(directive[:1] not in ("s", "d", "b") for directive in directives):
        return None
    values, pieces = words[:0:-1], []
    while True:
        pieces.append(prefix)
        for directive in directives:
            value = values.pop() if values else ""
            pieces += [decode_escapes(value) if directive[0] == "b" else value, directive[1:]]
        if not values or not directives:
            return "".join(pieces).replace("\1", "%")
