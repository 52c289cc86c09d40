"""The JavaScript runners report each test, and the request changes nothing else."""

import json
import tempfile

import pytest

from support.runner_project import RunnerProject, get_statuses

pytestmark = [pytest.mark.runners, pytest.mark.posix]

# The command, its fail-fast option, and the source that defines `describe` and `it`.
RUNNERS = {
    "node": ("node --test", "", "const { describe, it } = require('node:test');"),
    "vitest": ("vitest run --globals", "--bail=1", ""),
    "jest": ("jest", "--bail", ""),
    "mocha": ("mocha *.test.js", "--bail", ""),
    "bun": ("bun test", "--bail", ""),
}
MIXED_TESTS = """
describe("cart", () => {
  describe("total", () => { it("fails", () => { throw new Error("wrong total"); }); });
  it("adds", () => {});
  it("adds", () => {});
  it.skip("skips", () => {});
});
"""
PASSING_TEST = "it('passes', () => {});"


class JavaScriptProject(RunnerProject):
    def __init__(self, directory, runner):
        super().__init__(directory)
        self.runner = runner
        self.command, self.fail_fast_option, self._imports = RUNNERS[runner]
        (directory / "node_modules").symlink_to(self.find_node_modules())
        self.write_files({"package.json": "{}"})

    def write_tests(self, files):
        self.write_files({path: self._imports + source for path, source in files.items()})


@pytest.fixture(params=RUNNERS)
def project(request, tmp_path, monkeypatch):
    (tmp_path / "temporary files").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary files"))
    return JavaScriptProject(tmp_path, request.param)


def test_package_script_in_subdirectory_reports_each_kind_of_result(project):
    script = f"NODE_OPTIONS=--no-warnings {project.command} {project.fail_fast_option}"
    project.write_files({"web/package.json": json.dumps({"scripts": {"test": script}})})
    project.write_tests({"web/a.test.js": MIXED_TESTS})
    manager = "bun" if project.runner == "bun" else "npm"
    result = project.run_validation(f"cd web && {manager} run test", keep_going=True)
    assert get_statuses(result) == {
        "web/a.test.js::cart > total > fails": "failed",
        "web/a.test.js::cart > adds": "passed",
        "web/a.test.js::cart > adds (2)": "passed",
        "web/a.test.js::cart > skips": "skipped",
    }
    assert "wrong total" in result.report.filter_by_status("failed")[0].message
    assert (result.report.runners, result.report.stopped_early) == ([project.runner], False)
    assert not result.passed


def test_selection_runs_only_its_files(project):
    project.write_tests({"a.test.js": MIXED_TESTS, "b.test.js": PASSING_TEST})
    result = project.run_validation(project.command, selected_paths=["b.test.js"])
    assert get_statuses(result) == {"b.test.js::passes": "passed"}
    assert result.passed


def test_load_error_outranks_exit_code_0(project):
    project.write_tests({"a.test.js": "require('./missing.js');"})
    result = project.run_validation(f"{project.command} || true")
    expected_text = "failed to load" if project.runner == "mocha" else "missing.js"
    assert expected_text in result.report.load_errors["a.test.js"]
    assert result.failure_reason == "exited with 0, but tests failed: a.test.js"


def test_run_of_only_skipped_tests_is_no_evidence(project):
    project.write_tests({"a.test.js": "it.skip('skips', () => {});"})
    assert project.run_validation(project.command).failure_reason == "found no test to run"


def test_runner_that_a_test_starts_does_not_count(project):
    project.write_files({"inner.js": "require('node:test').it('inner', () => { throw 1; });"})
    spawn_call = "require('node:child_process').spawnSync('node', ['inner.js'])"
    project.write_tests({"a.test.js": f"it('spawns', () => {{ {spawn_call}; }});"})
    result = project.run_validation(project.command)
    assert get_statuses(result) == {"a.test.js::spawns": "passed"}
    assert result.passed


@pytest.mark.parametrize("project", ["vitest", "bun"], indirect=True)
def test_retry_that_passes_counts_as_passed(project):
    body = "() => { if (!attempts++) throw new Error('flaky'); }"
    arguments = f"{body}, {{ retry: 1 }}" if project.runner == "bun" else f"{{ retry: 1 }}, {body}"
    project.write_tests({"a.test.js": f"let attempts = 0; it('retries', {arguments});"})
    assert get_statuses(project.run_validation(project.command)) == {"a.test.js::retries": "passed"}


@pytest.mark.parametrize("project", ["node"], indirect=True)
@pytest.mark.parametrize(
    "command",
    ["node a.test.js", "node --test --test-reporter=tap"],
)
def test_node_reports_subtests_however_it_is_started(project, command):
    source = "it('parent', (t) => t.test('child', () => { throw 1; })); it.todo('later');"
    project.write_tests({"a.test.js": source})
    result = project.run_validation(command)
    assert get_statuses(result) == {
        "a.test.js::parent > child": "failed",
        "a.test.js::parent": "passed",
        "a.test.js::later": "skipped",
    }
    assert (result.exit_code, result.report.stopped_early) == (1, False)


@pytest.mark.parametrize("project", ["node"], indirect=True)
def test_hooks_do_not_count_in_coverage(project):
    project.write_tests({"a.test.js": "it('loads', () => { require('./a.js'); });"})
    project.write_files({"a.js": "exports.total = 1;"})
    result = project.run_validation(
        "node --test --experimental-test-coverage --test-coverage-lines=100"
    )
    assert (result.passed, result.report.executed_count) == (True, 1)


@pytest.mark.parametrize("project", ["vitest", "jest", "bun"], indirect=True)
def test_error_in_setup_is_a_failure(project):
    setup = "beforeAll(() => { throw new Error('no database'); });"
    project.write_tests({"a.test.js": f"describe('cart', () => {{ {setup} {PASSING_TEST} }});"})
    result = project.run_validation(f"{project.command} || true")
    assert result.failure_reason.startswith("exited with 0, but tests failed: a.test.js::cart > ")


@pytest.mark.parametrize("project", ["node"], indirect=True)
@pytest.mark.parametrize("command", ["deno test a.test.js", "node --permission a.test.js"])
def test_preload_needs_no_permission(project, command):
    project.env["DENO_NO_UPDATE_CHECK"] = "1"
    project.write_files({"package.json": '{"type": "module"}'})
    project.write_files({"a.test.js": f"import {{ it }} from 'node:test'; {PASSING_TEST}"})
    assert project.run_validation(command).exit_code == 0
