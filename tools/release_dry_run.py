"""Simulate a first release from a copy of the checkout, and install it as a user would.

The copy starts with no tags. The certificate authority, the transparency log and the index are on
loopback.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path

from sigstore.models import ClientTrustConfig

import release
from aidokit_core.registry.publisher import load_pinned_publisher
from release_rules import APPLICATION_PACKAGE, CORE_PACKAGE, WATCHDOG_PACKAGE
from support.package_index import LocalIndex
from support.signing import OIDC_ISSUER, LocalSigstore
from wheels import (
    REPOSITORY_ROOT,
    Package,
    VirtualEnvironment,
    discover_packages,
    resolve_workspace_dependencies,
    run_command,
)

IDENTITY_TEMPLATE = (
    "https://example.invalid/.github/workflows/release.yml@refs/tags/{name}-v{version}"
)
PUBLISHER_CONFIG_PATH = "packages/core/src/aidokit_core/registry/publisher.json"
RELEASED_ADAPTERS = ("claude-code", "codex", "copilot")
INSTALLED_ADAPTER = "codex"


def copy_checkout(environment: VirtualEnvironment) -> Path:
    """Copy the checkout into a repository with one commit, no tags and a test publisher."""
    checkout = environment.create_repository("checkout")
    file_names = run_command(
        "git", "ls-files", "-zco", "--exclude-standard", cwd=REPOSITORY_ROOT
    ).split("\0")
    for name in (name for name in file_names if (REPOSITORY_ROOT / name).is_file()):
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY_ROOT / name, checkout / name)
    (checkout / PUBLISHER_CONFIG_PATH).write_text(
        json.dumps({"identity": IDENTITY_TEMPLATE, "issuer": OIDC_ISSUER})
    )
    git_command = ("git", "-c", "user.name=Rehearsal", "-c", "user.email=rehearsal@example.invalid")
    for command in (("add", "."), ("commit", "-qm", "Release")):
        run_command(*git_command, *command, cwd=checkout, env=environment.variables)
    return checkout


def sort_by_dependencies(packages: Mapping[str, Package]) -> list[Package]:
    """Sort `packages` topologically by their requirements, including those of extras."""
    graph = {
        name: [
            requirement.name
            for requirement in package.get_requirements(include_extras=True)
            if requirement.name in packages
        ]
        for name, package in packages.items()
    }
    return [packages[name] for name in TopologicalSorter(graph).static_order()]


def sign_files(files: Sequence[Path], sigstore: LocalSigstore, identity: str) -> list[Path]:
    config = ClientTrustConfig.from_json(sigstore.trust_config_path.read_text())
    return release.sign_artifacts(files, config, sigstore.create_token(identity))


def release_packages(
    checkout: Path, environment: VirtualEnvironment, sigstore: LocalSigstore, output_directory: Path
) -> None:
    """Tag, build, sign and verify the first release of `checkout` into `output_directory`."""
    packages = discover_packages(checkout)
    publisher = load_pinned_publisher(checkout / PUBLISHER_CONFIG_PATH)
    assert publisher is not None
    for package in packages.values():
        release.check_rules(package, packages)
    selected_packages = {
        package.name: package
        for name in (
            APPLICATION_PACKAGE,
            *(f"aidokit-adapter-{name}" for name in RELEASED_ADAPTERS),
        )
        for package in resolve_workspace_dependencies(packages[name], packages)
    }
    for package in sort_by_dependencies(selected_packages):
        print(f"\nReleasing {package.tag}", flush=True)
        run_command("git", "tag", package.tag, cwd=checkout, env=environment.variables)
        with tempfile.TemporaryDirectory() as scratch_directory:
            files = release.prepare_artifacts(
                package, selected_packages, Path(scratch_directory), is_quick=True
            )
            identity = publisher.resolve_for_release(package.name, package.version).identity
            attestations = sign_files(files, sigstore, identity)
            release.verify_artifacts(files, publisher, sigstore.trust_root_path)
            for file in (*files, *attestations):
                shutil.copy(file, output_directory)


def install_from_index(
    environment: VirtualEnvironment, index: LocalIndex, required_packages: Sequence[Package]
) -> None:
    """Install the application from `index`, and check that it downloads `required_packages`.

    Third-party libraries are installed first, so that aidokit resolves against `index` alone.
    """
    names = {package.name for package in required_packages}
    requirements = (
        requirement
        for package in required_packages
        for requirement in package.get_requirements(include_extras=True)
    )
    environment.install_packages(
        *(requirement for requirement in requirements if not requirement.name.startswith("aidokit"))
    )
    # `environment.variables` sets no other index. With --no-cache the files are copies, not links,
    # so the tamper cases modify nothing outside the environment.
    install_command = (sys.executable, "-m", "uv", "pip", "install", "-q")
    options = ["--no-config", "--no-cache", "--python", environment.directory / "venv"]
    options += ["--default-index", index.simple_url]
    run_command(
        *install_command,
        *options,
        f"{APPLICATION_PACKAGE}[{INSTALLED_ADAPTER}]",
        env=environment.variables,
    )
    downloads = (path for path, _ in index.requests if path.startswith("/files/"))
    downloaded = {Path(path).name.partition("-")[0].replace("_", "-") for path in downloads}
    if downloaded != names:
        sys.exit(f"Expected downloads of {sorted(names)}, but got {sorted(downloaded)}.")
    print(f"\nInstalled {APPLICATION_PACKAGE}[{INSTALLED_ADAPTER}] from the loopback index.")


def check_verify(
    environment: VirtualEnvironment, expected: Mapping[str, str], *targets: str
) -> None:
    """Run `aidokit verify` on `targets`, and exit unless its report matches `expected`.

    `expected` maps each package name to `verified` or to an error code.
    """
    exit_code = 0 if set(expected.values()) == {"verified"} else 60
    report = environment.run_program(
        "aidokit", "verify", *targets, "--json", expected_code=exit_code
    )
    actual = {
        entry["name"]: entry.get("code") or entry["status"]
        for entry in json.loads(report)["packages"]
    }
    if actual != expected:
        sys.exit(f"Expected {expected} from `aidokit verify`, but got:\n{report}")
    print(f"{' '.join(('aidokit verify', *targets))}: {', '.join(sorted(set(actual.values())))}.")


def check_adapter_verification(
    environment: VirtualEnvironment, name: str, case_name: str, error_code: str | None
) -> None:
    """Exit unless `verify` and `init` both reject the adapter `name` with `error_code`.

    If `error_code` is None, both must accept it.
    """
    report = environment.run_program(
        "aidokit", "verify", name, "--json", expected_code=60 if error_code else 0
    )
    [package] = json.loads(report)["packages"]
    project = environment.create_repository(case_name)
    init_arguments = ("init", project, "--adapter", name, "--tier", "strict", "--yes", "--json")
    init_output = environment.run_program(
        "aidokit", *init_arguments, expected_code=11 if error_code else 0
    )
    is_initialized = (project / ".aido").exists()
    if (
        package.get("code") != error_code
        or (error_code or ": verified") not in init_output
        or is_initialized != (not error_code)
    ):
        sys.exit(f"With {case_name}, expected {error_code or 'verified'}:\n{report}{init_output}")
    print(f"With {case_name}: {error_code or 'verified'}.")


@contextmanager
def tamper_with_file(file: Path) -> Iterator[None]:
    original = file.read_bytes()
    file.write_bytes(original + os.linesep.encode())
    try:
        yield
    finally:
        file.write_bytes(original)


def find_installed_module(environment: VirtualEnvironment, distribution: str) -> Path:
    return next(environment.directory.glob(f"venv/**/{distribution.replace('-', '_')}/__init__.py"))


def simulate_release(scratch_directory: Path, sigstore: LocalSigstore) -> None:
    environment = VirtualEnvironment(scratch_directory / "user")
    index_directory = scratch_directory / "index"
    index_directory.mkdir()
    checkout = copy_checkout(environment)
    release_packages(checkout, environment, sigstore, index_directory)

    packages, name = discover_packages(checkout), INSTALLED_ADAPTER
    adapter = packages[f"aidokit-adapter-{name}"]
    required_packages = [
        *resolve_workspace_dependencies(packages[APPLICATION_PACKAGE], packages),
        adapter,
    ]
    [wheel] = index_directory.glob(f"{adapter.name.replace('-', '_')}-*.whl")
    with LocalIndex(index_directory) as index:
        install_from_index(environment, index, required_packages)
        settings = {"indexUrl": index.simple_url, "trustRoot": str(sigstore.trust_root_path)}
        (environment.home / "config.json").write_text(json.dumps(settings))
        environment.variables["AIDO_HOME"] = str(environment.home)
        check_verify(environment, {name: "verified"})
        expected = {package.name: "verified" for package in required_packages}
        check_verify(environment, expected, *expected)
        check_adapter_verification(environment, name, "the release as signed", None)

        with (
            tamper_with_file(find_installed_module(environment, CORE_PACKAGE)),
            tamper_with_file(find_installed_module(environment, WATCHDOG_PACKAGE)),
        ):
            expected = dict.fromkeys((CORE_PACKAGE, WATCHDOG_PACKAGE), "INSTALLED_FILE_CHANGED")
            check_verify(environment, expected, *expected)
        with tamper_with_file(wheel):
            check_adapter_verification(environment, name, "a changed wheel", "BYTES_CHANGED")
        with tamper_with_file(find_installed_module(environment, adapter.name)):
            check_adapter_verification(
                environment, name, "a changed installed file", "INSTALLED_FILE_CHANGED"
            )
        [attestation] = sign_files([wheel], sigstore, "https://other.invalid/")
        check_adapter_verification(environment, name, "a wrong identity", "IDENTITY_MISMATCH")
        attestation.unlink()
        check_adapter_verification(environment, name, "no signature", "SIGNATURE_MISSING")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, LocalSigstore(directory) as local_sigstore:
        simulate_release(Path(directory), local_sigstore)
