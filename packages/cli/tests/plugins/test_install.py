"""Tests for `plugin install`, `list` and `remove` with stub CLIs. Live tests use real CLIs."""

import json
import os

import pytest

from support import plugins
from support.repo import Repo

_PI_STUB_SCRIPT = """#!/bin/sh
case $1 in
install) [ -e "$HOME/refuse" ] && { echo "disk is full" >&2; exit 1; }; echo "  $2" > "$HOME/list";;
remove) rm "$HOME/list";;
list) cat "$HOME/list" 2>/dev/null; exit 0;;
esac
"""
_GEMINI_STUB_SCRIPT = """#!/bin/sh
case $2 in
install) echo "already installed" >&2; exit 1;;
uninstall) touch "$HOME/uninstalled";;
list) echo '[{"name": "careful-git", "installMetadata": {"source": "/theirs"}}]';;
esac
"""
KIMI_REGISTRY_PATH = ".kimi-code/plugins/installed.json"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    bin_directory = plugins.write_files(
        tmp_path / "bin", {"pi": _PI_STUB_SCRIPT, "kimi": "#!/bin/sh\n"}
    )
    for program in bin_directory.iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{bin_directory}{os.pathsep}{os.environ['PATH']}")
    return Repo(plugins.create_example_plugin(tmp_path / "example"))


def get_install_states(plugin):
    entries = plugin.run_aidokit("plugin", "list", "--json").check_exit_code().json["plugins"]
    return {entry["target"]: entry["state"] for entry in entries}


def test_install_prints_commands_and_changes_nothing_before_confirmation(plugin, home):
    for flags, exit_code in ((["--dry-run"], 0), ([], 40)):
        output = plugin.run_aidokit("plugin", "install", *flags).check_exit_code(exit_code).stdout
        assert "handlers.py:refuse_forced_push" in output and "pi install" in output
    plugin.run_aidokit("plugin", "install", "--target", "pi,codex", "--yes").check_exit_code(10)
    assert list(home.iterdir()) == []


def test_install_and_remove_preserve_other_plugins(plugin, home):
    original_registry = json.dumps(
        {"version": 1, "plugins": [{"id": "theirs", "root": "/x"}]}, indent=2
    )
    plugins.write_files(home, {KIMI_REGISTRY_PATH: original_registry})
    for _ in range(2):
        plugin.run_aidokit("plugin", "install", "--yes").check_exit_code()
    assert get_install_states(plugin) == {"kimi": "installed", "pi": "installed"}
    assert len(json.loads((home / KIMI_REGISTRY_PATH).read_text())["plugins"]) == 2

    (home / "list").unlink()
    assert get_install_states(plugin)["pi"] == "the CLI does not list it"
    plugin.run_aidokit("plugin", "remove", "careful-git", "--yes").check_exit_code()

    assert get_install_states(plugin) == {}
    assert (home / KIMI_REGISTRY_PATH).read_text() == original_registry
    plugin.run_aidokit("plugin", "remove", "careful-git", "--yes").check_exit_code(2)


def test_failed_target_does_not_block_other_targets(plugin, home):
    (home / "refuse").touch()
    result = plugin.run_aidokit("plugin", "install", "--target", "pi,kimi", "--yes", "--json")
    result.check_exit_code(21)
    assert "disk is full" in result.json["results"]["pi"]
    assert get_install_states(plugin) == {"kimi": "installed", "pi": "the CLI does not list it"}

    plugin.run_aidokit("plugin", "remove", "careful-git", "--yes").check_exit_code()
    assert json.loads((home / KIMI_REGISTRY_PATH).read_text()) == {"version": 1, "plugins": []}


@pytest.mark.parametrize("text", ['{"plugins": [{"id": "careful-git", "root": "/x"}]}', '{"plu'])
def test_conflicting_or_malformed_registry_is_not_modified(plugin, home, text):
    plugins.write_files(home, {KIMI_REGISTRY_PATH: text})
    assert plugin.run_aidokit("plugin", "install", "--target", "kimi", "--yes").exit_code
    assert (home / KIMI_REGISTRY_PATH).read_text() == text and get_install_states(plugin) == {}


def test_external_plugin_with_same_name_is_not_uninstalled(plugin, home, tmp_path):
    plugins.write_files(tmp_path / "bin", {"gemini": _GEMINI_STUB_SCRIPT})
    (tmp_path / "bin/gemini").chmod(0o755)
    for _ in range(2):
        plugin.run_aidokit("plugin", "install", "--target", "gemini", "--yes").check_exit_code(21)
    plugin.run_aidokit("plugin", "remove", "careful-git", "--yes").check_exit_code()
    assert not (home / "uninstalled").exists()
