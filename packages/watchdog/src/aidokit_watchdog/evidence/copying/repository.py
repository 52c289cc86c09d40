"""Give a copied checkout a git directory of its own, which borrows the original's objects."""

from __future__ import annotations

import glob
import os
import shutil

from aidokit_watchdog.system import filesystem
from aidokit_watchdog.system.git import Git

_INHERITED_CONFIG_PATTERN = (
    r"^(user\..*|remote\..*\.url|extensions\.objectformat|core\.(autocrlf|eol|excludesfile"
    r"|filemode|ignorecase|longpaths|precomposeunicode|sparsecheckout|symlinks))$"
)
_GIT_CONFIG = """[core]
repositoryformatversion = 1
bare = false
fsmonitor = false
[gc]
auto = 0
"""


def create_git_directory(source_root: str, destination_root: str) -> None:
    """Create `.git` in `destination_root`, with the refs, HEAD and index of `source_root`."""
    git, destination = Git(source_root), f"{destination_root}/.git"
    git_directory, common_directory = git.get_git_directory(), git.get_common_directory()
    for directory in ("refs", "info"):
        os.makedirs(f"{destination}/{directory}")
    branch = git.get_branch()
    head = git.get_head() if branch == "HEAD" else f"ref: refs/heads/{branch}"
    ref_patterns = ("refs/heads", "refs/remotes", "refs/tags")
    refs = git.run_checked("for-each-ref", "--format=%(objectname) %(refname)", *ref_patterns)
    for name, content in (
        ("HEAD", os.fsencode(f"{head}\n")),
        ("packed-refs", refs),
        ("config", os.fsencode(_build_config(git))),
        ("objects/info/alternates", os.fsencode(f"{common_directory}/objects\n")),
    ):
        filesystem.write_atomically(f"{destination}/{name}", content)
    shared_indexes = glob.glob(f"{glob.escape(str(git_directory))}/sharedindex.*")
    for source_directory, names in (
        (git_directory, ("index", "info/sparse-checkout", *map(os.path.basename, shared_indexes))),
        (common_directory, ("shallow", "info/exclude", "info/attributes")),
    ):
        for name in names:
            if os.path.isfile(f"{source_directory}/{name}"):
                shutil.copyfile(f"{source_directory}/{name}", f"{destination}/{name}")


def detach_head(copy_root: str, commit: str) -> None:
    """Set HEAD and the index of the copied checkout at `copy_root` to `commit`."""
    filesystem.write_atomically(f"{copy_root}/.git/HEAD", f"{commit}\n")
    # In a pre-commit hook, the inherited variable names the original's index.
    env = {"GIT_INDEX_FILE": f"{copy_root}/.git/index"}
    Git(copy_root).run_checked("read-tree", commit, env=env)


def _build_config(git: Git) -> str:
    """Return a git configuration without the hooks, filters and work tree path of `git`."""
    output = git.try_run("config", "-z", "--get-regexp", _INHERITED_CONFIG_PATTERN) or b""
    lines = [_GIT_CONFIG]
    for record in os.fsdecode(output).split("\0")[:-1]:
        key, separator, value = record.partition("\n")
        section, _, name = key.rpartition(".")
        section, _, subsection = section.partition(".")
        lines.append(f"[{section} {_quote(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"{name} = {_quote(value)}" if separator else name)
    return "\n".join(lines) + "\n"


def _quote(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
