"""Broken installs and invalid input: the hook reports the error and refuses writes.

It never blocks reads or the end of a turn.
"""

import os
import shutil
import sys

import pytest

from aidokit_watchdog.hook import entry
from aidokit_watchdog.state import event_log
from aidokit_watchdog.system import secrets
from support.agent import Agent
from support.imports import trace_hook_imports
from support.repo import Repo


def create_path_env(tmp_path, **scripts_by_name):
    directory = tmp_path / "only"
    directory.mkdir()
    for name, script in {"git": f'exec "{shutil.which("git")}" "$@"', **scripts_by_name}.items():
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)
    return {"PATH": str(directory)}


EXEC_PYTHON = f'exec "{os.path.realpath(sys.executable)}" "$@"'


@pytest.mark.parametrize(
    "scripts_by_name",
    [
        {"python": EXEC_PYTHON},
        {"python3": "exit 49", "python": EXEC_PYTHON},
        {"python3": "exit 2", "py": f"shift; {EXEC_PYTHON}"},
    ],
)
def test_hook_falls_back_to_any_working_python(task, tmp_path, scripts_by_name):
    agent = Agent(task, env=create_path_env(tmp_path, **scripts_by_name))
    assert agent.check_write("src/app/a.py").action == "allow"
    assert "Out of scope" in agent.check_write("Makefile").reason


def test_hook_starts_one_interpreter_when_python3_works(task, tmp_path):
    counting_script = f'echo >> "{tmp_path}/starts"; {EXEC_PYTHON}'
    Agent(
        task, env=create_path_env(tmp_path, python3=counting_script, python=counting_script)
    ).check_write("Makefile")
    assert (tmp_path / "starts").read_text() == "\n"


def delete_launcher(repo):
    os.remove(repo.root / ".aido/watchdog/__main__.py")


@pytest.mark.parametrize(
    ("corrupt_install", "expected_text"),
    [
        (delete_launcher, "aidokit sync --apply"),
        (lambda repo: repo.write_file(".aido/watchdog/source.txt", "<<<<"), "restore"),
        (lambda repo: repo.write_file(".aido/run/state.json", '{"tasks": {"ma'), "task stop"),
        (lambda repo: repo.write_file(".aido/run/state.json", '{"tasks": []}'), "task stop"),
        (
            lambda repo: repo.write_file(".aido/policy.json", '{\n"mode": "enforc"}'),
            "policy.json:2",
        ),
        (lambda repo: os.remove(repo.root / ".aido/watchdog/setup.json"), "sync --apply"),
    ],
)
@pytest.mark.bash
def test_broken_install_refuses_writes_and_names_repair(task, corrupt_install, expected_text):
    agent = Agent(task)
    agent.write_file("src/app/a.py")
    corrupt_install(task)

    response = agent.check_write("src/app/a.py")

    assert response.action == "deny"
    assert expected_text in response.reason
    assert not agent.check_command("cat README.md").is_refused
    read_response = agent.send_event("PreToolUse", tool_name="Read", tool_input={"file_path": "x"})
    assert not read_response.is_refused
    assert agent.end_turn().action == "allow"
    assert not agent.send_prompt().is_refused


def test_missing_python_is_reported(task, tmp_path):
    agent = Agent(task, env=create_path_env(tmp_path))
    assert "Python 3.9+" in agent.check_write("src/app/a.py").reason
    assert "cannot start" in agent.end_turn().notice


@pytest.mark.bash
def test_branch_without_aidokit_allows_writes_with_notice(project):
    agent = Agent(project)
    project.run_git("switch", "-q", "--detach", "HEAD~1")
    response = agent.check_write("Makefile")
    assert response.action == "allow"
    assert "nothing is guarded" in response.notice


def test_task_start_repairs_corrupt_state(task):
    task.write_file(".aido/run/state.json", "\0\0")
    task.run_aidokit("task", "start", "T-1").check_exit_code()
    assert "Out of scope" in Agent(task).check_write("Makefile").reason


@pytest.mark.parametrize(
    "payload", [b"", b"not json", b"[]", b"[" * 100_000, b'{"hook_event_name": 1']
)
def test_malformed_payload_is_denied(task, payload):
    assert Agent(task).send_bytes(payload).action == "deny"


def test_oversized_input_is_denied_with_reason(task):
    agent = Agent(task)
    assert "32 MB" in agent.check_write("src/app/a.py", "x" * entry.MAX_PAYLOAD_BYTES).reason
    for command in ("echo " + "x" * 3_000_000, "$(" * 500 + "ls" + ")" * 500):
        response = agent.check_command(command)
        assert (response.action, "too large" in response.reason) == ("deny", True)


@pytest.mark.parametrize("locale", ["C", "en_US.cp1252", "ja_JP.cp932"])
def test_payload_with_bom_and_non_ascii_text_is_decoded_in_any_locale(task, locale):
    agent = Agent(task, env={"LC_ALL": locale, "PYTHONIOENCODING": "cp932"})
    for directory, expected_action in (("app", "allow"), ("billing", "deny")):
        tool_input = {"file_path": f"{task.root}/src/{directory}/café.py", "content": "日本語"}
        payload = agent.build_payload("PreToolUse", tool_name="Write", tool_input=tool_input)
        response = agent.send_bytes(b"\xef\xbb\xbf" + payload)
        assert response.action == expected_action
    assert "café.py" in response.reason


@pytest.mark.bash
def test_scope_is_enforced_in_crlf_clone(project, tmp_path):
    project.run_git("clone", "-q", "-c", "core.autocrlf=true", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    assert "\r\n" in clone.read_file(".aido/watchdog/__main__.py")
    clone.run_shell("python3 .aido/watchdog task start T-1").check_exit_code()
    assert not Agent(clone).check_write("tests/a.py").is_refused
    assert Agent(clone).check_write("Makefile").is_refused


@pytest.mark.parametrize("project_directory", ["", "src/app"])
@pytest.mark.bash
def test_project_root_is_resolved_from_subdirectory(task, project_directory):
    env = {"CLAUDE_PROJECT_DIR": project_directory and str(task.root / project_directory)}
    agent = Agent(task, cwd="src/app", env=env)
    assert not agent.check_command("touch here.py").is_refused
    assert "src/billing/there.py" in agent.check_command("touch ../billing/there.py").reason


def test_scope_is_enforced_when_cwd_is_outside_project(task, home):
    assert Agent(task, cwd=home).check_write("Makefile").is_refused


def test_rules_apply_to_project_in_repository_subdirectory(repo):
    repo.run_aidokit("init", "src", "--adapter", "claude-code", "--yes").check_exit_code()
    repo.commit()
    nested_project = Repo(repo.root / "src")
    nested_project.start_task("T-1", ["app"])
    nested_project.write_file("build/tool.sh", "echo x >> billing/pay.py")
    assert Agent(nested_project).check_command("rm app/util.py").action == "ask"
    reason = Agent(nested_project).run_command("sh build/tool.sh").post_response.reason
    assert "T-1: billing/pay.py" in reason


@pytest.mark.parametrize("worktree_path", ["../linked", ".claude/worktrees/agent-1"])
def test_worktree_has_separate_task_and_main_checkout_is_out_of_scope(task, worktree_path):
    task.run_git("worktree", "add", "-q", "-b", "other", worktree_path)
    worktree = Repo(task.root / worktree_path)
    worktree.start_task("T-2", ["docs"])
    agent = Agent(worktree, env={"CLAUDE_PROJECT_DIR": str(task.root)})
    assert not agent.check_write("docs/guide.md").is_refused
    assert "task T-2" in agent.check_write("src/app/main.py").reason
    assert agent.check_write(task.root / "docs/guide.md").is_refused
    assert agent.check_write(task.root / ".aido/policy.json").is_refused


def test_subagent_worktree_inherits_parent_task(task):
    task.run_git("worktree", "add", "-q", ".claude/worktrees/agent-1")
    worktree = Repo(task.root / ".claude/worktrees/agent-1")
    agent = Agent(worktree, role="builder", env={"CLAUDE_PROJECT_DIR": str(task.root)})
    assert agent.write_file("src/app/main.py").post_response.action == "allow"
    assert "task T-1" in agent.check_write("Makefile").reason


@pytest.mark.parametrize(
    "command",
    [
        "curl -H 'Authorization: Bearer {}' x",
        "API_KEY={} make",
        'export DB_PASSWORD="a {}"',
        "tool --token {}",
        "git clone https://me:{}@example.invalid/x",
        "curl -u me:{} x",
        "echo ghp_{}",
        "echo sk-ant-{}",
    ],
)
def test_mask_secrets_masks_credentials_but_not_test_ids(command):
    secret = "Zq81" * 6
    assert secret not in secrets.mask_secrets(command.format(secret))
    test_command = "pytest tests/test_token.py::test_key -q"
    assert secrets.mask_secrets(test_command) == test_command


def test_secrets_are_masked_in_reports_and_event_log(task):
    agent, secret = Agent(task), "Zq81" * 6
    for _ in range(5):
        agent.simulate_command(f"TOKEN={secret} deploy", 1, f"bad token={secret}")
    task.run_aidokit("approve").check_exit_code()
    stored_bytes = b"".join(content or b"" for content, _ in task.take_snapshot().values())
    assert b"TOKEN=[masked] deploy" in stored_bytes
    assert secret.encode() not in stored_bytes


def test_event_log_size_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(event_log, "MAX_LOG_BYTES", 1000)
    for number in range(200):
        event_log.append_event(str(tmp_path), "before", number=number)
    log_directory = tmp_path / event_log.EVENT_LOG_DIRECTORY
    assert sum(file.stat().st_size for file in log_directory.iterdir()) < 2200
    numbers = [event["number"] for event in event_log.read_events(str(tmp_path))]
    assert numbers == list(range(200 - len(numbers), 200))


@pytest.mark.parametrize(
    ("tool_input", "needs_git"),
    [
        ({"file_path": "src/app/a.py", "content": ""}, False),
        ({"command": "git log | head"}, False),
        # On Windows, git can only be spawned through `subprocess`.
        pytest.param({"command": "pytest -q | tail"}, True, marks=pytest.mark.posix),
    ],
)
def test_common_tool_call_imports_no_slow_modules(task, tool_input, needs_git):
    # The first edit of a file runs git to check whether the file is ignored.
    Agent(task).write_file("src/app/a.py")
    tool_name = "Bash" if "command" in tool_input else "Write"
    payload = Agent(task).build_payload("PreToolUse", tool_name=tool_name, tool_input=tool_input)
    env = {} if needs_git else {"PATH": ""}
    stdout, imported_modules = trace_hook_imports(task, ["claude-code"], payload, env)
    assert "aidokit_watchdog.hook.dispatcher" in imported_modules
    assert not imported_modules & {
        "re",
        "json",
        "typing",
        "enum",
        "subprocess",
        "pathlib",
        "collections",
    }
    assert stdout == ""
