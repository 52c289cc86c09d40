"""pytest and unittest report each test, and the request for the report changes nothing else."""

import re
import subprocess
import tempfile

import pytest

from aidokit_watchdog.evidence.validation import find_bash
from support.runner_project import RunnerProject, get_statuses

pytestmark = pytest.mark.posix

PYTEST_MODULE = """
import pytest

@pytest.fixture
def broken():
    raise OSError("no database")

class TestCart:
    @pytest.mark.parametrize("price", [1, __file__])
    def test_price(self, price):
        assert price == 1

def test_error(broken): pass
def test_skip(): pytest.skip()
@pytest.mark.xfail
def test_xfail(): assert False
def test_subtests(subtests):
    for index in range(2):
        with subtests.test(index=index):
            assert index
"""
PYTEST_STATUSES = {
    "tests/test_a.py::TestCart::test_price[1]": "passed",
    "tests/test_a.py::TestCart::test_price[tests/test_a.py]": "failed",
    "tests/test_a.py::test_error": "failed",
    "tests/test_a.py::test_skip": "skipped",
    "tests/test_a.py::test_xfail": "skipped",
    "tests/test_a.py::test_subtests": "failed",
}
UNITTEST_MODULE = """
import unittest

class A(unittest.TestCase):
    def test_fail(self): self.assertEqual(1, 2)
    def test_pass(self): pass
    def test_skip(self): self.skipTest("no")
    def test_subtests(self):
        for index in range(2):
            with self.subTest(index):
                self.assertTrue(index)
    @unittest.expectedFailure
    def test_xfail(self): self.fail()

class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_setup(self): pass
"""
CASE_TEMPLATE = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): {}\n"
PASSING_MODULE, FAILING_MODULE = CASE_TEMPLATE.format("pass"), CASE_TEMPLATE.format("self.fail()")
each_runner = pytest.mark.parametrize("runner", ["pytest", "python -m unittest"])


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "temporary files").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary files"))
    return RunnerProject(tmp_path)


@pytest.mark.parametrize("options", ["-p no:junitxml", "-p xdist.plugin -n 1"])
def test_pytest_reports_each_kind_of_result(project, options):
    project.write_files({"tests/test_a.py": PYTEST_MODULE, "tests/test_b.py": "import missing"})
    result = project.run_validation(f"pytest -x {options}", keep_going=True)
    assert get_statuses(result) == PYTEST_STATUSES
    assert result.report.cases["tests/test_a.py::test_error"].message == "OSError: no database"
    assert result.report.load_errors == {
        "tests/test_b.py": "ModuleNotFoundError: No module named 'missing'"
    }
    assert (result.report.runners, result.report.stopped_early) == (["pytest"], False)
    assert not result.passed


def test_unittest_reports_each_kind_of_result(project):
    project.write_files({"tests/test_a.py": UNITTEST_MODULE, "tests/test_b.py": "import missing"})
    result = project.run_validation("python -m unittest discover -f -s tests", keep_going=True)
    assert get_statuses(result) == {
        "tests/test_a.py::A.test_fail": "failed",
        "tests/test_a.py::A.test_pass": "passed",
        "tests/test_a.py::A.test_skip": "skipped",
        "tests/test_a.py::A.test_subtests": "failed",
        "tests/test_a.py::A.test_xfail": "skipped",
        "tests/test_a.py::B.test_setup": "failed",
    }
    assert result.report.cases["tests/test_a.py::A.test_fail"].message == "AssertionError: 1 != 2"
    assert result.report.load_errors == {
        "tests/test_b.py": "ModuleNotFoundError: No module named 'missing'"
    }
    assert not result.passed


def test_error_in_conftest_is_load_error_of_its_directory(project):
    project.write_files({"tests/conftest.py": "import missing", "tests/test_a.py": PASSING_MODULE})
    assert "missing" in project.run_validation("pytest").report.load_errors["tests"]


@pytest.mark.parametrize("runner", ["pytest --junitxml=own.xml", "python -m unittest -v"])
def test_request_changes_neither_output_nor_exit_code(project, runner):
    project.write_files(
        {"test_a.py": FAILING_MODULE, "lib/sitecustomize.py": "print('own sitecustomize')"}
    )
    command = f"PYTHONPATH=lib {runner} 2>&1"
    expected = subprocess.run(
        [find_bash(False), "-c", command], cwd=project.root, env=project.env, capture_output=True
    )
    chunks = []
    project.env["COLUMNS"] = None
    result = project.run_validation(command, on_output=chunks.append)
    outputs = [
        re.sub(r"=* .* in [\d.]+s.*", "", text)
        for text in (expected.stdout.decode(), "".join(chunks))
    ]
    assert outputs[0] == outputs[1]
    assert result.exit_code == expected.returncode
    assert list(get_statuses(result).values()) == ["failed"]


@each_runner
def test_selection_applies_to_each_run_of_a_monorepo(project, runner):
    project.write_files(
        {
            "api/test_a.py": FAILING_MODULE,
            "api/test_b.py": "import missing",
            "cli/test_a.py": FAILING_MODULE,
            "web/test_a.py": PASSING_MODULE,
        }
    )
    result = project.run_validation(
        f"cd api && {runner} && cd ../cli && {runner} && cd ../web && {runner}",
        selected_paths=["api/test_a.py", "web/test_a.py"],
        keep_going=True,
    )
    assert [(case.path, case.status) for case in result.report.cases.values()] == [
        ("api/test_a.py", "failed"),
        ("web/test_a.py", "passed"),
    ]
    assert not result.report.load_errors


@each_runner
def test_runner_that_a_test_starts_does_not_count(project, runner):
    body = "import subprocess; subprocess.run('python -m unittest; pytest', shell=True, cwd='data')"
    project.write_files({"test_a.py": CASE_TEMPLATE.format(body), "data/test_b.py": FAILING_MODULE})
    result = project.run_validation(f"{runner} test_a.py")
    assert list(get_statuses(result).values()) == ["passed"]
    assert result.passed


@each_runner
def test_failure_outranks_exit_code_0(project, runner):
    project.write_files({"test_a.py": FAILING_MODULE})
    result = project.run_validation(f"{runner} >/dev/null 2>&1 || true")
    assert result.failure_reason.startswith("exited with 0, but tests failed: test_a.py::A")


def test_retry_that_passes_counts_as_passed(project):
    project.write_files({"test_a.py": CASE_TEMPLATE.format("open('ready').close()")})
    assert project.run_validation("python -m unittest || (touch ready; python -m unittest)").passed


def test_run_of_only_skipped_tests_is_no_evidence(project):
    project.write_files({"test_a.py": CASE_TEMPLATE.format("self.skipTest('no')")})
    result = project.run_validation("python -m unittest 2>/dev/null")
    assert result.failure_reason == "found no test to run"


def test_known_failures_use_the_report(project):
    project.write_files({"test_a.py": FAILING_MODULE, "test_b.py": FAILING_MODULE})
    result = project.run_validation("python -m unittest", ["test_a.A.test_a", "test_b.A.test_a"])
    assert result.known_failures == ["test_a.py::A.test_a", "test_b.py::A.test_a"]
    assert project.run_validation("python -m unittest 2>/dev/null", ["test_a"]).passed
    result = project.run_validation("python -m unittest 2>/dev/null", ["test_b.py"])
    assert result.failure_reason == "has failures that are not known: test_a.py::A.test_a"
    project.write_files({"pytest.ini": "[pytest]\naddopts = -x"})
    assert "stopped early" in project.run_validation("pytest >/dev/null", ["test_a"]).failure_reason


@pytest.mark.parametrize(
    ("output", "should_pass"),
    [
        ("1 failed, 2 passed in 0.1s", False),
        ("1 failed", False),
        ("  2 passing\n  1 failing", False),
        ("1 failed in 0.1s\n3 passed in 0.1s", True),
        ("1 failed login was logged", True),
    ],
)
def test_last_summary_of_unknown_runner_outranks_exit_code_0(project, output, should_pass):
    project.write_files({"output.txt": output})
    assert project.run_validation("cat output.txt").passed == should_pass


def test_hooks_are_invisible_to_tracing_and_to_program_lookup(project):
    project.write_files(
        {
            "test_a.py": PASSING_MODULE,
            "trace_files.py": "import sys\nfiles = set()\n"
            "sys.settrace(lambda frame, *_: files.add(frame.f_code.co_filename))\n"
            "import unittest\nunittest.main('test_a', exit=False)\nprint(files)",
        }
    )
    chunks = []
    result = project.run_validation(
        "command -v python; python trace_files.py", on_output=chunks.append
    )
    assert result.report.executed_count == 1
    assert "test_a.py" in "".join(chunks)
    assert "aidokit-reports" not in "".join(chunks)


@each_runner
def test_run_that_exits_with_0_during_a_test_is_no_evidence(project, runner):
    project.write_files({"test_a.py": CASE_TEMPLATE.format("import os; os._exit(0)")})
    assert project.run_validation(runner).failure_reason == "found no test to run"
