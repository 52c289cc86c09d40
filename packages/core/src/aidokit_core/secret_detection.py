"""Detect secrets in a command line or URL that will be shared."""

import re

from aidokit_watchdog.service import MASK_TEXT, mask_secrets

_VARIABLE_REFERENCE_PATTERN = r"\$\{[A-Za-z_]\w*\}"
_NUMBER_OR_PATH_PATTERN = r"(?<=[ =])(?:\d{1,6}|true|false|[.~]{0,2}/[\w./-]+)(?= |$)"
_QUERY_SECRET_PATTERN = re.compile(
    rf"(?i)[?&](?:key|auth|authorization|sig|signature|pass|pat)=(?!{_VARIABLE_REFERENCE_PATTERN}(?:[&#\s]|$))[^&#\s]"
)


def contains_secret(text: str) -> bool:
    """Return whether `text` contains a secret.

    A `${VARIABLE}`, a small number or a path after a label such as `--token` is not a secret.
    """
    masked_text = re.sub(
        f"{_VARIABLE_REFERENCE_PATTERN}|{_NUMBER_OR_PATH_PATTERN}", MASK_TEXT, text
    )
    return bool(_QUERY_SECRET_PATTERN.search(text)) or mask_secrets(masked_text) != masked_text
