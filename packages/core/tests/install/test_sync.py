"""Tests of `sync`, `add`, `remove` and `uninstall` on an initialized project."""

import json
import os
import shutil

import pytest

from support.repo import Repo

VERB_PATH = ".claude/commands/intake.md"
BUILDER_PATH = ".claude/agents/builder.md"
PLANNER_PATH = ".claude/agents/planner.md"


def create_append_transform(text, *paths):
    """Return a `simulate_upgrade` transform that appends `text` to the files at `paths`."""
    return lambda file: (
        file.model_copy(update={"content": file.content + text}) if file.path in paths else file
    )


def get_changed_statuses(result):
    return {
        file["path"]: file["status"]
        for file in result.json["files"]
        if file["status"] != "identical"
    }


def replace_text(repo, path, old_text, new_text):
    assert old_text in repo.read_file(path)
    repo.write_file(path, repo.read_file(path).replace(old_text, new_text, 1))


def clone_repository(repo, *options):
    clone_path = repo.root.with_name("clone")
    repo.run_git("clone", "-q", "--depth=1", *options, repo.root.as_uri(), clone_path)
    return Repo(clone_path)


def test_sync_reports_each_status_and_preserves_edits(project, simulate_upgrade):
    replace_text(project, BUILDER_PATH, "name: builder\n", "name: builder\nmodel: large\n")
    replace_text(project, "CLAUDE.md", "begin -->\n", "begin -->\nMy line.\n")
    (project.root / PLANNER_PATH).unlink()
    simulate_upgrade(
        create_append_transform(
            "\nNew advice.\n", VERB_PATH, BUILDER_PATH, PLANNER_PATH, "CLAUDE.md"
        )
    )
    old_path, new_path = ".claude/agents/researcher.md", ".claude/agents/scout.md"
    simulate_upgrade(
        lambda file: file.model_copy(update={"path": new_path}) if file.path == old_path else file
    )
    original_snapshot = project.take_snapshot()

    assert get_changed_statuses(project.run_aidokit("sync", "--json").check_exit_code()) == {
        VERB_PATH: "template-updated",
        BUILDER_PATH: "user-modified",
        PLANNER_PATH: "user-modified",
        "CLAUDE.md": "user-modified",
        old_path: "removed-in-template",
        new_path: "new-in-template",
    }
    assert "+New advice." in project.run_aidokit("sync", "--check").check_exit_code(1).stdout
    assert project.take_snapshot() == original_snapshot

    project.run_aidokit("sync", "--apply").check_exit_code()

    for path, user_text in ((BUILDER_PATH, "model: large"), ("CLAUDE.md", "My line.")):
        assert user_text in project.read_file(path)
        assert "New advice." in project.read_file(path)
    assert [project.has_path(path) for path in (PLANNER_PATH, old_path, new_path)] == [
        False,
        False,
        True,
    ]
    project.run_aidokit("sync", "--check").check_exit_code()
    project.run_aidokit("sync", "--apply", "--restore").check_exit_code()
    assert project.has_path(PLANNER_PATH)


@pytest.mark.parametrize("path", [VERB_PATH, "CLAUDE.md"])
def test_conflict_preserves_user_file_until_conflict_file_is_deleted(
    project, simulate_upgrade, path
):
    head, end_marker, tail = project.read_file(path).partition("\n<!-- aidokit:end")
    project.write_file(path, user_text := f"{head}My ending.\n{end_marker}{tail}")
    simulate_upgrade(create_append_transform("Our ending.\n", path))

    for _ in range(2):
        result = project.run_aidokit("sync", "--apply", "--json").check_exit_code(70)
        assert result.json["conflicts"] == [path]
    assert "Up to date" not in project.run_aidokit("sync").check_exit_code().stdout
    assert "delete that file" in project.run_aidokit("sync", "--check").check_exit_code(1).stderr
    assert f"Conflict: {path}" in project.run_aidokit("mcp", "add", "context7", "--dry-run").stdout
    assert "Our ending." in project.read_file(f"{path}.aidokit-new")

    (project.root / f"{path}.aidokit-new").unlink()
    project.run_aidokit("sync", "--check").check_exit_code()
    project.run_aidokit("sync", "--apply").check_exit_code()
    assert project.read_file(path) == user_text


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_shallow_clone_is_up_to_date_and_merges_upgrade(project, simulate_upgrade, autocrlf):
    replace_text(project, VERB_PATH, "---\n", "---\nmodel: large\n")
    project.commit()
    cloned_repo = clone_repository(project, "-c", f"core.autocrlf={autocrlf}")

    cloned_repo.run_aidokit("sync", "--check").check_exit_code()
    cloned_repo.run_aidokit("sync", "--apply").check_exit_code()
    assert cloned_repo.run_git("status", "--short") == ""
    assert cloned_repo.has_path(".claude/settings.local.json")

    simulate_upgrade(create_append_transform("New advice.\n", VERB_PATH))
    cloned_repo.run_aidokit("sync", "--apply").check_exit_code()
    newline = "\r\n" if autocrlf == "true" else "\n"
    assert cloned_repo.read_file(VERB_PATH).startswith(f"---{newline}model: large")
    assert cloned_repo.read_file(VERB_PATH).endswith(f"{newline}New advice.{newline}")

    cloned_repo.run_aidokit("uninstall", "--yes").check_exit_code()
    assert not any(
        map(cloned_repo.has_path, ("CLAUDE.md", ".claude/settings.json", ".aido/watchdog"))
    )
    assert "aido" not in cloned_repo.read_file(".gitignore")


def test_clone_is_up_to_date_when_cli_directory_is_ignored(repo):
    repo.write_file(".gitignore", ".claude/\n")
    repo.write_file(".claude/settings.json", '{"model": "large"}')
    assert "git ignores aidokit's files in .claude," in repo.run_init("claude-code").stdout
    repo.commit()

    clone_repository(repo).run_aidokit("sync", "--check").check_exit_code()


def test_sync_restores_removed_hooks_and_replaces_edited_watchdog(project):
    settings_text, launcher_path = (
        project.read_file(".claude/settings.json"),
        ".aido/watchdog/__main__.py",
    )
    launcher_text = project.read_file(launcher_path)
    project.write_file(".claude/settings.json", "{}")
    project.write_file(launcher_path, "# mine\n")

    project.run_aidokit("sync", "--apply").check_exit_code()

    assert json.loads(project.read_file(".claude/settings.json")) == json.loads(settings_text)
    assert project.read_file(launcher_path) == launcher_text
    backups = (project.root / ".aido/run/replaced/.aido/watchdog").iterdir()
    assert [backup.read_text() for backup in backups] == ["# mine\n"]


def test_missing_lock_does_not_prevent_config_changes(project):
    (project.root / ".aido/lock.json").unlink()
    result = project.run_aidokit("uninstall", "--yes").check_exit_code(1)
    assert "lock.json: it is missing" in result.stderr
    project.run_aidokit("add", "adapter", "codex", "--yes").check_exit_code()
    assert "codex" in project.read_file(".aido/adapter.md")


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks")
def test_file_moved_behind_symlink_stays_managed(project, simulate_upgrade):
    shutil.move(project.root / "CLAUDE.md", project.root / "docs/rules.md")
    (project.root / "CLAUDE.md").symlink_to("docs/rules.md")
    simulate_upgrade(create_append_transform("New advice.\n", "CLAUDE.md"))

    project.run_aidokit("sync", "--apply").check_exit_code()

    assert "New advice." in project.read_file("docs/rules.md")


@pytest.mark.parametrize("path", [".aido/adapter.md", ".aido/state.json"])
def test_corrupt_config_is_not_treated_as_missing_or_legacy(project, path):
    project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()
    for content, expected_hint in (
        (project.read_file(path).encode("utf-16"), "UTF-8"),
        ("", "restore it"),
    ):
        project.write_file(path, content)
        for command in ("sync --apply", "migrate"):
            result = project.run_aidokit(*command.split(), "--yes", "--json").check_exit_code(1)
            error = result.json["error"]
            assert error["details"]["path"] == path and expected_hint in error["hint"]
    project.get_status()


def test_older_aidokit_rejects_newer_project(project):
    lock = json.loads(project.read_file(".aido/lock.json"))
    project.write_file(".aido/lock.json", json.dumps({**lock, "aidokitVersion": "99.0", "new": 1}))
    for command in ("sync --apply", "init", "add adapter codex", "uninstall"):
        result = project.run_aidokit(*command.split(), "--yes").check_exit_code(10)
        assert "aidokit 99.0" in result.stderr


def test_branches_with_different_setup_changes_merge(project):
    project.run_git("switch", "-qc", "servers")
    project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()
    project.commit()
    project.run_git("switch", "-q", "main")
    project.write_file(".aido/project.md", "Deploy on Mondays.\n")
    project.run_aidokit("sync", "--apply").check_exit_code()
    project.commit()

    project.run_git("merge", "--no-edit", "servers")

    project.run_aidokit("sync", "--check").check_exit_code()


@pytest.mark.parametrize(("side", "should_commit"), [("--ours", False), ("--theirs", True)])
def test_either_lock_conflict_resolution_keeps_files_managed(project, side, should_commit):
    project.run_git("switch", "-qc", "servers")
    project.run_aidokit("mcp", "add", "context7", "--yes").check_exit_code()
    project.commit()
    project.run_git("switch", "-q", "main")
    project.run_aidokit("add", "adapter", "copilot", "--yes").check_exit_code()
    project.commit()
    assert "conflict in .aido/lock.json" in project.run_shell("git merge servers").stdout
    project.run_git("checkout", side, ".aido/lock.json")
    if should_commit:
        project.commit()

    assert "user-modified" not in project.run_aidokit("sync", "--apply").check_exit_code().stdout

    project.run_aidokit("uninstall", "--yes").check_exit_code()
    assert not any(map(project.has_path, (".github", ".mcp.json", ".claude/agents")))


def test_adding_and_removing_adapter_leaves_other_adapter_unchanged(project):
    project.run_aidokit("add", "adapter", "copilot", "--yes").check_exit_code()
    assert project.has_path(".github/hooks")
    project.run_aidokit("remove", "adapter", "copilot", "--yes").check_exit_code()

    assert project.run_git("status", "--short") == " M .aido/audit.jsonl\n"
    assert not project.has_path(".github")
    project.run_aidokit("remove", "adapter", "copilot", "--yes").check_exit_code(11)
    project.run_aidokit("remove", "adapter", "claude-code", "--yes").check_exit_code(2)


def test_uninstall_preserves_and_lists_user_files(task):
    task.write_file(".claude/commands/mine.md", "Mine.\n")
    task.write_file(".aido/runbook.md", "Mine.\n")
    task.write_file(VERB_PATH, task.read_file(VERB_PATH) + "Mine.\n")
    replace_text(task, "CLAUDE.md", "<!-- aidokit:end -->\n", "Below.\n")
    assert "CLAUDE.md:1" in task.run_aidokit("uninstall", "--yes").check_exit_code(60).stderr
    replace_text(task, "CLAUDE.md", "Below.\n", "Inside.\n<!-- aidokit:end -->\nBelow.\n")
    assert (
        f"delete  {BUILDER_PATH}"
        in task.run_aidokit("uninstall", "--dry-run").check_exit_code().stdout
    )

    output = task.run_aidokit("uninstall", "--yes").check_exit_code().stdout

    assert task.read_file("CLAUDE.md") == "Inside.\nBelow.\n"
    directories = (".aido/", ".claude/", "agent-artifacts/")
    snapshot = task.take_snapshot()
    remaining_paths = {
        path for path, (content, _) in snapshot.items() if content and path.startswith(directories)
    }
    reported_paths = {VERB_PATH, ".aido/runbook.md", ".aido/policy.json", ".aido/tasks/T-1.json"}
    reported_paths.add("agent-artifacts/task-briefs/T-1.md")
    assert remaining_paths == {*reported_paths, ".claude/commands/mine.md"}
    assert all(f"Note: {path}: " in output for path in reported_paths)


def test_externally_deleted_files_are_reported_and_restored(project):
    shutil.rmtree(project.root / ".claude/skills")
    project.write_file("CLAUDE.md", "Generated by another tool.\n")

    assert "--restore" in project.run_aidokit("sync", "--check").check_exit_code(1).stderr
    doctor_output = " ".join(project.run_aidokit("doctor").stdout.split())
    assert "missing files" in doctor_output
    project.run_aidokit("sync", "--apply", "--restore").check_exit_code()

    assert "skills" not in project.run_git("status", "--short")
    assert "aidokit:begin" in project.read_file("CLAUDE.md")
    project.run_aidokit("sync", "--check").check_exit_code()


@pytest.mark.parametrize("directories", [["src"], ["src", ".aido"]])
def test_sparse_checkout_does_not_recreate_excluded_files(project, directories):
    # Refresh the index. Otherwise git treats the copied files as modified and retains them.
    project.run_git("status")
    project.run_git("sparse-checkout", "set", *directories)
    command = "sync --apply" if ".aido" in directories else "init --adapter claude-code --yes"

    result = project.run_aidokit(*command.split()).check_exit_code(10)

    assert "git sparse-checkout add" in result.stderr
    assert not project.has_path(".claude/settings.json")
    project.run_git("sparse-checkout", "add", ".aido", ".claude")
    project.run_aidokit("sync", "--check").check_exit_code()


@pytest.mark.parametrize("cause", ["ignored", "linked"])
def test_init_warns_when_clone_will_be_unguarded(repo, tmp_path, cause):
    if cause == "ignored":
        repo.write_file(".gitignore", ".claude/\n*.jsonl\n")
    else:
        (repo.root / ".claude").symlink_to(tmp_path / "dotfiles")

    output = repo.run_init("claude-code").stdout

    assert "A clone will not be guarded in claude-code" in " ".join(output.split())
    assert output.count("Note:") <= 3
    assert (".aido/audit.jsonl" in repo.run_aidokit("doctor").stdout) == (cause == "ignored")


def test_branches_that_each_add_skill_merge(project):
    for branch, skill in (("other", "deploy"), ("main", "release")):
        project.run_git("switch", "-qC", branch, "main")
        project.write_file(
            f".aido/skills/{skill}/SKILL.md", f"---\ndescription: {skill}\n---\nDo.\n"
        )
        project.run_aidokit("sync", "--apply").check_exit_code()
        project.commit()

    project.run_git("merge", "--no-edit", "other")

    project.run_aidokit("sync", "--check").check_exit_code()
