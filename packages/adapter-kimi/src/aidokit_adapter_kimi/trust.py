"""Locate the files in which Kimi Code records that the user trusts a directory."""

import hashlib
import re
from pathlib import Path


def get_record_path(kimi_home: Path, directory: Path) -> Path:
    """Return the path of the trust record for `directory` under `kimi_home`."""
    slug = re.sub(r"[^a-z0-9._-]+", "-", directory.name.lower()).strip("-")[:40].strip("-")
    digest = hashlib.sha256(directory.as_posix().encode()).hexdigest()
    return kimi_home / "workspace-trust" / f"wd_{slug or 'workspace'}_{digest[:12]}"
