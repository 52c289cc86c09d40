"""Run a project's hook, and list the modules that it imports."""

import sys

# The hook's loader bypasses `importlib`, so `-X importtime` does not list its modules.
_TRACING_LAUNCHER = """
import os, sys
os._exit = lambda _: print(*sys.modules, file=sys.stderr)
__file__ = ".aido/watchdog/__main__.py"
exec(open(__file__).read())
"""


def trace_hook_imports(repo, arguments, payload, env=None):
    """Run `hook` with `arguments` and `payload`. Return its stdout and its imported modules."""
    argv = [sys.executable, "-I", "-S", "-c", _TRACING_LAUNCHER, "hook", *arguments]
    result = repo.run_process(argv, stdin=payload, env=env).check_exit_code()
    return result.stdout, set(result.stderr.split())
