"""Initialize Beads in a checkout without changing the user's commits, index, hooks or files."""

import re
import shutil
from pathlib import Path

from aidokit_core.errors import AidokitError
from aidokit_watchdog.service import Git, beads, filesystem

# Without --stealth bd commits, including any staged changes. The --skip flags keep it from
# editing git hooks and the agents' rules files.
INIT_ARGUMENTS = ("init", "--quiet", "--stealth", "--skip-agents", "--skip-hooks")
SQLITE_MESSAGE = "it holds an SQLite database, which bd 0.62 and later do not open"
SQLITE_HINT = (
    "Export it with the bd that created it, move it aside, and run `aidokit init --beads`."
)


def is_sqlite(root: Path) -> bool:
    """Return whether `.beads/` in `root` has an SQLite database and no Dolt database."""
    beads_directory = root / ".beads"
    return (beads_directory / "beads.db").is_file() and not any(beads_directory.glob("*dolt"))


def needs_init(root: Path, *, dry_run: bool) -> bool:
    """Return whether `bd init` must run in `root`. Raise if Beads cannot be used there."""
    beads.find_executable()
    if Git(str(root)).checkout_root is None:
        raise AidokitError("PREREQ_MISSING", "Beads needs a git repository", "Run `git init`.")
    has_directory = (root / ".beads").exists()
    if dry_run:  # even a query may start a database server
        return not has_directory
    try:
        beads.list_ready_issues(str(root))
    except AidokitError as error:
        if is_sqlite(root):
            raise AidokitError(error.code, SQLITE_MESSAGE, SQLITE_HINT, path=".beads") from None
        if has_directory:
            raise
        return True
    return False


def initialize_beads(root: Path) -> None:
    """Run `bd init` in `root`, and revert its changes if it fails."""
    git_directory = Path(Git(str(root)).get_common_directory() or root / ".git")
    ignore_file, beads_directory = root / ".gitignore", root / ".beads"
    affected_files = (ignore_file, git_directory / "info/exclude", git_directory / "config")
    original_contents = {file: filesystem.read_bytes(str(file)) for file in affected_files}
    has_existing_directory = beads_directory.exists()
    prefix = "-".join(re.findall(r"[a-z][a-z0-9]*", root.name.lower()))[:20].strip("-") or "task"
    try:
        beads.run_bd(str(root), *INIT_ARGUMENTS, f"--prefix={prefix}")
        beads.list_ready_issues(str(root))
    except BaseException:
        if not has_existing_directory:
            shutil.rmtree(beads_directory, ignore_errors=True)
        for file in affected_files:
            _restore_file(file, original_contents[file])
        raise
    # bd adds `*.db`, which would ignore user files. Stealth mode already excludes .beads/.
    _restore_file(ignore_file, original_contents[ignore_file])


def _restore_file(file: Path, content: bytes | None) -> None:
    if filesystem.read_bytes(str(file)) == content:
        return
    if content is None:
        file.unlink()
    else:
        file.write_bytes(content)
