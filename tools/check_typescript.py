"""Type-check and lint the TypeScript that aidokit emits: hooks and plugin entry points.

Usage: check_typescript.py PATH, with the PATH that `npm_tools.py checkers` prints.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from aidokit_core.contract import EmittedFile, ProjectContext
from aidokit_core.install.desired_state import emit_adapter_files
from aidokit_core.plugins import Manifest
from aidokit_core.registry import Registry

# These comments exempt emitted files from the user's checkers, so remove them before checking.
SUPPRESSION_COMMENT_PATTERN = re.compile(
    r"^(//|/\*) (@ts-nocheck|eslint|biome-ignore|deno-lint).*$", re.MULTILINE
)
TSC_OPTIONS = "--noEmit --allowJs --checkJs --strict false --noUnusedLocals --skipLibCheck"
TSC_TARGET_OPTIONS = "--target es2023 --module nodenext --types node"
# Node.js system errors have a `code`, which the declared result type of spawnSync omits.
NODE_ERROR_DECLARATION = "interface Error { code?: string }\n"
# The emitted code spreads array literals to keep a flag and its value on one line.
LINT_OPTIONS = "--deny-warnings --allow no-useless-spread"


def collect_typescript_files() -> Iterator[tuple[str, EmittedFile]]:
    plugin = Manifest(name="sample", version="1.0.0", description="A sample plugin.")
    for adapter in Registry.discover().load_first_party_adapters():
        name, target = adapter.manifest.name, adapter.extension("plugin")
        context = ProjectContext(
            project_root=Path("sample"), project_name="sample", adapters=(name,)
        )
        files = [*emit_adapter_files(adapter, context), *(target.emit(plugin) if target else ())]
        yield from ((name, file) for file in files if file.path.endswith(".ts"))


def main(search_path: str) -> int:
    bin_directory = Path(search_path.split(os.pathsep)[0])
    env = {**os.environ, "PATH": f"{search_path}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as directory:
        file_names = []
        for adapter, file in collect_typescript_files():
            # The files have no annotations. As .mjs, their types are inferred, and the check
            # shows that they are also valid JavaScript, which a plugin can request.
            file_names.append(f"{adapter}-{Path(file.path).stem}.mjs")
            Path(directory, file_names[-1]).write_text(
                SUPPRESSION_COMMENT_PATTERN.sub("", file.content), "utf-8"
            )
        if not file_names:
            sys.exit("No adapter emits TypeScript, so nothing was checked.")
        Path(directory, "errors.d.ts").write_text(NODE_ERROR_DECLARATION, "utf-8")
        type_arguments = ("--typeRoots", bin_directory.parent / "@types", "errors.d.ts")
        commands = (
            [
                bin_directory / "tsc",
                *TSC_OPTIONS.split(),
                *TSC_TARGET_OPTIONS.split(),
                *type_arguments,
                *file_names,
            ],
            [bin_directory / "oxlint", *LINT_OPTIONS.split(), *file_names],
        )
        print(f"Checking {', '.join(file_names)}", flush=True)
        return max(
            subprocess.run(command, cwd=directory, env=env).returncode for command in commands
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
