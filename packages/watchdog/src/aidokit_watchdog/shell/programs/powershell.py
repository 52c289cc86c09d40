"""Interpret PowerShell statements, strings and variables. `cmdlets` handles the commands."""

from __future__ import annotations

import os
import re

from aidokit_watchdog.shell.evaluate.globs import matches_glob
from aidokit_watchdog.shell.evaluate.invocation import Invocation, build_preview
from aidokit_watchdog.shell.programs.cmdlets import run_command, run_static_method
from aidokit_watchdog.shell.syntax.limits import check_nesting, check_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.invocation import ShellProtocol, Stream

_TOKEN_PATTERN = re.compile(
    r"""(?P<blank>[ \t\r]+|`\r?\n|<\#.*?(?:\#>|\Z)|\#[^\n]*)
    |(?P<here>@(?P<quote>['"])\r?\n.*?(?:\n(?P=quote)@|\Z))
    |(?P<redirect>[\d*]?>>?(?:&\d)?)
    |(?P<open>[$@]?\(|@?\{)|(?P<close>[)}])|(?P<end>&&|\|\||[;\n])|(?P<sign>[|,&=])
    |(?P<variable>\$[\w:]+(?=[ \t]*=))
    |(?P<word>(?:'(?:''|[^'])*'?|"(?:`.|""|[^"`])*"?|\$\{[\w:]*\}|`[^\r\n]|[^\s'"`;|,&(){}>])+)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_WORD_PART_PATTERN = re.compile(r"""'((?:''|[^'])*)'?|"((?:`.|""|[^"`])*)"?|([^'"]+)""", re.DOTALL)
_EXPANSION_PATTERN = re.compile(
    r"`(.)|\$\{([\w:]*)\}|\$((?:env:)?\w+)|\$\([^()]*\)?", re.DOTALL | re.I
)
_KEYWORDS = ("if", "elseif", "else", "try", "catch", "finally", "while", "for", "foreach", "do")
_CMD_TRANSLATIONS = (
    (r" //?[a-z](?= |$)", ""),
    (r"\bif (?:not )?exist \S{1,300} ", ""),
    (r"%(\w+)%", r"${env:\1}"),
    (r"(?<![&>])&(?!&)", ";"),
)


def run_script(shell: ShellProtocol, text: str) -> Stream:
    """Evaluate the PowerShell script `text` in `shell`, and return its output."""
    check_size(len(text))
    return _PowerShellInterpreter(shell, text.lstrip("\ufeff")).evaluate_block(shell.state.depth)


def handle_powershell(call: Invocation) -> bool:
    """Analyze the script passed to `pwsh -Command`."""
    for index, word in enumerate(call.words):
        if word.lower() in ("-c", "-command"):
            call.output = run_script(call.shell.fork(call.cwd), " ".join(call.words[index + 1 :]))
            call.is_wrapper = True
            return True
    return False


def handle_cmd(call: Invocation) -> bool:
    """Analyze the command of `cmd /c` as PowerShell.

    With their switches removed, cmd's file commands are PowerShell aliases.
    """
    switch_indexes = [
        index for index, word in enumerate(call.words) if word.lower() in ("/c", "//c")
    ]
    if switch_indexes:
        words = call.words[switch_indexes[0] + 1 :]
        text = " ".join(f'"{word}"' if " " in word and words[1:] else word for word in words)
        for pattern, replacement in _CMD_TRANSLATIONS:
            text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
        run_script(call.shell.fork(call.cwd), text)
    return False


class _PipelineStage:
    """One command of a pipeline. Each argument is a list, because commas create arrays."""

    def __init__(self) -> None:
        self.arguments: list[list[str]] = []
        self.redirects: list[tuple[str, str]] = []
        self.is_command = False
        self.pending_operator = ""  # a comma or redirect whose operand is not yet parsed

    def add_values(self, values: list[str]) -> None:
        """Add `values` as an argument, or as the operand of `pending_operator` if one is set."""
        if self.pending_operator == "," and self.arguments:
            self.arguments[-1] = self.arguments[-1] + values
        elif ">" in self.pending_operator:
            self.redirects += [(self.pending_operator, value) for value in values[:1]]
        else:
            self.arguments.append(values)
        self.pending_operator = ""


class _PowerShellInterpreter:
    """A single-pass interpreter over the tokens of a PowerShell script."""

    def __init__(self, shell: ShellProtocol, text: str) -> None:
        self.shell = shell
        self.state = shell.state
        self.tokens = (
            match for match in _TOKEN_PATTERN.finditer(text) if match.lastgroup != "blank"
        )

    def evaluate_block(self, depth: int) -> Stream:
        """Evaluate statements up to the closing bracket, and return the last one's result."""
        check_nesting(depth)
        stage, variable_name = _PipelineStage(), ""
        stdin: Stream = None
        result: Stream = None
        for match in self.tokens:
            self.state.consume_steps(1)
            kind, text = match.lastgroup, match[0]
            if kind == "close":
                break
            if kind == "end" and (stage.arguments or text != "\n"):
                result = self.assign_variable(variable_name, self.run_stage(stage, stdin))
                stage, variable_name, stdin = _PipelineStage(), "", None
            elif text == "|":
                stage, stdin = (
                    _PipelineStage(),
                    self.capture_output(self.run_stage(stage, stdin)),
                )
            elif kind == "variable" and not stage.arguments:
                variable_name = text[1:].lower()
            elif kind == "open":
                self.evaluate_group(stage, text, stdin, depth)
            else:
                self.handle_token(stage, kind or "", text)
        return (
            self.assign_variable(variable_name, self.run_stage(stage, stdin))
            if stage.arguments
            else result
        )

    def handle_token(self, stage: _PipelineStage, kind: str, text: str) -> None:
        """Add the token `text` of type `kind` to `stage`."""
        if text == "&":
            stage.is_command = True
        elif text == "," or (kind == "redirect" and "&" not in text):
            stage.pending_operator = text
        elif kind == "here":
            body = text.partition("\n")[2][:-3].rstrip("\r")
            stage.add_values([body if text[1] == "'" else self.expand_variables(body)])
        elif kind in ("word", "variable"):
            stage.is_command |= not stage.arguments and text[0] not in "'\"$" and not text.isdigit()
            stage.add_values(self.expand_word(text))

    def evaluate_group(
        self, stage: _PipelineStage, opening_bracket: str, stdin: Stream, depth: int
    ) -> None:
        """Evaluate the group that `opening_bracket` starts, and add its result to `stage`."""
        first_word = "".join(stage.arguments[0]).lower() if stage.arguments else ""
        if opening_bracket == "{":
            self.shell.variables["_"] = self.to_strings(stdin)
        if first_word == "function":  # the body runs only when called, and calls are not analyzed
            self.skip_block()
        else:
            stage.add_values(self.to_strings(self.capture_output(self.evaluate_block(depth + 1))))
        if opening_bracket == "{" and first_word in (*_KEYWORDS, "function"):
            stage.arguments, stage.is_command = [], False

    def skip_block(self) -> None:
        """Consume the tokens up to the matching closing bracket."""
        depth = 1
        for match in self.tokens:
            depth += (match.lastgroup == "open") - (match.lastgroup == "close")
            if not depth:
                return

    def to_strings(self, stream: Stream) -> list[str]:
        """Return the items of `stream` as strings, with placeholders for unknown items."""
        items = stream if isinstance(stream, list) else [stream]
        return [item if isinstance(item, str) else self.create_placeholder(item) for item in items]

    def create_placeholder(self, output: Stream) -> str:
        """Return a placeholder that represents `output`."""
        placeholder = self.state.create_placeholder(
            f"({output.name})" if isinstance(output, Invocation) else "(...)"
        )
        self.state.substitutions[placeholder] = output
        return placeholder

    def capture_output(self, output: Stream) -> Stream:
        """Mark the last invocation's output as captured rather than displayed; return `output`."""
        if output is not None:
            self.state.redirect_output(-1, "")
        return output

    def assign_variable(self, name: str, result: Stream) -> Stream:
        """Assign `result` to the variable `name`, unless `name` is empty. Return `result`."""
        if name:
            self.capture_output(result)
            self.shell.variables[name] = self.to_strings(result)
        return result

    def run_stage(self, stage: _PipelineStage, stdin: Stream) -> Stream:
        """Evaluate `stage` with the pipeline input `stdin`, and return its output."""
        arguments = stage.arguments
        output: Stream = None
        if not arguments or not arguments[0]:
            return None
        if arguments[0][0].startswith("[") and "]::" in arguments[0][0]:
            run_static_method(Invocation(self.shell, arguments[0][0], [], None), arguments[1:])
        elif stage.is_command:
            output = run_command(
                Invocation(self.shell, arguments[0][0], [], stdin), arguments[1:], run_script
            )
        elif len(arguments) == 1:
            output = list(arguments[0])
        elif arguments[1] == ["in"]:  # the header of a foreach loop
            name = self.state.restore_source_text(arguments[0][0]).lstrip("$").lower()
            self.shell.variables[name] = arguments[2] if len(arguments) == 3 else None
        else:
            output = self.apply_filter(
                [self.state.restore_source_text("".join(words)).lower() for words in arguments]
            )
            self.state.analysis.is_read_only = False
        for operator, word in stage.redirects:
            preview = (
                build_preview(self.shell, output, append=">>" in operator)
                if operator[0] == ">"
                else None
            )
            if word and word.lower() != "nul":
                self.state.record_change(
                    "write", word.replace("\\", "/"), self.shell.cwd, preview=preview
                )
        return output

    def apply_filter(self, condition: list[str]) -> Stream:
        """Return the files in `$_` that satisfy `condition`, such as `$_.Name -like '*.md'`."""
        if (
            len(condition) != 3
            or condition[0] not in ("$_.name", "$_.extension")
            or "$" in condition[2]
        ):
            return None

        def is_selected(path: str, _: bool) -> bool:
            name = os.path.basename(path).lower()
            property_value = name if condition[0] == "$_.name" else os.path.splitext(name)[1]
            return condition[1] in (
                ("-eq", "-like")
                if matches_glob(condition[2], property_value)
                else ("-ne", "-notlike")
            )

        selections = map(self.state.selections.get, self.get_variable("_"))
        return [
            self.state.register_selection(selection.add_filter(is_selected)) if selection else None
            for selection in selections
        ]

    def expand_word(self, text: str) -> list[str]:
        """Expand the quotes, variables and leading tilde in the word `text`."""
        variable_match = re.fullmatch(r"\$(\w+)(?:\.FullName)?", text, re.IGNORECASE)
        if variable_match:
            return self.get_variable(variable_match[1])
        if re.match(r"\$\w+[.\[]", text):
            return [self.state.create_placeholder(text)]
        pieces = [
            literal.replace("''", "'")
            + self.expand_variables(double_quoted.replace('""', '"') + unquoted)
            for literal, double_quoted, unquoted in _WORD_PART_PATTERN.findall(text)
        ]
        word = "".join(pieces)
        is_home = word[:2] in ("~", "~/", "~\\")
        return [self.get_variable("home")[0] + word[1:] if is_home else word]

    def expand_variables(self, text: str) -> str:
        """Expand the variables and backtick escapes in `text`."""

        def expand_match(match: re.Match[str]) -> str:
            if match[1]:
                return {"n": "\n", "t": "\t", "r": "\r"}.get(match[1], match[1])
            result = " ".join(self.get_variable(match[2] or match[3] or "(...)"))
            self.state.consume_steps(len(result) // 100)
            return result

        return _EXPANSION_PATTERN.sub(expand_match, text)

    def get_variable(self, name: str) -> list[str]:
        """Return the values of the variable `name` (case-insensitive), or a placeholder."""
        lowercase_name = name.lower()
        values = self.shell.variables.get(lowercase_name)
        if lowercase_name in ("null", "true", "false"):
            values = ["" if lowercase_name == "null" else lowercase_name]
        elif values is None and lowercase_name in ("env:temp", "env:tmp"):
            values = [self.state.temp_directory]
        elif values is None and (
            lowercase_name in ("home", "pwd") or lowercase_name.startswith("env:")
        ):
            values = self.shell.get_variable(name.upper().removeprefix("ENV:"))
        return values or [self.state.create_placeholder("$" + name)]
