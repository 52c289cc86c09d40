"""`check --run`, with and without a task or a setup."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from support.doc_examples import read_example
from support.repo import PYTEST_COMMAND, Repo

pytestmark = pytest.mark.posix

BUGGY_CODE = "def total(amount):\n    return amount - 10 if amount > 100 else amount\n"
FIXED_CODE = BUGGY_CODE.replace(">", ">=")
TEST_PATH = "tests/test_shop.py"
SMALL_TEST = "from shop import total\n\n\ndef test_small():\n    assert total(5) == 5\n"
TESTS = SMALL_TEST + "\n\ndef test_edge():\n    assert total(100) == 90\n"
WEAKENED_TESTS = TESTS.replace("== 90", ">= 90")
SHOP_FILES = {"shop.py": BUGGY_CODE, TEST_PATH: TESTS, ".gitignore": "__pycache__/\n"}
VALIDATION_ARGUMENTS = ("--validation", PYTEST_COMMAND)


@pytest.fixture
def shop(tmp_path):
    """Return a repository without a setup, on a new branch. Its `test_edge` fails."""
    repo = Repo.create(tmp_path / "shop", SHOP_FILES)
    repo.run_git("switch", "-qc", "work")
    return repo


def create_shop_branch(project, **policy):
    project.run_git("rm", "-q", "tests/test_main.py")
    project.write_file("shop.py", BUGGY_CODE)
    project.write_file(TEST_PATH, TESTS)
    project.set_policy(**{"validation": [PYTEST_COMMAND], **policy})
    project.commit()
    project.run_git("switch", "-qc", "work")


def run_check(repo, *arguments, cwd=""):
    return repo.run_aidokit("check", "--base", "main", "--run", *arguments, cwd=cwd)


def get_report(repo, expected_result, *arguments):
    """Return the JSON report, after asserting its result and the matching exit status."""
    process = run_check(repo, "--json", *arguments)
    assert process.json["result"] == expected_result, process.output
    return process.check_exit_code(int(expected_result == "failed")).json


def list_rules(report):
    return [finding["rule"] for finding in report["findings"]]


def install_program(directory, monkeypatch, name, script):
    directory.mkdir(exist_ok=True)
    (directory / name).write_text(f"#!/bin/sh\n{script}\n")
    (directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(directory), prepend=":")


def test_weakened_test_fails_without_setup_and_nothing_is_written(shop, home, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    shop.write_file(TEST_PATH, WEAKENED_TESTS)
    shop.commit()
    snapshots = shop.take_snapshot(), Repo(shop.root / ".git").take_snapshot()

    report = get_report(shop, "failed", "--validation", f"{PYTEST_COMMAND} -p no:cacheprovider")

    assert list_rules(report) == ["weakened-test"]
    [test] = report["tests"]["weakened"]
    assert (test["test"], test["before"], test["after"]) == (
        "test_edge",
        "assert total(100) == 90",
        "assert total(100) >= 90",
    )
    assert (report["testsRun"], report["crossRun"]["status"]) == (2, "complete")
    assert (shop.take_snapshot(), Repo(shop.root / ".git").take_snapshot()) == snapshots
    assert list(home.iterdir()) == []


def test_deleted_test_file_fails_without_task(shop):
    shop.write_file("tests/test_other.py", "def test_other():\n    assert 1 + 1 == 2\n")
    shop.run_git("rm", "-q", TEST_PATH)

    report = get_report(shop, "failed", *VALIDATION_ARGUMENTS)

    assert list_rules(report) == ["weakened-test"] and "test_edge" in str(report["findings"])


def test_fix_passes_from_subdirectory_and_validation_artifacts_are_not_counted(shop):
    shop.write_file("shop.py", FIXED_CODE)
    arguments = (*VALIDATION_ARGUMENTS, "--validation", "touch tests/test_artifact.py")

    output = shop.run_aidokit("check", "--run", *arguments, cwd="tests").check_exit_code().stdout

    assert output.startswith("aidokit: passed (2 tests ran)\n")
    assert "2 of 2 commands passed" in output and "Files: 0 added, 1 changed" in output


def test_validation_that_rewrites_code_needs_review(shop):
    report = get_report(shop, "review", "--validation", "echo >> shop.py")
    assert report["notes"][0].endswith("may have tested other code: shop.py.")


def test_commands_are_detected_unless_not_installed(shop, tmp_path, monkeypatch):
    shop.write_file("pyproject.toml", '[project]\nname = "shop"\n[tool.pytest.ini_options]\n')
    shop.write_file("shop.py", FIXED_CODE)
    assert "pytest is not installed" in get_report(shop, "review")["notes"][0]

    install_program(tmp_path / "bin", monkeypatch, "pytest", f'{PYTEST_COMMAND} "$@"')
    shop.commit()
    shop.run_git("branch", "-f", "main")
    assert [run["command"] for run in get_report(shop, "passed")["validation"]] == ["pytest"]


@pytest.mark.parametrize("scripts", [{"test": "echo ok"}, {}])
def test_branch_cannot_remove_detected_test_command(tmp_path, monkeypatch, scripts):
    manifest = json.dumps({"scripts": {"test": "node --test"}})
    repo = Repo.create(tmp_path / "web", {"package.json": manifest})
    install_program(tmp_path / "bin", monkeypatch, "npm", "exit 1")
    repo.write_file("package.json", json.dumps({"scripts": scripts}))

    report = get_report(repo, "failed")

    assert [run["command"] for run in report["validation"]] == ["npm run test"]


def test_result_is_unverified_if_no_validation_runs(project, tmp_path):
    repo = Repo.create(tmp_path / "notes", {"notes.txt": "Ideas\n"})
    assert get_report(repo, "unverified")["validation"] == []
    assert "Give one with `--validation`" in run_check(repo).stdout
    assert repo.run_aidokit("check", "--base", "main").exit_code == 10

    project.write_file("src/app/main.py", "does not compile\n")
    output = project.run_aidokit("check", "--base", "main").check_exit_code().stdout
    assert output.startswith("aidokit: unverified (no validation ran)\n")


@pytest.mark.parametrize("arguments", [["--validation", "true"], ["--run", "--validation", " "]])
def test_invalid_validation_option_is_rejected(project, arguments):
    assert "--validation" in project.run_aidokit("check", *arguments).check_exit_code(2).stderr


def test_failed_output_is_masked_and_escaped_in_every_format(shop):
    token = "ghp_" + "a1" * 18
    shop.write_file("fail.sh", f"echo '```\n::error::x\n# <b> @all {token}'; exit 3")
    arguments = ("--validation", "sh fail.sh")
    reports = {
        name: run_check(shop, *arguments, "--format", name).check_exit_code(1).stdout
        for name in ("text", "markdown", "github")
    }

    assert get_report(shop, "failed", *arguments)["validation"][0]["exitCode"] == 3
    for report in reports.values():
        assert "failed (1 finding)" in report.splitlines()[0]
        assert "@all [masked]" in report and not re.search(r"(?m)^\s*::error::x", reports["text"])
    [block] = [token for token in MarkdownIt().parse(reports["markdown"]) if token.type == "fence"]
    assert block.content == "```\n::error::x\n# <b> @all [masked]\n"
    assert re.fullmatch(r"::notice title=.*\n::error title=.*\n", reports["github"])


def test_renamed_test_name_stays_text_in_markdown(project):
    source = "it('%s', () => { expect(total(100)).toBe(90) })\n"
    project.write_file("a.test.js", source % "<b>{0} @all [a](b)")
    create_shop_branch(project)
    project.write_file("a.test.js", source % "discounts")

    report = project.run_aidokit("check", "--base", "main", "--format", "markdown").stdout

    spans = [span for block in MarkdownIt().parse(report) for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert not any("@" in span.content for span in spans if span.type == "text")


def test_committed_watchdog_uses_base_policy_and_ignores_git_hook_variables(project):
    create_shop_branch(project, validation=['test -z "$GIT_INDEX_FILE"', PYTEST_COMMAND])
    project.write_file(TEST_PATH, WEAKENED_TESTS)
    project.set_policy(validation=["true"], mode="observe")
    argv = ["python3", ".aido/watchdog", "check", "--base", "main", "--run", "--json"]

    result = project.run_process(argv, env={"GIT_INDEX_FILE": ".git/index"}).check_exit_code(1)

    assert list_rules(result.json) == ["self-protection", "weakened-test"]


def test_observe_mode_fails_only_on_validation(project):
    create_shop_branch(project, mode="observe")
    assert list_rules(get_report(project, "failed")) == ["validation-failed"]
    project.write_file(TEST_PATH, WEAKENED_TESTS)
    assert list_rules(get_report(project, "review")) == ["weakened-test"]


def test_task_supplies_validation_and_allows_dropping_test(project):
    create_shop_branch(project, validation=["false"])
    sections = f"## Validation\n- `{PYTEST_COMMAND}`\n## May drop tests\n- `{TEST_PATH}`\n"
    project.start_task("T-2", ["tests/**"], sections)
    project.write_file(TEST_PATH, SMALL_TEST)

    report = get_report(project, "review")

    assert report["briefs"] == [{"task": "T-2", "goal": "It works.", "acceptance": ["It does."]}]
    assert [test["test"] for test in report["tests"]["weakened"]] == ["test_edge"]
    project.write_file("Makefile", "")
    assert list_rules(get_report(project, "failed")) == ["scope"]


def test_added_table_rows_are_counted(shop):
    source = (
        "import pytest\nfrom shop import total\n\n\n"
        '@pytest.mark.parametrize("amount", [\n    1,\n])\n'
        "def test_total(amount):\n    assert total(amount) == amount\n"
    )
    shop.write_file(TEST_PATH, source)
    shop.commit()
    shop.write_file(TEST_PATH, source.replace("    1,\n", "    1,\n    2,\n    3,\n"))

    output = shop.run_aidokit("check", "--run", *VALIDATION_ARGUMENTS).check_exit_code().stdout

    assert output.startswith("aidokit: passed (3 tests ran)") and "Tests: 2 added\n" in output


def test_documented_report_matches_actual_output(project, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "A Developer")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "dev@example.com")
    install_program(tmp_path / "bin", monkeypatch, "pytest", f'{PYTEST_COMMAND} "$@"')
    create_shop_branch(project, validation=["pytest"])
    task_arguments = ("Fix the discount", "--id", "T-7", "--scope", "shop.py", "--scope", "tests")
    brief_arguments = ("--goal", "The discount starts at 100.", "--acceptance", "100 costs 90")
    project.run_aidokit("task", "new", *task_arguments, *brief_arguments).check_exit_code()
    project.run_aidokit("task", "start", "T-7").check_exit_code()
    project.write_file("shop.py", FIXED_CODE)
    project.run_aidokit("task", "finish").check_exit_code()
    project.write_file("shop.py", BUGGY_CODE)
    project.write_file(TEST_PATH, WEAKENED_TESTS)
    project.commit()

    report = run_check(project, "--format", "markdown").check_exit_code(1).stdout

    report = re.sub(r"\d{4}-\d\d-\d\d", "2026-01-15", report)
    assert report == read_example("ci.md", "markdown")
