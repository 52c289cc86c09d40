"""Exclude managed files from a project's linters and formatters, so that its checks pass."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from aidokit_core.contract import ConfigEntry, EmittedFile
from aidokit_core.install.local_mode import EXCLUDED_DIRECTORIES
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.merge import eslint, pre_commit

_BIOME_CONFIG_FILES = ("biome.json", "biome.jsonc")
_BIOME_SUFFIX_PATTERN = re.compile(r"\.(jsonc?|[jt]s|md|yaml)$")
_MARKDOWNLINT_REFERENCE_FILES = (
    "package.json",
    "pyproject.toml",
    pre_commit.CONFIG_FILE,
    "Makefile",
)
_GENERATED_PATH_PATTERN = "^[.]aido/(watchdog/|lock[.]json)"
MARKDOWNLINT_DISABLE_COMMENT = "<!-- markdownlint-disable-file -->"


def build_linter_exclusions(
    tree: OverlayTree, emitted_files: Sequence[EmittedFile], ignore_files: Sequence[str]
) -> list[EmittedFile]:
    """Return the linter configuration edits that exclude `emitted_files`.

    `ignore_files` are the ignore files that the stack packs name, such as `.prettierignore`.
    """
    files = (file for file in emitted_files if file.kind != "block")
    managed_paths = sorted({f.path for f in files if not f.path.startswith(EXCLUDED_DIRECTORIES)})
    biome_files = list(
        _emit_biome_exclusions(
            tree,
            sorted(
                set(map(_build_biome_glob, filter(_BIOME_SUFFIX_PATTERN.search, managed_paths)))
            ),
        )
    )
    ignore_text = "".join(
        f"/{path}\n"
        for path in (*EXCLUDED_DIRECTORIES, *managed_paths, *(file.path for file in biome_files))
    )
    ignore_blocks = (
        EmittedFile(path=path, content=ignore_text, kind="block") for path in ignore_files
    )
    return [
        *biome_files,
        *_emit_eslint_exclusions(tree, filter_script_paths(managed_paths)),
        *_emit_pre_commit_exclusions(tree),
        *ignore_blocks,
    ]


def filter_script_paths(paths: Sequence[str]) -> list[str]:
    """Return the JavaScript and TypeScript files in `paths`."""
    return [path for path in paths if path.endswith((".ts", ".js"))]


def _build_biome_glob(path: str) -> str:
    """Convert a prompt's `path` to a glob for its directory, since Biome corrupts frontmatter."""
    return re.sub(r"^(\.[^/]+/[^/]+)/.*\.(md|yaml)$", r"\1/**/*.\2", path)


def _emit_biome_exclusions(
    tree: OverlayTree, managed_globs: Sequence[str]
) -> Iterator[EmittedFile]:
    """Yield a Biome override that excludes `managed_globs`, if the project uses Biome.

    The config file is excluded too, because Biome would reformat the added entry.
    """
    package_json = tree.read_text("package.json") or ""
    path = next((name for name in _BIOME_CONFIG_FILES if tree.read_text(name) is not None), None)
    if path or '"@biomejs/biome"' in package_json:
        path = path or _BIOME_CONFIG_FILES[0]
        version = re.search(
            r'(?:"@biomejs/biome":\s*"[^\d"]*|biomejs\.dev/schemas/)(\d+)\.',
            package_json + (tree.read_text(path) or ""),
        )
        is_version_1 = version is not None and version[1] == "1"
        sections = ("formatter", "linter", "organizeImports" if is_version_1 else "assist")
        override: dict[str, Any] = {
            "include" if is_version_1 else "includes": [
                *(f"{f}**" for f in EXCLUDED_DIRECTORIES),
                *managed_globs,
                path,
            ],
            **{section: {"enabled": False} for section in sections},
        }
        entry = ConfigEntry(keys=("overrides",), value=override, append=True)
        yield EmittedFile(path=path, kind="entries", entries=(entry,))


def _emit_eslint_exclusions(
    tree: OverlayTree, script_paths: Sequence[str]
) -> Iterator[EmittedFile]:
    """Yield ESLint `ignores` entries for `script_paths`, if the config can be edited.

    Type-aware linting fails on a file that no tsconfig includes, regardless of disable comments.
    """
    path = next((name for name in eslint.CONFIG_FILES if tree.read_text(name) is not None), "")
    if script_paths and path and eslint.find_list_start(tree.read_text(path) or ""):
        entries = tuple(
            ConfigEntry(keys=("ignores",), value=name, append=True) for name in script_paths
        )
        yield EmittedFile(path=path, kind="entries", entries=entries)


def _emit_pre_commit_exclusions(tree: OverlayTree) -> Iterator[EmittedFile]:
    """Yield a pre-commit `exclude` entry for the watchdog and the lock file.

    Common pre-commit hooks would reject the watchdog for its size, or spell-correct it.
    """
    text = tree.read_text(pre_commit.CONFIG_FILE) or ""
    if tree.find_real_path(pre_commit.CONFIG_FILE) == pre_commit.CONFIG_FILE and (
        _GENERATED_PATH_PATTERN in text or pre_commit.add_exclusion(text, _GENERATED_PATH_PATTERN)
    ):
        entry = ConfigEntry(keys=("exclude",), value=_GENERATED_PATH_PATTERN, append=True)
        yield EmittedFile(path=pre_commit.CONFIG_FILE, kind="entries", entries=(entry,))


def uses_markdownlint(tree: OverlayTree) -> bool:
    """Return whether the project in `tree` configures or references markdownlint."""
    workflows = (f".github/workflows/{f.name}" for f in tree.root.glob(".github/workflows/*"))
    return any(tree.root.glob(".markdownlint*")) or any(
        b"markdownlint" in (tree.read_bytes(path) or b"")
        for path in (*_MARKDOWNLINT_REFERENCE_FILES, *workflows)
    )


def disable_markdownlint(file: EmittedFile) -> EmittedFile:
    """Return `file` with comments that disable markdownlint, if it is Markdown.

    The markdownlint implementations have no common ignore file.
    """
    if not file.path.endswith(".md"):
        return file
    content = f"{file.content}\n{MARKDOWNLINT_DISABLE_COMMENT}\n"
    if file.kind == "block":
        disable_comments = "<!-- markdownlint-capture -->\n<!-- markdownlint-disable -->"
        content = f"{disable_comments}\n\n{file.content.strip()}\n\n<!-- markdownlint-restore -->\n"
    return file.model_copy(update={"content": content})
