"""Implement `aidokit-aider`, which runs Aider with watchdog hooks on edits, commands and turns.

Aider's interpreter runs this file, so it uses only the standard library of Python 3.9.
"""

from __future__ import annotations

import atexit
import copy
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

AIDER_VERSION = "0.86.2"  # pinned, because the launcher wraps private functions
INSTALL_HINT = f"Run `uv tool install --python 3.12 aider-chat=={AIDER_VERSION}`."
HOOK_ARGV = (
    sys.executable,
    "-I",
    "-S",
    "-X",
    "utf8",
    ".aido/watchdog/__main__.py",
    "hook",
    "aider",
)
# Set by `prove`: a reply that contains this variable's value does not end the turn.
CONTINUE_MARKER_VARIABLE = "AIDOKIT_AIDER_GO_ON"
_WATCHDOG_UNAVAILABLE_MESSAGE = (
    "aidokit watchdog: cannot start for Aider here. Run `aidokit doctor` for the cause."
)
WrappedFunction = Callable[..., Any]


def parse_reply(output: str) -> dict[str, Any]:
    """Parse the watchdog's `output`. Empty output means that it did not start, and blocks."""
    return (
        dict(json.loads(output))
        if output
        else {"action": "block", "reason": _WATCHDOG_UNAVAILABLE_MESSAGE}
    )


class AiderInterceptor:
    """Wrappers that report Aider's edits, commands and turns to the watchdog.

    Each method with the parameter `original` replaces the Aider function of the same name.
    """

    def __init__(self, root: Path) -> None:
        self.root, self.session_id = root, os.urandom(8).hex()
        self.verb_files = {f"/{file.stem}": file for file in root.glob(".aido/aider/verbs/*.md")}
        self.coder: Any = None
        self.pending_model_messages: list[str] = []  # appended to the next request
        self.readable_paths: set[str] = set()
        self.pending_edit: dict[str, Any] = {}
        self.is_in_turn = self.has_blocked_call = False
        self.last_user_input: str | None = None

    def send_event(self, kind: str, **fields: Any) -> dict[str, Any]:
        """Send an event of `kind` with `fields` to the watchdog, and return the parsed reply."""
        cwd = self.coder.root if self.coder else str(self.root)
        event = json.dumps(
            {"kind": kind, "session": self.session_id, "cwd": cwd, **fields}
        ).encode()
        output = subprocess.run(HOOK_ARGV, cwd=self.root, input=event, capture_output=True).stdout
        reply = parse_reply(output.decode())
        if reply.get("notice"):
            print(reply["notice"])
        if reply["action"] == "warn":
            self.pending_model_messages.append(reply["reason"])
        return reply

    def authorize_call(self, **call: Any) -> bool:
        """Return whether the watchdog allows `call`, and queue the reason if it blocks."""
        reply = self.send_event("before", **call)
        if reply["action"] == "block":
            self.coder.io.tool_error(reply["reason"])
            self.pending_model_messages.append(reply["reason"])
            self.has_blocked_call = True
        return bool(reply["action"] != "block")

    def authorize_read(self, path: str) -> bool:
        """Return whether the watchdog allows reading `path`. Allowed paths are cached."""
        if path not in self.readable_paths and self.authorize_call(reads=[path]):
            self.readable_paths.add(path)
        return path in self.readable_paths

    def get_input(self, original: WrappedFunction, coder: Any) -> Any:
        """Read the user's input through `original`, and store it in `last_user_input`."""
        self.last_user_input = original(coder)
        return self.last_user_input

    def run_one(self, original: WrappedFunction, coder: Any, message: str, preproc: bool) -> Any:
        """Run one turn for `message`, between a `prompt` event and a `stop` event.

        Aider also calls this for its built-in commands and for the architect mode's editor.
        """
        first_word, *arguments = (message or "").split(None, 1) or [""]
        verb_file = self.verb_files.get(first_word)
        if self.is_in_turn or not first_word or (preproc and message[0] in "/!" and not verb_file):
            return original(coder, message, preproc)
        self.coder, interrupted_at = coder, coder.last_keyboard_interrupt
        is_approval = bool(verb_file) and message is self.last_user_input and sys.stdin.isatty()
        reply = self.send_event("prompt", text=message, approves=is_approval)
        if reply["action"] == "block":
            return coder.io.tool_error(reply["reason"])
        if verb_file:
            message = verb_file.read_text("utf-8").replace("$ARGUMENTS", "".join(arguments))
        self.is_in_turn = True
        try:
            original(coder, message, preproc and not verb_file)
            reply = self.send_event("stop", again=coder.last_keyboard_interrupt != interrupted_at)
            if reply["action"] == "block":
                original(coder, reply["reason"], False)
                del coder.commit_before_message[-1:]  # so that /diff shows the whole turn
                self.send_event("stop", again=True)
        finally:
            self.is_in_turn = False
            self.report_pending_edit()  # Ctrl-C may have interrupted the reply

    def send_message(self, original: WrappedFunction, coder: Any, message: str) -> Iterator[Any]:
        """Send `message` and any queued watchdog messages to the model, and process the reply."""
        self.coder = coder
        if self.verb_files:  # the guard tier has no kit
            rules_file = "AGENTS.md" if (self.root / "AGENTS.md").exists() else "CLAUDE.md"
            kit_paths = [
                (self.root / name).resolve() for name in (rules_file, ".aido/aider/skills.md")
            ]
            coder.abs_read_only_fnames |= {
                str(f) for f in kit_paths if f.is_file()
            } - coder.abs_fnames
        for chat_paths in (coder.abs_fnames, coder.abs_read_only_fnames):
            blocked_paths = {path for path in sorted(chat_paths) if not self.authorize_read(path)}
            chat_paths -= blocked_paths
            for name in map(coder.get_rel_fname, blocked_paths):
                coder.io.tool_warning(f"Dropping {name} from the chat.")
                coder.ignore_mentions.add(name)
        message = "\n\n".join([message, *self.pending_model_messages])
        self.pending_model_messages, self.has_blocked_call = [], False
        yield from original(coder, message)
        self.report_pending_edit()
        if self.has_blocked_call and not coder.reflected_message:
            coder.reflected_message = "This was refused, and no later command in your reply ran."
        self.has_blocked_call = False
        if (
            CONTINUE_MARKER_VARIABLE in os.environ
            and os.environ[CONTINUE_MARKER_VARIABLE] in coder.partial_response_content
        ):
            coder.num_reflections, coder.reflected_message = 0, coder.reflected_message or "Go on."
            # Otherwise Aider would add and drop an unreadable file in an infinite loop.
            coder.ignore_mentions.update(coder.get_inchat_relative_files())

    def prepare_to_edit(self, original: WrappedFunction, coder: Any, edits: list[Any]) -> Any:
        """Authorize `edits` as one call, before Aider creates and stages the new files."""
        self.coder, call = coder, describe_edits(coder, edits) if edits else {}
        # Aider sends the model each file that it edits.
        existing_paths = filter(os.path.exists, (coder.abs_root_path(edit[0]) for edit in edits))
        if call and not (
            all(map(self.authorize_read, existing_paths)) and self.authorize_call(**call)
        ):
            self.pending_model_messages.append("None of the edits in that reply was applied.")
            coder.shell_commands = []
            return []
        self.pending_edit = call
        return original(coder, edits)

    def apply_edits(
        self, original: WrappedFunction, coder: Any, edits: Any, dry_run: bool = False
    ) -> Any:
        """Apply `edits` with `coder` restricted to the paths that they name.

        Aider would otherwise try a non-matching block on every file in the chat, authorized or not.
        """
        restricted_coder = copy.copy(coder)
        restricted_coder.abs_fnames = {coder.abs_root_path(edit[0]) for edit in edits}
        return original(coder if dry_run else restricted_coder, edits, dry_run)

    def report_pending_edit(self) -> None:
        """Send the `after` event for `pending_edit`, if there is one.

        This runs after Aider's linter, so that a formatter's changes count as part of the edit.
        """
        if self.pending_edit:
            self.send_event("after", **self.pending_edit)
        self.pending_edit = {}

    def run_shell_commands(self, original: WrappedFunction, coder: Any) -> Any:
        """Report the pending edit, then run the shell commands that the model suggested."""
        self.report_pending_edit()
        output = original(coder)
        coder.shell_commands = []  # otherwise Aider would offer them again after a refusal
        return output

    def run_cmd(self, original: WrappedFunction, command: str, **options: Any) -> Any:
        """Run `command` if the watchdog allows it, and report the result.

        During a turn, `command` is a model suggestion or the automatic test. Outside a turn the
        user entered it, so it runs unchecked.
        """
        if not self.is_in_turn:
            return original(command, **options)
        if self.has_blocked_call or not self.authorize_call(command=command):
            return 1, ""
        exit_code, output = original(command, **options)
        self.send_event("after", command=command, exit_code=exit_code, text=output)
        return exit_code, output


def describe_edits(coder: Any, edits: list[Any]) -> dict[str, Any]:
    """Convert `edits` to event fields.

    The result holds the patch text, or for each file its new content or (old, new) text pairs.
    """
    if coder.edit_format == "patch":
        return {"patch": coder.partial_response_content}
    if "whole" in coder.edit_format:
        return {"files": {coder.abs_root_path(path): "".join(lines) for path, _, lines in edits}}
    split_hunk = import_module("aider.coders.udiff_coder").hunk_to_before_after
    files: dict[str, list[Any]] = {}
    for path, *change in edits:
        replacement = split_hunk(*change) if "udiff" in coder.edit_format else change
        files.setdefault(coder.abs_root_path(path), []).append(replacement)
    return {"files": files}


def get_parser(original: WrappedFunction, *args: Any) -> Any:
    """Build Aider's argument parser with git hooks enabled by default.

    Aider's default is to skip git hooks when it commits.
    """
    parser = original(*args)
    parser.set_defaults(git_commit_verify=True)
    return parser


def wrap_function(owner: Any, wrapper: Callable[..., Any]) -> None:
    """Replace the function of `owner` that has the name of `wrapper` with a call to `wrapper`."""
    original = getattr(owner, wrapper.__name__)
    setattr(owner, wrapper.__name__, lambda *args, **kwargs: wrapper(original, *args, **kwargs))


def find_aider_python(path: str | None = None) -> str | None:
    """Return the interpreter of the `aider` script on the search path `path`, or None.

    This is the interpreter in its shebang line, or else `python` in the script's directory.
    """
    if not (program := shutil.which("aider", path=path)):
        return None
    script = Path(program).resolve()
    shebang = re.match(rb"#!(/\S*/python[\d.]*)\s", script.read_bytes())
    return shutil.which(os.fsdecode(shebang[1]) if shebang else "python", path=script.parent)


def start() -> None:
    """Replace this process with Aider's interpreter running this file."""
    python = find_aider_python() or sys.exit(
        f"Cannot find `aider` and its Python on the PATH. {INSTALL_HINT}"
    )
    os.execv(python, [python, __file__, *sys.argv[1:]])


def run_aider() -> Any:
    """Install the wrappers and run Aider. Return its exit status, or an error message."""
    installed_version = next(
        (dist.version for dist in metadata.distributions(name="aider-chat")), "no Aider"
    )
    if installed_version != AIDER_VERSION:
        message = f"aidokit guards only Aider {AIDER_VERSION}, and found {installed_version}."
        return f"{message} {INSTALL_HINT}"
    directories = (Path.cwd(), *Path.cwd().parents)
    project_roots = (
        d for d in directories if (d / ".aido/lock.json").exists() or (d / ".git").exists()
    )
    interceptor = AiderInterceptor(next(project_roots, directories[0]))
    if interceptor.send_event("session_start")["action"] == "block":
        return _WATCHDOG_UNAVAILABLE_MESSAGE
    aider: Any = import_module("aider.main")
    aider.launch_gui = lambda _: sys.exit("aidokit cannot guard Aider's browser mode.")
    for name in ("get_input", "run_one", "send_message", "prepare_to_edit", "run_shell_commands"):
        wrap_function(aider.Coder, getattr(interceptor, name))
    wrap_function(aider, get_parser)
    wrap_function(import_module("aider.coders").EditBlockCoder, interceptor.apply_edits)
    wrap_function(import_module("aider.coders.base_coder"), interceptor.run_cmd)
    wrap_function(import_module("aider.commands"), interceptor.run_cmd)
    atexit.register(interceptor.report_pending_edit)  # --apply edits outside any turn
    return aider.main()


if __name__ == "__main__":
    sys.exit(run_aider())
