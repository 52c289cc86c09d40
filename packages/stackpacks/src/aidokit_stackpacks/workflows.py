"""Extract the literal commands that GitHub Actions and GitLab CI run to check a change."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from posixpath import join, normpath

from aidokit_core.contract import DetectContext
from aidokit_stackpacks.manifest_fields import get_list, get_strings, get_table, get_value

type _Script = tuple[str, str]
"""A script's initial working directory and its text."""

_MAX_FILES = 50
_MAX_ITEMS = 200
_MAX_COMMANDS = 2_000
_RELEASE_JOB_PATTERN = re.compile(
    r"deploy|publish|release|nightly|autofix|pages|schedule|tags/|_TAG\b", re.I
)
_SAFE_VARIABLE_PATTERN = re.compile(r"CI|TERM|\w*COLORS?")
# The commands get committed and run, so only words that are literal in every shell are accepted.
_LITERAL_COMMAND_PATTERN = re.compile(
    r'[\w./][\w./-]*(?: (?:[\w./:=@+,-]|"[\w ./:=@+,-]*")+)*', re.ASCII
)
# After one of these, later lines may depend on shell state or may not run at all.
_SHELL_STATE_CHANGE_PATTERN = re.compile(
    r"(?:if|for|while|until|case|cd|pushd|export|set \+e)\b|.*(?:<<|\{$)"
)


def find_ci_commands(ctx: DetectContext, directory: str) -> list[str]:
    """Return the commands that CI runs in `directory`, deduplicated and in file order."""
    return list(_index_commands_by_directory(id(ctx), ctx).get(directory, ()))


@lru_cache(maxsize=1)
def _index_commands_by_directory(context_id: int, ctx: DetectContext) -> dict[str, dict[str, None]]:
    """Return the CI commands of `ctx`, grouped by working directory.

    `context_id` is part of the cache key because two contexts for the same directory compare equal,
    even after a file changes.
    """
    commands_by_directory: dict[str, dict[str, None]] = {}
    scripts = (*read_scripts(ctx) for read_scripts in (_read_github_scripts, _read_gitlab_scripts))
    commands = (*_extract_commands(*script) for script in scripts)
    for directory, command in islice(commands, _MAX_COMMANDS):
        commands_by_directory.setdefault("" if directory == "." else directory, {})[command] = None
    return commands_by_directory


def _extract_commands(directory: str, script: str) -> Iterator[tuple[str, str]]:
    """Yield each literal command of `script` with its working directory, initially `directory`."""
    for line in script[:20_000].replace("\\\n", " ").splitlines():
        parts = [" ".join(part.split()) for part in line.partition(" #")[0].split("&&")]
        for command in parts:
            if cd_match := re.fullmatch(r"""cd (["']?)([\w./@ -]+)\1""", command):
                directory = join(directory, cd_match[2])
            elif _SHELL_STATE_CHANGE_PATTERN.match(command):
                return
            elif (
                len(command) < 300
                and _LITERAL_COMMAND_PATTERN.fullmatch(command)
                and "||" not in line
            ):
                yield normpath(directory), command


def _read_github_scripts(ctx: DetectContext) -> Iterator[_Script]:
    for name in ctx.list_files(".github/workflows")[:_MAX_FILES]:
        if name.endswith((".yml", ".yaml")) and not _RELEASE_JOB_PATTERN.search(name):
            workflow = ctx.read_manifest(f".github/workflows/{name}")
            jobs = get_table(workflow, "jobs") if _has_change_trigger(workflow) else {}
            for job_name, job in islice(jobs.items(), _MAX_ITEMS):
                if not (_RELEASE_JOB_PATTERN.search(job_name) or get_value(job, "environment")):
                    yield from _extract_github_job_scripts(workflow, job)


def _has_change_trigger(workflow: object) -> bool:
    # YAML reads the key `on` as a boolean.
    events = get_table(workflow).get("True") or get_value(workflow, "on")
    names = {*get_strings(events), *get_table(events)}
    push = get_table(events, "push")
    if "tags" in push and "branches" not in push:
        names.remove("push")
    return bool(names & {"push", "pull_request", "merge_group", "workflow_call"})


def _extract_github_job_scripts(workflow: object, job: object) -> Iterator[_Script]:
    env_values = [*get_table(workflow, "env").values(), *get_table(job, "env").values()]
    if any("secrets." in text for text in get_strings(env_values)) or not _is_required(job):
        return
    key_path = ("defaults", "run", "working-directory")
    default_directories = get_strings(job, *key_path) or get_strings(workflow, *key_path) or [""]
    for step in get_list(job, "steps")[:_MAX_ITEMS]:
        # A step's `env` may contain a secret, or change what the command does.
        if _is_required(step) and all(
            map(_SAFE_VARIABLE_PATTERN.fullmatch, get_table(step, "env"))
        ):
            directory = (get_strings(step, "working-directory") or default_directories)[0]
            directory = re.sub(r"^\$\{\{ *github\.workspace *\}\}", ".", directory)
            yield from ((directory, script) for script in get_strings(step, "run")[:1])


def _is_required(job_or_step: object) -> bool:
    condition = "".join(get_strings(job_or_step, "if"))
    is_skipped = get_value(job_or_step, "if") is False or _RELEASE_JOB_PATTERN.search(condition)
    return not is_skipped and get_value(job_or_step, "continue-on-error") is not True


def _read_gitlab_scripts(ctx: DetectContext) -> Iterator[_Script]:
    entries = get_table(ctx.read_manifest(".gitlab-ci.yml"))
    includes = [entries.get("include"), *get_list(entries, "include")[:_MAX_FILES]]
    for entry in includes:
        for path in (get_strings(entry, "local") or get_strings(entry))[:1]:
            if path.endswith((".yml", ".yaml")) and ".." not in path:
                entries = get_table(ctx.read_manifest(path.lstrip("/"))) | entries
    for name in islice(entries, _MAX_ITEMS):
        job = _resolve_extends(entries, name)
        job_labels = " ".join([name, *get_strings(job, "stage"), *get_strings(job, "only")])
        is_optional = job.get("allow_failure") is True or job.get("when") in ("manual", "never")
        privileged_keys = job.keys() & {"environment", "release", "secrets", "id_tokens"}
        if not (
            name.startswith(".")
            or is_optional
            or privileged_keys
            or _RELEASE_JOB_PATTERN.search(job_labels)
        ):
            # The lines of a job share one shell, so a `cd` in `before_script` persists.
            before_script = job.get("before_script", get_value(entries, "default", "before_script"))
            before_script = entries.get("before_script") if before_script is None else before_script
            cd_commands = [
                line for line in _flatten_script_lines(before_script) if line.startswith("cd ")
            ]
            yield "", "\n".join([*cd_commands, *_flatten_script_lines(job.get("script"))])


def _resolve_extends(entries: dict[str, object], name: str) -> dict[str, object]:
    names = [name]
    job: dict[str, object] = {}
    for job_name in islice(names, 12):
        job = get_table(entries, job_name) | job
        names += reversed(get_strings(entries, job_name, "extends"))
    return job


def _flatten_script_lines(script: object) -> list[str]:
    """Return the lines of `script`, flattening the nested lists that YAML anchors produce."""
    parts = (get_list(script) or [script])[:_MAX_ITEMS]
    lines = (line[:20_000] for part in parts for line in get_strings(part))
    return list(islice(lines, _MAX_ITEMS))
