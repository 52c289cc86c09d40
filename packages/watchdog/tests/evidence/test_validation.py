"""Validation passes only if the command runs to completion and its output is conclusive."""

import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from aidokit_watchdog.evidence import validation
from aidokit_watchdog.evidence.test_output import runners
from aidokit_watchdog.state.policy import ValidationCommand
from aidokit_watchdog.tasks import brief

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="the commands require bash")
OUTPUTS_DIRECTORY = Path(__file__).parent / "outputs"
PYTEST_COMMAND = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"
KNOWN_FAILURES = ["adds", "throws", "raises", "test_adds", "test_throws", "TestAdds", "TestThrows"]


@pytest.fixture
def run_validation(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run_validation(command, known_failures=(), timeout_minutes=1):
        validation_command = ValidationCommand(
            {"command": command, "knownFailures": list(known_failures)}
        )
        return validation.run_validation(validation_command, str(tmp_path), timeout_minutes, None)

    return run_validation


def build_replay_command(output_name, exit_code, line_count=9999):
    quoted_stem = shlex.quote(str(OUTPUTS_DIRECTORY / output_name))
    return f"head -n {line_count} {quoted_stem}.txt; exit {exit_code}"


@pytest.mark.parametrize(
    "output_name",
    [
        "pytest",
        "pytest-verbose",
        "unittest",
        "jest",
        "vitest",
        "node",
        "node-tap",
        "bun",
        "mocha",
        "rspec",
        "go",
        "cargo-whole",
        "pytest-subtests",
        "maven",
        "gradle",
    ],
)
def test_failed_run_passes_only_when_all_failures_are_known(run_validation, output_name):
    result = run_validation(build_replay_command(output_name, 1), KNOWN_FAILURES)
    assert result.failure_reason == ""
    assert result.known_failures
    result = run_validation(build_replay_command(output_name, 1), ["other"])
    assert "not known" in result.failure_reason


def test_known_failures_are_rejected_without_summary_line(run_validation):
    failure_reason = run_validation(
        build_replay_command("maven", 1, line_count=21), KNOWN_FAILURES
    ).failure_reason
    assert failure_reason == "has 2 known failures, but the runner gave no count"


@pytest.mark.parametrize("output_name", ["cargo-stops", "vitest-bail", "go-unbuilt", "go-panic"])
def test_known_failures_are_rejected_when_run_stops_early(run_validation, output_name):
    result = run_validation(build_replay_command(output_name, 1), KNOWN_FAILURES)
    assert "stopped early" in result.failure_reason


@pytest.mark.parametrize("runner", ["cargo", "go", "jest", "mocha", "node", "rspec", "vitest"])
def test_run_without_tests_fails(run_validation, runner):
    result = run_validation(build_replay_command(f"{runner}-none", 0))
    assert result.failure_reason == "found no test to run"


def test_known_failure_does_not_exempt_skipped_tests_or_commands(run_validation, tmp_path):
    (tmp_path / "test_a.py").write_text("def test_adds(): assert 0\ndef test_b(): pass\n")
    assert run_validation(f"true && {PYTEST_COMMAND} | tail", KNOWN_FAILURES).known_failures == [
        "test_a.py::test_adds"
    ]
    assert "stopped early" in run_validation(f"{PYTEST_COMMAND} -x", KNOWN_FAILURES).failure_reason
    result = run_validation(f"{PYTEST_COMMAND} && sh check.sh", KNOWN_FAILURES)
    assert "before the rest" in result.failure_reason
    assert run_validation(f"{PYTEST_COMMAND} -k test_b").passed


@pytest.mark.parametrize(
    ("script", "should_pass"),
    [
        ("mkdir web\ncd web\ntest -d \\\n  ../web", True),
        ("if true && true; then\n  echo 'a &&\nb'\nfi", True),
        ("false\ntrue", False),
        ("false && true # why\ntrue", False),
        ("false | cat", False),
    ],
)
def test_fenced_block_runs_as_single_script(run_validation, script, should_pass):
    text = f"Goal: g\nScope: a\nAcceptance: b\n## Validation\n```sh\n{script}\n```\n"
    parsed_brief = brief.parse_brief(text + "## May drop tests\n- `adds two`\n", "T.md")
    assert (parsed_brief.validation_commands, parsed_brief.may_drop_tests) == (
        [script],
        ["adds two"],
    )
    assert run_validation(script).passed == should_pass


def test_validation_bounds_duration_and_output_size(run_validation, tmp_path):
    assert "timed out" in run_validation("sleep 600", timeout_minutes=0.002).failure_reason
    server_command = "(trap 'touch ended; exit' TERM; touch up; sleep 600 & wait) &"
    assert run_validation(f"{server_command}\nuntil test -e up; do sleep 0.01; done").passed
    assert (tmp_path / "ended").exists()
    result = run_validation(r"head -c 9000000 /dev/zero; printf '\n\033[31mred\033[0m'")
    assert result.output_tail[-1] == "red"


def test_commands_that_require_bash_are_rejected_without_bash(tmp_path, monkeypatch):
    for command in ("pytest | more", "python -c 'exit(1)'", "a && CI=1 pytest", "pytest $ARGS"):
        assert validation.build_shell_command(command, None) is None
    assert validation.build_shell_command("a 2>&1 && b", None) == "a 2>&1 && b"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash.exe").touch()
    monkeypatch.setattr(shutil, "which", lambda name: str(tmp_path / "cmd" / name))
    assert validation.find_bash(is_windows=True) == str(tmp_path / "bin/bash.exe")


def test_common_test_and_check_commands_are_recognized():
    commands = """pnpm vitest run,pnpm -w test,yarn jest,yarn workspace app test,playwright test
        ,npm --workspace app test,nx affected -t test,mvn clean test,./gradlew :app:test,bun test
        ,mise run test,./mvnw -B verify,bundle exec rspec,bundle exec rake,dotnet test A.sln"""
    assert [
        command for command in commands.split(",") if not runners.is_test_command(command.split())
    ] == []
    for command in ("pnpm tsc --noEmit", "bundle exec rubocop", "mvn package -DskipTests"):
        assert runners.is_check_command(command.split())
        assert not runners.is_test_command(command.split())
    assert not runners.is_check_command(["pnpm", "add", "vitest"])


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="process discovery requires /proc")
def test_server_in_separate_session_receives_sigterm(run_validation, tmp_path):
    (tmp_path / "server.py").write_text(
        "import os, signal, time\n"
        "os.setsid()\n"
        "signal.signal(15, lambda *_: (time.sleep(0.1), open('ended', 'w'), os._exit(0)))\n"
        "print(os.getpid(), flush=True)\n"
        "time.sleep(60)\n"
    )
    start_command = f"{shlex.quote(sys.executable)} server.py >pid 2>&1 &"
    assert run_validation(f"{start_command}\nuntil test -s pid; do sleep 0.01; done").passed
    assert (tmp_path / "ended").exists()
    assert not is_running(int((tmp_path / "pid").read_text()))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lacks these signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_signal_terminates_validation_command(signal_name):
    program = """if True:
        import signal
        from aidokit_watchdog.state.policy import ValidationCommand
        from aidokit_watchdog.evidence import validation
        # These signals are inherited as ignored when pytest runs in the background or under nohup.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        print_output = lambda text: print(text, end="", flush=True)
        command = ValidationCommand("sleep 60 & sleep 0.2; echo $!; wait")
        validation.run_validation(command, ".", 1, print_output)
    """
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        child_pid = int(process.stdout.readline())
        assert is_running(child_pid)
        process.send_signal(signal.Signals[signal_name])
        assert process.wait(30) != 0
    assert not is_running(child_pid)


@pytest.mark.parametrize(
    "output_file", sorted(OUTPUTS_DIRECTORY.glob("*.txt")), ids=lambda output_file: output_file.stem
)
def test_has_passed_rejects_every_suffix_of_failed_or_empty_output(output_file):
    lines = output_file.read_text("utf-8").splitlines(keepends=True)
    assert not any(
        runners.has_passed("".join(lines[start_index:])) for start_index in range(len(lines))
    )


@pytest.mark.parametrize("runner", [PYTEST_COMMAND, f"{shlex.quote(sys.executable)} -m unittest"])
def test_has_passed_detects_result_from_tail_of_real_run(run_validation, tmp_path, runner):
    module_template = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): {}\n"
    for body, should_pass in (("pass", True), ("self.skipTest('no')", False)):
        (tmp_path / "test_a.py").write_text(module_template.format(body))
        result = run_validation(f"{runner} 2>&1 | tail -3")
        assert runners.has_passed("\n".join(result.output_tail)) == should_pass


def test_trailing_spaces_and_ansi_codes_do_not_affect_brief():
    text = "Goal: g\nScope: a\nAcceptance: b\n## Validation\n```\nls \\\n  a\n```\n"
    text += "## May bump\n- a\n"
    decorated_text = text.replace("\n", " \n").replace("## May bump", "\x1b[32m## May bump\x1b[0m")
    assert vars(brief.parse_brief(decorated_text, "T.md")) == vars(brief.parse_brief(text, "T.md"))
