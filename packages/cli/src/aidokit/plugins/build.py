"""Build a plugin's files for one CLI in memory, and write them to a directory."""

import ast
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aidokit.plugins.loading import Plugin, PluginFile
from aidokit_core.adapter import markdown_file
from aidokit_core.errors import AidokitError
from aidokit_core.plugins.manifest import RESPONSE_FIELDS_BY_EVENT, Manifest
from aidokit_core.plugins.target import PluginTarget
from aidokit_core.registry import Registry
from aidokit_watchdog.service import filesystem

SETTINGS_PATH = "runtime/plugin.json"
_CHECKSUMS_PATH = "runtime/built.sha256"
_IGNORED_PATH_PATTERN = re.compile(
    rf"^\.git(/|$)|^{_CHECKSUMS_PATH}$|(^|/)(__pycache__/|\.DS_Store$)"
)
_COPIED_PACKAGES = ("aidokit", "aidokit_core", "aidokit_watchdog")
_MAIN_MODULE_SOURCE = "from aidokit.plugins.runtime.main import main\n\nmain()\n"


def get_plugin_target(registry: Registry, adapter_name: str) -> PluginTarget:
    """Return the `plugin` extension of `adapter_name`, and raise if it has none."""
    target: PluginTarget | None = registry.get_adapter(adapter_name).extension("plugin")
    if target is None:
        hint = "Leave it out, or give the adapter a `plugin` module."
        raise AidokitError(
            "ADAPTER_NOT_FOUND", f"the {adapter_name} adapter builds no plugins", hint
        )
    return target


def generate_files(manifest: Manifest, target: PluginTarget) -> dict[str, PluginFile]:
    """Generate the files of `manifest` for `target`, including the runtime if it is needed."""
    manifest = escape_prompts(manifest, target)
    emitted_files = [*target.emit(manifest)]
    for skill in () if "skills" in target.lacks else manifest.skills:
        fields = {**skill.header, "name": skill.name, "description": skill.description}
        emitted_files.append(markdown_file(f"skills/{skill.name}/SKILL.md", fields, skill.prompt))
    texts = {file.path: file.content for file in emitted_files}
    texts[SETTINGS_PATH] = json.dumps(_build_settings(manifest, target), indent=2) + "\n"
    if any(manifest.iter_runnables()):
        texts |= _collect_runtime_files(target.adapter.read_dialect_source())
    return {path: PluginFile(text.encode()) for path, text in texts.items()}


def build_plugin_files(
    plugin: Plugin, target_name: str, target: PluginTarget
) -> dict[str, PluginFile]:
    """Return the bundled, generated and native files of `plugin` for `target`, with checksums."""
    files = {
        **plugin.bundled_files,
        **generate_files(plugin.manifest, target),
        **plugin.native_files.get(target_name, {}),
    }
    checksums = "".join(
        f"{_format_checksum_line(path, files[path].data)}\n" for path in sorted(files)
    )
    return dict(sorted({**files, _CHECKSUMS_PATH: PluginFile(checksums.encode())}.items()))


def escape_prompts(manifest: Manifest, target: PluginTarget) -> Manifest:
    """Return `manifest` with a space inserted wherever `target` would run or expand prompt text."""
    prompts: dict[str, Any] = {
        kind: tuple(
            entry.model_copy(update={"prompt": re.sub(pattern, r"\g<0> ", entry.prompt)})
            for entry in getattr(manifest, kind)
        )
        for kind, pattern in target.prompt_syntax.items()
    }
    return manifest.model_copy(update=prompts)


def _build_settings(manifest: Manifest, target: PluginTarget) -> dict[str, Any]:
    """Build the content of `SETTINGS_PATH`, which the plugin runtime reads."""
    events = {
        event: {
            "native": native_event.names,
            "answers": [
                a for a in RESPONSE_FIELDS_BY_EVENT.get(event, ()) if a not in native_event.ignores
            ],
            "handlers": [hook.as_json() for hook in hooks],
        }
        for event, hooks in manifest.hooks.items()
        if (native_event := target.events.get(event))
    }
    return {
        "name": manifest.name,
        "version": manifest.version,
        "target": target.adapter.manifest.name,
        "fields": target.fields,
        "rewrite": target.rewrite,
        "events": events,
        "seconds": target.get_hook_timeouts(manifest),
        "tools": [{**tool.as_json(), "parameters": tool.input_schema} for tool in manifest.tools],
        "servers": {
            name: {"command": server.argv, "env": server.env}
            for name, server in manifest.mcp_servers.items()
            if server.command
        },
    }


def _collect_runtime_files(dialect_source: str) -> dict[str, str]:
    """Return the launcher, `dialect_source`, and the aidokit modules that they import, by path."""
    texts = {"__main__.py": _MAIN_MODULE_SOURCE, "aidokit_dialect.py": dialect_source}
    pending_sources = list(texts.values())
    while pending_sources:
        for module in _find_imports(pending_sources.pop()):
            path = Path(module.replace(".", "/") + ".py")
            if path.parts[0] not in _COPIED_PACKAGES or path.as_posix() in texts:
                continue
            source = resources.files(path.parts[0]).joinpath(*path.parts[1:])
            if source.is_file():
                pending_sources.append(texts.setdefault(path.as_posix(), source.read_text("utf-8")))
                texts |= {
                    f"{directory.as_posix()}/__init__.py": "" for directory in path.parents[:-1]
                }
    return {f"runtime/{path}": text for path, text in texts.items()}


def _find_imports(source: str) -> Iterator[str]:
    """Yield every name that `source` imports and that may be a module."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def find_modified_files(directory: Path) -> list[str]:
    """Return the files in `directory` that were added or edited since the build.

    `write_build` deletes them.
    """
    if directory.is_file():
        return [directory.name]
    checksum_lines = set(
        (filesystem.read_text(str(directory / _CHECKSUMS_PATH)) or "").splitlines()
    )
    files = (file for file in sorted(directory.rglob("*"), key=str) if file.is_file())
    return [
        path
        for path in (file.relative_to(directory).as_posix() for file in files)
        if not _IGNORED_PATH_PATTERN.search(path)
        if _format_checksum_line(path, (directory / path).read_bytes()) not in checksum_lines
    ]


def _format_checksum_line(path: str, data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()}  {quote(os.fsencode(path))}"


def write_build(directory: Path, files: Mapping[str, PluginFile]) -> None:
    """Stage `files` in a temporary directory, then replace the contents of `directory` with them.

    Its `.git` is preserved.
    """
    directory = directory.resolve()
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".build-", dir=directory.parent) as temporary_directory:
        for path, file in files.items():
            staged_path = Path(temporary_directory, "new", path)
            staged_path.parent.mkdir(parents=True, exist_ok=True)
            staged_path.write_bytes(file.data)
            staged_path.chmod(0o755 if file.is_executable else 0o644)
        # One entry at a time, so that `.git` is never in the temporary directory.
        if directory.is_file():
            directory.unlink()
        directory.mkdir(exist_ok=True)
        for entry in [entry for entry in directory.iterdir() if entry.name != ".git"]:
            entry.rename(Path(temporary_directory, f"old-{entry.name}"))
        for entry in list(Path(temporary_directory, "new").iterdir()):
            entry.rename(directory / entry.name)
