"""Watchdog results are independent of the git configuration and the repository layout."""

import pytest

from aidokit.handoff import repository_status
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.merge.text import merge_three_way
from aidokit_core.migrations.from_1_0.edits import find_user_edits
from aidokit_watchdog import service
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from support.agent import Agent
from support.repo import Repo

NON_DEFAULT_GIT_CONFIG = {
    "color.ui": "always",
    "column.ui": "always",
    "core.abbrev": "4",
    "core.quotePath": "true",
    "core.splitIndex": "true",
    "core.untrackedCache": "true",
    "diff.external": "false",
    "diff.mnemonicPrefix": "true",
    "diff.noprefix": "true",
    "diff.relative": "true",
    "diff.renames": "copies",
    "log.decorate": "full",
    "log.follow": "true",
    "log.showRoot": "false",
    "log.showSignature": "true",
    "merge.conflictStyle": "diff3",
    "status.relativePaths": "true",
    "status.renames": "copies",
    "status.showStash": "true",
    "status.showUntrackedFiles": "no",
}


def apply_non_default_config(repo):
    for key, value in NON_DEFAULT_GIT_CONFIG.items():
        repo.run_git("config", "--global", key, value)
    repo.write_file("README.md", "Stashed.\n")
    repo.run_git("stash", "-q")
    return repo


def reinitialize_repository(repo, *options, cwd=""):
    (repo.root / ".git").rename(repo.root.parent / "old git")
    if repo.run_process(["git", "init", "-q", "--template=", *options], cwd=cwd).exit_code:
        pytest.skip(f"this git has no {options}")
    return repo


def remove_commits(repo):
    reinitialize_repository(repo).run_git("add", "-A")
    return repo


def detach_head(repo):
    repo.run_git("checkout", "-q", "--detach")
    return repo


def pack_refs(repo):
    repo.run_git("pack-refs", "--all")
    return repo


def convert_to_sha256(repo):
    reinitialize_repository(repo, "--object-format=sha256").commit()
    return repo


def convert_to_reftable(repo):
    reinitialize_repository(repo, "--ref-format=reftable", "-b", "main").commit()
    return repo


def enable_sparse_checkout(repo):
    repo.write_file("other/far.txt", "far\n")
    repo.commit()
    included_directories = [
        path.name
        for path in repo.root.iterdir()
        if path.is_dir() and path.name not in ("other", ".git")
    ]
    repo.run_git("config", "index.sparse", "true")
    repo.run_git("sparse-checkout", "init", "--cone")
    repo.run_git("sparse-checkout", "set", *included_directories)
    assert not repo.has_path("other")
    return repo


def add_submodule(repo, source, path):
    repo.run_git("-c", "protocol.file.allow=always", "submodule", "-q", "add", source.root, path)
    repo.commit()
    return Repo(repo.root / path)


def convert_to_submodule(repo):
    return add_submodule(Repo.create(repo.root.parent / "outer", {"a": ""}), repo, "inner")


def move_to_subdirectory(repo):
    (checkout_root := repo.root.parent / "top").mkdir()
    repo = reinitialize_repository(Repo(repo.root.rename(checkout_root / "é [1]")), cwd="..")
    (checkout_root / "old git").rename(checkout_root.parent / "old git")
    repo.commit()
    return repo


LAYOUT_CONVERTERS = [
    remove_commits,
    detach_head,
    convert_to_sha256,
    convert_to_reftable,
    enable_sparse_checkout,
    convert_to_submodule,
    move_to_subdirectory,
]


@pytest.mark.parametrize("convert_layout", LAYOUT_CONVERTERS)
def test_task_lifecycle_succeeds_in_each_repository_layout(project, convert_layout, tmp_path):
    repo = convert_layout(apply_non_default_config(project))
    repo.write_file("build/tool.sh", "echo x > é.txt; mv src/app/util.py src/app/ü.py")
    repo.run_aidokit("task", "start", "T-1").check_exit_code()
    agent, first_entry_number = Agent(repo), service.take_checkpoint(Workspace(str(repo.root)))

    assert agent.check_write("src/billing/pay.py").is_refused
    assert agent.check_command("rm src/app/main.py").is_refused
    reason = agent.run_command("sh build/tool.sh").post_response.reason
    assert ("Out of scope for task T-1: é.txt" in reason, "util.py" in reason) == (True, False)

    workspace = Workspace(str(repo.root))
    assert service.find_changed_paths(workspace, first_entry_number) == [
        "src/app/util.py",
        "src/app/ü.py",
        "é.txt",
    ]
    assert "\n+x\n" in service.build_review_patch(workspace, first_entry_number)[0]
    status_lines = repository_status.format_repository_status(
        Snapshot(Workspace(str(repo.root))), ""
    )
    assert "new: é.txt" in status_lines
    assert "\x1b" not in "".join(status_lines)

    assert "é.txt" in repo.run_aidokit("task", "finish").check_exit_code(1).output
    agent.run_command("rm é.txt")
    repo.run_aidokit("task", "finish").check_exit_code()
    repo.commit()
    assert repo.get_status()["task"]["verification"] == "verified"


@pytest.mark.parametrize("convert_layout", [pack_refs, convert_to_reftable])
def test_active_task_is_scoped_to_its_branch(project, convert_layout):
    repo = convert_layout(project)
    repo.run_aidokit("task", "start", "T-1").check_exit_code()
    repo.run_git("checkout", "-q", "-b", "other")
    assert repo.get_status()["task"] is None
    repo.run_git("checkout", "-q", "main")
    assert repo.get_status()["task"]["id"] == "T-1"


def test_submodule_files_use_submodule_index_and_ignore_rules(project):
    library = Repo.create(project.root.parent / "lib", {"lib.py": "", ".gitignore": "*.o\n"})
    for path in ("src/app/lib", "vendor/lib"):
        add_submodule(project, library, path)
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent = Agent(project)
    deletion_response = agent.check_command("rm src/app/lib/lib.py")
    assert "tracked files: src/app/lib/lib.py" in deletion_response.reason
    assert not agent.check_command("touch vendor/lib/lib.o build/out").is_refused
    creation_response = agent.check_command("touch vendor/lib/new.py build/out")
    assert "T-1: vendor/lib/new.py." in creation_response.reason


@pytest.mark.parametrize("pathspec_mode", ["LITERAL", "ICASE"])
def test_pathspec_environment_variable_does_not_change_decisions(task, pathspec_mode):
    agent = Agent(task, env={f"GIT_{pathspec_mode}_PATHSPECS": "1"})
    assert agent.check_command("rm src/app/main.py").is_refused
    assert not agent.check_write("build/out").is_refused


def test_check_runs_as_pre_commit_hook_in_linked_worktree_subdirectory(project, tmp_path):
    repo = move_to_subdirectory(project)
    hook_script = f"#!/bin/sh\ncd '{repo.root.name}' && exec python3 .aido/watchdog check\n"
    repo.write_file("../.git/hooks/pre-commit", hook_script)
    (repo.root.parent / ".git/hooks/pre-commit").chmod(0o755)
    repo.run_git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    worktree = Repo(tmp_path / "linked" / repo.root.name)
    worktree.write_file("src/app/main.py", "retries = 4\n")
    assert "Note:" not in worktree.run_shell("git commit -qam Work").check_exit_code().output
    worktree.set_policy(validation=[])
    output = worktree.run_shell("git commit -qam No").check_exit_code(1).output
    assert "read-only for agents: .aido/policy.json" in output


@pytest.mark.parametrize("path", ["check.py", "copy.py"])
def test_find_user_edits_returns_text_added_since_first_commit(repo, path):
    apply_non_default_config(repo).write_file("copy.py", repo.read_file("check.py"))
    repo.commit()
    repo.write_file(path, repo.read_file(path) + "# Mine\n")
    assert find_user_edits(OverlayTree(repo.root), path).added_text.strip() == "# Mine"


def test_merge_three_way_is_independent_of_git_config(repo):
    apply_non_default_config(repo)
    assert merge_three_way("a\n\nb\n", "A\n\nb\n", "a\n\nB\n") == "A\n\nB\n"
    assert merge_three_way("a\n", "b\n", "c\n") is None
