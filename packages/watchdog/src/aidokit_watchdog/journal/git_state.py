"""Read the state of the user's repository: HEAD, the operation in progress, and the stashes."""

from __future__ import annotations

from aidokit_watchdog.journal import git_refs
from aidokit_watchdog.state.serialization import JsonRecord
from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.git import Git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

_MAX_EXAMINED_STASHES = 50


class GitState(JsonRecord):
    """The state of the user's repository at the last checkpoint."""

    KEYS = {
        "head": "head",
        "branch": "branch",
        "pending_merge": "incoming",
        "stashes": "stashes",
        "agent_stashes": "agents_stashes",
        "sparse_signature": "sparse_stamp",
        "index_signature": "index_stamp",
        "staged_changes": "staged",
        "merged_files": "merged_files",
        "stashed_files": "stashed_files",
        "stash_path_samples": "stash_path_samples",
        "reflog_cursor": "reflog_cursor",
        "nested_states": "nested_states",
        "cached_refs": "cached_refs",
        "ref_signature": "ref_signature",
    }
    OPTIONAL_FIELDS = tuple(KEYS)

    def __init__(self) -> None:
        self.head = ""
        self.branch = ""
        self.pending_merge = ""
        """The ref name and the commit of the merge, rebase or cherry-pick in progress."""
        self.stashes: list[str] = []
        self.agent_stashes: list[str] = []
        self.sparse_signature = ""
        self.index_signature = ""
        self.staged_changes: dict[str, list[str]] = {}
        self.merged_files: dict[str, str] = {}
        """The file versions that the pending merge wrote, by path."""
        self.stashed_files: dict[str, list[str]] = {}
        """Each file's versions before and after an agent stashed it, and the turn number."""
        self.stash_path_samples: dict[str, list[str]] = {}
        """Some paths of each examined stash. A call that changed none of them did not apply it."""
        self.reflog_cursor = 0
        """The `git_refs.compute_reflog_cursor` of the newest entry in HEAD's reflog."""
        self.nested_states: dict[str, GitState] = {}
        """The state of each submodule or other nested repository, by directory."""
        self.cached_refs: GitState | None = None
        """Git's latest answer, which a checkpoint of single files updates without this state."""
        self.ref_signature = ""
        """The `git_refs.compute_ref_signature` for which `cached_refs` is valid."""

    @property
    def operation_signature(self) -> tuple[object, ...]:
        """A value that changes whenever a git operation may have modified the work tree."""
        return self.head, self.pending_merge, self.stashes, self.sparse_signature

    def may_explain_edits(self, old_state: GitState, edited_paths: Collection[str]) -> bool:
        """Return whether a git operation since `old_state` may have changed any `edited_paths`."""
        return bool(edited_paths) and (
            old_state.operation_signature != self.operation_signature
            or bool(self.list_applicable_stashes(old_state, edited_paths))
            or any(path in edited_paths for path in self.stashed_files)
        )

    def has_nested_operation(self, old_state: GitState) -> bool:
        """Return whether git may have modified a nested repository since `old_state`."""
        return any(
            state.operation_signature
            != old_state.nested_states.get(directory, GitState()).operation_signature
            for directory, state in self.nested_states.items()
        )

    def list_applicable_stashes(
        self, old_state: GitState, edited_paths: Collection[str]
    ) -> list[str]:
        """Return the user's stashes that may have changed `edited_paths` since `old_state`.

        `git stash apply` changes no ref, but it always writes the index.
        """
        if self.index_signature == old_state.index_signature:
            return []
        user_stashes = set(old_state.stashes).difference(old_state.agent_stashes)
        samples = self.stash_path_samples
        return [
            stash
            for stash in reversed(self.stashes[-_MAX_EXAMINED_STASHES:])
            if stash in user_stashes
            and (stash not in samples or any(path in edited_paths for path in samples[stash]))
        ]

    def track_agent_stashes(self, old_state: GitState) -> None:
        """Add the stashes created since `old_state`, during an agent's call, to `agent_stashes`."""
        self.agent_stashes = [
            stash
            for stash in self.stashes
            if stash in old_state.agent_stashes or stash not in old_state.stashes
        ]
        for directory, state in self.nested_states.items():
            state.track_agent_stashes(old_state.nested_states.get(directory, state))

    def read_summary(self, git: Git) -> GitState:
        """Return the current refs of `git`, which each checkpoint stores.

        Git runs only if a file that stores refs has changed since the last call.
        """
        branch = git.get_branch()
        signature = git_refs.compute_ref_signature(git, branch)
        if self.cached_refs is None or signature != self.ref_signature:
            refs = GitState()
            refs.head, refs.pending_merge, refs.stashes = git_refs.read_refs(git)
            reflog = git_refs.read_reflog(git, git_refs.REFLOG_CURSOR_LENGTH)
            refs.reflog_cursor = git_refs.compute_reflog_cursor(reflog)
            self.cached_refs, self.ref_signature = refs, signature
        self.cached_refs.branch = branch
        return self.cached_refs

    def _copy_with_current_refs(self, git: Git) -> GitState:
        state = GitState.from_json(self.as_json())
        refs = state.read_summary(git)
        state.head, state.branch, state.reflog_cursor = refs.head, refs.branch, refs.reflog_cursor
        state.pending_merge, state.stashes = refs.pending_merge, refs.stashes
        state.stash_path_samples = {
            stash: sample
            for stash, sample in self.stash_path_samples.items()
            if stash in refs.stashes
        }
        return state

    def read_current_state(self, git: Git) -> GitState:
        """Return a copy of this state, updated from the repository `git`."""
        state, directory = self._copy_with_current_refs(git), git.get_git_directory()
        state.sparse_signature = filesystem.get_stat_signature(f"{directory}/info/sparse-checkout")
        state.sparse_signature += state.sparse_signature and filesystem.get_stat_signature(
            f"{directory}/config.worktree"
        )
        state.index_signature = filesystem.get_stat_signature(f"{directory}/index")
        if (state.index_signature, state.head) != (self.index_signature, self.head):
            state.staged_changes = {
                path: list(s) for path, s in git.read_diff_entries("diff", "--cached").items()
            }
        return state

    def update_nested_states(self, git: Git, directories: Collection[str]) -> None:
        """Read the refs of the repositories in `directories`, which are nested in `git`."""
        self.nested_states = {
            directory: self.nested_states.get(directory, GitState())._copy_with_current_refs(
                Git(f"{git.root}/{directory}")
            )
            for directory in directories
        }

    def diff_staged_changes(self, old_state: GitState) -> dict[str, list[str]]:
        """Return the old and new index entry of each path that was staged since `old_state`."""
        if self.pending_merge or self.staged_changes == old_state.staged_changes:
            return {}
        old_entries = {
            path: versions[1]
            for path, versions in old_state.staged_changes.items()
            if old_state.head == self.head
        }
        changes = {
            path: [old_entries.get(path, s[0]), s[1]] for path, s in self.staged_changes.items()
        }
        return {path: versions for path, versions in changes.items() if versions[0] != versions[1]}


GitState.NESTED_TYPES = {"nested_states": GitState, "cached_refs": GitState}
