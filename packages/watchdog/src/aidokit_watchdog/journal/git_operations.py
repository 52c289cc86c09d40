"""Separate the changes that git made during a tool call from the agent's edits."""

from __future__ import annotations

import os

from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.journal import git_objects, git_refs
from aidokit_watchdog.journal.checkpoint import FileEdit
from aidokit_watchdog.journal.git_state import GitState
from aidokit_watchdog.journal.git_versions import find_uncommitted_paths, normalize_newlines
from aidokit_watchdog.journal.models import JournalEntry, OpenCall
from aidokit_watchdog.journal.object_store import (
    FileVersion,
    ObjectStore,
    parse_version,
    serialize_version,
)
from aidokit_watchdog.journal.revert import EditSequence, FileRevert
from aidokit_watchdog.system import filesystem, globs
from aidokit_watchdog.system.git import Git

_INCOMING_REFLOG_PREFIXES = (
    "checkout",
    "pull",
    "merge",
    "rebase",
    "cherry-pick",
    "commit (merge)",
    "branch: Reset",
)
"""The reflog subject prefixes of commands that check out previously committed changes."""
_MOVING_REFLOG_PREFIXES = ("checkout", "rebase (start)", "rebase: checkout")
"""The subject prefixes of the steps that move HEAD to an existing commit."""
_MAX_REFLOG_ENTRIES = 1000
_MAX_SEARCHED_COMMITS = 20
"""The number of HEAD's positions in one call that are searched for a replaced version."""
_STASH_SAMPLE_SIZE = 20


def record_git_operations(
    store: ObjectStore,
    checkpoint: JournalEntry,
    edits: dict[str, FileEdit],
    old_state: GitState,
    new_state: GitState,
    call: OpenCall,
) -> None:
    """Record in `checkpoint` which versions in `edits` git wrote during `call`."""
    remaining_edits = dict(edits)
    for prefix, inner_edits in _group_by_repository(edits, new_state).items():
        old, new = old_state, new_state
        if prefix:
            old = old_state.nested_states.get(prefix[:-1], GitState())
            new = new_state.nested_states[prefix[:-1]]
        if not new.may_explain_edits(old, inner_edits):
            continue
        git = Git(store.get_absolute_path(prefix[:-1])) if prefix else store.repository
        classifier = GitOperationClassifier(store, git, inner_edits, call)
        classifier.classify_edits(old, new)
        for path in inner_edits:
            del remaining_edits[prefix + path]
        for path, edit in (*classifier.agent_edits.items(), *classifier.shelved_edits.items()):
            remaining_edits[prefix + classifier.disk_paths[path]] = edit
        for path in classifier.shelved_edits:
            stash_turn = classifier.stash_turn_by_path.get(path, 0)
            checkpoint.shelved_paths[prefix + classifier.disk_paths[path]] = stash_turn
        if old.pending_merge:  # abandoning a conflict resolution violates no rule
            call.conflicted_paths += sorted(prefix + path for path in classifier.lost_paths)
    for path in call.worktree_violation_paths:
        if path in edits:
            remaining_edits[path] = edits[path]
            checkpoint.shelved_paths.pop(path, None)
    for path, edit in edits.items():
        git_version = remaining_edits[path].before if path in remaining_edits else edit.after
        if git_version != edit.before:
            checkpoint.git_versions[path] = serialize_version(git_version)


def _group_by_repository(
    edits: dict[str, FileEdit], state: GitState
) -> dict[str, dict[str, FileEdit]]:
    """Group `edits` by their nested repository's prefix, or by "". Omit outside paths."""
    groups: dict[str, dict[str, FileEdit]] = {}
    for path, edit in edits.items():
        if os.path.isabs(path):
            continue
        directory = path.rpartition("/")[0] if state.nested_states else ""
        while directory and directory not in state.nested_states:
            directory = directory.rpartition("/")[0]
        prefix = directory and f"{directory}/"
        groups.setdefault(prefix, {})[path[len(prefix) :]] = edit
    return groups


def _get_mtime(path: str) -> float:
    return os.path.getmtime(path) if os.path.exists(path) else 0


class GitOperationClassifier:
    """A classification of the `edits` in the repository `git` during `call`.

    `agent_edits` holds the agent's own edits. `shelved_edits` holds those caused by a stash or a
    reset, which can be reverted but violate no rule. Incoming commits are in neither.
    """

    def __init__(
        self, store: ObjectStore, git: Git, edits: dict[str, FileEdit], call: OpenCall
    ) -> None:
        self._store, self._git, self._call = store, git, call
        self.agent_edits = dict(edits)
        self.shelved_edits: dict[str, FileEdit] = {}
        self.stash_turn_by_path: dict[str, int] = {}
        """The turn that stashed each popped file."""
        self.disk_paths = {path: path for path in edits}
        """The key in `edits` of each path, whose case may differ between git and the disk."""
        self.lost_paths: set[str] = set()
        """The paths whose uncommitted or ignored version git overwrote without keeping a copy."""
        self._uncommitted_files = git.get_status()
        self._committed_files: set[str] = set()
        self._stashed_paths: set[str] = set()
        """The paths in the stashes that were created during the call."""
        self._aborted_merge_paths: set[str] = set()
        """The paths that were still as an aborted merge wrote them, which git can reproduce."""
        self._visited_commits: list[str] = []
        self._own_commits: set[str] = set()
        """The commits that this worktree may have created during the call, as by a rebase."""

    def classify_edits(self, old_state: GitState, new_state: GitState) -> None:
        """Classify the edits between `old_state` and `new_state`."""
        if self._git.matcher.ignores_case and old_state.head:
            self._convert_paths_to_git_case(old_state.head)
        edits = dict(self.agent_edits)
        for stash in set(new_state.stashes).difference(old_state.stashes):
            self._stashed_paths.update(self._list_stashed_files(stash))
        if old_state.head and old_state.head != new_state.head:
            self._classify_head_change(old_state, new_state.head)
        if old_state.pending_merge != new_state.pending_merge:
            self._classify_merge_conflict(edits, old_state, new_state)
        self._classify_stash_changes(old_state, new_state)
        if old_state.sparse_signature != new_state.sparse_signature:
            # A sparse-checkout change added or removed committed files.
            for path in self._git.run_null_separated("ls-files", "-z"):
                if path in self.agent_edits and self._is_clean(path) and edits[path].status != "M":
                    del self.agent_edits[path]
        self._reclassify_lost_versions(edits, old_state.head or new_state.head)

    def _convert_paths_to_git_case(self, head: str) -> None:
        """Rename the keys of `agent_edits` to the case that they have in the index or in `head`."""
        edits = self.agent_edits
        tracked_paths = self._git.run_null_separated("ls-files", "-z", f"--with-tree={head}")
        git_paths = {globs.fold_case(path): path for path in tracked_paths if path not in edits}
        self.disk_paths = {git_paths.pop(globs.fold_case(path), path): path for path in edits}
        self.agent_edits = {path: edits[disk_path] for path, disk_path in self.disk_paths.items()}

    def _is_clean(self, path: str) -> bool:
        return path not in self._uncommitted_files and path not in self._committed_files

    def _reclassify_lost_versions(self, edits: dict[str, FileEdit], old_head: str) -> None:
        """Return to `agent_edits` each of `edits` whose replaced version git does not hold.

        A file that is still modified is skipped, because git merged its uncommitted changes.
        """
        replaced_versions = {
            path: edit.before
            for path, edit in edits.items()
            if edit.before
            and path not in self.agent_edits
            and path not in self._stashed_paths
            and path not in self._aborted_merge_paths
            and path not in self._uncommitted_files
        }
        commits = list(dict.fromkeys((old_head, *self._visited_commits)))[:_MAX_SEARCHED_COMMITS]
        self.lost_paths = find_uncommitted_paths(self._git, self._store, replaced_versions, commits)
        for path in self.lost_paths:
            self.shelved_edits.pop(path, None)
            self.agent_edits[path] = edits[path]

    def _classify_head_change(self, old_state: GitState, new_head: str) -> None:
        """Classify the files that changed when HEAD moved from `old_state` to `new_head`."""
        incoming_ranges: dict[str, list[tuple[str, str]]] = {}
        final_entries: dict[str, str] = {}
        reset_paths: set[str] = set()
        for kind, start, end in self._read_head_movements(old_state, new_head):
            new_commits = self._find_new_commits(start, end) if kind == "incoming" else []
            authored_paths = {p for c in new_commits for p in self._list_changed_paths(f"{c}^", c)}
            self._committed_files |= authored_paths
            older_range = self._get_older_range(start, new_commits)
            for path, (_, entry) in self._git.read_diff_entries("diff-tree", start, end).items():
                final_entries[path] = entry
                if kind != "incoming":
                    (reset_paths if kind == "reset" else self._committed_files).add(path)
                elif path in self.agent_edits:
                    commit_range = older_range if path in authored_paths else (start, end)
                    incoming_ranges.setdefault(path, []).append(commit_range)
        for path, entry in final_entries.items():
            # `git status` omits an ignored file, but one that HEAD lacks is not clean.
            if (
                entry.startswith("000000")
                and path in self.agent_edits
                and self.agent_edits[path].after
            ):
                self._uncommitted_files.setdefault(path, "A")
        for path, ranges in incoming_ranges.items():
            if self._is_clean(path) and path not in self._stashed_paths:
                del self.agent_edits[path]
            else:
                self._subtract_git_changes(path, ranges)
        for path in reset_paths:
            self._shelve_if_clean(path)

    def _find_new_commits(self, start: str, end: str) -> list[str]:
        """Return the commits from `start` to `end` that another worktree made during the call.

        The oldest is first. A commit's date has only whole seconds, so its object's mtime decides.
        """
        started_at, directory = self._call.started_at, self._git.get_common_directory() or ""
        options = ("--no-merges", "--reverse", f"--since=@{int(started_at) - 1}", "--format=%at")
        # `FETCH_HEAD` is a plain file in both ref backends. The source of `git pull .` is ".".
        fetch_lines = filesystem.read_text(f"{self._git.get_git_directory()}/FETCH_HEAD") or ""
        fetched_commits = [
            line.split()[0] for line in fetch_lines.splitlines() if not line.endswith(" of .")
        ]
        output = self._git.read_line(
            "rev-list", *options, end, "--not", start, "--remotes", *fetched_commits[:1], "--"
        )
        fields = (output or "").split()
        return [
            commit
            for commit, authored_at in zip(fields[1::3], fields[2::3])
            if int(authored_at) >= int(started_at)
            and commit not in self._own_commits
            and _get_mtime(git_objects.get_loose_path(directory, commit)) >= started_at
        ]

    def _get_older_range(self, start: str, new_commits: list[str]) -> tuple[str, str]:
        """Return the range of the commits that came into `start` before `new_commits`."""
        if not new_commits:
            return start, start
        parent = f"{new_commits[0]}^"
        return self._git.read_line("merge-base", start, parent) or start, parent

    def _read_head_movements(
        self, old_state: GitState, new_head: str
    ) -> list[tuple[str, str, str]]:
        """Return the kind, start and end of each HEAD movement from `old_state` to `new_head`."""
        old_head, reflog = old_state.head, git_refs.read_reflog(self._git, _MAX_REFLOG_ENTRIES)
        indexes = [index for index, line in enumerate(reflog) if line.startswith(old_head)]
        if not indexes:  # the repository keeps no reflog
            is_commit = (
                self._git.read_line("rev-parse", "-q", "--verify", f"{new_head}^") == old_head
            )
            self._visited_commits.append(new_head)
            return (
                [("committed" if is_commit else "incoming", old_head, new_head)] if new_head else []
            )
        # HEAD may have returned to `old_head` during the call, as before merging a new branch.
        cursors = {git_refs.compute_reflog_cursor(reflog, index): index for index in indexes[::-1]}
        moves: list[tuple[str, str, str]] = []
        for line in reversed(reflog[: cursors.get(old_state.reflog_cursor, indexes[0])]):
            end, _, subject = f"{line} ".split(" ", 2)
            kind = "reset" if subject.startswith("reset") else "committed"
            kind = "incoming" if subject.startswith(_INCOMING_REFLOG_PREFIXES) else kind
            # A rebase moves HEAD back and then forward, so merge consecutive moves of one kind.
            start = moves.pop()[1] if moves and moves[-1][0] == kind else old_head
            moves.append((kind, start, end))
            self._visited_commits.append(end)
            if not (subject.startswith(_MOVING_REFLOG_PREFIXES) or "Fast-forward" in subject):
                self._own_commits.add(end)
            old_head = end
        return moves

    def _subtract_git_changes(self, path: str, ranges: list[tuple[str, str]]) -> None:
        """Remove git's changes from the agent's edit of `path`. `ranges` has their commit pairs."""
        edit = self.agent_edits.pop(path)
        expected = self._store.read_content(edit.before)
        is_unstored = edit.before is not None and not edit.before.is_stored
        for start, end in ranges:
            base, incoming = self._git.read_file_at(start, path), self._git.read_file_at(end, path)
            if is_unstored or normalize_newlines(expected) == normalize_newlines(base):
                if self._uncommitted_files.get(path) == "U":
                    return
                expected, is_unstored = incoming, False
            elif (merged := self._merge_contents(base, expected, incoming)) is not None:
                expected = merged
        if expected != self._store.read_content(edit.after):
            mode = (edit.before or edit.after or FileVersion(0, "")).mode
            before = None if expected is None else FileVersion(mode, self._store.add_blob(expected))
            (self.shelved_edits if self._is_clean(path) else self.agent_edits)[path] = FileEdit(
                before, edit.after
            )

    def _merge_contents(
        self, base: bytes | None, ours: bytes | None, theirs: bytes | None
    ) -> bytes | None:
        """Return the three-way merge, or None on a conflict or if a version does not exist."""
        if base is None or ours is None or theirs is None:
            return None
        return self._git.merge_contents(base, ours, theirs)

    def _classify_merge_conflict(
        self, edits: dict[str, FileEdit], old_state: GitState, new_state: GitState
    ) -> None:
        """Classify the files changed by a conflicted or aborted merge, which does not move HEAD."""
        for path, merged_version in old_state.merged_files.items():
            edit = edits.get(path)
            if (
                edit
                and path not in self._uncommitted_files
                and serialize_version(edit.before) == merged_version
            ):
                self.agent_edits.pop(path, None)
                self._aborted_merge_paths.add(path)
            elif old_state.head == new_state.head:
                self._shelve_if_clean(path)
        new_state.merged_files = {}
        kind, _, commit = new_state.pending_merge.partition(" ")
        if not commit:
            return
        start = self._git.read_line("merge-base", "HEAD", commit) if kind == "MERGE_HEAD" else None
        unstaged = self._git.read_diff_entries("diff-files")
        for path in self._list_changed_paths(start or f"{commit}^", commit):
            is_conflicted = path in edits and self._uncommitted_files.get(path) == "U"
            if is_conflicted or (path in self.agent_edits and path not in unstaged):
                self.agent_edits.pop(path, None)
                new_state.merged_files[path] = serialize_version(edits[path].after)

    def _classify_stash_changes(self, old_state: GitState, new_state: GitState) -> None:
        """Classify the files that were stashed or popped between `old_state` and `new_state`."""
        for path in [path for path in self.agent_edits if path in new_state.stashed_files]:
            # The file was popped if it equals the reverted stash edit plus any pulled changes.
            before, after, turn = new_state.stashed_files[path]
            edit, stash_edit = (
                self.agent_edits[path],
                FileEdit(parse_version(before), parse_version(after)),
            )
            popped_version = FileRevert(
                self._store, edit.before, [EditSequence(stash_edit, 0)]
            ).target_version
            if popped_version == edit.after:
                del new_state.stashed_files[path]
                self.shelved_edits[path], self.stash_turn_by_path[path] = (
                    self.agent_edits.pop(path),
                    int(turn),
                )
            elif self._uncommitted_files.get(path) == "U":  # git wrote conflict markers
                del new_state.stashed_files[path], self.agent_edits[path]
        for stash in set(old_state.stashes).difference(new_state.stashes, old_state.agent_stashes):
            self._subtract_stash(stash, self._list_stashed_files(stash))
        for stash in new_state.list_applicable_stashes(old_state, self.agent_edits):
            files = self._list_stashed_files(stash)
            new_state.stash_path_samples[stash] = list(files)[-_STASH_SAMPLE_SIZE:]
            self._subtract_stash(stash, self._find_applied_files(stash, files))
        for path in filter(self._shelve_if_clean, self._stashed_paths):
            versions = self.shelved_edits[path].before, self.shelved_edits[path].after
            new_state.stashed_files[path] = [
                *map(serialize_version, versions),
                str(self._call.turn),
            ]

    def _subtract_stash(self, stash: str, commit_by_path: dict[str, str]) -> None:
        """Remove the user's changes in `stash` from the agent's edits of `commit_by_path`."""
        for path, commit in commit_by_path.items():
            if path in self.agent_edits:
                self._subtract_git_changes(path, [(f"{stash}^", commit)])

    def _find_applied_files(self, stash: str, files: dict[str, str]) -> dict[str, str]:
        """Return the `files` of `stash`, from `_list_stashed_files`, that the call applied."""
        edited_files = {path: commit for path, commit in files.items() if path in self.agent_edits}
        applied_files = {p: c for p, c in edited_files.items() if self._is_applied(stash, c, p)}
        # If every file of the stash changed, the call edited the others after applying it.
        return files if applied_files and edited_files == files else applied_files

    def _is_applied(self, stash: str, commit: str, path: str) -> bool:
        """Return whether the edit of `path` introduced the change that `stash` has in `commit`."""
        if self._uncommitted_files.get(path) == "U":
            return True
        edit, stashed = self.agent_edits[path], self._git.read_file_at(commit, path)
        if stashed is None:  # any command may delete the same file
            return edit.after is None and "stash" in self._call.command
        base = self._git.read_file_at(f"{stash}^", path)

        def contains_change(version: FileVersion | None) -> bool:
            content = self._store.read_content(version)
            return content is not None and content in (
                stashed,
                self._merge_contents(base, content, stashed),
            )

        return contains_change(edit.after) and not contains_change(edit.before)

    def _list_stashed_files(self, stash: str) -> dict[str, str]:
        """Return the commit that holds each file of `stash`.

        Untracked files are in its third parent.
        """
        untracked_output = (
            self._git.try_run("ls-tree", "-r", "-z", "--name-only", f"{stash}^3") or b""
        )
        commit_by_path = dict.fromkeys(os.fsdecode(untracked_output).split("\0")[:-1], f"{stash}^3")
        return {
            **commit_by_path,
            **dict.fromkeys(self._list_changed_paths(f"{stash}^", stash), stash),
        }

    def _shelve_if_clean(self, path: str) -> bool:
        """Mark the edit of `path` as shelved if the file is clean. Return whether it is shelved."""
        if self._is_clean(path) and path in self.agent_edits:
            self.shelved_edits[path] = self.agent_edits.pop(path)
        return path in self.shelved_edits

    def _list_changed_paths(self, start: str, end: str) -> list[str]:
        try:
            return list(self._git.read_diff_entries("diff-tree", start, end))
        except AidokitError:
            return []  # a root commit has no parent
