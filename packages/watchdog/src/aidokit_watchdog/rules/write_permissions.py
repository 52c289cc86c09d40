"""Decide which files an agent may write, from their paths and without running git."""

from __future__ import annotations

import os

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.version_bump import is_manifest
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.state.workspace import REPORTS_DIRECTORY, is_project_file
from aidokit_watchdog.system import globs, paths
from aidokit_watchdog.system.git import Git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Literal

    from aidokit_watchdog.state.task import Grant, TaskRecord

    ChangeOrigin = Literal["edit", "command", "review"]

PROFILE_BY_ROLE = {
    "researcher": "read-only",
    "architect": "read-only",
    "planner": "read-only",
    "builder": "scope-limited-write",
    "tester-reviewer": "read-only",
    "maintainer": "docs-only-write",
    "frontend-browser-tester": "read-only",
}
INTERNAL_PATHS = (".aido", f"{REPORTS_DIRECTORY}/monitoring")
TEAM_CONFIG_PATHS = (".aido/project.md", ".aido/skills")


class WritePermissions:
    """Which files an agent may write, under the approved task `records` and the `grants`.

    `origin` is what makes the changes. An "edit" is a file tool. A "command" may also write
    generated files. A "review" evaluates a whole diff, so the Maintainer's docs are allowed too.
    `session` is given for a tool call, to which the intake and finished-task limits apply.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        records: list[TaskRecord],
        grants: list[Grant],
        origin: ChangeOrigin,
        *,
        role: str | None = None,
        session: str | None = None,
    ) -> None:
        self.snapshot = snapshot
        self.matcher = snapshot.workspace.git.matcher
        self.records = records
        self.role = role
        self.profile = PROFILE_BY_ROLE.get(role or "", "scope-limited-write")
        self._grants = grants
        self._grant_patterns: dict[str, globs.PatternSet] = {}
        self._origin = origin
        self.session = session
        root, settings = snapshot.workspace.root, snapshot.settings
        self._denied_patterns = [
            *INTERNAL_PATHS,
            *_add_symlink_targets(settings.install_config.protected_patterns, root),
        ]
        # Some file systems ignore case, so `.AIDO/` must be denied too.
        self._denied_patterns_lowercase = globs.PatternSet(
            map(str.lower, self._denied_patterns), self.matcher
        )
        self._protected_patterns = _add_symlink_targets(settings.policy.protected_patterns, root)

    @classmethod
    def create_for_call(
        cls, snapshot: Snapshot, origin: ChangeOrigin, role: str | None, session: str
    ) -> WritePermissions:
        """Return the permissions of a tool call by `role` in `session`, under the active task."""
        records = [snapshot.task.record] if snapshot.task else []
        return cls(snapshot, records, snapshot.get_grants(), origin, role=role, session=session)

    def is_granted(self, kind: str, path: str) -> bool:
        """Return whether a task record or a grant of `kind`, such as "scope", covers `path`."""
        if kind not in self._grant_patterns:
            self._grant_patterns[kind] = globs.PatternSet(
                (g.value for g in self._grants if g.kind == kind), self.matcher
            )
        brief_patterns = (
            {"scope": record.scope, "delete": record.may_delete, "bump": record.may_bump}.get(
                kind, ()
            )
            for record in self.records
        )
        return any(
            self.matcher.matches_patterns(patterns, path) for patterns in brief_patterns
        ) or self._grant_patterns[kind].matches_path(path)

    def is_generated(self, path: str) -> bool:
        """Return whether `path` is a generated file. Always False if the origin is "edit"."""
        return self._origin != "edit" and self.matcher.matches_patterns(
            self.snapshot.settings.policy.generated_patterns, path
        )

    def is_documentation(self, path: str) -> bool:
        """Return whether `path` matches the policy's documentation patterns."""
        return self.matcher.matches_patterns(
            self.snapshot.settings.policy.documentation_patterns, path
        )

    def has_code(self, relative_paths: Iterable[str]) -> bool:
        """Return whether any of `relative_paths` is not documentation."""
        return any(not self.is_documentation(path) for path in relative_paths)

    def get_protected_patterns(self) -> list[str]:
        """Return the patterns of the paths that are denied or need approval in any scope."""
        return [*self._denied_patterns, *self._protected_patterns]

    def check_protected_path(self, path: str) -> Violation | None:
        """Return a violation if `path` is protected and no grant allows changing it."""
        lowercase_path = path.lower()
        if self.matcher.matches_patterns(TEAM_CONFIG_PATHS, lowercase_path):
            kind = kinds.TEAM_FILE
        elif self._denied_patterns_lowercase.matches_path(lowercase_path):
            return Violation(kinds.WATCHDOG_FILE, path)
        elif self.matcher.is_within(lowercase_path, ".git") and not lowercase_path.endswith(
            ".lock"
        ):
            kind = kinds.GIT_FILE
        elif self.matcher.matches_patterns(self._protected_patterns, path):
            kind = kinds.PROTECTED_PATH
        else:
            return None
        if self.is_granted("protected", path):
            return None
        return Violation(kind, path)

    def check_scope(self, path: str) -> Violation | None:
        """Return a violation if the role or the task's scope does not allow writing `path`.

        The caller exempts ignored and conflicted files.
        """
        if self.matcher.is_within(path, REPORTS_DIRECTORY) or path.startswith(".git/"):
            return None
        return self.check_role(path) or self._check_task_scope(path)

    def check_role(self, path: str) -> Violation | None:
        """Return a violation if the role's profile or an active intake forbids writing `path`."""
        if self.profile == "read-only":
            return Violation(kinds.READ_ONLY_ROLE, path, role=self.role)
        if self.profile == "docs-only-write" and not self.is_documentation(path):
            return Violation(kinds.DOCS_ONLY_ROLE, path, role=self.role)
        if (
            self.session is not None
            and self.session in self.snapshot.state.intake_sessions
            and not self.is_granted("intake", path)
        ):
            return Violation(kinds.WRITE_DURING_INTAKE, path)
        return None

    def _check_task_scope(self, path: str) -> Violation | None:
        if self._is_in_scope(path):
            return None
        if not self.records:
            if not self.snapshot.settings.install_config.is_strict:
                return None
            return Violation(kinds.NO_TASK, path)
        if self.profile == "docs-only-write":
            return None
        return self._build_scope_violation(path)

    def _build_scope_violation(self, path: str) -> Violation:
        task_ids = " and ".join(record.id for record in self.records)
        task = None if self.session is None else self.snapshot.task
        if task and task.is_finished:
            return Violation(kinds.TASK_FINISHED, path, task_ids=task_ids)
        scope = ", ".join(pattern for record in self.records for pattern in record.scope)
        return Violation(kinds.OUT_OF_SCOPE, path, task_ids=task_ids, scope=scope)

    def _is_in_scope(self, path: str) -> bool:
        """Return whether `path` is granted, generated, or the lock file of a granted manifest."""
        if self.is_granted("scope", path) or self.is_granted("protected", path):
            return True
        if self._origin == "review" and any(path in r.maintained_docs for r in self.records):
            return True
        if self.records and self.is_generated(path):
            return True
        directory, _, file_name = path.rpartition("/")
        manifests = self.snapshot.settings.install_config.lock_files.get(file_name, ())
        return any(self._is_manifest_granted(directory, manifest) for manifest in manifests) or (
            is_manifest(file_name) and self.is_granted("bump", path)
        )

    def _is_manifest_granted(self, directory: str, manifest: str) -> bool:
        """Return whether a `manifest` in or below `directory` has a scope or bump grant.

        A workspace has one lock file above the manifests of all its members.
        """
        prefix = f"{directory}/" if directory else ""
        candidates = {prefix + manifest}
        patterns = [pattern for record in self.records for pattern in record.scope]
        for pattern in patterns + [grant.value for grant in self._grants]:
            literal_prefix = globs.get_literal_prefix(pattern)
            for path in (literal_prefix, f"{literal_prefix}/{manifest}"):
                is_member = path.startswith(prefix) and path.rpartition("/")[2] == manifest
                if is_member and os.path.isfile(f"{self.snapshot.workspace.root}/{path}"):
                    candidates.add(path)
        return any(self.is_granted("scope", n) or self.is_granted("bump", n) for n in candidates)

    def can_write_under(self, directory: str) -> bool:
        """Return whether any path under `directory` may be writable."""
        if self.check_role(f"{directory}/*"):
            return False
        patterns = [pattern for record in self.records for pattern in record.scope]
        patterns += [grant.value for grant in self._grants if grant.kind == "scope"]
        return any(self.matcher.may_match_under(pattern, directory) for pattern in patterns)

    def format_path(self, path: str) -> str:
        """Return the absolute `path` relative to the project or `~`, as in messages and grants."""
        home_relative_path = paths.get_relative_path(path, paths.get_home_directory())
        return paths.get_relative_path(path, self.snapshot.workspace.root) or (
            f"~/{home_relative_path}" if home_relative_path else path
        )

    def check_external_path(self, path: str) -> Violation | None:
        """Return a violation if the absolute `path`, outside the project, may not be changed."""
        snapshot, display_path = self.snapshot, self.format_path(path)
        if paths.is_device(path):
            return None
        if any(
            self.matcher.matches_pattern(pattern, path)
            for pattern in _resolve_external_patterns(
                snapshot.settings.install_config.protected_patterns
            )
        ):
            return Violation(kinds.USER_HOOK_FILE, display_path)
        if self.matcher.matches_patterns(
            snapshot.settings.install_config.housekeeping_patterns, display_path
        ):
            return None
        checkout_path = self._get_path_in_other_checkout(path)
        if checkout_path is not None:
            violation = self.check_protected_path(checkout_path)
            if violation:
                return violation
        elif paths.is_temporary(path):
            return None
        if any(
            grant.kind == "scope" and self.matcher.matches_pattern(grant.value, display_path)
            for grant in self._grants
        ):
            return None
        if self.records:
            return self._build_scope_violation(display_path)
        is_main_checkout = checkout_path is not None and os.path.isdir(
            f"{paths.find_checkout_root(path)}/.git"
        )
        if (
            is_main_checkout
            and paths.find_checkout_root(path) != snapshot.workspace.git.checkout_root
            and is_project_file(checkout_path or "")
        ):
            return Violation(kinds.MAIN_CHECKOUT, display_path, root=snapshot.workspace.root)
        return None

    def _get_path_in_other_checkout(self, path: str) -> str | None:
        """Return `path` relative to another checkout of this repository, or None.

        A path in such a checkout is never treated as temporary.
        """
        checkout_root = paths.find_checkout_root(path)
        if (
            checkout_root is None
            or Git(checkout_root).get_common_directory()
            != self.snapshot.workspace.git.get_common_directory()
        ):
            return None
        return paths.get_relative_path(path, checkout_root)


def _add_symlink_targets(patterns: list[str], root: str) -> list[str]:
    """Return `patterns` plus, for each that is a symlink within `root`, its target's pattern."""
    expanded_patterns = []
    for pattern in patterns:
        expanded_patterns.append(pattern)
        literal_prefix = globs.get_literal_prefix(pattern.lstrip("!"))
        target_path = literal_prefix[:1] not in "~/" and paths.get_relative_path(
            paths.resolve_path(literal_prefix, root), root
        )
        if target_path and target_path != literal_prefix:
            expanded_patterns.append(pattern.replace(literal_prefix, target_path, 1))
    return expanded_patterns


def _resolve_external_patterns(patterns: list[str]) -> list[str]:
    """Return the absolute and home-relative `patterns`, with and without symlinks resolved.

    Users often symlink these files into a dotfiles repository.
    """
    return [
        paths.resolve_path(literal_prefix, follow=follow) + pattern[len(literal_prefix) :]
        for pattern in patterns
        if (literal_prefix := globs.get_literal_prefix(pattern)).startswith("~/")
        or os.path.isabs(literal_prefix)
        for follow in (False, True)
    ]
