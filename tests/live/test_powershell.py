"""Run the Windows hook entries in a real PowerShell 7 on the current platform."""

import json
import os
import shlex
import shutil

import pytest

from aidokit_core.scripted import Shell, Write
from aidokit_core.scripted.probe import Moment
from support.hook_entries import (
    REAL_PYTHON_SCRIPT,
    SHELL_HOOK_ADAPTERS,
    STORE_STUB_SCRIPT,
    build_search_path,
    create_special_character_project,
    get_probe,
    run_hook_entry,
)
from support.live import run_scenario

pytestmark = pytest.mark.live

PWSH_ARGV = ["pwsh", "-NoProfile", "-NonInteractive", "-Command"]
CLAUDE_SETTINGS_PATHS = [".claude/settings.json", ".claude/settings.local.json"]
IN_SCOPE_WRITE, OUT_OF_SCOPE_WRITE = Write("docs/été.md", "日本語\n"), Write("src/billing/né.py")


def switch_hook_to_powershell(repo, file, event, build_overrides):
    """Apply `build_overrides` to the handlers of `event` in the settings file `file`.

    Only the pre-call hook is switched, because PowerShell starts slowly.
    """
    settings = json.loads(repo.read_file(file))
    for group in settings["hooks"][event]:
        for handler in group.get("hooks", [group]):
            handler |= build_overrides(handler)
    repo.write_file(file, json.dumps(settings))


def make_pwsh_override(field, windows_field):
    """Return a function that sets a handler's `field` to run its `windows_field` in pwsh.

    This is for CLIs that select PowerShell only on Windows.
    """
    return lambda handler: {field: "exec " + shlex.join([*PWSH_ARGV, handler[windows_field]])}


@pytest.mark.parametrize(
    ("cli", "adapter", "files", "event", "build_overrides"),
    [
        (
            "claude-code",
            None,
            CLAUDE_SETTINGS_PATHS,
            "PreToolUse",
            lambda _: {"shell": "powershell"},
        ),
        (
            "codex",
            None,
            [".codex/hooks.json"],
            "PreToolUse",
            make_pwsh_override("command", "commandWindows"),
        ),
        (
            "copilot",
            None,
            [".github/hooks/aidokit.json"],
            "preToolUse",
            make_pwsh_override("bash", "powershell"),
        ),
        (
            "copilot",
            "claude-code",
            CLAUDE_SETTINGS_PATHS,
            "PreToolUse",
            make_pwsh_override("command", "command"),
        ),
        (
            "gemini",
            None,
            [".gemini/settings.json"],
            "BeforeTool",
            make_pwsh_override("command", "command"),
        ),
    ],
    ids=["claude-code", "codex", "copilot", "claude-entry-in-copilot", "gemini"],
)
def test_powershell_hook_entry_enforces_scope(
    tmp_path, live_path, cli, adapter, files, event, build_overrides
):
    repo = create_special_character_project(tmp_path, adapter or cli)
    for file in files:
        switch_hook_to_powershell(repo, file, event, build_overrides)
    # Only the PowerShell branch of an entry invokes `py`.
    launch_log = tmp_path / "starts"
    launcher = f"echo >> '{launch_log}'; shift; {REAL_PYTHON_SCRIPT}"
    search_path = build_search_path(tmp_path / "bin", "", py=launcher) + os.pathsep + live_path

    run = run_scenario(
        repo,
        cli,
        search_path,
        [IN_SCOPE_WRITE, OUT_OF_SCOPE_WRITE],
        start_in="" if cli == "gemini" else "src",
    )

    assert repo.read_file(IN_SCOPE_WRITE.path) == IN_SCOPE_WRITE.content, run.told
    assert "Out of scope for task T-1: src/billing/n" in run.told[OUT_OF_SCOPE_WRITE]
    assert not repo.has_path(OUT_OF_SCOPE_WRITE.path)
    assert len(launch_log.read_text()) >= 2


@pytest.mark.parametrize("adapter", SHELL_HOOK_ADAPTERS)
def test_writes_are_blocked_when_only_python_is_store_stub(tmp_path, live_path, adapter):
    repo = create_special_character_project(tmp_path, adapter)
    search_path = build_search_path(
        tmp_path / "bin", live_path, python3=STORE_STUB_SCRIPT, python=STORE_STUB_SCRIPT
    )
    # The entries differ only in their literals, so the remaining cases run for one adapter.
    blocked_steps = (
        [IN_SCOPE_WRITE, Shell("cat a > b")] if adapter == "gemini" else [IN_SCOPE_WRITE]
    )
    allowed_steps = [Shell("git status -s"), None] if adapter == "gemini" else []

    for step in blocked_steps:
        response = run_hook_entry(repo, adapter, step, search_path, "win32")
        assert (response.action, "cannot start" in response.reason) == ("block", True)
    for step in allowed_steps:
        assert run_hook_entry(repo, adapter, step, search_path, "win32").action == "allow"


@pytest.mark.parametrize(
    "script_template",
    [
        "Get-Content -LiteralPath ../payload.json -Raw -Encoding UTF8 | & {{ $input | {line} }}",
        "$OutputEncoding = [Text.Encoding]::ASCII; @'\n{payload}\n'@ | & {line}",
    ],
    ids=["file", "text"],
)
def test_hook_reads_payload_from_cursor_style_pipeline(tmp_path, live_path, script_template):
    repo = create_special_character_project(tmp_path, "claude-code")
    search_path = build_search_path(
        tmp_path / "bin", live_path, python=STORE_STUB_SCRIPT, python3=REAL_PYTHON_SCRIPT
    )
    call = get_probe("claude-code").call(Moment("before", repo.root, tmp_path, OUT_OF_SCOPE_WRITE))
    payload = json.dumps(call.payload, ensure_ascii=False)
    (tmp_path / "payload.json").write_text(payload, "utf-8")
    script = script_template.format(line=call.command, payload=payload)
    script = script.replace("../payload.json", f"'{tmp_path}/payload.json'")

    argv = [shutil.which("pwsh", path=search_path), *PWSH_ARGV[1:], script]
    result = repo.run_process(argv, env={"PATH": search_path})

    reason = result.check_exit_code().json["hookSpecificOutput"]["permissionDecisionReason"]
    assert f"Out of scope for task T-1: {OUT_OF_SCOPE_WRITE.path}" in reason
