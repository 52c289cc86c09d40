"""Tests for signature verification, consent and the `verify` command."""

import importlib.util
import json
import marshal
import py_compile
import sys
from pathlib import Path

import pytest

from support.signing import OIDC_ISSUER
from support.third_party import extract_wheel, make_wheel

SIGNER_IDENTITY = "https://example.invalid/acme"
INIT_ARGUMENTS = ("init", "--yes", "--adapter", "claude-code")


@pytest.fixture
def verify_package(repo, sigstore):
    """Return a function that runs `verify` and returns the error code, or else the status."""

    def verify_package(*arguments, identity=SIGNER_IDENTITY, trust_root=sigstore.trust_root_path):
        options = ["--identity", identity, "--issuer", OIDC_ISSUER]
        if trust_root:
            options += ["--trust-root", trust_root]
        result = repo.run_aidokit("verify", *arguments, *options, "--json")
        [package] = result.json["packages"]
        assert result.exit_code == (0 if package["status"] == "verified" else 60)
        return package.get("code", package["status"])

    return verify_package


def read_consent_records(repo):
    rows = map(json.loads, repo.read_file(".aido/audit.jsonl").splitlines())
    return [(row["adapter"], row["how"]) for row in rows if "consent" in row]


@pytest.mark.parametrize("suffix", [".publish.attestation", ".sigstore.json"])
def test_each_wheel_verification_error_has_distinct_code(
    verify_package, install_adapter, sigstore, suffix
):
    wheel = install_adapter()
    assert verify_package(wheel) == "SIGNATURE_MISSING"
    sigstore.sign_file(wheel, SIGNER_IDENTITY, suffix, issuer="https://other.example.invalid")
    assert verify_package(wheel) == "IDENTITY_MISMATCH"
    signature = sigstore.sign_file(wheel, SIGNER_IDENTITY, suffix)
    assert verify_package(wheel) == "verified"
    assert verify_package(wheel, identity=f"{SIGNER_IDENTITY}2") == "IDENTITY_MISMATCH"
    assert verify_package(wheel, trust_root=None) == "SIGNATURE_INVALID"
    moved_signature = signature.rename(wheel.with_name("elsewhere"))
    assert verify_package(wheel, "--signature", moved_signature) == "verified"
    wheel.write_bytes(wheel.read_bytes() + b" ")
    assert verify_package(wheel, "--signature", moved_signature) == "BYTES_CHANGED"


def test_malformed_or_mismatched_signature_is_invalid(verify_package, install_adapter, sigstore):
    wheel = install_adapter()
    signature = sigstore.sign_file(wheel, SIGNER_IDENTITY)
    renamed_wheel = wheel.with_name(wheel.name.replace("1.0", "2.0"))
    renamed_wheel.write_bytes(wheel.read_bytes())
    assert verify_package(renamed_wheel, "--signature", signature) == "SIGNATURE_INVALID"
    modified_attestation = json.loads(signature.read_text())
    modified_attestation["envelope"]["statement"] = "e30="
    for text in (
        json.dumps(modified_attestation),
        "",
        "[]",
        "7",
        "{}",
        '{"mediaType": 1}',
        "[" * 100_000,
    ):
        signature.write_text(text)
        assert verify_package(wheel) == "SIGNATURE_INVALID"


@pytest.mark.parametrize("response_format", ["json", "html"])
def test_installed_adapter_is_verified_against_index_wheel(
    verify_package, install_adapter, sigstore, package_index, import_marker, response_format
):
    package_index.response_format, wheel = response_format, install_adapter()
    assert verify_package("acme") == "SIGNATURE_MISSING"
    sigstore.sign_file(wheel, SIGNER_IDENTITY)
    assert verify_package("acme") == verify_package("aidokit-adapter-acme") == "verified"
    package_index.requests.clear()
    assert verify_package("acme", "--offline") == "unchecked"
    assert verify_package("acme", "--wheel", wheel) == "verified"
    assert not package_index.requests and not import_marker.exists()


def _replace_bytecode(module_path, monkeypatch):
    bytecode_path = Path(importlib.util.cache_from_source(str(module_path)))
    bytecode_path.write_bytes(
        bytecode_path.read_bytes()[:16] + marshal.dumps(compile("1", str(module_path), "exec"))
    )


def _shadow_module(module_path, monkeypatch):
    shadow_directory = module_path.parents[2] / "earlier"
    shadow_directory.mkdir()
    (shadow_directory / "outside_acme.py").touch()
    monkeypatch.syspath_prepend(shadow_directory)


@pytest.mark.parametrize(
    "modify_installation",
    [
        lambda module_path, _: module_path.write_text("pass"),
        lambda module_path, _: module_path.unlink(),
        lambda module_path, _: module_path.with_name("probe.py").touch(),
        lambda module_path, _: next(module_path.parents[1].glob("*/entry_points.txt")).write_text(
            ""
        ),
        _replace_bytecode,
        _shadow_module,
    ],
    ids=["edited", "deleted", "added", "entry-point", "bytecode", "shadowed"],
)
def test_modified_installation_fails_verification(
    verify_package, install_adapter, sigstore, site_directory, monkeypatch, modify_installation
):
    wheel, module_path = install_adapter(), site_directory / "outside_acme/__init__.py"
    sigstore.sign_file(wheel, SIGNER_IDENTITY)
    py_compile.compile(module_path)
    assert verify_package("aidokit-adapter-acme", "--wheel", wheel) == "verified"
    modify_installation(module_path, monkeypatch)
    assert verify_package("aidokit-adapter-acme", "--wheel", wheel) == "INSTALLED_FILE_CHANGED"


def test_nothing_is_verified_or_fetched_without_publisher(
    repo, install_adapter, sigstore, package_index
):
    sigstore.sign_file(wheel := install_adapter("claude-code"), SIGNER_IDENTITY)
    result = repo.run_aidokit(*INIT_ARGUMENTS).check_exit_code()
    assert "not verified: this aidokit has no publisher" in result.stdout
    assert "not verified" in repo.run_aidokit("verify").check_exit_code().stdout
    assert "not verified" in repo.run_aidokit("verify", wheel).check_exit_code(60).stdout
    assert not package_index.requests


def test_first_party_adapter_is_verified_once_and_requires_no_consent(
    repo, install_adapter, sigstore, package_index, publisher_identity
):
    sigstore.sign_file(install_adapter("claude-code"), publisher_identity)
    result = repo.run_aidokit(*INIT_ARGUMENTS, "--tier", "strict").check_exit_code()
    assert "claude-code 1.0: verified" in result.stdout
    assert read_consent_records(repo) == []
    assert "match .aido/lock.json" in repo.run_aidokit("verify").check_exit_code().stdout
    package_index.requests.clear()
    repo.run_aidokit("sync", "--apply").check_exit_code()
    assert not package_index.requests


@pytest.mark.parametrize("error_code", ["SIGNATURE_MISSING", "IDENTITY_MISMATCH", "INSTALLED_FILE"])
def test_failed_verification_rejects_adapter(
    repo,
    install_adapter,
    sigstore,
    package_index,
    publisher_identity,
    site_directory,
    import_marker,
    error_code,
):
    wheel, snapshot = install_adapter("claude-code"), repo.take_snapshot()
    if error_code != "SIGNATURE_MISSING":
        sigstore.sign_file(
            wheel,
            publisher_identity.replace("1.0", "0.9")
            if "IDENTITY" in error_code
            else publisher_identity,
        )
        (site_directory / "outside_claude_code/extra.py").touch()
    result = repo.run_aidokit(*INIT_ARGUMENTS, "--allow-unverified").check_exit_code(11)
    assert error_code in result.stderr
    assert repo.take_snapshot() == snapshot
    assert not import_marker.exists()


def test_changed_version_is_verified_again_before_import(
    repo,
    install_adapter,
    sigstore,
    package_index,
    publisher_identity,
    site_directory,
    import_marker,
):
    sigstore.sign_file(install_adapter("claude-code"), publisher_identity)
    repo.run_aidokit(*INIT_ARGUMENTS).check_exit_code()
    repo.write_file(
        ".aido/run/verified.txt", repo.read_file(".aido/run/verified.txt").replace("1.0", "0.9")
    )
    (site_directory / "outside_claude_code/extra.py").touch()
    del sys.modules["outside_claude_code"]
    import_marker.unlink()

    assert "INSTALLED_FILE" in repo.run_aidokit("sync", "--apply").check_exit_code(11).stderr
    assert "INSTALLED_FILE" in repo.run_aidokit("prove").check_exit_code(11).stderr
    assert "INSTALLED_FILE" in repo.run_aidokit("doctor").check_exit_code(1).stdout
    assert not import_marker.exists()


def test_first_party_stack_pack_is_verified_before_import(
    repo, package_index, publisher_identity, site_directory, import_marker, tmp_path
):
    source = f"open({str(import_marker)!r}, 'w').close()"
    wheel_directory, group = tmp_path / "wheels", "aidokit.stackpacks"
    extract_wheel(
        make_wheel(wheel_directory, "aidokit-stackpacks", "python", source, group=group),
        site_directory,
    )

    result = repo.run_aidokit(*INIT_ARGUMENTS, "--stack", "python").check_exit_code(11)
    assert "SIGNATURE_MISSING" in result.stderr
    assert not import_marker.exists()


@pytest.mark.parametrize(
    ("origin", "expected_message"),
    [
        ({"url": "file:///src", "dir_info": {}}, "not verified: built from source"),
        ({"url": "file:///gone.whl", "archive_info": {}}, "not verified: it was installed from"),
        (None, "not verified: http://127.0.0.1"),
    ],
)
def test_unverifiable_package_is_reported_as_not_verified(
    repo,
    install_adapter,
    package_index,
    publisher_identity,
    site_directory,
    origin,
    expected_message,
):
    install_adapter("claude-code")
    if origin:
        (next(site_directory.glob("*.dist-info")) / "direct_url.json").write_text(
            json.dumps(origin)
        )
    package_index.handle_request = lambda *request: (503, {}, b"")
    assert expected_message in repo.run_aidokit(*INIT_ARGUMENTS).check_exit_code().stdout


def test_strict_tier_requires_consent_that_yes_flag_cannot_grant(repo, install_adapter):
    repo.run_aidokit(*INIT_ARGUMENTS).check_exit_code()
    snapshot = repo.take_snapshot()
    result = repo.run_aidokit(*INIT_ARGUMENTS, "--tier", "strict").check_exit_code(40)
    assert "--allow-unverified" in result.stderr
    result = repo.run_aidokit(*INIT_ARGUMENTS, "--tier", "strict", "--dry-run").check_exit_code()
    assert "consent" in result.stdout
    assert repo.take_snapshot() == snapshot
    repo.run_aidokit(*INIT_ARGUMENTS, "--tier", "strict", "--allow-unverified").check_exit_code()
    assert "Nothing to change" in repo.run_aidokit(*INIT_ARGUMENTS).check_exit_code().stdout

    install_adapter()
    repo.run_aidokit("adapters", "trust", "aidokit-adapter-acme", "--yes").check_exit_code()
    repo.run_aidokit("add", "adapter", "acme", "--yes").check_exit_code(40)
    repo.run_aidokit("add", "adapter", "acme", "--yes", "--allow-unverified").check_exit_code()
    assert read_consent_records(repo) == [("claude-code", "flag"), ("acme", "flag")]


@pytest.mark.parametrize(("responses", "exit_code"), [("n", 40), ("yn", 40), ("yy", 0)])
def test_user_can_consent_at_prompt(repo, monkeypatch, responses, exit_code):
    for module_path in ("aidokit.output", "aidokit_watchdog.cli.terminal"):
        monkeypatch.setattr(f"{module_path}.is_interactive", lambda: True)
    response_iterator = iter(responses)
    monkeypatch.setattr("builtins.input", lambda prompt: next(response_iterator))
    repo.run_aidokit("init", "--adapter", "claude-code", "--tier", "strict").check_exit_code(
        exit_code
    )
    if exit_code:
        assert not repo.has_path(".aido")
    else:
        assert read_consent_records(repo) == [("claude-code", "prompt")]


def test_strict_tier_verifies_emitted_files_and_scans_for_secrets(repo):
    repo.run_init("claude-code", "--tier", "strict")
    repo.write_file(
        "CLAUDE.md", "My own line.\r\n" + repo.read_file("CLAUDE.md").replace("\n", "\r\n")
    )
    repo.write_file(".aido/project.md", "Our rules.\n")
    repo.run_aidokit("verify").check_exit_code()

    secrets = f"ghp_{'a' * 36}\naws_secret_access_key = {'b' * 40}\n"
    repo.write_file(".aido/project.md", secrets)
    repo.write_file(".aido/watchdog/__main__.py", "")
    repo.write_file(".aido/watchdog/json.py", "")
    repo.write_file(".claude/settings.json", "{}")
    repo.write_file("CLAUDE.md", "Only mine.\n")
    repo.write_file(".aido/audit.jsonl", "")
    (repo.root / ".claude/agents/builder.md").unlink()
    result = repo.run_aidokit("verify", "--json").check_exit_code(60)
    assert {
        (finding["code"], finding.get("path"), finding.get("line"))
        for finding in result.json["findings"]
    } == {
        ("SECRET_GITHUB_PAT", ".aido/project.md", 1),
        ("SECRET_AWS_SECRET_KEY", ".aido/project.md", 2),
        ("FILE_CHANGED", ".aido/watchdog/__main__.py", None),
        ("FILE_ADDED", ".aido/watchdog/json.py", None),
        ("FILE_CHANGED", ".claude/settings.json", None),
        ("FILE_CHANGED", "CLAUDE.md", None),
        ("FILE_MISSING", ".claude/agents/builder.md", None),
        ("CONSENT_MISSING", None, None),
    }
    assert "aaaa" not in result.output and "bbbb" not in result.output
