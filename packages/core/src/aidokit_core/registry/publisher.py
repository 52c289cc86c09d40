"""Define the expected signer of a release, and the signature verification errors."""

import json
from pathlib import Path
from typing import NamedTuple

PUBLISHER_CONFIG_PATH = Path(__file__).with_name("publisher.json")


class VerificationFailedError(Exception):
    """Raised when a verification check ran and failed."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class VerificationUnavailableError(Exception):
    """Raised when a verification check could not run; the package is neither valid nor invalid."""


class Publisher(NamedTuple):
    """The expected signing identity and its OIDC issuer."""

    identity: str
    """The identity in the signing certificate, with `{name}` and `{version}` placeholders."""
    issuer: str

    def resolve_for_release(self, name: str, version: str) -> Publisher:
        """Return this publisher with `name` and `version` substituted into `identity`."""
        identity = self.identity.replace("{name}", name).replace("{version}", version)
        return Publisher(identity, self.issuer)


def load_pinned_publisher(config_path: Path | None = None) -> Publisher | None:
    """Load the publisher of first-party packages from `config_path`; None if none is pinned."""
    fields = json.loads((config_path or PUBLISHER_CONFIG_PATH).read_bytes())
    return Publisher(fields["identity"], fields["issuer"]) if fields["identity"] else None
