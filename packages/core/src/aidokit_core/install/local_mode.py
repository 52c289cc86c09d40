"""Implement `init --local`: list managed files in `.git/info/exclude`; modify no tracked file."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from aidokit_core.errors import AidokitError
from aidokit_core.install.lock import InstallLock
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.merge.text import decode_text, encode_text
from aidokit_watchdog.service import Git, escape_ignore_pattern, filesystem, paths

EXCLUDED_DIRECTORIES = (".aido/", "agent-artifacts/")
"""Directories excluded entirely, so that task records, briefs and reports are also private."""


def find_git_visible_paths(
    tree: OverlayTree, candidate_paths: Iterable[str], personal_paths: Collection[str] = ()
) -> set[str]:
    """Return the `candidate_paths` that git would report as changed if aidokit wrote to them."""
    git, managed_paths = Git(str(tree.root)), {*InstallLock.load(tree).files, *personal_paths}
    if git.checkout_root is None:
        hint = "Run `git init` first, or omit --local."
        raise AidokitError("PREREQ_MISSING", "a private setup needs a git repository", hint)
    real_paths = {
        candidate: path for candidate in candidate_paths if (path := tree.find_real_path(candidate))
    }
    _require_excludable_directories(git)
    tracked_paths = {*git.run_null_separated("ls-files", "-z")}
    rules = find_ignore_rules(git, real_paths.values())

    def is_visible(path: str) -> bool:
        if path.startswith(EXCLUDED_DIRECTORIES):
            return False
        if path in rules:  # the project's `!pattern` takes precedence over .git/info/exclude
            return rules[path][1].startswith("!")
        return path not in managed_paths and (tree.root / path).exists()

    return {
        candidate
        for candidate, path in real_paths.items()
        if path in tracked_paths or is_visible(path)
    }


def _require_excludable_directories(git: Git) -> None:
    """Raise if a negated `.gitignore` rule such as `!*/` would un-ignore `EXCLUDED_DIRECTORIES`."""
    sample_paths = [
        f"{directory}a.{suffix}"
        for directory in EXCLUDED_DIRECTORIES
        for suffix in ("json", "md", "py", "txt")
    ]
    with tempfile.TemporaryDirectory() as temp_directory:
        Path(temp_directory, "trial").write_text("\n".join(EXCLUDED_DIRECTORIES))
        rules = find_ignore_rules(
            git, sample_paths, "-c", f"core.excludesFile={temp_directory}/trial"
        )
    if any(path not in rules or rules[path][1].startswith("!") for path in sample_paths):
        message = (
            f"a `!` rule in .gitignore would make git show {' or '.join(EXCLUDED_DIRECTORIES)}"
        )
        raise AidokitError("CONFIG_INVALID", message, "Narrow that rule, or omit --local.")


def find_ignore_rules(
    git: Git, relative_paths: Iterable[str], *options: str
) -> dict[str, tuple[str, str]]:
    """Map each of `relative_paths` to the source file and pattern of its matching ignore rule."""
    stdin = b"".join(os.fsencode(f"./{path}") + b"\0" for path in relative_paths)
    output = git.try_run(*options, "check-ignore", "-z", "--verbose", "--stdin", stdin=stdin)
    fields = os.fsdecode(output or b"").split("\0")
    return {fields[n + 3][2:]: (fields[n], fields[n + 2]) for n in range(0, len(fields) - 1, 4)}


def build_exclude_pattern(path: str) -> str:
    """Return an anchored, escaped gitignore pattern that matches only `path`."""
    return "/" + escape_ignore_pattern(path)


class GitExcludeBlock:
    """This project's block in `.git/info/exclude`, which all worktrees share.

    Lines outside the block are preserved.
    """

    def __init__(self, root: Path) -> None:
        git = Git(str(root))
        self.file = Path(git.get_common_directory() or root / ".git", "info/exclude")
        project_prefix = git.prefix[:-1]
        self._prefix = build_exclude_pattern(project_prefix).rstrip("/")
        worktree = paths.get_relative_path(
            git.get_git_directory() or "", git.get_common_directory() or ""
        )
        block_name = f"aidokit init --local ({worktree or 'main checkout'}:{project_prefix})"
        self._markers = f"# begin {block_name}", f"# end {block_name}"
        self._block_pattern = re.compile(
            ".*?".join(map(re.escape, self._markers)) + r"\r?\n?", re.DOTALL
        )

    def list_paths(self) -> set[str]:
        """Return the paths that the block lists, relative to the project root."""
        block = self._block_pattern.search(self._read_text())
        lines = block[0].splitlines()[1:-1] if block else []
        return {re.sub(r"\\(.)", r"\1", line.removeprefix(f"{self._prefix}/")) for line in lines}

    def write_patterns(self, patterns: Iterable[str]) -> None:
        """Replace the block with `patterns`, or remove it if `patterns` is empty.

        `patterns` are interpreted as in a `.gitignore` at the project root.
        """
        (begin, end), original_text = self._markers, self._read_text()
        text = self._block_pattern.sub("", original_text)
        lines = [self._prefix + (p if p.startswith("/") else f"/**/{p}") for p in sorted(patterns)]
        if lines:
            text = "\n".join([begin, *lines, end, text])
        if text != original_text:
            filesystem.write_atomically(str(self.file.resolve()), encode_text(text))

    def _read_text(self) -> str:
        return decode_text(self.file.read_bytes()) if self.file.is_file() else ""
