"""Tests for first-party adapters that fail to import or are not installed."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from aidokit_core.registry import install_command, publisher, sources
from support.third_party import extract_wheel, make_wheel

CODEX_DISTRIBUTION = "aidokit-adapter-codex"
CODEX_REQUIREMENT = f"{CODEX_DISTRIBUTION}<0.2,>=0.1"
GIT_URL = "https://example.invalid/a"
GIT_ORIGIN = {
    "url": GIT_URL,
    "vcs_info": {"vcs": "git", "commit_id": "c0de", "requested_revision": "main"},
}


@pytest.mark.parametrize("flags", [("--adapter", "claude-code"), ()], ids=["named", "detected"])
def test_adapter_import_error_fails_only_commands_that_select_it(
    repo, site_directory, tmp_path, flags
):
    extract_wheel(
        make_wheel(tmp_path, CODEX_DISTRIBUTION, "codex", "import nowhere"), site_directory
    )
    repo.write_file(".claude/settings.json", "{}")
    result = repo.run_aidokit("init", "--yes", "--json", *flags).check_exit_code()
    assert result.json["adapters"] == ["claude-code"]
    repo.run_aidokit("sync", "--check").check_exit_code()
    assert "No module named 'nowhere'" in repo.run_aidokit("adapters").check_exit_code().stdout
    result = repo.run_aidokit("add", "adapter", "codex", "--yes").check_exit_code(11)
    assert "'nowhere'" in result.stderr


class FakeEnvironment:
    """Fake installation metadata. Initially, `aidokit` and core are installed from an index."""

    def __init__(self, site_directory: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        self.site_directory, self.monkeypatch = site_directory, monkeypatch
        monkeypatch.setattr(sources, "list_installation_directories", lambda: [str(site_directory)])
        self.set_prefix("venv")
        self.add_distribution("aidokit")
        self.add_distribution("aidokit-core")

    def add_distribution(self, name: str, installer: str = "pip", **origin: object) -> None:
        directory = self.site_directory / f"{name.replace('-', '_')}-0.1.0.dist-info"
        directory.mkdir(exist_ok=True)
        extra_requirement = f"Requires-Dist: {CODEX_REQUIREMENT}; extra == 'codex'\n"
        (directory / "METADATA").write_text(f"Name: {name}\nVersion: 0.1.0\n{extra_requirement}")
        (directory / "INSTALLER").write_text(installer)
        if "-adapter-" in name:
            (directory / "entry_points.txt").write_text("[aidokit.adapters]\nname = module:name\n")
        if origin:
            (directory / "direct_url.json").write_text(json.dumps(origin))

    def set_prefix(self, relative_path: str) -> Path:
        """Set `sys.prefix` to `relative_path`, and tag a leading `cache/` as a cache directory."""
        prefix = self.site_directory.parent / relative_path
        prefix.mkdir(parents=True)
        if relative_path.startswith("cache/"):
            (self.site_directory.parent / "cache/CACHEDIR.TAG").touch()
        self.monkeypatch.setattr(sys, "prefix", str(prefix))
        return prefix

    def use_pipx(self, relative_path: str, *pip_args: str) -> None:
        package = {"package": "aidokit", "package_or_url": "aidokit[pi]", "pip_args": pip_args}
        metadata = {"main_package": package, "injected_packages": {}}
        (self.set_prefix(relative_path) / "pipx_metadata.json").write_text(json.dumps(metadata))

    def use_uv_tool(self, receipt: str) -> None:
        self.add_distribution("aidokit-core", "uv")
        (self.set_prefix("tools/aidokit") / "uv-receipt.toml").write_text(f"[tool]\n{receipt}")


@pytest.fixture
def fake_environment(site_directory, monkeypatch):
    return FakeEnvironment(site_directory, monkeypatch)


def get_hint_arguments() -> list[str]:
    return shlex.split(install_command.format_adapter_hint(CODEX_DISTRIBUTION).split(": ", 1)[1])


@pytest.mark.skipif(sys.platform == "win32", reason="parses the hint with POSIX shell quoting")
class TestInstallHint:
    def test_hint_uses_index_of_aidokit_installation(self, fake_environment):
        assert install_command.format_adapter_hint(CODEX_DISTRIBUTION).startswith("Run: ")
        assert get_hint_arguments() == [sys.executable, "-m", "pip", "install", CODEX_REQUIREMENT]

    @pytest.mark.parametrize("name", ["aidokit", "aidokit-core"])
    @pytest.mark.parametrize("wheel_directory", ["dist", "dist/aidokit-v0.1.0"])
    def test_hint_prefers_sibling_wheel_to_clone(
        self, fake_environment, tmp_path, name, wheel_directory
    ):
        clone_directory = tmp_path / "my clone; (old)"
        (adapter_directory := clone_directory / "packages/adapter-codex").mkdir(parents=True)
        (adapter_directory / "pyproject.toml").touch()
        (clone_directory / wheel_directory).mkdir(parents=True)
        fake_environment.add_distribution(
            name, url=(clone_directory / wheel_directory / "any.whl").as_uri()
        )
        assert get_hint_arguments()[-1] == str(adapter_directory)
        wheel = make_wheel(clone_directory / wheel_directory, CODEX_DISTRIBUTION, "codex", "")
        assert get_hint_arguments()[-1] == str(wheel)

    def test_hint_uses_clone_directory(self, fake_environment, tmp_path):
        (adapter_directory := tmp_path / "packages/adapter-codex").mkdir(parents=True)
        (adapter_directory / "pyproject.toml").touch()
        fake_environment.add_distribution("aidokit-core", url=(tmp_path / "packages/core").as_uri())
        assert get_hint_arguments()[-1] == str(adapter_directory)

    def test_hint_uses_git_commit_or_source_archive(self, fake_environment):
        fragment = "#subdirectory=packages/adapter-codex"
        fake_environment.add_distribution("aidokit-core", **GIT_ORIGIN)
        assert get_hint_arguments()[-1] == f"git+{GIT_URL}@c0de{fragment}"
        archive = {"url": f"{GIT_URL}.zip", "archive_info": {}, "subdirectory": "packages/core"}
        fake_environment.add_distribution("aidokit-core", **archive)
        assert get_hint_arguments()[-1] == f"{GIT_URL}.zip{fragment}"

    def test_hint_falls_back_to_index_for_deleted_source_only_with_publisher(
        self, fake_environment, tmp_path
    ):
        fake_environment.add_distribution("aidokit-core", url=(tmp_path / "a/b/core.whl").as_uri())
        hint = install_command.format_adapter_hint(CODEX_DISTRIBUTION)
        assert hint.startswith("In a clone of aidokit, run: ")
        assert get_hint_arguments()[-1] == "./packages/adapter-codex"
        publisher.PUBLISHER_CONFIG_PATH.write_text('{"identity": "someone", "issuer": "somewhere"}')
        assert get_hint_arguments()[-1] == CODEX_REQUIREMENT

    def test_hint_uses_uv_in_uv_virtual_environment(self, fake_environment):
        fake_environment.add_distribution("aidokit-core", "uv")
        assert get_hint_arguments()[:-1] == ["uv", "pip", "install", "--python", sys.executable]

    def test_hint_extends_uv_tool_receipt(self, fake_environment):
        fake_environment.add_distribution("acme", **GIT_ORIGIN, subdirectory="sub")
        fake_environment.use_uv_tool(f"""
            requirements = [
                {{ name = "aidokit", extras = ["pi", "verify"], specifier = "<1" }},
                {{ name = "acme", git = "{GIT_URL}?subdirectory=sub&rev=main" }},
                {{ name = "local", editable = "/src/local" }},
            ]
            python = "3.15"
            options.index = [{{ url = "{GIT_URL}/simple", default = true }}]
        """)
        assert get_hint_arguments() == [
            *("uv", "tool", "install", "--python", "3.15", "--default-index", f"{GIT_URL}/simple"),
            *("aidokit[pi,verify]<1", "--with", f"acme @ git+{GIT_URL}@main#subdirectory=sub"),
            *("--with-editable", "/src/local", "--with", CODEX_REQUIREMENT),
        ]

    @pytest.mark.parametrize(
        "setting", ["constraints = []", "options.prerelease = 'allow'", "malformed"]
    )
    def test_hint_preserves_unsupported_uv_tool_receipt(self, fake_environment, setting):
        fake_environment.use_uv_tool(f"requirements = [{{ name = 'aidokit' }}]\n{setting}")
        assert get_hint_arguments()[:3] == ["uv", "pip", "install"]

    def test_hint_reruns_uvx_with_installed_packages(self, fake_environment):
        fake_environment.set_prefix("cache/archive-v0/abc")
        fake_environment.add_distribution("aidokit-adapter-acme", **GIT_ORIGIN)
        fake_environment.add_distribution("sigstore")
        packages = [
            *("aidokit[verify]==0.1.0", "--with", f"aidokit-adapter-acme @ git+{GIT_URL}@c0de"),
            *("--with", "aidokit-core==0.1.0"),
        ]
        expected = ["uvx", "--from", *packages, "--with", CODEX_REQUIREMENT, "aidokit"]
        assert get_hint_arguments() == expected
        expected = ["uv", "tool", "install", *packages, "--with-editable", "./new"]
        command = install_command.build_install_command("./new", editable=True)
        assert shlex.split(command) == expected

    def test_hint_omits_cached_checkout_of_git_url(self, fake_environment):
        prefix = fake_environment.set_prefix("cache/archive-v0/abc")
        fake_environment.add_distribution("aidokit-workspace", **GIT_ORIGIN)
        fake_environment.add_distribution("aidokit-adapter-pi", url=(prefix / "checkout").as_uri())
        assert install_command.format_instruction("sigstore") == (
            f"start aidokit with: uvx --from 'aidokit-workspace @ git+{GIT_URL}@c0de' "
            "--with sigstore aidokit"
        )

    def test_hint_uses_pipx_inject_and_omits_credentials(self, fake_environment):
        fake_environment.use_pipx(
            "venvs/aidokit", "--index-url", "https://me:secret@example.invalid/"
        )
        option = "--pip-args=--index-url https://example.invalid/"
        assert get_hint_arguments() == ["pipx", "inject", "aidokit", option, CODEX_REQUIREMENT]

    def test_hint_reruns_pipx_run(self, fake_environment):
        fake_environment.use_pipx("cache/abc")
        expected = ["pipx", "run", "--spec", "aidokit[pi]", "--with", CODEX_REQUIREMENT, "aidokit"]
        assert get_hint_arguments() == expected
        assert install_command.build_install_command("./new", editable=True) == (
            "pipx install 'aidokit[pi]' && pipx inject aidokit --editable ./new"
        )


def test_windows_command_quotes_shell_operators(fake_environment, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        command = install_command.build_install_command(CODEX_REQUIREMENT, "my clone", "plain")
    assert command.endswith(f' install "{CODEX_REQUIREMENT}" "my clone" plain')
