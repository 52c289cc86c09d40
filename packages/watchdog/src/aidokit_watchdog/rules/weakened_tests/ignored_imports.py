"""Find the added imports of git-ignored files, which work only in the checkout that has them."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Mapping

from aidokit_watchdog.rules.weakened_tests.added_lines import LineDiff, build_warning
from aidokit_watchdog.rules.weakened_tests.changes import ChangedTest
from aidokit_watchdog.rules.weakened_tests.languages import JAVASCRIPT
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system import file_types

_GENERATED_NAME_PATTERN = re.compile(r"generated|_pb2?\b|_pb2_|[._]gen\b|\b_?version\.\w+$")
_JAVASCRIPT_SUFFIXES = tuple(map(str, JAVASCRIPT["suffixes"]))


def find_ignored_imports(
    snapshot: Snapshot, diffs: Mapping[str, LineDiff]
) -> Iterator[ChangedTest]:
    """Yield each added import of an existing ignored file that no tool generates or installs."""
    git = snapshot.workspace.git
    imports = [
        (path, number, line, target)
        for path, diff in diffs.items()
        for suffixes, resolve_import in _RESOLVERS
        if path.endswith(suffixes)
        for number, line in diff.added.items()
        for target in map(posixpath.normpath, resolve_import(posixpath.dirname(path), line))
        if not target.startswith(("..", "/")) and os.path.isfile(f"{git.root}/{target}")
    ]
    targets = {target for *_, target in imports}
    ignored_paths = git.find_ignored_paths([t for t in targets if not _is_generated(snapshot, t)])
    for path, number, line, target in imports:
        if target in ignored_paths:
            yield build_warning(path, number, f"imports {target}, which git ignores", "", line)


def _is_generated(snapshot: Snapshot, path: str) -> bool:
    settings = snapshot.settings
    directories = settings.install_config.regenerable_directories
    return (
        any(map(directories.matches_ignored_name, path.split("/")[:-1]))
        or snapshot.workspace.git.matcher.matches_patterns(settings.policy.generated_patterns, path)
        or file_types.is_regenerable_file(path)
        or bool(_GENERATED_NAME_PATTERN.search(path))
    )


def _resolve_python_import(directory: str, line: str) -> Iterator[str]:
    match = re.match(r"\s*(?:from (\.*)([\w.]*) )?import \(?([\w., ]*)", line)
    if match is None:
        return
    dots, package = match[1] or "", match[2] or ""
    names = [name.split()[0] for name in match[3].split(",") if name.strip()]
    segments = directory.split("/")
    # An absolute import starts at the project's root, at `src`, or at a directory above the file.
    roots = {"src", *("/".join(segments[:count]) for count in range(len(segments) + 1))}
    for root in [posixpath.join(directory, "../" * (len(dots) - 1))] if dots else sorted(roots):
        for module in filter(None, (package, *(f"{package}.{n}".strip(".") for n in names))):
            base = posixpath.join(root, *module.split("."))
            yield from (f"{base}.py", f"{base}/__init__.py")


def _resolve_javascript_import(directory: str, line: str) -> Iterator[str]:
    for specifier in re.findall(r"\b(?:from|import|require)[ (]*['\"]([.@~]\.?/[^'\"]+)", line):
        is_alias = specifier[0] != "."
        base = f"src{specifier[1:]}" if is_alias else posixpath.join(directory, specifier)
        # TypeScript names a source file by the suffix of its output.
        stems = re.sub(r"\.[cm]?jsx?$", "", base), f"{base}/index"
        yield from {base, *(stem + suffix for stem in stems for suffix in _JAVASCRIPT_SUFFIXES)}


def _resolve_ruby_import(directory: str, line: str) -> Iterator[str]:
    if match := re.match(r"\s*require(_relative)?[ (]+['\"]([^'\"]+?)(\.rb)?['\"]", line):
        yield posixpath.join(directory if match[1] else "lib", f"{match[2]}.rb")


def _resolve_rust_import(directory: str, line: str) -> Iterator[str]:
    if match := re.match(r"\s*(?:pub\S* )?mod (\w+);", line):
        yield from (posixpath.join(directory, match[1] + suffix) for suffix in (".rs", "/mod.rs"))
    elif match := re.search(r'\binclude(?:_str|_bytes)?!\("([^"]+)"', line):
        yield posixpath.join(directory, match[1])


_RESOLVERS = (
    ((".py",), _resolve_python_import),
    ((*_JAVASCRIPT_SUFFIXES, ".vue", ".svelte"), _resolve_javascript_import),
    ((".rb",), _resolve_ruby_import),
    ((".rs",), _resolve_rust_import),
)
