"""Print a directory that contains only `pwsh`, from PATH or else installed from conda-forge."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

CACHE_DIRECTORY = Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aidokit-dev/powershell"
)


def install_powershell() -> Path:
    prefix = CACHE_DIRECTORY / "conda"
    if not (prefix / "bin/pwsh").exists():
        manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if manager is None:
            sys.exit("Put PowerShell (pwsh), or micromamba, on the PATH.")
        shutil.rmtree(prefix, ignore_errors=True)
        command = [manager, "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge"]
        subprocess.run([*command, "powershell"], stdout=sys.stderr, check=True)
    return prefix


def main() -> None:
    # Tests run it in a clean environment, so a wrapper script exports its variables.
    variables = ["POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off"]
    variables += ["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"]
    program = shutil.which("pwsh")
    if program is None:
        prefix = install_powershell()
        program = str(prefix / "bin/pwsh")
        variables += [f"DOTNET_ROOT={prefix / 'lib/dotnet'}"]
    script = CACHE_DIRECTORY / "bin/pwsh"
    if Path(program) != script:
        script.parent.mkdir(parents=True, exist_ok=True)
        lines = [
            "#!/bin/sh",
            f"export {shlex.join(variables)}",
            f'exec {shlex.quote(program)} "$@"',
        ]
        script.write_text("\n".join(lines) + "\n")
        script.chmod(0o755)
    print(script.parent)


main()
