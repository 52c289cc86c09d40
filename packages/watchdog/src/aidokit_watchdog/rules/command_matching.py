"""Match a program's arguments against a built-in pattern or a policy `commands` entry."""

from __future__ import annotations

from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.shell import analyze_command
from aidokit_watchdog.shell.evaluate.globs import matches_glob

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.rules.kinds import ViolationKind
    from aidokit_watchdog.shell.evaluate.invocation import Invocation

_LONG_OPTION_BY_SHORT = {
    "-a": "--all",
    "-f": "--force",
    "-r": "--recursive",
    "-v": "--volumes",
    "-y": "--yes",
}
_DRY_RUN_OPTIONS = "--help --dry-run --dryrun --what-if --pretend --noop -help -DdryRun"
_MAX_OPTION_CLUSTER_LENGTH = 5  # `-destroy` is one option, while `-fv` is a cluster of two


class PatternViolation(Violation):
    """A violation of a built-in pattern, which `allow_entry` in `commands.allow` would allow."""

    def __init__(
        self,
        kind: ViolationKind,
        invocation: Invocation,
        subject: str,
        allow_entry: str,
        **details: str,
    ) -> None:
        super().__init__(kind, subject, **details)
        self.invocation = invocation
        self.allow_entry = allow_entry
        self.pattern_text = allow_entry


class PolicyCommand:
    """A command entry of the policy, such as `npm publish --tag latest`."""

    def __init__(self, text: str) -> None:
        invocations = analyze_command(text, ".", {}).invocations
        self._invocation = next(
            (invocation for invocation in invocations if not invocation.is_wrapper), None
        )

    def matches(self, invocation: Invocation) -> bool:
        """Return whether `invocation` has this entry's program, operands, options and variables."""
        expected = self._invocation
        if expected is None:
            return False
        variable_names = (name for name in expected.variables if name.isupper())
        if any(
            invocation.get_variable(name) != expected.get_variable(name) for name in variable_names
        ):
            return False
        operands = [word for word in expected.argv[1:] if word[:1] != "-"]
        options = [_expand_option_aliases(word) for word in expected.argv[1:] if word[:1] == "-"]
        return any(
            argv[0] == expected.argv[0]
            and match_leading_operands(argv, operands) is not None
            and all(find_argument(argv, option) for option in options)
            for argv in (invocation.argv, invocation.script_argv)
        )


def _expand_option_aliases(option: str) -> str:
    """Return the short and long forms of `option`, separated by a space, if it has an alias."""
    return next(
        (" ".join(pair) for pair in _LONG_OPTION_BY_SHORT.items() if option in pair), option
    )


def match_leading_operands(argv: list[str], patterns: list[str]) -> list[str] | None:
    """Return the leading operands of `argv` if they match `patterns`, else None.

    The pattern `...` matches any number of operands. Options may appear between operands, so an
    argument after an option is tried both as its value and as an operand.
    """
    # Maps the count of matched patterns to the operands that matched them.
    states: dict[int, list[str]] = {0: []}
    for previous, argument in zip(argv, argv[1:]):
        if len(patterns) in states or not states:
            break
        if argument[:1] == "-":
            continue
        can_be_value = previous[:1] == "-" and previous != "--" and "=" not in previous
        previous_states, states = states, dict(states) if can_be_value else {}
        for index, operands in previous_states.items():
            is_ellipsis = patterns[index] == "..." and index + 1 < len(patterns)
            if is_ellipsis:
                states.setdefault(index, [*operands, argument][:20])
            if _matches_word(patterns[index + is_ellipsis], argument):
                states.setdefault(index + is_ellipsis + 1, [*operands, argument])
    return states.get(len(patterns))


def _matches_word(pattern: str, word: str) -> bool:
    """Return whether `word` matches one of the `|`-separated globs in `pattern`."""
    word = word.removeprefix("./")
    alternatives = (alternative.removeprefix("./") for alternative in pattern.split("|"))
    return any(
        word == alternative or ("*" in alternative and matches_glob(alternative, word))
        for alternative in alternatives
    )


def find_argument(argv: list[str], names: str) -> str | None:
    """Return the first of the space-separated options or operands in `names` that `argv` has.

    An option with the value `false` or `none` does not count.
    """
    for name in names.split():
        for argument in argv[1:]:
            option, _, value = argument.partition("=")
            is_cluster = (
                argument[:1] == "-"
                and argument[1:].isalpha()
                and len(argument) <= _MAX_OPTION_CLUSTER_LENGTH
            )
            if _matches_word(name, argument) or (option == name and value not in ("false", "none")):
                return argument if argument[:1] != "-" else name
            if is_cluster and len(name) == 2 and name[0] == "-" and name[1] in argument:
                return name
    return None


def is_dry_run_or_help(argv: list[str]) -> bool:
    """Return whether `argv` is a dry run or a request for help."""
    return (
        bool(find_argument(argv, _DRY_RUN_OPTIONS))
        or argv[-1] == "-h"
        or "help" in (*argv[1:2], argv[-1])
    )
