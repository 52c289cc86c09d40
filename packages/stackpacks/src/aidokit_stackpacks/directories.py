"""Find a repository's project directories, and build commands that run in them from the root."""

import re
from collections.abc import Iterable
from posixpath import dirname, splitext

from aidokit_core.contract import DetectContext, ValidationCommand

_COMMON_SOURCE_SUFFIXES = (
    ".py .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .go .rs .c .cc .cpp .cs .java .kt"
)
_ADDITIONAL_SOURCE_SUFFIXES = ".rb .php .swift .scala .groovy .fs .vb .ex .dart .zig .lua"
_SOURCE_SUFFIXES = frozenset(f"{_COMMON_SOURCE_SUFFIXES} {_ADDITIONAL_SOURCE_SUFFIXES}".split())
_TOOL_CONFIG_PATTERN = re.compile(
    r"^\.|\.(config|conf|min)\.|^(noxfile|setup|gulpfile|Gruntfile)\."
)
# A manifest in one of these belongs to the project's tooling, and is not a separate project.
_AUXILIARY_DIRECTORY_PATTERN = re.compile(
    r"(^|/)(tests?|__tests__|e2e|scripts?|tools?|hack|ci|bench(es|marks?)?|fuzz"
    r"|packaging|requirements)(/|$)"
)
# The commands get committed, and no quoting of these characters works in both sh and cmd.exe.
_UNQUOTABLE_CHARACTER_PATTERN = re.compile(r'[$`%!"\\*?\[\]{}\x00-\x1f\x7f\ud800-\udfff]')
_MAX_PROJECT_DEPTH = 3


def list_source_files(ctx: DetectContext) -> list[str]:
    """Return the names of the source files in `ctx`, excluding tool configuration files."""
    return [
        name
        for names in ctx.tree.values()
        for name in names
        if splitext(name)[1] in _SOURCE_SUFFIXES and not _TOOL_CONFIG_PATTERN.search(name)
    ]


def find_project_directories(
    ctx: DetectContext, *manifests: str, suffixes: tuple[str, ...] = ()
) -> list[str]:
    """Return the directories that contain one of `manifests`, or a file with one of `suffixes`."""
    return [
        directory
        for directory, names in ctx.tree.items()
        if directory.count("/") < _MAX_PROJECT_DEPTH
        and not _AUXILIARY_DIRECTORY_PATTERN.search(directory)
        if any(m in names for m in manifests)
        or (suffixes and any(n.endswith(suffixes) for n in names))
    ]


def filter_outermost(directories: list[str]) -> list[str]:
    """Return those of `directories` that are not inside another one."""
    directory_set = set(directories)
    return [
        directory
        for directory in directories
        if directory_set.isdisjoint(list_self_and_ancestors(directory)[1:])
    ]


def list_files_under(ctx: DetectContext, directory: str) -> list[str]:
    """Return the names of the files in `directory` and its subdirectories."""
    return [*names for path, names in ctx.tree.items() if is_within(path, directory)]


def is_within(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or is inside it. The root directory is `""`."""
    return not directory or f"{path}/".startswith(f"{directory}/")


def list_self_and_ancestors(directory: str) -> list[str]:
    """Return `directory` followed by its ancestors, ending with the root."""
    return [directory, *list_self_and_ancestors(dirname(directory))] if directory else [""]


def build_validation_commands(
    directory: str,
    commands: Iterable[str],
    extra_globs: Iterable[str] = (),
    *,
    trigger_globs: Iterable[str] = (),
) -> list[ValidationCommand]:
    """Build validation commands that run `commands` in `directory`.

    They are triggered by a change in `directory` or in `extra_globs`. If given, `trigger_globs`
    replaces `directory` as the trigger.
    """
    if not directory:
        return [
            ValidationCommand(command=command, paths=tuple(trigger_globs)) for command in commands
        ]
    if _UNQUOTABLE_CHARACTER_PATTERN.search(directory):
        return []
    target = f"./{directory}" if directory.startswith(("-", "+")) else directory
    if not re.fullmatch(r"[\w./@-]+", target):
        target = f'"{target}"'
    paths = tuple(dict.fromkeys([*(trigger_globs or [f"{directory}/**"]), *extra_globs]))
    return [ValidationCommand(command=f"cd {target} && {c}", paths=paths) for c in commands]
