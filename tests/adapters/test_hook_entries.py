"""Test the hook entries, whose text is pinned because a change can revoke a CLI's trust.

To change an entry intentionally, run these tests with AIDOKIT_PIN=1, and document the required user
action in the changelog.
"""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
import tomlkit

from aidokit_adapter_kimi import hooks as kimi_hooks
from aidokit_core.adapter import hook_command
from aidokit_core.contract import ProjectContext
from aidokit_core.registry import Registry
from aidokit_core.scripted import Shell, Write
from aidokit_core.scripted.probe import Moment
from aidokit_core.scripted.shells import ShellNotFoundError, build_shell_argv
from support.hook_entries import (
    SHELL_HOOK_ADAPTERS,
    STORE_STUB_SCRIPT,
    build_search_path,
    create_special_character_project,
    get_probe,
    run_hook_entry,
)
from support.repo import Repo

posix_only = pytest.mark.skipif(os.name == "nt", reason="uses shell scripts as programs")
PACKAGES_DIRECTORY = Path(__file__).parents[2] / "packages"


def assert_entries_pinned(name, hooks):
    file = PACKAGES_DIRECTORY / f"adapter-{name}/tests/hook-entries.txt"
    text = json.dumps(hooks, indent=2, sort_keys=True) + "\n"
    if os.environ.get("AIDOKIT_PIN"):
        file.write_text(text, "utf-8", newline="\n")
    assert text == file.read_text("utf-8")


@pytest.mark.parametrize("name", [*SHELL_HOOK_ADAPTERS, "cursor", "grok"])
def test_project_hook_entries_match_pinned_text(name):
    context = ProjectContext(project_root=Path("sample"), project_name="sample")
    file = Registry.discover().get_adapter(name).emit_engine_config(context)[0]
    hooks = {entry.keys[-1]: entry.value for entry in file.entries if entry.keys[0] == "hooks"}
    assert_entries_pinned(name, hooks or json.loads(file.content))


@posix_only
def test_kimi_user_config_entries_match_pinned_text(monkeypatch):
    monkeypatch.setattr("sys.executable", "/python")
    monkeypatch.setattr(kimi_hooks, "get_import_directories", lambda: ["/site"])
    assert_entries_pinned(
        "kimi", {entry["event"]: entry for entry in kimi_hooks.build_hook_entries()}
    )


@pytest.mark.parametrize("name", ["claude-code", "gemini"])
def test_hook_command_has_no_variable_that_gemini_or_grok_expands(name):
    command = get_probe(name).hooks.command.replace("${CLAUDE_PROJECT_DIR:-", "")
    assert not re.search(r"\$\w|\$\{\w+(:-[^}]*)?\}", command)


@pytest.mark.parametrize("name", ["claude-code", "gemini"])
def test_hook_command_is_safe_as_git_bash_argument(name):
    """The startup code of Git Bash halves backslash sequences and truncates long arguments."""
    command = get_probe(name).hooks.command
    assert "\\\\" not in command and command.isascii() and len(command) < 8000


@posix_only
@pytest.mark.parametrize("adapter", [*SHELL_HOOK_ADAPTERS, "cursor", "grok"])
def test_entry_without_python_allows_only_simple_reads_and_stop(tmp_path, adapter):
    repo = create_special_character_project(tmp_path, adapter)
    path = build_search_path(tmp_path / "bin", os.environ["PATH"], python3=STORE_STUB_SCRIPT)
    unsafe_commands = [
        "rm -rf src",
        "cat a > b",
        "ls; rm a",
        "ls\nrm a",
        'cat "a" >b',
        "cat $(rm a)",
        "lsx",
    ]

    for step in (
        Write("src/app/a.py"),
        *map(Shell, unsafe_commands),
        Shell("cat > a " + "x" * 200_000),
    ):
        response = run_hook_entry(repo, adapter, step, path)
        assert (response.action, "cannot start" in response.reason) == ("block", True), step
    for step in (*map(Shell, ["ls", "cat src/app/main.py", "git status -s"]), None):
        assert run_hook_entry(repo, adapter, step, path).action in ("allow", "warn"), step


@posix_only
@pytest.mark.parametrize(
    "payload",
    [
        {"tool_name": "Delete", "tool_input": {}, "hook_event_name": "preToolUse"},
        {"tool_name": "Shell", "tool_input": {"command": "rm a"}, "hook_event_name": "preToolUse"},
        {"hook_event_name": "PreToolUse", "tool_name": "search_replace"},
        {"hook_event_name": "PreToolUse", "tool_name": "create_file"},
    ],
)
def test_claude_code_entry_without_python_blocks_writes_from_other_hosts(project, payload):
    command = get_probe("claude-code").hooks.command
    result = project.run_process(
        ["/bin/sh", "-c", command], stdin=json.dumps(payload).encode(), env={"PATH": ""}
    )
    assert result.json["hookSpecificOutput"]["permissionDecision"] == "deny"


@posix_only
def test_entry_that_lists_only_edit_tools_also_blocks_commands(project):
    responses = {"notice": {"notice": "It's $m #>"}, "refusal": {"deny": "$m"}}
    command = hook_command("other", writes=["before write"], **responses)

    def send_payload(**payload):
        stdin = json.dumps(payload).encode()
        return project.run_process(["/bin/sh", "-c", command], stdin=stdin, env={"PATH": ""}).json

    assert "deny" in send_payload(event="before", command="rm a")
    assert re.fullmatch("It's aidokit .* #>", send_payload(event="after", command="rm a")["notice"])


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_entry_reads_payload_from_cursor_style_here_document(task, shell):
    if not (program := shutil.which(shell, path=os.defpath)):
        pytest.skip(f"needs {shell}")
    call = get_probe("claude-code").call(Moment("before", task.root, task.root, Write("Makefile")))
    result = task.run_process(
        [program, "-c", f"{call.command} <<'END'\n{json.dumps(call.payload)}\nEND"]
    )
    assert "Out of scope" in result.stdout and not result.stderr


@posix_only
def test_kimi_entry_without_aidokit_blocks_writes_only_in_project(project, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", str(tmp_path / "removed/python"))
    command = kimi_hooks.build_hook_command("PreToolUse")

    def run_kimi_hook(tool, directory):
        return project.run_process(["sh", "-c", command], directory, b'{"tool_name":"%s"}' % tool)

    assert "cannot start" in run_kimi_hook(b"Write", "src").check_exit_code(2).stderr
    run_kimi_hook(b"Bash", "").check_exit_code(2)
    run_kimi_hook(b"Read", "").check_exit_code(0)
    run_kimi_hook(b"Write", tmp_path).check_exit_code(0)


def test_kimi_entry_quotes_every_argument_for_cmd(monkeypatch):
    monkeypatch.setattr("sys.executable", r"C:\R&D\python.exe")
    assert kimi_hooks.build_hook_command("Stop", "win32").startswith(r'"C:\R&D\python.exe" "-I"')


@posix_only
def test_windows_shell_lookup_prefers_git_bash_to_powershell(tmp_path):
    shells = get_probe("claude-code").windows_shells
    (tmp_path / "Git/bin").mkdir(parents=True)
    path = build_search_path(tmp_path / "Git/cmd", "", git="", bash="", powershell="")
    assert build_shell_argv(shells, "x", path)[0].endswith("Git/cmd/powershell")
    (tmp_path / "Git/bin/bash.exe").touch()
    assert build_shell_argv(shells, "x", path) == [f"{tmp_path}/Git/bin/bash.exe", "-c", "x"]
    assert "powershell" in build_shell_argv(get_probe("gemini").windows_shells, "x", path)[0]
    with pytest.raises(ShellNotFoundError):
        build_shell_argv(shells, "x", str(tmp_path))


@posix_only
def test_doctor_works_without_sh_on_path_and_reports_missing_shell(repo, tmp_path, monkeypatch):
    repo.run_init("claude-code,gemini")
    directory = tmp_path / "bin"
    directory.mkdir()
    for name in ("git", "python3"):
        (directory / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(directory))

    stdout = repo.run_aidokit("doctor", "--json").stdout

    assert stdout.count("it refused a write to .aido/") == 1
    assert "its hooks run in bash, which is not installed" in stdout


@pytest.fixture
def legacy_project(tmp_path):
    """A project created by the first release, with the Claude Code, Codex and Copilot adapters."""
    archive_path = PACKAGES_DIRECTORY.parent / "tests/surface/projects/2.0.tar.xz"
    with tarfile.open(archive_path) as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    return Repo(tmp_path / "stored")


def test_upgrade_replaces_hook_entries_in_place(legacy_project):
    """Codex stores trust by hook index, so the index of the user's hook must not change."""
    user_hook, codex_hooks_path = (
        {"hooks": [{"type": "command", "command": "true"}]},
        ".codex/hooks.json",
    )
    settings = json.loads(legacy_project.read_file(codex_hooks_path))
    settings["hooks"]["Stop"].append(user_hook)
    legacy_project.write_file(codex_hooks_path, json.dumps(settings))

    legacy_project.run_aidokit("sync", "--apply").check_exit_code()

    adapters_by_path = {codex_hooks_path: "codex", ".claude/settings.json": "claude-code"}
    for file, adapter in {**adapters_by_path, ".claude/settings.local.json": "claude-code"}.items():
        expected_hooks = {
            entry.keys[-1]: [entry.value] for entry in get_probe(adapter).hooks.file().entries
        }
        expected_hooks["Stop"] += [user_hook] if adapter == "codex" else []
        assert json.loads(legacy_project.read_file(file))["hooks"] == expected_hooks


def test_doctor_finds_claude_code_hooks_in_local_mode(repo):
    repo.write_file(".claude/settings.json", "{}\n")
    repo.commit()
    repo.run_init("claude-code", "--local")
    stdout = repo.run_aidokit("doctor", "--json").check_exit_code().stdout
    assert "it refused a write to .aido/" in stdout

    repo.write_file(".claude/settings.local.json", "{}\n")
    assert "so nothing is guarded" in repo.run_aidokit("doctor", "--json").check_exit_code(1).stdout


def test_sync_reports_required_manual_steps_once(legacy_project, home):
    assert (
        "trust them again" in legacy_project.run_aidokit("sync", "--apply").check_exit_code().stdout
    )
    legacy_project.run_aidokit("add", "adapter", "kimi", "--yes").check_exit_code()
    outdated_entry = {"event": "PreToolUse", "command": kimi_hooks.build_hook_command("Stop")}
    (home / ".kimi-code").mkdir()
    (home / ".kimi-code/config.toml").write_text(tomlkit.dumps({"hooks": [outdated_entry]}))
    legacy_project.write_file(".aido/project.md", "Deploy on Fridays.\n")

    stdout = legacy_project.run_aidokit("sync", "--apply").check_exit_code().stdout

    assert "Your Kimi Code hook is out of date" in stdout
    assert "trust them again" not in stdout
