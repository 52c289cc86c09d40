"""Load a plugin directory: its manifest, prompt files and bundled files."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from aidokit_core import frontmatter
from aidokit_core.contract import Frozen
from aidokit_core.errors import AidokitError
from aidokit_core.kit.source_text import read_text
from aidokit_core.merge.text import is_text
from aidokit_core.plugins.manifest import EventName, Manifest, Prompt, Skill, get_command_arguments
from aidokit_watchdog.service import jsonc

MANIFEST_FILE_NAMES = ("aidokit-plugin.toml", "aidokit-plugin.json")
SCHEMA_FILE_NAME = "aidokit-plugin.schema.json"
MAX_PLUGIN_FILES, MAX_PLUGIN_BYTES = 5_000, 50_000_000
_ERROR_CODE = "PLUGIN_INVALID"
_EXCLUDED_NAME_PATTERN = re.compile(r"\.git|\.env(\..*)?|__pycache__|\.DS_Store|Thumbs\.db")
_PLUGIN_PATH_PATTERN = re.compile(r"(?:\./|.*?\$\{PLUGIN_ROOT\}/)(.+)", re.DOTALL)
_HINTS_BY_ERROR_TYPE = frozendict(
    string_type="Put the value in quotes.", tuple_type="Write a list: [...]."
)


class PluginFile(NamedTuple):
    """The content and executable bit of a plugin file."""

    data: bytes
    is_executable: bool = False


@dataclass(frozen=True)
class Plugin:
    """A loaded plugin."""

    directory: Path
    manifest: Manifest
    """The manifest, with the text of each `path` prompt filled in."""
    bundled_files: Mapping[str, PluginFile]
    """The files included in every target's build, by path in the build."""
    native_files: Mapping[str, Mapping[str, PluginFile]]
    """The hand-written files, by target name and path."""


def load_plugin(plugin_path: Path) -> Plugin:
    """Load the plugin at `plugin_path`, which is the manifest file or its directory."""
    file = _find_manifest(plugin_path)
    directory = file.parent.resolve()
    try:
        manifest = _validate_model(Manifest, _parse_manifest(file), file)
        prompts = {
            kind: tuple(_load_prompt(entry, directory) for entry in getattr(manifest, kind))
            for kind in ("skills", "commands", "agents")
        }
    except AidokitError as error:
        if error.code == "CONFIG_INVALID":
            error.code = _ERROR_CODE
        raise
    manifest, reader = manifest.model_copy(update=prompts), _PluginFileReader(directory)
    bundled_files: dict[str, PluginFile] = {}
    for relative_path in _list_required_paths(manifest, directory):
        bundled_files |= reader.read_files(
            _resolve_plugin_path(directory, relative_path), directory, "files/"
        )
    for skill in manifest.skills:
        source = _resolve_plugin_path(directory, skill.path) if skill.path else directory
        if source.name == "SKILL.md" and source.parent != directory:
            prefix = f"skills/{skill.name}/"
            bundled_files |= reader.read_files(source.parent, source.parent, prefix)
            del bundled_files[f"{prefix}SKILL.md"]
    native_files = {
        top_level.name: reader.read_files(top_level, top_level, "")
        for top_level in sorted(directory.glob("native/*/"))
    }
    return Plugin(directory, manifest, bundled_files, native_files)


def extract_plugin_path(argument: str) -> str | None:
    """Return the plugin-relative path in the command `argument`, or None."""
    match = _PLUGIN_PATH_PATTERN.fullmatch(argument)
    return os.path.normpath(match[1]).replace(os.sep, "/") if match else None


def _find_manifest(plugin_path: Path) -> Path:
    """Return the manifest file at or in `plugin_path`. Raise unless there is exactly one."""
    candidates = (
        [plugin_path]
        if plugin_path.is_file()
        else [plugin_path / n for n in MANIFEST_FILE_NAMES if (plugin_path / n).is_file()]
    )
    if not candidates:
        hint = "Name the plugin's directory, or start one with `aidokit plugin init NAME`."
        raise AidokitError(
            _ERROR_CODE, f"there is no {MANIFEST_FILE_NAMES[0]} here", hint, path=str(plugin_path)
        )
    if len(candidates) > 1:
        raise AidokitError(
            _ERROR_CODE, "there are two manifests", "Keep one.", path=str(plugin_path)
        )
    return candidates[0]


def _parse_manifest(file: Path) -> dict[str, Any]:
    """Parse the TOML or JSON manifest `file` into JSON-compatible fields."""
    hint = "Correct the syntax there."
    try:
        text = read_text(file, str(file))
        fields: dict[str, Any]
        if file.suffix.lower() == ".json":
            fields = _reject_duplicate_keys(jsonc.parse_object(text, str(file), _ERROR_CODE)).value
        else:
            fields = tomllib.loads(text)
        json.dumps(fields, default=str, allow_nan=False)  # raises for a number that JSON lacks
        if not is_text(fields):
            raise ValueError("it contains a NUL character or a lone surrogate")
    except RecursionError:
        message = "cannot read it: it is nested too deeply"
        raise AidokitError(_ERROR_CODE, message, hint, path=str(file)) from None
    except ValueError as error:
        raise AidokitError(_ERROR_CODE, f"cannot read it: {error}", hint, path=str(file)) from None
    if isinstance(hooks := fields.get("hooks"), dict):  # [hooks.EVENT] for [[hooks.EVENT]]
        fields["hooks"] = {event: [h] if isinstance(h, dict) else h for event, h in hooks.items()}
    return fields


def _reject_duplicate_keys(node: jsonc.JsonNode) -> jsonc.JsonNode:
    """Raise if `node` has a duplicate key, whose second value would silently replace the first."""
    for member in map(_reject_duplicate_keys, node.members):
        if member.key is not None and node.get_member(member.key) is not member:
            raise ValueError(f"`{member.key}` is a duplicate key")
    return node


def _validate_model[Model: Frozen](model: type[Model], fields: dict[str, Any], file: Path) -> Model:
    """Validate `fields` against `model`, and raise the most helpful error for `file`."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        # A misspelt key is reported as both unknown and missing. "Unknown" is more helpful.
        detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    keys = [key for key in detail["loc"] if not re.search(r"\[|^(str|Author)$", str(key))]
    field_path = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys)[1:]
    problem = detail["msg"].removeprefix("Value error, ")
    hint = _HINTS_BY_ERROR_TYPE.get(
        detail["type"], f"Correct it; {SCHEMA_FILE_NAME} lists the fields."
    )
    if detail["type"] == "extra_forbidden":
        problem = "there is no such field"
    elif len(keys) == 2 and keys[0] == "hooks" and detail["type"] == "literal_error":
        events = difflib.get_close_matches(str(keys[1]), get_args(EventName), 1)
        problem = "there is no such event"
        hint = f"Use {' or '.join(events or get_args(EventName))}."
    raise AidokitError(
        _ERROR_CODE, f"`{field_path}`: {problem}" if field_path else problem, hint, path=str(file)
    )


def _load_prompt[PromptT: Prompt](entry: PromptT, directory: Path) -> PromptT:
    """Return `entry` with its prompt file loaded. Manifest fields override the file's header."""
    if entry.path is None:
        return entry
    file = _resolve_plugin_path(directory, entry.path)
    file = _resolve_plugin_path(directory, f"{entry.path}/SKILL.md") if file.is_dir() else file
    if entry.prompt:
        raise AidokitError(_ERROR_CODE, "its entry has a `prompt` too", "Keep one.", path=str(file))
    header, body = frontmatter.split(read_text(file, str(file)), str(file))
    header = frontmatter.convert_to_json(header, str(file))
    if isinstance(entry, Skill):
        keys: tuple[str, ...] = ("name", "description")
        entry_fields = {key: header.pop(key) for key in keys if key in header}
        header = {**entry_fields, "header": header}
    elif "argument-hint" in header:
        header["argument_hint"] = header.pop("argument-hint")
    name = file.parent.name if file.name == "SKILL.md" else file.stem
    fields = {"name": name, "description": "", **header, **entry.model_dump(exclude_unset=True)}
    fields |= {"prompt": body, "path": file.relative_to(directory).as_posix()}
    if not (fields["description"] and body.strip()):
        hint = "Give it a `description:` between `---` lines, and its text below them."
        raise AidokitError(_ERROR_CODE, "it lacks a description or a text", hint, path=str(file))
    return _validate_model(type(entry), fields, file)


def _list_required_paths(manifest: Manifest, directory: Path) -> Iterator[str]:
    """Yield the paths to bundle: the top-level entry of each handler path, and `include`."""
    arguments = (*get_command_arguments(runnable) for _, runnable in manifest.iter_runnables())
    top_level_names = {
        path.partition("/")[0] for path in map(extract_plugin_path, arguments) if path
    }
    yield from sorted(
        top_level
        for top_level in top_level_names - {"", ".", ".."}
        if os.path.exists(directory / top_level)
    )
    yield from manifest.include


def _resolve_plugin_path(directory: Path, relative_path: str) -> Path:
    """Resolve `relative_path` in `directory`. Raise if it is missing or outside the directory."""
    path = Path(os.path.normpath(directory / relative_path.replace("\\", "/")))
    if not os.path.exists(path):
        raise AidokitError(
            _ERROR_CODE, "there is no such file", "Check the path.", path=relative_path
        )
    if not (path.is_relative_to(directory) and path.resolve().is_relative_to(directory)):
        hint = "Copy it into the plugin's directory."
        raise AidokitError(_ERROR_CODE, "the path is outside the plugin", hint, path=relative_path)
    return path


class _PluginFileReader:
    """Reads a plugin's files, enforcing `MAX_PLUGIN_FILES` and `MAX_PLUGIN_BYTES`."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.file_count, self.total_bytes = directory, 0, 0

    def read_files(self, path: Path, base_directory: Path, prefix: str) -> dict[str, PluginFile]:
        """Read the files at or under `path`, keyed by `prefix` plus their path in `base_directory`.

        Symlinks are followed.
        """
        if _EXCLUDED_NAME_PATTERN.fullmatch(path.name):
            return {}
        relative_path = path.relative_to(self.directory).as_posix()
        _resolve_plugin_path(self.directory, relative_path)
        if (
            path.resolve().is_relative_to(self.directory / "dist")
            or path.resolve() == self.directory
        ):
            hint = "Keep the plugin's code in a directory such as src/, and name that."
            raise AidokitError(
                _ERROR_CODE, "a build cannot contain its own output", hint, path=relative_path
            )
        self.file_count, self.total_bytes = (
            self.file_count + 1,
            self.total_bytes + path.stat().st_size,
        )
        if self.file_count > MAX_PLUGIN_FILES or self.total_bytes > MAX_PLUGIN_BYTES:
            message = (
                f"the plugin is over {MAX_PLUGIN_FILES:,} files or {MAX_PLUGIN_BYTES // 10**6} MB"
            )
            raise AidokitError(
                "INPUT_TOO_LARGE", message, "Bundle fewer or smaller files.", path=relative_path
            )
        if path.is_file():
            file = PluginFile(path.read_bytes(), bool(path.stat().st_mode & 0o100))
            return {prefix + path.relative_to(base_directory).as_posix(): file}
        children = (
            self.read_files(child, base_directory, prefix) for child in sorted(path.glob("*"))
        )
        return {
            relative_path: file
            for child_files in children
            for relative_path, file in child_files.items()
        }
