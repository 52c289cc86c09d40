"""The base model and the type aliases that the rest of the contract shares."""

import re
from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

SPEC_VERSION: Final = "2.0"
"""The version of the workflow: its verbs, roles and stop conditions."""
CONTRACT_VERSION: Final = "2.0"
"""The version of the interface between aidokit and its adapters."""

RoleName = Literal[
    "researcher",
    "architect",
    "planner",
    "builder",
    "tester-reviewer",
    "maintainer",
    "frontend-browser-tester",
]
"""A subagent of the workflow."""
VerbName = Literal["intake", "implement-task", "orchestrator-next"]
"""A workflow command that the user types in an agent CLI."""
CapabilityProfile = Literal["read-only", "docs-only-write", "scope-limited-write"]
"""The write permissions of a role."""


class Frozen(BaseModel):
    """An immutable model whose fields are snake_case in code and camelCase in files."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        defer_build=True,
    )

    def as_json(self) -> dict[str, Any]:
        """Serialize the model for files and `--json`: camelCase keys, and no None values."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def _validate_project_path(path: str) -> str:
    parts = path.split("/")
    if "\\" in path or ":" in parts[0] or {"", ".", "..", ".git"} & {p.lower() for p in parts}:
        raise ValueError(f"{path!r} must be a relative path with forward slashes, in the project")
    return path


ProjectPath = Annotated[str, AfterValidator(_validate_project_path)]
"""A relative path with forward slashes, inside the project and outside `.git`."""
_SLUG_PATTERN, _MAX_SLUG_LENGTH = r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$", 64
Slug = Annotated[str, Field(pattern=_SLUG_PATTERN, max_length=_MAX_SLUG_LENGTH)]
"""A name of lower-case letters, digits and single hyphens."""
SLUG_HINT = (
    f"Use up to {_MAX_SLUG_LENGTH} lower-case letters, digits and single hyphens, "
    "starting with a letter."
)


def is_slug(name: str) -> bool:
    """Return whether `name` is a valid `Slug`."""
    return len(name) <= _MAX_SLUG_LENGTH and re.fullmatch(_SLUG_PATTERN, name) is not None
