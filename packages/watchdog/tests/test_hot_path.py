"""Ordinary hook calls load only the listed modules, and no slow standard library module.

Each listed module must import only what is needed. Any other module may import freely.
"""

from pathlib import Path

import pytest

from support.agent import Agent
from support.imports import trace_hook_imports

HOT_PATH_MODULES = set(Path(__file__).with_name("hot_path_modules.txt").read_text("utf-8").split())
SLOW_MODULES = {"dataclasses", "json", "pathlib", "subprocess", "typing"}
REGEX_MODULES = {"collections", "enum", "re"}
COMMANDS = (
    "git log --oneline | head",
    "git status; git diff; ls src/*; cat README.md; sed -n 1p README.md",
    "grep -rn retries src; find . -name '*.py'",
    "pytest -q",
    "rm -rf build src/app/a.py; git checkout -- src/app/main.py",
    "uv run ruff format src/app && npm test",
    "mkdir src/app/new && echo 1 > src/app/new/a.py && cp src/app/main.py src/app/copy.py",
    "git add src && git commit -m Work",
    "python3 check.py; docker compose up -d; gh pr view",
)


class ImportTracingAgent(Agent):
    """Collects the modules that each hook process imports."""

    def __init__(self, repo):
        super().__init__(repo)
        self.imported_modules = set()

    def _run_hook(self, payload):
        stdout, imported_modules = trace_hook_imports(self.repo, ["claude-code"], payload)
        self.imported_modules |= imported_modules
        return stdout


@pytest.mark.posix  # Windows has no cheaper way to start git than `subprocess`
def test_ordinary_calls_import_exactly_the_listed_modules(task):
    Agent(task).run_command("python3 check.py")  # the first checkpoint is not an ordinary call
    agent = ImportTracingAgent(task)

    responses = [
        agent.send_prompt(),
        agent.send_event("PreToolUse", tool_name="Read", tool_input={"file_path": "README.md"}),
        agent.send_event("PreToolUse", tool_name="mcp__docs__search", tool_input={"text": "a"}),
        agent.write_file("src/app/a.py"),
        agent.edit_file("src/app/main.py", "3", "4"),
        *(agent.simulate_command(command, 0) for command in COMMANDS),
    ]

    assert [response for response in responses if response.action != "allow"] == []
    assert agent.imported_modules & REGEX_MODULES == set()

    agent.simulate_command("pytest | tail", 0, "1 passed in 0.01s")  # test output needs `re`
    agent.write_file("src/app/b.py")
    agent.end_turn()
    agent.end_turn()

    assert agent.imported_modules & SLOW_MODULES == set()
    prefix = "aidokit_watchdog."
    watchdog_modules = {
        m.removeprefix(prefix) for m in agent.imported_modules if m.startswith(prefix)
    }
    assert watchdog_modules == HOT_PATH_MODULES
