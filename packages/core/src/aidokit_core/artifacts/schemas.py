"""Generate the JSON schemas of the models.

Generation is slow, so the kit ships them as files. After changing a model, run `python -m
aidokit_core.artifacts.schemas`.
"""

import json
import re

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from aidokit_core.artifacts import models
from aidokit_core.contract import AdapterManifest, StackPackManifest
from aidokit_core.kit.template import KIT_DIRECTORY
from aidokit_watchdog.service import POLICY_SCHEMA

SCHEMA_MODELS: dict[str, type[BaseModel]] = {
    "adapter-manifest": AdapterManifest,
    "blocker": models.Blocker,
    "change-summary": models.ChangeSummary,
    "maintenance-report": models.MaintenanceReport,
    "stack-pack-manifest": StackPackManifest,
    "task-brief": models.TaskBrief,
    "test-report": models.TestReport,
}
_STRING_LIST_PATTERN = re.compile(r'^(.*\[)\n((?: *".*",?\n)+) *(\],?)$', re.MULTILINE)


class _SchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # A title derived from the key is redundant.


def render_schema_files() -> dict[str, str]:
    """Return the text of each schema, keyed by file name."""
    texts = {name: render_schema(model) for name, model in SCHEMA_MODELS.items()}
    texts["policy"] = _serialize_schema({"title": "Policy", **POLICY_SCHEMA.to_json_schema()})
    return {f"{name}.schema.json": text for name, text in texts.items()}


def render_schema(model: type[BaseModel]) -> str:
    """Return the JSON schema of `model` as formatted text."""
    return _serialize_schema(model.model_json_schema(schema_generator=_SchemaGenerator))


def _serialize_schema(schema: dict[str, object]) -> str:
    text = json.dumps({"$schema": _SchemaGenerator.schema_dialect, **schema}, indent=2)
    return _STRING_LIST_PATTERN.sub(_collapse_list, text) + "\n"


def _collapse_list(match: re.Match[str]) -> str:
    """Join the string list in `match` into one line if it fits in 80 columns.

    This matches Prettier's output, so that a project's format check still passes.
    """
    line = match[1] + " ".join(item.strip() for item in match[2].splitlines()) + match[3]
    return line if len(line) <= 80 else match[0]


if __name__ == "__main__":
    for name, text in render_schema_files().items():
        (KIT_DIRECTORY / "schemas" / name).write_text(text, "utf-8", newline="\n")
