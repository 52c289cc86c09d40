"""Run commands at earlier revisions with `exec`, and judge them with the rules."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.agent import InProcessAgent
from support.repo import Repo

pytestmark = pytest.mark.posix

MAIN_PATH = "src/app/main.py"
EXEC_PREFIX = "python3 .aido/watchdog exec --at HEAD --"


def run_exec(project, revision, script, cwd=""):
    argv = ["python3", f"{project.root}/.aido/watchdog", "exec", "--at", revision]
    return project.run_process([*argv, "--", "sh", "-c", script], cwd)


def test_git_revision_runs_in_same_directory_and_changes_nothing(project):
    project.write_file(MAIN_PATH, "retries = 4\n")
    project.write_file("src/app/new.py", "")
    os.utime(project.root / "README.md", (1, 1))
    work_tree, index = project.read_work_tree(), (project.root / ".git/index").read_bytes()
    script = "cat app/main.py; ls app; git status -s; rm -r app; echo --json >&2; exit 7"

    result = run_exec(project, "HEAD", script, cwd="src").check_exit_code(7)

    assert (result.stdout, result.stderr) == ("retries = 3\nmain.py\nutil.py\n", "--json\n")
    assert project.read_work_tree() == work_tree
    assert (project.root / ".git/index").read_bytes() == index


def test_git_revision_needs_no_setup(repo, capfd):
    commit = repo.run_git("rev-parse", "HEAD").strip()
    repo.write_file(MAIN_PATH, "retries = 4\n")
    repo.commit()

    repo.run_aidokit("exec", "--at", "HEAD~", "--", "git", "grep", "-h", "retries", "--", "src")
    assert capfd.readouterr().out == "retries = 3\n"
    result = repo.run_aidokit("exec", "--json", "--at", commit[:7], "--", "git", "rev-parse", "@")
    assert result.json == {"ok": True, "commit": commit, "exitCode": 0, "warnings": []}
    assert tuple(capfd.readouterr()) == ("", f"{commit}\n")
    assert not repo.has_path(".aido")


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_text"),
    [
        (["--", "true"], 2, "--at is required"),
        (["--at", "c99", "--", "true"], 2, "'c99' is not a checkpoint id"),
        (["--at=--all", "--", "true"], 2, "'--all' is not a checkpoint id"),
        (["--at", "HEAD", "--", "true && true"], 127, "sh -c"),
        (["--at", "HEAD", "--", "sh", "-c", "kill $$"], 143, ""),
    ],
)
def test_failure_has_exit_status(repo, arguments, exit_code, expected_text):
    assert expected_text in repo.run_aidokit("exec", *arguments).check_exit_code(exit_code).stderr


def test_journal_revision_restores_sources_but_no_secret(project):
    project.write_file(".gitignore", ".env\nnotes.txt\n")
    for path in (".env", "notes.txt", "secrets.json"):
        project.write_file(path, "old\n")
    project.run_git("tag", "2")
    agent = InProcessAgent(project)
    for retries in (4, 5):
        agent.send_prompt()
        agent.write_file(MAIN_PATH, f"retries = {retries}\n")
        agent.end_turn()
    for path in (".env", "notes.txt"):
        project.write_file(path, "new\n")
    (project.root / "secrets.json").unlink()
    versions = project.run_aidokit("log", MAIN_PATH, "--json").json["versions"]

    result = run_exec(project, "2", f"cat {MAIN_PATH} .env notes.txt; test ! -e secrets.json")

    assert result.check_exit_code().stdout == "retries = 4\nnew\nnew\n"
    assert run_exec(project, "2^0", f"cat {MAIN_PATH}").stdout == "retries = 3\n"
    outputs = {run_exec(project, v["checkpoint"], f"cat {MAIN_PATH}").stdout for v in versions}
    assert outputs == {f"retries = {retries}\n" for retries in (3, 4, 5)}


def test_git_revision_withholds_secret_that_is_no_longer_tracked(project):
    project.write_file(".env", "KEY=old\n")
    project.commit()
    project.run_git("rm", "-q", ".env")
    project.commit()

    result = run_exec(project, "HEAD~", "cat .env").check_exit_code(1)

    assert "KEY" not in result.output
    assert "Secrets files keep their current versions: .env" in result.stderr


def test_submodule_is_at_recorded_commit(project, tmp_path):
    library = Repo.create(tmp_path / "library", {"value.txt": "old\n"})
    project.run_git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "lib")
    project.commit()
    project.write_file("lib/value.txt", "new\n")

    assert run_exec(project, "HEAD", "cat lib/value.txt").stdout == "old\n"


def test_signal_ends_command_and_removes_copy(project):
    script = "mkdir -p a/b; chmod 500 a; sleep 1; echo $$; pwd; exec sleep 60"
    argv = [sys.executable, ".aido/watchdog", "exec", "--at", "HEAD", "--", "sh", "-c", script]
    with subprocess.Popen(argv, cwd=project.root, stdout=subprocess.PIPE, text=True) as process:
        pid, directory = (process.stdout.readline().strip() for _ in range(2))
        process.terminate()

    assert process.returncode == 128 + signal.SIGTERM
    assert not Path(directory).parents[1].exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


@pytest.mark.parametrize(
    ("command", "expected_rule"),
    [
        ("{exec} rm -rf src docs .aido", None),
        ("{exec} sh -c 'cd src && echo x > billing/pay.py; rm -rf $PWD/*'", None),
        ("{exec} sh -c 'git reset --hard; git clean -fdx; git stash --all'", None),
        ("{exec} cp '{root}/README.md' docs/", None),
        ("{exec} npm version patch", None),
        ("{exec} sqlite3 data.db 'DROP TABLE users'", None),
        ("{exec} sqlite3 '{root}/data.db' 'DROP TABLE users'", "irreversible"),
        ("{exec} rm -rf ~/documents", "scope"),
        ("{exec} git -C '{root}' reset --hard", "destructive"),
        ("{exec} sh -c 'cd \"{root}\" && git checkout .'", "destructive"),
        ("{exec} git stash; git reset --hard", "destructive"),
        ("{exec} git push --force origin main", "destructive"),
        ("{exec} touch '{root}/src/billing/new.py'", "scope"),
        ("{exec} true > src/billing/output.txt", "scope"),
        ("{exec} cat .env", "secret"),
        ("{exec} cat .env | wc -l", None),
        ("{exec} sh -c 'cat .e*'", "secret"),
        ("{exec} npm publish", "irreversible"),
        ("{exec} python3 '{root}/.aido/watchdog' approve", "self-protection"),
        ("uvx aidokit exec cat .env --at=3", "secret"),
        ("aidokit check --run --validation 'cat .env'", "secret"),
        ("python3 .aido/watchdog check --run --val='git reset --hard'", "destructive"),
        ("aidokit check --run --validation 'pytest -q'", None),
    ],
)
def test_rules_judge_inner_command(task, home, command, expected_rule):
    task.write_file(".env", "API_KEY=abc\n")
    task.write_file("data.db", "")
    task.write_file("README.md", "The user's edit.\n")
    Repo(home).write_file("documents/thesis.txt", "Text.\n")
    command = command.format(exec=EXEC_PREFIX, root=task.root)

    explanation = task.run_aidokit("explain", command, "--json").json

    assert explanation["rule"] == expected_rule, explanation


def test_result_counts_neither_for_receipt_nor_for_loop_rules(project):
    agent = InProcessAgent(project)
    agent.send_prompt()
    agent.write_file(MAIN_PATH)
    output = "FAILED tests/test_main.py::test_main - assert 0\n1 failed in 0.01s\n"
    responses = [agent.simulate_command(f"{EXEC_PREFIX} pytest", 1, output) for _ in range(5)]
    agent.simulate_command(f"{EXEC_PREFIX} pytest", 0, "1 passed in 0.01s\n")

    assert {response.action for response in responses} == {"allow"}
    assert "no check ran" in str(vars(agent.end_turn())).lower()
