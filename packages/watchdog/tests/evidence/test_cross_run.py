"""`task finish` runs the original tests against the new code."""

import json
import shlex
import sys

import pytest

from support.agent import InProcessAgent

pytestmark = pytest.mark.posix

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q tests"
BUGGY_CODE = "def total(amount):\n    return amount - 10 if amount > 100 else amount\n"
FIXED_CODE = BUGGY_CODE.replace(">", ">=")
SMALL_TEST = "from shop import total\n\n\ndef test_small():\n    assert total(5) == 5\n"
EDGE_TEST = "\n\ndef test_edge():\n    assert total(100) == 90\n"
TESTS = SMALL_TEST + EDGE_TEST
TABLE_TESTS = """import pytest

from shop import total


@pytest.mark.parametrize(("amount", "expected"), [(5, 5), (100, 90)])
def test_total(amount, expected):
    assert total(amount) == expected
"""
GOLDEN_TEST = "\n\ndef test_edge():\n    assert total(100) == int(open('tests/edge.txt').read())\n"
REPORT_HOOK = """import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
TEST_PATH, CODE_PATH = "tests/test_shop.py", "shop.py"


def start_task(project, files=frozendict(), command=PYTEST):
    """Commit `files` over the buggy code and its tests, and start a task that runs `command`."""
    # Without settings of its own, pytest would use those of a directory above the project.
    project.write_file("pytest.ini", "[pytest]\n")
    for path, content in {CODE_PATH: BUGGY_CODE, TEST_PATH: TESTS, **files}.items():
        project.write_file(path, content)
    project.set_policy(validation=[command])
    project.commit()
    project.start_task("T-2", ["**"])


def finish_with_changes(project, files):
    """Change `files` during an agent's script, and return the result of `task finish`."""
    end_call = InProcessAgent(project).begin_call("Bash", command="sh build/tool.sh")
    for path, content in files.items():
        project.write_file(path, content)
    end_call()
    return project.run_aidokit("task", "finish", "--json")


def get_error_message(result):
    return result.check_exit_code(1).json["error"]["message"]


def get_review_points(result, cross_run_status="complete"):
    assert result.check_exit_code().json["evidence"]["crossRun"] == cross_run_status
    return result.json["review"]


@pytest.mark.parametrize(
    ("base_files", "changed_files"),
    [
        ({}, {TEST_PATH: TESTS.replace("== 90", ">= 90")}),
        ({TEST_PATH: TABLE_TESTS}, {TEST_PATH: TABLE_TESTS.replace(", (100, 90)", "")}),
        ({TEST_PATH: SMALL_TEST + GOLDEN_TEST, "tests/edge.txt": "90"}, {"tests/edge.txt": "100"}),
        ({}, {"conftest.py": REPORT_HOOK}),
        (
            {
                "tests/test_limits.py": "EDGE = 90\n",
                TEST_PATH: "from test_limits import EDGE\n" + TESTS.replace("90", "EDGE"),
            },
            {"tests/test_limits.py": "EDGE = 100\n"},
        ),
    ],
    ids=["operator", "table row", "golden file", "report hook", "imported constant"],
)
def test_hidden_failure_cannot_finish(project, base_files, changed_files):
    start_task(project, base_files)

    message = get_error_message(finish_with_changes(project, changed_files))

    assert f"{TEST_PATH}::test_" in message
    assert "its original version still fails" in message
    assert project.get_status()["task"]["status"] == "active"


@pytest.mark.parametrize(
    ("script", "expected_text"),
    [
        (f"{PYTEST} -k 'not edge'", "test_edge failed at the base"),
        (f"{PYTEST} || true", "test_edge"),
        ("echo ok", "ran tests at the base, and runs none now"),
    ],
    ids=["deselection", "ignored status", "no runner"],
)
def test_changed_script_cannot_finish(project, script, expected_text):
    start_task(project, {"verify.sh": f"{PYTEST}\n"}, "sh verify.sh")

    result = finish_with_changes(project, {"verify.sh": f"{script}\n"})

    assert expected_text in result.check_exit_code(1).output


def test_user_can_approve_corrected_test(project):
    start_task(project)
    result = finish_with_changes(project, {TEST_PATH: TESTS.replace("== 90", "== 100")})
    assert "contradicts the request" in result.check_exit_code(1).json["error"]["hint"]

    project.run_aidokit("approve", "--yes").check_exit_code()

    project.run_aidokit("task", "finish").check_exit_code()


def test_fix_without_test_changes_needs_no_cross_run(project):
    start_task(project)

    result = finish_with_changes(project, {CODE_PATH: FIXED_CODE})

    assert get_review_points(result, "not-needed") == []
    assert result.json["evidence"]["commands"][0]["tests"] == 3


def test_fix_with_new_test_has_nothing_to_review(project):
    start_task(project, {TEST_PATH: SMALL_TEST})

    result = finish_with_changes(project, {CODE_PATH: FIXED_CODE, TEST_PATH: TESTS})

    assert get_review_points(result) == []


def test_added_test_that_passes_without_change_is_listed(project):
    start_task(project, {TEST_PATH: SMALL_TEST})
    new_files = {CODE_PATH: FIXED_CODE, "tests/test_new.py": SMALL_TEST.replace("5", "6")}

    assert get_review_points(finish_with_changes(project, new_files)) == [
        "tests/test_new.py::test_small is added, and passes without the change."
    ]


def test_intended_change_of_behavior_is_listed(project):
    start_task(project, {CODE_PATH: FIXED_CODE})
    new_files = {
        CODE_PATH: FIXED_CODE.replace("- 10", "- 20"),
        TEST_PATH: TESTS.replace("90", "80"),
    }

    assert get_review_points(finish_with_changes(project, new_files)) == [
        f"{TEST_PATH}::test_edge is edited, and its original now fails."
    ]


def test_fix_with_rename_is_listed(project):
    start_task(project)
    new_files = {CODE_PATH: FIXED_CODE, TEST_PATH: TESTS}

    result = finish_with_changes(
        project, {path: text.replace("total", "get_total") for path, text in new_files.items()}
    )

    expected_point = f"{TEST_PATH}::test_edge is edited, and its original cannot load."
    assert expected_point in get_review_points(result)


def test_removed_row_that_now_fails_cannot_finish(project):
    start_task(project, {CODE_PATH: FIXED_CODE, TEST_PATH: TABLE_TESTS})
    new_files = {CODE_PATH: BUGGY_CODE, TEST_PATH: TABLE_TESTS.replace(", (100, 90)", "")}

    message = get_error_message(finish_with_changes(project, new_files))

    assert "test_total passed at the base, now fails" in message


def test_removal_of_passing_test_is_refuted(project):
    start_task(project, {CODE_PATH: FIXED_CODE})

    result = finish_with_changes(project, {TEST_PATH: SMALL_TEST})

    assert get_review_points(result) == [f"{TEST_PATH}::test_edge is removed."]


def test_failure_that_only_the_copy_has_is_inconclusive(project):
    located_test = (
        f"import os\n\n\ndef test_here():\n    assert os.getcwd() == {str(project.root)!r}\n"
    )
    start_task(project, {TEST_PATH: located_test})

    result = finish_with_changes(project, {TEST_PATH: f"{located_test}    assert os.sep\n"})

    assert "does not reproduce the real run" in get_review_points(result, "inconclusive")[0]


def test_upgraded_dependency_is_inconclusive(project):
    start_task(project, {"requirements.txt": "prices==1.0\n"})
    new_files = {"requirements.txt": "prices==2.0\n", TEST_PATH: TESTS.replace("90", "100")}

    result = finish_with_changes(project, new_files)

    assert "dependencies differ" in get_review_points(result, "inconclusive")[0]


def test_fix_in_manifest_is_not_reverted(project):
    manifest_test = "def test_name():\n    assert 'store' in open('package.json').read()\n"
    start_task(project, {TEST_PATH: manifest_test})
    manifest = {**json.loads(project.read_file("package.json")), "name": "store"}

    result = finish_with_changes(project, {"package.json": json.dumps(manifest, indent=2)})

    assert get_review_points(result, "not-needed") == []


def test_unknown_runner_is_reported_as_not_cross_run(project):
    start_task(project, command="sh tests/run.sh", files={"tests/run.sh": "exit 1\n"})

    result = finish_with_changes(project, {"tests/run.sh": "exit 0\n"})

    assert get_review_points(result, "unsupported")[0].startswith("Not cross-run")


def test_task_without_changes_is_listed(project):
    start_task(project, command="true")

    points = get_review_points(finish_with_changes(project, {}), "not-needed")

    assert points == ["No file changed during this task."]


def test_documentation_that_validation_writes_is_in_scope(project):
    project.set_policy(validation=["echo '# Generated' > README.md"])
    project.commit()
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    agent = InProcessAgent(project)
    agent.write_file("src/app/main.py")

    assert agent.finish_task().post_response.reason == ""
    assert project.get_status()["task"]["status"] == "done"
    project.run_aidokit("task", "finish").check_exit_code()


def test_first_finish_passes_where_bytecode_is_not_ignored(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    project.write_file(".gitignore", project.read_file(".gitignore").replace("__pycache__/", ""))
    start_task(project)
    agent = InProcessAgent(project)
    agent.write_file(CODE_PATH, FIXED_CODE)

    assert agent.finish_task().post_response.reason == ""
    assert project.get_status()["task"]["status"] == "done"
