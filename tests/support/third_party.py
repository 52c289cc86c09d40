"""Build a third-party adapter, as a module or a wheel, that creates a marker file on import."""

import zipfile

_ADAPTER_SOURCE_TEMPLATE = """\
import pathlib

from aidokit_adapter_claude_code.adapter import ClaudeCodeAdapter, adapter as model

pathlib.Path({marker!r}).touch()
print("imported")


class Other(ClaudeCodeAdapter):
    manifest = model.manifest.model_copy(update={fields!r})

    def read_dialect_source(self):
        return model.read_dialect_source()


adapter = Other()
"""


def build_adapter_source(marker, name="acme", **fields):
    return _ADAPTER_SOURCE_TEMPLATE.format(
        marker=str(marker), fields={"name": name, "extensions": None, **fields}
    )


def make_wheel(directory, distribution, name, source, version="1.0", group="aidokit.adapters"):
    """Write a wheel of `distribution` to `directory`, and return its path.

    Its only package is `outside_{name}`, which contains `source`.
    """
    stem, package = f"{distribution.replace('-', '_')}-{version}", f"outside_{name}"
    package, dist_info = package.replace("-", "_"), f"{stem}.dist-info"
    export = "adapter" if group == "aidokit.adapters" else "pack"
    metadata = f"Metadata-Version: 2.1\nName: {distribution}\nVersion: {version}\n"
    members = {
        f"{package}/__init__.py": source,
        f"{dist_info}/METADATA": metadata,
        f"{dist_info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{dist_info}/entry_points.txt": f"[{group}]\n{name} = {package}:{export}\n",
        f"{dist_info}/RECORD": "",
    }
    directory.mkdir(exist_ok=True)
    wheel = directory / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in members.items():
            archive.writestr(path, text)
    return wheel


def extract_wheel(wheel, site_directory):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site_directory)
