"""Discarding a file after a long history reads only the end of the log, with the same answer."""

from pathlib import Path

import pytest

from aidokit_watchdog.journal import log_file
from aidokit_watchdog.journal.access import get_journal, read_journal
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.state.discovery import find_workspace
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.system.git import Git
from support.agent import InProcessAgent

NOTES_PATH = "notes.txt"
DISCARD_COMMAND = f"git checkout -- {NOTES_PATH}"


def build_notes(agent_line, user_line="original"):
    return f"{agent_line}\n" + "unchanged\n" * 5 + f"{user_line}\n"


def write_notes(agent, agent_lines, user_line="original"):
    for line in agent_lines:
        agent.send_prompt()
        agent.write_file(NOTES_PATH, build_notes(line, user_line))


def append_filler_entries(repo):
    """Append enough entries for the index to cover all earlier ones."""
    with WorkspaceLock(find_workspace(str(repo.root))) as transaction:
        for _ in range(200):
            get_journal(transaction).append_entry(JournalEntry("accept"))


def get_index_path(repo):
    return Path(read_journal(find_workspace(str(repo.root))).edit_index_path)


@pytest.fixture
def agent(project):
    project.write_file(NOTES_PATH, build_notes("original"))
    project.run_shell("git add . && git commit -qm notes").check_exit_code()
    return InProcessAgent(project)


def test_discard_reads_only_tail_of_log(project, agent, monkeypatch):
    write_notes(agent, range(3))
    append_filler_entries(project)
    write_notes(agent, [3])
    read_numbers, iterate_entries = [], log_file.iterate_entries

    def record_entries(*arguments):
        for entry in iterate_entries(*arguments):
            read_numbers.append(entry.number)
            yield entry

    monkeypatch.setattr(log_file, "iterate_entries", record_entries)
    assert agent.check_command(DISCARD_COMMAND).action == "allow"
    assert min(read_numbers) > 100


def test_user_edit_asks_until_a_commit_between_indexed_edits_has_it(project, agent):
    project.write_file(NOTES_PATH, build_notes("original", "user"))
    write_notes(agent, range(2), "user")
    project.run_git("add", NOTES_PATH)
    write_notes(agent, range(2, 4), "user")
    append_filler_entries(project)
    command = f"git checkout HEAD -- {NOTES_PATH}"
    assert agent.check_command(command).action == "ask"
    project.run_git("commit", "-qm", "second version")
    assert agent.check_command(command).action == "allow"


def test_later_user_edit_asks_after_few_merges(project, agent, monkeypatch):
    write_notes(agent, range(6))
    project.write_file(NOTES_PATH, build_notes(5, "user"))
    merges, merge_contents = [], Git.merge_contents

    def record_merge(*arguments):
        merges.append(arguments)
        return merge_contents(*arguments)

    monkeypatch.setattr(Git, "merge_contents", record_merge)
    assert agent.check_command(DISCARD_COMMAND).action == "ask"
    assert len(merges) == 1


def test_user_returning_to_an_earlier_agent_version_is_discardable(project, agent):
    write_notes(agent, range(4))
    project.write_file(NOTES_PATH, build_notes(1))
    assert agent.check_command(DISCARD_COMMAND).action == "allow"


def test_user_edit_asks_after_agent_renames_file_and_renames_it_back(project, agent):
    project.write_file(NOTES_PATH, build_notes("original", "user"))
    agent.run_command(f"mv {NOTES_PATH} backup.txt", approve=True)
    agent.run_command(f"mv backup.txt {NOTES_PATH}", approve=True)
    assert agent.check_command(DISCARD_COMMAND).action == "ask"


def test_undo_and_redo_of_indexed_edit_change_the_answer(project, agent):
    write_notes(agent, ["agent"])
    append_filler_entries(project)
    project.run_aidokit("undo", "--yes").check_exit_code()
    project.write_file(NOTES_PATH, build_notes("agent"))
    assert agent.check_command(DISCARD_COMMAND).action == "ask"
    project.write_file(NOTES_PATH, build_notes("original"))
    agent.send_prompt()
    append_filler_entries(project)
    project.run_aidokit("redo", "--yes").check_exit_code()
    assert project.read_file(NOTES_PATH) == build_notes("agent")
    assert agent.check_command(DISCARD_COMMAND).action == "allow"


def test_call_that_ends_after_an_index_update_is_discardable(project, agent):
    end_call = agent.begin_call("Bash", command="./codegen")
    agent.run_script("true")
    project.write_file(NOTES_PATH, build_notes("generated"))
    agent.run_script("true")
    append_filler_entries(project)
    end_call()
    assert agent.check_command(DISCARD_COMMAND).action == "allow"


def test_indexed_edit_of_active_session_asks(project, agent):
    write_notes(InProcessAgent(project, session="other"), range(2))
    append_filler_entries(project)
    assert agent.check_command(DISCARD_COMMAND).action == "ask"


def test_damaged_index_is_ignored_and_purge_deletes_it(project, agent):
    write_notes(agent, range(2))
    append_filler_entries(project)
    index_path = get_index_path(project)
    index_path.write_bytes(index_path.read_bytes()[:-9])
    assert agent.check_command(DISCARD_COMMAND).action == "allow"
    project.run_aidokit("purge", "--yes", NOTES_PATH).check_exit_code()
    assert not index_path.exists()
