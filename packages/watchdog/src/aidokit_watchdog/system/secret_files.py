"""Recognize secrets files by their name or content."""

from __future__ import annotations

from aidokit_watchdog.system import globs
from aidokit_watchdog.system.filesystem import read_small_text

_SECRET_FILE_GLOBS = """.env .env.* .env-* .env_* *.env .envrc .dev.vars .dev.vars.* .secrets
    *.tfstate *.tfstate.backup id_{rsa,dsa,ecdsa,ed25519} id_{rsa,ecdsa,ed25519}_*
    *.{p12,pfx,jks,keystore,ppk} {secret,secrets,credentials}.{json,yml,yaml,toml,tfvars}
    client_secret*.json master.key *service{-,_,}account*.json *-adminsdk-*.json kubeconfig .netrc
    _netrc .pgpass .my.cnf .pypirc .git-credentials .vault-token .credentials.json"""
_CREDENTIAL_STORE_GLOBS = """.ssh .gnupg .aws/credentials .aws/{sso,cli}/cache .kube/config
    .docker/config.json .config/gh/hosts.yml .config/gcloud/{*credentials*,access_tokens.db}
    .azure/*token* .{cargo,gem,terraform.d}/credentials* .{codex,composer}/auth.json
    config/credentials/*.key"""
_CREDENTIAL_DIRECTORIES = (".aws", ".kube")
_NON_SECRET_NAME_PARTS = """example examples sample samples template tmpl tpl dist default defaults
    schema pub public enc age gpg md ts js mjs cjs py"""
_PUBLIC_SSH_FILES = ("config", "known_hosts", "authorized_keys", "allowed_signers")
# Files with these suffixes are often public, so their content is checked.
_KEY_SUFFIXES = (".pem", ".key", ".p8")


def may_hold_secrets(path: str) -> bool:
    """Return whether the file at the absolute `path` has the name or the content of a secret."""
    return has_secret_name(path) or _contains_key(path)


def has_secret_name(path: str) -> bool:
    """Return whether `path` is named like a secrets file, and not like a template or public key."""
    path = path.lower().replace("\\", "/").rstrip("/")
    file_name = path.rpartition("/")[2]
    if set(file_name.replace("-", ".").replace("_", ".").split(".")) & set(
        _NON_SECRET_NAME_PARTS.split()
    ):
        return False
    return is_in_credential_store(path) or any(
        globs.CASE_SENSITIVE.matches_pattern(pattern, file_name)
        for pattern in _SECRET_FILE_GLOBS.split()
    )


def is_in_credential_store(path: str) -> bool:
    """Return whether `path` is in a location where a tool stores the user's keys or tokens."""
    file_name = path.rpartition("/")[2]
    if "/.ssh/" in path and file_name.startswith(_PUBLIC_SSH_FILES):
        return False
    patterns = (f"**/{pattern}/**" for pattern in _CREDENTIAL_STORE_GLOBS.split())
    is_login_file = file_name in (".netrc", ".pgpass", ".pypirc", ".git-credentials")
    return (
        is_login_file
        or file_name in _CREDENTIAL_DIRECTORIES
        or any(globs.CASE_SENSITIVE.matches_pattern(pattern, path) for pattern in patterns)
    )


def _contains_key(path: str) -> bool:
    """Return whether `path` contains a private key, or is an `.npmrc` with a literal token."""
    return may_contain_key(path) and is_key_text(path, read_small_text(path) or "")


def may_contain_key(path: str) -> bool:
    """Return whether the content of `path`, and not its name, makes it a secrets file."""
    return path.endswith("/.npmrc") or path.lower().endswith(_KEY_SUFFIXES)


def is_key_text(path: str, text: str) -> bool:
    """Return whether `text`, the content of a `path` that `may_contain_key`, is secret."""
    if path.endswith("/.npmrc"):
        auth_lines = (line for line in text.splitlines() if "_auth" in line or "_password" in line)
        return any("${" not in line for line in auth_lines)
    return "PRIVATE KEY" in text
