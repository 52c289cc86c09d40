"""Builders of the shell command that a CLI runs for every hook event.

Changing a command's text revokes trust in some CLIs.

Gemini and Grok substitute the environment's value for each `$name` in a command, and Grok skips a
command that references an unset variable. Neither substitutes `${name-}`, which is a valid variable
reference in both POSIX shells and PowerShell.
"""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

ShellKind = Literal["any", "posix", "powershell"]

MESSAGE_PLACEHOLDER = "$m"
"""The placeholder for the failure message in the `notice` and `refusal` of `hook_command`."""

CANNOT_START = (
    "aidokit watchdog: cannot start, so nothing is guarded. The person must install "
    "Python 3.9+ or restore .aido/watchdog (aidokit sync --apply)."
)

# The only commands allowed when the watchdog cannot start, and only with literal arguments.
_READ_ONLY_COMMANDS = ("pwd", "ls", "cat", "head", "tail", "grep", "git status")
READ_ONLY_COMMAND_PATTERN = f"({'|'.join(_READ_ONLY_COMMANDS)})( [-a-zA-Z0-9./_ ]*)?"


def hook_command(
    adapter: str,
    *,
    writes: Sequence[str],
    notice: Mapping[str, object],
    refusal: Mapping[str, object],
    start: str = "$PWD",
    arguments: str = "",
    shell: ShellKind = "any",
) -> str:
    """Return a command that finds the project root from `start` and runs its watchdog.

    By default it is valid in both a POSIX shell and PowerShell. For a CLI that has a field for
    each, `shell` selects a shorter, single-shell command. `start` and `arguments` always use POSIX
    syntax.

    The watchdog always exits 0, so any other status means that an interpreter did not start, and
    the next is tried. If none starts, the command prints a fallback response. It prints `refusal`
    if the payload contains, as quoted strings, all the words of one item of `writes` (such as
    `PreToolUse Write`). A `command` key also matches the last word, unless its value is a simple
    read-only command such as `ls` or `cat`. Any other payload gets `notice`, so that reads and stop
    events proceed. On a branch without aidokit, every payload gets `notice`.
    """
    entry = _HookEntry(
        f"hook {adapter} {arguments}".strip(), start, _group_write_keywords(writes), notice, refusal
    )
    if shell != "any":
        return _build_posix_command(entry) if shell == "posix" else _build_powershell_command(entry)
    # `\'` opens a string only in PowerShell. So a POSIX shell parses the PowerShell part as an
    # unused argument, and PowerShell parses the POSIX part as a comment.
    # Cursor either prepends a pipe, whose payload PowerShell's `set` stores in a variable, or
    # appends a here-document, which the last command must therefore forward to the watchdog.
    posix = _build_posix_command(entry).replace("#>", "#''>")
    powershell = _build_powershell_command(entry)
    return rf"set aidokit\'' <#'; main() {{ {posix}; }}; main '#>; {powershell}; '\'"


def claude_style_command(
    adapter: str,
    *,
    edit_tools: Sequence[str],
    start: str = "$PWD",
    other_writes: Sequence[str] = (),
    shell: ShellKind = "any",
) -> str:
    """Return the `hook_command` for a CLI that uses Claude Code's events and response format.

    `edit_tools` are the tools to deny when the watchdog cannot start. `other_writes` adds calls
    whose event is not named `PreToolUse`.
    """
    denial = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": MESSAGE_PLACEHOLDER,
    }
    return hook_command(
        adapter,
        start=start,
        writes=[*(f"PreToolUse {tool}" for tool in edit_tools), *other_writes],
        notice={"systemMessage": MESSAGE_PLACEHOLDER},
        refusal={"hookSpecificOutput": denial},
        shell=shell,
    )


class _HookEntry(NamedTuple):
    arguments: str
    start_directory: str
    blocked_payloads: list[list[list[str]]]
    """The payload patterns to deny. A payload matches if it has a keyword from each inner list."""
    notice: Mapping[str, object]
    refusal: Mapping[str, object]


def _group_write_keywords(writes: Sequence[str]) -> list[list[list[str]]]:
    """Group `writes` by event into the patterns of `_HookEntry.blocked_payloads`."""
    tools_by_event: dict[tuple[str, ...], list[str]] = {}
    for *event, tool in map(str.split, writes):
        tools_by_event.setdefault(tuple(event), ["command"] if event else []).append(tool)
    return [[*([word] for word in event), names] for event, names in tools_by_event.items()]


def _build_posix_command(entry: _HookEntry) -> str:
    """Return the hook command for `entry` in POSIX shell syntax."""
    deny_condition = " || ".join(
        "{ " + " && ".join(f"has {shlex.join(keywords)}" for keywords in pattern) + "; }"
        for pattern in entry.blocked_payloads
    )
    read_patterns = "|".join(f"'{command} '*" for command in _READ_ONLY_COMMANDS)
    statements = [
        f"d={entry.start_directory}",
        "w=.aido/watchdog/__main__.py",
        "k=.aido/lock.json",
        'until [ -f "$d/$k" ] || [ -e "$d/.git" ] || [ "$d" = "${d%/*}" ]; do d=${d%/*}; done',
        f'r() {{ "$@" -I -S -X utf8 "$d/$w" {entry.arguments} && exit; }}',
        '[ -f "$d/$w" ] && { r python3; r python; r py -3; }',
        f"m={shlex.quote(CANNOT_START)}",
        'echo "$m" >&2',
        "read -r i",
        "c=",  # the payload's command; extracting it from a long payload would take minutes
        """[ ${#i} -lt 4000 ] && c=${i#*'"command":'} && c=${c#*'"'} && c=${c%%'"'*}""",
        f"""case "$c " in *[!-a-zA-Z0-9./_' ']*) ;; {read_patterns}) i=;; esac""",
        """has() { for x; do case $i in *'"'"$x"'"'*) return 0;; esac; done; return 1; }""",
        f'[ -f "$d/$k" ] && {{ {deny_condition or "false"}; }} && '
        f"{_format_posix_echo(entry.refusal)} && exit",
        _format_posix_echo(entry.notice),
    ]
    return re.sub(r"\$([a-z]|PWD)\b", r"${\1-}", "; ".join(statements))


def _format_posix_echo(response: Mapping[str, object]) -> str:
    parts = json.dumps(response, separators=(",", ":")).split(MESSAGE_PLACEHOLDER)
    return "echo " + f'"{MESSAGE_PLACEHOLDER}"'.join(map(shlex.quote, parts))


def _build_powershell_command(entry: _HookEntry) -> str:
    """Return the hook command for `entry` in Windows PowerShell 5.1 syntax.

    The result contains no single quote.
    """
    deny_condition = " -or ".join(
        "("
        + " -and ".join(
            _format_powershell_match("|".join(map(re.escape, group))) for group in pattern
        )
        + ")"
        for pattern in entry.blocked_payloads
    )
    variables = [name for name in re.findall(r"\$\{?(\w+)", entry.start_directory) if name != "PWD"]
    start_candidates = [
        *(f"${{env:{name}}}" for name in variables),
        "[Environment]::CurrentDirectory",
    ]
    argv = ["-I", "-S", "-X", "utf8", "$d/.aido/watchdog/__main__.py"]
    argv += shlex.split(re.sub(r"\$\{?(\w+)\}?", r"${env:\1}", entry.arguments))
    invocation = '& $p @(if ($p -eq "py") { "-3" }) $a'
    lock_condition = '(Test-Path -LiteralPath "$d/.aido/lock.json")'
    read_condition = _format_powershell_match(rf"command\x22: ?\x22{READ_ONLY_COMMAND_PATTERN}")
    statements = [
        f"$d = @(@({', '.join(start_candidates)}) -match {_quote_powershell_string('.')})[0]",
        f'while (!{lock_condition} -and !(Test-Path -LiteralPath "$d/.git") -and (Split-Path $d)) '
        "{ $d = Split-Path $d }",
        f"$a = {', '.join(map(_quote_powershell_string, argv))}",
        # Unless Cursor piped the payload in, Python inherits it, with no code page conversion.
        r"$i = ${aidokit\}",
        "if ($i) { ${global:OutputEncoding} = [Text.UTF8Encoding]::new() }",
        # `py` is first because `python3`, and often `python`, is only a Microsoft Store alias.
        'if (Test-Path -LiteralPath $a[4]) { foreach ($p in "py", "python", "python3") { '
        "if (Get-Command $p -CommandType Application -ErrorAction Ignore) { "
        f"if ($i) {{ $i | {invocation} }} else {{ {invocation} }}; "
        "if (${global:LASTEXITCODE} -eq 0) { exit 0 } } } }",
        f"$m = {_quote_powershell_string(CANNOT_START)}",
        "if (!$i) { $i = [Console]::In.ReadToEnd() }",
        f"if ({lock_condition} -and !({read_condition}) -and ({deny_condition or 0})) "
        f"{{ {_format_powershell_response(entry.refusal)} }} "
        f"else {{ {_format_powershell_response(entry.notice)} }}",
        "exit 0",
    ]
    return re.sub(r"(?<!`)\$([a-z])\b", r"${\1-}", "; ".join(statements))


def _format_powershell_match(pattern: str) -> str:
    return "$i -cmatch " + _quote_powershell_string(rf"\x22({pattern})\x22")


def _format_powershell_response(response: Mapping[str, object]) -> str:
    parts = json.dumps(response, separators=(",", ":")).split(MESSAGE_PLACEHOLDER)
    return _quote_powershell_string("${m-}".join(part.replace("$", r"\u0024") for part in parts))


def _quote_powershell_string(text: str) -> str:
    """Quote `text` as a PowerShell string in which variables are expanded."""
    return '"' + re.sub(r'["`]', r"`\g<0>", text).replace("'", "$([char]39)") + '"'
