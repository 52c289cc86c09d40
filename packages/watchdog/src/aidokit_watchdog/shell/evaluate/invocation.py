"""A program invocation and its parsed arguments, as passed to the registered handlers."""

from __future__ import annotations

from aidokit_watchdog.system.git import Git
from aidokit_watchdog.system.paths import is_absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Protocol, Union

    from aidokit_watchdog.api import ChangeKind, Preview
    from aidokit_watchdog.shell.evaluate.state import AnalysisState
    from aidokit_watchdog.shell.syntax.parser import CommandNode

    # Piped data: text, a program's output, a concatenation of streams, or None if unknown.
    Stream = Union[str, "Invocation", list["Stream"], None]
    # An output destination: a file path, a program, "" for a variable or an unknown file, or None
    # for the terminal, which is visible to the model.
    OutputTarget = Union[str, "Invocation", None]

    class Handlers(Protocol):
        """The program-specific operations that `analyze_command` passes to the interpreter."""

        def dispatch_command(self, shell: ShellProtocol, argv: list[str], stdin: Stream) -> Stream:
            """Record the effects of `argv`, and return its output."""

        def format_output(self, call: Invocation) -> str | None:
            """Return the output of `echo` or `printf`, or None if it is unknown."""

        def list_names(self, call: Invocation) -> list[str] | None:
            """Return the file names that `call` prints, or None if they are unknown."""

        def get_read_iterations(self, condition: Stream) -> list[dict[str, str]] | None:
            """Return the variables of each `while read` iteration, or None if they are unknown."""

    class ShellProtocol(Protocol):
        """The interface of `interpreter.ShellInterpreter`, whose module depends on this one."""

        state: AnalysisState
        handlers: Handlers
        cwd: str | None
        cwd_if_cd_fails: str | None
        variables: dict[str, list[str] | None]
        directory_stack: list[str | None]

        def create_shell(self, state: AnalysisState) -> ShellProtocol: ...
        def fork(self, cwd: str | None) -> ShellProtocol: ...
        def get_variable(self, name: str) -> list[str] | None: ...
        def set_arguments(self, arguments: list[str] | None) -> None: ...
        def invalidate_variable(self, name: str) -> None: ...
        def expand_globs(self, words: list[str], cwd: str | None) -> list[str]: ...
        def get_text(self, stream: Stream) -> str | None: ...
        def run_script(self, text: str, stdin: Stream = None) -> Stream: ...
        def run_program(self, argv: list[str], stdin: Stream) -> Stream: ...
        def evaluate_node(self, node: CommandNode, stdin: Stream) -> Stream: ...


_INTERPRETERS = ("python", "py", "pypy", "php", "ruby", "node", "symfony", "spring")
DOWNLOAD_PROGRAMS = ("curl", "wget", "iwr", "irm", "invoke-webrequest", "invoke-restmethod")
_LAUNCHER_SCRIPTS = ("watchdog", "watchdog/__main__.py", "aidokit")
GREP_VALUE_OPTIONS = """-e -f -m -A -B -C -g -t -T --regexp --include --exclude --exclude-dir --glob
    --type --max-count"""


class ParsedArguments:
    """Command-line arguments parsed into options and operands, as by getopt.

    `value_options` lists the options that take a value. `attached_options` lists short options
    whose optional value is in the same word. With `stop_at_operand`, option parsing ends at the
    first operand. With `is_long_only`, `-abc` is one option instead of three.
    """

    def __init__(
        self,
        args: list[str],
        value_options: str = "",
        *,
        attached_options: str = "",
        stop_at_operand: bool = False,
        is_long_only: bool = False,
    ) -> None:
        self.parsed_options: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.separator_index: int | None = None  # number of operands before `--`
        value_option_names = value_options.split()
        remaining_args = args[::-1]
        while (
            remaining_args
            and self.separator_index is None
            and not (stop_at_operand and self.operands)
        ):
            word = remaining_args.pop()
            name, equals, value = word.partition("=")
            if word == "--":
                self.separator_index = len(self.operands)
            elif word[:1] != "-" or word == "-":
                self.operands.append(word)
            elif is_long_only or word[1] == "-":
                takes_next_arg = not equals and name in value_option_names and remaining_args
                self.parsed_options.append(
                    (name, remaining_args.pop() if takes_next_arg else value)
                )
            else:
                self._parse_short_options(
                    word, remaining_args, value_option_names, attached_options.split()
                )
        self.operands += remaining_args[::-1]

    def _parse_short_options(
        self,
        word: str,
        remaining_args: list[str],
        value_options: list[str],
        attached_options: list[str],
    ) -> None:
        """Parse the short options in `word`, popping a value from `remaining_args` if needed."""
        for index in range(1, len(word)):
            name = "-" + word[index]
            if name in value_options or name in attached_options:
                value = word[index + 1 :]
                self.parsed_options.append(
                    (
                        name,
                        value
                        or (
                            remaining_args.pop() if name in value_options and remaining_args else ""
                        ),
                    )
                )
                return
            self.parsed_options.append((name, ""))

    def get_values(self, names: str) -> list[str]:
        """Return the values of the options in the space-separated `names`, in argument order."""
        option_names = names.split()
        return [value for name, value in self.parsed_options if name in option_names]

    def has_option(self, names: str) -> bool:
        """Return whether any option in the space-separated `names` is present."""
        return bool(self.get_values(names))

    def get_value(self, names: str) -> str | None:
        """Return the last value of the options in `names`, or None if none is present."""
        values = self.get_values(names)
        return values[-1] if values else None

    def split_patterns_and_files(self) -> tuple[list[str], list[str]]:
        """Return the patterns and the files of a `grep` or `sed` command.

        The first operand is the pattern, unless an option supplies one.
        """
        if self.has_option("-e --regexp --expression -f --file --files"):
            return self.get_values("-e --regexp --expression"), self.operands
        return self.operands[:1], self.operands[1:]


class Invocation:
    """One invocation of a program.

    `words` holds the arguments before glob expansion, and `args` after it. A handler may shorten
    both. `argv` remains the full command, with unknown parts as source text.
    """

    def __init__(self, shell: ShellProtocol, name: str, words: list[str], stdin: Stream) -> None:
        self.shell = shell
        self.state = shell.state
        self.cwd: str | None = shell.cwd
        # On a case-insensitive file system, the command `Git` runs git.
        self.name = name if name == name.lower() else Git(self.state.cwd).matcher.normalize(name)
        self.words = words
        self.stdin = stdin
        self.output: Stream = self
        self.previous_change_count = len(self.state.analysis.changes)
        self.is_wrapper = False
        self.argv = [self.name, *map(self.state.restore_source_text, words)]
        self.variables: dict[str, list[str] | None] = {}  # assigned by the command line
        self.parent = self.state.current_invocation
        self.node_path = self.state.node_path
        self.executable = ""  # the command word with its directory; empty if no program starts
        self.output_target: OutputTarget = None
        self.script_download: Invocation | None = None  # the download that this program executes
        self._args: list[str] | None = None

    @property
    def args(self) -> list[str]:
        """The arguments after glob expansion, computed on first access."""
        if self._args is None:
            self._args = self.shell.expand_globs(self.words, self.cwd)
        return self._args

    @property
    def script_argv(self) -> list[str]:
        """`argv` without the interpreter, as for `python manage.py` or `php artisan`."""
        argv = self.argv
        is_interpreter = argv[0].rstrip("0123456789.") in _INTERPRETERS
        if argv[0] == "sail" and argv[1:2] == ["artisan"]:
            return argv[1:]
        words = (
            ParsedArguments(argv[1:], "-W -X -r -d", stop_at_operand=True).operands
            if is_interpreter
            else []
        )
        return [words[0].replace("\\", "/").rpartition("/")[2], *words[1:]] if words else argv

    @property
    def accepts_inline_code(self) -> bool:
        """Whether the program is a Python or JavaScript interpreter."""
        return self.name.startswith(("python", "node", "tsx"))

    @property
    def inline_input(self) -> str:
        """The here-document or here-string passed to an interpreter, or an empty string."""
        return self.stdin if self.accepts_inline_code and isinstance(self.stdin, str) else ""

    def register_invocation(self) -> Invocation:
        """Snapshot the shell variables, append `self` to `analysis.invocations` and return it."""
        self.state.consume_steps(len(self.shell.variables) // 200)
        self.variables = dict(self.shell.variables)
        self.state.analysis.invocations.append(self)
        return self

    def get_variable(self, name: str) -> str | None:
        """Return the value that the command line assigned to the variable `name`, or None."""
        values = self.variables.get(name) or self.variables.get("env:" + name.lower())
        return self.state.restore_source_text(values[0]) if values else None

    def get_call_chain(self) -> list[Invocation]:
        """Return this invocation followed by its ancestors, nearest first."""
        return [self, *self.parent.get_call_chain()] if self.parent else [self]

    def get_pipeline(self) -> list[Invocation]:
        """Return this invocation followed by the downstream stages of its pipeline."""
        stages = [self]
        while isinstance(reader := stages[-1].output_target, Invocation) and reader not in stages:
            stages.append(reader)
        return stages

    def find_upstream_invocations(self, stream: Stream) -> Iterator[Invocation]:
        """Yield the invocations whose output reaches `stream` through pipes or variables."""
        pending, visited = [stream], set()
        while pending:
            self.state.consume_steps(1)
            source = pending.pop()
            if isinstance(source, list):
                pending += source
            elif isinstance(source, Invocation):
                yield source
                pending += [source.stdin, *(source.words if source.name == "echo" else ())]
            elif source and source not in visited:
                visited.add(source)
                pending.append(self.state.substitutions.get(source.strip()))

    def record_script_source(self, stream: Stream) -> None:
        """Record that this program executes `stream`: set `script_download` if it is downloaded."""
        downloads = (
            call
            for call in self.find_upstream_invocations(stream)
            if call.name.lower() in DOWNLOAD_PROGRAMS
        )
        self.script_download = self.script_download or next(downloads, None)

    def parse_options(
        self, value_options: str = "", *, stop_at_operand: bool = False, is_long_only: bool = False
    ) -> ParsedArguments:
        """Parse `args`. See `ParsedArguments` for the parameters."""
        return ParsedArguments(
            self.args, value_options, stop_at_operand=stop_at_operand, is_long_only=is_long_only
        )

    def resolve_path(self, word: str) -> str | None:
        """Return `word` as an absolute path, resolved against `cwd`, or None if it is unknown."""
        return self.state.resolve_path(word, self.cwd)

    def is_directory(self, word: str) -> bool:
        """Return whether `word` resolves to a directory."""
        path = self.resolve_path(word)
        return path is not None and self.state.is_directory(path)

    def path_exists(self, word: str) -> bool:
        """Return whether `word` resolves to an existing path."""
        path = self.resolve_path(word)
        return path is not None and self.state.path_exists(path)

    def is_copied_path(self, word: str) -> bool:
        """Return whether `word` certainly refers to a file in the copy of `aidokit exec`."""
        # A `cd` to an absolute path returns to the work tree.
        has_absolute_cd = any(
            call.state.is_in_copy and call.name in ("cd", "pushd") and is_absolute(call.argv[-1])
            for call in self.state.analysis.invocations
        )
        path = self.resolve_path(word) if self.state.is_in_copy and not has_absolute_cd else None
        return bool(
            path and not is_absolute(word) and path.startswith(f"{self.state.checkout_root}/")
        )

    def change_directory(self, directory: str | None) -> None:
        """Set `cwd` to `directory` unless it is None, as for an option such as `-C`."""
        if directory is not None:
            self.cwd = self.resolve_path(directory)

    def record_change(self, kind: ChangeKind, word: str, *, recursive: bool = False) -> None:
        """Record a change of type `kind` to the path or selection that `word` refers to."""
        self.state.record_change(kind, word, self.cwd, recursive=recursive)

    def record_write(self, word: str, preview: Preview | None = None) -> None:
        """Record a write to `word`. `preview` computes the new text from the old text."""
        self.state.record_change("write", word, self.cwd, preview=preview)

    def run_program(self, argv: list[str], *, is_wrapper: bool = True) -> bool:
        """Analyze `argv` as a child process.

        Return True, the handler result for "all effects are recorded".
        """
        shell = self.shell.fork(self.cwd)
        self.output = shell.run_program(argv, self.stdin)
        self.is_wrapper = is_wrapper and bool(argv)
        return True

    def emulate_command(self, command: str, paths: list[str]) -> None:
        """Record the effects of `command` (such as `rm -r`) on `paths`, but not in `commands`."""
        self.shell.fork(self.cwd).run_program([*command.split(), "--", *paths], None)
        self.state.analysis.commands.pop()

    def run_detached(self, command: list[str] | str, *, is_remote: bool = True) -> None:
        """Analyze `command`, an argv or a script, without recording its file changes."""
        state = self.state.create_detached(is_remote=is_remote)
        shell = self.shell.create_shell(state)
        shell.cwd = None if is_remote else self.cwd
        shell.variables = dict(self.shell.variables)
        if isinstance(command, str):
            shell.run_script(command, self.stdin)
        else:
            shell.run_program(command, self.stdin)
        self.state.step_count = state.step_count

    def run_script(self, text: str, arguments: list[str] | None = None) -> bool:
        """Analyze the script `text` in a child shell with positional `arguments`. Return True."""
        shell = self.shell.fork(self.cwd)
        shell.set_arguments(arguments)
        self.output = shell.run_script(text, self.stdin)
        self.is_wrapper = True
        return True


def is_remote_path(word: str) -> bool:
    """Return whether `word` is `host:path` or a URL, as opposed to a local or drive path."""
    return word.partition("/")[0].find(":") > 1


def build_preview(shell: ShellProtocol, stream: Stream, *, append: bool = False) -> Preview:
    """Return the preview for writing `stream` to a file, or appending it if `append` is set."""

    def compute_preview(text: str) -> str | None:
        new_text = shell.get_text(stream)
        return text + new_text if append and new_text is not None else new_text

    return compute_preview


def get_aidokit_arguments(argv: list[str]) -> list[str] | None:
    """Return the arguments in `argv` if it runs aidokit or the committed watchdog, else None."""
    if argv[0] in ("aidokit", "aidokit.main", "watchdog", "__main__.py"):
        return argv[1:]
    if argv[0].startswith(("python", "pypy")) or argv[0] == "py":
        for index, argument in enumerate(argv[1:], 2):
            if not argument.startswith("-") and argv[index - 2] not in ("-X", "-W"):
                script = "/" + argument.replace("\\", "/").rstrip("/")
                return (
                    argv[index:]
                    if script.endswith(tuple(f"/{n}" for n in _LAUNCHER_SCRIPTS))
                    else None
                )
    return None
