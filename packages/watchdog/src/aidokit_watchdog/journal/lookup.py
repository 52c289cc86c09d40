"""Look up the journal of a project through its pointer, allocating one if necessary."""

from __future__ import annotations

import os

from aidokit_watchdog.journal import location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.system.git import Git


def get_journal_directory(git: Git, *, create: bool = False) -> str:
    """Return the journal's directory. Only with `create` may this write anything.

    Without `create`, the result does not exist if the project has no journal.
    """
    fallback_directory = location.get_fallback_directory(git)
    if git.checkout_root is None or (
        os.path.isdir(fallback_directory) and not location.is_symlinked(fallback_directory)
    ):
        return fallback_directory
    directory = location.read_pointer(fallback_directory + location.POINTER_SUFFIX)
    owner = location.read_owner(directory, git)
    if owner and owner.root == git.root and (owner.root_commit or not (create and git.get_head())):
        return directory
    from aidokit_watchdog.journal import allocation

    return (allocation.allocate_journal if create else allocation.find_journal)(git, directory)
