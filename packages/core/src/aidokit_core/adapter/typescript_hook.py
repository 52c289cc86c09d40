"""The hook for CLIs that load a TypeScript plugin instead of running a shell command."""

from importlib import resources
from pathlib import Path

from aidokit_core.adapter.doctor_checks import Finding, doctor_check
from aidokit_core.adapter.hook_entry import CANNOT_START, READ_ONLY_COMMAND_PATTERN
from aidokit_core.contract import DoctorCheck, EmittedFile
from aidokit_core.merge.text import decode_text, normalize_text


def plugin_file(adapter: str, path: str, package: str) -> EmittedFile:
    """Return a file at `path` that concatenates `bridge.ts` and the `plugin.ts` of `package`.

    The plugin calls `consult` with an object whose `event` is one of the watchdog's event kinds and
    whose `cwd` is the CLI's working directory. The dialect of `adapter` returns `{action, reason,
    notice}`.
    """
    bridge = resources.files(__package__).joinpath("bridge.ts").read_text("utf-8")
    bridge = bridge.replace("{{adapter}}", adapter).replace("{{failure}}", CANNOT_START)
    bridge = bridge.replace("{{plain read}}", READ_ONLY_COMMAND_PATTERN)
    plugin_source = resources.files(package).joinpath("plugin.ts").read_text("utf-8")
    return EmittedFile(path=path, content=f"{bridge}\n{plugin_source}", kind="generated")


def is_plugin_installed(root: Path, plugin: EmittedFile) -> bool:
    """Return whether the project at `root` contains `plugin` unmodified.

    The text is compared because a modified plugin could only be verified by running it.
    """
    file = root / plugin.path
    return file.is_file() and normalize_text(decode_text(file.read_bytes())) == plugin.content


def check_plugin(adapter: str, root: Path, plugin: EmittedFile) -> DoctorCheck:
    """Return a check that fails unless the project at `root` contains `plugin` unmodified."""
    stale_finding = Finding(
        "fail", "missing, modified or from another version", "Run `aidokit sync --apply`."
    )
    label = f"{plugin.path} is installed"
    return doctor_check(
        f"{adapter}.plugin",
        label,
        lambda: None if is_plugin_installed(root, plugin) else stale_finding,
        needed_for_hooks=True,
    )
