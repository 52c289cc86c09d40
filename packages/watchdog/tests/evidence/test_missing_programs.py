"""The detection of validation commands that need a program that is not installed."""

import json

import pytest

from aidokit_watchdog.evidence.missing_programs import find_missing_program
from support.agent import InProcessAgent

pytestmark = pytest.mark.posix

MAKEFILE = """\
test:  ## Run the tests
\t@absent -q
prepared: tools
\tabsent
variable:
\t$(RUNNER) -q
ignored:
\t-absent
"""
SCRIPTS = {"test": "absent run", "lint": "linter .", "unit": "installed", "preunit": "npm ci"}


@pytest.mark.parametrize(
    ("command", "expected_program"),
    [
        ("absent -q", "absent"),
        ("CI=1 absent 2>&1 | tail", "absent"),
        ("git status && absent", "absent"),
        ("set -e\ncd web\nabsent", "absent"),
        (".venv/bin/absent", ".venv/bin/absent"),
        ("python3 -m absent.cli", "absent"),
        ("make test", "absent"),
        ("npm test", "absent"),
        ("npm run test -- -t x", "absent"),
        ("python3 -m unittest", ""),
        ("python3 -m module", ""),
        ("cd web && ./run", ""),
        ("cd created && absent", ""),
        ("[ -f x ] && exit 0", ""),
        ("! grep x y", ""),
        ("for f in *; do absent; done", ""),
        (". .venv/bin/activate && absent", ""),
        ("PATH=.venv/bin absent", ""),
        ("export PATH=x; absent", ""),
        ("PYTHONPATH=src python3 -m absent", ""),
        ("$RUNNER -q", ""),
        ("absent || true", ""),
        ("npm ci && absent", ""),
        ("make all && ./built", ""),
        ("echo 'a; absent'", ""),
        ("echo ';' absent", ""),
        ("echo x # a; absent", ""),
        ("cat <<END\nabsent\nEND", ""),
        ("git log \\\n  absent", ""),
        ("make prepared", ""),
        ("make variable", ""),
        ("make ignored", ""),
        ("npm run unit", ""),
        ("npm run lint", ""),
    ],
)
def test_only_certainly_missing_program_is_found(tmp_path, monkeypatch, command, expected_program):
    for path in ("bin/make", "bin/npm", "node_modules/.bin/linter", "web/run"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch(0o755)
    (tmp_path / "module.py").touch()
    (tmp_path / "Makefile").write_text(MAKEFILE)
    (tmp_path / "package.json").write_text(json.dumps({"scripts": SCRIPTS}))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")

    assert find_missing_program(command, str(tmp_path)) == expected_program


def test_missing_program_is_named_at_start_and_costs_no_repair_attempt(project):
    project.set_policy(validation=["absent -q"], thresholds={"repairAttempts": 1})
    project.commit()

    output = project.run_aidokit("task", "start", "T-1").check_exit_code().stdout

    assert "`absent` is not installed" in output
    for attempt in range(3):
        error_output = project.run_aidokit("task", "finish").check_exit_code(1).stderr
        assert "needs absent, which is not installed" in error_output
        assert not InProcessAgent(project).write_file(f"src/app/new_{attempt}.py").is_refused
