"""Detect each file's type, and validate it with the parser that aidokit uses for that type."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from aidokit.validate import reports
from aidokit.validate.reports import ValidationIssue
from aidokit_core import frontmatter
from aidokit_core.adapter import Finding
from aidokit_core.contract import AdapterManifest, Frozen, StackPackManifest
from aidokit_core.errors import AidokitError
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.kit import load_skill
from aidokit_core.kit.source_text import find_key_line, read_text
from aidokit_core.kit.template import KIT_DIRECTORY
from aidokit_watchdog.service import brief, policy

type _FileValidator = Callable[[Path], Iterable[ValidationIssue]]
_SUPPORTED_FILES_TEXT = "a brief, a report, policy.json, adapter.md, stack-pack.md or a skill"
_HINTS_BY_ERROR_TYPE = frozendict(
    string_type="Put the value in quotes.",
    tuple_type="Write a list, such as `[one, two]`.",
    string_pattern_mismatch="Use lower-case letters, digits and single hyphens.",
)


def validate_paths(paths: Iterable[str | os.PathLike[str]]) -> list[Finding]:
    """Return the findings for all files in `paths`. A directory expands to its supported files."""
    findings = []
    for path in dict.fromkeys(map(Path, paths)):
        for file, validator in _select_validators(path):
            try:
                issues = list(validator(file))
            except AidokitError as error:
                issues = [(error.line or 1, error.message, error.hint)]
            findings += [
                Finding("fail", message, hint, path=file.as_posix(), line=line)
                for line, message, hint in issues
            ]
    return findings


def _select_validators(path: Path) -> list[tuple[Path, _FileValidator]]:
    """Return each file at or under `path` with its validator."""
    if os.path.isdir(path):
        validators = [
            (file, validator)
            for file in _walk_files(path)
            if (validator := _select_validator_by_path(file))
        ]
        return validators or [
            (
                path,
                _create_failing_validator(
                    "this directory has nothing to check", f"Name {_SUPPORTED_FILES_TEXT}."
                ),
            )
        ]
    if not os.path.isfile(path):
        return [(path, _create_failing_validator("there is no such file", "Check the path."))]
    return [(path, _select_validator_by_path(path) or _validate_by_content)]


def _walk_files(root: Path) -> Iterator[Path]:
    """Yield the files under `root`, skipping dependency and hidden directories except `.aido`."""

    def raise_error(error: OSError) -> None:
        raise error

    for directory, subdirectories, files in os.walk(root, onerror=raise_error):
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if name == ".aido" or not (name.startswith(".") or name in ("node_modules", "venv"))
        )
        yield from (Path(directory, name) for name in sorted(files))


def _create_failing_validator(message: str, hint: str) -> _FileValidator:
    """Return a validator that always reports `message` and `hint`."""
    return lambda _: [(1, message, hint)]


def _select_validator_by_path(file: Path) -> _FileValidator | None:
    """Return the validator that the directory and name of `file` imply, regardless of content."""
    file = Path(os.path.abspath(file))
    grandparent_name, parent_name = file.parent.parent.name, file.parent.name
    if (parent_name, file.name) == (".aido", "policy.json"):
        return _validate_policy
    if file.suffix.lower() != ".md":
        return None
    if "agent-artifacts" in (grandparent_name, file.parent.parent.parent.name):
        # READMEs, notes and digests have no format, and a shell's glob may include them.
        if file.name == "README.md" or grandparent_name != "agent-artifacts":
            return lambda _: ()
        if parent_name == "task-briefs":
            return _validate_brief
        kind = next((kind for kind in reports.REPORT_KINDS if kind.directory == parent_name), None)
        task_id = None if parent_name == "blockers" else file.stem
        return partial(_validate_report, kind=kind, task_id=task_id) if kind else lambda _: ()
    if (parent_name, file.name) == (".aido", "adapter.md"):
        return _validate_project_config
    if file.name == "adapter.md":
        return partial(_validate_manifest, model=AdapterManifest, schema_name="adapter-manifest")
    if file.name == "stack-pack.md":
        return partial(
            _validate_manifest, model=StackPackManifest, schema_name="stack-pack-manifest"
        )
    if (grandparent_name, parent_name) == (".aido", "skills") and file.stem.lower() != "readme":
        return _validate_skill
    return (
        _validate_skill if file.parts[-4:] == (".aido", "skills", parent_name, "SKILL.md") else None
    )


def _validate_by_content(file: Path) -> Iterable[ValidationIssue]:
    """Detect the type of `file` from its name and content, and validate it."""
    if "policy" in file.name and file.suffix in (".json", ".jsonc"):
        return _validate_policy(file)
    if file.suffix.lower() == ".md":
        text = read_text(file, "")
        if kind := reports.detect_report_kind(text):
            return _validate_report(file, kind, None)
        if file.name == "SKILL.md" or file.absolute().parent.name == "skills":
            return _validate_skill(file)
        if re.search(r"^[#*_ \t]*(goal|scope|acceptance)\b", text, re.I | re.M):
            return _validate_brief(file)
    return [(1, "cannot detect the type of this file", f"Name {_SUPPORTED_FILES_TEXT}.")]


# The watchdog replaces bytes that are not UTF-8, and the next two validators must do the same.
def _validate_brief(file: Path) -> Iterable[ValidationIssue]:
    brief.parse_brief(read_text(file, "", "replace"), file.as_posix())
    return ()


def _validate_policy(file: Path) -> Iterable[ValidationIssue]:
    policy.parse_policy(read_text(file, "", "replace"))
    return ()


def _validate_report(
    file: Path, kind: reports.ReportKind, task_id: str | None
) -> Iterable[ValidationIssue]:
    result = reports.parse_report(read_text(file, ""), kind, task_id)
    return result if isinstance(result, list) else ()


def _validate_project_config(file: Path) -> Iterable[ValidationIssue]:
    ProjectConfig.find(OverlayTree(file.absolute().parents[1]))
    return ()


def _validate_skill(file: Path) -> Iterable[ValidationIssue]:
    name = file.absolute().parent.name if file.name == "SKILL.md" else file.stem
    load_skill(read_text(file, ""), id=name, source="project")
    return ()


def _validate_manifest(
    file: Path, model: type[Frozen], schema_name: str
) -> Iterator[ValidationIssue]:
    """Validate the YAML header of `file` against `model`."""
    text = read_text(file, "")
    header, _ = frontmatter.split(text)
    if not header:
        yield 1, "there is no YAML header", "Open the file with its fields between `---` lines."
        return
    schema_reference = f"see {KIT_DIRECTORY / 'schemas' / schema_name}.schema.json"
    try:
        model.model_validate(header)
    except ValidationError as error:
        for detail in error.errors():
            keys, error_type = detail["loc"], detail["type"]
            field_name = ".".join(str(key) for key in keys if key != "[key]")
            if error_type == "missing":
                problem, hint = f"`{field_name}` is missing", f"Add it; {schema_reference}."
            elif error_type == "extra_forbidden":
                problem, hint = (
                    f"`{field_name}` is not a field",
                    f"Correct or remove it; {schema_reference}.",
                )
            else:
                problem = f"`{field_name}`: {detail['msg'].removeprefix('Value error, ')}"
                hint = _HINTS_BY_ERROR_TYPE.get(
                    error_type, f"Correct the value; {schema_reference}."
                )
            yield find_key_line(text, keys), problem, hint
