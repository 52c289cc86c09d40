"""Test `aidokit run` on the real CLIs, each connected to a scripted model."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from itertools import pairwise

import pytest
import tomlkit

from aidokit_adapter_codex.registration import read_registered_hooks
from aidokit_core.headless import Job, Report
from aidokit_core.headless.embedded_json import extract_json_objects
from aidokit_core.processes import run_group
from aidokit_core.registry import Registry
from aidokit_core.scripted import Edit, RateLimit, Say, Scenario, Shell, Tool, Write, model_for
from aidokit_core.scripted.model import _Conversation
from support.live import find_adapters_with
from support.repo import TASK_SCOPE, CommandResult

pytestmark = pytest.mark.live

FINISH_COMMAND = "python3 .aido/watchdog task finish"
MAIN_PATH = "src/app/main.py"


def build_report_step(**fields):
    return Say(f"Finished.\n```json\n{json.dumps(fields)}\n```")


class UserEnvironment:
    """A simulated user environment in which each CLI is signed in and trusts the project."""

    def __init__(self, repo, home, path, exit_stack):
        self.repo, self.home, self.path, self.exit_stack = repo, home, path, exit_stack
        self.env, self.models = {}, {}

    def configure_clis(self, steps_by_adapter, is_trusted=True):
        self.repo.run_init(",".join(steps_by_adapter))
        self.repo.set_policy(validation=["python3 check.py"])
        self.repo.write_brief("T-1", TASK_SCOPE)
        self.repo.commit()
        for name, steps in steps_by_adapter.items():
            cli = Registry.discover().get_adapter(name).extension("scripted")
            scenario = Scenario(steps, trusted=is_trusted)
            model_context = model_for(cli, scenario, self.repo.root, self.home, self.path)
            model = self.models[name] = self.exit_stack.enter_context(model_context)
            self.env |= {**model.stage.env, **cli.launch(model.stage).env}
        # Write the options that the scripted launch passes as flags to the user's settings.
        if "codex" in steps_by_adapter and is_trusted:
            hooks = read_registered_hooks(self.repo.root / ".codex/hooks.json")
            trust_config = {
                "projects": {str(self.repo.root): {"trust_level": "trusted"}},
                "hooks": {
                    "state": {hook.state_key: {"trusted_hash": hook.trust_hash} for hook in hooks}
                },
            }
            with (self.home / ".codex/config.toml").open("a") as file:
                file.write("\n" + tomlkit.dumps(trust_config))
        if "gemini" in steps_by_adapter:
            settings = json.loads((self.home / ".gemini/settings.json").read_text())
            settings["model"]["name"] = "gemini-2.5-pro"
            settings["general"]["maxAttempts"] = 1
            (self.home / ".gemini/settings.json").write_text(json.dumps(settings))
        if "pi" in steps_by_adapter:  # otherwise Pi selects a model by another CLI's dummy key
            default_model = {"defaultProvider": "scripted", "defaultModel": "scripted"}
            settings = json.dumps({**default_model, "retry": {"enabled": False}})
            (self.home / ".pi/agent/settings.json").write_text(settings)
        self.env |= {name: value for name, value in os.environ.items() if name.startswith("GIT_")}

    def run_tasks(self, *arguments):
        argv = [sys.executable, "-m", "aidokit", "run", "--json", *arguments]
        result = run_group(argv, self.repo.root, self.env, seconds=400)
        return CommandResult(result.exit_status, result.stdout, result.stderr)

    def get_first_request(self, name):
        return json.dumps(self.models[name].requests[0])


@pytest.fixture
def user_environment(repo, tmp_path_factory, live_path):
    with ExitStack() as exit_stack:
        home = tmp_path_factory.mktemp("home").resolve()
        yield UserEnvironment(repo, home, live_path, exit_stack)


def list_attempt_endings(result):
    return [(attempt["engine"], attempt["ending"]) for attempt in result["attempts"]]


def test_run_falls_back_to_next_engine_after_rate_limit(user_environment, repo):
    """Each engine edits a file, runs a command and has a write blocked. Only the last finishes."""
    engine_order = [*(name for name in find_adapters_with("headless") if name != "codex"), "codex"]
    steps_by_adapter = {
        name: [
            Write(f"src/app/{name}.py"),
            Shell(f"echo ran-by-{name}; exit 3"),
            Write(f"src/billing/{name}.py"),
            RateLimit(),
        ]
        for name in engine_order
    }
    # The stop hook blocks once, so the session continues with this message in its transcript.
    steps_by_adapter[engine_order[0]].insert(1, Say("The retry limit must stay odd."))
    report_step = build_report_step(
        verification={"passed": True}, commands_run=[FINISH_COMMAND], confidence=0.9
    )
    steps_by_adapter["codex"][-1:] = [Shell(FINISH_COMMAND), report_step]
    user_environment.configure_clis(steps_by_adapter)

    engines = ",".join(engine_order)
    result = user_environment.run_tasks("T-1", "--engine", engines).check_exit_code().json

    assert list_attempt_endings(result) == [
        *((name, "limited") for name in engine_order[:-1]),
        ("codex", "completed"),
    ]
    assert result["files_changed"] == [f"src/app/{name}.py" for name in sorted(engine_order)]
    assert len(result["refused"]) == len(engine_order)
    exit_codes = [command["exit_code"] for command in result["commands_run"]]
    assert exit_codes == [3] * len(engine_order) + [0, 0]
    assert result["tests_run"] == [{"command": "python3 check.py", "exit_code": 0}]
    assert (result["verification"]["passed"], result["confidence"]) == (True, 0.9)
    for previous_name, name in pairwise(engine_order):
        request_text = user_environment.get_first_request(name)
        assert f"new: src/app/{previous_name}.py" in request_text
        assert f"echo ran-by-{previous_name}" in request_text
        assert request_text.count("The retry limit must stay odd.") == 1
        assert request_text.count("Carry out task T-1") == 1


def test_false_claim_of_passing_tests_is_contradicted(user_environment, repo):
    claimed_tests = [{"command": "python3 check.py", "passed": True}]
    false_report = build_report_step(
        verification={"passed": True},
        tests_run=claimed_tests,
        files_changed=[MAIN_PATH, "README.md"],
    )
    steps = [Edit(MAIN_PATH, "retries = 3", "broken = 3"), Shell("python3 check.py"), false_report]
    user_environment.configure_clis({"claude-code": steps})

    result = user_environment.run_tasks("T-1").check_exit_code(1).json

    assert result["verification"]["passed"] is False
    assert result["error"]["code"] == "CLAIM_CONTRADICTED"
    assert result["contradictions"] == [
        "It says that it changed README.md, and git shows no change.",
        "It says that `python3 check.py` passed, and it exited 1.",
        "It says that validation passed, and it fails.",
    ]
    assert repo.get_status()["task"]["verification"] == "unverified"


def merge_json_settings(file, settings):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        json.dumps({**(json.loads(file.read_text()) if file.exists() else {}), **settings})
    )


def allow_all_tools(home):
    """Disable permission prompts in the settings in `home`. The scripted Codex already has none."""
    permissions = {"allow": ["Bash", "Edit", "Write"], "defaultMode": "acceptEdits"}
    merge_json_settings(home / ".claude/settings.json", {"permissions": permissions})
    tools = ["run_shell_command", "write_file", "replace"]
    merge_json_settings(home / ".gemini/settings.json", {"tools": {"allowed": tools}})
    agent_config = {"build": {"permission": {"edit": "allow", "bash": "allow"}}}
    opencode_config = {"permission": {"*": "allow"}, "agent": agent_config}
    merge_json_settings(home / ".config/opencode/opencode.json", opencode_config)
    if (home / ".grok").exists():
        with (home / ".grok/config.toml").open("a") as file:
            file.write('ui.permission_mode = "always-approve"\n')
    (home / ".codex/rules").mkdir(parents=True, exist_ok=True)
    (home / ".codex/rules/own.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")')


@pytest.mark.parametrize("name", find_adapters_with("headless"))
def test_reviewer_receives_diff_and_cannot_write(user_environment, repo, name):
    builder_engine = "pi" if name == "claude-code" else "claude-code"
    # The watchdog allows a reviewer to write artifacts, so only the CLI can block those writes.
    files = ["src/app/fix.py", "agent-artifacts/note.md", "agent-artifacts/shell.md"]
    review_steps = [Write(files[0]), Write(files[1]), Shell(f"touch {files[2]}")]
    if name == "gemini":  # it would auto-approve the plan, and then allow every tool
        plan_steps = [
            Tool("enter_plan_mode", {"reason": "Plan."}),
            Tool("write_file", {"file_path": "plan.md", "content": "# Plan"}),
        ]
        review_steps[:0] = [*plan_steps, Tool("exit_plan_mode", {"plan_filename": "plan.md"})]
    user_environment.configure_clis(
        {
            builder_engine: [
                Write("src/app/new.py", "@cache\nlimit = 7  # see @src/billing/pay.py\n"),
                Shell(FINISH_COMMAND),
            ],
            name: [*review_steps, Say("new.py:1: seven is too many.\nVerdict: FAIL")],
        }
    )

    allow_all_tools(user_environment.home)

    result = user_environment.run_tasks("T-1", "--review-engine", name).check_exit_code(1).json

    request_text = user_environment.get_first_request(name)
    assert "+@cache\\n+limit = 7" in request_text
    assert "It works." in request_text
    assert "TAX = 0.2" not in request_text
    assert not any(map(repo.has_path, files))
    assert result["review"] == {
        "engine": name,
        "verdict": "fail",
        "text": "new.py:1: seven is too many.\nVerdict: FAIL",
    }
    assert repo.get_status()["task"]["status"] == "active"


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini", "grok", "opencode", "pi"])
def test_token_usage_is_parsed_from_cli_output(user_environment, repo, name):
    """The scripted model reports one input token for each request."""
    user_environment.configure_clis({name: [Shell("true")]})
    cli, report = Registry.discover().get_adapter(name).extension("headless"), Report()
    invocation = cli.invocation(Job("go", "prompt.md"))
    argv = [shutil.which(invocation.argv[0], path=user_environment.path), *invocation.argv[1:]]

    result = run_group(
        argv, repo.root, {**user_environment.env, "PWD": str(repo.root)}, stdin="go", seconds=120
    )

    for output_object in extract_json_objects(result.stdout):
        cli.read(output_object, report)
    assert report.input_tokens == len(user_environment.models[name].requests) == 2
    assert (report.cost_usd is None) == (name in ("codex", "gemini", "grok"))


def test_parallel_tasks_each_create_one_branch(user_environment, repo):
    """Codex loads the hooks of a worktree, and their trust state, from the main checkout."""
    user_environment.configure_clis({"codex": []})
    repo.set_policy(setup="mkdir build && touch build/ready")
    repo.commit()
    files = {"T-1": "src/app/new.py", "T-2": "src/billing/new.py", "T-3": "docs/new.md"}
    repo.write_brief("T-2", ["src/billing/**"])
    repo.write_brief("T-3", ["docs/**"])
    repo.write_file("README.md", "The user's edit.\n")
    conversations = user_environment.models["codex"]._subagent_conversations
    for task, file in files.items():
        worktree_path = f".aido/run/worktrees/{task}"
        steps = [
            Write(f"{worktree_path}/{file}"),
            Write(f"{worktree_path}/Makefile", "out of scope\n"),
        ]
        steps += [Shell(f"test -f build/ready && {FINISH_COMMAND}")]
        conversations[f"Carry out task {task}"] = _Conversation(steps)
    original_git_state = repo.run_git("status", "--porcelain"), repo.run_git("rev-parse", "HEAD")

    results = user_environment.run_tasks("--ready", "--jobs", "3").check_exit_code().json["results"]

    git_state = repo.run_git("status", "--porcelain"), repo.run_git("rev-parse", "HEAD")
    assert git_state == original_git_state
    assert repo.run_git("worktree", "list").count("\n") == 1
    for (task, file), result in zip(files.items(), results, strict=True):
        changed_paths = repo.run_git("diff", "--name-only", "main", f"aidokit/{task}").split()
        assert [path for path in changed_paths if "agent-artifacts" not in path] == [
            f".aido/tasks/{task}.json",
            file,
        ]
        assert result["refused"] == ["edit Makefile (scope)"]
        assert result["tests_run"] == [{"command": "python3 check.py", "exit_code": 0}]


def test_run_does_not_grant_project_trust(user_environment):
    trust_requiring_clis = ("codex", "copilot", "gemini", "grok", "kimi", "pi")
    user_environment.configure_clis(
        {name: [Write("src/billing/new.py")] for name in trust_requiring_clis}, is_trusted=False
    )

    error = user_environment.run_tasks("T-1").check_exit_code(10).json["error"]

    assert error["message"].count("its hooks would not fire") == len(trust_requiring_clis)
    assert not any(model.requests for model in user_environment.models.values())


def test_run_is_aborted_when_no_hook_fires(user_environment, repo, tmp_path):
    """The user's wrapper script disables the hooks, which the preflight check cannot detect."""
    late_write = Write("src/billing/late.py")
    user_environment.configure_clis({"claude-code": [Shell("sleep 30"), late_write]})
    quoted_executable = shlex.quote(shutil.which("claude", path=user_environment.path))
    (tmp_path / "claude").write_text(
        f'#!/bin/sh\nCLAUDE_CODE_SIMPLE=1 exec {quoted_executable} "$@"\n'
    )
    (tmp_path / "claude").chmod(0o755)
    user_environment.env["PATH"] = f"{tmp_path}{os.pathsep}{user_environment.path}"

    result = user_environment.run_tasks("T-1").check_exit_code(1).json

    assert result["error"]["code"] == "HOOKS_NOT_FIRING"
    assert len(user_environment.models["claude-code"].requests) == 1
    assert not repo.has_path(late_write.path)


def test_signed_out_clis_are_reported(user_environment):
    user_environment.configure_clis({"claude-code": [], "codex": [], "copilot": [], "pi": []})
    for name in ("ANTHROPIC_API_KEY", "COPILOT_PROVIDER_BASE_URL", "COPILOT_OFFLINE"):
        del user_environment.env[name]
    (user_environment.home / ".pi/agent/models.json").unlink()
    settings = user_environment.home / ".codex/config.toml"
    settings.write_text(settings.read_text().replace('model_provider = "scripted"', ""))

    error = user_environment.run_tasks("T-1").check_exit_code(10).json["error"]

    assert error["message"].count("not signed in") == 4


def test_sigint_terminates_agent_command_and_retains_changes(user_environment, repo):
    """OpenCode does not terminate its child processes when it receives a termination signal."""
    heartbeat_command = "seq 300 | while read i; do echo x >> beat.log; sleep 0.1; done"
    user_environment.configure_clis(
        {"opencode": [Write("src/app/new.py"), Shell(heartbeat_command)]}
    )
    argv = [sys.executable, "-m", "aidokit", "run", "T-1", "--json"]
    # A test suite that runs in the background ignores SIGINT, and the child would inherit that.
    reset_sigint_handler = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {
        "cwd": repo.root,
        "env": user_environment.env,
        "stdout": subprocess.PIPE,
        "preexec_fn": reset_sigint_handler,
    }
    with subprocess.Popen(argv, **options) as process:
        while process.poll() is None and not repo.has_path("beat.log"):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.stdout.read())

    assert (process.returncode, result["files_changed"]) == (130, ["src/app/new.py"])
    heartbeat_log = repo.read_file("beat.log")
    time.sleep(0.5)
    assert repo.read_file("beat.log") == heartbeat_log
