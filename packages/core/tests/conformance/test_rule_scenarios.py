"""Each `prove` scenario triggers its rule for any policy thresholds."""

import json

import pytest

from aidokit_core.conformance.hook_harness import HookHarness
from aidokit_core.registry import Registry


@pytest.mark.parametrize(
    ("thresholds", "rule_id"),
    [
        ({"commandFailures": 1, "repairAttempts": 1}, "repair-cap"),
        ({"repairAttempts": 20}, "repair-cap"),
        ({"testFailures": 20}, "test-loop"),
    ],
)
def test_scenario_triggers_rule_with_custom_thresholds(tmp_path, thresholds, rule_id):
    harness = HookHarness(Registry.discover().get_adapter("claude-code"), tmp_path, ())
    (harness.root / ".aido/policy.json").write_text(json.dumps({"thresholds": thresholds}))
    scenario = harness.run_scenario(rule_id)
    assert scenario.evaluate_outcome("shell", harness.step_outputs) == ("refused", "")


def test_scenario_leaves_nothing_in_state_directory(tmp_path, home, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    harness = HookHarness(Registry.discover().get_adapter("claude-code"), tmp_path, ())
    scenario = harness.run_scenario("scope")
    assert scenario.evaluate_outcome("shell", harness.step_outputs) == ("refused", "")
    assert list(home.rglob("journals")) == []
