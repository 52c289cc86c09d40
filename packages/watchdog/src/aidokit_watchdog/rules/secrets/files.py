"""Apply the `secret` rule to a CLI's read and search tools."""

from __future__ import annotations

import os

from aidokit_watchdog.rules import kinds
from aidokit_watchdog.rules.violation import Violation
from aidokit_watchdog.state.snapshot import Snapshot
from aidokit_watchdog.system.paths import (
    get_home_directory,
    get_relative_path,
    is_temporary,
    normalize_path,
    resolve_path,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator


# Each glob in `secret_files` contains one of these, so other paths are rejected quickly.
_SECRET_KEYWORDS = """.env .dev.vars secret credential key .pem .p12 .pfx .jks .ppk .p8 id_ .ssh
    .aws .kube .docker .gnupg .azure gcloud netrc pgpass .my.cnf npmrc pypirc token tfstate
    hosts.yml auth.json account adminsdk .* .e* .en* dotenv"""
_SECRET_KEYWORD_LIST = _SECRET_KEYWORDS.split()


def check_secret_reads(snapshot: Snapshot, paths: Iterable[str], cwd: str) -> Iterable[Violation]:
    """Return a violation for each secrets file in `paths`, which a tool would display."""
    candidates = [
        path
        for path in paths
        if snapshot.settings.policy.secret_patterns or has_secret_keyword(path)
    ]
    return [
        Violation(kinds.SHOWS_SECRET, display_path)
        for display_path in filter_secret_files(
            snapshot, (normalize_path(path, cwd) for path in candidates)
        )
    ]


def has_secret_keyword(text: str) -> bool:
    """Return whether `text`, a path or a command, contains one of `_SECRET_KEYWORDS`.

    This fast pre-filter has no false negatives for the built-in file names.
    """
    lowercase_text = text.lower()
    return any(keyword in lowercase_text for keyword in _SECRET_KEYWORD_LIST)


def is_secret_candidate(snapshot: Snapshot, path: str) -> bool:
    """Return whether `path` needs the full check, from its last two components and the policy."""
    return bool(snapshot.settings.policy.secret_patterns) or has_secret_keyword(
        "/".join(path.rsplit("/", 2)[1:])
    )


def filter_secret_files(snapshot: Snapshot, paths: Iterable[str]) -> Iterator[str]:
    """Yield the display path of each secrets file among the absolute `paths`."""
    for unresolved_path in paths:
        for path in dict.fromkeys(
            (resolve_path(unresolved_path, follow=False), resolve_path(unresolved_path))
        ):
            relative_path = get_relative_path(path, snapshot.workspace.root)
            home_relative_path = get_relative_path(path, get_home_directory())
            display_path = relative_path or (
                path if home_relative_path is None else f"~/{home_relative_path}"
            )
            if snapshot.workspace.git.matcher.matches_patterns(
                snapshot.settings.policy.secret_patterns, display_path
            ) or _is_secret_file(snapshot, path, relative_path):
                yield display_path
                break


def _is_secret_file(snapshot: Snapshot, path: str, relative_path: str | None) -> bool:
    """Return whether `path` is a secrets file. `relative_path` is None outside the project."""
    from aidokit_watchdog.system.secret_files import is_in_credential_store, may_hold_secrets

    if not may_hold_secrets(path):
        return False
    is_file = os.path.isfile(path)
    if relative_path is None:
        is_credential_store = is_in_credential_store(path.lower())
        return is_credential_store or (is_file and not is_temporary(path))
    # A tracked file, such as a test key, is not a secret. `.env/` may be a virtualenv.
    return is_file and not snapshot.workspace.git.list_files([relative_path]).get(relative_path)
