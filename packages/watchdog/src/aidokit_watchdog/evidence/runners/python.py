"""Describe pytest and unittest, which report through a `sitecustomize` module."""

from __future__ import annotations

from typing import Any

from aidokit_watchdog.evidence.runners import python_hooks

# The shims restore the entry where a command sets PYTHONPATH itself.
_RESTORE_PATH_SCRIPT = """case $PYTHONPATH in
  *"$aidokit_directory"*) ;;
  *) [ -n "$MSYSTEM" ] || export PYTHONPATH="$aidokit_directory${PYTHONPATH:+:$PYTHONPATH}" ;;
esac"""
_LAUNCHERS = ("python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "pipenv", "hatch")

RUNNERS: list[dict[str, Any]] = [
    {
        "name": "pytest",
        "format": "json-lines",
        "files": {
            "sitecustomize.py": python_hooks.SITECUSTOMIZE,
            "startup.py": python_hooks.STARTUP,
            "recorder.py": python_hooks.RECORDER,
            "hook.py": python_hooks.PYTEST_HOOK,
        },
        "pathVariables": {"PYTHONPATH": "{directory}"},
        "shims": dict.fromkeys(_LAUNCHERS, _RESTORE_PATH_SCRIPT),
        "shimKeyword": "PYTHONPATH",
        "settings": [
            "**/conftest.py",
            "**/{pytest,.pytest}.{ini,toml}",
            "**/{pyproject.toml,setup.cfg,tox.ini,tox.toml,noxfile.py,.coveragerc}",
            "**/{__snapshots__,cassettes}/**",
        ],
    },
    {
        "name": "unittest",
        "format": "json-lines",
        "files": {"hook.py": python_hooks.UNITTEST_HOOK},
        "settings": ["**/{runtests,run_tests}.py"],
    },
]
