"""Define each policy setting, for the validator, the JSON schema and the policy template."""

from __future__ import annotations

from aidokit_watchdog import fastjson

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    SchemaViolation = tuple[tuple[Any, ...], str, str]
    """The key path of an invalid value, the error message, and the hint."""

STAGES = ("build", "review", "maintain")


class ScalarSchema:
    """The schema of a scalar that satisfies `predicate`, or of an `object_alternative`."""

    def __init__(
        self,
        expected_description: str,
        predicate: Callable[[Any], bool],
        json_schema: dict[str, Any],
        object_alternative: ObjectSchema | None = None,
    ) -> None:
        self.expected_description = expected_description
        self.predicate = predicate
        self.object_alternative = object_alternative
        self._json_schema = json_schema

    def with_alternative(self, schema: ObjectSchema) -> ScalarSchema:
        """Return a copy of this schema that also accepts objects that match `schema`."""
        return ScalarSchema(self.expected_description, self.predicate, self._json_schema, schema)

    def find_error(self, value: Any, keys: tuple[Any, ...]) -> SchemaViolation | None:
        """Return the error in `value`, which is at the key path `keys`, or None if it is valid."""
        if self.object_alternative and isinstance(value, dict):
            return self.object_alternative.find_error(value, keys)
        if self.predicate(value):
            return None
        return keys, _format_invalid_value(value), f"Make it {self.expected_description}."

    def to_json_schema(self) -> dict[str, Any]:
        if self.object_alternative:
            return {"anyOf": [self._json_schema, self.object_alternative.to_json_schema()]}
        return self._json_schema


class ListSchema:
    """The schema of a list whose elements all match `item_schema`."""

    def __init__(self, item_schema: ScalarSchema) -> None:
        self.item_schema = item_schema

    def find_error(self, value: Any, keys: tuple[Any, ...]) -> SchemaViolation | None:
        """Return the first error in `value`, which is at the key path `keys`, or None."""
        if not isinstance(value, list):
            return keys, _format_invalid_value(value), "Make it a list, in brackets."
        errors = (
            self.item_schema.find_error(item, (*keys, index)) for index, item in enumerate(value)
        )
        return next(filter(None, errors), None)

    def to_json_schema(self) -> dict[str, Any]:
        return {"type": "array", "items": self.item_schema.to_json_schema()}


class Setting:
    """One policy key. If `is_in_template`, a new project's policy includes it."""

    def __init__(
        self,
        schema: ScalarSchema | ListSchema | ObjectSchema,
        default: Any,
        description: str,
        is_in_template: bool = True,
    ) -> None:
        self.schema, self.default = schema, default
        self.description, self.is_in_template = description, is_in_template


class ObjectSchema:
    """The schema of an object that has only the keys in `settings`, including `required_key`."""

    def __init__(self, settings: dict[str, Setting], required_key: str = "") -> None:
        self.settings, self.required_key = settings, required_key

    def find_error(self, value: Any, keys: tuple[Any, ...] = ()) -> SchemaViolation | None:
        """Return the first error in `value`, which is at the key path `keys`, or None."""
        if not isinstance(value, dict):
            return keys, _format_invalid_value(value), "Make it an object, in braces."
        if self.required_key and self.required_key not in value:
            return keys, f"has no {self.required_key}", f'Add "{self.required_key}".'
        for key, item in value.items():
            if key not in self.settings:
                return (*keys, key), "is not a setting", f"Use one of: {', '.join(self.settings)}."
            error = self.settings[key].schema.find_error(item, (*keys, key))
            if error:
                return error
        return None

    def to_json_schema(self) -> dict[str, Any]:
        properties = {
            key: {
                "description": setting.description,
                **setting.schema.to_json_schema(),
                **({} if setting.default is None else {"default": setting.default}),
            }
            for key, setting in self.settings.items()
        }
        required = {"required": [self.required_key]} if self.required_key else {}
        no_extra_keys = {"additionalProperties": False}
        return {"type": "object", "properties": properties, **required, **no_extra_keys}

    def apply_defaults(self, fields: dict[str, Any], is_template: bool = False) -> dict[str, Any]:
        """Return `fields` with defaults for missing keys; only template keys if `is_template`."""
        return {
            key: setting.schema.apply_defaults(fields.get(key, {}), is_template)
            if isinstance(setting.schema, ObjectSchema)
            else fields.get(key, setting.default)
            for key, setting in self.settings.items()
            if setting.is_in_template or not is_template
        }


def _format_invalid_value(value: object) -> str:
    return f"cannot be {repr(value) if isinstance(value, str) else fastjson.dumps(value)}"


def _is_nonempty_string(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _build_integer_schema(minimum: int) -> ScalarSchema:
    return ScalarSchema(
        f"an integer of at least {minimum}",
        lambda value: type(value) is int and value >= minimum,
        {"type": "integer", "minimum": minimum},
    )


_STRING_SCHEMA = ScalarSchema(
    "a non-empty string", _is_nonempty_string, {"type": "string", "pattern": "\\S"}
)
_STRING_LIST_SCHEMA = ListSchema(_STRING_SCHEMA)
_BOOLEAN_SCHEMA = ScalarSchema(
    "true or false", lambda value: type(value) is bool, {"type": "boolean"}
)
_MINUTES_SCHEMA = ScalarSchema(
    "a number of minutes above 0",
    lambda value: type(value) in (int, float) and value > 0,
    {"type": "number", "exclusiveMinimum": 0},
)
_MODE_SCHEMA = ScalarSchema(
    '"enforce" or "observe"',
    lambda value: value in ("enforce", "observe"),
    {"enum": ["enforce", "observe"]},
)
_OPTIONAL_COMMAND_SCHEMA = ScalarSchema(
    "a command",
    lambda value: value is None or _is_nonempty_string(value),
    {"type": ["string", "null"], "pattern": "\\S"},
)
DEFAULT_STAGE_MINUTES = 60

_STAGE_TIMEOUTS_SCHEMA = ObjectSchema(
    {s: Setting(_MINUTES_SCHEMA, DEFAULT_STAGE_MINUTES, f"The {s} stage.") for s in STAGES}
)
_THRESHOLDS_SCHEMA = ObjectSchema(
    {
        "testFailures": Setting(_build_integer_schema(1), 3, "Failures of the same test."),
        "commandFailures": Setting(_build_integer_schema(1), 5, "Failures of the same command."),
        "fileEdits": Setting(
            _build_integer_schema(1), 5, "Edits of one file, each after a failed check."
        ),
        "repairAttempts": Setting(
            _build_integer_schema(0),
            2,
            "Returns to building after a failed review or `task finish`.",
        ),
        "stageTimeoutMinutes": Setting(
            _MINUTES_SCHEMA.with_alternative(_STAGE_TIMEOUTS_SCHEMA),
            DEFAULT_STAGE_MINUTES,
            "The agent's working time in one stage.",
        ),
        "validationMinutes": Setting(
            _MINUTES_SCHEMA, 30, "The time limit of one validation command."
        ),
    }
)
VALIDATION_SCHEMA = ObjectSchema(
    {
        "command": Setting(_STRING_SCHEMA, None, "A shell command, run from the project's root."),
        "paths": Setting(_STRING_LIST_SCHEMA, [], "Run it only when one of these changed."),
        "knownFailures": Setting(_STRING_LIST_SCHEMA, [], "Tests that may keep failing."),
        "always": Setting(_BOOLEAN_SCHEMA, False, "Run it even when a brief names other commands."),
    },
    required_key="command",
)
_PATHS_SCHEMA = ObjectSchema(
    {
        "generated": Setting(_STRING_LIST_SCHEMA, [], "Commands may write and delete these."),
        "docs": Setting(_STRING_LIST_SCHEMA, [], "More pages that the maintainer may write."),
        "protected": Setting(_STRING_LIST_SCHEMA, [], "These need approval, even in scope."),
        "secrets": Setting(
            _STRING_LIST_SCHEMA, [], "More files that must not be shown, committed or sent."
        ),
    }
)
_COMMANDS_SCHEMA = ObjectSchema(
    {
        "ask": Setting(_STRING_LIST_SCHEMA, [], "These need the user's approval."),
        "block": Setting(_STRING_LIST_SCHEMA, [], "These are refused."),
        "allow": Setting(
            _STRING_LIST_SCHEMA, [], "These pass, although a built-in rule would ask."
        ),
    }
)
_REVIEW_SCHEMA = ObjectSchema(
    {
        "requireTask": Setting(
            _BOOLEAN_SCHEMA, False, "Fail on work that no finished task covers."
        ),
        "requireFreshEvidence": Setting(
            _BOOLEAN_SCHEMA, False, "Fail if code changed after validation."
        ),
    }
)
POLICY_SCHEMA = ObjectSchema(
    {
        "$schema": Setting(_STRING_SCHEMA, "./schemas/policy.schema.json", "For editors."),
        "mode": Setting(
            _MODE_SCHEMA, "enforce", "`observe` refuses nothing, and records what it would."
        ),
        "thresholds": Setting(
            _THRESHOLDS_SCHEMA, None, "When an agent without progress is stopped."
        ),
        "validation": Setting(
            ListSchema(_STRING_SCHEMA.with_alternative(VALIDATION_SCHEMA)),
            [],
            "What `task finish` runs.",
        ),
        "paths": Setting(_PATHS_SCHEMA, None, "Patterns, from the project's root."),
        "commands": Setting(
            _COMMANDS_SCHEMA, None, "Starts of commands, such as `terraform apply`."
        ),
        "review": Setting(_REVIEW_SCHEMA, None, "What fails `check --base`.", is_in_template=False),
        "checkpoints": Setting(
            _BOOLEAN_SCHEMA, True, "Keep the journal outside tasks.", is_in_template=False
        ),
        "setup": Setting(
            _OPTIONAL_COMMAND_SCHEMA, None, "Prepares a new worktree.", is_in_template=False
        ),
    }
)
