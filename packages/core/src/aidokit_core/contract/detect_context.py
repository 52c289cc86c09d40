"""A read-only view of a project, for stack packs."""

import os
import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import Path
from posixpath import join, normpath
from typing import Any
lazy import configparser
lazy import json
lazy import tomllib

lazy import pathspec
lazy import yaml
lazy from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from aidokit_core.contract.context import OperatingSystem

MAX_FILE_BYTES = 1_000_000
MAX_DEPTH = 5
MAX_DIRECTORIES = 1_500
MAX_DIRECTORY_ENTRIES = 5_000
MAX_FILES = 50_000

_DEPENDENCY_DIRECTORIES = (
    "node_modules bower_components vendor vendored _vendor third_party third-party venv"
)
_BUILD_DIRECTORIES = "__pycache__ build coverage dist out target"
_SAMPLE_DIRECTORIES = (
    "example examples _examples sample samples demo demos playground template templates"
)
_FIXTURE_DIRECTORIES = "fixture fixtures __fixtures__ testdata test-data test_data"
_DOCS_DIRECTORIES = "doc docs docs_src documentation site website"
SKIPPED_DIRECTORIES = frozenset(
    f"{_DEPENDENCY_DIRECTORIES} {_BUILD_DIRECTORIES} {_SAMPLE_DIRECTORIES} "
    f"{_FIXTURE_DIRECTORIES} {_DOCS_DIRECTORIES}".split()
)


@dataclass(frozen=True)
class DetectContext:
    """A read-only view of a project.

    Paths are relative to `project_root`, with forward slashes; the root itself is "". No method
    raises on a missing or malformed file. Listings and manifests are cached, so create a new
    context after changing the project.
    """

    project_root: Path
    os: OperatingSystem = "linux"

    def file_exists(self, path: str) -> bool:
        """Return whether a file or directory exists at `path`."""
        return os.path.exists(self.project_root / path)

    def read_file(self, path: str) -> str | None:
        """Return the text of `path`, or None if it is missing, unreadable or over 1 MB."""
        file = self.project_root / path
        try:
            if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
                return file.read_text("utf-8-sig", errors="replace")
        except OSError, ValueError:
            pass
        return None

    def read_manifest(self, path: str) -> dict[str, Any]:
        """Parse `path` as JSON, YAML, INI or (by default) TOML. Return `{}` if it is invalid."""
        if path not in self._manifest_cache:
            text = self.read_file(path)
            fields = _parse_manifest(text, path.rpartition(".")[2]) if text else None
            self._manifest_cache[path] = fields if isinstance(fields, dict) else {}
        return self._manifest_cache[path]

    def list_files(self, folder: str) -> list[str]:
        """Return the sorted file names in `folder`, even if `tree` excludes that directory."""
        return self._list_directory(folder)[0]

    @cached_property
    def tree(self) -> dict[str, tuple[str, ...]]:
        """File names by directory, in breadth-first order, within the `MAX_` limits.

        Only the project's source is listed. It excludes `SKIPPED_DIRECTORIES`, hidden directories,
        symlinks, directories that the root `.gitignore` ignores, virtual environments and nested
        repositories.
        """
        tree: dict[str, tuple[str, ...]] = {}
        queue, file_count = deque([""]), 0
        for _ in range(MAX_DIRECTORIES):
            if not queue or file_count > MAX_FILES:
                break
            directory = queue.popleft()
            files, subdirectories = self._list_directory(directory)
            file_count += len(files)
            if directory and {".git", "pyvenv.cfg", "conda-meta"} & {*files, *subdirectories}:
                continue
            tree[directory] = tuple(files)
            if directory.count("/") + 1 < MAX_DEPTH:
                queue += (
                    join(directory, name)
                    for name in subdirectories[:MAX_DIRECTORIES]
                    if not name.startswith(".")
                    and name.lower() not in SKIPPED_DIRECTORIES
                    and not self.is_ignored(join(directory, name))
                )
        return tree

    def folders_with(self, *names: str) -> list[str]:
        """Return the directories of `tree` that contain a file with one of `names`."""
        return [path for path, files in self.tree.items() if any(n in files for n in names)]

    def workspace_members(self, folder: str, globs: Iterable[str], manifest: str) -> list[str]:
        """Return the directories that match `globs`, relative to `folder`, and have `manifest`."""
        key = (folder, tuple(globs), manifest)
        if key not in self._member_cache:
            self._member_cache[key] = self._find_members(*key)
        return list(self._member_cache[key])

    def _find_members(self, directory: str, globs: Iterable[str], manifest: str) -> list[str]:
        members: set[str] = set()
        exclusions = []
        for glob in globs:
            pattern = normpath(join(directory, glob.removeprefix("!")))
            if glob.startswith("!"):
                exclusions.append(pattern)
            elif not pattern.startswith(("/", "..")):
                for wildcard in ("*", "*/*", "*/*/*") if "**" in pattern else ("*",):
                    members.update(self._find_matching_directories(pattern.replace("**", wildcard)))
        return sorted(
            member
            for member in members - {directory, "."}
            if self.file_exists(join(member, manifest))
            and not any(fnmatchcase(member, p) or fnmatchcase(f"{member}/", p) for p in exclusions)
        )

    def is_ignored(self, folder: str) -> bool:
        """Return whether the root `.gitignore` ignores the directory `folder`."""
        return self._ignore_spec is not None and self._ignore_spec.match_file(folder)

    @cached_property
    def _manifest_cache(self) -> dict[str, dict[str, Any]]:
        return {}

    @cached_property
    def _member_cache(self) -> dict[tuple[str, tuple[str, ...], str], list[str]]:
        return {}

    @cached_property
    def _ignore_lines(self) -> list[str]:
        lines = (line.strip() for line in (self.read_file(".gitignore") or "").splitlines())
        return [line for line in lines if line and not line.startswith("#")][:1_000]

    @cached_property
    def _ignore_spec(self) -> pathspec.GitIgnoreSpec | None:
        """The compiled root `.gitignore`, or None if it is empty, to avoid importing `pathspec`."""
        if not self._ignore_lines:
            return None
        patterns: list[GitIgnoreSpecPattern] = []
        for line in self._ignore_lines:
            # Every path tested is a directory. Without trailing slashes, pathspec ranks a pattern
            # that matches the path itself above one that matches a parent, as git does.
            pattern = line.rstrip("/")
            with suppress(ValueError, re.error):  # git also skips an invalid pattern
                patterns.append(GitIgnoreSpecPattern(pattern))
        return pathspec.GitIgnoreSpec(patterns, backend="simple")

    def _find_matching_directories(self, pattern: str) -> list[str]:
        matches = [""]
        for part in pattern.split("/"):
            matches = [
                join(directory, name)
                for directory in matches
                for name in self._list_directory(directory)[1]
                if name != "node_modules" and not name.startswith(".") and fnmatchcase(name, part)
            ][:MAX_DIRECTORIES]
        return matches

    def _list_directory(self, directory: str) -> tuple[list[str], list[str]]:
        """Return the sorted file names and subdirectory names in `directory`."""
        files: list[str] = []
        subdirs: list[str] = []
        try:
            with os.scandir(self.project_root / directory) as entries:
                for entry in islice(entries, MAX_DIRECTORY_ENTRIES):
                    (subdirs if entry.is_dir(follow_symlinks=False) else files).append(entry.name)
        except OSError:
            pass
        return sorted(files), sorted(subdirs)


def _parse_manifest(text: str, suffix: str) -> object:
    """Parse `text` in the format that `suffix` indicates. Return None if it is invalid."""
    try:
        if suffix == "json":
            return json.loads(text)
        if suffix in ("yaml", "yml"):

            class Loader(yaml.SafeLoader):
                """Loads a value with a custom tag, such as GitLab's `!reference`, as None."""

            Loader.add_multi_constructor("!", lambda *_: None)
            return yaml.load(text, Loader)
        if suffix in ("ini", "cfg"):
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            return {name: dict(parser[name]) for name in parser.sections()}
        return tomllib.loads(text)
    except Exception:  # Each parser raises different errors; all mean that `text` is invalid.
        return None
