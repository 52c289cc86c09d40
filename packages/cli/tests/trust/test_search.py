"""Tests for the `search` command and its package index client."""

import base64
import os
import threading

import pytest

from aidokit.verify import index as client
from support.package_index import LocalIndex

COMMUNITY_BADGE = "community / unverified"


def search_badges(repo, *arguments):
    report = repo.run_aidokit("search", *arguments, "--json").check_exit_code().json
    return {entry["name"]: entry["badge"] for entry in report["results"]}


@pytest.mark.parametrize("response_format", ["json", "html"])
def test_search_finds_index_projects_by_prefix(repo, package_index, response_format):
    package_index.response_format = response_format
    package_index.extra_project_names = [
        "Aidokit_Adapter.Zed",
        "aidokit-stackpack-zig",
        "not-aidokit-adapter-zoo",
        "aidokit-zoo",
    ]
    assert search_badges(repo, "z") == {"zed": COMMUNITY_BADGE, "zig": COMMUNITY_BADGE}
    assert search_badges(repo, "Z", "pack") == {"zig": COMMUNITY_BADGE}
    assert search_badges(repo, "claude") == {"claude-code": COMMUNITY_BADGE}
    assert {path for path, _ in package_index.requests} == {"/simple/"}


def test_verified_badge_requires_checked_signature(
    repo, package_index, install_adapter, sigstore, publisher_identity
):
    wheel = install_adapter("claude-code")
    assert search_badges(repo, "claude") == {"claude-code": COMMUNITY_BADGE}
    sigstore.sign_file(wheel, publisher_identity)
    assert search_badges(repo, "claude") == {"claude-code": "verified"}
    assert search_badges(repo, "claude", "--offline") == {"claude-code": COMMUNITY_BADGE}


@pytest.mark.parametrize("response_format", ["json", "html"])
def test_badge_is_verified_on_private_index_with_redirects_and_no_sha256_hashes(
    repo, package_index, install_adapter, sigstore, publisher_identity, monkeypatch, response_format
):
    sigstore.sign_file(install_adapter("claude-code"), publisher_identity)
    package_index.response_format, original_handler = response_format, package_index.handle_request

    def handle_request(path, headers, body):
        if "Authorization" not in headers:
            return 401, {}, b""
        if path.startswith("/old/name/"):
            return 301, {"Location": path.replace("/old/name/", "/simple/")}, b""
        status, response_headers, page = original_handler(path, {}, body)
        return (
            status,
            response_headers,
            page.replace(b"sha256", b"md5") if "simple" in path else page,
        )

    package_index.handle_request = handle_request
    monkeypatch.setenv(
        "PIP_INDEX_URL", package_index.url.replace("//", "//me:secret@") + "/old/name/"
    )
    assert search_badges(repo, "claude") == {"claude-code": "verified"}


def test_credentials_are_not_sent_on_cross_host_redirect(package_index, tmp_path):
    with LocalIndex(tmp_path) as other_index:
        package_index.handle_request = lambda *request: (
            302,
            {"Location": other_index.simple_url},
            b"",
        )
        url = package_index.simple_url.replace("//", "//me:secret@")
        client.PackageIndex(url).list_project_names(())
    has_authorization = [
        "Authorization" in server.requests[0][1] for server in (package_index, other_index)
    ]
    assert has_authorization == [True, False]


@pytest.mark.parametrize(
    ("response_format", "old_bytes", "new_bytes"),
    [("json", b'"url"', b'"yanked": "Broken", "url"'), ("html", b"<a ", b"<a data-yanked ")],
)
def test_yanked_wheel_has_no_verified_badge(
    repo,
    package_index,
    install_adapter,
    sigstore,
    publisher_identity,
    response_format,
    old_bytes,
    new_bytes,
):
    sigstore.sign_file(install_adapter("claude-code"), publisher_identity)
    package_index.response_format, original_handler = response_format, package_index.handle_request

    def handle_request(path, headers, body):
        status, response_headers, page = original_handler(path, {}, body)
        return (
            status,
            response_headers,
            page.replace(old_bytes, new_bytes) if "simple" in path else page,
        )

    package_index.handle_request = handle_request
    assert search_badges(repo, "claude") == {"claude-code": COMMUNITY_BADGE}


@pytest.mark.parametrize(
    "response",
    [(500, {}, b""), (404, {}, b""), (200, {"Content-Length": 99}, b"cut"), None],
    ids=["error", "no-list", "cut-short", "silent"],
)
def test_search_reports_unavailable_index_and_uses_catalog(
    repo, package_index, monkeypatch, response
):
    search_finished = threading.Event()
    monkeypatch.setattr(client, "REQUEST_TIMEOUT_SECONDS", 5 if response else 0.1)
    package_index.handle_request = lambda *request: (
        response or (search_finished.wait(), (200, {}, b""))[1]
    )
    output = repo.run_aidokit("search").check_exit_code().stdout
    search_finished.set()
    assert "Offline" in output
    assert "aidokit-adapter-codex" in output and "aidokit-stackpacks" in output


def test_malformed_uv_config_is_reported(repo, home, monkeypatch):
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    (home / ".config/uv").mkdir(parents=True)
    (home / ".config/uv/uv.toml").write_text('[index]\nurl = "https://example.invalid"\n')
    assert "uv.toml" in repo.run_aidokit("search", "--offline").check_exit_code(60).stderr


def test_index_url_is_read_from_user_config_and_not_project_config(
    repo, package_index, home, monkeypatch
):
    monkeypatch.delenv("PIP_INDEX_URL")
    (home / ".pip").mkdir()
    url = package_index.simple_url.replace("//", "//me:s%40cret@")
    (home / ".pip/pip.conf").write_text(f"[global]\nindex-url = {url}\n")
    repo.write_file("pip.conf", f"[global]\nindex-url = {package_index.url}/theirs/\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    # Run offline first: if the URL is resolved incorrectly, no request may reach a real index.
    result = repo.run_aidokit("search", "--offline", "--json")
    assert result.json["index"] == package_index.simple_url
    assert "cret" not in repo.run_aidokit("search", "--json").check_exit_code().output
    [(path, headers)] = package_index.requests
    assert (path, base64.b64decode(headers["Authorization"][6:])) == ("/simple/", b"me:s@cret")
