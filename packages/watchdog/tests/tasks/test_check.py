"""`check` on uncommitted changes. See test_check_branch.py for `check --base`."""

import json
import re

from support.agent import Agent


def get_findings(repo, *arguments):
    result = repo.run_aidokit("check", "--json", *arguments)
    assert result.exit_code == (1 if result.json["findings"] else 0)
    return [(finding["rule"], finding["path"]) for finding in result.json["findings"]]


def test_check_evaluates_uncommitted_changes_against_active_task(project):
    project.write_file("README.md", "dirty before the task\n")
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    project.run_shell(
        "mv src/app/util.py src/app/helpers.py; echo x > src/app/new.py"
    ).check_exit_code()
    assert get_findings(project) == []
    project.run_shell(
        "rm tests/test_main.py; echo x > Makefile; sed -i s/1.2/2.0/ package.json"
    ).check_exit_code()
    assert get_findings(project) == [
        ("scope", "Makefile"),
        ("version-bump", "package.json"),
        ("scope", "package.json"),
        ("deletion", "tests/test_main.py"),
    ]


def test_check_without_task_reports_only_protected_paths(project):
    project.run_shell("rm README.md; echo x > Makefile").check_exit_code()
    assert get_findings(project) == []
    project.write_file(".aido/watchdog/source.txt", "")
    assert get_findings(project) == [("self-protection", ".aido/watchdog/source.txt")]


def test_check_accepts_changes_generated_by_init(repo):
    repo.run_init("claude-code")
    assert get_findings(repo) == []
    repo.commit()
    repo.run_init("claude-code", "--tier", "starter")
    assert get_findings(repo) == []


def test_branches_with_separate_tasks_merge_without_conflict(project):
    for branch in ("one", "two"):
        project.run_git("switch", "-qc", branch, "main")
        arguments = ("Add it", "--scope", "src", "--acceptance", "Done", "--json")
        task_id = project.run_aidokit("task", "new", *arguments).json["id"]
        project.run_aidokit("task", "start", task_id).check_exit_code()
        Agent(project).write_file(f"src/{branch}.py")
        Agent(project).finish_task()
        project.commit()
    project.run_git("merge", "-q", "--no-edit", "one")
    assert [task["state"] for task in project.get_status()["tasks"]].count("done") == 2
    committed_text = "".join(
        project.read_file(path) for path in project.run_git("ls-files").splitlines()
    )
    assert json.dumps(str(project.root))[1:-1] not in committed_text


def test_check_reports_manual_edit_alongside_generated_changes(project):
    project.write_file(".aido/state.json", "{}\n")
    assert get_findings(project) == [("self-protection", ".aido/state.json")]

    project.run_init("claude-code", "--tier", "starter")
    config_path = ".aido/watchdog/setup.json"
    project.write_file(config_path, project.read_file(config_path) + "\n")
    assert get_findings(project) == [("self-protection", config_path)]


def test_empty_files_are_not_matched_as_rename(project):
    project.write_file("tests/__init__.py", "")
    project.commit()
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    project.run_shell("rm tests/__init__.py; touch src/app/py.typed").check_exit_code()
    assert get_findings(project) == [("deletion", "tests/__init__.py")]


def test_check_reports_version_bump_present_only_in_index(project):
    project.start_task("T-2", ["package.json"])
    original_text = project.read_file("package.json")
    project.write_file("package.json", original_text.replace("1.2", "2.0"))
    project.run_git("add", "package.json")
    project.write_file("package.json", original_text)
    assert get_findings(project) == [("version-bump", "package.json")]


def test_check_during_merge_evaluates_only_additional_changes(project):
    project.run_git("switch", "-qc", "theirs")
    project.run_shell("rm docs/guide.md; sed -i s/1.2/2.0/ package.json").check_exit_code()
    project.write_file("src/app/main.py", "retries = 1\n")
    project.set_policy(checkpoints=True)
    project.commit()
    project.run_git("switch", "-q", "main")
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    project.write_file("src/app/main.py", "retries = 2\n")
    project.commit()
    project.run_shell("git merge theirs").check_exit_code(1)
    project.write_file("src/app/main.py", "retries = 4\n")
    project.run_git("add", "-u")
    assert get_findings(project) == []

    project.run_shell("echo x >> Makefile; echo >> .aido/policy.json").check_exit_code()
    assert get_findings(project) == [
        ("self-protection", ".aido/policy.json"),
        ("scope", "Makefile"),
    ]


def test_approve_flags_suggested_by_check_resolve_findings(task):
    task.run_shell("echo x >> Makefile; rm src/app/util.py").check_exit_code()
    suggested_flags = re.findall(
        r"approve (--\w+) PATH", task.run_aidokit("check").check_exit_code(1).stderr
    )
    for flag, path in zip(suggested_flags, ("Makefile", "src/app/util.py"), strict=True):
        task.run_aidokit("approve", flag, path).check_exit_code()
    assert get_findings(task) == []


def test_check_reports_unstarted_brief_as_unapproved(project):
    project.write_file("Makefile", "")
    output = project.run_aidokit("check", "--task", "T-1").check_exit_code(1).stdout
    assert "Nobody has approved" in output and "Approved" not in output


def test_check_passes_user_edit_after_task_finish(task):
    task.run_aidokit("task", "finish").check_exit_code()
    task.write_file("Makefile", "")
    assert "To review: Out of scope" in task.run_aidokit("check").check_exit_code().stdout
