"""Post-call checks, `task finish`, and the evidence reminder at the end of a turn."""

import json

import pytest

from support.agent import Agent


def write_script(repo, text):
    """Write `text` to a script and return a command for it that hides its effects from analysis."""
    repo.write_file("build/tool.sh", text)
    return "sh build/tool.sh"


@pytest.mark.parametrize(
    ("script_text", "expected_text"),
    [
        ("echo x >> src/billing/pay.py", "Out of scope for task T-1: src/billing/pay.py"),
        ("echo x > notes.txt", "Out of scope for task T-1: notes.txt"),
        ("echo x >> Makefile; git commit -qam sneak", "Out of scope for task T-1: Makefile"),
        ("rm src/app/util.py", "deletes tracked files: src/app/util.py"),
        ("sed -i s/1.2.0/1.3.0/ package.json", "changes the version in package.json"),
        ("echo >> .aido/policy.json", "read-only for agents: .aido/policy.json"),
    ],
)
def test_script_violation_is_reported_after_call_and_blocks_finish(
    task, script_text, expected_text
):
    agent = Agent(task)
    post_response = agent.run_command(write_script(task, script_text)).post_response

    assert expected_text in post_response.reason
    assert expected_text in post_response.notice
    assert task.run_git("status", "--porcelain", "--", ":!.aido/tasks") or "commit" in script_text
    assert expected_text in task.run_aidokit("task", "finish").check_exit_code(1).stderr
    assert agent.run_command("make --version; true").post_response.action == "allow"


def test_agent_may_revert_changes_of_its_command(task):
    agent = Agent(task)
    agent.run_command(write_script(task, "echo x >> Makefile; echo x > stray.txt"))
    response = agent.run_command("git checkout -- Makefile && rm stray.txt")
    assert response.post_response.action == "allow"
    task.run_aidokit("task", "finish").check_exit_code()


def test_user_edits_are_not_attributed_to_agent(project):
    project.write_file("README.md", "uncommitted before the task\n")
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent = Agent(project)
    project.write_file("Makefile", "edited in an editor\n")
    (project.root / "docs/guide.md").unlink()

    post_response = agent.run_command(write_script(project, "touch src/app/new.py")).post_response

    assert post_response.reason.endswith("do not revert them: Makefile, docs/guide.md.")
    assert project.get_status()["blockers"] == []
    assert agent.run_command("sh build/tool.sh").post_response.action == "allow"
    assert agent.check_command("git checkout -- Makefile").is_refused

    (project.root / "src/app/util.py").unlink()
    assert "do not revert them: src/app/util.py" in agent.send_prompt().reason
    response = agent.run_command(write_script(project, "touch src/app/newer.py"))
    assert response.post_response.action == "allow"
    project.run_aidokit("task", "finish").check_exit_code()


def test_merge_is_no_violation_and_conflicted_files_are_writable(task):
    task.run_git("worktree", "add", "-q", "-b", "theirs", task.root.parent / "theirs")
    task.run_shell(
        "cd ../theirs; echo a > Makefile; echo b > new.txt; git add .; git commit -qm a"
    ).check_exit_code()
    task.run_shell("echo mine > Makefile; git commit -qam mine").check_exit_code()
    agent = Agent(task)

    assert agent.run_command("git merge theirs").post_response.action == "allow"
    assert not agent.write_file("Makefile", "both\n").is_refused
    assert agent.run_command("git commit -qam merged").post_response.action == "allow"
    assert agent.check_write("Makefile").is_refused
    task.run_aidokit("task", "finish").check_exit_code()


def test_task_follows_agent_branch_switch_and_is_suspended_on_user_switch(task):
    agent = Agent(task)
    agent.run_command("git switch -qc feature")
    assert agent.check_write("Makefile").is_refused

    task.run_git("switch", "-q", "main")
    assert not agent.check_write("Makefile").is_refused
    assert "Suspended: T-1: Work (on branch feature)" in task.run_aidokit("status").stdout

    task.run_git("switch", "-q", "feature")
    agent.run_command("git switch -q main")
    assert agent.check_write("Makefile").is_refused


def test_only_task_finish_marks_task_done(task):
    agent = Agent(task)
    agent.write_file("src/app/main.py", "broken = True\n")
    agent.simulate_command("pytest | tail", 0, "1 passed")
    assert task.get_status()["task"]["verification"] == "unverified"

    failed_result = task.run_aidokit("task", "finish", "--json").check_exit_code(1).json
    assert failed_result["evidence"]["commands"][0]["exitCode"] == 1
    agent.write_file("src/app/main.py", "fixed = True\n")
    assert agent.finish_task().post_response.action == "allow"

    record = json.loads(task.read_file(".aido/tasks/T-1.json"))
    assert (record["status"], record["evidence"]["passed"]) == ("done", True)
    assert record["evidence"]["tree"] != failed_result["evidence"]["tree"]
    assert "src/app/main.py" in task.read_file("agent-artifacts/digests/T-1.md")
    assert agent.end_turn().action == "allow"


def test_evidence_stays_fresh_after_docs_reports_and_commits_but_not_code_changes(task):
    agent = Agent(task)
    agent.write_file("src/app/new.py")
    agent.finish_task()
    agent.create_subagent("maintainer").write_file("docs/guide.md")
    agent.write_file("agent-artifacts/maintenance-reports/T-1.md")
    assert agent.run_command("git add -A && git commit -qm done").post_response.action == "allow"
    assert task.get_status()["task"]["verification"] == "verified"
    assert "T-1 is finished" in agent.check_write("src/billing/pay.py").reason

    agent.write_file("src/app/new.py", "y = 2\n")

    assert task.get_status()["task"]["status"] == "active"
    assert agent.end_turn().action == "block"


def test_finished_task_closes_on_next_user_prompt(task):
    agent = Agent(task)
    agent.finish_task()
    agent.send_prompt("Thanks. Now something else.")
    assert not agent.check_write("src/billing/pay.py").is_refused
    assert task.get_status()["tasks"][0]["state"] == "done"


def test_missing_evidence_blocks_turn_end_once(task):
    agent = Agent(task)
    agent.run_command("cat README.md; make --version; true")
    assert agent.end_turn().action == "allow"
    agent.write_file("src/app/new.py")
    assert "task finish" in agent.end_turn().reason
    assert agent.end_turn().action == "allow"
    agent.write_file("src/app/new.py", "y = 2\n")
    assert agent.end_turn(is_retry=True).action == "allow"
    agent.send_prompt("What does it do?")
    assert agent.end_turn().action == "allow"
    assert "work unverified" in task.run_aidokit("status").stdout


def test_turn_may_end_without_evidence_after_blocker_report(task):
    agent = Agent(task)
    agent.write_file("src/app/new.py")
    agent.write_file("agent-artifacts/blockers/blocker-T-1.md", "I need the API key.\n")
    assert agent.end_turn().action == "allow"
    assert [blocker["id"] for blocker in task.get_status()["blockers"]] == ["T-1"]
    agent.finish_task()
    assert task.get_status()["blockers"] == []


@pytest.mark.bash
def test_finish_honors_known_failures_and_brief_validation_commands(task):
    method_template = "    def test_{}(self):\n        self.fail()\n"
    task.write_file(
        "tests/red.py",
        "import unittest\nclass T(unittest.TestCase):\n" + method_template.format("old"),
    )
    validation_entry = {
        "command": "python3 -m unittest tests/red.py",
        "knownFailures": ["test_old"],
    }
    task.set_policy(validation=[{"command": "exit 1", "paths": ["web/**"]}, validation_entry])
    Agent(task).write_file("src/app/new.py")
    assert "known failures only" in task.run_aidokit("task", "finish").check_exit_code().stdout

    task.write_file("tests/red.py", task.read_file("tests/red.py") + method_template.format("new"))
    task.run_aidokit("task", "finish").check_exit_code(1)

    task.start_task("T-1", ["src"], "\n## Validation\n```sh\ntest -f src/app/new.py\n```\n")
    task.run_aidokit("task", "finish").check_exit_code()
    task.start_task("T-1", ["src"], "\n## Validation\n- `false | cat`\n")
    task.run_aidokit("task", "finish").check_exit_code(1)


def test_finish_fails_without_validation_command(task):
    task.set_policy(validation=[])
    assert "no validation command" in task.run_aidokit("task", "finish").check_exit_code(1).stderr


def test_finish_runs_validation_commands_for_changes_made_outside_hooks(task):
    task.set_policy(validation=["true", {"command": "false", "paths": ["web/**"]}])
    Agent(task).write_file("src/app/new.py")
    task.write_file("web/app.js", "typed by hand\n")
    assert "FAILED: false" in task.run_aidokit("task", "finish").check_exit_code(1).output


def test_edit_and_finish_in_one_command_pass_and_later_deletion_invalidates_evidence(task):
    Agent(task).run_command("echo x > src/app/new.py && python3 .aido/watchdog task finish")
    assert task.get_status()["task"]["status"] == "done"
    (task.root / "src/app/util.py").unlink()
    assert task.get_status()["task"]["verification"] != "verified"


def test_turn_may_end_without_evidence_after_refusal(task):
    agent = Agent(task)
    agent.write_file("src/app/new.py")
    agent.check_write("Makefile")
    assert agent.end_turn().action == "allow"


def test_script_may_rename_file_within_scope(task):
    command = write_script(task, "mv src/app/util.py src/app/helpers.py")
    post_response = Agent(task).run_command(command).post_response
    assert post_response.action == "allow"


def test_revert_is_refused_when_it_would_discard_user_edit(task):
    agent, command = Agent(task), write_script(task, "echo x >> Makefile")
    agent.run_command(command)
    task.write_file("Makefile", "the person's\n")
    assert agent.check_command("git checkout -- Makefile").is_refused
    agent.send_prompt()
    agent.run_command(command)
    assert agent.check_command("git checkout -- Makefile").is_refused


def test_observe_mode_does_not_block_on_post_call_violations(project):
    project.set_policy(mode="observe")
    project.commit()
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    response = Agent(project).run_command(write_script(project, "echo x >> Makefile"))
    assert response.post_response.action == "allow"
    project.run_aidokit("task", "finish").check_exit_code()
    output = project.run_aidokit("check").check_exit_code().stdout
    assert "Out of scope for task T-1: Makefile" in output
