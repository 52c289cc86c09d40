"""Test that the model is instructed to warn the user if a subdirectory session has no hooks."""

import json

import pytest

from aidokit_adapter_claude_code.adapter import LOCAL_SETTINGS_PATH
from support.live import run_scenario

pytestmark = pytest.mark.live


def capture_first_request(repo, adapter, live_path, start_directory):
    return json.dumps(
        run_scenario(repo, adapter, live_path, [], start_in=start_directory).requests[0]
    )


def test_claude_code_receives_warning_only_when_hooks_are_not_loaded(project, live_path):
    warning = "aidokit guards and records nothing in this session"
    assert warning not in capture_first_request(project, "claude-code", live_path, "src")
    (project.root / LOCAL_SETTINGS_PATH).unlink()  # as in a fresh clone
    assert warning not in capture_first_request(project, "claude-code", live_path, "")
    assert warning in capture_first_request(project, "claude-code", live_path, "src")


@pytest.mark.parametrize("adapter", ["gemini", "pi"])
def test_subdirectory_warning_reaches_cli_that_loads_only_rules(repo, live_path, adapter):
    repo.run_init(adapter)
    request_text = capture_first_request(repo, adapter, live_path, "src")
    assert "started below this file's directory runs no hooks" in request_text
