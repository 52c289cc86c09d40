"""The interface that an adapter implements so that `run` can start its CLI and parse its output."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aidokit_core.contract import DoctorCheck, ProjectContext

_MAX_ARGUMENT_BYTES = 24_000 if sys.platform == "win32" else 100_000
_RATE_LIMIT_PATTERN = re.compile(
    r"(?i)\b429\b|rate.?limit|usage.limit|quota|too many requests|out of credits|spend cap"
)


@dataclass(frozen=True)
class Job:
    """One prompt for a CLI to execute. A reviewer's job is `read_only`: no shell and no edits."""

    prompt: str
    prompt_file: str
    """The file that contains the prompt, relative to the project root, where the CLI starts."""
    read_only: bool = False
    mcp_servers: Sequence[str] = ()
    """The project's servers that this job may call."""

    def get_prompt_argument(self) -> str:
        """Return the prompt as a command-line argument, for a CLI that reads no standard input.

        A prompt that is too long is replaced with an instruction to read `prompt_file`.
        """
        if len(self.prompt.encode()) <= _MAX_ARGUMENT_BYTES:
            return self.prompt
        template_path = Path(__file__).with_name("pointer.md")
        return template_path.read_text("utf-8").replace("{{path}}", self.prompt_file)


@dataclass(frozen=True)
class Invocation:
    """The command line that starts the CLI on a job."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables to add to the user's environment."""
    prompt_on_stdin: bool = True


@dataclass
class Report:
    """The state of a run, accumulated from the CLI's output."""

    has_responded: bool = False
    """Whether the model has responded with text or a tool call. A hook must have fired by then."""
    messages: list[str] = field(default_factory=list)
    """The model's text messages, in order."""
    error: str = ""
    """The most recent error, which is the failure reason if the run ends now."""
    is_rate_limited: bool = False
    """Whether `error` is a rate limit or an exhausted quota."""
    input_tokens: int | None = None
    """The input token count, including cached tokens.

    Like `output_tokens` and `cost_usd`, it is None if the CLI does not report it.
    """
    output_tokens: int | None = None
    cost_usd: float | None = None

    def count(self, input_tokens: int, output_tokens: int, cost_usd: float | None = None) -> None:
        """Add the token counts and cost of one request, or of the whole run, to the totals."""
        self.input_tokens = (self.input_tokens or 0) + input_tokens
        self.output_tokens = (self.output_tokens or 0) + output_tokens
        if cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0) + cost_usd

    def record_response(self, text: str = "") -> None:
        """Record a model response with `text`, and clear any previous error."""
        self.has_responded, self.error, self.is_rate_limited = True, "", False
        self.messages += [text] if text and isinstance(text, str) else []

    def fail(self, error: str, status: object = None) -> None:
        """Record the CLI's `error`, and detect a rate limit from it or from the HTTP `status`."""
        self.error = str(error or "the CLI reported an error")  # `error` may be a JSON object
        self.is_rate_limited = status == 429 or bool(_RATE_LIMIT_PATTERN.search(self.error))


@dataclass(frozen=True)
class Account:
    """The user's sign-in status and remaining quota for a CLI. None means unknown."""

    signed_in: bool | None = None
    percent_left: float | None = None


class HeadlessCli(ABC):
    """Base class of an adapter's `headless` extension. `health` is its `health` extension."""

    builder_warning = ""
    """The warning shown before a builder starts, for a CLI that cannot limit its permissions."""

    def __init__(
        self, health: Callable[[ProjectContext], Iterable[DoctorCheck]] = lambda ctx: ()
    ) -> None:
        self._run_health_checks = health

    def hook_checks(self, ctx: ProjectContext) -> Iterable[DoctorCheck]:
        """Return the `doctor` checks that must pass for hooks to fire in a headless run."""
        return [check for check in self._run_health_checks(ctx) if check.needed_for_hooks]

    @abstractmethod
    def invocation(self, job: Job) -> Invocation:
        """Return the command line for `job`, with the minimum permissions that it requires.

        It must never include a flag that grants trust.
        """

    @abstractmethod
    def read(self, row: dict[str, Any], report: Report) -> None:
        """Update `report` from `row`, one JSON line of output. May raise on an unknown format."""

    def account(self, root: Path) -> Account:
        """Query the account status without calling a model. May raise on an unknown response."""
        return Account()
