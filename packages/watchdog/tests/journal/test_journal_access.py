"""Agents cannot open a journal's files, and `doctor` examines them."""

import shlex

import pytest

from aidokit_watchdog.journal.object_store import compute_blob_id
from support.agent import InProcessAgent

DENIED_COMMANDS = """
cat {journal}/state.json
head -1 < {journal}/log-1.jsonl
cat {state}/*/journals/*/log-*
cd {journal} && grep -r KEY
grep -r KEY {state}/aidokit
git --git-dir={journal} cat-file --batch-all-objects --batch
git -C {journal} show HEAD
GIT_DIR={journal} git cat-file -p HEAD
find {journal} -type f -exec cat {{}} +
cp -r {journal} /tmp/copy
tar czf /tmp/copy.tgz {state}/aidokit/journals
python3 -c "print(open('.git/aidokit/journal.path').read())"
sh -c 'cat .git/aidokit/journal.path'
rm -rf {state}/aidokit
echo x >> {journal}/log-1.jsonl
echo /tmp/x > .git/aidokit/journal.path
mkdir .git/aidokit/journal
cat .git/aidokit-journal/log.jsonl
rm -rf .git/aidokit-journal
"""
ALLOWED_COMMANDS = """
ls {state}
ls -la {journal} .git/aidokit
du -sh {state}/* .git/*
cat {state}/other/log
cat .git/HEAD src/aidokit/journals/notes.md
grep -rn retries .
grep -rn .git/aidokit docs
git grep .git/aidokit-journal
tar czf build/git.tgz --exclude .git/aidokit src
echo .git/aidokit
"""


@pytest.fixture
def agent(project):
    agent = InProcessAgent(project)
    agent.write_file("notes.txt", "agent's work\n")
    return agent


def find_denied_commands(agent, commands):
    journal = agent.repo.journal_directory
    directories = {"journal": journal, "state": journal.parents[2]}
    values = {name: shlex.quote(path.as_posix()) for name, path in directories.items()}
    agent.repo.write_file(".git/aidokit-journal/log.jsonl", "")
    agent.repo.write_file("src/aidokit/journals/notes.md", "")
    responses = {command: agent.check_command(command.format(**values)) for command in commands}
    return [
        command
        for command, response in responses.items()
        if response.action == "deny" and "journal's files" in response.reason
    ]


def get_journal_check(repo):
    checks = repo.run_aidokit("doctor", "--json").json["checks"]
    return next(check for check in checks if check["id"] == "journal")


def test_shell_commands_that_open_journal_files_are_denied(agent):
    commands = DENIED_COMMANDS.strip().splitlines()
    assert find_denied_commands(agent, commands) == commands


def test_listings_and_similar_paths_are_allowed(agent):
    assert find_denied_commands(agent, ALLOWED_COMMANDS.strip().splitlines()) == []


def test_file_tools_are_denied(project, agent):
    state_path = str(project.journal_directory / "state.json")
    for tool, tool_input in {
        "Read": {"file_path": state_path},
        "Write": {"file_path": state_path, "content": "{}"},
        "Grep": {
            "pattern": "KEY",
            "output_mode": "content",
            "path": str(project.journal_directory),
        },
    }.items():
        response = agent.send_event("PreToolUse", tool_name=tool, tool_input=tool_input)
        assert (tool, response.action) == (tool, "deny")
        assert "journal's files" in response.reason


@pytest.mark.posix
def test_doctor_reports_location_mode_and_damage(project, agent):
    directory = project.journal_directory
    check = get_journal_check(project)
    assert check["severity"] == "pass"
    assert f" MB in {directory}" in check["message"]

    blob_id = compute_blob_id(b"agent's work\n")
    (directory / "objects" / blob_id[:2] / blob_id[2:]).write_bytes(b"truncated")
    log_path = directory / "log-1.jsonl"
    log_path.write_bytes(b"#" + log_path.read_bytes()[1:])
    directory.chmod(0o755)
    check = get_journal_check(project)
    assert check["severity"] == "warn"
    for fragment in ("0755", "lines in its log: 1", "corrupt for notes.txt"):
        assert fragment in check["message"]
    assert "chmod 700" in check["hint"]


def test_doctor_names_journal_that_fallback_hides(project, agent):
    state_journal = project.journal_directory
    (project.root / ".git/aidokit/journal").mkdir(0o700)
    check = get_journal_check(project)
    assert check["severity"] == "warn"
    assert f"hides the earlier journal in {state_journal.as_posix()}" in check["message"]
