"""The return types of adapter methods: files, commands, sync plans and health checks."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from aidokit_core.contract.base import Frozen, ProjectPath

FileKind = Literal["file", "generated", "block", "entries", "starter"]
"""How an emitted file is combined with an existing file; see `EmittedFile`."""
SyncFileStatus = Literal[
    "identical", "template-updated", "user-modified", "removed-in-template", "new-in-template"
]
"""How a file on disk compares with the one that aidokit would write."""
DoctorSeverity = Literal["pass", "warn", "fail"]
"""The result of a check. Only `fail` makes `doctor` exit with an error."""


class ConfigEntry(Frozen):
    """One value in a JSON or TOML file: set at `keys`, or appended to the list there."""

    keys: tuple[str, ...]
    value: JsonValue
    append: bool = False


class EmittedFile(Frozen):
    """Content to write to the project. `kind` sets how it is combined with an existing file.

    - `file`: a whole managed file; sync merges the user's edits.
    - `generated`: a whole managed file that sync overwrites.
    - `block`: `content` is inserted between markers in a user-owned text file.
    - `entries`: `entries` are merged into a user-owned JSON or TOML file.
    - `starter`: written once, and user-owned afterwards.
    """

    path: ProjectPath
    content: str = ""
    mode: int | None = None
    kind: FileKind = "file"
    entries: tuple[ConfigEntry, ...] = ()
    personal: bool = False
    """Whether the file is git-ignored, so that each checkout must add these JSON entries again."""

    @model_validator(mode="after")
    def _validate_kind_fields(self) -> Self:
        if (self.kind == "entries") != bool(self.entries):
            raise ValueError("`entries` must be set if and only if kind='entries'")
        if self.personal and (self.kind != "entries" or self.path.endswith(".toml")):
            raise ValueError("only JSON entries can be personal")
        return self


class ShellCommand(Frozen):
    """A command for aidokit to run: a shell string, or a program with `args`."""

    command: str
    args: tuple[str, ...] | None = None
    cwd: str | None = None
    env: dict[str, str] | None = None
    description: str | None = None


class SyncFileEntry(Frozen):
    """The planned sync status and diff of one file."""

    path: str
    status: SyncFileStatus
    diff: str | None = None


class SyncPlan(Frozen):
    """The planned changes of a sync, with one entry for each file."""

    entries: tuple[SyncFileEntry, ...]


class DoctorCheck(Frozen):
    """One check result in the report of `doctor`. `hint` says how to fix the problem."""

    id: str
    label: str
    severity: DoctorSeverity
    message: str
    hint: str | None = None
    needed_for_hooks: bool = Field(default=False, exclude=True)
    """Whether hooks require this check to pass. If it does not, `run` refuses to start the CLI."""
