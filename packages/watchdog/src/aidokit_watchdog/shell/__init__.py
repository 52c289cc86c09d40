"""Static analysis of shell commands: the files they write, delete or destroy. Nothing is run."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.interpreter import ShellInterpreter
from aidokit_watchdog.shell.evaluate.state import AnalysisState, CommandAnalysis
from aidokit_watchdog.shell.programs.registry import dispatch_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from aidokit_watchdog.shell.evaluate.invocation import Invocation, Stream

__all__ = ["CommandAnalysis", "analyze_command"]


class _ProgramHandlers:
    """Implements `invocation.Handlers`. Imports are deferred to keep the hook's startup fast."""

    dispatch_command = staticmethod(dispatch_program)

    def format_output(self, call: Invocation) -> str | None:
        from aidokit_watchdog.shell.programs.echo import render_echo, render_printf

        return render_echo(call) if call.name == "echo" else render_printf(call)

    def list_names(self, call: Invocation) -> list[str] | None:
        from aidokit_watchdog.shell.programs.file_listing import get_listed_paths

        return get_listed_paths(call)

    def get_read_iterations(self, condition: Stream) -> list[dict[str, str]] | None:
        from aidokit_watchdog.shell.programs.builtin import get_read_iterations

        return get_read_iterations(condition)


def analyze_command(
    command: str, cwd: str, env: Mapping[str, str], *, powershell: bool = False
) -> CommandAnalysis:
    """Return the effects that `command` would have if run in `cwd` with the environment `env`.

    A part that cannot be analyzed records no change and clears `is_read_only`. The only error
    raised is `INPUT_TOO_LARGE`, when a limit in `syntax.limits` is exceeded.
    """
    state = AnalysisState(cwd, env)
    shell = ShellInterpreter(state, _ProgramHandlers())
    if powershell:
        from aidokit_watchdog.shell.programs.powershell import run_script

        run_script(shell, command)
    else:
        shell.run_script(command)
    return state.analysis
