"""Emulate the file system effects of Python standard library calls."""

from __future__ import annotations

import os
from collections.abc import Callable

from aidokit_watchdog.shell.evaluate import streams
from aidokit_watchdog.shell.evaluate.file_selection import select_unknown_subset
from aidokit_watchdog.shell.evaluate.globs import to_glob_word
from aidokit_watchdog.shell.evaluate.invocation import Invocation
from aidokit_watchdog.shell.evaluate.state import is_resolved
from aidokit_watchdog.shell.syntax.limits import MAX_TEXT_LENGTH

# Function name -> (equivalent shell command, number of path arguments).
_COMMAND_BY_FUNCTION = {
    "os.remove": ("rm", 1),
    "os.unlink": ("rm", 1),
    "shutil.rmtree": ("rm -r", 1),
    "os.mkdir": ("mkdir", 1),
    "os.makedirs": ("mkdir", 1),
    "os.truncate": ("touch", 1),
    "os.chmod": ("touch", 1),
    "os.rename": ("mv -T", 2),
    "os.replace": ("mv -T", 2),
    "shutil.move": ("mv", 2),
    "shutil.copy": ("cp", 2),
    "shutil.copy2": ("cp", 2),
    "shutil.copyfile": ("cp -T", 2),
    "shutil.copytree": ("cp -T", 2),
    "os.symlink": ("ln -T", 2),
}
_COMMAND_BY_PATH_METHOD = {"unlink": "rm", "mkdir": "mkdir", "touch": "touch", "chmod": "touch"}
_OPEN_FUNCTIONS = ("open", "io.open", "codecs.open", "gzip.open", "tarfile.open", "zipfile.ZipFile")
_SAVE_METHODS = ("to_csv", "to_json", "to_parquet", "to_excel", "savefig")
_SUBPROCESS_FUNCTIONS = (
    "run",
    "call",
    "check_call",
    "check_output",
    "Popen",
    "system",
    "popen",
    "getoutput",
)
_MAX_WALK_ENTRIES = 20  # limits both the directories visited and the entries per directory
_IDENTITY_FUNCTIONS = ("str", "sorted", "list", "abspath", "realpath", "normpath", "fspath")


class QualifiedName:
    """A reference to a module or a module attribute, by dotted name."""

    def __init__(self, dotted_name: str) -> None:
        self.dotted_name = dotted_name


class GlobResult(list[object]):
    """The paths that a search returns. `subset_placeholder` represents an unknown subset."""

    subset_placeholder = ""


class BooleanValue:
    """The result of a condition whose operands are known."""

    def __init__(self, is_true: bool) -> None:
        self.is_true = is_true


def compare_strings(left: object, operator: str, right: object) -> BooleanValue | None:
    """Apply `operator` to `left` and `right`; return None unless both are resolved strings."""
    if not (isinstance(left, str) and isinstance(right, str) and is_resolved(left + right)):
        return None
    results = {
        "Eq": left == right,
        "NotEq": left != right,
        "In": left in right,
        "NotIn": left not in right,
        "startswith": left.startswith(right),
        "endswith": left.endswith(right),
    }
    return BooleanValue(results[operator]) if operator in results else None


class TempDirectoryPath(str):
    """The path of a directory created by `tempfile`."""


class LazyText:
    """Text that is computed only when a preview needs it."""

    def __init__(self, get_text: Callable[[], str | None]) -> None:
        self.get_text = get_text


class FileHandle(LazyText):
    """An open file. `get_text` returns its original text; `written_values` collects writes."""

    def __init__(self, get_text: Callable[[], str | None]) -> None:
        super().__init__(get_text)
        self.written_values: list[object] = []


def _resolve_text(values: list[object]) -> str | None:
    """Concatenate `values`, or return None if there are none or one is unknown."""
    texts = [value.get_text() if isinstance(value, LazyText) else value for value in values]
    strings = [text for text in texts if isinstance(text, str)]
    return "".join(strings) if strings and len(strings) == len(texts) else None


class StdlibEmulator:
    """Records the file system effects of calls, and returns their results where known."""

    def __init__(self, call: Invocation) -> None:
        self.invocation = call
        self._read_paths: set[str] = set()

    def to_word(self, value: object) -> str:
        """Return `value` if it is a string, or else a placeholder."""
        return value if isinstance(value, str) else self.invocation.state.create_placeholder("...")

    def emulate_command(self, command: str, paths: list[object]) -> None:
        """Record the effects of the shell `command` on `paths`."""
        self.invocation.emulate_command(command, [self.to_word(path) for path in paths])

    def open_file(self, path: object, mode: object) -> FileHandle:
        """Return a handle for `path`, and record a write if `mode` allows writing."""
        reader = Invocation(self.invocation.shell, "cat", [], None)
        word, reader.cwd = self.to_word(path), self.invocation.cwd
        file = FileHandle(lambda: streams.read_file_text(reader, word))
        if isinstance(mode, str) and set(mode.partition(":")[0]) & set("wax+"):
            is_edit = word in self._read_paths

            def compute_preview(text: str) -> str | None:
                # An edit derives from the text on disk, so its result for empty `text` is unknown.
                new_text = None if is_edit and not text else _resolve_text(file.written_values)
                return text + new_text if new_text is not None and "a" in mode else new_text

            self.invocation.record_write(word, compute_preview)
        else:
            self._read_paths.add(word)
        return file

    def call_function(
        self, name: str, arguments: list[object], keywords: dict[str, object]
    ) -> object:
        """Emulate the function with the dotted `name`. Return its result, or None if unknown."""
        first_argument, second_argument = [*arguments, None, None][:2]
        module, _, function_name = name.rpartition(".")
        if name in _COMMAND_BY_FUNCTION:
            command, path_count = _COMMAND_BY_FUNCTION[name]
            keyword_paths = [keywords[key] for key in ("path", "src", "dst") if key in keywords]
            self.emulate_command(command, [*arguments, *keyword_paths][:path_count])
        elif name in _OPEN_FUNCTIONS:
            return self.open_file(
                keywords.get("file", first_argument), keywords.get("mode", second_argument)
            )
        elif module in ("subprocess", "os") and function_name in _SUBPROCESS_FUNCTIONS:
            self._run_subprocess(first_argument, keywords)
        elif name in ("os.chdir", "contextlib.chdir"):
            self.invocation.change_directory(self.to_word(first_argument))
        elif name in ("os.getenv", "os.environ.get"):
            return (
                "".join(self.invocation.shell.get_variable(self.to_word(first_argument)) or ())
                or None
            )
        elif module == "fileinput" and keywords.get("inplace"):
            self.emulate_command(
                "touch", first_argument if isinstance(first_argument, list) else [first_argument]
            )
        elif function_name == "urlretrieve":
            self.emulate_command("touch", [second_argument])
        elif function_name == "dump" and isinstance(second_argument, FileHandle):
            second_argument.written_values.append(None)
        else:
            return self._call_path_function(function_name, arguments)
        return None

    def _call_path_function(self, function: str, arguments: list[object]) -> object:
        words = [self.to_word(argument) for argument in arguments]
        if function in _IDENTITY_FUNCTIONS and arguments:
            return arguments[0]
        if function == "__import__" and words:
            return QualifiedName(words[0])
        if function in ("Path", "PurePath", "join"):
            return os.path.join("", *words) or "."
        if function in ("glob", "iglob") and words:
            return self._expand_glob(words[0])
        if function == "listdir" and words and is_resolved(words[0]):
            names = GlobResult(
                os.path.basename(self.to_word(path)) for path in self._expand_glob(f"{words[0]}/*")
            )
            names.subset_placeholder = self.to_word(None)
            return names
        if function == "walk" and words:
            return self._walk_directory(words[0])
        if function == "expanduser" and words:
            return self._expand_user(words[0])
        if function in ("getcwd", "cwd"):
            return self.invocation.cwd
        temp_directory = self.invocation.state.temp_directory
        if function in ("mkdtemp", "TemporaryDirectory"):
            return TempDirectoryPath(temp_directory + "/tmp0")
        return {"home": self._expand_user("~"), "gettempdir": temp_directory}.get(function)

    def _expand_user(self, path: str) -> str:
        home = self.to_word(self.invocation.state.env.get("HOME"))
        return home + path[1:] if path.startswith("~") else path

    def _expand_glob(self, glob: str) -> GlobResult:
        call = self.invocation
        matches = GlobResult(
            word
            for word in call.shell.expand_globs([to_glob_word(glob)], call.cwd)
            if "*" not in word
        )
        matches.subset_placeholder = select_unknown_subset(call.state, to_glob_word(glob), call.cwd)
        return matches

    def _walk_directory(self, top: str) -> GlobResult | None:
        """Return the first `_MAX_WALK_ENTRIES` results of `os.walk(top)`, or None if unknown."""
        top_path, entries = self.invocation.resolve_path(top), GlobResult()
        if top_path is None or not os.path.isdir(top_path):
            return None
        for _, (directory, subdirectories, files) in zip(
            range(_MAX_WALK_ENTRIES), os.walk(top_path)
        ):
            subdirectories[:] = sorted(subdirectories, key=lambda name: name[0] == ".")[
                :_MAX_WALK_ENTRIES
            ]
            entries.append(
                [top + directory[len(top_path) :], list(subdirectories), files[:_MAX_WALK_ENTRIES]]
            )
        entries.subset_placeholder = self.to_word(None)
        return entries

    def _run_subprocess(self, command: object, keywords: dict[str, object]) -> None:
        child = Invocation(self.invocation.shell, "", [], None)
        child.cwd = self.invocation.cwd
        child.change_directory(self.to_word(keywords["cwd"]) if "cwd" in keywords else None)
        if isinstance(command, list):
            child.run_program([self.to_word(item) for item in command])
        elif isinstance(command, str):
            child.run_script(command)

    def call_method(
        self, receiver: object, name: str, arguments: list[object], keywords: dict[str, object]
    ) -> object:
        """Emulate the method `name` of `receiver`. Return its result, or None if unknown."""
        first_argument, second_argument, third_argument = [*arguments, None, None, None][:3]
        if name in _SAVE_METHODS and isinstance(first_argument, str):
            self.invocation.record_write(first_argument)
        elif name == "isolated_filesystem":  # click's test runner
            self.invocation.change_directory(self.invocation.state.temp_directory + "/tmp0")
        elif name in ("startswith", "endswith"):
            return compare_strings(receiver, name, first_argument)
        elif isinstance(receiver, str):
            return self._call_path_method(receiver, name, arguments, keywords)
        elif isinstance(receiver, dict) and name == "items":
            return [list(pair) for pair in receiver.items()]
        elif isinstance(receiver, FileHandle) and name in ("write", "writelines"):
            receiver.written_values.append(first_argument)
        elif isinstance(receiver, LazyText) and name == "read":
            return LazyText(receiver.get_text)
        elif (
            isinstance(receiver, LazyText)
            and name == "replace"
            and isinstance(second_argument, str)
        ):
            old_text, count = (
                self.to_word(first_argument),
                third_argument if isinstance(third_argument, int) else -1,
            )
            return LazyText(
                lambda: (
                    (text := receiver.get_text())
                    and text.replace(old_text, second_argument, count)[:MAX_TEXT_LENGTH]
                )
            )
        return None

    def _call_path_method(
        self, path: str, name: str, arguments: list[object], keywords: dict[str, object]
    ) -> object:
        if name in _COMMAND_BY_PATH_METHOD:
            self.emulate_command(_COMMAND_BY_PATH_METHOD[name], [path])
        elif name in ("write_text", "write_bytes"):
            self.open_file(path, "w").written_values += arguments[:1]
        elif name in ("read_text", "open"):
            mode = keywords.get("mode", arguments[0] if arguments else "r")
            return self.open_file(path, mode if name == "open" else "r")
        elif name in ("rename", "replace") and len(arguments) == 1:
            self.emulate_command("mv -T", [path, arguments[0]])
        elif name in ("glob", "rglob", "iterdir") and is_resolved(path):
            glob = self.to_word(arguments[0]) if arguments else "*"
            return self._expand_glob(f"{path}/{'**/' * (name == 'rglob')}{glob}")
        elif name in ("with_name", "with_suffix") and arguments and is_resolved(path):
            base_path = (
                os.path.splitext(path)[0] if name == "with_suffix" else os.path.dirname(path)
            )
            replacement = self.to_word(arguments[0])
            return (
                base_path + replacement
                if name == "with_suffix"
                else os.path.join(base_path, replacement)
            )
        elif name in ("resolve", "absolute", "expanduser", "joinpath", "as_posix"):
            return os.path.join(self._expand_user(path), *map(self.to_word, arguments))
        return None
