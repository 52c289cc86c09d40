"""Run each command with --json, and check that no pinned output field was removed."""

import os
import shlex

import pytest

from support import legacy
from support.agent import Agent
from support.commands import collect_commands
from support.stubs import CliStub
from support.surface import assert_pinned, list_json_fields
from support.third_party import build_adapter_source, extract_wheel, make_wheel
from support.transcripts import Transcript

PINNED_BY_LIVE_TESTS = {"prove"}
COMMANDS = collect_commands()


class JsonFieldRecorder:
    def __init__(self):
        self.fields, self.executed_commands = set(), set()

    def __call__(self, repo, *command_lines, exit_code=0):
        for line in command_lines:
            name = max((name for name in COMMANDS if f"{line} ".startswith(f"{name} ")), key=len)
            yes_flags = (
                ["--yes"]
                if any("--yes" in parameter.opts for parameter in COMMANDS[name].params)
                else []
            )
            result = repo.run_aidokit(*shlex.split(line), *yes_flags, "--json")
            output = result.check_exit_code(exit_code).json
            self.fields |= set(list_json_fields(name, output))
            self.executed_commands.add(name)


def run_setup_commands(recorder, repo):
    recorder(repo, "init --adapter claude-code", "add adapter codex", "remove adapter codex")
    recorder(repo, "mcp add context7", "mcp list", "mcp remove context7", "new skill release")
    repo.set_policy(validation=["python3 check.py"])
    recorder(repo, "sync", "sync --apply", "audit export", "doctor", "conformance python", "verify")
    repo.write_file("agent-artifacts/task-briefs/bad.md", "# Bad\n")
    recorder(repo, "validate agent-artifacts", exit_code=60)
    repo.commit()


def run_task_commands(recorder, repo):
    recorder(repo, "task new Work --id T-1 --scope src/app --acceptance Done", "task start T-1")
    recorder(repo, "task new More --id T-2 --scope docs --acceptance Done --depends-on T-1")
    agent = Agent(repo)
    agent.write_file("src/app/main.py")
    agent.write_file("src/billing/pay.py")
    recorder(repo, "status", "task list", "explain 'rm README.md'", "approve", "pause", "pause 0")
    agent.run_command("python3 check.py")
    recorder(repo, "log", "diff", "show src/app/main.py", "undo", "redo", "log --all src")
    recorder(repo, "exec --at HEAD true")
    recorder(repo, "restore src/app/main.py", "restore src/app/main.py")
    repo.write_file("Makefile", "")
    recorder(repo, "check", "check --run", exit_code=1)
    repo.run_git("restore", "Makefile")
    Transcript("codex", repo.root).add_user_messages("Use backoff.")
    recorder(repo, "handoff claude-code --decision None", "lane", "lane list", "lane new fix")
    recorder(repo, "lane switch main", "lane remove fix")
    recorder(repo, "task finish", "status", "task undo", "task stop")
    recorder(repo, "task new Never --id T-8 --scope docs --acceptance Done", "task cancel T-8")
    recorder(repo, "purge src/app/main.py")
    recorder(repo, "task start T-9", exit_code=1)


def run_headless_commands(recorder, repo, cli_stub):
    cli_stub.set_script(
        'agent.write_file("src/app/new.py")\nagent.run_command("python3 check.py")\n'
        "emit_report(confidence=1)"
    )
    repo.run_git("add", "-A")
    repo.commit()
    recorder(repo, "run T-1 --dry-run", "run T-1")
    repo.write_brief("T-3", ["src/app/**"])
    repo.write_brief("T-4", ["src/app/**"])
    repo.run_aidokit("task", "stop").check_exit_code()
    (repo.root / "agent-artifacts/task-briefs/T-2.md").unlink()
    repo.run_git("clean", "-fq", "src")
    repo.commit()
    recorder(repo, "run --ready --dry-run", "run --ready")


def run_extension_commands(recorder, repo, cli_stub):
    cli_stub.write_program("kimi", "#!/bin/sh\n")
    recorder(repo, "plugin init tidy", "plugin lint tidy", "plugin build tidy")
    recorder(repo, "plugin install tidy --target kimi", "plugin list", "plugin remove tidy")
    recorder(repo, "new adapter mine", "search codex")
    recorder(repo, "adapters trust aidokit-adapter-tour", "adapters")
    recorder(repo, "adapters untrust aidokit-adapter-tour")


@pytest.mark.skipif(os.name == "nt", reason="the CLI stub is a shebang script")
def test_json_output_retains_pinned_fields(repo, tmp_path, monkeypatch):
    recorder, site_directory = JsonFieldRecorder(), tmp_path / "site"
    run_setup_commands(recorder, repo)
    run_task_commands(recorder, repo)
    cli_stub = CliStub(tmp_path / "cli", monkeypatch)
    run_headless_commands(recorder, repo, cli_stub)
    source = build_adapter_source(site_directory / "imported", "tour")
    extract_wheel(
        make_wheel(site_directory, "aidokit-adapter-tour", "tour", source), site_directory
    )
    monkeypatch.syspath_prepend(site_directory)
    run_extension_commands(recorder, repo, cli_stub)
    recorder(repo, "uninstall")
    recorder(legacy.create_project(tmp_path / "old", "claude-code"), "migrate --from 1.0 --to 2.0")

    assert recorder.executed_commands | PINNED_BY_LIVE_TESTS == set(COMMANDS)
    assert_pinned("json", recorder.fields)
