"""Classify a program's invocation as tests, lint or a build, by its name and arguments."""

from __future__ import annotations

from aidokit_watchdog.evidence.test_output import runners

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

TEST, LINT, BUILD, GENERAL = "test", "lint", "build", "general"
"""The kinds of check. `LINT` includes type checks. A `GENERAL` check may run anything."""

_WORDS_BY_KIND = {
    TEST: "test tests spec specs e2e smoke runtests selftest unittest pytest",
    LINT: """lint linter typecheck typechecks types tsc mypy eslint clippy vet analyze format fmt
        prettier style""",
    BUILD: "build compile",
    GENERAL: "check checks verify validate ci qa preflight precommit presubmit coverage",
}
_WORDS_NEEDING_CHECK = ("types", "format", "fmt", "prettier", "style")
_NEUTRAL_WORDS = "run all local quick full"
_MAINTENANCE_WORDS = """add bootstrap bump clean cleanup codegen create deploy dev download fetch
    gen generate init install list migrate new prepare publish push release remove reset seed serve
    server setup start stop sync uninstall update upgrade upload watch"""
_LINT_PROGRAMS = """actionlint ansible-lint clang-tidy codespell compileall cppcheck cspell
    hadolint knip ktlint luacheck markdownlint markdownlint-cli2 phpcs prek py_compile pyflakes
    pyrefly stylelint swiftlint yamllint zizmor"""
_FORMATTERS = "black cargo deno dprint isort node oxfmt prettier ruff rustfmt stylua terraform"
_COMPILERS = """build cc c++ clang clang++ esbuild g++ gcc javac kotlinc msbuild ninja rollup rustc
    swiftc tsdown tsup webpack xcodebuild"""
_SUBCOMMAND_PROGRAMS = """astro buf cabal dbt docker dune forge hatch helm jekyll meson mkdocs nix
    nuxi nuxt podman poetry stack terraform tofu uv vp wasm-pack"""
_INTERPRETERS = "bash bun deno node php perl pwsh py pypy python ruby sh ts-node tsx zsh"
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".php", ".pl")
_SHELL_SUFFIXES = (".sh", ".bash", ".ps1", ".bat")
_NON_CHECK_OPTIONS = (
    "--dry-run",
    "--init",
    "--show",
    "--showConfig",
    "--print-config",
    "-list",
    "-version",
)


def classify_invocation(call: Invocation) -> str | None:
    """Return the kind of check that `call` runs, or None if it is not known to be one."""
    argv = call.argv
    if is_informational(argv):
        return None
    script = get_script_path(call)
    return _classify_program(argv, script) or (_classify_script(script) if script else None)


def is_informational(argv: list[str]) -> bool:
    """Return whether an option makes `argv` print something instead of running its check."""
    return any(w in runners.INFORMATIONAL_OPTIONS or w in _NON_CHECK_OPTIONS for w in argv[1:])


def is_interpreter(program: str) -> bool:
    """Return whether `program` runs the script that its first operand names."""
    return program.rstrip("0123456789.") in _INTERPRETERS.split()


def get_script_path(call: Invocation) -> str:
    """Return the path of the script that `call` runs, as written, or ""."""
    if not is_interpreter(call.name):
        return call.executable if "/" in call.executable else ""
    path = next((word for word in call.argv[1:] if word[:1] != "-" and word != "run"), "")
    is_inline = not {"-c", "-m", "--eval"}.isdisjoint(call.argv[1:2]) or " " in path
    is_path = "/" in path or path.endswith(_SCRIPT_SUFFIXES + _SHELL_SUFFIXES)
    return path.replace("\\", "/") if is_path and not is_inline else ""


def split_name(name: str) -> list[str]:
    """Split the name of a task or a script into lowercase words."""
    for separator in "-_.:/":
        name = name.replace(separator, " ")
    return name.lower().replace("type check", "typecheck").split()


def has_maintenance_word(words: list[str]) -> bool:
    """Return whether one of `words` names work other than checking, such as `install`."""
    return not set(_MAINTENANCE_WORDS.split()).isdisjoint(words)


def _classify_program(argv: list[str], script: str) -> str | None:
    program, tasks = runners.parse_program_and_tasks(argv)
    operands = [word for word in argv[1:] if word[:1] != "-"]
    if argv[:2] in (["go", "run"], ["cargo", "run"], ["dotnet", "run"], ["npm", "ci"]):
        return None
    if script and script in tasks:  # as in `bun run scripts/a.ts`
        return None
    if program in _FORMATTERS.split() and not {"--check", "--check-only"}.isdisjoint(argv):
        return LINT
    if program in f"{runners.CHECK_PROGRAMS} {_LINT_PROGRAMS}".split():
        is_other_subcommand = {"format", "fmt", "install", "version", "rule"} & {*operands[:1]}
        return None if is_other_subcommand else LINT
    if runners.is_test_command(argv) or (program == "xcodebuild" and "test" in argv):
        return None if all(has_maintenance_word(split_name(t)[:1]) for t in tasks or [""]) else TEST
    if program in _COMPILERS.split() or argv[:2] in (["cmake", "--build"], ["cargo", "check"]):
        return BUILD
    if _is_syntax_check(argv) or "--verify-no-changes" in argv:
        return LINT
    if program == "make" and set(tasks) <= {"", "all"}:
        return BUILD
    if program in _SUBCOMMAND_PROGRAMS.split() and not tasks:
        tasks = operands[:1]
    kinds = {_classify_words(split_name(task)) for task in tasks} - {None}
    if not kinds:
        return BUILD if runners.is_check_command(argv) and program.startswith("mvn") else None
    if runners.SKIP_TEST_OPTIONS.intersection(argv):
        return BUILD
    return kinds.pop() if len(kinds) == 1 else GENERAL


def _is_syntax_check(argv: list[str]) -> bool:
    if argv[0].startswith("python") and argv[1:2] == ["-c"]:
        return any(call in argv[-1] for call in ("ast.parse(open(", "py_compile.compile("))
    return " ".join(argv[:2]) in ("bash -n", "sh -n", "node -c", "php -l", "ruby -c")


def _classify_words(words: list[str]) -> str | None:
    if "check" not in words:
        words = [word for word in words if word not in _WORDS_NEEDING_CHECK]
    if has_maintenance_word(words[:1]) or "watch" in words:
        return None
    matching_kinds = (k for k, names in _WORDS_BY_KIND.items() if {*names.split()} & {*words})
    return next(matching_kinds, None)


def _classify_script(path: str) -> str | None:
    *directories, name = path.split("/")
    words = split_name(name.rpartition(".")[0] or name)
    if has_maintenance_word(words) and "test" not in (*words[:1], *words[-1:]):
        return None
    kind = _classify_words(words)
    if kind is None:
        return TEST if directories[-1:] in (["test"], ["tests"]) else None
    # A program such as `check_balance.py` or `build_index.py` is usually the product itself.
    known_words = {*_NEUTRAL_WORDS.split(), *_WORDS_BY_KIND[kind].split()}
    is_product = name.endswith(_SCRIPT_SUFFIXES) and not known_words.issuperset(words)
    return None if is_product and kind != TEST else kind
