"""Import of the journal that the committed watchdog of release 0.1.1 keeps writing."""

import json
import shutil
from pathlib import Path

import pytest

from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.purge_command import run_purge
from aidokit_watchdog.journal import access
from aidokit_watchdog.journal.access import read_journal
from aidokit_watchdog.state.workspace import Workspace
from support.agent import Agent
from support.frozen_projects import ARCHIVE_DIRECTORY, extract_project

LEGACY_DIRECTORY = ".git/aidokit-journal"
MAIN_PATH = "src/app/main.py"


@pytest.fixture
def legacy_project(tmp_path):
    return extract_project(ARCHIVE_DIRECTORY / "0.1.1.tar.xz", tmp_path / "stored")


def run_command(repo, *arguments):
    return repo.run_aidokit(*arguments).check_exit_code()


def get_turn_numbers(repo):
    return [turn["turn"] for turn in run_command(repo, "log", "--json").json["turns"]]


def read_recorded_contents(repo, path):
    """Return the content of `path` after each entry that changed it."""
    journal = read_journal(Workspace(str(repo.root)))
    edits = [entry.edits[path] for entry in journal.read_entries() if path in entry.files]
    return [journal.store.read_content(edit.after) for edit in edits]


def read_legacy_files(repo):
    paths = (repo.root / LEGACY_DIRECTORY).rglob("*")
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_import_copies_blobs_without_modifying_legacy_journal(legacy_project):
    legacy_files = read_legacy_files(legacy_project)
    legacy_project.write_file("README.md", "changed since the last checkpoint\n")

    run_command(legacy_project, "undo", "--yes")

    assert read_legacy_files(legacy_project) == legacy_files
    shutil.rmtree(legacy_project.root / LEGACY_DIRECTORY)
    assert read_recorded_contents(legacy_project, "README.md") == [
        b"changed since the last checkpoint\n"
    ]
    run_command(legacy_project, "undo", "--since", "1", "--yes")
    assert legacy_project.has_path("notes/ideas.txt")


def test_log_imports_in_memory(legacy_project):
    assert get_turn_numbers(legacy_project)[:3] == [7, 6, 5]
    assert not Path(read_journal(Workspace(str(legacy_project.root))).directory).exists()


def test_task_finish_imports_in_memory_if_journal_is_unwritable(legacy_project, monkeypatch):
    blocker_id = legacy_project.get_status()["blockers"][0]["id"]
    legacy_project.run_shell(f"python3 .aido/watchdog approve {blocker_id}").check_exit_code()
    legacy_files = read_legacy_files(legacy_project)
    monkeypatch.setattr(access, "_prepare_directory", lambda _git: False)

    assert legacy_project.get_status()["task"]["changed"] == [MAIN_PATH, "src/app/new.py"]
    run_command(legacy_project, "task", "finish")

    assert read_legacy_files(legacy_project) == legacy_files
    assert not Path(read_journal(Workspace(str(legacy_project.root))).directory).exists()


def test_interrupted_legacy_undo_is_resumed(legacy_project):
    new_content = legacy_project.read_file("src/app/new.py")
    memory_path = f"{LEGACY_DIRECTORY}/memory.json"
    old_memory = json.loads(legacy_project.read_file(memory_path))
    legacy_project.run_shell("python3 .aido/watchdog undo --yes").check_exit_code()
    memory = json.loads(legacy_project.read_file(memory_path))
    memory.update(unfinished_row=memory["last_row"], tree=old_memory["tree"])
    legacy_project.write_file(memory_path, json.dumps(memory))
    legacy_project.write_file("src/app/new.py", new_content)

    result = run_command(legacy_project, "undo", "--yes", "--json").json

    assert (result["remove"], result["restore"]) == (["src/app/new.py"], [])


def test_rows_are_not_imported_again_after_state_is_lost(legacy_project):
    run_command(legacy_project, "undo", "--yes")
    turn_numbers = get_turn_numbers(legacy_project)

    Path(read_journal(Workspace(str(legacy_project.root))).directory, "state.json").unlink()

    assert get_turn_numbers(legacy_project) == turn_numbers


def test_undo_between_legacy_hooks_is_recorded_once(legacy_project):
    agent = Agent(legacy_project)
    run_command(legacy_project, "undo", "--yes")
    original_content = legacy_project.read_file(MAIN_PATH)
    entry_count = len(read_recorded_contents(legacy_project, MAIN_PATH))

    agent.send_prompt()
    response = agent.run_script(f"echo later > {MAIN_PATH}")

    assert response.post_response.action == "allow"
    assert read_recorded_contents(legacy_project, MAIN_PATH)[entry_count:] == [b"later\n"]
    run_command(legacy_project, "undo", "--yes")
    assert legacy_project.read_file(MAIN_PATH) == original_content


def test_checkpoint_during_legacy_call_records_change_once(legacy_project):
    agent = Agent(legacy_project)
    agent.send_prompt()
    end_call = agent.begin_call("Bash", command="sh build/tool.sh")
    legacy_project.write_file("src/app/extra.py", "first\n")
    legacy_project.run_aidokit("task", "finish")
    legacy_project.write_file("src/app/extra.py", "second\n")
    end_call()

    assert read_recorded_contents(legacy_project, "src/app/extra.py")[-1:] == [b"second\n"]
    run_command(legacy_project, "undo", "--yes")
    assert read_recorded_contents(legacy_project, "src/app/extra.py").count(b"second\n") == 1
    assert not legacy_project.has_path("src/app/extra.py")


def test_call_that_spans_sync_belongs_to_its_turn(legacy_project):
    agent = Agent(legacy_project)
    agent.send_prompt()
    end_call = agent.begin_call("Write", file_path=str(legacy_project.root / "src/app/extra.py"))
    legacy_project.write_file("src/app/extra.py", "x = 1\n")
    run_command(legacy_project, "sync", "--apply")
    end_call()

    plan = run_command(legacy_project, "undo", "--dry-run", "--json").json
    assert (plan["turns"], plan["remove"]) == ([8], ["src/app/extra.py"])


def test_colliding_numbers_are_remapped_after_legacy_pruning(legacy_project, tmp_path):
    agent, root = Agent(legacy_project), legacy_project.root
    shutil.copytree(root / ".aido/watchdog", tmp_path / "watchdog")
    run_command(legacy_project, "sync", "--apply")
    agent.send_prompt()
    agent.write_file("src/app/current.py")
    shutil.rmtree(root / ".aido/watchdog")
    shutil.copytree(tmp_path / "watchdog", root / ".aido/watchdog")
    agent.send_prompt()
    agent.write_file("src/app/legacy.py")
    legacy_project.run_shell("python3 .aido/watchdog undo --yes").check_exit_code()
    memory = json.loads(legacy_project.read_file(f"{LEGACY_DIRECTORY}/memory.json"))
    legacy_project.write_file(
        f"{LEGACY_DIRECTORY}/memory.json", json.dumps({**memory, "pruned_at": 1})
    )
    agent.end_turn()
    assert not legacy_project.has_path(f"{LEGACY_DIRECTORY}/log-1.jsonl")

    assert get_turn_numbers(legacy_project)[:3] == [9, 8, 7]
    assert run_command(legacy_project, "undo", "--dry-run", "--json").json["turns"] == [8]
    run_command(legacy_project, "redo", "--yes")
    assert legacy_project.has_path("src/app/legacy.py")


def test_import_survives_corrupt_legacy_object(legacy_project):
    blob_id = legacy_project.run_git("hash-object", "src/app/new.py").strip()
    object_path = legacy_project.root / LEGACY_DIRECTORY / "objects" / blob_id[:2] / blob_id[2:]
    object_path.write_bytes(object_path.read_bytes()[:-8])

    run_command(legacy_project, "undo", "notes", "--yes")

    assert legacy_project.has_path("notes/ideas.txt")


def test_import_does_not_restore_purged_content(legacy_project):
    agent, workspace = Agent(legacy_project), Workspace(str(legacy_project.root))
    agent.run_script("echo hunter2 > src/app/key.txt")

    result = run_purge(workspace, GlobalOptions(yes=True), ["src/app/key.txt"])
    (legacy_project.root / "src/app/key.txt").unlink()
    agent.run_script("echo later > src/app/later.py")
    run_command(legacy_project, "undo", "src/app/later.py", "--yes")

    assert result.data["legacyJournal"].endswith(LEGACY_DIRECTORY)
    store = read_journal(workspace).store
    assert b"hunter2" not in store.run_git("cat-file", "--batch-all-objects", "--batch")


@pytest.mark.parametrize("is_script", [False, True])
def test_undo_during_open_legacy_call_reverts_its_change_once(legacy_project, is_script):
    agent, original_content = Agent(legacy_project), legacy_project.read_file(MAIN_PATH)
    agent.send_prompt()
    end_call = (
        agent.begin_call("Bash", command="sh build/tool.sh")
        if is_script
        else agent.begin_call("Write", file_path=str(legacy_project.root / MAIN_PATH))
    )
    legacy_project.write_file(MAIN_PATH, "during the call\n")

    # The call has not ended, so the user may have made the change.
    plan = run_command(legacy_project, "undo", "--dry-run", "--json").json
    assert (plan["turns"], [record["path"] for record in plan["leave"]]) == ([8], [MAIN_PATH])
    run_command(legacy_project, "undo", "--force", "--yes")
    assert legacy_project.read_file(MAIN_PATH) == original_content
    end_call()

    assert run_command(legacy_project, "undo", "--dry-run", "--json").json["turns"] == [7]
    run_command(legacy_project, "redo", "--yes")
    assert legacy_project.read_file(MAIN_PATH) == "during the call\n"
