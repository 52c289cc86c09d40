"""Remove the 1.0 hook scripts and their entries, retaining the user's hooks."""

import re
import shlex
from collections.abc import Collection, Iterator
from typing import Any

from aidokit_core.merge.config import open_document
from aidokit_core.migrations.context import MigrationContext
from aidokit_core.migrations.from_1_0 import edits
from aidokit_core.migrations.from_1_0.cli_directory import LegacyCliDirectory


def remove_legacy_hooks(context: MigrationContext, cli_directory: LegacyCliDirectory) -> None:
    """Unregister and delete the 1.0 hook scripts in `cli_directory`, unless still referenced."""
    tree, layout = context.tree, cli_directory.layout
    scripts = {*map(cli_directory.join_path, layout.scripts), *cli_directory.retired_paths}
    configured_paths = {
        layout.engine + path.removeprefix(cli_directory.directory) for path in scripts
    }
    for path in map(cli_directory.join_path, layout.hook_files):
        if tree.find_real_path(path) and tree.read_text(path) is not None:
            _unregister_hooks(context, path, configured_paths)
    paths_to_delete = scripts & {*cli_directory.files}
    # Retain scripts that are referenced by a user script or by a compound hook command.
    while referenced_scripts := dict(
        _find_referenced_scripts(context, cli_directory, paths_to_delete)
    ):
        paths_to_delete -= referenced_scripts.keys()
        context.notes += [
            f"{path}: it is kept, since {referrer} uses it."
            for path, referrer in referenced_scripts.items()
        ]
    for path in sorted(paths_to_delete):
        if edits.find_user_edits(tree, path) and path not in cli_directory.retired_paths:
            context.notes.append(
                f"{path}: you edited it. The watchdog replaces it, and is configured in "
                ".aido/policy.json. See the backup."
            )
        tree.write_file(path, None)
    script_directories = {
        path.rpartition("/")[0] for path in map(cli_directory.join_path, layout.scripts)
    }
    for directory in script_directories:
        if any(
            p.startswith(f"{directory}/") and p not in scripts
            for p in cli_directory.list_unhandled_paths()
        ):
            context.notes.append(
                f"{directory}/: hooks that run the scripts left there stay enabled. Migrating with "
                f"`--retire '{directory}/GLOB'` removes those of 1.0 too. Once migrated, "
                "delete each and its hook entry yourself."
            )


def _find_referenced_scripts(
    context: MigrationContext, cli_directory: LegacyCliDirectory, paths_to_delete: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield (script, referrer) for each of `paths_to_delete` that a retained file references."""
    for referrer in cli_directory.files:
        if referrer in paths_to_delete:
            continue
        text = context.tree.read_text(referrer) or ""
        if referrer in map(cli_directory.join_path, cli_directory.layout.hook_files):
            settings = open_document(text, referrer, {}).get(())
            # A permission to run a script does not run it.
            text = str({**settings, "permissions": None}) if isinstance(settings, dict) else ""
        for path in paths_to_delete:
            if re.search(rf"/{re.escape(path.rpartition('/')[2])}(?![\w.-])", text):
                yield path, referrer


def _unregister_hooks(context: MigrationContext, path: str, scripts: Collection[str]) -> None:
    document = open_document(context.tree.read_text(path) or "", path, {})
    events = document.get(("hooks",))
    for event, groups in events.items() if isinstance(events, dict) else ():
        keys = ("hooks", event)
        for group in groups if isinstance(groups, list) else ():
            nested_hooks = group.get("hooks") if isinstance(group, dict) else None
            hooks = nested_hooks if isinstance(nested_hooks, list) else [group]
            retained_hooks = [hook for hook in hooks if not _is_legacy_script_hook(hook, scripts)]
            if retained_hooks and retained_hooks != hooks:
                document.replace(keys, group, {**group, "hooks": retained_hooks}, True)
            elif retained_hooks != hooks:
                document.remove(keys, group, True)
        if groups and document.get(keys) == []:
            document.remove(keys, [], False)
    context.tree.write_file(path, document.text)


def _is_legacy_script_hook(hook: Any, scripts: Collection[str]) -> bool:
    """Return whether `hook` runs only one of `scripts`; a compound command belongs to the user."""
    command = hook.get("command") if isinstance(hook, dict) else hook
    if not isinstance(command, str) or re.search(r"[;&|`\n]", command):
        return False
    try:
        argv = shlex.split(command.replace("\\", "/"))
    except ValueError:
        return False
    arguments = hook.get("args") if isinstance(hook, dict) else None
    argv += map(str, arguments) if isinstance(arguments, list) else []
    if argv and re.search(r"(^|/)node(\.exe)?$", argv[0]):
        argv = [argument for argument in argv[1:] if not argument.startswith("-")]
    return bool(argv) and any(f"/{argv[0]}".endswith(f"/{script}") for script in scripts)
