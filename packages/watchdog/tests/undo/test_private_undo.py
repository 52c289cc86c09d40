"""Undo, redo and restore of ignored files, and of files outside the project."""

import zlib

import pytest

from aidokit_watchdog.journal.access import read_journal
from aidokit_watchdog.state.workspace import Workspace
from support.agent import InProcessAgent


def run_command(repo, *arguments):
    return repo.run_aidokit(*arguments, "--yes", "--json").check_exit_code().json


def test_ignored_file_stays_private_in_undo_redo_and_restore_entries(project):
    project.write_file(".gitignore", project.read_file(".gitignore") + ".env\nuploads/\n")
    project.write_file(".env", "KEY=1\n")
    project.write_file("uploads/old.png", "old")
    InProcessAgent(project).run_script("rm .env; echo new > uploads/new.png")

    result = run_command(project, "undo")
    assert [record["path"] for record in result["leave"]] == ["uploads/new.png"]
    assert project.read_file(".env") == "KEY=1\n"
    assert run_command(project, "redo")["remove"] == [".env"]
    run_command(project, "restore", ".env")

    assert project.read_file(".env") == "KEY=1\n"
    entries = read_journal(Workspace(str(project.root))).read_entries()
    kinds = [entry.kind for entry in entries if ".env" in entry.private_files]
    assert kinds == ["checkpoint", "undo", "redo", "restore"]
    assert not any(".env" in entry.files for entry in entries)


def test_undo_moves_outside_file_back(project, home):
    source_path = home / "spec.md"
    source_path.write_text("the only copy\n")
    InProcessAgent(project).run_command(f"mv '{source_path.as_posix()}' docs/", approve=True)
    assert not source_path.exists()

    run_command(project, "undo")

    assert source_path.read_text() == "the only copy\n"
    assert not project.has_path("docs/spec.md")


def test_restore_of_database_removes_sidecar_created_later_in_turn(project):
    project.write_file(".gitignore", project.read_file(".gitignore") + "app.db*\n")
    project.write_file("app.db", "old")
    agent = InProcessAgent(project)
    agent.run_script("echo row >> app.db")
    agent.run_script("echo pages > app.db-wal")

    run_command(project, "restore", "app.db", "--at", "1")

    assert (project.read_file("app.db"), project.has_path("app.db-wal")) == ("old", False)


@pytest.mark.posix
def test_undo_restores_mode_of_ignored_directory(project):
    project.write_file(".gitignore", project.read_file(".gitignore") + "keys/\n")
    project.write_file("keys/signing", "key\n")
    (project.root / "keys").chmod(0o700)
    InProcessAgent(project).run_script("rm -r keys")
    run_command(project, "undo")
    assert (project.root / "keys").stat().st_mode & 0o777 == 0o700


def test_database_change_is_recorded_after_external_change_in_same_turn(project):
    project.write_file(".gitignore", project.read_file(".gitignore") + "app.db\n")
    project.write_file("app.db", "old")
    agent = InProcessAgent(project)
    agent.run_script("echo x > src/new.py")
    agent.end_turn()
    project.write_file("app.db", "user rows")
    agent.send_prompt()
    agent.run_script("echo no rows remain > app.db")

    assert "app.db" in agent.end_turn().notice
    run_command(project, "restore", "app.db", "--at", "2")
    assert project.read_file("app.db") == "user rows"


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [(["undo"], 0), (["undo", "--force"], 1), (["restore", ".env"], 1)],
)
def test_journal_in_git_directory_stores_no_secrets_file(project, arguments, exit_code):
    journal_directory = project.root / ".git/aidokit/journal"
    journal_directory.mkdir(parents=True)
    project.write_file(".gitignore", project.read_file(".gitignore") + ".env\n")
    agent = InProcessAgent(project)
    agent.run_script("echo KEY=secret > .env; echo x > src/new.py")
    agent.check_command("rm .env")

    assert project.run_aidokit(*arguments, "--yes").exit_code == exit_code

    assert project.read_file(".env") == "KEY=secret\n"
    assert project.has_path("src/new.py") == (arguments[0] == "restore")
    objects = [zlib.decompress(p.read_bytes()) for p in journal_directory.glob("objects/??/*")]
    assert objects
    assert not any(content.endswith(b"\0KEY=secret\n") for content in objects)


@pytest.mark.parametrize("is_indexed", [True, False])
def test_undo_restores_file_deleted_after_its_directory_became_ignored(project, is_indexed):
    agent = InProcessAgent(project)
    if not is_indexed:
        agent.run_script("true")
    project.write_file("tmp/a.md", "notes\n")
    agent.run_script("echo tmp/ >> .gitignore")
    agent.run_script("rm -r tmp")

    run_command(project, "undo")

    assert project.read_file("tmp/a.md") == "notes\n"


def test_conflict_on_ignored_file_does_not_block_undo(project):
    project.write_file(".gitignore", project.read_file(".gitignore") + "app.bin\n")
    project.write_file("app.bin", "original build")
    agent = InProcessAgent(project)
    agent.run_script("echo agent build > app.bin; echo x > src/new.py")
    agent.end_turn()
    project.write_file("app.bin", "user build")

    [record] = run_command(project, "undo")["leave"]

    assert "restore app.bin --at 1" in record["reason"]
    assert (project.read_file("app.bin"), project.has_path("src/new.py")) == ("user build", False)
    run_command(project, "restore", "app.bin", "--at", "1")
    assert project.read_file("app.bin") == "original build"


def test_undo_reverts_rename_of_ignored_directory(project):
    project.write_file(".gitignore", project.read_file(".gitignore") + "up/\nbak/\n")
    project.write_file("up/a.png", "image")
    InProcessAgent(project).run_script("mv up bak")

    assert run_command(project, "undo")["remove"] == ["bak/a.png"]

    assert (project.read_file("up/a.png"), project.has_path("bak")) == ("image", False)
