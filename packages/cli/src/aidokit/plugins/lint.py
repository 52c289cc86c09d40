"""The `plugin lint` rules. A failure stops the build; a warning names an unsupported feature."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from aidokit.plugins import build
from aidokit.plugins.loading import Plugin, extract_plugin_path
from aidokit_core.adapter import Finding
from aidokit_core.contract import DoctorSeverity
from aidokit_core.errors import AidokitError
from aidokit_core.plugins.manifest import (
    RESPONSE_FIELDS_BY_EVENT,
    Handler,
    Manifest,
    Server,
    get_command_arguments,
)
from aidokit_core.plugins.target import PluginTarget
from aidokit_core.registry import Registry
from aidokit_core.secret_detection import contains_secret
from aidokit_watchdog.service import secrets

PLUGIN_NAME_PATTERN = re.compile(r"(?!aidokit|agentplugin)(?=.{1,64}\Z)[a-z][a-z0-9]*(-[a-z0-9]+)*")
NAMING_HINT = (
    "A name is lower-case words joined by hyphens, 64 characters at most, and starts with "
    "neither aidokit nor agentplugin."
)
_VERSION_NUMBER_PATTERN, _VERSION_LABELS_PATTERN = (
    r"(0|[1-9][0-9]*)",
    r"[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*",
)
_SEMVER_PATTERN = re.compile(
    rf"{_VERSION_NUMBER_PATTERN}\.{_VERSION_NUMBER_PATTERN}\.{_VERSION_NUMBER_PATTERN}"
    rf"(-{_VERSION_LABELS_PATTERN})?(\+{_VERSION_LABELS_PATTERN})?"
)
_PLACEHOLDER_PATTERN = re.compile(
    r"(?i)\W*(todo\b(?! list)|tbd|fixme|lorem ipsum|description (goes )?here)"
)
_EXTERNAL_PATH_PATTERN = re.compile(r"^(/|~|[A-Za-z]:[\\/])|(^|[\\/=])\.\.([\\/]|$)|^\.//")
type _LintMessages = Iterator[tuple[DoctorSeverity, str]]


@dataclass(frozen=True)
class LintReport:
    """The lint findings of a plugin, and the targets that it builds for."""

    plugin: Plugin
    targets: Mapping[str, PluginTarget]
    findings: Sequence[Finding]

    def build_error(self) -> AidokitError | None:
        """Return a CHECK_FAILED error if any rule failed, otherwise None."""
        failed_rules = dict.fromkeys(f.code or "" for f in self.findings if f.severity == "fail")
        message, hint = (
            f"the plugin fails {', '.join(failed_rules)}",
            "Correct each line marked FAIL.",
        )
        return AidokitError("CHECK_FAILED", message, hint) if failed_rules else None

    def as_json(self) -> dict[str, Any]:
        rules = {}
        for rule in (*_PLUGIN_RULES, "target-hygiene", *_TARGET_RULES):
            findings = [
                _serialize_finding(finding) for finding in self.findings if finding.code == rule
            ]
            has_error = any(finding["level"] == "error" for finding in findings)
            status = "fail" if has_error else "warn" if findings else "pass"
            rules[rule] = {"status": status, "findings": findings}
        status_counts = Counter(rule["status"] for rule in rules.values())
        return {
            "plugin": self.plugin.manifest.name,
            "version": self.plugin.manifest.version,
            "rules": rules,
            "summary": {
                "passed": status_counts["pass"],
                "warnings": status_counts["warn"],
                "failed": status_counts["fail"],
            },
        }


def _serialize_finding(finding: Finding) -> dict[str, str | None]:
    level = "error" if finding.severity == "fail" else "warning"
    return {
        "rule": finding.code,
        "level": level,
        "message": finding.message,
        "target": finding.target,
    }


def _is_plugin_extension_undeclared(registry: Registry, name: str) -> bool:
    """Return whether the adapter `name` lists its extensions, and `plugin` is not among them.

    Such an adapter is skipped without a warning.
    """
    manifest = registry.read_manifests().get(name)
    extensions = manifest.extensions if manifest else None
    return extensions is not None and "plugin" not in extensions


def run_lint_rules(
    plugin: Plugin, registry: Registry, target_names: Sequence[str] = ()
) -> LintReport:
    """Run all lint rules on `plugin`.

    A non-empty `target_names` overrides the manifest's targets.
    """
    findings = [
        Finding(*lint_message, code=rule)
        for rule, check in _PLUGIN_RULES.items()
        for lint_message in check(plugin)
    ]
    requested_names = target_names or plugin.manifest.targets
    hygiene_messages: list[tuple[DoctorSeverity, str]] = []
    targets = {}
    for name, count in Counter(
        registry.list_adapter_names() if requested_names is None else requested_names
    ).items():
        try:
            targets[name] = build.get_plugin_target(registry, name)
        except AidokitError as error:
            if requested_names is not None:
                hygiene_messages.append(("fail", f"{error}. {error.hint}"))
            elif not _is_plugin_extension_undeclared(registry, name):
                hygiene_messages.append(("warn", f"{error}. {error.hint}"))
        if count > 1:
            hygiene_messages.append(("warn", f"{name} is listed twice."))
    if not (targets or hygiene_messages):
        hygiene_messages.append(("warn", "there is no target, so nothing is built."))
    for name in sorted(
        plugin.native_files.keys() - {*registry.list_adapter_names(), *(requested_names or ())}
    ):
        hygiene_messages.append(("warn", f"native/{name} is left out: no adapter has that name."))
    findings += [Finding(*lint_message, code="target-hygiene") for lint_message in hygiene_messages]
    findings += [
        Finding("warn", message, code=rule, target=name)
        for name, target in targets.items()
        for rule, check in _TARGET_RULES.items()
        for message in check(plugin, name, target)
    ]
    return LintReport(plugin, targets, list(dict.fromkeys(findings)))


def _check_naming(plugin: Plugin) -> _LintMessages:
    manifest = plugin.manifest
    if not PLUGIN_NAME_PATTERN.fullmatch(manifest.name):
        yield "fail", f"{manifest.name!r} is not a valid name. {NAMING_HINT}"
    groups = {
        "skills or commands": [entry.name for entry in (*manifest.skills, *manifest.commands)],
        "agents": [agent.name for agent in manifest.agents],
        "tools": [tool.name for tool in manifest.tools],
    }
    for kind, names in groups.items():
        duplicates = (name for name, count in Counter(names).items() if count > 1)
        yield from (("fail", f"two {kind} are called {name}. Rename one.") for name in duplicates)
    if manifest.tools and manifest.name in manifest.mcp_servers:
        yield "fail", f"the tools are served as {manifest.name}. Rename that MCP server."


def _check_version(plugin: Plugin) -> _LintMessages:
    if not _SEMVER_PATTERN.fullmatch(plugin.manifest.version):
        yield "fail", f"{plugin.manifest.version!r} is not a semantic version, such as 1.0.0."


def _check_description(plugin: Plugin) -> _LintMessages:
    text = plugin.manifest.description.strip()
    if len(text) < 10 or _PLACEHOLDER_PATTERN.match(text):
        yield "warn", "say what the plugin does, in ten characters or more."


def _check_license(plugin: Plugin) -> _LintMessages:
    try:
        canonicalize_license_expression(plugin.manifest.license or "")
    except InvalidLicenseExpression:
        yield "warn", "give `license` as an SPDX id, such as MIT."


def _check_handler_safety(plugin: Plugin) -> _LintMessages:
    """Check the paths, URL and Python code of each handler and server of `plugin`."""
    for location, runnable in plugin.manifest.iter_runnables():
        messages = [*_check_paths(plugin, runnable)]
        url = runnable.url if isinstance(runnable, Server) else runnable.http
        if url and not re.match(r"https:|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", url):
            messages.append(("warn", f"{urlsplit(url).hostname} is not encrypted. Use https."))
        if not messages and isinstance(runnable, Handler) and runnable.python:
            messages += _check_python_handler(plugin, runnable)
        yield from ((level, f"{location}: {message}") for level, message in messages)


def _check_paths(plugin: Plugin, runnable: Handler | Server) -> _LintMessages:
    """Check that the command arguments of `runnable` refer to usable files inside `plugin`."""
    for index, argument in enumerate(get_command_arguments(runnable)):
        path = extract_plugin_path(argument)
        file = plugin.bundled_files.get(f"files/{path}")
        is_directory = path == "." or any(
            n.startswith(f"files/{path}/") for n in plugin.bundled_files
        )
        if _EXTERNAL_PATH_PATTERN.search(argument):
            yield "fail", f"{argument} is outside the plugin. Use ./PATH, or a program's name."
        elif path and not (file or is_directory):
            yield "fail", f"the plugin has no file {path}."
        elif argument in ("|", "||", "&&", ";", ">", ">>", "<"):
            yield "warn", f"no shell runs, so {argument} is an argument. Use a script."
        elif (
            not path
            and f"/{argument}".endswith((".py", ".sh", ".js", ".mjs", ".ts"))
            and ("$" not in argument and len(argument.split()) == 1)
        ):
            yield (
                "warn",
                f"{argument} is looked up in the project. The plugin's own is ./{argument}.",
            )
        elif file and index == 0 and runnable.command and not file.is_executable:
            yield "fail", f"{argument} is not executable. Run chmod +x, or name its interpreter."
        elif file and index == 0 and runnable.command and re.match(rb"#!.*\r\n", file.data):
            yield "fail", f"{argument} cannot start with CRLF line endings. Save it with LF."


def _check_python_handler(plugin: Plugin, handler: Handler) -> _LintMessages:
    """Check the Python `handler` by parsing its file. Its code is never run."""
    path, function_name = (
        extract_plugin_path(get_command_arguments(handler)[0]),
        (handler.python or "").rpartition(":")[2],
    )
    try:
        nodes = list(ast.walk(ast.parse(plugin.bundled_files[f"files/{path}"].data, str(path))))
    except (SyntaxError, ValueError, KeyError, RecursionError, MemoryError) as error:
        yield "fail", f"{path} is not valid Python: {error}."
        return
    bound_names = {getattr(node, key, None) for node in nodes for key in ("name", "asname", "id")}
    if not {function_name, "*"} & bound_names:
        yield "fail", f"{path} has no function {function_name}."
    called_names = {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}
    if called_names & {"eval", "exec"}:
        yield "warn", f"{path} calls eval or exec, and a model writes what handlers read."


def _check_secrets(plugin: Plugin) -> _LintMessages:
    """Check the manifest, files, environment and headers of `plugin` for secrets."""
    hint = "Take it from the environment, as ${NAME} in `env` or `headers`."
    native_files = {
        f"native/{t}/{p}": f for t, files in plugin.native_files.items() for p, f in files.items()
    }
    texts = {"the manifest": json.dumps(plugin.manifest.as_json()).replace("\\n", " ")}
    for path, file in {**plugin.bundled_files, **native_files}.items():
        texts[path.removeprefix("files/")] = file.data.decode(errors="replace")
    for location, text in texts.items():
        if secrets.find_secrets(text):
            yield "fail", f"{location} contains a key or a token. {hint}"
    for location, runnable in plugin.manifest.iter_runnables():
        pairs = {**runnable.env, **getattr(runnable, "headers", {})}
        lines = [f"{k}: {v}" for k, v in pairs.items() if "${" not in v and len(v) >= 8]
        endpoint = (
            runnable.url or " ".join(runnable.argv)
            if isinstance(runnable, Server)
            else runnable.http
        )
        if contains_secret(endpoint or "") or any(
            secrets.mask_secrets(line) != line for line in lines
        ):
            yield "fail", f"{location} contains a password or a token. {hint}"


def _check_hook_coverage(plugin: Plugin, name: str, target: PluginTarget) -> Iterator[str]:
    """Yield a message for each hook event or response field that `target` does not support."""
    for event, hooks in plugin.manifest.hooks.items():
        if not (native_event := target.events.get(event)):
            yield f"hooks.{event} is left out: the CLI has no such event."
            continue
        supported_fields = RESPONSE_FIELDS_BY_EVENT.get(event, ())
        declared_fields = {
            field for h in hooks for field in (supported_fields if h.answers is None else h.answers)
        }
        if ignored_fields := [field for field in native_event.ignores if field in declared_fields]:
            yield f"hooks.{event} runs, but the CLI ignores {' and '.join(ignored_fields)}."
        if native_event.gap:
            yield f"hooks.{event}: {native_event.gap}."


def _check_feature_coverage(plugin: Plugin, name: str, target: PluginTarget) -> Iterator[str]:
    fields = plugin.manifest.as_json()
    yield from (
        f"{feature} are left out: {reason}."
        for feature, reason in target.lacks.items()
        if fields[feature]
    )


def _check_prompt_text(plugin: Plugin, name: str, target: PluginTarget) -> Iterator[str]:
    """Yield a message for each prompt that `escape_prompts` changes for `target`."""

    def collect_prompts(manifest: Manifest) -> dict[tuple[str, str], str]:
        kinds = ("skills", "commands", "agents")
        return {(kind, e.name): e.prompt for kind in kinds for e in getattr(manifest, kind)}

    escaped_prompts = collect_prompts(build.escape_prompts(plugin.manifest, target))
    for (kind, entry), text in collect_prompts(plugin.manifest).items():
        if text != escaped_prompts[kind, entry]:
            yield f"{kind}.{entry} gets a space where the CLI would run or expand its text."


def _check_native_files(plugin: Plugin, name: str, target: PluginTarget) -> Iterator[str]:
    """Yield a message for each native file of the target `name` that replaces a built file."""
    if (native_files := plugin.native_files.get(name)) and PLUGIN_NAME_PATTERN.fullmatch(
        plugin.manifest.name
    ):
        built_paths = {*plugin.bundled_files, *build.generate_files(plugin.manifest, target)}
        yield from (
            f"native/{name}/{path} replaces the built file."
            for path in native_files
            if path in built_paths
        )


_PLUGIN_RULES = frozendict(
    {
        "naming": _check_naming,
        "versioning": _check_version,
        "description": _check_description,
        "license": _check_license,
        "handler-safety": _check_handler_safety,
        "secrets": _check_secrets,
    }
)
_TARGET_RULES = frozendict(
    {
        "hook-coverage": _check_hook_coverage,
        "feature-coverage": _check_feature_coverage,
        "prompt-text": _check_prompt_text,
        "native-files": _check_native_files,
    }
)
