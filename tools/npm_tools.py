"""Install one pinned set of npm packages, and print a PATH that contains their executables.

The sets: `agents` (the agent CLIs), `peers` (for the benchmark), `checkers` (for TypeScript),
and `runners` (for the tests of results per test).
"""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

REPOSITORY_ROOT = Path(__file__).parents[1]
CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aidokit-dev")
MIN_NODE_VERSION = 26
XDG_KINDS = ("CACHE", "CONFIG", "DATA", "STATE")
DECOMPRESS_SCRIPT = """const fs = require("fs"), [source, program] = process.argv.slice(1);
const bytes = require("zlib").brotliDecompressSync(fs.readFileSync(source));
fs.writeFileSync(program, bytes, {mode: 0o755})"""
PINNED_VERSIONS = {
    "peers": {"@fission-ai/openspec": "2.4.2", "cc-safety-net": "2.4.5"},
    "runners": {"deno": "2.9.10", "jest": "30.5.2", "mocha": "12.0.3", "vitest": "5.1.2"},
    "checkers": {"@types/node": "26.6.13", "oxlint": "1.101.0", "typescript": "7.1.2"},
}


def is_supported_node(executable: str | Path) -> bool:
    """Return whether `executable` exists and has a major version of `MIN_NODE_VERSION` or more."""
    if not Path(executable).exists():
        return False
    version = subprocess.run([executable, "--version"], capture_output=True, text=True, check=True)
    return int(version.stdout[1:].split(".")[0]) >= MIN_NODE_VERSION


def ensure_node_directory() -> Path:
    """Return a directory with only Node.js executables, creating it if necessary.

    The host's Node.js directory is unsuitable, because it may also contain an agent CLI.
    """
    prefix = CACHE_DIRECTORY / "node"
    if is_supported_node(prefix / "bin" / "node"):
        return prefix / "bin"
    shutil.rmtree(prefix, ignore_errors=True)
    node = shutil.which("node")
    if node and is_supported_node(node):
        (prefix / "bin").mkdir(parents=True)
        for name in ("node", "npm", "npx"):
            (prefix / "bin" / name).symlink_to(Path(node).with_name(name))
    else:
        manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if manager is None:
            sys.exit(f"Put Node {MIN_NODE_VERSION} or later, or micromamba, on the PATH.")
        command = [manager, "create", "-q", "-y", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*command, f"nodejs>={MIN_NODE_VERSION}"], stdout=sys.stderr, check=True)
    return prefix / "bin"


def read_live_settings() -> list[dict[str, Any]]:
    """Return the `[tool.aidokit.live]` table of each package."""
    files = sorted(REPOSITORY_ROOT.glob("packages/*/pyproject.toml"))
    projects = (tomllib.loads(path.read_text("utf-8")) for path in files)
    return [project.get("tool", {}).get("aidokit", {}).get("live", {}) for project in projects]


def build_agent_manifest() -> dict[str, object]:
    pinned_versions: dict[str, str] = {}
    allowed_scripts: dict[str, bool] = {}
    for live_settings in read_live_settings():
        pinned_versions |= live_settings.get("npm", {})
        allowed_scripts |= dict.fromkeys(
            live_settings["npm"] if live_settings.get("install-script") else (), True
        )
    return {"dependencies": pinned_versions, "allowScripts": allowed_scripts}


def unpack_programs(node_directory: Path, modules_directory: Path) -> None:
    """Replace the launcher of each Brotli-compressed program with the decompressed executable."""
    for live_settings in read_live_settings():
        for name, pattern in live_settings.get("brotli", {}).items():
            program = modules_directory / ".bin" / name
            program.unlink(missing_ok=True)
            compressed_path = next(modules_directory.glob(pattern))
            subprocess.run(
                [node_directory / "node", "-e", DECOMPRESS_SCRIPT, compressed_path, program],
                check=True,
            )


def main(set_name: str) -> None:
    node_directory, directory = ensure_node_directory(), CACHE_DIRECTORY / set_name
    manifest = (
        build_agent_manifest()
        if set_name == "agents"
        else {"dependencies": PINNED_VERSIONS[set_name]}
    )
    manifest_json = json.dumps({"private": True, **manifest})
    stamp_file = directory / "installed.json"
    if not stamp_file.exists() or stamp_file.read_text() != manifest_json:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "package.json").write_text(manifest_json)
        env = {**os.environ, "PATH": f"{node_directory}{os.pathsep}{os.environ['PATH']}"}
        # An install script may start its CLI, which then creates its XDG directories.
        env |= {f"XDG_{kind}_HOME": str(directory / "home") for kind in XDG_KINDS}
        command = [node_directory / "npm", "install", "--no-fund", "--no-audit", "--loglevel=error"]
        subprocess.run(command, cwd=directory, env=env, stdout=sys.stderr, check=True)
        if set_name == "agents":
            unpack_programs(node_directory, directory / "node_modules")
        stamp_file.write_text(manifest_json)
    print(os.pathsep.join(map(str, (directory / "node_modules" / ".bin", node_directory))))


main(sys.argv[1])
