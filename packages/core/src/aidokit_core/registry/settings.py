"""Read and write the user-level aidokit settings, which are never read from a project."""

import json
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple, Self

lazy from packaging.utils import canonicalize_name

from aidokit_core.errors import AidokitError
from aidokit_watchdog.service import filesystem

_MAX_FILE_BYTES = 1_000_000


def get_config_home() -> Path:
    """Return the platform's user configuration directory."""
    env_value = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME", "")
    if os.path.isabs(env_value):
        return Path(env_value)
    platform_defaults = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}
    return Path.home() / platform_defaults.get(sys.platform, ".config")


def get_aido_home() -> Path:
    """Return aidokit's settings directory: `AIDO_HOME` or the default. Raise if it is relative."""
    env_value = os.environ.get("AIDO_HOME")
    directory = Path(os.path.expanduser(env_value)) if env_value else get_config_home() / "aidokit"
    if not directory.is_absolute():
        message = f"the settings directory {directory} is relative, so any project could supply it"
        raise AidokitError("ADAPTER_LOAD_FAILED", message, "Set AIDO_HOME to an absolute path.")
    return directory


def read_json_object(path: Path, code: str, hint: str) -> dict[str, Any]:
    """Parse the JSON object in the file `path`; raise with `code` and `hint` on failure."""
    line = 0
    try:
        if not path.is_file():
            raise ValueError("it is not a file" if path.exists() else "there is no such file")
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError("it is over a megabyte")
        fields = json.loads(path.read_bytes(), object_pairs_hook=_reject_duplicate_keys)
        if isinstance(fields, dict):
            return fields
        message = "it must hold a JSON object"
    except json.JSONDecodeError as error:
        message, line = f"not valid JSON: {error.msg}", error.lineno
    except UnicodeDecodeError:
        message = "not UTF-8 text"
    except RecursionError:
        message = "its JSON is nested too deeply"
    except (OSError, ValueError) as error:
        message = str(error)
    raise AidokitError(code, message, hint, path=str(path), line=line)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"`{key}` is a duplicate key")
        fields[key] = value
    return fields


class UserSettings(NamedTuple):
    """The path and the fields of the user's `config.json`."""

    path: Path
    fields: dict[str, Any]

    @classmethod
    def load(cls) -> Self:
        """Load and validate the user's settings, which are empty if the file is missing."""
        path, hint = get_aido_home() / "config.json", "Correct it, or delete it."
        fields = read_json_object(path, "CONFIG_INVALID", hint) if os.path.exists(path) else {}
        trusted_names = fields.get("trusted", [])
        if not isinstance(trusted_names, list) or not all(
            isinstance(name, str) for name in trusted_names
        ):
            message = "`trusted` must be a list of distribution names"
        elif not isinstance(fields.get("indexUrl", ""), str):
            message = "`indexUrl` must be a URL"
        elif "trustRoot" in fields and not os.path.isabs(str(fields["trustRoot"])):
            message = "`trustRoot` must be an absolute path"
        else:
            return cls(path, fields)
        raise AidokitError("CONFIG_INVALID", message, hint, path=str(path))

    @property
    def trusted_distributions(self) -> frozenset[str]:
        return frozenset(map(canonicalize_name, self.fields.get("trusted", ())))

    @property
    def index_url(self) -> str | None:
        return self.fields.get("indexUrl")

    @property
    def trust_root(self) -> Path | None:
        return Path(self.fields["trustRoot"]) if "trustRoot" in self.fields else None

    def save_trusted(self, distributions: frozenset[str]) -> None:
        """Write the settings file with `distributions` as its `trusted` list."""
        text = json.dumps({**self.fields, "trusted": sorted(distributions)}, indent=2)
        filesystem.write_atomically(os.path.realpath(self.path), text + "\n")
