"""Borrowed blobs, size and time limits, and damage to the journal's repository."""

import json
import os
import shutil
import tracemalloc
import zlib
from pathlib import Path

import pytest

from aidokit_watchdog.journal import checkpoint, git_objects, pruning
from aidokit_watchdog.journal.diff import Diff
from aidokit_watchdog.journal.object_store import (
    MAX_FILE_BYTES,
    FileVersion,
    ObjectStore,
    compute_blob_id,
)
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.system.git import Git
from support.agent import Agent, InProcessAgent
from support.repo import Repo

DELETE_UNREACHABLE_OBJECTS = "git reflog expire --expire=now --all && git gc -q --prune=now"


def open_journal(repo, directory=""):
    return Journal(Git(str(repo.root / directory)), (), writable=True)


def create_checkpoint(repo, directory=""):
    journal = open_journal(repo, directory)
    journal.create_checkpoint()
    journal.save()
    return journal


def get_edits(journal):
    return {path: edit for entry in journal.new_entries for path, edit in entry.edits.items()}


def read_notices(repo):
    return [entry.text for entry in open_journal(repo).read_entries() if entry.kind == "notice"]


def read_blob(repo, content):
    return open_journal(repo).store.read_content(FileVersion(0o100644, compute_blob_id(content)))


def get_object_path(repo, content):
    return Path(git_objects.get_loose_path(open_journal(repo).directory, compute_blob_id(content)))


def write_numbered_files(repo, directory, file_count):
    for index in range(file_count):
        repo.write_file(f"{directory}/{index}.txt", f"{directory} {index}\n")


def assert_deletion_is_recorded(repo, paths, directory=""):
    """Delete `paths`, and assert that the journal holds exactly their previous versions."""
    files = {path: repo.root / directory / path for path in paths}
    expected = {path: (file.stat().st_mode, file.read_bytes()) for path, file in files.items()}
    for file in files.values():
        file.unlink()
    edits = get_edits(create_checkpoint(repo, directory))
    store = open_journal(repo, directory).store
    store.prefetch_blobs(edit.before for edit in edits.values())
    assert {p: (e.before.mode, store.read_content(e.before)) for p, e in edits.items()} == expected


@pytest.mark.parametrize("file_count", [1, 3, 150])
def test_borrowed_blob_is_copied_when_its_file_changes(repo, file_count):
    write_numbered_files(repo, "data", file_count)
    repo.commit()
    create_checkpoint(repo)
    assert read_blob(repo, b"data 0\n") is None
    shutil.rmtree(repo.root / "data")
    store, edits = open_journal(repo).store, get_edits(create_checkpoint(repo))
    repo.run_shell("rm -rf .git/objects/?? .git/objects/pack").check_exit_code()
    store.prefetch_blobs(edit.before for edit in edits.values())
    assert {path: store.read_content(edit.before) for path, edit in edits.items()} == {
        f"data/{index}.txt": b"data %d\n" % index for index in range(file_count)
    }


@pytest.mark.posix
@pytest.mark.parametrize(
    ("script", "is_borrowed"),
    [
        ("chmod 600 a.txt", True),
        ("git update-index --split-index --index-version 4", True),
        ("git update-index --assume-unchanged a.txt && echo ONE > a.txt", True),
        ("git update-index --skip-worktree a.txt && echo ONE > a.txt", True),
        ("echo ONE > a.txt", True),
        ("echo 'a.txt eol=crlf' > .gitattributes && rm a.txt && git checkout a.txt", True),
        (
            "git config filter.case.smudge 'tr a-z A-Z'"
            " && git config filter.case.clean 'tr A-Z a-z'"
            " && echo 'a.txt filter=case' > .gitattributes && rm a.txt && git checkout a.txt",
            True,
        ),
        ("git sparse-checkout set --cone --sparse-index src", True),
        ("rm -rf .git && git init -q && git add .", False),
        (
            "rm -rf .git && git init -q --object-format=sha256 && git add . && git commit -qm x",
            False,
        ),
    ],
)
def test_first_checkpoint_records_exact_content_and_mode(repo, script, is_borrowed):
    repo.write_file("a.txt", "one\n")
    repo.write_file("b.txt", "two\n")
    repo.commit()
    result = repo.run_shell(script)
    if "usage: git" in result.output or "is not a git command" in result.output:
        pytest.skip("this git version lacks the feature")
    result.check_exit_code()
    # Entries older than the index are trusted by their stat data alone.
    os.utime(repo.root / "a.txt", (1e9, 1e9))
    repo.run_git("status")
    assert create_checkpoint(repo).new_entries == []
    assert (read_blob(repo, b"two\n") is None) == is_borrowed
    assert_deletion_is_recorded(repo, ["a.txt", "b.txt"])


def test_project_in_subdirectory_borrows_blobs(repo):
    assert create_checkpoint(repo, "src").state.index_state.borrowed_commit
    repo.write_file("README.md", "outside the project\n")
    assert_deletion_is_recorded(repo, ["app/util.py"], "src")


def test_moved_partial_clone_borrows_blobs_without_its_remote(repo):
    repo.run_git("config", "uploadpack.allowFilter", "true")
    repo.run_git("config", "uploadpack.allowAnySHA1InWant", "true")
    repo.run_git("clone", "-q", "--filter=blob:none", repo.root.as_uri(), "../clone")
    shutil.move(repo.root, repo.root.with_name("unreachable"))
    clone = Repo(repo.root.with_name("clone"))
    assert create_checkpoint(clone).state.index_state.borrowed_commit
    moved_clone = Repo(shutil.move(clone.root, clone.root.with_name("moved")))
    assert_deletion_is_recorded(moved_clone, ["README.md"])


@pytest.mark.parametrize("is_committed", [False, True])
def test_unchanged_file_survives_garbage_collection_of_its_blob(repo, is_committed):
    repo.write_file("key.txt", "the only copy\n")
    repo.run_git("add", "key.txt")
    if is_committed:
        repo.commit()
    create_checkpoint(repo)
    target = "HEAD~" if is_committed else "HEAD"
    repo.run_shell(f"git reset -q {target} && {DELETE_UNREACHABLE_OBJECTS}").check_exit_code()
    create_checkpoint(repo)
    assert_deletion_is_recorded(repo, ["key.txt"])


def test_recording_continues_after_garbage_collection_of_borrowed_trees(repo):
    write_numbered_files(repo, "kept/nested", 2)
    repo.run_shell("git add . && git commit -qm files").check_exit_code()
    create_checkpoint(repo)
    repo.run_shell(
        "git checkout -q --orphan new && git rm -rq --cached kept && git commit -qm new && "
        "git branch -D main && git reflog expire --expire=now --all && git gc -q --prune=now"
    ).check_exit_code()
    assert get_edits(create_checkpoint(repo)) == {}
    write_numbered_files(repo, "kept/many", 250)  # enough to update the index
    assert len(get_edits(create_checkpoint(repo))) == 250
    assert_deletion_is_recorded(repo, ["kept/nested/0.txt", "kept/many/0.txt"])
    assert read_notices(repo) == []


def test_tracked_ignored_file_that_is_not_borrowed_is_recorded(repo):
    repo.write_file(".gitignore", "generated/\n")
    write_numbered_files(repo, "generated/nested", 2)
    repo.run_git("add", "-f", "generated/nested/0.txt")
    create_checkpoint(repo)
    (repo.root / "generated/nested/1.txt").unlink()
    assert_deletion_is_recorded(repo, ["generated/nested/0.txt"])


def test_loss_of_borrowed_blob_is_reported(repo):
    create_checkpoint(repo)
    repo.run_shell(
        f"git rm -q README.md && git commit -q --amend -m x && {DELETE_UNREACHABLE_OBJECTS}"
    )
    create_checkpoint(repo)
    assert ["README.md" in notice for notice in read_notices(repo)] == [True]


def test_pruning_neither_copies_nor_loses_borrowed_blobs(repo):
    repo.write_file("notes.txt", "uncommitted\n")
    pruning.prune_journal(create_checkpoint(repo), (), max_bytes=10**9)
    assert read_blob(repo, (repo.root / "README.md").read_bytes()) is None
    assert_deletion_is_recorded(repo, ["README.md", "notes.txt"])


def test_undo_restores_file_that_script_overwrote_with_11_megabytes(project):
    project.write_file("notes.txt", "mine\n")
    end_call = InProcessAgent(project).begin_call("Bash", command="make")
    project.write_file("notes.txt", b"x" * 11_000_000)
    end_call()
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert project.read_file("notes.txt") == "mine\n"
    project.run_aidokit("redo", "--yes").check_exit_code()
    assert (project.root / "notes.txt").read_bytes() == b"x" * 11_000_000


@pytest.mark.parametrize("writable", [True, False])
def test_large_file_is_added_with_bounded_memory(repo, writable):
    content = bytes(20_000_000)
    repo.write_file("large.bin", content)
    open_journal(repo)
    store = Journal(Git(str(repo.root)), (), writable=writable).store
    tracemalloc.start()
    version = store.add_file(store.get_absolute_path("large.bin"))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5_000_000
    assert store.read_content(version) == content


def test_rename_of_large_file_is_detected_with_bounded_memory(repo):
    repo.write_file("old.bin", bytes(20_000_000))
    create_checkpoint(repo)
    os.rename(repo.root / "old.bin", repo.root / "new.bin")
    tracemalloc.start()
    journal = create_checkpoint(repo)
    renames = Diff.from_edits(journal.store, get_edits(journal)).renames
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert renames == {"old.bin": "new.bin"}
    assert peak_bytes < 5_000_000


def test_file_over_size_limit_is_reported_once(repo):
    repo.write_file("video.bin", "")
    for extra_bytes in (1, 2, 2):
        os.truncate(repo.root / "video.bin", MAX_FILE_BYTES + extra_bytes)
        create_checkpoint(repo)
    assert ["video.bin" in text and "100 MB" in text for text in read_notices(repo)] == [True]


def test_checkpoint_at_deadline_stores_uncommitted_files_first_and_is_completed_later(
    repo, monkeypatch
):
    write_numbered_files(repo, "filtered", 250)
    repo.write_file(".gitattributes", "filtered/* filter=undefined\n")
    repo.commit()
    repo.write_file("draft.txt", "uncommitted, and larger than the committed files\n")
    for _ in range(2):
        with monkeypatch.context() as patch:
            # The clock advances by one second per call.
            patch.setattr(checkpoint.time, "monotonic", map(float, range(10**6)).__next__)
            patch.setattr(checkpoint, "MAX_CHECKPOINT_SECONDS", 50)
            journal = create_checkpoint(repo)
        assert (journal.state.index_state.is_incomplete, get_edits(journal)) == (True, {})
        assert read_blob(repo, (repo.root / "draft.txt").read_bytes())
    journal = create_checkpoint(repo)
    assert (journal.state.index_state.is_incomplete, journal.new_entries) == (False, [])
    assert ["incomplete" in notice for notice in read_notices(repo)] == [True]
    assert_deletion_is_recorded(repo, [f"filtered/{index}.txt" for index in range(250)])


@pytest.mark.parametrize(
    "damaged_data",
    [b"", b"garbage", zlib.compress(b"blob 4\0two\n")[:-6], zlib.compress(b"blob 4\0TWO\n")],
    ids=["empty", "garbage", "truncated", "other content"],
)
def test_damaged_object_costs_one_file_and_is_rewritten(repo, damaged_data):
    contents = [b"one\n", b"two\n", b"three\n"]
    for index, content in enumerate(contents):
        repo.write_file(f"{index}.txt", content)
    create_checkpoint(repo)
    get_object_path(repo, b"two\n").write_bytes(damaged_data)
    store, versions = (
        open_journal(repo).store,
        [FileVersion(0, compute_blob_id(c)) for c in contents],
    )
    store.prefetch_blobs(versions)
    assert list(map(store.read_content, versions)) == [b"one\n", None, b"three\n"]
    repo.write_file("copy.txt", b"two\n")
    create_checkpoint(repo)
    assert read_blob(repo, b"two\n") == b"two\n"


def damage_last_packed_object(journal):
    pack_path = max(Path(journal.directory).rglob("*.pack"), key=os.path.getsize)
    data = bytearray(pack_path.read_bytes())
    data[-25] ^= 0xFF  # the last object's data, before its checksum and that of the pack
    pack_path.chmod(0o600)
    pack_path.write_bytes(data)


def test_damaged_packed_object_costs_one_file(repo):
    write_numbered_files(repo, "data", 150)
    damage_last_packed_object(create_checkpoint(repo))
    store = open_journal(repo).store
    versions = [FileVersion(0, compute_blob_id(b"data %d\n" % index)) for index in range(150)]
    store.prefetch_blobs(versions)
    assert list(map(store.read_content, versions)).count(None) == 1


@pytest.mark.parametrize(
    "script",
    [
        "rm -r refs",
        "rm -r info HEAD config",
        "rm -rf objects",
        "echo damaged > HEAD; echo '[' > config",
        'for file in objects/??/*; do rm -f "$file"; : > "$file"; done',
    ],
)
def test_recording_continues_after_damage_to_journal_repository(repo, script):
    repo.write_file("notes.txt", "uncommitted\n")
    Repo(create_checkpoint(repo).directory).run_shell(script).check_exit_code()
    assert_deletion_is_recorded(repo, ["README.md"])
    assert_deletion_is_recorded(repo, ["src/app/util.py"])
    assert read_notices(repo) == []


@pytest.mark.parametrize(("suffix", "lost_counts"), [(".pack", range(1, 10)), (".idx", [0])])
def test_truncated_pack_costs_only_its_last_objects(repo, suffix, lost_counts):
    write_numbered_files(repo, "data", 150)
    journal = create_checkpoint(repo)
    pack_path = max(Path(journal.directory).rglob("*.pack"), key=os.path.getsize)
    pack_path.with_suffix(suffix).chmod(0o600)
    os.truncate(pack_path.with_suffix(suffix), pack_path.with_suffix(suffix).stat().st_size - 60)
    versions = [FileVersion(0, compute_blob_id(b"data %d\n" % index)) for index in range(150)]

    def count_lost_versions():
        store = Journal(Git(str(repo.root)), (), writable=False).store
        store.prefetch_blobs(versions)
        return list(map(store.get_prefetched_content, versions)).count(None)

    assert count_lost_versions() in lost_counts
    pruning.prune_journal(open_journal(repo), (), 10**9)
    assert not pack_path.exists() or suffix == ".idx"
    assert count_lost_versions() in lost_counts


def test_hook_that_recovers_pack_leaves_no_temporary_copy(project, tmp_path):
    write_numbered_files(project, "data", 150)
    (tmp_path / "temporary").mkdir()
    agent = Agent(project, env={"TMPDIR": str(tmp_path / "temporary")})
    agent.run_script("true")
    for index_path in project.journal_directory.rglob("*.idx"):
        index_path.chmod(0o600)
        index_path.unlink()
    state_path = project.journal_directory / "state.json"
    state_path.write_text(json.dumps({**json.loads(state_path.read_text()), "prunedAt": 1}))
    agent.end_turn()
    assert list((tmp_path / "temporary").iterdir()) == []
    assert read_blob(project, b"data 0\n") == b"data 0\n"


def test_large_batch_rewrites_damaged_packed_object(repo):
    write_numbered_files(repo, "data", 150)
    damage_last_packed_object(create_checkpoint(repo))
    repo.run_shell("cp -r data copy").check_exit_code()
    store = ObjectStore(create_checkpoint(repo).directory, Git(str(repo.root)), False)
    versions = [FileVersion(0, compute_blob_id(b"data %d\n" % index)) for index in range(150)]
    store.prefetch_blobs(versions)
    assert None not in map(store.read_content, versions)
