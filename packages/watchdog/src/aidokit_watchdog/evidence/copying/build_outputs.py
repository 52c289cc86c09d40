"""Detect a command that used the work tree's build output for other versions of the sources."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from aidokit_watchdog.evidence.side_classification import SideClassifier

_SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs")
_NATIVE_SUFFIXES = (".so", ".pyd", ".dylib", ".node", ".wasm")
_SOURCE_SUFFIXES = {
    _SCRIPT_SUFFIXES: (*_SCRIPT_SUFFIXES, ".jsx", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"),
    _NATIVE_SUFFIXES: (".c", ".h", ".cc", ".cpp", ".hpp", ".pyx", ".pxd", ".rs", ".f90"),
}
"""The suffixes of the sources from which an output is built, by the suffixes of the output."""


class BuildOutputs:
    """The compiled files among the `ignored_files` of the copied project at `root`.

    `source_files` are the other files of the copy.
    """

    def __init__(
        self, root: str, ignored_files: Iterable[str], source_files: Iterable[str]
    ) -> None:
        self._root = root
        packages = [p[: -len("package.json")] for p in source_files if p.endswith("/package.json")]
        self._groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        """The outputs, by the directory and the suffixes of their sources."""
        for path in ignored_files:
            for output_suffixes, source_suffixes in _SOURCE_SUFFIXES.items():
                # Cargo's procedural macros are shared libraries, which it keeps up to date itself.
                if path.endswith(output_suffixes) and "/debug/" not in path[len(root) :]:
                    package = max(filter(path.startswith, packages), key=len, default="")
                    self._groups.setdefault((package, source_suffixes), []).append(path)
        self._mtimes: dict[str, int] = {}
        self._records_reads = False

    def start_tracking(self) -> None:
        """Record the current mtimes and zero the atimes, so that reads and writes show."""
        self._mtimes = {path: s.st_mtime_ns for path, s in self._stat_files().items()}
        if not self._mtimes:
            return
        probe_path = next(iter(self._mtimes))
        os.utime(probe_path, ns=(0, self._mtimes[probe_path]))
        with suppress(OSError), open(probe_path, "rb") as file:
            file.read(1)
        self._records_reads = os.stat(probe_path).st_atime_ns != 0
        for path, mtime in self._mtimes.items():
            os.utime(path, ns=(0, mtime))

    def find_stale_file(self, changed_paths: Iterable[str]) -> str | None:
        """Return an output that was read, but not rebuilt from the relative `changed_paths`."""
        classifier = SideClassifier((), ["**/*.config.*"])
        sources = [
            f"{self._root}/{path}"
            for path in changed_paths
            if path.endswith(".rs") or not classifier.may_have_tests(path)
        ]
        stats = self._stat_files()
        for (package, source_suffixes), outputs in self._groups.items():
            has_changed = any(
                s.startswith(package) and s.endswith(source_suffixes) for s in sources
            )
            # An incremental build rewrites only some of the outputs.
            if has_changed and all(
                path in stats and stats[path].st_mtime_ns == self._mtimes.get(path)
                for path in outputs
            ):
                for path in outputs:
                    if stats[path].st_atime_ns or not self._records_reads:
                        return path
        return None

    def _stat_files(self) -> dict[str, os.stat_result]:
        outputs = (path for group in self._groups.values() for path in group)
        return {path: os.stat(path) for path in outputs if os.path.isfile(path)}
