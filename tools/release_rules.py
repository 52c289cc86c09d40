"""Check the version rules that a package must satisfy for release. See docs/releasing.md."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import VERSION_PATTERN, Version

from aidokit_core.contract import AdapterManifest, StackPackManifest
from aidokit_core.registry import versions
from aidokit_watchdog.system.git import Git
from wheels import Package

APPLICATION_PACKAGE, CORE_PACKAGE, WATCHDOG_PACKAGE = "aidokit", "aidokit-core", "aidokit-watchdog"
EXACT_PIN_REASONS = {
    (APPLICATION_PACKAGE, CORE_PACKAGE): "uses its private modules",
    (CORE_PACKAGE, WATCHDOG_PACKAGE): "copies its source into projects",
}
"""The reason that a requirement must be an exact pin, keyed by `(package, dependency)`."""
REMOTE_TIMEOUT_SECONDS = 20
_VERSION_FORMAT = r"\d+\.\d+\.\d+(?:(?:a|b|rc)\d+)?"
_DECLARED_VERSION_PATTERN = re.compile(
    r"""^(spec|contract)_?version\b.*?["']([\d.]+)""", re.I | re.M
)


def find_violations(
    package: Package,
    packages: Mapping[str, Package],
    manifests: Sequence[AdapterManifest | StackPackManifest],
) -> list[str]:
    """Return a message for each release rule that `package` violates.

    `manifests` are those of the adapters and stack packs in `package`.
    """
    return [
        *_check_git_state(package),
        *_check_tags_fetched(package),
        *_check_changelog(package),
        *_check_dependency_ranges(package, packages),
        *(
            violation
            for manifest in manifests
            for violation in _check_manifest(manifest, package, packages[CORE_PACKAGE].version)
        ),
        *_check_declared_versions(package),
        *(_check_deprecation_period(package) if package.name == CORE_PACKAGE else ()),
    ]


def _run_git(package: Package, *arguments: str) -> str:
    """Run git in the directory of `package`, and return its output, or "" if it fails."""
    return Git(str(package.directory)).read_line(*arguments) or ""


def _check_git_state(package: Package) -> Iterator[str]:
    head = _run_git(package, "rev-parse", "HEAD")
    if not head or _run_git(package, "status", "--porcelain", "."):
        yield f"{package.directory.name} has changes that are not committed"
    if _run_git(package, "rev-list", "-1", f"refs/tags/{package.tag}") not in ("", head):
        yield f"{package.tag} is the tag of another commit, so raise the version"


def _parse_tag_versions(package: Package, tags: Iterable[str]) -> set[Version]:
    """Return the versions of `package` in `tags`, ignoring all other tags."""
    pattern = re.compile(rf"{re.escape(package.name)}-v({_VERSION_FORMAT})")
    return {Version(match[1]) for tag in tags if (match := pattern.fullmatch(tag))}


def _list_tagged_versions(package: Package) -> set[Version]:
    return _parse_tag_versions(package, _run_git(package, "tag", "--list").split())


def _list_remote_tags(package: Package, remote: str) -> list[str] | None:
    """Return the tags of `remote`, or None if it is unreachable, needs a login or times out."""
    try:
        result = subprocess.run(
            ["git", "ls-remote", "--tags", "--refs", remote],
            cwd=package.directory,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
            timeout=REMOTE_TIMEOUT_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return None
    return [line.partition("refs/tags/")[2] for line in result.stdout.splitlines()]


def _check_tags_fetched(package: Package) -> Iterator[str]:
    """Report release tags that may exist on a remote but not in this clone.

    This distinguishes a version that was never released from a tag that was not fetched.
    """
    local_versions = _list_tagged_versions(package)
    is_shallow = _run_git(package, "rev-parse", "--is-shallow-repository") == "true"
    for remote in _run_git(package, "remote").split():
        tags = _list_remote_tags(package, remote)
        fetch_hint = f"run `git fetch --tags {remote}`"
        if tags is not None:
            for version in sorted(_parse_tag_versions(package, tags) - local_versions):
                yield f"the tag {package.name}-v{version} is only on {remote}; {fetch_hint}"
        elif is_shallow or _run_git(package, "config", f"remote.{remote}.tagOpt") == "--no-tags":
            yield f"this clone may lack tags, and {remote} is unreachable; {fetch_hint}"


def _read_changelog_entries(package: Package) -> list[tuple[str, str]]:
    """Return the first word of the heading and the body of each changelog section."""
    text = (package.directory / "CHANGELOG.md").read_text("utf-8-sig")
    parts = re.split(r"^## +\[?([^\s\]]+).*$", text, flags=re.M)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def _list_changelog_versions(package: Package) -> list[Version]:
    titles = (title for title, _ in _read_changelog_entries(package))
    return [Version(title) for title in titles if re.fullmatch(VERSION_PATTERN, title, re.X | re.I)]


def _check_changelog(package: Package) -> Iterator[str]:
    if not re.fullmatch(_VERSION_FORMAT, package.version):
        yield f"{package.version} is not of the form 1.2.3 or 1.2.3rc1"
    title, text = next(iter(_read_changelog_entries(package)), ("nothing", ""))
    if title != package.version:
        yield f"the changelog starts with {title}, and the version is {package.version}"
    elif not text.strip():
        yield f"the changelog has an empty section for {title}"
    elif newer_versions := [
        version for version in _list_changelog_versions(package)[1:] if version >= Version(title)
    ]:
        yield f"{title} does not come after {newer_versions[0]}, which the changelog already has"


def _check_dependency_ranges(package: Package, packages: Mapping[str, Package]) -> Iterator[str]:
    for requirement in package.get_requirements(include_extras=True):
        if requirement.name not in packages:
            continue
        if reason := EXACT_PIN_REASONS.get((package.name, requirement.name)):
            dependency = packages[requirement.name]
            if str(requirement.specifier) != (pin := f"=={dependency.version}"):
                yield (
                    f"{requirement} must be {requirement.name}{pin}, since {package.name} {reason}"
                )
            elif _has_unreleased_changes(dependency):
                yield f"{requirement.name} has changed since {dependency.tag}; release it first"
        elif not {">=", "<"} <= {clause.operator for clause in requirement.specifier}:
            yield f"{requirement} needs a lower and an upper bound"
        elif not requirement.specifier.contains(
            packages[requirement.name].version, prereleases=True
        ):
            yield f"{requirement} excludes the current version {packages[requirement.name].version}"


def _has_unreleased_changes(package: Package) -> bool:
    """Return whether src/ of `package` differs from its version's tag, if that tag exists."""
    return bool(_run_git(package, "diff", "--name-only", f"refs/tags/{package.tag}", "--", "src"))


def _check_manifest(
    manifest: AdapterManifest | StackPackManifest, package: Package, core_version: str
) -> Iterator[str]:
    if incompatibility := versions.find_incompatibility(manifest, core_version):
        yield f"{manifest.name}: {incompatibility}"
        return
    yield from versions.list_deprecations(manifest)
    core_specifier = next(
        requirement.specifier
        for requirement in package.get_requirements()
        if requirement.name == CORE_PACKAGE
    )
    if SpecifierSet(manifest.sdk_version) != core_specifier:
        yield (
            f"{manifest.name}: sdkVersion {manifest.sdk_version} "
            f"is not its range over {CORE_PACKAGE}"
        )


def _check_declared_versions(package: Package) -> Iterator[str]:
    """Check changes to the spec and contract versions since the previous tagged release."""
    current = Version(package.version)
    previous_versions = [
        version
        for version in _list_tagged_versions(package)
        if version < current and not version.is_prerelease
    ]
    if not previous_versions:
        return
    tag = f"{package.name}-v{max(previous_versions)}"
    path = "src/aidokit_core/contract/base.py" if package.name == CORE_PACKAGE else "*adapter.md"
    old_versions, new_versions = (
        {name.lower(): Version(number) for name, number in _DECLARED_VERSION_PATTERN.findall(text)}
        for text in (
            _run_git(package, "grep", "-h", "", commit, "--", path) for commit in (tag, "HEAD")
        )
    )
    for name, old_version in old_versions.items():
        is_breaking = new_versions[name].major != old_version.major
        component_count = 1 if is_breaking and current.major else 2
        if (
            new_versions[name] != old_version
            and current.release[:component_count]
            == max(previous_versions).release[:component_count]
        ):
            release_type = "major" if component_count == 1 else "minor"
            yield (
                f"the {name} went from {old_version} to {new_versions[name]}, "
                f"which requires a {release_type} release"
            )
        is_listed = old_version.major in versions.SUPERSEDING_RELEASES[f"{name}Version"]
        if is_breaking and package.name == CORE_PACKAGE and not is_listed:
            yield f"{name} {old_version.major} must stay loadable: add it to SUPERSEDING_RELEASES"


def _check_deprecation_period(core: Package) -> Iterator[str]:
    """Check that skipped versions of `core` do not shorten an old contract's deprecation period."""
    minor_releases = {
        version.release[:2]
        for version in _list_changelog_versions(core)
        if not version.is_prerelease
    }
    for field, superseding_releases in versions.SUPERSEDING_RELEASES.items():
        for major, release in superseding_releases.items():
            last_supported = versions.compute_last_supported_release(release)
            supporting_releases = [
                minor_release
                for minor_release in minor_releases
                if Version(release).release[:2] < minor_release <= last_supported
            ]
            if (
                Version(core.version).release[:2] > last_supported
                and len(supporting_releases) < versions.DEPRECATION_MINOR_RELEASES
            ):
                yield (
                    f"{field} {major} would end after {len(supporting_releases)} "
                    f"of {versions.DEPRECATION_MINOR_RELEASES} releases"
                )
