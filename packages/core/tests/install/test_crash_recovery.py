"""A run that is killed or fails at any write leaves the project in a consistent state."""

import itertools
import os
import shutil
import sys
import tempfile
import threading

import pytest

from aidokit_core.contract import ConfigEntry, EmittedFile
from aidokit_core.errors import AidokitError
from aidokit_core.install import apply, operations
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.plan import plan_files
from support.repo import Repo

pytestmark = [
    pytest.mark.skipif(os.name == "nt", reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
OLD_FILES = [EmittedFile(path="old/deep/verb.md", content="Old.\n")]
NEW_FILES = [
    EmittedFile(path="new/deep/run.sh", content="true\n", mode=0o755),
    EmittedFile(path="a.json", kind="entries", entries=(ConfigEntry(keys=("a",), value=1),)),
]
WRITE_AUDIT_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.utime")


def build_plan(root, files):
    return plan_files(OverlayTree(root), [("core", file) for file in files])


def run_with_fault(write_index, operation, inject_fault):
    """Run `operation` in a child process, and return the child's exit code.

    The child calls `inject_fault` before the write at `write_index`.
    """
    if child_pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    write_counter, exit_code = itertools.count(), 1

    def handle_audit_event(event, arguments):
        is_write = event in WRITE_AUDIT_EVENTS or (event == "open" and arguments[2] & os.O_CREAT)
        if is_write and next(write_counter) == write_index:
            inject_fault()

    try:
        sys.addaudithook(handle_audit_event)
        operation()
        exit_code = 0 if next(write_counter) <= write_index else 2
    except AidokitError as error:
        exit_code = error.exit_status
    finally:
        os._exit(exit_code)


def kill_process():
    os._exit(9)


def raise_disk_full():
    raise OSError(28, "No space left on device")


@pytest.fixture
def project_states(tmp_path):
    """Return a generator of project copies, and snapshots from before and after `NEW_FILES`."""
    initial_repo = Repo(tmp_path / "start")
    initial_repo.write_file("a.json", '{"mine": true}')
    (initial_repo.root / "a.json").chmod(0o600)
    apply.execute_plan(build_plan(initial_repo.root, OLD_FILES))
    repo_copies = (
        Repo(shutil.copytree(initial_repo.root, tmp_path / str(index)))
        for index in itertools.count()
    )
    final_repo = next(repo_copies)
    apply.execute_plan(build_plan(final_repo.root, NEW_FILES))
    return repo_copies, initial_repo.take_snapshot(), final_repo.take_snapshot()


@pytest.mark.parametrize("inject_fault", [kill_process, raise_disk_full])
def test_recovery_yields_initial_or_final_state(project_states, inject_fault):
    repo_copies, initial_snapshot, final_snapshot = project_states
    snapshots = []
    for write_index, repo in enumerate(repo_copies):
        plan = build_plan(repo.root, NEW_FILES)
        exit_code = run_with_fault(
            write_index, lambda plan=plan: apply.execute_plan(plan), inject_fault
        )
        if exit_code == 0:
            break
        assert exit_code in (2, 9, 20)
        operations.open_tree(repo.root, dry_run=False)
        snapshots.append(repo.take_snapshot())
        assert snapshots[-1] == initial_snapshot or (
            repo.has_path("new") and not build_plan(repo.root, NEW_FILES).changes
        )
        if inject_fault is not raise_disk_full:
            assert snapshots[-1] in (initial_snapshot, final_snapshot)
    assert initial_snapshot in snapshots
    assert final_snapshot in snapshots


def test_interrupted_recovery_resumes_and_preserves_later_edits(project_states):
    repo_copies, initial_snapshot, _ = project_states
    for write_index, interrupted_repo in enumerate(repo_copies):
        run_with_fault(
            write_index,
            lambda root=interrupted_repo.root: apply.execute_plan(build_plan(root, NEW_FILES)),
            kill_process,
        )
        if interrupted_repo.has_path("new/deep/run.sh"):
            break
    with pytest.raises(AidokitError, match="interrupted"):
        operations.open_tree(interrupted_repo.root, dry_run=True)
    interrupted_repo.write_file("a.json", "Edited since.")
    expected_snapshot = {
        **initial_snapshot,
        "a.json": (b"Edited since.", initial_snapshot["a.json"][1]),
    }

    for write_index in itertools.count():
        repo = Repo(
            shutil.copytree(
                interrupted_repo.root, interrupted_repo.root.with_name(f"again-{write_index}")
            )
        )
        exit_code = run_with_fault(
            write_index, lambda root=repo.root: apply.recover_interrupted_run(root), kill_process
        )
        apply.recover_interrupted_run(repo.root)
        assert repo.take_snapshot() == expected_snapshot
        if exit_code == 0:
            break


def test_concurrent_run_waits_for_lock_and_leaves_no_lock_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    root = tmp_path / "new"
    second_run = threading.Thread(target=apply.execute_plan, args=[build_plan(root, OLD_FILES)])
    with apply._lock_project(root):
        second_run.start()
        second_run.join(0.1)
        assert os.listdir(root) == []
    second_run.join()
    assert (root / OLD_FILES[0].path).exists()
    assert os.listdir(tmp_path) == ["new"]
