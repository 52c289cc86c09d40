"""Shared fixtures. Each test has an isolated HOME and PATH, so it cannot run a real agent CLI."""

import os
import shutil

import pytest

from support.agent import Agent
from support.environment import create_isolated_path, isolate_environment
from support.platforms import BASH_PATH
from support.repo import SAMPLE_FILES, TASK_SCOPE, Repo


@pytest.fixture(scope="session")
def toolbox(tmp_path_factory):
    return create_isolated_path(tmp_path_factory.mktemp("bin"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, toolbox, monkeypatch):
    directory = tmp_path_factory.mktemp("home")
    isolate_environment(monkeypatch, directory, toolbox)
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def repo(tmp_path):
    """Return a committed sample repository without aidokit."""
    return Repo.create(tmp_path / "my project (old)", SAMPLE_FILES)


def _populate_watchdog_cache(template):
    repo = Repo(shutil.copytree(template.root, template.root.with_name("used")))
    repo.run_shell("python3 .aido/watchdog task start T-1").check_exit_code()
    agent = Agent(repo)
    agent.write_file("src/app/new.py")
    agent.run_command("python3 check.py && rm src/app/new.py")
    agent.finish_task()
    agent.end_turn()
    cache_path = ".aido/watchdog/__pycache__"
    shutil.copytree(repo.root / cache_path, template.root / cache_path)


@pytest.fixture(scope="session")
def _template(tmp_path_factory, toolbox):
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate_environment(monkeypatch, tmp_path_factory.mktemp("home"), toolbox)
        template = Repo.create(tmp_path_factory.mktemp("template") / "sample", SAMPLE_FILES)
        template.run_init("claude-code")
        template.set_policy(validation=["python3 check.py"])
        template.run_aidokit("sync", "--apply").check_exit_code()
        template.write_brief("T-1", TASK_SCOPE)
        template.commit()
        if BASH_PATH:
            _populate_watchdog_cache(template)
    return template.root


@pytest.fixture
def project(_template, tmp_path):
    """Return the sample repository with the Claude Code adapter and the brief T-1 committed."""
    return Repo(shutil.copytree(_template, tmp_path / "my project (old)"))


@pytest.fixture
def task(project):
    """Return `project` with task T-1 started. Its scope is `src/app/**` and `tests/**`."""
    project.run_aidokit("task", "start", "T-1").check_exit_code()
    return project


@pytest.fixture
def live_path(toolbox):
    """Return the PATH for live tests: the pinned CLIs, Node.js and `toolbox`."""
    if "AIDOKIT_LIVE_PATH" not in os.environ:
        pytest.fail("Run live tests with `python noxfile.py -s live`.")
    return os.environ["AIDOKIT_LIVE_PATH"] + os.pathsep + toolbox
