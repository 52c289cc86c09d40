"""Generate the final sections of three pages in docs/, and the plugin schema, from the code."""

import json
import re
import statistics
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import get_args

import click

from aidokit.main import cli
from aidokit.plugins.loading import SCHEMA_FILE_NAME
from aidokit_core.artifacts.schemas import render_schema
from aidokit_core.contract import AdapterManifest, Stop
from aidokit_core.errors import EXIT_STATUS
from aidokit_core.plugins import EventName, Native
from aidokit_core.plugins.manifest import Manifest
from aidokit_core.registry import Registry
from aidokit_watchdog.state.policy_schema import POLICY_SCHEMA, VALIDATION_SCHEMA, ObjectSchema

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
GENERATED_SECTION_MARKER = "<!-- Written by `nox -s generate` from here on. -->\n"
ENFORCEMENT_LABELS = {
    "native": "refused",
    "process-layer": "refused by a wrapper",
    "post-hoc-only": "found afterwards",
    "prompt": "asked in the prompt",
}


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in lines
    )


def describe_enforcement(manifest: AdapterManifest, rule: Stop) -> str:
    claim = manifest.enforcement.get(rule)
    labels = {"edits": claim.edit_tools, "shell": claim.shell} if claim else {}
    labels = {
        channel: ENFORCEMENT_LABELS[strength] for channel, strength in labels.items() if strength
    }
    if len(set(labels.values())) > 1:
        return ", ".join(f"{channel}: {label}" for channel, label in labels.items())
    return next(iter(labels.values()), "gap")


def summarize_enforcement(manifest: AdapterManifest) -> str:
    """Describe the most common enforcement of the rules in `manifest`, then the exceptions."""
    if not manifest.proved:
        return "**not proved**"
    labels = {rule: describe_enforcement(manifest, rule) for rule in get_args(Stop)}
    most_common_label = statistics.mode(labels.values())
    return "; ".join(
        [
            most_common_label,
            *(f"`{rule}` {label}" for rule, label in labels.items() if label != most_common_label),
        ]
    )


def describe_approval_methods(manifest: AdapterManifest) -> str:
    dialect = import_module(f"aidokit_adapter_{manifest.name.replace('-', '_')}.dialect")
    methods = ["its own prompt"] if "require_approval" in manifest.supported_decisions else []
    if verb := getattr(dialect, "APPROVE_VERB", ""):
        methods.append(f"`{verb}`")
    else:
        methods.append(f"`{getattr(dialect, 'SHELL_ESCAPE', '')}aidokit approve`")
    return ", or ".join(methods)


def render_cli_sections() -> Iterator[str]:
    manifests = [adapter.manifest for adapter in Registry.discover().load_first_party_adapters()]
    rows = [
        [
            f"[{manifest.name}](#{manifest.name})",
            manifest.cli_target,
            summarize_enforcement(manifest),
            describe_approval_methods(manifest),
            manifest.conformance,
        ]
        for manifest in manifests
    ]
    yield format_table(["Adapter", "For", "Breaking a rule is", "You approve with", "Level"], rows)
    for manifest in manifests:
        yield f"## {manifest.name}\n"
        critical_gaps = [gap for gap in manifest.gaps if "unguarded" in gap.lower()]
        yield from (re.sub("(?i)unguarded", r"**\g<0>**", f"> {gap}\n") for gap in critical_gaps)
        yield "".join(f"- {gap}\n" for gap in manifest.gaps if gap not in critical_gaps)


def render_plugin_targets() -> Iterator[str]:
    adapters = Registry.discover().load_first_party_adapters()
    targets = {adapter.manifest.name: adapter.extension("plugin") for adapter in adapters}
    targets = {name: target for name, target in targets.items() if target}
    field_labels = {"block": "block", "additionalContext": "context", "modifiedInput": "input"}

    def format_cell(native: Native | None) -> str:
        if native is None:
            return "-"
        ignored_fields = " or ".join(
            field_labels[response_field] for response_field in native.ignores
        )
        return f"no {ignored_fields}" if ignored_fields else "yes"

    rows = [
        [f"`{event}`", *(format_cell(target.events.get(event)) for target in targets.values())]
        for event in get_args(EventName)
    ]
    yield format_table(["", *targets], rows)
    for name, target in targets.items():
        gaps = [f"No {part}: {reason}." for part, reason in target.lacks.items()]
        gaps += [
            f"`{event}`: {native.gap}." for event, native in target.events.items() if native.gap
        ]
        yield f"**{name}.** {' '.join(gaps)}\n" if gaps else ""


def walk_commands(
    group: click.Group, parent: click.Context
) -> Iterator[tuple[click.Context, click.Command]]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name, terminal_width=88, max_content_width=88)
        if not isinstance(command, click.Group) or command.invoke_without_command:
            yield context, command
        if isinstance(command, click.Group):
            yield from walk_commands(command, context)


def build_policy_rows(schema: ObjectSchema, prefix: str = "") -> Iterator[list[str]]:
    for key, setting in schema.settings.items():
        if isinstance(setting.schema, ObjectSchema):
            yield from build_policy_rows(setting.schema, f"{prefix}{key}.")
        else:
            default = "" if setting.default is None else f"`{json.dumps(setting.default)}`"
            yield [f"`{prefix}{key}`", default, setting.description]


def render_reference() -> Iterator[str]:
    manifests = [adapter.manifest for adapter in Registry.discover().load_first_party_adapters()]
    paths = {manifest.name: manifest.capability_declarations.writes_paths for manifest in manifests}
    rows = [[name, ", ".join(f"`{path}`" for path in paths[name])] for name in paths]
    yield format_table(["Adapter", "May write"], rows)
    yield "## Policy keys\n"
    rows = [
        *build_policy_rows(POLICY_SCHEMA),
        *build_policy_rows(VALIDATION_SCHEMA, "validation[]."),
    ]
    yield format_table(["Key", "Default", "Meaning"], rows)
    codes_by_status = defaultdict(list)
    for code, status in EXIT_STATUS.items():
        codes_by_status[status].append(f"`{code}`")
    yield "## Exit statuses\n"
    yield format_table(
        ["Exit", "Error codes"],
        [[str(status), ", ".join(codes_by_status[status])] for status in sorted(codes_by_status)],
    )
    yield "## Python API\n"
    yield "These names are public, and every other may change. Their docstrings describe them.\n"
    modules = [
        import_module(name)
        for path in sorted(DOCS_DIRECTORY.parent.glob("packages/*/pyproject.toml"))
        for name in tomllib.loads(path.read_text("utf-8"))["tool"]["aidokit"]["public"]
    ]
    rows = [
        [f"`{module.__name__}`", ", ".join(f"`{name}`" for name in module.__all__)]
        for module in modules
    ]
    yield format_table(["Module", "Names"], rows)
    yield "## Commands\n"
    for context, command in walk_commands(cli, click.Context(cli, info_name="aidokit")):
        yield f"### {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"


def render_pages() -> dict[Path, str]:
    """Render each page by path, preserving its text above `GENERATED_SECTION_MARKER`."""
    sections_by_page = {
        DOCS_DIRECTORY / "clis.md": render_cli_sections(),
        DOCS_DIRECTORY / "reference.md": render_reference(),
    }
    sections_by_page[DOCS_DIRECTORY / "plugins.md"] = render_plugin_targets()
    return {
        path: path.read_text("utf-8").partition(GENERATED_SECTION_MARKER)[0]
        + "\n".join([GENERATED_SECTION_MARKER, *filter(None, sections)])
        for path, sections in sections_by_page.items()
    }


generated_files = {**render_pages(), DOCS_DIRECTORY / SCHEMA_FILE_NAME: render_schema(Manifest)}
outdated_files = {
    path: text for path, text in generated_files.items() if text != path.read_text("utf-8")
}
if "--check" in sys.argv and outdated_files:
    sys.exit(
        f"Out of date: {', '.join(path.name for path in outdated_files)}. Run `nox -s generate`."
    )
for path, text in outdated_files.items():
    path.write_text(text, "utf-8", newline="\n")
