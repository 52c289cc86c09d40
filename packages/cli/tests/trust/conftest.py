import importlib
import json
import sys

import pytest

from aidokit_core.registry import publisher
from support.package_index import LocalIndex
from support.third_party import build_adapter_source, extract_wheel, make_wheel


@pytest.fixture(autouse=True)
def _module_cache_cleanup():
    yield
    for name in [name for name in sys.modules if name.startswith(("outside_", "aidokit_listed"))]:
        del sys.modules[name]


@pytest.fixture
def import_marker(tmp_path):
    """Return the path of the file that a test adapter creates when it is imported."""
    return tmp_path / "imported"


@pytest.fixture
def site_directory(tmp_path, monkeypatch):
    """Create a directory for installed packages, and prepend it to `sys.path`."""
    directory = tmp_path / "site"
    directory.mkdir()
    monkeypatch.syspath_prepend(directory)
    return directory


@pytest.fixture
def install_adapter(tmp_path, site_directory, import_marker):
    """Return a function that installs an adapter as pip would, and returns its wheel."""

    def install_adapter(name="acme", distribution=None, **fields):
        distribution = distribution or f"aidokit-adapter-{name}"
        source = build_adapter_source(import_marker, name, **fields)
        wheel = make_wheel(tmp_path / "wheels", distribution, name, source)
        extract_wheel(wheel, site_directory)
        importlib.invalidate_caches()
        return wheel

    return install_adapter


@pytest.fixture
def package_index(tmp_path, monkeypatch):
    """Serve the wheels built by `install_adapter` as the user's package index."""
    with LocalIndex(tmp_path / "wheels") as server:
        monkeypatch.setenv("PIP_INDEX_URL", server.simple_url)
        monkeypatch.delenv("AIDOKIT_OFFLINE")
        yield server


@pytest.fixture(scope="session")
def sigstore(tmp_path_factory):
    from support.signing import LocalSigstore

    with LocalSigstore(tmp_path_factory.mktemp("sigstore")) as server:
        yield server


@pytest.fixture(autouse=True)
def _empty_publisher_config(tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "PUBLISHER_CONFIG_PATH", tmp_path / "publisher.json")
    publisher.PUBLISHER_CONFIG_PATH.write_text('{"identity": null}')


@pytest.fixture
def publisher_identity(_empty_publisher_config, sigstore, tmp_path, monkeypatch):
    """Configure a publisher, and return the identity that must sign the `claude-code` adapter."""
    from support.signing import OIDC_ISSUER

    identity = "https://example.invalid/release.yml@refs/tags/{name}-v{version}"
    publisher.PUBLISHER_CONFIG_PATH.write_text(
        json.dumps({"identity": identity, "issuer": OIDC_ISSUER})
    )
    monkeypatch.setenv("AIDO_HOME", str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps({"trustRoot": str(sigstore.trust_root_path)}))
    return identity.format(name="aidokit-adapter-claude-code", version="1.0")
