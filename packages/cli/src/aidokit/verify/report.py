"""Verify the named packages, or a project's adapters and, at the strict tier, its files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

lazy from packaging.utils import canonicalize_name

from aidokit.verify import trust_policy
from aidokit.verify.verification import PackageStatus, PackageVerifier
from aidokit_core.adapter import Finding
from aidokit_core.adapter.watchdog_files import WATCHDOG_DIRECTORY
from aidokit_core.errors import AidokitError
from aidokit_core.install import audit, lock
from aidokit_core.install.lock import InstallLock, LockRecord
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.install.reconcile import is_unmodified
from aidokit_core.registry import sources
from aidokit_core.registry.settings import UserSettings
from aidokit_watchdog.service import find_secrets


@dataclass(frozen=True)
class VerificationReport:
    """The package statuses and file findings of one `verify` run."""

    statuses: list[PackageStatus]
    findings: list[Finding]
    has_checked_files: bool = False
    is_verification_required: bool = False
    """True if packages were named explicitly, in which case an unverified one is a failure."""

    @property
    def failure(self) -> AidokitError | None:
        if failed_names := [s.name for s in self.statuses if s.status == "failed"]:
            hint = "Do not use it. Fetch or install it again, and report it if this persists."
            message = f"verification failed: {', '.join(failed_names)}"
        elif self.findings:
            hint = "Restore changed files from git, and revoke and remove any secret."
            message = "the project does not pass the checks of its strict tier"
        elif self.is_verification_required and (
            unverified := [s for s in self.statuses if s.status != "verified"]
        ):
            hint = "Install a signed release, or name its signer with --identity and --issuer."
            message = f"not verified: {', '.join(status.name for status in unverified)}"
        else:
            return None
        return AidokitError("VALIDATION_FAILED", message, hint)


def verify_targets(
    verifier: PackageVerifier, targets: Sequence[str], wheel_path: Path | None
) -> VerificationReport:
    """Verify `targets`, each a package file or the name of an installed adapter or distribution."""
    statuses = [_verify_target(verifier, target, wheel_path) for target in targets]
    return VerificationReport(statuses, [], is_verification_required=True)


def _verify_target(
    verifier: PackageVerifier, target: str, wheel_path: Path | None
) -> PackageStatus:
    if target.endswith((".whl", ".tar.gz")):
        if not Path(target).is_file():
            raise AidokitError(
                "BAD_INVOCATION", "there is no such file", "Check the path.", path=target
            )
        return verifier.verify_file(Path(target))
    name = _find_adapter_distribution(target) or canonicalize_name(target)
    if not name or sources.find_distribution(name) is None:
        hint = "Give a wheel, or a name that `aidokit adapters` lists."
        raise AidokitError("ADAPTER_NOT_FOUND", f"{target!r} is not installed", hint)
    return verifier.verify_installed(name, wheel_path)


def _find_adapter_distribution(adapter_name: str) -> str | None:
    """Return the distribution of `adapter_name`, preferring built-in and trusted ones."""
    matches = [
        s
        for s in sources.find_installed_sources(UserSettings.load().trusted_distributions)
        if s.name == adapter_name
    ]
    matches.sort(key=lambda source: source.trust_level == "untrusted")
    return sources.BUILT_IN_DISTRIBUTIONS["adapter"].get(adapter_name) or next(
        (s.distribution for s in matches), None
    )


def verify_project(verifier: PackageVerifier, tree: OverlayTree) -> VerificationReport:
    """Verify the adapters of the project in `tree`, or all installed ones outside a project.

    No adapter is imported.
    """
    config = ProjectConfig.find(tree)
    if config is None:
        installed_sources = sources.filter_authorized(
            sources.find_installed_sources(UserSettings.load().trusted_distributions)
        )
        return VerificationReport(
            [verifier.verify_source(s) for s in installed_sources if s.kind == "adapter"], []
        )
    statuses = [
        verifier.verify_installed(distribution).model_copy(update={"name": name})
        if (distribution := _find_adapter_distribution(name))
        else PackageStatus(name=name, reason="no installed package provides it")
        for name in config.adapters
    ]
    if config.tier != "strict":
        return VerificationReport(statuses, [])
    consent_findings = [
        Finding(
            "fail",
            f"the audit log has no consent to the unverified {status.name}",
            "Give it with `aidokit sync --apply --allow-unverified`.",
            "CONSENT_MISSING",
        )
        for status in trust_policy.filter_missing_consent(tree, statuses)
        if status.status != "failed"
    ]
    return VerificationReport(
        statuses, [*consent_findings, *_check_emitted_files(tree)], has_checked_files=True
    )


def _check_emitted_files(tree: OverlayTree) -> list[Finding]:
    """Compare the managed files in `tree` with the lock, and scan them for secrets."""
    records = InstallLock.load(tree).files
    if not records:
        return [Finding("fail", "the lock is missing", code="FILE_MISSING", path=lock.LOCK_PATH)]
    findings = [
        finding
        for path, record in records.items()
        if (finding := _check_file_drift(tree, path, record))
    ]
    for file in sorted((tree.root / WATCHDOG_DIRECTORY).rglob("*")):
        path = file.relative_to(tree.root).as_posix()
        if (
            file.is_file()
            and file.parent.name != "__pycache__"
            and tree.find_real_path(path) not in records
        ):
            findings.append(
                Finding("fail", "aidokit did not write it", code="FILE_ADDED", path=path)
            )
    for path in (*records, lock.LOCK_PATH, audit.AUDIT_LOG_PATH):
        if tree.find_real_path(path) == path:
            findings += _scan_for_secrets(path, tree.read_text(path) or "")
    return findings


def _check_file_drift(tree: OverlayTree, path: str, record: LockRecord) -> Finding | None:
    """Return a finding if the file at `path` is missing or differs from its lock `record`."""
    if record.kind == "starter":  # starter files are owned by the user
        return None
    text = tree.read_text(path) if tree.find_real_path(path) == path else None
    if text is None:
        return Finding("fail", "it is missing from the project", code="FILE_MISSING", path=path)
    try:
        if is_unmodified(path, record, text):
            return None
    except AidokitError as error:
        return Finding("fail", error.message, code="FILE_CHANGED", path=path)
    subject = {"block": "the managed block is", "entries": "the managed entries are"}.get(
        record.kind
    )
    return Finding(
        "fail", f"{subject or 'it is'} not as aidokit wrote it", code="FILE_CHANGED", path=path
    )


def _scan_for_secrets(path: str, text: str) -> Iterator[Finding]:
    for code, offset in find_secrets(text):
        line = text.count("\n", 0, offset) + 1
        yield Finding("fail", "this looks like a secret", code=code, path=path, line=line)
