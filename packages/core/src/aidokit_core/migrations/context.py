"""Define the state shared by the steps of a migration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.registry import Registry
from aidokit_watchdog.service import Git, format_truncated_list


@dataclass
class MigrationContext:
    """The state of one migration. Each step converts `tree` to the next layout in memory."""

    tree: OverlayTree
    registry: Registry
    retire_patterns: Sequence[str] = ()
    """Glob patterns of additional files that the user identifies as part of the old layout."""
    notes: list[str] = field(default_factory=list)
    unrecognized_items: list[str] = field(default_factory=list)
    """The unrecognized files and `FILE: FIELD` items that are retained."""
    finalizers: list[Callable[[], None]] = field(default_factory=list)
    """Callbacks to run after the current layout's files have been added to `tree`."""

    def is_git_ignored(self, path: str) -> bool:
        """Return whether git ignores `path`; if so, its text must not enter a committed file."""
        return bool(
            Git(str(self.tree.root)).find_ignored_paths([self.tree.find_real_path(path) or path])
        )

    def report_unrecognized(self, path: str, names: Sequence[str], explanation: str) -> None:
        """Report `names` as unrecognized fields of `path`, or as files if it ends in a slash."""
        self.unrecognized_items += [
            path + n if path.endswith("/") else f"{path}: {n}" for n in names
        ]
        if names:
            self.notes.append(
                f"{path}: not recognised: {format_truncated_list(list(names))}. {explanation}"
            )
