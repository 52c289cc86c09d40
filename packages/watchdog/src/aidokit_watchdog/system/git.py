"""Run git, and provide the common repository queries. No other module starts git."""

from __future__ import annotations

import os

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.system import filesystem, globs, paths
from aidokit_watchdog.system.processes import run_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator, Mapping

_PATHS_PER_CALL = 100  # a command line on Windows holds 32,767 characters
_EXCLUDED_ENV_VARIABLES = (
    # Git sets these for its hooks. With them, it treats any directory as the checkout root.
    "GIT_DIR",
    "GIT_WORK_TREE",
    *(f"GIT_{style}_PATHSPECS" for style in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
)


def build_environment() -> dict[str, str]:
    """Return `os.environ` without the variables that change how git resolves paths."""
    return {
        name: value for name, value in os.environ.items() if name not in _EXCLUDED_ENV_VARIABLES
    }


def escape_ignore_pattern(path: str) -> str:
    """Return the line of a git ignore file that matches exactly `path`."""
    return "".join(f"\\{char}" if char in "\\*?[ " else char for char in path)


class Git:
    """The git repository that contains a project. Paths are relative to the project root."""

    def __init__(self, root: str) -> None:
        self.root = paths.normalize_path(root, "")
        self.checkout_root = paths.find_checkout_root(self.root)
        self._matcher: globs.PathMatcher | None = None

    @property
    def matcher(self) -> globs.PathMatcher:
        """The path matcher with the case sensitivity of the checkout's file system."""
        if self._matcher is None:
            directories = {self.root, self.checkout_root or self.root}
            self._matcher = globs.PathMatcher(
                ignores_case=any(map(paths.is_case_insensitive, directories))
            )
        return self._matcher

    @property
    def prefix(self) -> str:
        """The project's path in the checkout, with a trailing slash. Empty at the checkout root."""
        relative_root = paths.get_relative_path(self.root, self.checkout_root or self.root)
        return f"{relative_root}/" if relative_root else ""

    def run_unchecked(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> tuple[int, bytes, bytes]:
        """Run git with `arguments`, and return its exit status, stdout and stderr."""
        argv = ["git", "-C", self.root, *arguments]
        try:
            return run_process(
                argv, {**build_environment(), "GIT_OPTIONAL_LOCKS": "0", **(env or {})}, stdin
            )
        except FileNotFoundError:
            raise AidokitError("PREREQ_MISSING", "git is not on the PATH", "Install git.") from None

    def run_checked(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        """Run git with `arguments`, and return its stdout. On failure, raise with git's message."""
        status, output, stderr = self.run_unchecked(*arguments, stdin=stdin, env=env)
        if status:
            cause = " ".join(filesystem.decode_utf8(stderr or output).split())[-400:]
            hint = (
                f"Fix the error in {self.root}." if self.checkout_root else "Run `git init` first."
            )
            raise AidokitError("GIT_FAILED", f"git failed: {cause}", hint)
        return output

    def try_run(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        """Run git with `arguments`, and return its stdout, or None on failure."""
        status, output, _ = self.run_unchecked(*arguments, stdin=stdin)
        return None if status else output

    def run_null_separated(
        self, *arguments: str, env: Mapping[str, str] | None = None
    ) -> list[str]:
        """Run git with `arguments`, which include `-z`, and return its records.

        Raise on failure.
        """
        return _split_null_separated(self.run_checked(*arguments, env=env))

    def read_line(self, *arguments: str) -> str | None:
        """Run git with `arguments`, and return its stripped stdout, or None on failure."""
        output = self.try_run(*arguments)
        return None if output is None else os.fsdecode(output).strip()

    def get_git_directory(self) -> str | None:
        """Return the git directory of this checkout, or None outside a repository."""
        if self.checkout_root is None:
            return None
        directory = f"{self.checkout_root}/.git"
        link = filesystem.read_text(directory) if os.path.isfile(directory) else None
        return (
            paths.normalize_path(link.partition(":")[2].strip(), self.checkout_root)
            if link
            else directory
        )

    def get_common_directory(self) -> str | None:
        """Return the git directory that all worktrees of the repository share."""
        directory = self.get_git_directory()
        link = directory and filesystem.read_text(f"{directory}/commondir")
        return directory and paths.resolve_path(link.strip() if link else ".", directory)

    def get_branch(self) -> str:
        """Return the current branch, also during a rebase, or "HEAD" if it is detached."""
        directory = self.get_git_directory()
        for ref_file in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
            text = directory and filesystem.read_text(f"{directory}/{ref_file}")
            if text and "refs/heads/.invalid" in text:
                text = self._read_reftable_head_ref()
            if text and "refs/heads/" in text:
                return text.partition("refs/heads/")[2].strip()
        return "HEAD"

    def _read_reftable_head_ref(self) -> str:
        """Return the ref that HEAD points to, or "" if it is detached.

        Only git can read a reftable. Every hook needs the branch, so the answer is cached on disk.
        """
        directory = self.get_git_directory()
        cache_path = f"{directory}/aidokit-head-cache"
        signature = filesystem.get_stat_signature(f"{directory}/reftable/tables.list")
        cached_signature, _, ref = (filesystem.read_text(cache_path) or "").partition("\n")
        if signature and signature == cached_signature:
            return ref
        status, output, _ = self.run_unchecked("symbolic-ref", "-q", "HEAD")
        ref = filesystem.decode_utf8(output)
        try:
            if status in (0, 1):  # 1 means detached
                filesystem.write_atomically(cache_path, f"{signature}\n{ref}")
        except OSError:
            pass  # the git directory is read-only in a sandbox
        return ref

    def get_head(self) -> str:
        """Return the id of HEAD, or "" before the first commit."""
        return self.read_line("rev-parse", "-q", "--verify", "HEAD") or ""

    def resolve_revisions(self, revisions: Collection[str]) -> dict[str, str]:
        """Return the object id of each of `revisions` that exists, with one git process."""
        stdin = "".join(f"{revision}\n" for revision in revisions).encode()
        output = self.try_run("cat-file", "--batch-check=%(objectname)", stdin=stdin) or b""
        lines = os.fsdecode(output).splitlines()
        return {revision: line for revision, line in zip(revisions, lines) if " " not in line}

    def read_tree_blob_ids(self, commit: str, relative_paths: Collection[str]) -> dict[str, str]:
        """Return the blob id of each of `relative_paths` that is a file in `commit`."""
        pathspecs = relative_paths if len(relative_paths) <= _PATHS_PER_CALL else ()
        output = self.try_run("--literal-pathspecs", "ls-tree", "-rz", commit, "--", *pathspecs)
        records = (record.partition("\t") for record in _split_null_separated(output or b""))
        return {
            path: entry.split()[2]
            for entry, _, path in records
            if path in relative_paths and " blob " in entry
        }

    def find_ignored_paths(self, relative_paths: Collection[str]) -> set[str]:
        """Return the `relative_paths` that git ignores. A tracked file is never ignored."""
        if not relative_paths or self.checkout_root is None:
            return set()
        ignored_paths = set()
        # A single path inside a submodule would make `git check-ignore` fail for all paths.
        for directory, inner_paths in self._group_by_submodule(relative_paths).items():
            ignored_paths |= {
                directory + p
                for p in Git(f"{self.root}/{directory[:-1]}").find_ignored_paths(inner_paths)
            }
            relative_paths = [path for path in relative_paths if not path.startswith(directory)]
        # A rule such as `build/` matches a nonexistent directory only with a trailing slash.
        missing_paths = [
            f"{path}/" for path in relative_paths if not os.path.lexists(f"{self.root}/{path}")
        ]
        stdin = b"".join(
            os.fsencode(f"./{path}") + b"\0" for path in (*relative_paths, *missing_paths)
        )
        arguments = ("check-ignore", "-z", "--verbose", "--stdin")
        # The index is as large as the repository, so it is read only when a rule matches.
        output = self.try_run(*arguments, "--no-index", stdin=stdin) and self.try_run(
            *arguments, stdin=stdin
        )
        records = _split_null_separated(output or b"")
        for rule, path in zip(records[2::4], (record[2:] for record in records[3::4])):
            # `*`, and a blank line in a CRLF file, also match the empty name after a slash.
            is_directory_rule = rule.endswith("/") or rule.lstrip("/").startswith(path)
            if not rule.startswith("!") and (is_directory_rule or not path.endswith("/")):
                ignored_paths.add(path.rstrip("/"))
        return ignored_paths

    def find_conflicted_paths(self, relative_paths: Iterable[str]) -> set[str]:
        """Return the unmerged paths at or under `relative_paths`."""
        return {
            record.partition("\t")[2] for record in self._run_ls_files(relative_paths, "--unmerged")
        }

    def list_files(self, relative_paths: Collection[str]) -> dict[str, bool]:
        """Return whether each unignored file at or under `relative_paths` is tracked, by path."""
        records = self._run_ls_files(
            relative_paths, "-t", "--cached", "--others", "--exclude-standard"
        )
        files = {record[2:].rstrip("/"): record[0] != "?" for record in records}
        for directory, inner_paths in self._group_by_submodule(relative_paths).items():
            if os.path.lexists(f"{self.root}/{directory}.git"):
                submodule_files = Git(f"{self.root}/{directory[:-1]}").list_files(inner_paths)
                files.update({directory + path: submodule_files[path] for path in submodule_files})
        return files

    def _group_by_submodule(self, relative_paths: Collection[str]) -> dict[str, list[str]]:
        """Group the `relative_paths` inside submodules by directory, with a trailing slash."""
        gitmodules_path = f"{self.checkout_root}/.gitmodules"
        if self.checkout_root is None or not os.path.isfile(gitmodules_path):
            return {}
        groups = {}
        for record in _split_null_separated(
            self.try_run("config", "-z", "-f", gitmodules_path, "--list") or b""
        ):
            key, _, value = record.partition("\n")
            directory = key.endswith(".path") and paths.get_relative_path(
                f"{self.checkout_root}/{value}", self.root
            )
            inner_paths = [
                p[len(directory) + 1 :]
                for p in relative_paths
                if directory and p.startswith(f"{directory}/")
            ]
            if inner_paths:
                groups[f"{directory}/"] = inner_paths
        return groups

    def _run_ls_files(self, relative_paths: Iterable[str], *options: str) -> Iterator[str]:
        """Yield the records of `git ls-files` with `options` for `relative_paths`, in batches."""
        # On a case-insensitive file system, the index may have the case from before a rename.
        magic = "literal,icase" if self.matcher.ignores_case else "literal"
        pathspecs = (
            [f":({magic}){path or '.'}" for path in relative_paths] if self.checkout_root else []
        )
        for start in range(0, len(pathspecs), _PATHS_PER_CALL):
            batch = pathspecs[start : start + _PATHS_PER_CALL]
            yield from self.run_null_separated("ls-files", "-z", *options, "--", *batch)

    def get_status(self) -> dict[str, str]:
        """Return A, M, D or U (conflicted) for each uncommitted path. A rename is a D and an A."""
        options = ("--porcelain=v2", "-z", "--no-renames", "--untracked-files=all")
        prefix_length, files = len(self.prefix), dict[str, str]()
        for record in self.run_null_separated(
            "status", *options, "--ignore-submodules=dirty", "--", "."
        ):
            if record[0] == "?":
                files.setdefault(record[2 + prefix_length :].rstrip("/"), "A")
            elif record[0] == "u":
                files[record.split(" ", 10)[-1][prefix_length:]] = "U"
            elif record[0] == "1":
                status = "D" if "D" in record[2:4] else "A" if record[2] == "A" else "M"
                files[record.split(" ", 8)[-1][prefix_length:]] = status
        return files

    def diff_revisions(self, *revisions: str) -> dict[str, str]:
        """Return the status letter of each path that differs between `revisions`."""
        options = ("--name-status", "-z", "--no-renames", "--relative")
        records = self.run_null_separated("diff", *options, *revisions, "--")
        return {
            p: status if status in "ADU" else "M" for status, p in zip(records[::2], records[1::2])
        }

    def read_diff_entries(self, *command: str) -> dict[str, tuple[str, str]]:
        """Run the diff `command`, and return the old and new `MODE ID` by path.

        `MODE` and `ID` are all zeros for a version in which the file does not exist.
        """
        options = ("--raw", "-r", "-z", "--no-abbrev", "--no-renames", "--relative")
        records = self.run_null_separated(command[0], *options, *command[1:], "--")
        fields = (record[1:].split() for record in records[::2])
        return {p: (f"{f[0]} {f[2]}", f"{f[1]} {f[3]}") for p, f in zip(records[1::2], fields)}

    def read_blobs(
        self, blob_ids: Iterable[str], env: Mapping[str, str] | None = None
    ) -> dict[str, bytes]:
        """Return the unfiltered content of each of `blob_ids` that exists."""
        unique_ids = list(dict.fromkeys(blob_ids))
        stdin = "".join(f"{blob_id}\n" for blob_id in unique_ids).encode()
        output = (
            self.run_checked("cat-file", "--batch", stdin=stdin, env=env) if unique_ids else b""
        )
        contents, position = {}, 0
        for blob_id in unique_ids:
            start = output.index(b"\n", position) + 1
            size, position = output[position:start].split()[-1], start
            if size.isdigit():
                contents[blob_id], position = (
                    output[start : start + int(size)],
                    start + int(size) + 1,
                )
        return contents

    def merge_contents(self, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        """Return the three-way merge of `ours` and `theirs` with `base`, or None on a conflict."""
        import tempfile

        with tempfile.TemporaryDirectory() as directory:
            files = {
                f"{directory}/one": ours,
                f"{directory}/base": base,
                f"{directory}/other": theirs,
            }
            for path, content in files.items():
                filesystem.write_atomically(path, content)
            return self.try_run("merge-file", "--stdout", *files)

    def read_file_at(self, commit: str, path: str) -> bytes | None:
        """Return the content of `path` as a checkout of `commit` would write it, or None."""
        return self.try_run("cat-file", "--filters", f"{commit}:./{path}") if commit else None


def _split_null_separated(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
