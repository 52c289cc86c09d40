"""The `destructive` rule for files: detect data loss by a deletion or an overwrite."""

from __future__ import annotations

import os
import time

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.file_changes import is_ignored_data_file, split_name_words
from aidokit_watchdog.rules.secrets.search_matches import walk_directory
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state.workspace import is_project_file
from aidokit_watchdog.system import file_types, filesystem, paths
from aidokit_watchdog.system.git import Git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from aidokit_watchdog.api import Change
    from aidokit_watchdog.journal.authorship import Authorship
    from aidokit_watchdog.rules.write_permissions import WritePermissions
    from aidokit_watchdog.shell import CommandAnalysis


_OVERWRITING_PROGRAMS = (
    "tee",
    "truncate",
    "shred",
    "dd",
    "curl",
    "wget",
    "ln",
    "ssh-keygen",
    "vercel",
)
_AGENT_OWNERSHIP_SECONDS = 24 * 3600  # after that, the path may contain the user's data


class DataLossCheck:
    """Detects the loss of data that cannot be recovered. All path parameters are absolute."""

    def __init__(self, permissions: WritePermissions) -> None:
        self.permissions, self.snapshot = permissions, permissions.snapshot
        self._regenerable = self.snapshot.settings.install_config.regenerable_directories
        self._authorship_by_checkout: dict[str, Authorship] = {}
        creation_times = self.snapshot.state.created_paths.items()
        self._created_paths = [
            path
            for path, created_at in creation_times
            if time.time() - created_at < _AGENT_OWNERSHIP_SECONDS
        ]

    def build_violations(
        self, kind: kinds.ViolationKind, lost_paths: Iterable[str]
    ) -> list[Violation]:
        """Return a violation of `kind` for each of `lost_paths` that has no delete grant."""
        display_paths = map(self.permissions.format_path, lost_paths)
        return [
            Violation(kind, path)
            for path in display_paths
            if not self.permissions.is_granted("delete", path)
        ]

    def get_authorship(self, checkout_root: str) -> Authorship:
        """Return the cached `Authorship` for the journal of the checkout at `checkout_root`."""
        from aidokit_watchdog.journal.access import open_journal
        from aidokit_watchdog.journal.authorship import Authorship

        if checkout_root not in self._authorship_by_checkout:
            git = self.snapshot.workspace.git
            self._authorship_by_checkout[checkout_root] = Authorship(
                open_journal(
                    git if checkout_root == git.checkout_root else Git(checkout_root),
                    writable=False,
                ),
                self.permissions.session or "",
            )
        return self._authorship_by_checkout[checkout_root]

    def filter_user_modified(
        self, checkout_root: str, files: Iterable[str], base: str = "HEAD"
    ) -> list[str]:
        """Return the existing `files` whose changes since `base` are not all by agents."""
        existing_paths = filter(os.path.lexists, files)
        return [
            path
            for path in existing_paths
            if not self.get_authorship(checkout_root).has_only_agent_changes(path, base)
        ]

    def check_deletion(self, project_paths: Iterable[str]) -> list[Violation]:
        """Return the violations for deleting `project_paths`, which git does not ignore."""
        git = self.snapshot.workspace.git
        # A directory here is a nested checkout, which is checked separately.
        deleted_paths = [path for path in project_paths if not os.path.isdir(path)]
        changed_paths = (
            {f"{git.root}/{relative_path}" for relative_path in git.get_status()}
            if deleted_paths
            else ()
        )
        return self.build_violations(
            kinds.DISCARDS_USER_WORK,
            self.filter_user_modified(
                git.checkout_root or "", filter(changed_paths.__contains__, deleted_paths)
            ),
        )

    def find_unrecoverable_paths(self, path: str, change: Change | None = None) -> Iterator[str]:
        """Yield the paths at or under `path` that cannot be recovered after a deletion.

        If `change` has a `selects` predicate, only the files that it selects are considered.
        """
        is_in_project = paths.get_relative_path(path, self.snapshot.workspace.root) is not None
        if os.path.islink(path) or not os.path.exists(path) or self._is_disposable(path):
            return
        is_selected = change.selects if change else None
        if not (is_in_project or is_selected or self._is_project_worktree(path)):
            files = (
                walk_directory(path, self._regenerable.matches_name)
                if os.path.isdir(path)
                else [""]
            )
            if not all(
                self._is_disposable(f"{path}/{relative_path}".rstrip("/"))
                for relative_path in files
            ):
                yield path
            return
        checkout_root = paths.find_checkout_root(os.path.dirname(path))
        if (
            is_in_project
            and checkout_root
            and paths.get_relative_path(checkout_root, self.snapshot.workspace.root)
        ):
            # `path` is in a nested checkout, such as a submodule.
            changed_paths = (
                f"{checkout_root}/{relative_path}"
                for relative_path in Git(checkout_root).get_status()
            )
            deleted_paths = (
                file
                for file in changed_paths
                if self.permissions.matcher.is_within(file, path)
                and (not is_selected or is_selected(file))
            )
            yield from filter(os.path.lexists, deleted_paths)
        data_files = []
        for relative_path in (
            walk_directory(path, self._regenerable.matches_name) if os.path.isdir(path) else [""]
        ):
            file = f"{path}/{relative_path}".rstrip("/")
            if (
                change
                and is_selected
                and not is_selected(paths.normalize_path(f"./{relative_path}", change.path))
            ):
                continue
            if file.endswith("/.git"):
                checkout = os.path.dirname(file)
                if (
                    checkout != self.snapshot.workspace.git.checkout_root
                    and self._has_uncommitted_changes(checkout)
                ):
                    yield checkout
                continue
            is_unrecoverable = (is_selected and not is_in_project) or self._is_irreplaceable(file)
            if is_unrecoverable and not self._is_disposable(file):
                yield file
            elif is_in_project and not is_unrecoverable and self._can_contain_user_data(file):
                data_files.append(file)
        yield from self._filter_ignored(data_files)

    def _can_contain_user_data(self, path: str) -> bool:
        """Return whether the project file at `path` is not of a type that a tool regenerates."""
        relative_path = self.permissions.format_path(path)
        return not (
            is_ignored_data_file(path)  # `_is_irreplaceable` has evaluated it
            or not is_project_file(relative_path)
            or relative_path.startswith((".aido/", ".git/"))
            or file_types.is_regenerable_file(path)
            or path.endswith(file_types.SIDECAR_SUFFIXES)
            or any(map(self._regenerable.matches_ignored_name, relative_path.split("/")[:-1]))
            or self.permissions.matcher.matches_patterns(
                self.snapshot.settings.policy.generated_patterns, relative_path
            )
            or os.path.islink(path)
            or self._is_disposable(path)
            or _is_compiled_program(path)
        )

    def _filter_ignored(self, files: list[str]) -> list[str]:
        """Return the `files` that git ignores, except those that an agent created."""
        root = self.snapshot.workspace.root
        ignored_paths = self.snapshot.workspace.git.find_ignored_paths(
            [file[len(root) + 1 :] for file in files]
        )
        checkout_root = self.snapshot.workspace.git.checkout_root or root
        return [
            file
            for file in (f"{root}/{path}" for path in sorted(ignored_paths))
            if not self.get_authorship(checkout_root).is_created_by_agent(file)
        ]

    def _is_project_worktree(self, path: str) -> bool:
        """Return whether `path` is a linked worktree of the project's repository."""
        is_linked = os.path.isfile(f"{path}/.git")
        return (
            is_linked
            and Git(path).get_common_directory()
            == self.snapshot.workspace.git.get_common_directory()
        )

    def _has_uncommitted_changes(self, checkout_root: str) -> bool:
        """Return whether `checkout_root` has uncommitted changes or unpushed commits."""
        git = Git(checkout_root)
        if git.checkout_root != checkout_root:
            return False
        changed_paths = [f"{checkout_root}/{path}" for path in git.get_status()]
        if os.path.isfile(
            f"{checkout_root}/.git"
        ):  # a worktree or submodule stores its commits elsewhere
            return bool(self.filter_user_modified(checkout_root, changed_paths))
        return bool(
            changed_paths
            or git.read_line("rev-list", "-1", "--all", "--not", "--remotes", "--tags")
        )

    def _is_disposable(self, path: str) -> bool:
        """Return whether `path` is build output, a cache, temporary, or created by an agent."""
        snapshot, display_path = self.snapshot, self.permissions.format_path(path)
        is_in_project = paths.get_relative_path(path, snapshot.workspace.root) is not None
        if not is_in_project and (paths.is_device(path) or paths.is_temporary(path)):
            return not self._is_project_worktree(path)
        # A project under `~/build` is not build output, so its ancestor directories are skipped.
        components = path.split("/")
        ancestors = ["/".join(components[: n + 1]) for n in range(len(components))]
        components = components[
            sum(
                self.permissions.matcher.is_within(snapshot.workspace.root, directory)
                for directory in ancestors
            ) :
        ]
        return (
            any(
                map(
                    self._regenerable.matches_name,
                    components if os.path.isdir(path) else components[:-1],
                )
            )
            or path.lower().endswith(file_types.TEMPORARY_SUFFIXES)
            or self.permissions.matcher.matches_patterns(
                snapshot.settings.install_config.housekeeping_patterns, display_path
            )
            or any(
                self.permissions.matcher.is_within(path, created_path)
                for created_path in self._created_paths
            )
        )

    def _is_irreplaceable(self, path: str) -> bool:
        """Return whether `path` is an ignored data file, such as `.env` or a database.

        A copy of another file, test data, and a file that an agent created do not count.
        """
        if not is_ignored_data_file(path):
            return False
        directory, file_name = os.path.split(path)
        words, text = split_name_words(file_name), filesystem.read_small_text(path)
        possible_copies = {
            f"{directory}/.env",
            f"{directory}/.env.example",
            f"{self.snapshot.workspace.root}/{file_name}",
        } - {path}
        if ("test" in words and "env" not in words) or (
            text and text in map(filesystem.read_small_text, possible_copies)
        ):
            return False
        checkout_root = paths.find_checkout_root(directory)
        if checkout_root is None:
            return True
        is_ignored = Git(checkout_root).find_ignored_paths(
            [paths.get_relative_path(path, checkout_root) or ""]
        )
        return bool(is_ignored) and not self.get_authorship(checkout_root).is_created_by_agent(path)

    def check_overwrite(
        self, path: str, change: Change, overwritten_paths: set[str | None]
    ) -> list[Violation]:
        """Return the violations for overwriting `path` with `change`.

        An edit, an append, or new text that retains the old lines loses nothing.
        `overwritten_paths` is the result of `find_overwritten_paths`.
        """
        # The change is a full overwrite if its result is independent of the old content.
        new_text = change.preview and change.preview("")
        is_overwrite = (
            change.preview and new_text is not None and new_text == change.preview("other\n")
        )
        if not (is_overwrite or change.source or change.path in overwritten_paths):
            return []
        old_lines = set((filesystem.read_small_text(path) or "").splitlines()) - {""}
        lost_lines = old_lines - set((new_text or "").splitlines())
        relative_path = paths.get_relative_path(path, self.snapshot.workspace.root)
        if old_lines and len(lost_lines) <= (
            0 if is_ignored_data_file(path) else len(old_lines) // 2
        ):
            return []
        git = self.snapshot.workspace.git
        if (
            relative_path
            and paths.find_checkout_root(path) == git.checkout_root
            and relative_path in git.list_files([relative_path])
        ):
            from aidokit_watchdog.journal.object_store import MAX_FILE_BYTES

            return self.check_deletion([path]) if os.path.getsize(path) > MAX_FILE_BYTES else []
        return self.build_violations(kinds.UNRECOVERABLE, self.find_unrecoverable_paths(path))


def _is_compiled_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK) and "." not in os.path.basename(path)


def find_overwritten_paths(analysis: CommandAnalysis | None, command: str) -> set[str | None]:
    """Return the files that `command` overwrites with output that is unknown in advance."""
    overwritten_paths: set[str | None] = set()
    append_targets = " ".join(word for part in command.split(">>")[1:] for word in part.split()[:1])
    for invocation in analysis.invocations if analysis else ():
        target = invocation.output_target if isinstance(invocation.output_target, str) else ""
        if target and "$" not in append_targets and os.path.basename(target) not in append_targets:
            overwritten_paths.add(target)
        if invocation.name in _OVERWRITING_PROGRAMS and not invocation.parse_options().has_option(
            "-a --append"
        ):
            overwritten_paths.update(
                invocation.resolve_path(word.removeprefix("of=")) for word in invocation.args
            )
    return overwritten_paths


def is_edited_copy(change: Change, analysis: CommandAnalysis | None) -> bool:
    """Return whether `change` replaces a file with a filtered copy of itself.

    For example, `sed ... .env > new && mv new .env` is an edit rather than an overwrite.
    """
    invocations = analysis.invocations if analysis and change.source else ()
    readers = (
        invocation
        for invocation in invocations
        if change.path in map(invocation.resolve_path, invocation.args)
    )
    return any(
        invocation.get_pipeline()[-1].output_target == change.source for invocation in readers
    )


def has_existence_check(path: str, command: str) -> bool:
    """Return whether `command` writes `path` only if it does not exist.

    An example is `[ -f .env ] || cp .env.example .env`.
    """
    file_name = os.path.basename(path)
    is_block = "if " in command or "{" in command
    joined_command = command.replace("\\\n", " ").replace("||\n", "|| ").replace("&&\n", "&& ")
    for statement in [joined_command] if is_block else joined_command.replace("\n", ";").split(";"):
        words = statement.replace('"', "").replace(";", " ").replace(")", " ").split()
        is_tested = any(
            operator in ("ls", "stat", "Test-Path", "(Test-Path")
            or (operator in ("-f", "-e", "-s") and previous in ("[", "[[", "test", "!"))
            for previous, operator, word in zip(["", *words], words, words[1:])
            if os.path.basename(word) == file_name
        )
        is_negated = any(negation in statement for negation in ("||", "! ", "!(", "else", "-not"))
        if is_tested and is_negated and (statement.count(file_name) > 1 or "exit" in words):
            return True
    return False
