"""A stub of `claude -p` that runs a script through the project's registered hook."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

_PROGRAM_TEMPLATE = """#!{python}
import sys
sys.path.insert(0, {tests!r})
from support.stubs import main
main({directory!r})
"""


class CliStub:
    """A `claude` executable in `directory`, which is prepended to PATH.

    It executes the Python source passed to `set_script`, with the globals `agent`, `repo`,
    `prompt`, `emit_message`, `emit_report` and `exit_with_error`.
    """

    def __init__(self, directory, monkeypatch):
        self.directory = directory
        directory.mkdir()
        tests_directory = str(Path(__file__).parents[1])
        self.write_program(
            "claude",
            _PROGRAM_TEMPLATE.format(
                python=sys.executable, tests=tests_directory, directory=str(directory)
            ),
        )
        self.set_account_output('{"loggedIn": true}')
        monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")

    def write_program(self, name, text):
        (self.directory / name).write_text(text)
        (self.directory / name).chmod(0o755)

    def set_account_output(self, text):
        (self.directory / "account").write_text(text)

    def set_script(self, script, runs_hooks=True):
        (self.directory / "script").write_text(
            ("agent.send_prompt(prompt)\n" if runs_hooks else "") + script
        )

    @property
    def received_prompt(self):
        return (self.directory / "prompt").read_text()


def build_sleep_script(pid_file):
    """Return a shell script that writes its PID to `pid_file` and then sleeps."""
    return f"#!/bin/sh\necho $$ > '{pid_file}.new'; mv '{pid_file}.new' '{pid_file}'; exec sleep 90"


def is_child_left_running(argv, cwd, pid_file, stdin=b""):
    """Run and terminate `argv`, and return whether the process in `pid_file` outlives it."""
    with subprocess.Popen(argv, cwd=cwd, stdin=subprocess.PIPE) as parent:
        parent.stdin.write(stdin)
        parent.stdin.close()
        while not pid_file.exists():
            assert parent.poll() is None
            time.sleep(0.02)
        child = psutil.Process(int(pid_file.read_text()))
        parent.terminate()
        parent.wait(60)
    if is_running := child.is_running():
        child.kill()
    return is_running


def emit_message(text):
    message = {"content": [{"type": "text", "text": text}]}
    print(json.dumps({"type": "assistant", "message": message}), flush=True)


def emit_report(**fields):
    emit_message(f"Done:\n```json\n{json.dumps(fields)}\n```")


def exit_with_error(text):
    print(json.dumps({"type": "result", "is_error": True, "result": text}))
    sys.exit(1)


def main(directory):
    if "auth" in sys.argv:
        print(Path(directory, "account").read_text())
        return
    from support.agent import Agent
    from support.repo import Repo

    prompt, repo = sys.stdin.read(), Repo(".")
    Path(directory, "prompt").write_text(prompt)
    script_globals = {"agent": Agent(repo), "repo": repo, "prompt": prompt}
    exec(Path(directory, "script").read_text(), {**globals(), **script_globals})
