"""Classify commands as tests or checks, and extract the failed tests from their output."""

from __future__ import annotations

_TEST_PROGRAMS = """pytest py.test unittest nose2 jest vitest mocha ava tap karma tox nox gotestsum
    ginkgo rspec ctest phpunit pest bats"""
CHECK_PROGRAMS = """ruff mypy pyright basedpyright ty flake8 pylint eslint oxlint biome tsc tsgo
    vue-tsc svelte-check golangci-lint staticcheck pre-commit rubocop standardrb phpstan
    shellcheck"""
_TASK_RUNNERS = """npm pnpm yarn bun deno go cargo just task hatch pdm poe rye mise pixi dotnet mix
    bundle composer playwright cypress rails manage.py django-admin ng react-scripts next vite swift
    dart flutter zig bazel"""
_MULTI_TASK_RUNNERS = (
    "make mvn mvnw gradle gradlew rake sbt nx turbo lerna"  # take several tasks at once
)
_JVM_TEST_GOALS = ("verify", "package", "install", "check", "build")
_CHECK_TASK_PREFIXES = (
    "lint",
    "check",
    "typecheck",
    "type-check",
    "build",
    "vet",
    "clippy",
    "compile",
)
INFORMATIONAL_OPTIONS = {
    "--version",
    "--help",
    "-h",
    "--collect-only",
    "--co",
    "--list",
    "--listTests",
}
SKIP_TEST_OPTIONS = {"-DskipTests", "-DskipTests=true", "-Dmaven.test.skip=true", "--no-run"}
_OPTIONS_WITH_VALUES = (
    "-C --prefix --filter --dir --cwd -F --workspace workspace -x --exclude-task -pl -f"
)
_LAUNCHER_SUBCOMMANDS = (
    "run",
    "run-script",
    "exec",
    "x",
    "dlx",
    "task",
    "workspace",
    "workspaces",
    "foreach",
)
MAX_OUTPUT_LENGTH = 500_000
MAX_FAILURES = 50


def is_test_command(argv: list[str]) -> bool:
    """Return whether `argv` runs tests."""
    if INFORMATIONAL_OPTIONS.intersection(argv) or SKIP_TEST_OPTIONS.intersection(argv):
        return False
    program, tasks = parse_program_and_tasks(argv)
    if program.startswith(("mvn", "gradle")) and any(task in _JVM_TEST_GOALS for task in tasks):
        return "-x test" not in " ".join(argv)
    return (
        program in _TEST_PROGRAMS.split()
        or (program in ("node", "tsx") and "--test" in argv)
        or (program == "cypress" and "run" in argv)
        or "manage.py test" in " ".join(argv[:3])
        or any(map(_is_test_task, tasks))
    )


def is_check_command(argv: list[str]) -> bool:
    """Return whether `argv` runs tests, a linter, a type checker or a build."""
    if INFORMATIONAL_OPTIONS.intersection(argv):
        return False
    program, tasks = parse_program_and_tasks(argv)
    return (
        is_test_command(argv)
        or program in CHECK_PROGRAMS.split()
        or "--verify-no-changes" in argv
        or (program.startswith("mvn") and any(task in _JVM_TEST_GOALS for task in tasks))
        or any(part.startswith(_CHECK_TASK_PREFIXES) for task in tasks for part in task.split(":"))
    )


def is_task_finish(argv: list[str]) -> bool:
    """Return whether `argv` runs `task finish` with its validation."""
    is_aidokit = any("aido" in argument for argument in argv[:-2])
    is_real_run = {"--dry-run", "--help"}.isdisjoint(argv)
    return is_aidokit and is_real_run and ("task", "finish") in zip(argv, argv[1:])


def has_fail_fast_option(argv: list[str]) -> bool:
    """Return whether `argv` has a fail-fast option, which some runners' output does not reveal."""
    flags = {"--bail", "--fail-fast", "-failfast", "--failfast"}
    flags.update({"mocha": ["-b"], "jest": ["-b"], "unittest": ["-f"]}.get(argv[0], []))
    return any(argument.partition("=")[0] in flags for argument in argv)


def is_known_failure(test: str, known_failures: list[str]) -> bool:
    """Return whether `known_failures` names `test` in full, by its last part, or by its file."""
    separators = ("::", ".", " ", "/", "[")
    return any(
        test == name
        or test.startswith(tuple(name + separator for separator in separators))
        or test.endswith(tuple(separator + name for separator in separators))
        for name in known_failures
    )


def _is_test_task(task: str) -> bool:
    parts = task.replace("-", ":").replace("_", ":").split(":")
    return (
        task in ("t", "nextest", "spec", "e2e")
        or any(part in ("test", "tests") for part in (parts[0], parts[-1]))
        or task.endswith("Test")
    )


def parse_program_and_tasks(argv: list[str]) -> tuple[str, list[str]]:
    """Return the program that `argv` runs, skipping launchers, and the tasks passed to it."""
    program = argv[0].rpartition("/")[2].removesuffix(".bat").removesuffix(".cmd")
    if program == "rake" and not argv[1:]:
        return program, ["test"]
    if program not in _TASK_RUNNERS.split() + _MULTI_TASK_RUNNERS.split():
        return program, []
    options_with_values = _OPTIONS_WITH_VALUES.split() + (["-w"] if program == "npm" else [])
    task_indexes = [
        index
        for index, argument in enumerate(argv[1:], 1)
        if argument not in _LAUNCHER_SUBCOMMANDS
        and argument[:1] not in "-+"
        and argv[index - 1] not in options_with_values
    ]
    if program in _MULTI_TASK_RUNNERS.split():
        targets = [
            argument.partition("=")[2] for argument in argv if argument.startswith("--target")
        ]
        return program, ",".join([*targets, *(argv[index] for index in task_indexes)]).split(",")
    if not task_indexes:
        return program, []
    task = argv[task_indexes[0]]
    if len(task.split()) != 1:  # inline code, as in `bun -e`
        return program, []
    if task in f"{_TEST_PROGRAMS} {CHECK_PROGRAMS} {_MULTI_TASK_RUNNERS} playwright rails".split():
        return parse_program_and_tasks(argv[task_indexes[0] : task_indexes[0] + 50])
    return program, [task]


def extract_failures(output: str, max_count: int | None = MAX_FAILURES) -> dict[str, str]:
    """Return the message of each failed test in `output`, for at most `max_count` tests."""
    markers = ("FAIL", "ERROR", "\u25cf", "\u2716", "\u2717", "___", "(fail)", " failing", "not ok")
    if not any(marker in output for marker in (*markers, "Failed ")):
        return {}
    from aidokit_watchdog.evidence.test_output.failures import parse_failures, split_output_lines

    half_length = MAX_OUTPUT_LENGTH // 2
    text = (
        output
        if len(output) <= MAX_OUTPUT_LENGTH
        else f"{output[:half_length]}\n{output[-half_length:]}"
    )
    failures = parse_failures(split_output_lines(text))
    return {
        test: strip_volatile_text(message)[:200]
        for test, message in list(failures.items())[:max_count]
    }


def has_passed(output: str) -> bool:
    """Return whether `output`, or its tail, shows a complete test run without failures."""
    from aidokit_watchdog.evidence.test_output import summary
    from aidokit_watchdog.evidence.test_output.failures import split_output_lines

    return summary.reports_all_passed(
        split_output_lines(output[-MAX_OUTPUT_LENGTH:])
    ) and not extract_failures(output)


def strip_volatile_text(text: str) -> str:
    """Remove from `text` the durations, addresses and line numbers that vary between runs."""
    import re

    volatile_pattern = (
        r"0x[0-9a-f]+|\b\d+(?:\.\d+)? ?(?:ms|s|sec|seconds)\b|\d\d:\d\d:\d\d(?:[.,_]\d+)?Z?"
        r"|(?<=\w):\d+(?::\d+)?|\bline \d+|pytest-\d+|\btmp\w{6,}|\(\d{3,}\)"
    )
    return " ".join(re.sub(volatile_pattern, "", text).split())
