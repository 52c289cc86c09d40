"""The output of `log`, `diff`, `show` and the receipt, and an agent's access to these commands."""

import base64

import pytest

from aidokit_watchdog.journal import log_file
from aidokit_watchdog.journal.access import get_journal
from aidokit_watchdog.journal.models import JournalEntry
from aidokit_watchdog.service import build_review_patch
from aidokit_watchdog.state.discovery import find_workspace
from aidokit_watchdog.state.transaction import WorkspaceLock
from support.agent import InProcessAgent

MAIN_PATH = "src/app/main.py"
WATCHDOG_COMMAND = "python3 .aido/watchdog"
SECRET_VALUE = "swordfish"


def run_json(repo, *arguments):
    return repo.run_aidokit(arguments[0], "--json", *arguments[1:]).check_exit_code().json


def show_version(repo, path, revision):
    return repo.run_aidokit("show", path, "--at", revision).check_exit_code().stdout


def append_entry(repo, entry):
    with WorkspaceLock(find_workspace(str(repo.root))) as transaction:
        get_journal(transaction).append_entry(entry)


@pytest.fixture
def two_turns(project):
    """A project with two turns, and an edit by the user between them."""
    agent = InProcessAgent(project)
    agent.send_prompt("First")
    agent.write_file(MAIN_PATH, "first\nturn\n")
    agent.write_file("docs/new.md", "new\n")
    project.write_file(MAIN_PATH, "user\n")
    agent.send_prompt("Second")
    agent.run_script(f"echo second > {MAIN_PATH}")
    agent.end_turn()
    return project


def test_show_reaches_each_version_that_log_lists(two_turns):
    two_turns.write_file(MAIN_PATH, "unrecorded\n")
    versions = run_json(two_turns, "log", MAIN_PATH)["versions"]
    assert [
        (version["attribution"], show_version(two_turns, MAIN_PATH, version["checkpoint"]))
        for version in versions
    ] == [
        ("external", "unrecorded\n"),
        ("concurrent", "second\n"),
        ("external", "user\n"),
        ("declared", "first\nturn\n"),
        (None, "retries = 3\n"),
    ]
    assert versions[0]["checkpoint"] == "now"
    assert show_version(two_turns, MAIN_PATH, "1") == "retries = 3\n"
    assert show_version(two_turns, MAIN_PATH, "2") == "user\n"
    assert two_turns.run_aidokit("show", "main.py", cwd="src/app").stdout == "second\n"
    assert f"  {versions[-1]['checkpoint']} " in two_turns.run_aidokit("log", "src").stdout


def test_id_of_unchanged_file_stays_valid_after_change(two_turns):
    (version,) = run_json(two_turns, "log", "Makefile")["versions"]
    assert show_version(two_turns, "Makefile", version["checkpoint"]) == "all:\n"
    InProcessAgent(two_turns).write_file("Makefile")
    assert show_version(two_turns, "Makefile", version["checkpoint"]) == "all:\n"


def test_show_prints_exact_bytes(project):
    content = b"\x00\xff\r\n\x1b[0m"
    (project.root / "data.bin").write_bytes(content)
    InProcessAgent(project).run_script("rm data.bin")
    project.run_shell(f"{WATCHDOG_COMMAND} show data.bin --at 1 > copy.bin").check_exit_code()
    assert (project.root / "copy.bin").read_bytes() == content
    assert base64.b64decode(run_json(project, "show", "data.bin")["contentBase64"]) == content


def test_invalid_arguments_are_named_in_error(two_turns):
    for arguments, expected_text in {
        "show missing.py": "no recorded change of missing.py",
        "show src": "src is a directory",
        "show docs/new.md --at 1": "docs/new.md did not exist",
        "show docs/new.md --at 9": "no turn 9",
        "show docs/new.md --at c999": "checkpoint c999 does not exist",
        "show docs/new.md --at HEAD": "neither a checkpoint id nor a turn number",
        "log --since soon": "--since cannot be 'soon'",
        "diff 9": "no turn 9",
        "diff abc": "no turn or file 'abc'",
    }.items():
        result = two_turns.run_aidokit(*arguments.split())
        assert result.exit_code and expected_text in result.stderr, arguments


def test_log_reports_session_branch_line_counts_and_attribution(two_turns):
    second_turn, first_turn = run_json(two_turns, "log")["turns"]
    assert first_turn["branch"] == two_turns.run_git("branch", "--show-current").strip()
    assert (first_turn["session"], first_turn["linesAdded"]) == ("one", 3)
    assert [
        (file["path"], file["attribution"], file["linesAdded"], file["linesRemoved"])
        for file in first_turn["files"] + second_turn["files"]
    ] == [
        ("docs/new.md", "declared", 1, 0),
        (MAIN_PATH, "declared", 2, 1),
        (MAIN_PATH, "concurrent", 1, 1),
    ]


def test_log_filters_turns(two_turns):
    for arguments, expected_turns in {
        "docs": [1],
        ".": [2, 1],
        "--since 2": [2],
        "--since 1h": [2, 1],
        "--since yesterday": [2, 1],
        "--since 2999-01-01": [],
        "--limit 1": [2],
    }.items():
        turns = run_json(two_turns, "log", *arguments.split())["turns"]
        assert [turn["turn"] for turn in turns] == expected_turns, arguments


def test_log_all_lists_changes_outside_turns(two_turns):
    two_turns.run_aidokit("undo", "--yes").check_exit_code()
    changes = run_json(two_turns, "log", "--all", "src")["changes"]
    assert [(change["attribution"], change["files"]) for change in changes] == [
        (attribution, [{"path": MAIN_PATH, "change": "changed"}])
        for attribution in ("undo", "external")
    ]
    assert "Changed outside any tool call" in two_turns.run_aidokit("log", "--all").stdout


def test_diff_selects_paths_in_both_front_ends(two_turns):
    output = two_turns.run_shell(f"{WATCHDOG_COMMAND} diff 1 --stat -- docs").output
    assert "docs/new.md | 1 +" in output and MAIN_PATH not in output
    diff = run_json(two_turns, "diff", "--", "docs")
    assert diff["turn"] == 1 and "+new" in diff["patch"] and MAIN_PATH not in diff["patch"]


def test_diff_shows_secrets_files_by_name_only(project):
    project.write_file("secrets.yml", "token: old\n")
    project.commit()
    project.write_file(".env", f"TOKEN={SECRET_VALUE}\n")
    InProcessAgent(project).run_script(
        f"echo 'token: {SECRET_VALUE}' > secrets.yml; mv .env settings.txt; echo more >> Makefile\n"
        f"echo 'PRIVATE KEY {SECRET_VALUE}' > server.pem"
    )
    for arguments in ("", "--json", "settings.txt"):
        output = project.run_shell(f"{WATCHDOG_COMMAND} diff {arguments}").check_exit_code().output
        assert SECRET_VALUE not in output and "settings.txt" in output
    diff = run_json(project, "diff")
    assert "+more" in diff["patch"] and len(diff["files"]) == 5


def test_recent_turn_queries_read_only_tail_of_log(project, monkeypatch):
    agent, entry_count = InProcessAgent(project), 1000
    with WorkspaceLock(find_workspace(str(project.root))) as transaction:
        for _ in range(entry_count):
            get_journal(transaction).append_entry(JournalEntry("accept"))
    for number in range(2):
        agent.send_prompt()
        agent.write_file(MAIN_PATH, f"{number}\n")
    read_numbers, iterate_entries = [], log_file.iterate_entries

    def record_entries(*arguments):
        for entry in iterate_entries(*arguments):
            read_numbers.append(entry.number)
            yield entry

    monkeypatch.setattr(log_file, "iterate_entries", record_entries)
    for arguments in ("log --limit 1", "diff", "diff 1", "status"):
        run_json(project, *arguments.split())
    assert min(read_numbers) > entry_count - 100


def test_agent_cannot_run_user_commands_or_show_secrets(project):
    agent = InProcessAgent(project)
    project.write_file(".env", f"TOKEN={SECRET_VALUE}\n")
    expected_actions = {
        "restore Makefile": "deny",
        "purge": "deny",
        "purge --yes -- .env --dry-run": "deny",
        "undo --turn 1 --yes": "deny",
        "restore Makefile --dry-run": "allow",
        "show .env --at 1": "ask",
        "show --at=c3 .en*": "ask",
        "show deleted/.env": "ask",
        "show Makefile --at 1": "allow",
        "log .env": "allow",
    }
    for program in ("aidokit", "uvx aidokit", "python -m aidokit", WATCHDOG_COMMAND):
        agent.send_prompt()
        actions = {a: agent.check_command(f"{program} {a}").action for a in expected_actions}
        assert actions == expected_actions, program


def test_agent_cannot_widen_requested_undo(task):
    agent = InProcessAgent(task)
    agent.run_script("echo x >> Makefile")
    assert agent.check_command("aidokit undo --yes Makefile").action == "ask"
    for option in ("--force", "--f", "--turn=1", "--session=one", "--si=1"):
        assert agent.check_command(f"aidokit undo --yes {option} Makefile").action == "deny"


def test_receipts_of_interleaved_sessions_name_their_own_turns(project):
    first_agent, second_agent = InProcessAgent(project), InProcessAgent(project, session="two")
    first_agent.write_file("first.txt")
    second_agent.write_file("second.txt")
    assert "undo --turn 1` reverts" in first_agent.end_turn().notice
    assert "undo --turn 2` reverts" in second_agent.end_turn().notice


def test_receipt_reports_deletion_and_declared_write_of_interrupted_calls(project):
    agent = InProcessAgent(project)
    project.write_file("notes.txt", "mine\n")
    agent.begin_call("Bash", command="sh build/unknown.sh")
    agent.begin_call("Write", file_path=str(project.root / "new.txt"), content="new\n")
    agent.send_event("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
    (project.root / "notes.txt").unlink()
    project.write_file("new.txt", "new\n")
    project.write_file("Makefile", "by the user\n")
    receipt = agent.end_turn().notice
    assert "1 file changed: new.txt." in receipt and "notes.txt (deleted)" in receipt
    assert "Makefile" not in receipt and "undo --turn 1" in receipt


def test_receipt_omits_side_effects_of_check_and_qualifies_other_changes(project):
    agent = InProcessAgent(project)
    end_call = agent.begin_call("Bash", command="pytest")
    for path in ("test.log", "test.sqlite3", "test.sqlite3-wal"):
        project.write_file(path, "rows\n")
    end_call()
    assert agent.end_turn().notice == ""

    end_call = agent.begin_call("Bash", command="pytest")
    project.write_file("Makefile", "by the user\n")
    end_call()
    assert agent.end_turn().notice.endswith("perhaps not by the agent: Makefile.")


def test_receipt_and_log_report_notice(project):
    agent = InProcessAgent(project)
    agent.run_command("python3 check.py")
    append_entry(project, JournalEntry("notice", "No copy of video.mp4 was kept."))
    assert agent.end_turn().notice == "aidokit watchdog: No copy of video.mp4 was kept."
    assert "No copy of video.mp4 was kept." in project.run_aidokit("log").stdout


def test_committed_watchdog_runs_undo_options_and_restore(two_turns):
    two_turns.run_shell(f"{WATCHDOG_COMMAND} undo --turn 1 --force --yes").check_exit_code()
    assert two_turns.read_file(MAIN_PATH) == "retries = 3\n"
    command = f"{WATCHDOG_COMMAND} restore docs --at 2 {MAIN_PATH} --yes"
    two_turns.run_shell(command).check_exit_code()
    assert two_turns.read_file(MAIN_PATH) + two_turns.read_file("docs/new.md") == "user\nnew\n"
    assert two_turns.run_aidokit("restore").exit_code == 2


def test_ignored_and_outside_files_appear_by_name_only(project, home):
    project.write_file(".gitignore", "build/\nlocal.conf\ndata/\n")
    for path in ("local.conf", "data/notes.txt"):
        project.write_file(path, f"{SECRET_VALUE}\n")
    agent, outside_path = InProcessAgent(project), home / "todo.txt"
    agent.run_script("echo more >> local.conf; rm data/notes.txt")
    agent.write_file(outside_path, f"{SECRET_VALUE} too\n", approve=True)

    receipt = agent.end_turn().notice
    assert "data/notes.txt (deleted)" in receipt and "undo --turn 1" in receipt
    for arguments in ("diff", "diff --json", "log --all --json", "status --json"):
        output = project.run_shell(f"{WATCHDOG_COMMAND} {arguments}").check_exit_code().output
        assert "local.conf" in output and "todo.txt" in output and SECRET_VALUE not in output
    assert show_version(project, "data/notes.txt", "1") == f"{SECRET_VALUE}\n"
    assert show_version(project, outside_path, "now") == f"{SECRET_VALUE} too\n"


def test_review_omits_file_that_became_ignored(project):
    agent = InProcessAgent(project)
    agent.run_script("echo empty > local.conf")
    agent.run_script("echo local.conf >> .gitignore")
    project.write_file("local.conf", f"{SECRET_VALUE}\n")
    patch, omitted_paths = build_review_patch(find_workspace(str(project.root)), 0)
    assert SECRET_VALUE not in patch and omitted_paths == ["local.conf"]


def test_receipt_offers_restore_for_modified_database(project):
    project.write_file("app.db", "rows\n")
    agent = InProcessAgent(project)
    agent.run_script("echo none > app.db")
    assert agent.end_turn().notice.endswith("restore PATH --at 1` restores a database.")


def test_queries_report_purged_content(project):
    InProcessAgent(project).write_file("token.txt", f"{SECRET_VALUE}\n")
    (project.root / "token.txt").unlink()
    project.run_aidokit("purge", "token.txt", "--yes").check_exit_code()
    assert "purged" in project.run_aidokit("show", "token.txt").stderr
    versions = run_json(project, "log", "token.txt")["versions"]
    assert [version["stored"] for version in versions if version["exists"]] == [False]
    assert SECRET_VALUE not in run_json(project, "diff", "1")["patch"]
