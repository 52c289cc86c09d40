"""Recognize the commands that edit no source: checks, servers and read-only programs."""

from __future__ import annotations

from aidokit_watchdog.evidence.test_output import runners
from aidokit_watchdog.shell.programs.registry import READ_ONLY_PROGRAMS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell import CommandAnalysis
    from aidokit_watchdog.state.snapshot import Snapshot

_OUTPUT_FILTERS = ("cat", "cd", "cut", "grep", "head", "sort", "tail", "wc")
_SERVER_PROGRAMS = """air daphne gunicorn http-server hypercorn live-server nodemon puma serve sleep
    streamlit uvicorn webpack-dev-server"""
_SERVER_LAUNCHERS = """npm pnpm yarn bun deno make just task python python3 django-admin fastapi
    astro hugo jekyll mkdocs next ng nuxt php rails vite webpack wrangler"""
_SERVER_SUBCOMMANDS = "dev http.server preview runserver serve server start watch"


def is_passive_command(snapshot: Snapshot, command: str, analysis: CommandAnalysis) -> bool:
    """Return whether `command` runs only checks, servers and read-only programs."""
    validation = snapshot.validation_commands
    return command.strip() in validation or all(
        argv[0] in READ_ONLY_PROGRAMS
        or argv[0] in _OUTPUT_FILTERS
        or runners.is_check_command(argv)
        or runners.is_task_finish(argv)
        or _is_server_command(argv)
        or " ".join(argv) in validation
        for argv in analysis.commands
    )


def _is_server_command(argv: list[str]) -> bool:
    """Return whether `argv` starts a development server or a file watcher, or waits for one."""
    operands = [argument for argument in argv[1:] if not argument.startswith("-")]
    if argv[0] in _SERVER_LAUNCHERS.split():
        names = [operand.partition(":")[0] for operand in operands[:2]]
        return not set(_SERVER_SUBCOMMANDS.split()).isdisjoint(names)
    return argv[0] in _SERVER_PROGRAMS.split() or (argv[0] == "vite" and not operands)
