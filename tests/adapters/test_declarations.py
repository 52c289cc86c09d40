"""Test the behavior that an adapter derives from its manifest, layout and extensions."""

import shutil
import sys
from importlib import import_module

import pytest
from pydantic import ValidationError

from aidokit_core.contract import Enforcement
from aidokit_core.errors import AidokitError
from support.repo import Repo


@pytest.fixture
def adapter_directory(tmp_path, monkeypatch):
    """The directory of an adapter scaffold, copied into the subpackage `vendor.aido`."""
    Repo(tmp_path).run_aidokit("new", "adapter", "acme", "--yes").check_exit_code()
    directory = tmp_path / "site/vendor/aido"
    shutil.copytree(tmp_path / "aidokit-adapter-acme/src/aidokit_adapter_acme", directory)
    (directory.parent / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path / "site")
    yield directory
    for name in [name for name in sys.modules if name.partition(".")[0] == "vendor"]:
        del sys.modules[name]


def load_adapter():
    return import_module("vendor.aido.adapter").adapter


def replace_in_file(file, old_text, new_text):
    assert old_text in file.read_text()
    file.write_text(file.read_text().replace(old_text, new_text))


@pytest.mark.parametrize("extensions_line", ["extensions: [probe]", ""])
def test_adapter_in_subpackage_resolves_dialect_and_extensions(adapter_directory, extensions_line):
    replace_in_file(adapter_directory / "adapter.md", "extensions: [probe]", extensions_line)
    assert load_adapter().read_dialect_source() == (adapter_directory / "dialect.py").read_text()
    assert load_adapter().extension("probe").hooks is load_adapter().hooks
    assert load_adapter().extension("scripted") is None


def test_scaffold_has_fewer_than_150_lines(adapter_directory):
    assert (
        sum(
            len(file.read_text().splitlines())
            for file in adapter_directory.iterdir()
            if file.is_file()
        )
        < 150
    )


@pytest.mark.parametrize(
    ("file", "text", "expected_error"),
    [
        ("prob.py", "probe = 1", "no module vendor.aido.probe"),
        ("probe.py", "prob = 1", "no object named `probe`"),
        ("probe.py", "class probe: call = 1", "lacks answer"),
    ],
)
def test_misspelled_declared_extension_raises_error(adapter_directory, file, text, expected_error):
    (adapter_directory / "probe.py").unlink()
    (adapter_directory / file).write_text(text)
    with pytest.raises(AidokitError, match=expected_error):
        load_adapter().extension("probe")


def test_unknown_extension_fails_validation(adapter_directory):
    replace_in_file(adapter_directory / "adapter.md", "[probe]", "[probe, transcript]")
    with pytest.raises(ValidationError, match="transcripts"):
        load_adapter()


def test_manifest_has_default_enforcement_and_capabilities(adapter_directory):
    manifest = load_adapter().manifest
    assert manifest.enforcement["scope"] == Enforcement(edit_tools="native", shell="native")
    assert manifest.enforcement["edit-loop"] == Enforcement(edit_tools="prompt", shell="prompt")
    assert manifest.enforcement["test-loop"] == Enforcement(shell="prompt")
    assert manifest.capabilities.shell_commands == ("acme",)
    assert manifest.capabilities.writes_outside_engine == ("AGENTS.md", ".aido/**")
