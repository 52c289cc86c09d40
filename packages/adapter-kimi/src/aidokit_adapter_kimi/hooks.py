"""Build the hook entries for the user's config, and the setup command that installs them."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from aidokit_adapter_kimi.dialect import TABLE
from aidokit_watchdog import user_level

_HOOK_SCRIPT = (
    "import sys; sys.path += sys.argv[1:]; from aidokit_adapter_kimi.user_hook import main; main()"
)
_MISSING_INSTALLATION_MESSAGE = (
    "aidokit watchdog: cannot start, because aidokit or its Python was moved or removed. The "
    "person must install aidokit and follow aidokit doctor, or delete its hooks from config.toml "
    "in the Kimi Code home folder."
)


def get_import_directories() -> list[Path]:
    """Return the directories in which this adapter and the watchdog are installed."""
    return list(dict.fromkeys(Path(file).parents[1] for file in (__file__, user_level.__file__)))


def build_hook_command(event: str, platform: str = sys.platform) -> str:
    """Build the shell command that runs the hook for `event` on `platform`.

    `-I` keeps the working directory off the import path. It also excludes the user's site-packages,
    so aidokit's import directories are passed as arguments. No internal error exits with 2, which
    would block the call. The CLI silently ignores a hook that cannot start, so in that case the
    `PreToolUse` command itself blocks.
    """
    directories = list(map(str, get_import_directories()))
    argv = [sys.executable, "-I", "-X", "utf8", "-c", _HOOK_SCRIPT, *directories]
    if platform == "win32":  # cmd.exe treats `&` and `(` in a path as literal only in quotes
        command = " ".join(f'"{word}"' for word in argv)
        fallback = (
            rf" || if exist .aido\lock.json (echo {_MISSING_INSTALLATION_MESSAGE} 1>&2 & exit 2)"
        )
        return command + fallback if event == "PreToolUse" else command
    if event != "PreToolUse":
        return shlex.join(argv)
    python, hook_module = map(
        shlex.quote, (sys.executable, f"{directories[0]}/{__package__}/user_hook.py")
    )
    statements = [
        f"[ -x {python} ] && [ -f {hook_module} ] && exec {shlex.join(argv)}",
        "read -r i",
        """case $i in *'"tool_name":"Read"'*|*'"tool_name":"Grep"'*) exit 0;; esac""",
        "d=$PWD",
        'until [ -f "$d/.aido/lock.json" ]; do [ -n "$d" ] || exit 0; d=${d%/*}; done',
        f"echo {shlex.quote(_MISSING_INSTALLATION_MESSAGE)} >&2",
        "exit 2",
    ]
    return "; ".join(statements)


def build_hook_entries() -> list[dict[str, Any]]:
    """Build aidokit's `[[hooks]]` entries, one per event.

    Any key besides these four would make the CLI ignore every hook in the file.
    """
    return [
        {
            "event": event,
            **_build_matcher(event),
            "command": build_hook_command(event),
            "timeout": 60,
        }
        for event in TABLE.events
    ]


def _build_matcher(event: str) -> dict[str, str]:
    if event == "TurnStarted":
        return {"matcher": "^skill_activation$"}
    tools_pattern = TABLE.build_tool_matcher(event) + (
        "|Agent" if event == "PostToolUseFailure" else ""
    )
    return {"matcher": f"^({tools_pattern})$"} if tools_pattern else {}


def is_managed_hook(entry: object) -> bool:
    """Return whether any installation of aidokit wrote the hook `entry`."""
    return isinstance(entry, dict) and _HOOK_SCRIPT in str(entry.get("command"))


def format_setup_command(action: str) -> str:
    """Return the shell command that runs this package with `action`, `enable` or `disable`."""
    argv = [sys.executable, "-P", "-m", "aidokit_adapter_kimi", action]
    return subprocess.list2cmdline(argv) if os.name == "nt" else shlex.join(argv)
