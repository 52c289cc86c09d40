"""Tests of `init --local`, which excludes every installed file from git."""

import pytest

from support.agent import Agent
from support.live import ADAPTER_NAMES
from support.repo import Repo

EXCLUDE_PATH = ".git/info/exclude"


def get_git_status(repo):
    return repo.run_git("status", "--short", "-uall")


def test_git_status_stays_clean_from_init_to_uninstall(customized_repo):
    original_snapshot = customized_repo.take_snapshot()
    customized_repo.run_git("rm", "-q", "--cached", ".claude/settings.local.json")
    customized_repo.write_file(EXCLUDE_PATH, "*.local.json")
    customized_repo.commit()

    output = customized_repo.run_init(",".join(ADAPTER_NAMES), "--local").stdout

    assert get_git_status(customized_repo) == ""
    assert "cannot be guarded" not in output and "codex gets no workflow rules" in output
    assert "aidokit:begin" in customized_repo.read_file(".claude/CLAUDE.md")
    assert ".aido/watchdog" in customized_repo.read_file(".claude/settings.local.json")
    assert (
        "Nothing to change"
        in customized_repo.run_aidokit("sync", "--apply").check_exit_code().stdout
    )

    customized_repo.run_aidokit("uninstall", "--yes").check_exit_code()

    assert customized_repo.take_snapshot() == original_snapshot
    assert customized_repo.read_file(EXCLUDE_PATH) == "*.local.json"


def test_task_files_stay_excluded_after_uninstall(repo):
    repo.run_init("claude-code", "--local")
    repo.set_policy(validation=["python3 check.py"])
    repo.start_task("T-1", ["src/app/**"])
    agent = Agent(repo)
    assert agent.check_write("README.md").is_refused
    assert agent.check_write(".aido/policy.json").is_refused
    agent.write_file("src/app/new.py")
    repo.run_aidokit("task", "finish").check_exit_code()
    assert get_git_status(repo) == "?? src/app/new.py\n"

    repo.run_aidokit("uninstall", "--yes").check_exit_code()

    assert repo.has_path("agent-artifacts/task-briefs/T-1.md")
    assert get_git_status(repo) == "?? src/app/new.py\n"


@pytest.mark.parametrize("ignore_rule", [None, "!/.codex/*.json"])
def test_init_reports_cli_that_local_mode_cannot_guard(repo, ignore_rule):
    repo.write_file(*((".gitignore", ignore_rule) if ignore_rule else (".codex/hooks.json", "{}")))
    repo.commit()

    result = repo.run_aidokit("init", "--local", "--adapter", "codex", "--yes")
    error_output = result.check_exit_code(60).stderr
    output = repo.run_init("codex,copilot", "--local").stdout

    assert all("codex cannot be guarded privately" in text for text in (error_output, output))
    assert "codex" not in repo.read_file(".aido/adapter.md")
    assert get_git_status(repo) == ""


def test_untracked_user_file_is_not_modified(repo):
    repo.write_file("CLAUDE.md", "Ours.\n")
    repo.run_init("claude-code", "--local")
    assert (repo.read_file("CLAUDE.md"), get_git_status(repo)) == ("Ours.\n", "?? CLAUDE.md\n")


def test_init_without_local_flag_shares_setup(repo):
    repo.write_file(".claude/settings.json", '{"model": "large"}')
    repo.commit()
    repo.run_init("claude-code", "--local")

    assert "everyone who clones is guarded" in " ".join(repo.run_init("claude-code").stdout.split())

    assert "aidokit" not in repo.read_file(EXCLUDE_PATH)
    assert " M .claude/settings.json" in get_git_status(
        repo
    ) and "?? .aido/lock.json" in get_git_status(repo)
    repo.run_aidokit("sync", "--check").check_exit_code()
    repo.run_aidokit("init", "--local", "--yes").check_exit_code(2)


def test_local_mode_supports_project_in_subdirectory(repo):
    repo.write_file("my app [1]/main.py", "")
    repo.commit()
    repo.run_aidokit(
        "init", "my app [1]", "--local", "--adapter", "claude-code", "--yes"
    ).check_exit_code()
    assert get_git_status(repo) == ""


def test_init_fails_when_negated_ignore_rule_prevents_exclusion(tmp_path):
    repo = Repo.create(tmp_path / "app", {".gitignore": "*\n!*/\n!*.json\n"})
    result = repo.run_aidokit("init", "--local", "--adapter", "codex", "--yes")
    output = result.check_exit_code(60).stderr
    assert "a `!` rule" in output and not repo.has_path(".aido")


def test_mcp_add_reports_server_that_local_mode_cannot_configure(repo):
    repo.write_file(".mcp.json", '{"mcpServers": {}}')
    repo.commit()
    repo.run_init("claude-code", "--local")

    result = repo.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()

    assert "claude-code gets no MCP servers" in result.stdout
    assert "cannot add to claude-code's list of servers" in repo.run_aidokit("doctor").stdout


def test_sync_reports_and_excludes_files_orphaned_by_merged_setup(repo):
    repo.run_git("checkout", "-q", "-b", "team")
    repo.run_init("pi")
    repo.commit()
    repo.run_git("checkout", "-q", "-")
    repo.run_init("codex", "--local", "--tier", "guard")
    repo.run_git("merge", "-q", "team")

    output = repo.run_aidokit("sync", "--apply").check_exit_code().stdout

    assert "remain from your private setup: .codex/hooks.json." in output
    assert get_git_status(repo) == ""
    (repo.root / ".codex/hooks.json").unlink()
    assert "private" not in repo.run_aidokit("sync", "--apply").check_exit_code().stdout
    assert "aidokit" not in repo.read_file(EXCLUDE_PATH)


def test_uninstall_removes_exclusion_of_parked_task(repo):
    repo.run_init("pi")
    repo.commit()
    repo.start_task("T-1", ["src/app/**"])
    repo.run_aidokit("task", "stop", "--yes").check_exit_code()
    assert "T-1" in repo.read_file(EXCLUDE_PATH)

    repo.run_aidokit("uninstall", "--yes").check_exit_code()

    assert "T-1" not in repo.read_file(EXCLUDE_PATH) and not repo.has_path(".aido/run")
