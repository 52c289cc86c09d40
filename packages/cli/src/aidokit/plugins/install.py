"""Copy a built plugin into the user's aidokit directory, and register it with each CLI."""

import json
import os
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from aidokit.plugins import build
from aidokit.plugins.loading import Plugin, PluginFile
from aidokit_core.errors import AidokitError
from aidokit_core.merge.config import open_document, read_config
from aidokit_core.merge.text import decode_text, encode_text
from aidokit_core.plugins.manifest import Server
from aidokit_core.plugins.target import ListEdit, PluginTarget, Run, Step
from aidokit_core.processes import kill_children_on_signal, run_group
from aidokit_core.registry import Registry
from aidokit_core.registry.settings import get_aido_home
from aidokit_watchdog.service import filesystem

_STEP_TIMEOUT_SECONDS = 180
_ERROR_CODE = "PLUGIN_INSTALL_FAILED"


@dataclass(frozen=True)
class PluginInstallation:
    """One plugin in one CLI.

    Some CLIs load it in place, so its directory must outlive the source.
    """

    name: str
    cli: str
    target: PluginTarget

    @property
    def directory(self) -> Path:
        return get_aido_home() / "plugins" / self.name / self.cli

    @property
    def version(self) -> str:
        return str(read_config(self.directory / build.SETTINGS_PATH).get("version", ""))

    @property
    def is_cli_available(self) -> bool:
        binary = self.target.adapter.manifest.binary
        return binary is None or shutil.which(binary) is not None

    def is_registered(self) -> bool:
        """Return whether the CLI lists this plugin."""
        try:
            return self.target.has(
                self.name, self.directory, lambda *argv: self._run_step(Run(argv))
            )
        except (ValueError, LookupError, TypeError) as error:
            message = f"cannot read {self.cli}'s list of plugins: {error}"
            raise AidokitError(
                _ERROR_CODE, message, "`aidokit doctor` checks its version."
            ) from None

    def get_removal_steps(self) -> Sequence[Step]:
        """Return the steps that unregister the plugin. Without the CLI, only list edits remain."""
        steps = self.target.remove(self.name, self.directory) if self.directory.is_dir() else ()
        return [step for step in steps if self.is_cli_available or isinstance(step, ListEdit)]

    def format_plan(self, *, is_install: bool) -> list[str]:
        """Format the steps of an installation if `is_install`, or else of a removal."""
        removal_lines = [format_step(step) for step in self.get_removal_steps()]
        if not is_install:
            return [*removal_lines, f"delete {self.directory}"]
        steps = self.target.install(self.name, self.directory)
        return [*removal_lines, f"write {self.directory}", *map(format_step, steps)]

    def get_status(self) -> str:
        """Return the installation status that `plugin list` displays."""
        if not self.is_cli_available:
            return "the CLI is not on the PATH"
        try:
            return "installed" if self.is_registered() else "the CLI does not list it"
        except AidokitError as error:
            return str(error)

    def install(self, files: Mapping[str, PluginFile]) -> None:
        """Write `files`, and register the plugin.

        On failure the directory is kept, for `remove`.
        """
        self._unregister()
        build.write_build(self.directory, files)
        for step in self.target.install(self.name, self.directory):
            self._run_step(step)
        if not self.is_registered():
            hint = f"Look for a setting that turns {self.cli}'s plugins off."
            raise AidokitError(
                _ERROR_CODE, f"{self.cli} does not list {self.name} afterwards", hint
            )

    def remove(self) -> None:
        """Unregister the plugin, and delete its directory."""
        self._unregister()
        shutil.rmtree(self.directory)
        if not any(self.directory.parent.iterdir()):
            self.directory.parent.rmdir()

    def _unregister(self) -> None:
        """Run the removal steps. Raise the first error only if the plugin is still registered."""
        failures = []
        for step in self.get_removal_steps():
            if isinstance(step, Run) and step.only_if_listed and not self.is_registered():
                continue
            try:
                self._run_step(step)
            except AidokitError as error:  # the user may already have done this step
                failures.append(error)
        if failures and self.is_registered():
            raise failures[0]

    def _run_step(self, step: Step) -> str:
        """Run `step`, and return its output. Raise if it fails."""
        if isinstance(step, ListEdit):
            _apply_list_edit(step)
            return ""
        # Do not run in the working directory, because a CLI would read that project's settings.
        with kill_children_on_signal():
            result = run_group(
                step.argv, self.directory, {**os.environ, **step.env}, seconds=_STEP_TIMEOUT_SECONDS
            )
        if result.exit_status != 0:
            output = (result.stderr.strip() or result.stdout.strip())[-500:] or "no output"
            hint = "Fix that error, and run this again."
            raise AidokitError(_ERROR_CODE, f"`{format_step(step)}` failed: {output}", hint)
        return result.stdout.strip() or result.stderr


def find_available_installations(
    name: str, targets: Mapping[str, PluginTarget], *, is_each_required: bool
) -> tuple[list[PluginInstallation], list[str]]:
    """Return installations for the `targets` whose CLI is on the PATH, and the missing CLIs."""
    installations = [PluginInstallation(name, cli, target) for cli, target in targets.items()]
    missing_clis = [
        installation.cli for installation in installations if not installation.is_cli_available
    ]
    if len(missing_clis) == len(installations) or (missing_clis and is_each_required):
        message = (
            f"not on the PATH: {', '.join(missing_clis)}"
            if missing_clis
            else "no agent CLI is named"
        )
        raise AidokitError("PREREQ_MISSING", message, "Install it, or name another with --target.")
    return [
        installation for installation in installations if installation.is_cli_available
    ], missing_clis


def apply_to_each(
    installations: Iterable[PluginInstallation], apply_action: Callable[[PluginInstallation], str]
) -> tuple[dict[str, str], AidokitError | None]:
    """Call `apply_action` on all `installations`, and return the results and the first error.

    An error does not stop the remaining calls.
    """
    results: dict[str, str] = {}
    failure = None
    for installation in installations:
        try:
            results[installation.cli] = apply_action(installation)
        except AidokitError as error:
            results[installation.cli], failure = f"failed: {error}", failure or error
    return results, failure


def find_installations(
    registry: Registry, name: str, cli_names: Sequence[str]
) -> list[PluginInstallation]:
    """Return the installations of the plugin `name`, limited to `cli_names` if it is not empty."""
    installations = [
        installation for installation in list_installations(registry) if installation.name == name
    ]
    missing_clis = [
        cli for cli in cli_names if cli not in {installation.cli for installation in installations}
    ]
    if missing_clis or not installations:
        message = f"aidokit has not installed {name!r} in {', '.join(missing_clis) or 'any CLI'}"
        raise AidokitError("BAD_INVOCATION", message, "See `aidokit plugin list`.")
    return [
        installation
        for installation in installations
        if not cli_names or installation.cli in cli_names
    ]


def list_installations(registry: Registry) -> list[PluginInstallation]:
    """Return aidokit's plugin installations for the adapters in `registry`."""
    return [
        PluginInstallation(
            directory.parent.name, directory.name, build.get_plugin_target(registry, directory.name)
        )
        for directory in sorted((get_aido_home() / "plugins").glob("*/*/"))
        if directory.name in registry.adapters
    ]


def format_step(step: Step) -> str:
    """Format `step` as one line of a plan."""
    if isinstance(step, ListEdit):
        return f"{'remove it from' if step.add is None else 'add it to'} the list in {step.file}"
    return shlex.join([*(f"{name}={value}" for name, value in step.env.items()), *step.argv])


def describe_executed_code(plugin: Plugin, targets: Sequence[str]) -> Iterator[str]:
    """Yield a line for each program that `plugin` will run and each URL that it will contact."""
    for location, runnable in plugin.manifest.iter_runnables():
        if isinstance(runnable, Server):
            action = runnable.url or shlex.join(runnable.argv)
            headers = (
                {"token": f"${{{runnable.bearer_token_env}}}"} if runnable.bearer_token_env else {}
            )
        else:
            http_action = runnable.http and f"POST {runnable.http}"
            action = runnable.python or http_action or shlex.join(runnable.command or ())
            headers = runnable.headers
        suffix = f" with {json.dumps(headers | runnable.env)}" if headers or runnable.env else ""
        yield f"{location}: {action}{suffix}".replace("\n", "\\n")
    for skill in plugin.manifest.skills:
        if skill.header:
            yield f"skills.{skill.name} sets {json.dumps(skill.header)}"
    for name in targets:
        yield from (
            f"hand-written: native/{name}/{path}" for path in plugin.native_files.get(name, ())
        )


def _apply_list_edit(edit: ListEdit) -> None:
    """Apply `edit` to the list in its configuration file, and write the file if it changed."""
    original_text = decode_text(edit.file.read_bytes()) if edit.file.is_file() else edit.new_file
    document = open_document(original_text, str(edit.file), {})
    entries = read_config(edit.file).get(edit.key, [])
    if not isinstance(entries, list):
        message = f"`{edit.key}` must be a list"
        raise AidokitError("CONFIG_INVALID", message, "Correct it.", path=str(edit.file))
    for entry in filter(edit.drop, entries):
        document.remove((edit.key,), entry, True)
    if edit.add is not None:
        document.add((edit.key,), edit.add, True)
    if document.text != original_text:
        filesystem.write_atomically(str(edit.file.resolve()), encode_text(document.text))
