"""Match invocations against the project's own checks: its validation commands, and its CI's."""

from __future__ import annotations

import os

from aidokit_watchdog.evidence.checks import classification
from aidokit_watchdog.shell.programs.registry import READ_ONLY_PROGRAMS, get_program_name
from aidokit_watchdog.system import filesystem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_MAX_WORKFLOW_FILES = 50
_SCRIPT_KEYS = ("run", "script")
_RELEASE_WORDS = ("deploy", "publish", "release", "nightly", "autofix", "pages")
_SETUP_PROGRAMS = """apt apt-get aws az brew chmod codecov corepack cp curl docker docker-compose
    find gcloud gh git kubectl ln mkdir mv pip pip3 rm rustup sed set source ssh sudo tar tee touch
    unzip wget zip ."""
_SETUP_SUBCOMMANDS = "ci config docs env format fmt get i link lock mod pack restore tidy venv"


class ProjectCommands:
    """The `validation_commands`, and the commands in the CI files of the checkout at `root`.

    The CI files are read on demand, so an edit of them applies without `aidokit sync`.
    """

    def __init__(self, root: str, validation_commands: Iterable[str]) -> None:
        self._root = root
        self._validation_commands: set[str] = set()
        for command in validation_commands:
            parts = [words for words in _split_commands(command) if not _is_setup(words)]
            self._validation_commands.update(map(_normalize_command, [command.split(), *parts]))
        self._ci_commands: set[str] | None = None

    def is_validation_command(self, call: Invocation) -> bool:
        """Return whether `call` is a validation command, with any further arguments."""
        command = _normalize_command(call.argv)
        return any(f"{command} ".startswith(f"{prefix} ") for prefix in self._validation_commands)

    def is_ci_command(self, call: Invocation) -> bool:
        """Return whether CI runs exactly `call`, other than for setup or a release."""
        if _is_setup(call.argv):
            return False
        if self._ci_commands is None:
            lines = (line for text in self._read_ci_files() for line in _extract_script_lines(text))
            self._ci_commands = {
                _normalize_command(words) for line in lines for words in _split_commands(line)
            }
        return _normalize_command(call.argv) in self._ci_commands

    def _read_ci_files(self) -> Iterator[str]:
        directory = f"{self._root}/.github/workflows"
        try:
            names = sorted(os.listdir(directory))[:_MAX_WORKFLOW_FILES]
        except OSError:
            names = []
        paths = [f"{directory}/{name}" for name in names if not _is_release_name(name)]
        for path in (*paths, f"{self._root}/.gitlab-ci.yml"):
            yield filesystem.read_small_text(path) or ""


def _is_release_name(name: str) -> bool:
    return any(word in name.lower() for word in _RELEASE_WORDS)


def _extract_script_lines(workflow: str) -> Iterator[str]:
    """Yield the lines under each `run` or `script` key of the YAML `workflow`, except releases."""
    keys: list[tuple[int, str]] = []  # the indentation and the name of each enclosing key
    for line in workflow.replace("\\\n", " ").splitlines():
        text = line.lstrip(" -").partition(" #")[0]
        if not text or text[0] == "#":
            continue
        indentation = len(line) - len(line.lstrip(" -"))
        keys = [key for key in keys if key[0] < indentation]
        if not keys or keys[-1][1] not in _SCRIPT_KEYS:
            name, _, text = text.partition(": " if ": " in text else ":")
            keys.append((indentation, name))
        if keys[-1][1] in _SCRIPT_KEYS and not any(_is_release_name(name) for _, name in keys):
            yield text


def _split_commands(line: str) -> Iterator[list[str]]:
    """Yield the words of each command in the `&&` or `;` list `line`, up to a pipe or redirect."""
    for command in line.replace("&&", ";").replace("\n", ";").split(";"):
        words = command.partition("|")[0].replace(" 2>", ">").partition(">")[0].strip("( )").split()
        while words and "=" in words[0]:
            del words[0]
        if words:
            yield words


def _is_setup(argv: list[str]) -> bool:
    """Return whether `argv` prepares a check or reports on one, instead of being one."""
    operands = [word for word in argv[1:] if word[:1] != "-" and word != "run"]
    if argv[0] in READ_ONLY_PROGRAMS or argv[0] in _SETUP_PROGRAMS.split():
        return True
    words = classification.split_name(" ".join([argv[0], *operands[:2]]))
    is_setup_subcommand = not set(_SETUP_SUBCOMMANDS.split()).isdisjoint(
        w.partition(":")[0] for w in operands[:1]
    )
    return is_setup_subcommand or classification.has_maintenance_word(words)


def _normalize_command(argv: list[str]) -> str:
    """Return `argv` as a text that is the same for `./a.sh`, `bash a.sh` and `sh "a.sh"`."""
    words = [word for word in " ".join(argv).replace('"', "").replace("'", "").split() if word]
    if words[1:] and classification.is_interpreter(get_program_name(words[0])):
        del words[0]
    return " ".join([*map(get_program_name, words[:1]), *(w for w in words[1:] if w != "run")])
