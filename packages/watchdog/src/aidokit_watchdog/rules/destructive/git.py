"""The `destructive` rule for git commands: query git for the data that each would discard."""

from __future__ import annotations

import os

from aidokit_watchdog.api import Change
from aidokit_watchdog.errors import AidokitError
from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.destructive.files import DataLossCheck
from aidokit_watchdog.rules.file_changes import check_file_changes
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.shell.evaluate.invocation import ParsedArguments
from aidokit_watchdog.shell.evaluate.state import is_resolved, is_valid_argument
from aidokit_watchdog.shell.programs.git import (
    get_restored_paths,
    has_exclusion,
    is_scratch_repository,
)
from aidokit_watchdog.system import filesystem, paths
from aidokit_watchdog.system.git import Git

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from aidokit_watchdog.rules.write_permissions import WritePermissions
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_VALUE_OPTIONS_BY_SUBCOMMAND = {
    **dict.fromkeys(("commit", "merge", "stash", "tag", "update-ref"), "-m -F --message"),
    **dict.fromkeys(("checkout", "switch"), "-b -B -c -C --orphan --create --force-create"),
    "restore": "-s --source",
}
_WHOLE_TREE_PATHSPECS = ("*", ":/", ":(top)")


def evaluate_git_command(
    permissions: WritePermissions, invocation: Invocation
) -> Iterable[Violation]:
    """Return the data-loss violations of `invocation`, for which `may_discard_changes` is true."""
    options = _GitOptions(invocation)
    subcommand = options.subcommand
    if options.has_option("-n --dry-run -h --help") or invocation.state.is_remote:
        return []
    if subcommand != "push" and (
        invocation.state.is_in_copy or is_scratch_repository(invocation, invocation.cwd)
    ):
        return []
    if (
        invocation.cwd is None
        and subcommand not in ("push", "rm")
        and not get_restored_paths(invocation)
    ):
        return [
            Violation(
                kinds.DESTRUCTIVE, f"git {subcommand} may discard work, in an unknown directory"
            )
        ]
    checker = _GitCommandCheck(permissions, invocation, options)
    if subcommand != "push" and not checker.has_existing_repository():
        return []
    try:
        return list(getattr(checker, "check_" + subcommand.replace("-", "_"))())
    except AidokitError as error:
        if error.code != "GIT_FAILED":
            raise
        return [Violation(kinds.UNKNOWN_EFFECT, f"git {subcommand} ({error})")]


class _GitOptions(ParsedArguments):
    """The subcommand, options and operands of a git invocation."""

    def __init__(self, invocation: Invocation) -> None:
        self.subcommand, *arguments = invocation.words
        super().__init__(
            arguments,
            _VALUE_OPTIONS_BY_SUBCOMMAND.get(self.subcommand, "-o --push-option -e --exclude"),
        )
        self.operands = list(filter(_is_safe_operand, self.operands))


def _is_safe_operand(argument: str) -> bool:
    """Return whether `argument` can be passed to a git query without being parsed as an option."""
    return not argument.startswith("-") and is_valid_argument(argument)


def _extract_prefixed_values(prefix: str, lines: list[str]) -> list[str]:
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]


class _GitCommandCheck:
    """Checks one git invocation. Each `check_<subcommand>` method returns its violations."""

    def __init__(
        self, permissions: WritePermissions, invocation: Invocation, options: ParsedArguments
    ) -> None:
        self._permissions, self._invocation, self._options = permissions, invocation, options
        self._loss_check, self._operands = DataLossCheck(permissions), options.operands
        self._cwd = paths.resolve_path(invocation.cwd or permissions.snapshot.workspace.root)
        # An earlier command on the line may create the directory.
        self._git = Git(paths.find_ancestor_with(self._cwd, ".") or self._cwd)
        self._checkout_root = self._git.checkout_root or ""

    def has_existing_repository(self) -> bool:
        """Return False outside a repository, and in one that the command line itself creates."""
        is_new = self._git.root != self._cwd and self._find_previous_commands(
            "clone", "init", "worktree"
        )
        return bool(self._checkout_root) and not is_new

    def _read_git_lines(self, *arguments: str) -> list[str]:
        output = self._git.run_checked("-c", "core.quotePath=false", *arguments)
        return os.fsdecode(output).strip().splitlines()

    def _has_revision(self, revision: str) -> bool:
        return bool(self._git.read_line("rev-parse", "-q", "--verify", revision))

    def _list_changed_files(self, *arguments: str) -> list[str]:
        """Return the absolute paths in `git diff` with `arguments`. Raise GIT_FAILED on failure."""
        if arguments[0] == "HEAD" and not self._git.get_head():
            arguments = ("--cached", *arguments[1:])  # before the first commit
        # `--no-relative` would need git 2.28.
        diff_arguments = ("-c", "diff.relative=false", "diff", "--name-only", "--no-renames", "-z")
        return [
            f"{self._checkout_root}/{path}"
            for path in dict.fromkeys(self._git.run_null_separated(*diff_arguments, *arguments))
        ]

    def _find_previous_commands(self, *subcommands: str) -> list[_GitOptions]:
        """Return the git invocations of `subcommands` that precede this one on the command line.

        They have not run yet, so git queries do not reflect their effects.
        """
        invocations = self._invocation.state.analysis.invocations
        previous_invocations = (
            other
            for other in invocations[: invocations.index(self._invocation)]
            if other.name == "git" and other.words and not other.state.is_in_copy
        )
        return [
            _GitOptions(other) for other in previous_invocations if other.words[0] in subcommands
        ]

    def _has_stashed(self, *, include_untracked: bool = False) -> bool:
        """Return whether a previous command on the command line stashes all changes.

        With `include_untracked`, it must stash untracked files too.
        """
        for stash in reversed(self._find_previous_commands("stash")):
            action, *pathspecs = stash.operands or ["push"]
            if action not in ("list", "show"):
                is_whole_tree = action == "save" or (action == "push" and not pathspecs)
                return is_whole_tree and (
                    stash.has_option("-u --include-untracked") or not include_untracked
                )
        return False

    def _has_committed(self, *, include_untracked: bool = False) -> bool:
        """Return whether a previous command on the command line commits all changes.

        With `include_untracked`, it must commit untracked files too.
        """
        is_all_staged = False
        for command in self._find_previous_commands("add", "commit"):
            if command.subcommand == "add":
                is_whole_tree = self._checkout_root in map(
                    self._invocation.resolve_path, command.operands
                )
                is_all_staged |= is_whole_tree or (
                    command.has_option("-A --all") and not command.operands
                )
            elif not (command.operands or command.has_option("--dry-run")):
                return is_all_staged or (command.has_option("-a --all") and not include_untracked)
        return False

    def _find_preserved_refs(self) -> Iterator[str]:
        """Yield the refs that previous commands merge, push, or create a branch or tag at."""
        for command in self._find_previous_commands(
            "merge", "push", "branch", "tag", "checkout", "switch"
        ):
            if command.subcommand == "merge":
                yield from command.operands
            elif command.subcommand == "push":
                refspecs = (
                    [] if command.has_option("-d --delete -n --dry-run") else command.operands[1:]
                )
                yield from filter(None, (refspec.partition(":")[0] for refspec in refspecs))
            elif command.subcommand in ("checkout", "switch") and command.has_option(
                "-b -c --create"
            ):
                yield [*command.operands, "HEAD"][0]
            elif command.subcommand in ("branch", "tag") and command.operands:
                is_new = not command.parsed_options or (
                    command.subcommand == "tag" and command.has_option("-a -m")
                )
                yield from [*command.operands, "HEAD"][1:2] if is_new else ()

    def _find_deleted_refs(self) -> Iterator[str]:
        """Yield the refs that previous commands on the command line delete."""
        for command in self._find_previous_commands("branch", "push"):
            prefix = "refs/heads/" if command.subcommand == "branch" else "refs/remotes/*/"
            yield from (
                prefix + name for name in command.operands if command.has_option("-d -D --delete")
            )

    def _get_current_branch(self) -> str:
        """Return the branch that is checked out after the previous commands on the command line."""
        checkout_targets = [
            name
            for command in self._find_previous_commands("checkout", "switch")
            for name in (command.get_values("-b -B -c -C") + command.operands)[:1]
        ]
        return (
            checkout_targets[-1]
            if checkout_targets and not self._invocation.path_exists(checkout_targets[-1])
            else self._git.get_branch()
        )

    def _get_default_branches(self) -> set[str]:
        """Return "main", "master" and the branch that each remote's HEAD points to."""
        remote_heads = self._read_git_lines(
            "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD"
        )
        return {"main", "master", *remote_heads}

    def _check_lost_changes(self, *base: str) -> list[Violation]:
        """Return the violations for resetting the working tree to `base`, by default the index."""
        # Moving the branch would drop a commit made earlier on the command line.
        is_reset = self._options.has_option("--hard") and self._operands not in ([], ["HEAD"])
        is_branch_moved = is_reset or self._options.has_option("-B -C")
        is_saved = self._has_stashed() or (self._has_committed() and not is_branch_moved)
        files = [] if is_saved else self._list_changed_files(*base, "--")
        return self._loss_check.build_violations(
            kinds.DISCARDS_ALL_CHANGES, filter(os.path.lexists, files)
        )

    def _check_lost_commits(self, refs: list[str], *retained_refs: str) -> list[Violation]:
        """Return a violation for each commit that is reachable only from `refs`.

        A ref that was squashed or rebased into one of `retained_refs`, or else into a default
        branch, is not lost.
        """
        exclude_options = [f"--exclude={ref}" for ref in (*refs, *self._find_deleted_refs())]
        other_refs = [
            *exclude_options,
            "--glob=refs/*",
            *retained_refs,
            *self._find_preserved_refs(),
        ]
        violations = []
        for ref in refs:
            log_arguments = ("log", "-50", "--format=%h %s", "--ignore-missing")
            lost_commits = self._read_git_lines(
                *log_arguments, ref, "--not", *filter(is_resolved, other_refs), "--"
            )
            if lost_commits and not any(
                self._is_squashed(ref, branch)
                for branch in retained_refs or self._get_default_branches()
            ):
                violations += [Violation(kinds.DROPS_COMMITS, line[:60]) for line in lost_commits]
        return violations

    def _is_squashed(self, ref: str, branch: str) -> bool:
        """Return whether `branch` or `origin/<branch>` has the content that `ref` changed."""
        for target in (branch, f"origin/{branch}") if is_resolved(branch) else ():
            if not self._git.read_line("merge-base", target, ref):
                continue
            changed_files = set(self._list_changed_files(f"{target}...{ref}", "--"))
            if changed_files and changed_files.isdisjoint(
                self._list_changed_files(target, ref, "--")
            ):
                return True
        return False

    def _check_branch_move(self, branch: str | None, *target: str) -> list[Violation]:
        """Return the violations for the commits that moving `branch` to `target` would drop."""
        if branch is None or not (is_resolved(branch) and _is_safe_operand(branch)):
            return []
        return self._check_lost_commits(
            [branch if branch == "HEAD" else f"refs/heads/{branch}"], *target
        )

    def check_reset(self) -> Iterator[Violation]:
        """Yield the violations for the changes and commits that `git reset` would discard."""
        if self._options.has_option("--hard"):
            yield from self._check_lost_changes("HEAD")
        if self._options.has_option("--hard --keep --merge") and self._operands:
            yield from self._check_branch_move(self._get_current_branch(), self._operands[0])

    def check_read_tree(self) -> list[Violation]:
        """Return the violations for overwriting all uncommitted changes."""
        return self._check_lost_changes("HEAD")

    check_checkout_index = check_read_tree

    def check_switch(self) -> Iterator[Violation]:
        """Yield the violations for a forced `git switch`, or one that resets a branch."""
        if self._options.has_option("-f --force --discard-changes"):
            yield from self._check_lost_changes("HEAD")
        yield from self._check_branch_move(
            self._options.get_value("-B -C --force-create"), *self._operands[:1] or ["HEAD"]
        )

    def check_update_ref(self) -> list[Violation]:
        """Return the violations for deleting or moving a ref with `git update-ref`."""
        ref, *target = self._operands or [""]
        if self._options.has_option("-d"):
            return (
                [Violation(kinds.DESTRUCTIVE, "it deletes HEAD")]
                if ref == "HEAD"
                else self._check_lost_commits([ref])
            )
        is_branch = ref.startswith("refs/heads/")
        return self._check_lost_commits([ref], *target[:1]) if is_branch and target else []

    def check_checkout(self) -> Iterable[Violation]:
        """Check `git checkout` as a restore if it names paths, and otherwise as a switch."""
        return self.check_restore() if get_restored_paths(self._invocation) else self.check_switch()

    def check_restore(self) -> list[Violation]:
        """Return the violations for the uncommitted changes that restoring paths would discard."""
        invocation = self._invocation
        pathspecs = list(filter(_is_safe_operand, get_restored_paths(invocation)))
        has_source = (
            self._options.has_option("-s --source -S --staged") or pathspecs != self._operands
        )
        base = ["HEAD"] if has_source else []
        is_whole_tree = any(
            argument in _WHOLE_TREE_PATHSPECS
            or invocation.resolve_path(argument) == self._checkout_root
            for argument in pathspecs
        )
        if is_whole_tree and not has_exclusion(pathspecs):
            return self._check_lost_changes(*base)
        if not pathspecs or self._has_stashed():
            return []
        resolved_paths = list(filter(is_resolved, pathspecs))
        files = self._list_changed_files(*base, "--", *resolved_paths) if resolved_paths else []
        for selection in filter(None, map(invocation.state.selections.get, pathspecs)):
            files += filter(selection.matches_file_or_parent, self._list_changed_files(*base, "--"))
        previous_changes = invocation.state.analysis.changes[: invocation.previous_change_count]
        copied_paths = {
            paths.resolve_path(change.source) for change in previous_changes if change.source
        }
        files = [file for file in files if file not in copied_paths]
        conflicted_paths = self._list_changed_files("--diff-filter=U") if files else []
        lost_paths = self._loss_check.filter_user_modified(
            self._checkout_root, [file for file in files if file not in conflicted_paths]
        )
        return self._loss_check.build_violations(
            kinds.DISCARDS_USER_WORK,
            lost_paths + self._find_user_resolutions(set(files) & {*conflicted_paths}),
        )

    check_show = check_cat_file = check_restore

    def _find_user_resolutions(self, files: set[str]) -> list[str]:
        """Return the `files` that the user has edited since git wrote them during a merge."""
        if not files:
            return []
        if not self._has_revision("AUTO_MERGE"):  # written by git 2.34 and later
            conflicted_paths = files.intersection(self._list_changed_files("--diff-filter=U"))
            resolved_paths = [
                f
                for f in sorted(conflicted_paths)
                if "<<<<<<<" not in (filesystem.read_text(f) or "")
            ]
            return self._loss_check.filter_user_modified(self._checkout_root, resolved_paths)
        edited_paths = [
            file for file in self._list_changed_files("AUTO_MERGE", "--") if file in files
        ]
        return self._loss_check.filter_user_modified(
            self._checkout_root, edited_paths, "AUTO_MERGE"
        )

    def check_merge(self) -> list[Violation]:
        """Return the violations for the conflict resolutions that `--abort` or `--skip` loses."""
        merged_paths = self._list_changed_files(
            "HEAD" if self._invocation.words[0] == "rebase" else "--cached", "--"
        )
        return self._loss_check.build_violations(
            kinds.DISCARDS_USER_WORK, self._find_user_resolutions(set(merged_paths))
        )

    check_rebase = check_cherry_pick = check_revert = check_am = check_merge

    def check_rm(self) -> list[Violation]:
        """Return the deletion violations of `git rm`.

        With `--cached` the files stay on disk, but the next commit deletes those that are in HEAD.
        """
        resolved_paths = list(filter(is_resolved, self._operands))
        tracked_paths = (
            self._read_git_lines("ls-files", "--full-name", "--", *resolved_paths)
            if resolved_paths
            else []
        )
        files = {f"{self._checkout_root}/{path}" for path in tracked_paths}
        files -= set(self._list_changed_files("--cached", "--diff-filter=A"))
        return check_file_changes(
            self._permissions, [Change("delete", f) for f in sorted(files)], self._checkout_root
        ).violations

    def check_clean(self) -> Iterator[Violation]:
        """Yield the violations for the paths that `git clean -n` lists.

        The dry run can list more paths than the operands name.
        """
        parsed_options = self._options.parsed_options
        flags = [name for name, _ in parsed_options if name in ("-d", "-x", "-X", "-f", "--force")]
        flags += [f"--exclude={argument}" for argument in self._options.get_values("-e --exclude")]
        if not all(map(is_resolved, self._operands)):
            return
        dry_run_arguments = ("clean", "-n", *filter(is_resolved, flags), "--", *self._operands)
        output = self._git.run_checked(
            "-c", "core.quotePath=false", *dry_run_arguments, env={"LC_ALL": "C"}
        )
        lines = os.fsdecode(output).splitlines()
        relative_paths = [
            name.strip('"') for name in _extract_prefixed_values("Would remove ", lines)
        ]
        deleted_paths = [
            paths.normalize_path(f"./{name}", self._git.root) for name in relative_paths
        ]
        git_files = (
            self._git.list_files([name.rstrip("/") for name in relative_paths])
            if relative_paths
            else {}
        )
        untracked_paths = [paths.normalize_path(f"./{name}", self._git.root) for name in git_files]
        is_saved = self._has_stashed(include_untracked=True) or self._has_committed(
            include_untracked=True
        )
        if is_saved or self._options.has_option("-X"):
            untracked_paths = []
        is_whole_tree = not self._operands or any(
            self._invocation.resolve_path(w) == self._checkout_root for w in self._operands
        )
        if is_whole_tree and self._git.root == self._checkout_root:
            yield from self._loss_check.build_violations(
                kinds.DISCARDS_ALL_CHANGES, untracked_paths
            )
        else:
            yield from self._loss_check.build_violations(
                kinds.DISCARDS_USER_WORK,
                self._loss_check.filter_user_modified(self._checkout_root, untracked_paths),
            )
        for path in deleted_paths:
            name = self._permissions.format_path(path)
            # The watchdog's cache is regenerated, and so is its run state if there is no task.
            is_regenerated = name.startswith(".aido/watchdog/") or (
                name == ".aido/run" and not self._permissions.records
            )
            violation = None if is_regenerated else self._permissions.check_protected_path(name)
            if violation:
                yield Violation(kinds.UNRECOVERABLE, name) if is_whole_tree else violation
            yield from self._loss_check.build_violations(
                kinds.UNRECOVERABLE, self._loss_check.find_unrecoverable_paths(path)
            )

    def check_stash(self) -> Iterator[Violation]:
        """Yield the violations for the work that `git stash drop` or `clear` would lose."""
        action, *stash_names = self._operands or [""]
        if any(
            command.operands == ["apply", *stash_names]
            for command in self._find_previous_commands("stash")
        ):
            return
        if self._has_stashed():
            changed_paths = (
                f"{self._checkout_root}/{name}" for name in Git(self._checkout_root).get_status()
            )
            yield from self._loss_check.build_violations(kinds.DISCARDS_ALL_CHANGES, changed_paths)
            return
        is_single_drop = action == "drop" and all(map(is_resolved, stash_names))
        stashes = (
            stash_names or ["0"]
            if is_single_drop
            else self._read_git_lines("stash", "list", "--format=%gd")
        )
        checkout_git = Git(self._checkout_root)
        for stash in (f"stash@{{{name}}}" if name.isdecimal() else name for name in stashes):
            if not self._has_revision(stash):
                continue
            tracked_paths = [
                path[len(self._checkout_root) + 1 :]
                for path in self._list_changed_files(f"{stash}^", stash, "--")
            ]
            ls_tree_arguments = ("ls-tree", "-r", "--full-tree", "--name-only", f"{stash}^3")
            untracked_paths = (
                self._read_git_lines(*ls_tree_arguments) if self._has_revision(f"{stash}^3") else []
            )
            for name in tracked_paths + untracked_paths:
                content = checkout_git.read_file_at(
                    f"{stash}^3" if name in untracked_paths else stash, name
                )
                authorship = self._loss_check.get_authorship(self._checkout_root)
                path = f"{self._checkout_root}/{name}"
                if content is not None and not authorship.is_disposable_version(
                    path, content, f"{stash}^"
                ):
                    yield Violation(kinds.DROPS_STASH, f"{name} in {stash}")

    def check_branch(self) -> list[Violation]:
        """Return the violations for the commits that deleting or moving a branch would drop."""
        options, branch_names = self._options, self._operands
        if options.has_option("-D") or (
            options.has_option("-d --delete") and options.has_option("-f --force")
        ):
            is_merged_only = any(
                command.has_option("--merged")
                for command in self._find_previous_commands("branch", "for-each-ref")
            )
            if not (all(map(is_resolved, branch_names)) or is_merged_only):
                branch_names = sorted(
                    self._find_listed_branches()
                    - self._get_default_branches()
                    - {self._get_current_branch()}
                )
            return self._check_lost_commits(
                [f"refs/heads/{name}" for name in branch_names if is_resolved(name)]
            )
        if options.has_option("-M -C") and branch_names:
            return self._check_branch_move(branch_names[-1], *branch_names[:-1] or ["HEAD"])
        if options.has_option("-f --force") and branch_names:
            return self._check_branch_move(branch_names[0], *branch_names[1:2] or ["HEAD"])
        return []

    def _find_listed_branches(self) -> set[str]:
        """Return the branches that a listing on the command line may output.

        If an argument contains "gone", only branches with a deleted upstream are returned.
        """
        lines = self._read_git_lines("branch", "--format=%(refname:short) %(upstream:track)")
        invocations = self._invocation.state.analysis.invocations
        is_stale_only = any("gone" in argument for other in invocations for argument in other.argv)
        return {line.split()[0] for line in lines if not is_stale_only or line.endswith("[gone]")}

    def check_worktree(self) -> Iterator[Violation]:
        """Yield the violations for the data that `git worktree remove` would lose."""
        if self._operands[:1] != ["remove"]:
            return
        lines = self._read_git_lines("worktree", "list", "--porcelain")
        worktrees = [
            paths.resolve_path(worktree)
            for worktree in _extract_prefixed_values("worktree ", lines)[1:]
        ]
        for argument in self._operands[1:]:
            path = self._invocation.resolve_path(argument)
            for worktree in worktrees:
                if (
                    path is None
                    or worktree == paths.resolve_path(path)
                    or worktree.endswith(f"/{argument}")
                ):
                    yield from self._loss_check.build_violations(
                        kinds.UNRECOVERABLE, self._loss_check.find_unrecoverable_paths(worktree)
                    )

    def check_push(self) -> Iterator[Violation]:
        """Yield the violations for a push that overwrites or deletes remote refs."""
        options, (remote, *refspecs) = self._options, self._operands or ["origin"]
        if remote.startswith(("/", ".")) and is_scratch_repository(
            self._invocation, self._invocation.resolve_path(remote)
        ):
            return
        if options.has_option("--mirror --prune"):
            yield Violation(
                kinds.DESTRUCTIVE, "this push deletes the remote's branches that are not here"
            )
        for refspec in refspecs or ["HEAD"]:
            target = refspec.lstrip("+").rpartition(":")[2].removeprefix("refs/heads/")
            target = (
                self._get_current_branch()
                if target in ("HEAD", "@") or not is_resolved(target)
                else target
            )
            is_deletion = options.has_option("-d --delete") or refspec.startswith(":")
            if options.has_option("-f --force") or refspec.startswith("+"):
                yield Violation(kinds.FORCE_PUSH, target)
            elif not (is_deletion or options.has_option("--force-with-lease")):
                continue
            elif target in self._get_default_branches() or options.has_option("--all"):
                yield Violation(kinds.REWRITES_DEFAULT_BRANCH, target)
            elif is_deletion:
                yield from self._check_remote_deletion(
                    self._invocation.state.restore_source_text(remote), target
                )

    def _check_remote_deletion(self, remote: str, ref_name: str) -> list[Violation]:
        """Return the violations for deleting the branch or tag `ref_name` from `remote`."""
        ref, tag = (
            f"refs/remotes/{remote}/{ref_name}",
            f"refs/tags/{ref_name.removeprefix('refs/tags/')}",
        )
        if self._read_git_lines("for-each-ref", ref, tag):
            return self._check_lost_commits([ref])
        if (
            f"refs/heads/{ref_name}" in self._find_deleted_refs()
        ):  # that deletion is checked separately
            return []
        return [Violation(kinds.DELETES_REMOTE_REF, ref_name)]
