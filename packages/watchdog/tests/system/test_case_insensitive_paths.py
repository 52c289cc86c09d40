"""Test the rules and the journal with case-insensitive paths.

Use the real file system if it is case-insensitive (Windows, macOS), and a simulation otherwise.
"""

import os

import pytest

from aidokit_watchdog.evidence import fingerprint
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import Workspace
from support.agent import InProcessAgent
from support.case_insensitive import is_case_insensitive, simulate_case_insensitivity

NFC_NAME, NFD_NAME = "cl\u00e9s", "cle\u0301s"


@pytest.fixture
def ignorecase_repo(project, home, tmp_path, monkeypatch):
    """Return `project` with `core.ignorecase` set, on a case-insensitive file system."""
    project.run_git("config", "core.ignorecase", "true")
    if not is_case_insensitive(tmp_path):
        simulate_case_insensitivity(monkeypatch, os.path.commonpath([home, tmp_path]))
    return project


def rename_during_call(agent, old_path, new_path):
    """Rename `old_path` to `new_path` during a tool call of `agent`.

    Use an intermediate name, because some file systems treat a case-only rename as a no-op.
    """
    finish_call = agent.begin_call("Bash", command="./rename")
    os.rename(agent.repo.root / old_path, agent.repo.root / "between")
    os.rename(agent.repo.root / "between", agent.repo.root / new_path)
    return finish_call()


def compute_fingerprint(repo):
    return fingerprint.compute_code_fingerprint(Snapshot(Workspace(str(repo.root))))


def run_undo(repo, *arguments):
    return repo.run_aidokit("undo", "--yes", *arguments)


def test_rules_match_paths_case_insensitively(ignorecase_repo, home):
    ignorecase_repo.set_policy(paths={"protected": ["secrets/**", f"{NFC_NAME}/**"]})
    ignorecase_repo.commit()
    ignorecase_repo.start_task("T-2", ["src/app/**", "DOCS/*.MD", "package.json"])
    ignorecase_repo.write_file("src/app/util.py", "a day's work\n")
    agent = InProcessAgent(ignorecase_repo)

    for command in ("rm -rf SRC", "rm readme.md", "find SRC -name pay.py -delete"):
        assert "deletes tracked files" in agent.check_command(command).reason, command
    assert "README.md" in agent.check_command("rm readme.md").reason
    assert agent.check_command("Git reset --hard").is_refused
    for path in ("Secrets/key.txt", f"{NFD_NAME}/key.txt", f"{NFC_NAME.upper()}/key.txt"):
        assert "policy protects" in agent.check_write(path).reason, path
    assert "version" in agent.check_write("Package.json", '{"version": "2.0.0"}').reason
    assert "disable the watchdog" in agent.check_write(home / ".Claude/Settings.json").reason
    uppercase_path = f"{ignorecase_repo.root}/.AIDO/x".replace("my", "MY")
    assert "read-only for agents" in agent.check_write(uppercase_path).reason
    for path in ("src/App/main.py", "SRC/APP/new.py", "docs/guide.md"):
        assert not agent.check_write(path).is_refused, path
    assert "src/billing/pay.py" in agent.check_write("SRC/Billing/Pay.py").reason


def test_case_variants_are_distinct_on_case_sensitive_file_system(task, tmp_path):
    if is_case_insensitive(tmp_path):
        pytest.skip("requires a case-sensitive file system")
    agent = InProcessAgent(task)
    assert agent.check_write("src/App/main.py").is_refused
    assert not agent.check_command("rm -f readme.md").is_refused
    agent.write_file("src/app/Main.py", "another\n")
    run_undo(task).check_exit_code()
    assert sorted(os.listdir(task.root / "src/app")) == ["main.py", "util.py"]


def test_file_with_different_case_in_git_index_is_tracked(ignorecase_repo):
    ignorecase_repo.start_task("T-2", ["src/app/**"])
    agent = InProcessAgent(ignorecase_repo)
    os.rename(ignorecase_repo.root / "Makefile", ignorecase_repo.root / "between")
    os.rename(ignorecase_repo.root / "between", ignorecase_repo.root / "makefile")
    assert "deletes tracked files" in agent.check_command("rm makefile").reason


@pytest.mark.parametrize("is_existing_file", [True, False])
def test_edits_to_case_variants_are_recorded_as_one_file(ignorecase_repo, is_existing_file):
    if is_existing_file:
        ignorecase_repo.write_file("src/button.tsx", "mine\n")
    original_files, agent = ignorecase_repo.read_work_tree(), InProcessAgent(ignorecase_repo)
    agent.write_file("src/button.tsx", "one\n")
    agent.write_file("SRC/Button.tsx", "two\n")

    plan = run_undo(ignorecase_repo, "--json").check_exit_code().json

    assert plan["restore"] + plan["remove"] == ["src/button.tsx"]
    assert ignorecase_repo.read_work_tree() == original_files


@pytest.mark.parametrize(
    ("old_path", "new_path"), [("src/app/main.py", "src/app/Main.py"), ("src/app", "src/App")]
)
def test_undo_reverts_case_only_rename(ignorecase_repo, old_path, new_path):
    ignorecase_repo.write_file("src/app/run.log", "ignored\n")
    original_files, agent = ignorecase_repo.read_work_tree(), InProcessAgent(ignorecase_repo)
    rename_during_call(agent, old_path, new_path)
    agent.write_file(new_path.removesuffix("/Main.py") + "/main.py", "edited\n")
    agent.begin_call("Bash", command="./look")()
    renamed_files = ignorecase_repo.read_work_tree()
    assert renamed_files.keys() != original_files.keys()

    run_undo(ignorecase_repo).check_exit_code()
    assert ignorecase_repo.read_work_tree() == original_files
    ignorecase_repo.run_aidokit("redo", "--yes").check_exit_code()
    assert ignorecase_repo.read_work_tree() == renamed_files


def test_undo_reverts_write_that_changes_filename_case(ignorecase_repo):
    original_files, agent = ignorecase_repo.read_work_tree(), InProcessAgent(ignorecase_repo)
    finish_call = agent.begin_call(
        "Write", file_path=f"{ignorecase_repo.root}/readme.md", content="new\n"
    )
    os.remove(ignorecase_repo.root / "README.md")
    ignorecase_repo.write_file("readme.md", "new\n")
    finish_call()
    run_undo(ignorecase_repo).check_exit_code()
    assert ignorecase_repo.read_work_tree() == original_files


def test_fingerprint_is_unchanged_by_committing_case_only_rename(ignorecase_repo):
    ignorecase_repo.run_git("mv", "src/app/util.py", "between")
    ignorecase_repo.run_git("mv", "between", "src/app/Util.py")
    original_fingerprint = compute_fingerprint(ignorecase_repo)
    ignorecase_repo.commit()
    assert compute_fingerprint(ignorecase_repo) == original_fingerprint


def test_merged_change_in_case_variant_directory_is_not_attributed_to_agent(ignorecase_repo):
    ignorecase_repo.run_git("switch", "-qc", "theirs")
    ignorecase_repo.write_file("docs/guide.md", "theirs\n")
    ignorecase_repo.commit()
    ignorecase_repo.run_git("switch", "-q", "main")
    os.rename(ignorecase_repo.root / "docs", ignorecase_repo.root / "between")
    os.rename(ignorecase_repo.root / "between", ignorecase_repo.root / "Docs")

    finish_call = InProcessAgent(ignorecase_repo).begin_call("Bash", command="git merge theirs")
    ignorecase_repo.write_file("docs/guide.md", "theirs\n")
    ignorecase_repo.run_git("read-tree", "theirs")
    ignorecase_repo.run_git("update-ref", "-m", "merge theirs: Fast-forward", "HEAD", "theirs")
    # The case-insensitivity simulation does not apply to git subprocesses.
    ignorecase_repo.run_git("update-index", "--assume-unchanged", "docs/guide.md")
    finish_call()

    assert "Nothing to revert" in run_undo(ignorecase_repo).stdout


def test_undo_does_not_overwrite_newer_case_variant(ignorecase_repo):
    finish_call = InProcessAgent(ignorecase_repo).begin_call("Bash", command="./tidy")
    os.remove(ignorecase_repo.root / "docs/guide.md")
    finish_call()
    ignorecase_repo.write_file("docs/Guide.md", "mine\n")

    assert "would replace 'docs/Guide.md'" in run_undo(ignorecase_repo).stderr
    assert ignorecase_repo.read_file("docs/Guide.md") == "mine\n"


def test_journal_excludes_case_variant_of_ignored_path(ignorecase_repo):
    finish_call = InProcessAgent(ignorecase_repo).begin_call("Bash", command="./make")
    ignorecase_repo.write_file("Dist/out.js", "built\n")
    ignorecase_repo.write_file("new.txt", "kept\n")
    finish_call()
    assert run_undo(ignorecase_repo, "--json").check_exit_code().json["remove"] == ["new.txt"]


def test_fingerprint_includes_source_file_with_documentation_name(ignorecase_repo):
    original_fingerprint = compute_fingerprint(ignorecase_repo)
    ignorecase_repo.write_file("src/app/changelog.py", "x = 1\n")
    assert compute_fingerprint(ignorecase_repo) != original_fingerprint
