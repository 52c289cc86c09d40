"""Go, cargo, Maven, Gradle and RSpec report each test, and the cross-run works with each."""

import os
import re
import shutil
import subprocess

import pytest

from support.repo import Repo
from support.runner_project import RunnerProject, get_statuses
from support.runner_samples import SAMPLE_BUILDERS

pytestmark = [pytest.mark.runners, pytest.mark.posix]

RUNNER_PATH = os.environ.get("AIDOKIT_RUNNER_PATH", "")
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # for a short startup


class SampleProject(RunnerProject):
    """The sample project of `runner`, with the additional environment variables `env`."""

    def __init__(self, directory, runner, env):
        super().__init__(directory)
        self.runner, self.sample = runner, SAMPLE_BUILDERS[runner]()
        self.env |= env
        self.write_files({**self.sample.files, "Makefile": f"test:\n\t@{self.sample.command}\n"})

    def replace_text(self, path, old, new):
        text = (self.root / path).read_text("utf-8")
        assert old in text
        self.write_files({path: text.replace(old, new)})

    def fix_code(self):
        self.replace_text(self.sample.code_path, "> 100", ">= 100")

    def run_directly(self, command):
        """Return the exit code and the output of `command`, without a request for reports."""
        result = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command}"],
            cwd=self.root,
            env=self.env,
            capture_output=True,
        )
        return result.returncode, result.stdout.decode(errors="replace")


@pytest.fixture(scope="session")
def java_env(tmp_path_factory):
    java = shutil.which("java", path=RUNNER_PATH)
    assert java, "run these tests with `python noxfile.py -s runners`"
    return {
        "JAVA_HOME": os.path.dirname(os.path.dirname(os.path.realpath(java))),
        "MAVEN_OPTS": f"{JVM_OPTIONS} -Duser.home={tmp_path_factory.mktemp('maven')}",
    }


@pytest.fixture(scope="session")
def gradle_env(tmp_path_factory, toolbox, java_env):
    """Start a daemon, as a developer has one: validation stops any that it starts itself."""
    directory = tmp_path_factory.mktemp("gradle")
    (directory / "settings.gradle").touch()
    (directory / "gradle.properties").write_text(f"org.gradle.jvmargs={JVM_OPTIONS}\n")
    env = {**java_env, "GRADLE_USER_HOME": str(directory), "GRADLE_OPTS": JVM_OPTIONS}
    daemon_env = {**env, "PATH": RUNNER_PATH + os.pathsep + toolbox, "LANG": "C.UTF-8"}
    env["LANG"] = daemon_env["LANG"]
    subprocess.run(["gradle", "-q", "--offline"], cwd=directory, env=daemon_env, check=True)
    yield env
    subprocess.run(["gradle", "-q", "--stop"], cwd=directory, env=daemon_env, check=True)


@pytest.fixture
def project(request, tmp_path, runner, java_env):
    env = request.getfixturevalue("gradle_env") if runner == "gradle" else java_env
    # An empty cache would make each test compile Go's standard library.
    go_env = {"GOCACHE": str(request.config.cache.mkdir("go-build")), "CGO_ENABLED": "0"}
    return SampleProject(tmp_path, runner, env | go_env)


def parametrize_runners(*runners):
    """Run a test for `runners`, or all. One worker runs all the tests of a runner."""
    parameters = [
        pytest.param(runner, marks=pytest.mark.xdist_group(runner))
        for runner in runners or SAMPLE_BUILDERS
    ]
    return pytest.mark.parametrize("runner", parameters)


@parametrize_runners()
def test_make_target_reports_each_kind_of_result(project):
    result = project.run_validation("make test", keep_going=True)

    assert get_statuses(result) == project.sample.statuses, "\n".join(result.output_tail)
    assert any("wrong total" in case.message for case in result.report.filter_by_status("failed"))
    assert (result.report.runners, result.report.stopped_early) == ([project.runner], False)
    assert not result.passed


@parametrize_runners("go", "cargo", "maven", "rspec")
def test_selection_runs_only_its_files(project):
    result = project.run_validation("make test", selected_paths=[project.sample.other_path])

    assert list(get_statuses(result)) == list(project.sample.statuses)[-1:]
    assert result.passed


@parametrize_runners()
def test_syntax_error_is_load_error(project):
    project.write_files({project.sample.test_path: "}"})

    report = project.run_validation("make test", keep_going=True).report

    assert list(report.load_errors) == [
        project.sample.test_path if project.runner == "rspec" else ""
    ]
    assert not report.filter_by_status("failed")
    if project.runner in ("go", "gradle", "rspec"):
        assert list(report.cases) == list(project.sample.statuses)[-1:]


@parametrize_runners()
def test_check_fails_changed_expectation_and_accepts_fix(project, monkeypatch):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    repo = Repo(project.root)
    repo.run_git("init", "-q")
    repo.commit()
    arguments = ("check", "--base", "HEAD", "--run", "--validation", "make test", "--json")

    project.replace_text(project.sample.test_path, "90", "100")
    result = repo.run_aidokit(*arguments).check_exit_code(1)
    assert result.json["result"] == "failed"
    assert "its original version still fails" in result.stdout

    repo.run_git("checkout", ".")
    project.fix_code()
    project.replace_text(project.sample.test_path, "wrong total", "unexpected total")
    result = repo.run_aidokit(*arguments).check_exit_code()
    assert result.json["crossRun"]["status"] == "complete"
    assert result.json["tests"]["changedBehavior"] == []


@parametrize_runners("maven", "gradle")
def test_reports_of_earlier_run_do_not_count(project):
    project.fix_code()
    assert project.run_directly("make test")[0] == 0
    reports = {path: path.read_bytes() for path in project.root.rglob("TEST-*.xml")}
    assert len(reports) == 2

    assert not project.run_validation("true").report.cases
    assert {path: path.read_bytes() for path in reports} == reports
    # Gradle would skip the tests as up to date.
    assert (
        get_statuses(project.run_validation("make test")).keys() == project.sample.statuses.keys()
    )


@pytest.mark.parametrize("is_fixed", [False, True])
@parametrize_runners("go", "cargo", "rspec")
def test_output_and_exit_code_are_unchanged(project, is_fixed):
    commands = {
        "go": "go list ./... && go vet . && go build . && go test -count 1 -p 1 ./...",
        "cargo": "cargo build -q && RUST_TEST_THREADS=1 cargo test --lib",
        "rspec": "rspec spec/tax_spec.rb && rspec --format progress --no-backtrace",
    }
    if is_fixed:
        project.fix_code()
    project.run_directly(commands[project.runner])  # compiles
    exit_code, output = project.run_directly(commands[project.runner])

    result = project.run_validation(commands[project.runner])

    assert result.report.cases
    assert result.exit_code == exit_code
    actual, expected = (re.sub(r"[\d.]+", "0", t) for t in ("\n".join(result.output_tail), output))
    assert actual.strip() == expected.strip()


@parametrize_runners("go")
def test_go_reports_cached_results_and_passes_json_through(project):
    project.run_validation("go test -json ./tax")

    result = project.run_validation("go test -json ./tax")

    assert any('"Output":"ok' in line and "(cached)" in line for line in result.output_tail)
    assert get_statuses(result) == {"tax::TestOther": "passed"}


@pytest.mark.parametrize("statement", ['panic("stub")', "os.Exit(len(os.Args))"])
@parametrize_runners("go")
def test_go_keeps_going_after_crash(project, statement):
    source = 'package tax\nimport ("os"; "testing")\nvar _ = os.Args\n'
    project.write_files({"tax/a_test.go": f"{source}func TestA(t *testing.T) {{ {statement} }}\n"})

    assert project.run_validation("go test ./tax").report.stopped_early
    result = project.run_validation("go -C tax test", keep_going=True)
    assert get_statuses(result) == {"tax::TestA": "failed", "tax::TestOther": "passed"}


@parametrize_runners("cargo")
def test_cargo_ignores_output_and_processes_of_tests(project):
    source = """#[test]
fn fails() { println!("ok"); panic!() }
#[test]
fn passes() { print!("FAILED: no"); std::process::Command::new("sleep").arg("600").spawn().ok(); }
"""
    project.write_files({"shop/tests/noisy.rs": source})

    result = project.run_validation("cargo test --test noisy -- --nocapture --test-threads 1")

    assert get_statuses(result) == {
        "shop/tests/noisy.rs::fails": "failed",
        "shop/tests/noisy.rs::passes": "passed",
    }
