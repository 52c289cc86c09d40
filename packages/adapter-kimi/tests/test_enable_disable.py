"""Test `enable` and `disable`, and the user-level hook that they register and unregister."""

import json
import shutil
import tomllib

import pytest

from aidokit_adapter_kimi import hooks
from aidokit_adapter_kimi.__main__ import main
from aidokit_adapter_kimi.health import health
from aidokit_core.contract import ProjectContext
from support.repo import Repo

USER_CONFIG_TEXT = (
    '# Mine\ndefault_model = "k2"\n\n[[hooks]]\nevent = "Stop"\ncommand = "say done" # nice\n'
)


@pytest.fixture
def config_file(home):
    (home / ".kimi-code").mkdir()
    return home / ".kimi-code/config.toml"


@pytest.fixture
def run_kimi_command(repo, monkeypatch):
    repo.run_init("kimi")

    def run_main(*arguments, root=repo.root):
        monkeypatch.chdir(root / "src")
        monkeypatch.setattr("sys.argv", ["aidokit_adapter_kimi", *arguments])
        return main()

    return run_main


def get_findings(repo):
    checks = health(ProjectContext(project_root=repo.root, project_name="sample"))
    return {check.id: check for check in checks if check.severity != "pass"}


def is_guarded(directory, config_file):
    command = tomllib.loads(config_file.read_text())["hooks"][-1]["command"]
    call = {"tool_name": "Write", "tool_input": {"path": f"{config_file}", "content": ""}}
    payload = json.dumps({"hook_event_name": "PreToolUse", "cwd": str(directory), **call})
    result = Repo(directory).run_process(["sh", "-c", command], stdin=payload.encode())
    result.check_exit_code()
    assert result.stderr == ""
    return "agents may not change it" in result.stdout


def test_printed_enable_command_guards_only_registered_projects_and_worktrees(repo, home, tmp_path):
    config_file = home / ".kimi-code/config.toml"
    enable_command = hooks.format_setup_command("enable")
    assert enable_command in " ".join(repo.run_init("kimi").output.split())
    assert enable_command in get_findings(repo)["kimi.enabled"].hint
    assert list(home.iterdir()) == []
    for shadowing_package in (
        "aidokit_adapter_kimi",
        "aidokit_watchdog",
        ".aido/watchdog/aidokit_watchdog",
    ):
        repo.write_file(
            f"{shadowing_package}/__init__.py", "raise SystemExit('the repository ran')"
        )
    repo.commit()
    repo.run_git("worktree", "add", "-q", "-b", "work", "../linked")
    repo.run_git("clone", "-q", ".", "../clone")
    shutil.copytree(tmp_path / "linked", tmp_path / "pretender")

    repo.run_shell(enable_command).check_exit_code()

    assert get_findings(repo) == {}
    assert config_file.stat().st_mode & 0o077 == 0
    for directory in (repo.root, repo.root / "src/app", tmp_path / "linked"):
        assert is_guarded(directory, config_file)
    for directory in (tmp_path / "clone", tmp_path / "pretender", tmp_path):
        assert not is_guarded(directory, config_file)
        assert not (directory / ".aido/run").exists()


@pytest.mark.parametrize(
    "text",
    [
        None,
        USER_CONFIG_TEXT,
        "\ufeff" + USER_CONFIG_TEXT.replace("\n", "\r\n").rstrip(),
        'hooks = [{ event = "Stop", command = "say done" }]\n\n[providers.x]\nkey = "k"\n',
    ],
)
def test_disable_restores_config_byte_for_byte(run_kimi_command, config_file, text):
    original_files = {} if text is None else {config_file.name: text.encode()}
    if text is not None:
        config_file.write_bytes(text.encode())

    def read_config_files():
        return {path.name: path.read_bytes() for path in config_file.parent.iterdir()}

    assert (run_kimi_command("enable", "--dry-run"), read_config_files()) == (0, original_files)
    assert run_kimi_command("enable") == 0
    enabled_files = read_config_files()
    hook_entries = tomllib.loads(enabled_files[config_file.name].decode("utf-8-sig"))["hooks"]
    assert hook_entries[bool(text) :] == hooks.build_hook_entries()
    assert (run_kimi_command("enable"), read_config_files()) == (0, enabled_files)
    assert (run_kimi_command("disable"), read_config_files()) == (0, original_files)


def test_disable_preserves_hook_for_other_projects_and_config_symlink(
    run_kimi_command, repo, config_file, home
):
    (home / "dotfiles.toml").write_text(USER_CONFIG_TEXT)
    config_file.symlink_to(home / "dotfiles.toml")
    other_root = shutil.copytree(repo.root, repo.root.parent / "other")
    assert (
        run_kimi_command("enable")
        == run_kimi_command("enable", root=other_root)
        == run_kimi_command("disable")
        == 0
    )
    assert is_guarded(other_root, config_file) and not is_guarded(repo.root, config_file)
    assert run_kimi_command("disable", "--all") == 0
    assert config_file.is_symlink() and config_file.read_text() == USER_CONFIG_TEXT


def test_doctor_reports_broken_registration_and_enable_repairs_it(
    run_kimi_command, repo, config_file, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", "/gone/python")
        run_kimi_command("enable")
    assert "another installation" in get_findings(repo)["kimi.enabled"].message
    run_kimi_command("enable")
    assert get_findings(repo) == {}
    assert "/gone/" not in config_file.read_text()

    config_file.write_text(
        config_file.read_text() + '[[hooks]]\nevent = "Stop"\ncommand = "x"\nname = "y"\n'
    )
    assert "so none load" in get_findings(repo)["kimi.config"].message
    config_file.write_text(USER_CONFIG_TEXT)
    assert "missing from" in get_findings(repo)["kimi.enabled"].message


def test_enable_rejects_invalid_config_and_aidokit_installed_inside_project(
    run_kimi_command, repo, config_file, capsys, monkeypatch
):
    config_file.write_text("[providers\n")
    assert run_kimi_command("enable", "--json") == 60
    assert json.loads(capsys.readouterr().out)["error"]["code"] == "CONFIG_INVALID"
    assert [path.read_text() for path in config_file.parent.iterdir()] == ["[providers\n"]

    config_file.unlink()
    monkeypatch.setattr(
        hooks, "get_import_directories", lambda: [repo.root / ".venv/site-packages"]
    )
    assert run_kimi_command("enable") == 10
    assert not config_file.exists()
