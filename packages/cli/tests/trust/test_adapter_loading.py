"""Tests for loading third-party adapters from trusted packages and module manifests."""

import json
import shutil
import sys

import pytest

from aidokit.main import cli
from aidokit_core.registry import Registry, sources, versions
from support.third_party import build_adapter_source, extract_wheel, make_wheel


@pytest.fixture
def write_adapter_module(tmp_path, import_marker):
    def write_adapter_module(file_name="acme.py", **fields):
        (tmp_path / file_name).write_text(build_adapter_source(import_marker, **fields))
        return str(tmp_path / file_name)

    return write_adapter_module


@pytest.fixture
def write_module_manifest(tmp_path, monkeypatch):
    def write_module_manifest(*modules, version=1):
        manifest = tmp_path / "manifest.json"
        manifest.write_text(json.dumps({"apiVersion": version, "modules": modules}))
        monkeypatch.setenv("AIDOKIT_ADAPTERS", str(manifest))
        return manifest

    return write_module_manifest


def list_adapters(repo):
    result = repo.run_aidokit("adapters", "--json").check_exit_code()
    return {item["name"]: item for item in result.json["adapters"]}


def get_init_error(repo):
    """Run `init`, assert that it exits 11 and changes no file, and return the error message."""
    snapshot = repo.take_snapshot()
    result = repo.run_aidokit("init", "--yes", "--adapter", "claude-code", "--json")
    result.check_exit_code(11)
    assert repo.take_snapshot() == snapshot
    return result.json["error"]["message"]


def test_installed_adapter_is_loaded_only_while_trusted(repo, install_adapter, import_marker, home):
    install_adapter()
    snapshot = repo.take_snapshot()
    item = list_adapters(repo)["acme"]
    assert (item["trust"], item["loaded"]) == ("untrusted", False)
    failed_result = repo.run_aidokit("init", "--yes", "--adapter", "acme").check_exit_code(11)
    assert "adapters trust aidokit-adapter-acme" in failed_result.stderr
    result = repo.run_aidokit("adapters", "trust", "aidokit-adapter-acme").check_exit_code(40)
    assert "no sandbox" in result.stdout
    repo.run_aidokit(
        "adapters", "trust", "aidokit-adapter-acme", "--dry-run", "--yes"
    ).check_exit_code()
    repo.run_aidokit("verify", "acme").check_exit_code(60)
    assert not import_marker.exists() and not list(home.iterdir())

    result = repo.run_aidokit("adapters", "--json", "trust", "Aidokit_Adapter.ACME", "--yes")
    result.check_exit_code()
    assert [str(file) for file in home.rglob("*.*") if file.is_file()] == [result.json["config"]]
    assert repo.take_snapshot() == snapshot
    item = list_adapters(repo)["acme"]
    assert (item["trust"], item["version"], item["level"]) == ("trusted", "1.0", "strict")
    assert item["enforcement"]["scope"] == {"editTools": "native", "shell": "native"}
    assert "community package" in repo.run_init("acme").stdout
    assert import_marker.exists()

    repo.run_aidokit("adapters", "untrust", "aidokit-adapter-acme", "--yes").check_exit_code()
    assert "not trusted" in repo.run_aidokit("sync").check_exit_code(11).stderr


def test_stack_pack_requires_trust(repo, site_directory, tmp_path):
    source = """
from aidokit_stackpacks.go import pack as go

class Pack:
    manifest = go.manifest.model_copy(update={"name": "zig"})

    def __getattr__(self, name):
        return getattr(go, name)

pack = Pack()
"""
    extract_wheel(
        make_wheel(tmp_path, "zig-pack", "zig", source, group="aidokit.stackpacks"), site_directory
    )
    init_arguments = ("init", "--yes", "--adapter", "claude-code", "--stack", "zig")
    assert "adapters trust zig-pack" in repo.run_aidokit(*init_arguments).check_exit_code(12).stderr
    assert "outside_zig" not in sys.modules
    repo.run_aidokit("adapters", "trust", "zig-pack", "--yes").check_exit_code()
    assert repo.run_aidokit(*init_arguments, "--json").check_exit_code().json["stacks"] == ["zig"]


def test_trust_preserves_other_settings_and_rejects_incompatible_packages(
    repo, install_adapter, tmp_path, monkeypatch
):
    monkeypatch.setenv("AIDO_HOME", str(tmp_path))
    config = tmp_path / "config.json"
    config.write_bytes(b'\xef\xbb\xbf{"mine": 1,\r\n "trusted": ["Gone_Away"]}')
    (
        install_adapter(),
        install_adapter("old", sdk_version="<0.1"),
        install_adapter("codex", "codex-fork"),
    )
    for distribution in ("aidokit-adapter-old", "codex-fork", "not-there"):
        repo.run_aidokit("adapters", "trust", distribution, "--yes").check_exit_code(11)
    repo.run_aidokit("adapters", "trust", "aidokit-adapter-acme", "--yes").check_exit_code()
    repo.run_aidokit("adapters", "untrust", "gone-away", "--yes").check_exit_code()
    assert json.loads(config.read_text()) == {"mine": 1, "trusted": ["aidokit-adapter-acme"]}
    assert "outside_codex" not in sys.modules


def test_trusted_package_import_error_fails_init_until_untrusted(
    repo, install_adapter, site_directory
):
    install_adapter()
    repo.run_aidokit("adapters", "trust", "aidokit-adapter-acme", "--yes").check_exit_code()
    del sys.modules["outside_acme"]
    (site_directory / "outside_acme/__init__.py").write_text("raise SystemExit('no licence key')")
    assert "no licence key" in get_init_error(repo)
    repo.run_aidokit("adapters", "untrust", "aidokit-adapter-acme", "--yes").check_exit_code()
    repo.run_init("claude-code")


def test_module_in_manifest_is_loaded(
    repo, write_adapter_module, write_module_manifest, import_marker
):
    path = write_adapter_module()
    assert "acme" not in list_adapters(repo) and not import_marker.exists()
    manifest = write_module_manifest(path)
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes() + b"\r\n")
    item = list_adapters(repo)["acme"]
    assert (item["trust"], item["module"]) == ("manifest", path)
    repo.run_init("acme")
    assert "aidokit_dialects/acme.py" in repo.read_file(".aido/watchdog/source.txt")


def test_standalone_module_uses_sibling_dialect_file(
    repo, write_adapter_module, write_module_manifest, tmp_path
):
    write_module_manifest(write_adapter_module())
    text = (tmp_path / "acme.py").read_text()
    (tmp_path / "acme.py").write_text(text.replace("def read_dialect_source", "def unused"))
    (tmp_path / "dialect.py").write_text("API_VERSION = 1  # acme's own\n")
    repo.run_init("acme")
    assert "acme's own" in repo.read_file(".aido/watchdog/source.txt")


@pytest.mark.parametrize(
    ("second_entry", "version", "expected_message"),
    [
        ("other.py", 1, "relative path"),
        ("{directory}/./acme.py", 1, "duplicate"),
        ("{directory}/gone.py", 1, "not an existing .py file"),
        (7, 1, "list of absolute paths"),
        (None, 2, "apiVersion"),
        (None, "1", "apiVersion"),
        (None, True, "apiVersion"),
    ],
)
def test_invalid_manifest_imports_nothing(
    repo,
    write_adapter_module,
    write_module_manifest,
    install_adapter,
    import_marker,
    tmp_path,
    monkeypatch,
    second_entry,
    version,
    expected_message,
):
    install_adapter("trusted")
    monkeypatch.setenv("AIDO_HOME", str(tmp_path))
    (tmp_path / "config.json").write_text('{"trusted": ["aidokit-adapter-trusted"]}')
    second_entry = (
        second_entry.format(directory=tmp_path) if isinstance(second_entry, str) else second_entry
    )
    write_module_manifest(write_adapter_module(), *filter(None, [second_entry]), version=version)
    assert expected_message in get_init_error(repo)
    assert not import_marker.exists()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b'{"apiVersion": 1,\n "modules": [],}', "manifest.json:2: not valid JSON"),
        (b'{"apiVersion": 1, "modules": [], "modules": []}', "is a duplicate key"),
        (b"[]", "JSON object"),
        (b'{"\xe9": 1}', "UTF-8"),
        (b"[" * 1_000_000, "nested too deeply"),
        (b" " * 1_000_001, "megabyte"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unparsable_manifest_is_reported(repo, write_module_manifest, content, expected_message):
    write_module_manifest().write_bytes(content)
    assert expected_message in get_init_error(repo)


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"name": "claude-code"}, "override the built-in"),
        ({"name": "sync"}, "clashes with the command"),
        ({"name": "core"}, "reserved"),
        ({"name": "first"}, "duplicate"),
        ({"spec_version": "3.0"}, "specVersion 3.0 is newer"),
        ({"spec_version": "1.0"}, "specVersion 1.0 is not supported"),
        ({"contract_version": "2.1"}, "contractVersion 2.1 is newer"),
        ({"sdk_version": ">=9"}, "aidokit-core >=9"),
        ({"sdk_version": "^1.0"}, "not a range"),
    ],
)
def test_incompatible_adapter_fails_init(
    repo, write_adapter_module, write_module_manifest, fields, expected_message
):
    write_module_manifest(
        write_adapter_module("first.py", name="first"), write_adapter_module(**fields)
    )
    assert expected_message in get_init_error(repo)


@pytest.mark.parametrize(
    ("appended_source", "expected_message"),
    [
        ("del adapter", "exports neither"),
        ("adapter = Other", "an instance"),
        ("adapter = type('A', (), {'manifest': adapter.manifest})()", "lacks emit_agent_rules"),
        ("import nowhere", "No module named 'nowhere'"),
    ],
)
def test_module_without_valid_adapter_is_rejected(
    repo, write_adapter_module, write_module_manifest, appended_source, expected_message
):
    write_module_manifest(path := write_adapter_module())
    with open(path, "a") as file:
        file.write(appended_source)
    assert expected_message in get_init_error(repo)


def test_command_names_are_reserved():
    assert all(sources.find_name_conflict("adapter", name) for name in cli.list_commands(None))


def test_registry_is_immutable():
    registry = Registry.discover()
    with pytest.raises(TypeError):
        registry.adapters["acme"] = object
    with pytest.raises(AttributeError):
        registry.adapters = {}


def test_previous_contract_version_loads_until_end_of_deprecation(
    repo, write_adapter_module, write_module_manifest
):
    write_module_manifest(write_adapter_module(contract_version="1.0", sdk_version=">=0.1"))
    assert "contractVersion 1.0, which loads until aidokit-core 0.3" in repo.run_init("acme").stdout
    manifest = Registry.discover().get_adapter("acme").manifest
    assert versions.find_incompatibility(manifest, core_version="0.3.9") is None
    assert "1.0 is not supported" in versions.find_incompatibility(manifest, core_version="0.4.0")


def test_contract_1_adapter_with_missing_method_is_rejected(
    repo, write_adapter_module, write_module_manifest
):
    write_module_manifest(path := write_adapter_module(contract_version="1.0", sdk_version=">=0.1"))
    with open(path, "a") as file:
        file.write("""
from aidokit_core.contract import Adapter

methods = {n: getattr(adapter, n) for n in vars(Adapter) if n[0] != "_" and n != "manual_steps"}
adapter = type("IncompleteAdapter", (), methods)()
""")
    result = repo.run_aidokit("init", "--adapter", "acme", "--yes")
    assert "lacks manual_steps; define each, or subclass" in " ".join(result.stderr.split())


def test_project_files_are_never_imported(repo, import_marker, tmp_path, monkeypatch):
    source = build_adapter_source(import_marker, "claude-code")
    wheel = make_wheel(tmp_path, "aidokit-adapter-claude-code", "claude-code", source)
    for directory in ("", "src"):
        extract_wheel(wheel, repo.root / directory)
    for shadowing_path in ("click.py", "json.py", "aidokit_core/__init__.py", "acme.py"):
        repo.write_file(shadowing_path, f"open({str(import_marker)!r}, 'w')")
    repo.write_file(".aido/config.json", '{"trusted": ["aidokit-adapter-acme"]}')
    repo.write_file(
        "m.json", json.dumps({"apiVersion": 1, "modules": [str(repo.root / "acme.py")]})
    )

    argv = [sys.executable, "-m", "aidokit", "adapters", "--json"]
    result = repo.run_process(argv).check_exit_code()
    assert result.json["adapters"][0]["version"] != "1.0"
    shutil.rmtree(repo.root / "aidokit_core")
    for variable, value in (("AIDO_HOME", ".aido"), ("AIDOKIT_ADAPTERS", "m.json")):
        with monkeypatch.context() as patch:
            patch.setenv(variable, value)
            assert "relative" in get_init_error(repo)
    monkeypatch.setattr(sys, "path", [str(repo.root / "src"), *sys.path, "."])
    assert list_adapters(repo)["claude-code"]["version"] != "1.0"
    assert not import_marker.exists()
