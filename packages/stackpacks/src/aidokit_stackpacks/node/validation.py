"""Select the validation commands for a Node.js package or workspace."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from posixpath import join

from aidokit_core.contract import ValidationCommand
from aidokit_stackpacks.checks import (
    CheckKind,
    CheckSelector,
    Task,
    ToolPatterns,
    expand_task,
    is_check_name,
    normalize_task_name,
)
from aidokit_stackpacks.ci import find_ci_tasks
from aidokit_stackpacks.directories import build_validation_commands, find_project_directories
from aidokit_stackpacks.node.package import MANAGERS_BY_LOCK_FILE, Package
from aidokit_stackpacks.pack import find_existing_names
from aidokit_stackpacks.script_analysis import (
    INSTALL_PLACEHOLDER,
    build_tool_pattern,
    find_run_once_flag,
    split_commands,
)
from aidokit_stackpacks.task_runners import expand_shell_scripts, find_runner_tasks

_TOOL_PATTERNS: ToolPatterns = frozendict(
    {
        "format": build_tool_pattern("prettier|dprint|oxfmt|biome (?:format|check|ci)"),
        "lint": build_tool_pattern(
            "eslint|oxlint|xo|standard|tslint|biome (?:lint|check|ci)|(?:next|ng) lint"
        ),
        "types": build_tool_pattern("tsc|tsgo|vue-tsc|svelte-check|astro check"),
        "test": build_tool_pattern("vitest|jest|mocha|ava|tap|tape|uvu|jasmine|bun test")
        + r"|node .*--test\b",
    }
)
# A script with one of these names is that kind of check, whichever program it runs.
_KIND_BY_NAME: frozendict[str, CheckKind] = frozendict(
    {
        **dict.fromkeys(["test", "testunit"], "test"),
        **dict.fromkeys(["typecheck", "checktypes", "typescheck"], "types"),
        **dict.fromkeys(["formatcheck", "checkformat", "fmtcheck"], "format"),
        "lint": "lint",
        "build": "build",
    }
)
_SCRIPT_RUNNER_PATTERN = re.compile(
    r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all2?|concurrently|turbo|lerna|nx|nr|node --run)\b"
)
_WORKSPACE_COMMAND_PATTERN = re.compile(
    r"\b(?:turbo|lerna|nx|workspaces?)\b|\s(?:-r|-F|-w|-ws|--recursive|--filter)\b"
)
_DIRECTORY_CHANGE_PATTERN = re.compile(
    r"(?:\bcd|--prefix|--cwd|--dir|-C)[ =][\"']?(?:\./)?([\w@][\w@/-]*)"
)
_PNPM_SELECTOR_PATTERN = re.compile(r"""\s["']?/(\S+)/["']?(?!\S)""")
_PLACEHOLDER_SCRIPT_PATTERN = re.compile(r"exit \d+|true|false|:")
_EXEC_PREFIXES = frozendict(npm="npx --no --", pnpm="pnpm exec", yarn="yarn run", bun="bun run")


def build_project_commands(project: Package) -> list[ValidationCommand]:
    """Build the checks of `project`, then its members' checks for each kind that it lacks."""
    checks = CheckSelector(_TOOL_PATTERNS)
    _add_task_candidates(project, checks)
    package_directories = find_project_directories(project.ctx, "package.json")
    shared_files = [
        "package.json",
        *find_existing_names(project.ctx, project.directory, " ".join(MANAGERS_BY_LOCK_FILE)),
    ]
    member_commands, root_kinds = [], set(checks.covered_kinds)
    for member in project.workspace_members:
        if member.directory in package_directories:
            member_checks = CheckSelector(_TOOL_PATTERNS, root_kinds)
            _add_task_candidates(member, member_checks)
            extra_globs = [
                join(project.directory, name) for name in shared_files
            ] + _find_dependency_globs(project, member)
            member_commands += build_validation_commands(
                member.directory, member_checks.commands, extra_globs
            )
            checks.covered_kinds |= member_checks.covered_kinds
    _add_tool_candidates(project, checks)
    root_commands = []
    for command in checks.commands:
        delegation_globs = _find_delegation_globs(project, command)
        trigger_globs = (
            [*delegation_globs, *(join(project.directory, name) for name in shared_files)]
            if delegation_globs
            else []
        )
        root_commands += build_validation_commands(
            project.directory, [command], trigger_globs=trigger_globs
        )
    return root_commands + member_commands


def _find_delegation_globs(project: Package, command: str) -> list[str]:
    """Return the globs of the packages to which the script of `command` delegates.

    The list is empty if the script runs any step in `project` itself.
    """
    ctx, globs = project.ctx, list[str]()
    run_match = re.fullmatch(r"\w+ run (\S+)", command)
    script_names = [f"{hook}{run_match[1]}" for hook in ("pre", "", "post")] if run_match else []
    script = "\n".join(project.scripts.get(name, "") for name in script_names)
    # The command after a `cd` runs in that directory.
    for step in split_commands(re.sub(r"(\bcd \S+) *&&[^&;|\n]*", r"\1", script)):
        words = {word.removeprefix("./") for word in re.findall(r"[\w@./-]+", step)}
        targets = [
            Package(ctx, join(project.directory, path))
            for path in _DIRECTORY_CHANGE_PATTERN.findall(step)
        ]
        targets = [target for target in targets if target.manifest]
        if _SCRIPT_RUNNER_PATTERN.match(step) and _WORKSPACE_COMMAND_PATTERN.search(step):
            named_members = [
                m
                for m in project.workspace_members
                if words & {m.directory, str(m.manifest.get("name"))}
            ]
            is_literal_filter = not re.search(r"[!*^]|\.\.\.|--(?:exclude|ignore)", step)
            targets += (
                named_members
                if named_members and is_literal_filter
                else _get_members_if_polyglot(project)
            )
        if not targets:
            return []
        globs += (*_find_dependency_globs(project, target) for target in targets)
    return list(dict.fromkeys(globs))


def _get_members_if_polyglot(project: Package) -> list[Package]:
    """Return the workspace members of `project` if the repository also has another stack.

    If Node.js is the only stack the list is empty, because any file may affect the members.
    """
    manifests = ("pyproject.toml", "go.mod", "Cargo.toml", "pom.xml", "build.gradle", "Gemfile")
    other_projects = find_project_directories(
        project.ctx, *manifests, suffixes=(".csproj", ".gradle.kts")
    )
    return project.workspace_members if other_projects else []


def _find_dependency_globs(project: Package, member: Package) -> list[str]:
    """Return the globs of `member` and of the workspace members that it transitively depends on."""
    members_by_name = {
        str(other.manifest.get("name")): other for other in project.workspace_members
    }
    visited = {member.directory: member}
    pending = [member]
    while pending:
        for name in pending.pop().dependencies & members_by_name.keys():
            if members_by_name[name].directory not in visited:
                visited[members_by_name[name].directory] = members_by_name[name]
                pending.append(members_by_name[name])
    return [f"{directory}/**" for directory in sorted(visited)]


def _add_task_candidates(package: Package, checks: CheckSelector) -> None:
    scripts = list(_find_script_tasks(package))
    recipes = find_runner_tasks(package.ctx, package.directory)
    build_command = partial(_build_local_command, package)
    checks.add_ci_candidates(
        find_ci_tasks(
            package.ctx, package.directory, _TOOL_PATTERNS, [*scripts, *recipes], build_command
        )
    )
    checks.add_task_candidates(scripts)
    checks.add_task_candidates(recipes)


def _build_local_command(package: Package, launcher: str, command: str) -> str | None:
    """Return the local form of the CI `command`, or None if `package` does not install its tool.

    CI's `npx` may download a tool, which a local check must not do.
    """
    tool = command.split()[0]
    if tool in ("node", "bun"):
        return command
    package_name = {"tsc": "typescript", "biome": "@biomejs/biome"}.get(tool, tool)
    is_installed = package_name in package.dependencies and tool not in package.scripts
    # Without --noEmit, tsc writes output files.
    if is_installed and not (tool.endswith("tsc") and "--noEmit" not in command):
        return f"{_EXEC_PREFIXES[package.package_manager]} {command}"
    return None


def _add_tool_candidates(package: Package, checks: CheckSelector) -> None:
    """Add to `checks` the tools that `package` installs and configures but no check script runs."""
    names = package.ctx.tree.get(package.directory, ())
    exec_prefix = _EXEC_PREFIXES[package.package_manager]
    if "eslint" in package.dependencies and any(n.startswith("eslint.config.") for n in names):
        checks.add_candidate("lint", f"{exec_prefix} eslint .")
    if "@biomejs/biome" in package.dependencies and {"biome.json", "biome.jsonc"} & set(names):
        checks.add_candidate("lint", f"{exec_prefix} biome lint .")
    tsconfig = package.ctx.read_file(join(package.directory, "tsconfig.json"))
    # `tsc --noEmit` does not follow project references, and cannot parse component files.
    is_standalone = tsconfig and '"references"' not in tsconfig and not package.workspace_members
    installed_tools = {"typescript", "vue", "svelte", "astro"} & package.dependencies
    if is_standalone and package.is_typescript and installed_tools == {"typescript"}:
        checks.add_candidate("types", f"{exec_prefix} tsc --noEmit")


def _find_script_tasks(package: Package) -> Iterator[Task]:
    for name, script in package.scripts.items():
        if not is_check_name(name) or (name == "build" and not _is_build_output_ignored(package)):
            continue
        steps = [
            step
            for step in _expand_script(package, name)
            if not _PLACEHOLDER_SCRIPT_PATTERN.fullmatch(step)
        ]
        command = f"{package.package_manager} run {name}"
        # Extra arguments reach only the script's last command.
        last_command = "".join(split_commands(script)[-1:])
        if (flag := find_run_once_flag(last_command)) and not _SCRIPT_RUNNER_PATTERN.match(
            last_command
        ):
            command += f" -- {flag}" if package.package_manager == "npm" else f" {flag}"
            steps = [f"{step} {flag}" if step == last_command else step for step in steps]
        if set(steps) - {INSTALL_PLACEHOLDER}:
            yield Task(name, command, tuple(steps), _KIND_BY_NAME.get(normalize_task_name(name)))


def _is_build_output_ignored(package: Package) -> bool:
    """Return whether `package` is TypeScript and git ignores its build output.

    Only then does the build qualify as a check.
    """
    output_names = ("dist", "build", ".next", "out", "lib", "distribution")
    gitignore_lines = (package.ctx.read_file(join(package.directory, ".gitignore")) or "").split()
    gitignore_names = {line.strip("/*") for line in gitignore_lines}
    paths = {name: join(package.directory, name) for name in output_names}
    ignored_outputs = {
        name
        for name in output_names
        if name in gitignore_names or package.ctx.is_ignored(paths[name])
    }
    has_tracked_output = "dist" not in ignored_outputs and package.ctx.file_exists(paths["dist"])
    return package.is_typescript and bool(ignored_outputs) and not has_tracked_output


def _convert_regex_to_glob(pattern: str) -> str:
    literal = re.match(r"\^([\w:-]*)(?![?*{])", pattern)
    return f"{literal[1]}*" if literal and not re.search(r"\|[^)]*$", pattern) else "*"


def _expand_script(root_package: Package, name: str) -> tuple[str, ...]:
    """Return every command that the script `name` of `root_package` runs.

    This includes its pre and post hooks and the scripts that it calls, in any package.
    """

    def find_called_scripts(package: Package, step: str) -> list[str]:
        words = re.findall(r"[\w:*.-]+", re.sub(r"\b(?:npm|pnpm|yarn|bun):", "npm ", step))
        globs = [word for word in words if word[0].isalpha()]
        # pnpm takes a regular expression. Reading it as a glob may match more, never less.
        globs += (
            _convert_regex_to_glob(pattern) for pattern in _PNPM_SELECTOR_PATTERN.findall(step)
        )
        return [s for s in package.scripts if any(fnmatchcase(s, glob) for glob in globs)]

    def expand_in_package(package: Package, script: str) -> list[str]:
        def get_body(script_name: str) -> str:
            hooks = (f"pre{script_name}", script_name, f"post{script_name}")
            return "\n".join(package.scripts.get(hook, "") for hook in hooks)

        def find_callees(step: str) -> list[str]:
            is_local_call = _SCRIPT_RUNNER_PATTERN.search(
                step
            ) and not _WORKSPACE_COMMAND_PATTERN.search(step)
            return find_called_scripts(package, step) if is_local_call else []

        return expand_task(script, get_body, find_callees)

    steps = expand_in_package(root_package, name)
    target_packages = [
        Package(root_package.ctx, join(root_package.directory, path))
        for path in _DIRECTORY_CHANGE_PATTERN.findall(" ".join(steps))
    ]
    for step in filter(_SCRIPT_RUNNER_PATTERN.search, tuple(steps)):
        for target in target_packages + (
            root_package.workspace_members if _WORKSPACE_COMMAND_PATTERN.search(step) else []
        ):
            steps += (
                *expand_in_package(target, script_name)
                for script_name in find_called_scripts(target, step)
            )
    # `npm run vitest` only invokes a script, whose commands are already in `steps`.
    # `bun test` is Bun's built-in runner, even if a `test` script exists.
    invocation_pattern = re.compile(r"(?!bun test$)(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)")
    steps = [
        step
        for step in dict.fromkeys(steps)
        if not ((call := invocation_pattern.fullmatch(step)) and call[1] in root_package.scripts)
    ]
    return expand_shell_scripts(root_package.ctx, root_package.directory, steps)
