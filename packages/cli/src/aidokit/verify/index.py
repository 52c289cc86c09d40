"""A client of a package index's simple API, in its JSON and HTML forms.

`pypi_simple` parses project pages. Its HTTP client is not used, because it limits neither the
size of a response nor the total duration of a request.
"""

import base64
import configparser
import http.client
import json
import os
import re
import sys
import time
import tomllib
import urllib.error
import urllib.request
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
lazy import pypi_simple

from aidokit_core import __version__
from aidokit_core.errors import AidokitError
from aidokit_core.registry.publisher import VerificationUnavailableError
from aidokit_core.registry.settings import UserSettings, get_config_home

PYPI_URL = "https://pypi.org/simple/"
REQUEST_TIMEOUT_SECONDS = 20.0
"""The timeout for one request, from its start to the last byte of the response."""
MAX_RESPONSE_BYTES = 200_000_000
_ACCEPT_HEADER = "application/vnd.pypi.simple.v1+json, application/json;q=0.5, text/html;q=0.1"


@dataclass(frozen=True)
class IndexFile:
    """A file that a project page of the index lists."""

    name: str
    url: str
    sha256: str | None
    provenance_url: str | None
    is_yanked: bool

    @property
    def tags(self) -> set[str]:
        """The compatibility tags of the wheel."""
        return set(map(str, parse_wheel_filename(self.name)[3]))


def iter_configured_urls(settings: UserSettings) -> Iterator[str | None]:
    """Yield the index URLs that the user configured, by precedence.

    Project settings are ignored.
    """
    yield settings.index_url
    yield from map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    directories = [Path(sys.prefix), get_config_home() / "pip", Path.home() / ".config/pip"]
    directories += [Path.home() / ".pip", Path("/etc/xdg/pip"), Path("/etc")]
    config_path = os.environ.get("PIP_CONFIG_FILE", "")
    files = [Path(config_path)] if os.path.isabs(config_path) else []
    if config_path != os.devnull:
        files += [directory / name for directory in directories for name in ("pip.conf", "pip.ini")]
    files += [get_config_home() / "uv/uv.toml", Path.home() / ".config/uv/uv.toml"]
    for file in filter(os.path.isfile, files):
        try:
            yield _read_index_url(file)
        except OSError, ValueError, AttributeError, TypeError, configparser.Error:
            hint = "Correct it, or name the index with --index-url."
            raise AidokitError("CONFIG_INVALID", "cannot be read", hint, path=str(file)) from None


def _read_index_url(file: Path) -> str | None:
    """Return the default index URL in the uv or pip configuration `file`, or None."""
    text = file.read_text("utf-8-sig")
    if file.suffix == ".toml":
        fields = tomllib.loads(text)
        default_urls = (
            index.get("url") for index in fields.get("index", ()) if index.get("default")
        )
        return next(default_urls, fields.get("index-url"))
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    option_keys = [(s, key) for s in ("install", "global") for key in ("index-url", "index_url")]
    return next(
        (parser.get(*option_key) for option_key in option_keys if parser.has_option(*option_key)),
        None,
    )


class PackageIndex:
    """A package index client. Any failed request raises `VerificationUnavailableError`."""

    def __init__(self, url: str | None = None, *, is_offline: bool = False) -> None:
        self._is_offline = is_offline or os.environ.get("AIDOKIT_OFFLINE", "") not in ("", "0")
        url = url or next(filter(None, iter_configured_urls(UserSettings.load())), PYPI_URL)
        try:
            parts = urlsplit(url)
        except ValueError:
            message, hint = "the package index's URL is malformed", "Name one with --index-url."
            raise AidokitError("CONFIG_INVALID", message, hint) from None
        credentials, _, host = parts.netloc.rpartition("@")
        self._credentials = unquote(credentials)
        self.url = parts._replace(netloc=host).geturl().rstrip("/") + "/"
        """The index URL without credentials, which is safe to display."""

    def list_project_names(self, prefixes: tuple[str, ...]) -> list[str]:
        """Return the canonical names of the aidokit projects that start with one of `prefixes`."""
        _, page = self._fetch_page(self.url)
        if page is None:
            raise VerificationUnavailableError(f"{self.url} does not list its packages")
        # The list may have a million names, which is too many to parse one by one.
        names = re.findall(r'[">]\s*(aidokit[-_.][\w.-]*\w)/?\s*["<]', page, re.I | re.ASCII)
        return sorted({n for n in map(canonicalize_name, names) if n.startswith(prefixes)})

    def list_files(self, distribution: str) -> list[IndexFile]:
        """Return the files that the index lists for `distribution`."""
        url, page = self._fetch_page(f"{self.url}{distribution}/")
        if page is None:
            return []
        try:
            return [
                IndexFile(
                    package.filename,
                    package.url,
                    package.digests.get("sha256"),
                    package.provenance_url and urljoin(url, package.provenance_url),
                    package.is_yanked,
                )
                for package in _parse_project_page(distribution, url, page).packages
            ]
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            pypi_simple.UnsupportedRepoVersionError,
        ):
            raise VerificationUnavailableError(f"{url} is not a page of the simple API") from None

    def list_wheels(self, distribution: str) -> list[tuple[Version, IndexFile]]:
        """Return the version and file of each wheel of `distribution`."""
        wheels = []
        for file in self.list_files(distribution):
            try:
                name, version, _, _ = parse_wheel_filename(file.name)
            except ValueError:
                continue
            wheels += [(version, file)] if name == distribution else []
        return wheels

    def fetch_signatures(self, file: IndexFile) -> list[bytes]:
        """Download the provenance document of `file`, if it has one."""
        provenance = self.fetch_bytes(file.provenance_url) if file.provenance_url else None
        return [provenance] if provenance else []

    def _fetch_page(self, url: str) -> tuple[str, str | None]:
        """Fetch `url`, and return the final URL, against which links resolve, and the page text."""
        url, body = self._send_get_request(url)
        return url, None if body is None else body.decode("utf-8-sig", "replace")

    def fetch_bytes(self, url: str) -> bytes | None:
        """Download `url`. Return None for status 404."""
        return self._send_get_request(url)[1]

    def _send_get_request(self, url: str) -> tuple[str, bytes | None]:
        """GET `url`, and return the final URL and the body, which is None for status 404."""
        if self._is_offline:
            raise VerificationUnavailableError("network access is disabled")
        if not url.startswith(("http://", "https://")):
            raise VerificationUnavailableError(f"{url} is not an http or https address")
        headers = {"Accept": _ACCEPT_HEADER, "Accept-Encoding": "gzip"}
        try:
            request = urllib.request.Request(url, headers=headers)
            request.add_header("User-Agent", f"aidokit/{__version__}")
            opener = urllib.request.build_opener(_BasicAuthHandler(self.url, self._credentials))
            deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
            with opener.open(request, timeout=REQUEST_TIMEOUT_SECONDS) as response:
                return response.url, _read_response_body(response, deadline)
        except urllib.error.HTTPError as error:
            error.close()
            if error.code == 404:
                return url, None
            raise VerificationUnavailableError(
                f"{self.url} answered with status {error.code}"
            ) from None
        except (OSError, ValueError, zlib.error, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise VerificationUnavailableError(f"{self.url} cannot be reached ({reason})") from None


class _BasicAuthHandler(urllib.request.BaseHandler):
    """Sends the credentials only to the origin of the index, including after redirects."""

    def __init__(self, index_url: str, credentials: str) -> None:
        self._origin, self._credentials = urlsplit(index_url)[:2], credentials

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if self._credentials and urlsplit(request.full_url)[:2] == self._origin:
            user_password = (
                self._credentials if ":" in self._credentials else f"{self._credentials}:"
            )
            token = base64.b64encode(user_password.encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        return request

    https_request = http_request


def _read_response_body(response: http.client.HTTPResponse, deadline: float) -> bytes:
    """Read and decompress `response`, enforcing `deadline` and `MAX_RESPONSE_BYTES`."""
    is_compressed = response.headers.get("Content-Encoding") == "gzip"
    decompressor, body = zlib.decompressobj(zlib.MAX_WBITS | 16), bytearray()
    while chunk := response.read1(1 << 16):
        body += decompressor.decompress(chunk) if is_compressed else chunk
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
        if len(body) > MAX_RESPONSE_BYTES:
            raise ValueError(f"the response is over {MAX_RESPONSE_BYTES // 1_000_000} MB")
    if response.length:
        raise ValueError("the response was truncated")
    return bytes(body)


def _parse_project_page(distribution: str, url: str, page: str) -> pypi_simple.ProjectPage:
    """Parse `page` as the JSON or HTML project page of `distribution`."""
    with warnings.catch_warnings(action="ignore"):  # such as for a newer minor API version
        if not page.lstrip().startswith("{"):
            return pypi_simple.ProjectPage.from_html(distribution, page, url)
        fields = {"name": distribution, "meta": {"api-version": "1.0"}} | json.loads(page)
        for entry in fields["files"]:  # pypi_simple rejects a relative provenance URL
            entry["provenance"] = urljoin(url, link) if (link := entry.get("provenance")) else None
        return pypi_simple.ProjectPage.from_json_data(fields, url)
