"""Test that no public name, signature, command, flag or exit status is changed or removed."""

import ast
import re
import tomllib
from importlib import import_module
from pathlib import Path

import click

from aidokit_core.errors import EXIT_STATUS
from support.commands import collect_commands
from support.surface import assert_pinned, describe_module

PACKAGES_DIRECTORY = Path(__file__).parents[2] / "packages"
PYPROJECTS = [
    tomllib.loads(path.read_text("utf-8")) for path in PACKAGES_DIRECTORY.glob("*/pyproject.toml")
]
PUBLIC_MODULES = [
    module for project in PYPROJECTS for module in project["tool"]["aidokit"]["public"]
]


def test_python_api_matches_pinned_entries():
    entry_points = (
        f"entry point {group}: {name}"
        for project in PYPROJECTS
        for group, names in project["project"].get("entry-points", {}).items()
        for name in names
    )
    api_entries = [
        *entry_points,
        *(api_entry for module in PUBLIC_MODULES for api_entry in describe_module(module)),
    ]
    docs_text = "\n".join(
        page.read_text("utf-8") for page in PACKAGES_DIRECTORY.parent.glob("docs/*.md")
    )
    docs_code = " ".join(re.findall(r"```python.*?```|(?<!`)`[^`\n]+`", docs_text, re.DOTALL))
    documented_names = set(re.findall(r"\w+", docs_code))

    def is_documented(api_entry):
        """Return whether `api_entry` is an entry point or appears in the documentation's code.

        The reference lists every top-level name. A member or option becomes public when a page uses
        it.
        """
        qualified_name = re.match(r"[\w.]+(\(\w+=)?", api_entry)[0]
        return (
            api_entry.startswith("entry point")
            or set(re.findall(r"\w+", qualified_name)) <= documented_names
        )

    assert_pinned("python", api_entries, is_documented)


def describe_command(name, command):
    required_options = [param.opts[0] for param in command.params if param.required]
    yield f"{name} needs only: {' '.join(required_options)}".rstrip()
    arguments = [param for param in command.params if isinstance(param, click.Argument)]
    yield from (f"{name} argument {index}: {param.name}" for index, param in enumerate(arguments))
    for option in (param for param in command.params if isinstance(param, click.Option)):
        value_suffix = "" if option.is_flag else " VALUE"
        yield from (
            f"{name} {flag}{value_suffix}" for flag in (*option.opts, *option.secondary_opts)
        )
        yield from (
            f"{name} {option.opts[0]} {choice}" for choice in getattr(option.type, "choices", ())
        )


def test_commands_and_flags_match_pinned_entries():
    assert_pinned(
        "commands",
        (entry for item in collect_commands().items() for entry in describe_command(*item)),
    )


def test_exit_statuses_match_pinned_entries():
    assert_pinned(
        "exit-statuses", (f"{docs_code} {status}" for docs_code, status in EXIT_STATUS.items())
    )


def test_adapters_and_packs_import_only_public_names():
    public_names = {
        *PUBLIC_MODULES,
        *(
            f"{module}.{name}"
            for module in PUBLIC_MODULES
            for name in import_module(module).__all__
        ),
    }
    # `EventKind` and `Action` exist only for type checkers.
    public_names |= {f"aidokit_watchdog.api.{name}" for name in ("EventKind", "Action")}
    files = [
        *PACKAGES_DIRECTORY.glob("adapter-*/src/**/*.py"),
        *PACKAGES_DIRECTORY.glob("stackpacks/src/**/*.py"),
    ]
    imported_names = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.ImportFrom):
            imported_names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            imported_names |= {alias.name for alias in node.names}
    core_imports = {
        name for name in imported_names if name.startswith(("aidokit_core", "aidokit_watchdog"))
    }

    assert core_imports
    assert core_imports - public_names == set()
