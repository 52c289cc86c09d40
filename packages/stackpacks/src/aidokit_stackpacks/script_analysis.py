"""Analyze a script's text to find the commands that it runs and their side effects."""

import re

_SEPARATOR_PATTERN = re.compile(r"&&|\|\||[;|\n]|\s&\s")


def build_tool_pattern(names: str) -> str:
    """Build a regex for any of the `|`-separated programs in `names`, as a word or path suffix."""
    return rf"(?<![\w.:@-])(?:{names})(?:\.[cm]?js|\.exe)?(?![\w./:-])"


def _build_flag_pattern(names: str) -> str:
    return rf"(?<![^\s\"'])(?:{names})(?![\w-]|[= ]false)"


_CARGO_PATTERN = r"cargo(?: \+\S+)?"
# Slow to compile, so it is compiled on first use.
_MUTATING_OR_BLOCKING_PATTERN = "|".join(
    [
        _build_flag_pattern(
            "--fix|--fix-only|--write|--apply|--apply-unsafe|--in-place|--bless|--accept"
        ),
        _build_flag_pattern(
            r"--update-?[sS]napshots?|--snapshot-update|--test-update-snapshots|-update"
        ),
        _build_flag_pattern(r"--inline-snapshot=(?:fix|create|update)|--add-noqa|--write-changes"),
        _build_flag_pattern("--watch|--watchAll|--looponfail|--ui|--open|--pdb|--inspect-brk"),
        build_tool_pattern(
            "gofmt|gofumpt|goimports|golines|prettier|tsc|vue-tsc|mocha|ava|vitest|rollup"
        )
        + ".*"
        + _build_flag_pattern("-[ls]?w[ls]?"),
        build_tool_pattern("codespell|typos|shfmt|misspell") + ".*" + _build_flag_pattern("-w"),
        build_tool_pattern("jest|vitest|ava") + ".*" + _build_flag_pattern("-u|--update"),
        build_tool_pattern("sed|yapf|autopep8|autoflake|clang-format|docformatter")
        + ".*"
        + _build_flag_pattern("-i"),
        build_tool_pattern("pre-commit|prek|lefthook") + " (?:run|install)",
        build_tool_pattern(
            "lint-staged|nodemon|ptw|pytest-watch|watchexec|pyupgrade|fixpack|xdg-open"
        ),
        build_tool_pattern(
            rf"{_CARGO_PATTERN} (?:fix|watch|update|publish)|go (?:fix|generate|get)|gci write"
        ),
        build_tool_pattern(
            "vitest (?:watch|dev)|cypress open|(?:next|vite|astro|nuxt) dev|gts fix"
        ),
        build_tool_pattern("git (?:add|commit|push|checkout|reset|clean|stash)|twine upload|sudo"),
        build_tool_pattern(
            "(?:npm|pnpm|yarn|bun|uv|poetry|hatch|pdm) publish|(?:docker|gem|nuget) push"
        ),
        build_tool_pattern(
            "(?:kubectl|terraform|pulumi) (?:apply|up|delete|destroy)|gh release|ssh|scp"
        ),
        build_tool_pattern(
            "(?:helm|vercel|netlify|wrangler|firebase|fly|cdk|serverless) (?:deploy|upgrade)"
        ),
        build_tool_pattern("mvnw?|gradlew?") + r".* \S*(?:deploy|publish|release|[aA]pply\b)",
        build_tool_pattern("rubocop|standardrb")
        + ".*"
        + _build_flag_pattern(r"-[aAx]|--auto-?correct\S*"),
        build_tool_pattern("rake")
        + r".* \S*(?:correct|fix\b|release|publish|deploy|install|db:(?!test))",
    ]
)
_IN_PLACE_TOOL_PATTERN = re.compile(
    build_tool_pattern(
        rf"black|isort|ruff format|{_CARGO_PATTERN} fmt|rustfmt|go fmt|go mod tidy|oxfmt|mdformat"
        "|(?:dprint|deno|taplo|hatch|rye|golangci-lint) (?:fmt|format)|sort-package-json"
        "|pretty-quick|vue-cli-service lint|uv lock|dotnet format|csharpier(?! check)"
    )
)
_CHECK_ONLY_FLAG_PATTERN = re.compile(
    _build_flag_pattern("--check|--check-only|--diff|-diff|--no-fix|--verify-no-changes")
)
_PRINT_COMMAND_PATTERN = re.compile(r"(?:echo|printf|which|command -v)\b|#|.* --version$")
_INSTALL_COMMAND_PATTERN = re.compile(
    r"(?:\S+ -m )?\S*(?:pip[3x]?|uv pip|uv tool|go|cargo|rustup component|npm|pnpm|yarn|bun|bundle"
    r"|gem|poetry|apt-get|brew|dotnet tool) (?:install|add)\b|(?:p?npm|bun) (?:ci|i)(?!\S)|uv sync"
)
INSTALL_PLACEHOLDER = "(an installation)"
"""The replacement for an install command, whose arguments name a tool without running it."""
_CI_ONLY_COMMAND_PATTERN = re.compile(
    r"\$\{?\w*(?:TOKEN|SECRET|API_KEY)|"
    + build_tool_pattern("codecov|coveralls|goveralls|curl|wget")
)
# These runners enter watch mode when a terminal is attached, unless given the flag.
_WATCH_MODE_RUNNERS = [
    (re.compile(build_tool_pattern(program)), re.compile(run_once_pattern), flag)
    for program, run_once_pattern, flag in [
        ("vitest", r"vitest\S* .*\brun\b|--no-watch|--watch[= ]false|\bCI=", "--run"),
        ("(?:react-scripts|craco|react-app-rewired) test", r"=false|\bCI=", "--watchAll=false"),
        ("ng test", r"--no-watch|--watch[= ]false", "--watch=false"),
        ("karma start", r"--single-run", "--single-run"),
    ]
]


def split_commands(script: str) -> list[str]:
    """Split `script` into commands, omitting those that only print.

    Each install command is replaced with `INSTALL_PLACEHOLDER`.
    """
    parts = _SEPARATOR_PATTERN.split(script.replace("\\\n", " "))
    commands = (" ".join(part.split()).lstrip("@-+ ")[:2_000] for part in parts)
    return [
        INSTALL_PLACEHOLDER if _INSTALL_COMMAND_PATTERN.match(c) else c
        for c in commands
        if c and not _PRINT_COMMAND_PATTERN.match(c)
    ]


def is_ci_only(command: str) -> bool:
    """Return whether `command` installs, downloads, uploads or needs a secret."""
    return command == INSTALL_PLACEHOLDER or bool(_CI_ONLY_COMMAND_PATTERN.search(command))


def has_side_effects(command: str) -> bool:
    """Return whether `command` modifies files, publishes, or never terminates."""
    return bool(
        re.search(_MUTATING_OR_BLOCKING_PATTERN, command)
        or (_IN_PLACE_TOOL_PATTERN.search(command) and not _CHECK_ONLY_FLAG_PATTERN.search(command))
    )


def find_run_once_flag(command: str) -> str | None:
    """Return the flag that disables watch mode for `command`, or None if it needs none."""
    for program, run_once_pattern, flag in _WATCH_MODE_RUNNERS:
        if program.search(command) and not run_once_pattern.search(command):
            return flag
    return None
