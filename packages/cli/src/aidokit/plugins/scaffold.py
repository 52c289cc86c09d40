"""Generate the files of a new plugin."""

from os.path import lexists
from pathlib import Path

from aidokit.plugins import lint
from aidokit.plugins.loading import MANIFEST_FILE_NAMES, SCHEMA_FILE_NAME
from aidokit_core.artifacts.schemas import render_schema
from aidokit_core.errors import AidokitError
from aidokit_core.plugins.manifest import Manifest

_TEMPLATE_DIRECTORY = Path(__file__).parent / "template"


def render_starter_files(name: str, directory: Path) -> dict[Path, str]:
    """Render the files of a new plugin `name` in `directory`. Raise if any already exists."""
    if not lint.PLUGIN_NAME_PATTERN.fullmatch(name):
        raise AidokitError(
            "BAD_INVOCATION", f"{name!r} is not a valid plugin name", lint.NAMING_HINT
        )
    texts = {
        file.relative_to(_TEMPLATE_DIRECTORY).as_posix().removesuffix(".in"): file.read_text(
            "utf-8"
        )
        for file in sorted(_TEMPLATE_DIRECTORY.rglob("*.in"))
    }
    texts[SCHEMA_FILE_NAME] = render_schema(Manifest)
    if existing_paths := [
        path for path in (*texts, *MANIFEST_FILE_NAMES) if lexists(directory / path)
    ]:
        hint = "Choose another name, or another directory with --folder."
        raise AidokitError(
            "BAD_INVOCATION", f"{directory / existing_paths[0]} already exists", hint
        )
    if not lexists(directory / ".gitignore"):
        texts[".gitignore"] = "/dist/\n__pycache__/\n"
    return {directory / path: text.replace("{{name}}", name) for path, text in texts.items()}


def write_files(files: dict[Path, str]) -> None:
    """Write `files` with LF line endings, creating their parent directories."""
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")
