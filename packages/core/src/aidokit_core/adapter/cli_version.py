"""The `doctor` check that an adapter's CLI is installed in a supported version."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from packaging.specifiers import SpecifierSet

from aidokit_core.contract import AdapterManifest, DoctorCheck, DoctorSeverity
from aidokit_core.processes import run_group

_VERSION_TIMEOUT_SECONDS = 30


def check_cli(manifest: AdapterManifest) -> DoctorCheck:
    """Check that `manifest.binary` is on the PATH and satisfies `manifest.cli_target`."""

    def build_check(severity: DoctorSeverity, message: str, hint: str | None = None) -> DoctorCheck:
        check_id, label = f"{manifest.name}.cli", f"{manifest.binary} is installed"
        return DoctorCheck(id=check_id, label=label, severity=severity, message=message, hint=hint)

    program = shutil.which(manifest.binary or manifest.name)
    if program is None:
        hint = f"Install {manifest.cli_target}, unless only your teammates use it."
        return build_check("warn", f"`{manifest.binary}` is not on the PATH", hint)
    version = _query_version(program)
    if version is None:
        return build_check("warn", "it reports no version", f"Try `{manifest.binary} --version`.")
    version_range = re.search(r"[<>=~!].*", manifest.cli_target)
    if version_range and version not in SpecifierSet(version_range[0]):
        message = f"version {version}; the hooks have been verified on {version_range[0]}"
        return build_check("warn", message, "Upgrade it, or verify the hooks with `aidokit prove`.")
    return build_check("pass", f"version {version}")


def _query_version(program: str) -> str | None:
    """Return the version that `program --version` prints, or None if there is none."""
    # Some CLIs write to the home directory on startup, and a check must have no side effects.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        inherited_env = {
            name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ
        }
        env = {**inherited_env, "HOME": home, "USERPROFILE": home}
        try:
            result = run_group(
                [program, "--version"], Path(home), env, seconds=_VERSION_TIMEOUT_SECONDS
            )
        except OSError:
            return None
    match = re.search(r"\d+\.\d+(?:\.\d+)?", result.stdout, re.ASCII)
    return match[0] if match else None
