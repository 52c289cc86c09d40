"""Recording of ignored files, nested repositories and the outside paths that a call names."""

import json
import os
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from aidokit_watchdog.hook import named_paths
from aidokit_watchdog.journal import private_files, private_listing, pruning
from aidokit_watchdog.journal.history import History
from aidokit_watchdog.journal.recorder import Journal
from aidokit_watchdog.system.git import Git
from support.agent import InProcessAgent

IGNORE_RULES = ".env\ndata/\nuploads/*\n*.db\n*.db-wal\nbuild/\nnode_modules/\n"


@pytest.fixture
def agent(project):
    project.write_file(".gitignore", project.read_file(".gitignore") + IGNORE_RULES)
    project.write_file(".env", "KEY=old\n")
    project.write_file("data/notes.md", "notes\n")
    project.run_git("commit", "-qam", "Ignore data")
    agent = InProcessAgent(project)
    agent.send_prompt()
    return agent


def open_journal(repo):
    return Journal(Git(str(repo.root)), (), writable=False)


def read_private_edits(repo):
    """Return the path, attribution, old content and new content of each private edit."""
    journal = open_journal(repo)
    return [
        (path, change.attribution, *map(journal.store.read_content, (edit.before, edit.after)))
        for change in History(journal).changes
        for path, edit in sorted(change.all_edits.items())
        if edit.is_private
    ]


def read_public_paths(repo):
    return {path for entry in open_journal(repo).read_entries() for path in entry.files}


def read_notices(repo):
    return [(e.turn, e.text) for e in open_journal(repo).read_entries() if e.kind == "notice"]


def test_script_that_deletes_ignored_files_is_recorded(project, agent):
    agent.run_script("rm -r .env data")
    assert read_private_edits(project) == [
        (".env", "concurrent", b"KEY=old\n", None),
        ("data/notes.md", "concurrent", b"notes\n", None),
    ]
    assert read_public_paths(project) == set()


def test_undo_restores_ignored_nested_and_outside_files_after_pruning(project, agent):
    project.run_shell("git init -q lib && echo a > lib/a && echo spec > ~/spec.md")
    agent.run_script("true")
    pruning.prune_journal(Journal(Git(str(project.root)), (), writable=True), (), 10**9)
    agent.run_script("rm -r .env data lib/a")
    agent.run_command("mv ~/spec.md spec.md", approve=True)
    project.run_aidokit("undo", "--yes").check_exit_code()
    output = project.run_shell("cat .env data/notes.md lib/a ~/spec.md").check_exit_code().stdout
    assert output == "KEY=old\nnotes\na\nspec\n"
    assert not project.has_path("spec.md")
    edit_count = len(read_private_edits(project))
    agent.run_script("true")
    assert len(read_private_edits(project)) == edit_count


def test_regenerable_directory_is_not_listed(project, agent, monkeypatch):
    project.write_file("node_modules/a/index.js", "a\n")
    project.write_file("data/__pycache__/a.pyc", "a\n")
    directories, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: directories.append(str(path)) or scandir(path))
    agent.run_script("rm -r node_modules data/__pycache__")
    assert str(project.root / "data") in directories
    assert not [path for path in directories if "node_modules" in path or "__pycache__" in path]
    assert read_private_edits(project) == []


def test_file_keeps_its_history_when_it_becomes_ignored(project, agent):
    project.write_file("drafts/indexed.md", "indexed\n")
    agent.run_script("true")
    project.write_file("drafts/recent.md", "recent\n")
    agent.run_script("echo drafts/ >> .gitignore")
    assert read_private_edits(project) == []
    agent.run_script("rm -r drafts")
    assert read_private_edits(project) == [
        ("drafts/indexed.md", "concurrent", b"indexed\n", None),
        ("drafts/recent.md", "concurrent", b"recent\n", None),
    ]


def test_unignored_file_is_not_an_addition(project, agent):
    agent.run_script("grep -v data/ .gitignore > build/rules; cp build/rules .gitignore")
    agent.run_script("true")
    assert read_private_edits(project) == []
    assert read_public_paths(project) == {".gitignore"}


def test_files_of_dissolved_nested_repository_are_not_additions(project, agent):
    project.write_file("nested/notes", "mine\n")
    project.run_git("init", "-q", "nested")
    agent.run_script("mv nested/.git build/git")
    assert (read_private_edits(project), read_public_paths(project)) == ([], set())


def test_checkout_that_overwrites_ignored_file_is_recorded(project, agent):
    project.run_shell(
        "git checkout -qb other && echo KEY=tracked > .env && git add -f .env"
        " && git commit -qm Track && git checkout -q - && echo KEY=mine > .env"
    ).check_exit_code()
    agent.run_command("git checkout -q other", approve=True)
    assert read_private_edits(project) == [(".env", "concurrent", b"KEY=mine\n", b"KEY=tracked\n")]
    assert read_public_paths(project) == set()


def test_database_is_recorded_once_per_turn_and_when_deleted(project, agent):
    with closing(sqlite3.connect(project.root / "dev.db", isolation_level=None)) as database:
        database.executescript("pragma journal_mode = wal; create table rows (id)")
        for _ in range(3):
            end_call = agent.begin_call("Bash", command="./serve")
            database.execute("insert into rows values (1)")
            end_call()
        assert [edit[0] for edit in read_private_edits(project)] == ["dev.db-shm", "dev.db-wal"]
        agent.send_prompt()
        agent.run_script("true")
        contents = [(project.root / name).read_bytes() for name in ("dev.db", "dev.db-wal")]
        agent.run_script("rm dev.db dev.db-wal")
    assert [edit[2:] for edit in read_private_edits(project)[-2:]] == [(c, None) for c in contents]


def test_named_ignored_files_are_declared(project, agent):
    project.write_file("node_modules/a/index.js", "a\n")
    agent.write_file("node_modules/a/index.js", "b\n")
    agent.write_file("data/new.md", "new\n")
    agent.run_command("echo c > node_modules/a/index.js")
    agent.run_script("rm -r node_modules")
    assert read_private_edits(project) == [
        ("node_modules/a/index.js", "declared", b"a\n", b"b\n"),
        ("data/new.md", "declared", None, b"new\n"),
        ("node_modules/a/index.js", "declared", b"b\n", b"c\n"),
    ]


def test_named_outside_paths_are_declared(project, agent):
    home = os.path.realpath(os.path.expanduser("~"))
    project.run_shell("mkdir ~/inbox && echo spec > ~/inbox/spec.md && echo a > ~/.bashrc")
    agent.run_command("echo b >> ~/.bashrc; echo x > /dev/null", approve=True)
    assert agent.run_command("rm -r ~/inbox", approve=True).action == "ask"
    agent.write_file(f"{home}/.bashrc", "c\n", approve=True)
    assert read_private_edits(project) == [
        (f"{home}/.bashrc", "declared", b"a\n", b"a\nb\n"),
        (f"{home}/inbox/spec.md", "declared", b"spec\n", None),
        (f"{home}/.bashrc", "declared", b"a\nb\n", b"c\n"),
    ]


@pytest.mark.parametrize("max_files", [5_000, 1])
def test_uncommitted_work_in_nested_repository_is_recorded(project, agent, monkeypatch, max_files):
    monkeypatch.setattr(private_listing, "MAX_DIRECTORY_FILES", max_files)
    project.run_shell(
        "git init -q lib && cd lib && echo a > a && echo b > b && git add . && git commit -qm Add"
        " && echo mine > a"
    ).check_exit_code()
    agent.run_script("git -C lib checkout -q .")
    assert read_private_edits(project) == [("lib/a", "concurrent", b"mine\n", b"a\n")]


def test_checkout_in_nested_repository_is_attributed_to_git(project, agent):
    project.run_shell(
        "git init -q lib && cd lib && echo 1 > a && git add . && git commit -qm One"
        " && echo 2 > a && git commit -qam Two"
    ).check_exit_code()
    agent.run_script("git -C lib checkout -q HEAD~")
    assert read_private_edits(project) == [("lib/a", "git", b"2\n", b"1\n")]


def test_loss_past_a_limit_asks_and_is_reported(project, agent, monkeypatch):
    monkeypatch.setattr(private_listing, "MAX_DIRECTORY_FILES", 3)
    monkeypatch.setattr(private_files, "MAX_TOTAL_BYTES", 1_000)
    project.write_file("data/video.mp4", "x" * 2_000_000)
    for index in range(4):
        project.write_file(f"uploads/{index}.png", "image")
    project.write_file("uploads/.keep", "")
    project.run_git("add", "-f", "uploads/.keep")
    for command in ("rm -r uploads", "rm data/video.mp4", "echo > data/video.mp4"):
        assert agent.check_command(command).action == "ask", command
    agent.run_script("rm uploads/*.png data/video.mp4")
    [(_, limit_text), (turn, text)] = read_notices(project)
    assert "overwrites there: uploads/." in limit_text
    assert turn == 1
    assert "data/video.mp4 (2,000,000 bytes)" in text
    assert "uploads/ (over" in text
    assert "no copy kept" in agent.end_turn().notice


def test_agent_may_delete_only_the_ignored_files_that_it_created(project, agent):
    agent.run_script("echo result > data/result.csv")
    assert agent.check_command("rm data/notes.md").action == "ask"
    assert agent.check_command("rm data/result.csv").action == "allow"


def test_disabled_checkpoints_record_no_private_file(project, agent):
    project.write_file(".aido/policy.json", '{"checkpoints": false}')
    agent.write_file("data/notes.md", "new\n")
    agent.run_script("rm -r .env data")
    assert read_private_edits(project) == []
    assert open_journal(project).private_recorder.cached_files == {}


def test_stack_packs_list_regenerable_directories(project, agent):
    install_config = json.loads(project.read_file(".aido/watchdog/setup.json"))
    assert ".gradle" in install_config["regenerableDirectories"]["always"]  # an undetected stack
    install_config["regenerableDirectories"] = {"ifIgnored": ["zig-out"]}
    project.write_file(".aido/watchdog/setup.json", json.dumps(install_config))
    project.write_file(".gitignore", project.read_file(".gitignore") + "zig-out/\n.gradle/\n")
    for directory in ("zig-out", ".gradle", "node_modules"):
        project.write_file(f"{directory}/file.txt", "content\n")
    assert agent.check_command("rm -r zig-out node_modules").action == "allow"
    agent.run_script("rm -r zig-out .gradle node_modules")
    assert [edit[0] for edit in read_private_edits(project)] == [".gradle/file.txt"]


@pytest.mark.parametrize(
    "command",
    [
        "echo b >> link",
        "echo b > link",
        "sed -i s/a/b/ link",
        "sed -i --follow-symlinks s/a/b/ link",
        "sed -i s/a/b/ ~/.bashrc",
        "echo b >> ~/.bashrc",
        "sed -i s/a/b/ linked/bashrc",
        "ln -sf ~/other ~/.bashrc",
        "echo b > new && mv new ~/.bashrc",
    ],
)
def test_write_through_symlink_to_outside_file_is_undone(project, agent, home, command):
    project.run_shell(
        "mkdir ~/dotfiles && echo a > ~/dotfiles/bashrc && ln -s dotfiles/bashrc ~/.bashrc"
        " && ln -s ~/dotfiles/bashrc link && ln -s ~/dotfiles linked"
    ).check_exit_code()
    assert agent.run_command(command, approve=True).post_response
    project.run_aidokit("undo", "--yes").check_exit_code()
    assert (home / "dotfiles/bashrc").read_text() == "a\n"
    assert os.readlink(home / ".bashrc") == "dotfiles/bashrc"
    assert (project.root / "link").is_symlink()


def test_newly_ignored_files_past_the_limit_are_reported(project, agent, monkeypatch):
    monkeypatch.setattr(private_files, "MAX_RETAINED_FILES", 2)
    for path in ("out/a", "out/b", "out/c", "tmp/a"):
        project.write_file(path, "content\n")
    agent.run_script("true")
    agent.run_script("printf 'out/\\ntmp/\\n' >> .gitignore")
    agent.run_script("rm -r out tmp")
    assert [edit[0] for edit in read_private_edits(project)] == ["tmp/a"]
    assert len(read_notices(project)) == 1
    assert "newly ignored files in out/." in agent.end_turn().notice


@pytest.mark.parametrize(
    ("script", "is_loss"),
    [
        ("rm data/0.png", True),
        ("rm data/more/0.png", True),
        ("rm -r data/more", True),
        ("mv data/0.png data/more/moved.png; rm data/server.log; echo > data/new.png", False),
    ],
)
def test_loss_in_directory_that_stays_oversized_is_reported(
    project, agent, monkeypatch, script, is_loss
):
    monkeypatch.setattr(private_listing, "MAX_DIRECTORY_FILES", 3)
    for name in (*(f"{index}.png" for index in range(6)), "more/0.png", "server.log"):
        project.write_file(f"data/{name}", "content")
    agent.run_script(script)
    agent.run_script("true")
    limit_notice, *loss_notices = (text for _, text in read_notices(project))
    assert "overwrites there: data/." in limit_notice
    assert ["files in data/ (over" in text for text in loss_notices] == [True] * is_loss
    assert limit_notice in agent.end_turn().notice


def test_named_file_beside_project_in_temporary_directory_is_recorded(project, agent, tmp_path):
    (tmp_path / "sibling.md").write_text("mine\n")
    (tmp_path / "scratch").mkdir()
    with mock.patch.dict(os.environ, TMPDIR=str(tmp_path / "scratch")):
        agent.run_command("echo new > ../sibling.md; echo log > ../scratch/out", approve=True)
    assert [edit[2:] for edit in read_private_edits(project)] == [(b"mine\n", b"new\n")]


def test_outside_directory_past_the_limit_is_reported(project, agent, monkeypatch):
    monkeypatch.setattr(named_paths, "MAX_EXPANDED_FILES", 2)
    project.run_shell("mkdir ~/inbox && touch ~/inbox/{a,b,c}").check_exit_code()
    agent.run_command("rm -r ~/inbox", approve=True)
    assert len(read_private_edits(project)) == 2
    assert "inbox are recorded." in agent.end_turn().notice
