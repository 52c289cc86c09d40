"""Tests of `aidokit init`."""

import json
import os
import subprocess
import sys

import pytest

from aidokit_core.adapter import read_config
from aidokit_core.install.lock import InstallLock
from aidokit_core.install.overlay_tree import OverlayTree
from support.live import ADAPTER_NAMES
from support.repo import Repo
from support.terminal import run_in_terminal

THREE_ADAPTERS = "claude-code,codex,copilot"
requires_posix = pytest.mark.skipif(os.name == "nt", reason="needs symlinks, file modes or a pty")


def run_expecting_error(repo, *arguments):
    original_snapshot = repo.take_snapshot()
    result = repo.run_aidokit(*arguments, "--yes", "--json")
    assert result.exit_code
    assert repo.take_snapshot() == original_snapshot
    return result.json["error"]


def test_init_only_inserts_text_and_uninstall_restores_original(customized_repo):
    original_snapshot = customized_repo.take_snapshot()

    result = customized_repo.run_init(THREE_ADAPTERS, "--mcp", "context7")

    installed_snapshot = customized_repo.take_snapshot()
    for path, (content, mode) in original_snapshot.items():
        assert installed_snapshot[path][1] == mode, path
        remaining_bytes = iter(installed_snapshot[path][0] or b"")
        assert all(byte in remaining_bytes for byte in content or b""), path
    assert customized_repo.read_file(".claude/commands/intake.md") == "My own intake.\n"
    assert ".claude/commands/intake.md: yours is kept" in result.stdout
    assert (
        len(read_config(customized_repo.root / ".claude/settings.json")["hooks"]["PreToolUse"]) == 2
    )
    assert '\n\t\t"Stop": [\n\t\t\t{' in customized_repo.read_file(".claude/settings.json")
    assert "\n" not in customized_repo.read_file(".claude/settings.local.json").replace("\r\n", "")
    assert list(read_config(customized_repo.root / ".mcp.json")["mcpServers"]) == [
        "mine",
        "context7",
    ]
    assert customized_repo.run_git("status", "--short", "--ignored", "src") == ""
    assert not any(
        str(customized_repo.root).encode() in (file_bytes or b"")
        for file_bytes, _ in installed_snapshot.values()
    )

    moved_repo = Repo(customized_repo.root.rename(customized_repo.root.with_name("renamed")))
    assert "Nothing to change." in moved_repo.run_init(THREE_ADAPTERS).stdout
    assert moved_repo.take_snapshot() == installed_snapshot

    moved_repo.run_aidokit("uninstall", "--yes").check_exit_code()
    assert moved_repo.take_snapshot() == original_snapshot


def test_init_creates_directory_and_uninstall_empties_it(repo):
    repo.run_aidokit("init", "new/app", "--yes", "--adapter", "codex").check_exit_code()
    assert repo.has_path("new/app/docs/project-brief.md")

    repo.run_aidokit("uninstall", "--yes", cwd="new/app").check_exit_code()
    assert os.listdir(repo.root / "new/app") == []


def test_empty_git_directory_in_parent_is_not_repository(tmp_path):
    (tmp_path / ".git").mkdir()
    repo = Repo(tmp_path / "app")
    repo.write_file("main.py", "")

    repo.run_init("codex")

    assert sorted(os.listdir(tmp_path)) == [".git", "app"]


def test_init_prints_selected_validation_commands(repo):
    repo.write_file("pytest.ini", "[pytest]\n")
    output = repo.run_init("codex").stdout
    validation_commands = json.loads(repo.read_file(".aido/policy.json"))["validation"]
    assert validation_commands
    assert all(f"\n  {command}\n" in output for command in validation_commands)


def test_dry_run_lists_same_changes_as_real_run(repo):
    original_snapshot = repo.take_snapshot()
    plan = repo.run_init("codex", "--dry-run", "--json").json
    assert repo.take_snapshot() == original_snapshot

    assert repo.run_init("codex", "--json").json["changes"] == plan["changes"]

    written_paths = {
        path
        for path, entry in repo.take_snapshot().items()
        if entry[0] and entry != original_snapshot.get(path)
    }
    assert written_paths == {change["path"] for change in plan["changes"]}


@pytest.mark.parametrize(
    ("path", "content", "line_number"),
    [
        (".claude/settings.json", '{\n  "hooks": {\n', 3),
        (".claude/settings.json", "\n[]", 2),
        (".claude/settings.json", '{\n"hooks": []}', 2),
        (".claude/settings.json", "{}".encode("utf-16"), 1),
        (".codex/config.toml", "a = 1\n[features\n", 2),
        ("AGENTS.md", "Ours\n<!-- aidokit:begin -->\nMine\n", 2),
    ],
)
def test_invalid_config_aborts_init(repo, path, content, line_number):
    repo.write_file(path, content)
    error = run_expecting_error(repo, "init", "--adapter", "claude-code,codex", "--mcp", "context7")
    assert (error["code"], error["details"]["line"]) == ("CONFIG_INVALID", line_number)
    assert repo.root / error["details"]["path"] == repo.root / path


def test_generated_mcp_file_never_shadows_user_file(repo):
    repo.write_file(".github/mcp.json", '{"mcpServers": {"mine": {"command": "mine"}}}')
    error = run_expecting_error(
        repo, "init", "--adapter", "claude-code,copilot", "--mcp", "context7"
    )
    assert "would stop copilot from reading your .github/mcp.json" in error["message"]

    repo.run_init("copilot", "--mcp", "context7")
    assert "context7" in repo.read_file(".github/mcp.json")
    assert not repo.has_path(".mcp.json")


def test_user_file_at_watchdog_path_aborts_init(repo):
    repo.write_file(".aido/watchdog/setup.json", "mine")
    error = run_expecting_error(repo, "init", "--adapter", "codex")
    assert error["details"]["path"] == ".aido/watchdog/setup.json"


@pytest.mark.parametrize("path", [".aido", ".codex", ".aido/adapter.md/x", ".aido/audit.jsonl/x"])
def test_init_reports_path_conflict_with_watchdog_or_hook_files(repo, path):
    repo.write_file(path, "")
    output = repo.run_aidokit("init", "--adapter", "codex", "--dry-run").check_exit_code(60).stderr
    assert f"{path.removesuffix('/x')}: path conflict" in output


def test_init_rejects_home_directory(home):
    assert (
        "home directory"
        in run_expecting_error(Repo(home), "init", "--adapter", "claude-code")["message"]
    )


@requires_posix
def test_init_preserves_symlinks_and_writes_one_block_per_target(repo, tmp_path):
    external_file = tmp_path / "settings.json"
    external_file.write_text("{}")
    repo.write_file("AGENTS.md", "Ours.\n")
    repo.write_file("config/codex/config.toml", "a = 1\n")
    (repo.root / ".claude").mkdir()
    (repo.root / ".claude/settings.json").symlink_to(external_file)
    (repo.root / "CLAUDE.md").symlink_to("AGENTS.md")
    (repo.root / ".codex").symlink_to("config/codex")
    original_snapshot = repo.take_snapshot()

    result = repo.run_init("claude-code,codex")

    assert ".claude/settings.json: it links out of the project" in result.stdout
    assert external_file.read_text() == "{}"
    assert (repo.root / "CLAUDE.md").is_symlink()
    assert repo.read_file("AGENTS.md").count("aidokit:begin") == 1
    assert repo.has_path("config/codex/hooks.json")
    repo.run_aidokit("uninstall", "--yes").check_exit_code()
    assert repo.take_snapshot() == original_snapshot


@requires_posix
@pytest.mark.parametrize(
    "link_path", [".aido", ".aido/run", ".aido/audit.jsonl", ".aido/project.md"]
)
def test_init_rejects_core_path_that_resolves_outside_project(repo, tmp_path, link_path):
    external_repo = Repo(tmp_path / "outside")
    external_repo.write_file("private", "secret\n")
    (repo.root / link_path).parent.mkdir(exist_ok=True)
    (repo.root / link_path).symlink_to(
        external_repo.root / ("private" if "." in link_path[1:] else "")
    )
    original_snapshot = external_repo.take_snapshot()

    assert (
        "resolves outside"
        in run_expecting_error(repo, "init", "--adapter", "claude-code")["message"]
    )
    assert external_repo.take_snapshot() == original_snapshot


def test_uninstall_ignores_lock_paths_outside_project(project):
    external_file = project.root.parent / "victim"
    external_file.write_text("x")
    project.write_file(".git/victim", "x")
    lock = json.loads(project.read_file(".aido/lock.json"))
    for path in ("../victim", str(external_file), ".git/victim", "src/../../victim", "a\0b"):
        lock["files"][path] = {"kind": "file", "created": True, "text": "x"}
    (project.root.parent / "empty").mkdir()
    lock["folders"].append("../empty")
    project.write_file(".aido/lock.json", json.dumps(lock))

    project.run_aidokit("uninstall", "--yes").check_exit_code()

    assert all(map(project.has_path, ("../victim", ".git/victim", "../empty")))


@requires_posix
@pytest.mark.parametrize("defect", ["../victim", ".git/hooks/x", "link", "garbage", "other file"])
def test_init_rejects_invalid_staging_directory(repo, defect):
    path = defect if "/" in defect else "README.md"
    journal = json.dumps({"paths": [path], "written": [""], "made": [], "spare": []})
    repo.write_file(".aido-staging/journal", "[" if defect == "garbage" else journal)
    repo.write_file(
        ".aido-staging/" + ("notes.txt" if defect == "other file" else "0.old"), "planted"
    )
    if defect == "link":
        (repo.root / ".aido-staging/0.put").symlink_to("../README.md")

    assert (
        run_expecting_error(repo, "init", "--adapter", "codex")["details"]["path"]
        == ".aido-staging"
    )
    assert not any(map(repo.has_path, ("../victim", ".git/hooks/x")))


def test_init_without_terminal_does_not_wait_for_input(repo):
    original_snapshot = repo.take_snapshot()
    read_fd, write_fd = os.pipe()  # Stays open and never receives data.
    argv = [sys.executable, "-m", "aidokit", "init", "--adapter", "codex"]

    result = subprocess.run(argv, cwd=repo.root, stdin=read_fd, capture_output=True, timeout=60)
    os.close(read_fd)
    os.close(write_fd)

    assert (result.returncode, b"--yes" in result.stderr) == (40, True)
    assert repo.take_snapshot() == original_snapshot
    assert "--adapter" in run_expecting_error(repo, "init")["hint"]


@requires_posix
def test_init_prompts_only_for_undetected_options(tmp_path):
    repo = Repo.create(tmp_path / "app", {"README.md": "App\n"})

    declined_result = run_in_terminal(repo, "init", keystrokes="codex\nn\n").check_exit_code(40)
    assert "Which agent CLIs" in declined_result.stdout
    assert not repo.has_path(".aido")

    repo.write_file("CLAUDE.md", "Ours.\n")
    output = run_in_terminal(repo, "init", keystrokes="y\n").check_exit_code().stdout
    assert output.count("?") == 1
    assert output.index("--tier guard") < output.index("--local") < output.index("Plan for")
    assert output.index("modify  CLAUDE.md") < output.index("Continue?") < output.index("Next:")


def test_project_rules_and_skills_are_emitted_for_every_adapter(repo):
    repo.write_file(".aido/project.md", "Deploy on Mondays.\n<!-- aidokit:end -->\n")
    repo.write_file(
        ".aido/skills/release/SKILL.md", "---\ndescription: To release.\n---\nTag it.\n"
    )

    repo.run_init(",".join(ADAPTER_NAMES))

    records = InstallLock.load(OverlayTree(repo.root)).files
    for text in ("Deploy on Mondays.", "Tag it."):
        owners = {
            owner
            for record in records.values()
            if text in (record.text or "")
            for owner in record.owners
        }
        assert owners == set(ADAPTER_NAMES)
    repo.run_aidokit("sync", "--check").check_exit_code()
