"""Build the command that installs a package into the environment that runs aidokit.

Until a publisher is pinned, anyone may own a first-party package name on an index, so first-party
packages are installed from the same source as aidokit itself.
"""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
lazy import tomllib
lazy from urllib.request import url2pathname

from aidokit_core.registry.publisher import load_pinned_publisher
from aidokit_core.registry.sources import (
    FIRST_PARTY_DISTRIBUTIONS,
    find_distribution,
    find_installed_sources,
    read_direct_url,
)

_CLI_DISTRIBUTION = "aidokit"
_CORE_DISTRIBUTION = "aidokit-core"
_WORKSPACE_DISTRIBUTION = "aidokit-workspace"
_RECEIPT_KEYS = frozenset({"requirements", "python", "entrypoints", "options"})
"""The keys of `uv-receipt.toml` that a `uv tool install` command can be rebuilt from."""


def build_install_command(*requirements: str, editable: bool = False) -> str:
    """Return the command that installs `requirements` with this environment's installer.

    Under `uvx` or `pipx run`, whose environments are caches, the command also installs aidokit, so
    that the installation is permanent.
    """
    editable_flag = ["--editable"] if editable else []
    with_options = _repeat_option("--with-editable" if editable else "--with", requirements)
    if pipx_metadata := _read_pipx_metadata():
        package = pipx_metadata["main_package"]
        options = [*_build_pipx_options(package), *editable_flag, *requirements]
        if not _is_pipx_cache():
            return _join_command(["pipx", "inject", Path(sys.prefix).name, *options])
        install_argv = ["pipx", "install", *_build_pipx_options(package), package["package_or_url"]]
        inject_argv = ["pipx", "inject", package["package"], *options]
        return f"{_join_command(install_argv)} && {_join_command(inject_argv)}"
    if _is_uv_cache():
        return _join_command(["uv", "tool", "install", *_build_uvx_arguments(), *with_options])
    if arguments := _build_uv_tool_arguments():
        return _join_command(["uv", "tool", "install", *arguments, *with_options])
    core_distribution = find_distribution(_CORE_DISTRIBUTION)
    if core_distribution and (core_distribution.read_text("INSTALLER") or "").strip() == "uv":
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    return _join_command([*installer, *editable_flag, *requirements])


def format_instruction(*requirements: str) -> str:
    """Return a lowercase instruction ending in the command that makes `requirements` available."""
    if _is_uv_cache():
        launcher = ["uvx", "--from", *_build_uvx_arguments()]
    elif _is_pipx_cache():
        metadata = _read_pipx_metadata()
        package = metadata["main_package"]
        injected_packages = (
            entry["package_or_url"] for entry in metadata["injected_packages"].values()
        )
        launcher = ["pipx", "run", *_build_pipx_options(package)]
        launcher += [
            "--spec",
            package["package_or_url"],
            *_repeat_option("--with", injected_packages),
        ]
    else:
        return f"run: {build_install_command(*requirements)}"
    arguments = [*launcher, *_repeat_option("--with", requirements), _CLI_DISTRIBUTION]
    return f"start aidokit with: {_join_command(arguments)}"


def format_adapter_hint(distribution: str) -> str:
    """Return a hint with the command that installs the first-party adapter `distribution`."""
    source = next(_find_sources(distribution), None)
    if source is None and (
        load_pinned_publisher()
        or not any(map(_get_origin, (_CLI_DISTRIBUTION, _CORE_DISTRIBUTION)))
    ):
        source = _get_index_requirement(distribution)
    if source is None:
        relative_path = f"./{_get_subdirectory(distribution)}"
        return f"In a clone of aidokit, {format_instruction(relative_path)}"
    instruction = format_instruction(source)
    return instruction[0].upper() + instruction[1:]


def _join_command(arguments: Sequence[str]) -> str:
    """Quote `arguments` as a command line for this platform, removing HTTP URL credentials."""
    arguments = [re.sub(r"(https?://)[^/\s]+@", r"\1", argument) for argument in arguments]
    if sys.platform != "win32":
        return shlex.join(arguments)
    # list2cmdline quotes only whitespace, but a version range or a URL has shell operators too.
    quoted_arguments = (subprocess.list2cmdline([argument]) for argument in arguments)
    return " ".join(
        f'"{q}"' if re.fullmatch(r'[^"]*[<>,;&|()][^"]*', q) else q for q in quoted_arguments
    )


def _repeat_option(option: str, values: Iterable[str]) -> list[str]:
    return [argument for value in values for argument in (option, value)]


def _read_pipx_metadata() -> dict[str, Any]:
    """Read `pipx_metadata.json`; return an empty dict if it is missing or malformed."""
    try:
        return dict(json.loads(Path(sys.prefix, "pipx_metadata.json").read_bytes()))
    except OSError, ValueError:
        return {}


def _build_pipx_options(package: dict[str, Any]) -> list[str]:
    """Return the option that repeats the pip arguments of `package`, such as its index URL."""
    arguments = [argument for argument in package["pip_args"] if argument != "--editable"]
    return [f"--pip-args={shlex.join(arguments)}"] if arguments else []


def _is_pipx_cache() -> bool:
    return bool(_read_pipx_metadata()) and Path(sys.prefix).with_name("CACHEDIR.TAG").is_file()


def _is_uv_cache() -> bool:
    """Return whether this environment is in uv's cache, as with `uvx` and `uv run --with`."""
    return any(
        re.fullmatch(r"(archive|builds|environments)-v\d+", directory.name)
        and directory.with_name("CACHEDIR.TAG").is_file()
        for directory in Path(sys.prefix).parents
    )


def _build_uvx_arguments() -> list[str]:
    """Return the aidokit requirement, followed by `--with` options for the other packages.

    uv stores no receipt for a cached environment, so they are derived from the installed packages.
    """
    names = {source.distribution for source in find_installed_sources(())}
    if find_distribution(_WORKSPACE_DISTRIBUTION):  # it depends on every first-party package
        application, names = _WORKSPACE_DISTRIBUTION, names - FIRST_PARTY_DISTRIBUTIONS
    else:
        application = _CLI_DISTRIBUTION
        names = (names | FIRST_PARTY_DISTRIBUTIONS) - {_CLI_DISTRIBUTION}
    extras = ["verify"] if find_distribution("sigstore") else []
    extra_requirements = [
        _format_installed(name) for name in sorted(names) if find_distribution(name)
    ]
    return [_format_installed(application, extras), *_repeat_option("--with", extra_requirements)]


def _build_uv_tool_arguments() -> list[str] | None:
    """Return the arguments of the `uv tool install` command that created this environment.

    On the next upgrade uv removes any package that its receipt lacks, so additions must use that
    command. Return None if there is no receipt, or if it has settings that would be lost.
    """
    try:
        receipt = tomllib.loads(Path(sys.prefix, "uv-receipt.toml").read_text("utf-8"))["tool"]
    except OSError, ValueError, KeyError:
        return None
    options = receipt.get("options", {})
    if receipt.keys() - _RECEIPT_KEYS or options.keys() - {"index", "find-links"}:
        return None
    arguments = ["--python", receipt["python"]] if "python" in receipt else []
    for index in options.get("index", ()):
        if index.get("explicit") or index.get("format", "simple") != "simple":
            return None
        value = f"{index['name']}={index['url']}" if "name" in index else index["url"]
        arguments += ["--default-index" if index.get("default") else "--index", value]
    arguments += _repeat_option("--find-links", options.get("find-links", ()))
    for position, entry in enumerate(receipt["requirements"]):
        name, extras = entry["name"], entry.get("extras", ())
        if "editable" in entry:
            option = "--with-editable" if position else "--editable"
            arguments += [option, _append_extras(entry["editable"], extras)]
            continue
        if entry.keys() <= {"name", "extras", "specifier"}:
            requirement = _append_extras(name, extras) + entry.get("specifier", "")
        elif _get_origin(name) and "marker" not in entry:
            requirement = _format_installed(name, extras, keep_revision=True)
        else:
            return None
        arguments += ["--with", requirement] if position else [requirement]
    return arguments


def _append_extras(name: str, extras: Sequence[str]) -> str:
    return f"{name}[{','.join(extras)}]" if extras else name


def _get_origin(name: str) -> dict[str, Any]:
    """Return the `direct_url.json` of `name`; empty if it is from an index or not installed."""
    distribution = find_distribution(name)
    return (read_direct_url(distribution) if distribution else None) or {}


def _format_url(origin: dict[str, Any], subdirectory: str | None, revision: str | None) -> str:
    url: str = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")
    return f"{url}#subdirectory={subdirectory}" if subdirectory else url


def _format_installed(name: str, extras: Sequence[str] = (), *, keep_revision: bool = False) -> str:
    """Return a requirement that reinstalls the distribution `name` from the same source.

    `keep_revision` uses the requested branch or tag instead of the commit, so upgrades follow it.
    """
    requirement = _append_extras(name, extras)
    if origin := _get_origin(name):
        key = "requested_revision" if keep_revision else "commit_id"
        revision = origin.get("vcs_info", {}).get(key)
        return f"{requirement} @ {_format_url(origin, origin.get('subdirectory'), revision)}"
    distribution = find_distribution(name)
    return f"{requirement}=={distribution.version}" if distribution else requirement


def _get_index_requirement(name: str) -> str:
    """Return `name` with the version range that aidokit's extra for it declares."""
    application = find_distribution(_CLI_DISTRIBUTION)
    requirements = (text.partition(";")[0] for text in (application and application.requires) or ())
    pattern = re.compile(rf"{re.escape(name)}\s*[<>=~!]")
    return next((text.strip() for text in requirements if pattern.match(text)), name)


def _get_subdirectory(distribution: str) -> str:
    return f"packages/{distribution.removeprefix('aidokit-')}"


def _find_sources(distribution: str) -> Iterator[str]:
    """Yield paths or URLs of `distribution` in aidokit's installation source, best first."""
    subdirectory = _get_subdirectory(distribution)
    # Installed from git, the root project installs core from a temporary checkout.
    for origin in filter(
        None, map(_get_origin, (_WORKSPACE_DISTRIBUTION, _CORE_DISTRIBUTION, _CLI_DISTRIBUTION))
    ):
        if "vcs_info" in origin or ("archive_info" in origin and "subdirectory" in origin):
            yield _format_url(origin, subdirectory, origin.get("vcs_info", {}).get("commit_id"))
        elif origin["url"].startswith("file:"):
            path = Path(url2pathname(urlsplit(origin["url"]).path))
            if path.suffix == ".whl":
                wheels = path.parent.glob(f"{distribution.replace('-', '_')}-*.whl")
                yield from map(str, sorted(wheels, key=lambda wheel: -wheel.stat().st_mtime))
            # The clone is the path itself, or holds it as packages/NAME, dist/WHEEL or
            # dist/TAG/WHEEL.
            for clone in (path, *path.parents[1:3]):
                if (clone / subdirectory / "pyproject.toml").is_file():
                    yield str(clone / subdirectory)
