"""Compare an installed distribution with its wheel, without importing it."""

import importlib.util
import io
import re
import zipfile
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath

from aidokit_core.registry.publisher import VerificationFailedError, VerificationUnavailableError
from aidokit_watchdog.service import format_truncated_list

_MAX_LISTED_DIFFERENCES = 3


def verify_installed_files(distribution: Distribution, wheel: bytes) -> None:
    """Raise `VerificationFailedError` unless the code of `distribution` matches `wheel`."""
    try:
        with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
            members = {
                re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", path): archive.read(path)
                for path in archive.namelist()
                if not path.endswith(("/", ".dist-info/RECORD"))
            }
    except zipfile.BadZipFile:
        raise VerificationUnavailableError("the signed file is not a wheel") from None
    if any(path.partition("/")[0].endswith(".data") for path in members):
        raise VerificationUnavailableError("the wheel installs scripts or data outside its package")
    differences = list(_find_differences(Path(str(distribution.locate_file(""))), members))
    if differences:
        summary = format_truncated_list(differences, _MAX_LISTED_DIFFERENCES)
        message = f"the installed files are not the signed wheel's: {summary}"
        raise VerificationFailedError("INSTALLED_FILE_CHANGED", message)


def _find_differences(site_directory: Path, members: dict[str, bytes]) -> Iterator[str]:
    """Yield a message for each difference between `site_directory` and the wheel's `members`."""
    for path, content in members.items():
        file = site_directory / path
        if not file.is_file():
            yield f"{path} is missing"
        elif file.read_bytes() != content:
            yield f"{path} was changed"
        elif path.endswith(".py") and not _is_bytecode_consistent(file, content):
            yield f"the cached bytecode of {path} was changed"
    top_level_names = {PurePosixPath(path).parts[0] for path in members}
    for top_level in sorted(
        top_level for top_level in top_level_names if top_level.removesuffix(".py").isidentifier()
    ):
        for file in sorted((site_directory / top_level).rglob("*")):
            path = file.relative_to(site_directory).as_posix()
            is_cache = file.parent.name == "__pycache__" and file.suffix == ".pyc"
            if (file.is_symlink() or file.is_file()) and not is_cache and path not in members:
                yield f"{path} was added"
        spec = importlib.util.find_spec(top_level.removesuffix(".py"))
        if (
            spec
            and spec.origin
            and not Path(spec.origin).is_relative_to(site_directory / top_level)
        ):
            yield f"{top_level} would be imported from {spec.origin}"


def _is_bytecode_consistent(file: Path, source: bytes) -> bool:
    """Return whether the cached bytecode of `file`, if any, was compiled from `source`."""
    if not Path(importlib.util.cache_from_source(str(file))).exists():
        return True
    loader = SourceFileLoader(file.stem, str(file))
    try:
        return loader.get_code(file.stem) == loader.source_to_code(source, str(file))
    except ImportError, EOFError, ValueError, TypeError, SyntaxError:
        return False
