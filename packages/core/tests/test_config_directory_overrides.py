"""An environment variable can override the default path of a CLI's configuration directory."""

from pathlib import Path

import pytest

from support.agent import Agent


@pytest.mark.parametrize("configured_path", ["~/work-account", "/srv/work-account"])
def test_overridden_directory_protects_settings_and_allows_plans(task, configured_path):
    config_directory = Path(configured_path).expanduser()
    agent = Agent(task, env={"CLAUDE_CONFIG_DIR": str(config_directory)})
    response = agent.check_write(config_directory / "settings.json")
    assert "can disable the watchdog" in response.reason
    assert not agent.check_write(config_directory / "plans/plan.md").is_refused
    assert "Out of scope" in Agent(task).check_write(config_directory / "plans/plan.md").reason
