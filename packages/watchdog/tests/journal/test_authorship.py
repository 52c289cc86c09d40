"""An agent asks before it discards changes that may be the user's or another active session's."""

import time

import pytest

from aidokit_watchdog.journal.access import scan_journal
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.state.discovery import find_workspace
from support.agent import InProcessAgent

DISCARD_COMMAND = "git checkout -- README.md"


def get_attributions(repo):
    history = History(scan_journal(find_workspace(str(repo.root))))
    return {path: change.attribution for change in history.changes for path in change.files}


def test_attribution_is_derived_from_the_open_calls(project):
    project.run_shell("git switch -qc side; echo x > merged; git add .; git commit -qm x")
    project.run_git("switch", "-q", "main")
    agent = InProcessAgent(project)
    agent.write_file("written")
    agent.run_script("echo x > generated; git merge -q side")
    project.write_file("saved", "mine\n")
    assert get_attributions(project) == {
        "written": "declared",
        "generated": "concurrent",
        "merged": "git",
        "saved": "external",
    }


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("pytest", "ask"),
        ("npm run dev", "ask"),
        ("uvicorn app:main", "ask"),
        ("./codegen", "allow"),
    ],
)
def test_discarding_change_during_check_or_server_asks(project, command, action):
    agent = InProcessAgent(project)
    end_call = agent.begin_call("Bash", command=command)
    project.write_file("README.md", "changed\n")
    end_call()
    assert agent.check_command(DISCARD_COMMAND).action == action


def test_discarding_user_edit_after_declined_write_asks(project):
    agent = InProcessAgent(project)
    agent.check_write("README.md", "The agent's version\n")
    project.write_file("README.md", "The user's version\n")
    agent.send_prompt("I wrote it myself")
    assert agent.check_command(DISCARD_COMMAND).action == "ask"


def test_change_is_discardable_once_its_overdue_call_ends(project):
    agent = InProcessAgent(project)
    end_call = agent.begin_call("Bash", command="./codegen")
    agent.check_command("ls")
    project.write_file("README.md", "generated\n")
    agent.run_command("pytest --version > /dev/null; true")
    end_call()
    assert agent.check_command(DISCARD_COMMAND).action == "allow"


def test_discarding_work_of_another_session_asks_until_it_has_ended(project):
    first_agent, second_agent = InProcessAgent(project), InProcessAgent(project, "two")
    second_agent.send_prompt()
    first_agent.write_file("README.md", "unfinished\n")
    assert second_agent.check_command(DISCARD_COMMAND).action == "ask"
    first_agent.end_turn()
    assert second_agent.check_command(DISCARD_COMMAND).action == "ask"
    later_agent = InProcessAgent(project, "three")
    later_agent.send_prompt()
    assert later_agent.check_command(DISCARD_COMMAND).action == "allow"


def test_session_killed_during_a_turn_counts_as_ended_after_an_hour(project, monkeypatch):
    InProcessAgent(project).write_file("README.md", "unfinished\n")
    later_agent, real_time = InProcessAgent(project, "two"), time.time
    assert later_agent.check_command(DISCARD_COMMAND).action == "ask"
    monkeypatch.setattr(time, "time", lambda: real_time() + 3601)
    assert later_agent.check_command(DISCARD_COMMAND).action == "allow"


def test_discarding_many_agent_edits_asks_only_for_the_user_edit(project):
    for number in range(30):
        project.write_file(f"many/{number}", "committed\n")
    project.commit()
    agent = InProcessAgent(project)
    agent.run_script("for f in many/*; do echo agent > $f; done")
    assert agent.check_command("git checkout -- many").action == "allow"
    project.write_file("many/9", "mine\n")
    reason = agent.check_command("git checkout -- many").reason
    assert "many/9" in reason and "many/8" not in reason


@pytest.mark.parametrize(
    ("source_path", "is_refused"),
    [("notes.txt", True), ("draft.txt", False), ("src/app/util.py", False)],
    ids=["user", "agent", "committed"],
)
def test_renamed_file_retains_its_author(project, source_path, is_refused):
    project.write_file("notes.txt", "the user's notes\n")
    agent = InProcessAgent(project)
    agent.write_file("draft.txt")
    agent.run_command(f"mv {source_path} first.txt")
    agent.run_command("mv first.txt second.txt")

    assert agent.check_command("rm second.txt").is_refused == is_refused


def test_user_edit_survives_rename_edit_and_rename_back(project):
    project.write_file("src/app/main.py", "retries = 4\n")
    agent = InProcessAgent(project)
    agent.run_command("mv src/app/main.py moved.py")
    agent.write_file("moved.py", "retries = 4\ntimeout = 1\n")
    agent.run_command("mv moved.py src/app/main.py")

    assert agent.check_command("git checkout src/app/main.py").is_refused
