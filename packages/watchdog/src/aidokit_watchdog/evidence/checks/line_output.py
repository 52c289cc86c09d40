"""Attribute the output of a command line to its programs, using the lines that `echo` printed."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate import control_flow
from aidokit_watchdog.shell.evaluate.invocation import GREP_VALUE_OPTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_STATUS_VARIABLES = ("$?", "${PIPESTATUS[0]}", "${pipestatus[1]}", "$pipestatus[1]")
_FAILURE_SEARCH_TERMS = ("error", "error ts", "fail", "failed", "--- fail", "test result")
_NOISE_PREFIXES = ("#", ">", "?", "compiling", "deprecat", "no test", "npm", "ok", "pass", "warn")
_MAX_TRIMMED_LINES = 2  # the blank lines that a CLI may strip from the output
_QUIET_TOOLS = ("mypy", "tsc", "tsgo", "type-check", "typecheck", "vet", "vue-tsc")
_MAX_ECHOES = 50
_MAX_OUTPUT_LENGTH = 100_000
_DEFAULT_LINE_LIMIT = 10
_MIN_TAIL_LINES = 3


class LineOutput:
    """The `output` of the command line whose programs are `invocations`.

    The lines that `ignored_calls` may have printed are attributed to no program.
    """

    def __init__(
        self, invocations: list[Invocation], output: str, ignored_calls: list[Invocation]
    ) -> None:
        lines = _split_lines(output)
        self._invocations, self._lines = invocations, lines
        self._echoes = list(filter(_is_visible_echo, invocations))[:_MAX_ECHOES]
        self._line_index_by_echo: dict[Invocation, int] = {}
        start = 0
        for echo in self._echoes:
            text = _get_echo_text(echo)
            matches = (i for i in range(start, len(lines)) if _matches_echo_text(lines[i], text))
            index = next(matches, None)
            if index is not None:
                self._line_index_by_echo[echo], start = index, index + 1
        self._ignored_indexes = {i for call in ignored_calls for i in self.get_range(call)}

    def get_range(self, call: Invocation) -> range:
        """Return the indexes of the lines between the `echo` lines that surround `call`."""
        position = self._invocations.index(call)
        indexes = [self._line_index_by_echo.get(other) for other in self._invocations]
        start = max((i + 1 for i in indexes[:position] if i is not None), default=0)
        end = min((i for i in indexes[position:] if i is not None), default=len(self._lines))
        return range(start, len(self._lines) if is_redirected(call) else end)

    def get_lines(self, call: Invocation) -> list[str]:
        """Return the lines that `call` may have printed."""
        return [self._lines[i] for i in self.get_range(call) if i not in self._ignored_indexes]

    def read_echoed_status(self, call: Invocation) -> bool | None:
        """Return whether `call` succeeded according to a later `echo`, or None if none shows it."""
        later_calls = self._invocations[self._invocations.index(call) + 1 :]
        for echo in filter(self._echoes.__contains__, later_calls):
            text, index = _get_echo_text(echo), self._line_index_by_echo.get(echo)
            operators = control_flow.get_operators_between(call, echo)
            variable = next((name for name in _STATUS_VARIABLES if name in text), None)
            is_piped_status = variable not in (None, "$?") and self._follows_pipeline(echo, call)
            if index is not None and (is_piped_status or (variable and operators == [";"])):
                status = self._lines[index].strip()[text.index("$") :].lstrip()
                return status[0] == "0" if status[:1].isdigit() else None
            if operators == ["||"] or (index is not None and set(operators) == {"&&"}):
                return (index is None) == (operators == ["||"])
            if operators == ["&&"] and "$" not in text:
                return False
        return None

    def _follows_pipeline(self, echo: Invocation, call: Invocation) -> bool:
        last_stage = call.get_pipeline()[-1]
        return control_flow.get_operators_between(last_stage, echo) == [";"]

    def is_truncated(self, call: Invocation) -> bool:
        """Return whether a filter may have dropped any line that `call` printed."""
        line_count = self._count_lines(call) + _MAX_TRIMMED_LINES
        return is_redirected(call) or not all(
            line_count < _get_line_limit(stage)
            if stage.name in ("head", "tail")
            else stage.name in ("cat", "tee")
            for stage in call.get_pipeline()[1:]
        )

    def shows_any_failure(self, call: Invocation) -> bool:
        """Return whether the filters after `call` would have kept its report of a failure."""
        return self._ignored_indexes.isdisjoint(self.get_range(call)) and all(
            self._keeps_failures(stage, call) for stage in call.get_pipeline()[1:]
        )

    def _keeps_failures(self, stage: Invocation, call: Invocation) -> bool:
        if stage.name == "tail":
            # The last line of a failed `go test` is `FAIL`.
            return call.argv[:2] == ["go", "test"] or _get_line_limit(stage) >= _MIN_TAIL_LINES
        if stage.name == "head":
            return _prints_only_errors(call) or self._count_lines(call) < _get_line_limit(stage)
        if stage.name in ("grep", "egrep", "rg"):
            return _grep_keeps_failures(stage)
        return stage.name in ("cat", "tee", "cut", "sort", "uniq", "tr")

    def _count_lines(self, call: Invocation) -> int:
        return len("\n".join(self.get_lines(call)).strip().splitlines())


def _split_lines(output: str) -> list[str]:
    if not output.strip():
        return []
    from aidokit_watchdog.evidence.test_output.failures import split_output_lines

    if len(output) > _MAX_OUTPUT_LENGTH:
        output = f"{output[: _MAX_OUTPUT_LENGTH // 2]}\n{output[-_MAX_OUTPUT_LENGTH // 2 :]}"
    return split_output_lines(output)


def is_redirected(call: Invocation) -> bool:
    """Return whether the output of `call` goes to a file or a variable."""
    return call.get_pipeline()[-1].output_target is not None


def _grep_keeps_failures(grep: Invocation) -> bool:
    """Return whether `grep` selects every failure, or removes only progress and warnings."""
    options = grep.parse_options(GREP_VALUE_OPTIONS)
    patterns = "|".join(options.split_patterns_and_files()[0]).lower().replace("\\|", "|")
    terms = [term.replace("\\s", "").strip("^$():*+ ") for term in patterns.split("|")]
    if options.has_option("-v --invert-match"):
        return all(not term or term.startswith(_NOISE_PREFIXES) for term in terms)
    is_count = options.has_option("-c -q --count --quiet")
    return not is_count and any(term in _FAILURE_SEARCH_TERMS for term in terms)


def _prints_only_errors(call: Invocation) -> bool:
    return call.argv[:2] == ["go", "build"] or any(word in _QUIET_TOOLS for word in call.argv)


def _is_visible_echo(call: Invocation) -> bool:
    return call.name == "echo" and call.output_target is None and bool(_get_echo_text(call))


def _get_echo_text(echo: Invocation) -> str:
    words = echo.argv[1 + (echo.argv[1:2] == ["-e"]) :]
    return " ".join(words).replace("\\n", "\n").strip().partition("\n")[0]


def _matches_echo_text(line: str, text: str) -> bool:
    """Return whether `line` matches the `text` of an `echo`, up to its first unknown expansion."""
    prefix, expansion, _ = text.partition("$")
    if not expansion:
        return line.strip() == prefix
    return line.lstrip().startswith(prefix.rstrip()) if prefix else line.strip().isdecimal()


def _get_line_limit(stage: Invocation) -> int:
    """Return the number of lines that the `head` or `tail` command `stage` prints."""
    counts = (word.lstrip("-n") for word in stage.argv[1:])
    return int(next(filter(str.isdecimal, counts), _DEFAULT_LINE_LIMIT))
