"""Select the output files for the managed rules and MCP server entries.

Each CLI reads several files, and skips some when others exist; a skipped file is "shadowed".
"""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from aidokit_core.contract import SourceFile
from aidokit_core.errors import AidokitError
from aidokit_core.install.overlay_tree import OverlayTree

type SourceFilesByAdapter = Mapping[str, Sequence[SourceFile]]
"""The files that each adapter's CLI reads, in order of preference, keyed by adapter name."""


class _SelectionCost(NamedTuple):
    """The cost of a candidate set of files, compared lexicographically in field order."""

    uncovered_cli_count: int
    shadows_user_file: bool
    new_override_count: int
    unselected_shadowed_count: int
    """User files shadowed for unselected CLIs; 0 for the current paths, to keep syncs stable."""
    loaded_copy_count: int
    imported_copy_count: int
    changed_file_count: int
    created_file_count: int
    preference_rank_sum: int
    file_count: int


class PathSelector:
    """A search for the lowest-cost set of files that gives every CLI the managed text.

    `read_user_text` returns the user-written part of a file, or None. `current_paths` are the files
    that contain the managed text now.
    """

    def __init__(
        self,
        tree: OverlayTree,
        read_user_text: Callable[[str], str | None],
        current_paths: Collection[str],
    ) -> None:
        self._tree, self._current_paths = tree, set(current_paths)
        self._read_user_text = read_user_text
        self._imports_cache: dict[str, set[str]] = {}
        self._has_user_text_cache: dict[str, bool] = {}

    def select_paths(
        self,
        sources_by_adapter: SourceFilesByAdapter,
        unselected_sources: SourceFilesByAdapter,
        excluded_paths: Collection[str] | None = None,
    ) -> dict[str, str]:
        """Map each adapter in `sources_by_adapter` to the file that gives its CLI the managed text.

        `unselected_sources` are for the CLIs that the project has not selected. `_SelectionCost`
        defines the priorities. With `excluded_paths`, an adapter is omitted if it can be reached
        only through those paths or by shadowing a user file.
        """
        sources_by_adapter = {name: files for name, files in sources_by_adapter.items() if files}
        ranks: dict[str, int] = {}
        # A new override file would shadow text that the user later adds to the default file.
        override_paths: set[str] = set()
        for files in sources_by_adapter.values():
            for rank, file in enumerate(files):
                shadowing_sets = [preferred.hidden_by for preferred in files[:rank]]
                is_override = any(
                    file.path in h and not any(map(self._has_user_text, h)) for h in shadowing_sets
                )
                if is_override:
                    override_paths.add(file.path)
                if file.writable and self._tree.find_real_path(file.path):
                    ranks[file.path] = min(rank, ranks.get(file.path, rank))

        if excluded_paths is not None:
            ranks = {
                path: rank
                for path, rank in ranks.items()
                if path not in excluded_paths
                and not self._find_shadowed_files(
                    {**sources_by_adapter, **unselected_sources}, [path]
                )
            }

        def compute_cost(candidate: tuple[str, ...]) -> _SelectionCost:
            copy_counts = [
                len(self._find_loaded_copies(files, candidate))
                for files in sources_by_adapter.values()
            ]
            real_paths = set(map(self._resolve_path, candidate))
            return _SelectionCost(
                uncovered_cli_count=copy_counts.count(0),
                shadows_user_file=bool(self._find_shadowed_files(sources_by_adapter, candidate)),
                new_override_count=len(override_paths.intersection(candidate)),
                unselected_shadowed_count=(
                    0
                    if real_paths == self._current_paths
                    else len(self._find_shadowed_files(unselected_sources, candidate))
                ),
                loaded_copy_count=sum(copy_counts),
                imported_copy_count=sum(
                    len(real_paths & self._find_duplicate_loads(files, candidate))
                    for files in sources_by_adapter.values()
                ),
                changed_file_count=len(real_paths ^ self._current_paths),
                created_file_count=sum(not self._has_user_text(path) for path in candidate),
                preference_rank_sum=sum(ranks[path] for path in candidate),
                file_count=len(candidate),
            )

        best_candidate = min(
            sorted(self._enumerate_candidates(sources_by_adapter, ranks)), key=compute_cost
        )
        for name, shadowed, shadowing in self._find_shadowed_files(
            sources_by_adapter, best_candidate
        ):
            message = f"adding {shadowing} would stop {name} from reading your {shadowed}"
            hint = f"Move the content of {shadowed} into {shadowing}, or symlink them; then retry."
            raise AidokitError("CONFIG_INVALID", message, hint)
        return {
            name: next(
                iter(self._find_loaded_copies(files, best_candidate).values()), files[0].path
            )
            for name, files in sources_by_adapter.items()
            if excluded_paths is None or self._find_loaded_copies(files, best_candidate)
        }

    def find_importers(
        self, sources_by_adapter: SourceFilesByAdapter, selected_paths: Mapping[str, str]
    ) -> tuple[str, ...]:
        """Return the adapters whose CLI both loads and imports its file in `selected_paths`."""
        candidate = tuple(selected_paths.values())
        return tuple(
            name
            for name, path in selected_paths.items()
            if self._resolve_path(path)
            in self._find_duplicate_loads(sources_by_adapter[name], candidate)
        )

    def _enumerate_candidates(
        self, sources_by_adapter: SourceFilesByAdapter, paths: Collection[str]
    ) -> set[tuple[str, ...]]:
        """Return the subsets of `paths` in which each file covers a CLI or shadows a duplicate."""
        loadable_paths, shadowing_paths = {}, {}
        for name, files in sources_by_adapter.items():
            reachable_paths = self._expand_imports(files)
            loadable_paths[name] = {
                path for path in paths if self._resolve_path(path) in reachable_paths
            }
            shadowing_paths[name] = {
                path for file in files for path in file.hidden_by if path in paths
            }
        candidates: set[tuple[str, ...]] = {()}
        stack = list(candidates)
        while stack:
            candidate = stack.pop()
            copy_counts = {
                name: len(self._find_loaded_copies(files, candidate))
                for name, files in sources_by_adapter.items()
            }
            uncovered_choices = [
                loadable_paths[name] - {*candidate}
                for name in sources_by_adapter
                if not copy_counts[name]
            ]
            next_paths = min(filter(None, uncovered_choices), key=len, default=None) or {
                *shadowing_paths[name] for name in sources_by_adapter if copy_counts[name] > 1
            }
            new_candidates = {tuple(sorted({*candidate, path})) for path in next_paths} - candidates
            candidates |= new_candidates
            stack += new_candidates
        return candidates

    def _resolve_path(self, path: str) -> str:
        return self._tree.find_real_path(path) or path

    def _has_user_text(self, path: str) -> bool:
        if path not in self._has_user_text_cache:
            self._has_user_text_cache[path] = (
                self._read_user_text(self._resolve_path(path)) is not None
            )
        return self._has_user_text_cache[path]

    def _filter_loaded_files(
        self, files: Sequence[SourceFile], candidate: Sequence[str]
    ) -> list[SourceFile]:
        """Return the `files` that the CLI would load if the paths in `candidate` existed."""

        def is_present(path: str) -> bool:
            return path in candidate or self._has_user_text(path)

        return [f for f in files if is_present(f.path) and not any(map(is_present, f.hidden_by))]

    def _find_reachable_paths(
        self, files: Sequence[SourceFile], candidate: Sequence[str]
    ) -> set[str]:
        """Return the real paths of the `files` that the CLI loads, and of their imports."""
        return self._expand_imports(self._filter_loaded_files(files, candidate))

    def _expand_imports(self, files: Sequence[SourceFile]) -> set[str]:
        imports = (self._find_imports(file.path) for file in files if file.expands_imports)
        return {self._resolve_path(file.path) for file in files}.union(*imports)

    def _find_duplicate_loads(
        self, files: Sequence[SourceFile], candidate: Sequence[str]
    ) -> set[str]:
        """Return the paths that the CLI both loads and imports, which some CLIs send twice."""
        loaded_files = self._filter_loaded_files(files, candidate)
        imports = (self._find_imports(file.path) for file in loaded_files if file.expands_imports)
        return {self._resolve_path(file.path) for file in loaded_files} & set[str]().union(*imports)

    def _find_loaded_copies(
        self, files: Sequence[SourceFile], candidate: Sequence[str]
    ) -> dict[str, str]:
        """Return the paths in `candidate` that the CLI loads, keyed by real path."""
        reachable_paths = self._find_reachable_paths(files, candidate)
        return {
            self._resolve_path(path): path
            for path in candidate
            if self._resolve_path(path) in reachable_paths
        }

    def _find_shadowed_files(
        self, sources_by_adapter: SourceFilesByAdapter, candidate: Sequence[str]
    ) -> list[tuple[str, str, str]]:
        """Return (adapter, path, shadowing path) for each file that `candidate` shadows."""
        return [
            (name, file.path, shadowing_path)
            for name, files in sources_by_adapter.items()
            for file in self._filter_loaded_files(files, ())
            for shadowing_path in file.hidden_by
            if shadowing_path in candidate
            and self._resolve_path(file.path) not in self._find_reachable_paths(files, candidate)
        ]

    def _find_imports(self, path: str) -> set[str]:
        """Return the real paths that `path` imports with `@path` references, transitively."""
        if path not in self._imports_cache:
            imported_paths = self._imports_cache[path] = set()
            text = self._read_user_text(self._resolve_path(path)) or ""
            text_without_code = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
            for reference in re.findall(r"(?<![^\s\ufeff])@([\w./-]*\w)", text_without_code):
                target = posixpath.normpath(posixpath.join(posixpath.dirname(path), reference))
                if self._tree.find_real_path(target):
                    imported_paths |= {self._resolve_path(target), *self._find_imports(target)}
        return self._imports_cache[path]
