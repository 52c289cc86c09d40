"""The `plugin` commands: init, lint, build, install, list and remove."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from aidokit.output import (
    CommandResult,
    GlobalOptions,
    apply_with_confirmation,
    define_command,
    format_findings,
    format_table,
    resolve_cli_names,
)
lazy from aidokit.commands.apply_plan import create_project_loader
lazy from aidokit.plugins import build, install, lint, loading, scaffold
lazy from aidokit.plugins.install import PluginInstallation
lazy from aidokit_watchdog.service import format_truncated_list

_directory_argument = click.argument("place", metavar="[FOLDER]", default=".", type=Path)
_target_option = click.option(
    "--target", "only", multiple=True, metavar="A,B", help="Only these CLIs."
)


@define_command("init", "plugin init careful-git", is_mutating=True)
@click.argument("name")
@click.option(
    "--folder", type=Path, metavar="FOLDER", help="The output directory. Default: ./NAME."
)
def init_plugin(name: str, folder: Path | None, options: GlobalOptions) -> CommandResult:
    """Create a plugin with a hook, a skill and a tool."""
    folder = folder or Path(name)
    files = scaffold.render_starter_files(name, folder)

    def write_files() -> CommandResult:
        scaffold.write_files(files)
        return CommandResult({}, [f"Next: `aidokit plugin build` in {folder}."])

    lines = [f"  create  {path}" for path in files]
    data = {"files": [path.as_posix() for path in files]}
    options = options if any(folder.glob("*")) else options._replace(yes=True)
    return apply_with_confirmation(lines, data, write_files, options, f"Add these to {folder}?")


def _load_and_lint(
    plugin_path: Path, target_names: Iterable[str]
) -> tuple[lint.LintReport, list[str]]:
    """Lint the plugin at `plugin_path`, and return the report and its formatted findings."""
    report = lint.run_lint_rules(
        loading.load_plugin(plugin_path),
        create_project_loader().registry,
        resolve_cli_names(target_names),
    )
    return report, format_findings(report.findings)


@define_command("lint", "plugin lint")
@_directory_argument
@_target_option
def lint_plugin(place: Path, only: tuple[str, ...]) -> CommandResult:
    """Check a plugin, and list what each CLI does not support."""
    report, lines = _load_and_lint(place, only)
    data = report.as_json()
    summary_line = "Rules: {passed} passed, {warnings} warned, {failed} failed.".format(
        **data["summary"]
    )
    return CommandResult(data, [*lines, summary_line], report.build_error())


@define_command("build", "plugin build", is_mutating=True)
@_directory_argument
@_target_option
def build_plugin(place: Path, only: tuple[str, ...], options: GlobalOptions) -> CommandResult:
    """Write dist/TARGET/ for each CLI."""
    report, lines = _load_and_lint(place, only)
    if failure := report.build_error():
        return CommandResult(report.as_json(), lines, failure)
    plugin, dist_directory = report.plugin, report.plugin.directory / "dist"
    builds = {
        name: build.build_plugin_files(plugin, name, target)
        for name, target in report.targets.items()
    }
    lines += [f"  write   dist/{name}/ ({len(files)} files)" for name, files in builds.items()]
    data = {**report.as_json(), "targets": {n: list(f) for n, f in builds.items()}}
    modified_by_target = {
        name: paths
        for name in builds
        if (paths := build.find_modified_files(dist_directory / name))
    }
    lines += [
        f"  delete  files that you added or edited in dist/{name}: {format_truncated_list(paths)}"
        for name, paths in modified_by_target.items()
    ]

    def write_files() -> CommandResult:
        for name, files in builds.items():
            build.write_build(dist_directory / name, files)
        return CommandResult({}, [f"Built {plugin.manifest.name} {plugin.manifest.version}."])

    return apply_with_confirmation(
        lines, data, write_files, options if modified_by_target else options._replace(yes=True)
    )


@define_command("install", "plugin install ./careful-git", is_mutating=True)
@_directory_argument
@_target_option
def install_plugin(place: Path, only: tuple[str, ...], options: GlobalOptions) -> CommandResult:
    """Build a plugin, and install it in your CLIs for every project."""
    report, lines = _load_and_lint(place, only)
    if failure := report.build_error():
        return CommandResult(report.as_json(), lines, failure)
    plugin, name = report.plugin, report.plugin.manifest.name
    installations, skipped_clis = install.find_available_installations(
        name, report.targets, is_each_required=bool(only)
    )
    executed_code = list(
        install.describe_executed_code(plugin, [item.cli for item in installations])
    )
    lines += [f"Skipped, since it is not on the PATH: {cli}" for cli in skipped_clis]
    if executed_code:
        lines += [
            f"With your privileges, {name} will run:",
            *(f"  {line}" for line in executed_code),
        ]
    plans = {
        installation: installation.format_plan(is_install=True) for installation in installations
    }
    data = {**report.as_json(), "runs": executed_code, "skipped": skipped_clis}

    def install_build(installation: PluginInstallation) -> str:
        installation.install(
            build.build_plugin_files(plugin, installation.cli, installation.target)
        )
        return f"installed. {installation.target.after_install}".strip()

    return _apply_to_installations(plans, install_build, lines, data, options)


@define_command("remove", "plugin remove careful-git", is_mutating=True)
@click.argument("name")
@_target_option
def remove_plugin(name: str, only: tuple[str, ...], options: GlobalOptions) -> CommandResult:
    """Remove a plugin that aidokit installed. Its data is kept."""
    installations = install.find_installations(
        create_project_loader().registry, name, resolve_cli_names(only)
    )
    plans = {
        installation: installation.format_plan(is_install=False) for installation in installations
    }

    def remove_installation(installation: PluginInstallation) -> str:
        installation.remove()
        return (
            "removed." if installation.is_cli_available else "removed; the CLI is not on the PATH."
        )

    return _apply_to_installations(plans, remove_installation, [], {}, options)


def _apply_to_installations(
    plans: dict[PluginInstallation, list[str]],
    apply_action: Callable[[PluginInstallation], str],
    heading: Sequence[str],
    data: dict[str, Any],
    options: GlobalOptions,
) -> CommandResult:
    """Show the steps in `plans`, and call `apply_action` on each installation once confirmed."""
    lines = list(heading)
    for installation, steps in plans.items():
        lines += [f"For {installation.cli}:", *(f"  {step}" for step in steps)]

    def apply_all() -> CommandResult:
        results, failure = install.apply_to_each(plans, apply_action)
        return CommandResult(
            {"results": results}, [f"{c}: {r}" for c, r in results.items()], failure
        )

    data |= {
        "steps": {installation.cli: steps for installation, steps in plans.items()},
        "results": {},
    }
    return apply_with_confirmation(lines, data, apply_all, options)


@define_command("list", "plugin list")
def list_plugins() -> CommandResult:
    """Show what aidokit installed, and whether each CLI has it."""
    rows = [
        (c.name, c.version, c.cli, c.get_status())
        for c in install.list_installations(create_project_loader().registry)
    ]
    keys = ("name", "version", "target", "state")
    lines = (
        format_table([key.title() for key in keys], rows) if rows else ["No plugin is installed."]
    )
    return CommandResult({"plugins": [dict(zip(keys, row, strict=True)) for row in rows]}, lines)


plugin_group = click.Group(
    "plugin",
    [init_plugin, lint_plugin, build_plugin, install_plugin, list_plugins, remove_plugin],
    help="Write one plugin for every agent CLI.",
)
