"""Execution of a real CLI against the scripted model, with a temporary home and environment."""

import os
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aidokit_core.processes import run_group
from aidokit_core.scripted.model import ScriptedModelServer
from aidokit_core.scripted.protocol import ScriptedCli, Stage
from aidokit_core.scripted.scenario import Scenario, Step
from aidokit_watchdog.service import RunState, event_log

_INHERITED_VARIABLES = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT")
_RESULT_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Run:
    """The result of a scenario, including every request that the CLI sent to the model."""

    exit_status: int | None
    """The CLI's exit status, or None if it timed out."""
    stdout: str
    stderr: str
    told: Mapping[Step, str]
    """The text that the model received after each step. Steps that never completed are absent."""
    requests: list[Any]


@contextmanager
def model_for(
    cli: ScriptedCli, scenario: Scenario, project: Path, home: Path, path: str | None = None
) -> Iterator[ScriptedModelServer]:
    """Start and yield the model server, for a caller that launches the CLI from `model.stage`."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    env = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    env |= dict.fromkeys(("HOME", "USERPROFILE"), str(home))
    env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(home / "tmp"))
    env |= {"LANG": "C.UTF-8", "TERM": "dumb", "PATH": path or env.get("PATH", "")}
    with ScriptedModelServer(cli, scenario.steps) as model:
        url = f"http://127.0.0.1:{model.server_port}"
        # Route all other HTTPS traffic to this server, which rejects proxy requests.
        env |= {"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1,localhost"}
        model.stage = Stage(scenario, project.resolve(), home, url, env)
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
        if model.failure:
            raise model.failure


def play(
    cli: ScriptedCli, scenario: Scenario, project: Path, home: Path, path: str | None = None
) -> Run:
    """Run `scenario` with `cli` in `project`, and return the result.

    `path` is the PATH on which to find the CLI; it defaults to this process's.
    """
    with model_for(cli, scenario, project, home, path) as model:
        stage = model.stage
        launch = cli.launch(stage)
        program = shutil.which(launch.argv[0], path=stage.env["PATH"])
        if program is None:
            raise FileNotFoundError(f"{launch.argv[0]} is not on the PATH")
        env = {**stage.env, "PWD": str(stage.cwd), **launch.env}
        argv = [program, *launch.argv[1:]]
        result = run_group(argv, stage.cwd, env, stdin=launch.stdin, seconds=scenario.seconds)
    return Run(result.exit_status, result.stdout, result.stderr, model.step_outputs, model.requests)


def wait_for_result(root: Path) -> None:
    """Wait until the watchdog in `root` has recorded the result of the last allowed call.

    Some CLIs do not wait for their post-call hook, so the scripted model would race with it.
    """
    deadline = time.monotonic() + _RESULT_TIMEOUT_SECONDS
    while _is_result_pending(root) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_result_pending(root: Path) -> bool:
    last_event = (event_log.read_events(str(root)) or [{}])[-1]
    if last_event.get("kind") != "before" or last_event["decision"] == "block":
        return False
    return "command" in last_event or RunState.load(f"{root}/.aido/run/state.json").needs_checkpoint
