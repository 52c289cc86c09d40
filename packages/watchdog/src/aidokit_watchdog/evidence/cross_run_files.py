"""Provide the files of each run of a cross-run, and select the tests that a change affects."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Iterable

from aidokit_watchdog.evidence import side_classification
from aidokit_watchdog.evidence.cross_run import BASE, NEW
from aidokit_watchdog.evidence.results import SuiteReport
from aidokit_watchdog.journal.diff import Diff, FileContent
from aidokit_watchdog.system import filesystem

_CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".jsx", ".rb", ".go", ".rs")


class VersionedFiles:
    """The base and the new version of the `paths` of `diff`, in the work tree at `root`.

    `test_side_paths` are those whose test side differs, according to `classifier`.
    """

    def __init__(
        self,
        root: str,
        diff: Diff,
        paths: Collection[str],
        classifier: side_classification.SideClassifier,
    ) -> None:
        self._root, self._diff, self._paths, self.classifier = root, diff, paths, classifier
        self._originals: dict[str, FileContent | None] = {}
        candidates = list(filter(classifier.may_have_tests, paths))
        self.test_side_paths = sorted(self._combine_versions(candidates, BASE, NEW))

    def list_code_paths(self) -> list[str]:
        """Return the paths that differ in more than their test side."""
        return sorted(self.build_overlay(NEW, BASE))

    def build_overlay(self, tests: str, code: str) -> dict[str, FileContent | None]:
        """Return the files that differ from the work tree, for the versions `tests` and `code`."""
        paths = self._paths if code == BASE else self.test_side_paths if tests == BASE else ()
        return self._combine_versions(paths, tests, code)

    def is_added(self, path: str) -> bool:
        return self._diff.status_by_path[path] == "A"

    def has_replaced_dependency(self) -> bool:
        """Return whether the base needs other dependency versions than the work tree."""
        originals = self._read_originals(
            list(filter(side_classification.is_dependency_file, self._paths))
        )
        return any(
            side_classification.has_replaced_dependency(
                path, original.data, self._read_new(path) or b""
            )
            for path, original in originals.items()
            if original
        )

    def select_test_files(self, report: SuiteReport) -> list[str] | None:
        """Return the test files that the change can affect in `report`, or None for all of them."""
        reported_paths, selection = {case.path for case in report.cases.values()}, set[str]()
        for path in self.test_side_paths:
            snapshot_owner = path.replace("__snapshots__/", "").removesuffix(".snap")
            if self.classifier.is_test_file(path):
                selection.add(path)
            elif snapshot_owner in reported_paths and not path.endswith(".rs"):
                selection.add(snapshot_owner)
            elif not self._is_added_data(path):
                return None
        return sorted({*selection, *self._find_importers(selection, reported_paths)})

    def _is_added_data(self, path: str) -> bool:
        """Return whether `path` is a new fixture, which cannot make an original test pass."""
        is_loaded = path.endswith(_CODE_SUFFIXES) or self.classifier.is_settings_file(path)
        return self.is_added(path) and not is_loaded

    def _find_importers(self, paths: Iterable[str], candidates: Iterable[str]) -> set[str]:
        """Return the `candidates` that may import a constant or a base class from `paths`."""
        names = [
            os.fsencode(posixpath.splitext(posixpath.basename(path))[0])
            for path in paths
            if self._diff.status_by_path.get(path, "A") != "A"
        ]
        return {
            candidate
            for candidate in (candidates if names else ())
            for line in (self._read_new(candidate) or b"").splitlines()
            if (b"import" in line or b"require" in line) and any(name in line for name in names)
        }

    def _combine_versions(
        self, paths: Collection[str], tests: str, code: str
    ) -> dict[str, FileContent | None]:
        overlay: dict[str, FileContent | None] = {}
        for path, original in self._read_originals(paths).items():
            versions = {BASE: original.data if original else None, NEW: self._read_new(path)}
            data = (
                versions[code]
                if tests == code
                else self.classifier.combine_versions(path, versions[tests], versions[code])
            )
            if data != versions[NEW]:
                mode = original.mode if original else "100644"
                overlay[path] = None if data is None else FileContent(mode, data)
        return overlay

    def _read_originals(self, paths: Collection[str]) -> dict[str, FileContent | None]:
        if unread_paths := [path for path in paths if path not in self._originals]:
            self._originals.update(self._diff.read_originals(unread_paths))
        return {path: self._originals[path] for path in paths}

    def _read_new(self, path: str) -> bytes | None:
        return filesystem.read_bytes(f"{self._root}/{path}")
