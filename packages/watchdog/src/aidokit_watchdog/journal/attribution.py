"""Derive who made each change from the facts in a checkpoint. Nothing here is stored.

declared    A call named the path, and the result agrees with the call.
concurrent  The path changed while a call that may have changed it was open.
git         A checkout, pull, merge, stash or reset wrote it.
external    No such call was open.
"""

from __future__ import annotations

from aidokit_watchdog.journal.models import ENDED, OVERDUE, OpenCall, parse_edits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from aidokit_watchdog.journal.checkpoint import FileEdit
    from aidokit_watchdog.journal.models import JournalEntry

DECLARED, CONCURRENT, GIT, EXTERNAL = "declared", "concurrent", "git", "external"

# The values of `ChangeSet.origin`, besides `GIT` and `EXTERNAL`.
AGENT = "agent"
"""A call was running. The rules evaluate these changes."""
UNCONFIRMED = "unconfirmed"
"""The only calls were overdue, and never ended: they were declined, killed, or still run."""
SHELVED = "shelved"
"""An agent's stash, pop or reset. It can be undone, but violates no rule."""
TURN_ORIGINS = (AGENT, UNCONFIRMED, SHELVED)
NON_GIT_ORIGINS = (*TURN_ORIGINS, EXTERNAL)
NON_AGENT_ORIGINS = (UNCONFIRMED, EXTERNAL)


class ChangeSet:
    """The changes in `checkpoint` that have the same `attribution` to the same `call`.

    `is_confirmed` says whether the call has ended. An external change has an empty `call`.
    """

    def __init__(
        self,
        checkpoint: JournalEntry,
        attribution: str,
        call: OpenCall,
        is_confirmed: bool,
        stash_turn: int | None = None,
    ) -> None:
        self.number, self.timestamp = checkpoint.number, checkpoint.timestamp
        self.branch = checkpoint.git_state.branch if checkpoint.git_state else ""
        self.attribution, self.call = attribution, call
        self.turn, self.task, self.role = call.turn, call.task, call.role
        self.undo_turn = stash_turn or call.turn
        """A pop belongs to the turn of its stash: reverting it alone would lose the changes."""
        self.is_author_uncertain = attribution == CONCURRENT and (
            call.is_passive or not is_confirmed
        )
        """Whether the user may have made these changes, during a check or an unconfirmed call."""
        is_abandoned = call.phase == OVERDUE and not is_confirmed
        if attribution in (DECLARED, CONCURRENT):
            self.origin = UNCONFIRMED if is_abandoned else AGENT
        else:
            self.origin = attribution if stash_turn is None or is_abandoned else SHELVED
        self.files: dict[str, list[str]] = {}
        self.private_files: dict[str, list[str]] = {}
        self.directories: list[str] = []
        self.staged_changes: dict[str, list[str]] = {}

    @property
    def edits(self) -> dict[str, FileEdit]:
        """The parsed `files`, by path."""
        return parse_edits(self.files)

    @property
    def all_edits(self) -> dict[str, FileEdit]:
        """The parsed `files` and `private_files`, by path."""
        return {**self.edits, **parse_edits(self.private_files, is_private=True)}

    def select_deletions(self) -> ChangeSet:
        """Return a copy of this change set with only the files that were deleted."""
        import copy

        deletions = copy.copy(self)
        deletions.files = {path: pair for path, pair in self.files.items() if not pair[1]}
        deletions.private_files = {p: pair for p, pair in self.private_files.items() if not pair[1]}
        return deletions

    @property
    def exempt_paths(self) -> list[str]:
        """The paths that the rules skip: they had a merge conflict, or enforcement was paused."""
        return list(self.files) if self.call.is_exempt else self.call.conflicted_paths


class _Candidate:
    """A `call` that was open at a checkpoint, and so may be responsible for a change."""

    def __init__(self, call: OpenCall, confirmed_calls: Collection[int]) -> None:
        self.call = call
        self.is_confirmed = call.phase == ENDED or call.number in confirmed_calls
        self._paths, self._removed_paths = set(call.paths), set(call.removed_paths)

    def is_named(self, path: str) -> bool:
        return path in self._paths

    def is_declared(self, path: str, version: str) -> bool:
        """Return whether the call names `path`, and agrees with its new serialized `version`."""
        if not version:
            directory = path if self._removed_paths else ""
            while directory and directory not in self._removed_paths:
                directory = directory.rpartition("/")[0]
            if directory:
                return True
        expected_blob_id = self.call.expected_blob_ids.get(path)
        if expected_blob_id:
            return version.endswith(expected_blob_id)
        return self.is_confirmed and path in self._paths

    def get_rank(self, path: str, version: str) -> tuple[bool, ...]:
        """Return a key that is lowest for the call that most likely wrote `version` of `path`."""
        call, is_declared = self.call, self.is_declared(path, version)
        return (
            call.phase == OVERDUE and not self.is_confirmed,
            not is_declared,
            call.is_passive,
            call.phase == OVERDUE,
            not self.is_named(path),
            call.phase != ENDED,
        )


def derive_changes(checkpoint: JournalEntry, confirmed_calls: Collection[int]) -> list[ChangeSet]:
    """Group the changes in `checkpoint` by attribution and call.

    `confirmed_calls` has the numbers of the calls that later checkpoints report as ended.
    """
    candidates = [_Candidate(call, confirmed_calls) for call in checkpoint.calls]
    scripts = [candidate for candidate in candidates if candidate.call.has_unknown_effects]
    change_sets: dict[tuple[str, _Candidate | None, int | None], ChangeSet] = {}

    def get_change_set(
        attribution: str, owner: _Candidate | None, stash_turn: int | None = None
    ) -> ChangeSet:
        key = attribution, owner, stash_turn
        if key not in change_sets:
            call, is_confirmed = (owner.call, owner.is_confirmed) if owner else (OpenCall(), False)
            change_sets[key] = ChangeSet(checkpoint, attribution, call, is_confirmed, stash_turn)
        return change_sets[key]

    for path, (before, after) in (*checkpoint.files.items(), *checkpoint.private_files.items()):
        git_version = checkpoint.git_versions.get(path)
        stash_turn = checkpoint.shelved_paths.get(path)
        owners = [c for c in candidates if c.call.has_unknown_effects or c.is_named(path)]
        owner = _select_owner(owners, path, after)
        if stash_turn is not None or git_version == after:
            attribution, owner = GIT, _select_owner(scripts, path, after)
        elif owner:
            attribution = DECLARED if owner.is_declared(path, after) else CONCURRENT
        else:
            attribution = EXTERNAL
        change_set = get_change_set(attribution, owner, stash_turn)
        files = change_set.files if path in checkpoint.files else change_set.private_files
        files[path] = [before if git_version in (None, after) else git_version or "", after]
    for path in checkpoint.directories:
        if owner := _select_owner(scripts, path, ""):
            attribution = DECLARED if owner.is_declared(path, "") else CONCURRENT
            get_change_set(attribution, owner).directories.append(path)
    if checkpoint.staged_changes and scripts:
        change_set = get_change_set(CONCURRENT, _select_owner(scripts, "", ""))
        if change_set.origin == AGENT:
            change_set.staged_changes = dict(checkpoint.staged_changes)
    return list(change_sets.values())


def find_running_script(calls: Collection[OpenCall]) -> OpenCall | None:
    """Return the call in `calls` that most likely made a change that none of them names."""
    scripts = [_Candidate(call, ()) for call in calls if call.has_unknown_effects]
    owner = _select_owner(scripts, "", "")
    return owner.call if owner else None


def _select_owner(candidates: list[_Candidate], path: str, version: str) -> _Candidate | None:
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    return min(candidates, key=lambda candidate: candidate.get_rank(path, version))
