"""`task finish` has no false passes, and the approval notice lists everything that it grants."""

import json
import os

import pytest

from support.agent import Agent, InProcessAgent

SKIPPED_TEST_SOURCE = "import pytest\n\n@pytest.mark.skip\ndef test_main():\n    assert True\n"


@pytest.mark.parametrize("source", [SKIPPED_TEST_SOURCE, "def test_main():\n    pass\n", ""])
@pytest.mark.parametrize("is_script_edit", [False, True])
def test_weakened_test_is_reported_after_call_and_blocks_finish(task, source, is_script_edit):
    agent, original_source = Agent(task), task.read_file("tests/test_main.py")
    task.write_file("build/new.py", source)
    if is_script_edit:
        post_response = agent.run_script("cp build/new.py tests/test_main.py").post_response
    else:
        post_response = agent.write_file("tests/test_main.py", source).post_response
    assert "A test no longer runs: tests/test_main.py::test_main" in post_response.reason
    assert "write a blocker" in post_response.reason
    assert "no longer runs" in task.run_aidokit("task", "finish").check_exit_code(1).stderr

    agent.write_file("tests/test_main.py", original_source.replace("test_main", "test_renamed"))
    assert task.get_status()["blockers"] == []
    task.run_aidokit("task", "finish").check_exit_code()


@pytest.mark.parametrize("entry", [None, "tests/", "test_main", "tests/test_main.py::test_main"])
def test_brief_or_approval_allows_dropping_test(project, entry):
    project.start_task("T-2", ["tests"], f"\n## May drop tests\n- `{entry or 'test_other'}`\n")
    InProcessAgent(project).write_file("tests/test_main.py", SKIPPED_TEST_SOURCE)
    if entry is None:
        project.run_aidokit("task", "finish").check_exit_code(1)
        project.run_aidokit("approve").check_exit_code()
    project.run_aidokit("task", "finish").check_exit_code()


def test_receipt_reports_weakened_test_without_task(project):
    agent = InProcessAgent(project)
    response = agent.write_file("tests/test_main.py", SKIPPED_TEST_SOURCE)
    assert response.post_response.action == "allow"
    assert "no longer runs: tests/test_main.py::test_main is skipped" in agent.end_turn().notice


def test_all_validation_commands_run_when_no_path_filter_matches(task):
    task.set_policy(validation=[{"command": "python3 check.py", "paths": ["web/**"]}])
    InProcessAgent(task).write_file("src/app/main.py", "broken\n")
    output = task.run_aidokit("task", "finish").check_exit_code(1).stdout
    assert "FAILED: python3 check.py" in output


def test_finish_fails_when_files_change_during_validation(project):
    project.start_task("T-2", ["src"], "\n## Validation\n- `echo broken >> src/app/main.py`\n")
    result = project.run_aidokit("task", "finish").check_exit_code(1)
    assert "files changed while validation ran: src/app/main.py" in result.stderr


@pytest.mark.skipif(os.name == "nt", reason="the file name is invalid on Windows")
def test_evidence_becomes_stale_despite_carriage_return_in_file_name(task):
    task.write_file("Icon\r", "")
    task.write_file("src/app/main.py", "fine\n")
    task.run_aidokit("task", "finish").check_exit_code()
    assert task.get_status()["task"]["verification"] == "verified"
    task.write_file("src/app/main.py", "broken\n")
    assert task.get_status()["task"]["verification"] == "unverified"


def test_implement_task_lists_grants_and_brief_cannot_override_always_command(project):
    project.set_policy(validation=["pytest", {"command": "false", "always": True}])
    project.write_brief("T-2", ["src"], "\n## Validation\n- `true`\n\n## May delete\n- src/old\n")

    notice = InProcessAgent(project).send_verb("implement-task", "T-2").notice

    for line in ("Scope: src", "May delete: src/old", "Validation: true", "Validation: false"):
        assert line in notice
    assert "in place of the policy's" in notice
    record = json.loads(project.read_file(".aido/tasks/T-2.json"))
    assert record["approvedBy"] == "Test <test@example.invalid>"
    assert "FAILED: false" in project.run_aidokit("task", "finish").check_exit_code(1).stdout


@pytest.mark.parametrize("is_single_call", [False, True])
def test_task_is_reopened_when_changes_were_stashed_during_finish(task, is_single_call):
    agent = InProcessAgent(task)
    agent.write_file("src/app/main.py", "broken\n")
    commands = ["git stash -q", "python3 .aido/watchdog task finish", "git stash pop -q"]
    for command in [" && ".join(commands)] if is_single_call else commands:
        assert not agent.run_command(command).is_refused
    assert json.loads(task.read_file(".aido/tasks/T-1.json"))["status"] == "active"
    assert task.get_status()["lastTurn"]["check"] == "none"
    assert agent.end_turn().action == "block"


@pytest.mark.parametrize("ignore_file", [".gitignore", ".git/info/exclude"])
def test_ignored_validation_output_does_not_block_finish(project, ignore_file):
    project.write_file("report.xml", "old")
    project.set_policy(validation=["echo more >> report.xml"])
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent = InProcessAgent(project)
    assert "have git ignore them" in agent.finish_task().output

    project.run_shell(f"mkdir -p .git/info; echo report.xml >> {ignore_file}").check_exit_code()
    project.run_aidokit("task", "finish").check_exit_code()
    assert "Out of scope" not in agent.run_script("echo again > report.xml").post_response.reason
    assert project.get_status()["task"]["status"] == "done"
