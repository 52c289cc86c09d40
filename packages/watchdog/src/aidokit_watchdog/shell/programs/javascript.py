"""Detect simple file system calls in inline JavaScript by scanning its tokens."""

from __future__ import annotations

import os
import re

from aidokit_watchdog.shell.evaluate.invocation import Invocation, ParsedArguments, build_preview
from aidokit_watchdog.shell.programs.wrappers import read_script
from aidokit_watchdog.shell.syntax.limits import MAX_NESTING_DEPTH, MAX_TEXT_LENGTH

MAX_CODE_LENGTH = 100_000  # longer code is not analyzed
_MAX_CALL_TOKENS = 200  # tokens scanned per argument list or assignment

_TOKEN_PATTERN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|`(?:\\.|[^`\\])*`?"""
    r"""|(?<=[(=,])/(?:\\.|[^/\\\n]){1,200}/|[\w$]+|[=!]==?|=>|>>|\n|\S""",
    re.DOTALL,
)
# Function name without `Sync` -> (equivalent shell command, number of path arguments).
_COMMAND_BY_FUNCTION = {
    **dict.fromkeys(("writeFile", "writeTextFile", "writeJson", "outputFile"), ("touch", 1)),
    **dict.fromkeys(("appendFile", "createWriteStream"), ("touch", 1)),
    **dict.fromkeys(("Bun.write", "truncate"), ("touch", 1)),
    "unlink": ("rm", 1),
    **dict.fromkeys(("rm", "rmdir", "Deno.remove"), ("rm -r", 1)),
    **dict.fromkeys(("copyFile", "cp", "copy"), ("cp -T", 2)),
    "rename": ("mv -T", 2),
    "mkdir": ("mkdir", 1),
}
# User-defined functions may also have these names.
_AMBIGUOUS_FUNCTION_NAMES = ("truncate", "copy", "cp", "rename", "rm", "open")
_FILE_MODULES = ("fs", "fsp", "fse", "promises", "Deno")
_REQUIRE_PATTERN = re.compile(r"""require\(['"](?:node:)?(fs|path|os)['"]\)(?=\.)""")
_QUOTE_CHARACTERS = ("'", '"', "`")


def handle_node(call: Invocation) -> bool:
    """Record the effects of the inline or piped code that a JavaScript runtime executes."""
    words = ["-e" if word == "-pe" else word for word in call.args]
    options = ParsedArguments(
        words, "-e -p -r --eval --print --require --import", stop_at_operand=True
    )
    code = options.get_value("-e -p --eval --print")
    if call.name == "deno":
        code = "".join(options.operands[:1])
    if not options.has_option("-c --check -v"):
        _JavaScriptScanner(call, code or read_script(call, options.operands) or "").scan_tokens()
    return options.has_option("-v")


class _JavaScriptScanner:
    """A token scanner that tracks only simple assignments and loops over array literals."""

    def __init__(self, call: Invocation, code: str) -> None:
        self.invocation = call
        code = _REQUIRE_PATTERN.sub(r"\1", code) if len(code) <= MAX_CODE_LENGTH else ""
        raw_tokens = _TOKEN_PATTERN.findall(code)
        self.tokens: list[str] = [
            token for token in raw_tokens if not token.startswith(("//", "/*"))
        ]
        self.variables: dict[str, str] = {}
        self.array_variables: dict[str, list[str]] = {}
        self.loop_variables: dict[str, list[str]] = {}  # the values each one iterates over
        self.placeholder = call.state.create_placeholder("...")
        call.state.consume_steps(len(self.tokens) // 20)

    def scan_tokens(self) -> None:
        """Process the assignments, loops and file system calls in `tokens`, in source order."""
        tokens = ["", "", *self.tokens, "", ""]
        for index in range(2, len(tokens) - 2):
            name, next_token = tokens[index], tokens[index + 1]
            if next_token == "=":
                expression = _split_arguments(tokens[index + 2 : index + _MAX_CALL_TOKENS], ";\n")[
                    0
                ]
                self.bind_variable(
                    name, self.evaluate_expression(expression), self.evaluate_array(expression)
                )
            elif next_token == "of":
                self.bind_loop_variable(
                    name, _split_arguments(tokens[index + 2 : index + _MAX_CALL_TOKENS], ";")[0]
                )
            elif next_token == "=>" or (next_token == ")" and tokens[index + 2] == "=>"):
                self.bind_loop_variable(
                    name, _find_for_each_receiver(tokens[max(index - _MAX_CALL_TOKENS, 0) : index])
                )
            elif next_token == "(" and self.has_file_effects(name, tokens[index - 2]):
                arguments = _split_arguments(tokens[index + 2 : index + _MAX_CALL_TOKENS], ";")
                self.record_call_per_iteration(name, tokens[index - 2], arguments)

    def bind_variable(self, name: str, value: str, items: list[str]) -> None:
        """Bind `name` to the string `value` and the array elements `items`."""
        self.variables[name], self.array_variables[name] = value, items
        self.loop_variables.pop(name, None)

    def bind_loop_variable(self, name: str, expression: list[str]) -> None:
        """Bind `name` as a loop variable over the array `expression`."""
        items = self.evaluate_array(expression)
        self.bind_variable(name, self.placeholder, [])
        self.loop_variables[name] = items or [self.placeholder]

    def evaluate_array(self, tokens: list[str]) -> list[str]:
        """Return the elements of the array literal or variable in `tokens`; empty if unknown."""
        if tokens[:1] == ["["] and tokens.count("]") == 1 and tokens[-1] == "]":
            return [
                self.evaluate_expression(part) for part in _split_arguments(tokens[1:], "") if part
            ]
        return self.array_variables.get("".join(tokens), [])

    def record_call_per_iteration(
        self, name: str, receiver: str, arguments: list[list[str]]
    ) -> None:
        """Record the call once per value of the loop variable in its first argument, if any."""
        variable = next((token for token in arguments[0] if token in self.loop_variables), "")
        for item in self.loop_variables.get(variable, [self.placeholder]):
            self.invocation.state.consume_steps(1)
            self.variables[variable] = item
            self.record_call(name, receiver, [self.evaluate_expression(part) for part in arguments])
        self.variables[variable] = self.placeholder

    def has_file_effects(self, name: str, receiver: str) -> bool:
        """Return whether the function `name` of `receiver` may affect files."""
        if name in _AMBIGUOUS_FUNCTION_NAMES:
            return receiver in _FILE_MODULES
        if name in ("open", "openSync", "execSync", "chdir"):
            return True
        return (
            name.removesuffix("Sync") in _COMMAND_BY_FUNCTION
            or f"{receiver}.{name}" in _COMMAND_BY_FUNCTION
        )

    def record_call(self, name: str, receiver: str, values: list[str]) -> None:
        """Record the effects of calling `name` on `receiver` with the argument `values`."""
        call = self.invocation
        if name == "execSync":
            call.run_script(values[0])
            call.is_wrapper = False
        elif name == "chdir":
            call.change_directory(values[0])
        elif name in ("open", "openSync"):
            if "".join(values[1:2]).startswith(("w", "a")):
                call.record_write(values[0])
        elif name.startswith("writeFile"):
            call.record_write(values[0], build_preview(call.shell, "".join(values[1:2])))
        else:
            command, path_count = (
                _COMMAND_BY_FUNCTION.get(f"{receiver}.{name}")
                or _COMMAND_BY_FUNCTION[name.removesuffix("Sync")]
            )
            call.emulate_command(command, values[:path_count])

    def evaluate_expression(self, tokens: list[str], depth: int = 0) -> str:
        """Evaluate `tokens`: a string, a variable, a concatenation or a `path.join` call.

        Return a placeholder for any other expression.
        """
        if not tokens or depth > MAX_NESTING_DEPTH:
            return self.placeholder
        leading_text = "".join(tokens[:8])
        for prefix, value in (("process.cwd()", "."), ("__dirname", "."), ("os.tmpdir()", "/tmp")):
            if leading_text == prefix:
                return value
        if tokens[-1] == ")" and leading_text.startswith(("path.join(", "path.resolve(", "join(")):
            parts = _split_arguments(tokens[tokens.index("(") + 1 :], "")
            joined_path = os.path.normpath(
                "/".join(self.evaluate_expression(part, depth + 1) for part in parts)
            )
            return joined_path if len(joined_path) < MAX_TEXT_LENGTH else self.placeholder
        if any(operator != "+" for operator in tokens[1::2]) or not len(tokens) % 2:
            return self.placeholder
        text = "".join(self.evaluate_token(token) for token in tokens[::2])
        return text if len(text) < MAX_CODE_LENGTH else self.placeholder

    def evaluate_token(self, token: str) -> str:
        """Return the value of the string literal or variable `token`."""
        if not token.startswith(_QUOTE_CHARACTERS):
            return self.variables.get(token, self.placeholder)
        text = re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], token[1:-1])
        if token[0] == "`":
            return re.sub(r"\$\{([^{}]*)\}", self.resolve_interpolation, text)
        return text

    def resolve_interpolation(self, match: re.Match[str]) -> str:
        """Return the value of the `${name}` interpolation in `match`."""
        value = self.variables.get(match[1], self.placeholder)
        return value if len(value) < _MAX_CALL_TOKENS else self.placeholder


def _find_for_each_receiver(preceding_tokens: list[str]) -> list[str]:
    """Return the tokens of `LIST` if `preceding_tokens` ends with `LIST.forEach(`."""
    while preceding_tokens[-1:] == ["("]:
        preceding_tokens.pop()
    if preceding_tokens[-2:] != [".", "forEach"]:
        return []
    if preceding_tokens[-3:-2] != ["]"] or "[" not in preceding_tokens:
        return preceding_tokens[-3:-2]
    return preceding_tokens[-1 - preceding_tokens[::-1].index("[") : -2]


def _split_arguments(tokens: list[str], terminators: str) -> list[list[str]]:
    """Split `tokens` at top-level commas, up to an unmatched bracket or one of `terminators`."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth < 0 or (not depth and token in terminators):
            break
        if token == "," and not depth:
            arguments.append([])
        elif token != "\n":
            arguments[-1].append(token)
    return arguments
