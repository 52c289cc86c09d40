"""Find and mask secrets in text."""

from __future__ import annotations

MASK_TEXT = "[masked]"
TOKEN_PATTERNS = {
    "SECRET_AWS_ACCESS_KEY": r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    "SECRET_GITHUB_PAT": r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})",
    "SECRET_GITLAB_PAT": r"\bglpat-[\w-]{16,}",
    "SECRET_SLACK_TOKEN": r"\bxox[abeprs]-[\w-]{10,}",
    "SECRET_STRIPE_KEY": r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    "SECRET_ANTHROPIC_API_KEY": r"\bsk-ant-[\w-]{16,}",
    "SECRET_OPENAI_API_KEY": r"\bsk-(?!ant-)[\w-]{20,}",
    "SECRET_GOOGLE_API_KEY": r"\bAIza[\w-]{30,}",
    "SECRET_NPM_TOKEN": r"\bnpm_[A-Za-z0-9]{30,}",
    "SECRET_PYPI_TOKEN": r"\bpypi-[\w-]{40,}",
    "SECRET_HUGGING_FACE_TOKEN": r"\bhf_[A-Za-z0-9]{20,}",
    "SECRET_JWT": r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
    "SECRET_PRIVATE_KEY": r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
}
"""The patterns of secrets that are recognizable by their format, by code."""
LABELED_SECRET_PATTERNS = {
    "SECRET_AWS_SECRET_KEY": r"""(?i)(?:aws.?secret|secret.?access)\w{0,12}["']?\s{0,3}[=:]"""
    r"""\s{0,3}["']?[a-z0-9/+]{40}(?![a-z0-9/+])""",
}
"""The patterns of secrets that are recognizable only by a label, by code.

`mask_secrets` masks them like any other labeled value.
"""

_SECRET_NAME_PATTERN = (
    r"(?:secret|token|pass(?:wd|word|phrase)|pwd|api[_-]?key|access[_-]?key|_key|credential"
    r"|_(?:pass|pw)(?![a-z])|\b(?:db|pg)?pass(?==))[\w-]{0,30}"
)
_SECRET_VALUE_PATTERN = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'&;]+)"""
_LABELED_VALUE_PATTERNS = (
    rf"""(?i)({_SECRET_NAME_PATTERN}["']?[ \t]{{0,80}}[=:](?![:=])[ \t]{{0,80}})"""
    rf"{_SECRET_VALUE_PATTERN}",
    rf"(?i)(--[\w-]{{0,30}}(?:secret|token|password|key) +)(?!-){_SECRET_VALUE_PATTERN}",
    r"(?i)(\b(?:bearer|authorization: *(?:basic|token)) +)[\w.~+/=-]+",
    r"(://[^\s/:@]{0,200}:)(?!\d{1,5}/)[^\s@]{1,500}(?=@)",  # a password, and not a port
    r"(https?://)[^\s/:@]{8,500}(?=@)",
)
_SHELL_WORD_PATTERN = r"""(?:(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s"'&;|])+|["'].*)"""
_ARGUMENTS_PATTERN = r"(?:\\\n|[^\n|;&]){0,300}?(?<=\s)"
"""The text between a program's name and one of its options. The bound keeps a search linear."""
_PASSWORD_OPTIONS = {
    "mysql|mariadb|mycli|7z|unrar|rar a |rar x ": r"-p",
    "mongo|cqlsh|cypher-shell|couchbase-cli|unlock-keychain": r"-p[ =]+(?![\d.]+:\d|-)",
    "redis-cli|valkey-cli|keydb-cli|redis-benchmark": r"(?:-a|(?i:auth)(?: +default)?) +",
    "sqlcmd|bcp |isql|mosquitto_|ipmitool|zip |unzip ": r"-P *",
    "ldap": r"-w *",
    "ssh-keygen": r"-[NP] +",
    "openssl enc|openssl aes": r"-[kK] +",
    "add-generic-password|add-internet-password": r"-w +(?!-)",
    "snmp": r"-[cAX] +",
    "vault login": r"(?![\s-])",
    "htpasswd": r"-\w{0,5}b\w{0,5} +(?:-\S{1,20} +){0,5}(?:[^\s|;&]{1,200} +){1,2}(?!>)",
    "smbclient|rpcclient": r"""-U *["']?[^\s%]{1,200}%""",
    "curl": r"(?:-[sSLkfiv]{0,6}b|--cookie) +(?=[^\s=]{1,200}=)",
    "http |https ": r"(?:-a|--auth)[ =][^\s:]{1,200}:",
}
"""The pattern of the option that precedes a password, by the names of the programs that have it."""
_CREDENTIAL_PATTERNS = {
    **{
        names: rf"(\b(?:{names}){_ARGUMENTS_PATTERN}{option}){_SHELL_WORD_PATTERN}"
        for names, option in _PASSWORD_OPTIONS.items()
    },
    " login": rf"( login(?=\s){_ARGUMENTS_PATTERN}-p[ =]*(?![ -])){_SHELL_WORD_PATTERN}",
    "sshpass": rf"(\bsshpass(?: +-[^p\s]\S{{0,80}}){{0,5}} +-v?p *){_SHELL_WORD_PATTERN}",
    " -u|-user|curl": r"((?:\s(?:-u|--user|--proxy-user)[ =]+"
    rf"|\bcurl{_ARGUMENTS_PATTERN}-[sSLkfiv]{{0,6}}[uU] *)"
    r"""(?:(")|(')|)[^\s:"']{0,200}:)(?(2)[^"\n]+|(?(3)[^'\n]+|"""
    rf"{_SHELL_WORD_PATTERN}))",
    "cookie": r"""(?i)(\bcookie["']?: {0,9}["']?)(?=[^\s=]{1,200}=)(?:="[^"\s]+"|[^"'\n])+""",
    "auth": r"""(?i)(\b(?:authorization|x-auth|_auth)["']?[:=] {0,9}["']?(?:[a-z]{3,12} )?)"""
    r"[\w.~+/=-]{12,}",
    "pass": r"(\s(?:--pass|--passwd|--passphrase|--requirepass|-(?:src|dest|new)?(?:store|key)pass"
    rf"|-password) +(?!-)|\s-pass(?:in|out)? +pass:){_SHELL_WORD_PATTERN}",
    "identified |password '": r"(?i)(\b(?:identified (?:with \w{1,40} )?by|with password"
    r"|(?:encrypted|login) password) +)'[^'\n]*'",
    "_auth=": rf"(\bREDISCLI_AUTH=){_SHELL_WORD_PATTERN}",
    "--password-stdin|--with-token|sudo -s|chpasswd": r"(\b(?:echo|printf) +(?:-n +|.%s.{1,3} +)?)"
    r"[^|\n]{1,300}?(?= ?\|[^|\n]{0,200}?(?:--password-stdin|--with-token|sudo -S|chpasswd))",
}
"""The patterns of credentials in commands and headers, by their `|`-separated lowercase keywords.

A pattern is compiled only for a text that contains one of its keywords. Group 1 is kept.
"""
# Most commands contain none of these keywords, which avoids importing `re`.
_SECRET_KEYWORDS = (
    "secret token pass pwd _pw hf_ key credential bearer authorization :// akia asia "
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat glpat- xox k_live k_test sk- aiza npm_ pypi- eyj"
)


def find_secrets(text: str) -> list[tuple[str, int]]:
    """Return the code and the offset of each key or token in `text`."""
    import re

    patterns = {**TOKEN_PATTERNS, **LABELED_SECRET_PATTERNS}.items()
    return [(code, m.start()) for code, pattern in patterns for m in re.finditer(pattern, text)]


def mask_secrets(text: str, *, by_label: bool = True) -> str:
    """Replace the secrets in `text` with `MASK_TEXT`.

    Disable `by_label` for source code, where it would also mask `token = read()`.
    """
    lowercase_text = text.lower()
    patterns = [
        pattern
        for keywords, pattern in _CREDENTIAL_PATTERNS.items()
        if by_label and any(keyword in lowercase_text for keyword in keywords.split("|"))
    ]
    has_keyword = any(keyword in lowercase_text for keyword in _SECRET_KEYWORDS.split())
    if not (patterns or has_keyword):
        return text
    import re

    if has_keyword:
        text = re.sub("|".join(TOKEN_PATTERNS.values()), MASK_TEXT, text)
        patterns += _LABELED_VALUE_PATTERNS if by_label else ()
    for pattern in patterns:
        text = re.sub(pattern, rf"\1{MASK_TEXT}", text)
    return text
