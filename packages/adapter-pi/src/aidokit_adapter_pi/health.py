"""Check, read-only, that Pi will load aidokit's extension for this user."""

import shutil
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from aidokit_adapter_pi.adapter import EXTENSION_PATH, adapter
from aidokit_core.adapter import (
    Finding,
    check_hook_requirement,
    check_plugin,
    home_folder,
    read_config,
)
from aidokit_core.contract import DoctorCheck, ProjectContext

_SETTINGS_PATH = ".pi/settings.json"


def health(ctx: ProjectContext) -> Iterator[DoctorCheck]:
    """Yield the Pi checks for `aidokit doctor`."""
    root = ctx.project_root
    yield check_plugin("pi", root, adapter.build_plugin_file())
    yield check_hook_requirement(
        "pi.enabled", "Pi has the extension enabled", lambda: _check_hooks_enabled(root)
    )
    pi_home = home_folder("PI_CODING_AGENT_DIR", ".pi/agent")
    # Trust is per user, so skip this check if the user does not use this CLI.
    if pi_home.is_dir() or shutil.which("pi"):
        yield check_hook_requirement(
            "pi.trust", "Pi trusts the project", lambda: _check_trust(root, pi_home)
        )


def _check_hooks_enabled(root: Path) -> Finding | None:
    hint = f"Remove the entry that matches it from `extensions` in {_SETTINGS_PATH}."
    return (
        Finding("fail", f"{_SETTINGS_PATH} excludes it", hint)
        if is_extension_excluded(root)
        else None
    )


def _check_trust(root: Path, pi_home: Path) -> Finding | None:
    if _is_trusted(root.resolve(), pi_home):
        return None
    hint = "Start `pi` here and trust the project when it asks, or with /trust."
    return Finding("fail", "it is not trusted, so Pi silently skips aidokit's hooks", hint)


def _is_trusted(root: Path, pi_home: Path) -> bool:
    """Return whether the settings in `pi_home` trust `root`.

    The saved decision for the nearest directory applies, or else the user's default.
    """
    decisions = {
        Path(path): decision for path, decision in read_config(pi_home / "trust.json").items()
    }
    for directory in (root, *root.parents):
        if decisions.get(directory) is not None:
            return decisions[directory] is True
    return read_config(pi_home / "settings.json").get("defaultProjectTrust") == "always"


def is_extension_excluded(root: Path) -> bool:
    """Return whether `extensions` in the settings under `root` excludes aidokit's extension.

    `-path` overrides `+path`, which overrides `!glob`.
    """
    setting = read_config(root / _SETTINGS_PATH).get("extensions")
    entries = [e for e in setting if isinstance(e, str)] if isinstance(setting, list) else []
    file, relative_path = root / EXTENSION_PATH, EXTENSION_PATH.removeprefix(".pi/")
    exact_prefixes = {
        e[0] for e in entries if e[1:].removeprefix("./") in (relative_path, file.as_posix())
    }
    globs = [e[1:] for e in entries if e.startswith("!")]
    names = (relative_path, file.name, file.as_posix())
    is_glob_match = any(fnmatchcase(name, glob) for glob in globs for name in names)
    return "-" in exact_prefixes or (is_glob_match and "+" not in exact_prefixes)
