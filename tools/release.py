"""Check, build, sign and verify one package into dist/, without uploading it."""

import argparse
import os
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pypi_attestations import Attestation, Distribution
from sigstore.models import ClientTrustConfig
from sigstore.oidc import IdentityToken, detect_credential
from sigstore.sign import SigningContext

import release_rules
from aidokit.verify.verification import PackageVerifier
from aidokit_core.registry import Registry
from aidokit_core.registry.publisher import Publisher, load_pinned_publisher
from wheels import (
    REPOSITORY_ROOT,
    Package,
    VirtualEnvironment,
    discover_packages,
    resolve_workspace_dependencies,
)


def select_package(selector: str, packages: dict[str, Package]) -> Package:
    for package in packages.values():
        if selector in (package.name, package.directory.name, package.tag):
            return package
    tags = "".join(
        f"\n  {package.directory.name:<22}{package.tag}" for package in packages.values()
    )
    sys.exit(f"{selector!r} matches no package name, directory or current tag. Available:{tags}")


def check_rules(package: Package, packages: dict[str, Package]) -> None:
    """Exit with every release rule that `package` violates."""
    registry = Registry.discover()
    loaders = {**registry.stack_packs, **registry.adapters}
    manifests = [loaders[name]().manifest for name in package.entry_point_names]
    if violations := release_rules.find_violations(package, packages, manifests):
        sys.exit("\n  ".join([f"{package.tag} cannot be released:", *violations]))
    print(f"{package.tag} passes the changelog and version checks.")


def prepare_artifacts(
    package: Package,
    packages: dict[str, Package],
    scratch_directory: Path,
    *,
    is_quick: bool = False,
) -> list[Path]:
    """Build and check the wheel and the sdist of `package`, and return their paths for signing.

    With `is_quick`, adapters run only the conformance checks that start no process.
    """
    check_rules(package, packages)
    options = ["--quick"] if is_quick else []
    files = build_reproducible_artifacts(package, scratch_directory)
    print("The wheel and the source distribution were rebuilt to the same bytes.")

    environment = VirtualEnvironment(scratch_directory / "isolated")
    required_packages = resolve_workspace_dependencies(package, packages)
    environment.install_packages(
        files[0],
        *(sibling.build_wheel(scratch_directory / "siblings") for sibling in required_packages[1:]),
    )
    print(environment.check_installed_packages([package], *options))
    if not package.entry_point_names:  # the watchdog, core and the CLI: run every adapter's checks
        other_packages = [
            sibling for sibling in packages.values() if sibling not in required_packages
        ]
        environment.install_packages(
            *(sibling.build_wheel(scratch_directory / "siblings") for sibling in other_packages)
        )
        print(
            environment.check_installed_packages(
                (sibling for sibling in packages.values() if sibling.entry_point_names), *options
            )
        )
    return files


def build_reproducible_artifacts(package: Package, scratch_directory: Path) -> list[Path]:
    """Build the wheel and the sdist of `package` twice, and exit if the builds differ.

    The second wheel is built from the unpacked sdist, as a third party would build it.
    """
    files = [
        package.build_wheel(scratch_directory / "first"),
        package.build_sdist(scratch_directory / "first"),
    ]
    with tarfile.open(files[1]) as archive:
        archive.extractall(scratch_directory / "unpacked", filter="data")
    unpacked_package = Package(*(scratch_directory / "unpacked").iterdir())
    rebuilt_files = [
        unpacked_package.build_wheel(scratch_directory / "second"),
        package.build_sdist(scratch_directory / "second"),
    ]
    for original_file, rebuilt_file in zip(files, rebuilt_files, strict=True):
        if original_file.read_bytes() != rebuilt_file.read_bytes():
            sys.exit(f"{original_file.name} is not reproducible: the two builds differ.")
    return files


def sign_artifacts(files: Sequence[Path], config: ClientTrustConfig, token: str) -> list[Path]:
    """Write a PEP 740 attestation next to each of `files`, and return the attestation paths."""
    attestations = [Path(f"{file}.publish.attestation") for file in files]
    config.force_tlog_version = 1  # attestations cannot carry the entries of Rekor v2
    with SigningContext.from_trust_config(config).signer(IdentityToken(token)) as signer:
        for file, attestation in zip(files, attestations, strict=True):
            signed_attestation = Attestation.sign(signer, Distribution.from_file(file))
            attestation.write_text(signed_attestation.model_dump_json(), "utf-8")
    return attestations


def verify_artifacts(
    files: Sequence[Path], publisher: Publisher, trust_root: Path | None = None
) -> None:
    """Verify `files` against `publisher` as `aidokit verify` does, and exit on a failure."""
    for result in map(PackageVerifier(publisher, trust_root).verify_file, files):
        if result.status != "verified":
            sys.exit(result.summary_line)
        print(result.summary_line)


def main() -> None:
    parser = argparse.ArgumentParser("nox -s release --", description=__doc__)
    parser.add_argument(
        "package", help="a directory in packages/, a distribution, or a release tag"
    )
    parser.add_argument("--unsigned", action="store_true", help="stop before signing")
    arguments = parser.parse_args()
    packages, publisher = discover_packages(), load_pinned_publisher()
    package = select_package(arguments.package, packages)
    output_directory = REPOSITORY_ROOT / "dist" / package.tag
    with tempfile.TemporaryDirectory() as scratch_directory:
        files = prepare_artifacts(package, packages, Path(scratch_directory))
        if not arguments.unsigned:
            can_sign = publisher and os.environ.get("GITHUB_ACTIONS")
            # The token is short-lived, so request it only after the build.
            token = detect_credential() if can_sign else None
            if publisher is None or token is None:
                reason = (
                    "only the release workflow can sign" if publisher else "no publisher is set"
                )
                sys.exit(f"Not signed: {reason}. Add --unsigned to keep the files without signing.")
            attestations = sign_artifacts(files, ClientTrustConfig.production(), token)
            verify_artifacts(files, publisher)
            files += attestations
        shutil.rmtree(output_directory, ignore_errors=True)
        output_directory.mkdir(parents=True)
        for file in files:
            shutil.copy(file, output_directory)
    outcome = "Unsigned, and not verified" if arguments.unsigned else "Ready to upload"
    print(f"{outcome}: {output_directory}")


if __name__ == "__main__":
    main()
