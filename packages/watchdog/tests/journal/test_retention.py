"""Pruning by age and size, and `purge`."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

from aidokit_watchdog.cli.options import GlobalOptions
from aidokit_watchdog.cli.purge_command import run_purge
from aidokit_watchdog.journal import pruning, retention
from aidokit_watchdog.journal.access import get_journal, read_journal
from aidokit_watchdog.journal.object_store import compute_blob_id
from aidokit_watchdog.state.transaction import WorkspaceLock
from aidokit_watchdog.state.workspace import Workspace
from support.agent import InProcessAgent
from support.repo import Repo


def open_journal(repo):
    return read_journal(Workspace(str(repo.root)))


def enforce_limits(repo):
    with WorkspaceLock(Workspace(str(repo.root))) as transaction:
        retention.enforce_limits(transaction, get_journal(transaction))


def purge_paths(repo, *paths, **options):
    return run_purge(Workspace(str(repo.root)), GlobalOptions(**options), paths)


def read_stored_objects(repo):
    return open_journal(repo).store.run_git("cat-file", "--batch-all-objects", "--batch")


def get_entries(repo, kind):
    return [entry for entry in open_journal(repo).read_entries() if entry.kind == kind]


def get_notices(repo):
    return [entry.text for entry in get_entries(repo, "notice")]


def write_in_new_turn(repo, path, content):
    agent = InProcessAgent(repo)
    agent.send_prompt()
    end_call = agent.begin_call("Bash", command="sh build/tool.sh")
    repo.write_file(path, content)
    end_call()


def generate_content(seed):
    """Return text that compresses to about 110 kB."""
    return random.Random(seed).randbytes(100_000).hex()


def set_idle_days(repo, days):
    directory = Path(open_journal(repo).directory)
    os.utime(directory, (time.time() - days * pruning.SECONDS_PER_DAY,) * 2)
    return directory


@pytest.fixture
def advance_days(monkeypatch):
    def advance_clock(days):
        previous_clock = time.time
        monkeypatch.setattr(time, "time", lambda: previous_clock() + days * pruning.SECONDS_PER_DAY)

    return advance_clock


@pytest.fixture
def other_project(project, tmp_path):
    return Repo(shutil.copytree(project.root, tmp_path / "other"))


def test_undo_is_retained_by_its_own_age(project, advance_days):
    write_in_new_turn(project, "draft.txt", "draft\n")
    advance_days(13)
    project.run_aidokit("undo", "--yes").check_exit_code()
    advance_days(2)

    enforce_limits(project)

    assert get_entries(project, "turn") == []
    assert get_notices(project) == [
        "Pruned from the journal (older than 14 days): 1 turn, 1 file change."
    ]
    project.run_aidokit("redo", "--yes").check_exit_code()
    assert project.read_file("draft.txt") == "draft\n"


def test_pruning_retains_baseline_of_expired_journal(project, advance_days):
    project.write_file(".git/info/exclude", "local.txt\n")
    project.write_file("local.txt", "ignored\n")
    project.write_file("notes.txt", "untracked\n")
    write_in_new_turn(project, "draft.txt", "draft\n")
    advance_days(15)
    enforce_limits(project)

    assert b"untracked\n" in read_stored_objects(project)
    assert b"ignored\n" in read_stored_objects(project)


def test_size_limit_prunes_private_versions_first(project, monkeypatch):
    project.write_file(".git/info/exclude", "local.txt\n")
    write_in_new_turn(project, "draft.txt", "draft\n")
    for seed in range(8):
        write_in_new_turn(project, "local.txt", generate_content(seed))
    enforce_limits(project)
    # The margin exceeds the variation in the length of the stored timestamps.
    max_bytes = pruning.get_directory_size(open_journal(project).directory) - 10_000
    monkeypatch.setattr(pruning, "MAX_JOURNAL_BYTES", max_bytes)

    enforce_limits(project)

    assert pruning.get_directory_size(open_journal(project).directory) <= max_bytes
    assert len(get_entries(project, "turn")) == 9
    assert "old versions of ignored or outside files" in get_notices(project)[-1]
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert project.read_file("local.txt") == generate_content(6)


def test_corrupt_object_does_not_stop_pruning(project):
    for content in ("first\n", "second\n", "third\n"):
        write_in_new_turn(project, "draft.txt", content)
    blob_id = compute_blob_id(b"first\n")
    object_path = Path(open_journal(project).directory, "objects", blob_id[:2], blob_id[2:])
    object_path.write_bytes(object_path.read_bytes()[:10])

    enforce_limits(project)

    assert get_notices(project) == ["Deleted corrupt stored versions of draft.txt."]
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert project.read_file("draft.txt") == "second\n"


@pytest.mark.parametrize(
    ("idle_days", "is_deleted", "is_retained"),
    [(15, True, False), (13, True, True), (15, False, True)],
)
def test_journal_of_deleted_project_expires(
    project, other_project, idle_days, is_deleted, is_retained
):
    write_in_new_turn(other_project, "draft.txt", "draft\n")
    directory = set_idle_days(other_project, idle_days)
    if is_deleted:
        shutil.rmtree(other_project.root)

    enforce_limits(project)

    assert directory.exists() == is_retained
    assert bool(get_notices(project)) != is_retained


def test_total_limit_prunes_idle_journal(project, other_project, monkeypatch):
    for seed in range(3):
        write_in_new_turn(other_project, "draft.txt", generate_content(seed))
    set_idle_days(other_project, 1)
    monkeypatch.setattr(retention, "MAX_TOTAL_BYTES", 1)

    enforce_limits(project)

    assert [entry.turn for entry in get_entries(other_project, "turn")] == [3]
    assert "over the size limit" in get_notices(other_project)[-1]


@pytest.mark.parametrize("path", ["key.txt", "local.txt"])
@pytest.mark.parametrize("is_packed", [False, True], ids=["loose", "packed"])
def test_purge_deletes_every_copy(project, path, is_packed):
    project.write_file(".git/info/exclude", "local.txt\n")
    write_in_new_turn(project, path, "hunter2\n")
    write_in_new_turn(project, path, "hunter2\nhunter3\n")
    write_in_new_turn(project, "src/app/main.py", "retained\n")
    if is_packed:
        enforce_limits(project)
    (project.root / path).unlink()

    result = purge_paths(project, path, yes=True)

    assert result.data["files"] == [{"path": path, "versions": 2}]
    assert b"hunter" not in read_stored_objects(project)
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert project.run_git("status", "--short", "src") == ""
    assert b"hunter" not in read_stored_objects(project)


@pytest.mark.parametrize("paths", [(), ("notes.txt", "local.txt")], ids=["all", "paths"])
def test_existing_files_are_recorded_again_after_purge(project, paths):
    project.write_file(".git/info/exclude", "local.txt\n")
    project.write_file("notes.txt", "hunter2\n")
    project.write_file("local.txt", "hunter3\n")
    write_in_new_turn(project, "draft.txt", "draft\n")

    result = purge_paths(project, *paths, yes=True)

    assert {"notes.txt", "local.txt"} <= set(result.data["recordedAgain"])
    assert b"hunter" not in read_stored_objects(project)
    agent = InProcessAgent(project)
    agent.send_prompt()
    agent.run_script("rm notes.txt local.txt")
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert project.read_file("notes.txt") + project.read_file("local.txt") == "hunter2\nhunter3\n"


def test_purge_requires_confirmation(project):
    write_in_new_turn(project, "key.txt", "hunter2\n")

    result = project.run_aidokit("purge", "key.txt")

    assert result.exit_code != 0
    assert "  delete  key.txt (1 version)" in result.output
    assert b"hunter2" in read_stored_objects(project)
    project.run_shell("python3 .aido/watchdog purge key.txt --yes").check_exit_code()
    assert b"hunter2" not in read_stored_objects(project)


def test_purge_deletes_unreferenced_copy(project):
    write_in_new_turn(project, "draft.txt", "draft\n")
    with WorkspaceLock(Workspace(str(project.root))) as transaction:
        get_journal(transaction).store.add_blob(b"hunter2\n")

    purge_paths(project, "key.txt")

    assert b"hunter2" not in read_stored_objects(project)
