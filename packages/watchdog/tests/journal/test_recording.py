"""Recording of changes and their authors, and the output of `log`, `diff` and the receipt."""

import json
import time

import pytest

from aidokit_watchdog.journal import checkpoint, pruning
from aidokit_watchdog.journal.access import read_journal
from aidokit_watchdog.state.workspace import Workspace
from support.agent import Agent, InProcessAgent

GENERATOR_SCRIPT = "echo x >> src/billing/pay.py; rm src/app/util.py"
CHANGED_PATHS = ["src/app/util.py", "src/billing/pay.py"]


def get_files_by_turn(repo):
    turns = repo.run_aidokit("log", "--json").check_exit_code().json["turns"]
    return [[file["path"] for file in turn["files"]] for turn in turns if turn["files"]]


def commit_upstream_changes(repo, command):
    repo.run_shell(
        f"git worktree add -q -b upstream ../up && cd ../up && {command}"
    ).check_exit_code()
    repo.run_shell("cd ../up && git add -A && git commit -qm theirs").check_exit_code()


@pytest.mark.parametrize(
    "command",
    [
        "git stash -q; sh build/gen.sh; git stash pop",
        "sh build/gen.sh && git commit -qam x && git rebase upstream",
        "git merge -q upstream && sh build/gen.sh",
        "sh build/gen.sh && python3 .aido/watchdog task finish",
    ],
)
def test_script_changes_are_recorded_alongside_git_or_finish_in_same_call(task, command):
    task.write_file("src/billing/pay.py", "TAX = 0.2\n" + "#\n" * 8)
    task.commit()
    commit_upstream_changes(task, "echo y >> README.md; sed -i s/0.2/0.3/ src/billing/pay.py")
    task.write_file("build/gen.sh", GENERATOR_SCRIPT)
    agent = InProcessAgent(task)

    post_response = agent.run_command(command).post_response

    assert all(path in post_response.notice for path in CHANGED_PATHS)
    assert task.get_status()["task"]["changed"] == CHANGED_PATHS
    task.run_aidokit("task", "finish").check_exit_code(1)
    task.run_aidokit("undo", "--yes").check_exit_code()
    tax = "0.3" if "upstream" in command else "0.2"
    assert task.read_file("src/billing/pay.py") == f"TAX = {tax}\n" + "#\n" * 8
    task.run_aidokit("task", "finish").check_exit_code()


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_changes_from_switch_and_merge_are_not_attributed_to_agent(task, autocrlf):
    task.commit()
    task.run_git("config", "core.autocrlf", autocrlf)
    commit_upstream_changes(task, "echo y >> README.md; echo y > new.txt; rm Makefile")
    agent = InProcessAgent(task)
    for command in ("git switch -qd upstream", "git switch -q main", "git merge -q upstream"):
        assert agent.run_script(command).post_response.action == "allow"
    assert get_files_by_turn(task) == []


def test_aborted_merge_records_no_changes(project):
    commit_upstream_changes(project, "echo a > Makefile; echo b > new.txt")
    project.run_shell("echo mine > Makefile; git commit -qam mine").check_exit_code()
    agent = InProcessAgent(project)
    agent.run_command("git merge upstream")
    agent.run_script("git merge --abort")
    assert get_files_by_turn(project) == []


def test_stash_violates_no_rule_and_dropped_stash_can_be_undone(task):
    task.commit()
    task.write_file("README.md", "the person's\n")
    agent = InProcessAgent(task)
    assert "do not revert them: README.md" in agent.send_prompt().reason
    assert agent.run_command("git stash -q").post_response.action == "allow"
    assert agent.run_command("git stash pop -q").post_response.action == "allow"
    task.run_aidokit("task", "finish").check_exit_code()

    agent.send_prompt()
    agent.run_script("git stash -q && git stash drop -q")
    task.run_aidokit("undo", "--yes").check_exit_code()
    assert task.read_file("README.md") == "the person's\n"


def test_concurrent_writes_are_all_recorded(project):
    agent, paths = InProcessAgent(project), [f"src/{number:02}.py" for number in range(30)]
    end_callbacks = [
        agent.begin_call("Write", file_path=str(project.root / path), content="x") for path in paths
    ]
    for path in paths:
        project.write_file(path, "x")
    for end_call in end_callbacks:
        end_call()
    assert get_files_by_turn(project) == [paths]


def test_changes_of_overlapping_sessions_are_recorded_separately(project):
    first_agent, second_agent = InProcessAgent(project), InProcessAgent(project, session="two")
    end_call = first_agent.begin_call("Bash", command="make")
    for number in (1, 2):
        project.write_file(f"made-{number}", "x")
        second_agent.write_file(f"edit-{number}")
    end_call()
    assert get_files_by_turn(project) == [["edit-1", "edit-2"], ["made-1", "made-2"]]


def test_call_without_post_event_is_checkpointed_at_next_event(task):
    agent = InProcessAgent(task)
    agent.begin_call("Bash", command="make")
    task.run_shell(GENERATOR_SCRIPT)
    assert "src/billing/pay.py" in task.run_aidokit("task", "finish").check_exit_code(1).stderr
    reason = agent.check_command("ls").reason
    assert "Out of scope" in reason
    assert "may be the user's own work" in reason
    assert agent.check_command("python3 .aido/watchdog undo --yes src/billing/pay.py").is_refused
    task.write_file("README.md", "the person's, afterwards\n")
    agent.run_script("true")
    assert task.get_status()["task"]["changed"] == CHANGED_PATHS
    assert "perhaps by you" in task.run_aidokit("undo", "--dry-run").check_exit_code().stdout


def test_user_edit_after_declined_prompt_is_not_attributed_to_agent(task):
    agent = InProcessAgent(task)
    assert agent.check_command("rm src/app/util.py").action == "ask"
    task.write_file("README.md", "the person's\n")
    agent.send_prompt("I did it another way.")
    assert task.get_status()["task"]["changed"] == []


def test_change_after_check_in_same_command_is_unverified(project):
    agent = InProcessAgent(project)
    agent.run_command("python3 check.py; echo broken > src/app/main.py")
    assert "No check ran" in agent.end_turn().notice


def test_approve_and_undo_cover_more_changes_than_recent_file_limit(task, monkeypatch):
    monkeypatch.setattr(checkpoint, "_MAX_RECENT_FILES", 20)
    for number in range(300):
        task.write_file(f"src/app/many/{number}.py", f"{number}\n")
    task.commit()
    agent = InProcessAgent(task)
    assert "and 292 more" in agent.run_script("rm -r src/app/many").post_response.reason
    task.run_aidokit("approve").check_exit_code()
    task.run_aidokit("task", "finish").check_exit_code()
    task.run_aidokit("undo", "--yes").check_exit_code()
    assert task.run_git("status", "--short", "src") == ""


@pytest.mark.parametrize("fixture_name", ["project", "task"])
@pytest.mark.parametrize("policy_text", ['{"mode": "observe"}', '{"checkpoints": false}', "broken"])
def test_policy_modified_by_agent_is_reported_and_not_applied(request, fixture_name, policy_text):
    repo = request.getfixturevalue(fixture_name)
    agent = InProcessAgent(repo)
    command = f"echo '{policy_text}' > .aido/policy.json"
    assert "previous settings stay in effect" in agent.run_script(command).post_response.notice
    assert agent.check_write(".aido/policy.json").is_refused
    assert repo.get_status()["settingsHeldBack"] == [".aido/policy.json"]

    assert agent.run_command("git restore .aido/policy.json").post_response.action == "allow"
    assert repo.get_status()["settingsHeldBack"] == []

    agent.run_script("""echo '{"mode": "observe"}' > .aido/policy.json""")
    repo.run_aidokit("approve").check_exit_code()
    assert repo.get_status()["mode"] == "observe"


def test_only_settings_are_monitored_without_task_when_checkpoints_are_disabled(project):
    project.set_policy(checkpoints=False)
    agent = InProcessAgent(project)
    agent.write_file("a.txt")
    assert agent.run_script("echo x > b.txt").post_response.action == "allow"
    assert get_files_by_turn(project) == []
    assert "policy.json" in agent.run_script("echo {} > .aido/policy.json").post_response.notice


def test_ignored_secrets_are_not_stored_in_journal_inside_checkout(project, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(project.root / "Makefile"))  # not a directory
    project.write_file(".git/info/exclude", ".env\n")
    project.write_file(".env", "hush-0")
    project.write_file("notes.txt", "uncommitted")
    agent = InProcessAgent(project)
    agent.write_file("build/.env", "hush-1")
    agent.write_file("build/.env", "hush-2")
    agent.run_script("echo hush-3 > .env")
    assert ".env" in agent.end_turn().notice
    journal = read_journal(Workspace(str(project.root)))
    stored_objects = journal.store.run_git("cat-file", "--batch-all-objects", "--batch")
    assert b"uncommitted" in stored_objects
    assert b"hush-" not in stored_objects


def test_edit_result_is_evaluated_after_call(task):
    task.run_aidokit("approve", "--scope", "package.json").check_exit_code()
    path = str(task.root / "package.json")
    end_call = Agent(task).begin_call(
        "Edit", file_path=path, old_string='"versiom": "1.2', new_string="2"
    )
    task.write_file("package.json", '{"version": "2.0.0"}')
    assert "changes the version in package.json" in end_call().reason


def test_main_session_can_finish_task_in_worktree(task):
    task.run_git("worktree", "add", "-q", ".claude/worktrees/w")
    worktree = type(task)(task.root / ".claude/worktrees/w")
    agent = Agent(worktree, env={"CLAUDE_PROJECT_DIR": str(task.root)})
    agent.write_file("src/app/main.py", "broken\n")
    assert agent.end_turn().action == "block"
    assert "FAILED" in agent.finish_task().output
    agent.write_file("src/app/main.py", "mended\n")
    assert "is done" in agent.finish_task().output
    assert json.loads(worktree.read_file(".aido/tasks/T-1.json"))["status"] == "done"


def test_log_diff_and_receipt_report_turn_changes(project):
    agent = Agent(project)
    agent.send_prompt("Retry more often, with TOKEN=abc123")
    agent.edit_file("src/app/main.py", "3", "5")
    agent.run_command("python3 check.py")
    agent.check_command("git commit --no-verify")
    assert agent.end_turn().notice.startswith(
        "aidokit watchdog: 1 file changed: src/app/main.py. "
        "A check passed after the last change: python3 check.py."
    )
    assert agent.end_turn().notice == ""
    agent.write_file("src/app/new.py")
    response = agent.end_turn()
    assert (response.action, response.reason) == ("allow", "")
    assert "No check ran after the last change" in response.notice
    assert "No check ran" in project.run_aidokit("status").stdout

    log_lines = project.run_aidokit("log").check_exit_code().stdout.splitlines()
    assert log_lines[1:5] == [
        '  "Retry more often, with TOKEN=[masked]"',
        "  changed  src/app/main.py",
        "  added    src/app/new.py",
        "  passed   python3 check.py",
    ]
    assert log_lines[5].startswith("  stopped  ")
    assert max(map(len, log_lines)) <= 80
    project.run_git("config", "color.ui", "always")
    output = project.run_shell("python3 .aido/watchdog diff").check_exit_code().stdout
    assert "\x1b[31m-retries = 3" in output
    project.write_file("build/turn.patch", project.run_aidokit("diff", "1", "--json").json["patch"])
    project.run_git("apply", "--reverse", "build/turn.patch")
    assert project.run_git("status", "--short") == ""


@pytest.mark.parametrize("limit", ["age", "size"])
def test_pruning_drops_old_turns_except_those_of_open_task(project, monkeypatch, limit):
    agent, real_time, age_days = InProcessAgent(project), time.time, 15 if limit == "age" else 2
    monkeypatch.setattr(time, "time", lambda: real_time() - age_days * pruning.SECONDS_PER_DAY)
    agent.run_script("echo first > old.txt")
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent.send_prompt()
    agent.write_file("src/app/main.py", "the task's\n")
    project.run_aidokit("task", "stop").check_exit_code()
    monkeypatch.setattr(time, "time", real_time)
    monkeypatch.setattr(pruning, "MAX_JOURNAL_BYTES", 1 if limit == "size" else 10**9)
    agent.send_prompt()
    agent.run_script("echo third > new.txt")

    agent.end_turn()

    assert get_files_by_turn(project) == [["new.txt"], ["src/app/main.py"]]
    stored_objects = read_journal(Workspace(str(project.root))).store.run_git(
        "cat-file", "--batch-all-objects", "--batch"
    )
    assert b"third\n" in stored_objects
    project.run_aidokit("undo", "--since", "2", "--yes").check_exit_code()
    assert project.run_git("status", "--short") == "?? old.txt\n"
