"""Verify a package file or an installed package against its publisher's signature."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
lazy from urllib.request import url2pathname

from packaging.version import Version
lazy from packaging.requirements import Requirement
lazy from packaging.utils import parse_sdist_filename, parse_wheel_filename

from aidokit_core.contract import Frozen
from aidokit_core.errors import AidokitError
from aidokit_core.registry.publisher import (
    Publisher,
    VerificationFailedError,
    VerificationUnavailableError,
    load_pinned_publisher,
)
from aidokit_core.registry.settings import UserSettings
from aidokit_core.registry.sources import (
    FIRST_PARTY_DISTRIBUTIONS,
    ComponentSource,
    find_distribution,
    read_direct_url,
    read_metadata_field,
)
lazy from aidokit.verify import (
    installed_files,
    signatures,  # requires the `verify` extra
)
lazy from aidokit.verify.index import PackageIndex
lazy from aidokit_core.registry import install_command

SIGNATURE_SUFFIXES = (
    ".publish.attestation",
    ".sigstore.json",
    ".sigstore",
    ".provenance",
    ".attestation",
)
"""The suffixes that a signature file appends to the name of the signed package file."""
VerificationStatus = Literal["verified", "failed", "source", "unchecked"]


class PackageStatus(Frozen):
    """The verification result of one package."""

    name: str
    distribution: str = ""
    version: str = ""
    status: VerificationStatus = "unchecked"
    reason: str = ""
    code: str | None = None
    """The error code, when the status is `failed`."""

    @property
    def summary_line(self) -> str:
        verdict = {"verified": "verified", "failed": "FAILED"}.get(self.status, "not verified")
        subject = f"{self.name} {self.version}".strip()
        return f"{subject}: {verdict}: {self.reason}" + (f" ({self.code})" if self.code else "")


@dataclass(frozen=True)
class PackageVerifier:
    """Verifies packages. An unset field defaults to the pinned publisher or the user settings."""

    publisher: Publisher | None = None
    trust_root: Path | None = None
    index_url: str | None = None
    is_offline: bool = False
    signature_path: Path | None = None

    def verify_file(self, path: Path) -> PackageStatus:
        """Verify the signature of the package file at `path`."""
        name, version = parse_release(path.name)

        def run_checks() -> str:
            content = path.read_bytes()
            publisher = self._resolve_publisher(name, version)
            return self._verify_signature(
                publisher, path.name, _compute_sha256(content), self._read_signatures(path)
            )

        return _run_verification(PackageStatus(name=path.name, distribution=name), run_checks)

    def verify_source(self, source: ComponentSource) -> PackageStatus:
        """Verify the distribution that provides `source`, unless it is loaded from a local path."""
        if source.path:
            return PackageStatus(
                name=source.name, status="source", reason=f"loaded from {source.path}"
            )
        return self.verify_installed(source.distribution).model_copy(update={"name": source.name})

    def verify_installed(self, name: str, wheel: Path | None = None) -> PackageStatus:
        """Verify the signature of the wheel of `name`, and that the installed files match it."""
        distribution = find_distribution(name)
        if distribution is None:
            return PackageStatus(name=name, distribution=name, reason="it is not installed")
        version = read_metadata_field(distribution, "Version")
        base_status = PackageStatus(name=name, distribution=name, version=version)
        direct_url = read_direct_url(distribution)
        if direct_url is not None and "archive_info" not in direct_url:
            return base_status.model_copy(
                update={"status": "source", "reason": "built from source"}
            )

        def run_checks() -> str:
            publisher = self._resolve_publisher(name, version)
            file = wheel or (self._find_signed_wheel(direct_url["url"]) if direct_url else None)
            if file and parse_release(file.name) != (name, str(Version(version))):
                raise VerificationUnavailableError(
                    f"{file.name} is not a wheel of the installed version"
                )
            filename, content, documents = (
                (file.name, file.read_bytes(), self._read_signatures(file))
                if file
                else self._download_wheel(name, distribution)
            )
            reason = self._verify_signature(
                publisher, filename, _compute_sha256(content), documents
            )
            installed_files.verify_installed_files(distribution, content)
            return f"{reason}; the installed files are the wheel's"

        return _run_verification(base_status, run_checks)

    def verify_index_release(self, name: str) -> PackageStatus:
        """Verify the newest non-yanked wheel of `name`, using the index's hash if it lists one."""

        def run_checks() -> str:
            self._resolve_publisher(name, "")
            wheels = [wheel for wheel in self.index.list_wheels(name) if not wheel[1].is_yanked]
            if not wheels:
                raise VerificationUnavailableError(f"{self.index.url} has no wheel of it")
            version, file = max(wheels, key=lambda wheel: (not wheel[0].is_prerelease, wheel[0]))
            publisher = self._resolve_publisher(name, str(version))
            sha256 = (
                file.sha256 or _compute_sha256(self.index.fetch_bytes(file.url) or b"")
            ).lower()
            return self._verify_signature(
                publisher, file.name, sha256, self.index.fetch_signatures(file)
            )

        return _run_verification(PackageStatus(name=name, distribution=name), run_checks)

    @cached_property
    def index(self) -> PackageIndex:
        return PackageIndex(self.index_url, is_offline=self.is_offline)

    def _resolve_publisher(self, name: str, version: str) -> Publisher:
        """Return the expected signer of `name`. Call this first, to avoid a useless download."""
        if self.publisher is None and name not in FIRST_PARTY_DISTRIBUTIONS:
            raise VerificationUnavailableError(
                "it is a community package, with no pinned publisher"
            )
        publisher = self.publisher or load_pinned_publisher()
        if publisher is None:
            raise VerificationUnavailableError("this aidokit has no publisher identity pinned")
        if not (find_spec("sigstore") and find_spec("pypi_attestations")):
            raise VerificationUnavailableError(
                f"sigstore is not installed; {_format_sigstore_instruction()}"
            )
        return publisher.resolve_for_release(name, version)

    def _verify_signature(
        self, publisher: Publisher, filename: str, sha256: str, documents: Sequence[bytes]
    ) -> str:
        """Verify `documents` against `publisher` and `sha256`, and describe the signer."""
        trust_root = self.trust_root or UserSettings.load().trust_root
        signatures.verify_signatures(
            signatures.create_verifier(trust_root), publisher, filename, sha256, documents
        )
        return (
            f"signed by {publisher.identity}, under {trust_root or 'the sigstore production root'}"
        )

    def _read_signatures(self, file: Path) -> list[bytes]:
        """Read `signature_path` if it is set, or else the signature files next to `file`."""
        paths = (
            [self.signature_path]
            if self.signature_path
            else [Path(f"{file}{suffix}") for suffix in SIGNATURE_SUFFIXES]
        )
        return [path.read_bytes() for path in paths if path.is_file()]

    def _find_signed_wheel(self, url: str) -> Path:
        """Return the local wheel at `url`. Raise unless both it and its signature still exist."""
        file = Path(url2pathname(urlsplit(url).path))
        if (
            url.startswith("file:")
            and file.suffix == ".whl"
            and file.is_file()
            and self._read_signatures(file)
        ):
            return file
        raise VerificationUnavailableError(
            "it was installed from a file, with no signature available; see --wheel"
        )

    def _download_wheel(
        self, name: str, distribution: Distribution
    ) -> tuple[str, bytes, list[bytes]]:
        """Download the wheel of `distribution`, and return its filename, content and signatures."""
        lines = (distribution.read_text("WHEEL") or "").splitlines()
        tags = {line.removeprefix("Tag:").strip() for line in lines if line.startswith("Tag:")}
        for version, file in self.index.list_wheels(name):
            common_tags = tags & file.tags
            if (
                common_tags
                and version == Version(distribution.version)
                and (data := self.index.fetch_bytes(file.url))
            ):
                explicit_signatures = (
                    [self.signature_path.read_bytes()] if self.signature_path else []
                )
                return file.name, data, explicit_signatures or self.index.fetch_signatures(file)
        raise VerificationUnavailableError(f"{self.index.url} has no wheel of this version")


def parse_release(filename: str) -> tuple[str, str]:
    """Return the distribution name and version in the wheel or sdist name `filename`."""
    parse_filename = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
    try:
        name, version, *_ = parse_filename(filename)
    except ValueError:
        message = f"{filename} is not named like a wheel or a source distribution"
        raise AidokitError("BAD_INVOCATION", message, "Keep its published name.") from None
    return name, str(version)


def _format_sigstore_instruction() -> str:
    """Return the instruction for installing the dependencies of the `verify` extra."""
    application = find_distribution("aidokit")
    requirements = map(Requirement, (application and application.requires) or ())
    extra_requirements = [
        n for n in requirements if n.marker and n.marker.evaluate({"extra": "verify"})
    ]
    return install_command.format_instruction(
        *(f"{requirement.name}{requirement.specifier}" for requirement in extra_requirements)
    )


def _compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _run_verification(base_status: PackageStatus, run_checks: Callable[[], str]) -> PackageStatus:
    """Call `run_checks`, and return `base_status` updated with the result."""
    try:
        updates = {"status": "verified", "reason": run_checks()}
    except VerificationFailedError as error:
        updates = {"status": "failed", "reason": str(error), "code": error.code}
    except VerificationUnavailableError as error:
        updates = {"status": "unchecked", "reason": str(error)}
    return base_status.model_copy(update=updates)
