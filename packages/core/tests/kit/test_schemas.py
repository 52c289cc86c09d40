"""Tests of the JSON schemas that aidokit ships."""

import json

import pytest
from jsonschema import Draft202012Validator

from aidokit_core import kit
from aidokit_core.artifacts.schemas import render_schema_files
from aidokit_core.contract import ProjectContext
from aidokit_core.errors import AidokitError
from aidokit_watchdog.state import policy, policy_schema

SHIPPED_SCHEMAS = {
    file.path.removeprefix(".aido/schemas/"): file.content
    for file in kit.emit_project_files(
        ProjectContext(project_root=".", project_name="x", tier="strict")
    )
    if file.path.startswith(".aido/schemas/")
}
POLICY_VALIDATOR = Draft202012Validator(json.loads(SHIPPED_SCHEMAS["policy.schema.json"]))
FULL_POLICY = {
    "$schema": "./schemas/policy.schema.json",
    "mode": "observe",
    "thresholds": {
        **policy_schema.POLICY_SCHEMA.apply_defaults({})["thresholds"],
        "stageTimeoutMinutes": dict.fromkeys(policy_schema.STAGES, 30),
    },
    "validation": [
        "pytest",
        {"command": "npm test", "paths": ["web/"], "knownFailures": ["a"], "always": True},
    ],
    "paths": {
        "generated": ["gen/**"],
        "docs": ["site/**"],
        "protected": ["ci/**"],
        "secrets": ["*.key"],
    },
    "commands": {"ask": ["terraform apply"], "block": ["kubectl"], "allow": ["npm publish"]},
    "review": {"requireTask": True, "requireFreshEvidence": False},
    "checkpoints": False,
    "setup": "npm ci",
}
REPLACEMENT_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    0.5,
    "",
    " ",
    "x",
    "enforce",
    [],
    ["x"],
    [1],
    {},
    {"x": 1},
]


def test_shipped_schemas_match_models():
    assert render_schema_files() == SHIPPED_SCHEMAS, "run python -m aidokit_core.artifacts.schemas"
    for text in SHIPPED_SCHEMAS.values():
        Draft202012Validator.check_schema(json.loads(text))


def generate_mutations(value):
    """Yield copies of `value` with one element replaced, removed or added."""
    yield from REPLACEMENT_VALUES
    if isinstance(value, dict):
        yield {**value, "unknown": 1}
        for key, item in value.items():
            yield {
                other_key: other_item for other_key, other_item in value.items() if other_key != key
            }
            yield from ({**value, key: mutation} for mutation in generate_mutations(item))
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from (
                [*value[:index], mutation, *value[index + 1 :]]
                for mutation in generate_mutations(item)
            )


def is_accepted_by_watchdog(sample):
    try:
        policy.parse_policy(json.dumps(sample))
    except AidokitError:
        return False
    return True


@pytest.mark.parametrize("is_accepted", [True, False])
def test_policy_schema_agrees_with_watchdog_parser(is_accepted):
    samples = [
        sample
        for sample in (FULL_POLICY, *generate_mutations(FULL_POLICY))
        if is_accepted_by_watchdog(sample) == is_accepted
    ]
    assert len(samples) > 50
    assert [sample for sample in samples if POLICY_VALIDATOR.is_valid(sample) != is_accepted] == []
