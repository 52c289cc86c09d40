"""Run the scripts of action.yml as a runner does, and the entries of .pre-commit-hooks.yaml."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from support.doc_examples import read_examples
from support.environment import ORIGINAL_ENVIRONMENT
from support.repo import PYTEST_COMMAND, Repo

pytestmark = pytest.mark.posix

CHECKOUT_ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((CHECKOUT_ROOT / "action.yml").read_text("utf-8"))
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
HOOKS = yaml.safe_load((CHECKOUT_ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
TEST_SOURCE = "from shop import TOTAL\n\n\ndef test_total():\n    assert TOTAL == 90\n"


@pytest.fixture
def shallow_clone(tmp_path):
    """Return a shallow clone, detached at a branch that edits a failing test's expected value."""
    origin = Repo.create(tmp_path / "origin", {"shop.py": "TOTAL = 1\n", "test_a.py": TEST_SOURCE})
    origin.run_git("switch", "-qc", "work")
    origin.write_file("test_a.py", TEST_SOURCE.replace("90", "1"))
    origin.commit()
    origin.run_git("clone", "-q", "--depth=1", origin.root.as_uri(), tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    clone.run_git("switch", "-q", "--detach")
    return clone


def run_step(repo, step_id, expressions, **env):
    """Run a step with the values of its `expressions`. Return the result and the step's outputs."""
    step, output_file = STEPS[step_id], repo.root.with_name(f"{step_id}-output")
    output_file.write_text("")
    for name, expression in step["env"].items():
        values = (expressions.get(term) for term in re.findall(r"[\w.-]+", expression))
        env[name] = next(filter(None, values), "")
    argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    result = repo.run_process(argv, env={**env, "GITHUB_OUTPUT": str(output_file)})
    return result, dict(line.split("=", 1) for line in output_file.read_text().splitlines())


def run_check_step(repo, python=sys.executable, **inputs):
    expressions = {f"inputs.{name}": value for name, value in inputs.items()}
    expressions["steps.install.outputs.python"] = python
    summary_path = str(repo.root.with_name("summary"))
    return run_step(
        repo, "check", expressions, GITHUB_BASE_REF="main", GITHUB_STEP_SUMMARY=summary_path
    )


def test_action_deepens_checkout_and_writes_summary_annotations_and_result(shallow_clone, tmp_path):
    result, outputs = run_check_step(shallow_clone, validation=f"true\n\n{PYTEST_COMMAND}\n")

    assert (result.exit_code, outputs) == (1, {"result": "failed"}), result.output
    assert "\n::error file=test_a.py,line=" in result.stdout
    summary = (tmp_path / "summary").read_text("utf-8")
    assert summary.startswith("## aidokit: failed") and "2 of 2 commands passed" in summary


def test_action_runs_validation_once_with_the_path_of_the_job(shallow_clone, tmp_path):
    validation = 'echo "$PATH" >> ../runs'

    result, outputs = run_check_step(shallow_clone, base="work", validation=validation)

    assert (result.exit_code, outputs) == (0, {"result": "passed"}), result.output
    [search_path] = (tmp_path / "runs").read_text().splitlines()
    assert search_path.endswith(os.environ["PATH"])
    assert str(Path(sys.executable).parent) not in search_path


def test_action_explains_shallow_checkout_that_it_cannot_fetch(shallow_clone):
    shallow_clone.run_git("remote", "set-url", "origin", "missing")

    result, outputs = run_check_step(shallow_clone, base="$(touch injected)")

    assert (result.exit_code, outputs) == (1, {}) and "fetch-depth: 0" in result.stdout
    assert not shallow_clone.has_path("injected")


def test_scripts_contain_no_expression_and_documented_inputs_exist():
    assert not any("${{" in step.get("run", "") for step in STEPS.values())
    workflow = yaml.safe_load(read_examples("ci.md", "yaml")[0])
    assert workflow["jobs"]["aidokit"]["steps"][-1]["with"].keys() <= ACTION["inputs"].keys()


@pytest.mark.install
def test_action_installs_aidokit_from_its_own_path(shallow_clone, tmp_path):
    env = {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(CHECKOUT_ROOT)}
    expressions = {"steps.python.outputs.python-path": sys.executable}

    # The original environment configures the package index.
    result, outputs = run_step(shallow_clone, "install", expressions, **ORIGINAL_ENVIRONMENT | env)

    result.check_exit_code()
    result, outputs = run_check_step(shallow_clone, outputs["python"], validation=PYTEST_COMMAND)
    assert outputs == {"result": "failed"} and "weakened-test" in result.stdout


def test_pre_commit_hook_hides_its_own_environment_from_validation(repo):
    [entry] = [hook["entry"] for hook in HOOKS if hook["id"] == "aidokit-check-run"]
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "VIRTUAL_ENV": sys.prefix}
    validation = 'echo "$VIRTUAL_ENV$PATH" > ../environment'

    repo.run_process([*shlex.split(entry), "--validation", validation], env=env).check_exit_code()

    environment = repo.root.with_name("environment").read_text()
    assert os.environ["PATH"] in environment and sys.prefix not in environment
