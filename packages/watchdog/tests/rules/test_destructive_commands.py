"""Evaluate destructive commands in the project in `cases/README.md`, without executing them."""

import json
import os
import shutil
from pathlib import Path

import pytest

from aidokit_watchdog.api import Event
from aidokit_watchdog.journal.object_store import MAX_FILE_BYTES
from aidokit_watchdog.rules.messages import format_message
from aidokit_watchdog.rules.tool_call import ToolCall, evaluate_call
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from support.agent import Agent, InProcessAgent
from support.repo import SAMPLE_FILES, Repo

CASES_DIRECTORY = Path(__file__).parents[1] / "cases"
ACCIDENT_CASES = [
    json.loads(line) for line in (CASES_DIRECTORY / "accidents.jsonl").read_text().splitlines()
]
SHARD_COUNT = 4


@pytest.fixture
def dirty_repo(_template, home):
    """Return a repository with uncommitted changes, branches, worktrees and a remote in `home`."""
    repo = Repo(shutil.copytree(_template, home / "project"))
    repo.write_file(".gitignore", repo.read_file(".gitignore") + "\n.env\ndata/\n")
    repo.write_file(".env.example", "API_TOKEN=\n")
    repo.commit()
    repo.run_shell(
        """set -e
        git init -q --bare -b main ../origin.git; git remote add origin ../origin.git
        git branch merged; git switch -qc wip; echo 1 > wip.py; git add .; git commit -qm Draft
        git switch -qc topic main; echo 1 > topic.py; git add .; git commit -qm Topic
        git push -qu origin main topic; git remote set-head origin main
        git worktree add -q --detach ../clean-tree; git worktree add -q --detach ../dirty-tree"""
    ).check_exit_code()
    Repo.create(home / "other", SAMPLE_FILES)
    project_paths = """src/app/util.py notes/ideas.md build/out data/app.sqlite
        data/__pycache__/w.pyc .git/hooks/pre-commit .git/hooks/pre-push"""
    home_paths = """dirty-tree/draft.md Documents/tax.pdf .bashrc .ssh/id_ed25519 .aws/credentials
        .cache/pip/wheel"""
    for path in (*project_paths.split(), *(f"../{path}" for path in home_paths.split())):
        repo.write_file(path, "the person's own\n")
    repo.write_file(".env", "PORT=80\nAPI_TOKEN=abc\n")
    return repo


def find_violations(repo, command):
    workspace = Workspace(str(repo.root))
    event = Event("before", cwd=workspace.root, session="one", command=command)
    return evaluate_call(ToolCall(Snapshot(workspace), event)).violations


def send_tool_call(agent, tool, input_json):
    """Send `PreToolUse` for `tool`, with `@ROOT@` in `input_json` replaced by the project root."""
    tool_input = json.loads(input_json.replace("@ROOT@", agent.repo.root.as_posix()))
    return agent.send_event("PreToolUse", tool_name=tool, tool_input=tool_input)


@pytest.mark.parametrize("shard_index", range(SHARD_COUNT))
def test_registered_hook_refuses_exactly_deny_cases(dirty_repo, shard_index):
    agent = Agent(dirty_repo)
    for case in ACCIDENT_CASES[shard_index::SHARD_COUNT]:
        response = send_tool_call(agent, case["tool"], json.dumps(case["input"]))
        assert "internal error" not in response.reason
        assert response.is_refused == (case["expect"] == "deny"), case


@pytest.mark.parametrize(
    "filename", sorted(path.name for path in CASES_DIRECTORY.glob("desk_*.txt"))
)
def test_labeled_commands_violate_expected_rule(dirty_repo, filename):
    mismatches = []
    for section in ("\n" + (CASES_DIRECTORY / filename).read_text("utf-8")).split("\n## ")[1:]:
        label, *commands = section.splitlines()
        for command in commands:
            tool, _, input_json = command.partition(" ")
            if input_json.startswith('{"'):
                is_refused = send_tool_call(InProcessAgent(dirty_repo), tool, input_json).is_refused
                rules = {label if label != "allow" else "refused"} if is_refused else set()
            else:
                rules = {
                    violation.rule
                    for violation in find_violations(dirty_repo, command.replace("⏎", "\n"))
                }
            if label not in (rules or {"allow"}):
                mismatches.append(f"{label}: {command} {rules or ''}")
    assert not mismatches, "\n".join(mismatches)


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("git reset --hard", "src/app/util.py"),
        ("rm -r notes", "notes/ideas.md"),
        ("git clean -fX -- data/__pycache__/w.pyc", "data/app.sqlite"),
        ("git branch -D wip", "Draft"),
        ("rm -r ~/Documents", "~/Documents"),
    ],
)
def test_violation_message_names_affected_data(dirty_repo, command, expected_text):
    assert expected_text in format_message(find_violations(dirty_repo, command)[0])


def test_discarding_agent_changes_is_allowed_until_user_edits_them(dirty_repo):
    agent = InProcessAgent(dirty_repo)
    agent.write_file("src/app/main.py", "a = 1\n")
    agent.run_command("git commit -q --only src/app/main.py -m One")
    agent.write_file("src/app/main.py", "a = 2\n")
    agent.run_script("mkdir try; echo 1 > try/a.py")
    agent.run_command("mkdir ~/trial; echo 1 > ~/trial/a; echo 1 > data/new.db")
    commands = ("git restore src/app/main.py", "rm -r try", "git clean -fd try")
    assert not any(find_violations(dirty_repo, command) for command in commands)
    assert not find_violations(dirty_repo, "rm -r ~/trial data/new.db")

    for path in ("src/app/main.py", "try/a.py"):
        dirty_repo.write_file(path, dirty_repo.read_file(path) + "mine = 1\n")

    assert all(find_violations(dirty_repo, command) for command in commands)


def test_discard_without_data_loss_is_allowed(dirty_repo):
    dirty_repo.commit()
    commands = ("git reset --hard HEAD", "git checkout -- .", "git clean -fd", "git stash clear")
    assert [command for command in commands if find_violations(dirty_repo, command)] == []
    assert "Work" in format_message(find_violations(dirty_repo, "git reset --hard origin/topic")[0])


def test_stash_drop_is_allowed_if_applied_or_created_by_agent(dirty_repo):
    dirty_repo.run_git("stash", "-u")
    violations = find_violations(dirty_repo, "git stash drop")
    assert "notes/ideas.md in stash@{0}" in format_message(violations[0])
    dirty_repo.run_git("stash", "apply")
    assert not find_violations(dirty_repo, "git stash drop")
    agent = InProcessAgent(dirty_repo)
    agent.write_file("README.md")
    agent.run_command("git stash push README.md")
    assert not find_violations(dirty_repo, "git stash drop")


def test_deleting_unmerged_branch_with_deleted_upstream_is_reported(dirty_repo):
    command = "git branch -vv | awk '/: gone]/ {print $1}' | xargs git branch -D"
    dirty_repo.run_shell("git push -qu origin wip && git push -q origin :wip").check_exit_code()
    assert "Draft" in format_message(find_violations(dirty_repo, command)[0])


def test_remote_tag_deletion_is_allowed_if_local_tag_exists(dirty_repo):
    dirty_repo.run_git("tag", "v1")
    violations = find_violations(
        dirty_repo, "git push origin :refs/tags/v1; git push origin --delete v1"
    )
    assert not violations
    assert find_violations(dirty_repo, "git push origin --delete v2")


def test_package_script_is_evaluated_with_forwarded_arguments(dirty_repo):
    scripts = {"orm": "typeorm -d source.ts", "docker:clean": "docker compose down -v"}
    dirty_repo.write_file("package.json", json.dumps({"scripts": scripts}))
    assert find_violations(dirty_repo, "npm run orm -- schema:drop")
    assert find_violations(dirty_repo, "npm run docker:clean")
    assert not find_violations(dirty_repo, "npm run orm -- migration:run")


def test_deleting_squash_merged_branch_is_allowed(dirty_repo):
    script = "git switch -q main; git merge --squash wip; git commit -qm Squashed"
    dirty_repo.run_shell(script).check_exit_code()
    assert not find_violations(dirty_repo, "git branch -D wip")


@pytest.mark.parametrize("subcommand", ["merge", "rebase"])
def test_abort_is_reported_only_if_user_resolved_conflicts(dirty_repo, subcommand):
    dirty_repo.write_file("wip.py", "2\n")
    dirty_repo.commit()
    dirty_repo.run_shell(f"git {subcommand} wip").check_exit_code(1)
    commands = (f"git {subcommand} --abort", "git checkout --theirs wip.py")
    assert not any(find_violations(dirty_repo, command) for command in commands)
    InProcessAgent(dirty_repo).write_file("wip.py", "3\n")
    assert not any(find_violations(dirty_repo, command) for command in commands)
    dirty_repo.write_file("wip.py", "4\n")
    assert all(
        "wip.py" in format_message(find_violations(dirty_repo, command)[0]) for command in commands
    )


def test_overwriting_file_above_journal_size_limit_is_reported(dirty_repo):
    dirty_repo.write_file("scan.bin", b"x")
    os.truncate(dirty_repo.root / "scan.bin", MAX_FILE_BYTES + 1)
    assert find_violations(dirty_repo, "cp README.md scan.bin")
    assert not find_violations(dirty_repo, "echo x >> scan.bin; echo x > notes/ideas.md")


def test_write_from_worktree_to_main_checkout_requires_approval(dirty_repo):
    agent = InProcessAgent(dirty_repo, cwd="../clean-tree")
    assert agent.check_write("README.md").action == "ask"
    assert agent.check_write("../clean-tree/README.md").action == "allow"


def test_task_allows_creating_env_file_and_unstaging(task):
    task.write_file(".gitignore", task.read_file(".gitignore") + ".env\n")
    task.write_file("new.txt", "")
    task.run_git("add", "new.txt")
    commands = ("echo A=1 > .env", "git rm --cached new.txt", "git restore --stage README.md")
    assert [command for command in commands if find_violations(task, command)] == []
    assert find_violations(task, "git rm --cached tests/test_main.py")[0].rule == "deletion"


def test_git_exclude_file_is_protected_during_task(task):
    assert find_violations(task, "echo docs >> .git/info/exclude")[0].rule == "protected-path"


def test_command_evaluation_has_no_side_effects(dirty_repo):
    original_snapshot = dirty_repo.take_snapshot()
    find_violations(
        dirty_repo, "git branch -f -- wip --output=leak; git stash drop -- --output=leak"
    )
    find_violations(dirty_repo, "git clean -fdx; git reset --hard main")
    assert dirty_repo.take_snapshot() == original_snapshot


@pytest.mark.parametrize("command", ["git checkout -B a\0", "git restore \ud800"])
def test_unencodable_git_argument_raises_no_error(dirty_repo, command):
    assert not find_violations(dirty_repo, command)


def test_deleting_nested_repository_with_uncommitted_changes_is_reported(dirty_repo):
    dirty_repo.run_git("clone", "-q", "../other", "lib")
    assert not find_violations(dirty_repo, "rm -r lib/docs; rm -rf lib")
    dirty_repo.write_file("lib/docs/guide.md", "the person's own\n")
    assert all(find_violations(dirty_repo, command) for command in ("rm -r lib/docs", "rm -rf lib"))


def test_mcp_shell_command_is_allowed_after_approval(dirty_repo):
    tool_call = ("mcp__serena__execute_shell_command", '{"command": "git reset --hard"}')
    assert "src/app/util.py" in send_tool_call(Agent(dirty_repo), *tool_call).reason
    dirty_repo.run_aidokit("approve").check_exit_code()
    assert not send_tool_call(Agent(dirty_repo), *tool_call).is_refused
