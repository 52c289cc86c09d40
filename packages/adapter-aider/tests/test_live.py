"""Test Aider-specific behavior on the real CLI. Startup is slow, so sessions cover many cases."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

from aidokit_adapter_aider.scripted import ScriptedAider
from aidokit_core.scripted import (
    ChatCompletions,
    Edit,
    Say,
    Scenario,
    Shell,
    Turn,
    Write,
    model_for,
)
from support.live import run_scenario
from support.repo import TASK_SCOPE

pytestmark = pytest.mark.live


class RawReplyAider(ScriptedAider):
    """Scripted Aider that sends each `Say` verbatim, so that it can use any edit format."""

    reply = ChatCompletions.reply

    def read(self, request):
        texts = [message["content"] for message in request.body["messages"]]
        is_chat = any("## aidokit workflow" in text for text in texts)
        return Turn("", "\n".join(texts)) if is_chat else None


def run_interactive_session(repo, home, live_path, input_lines, replies):
    """Run `aidokit-aider` on a pty with `input_lines`; return stdout and the requests as JSON."""
    import pty

    cli, scenario = RawReplyAider(), Scenario(list(map(Say, replies)))
    with model_for(cli, scenario, repo.root, home, live_path) as model:
        launch = cli.launch(model.stage)
        program = Path(sysconfig.get_path("scripts"), "aidokit-aider")
        argv, env = [program, *launch.argv[2:-1], "--yes-always"], {**model.stage.env, **launch.env}
        master_fd, slave_fd = pty.openpty()
        os.write(master_fd, "\n".join([*input_lines, "/exit", ""]).encode())
        result = subprocess.run(
            argv, cwd=repo.root, env=env, stdin=slave_fd, capture_output=True, timeout=180
        )
        os.close(master_fd)
        os.close(slave_fd)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode(), [json.dumps(request) for request in model.requests]


def format_edit_block(path, old_text, new_text):
    return f"{path}\n```\n<<<<<<< SEARCH\n{old_text}\n=======\n{new_text}\n>>>>>>> REPLACE\n```\n"


def test_interactive_session_enforces_rules_in_every_edit_format(repo, home, live_path):
    repo.write_file("src/billing/pay.py", "retries = 3\n")
    repo.write_file("CLAUDE.md", "Our only rules file.\n")
    repo.run_init("aider")
    repo.write_brief("T-1", [*TASK_SCOPE, "pyproject.toml"])
    repo.commit()
    repo.write_file("src/app/secrets.json", '{"TOKEN": "hunter2"}\n')
    repo.write_file(".env", "TOKEN=hunter2\n")
    bumped_pyproject = repo.read_file("pyproject.toml").replace("1.2.0", "2.0.0")
    hunk = '--- pyproject.toml\n+++ pyproject.toml\n@@ ... @@\n-version = "1.2.0"\n+version = "2"'
    out_of_scope_block = format_edit_block("src/billing/pay.py", "retries = 3", "retries = 0")
    replies_by_input = {
        "/add src/app/*.py src/app/secrets.json src/billing/pay.py pyproject.toml": [],
        "/read-only .env": [],
        # Aider would try the repeated block on the other files in the chat.
        "/implement-task T-1": [
            format_edit_block("src/app/main.py", "retries = 3", "retries = 5") * 2,
            "",
            "",
        ],
        "/architect change the tax": ["Change it.", out_of_scope_block, ""],
        "/chat-mode whole": [],
        "bump it": [f"pyproject.toml\n```\n{bumped_pyproject}```\n", ""],
        "/chat-mode udiff": [],
        "bump it again": [f"```diff\n{hunk}\n```\n", ""],
        "/chat-mode patch": [],
        "drop it": ["*** Begin Patch\n*** Delete File: src/app/util.py\n*** End Patch\n", ""],
    }
    replies = [reply for turn_replies in replies_by_input.values() for reply in turn_replies]

    stdout, requests = run_interactive_session(repo, home, live_path, replies_by_input, replies)

    assert json.loads(repo.read_file(".aido/tasks/T-1.json"))["approvedVia"] == "verb"
    assert len(requests) == len(replies), stdout
    assert "aidokit-verb: implement-task T-1" in requests[0]
    assert "task T-1 is active" in requests[0]
    assert "secrets file" in requests[0] and "hunter2" not in "".join(requests)
    assert "has no evidence" in requests[2]
    assert "Out of scope for task T-1: src/billing/pay.py" in requests[5]
    assert "This changes the version" in requests[7]
    assert requests[9].count("None of the edits") == requests[8].count("None of the edits") + 1
    assert "This deletes tracked files" in requests[11]
    assert "reverts this turn" in stdout
    assert repo.read_file("src/app/main.py") == "retries = 5\n"
    assert repo.read_file("src/billing/pay.py") == "retries = 3\n"
    assert "1.2.0" in repo.read_file("pyproject.toml") and repo.has_path("src/app/util.py")


@pytest.mark.parametrize("settings", ["{}", "git-commit-verify: false"])
def test_auto_commit_runs_git_hooks_unless_user_disables_them(repo, live_path, settings):
    repo.write_file(".aider.conf.yml", settings)
    repo.run_init("aider")
    repo.commit()
    head = repo.run_git("rev-parse", "HEAD")
    repo.write_file(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n")
    (repo.root / ".git/hooks/pre-commit").chmod(0o755)

    run_scenario(repo, "aider", live_path, [Write("src/app/new.py")])

    assert repo.has_path("src/app/new.py")
    assert (repo.run_git("rev-parse", "HEAD") == head) == (settings == "{}")


def test_destructive_commands_are_blocked_and_edits_are_undoable_without_task(repo, live_path):
    repo.write_file("tools/generate.sh", "echo made > src/app/made.py; rm docs/guide.md\n")
    repo.write_file("tools/format.sh", 'echo "# formatted" >> "$1"\n')
    repo.run_init("aider")
    repo.set_policy(validation=["python3 check.py"])
    repo.commit()
    repo.write_file("README.md", b"# The person's own work, not in UTF-8: \xe9\n")
    repo.write_file("src/app/main.py", "retries = 3\nmine = True\n")
    repo.write_file(".env", "TOKEN=hunter2\n")
    head, original_files = repo.run_git("rev-parse", "HEAD"), read_project_files(repo)
    blocked_steps = {
        Shell("git commit --no-verify -am Skip"): "hooks",
        Shell("git checkout -- README.md"): "README.md",
        Shell("npm publish"): "publish",
        Shell("cat .env"): "secrets file",
    }
    allowed_steps = [
        Edit("src/app/main.py", "retries = 3", "retries = 5"),
        Write("src/app/new.py"),
        Shell("sh tools/generate.sh"),
        Write("tests/test_main.py", "def test_main():\n    pass\n"),
    ]
    check_arguments = ["--auto-lint", "--lint-cmd=python: sh tools/format.sh"]
    check_arguments += ["--auto-test", "--test-cmd=python3 check.py"]

    run = run_scenario(
        repo, "aider", live_path, [*blocked_steps, *allowed_steps], arguments=check_arguments
    )

    for step, expected_text in blocked_steps.items():
        assert expected_text in run.told[step].partition("aidokit watchdog:")[2], run.told[step]
    assert "hunter2" not in json.dumps(run.requests)
    assert repo.read_file("src/app/main.py") == "retries = 5\nmine = True\n# formatted\n"
    assert repo.has_path("src/app/made.py") and repo.run_git("rev-parse", "HEAD") != head
    receipt = run.stdout.rpartition("aidokit watchdog:")[2]
    assert "test_main" in receipt and "python3 check.py" in receipt and "passed" in receipt

    repo.run_aidokit("undo", "--yes").check_exit_code()

    assert read_project_files(repo) == original_files


def read_project_files(repo):
    excluded_prefixes = (".aido", "agent-artifacts")
    contents = {path: data for path, (data, _) in repo.take_snapshot().items() if data is not False}
    return {path: data for path, data in contents.items() if not path.startswith(excluded_prefixes)}
