"""Define `CommandPattern`, and match an invocation against the patterns of its categories."""

from __future__ import annotations

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.command_matching import (
    PatternViolation,
    find_argument,
    is_dry_run_or_help,
    match_leading_operands,
)
from aidokit_watchdog.rules.file_changes import split_name_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from aidokit_watchdog.shell.evaluate.invocation import Invocation

DATA_LOSS_EFFECT = "wipes data from a database"
_TEST_KEYWORDS = {"test", "tests", "testing", "testdb", "e2e", "unittest"}
_PRODUCTION_KEYWORDS = {"prod", "production", "live", "staging"}
_TARGET_VARIABLE_KEYWORDS = ("ENV", "URL", "URI", "DSN", "DB", "DATABASE", "SETTINGS", "COMPOSE")
_CREDENTIAL_OPTIONS = ("-U", "-u", "--user", "--username", "--password")
_TASK_RUNNERS = ("rails", "rake", "make", "just", "task", "mix", "mvn", "mvnw", "gradle", "gradlew")


class CommandPattern:
    """A pattern that matches one irreversible command of some programs.

    programs           Space-separated program names.
    operands           Patterns of the leading operands, for `match_leading_operands`.
    effect             The verb phrase that follows the command in the message.
    required           Options or operands, of which one must be present.
    exempting          Options or operands that exempt the command.
    statement_finder   Returns the destructive statement in the program's input, or None if safe.
    exempts_test_data  Whether the command is exempt if it targets a test environment.
    """

    def __init__(
        self,
        programs: str,
        operands: str,
        effect: str,
        *,
        required: str = "",
        exempting: str = "",
        statement_finder: Callable[[Invocation], str | None] | None = None,
        exempts_test_data: bool = False,
    ) -> None:
        self.programs = programs
        self.operand_patterns = operands
        self.effect = effect
        self.required_arguments = required
        self.exempting_arguments = exempting
        self.statement_finder = statement_finder
        self.exempts_test_data = exempts_test_data

    def check_invocation(self, invocation: Invocation) -> PatternViolation | None:
        """Return a violation if `invocation` matches this pattern and is not exempt."""
        argv = invocation.script_argv
        if argv[0] not in self.programs.split():
            return None
        operands = match_leading_operands(argv, self.operand_patterns.split())
        required_argument = find_argument(argv, self.required_arguments)
        if (
            operands is None
            or (self.required_arguments and not required_argument)
            or find_argument(argv, self.exempting_arguments)
        ):
            return None
        statement = self.statement_finder(invocation) if self.statement_finder else ""
        if statement is None or (
            self.exempts_test_data and _is_test_environment(invocation, operands)
        ):
            return None
        options = [required_argument] if required_argument and required_argument[0] == "-" else []
        allow_entry = " ".join([argv[0], *operands, *options])
        subject = f"{allow_entry}: {statement}" if statement else allow_entry
        violation = PatternViolation(
            kinds.IRREVERSIBLE, invocation, subject, allow_entry, effect=self.effect
        )
        requirement = (
            self.required_arguments and f"with {' or '.join(self.required_arguments.split())}"
        )
        violation.pattern_text = " ".join(
            filter(None, (argv[0], self.operand_patterns, requirement, statement))
        )
        return violation


def load_patterns(category: str) -> list[CommandPattern]:
    """Import the module of `category` and return its `COMMAND_PATTERNS`."""
    patterns: list[CommandPattern] = __import__(
        f"{__package__}.{category}", fromlist=["COMMAND_PATTERNS"]
    ).COMMAND_PATTERNS
    return patterns


def check_patterns(invocation: Invocation, categories: list[str]) -> list[PatternViolation]:
    """Return the violation of the first pattern in `categories` that matches `invocation`."""
    if any(is_dry_run_or_help(program.script_argv) for program in invocation.get_call_chain()):
        return []
    violations = (
        pattern.check_invocation(invocation)
        for category in categories
        for pattern in load_patterns(category)
    )
    return [violation for violation in violations if violation][:1]


def check_downloaded_script(invocation: Invocation, download: Invocation) -> list[PatternViolation]:
    """Return the violation for `invocation` running the script that `download` fetches."""
    # A URL's user info or query may contain a token, which must not be suggested for the policy.
    urls = [word for word in download.argv if "://" in word and not {"@", "?"} & set(word)]
    allow_entry, pipeline = (
        " ".join([download.name, *urls[:1]]),
        f"{download.name} | {invocation.name}",
    )
    violation = PatternViolation(kinds.RUNS_DOWNLOAD, download, pipeline, allow_entry)
    violation.pattern_text = pipeline
    return [violation]


def check_inline_code(invocation: Invocation) -> list[PatternViolation]:
    """Return a violation if the inline code of `invocation` deletes data, except test data."""
    from aidokit_watchdog.rules.irreversible.database_statements import scan_inline_code

    statement = scan_inline_code(invocation)
    if statement is None or _is_test_environment(invocation, []):
        return []
    return [
        PatternViolation(
            kinds.IRREVERSIBLE,
            invocation,
            f"{invocation.name}: {statement}",
            invocation.name,
            effect=DATA_LOSS_EFFECT,
        )
    ]


def has_test_keywords(words: set[str]) -> bool:
    """Return whether `words` has a test keyword and no production keyword."""
    return bool(words & _TEST_KEYWORDS) and not words & _PRODUCTION_KEYWORDS


def _is_test_environment(invocation: Invocation, matched_operands: list[str]) -> bool:
    """Return whether `invocation` names a test database, container, file or environment.

    `matched_operands` matched the pattern. A task runner's other tasks are ignored: in `make
    db-reset test`, `test` does not describe the database.
    """
    argv = invocation.script_argv
    tasks = [
        word for previous, word in zip(argv, argv[1:]) if previous[:1] != "-" and "=" not in word
    ]
    other_tasks = set(tasks) - set(matched_operands[-1:]) if argv[0] in _TASK_RUNNERS else ()
    words = [
        invocation.get_variable(name) or ""
        for name in invocation.variables
        if any(keyword in name.upper() for keyword in _TARGET_VARIABLE_KEYWORDS)
    ]
    for program in invocation.get_call_chain():
        pairs = zip(program.argv, program.argv[1:])
        words += [
            word
            for option, word in pairs
            if not (option in _CREDENTIAL_OPTIONS or word[:2] in _CREDENTIAL_OPTIONS)
        ]
    path_prefixes = (
        invocation.state.checkout_root,
        invocation.state.env.get("HOME") or invocation.state.checkout_root,
    )
    name_words: set[str] = set()
    for word in (word for word in words if word not in other_tasks):
        is_code = " " in word or "(" in word or word.endswith((".sql", ".js"))
        for prefix in path_prefixes:
            word = word.replace(prefix, "")
        if not (is_code or "PASS" in word):
            name_words |= split_name_words(word.rpartition("@")[2])
    return has_test_keywords(name_words)
