"""Validate a user-defined MCP server, whose settings are committed and must contain no secret."""

import re
import shlex
from collections.abc import Sequence
from urllib.parse import urlsplit

from aidokit_core.contract import MCPInstallSpec
from aidokit_core.errors import AidokitError
from aidokit_core.merge.text import is_text
from aidokit_core.secret_detection import contains_secret
from aidokit_watchdog.service import find_secrets


def build_custom_spec(
    url: str | None,
    command: str | None,
    arguments: Sequence[str] = (),
    env: Sequence[str] = (),
    bearer_token_env: str | None = None,
) -> MCPInstallSpec | None:
    """Build a validated install spec from `url`, or from `command` followed by `arguments`.

    `command` is a shell command line. Return None if no parameter has a value.
    """
    argv = [*_split_command(command or ""), *arguments]
    if url is None and command is None and not (argv or env or bearer_token_env):
        return None
    if (url is None) != bool(argv and argv[0]):
        hint = "Give one of --custom-url URL, --command COMMAND, or `-- COMMAND ARGS`."
        raise AidokitError("BAD_INVOCATION", "a server has either a URL or a command", hint)
    if not is_text([url, argv]):
        raise AidokitError("BAD_INVOCATION", "that is not UTF-8 text", "Type it again.")
    if (url and env) or (argv and bearer_token_env):
        hint = "--env goes with a command, and --bearer-token-env with a URL."
        raise AidokitError("BAD_INVOCATION", "that option does not fit this kind of server", hint)
    for name in (*env, *([] if bearer_token_env is None else [bearer_token_env])):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or _is_token_like(name):
            hint = "Give only the name, such as API_TOKEN, and set the value in your environment."
            raise AidokitError("BAD_INVOCATION", "that is not the name of a variable", hint)
    if url is not None:
        return MCPInstallSpec(url=_validate_url(url.strip()), bearer_token_env=bearer_token_env)
    if contains_secret(" ".join(argv)):
        hint = "Have the server read it from a variable, and name that with --env NAME."
        raise AidokitError("BAD_INVOCATION", "the command seems to hold a secret", hint)
    if re.match(r"\w+=", argv[0]):
        hint = "No shell runs it. Name the variable with --env NAME, and set it in yours."
        raise AidokitError("BAD_INVOCATION", "the command begins with an assignment", hint)
    return MCPInstallSpec(command=argv[0], args=tuple(argv[1:]), env=tuple(dict.fromkeys(env)))


def _split_command(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        hint = "Check its quotes, or put the arguments after `--`."
        raise AidokitError("BAD_INVOCATION", f"cannot parse the command: {error}", hint) from None


def _validate_url(url: str) -> str:
    url_error = AidokitError(
        "BAD_INVOCATION", "that is not a URL", "Write it as https://HOST/PATH."
    )
    try:
        parts = urlsplit(url)
    except ValueError:
        raise url_error from None
    if parts.scheme not in ("http", "https") or not parts.hostname or len(url.split()) > 1:
        raise url_error
    if "@" in parts.netloc or contains_secret(url):
        hint = "Leave them out, and name the token's variable with --bearer-token-env NAME."
        raise AidokitError("BAD_INVOCATION", "the URL seems to hold credentials", hint)
    return url


def _is_token_like(name: str) -> bool:
    is_random = re.search(r"(?=[^_]*[a-z])(?=[^_]*\d)[^_]{24,}", name)
    return bool(is_random or find_secrets(name))
