"""Generate the initial files of an adapter project or a team skill, for `aidokit new`."""

import re
from pathlib import Path

from packaging.version import Version

from aidokit_core import __version__, kit
from aidokit_core.contract import CONTRACT_VERSION, SPEC_VERSION
from aidokit_core.contract.base import SLUG_HINT, is_slug
from aidokit_core.errors import AidokitError
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.plan import InstallPlan
from aidokit_core.install.project_config import ProjectConfig
from aidokit_core.registry import install_command, sources
from aidokit_watchdog.service import __version__ as watchdog_version

_TEMPLATE_DIRECTORY = Path(__file__).with_name("adapter")
# The generated adapter keeps its files in `.NAME/`.
_RESERVED_DIRECTORY_NAMES = ("git", "aido", "aido-staging")


def plan_adapter(tree: OverlayTree, name: str) -> InstallPlan:
    """Plan a hatch project for the adapter `name`, in a directory named after its distribution."""
    _check_adapter_name(name)
    distribution = f"aidokit-adapter-{name}"
    variables = {
        "name": name,
        "distribution": distribution,
        "package": distribution.replace("-", "_"),
        "spec": SPEC_VERSION,
        "contract": CONTRACT_VERSION,
        "sdk": _format_version_range(__version__),
        "watchdog": _format_version_range(watchdog_version),
    }
    directory = tree.root / distribution
    if directory.is_dir() and any(entry.name != ".git" for entry in directory.iterdir()):
        raise _build_path_exists_error(distribution)
    for template in sorted(_TEMPLATE_DIRECTORY.rglob("*.tmpl")):
        path = template.relative_to(_TEMPLATE_DIRECTORY).as_posix().removesuffix(".tmpl")
        path = path.replace("gitignore", ".gitignore").replace("package", variables["package"])
        text = re.sub(
            r"\{\{(\w+)\}\}", lambda match: variables[match[1]], template.read_text("utf-8")
        )
        _create_file(tree, f"{distribution}/{path}", text)
    command = install_command.build_install_command(f"./{distribution}", editable=True)
    steps = [
        f"Install it beside aidokit: {command}",
        f"Let aidokit load it: aidokit adapters trust {distribution}",
        f"Check it: aidokit conformance {name}",
        "Fit it to the real CLI. Its README.md says where.",
    ]
    return InstallPlan(tree, next_steps=steps)


def plan_skill(tree: OverlayTree, name: str) -> InstallPlan:
    """Plan the template of the team skill `name` in `tree`."""
    ProjectConfig.load(tree)
    skill = kit.emit_skill_template(name)
    if tree.read_text(flat_path := skill.path.removesuffix("/SKILL.md") + ".md") is not None:
        raise _build_path_exists_error(flat_path)
    _create_file(tree, skill.path, skill.content)
    return InstallPlan(tree, next_steps=[f"Write {skill.path}.", "Run `aidokit sync --apply`."])


def _format_version_range(min_version: str) -> str:
    """Return the specifier from `min_version` up to, and excluding, the next minor release."""
    version = Version(min_version)
    return f">={version},<{version.major}.{version.minor + 1}"


def _check_adapter_name(name: str) -> None:
    """Raise BAD_INVOCATION if `name` is invalid, reserved or already in use."""
    if not is_slug(name):
        raise AidokitError("BAD_INVOCATION", f"{name!r} cannot be an adapter's name", SLUG_HINT)
    reserved_error = (
        f"the directory .{name} is reserved" if name in _RESERVED_DIRECTORY_NAMES else None
    )
    if problem := reserved_error or sources.find_name_conflict("adapter", name):
        raise AidokitError("BAD_INVOCATION", problem, "Pick another name.")


def _create_file(tree: OverlayTree, path: str, text: str) -> None:
    if tree.find_conflicting_path(path) or tree.read_text(path) is not None:
        raise _build_path_exists_error(path)
    tree.write_file(path, text)


def _build_path_exists_error(path: str) -> AidokitError:
    hint = "Pick another name, or move the existing path."
    return AidokitError("BAD_INVOCATION", "the path already exists", hint, path=path)
