"""Tests for `aidokit run --ready`."""

import itertools
import random

import pytest

from aidokit.run.scope_overlap import TaskScope
from aidokit_watchdog.system import globs
from support.repo import Repo

AGENT_SCRIPT = """
if "task T-1" in prompt:
    agent.write_file("src/app/main.py", "broken\\n")
else:
    assert repo.has_path("build/ready")
    agent.write_file("docs/[new] *.md")
    agent.run_command("rm docs/guide.md")
emit_message("Done.")
"""


def test_each_task_gets_branch_and_failed_task_retains_worktree(project, cli_stub):
    project.set_policy(setup="mkdir build && touch build/ready")
    project.commit()
    project.write_brief("T 2", ["docs/**"], "\n## May delete\n- `docs/guide.md`\n")
    project.write_brief("T-3", ["src/**/*.js"])
    project.write_brief("T-4", ["Makefile"], "\n## Depends on\n- T-1\n")
    project.write_file("docs/guide.md", "The person's edit.\n")
    cli_stub.set_script(AGENT_SCRIPT)
    git_state = (
        project.run_git("status", "--porcelain", "--branch"),
        project.run_git("rev-parse", "HEAD"),
    )

    report = project.run_aidokit("run", "--ready", "--jobs", "2", "--json").check_exit_code(1).json

    assert git_state == (
        project.run_git("status", "--porcelain", "--branch"),
        project.run_git("rev-parse", "HEAD"),
    )
    assert report["held"] == {"T-3": "its scope overlaps that of T-1"}
    assert report["uncommitted"] == ["docs/guide.md"]
    passed_result, failed_result = report["results"]
    assert (passed_result["ok"], passed_result["branch"], passed_result["worktree"]) == (
        True,
        "aidokit/T-2",
        None,
    )
    assert project.has_path(f"{passed_result['logs']}/result.json")
    changes = project.run_git("diff", "--name-status", "main", "aidokit/T-2")
    for line in ("A\tdocs/[new] *.md", "D\tdocs/guide.md", "task-briefs/T 2.md", "tasks/T 2.json"):
        assert line in changes
    worktree = Repo(project.root / failed_result["worktree"])
    assert worktree.read_file("src/app/main.py") == "broken\n"

    rerun_output = project.run_aidokit("run", "--ready").check_exit_code().stdout
    assert "No task can run now." in rerun_output and "aidokit/T-1 is not merged" in rerun_output

    cli_stub.set_script('agent.write_file("src/app/main.py"); emit_message("Repaired.")')
    worktree.run_aidokit("run", "T-1").check_exit_code()
    project.run_aidokit("uninstall", "--yes").check_exit_code()
    assert worktree.read_file("src/app/main.py") == "x = 1\n"
    assert ".aido/run" not in project.run_git("status", "--porcelain", "--untracked-files")


@pytest.mark.parametrize(
    ("statement", "exit_code", "file_path"),
    [
        ("agent.run_command('git switch -q --detach')", 1, "src/app/new.py"),
        ("agent.run_command('git switch -q release')", 1, "src/app/new.py"),
        ("agent.write_file('src/app/ignored.log')", 0, "src/app/ignored.log"),
        ("repo.run_git('config', 'status.showUntrackedFiles', 'no')", 0, "left.txt"),
    ],
)
def test_worktree_with_changes_missing_from_task_branch_is_retained(
    project, cli_stub, statement, exit_code, file_path
):
    project.set_policy(setup="touch left.txt" if file_path == "left.txt" else "true")
    project.run_git("branch", "release")
    cli_stub.set_script(f"agent.write_file('src/app/new.py'); {statement}; emit_message('Done.')")

    process = project.run_aidokit("run", "--ready", "--json").check_exit_code(exit_code)
    [result] = process.json["results"]

    assert project.has_path(f"{result['worktree']}/{file_path}")
    assert project.run_git("rev-parse", "release") == project.run_git("rev-parse", "main")


def test_failed_setup_starts_no_agent_and_can_be_retried(project, cli_stub):
    project.set_policy(setup="echo no network >&2; exit 7")
    cli_stub.set_script("agent.write_file('src/app/new.py'); emit_message('Done.')")

    result = project.run_aidokit("run", "--ready").check_exit_code(1)

    assert "exited 7: no network" in result.stdout and not (cli_stub.directory / "prompt").exists()
    project.set_policy(setup="true")
    project.run_aidokit("run", "--ready").check_exit_code()


def test_run_supports_project_in_repository_subdirectory(repo, cli_stub):
    nested_project = Repo(repo.root / "src")
    nested_project.run_aidokit("init", ".", "--yes", "--adapter", "claude-code").check_exit_code()
    nested_project.write_brief("T-1", ["app/**"], "\n## Validation\n- `test -f app/new.py`\n")
    assert "Commit what" in nested_project.run_aidokit("run", "--ready").check_exit_code(1).stderr
    repo.commit()
    cli_stub.set_script("agent.write_file('app/new.py'); emit_message('Done.')")

    process = nested_project.run_aidokit("run", "--ready", "--json").check_exit_code()
    [result] = process.json["results"]

    assert result["files_changed"] == ["app/new.py"]
    assert repo.run_git("show", "aidokit/T-1:src/app/new.py") == "x = 1\n"


def test_dry_run_defers_task_that_depends_on_uncommitted_changes(task):
    task.write_file("src/app/new.py", "")
    task.run_aidokit("task", "finish").check_exit_code()
    task.write_brief("T-2", ["docs/**"], "\n## Depends on\n- t-1\n")
    task.write_brief("T-3", ["Makefile"])
    snapshot = task.take_snapshot()

    plan = task.run_aidokit("run", "--ready", "--dry-run", "--json").check_exit_code().json

    assert list(plan["prompts"]) == ["T-3"] and "not committed" in plan["held"]["T-2"]
    assert task.take_snapshot() == snapshot and task.run_git("branch").split() == ["*", "main"]


def test_scopes_overlap_if_and_only_if_some_path_matches_both(tmp_path):
    rng = random.Random(1)
    glob_segments = ["a", "b", "*", "**", "a*", "*b", "?", "{a,b}"]
    names = ["a", "b", "ab"]
    paths = [
        "/".join(segments)
        for depth in range(1, 5)
        for segments in itertools.product(names, repeat=depth)
    ]
    patterns = {"/".join(rng.choices(glob_segments, k=rng.randint(1, 2))) for _ in range(60)}
    matches_by_pattern = {
        pattern: {path for path in paths if globs.CASE_SENSITIVE.matches_pattern(pattern, path)}
        for pattern in patterns
    }
    for first_pattern, second_pattern in itertools.combinations(sorted(patterns), 2):
        has_overlap = TaskScope(tmp_path, [first_pattern]).overlaps(
            TaskScope(tmp_path, [second_pattern])
        )
        expected = bool(matches_by_pattern[first_pattern] & matches_by_pattern[second_pattern])
        assert has_overlap == expected, (first_pattern, second_pattern)


def test_unignored_secrets_file_is_not_committed(project, cli_stub):
    cli_stub.set_script(
        "agent.write_file('src/app/new.py'); agent.write_file('src/app/secrets.json'); "
        "emit_message('Done.')"
    )

    [result] = project.run_aidokit("run", "--ready", "--json").check_exit_code().json["results"]

    committed_paths = project.run_git("diff", "--name-only", "main", result["branch"])
    assert "src/app/new.py" in committed_paths and "secrets.json" not in committed_paths
    assert "src/app/secrets.json" in " ".join(result["uncertainty"])
    assert project.has_path(f"{result['worktree']}/src/app/secrets.json")


def test_setup_command_uses_same_shell_as_validation(project, cli_stub):
    project.set_policy(setup="false | cat")

    assert "exited 1" in project.run_aidokit("run", "--ready").check_exit_code(1).stdout
