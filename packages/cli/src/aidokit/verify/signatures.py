"""Verify sigstore bundles and PEP 740 attestations offline. Requires the `verify` extra."""

import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from cryptography import x509
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from pypi_attestations import Attestation, AttestationType
from sigstore import errors
from sigstore.hashes import Hashed
from sigstore.models import DEFAULT_TUF_URL, Bundle, TrustedRoot  # type: ignore[attr-defined]
from sigstore.verify import Verifier, policy
from sigstore_models.common.v1 import HashAlgorithm

from aidokit_core.errors import AidokitError
from aidokit_core.registry.publisher import Publisher, VerificationFailedError

_IN_TOTO_MEDIA_TYPE = "application/vnd.in-toto+json"
_MALFORMED_INPUT_ERRORS = (
    errors.Error,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RecursionError,
)


def create_verifier(trust_root: Path | None) -> Verifier:
    """Create a verifier for `trust_root`, by default the production root in the sigstore package.

    sigstore's own offline mode reads a copy in the user's cache, which any process can replace.
    """
    store = resources.files("sigstore._store") / quote(DEFAULT_TUF_URL, safe="")
    path = str(trust_root or store / "trusted_root.json")
    try:
        return Verifier(trusted_root=TrustedRoot.from_file(path))
    except (OSError, *_MALFORMED_INPUT_ERRORS) as error:
        hint = "Give a sigstore trusted_root.json with --trust-root."
        message = f"not a usable trust root: {_get_first_line(error)}"
        raise AidokitError("CONFIG_INVALID", message, hint, path=path) from None


def verify_signatures(
    verifier: Verifier, publisher: Publisher, filename: str, sha256: str, documents: Sequence[bytes]
) -> None:
    """Check that one of `documents` is a signature by `publisher` over `filename` and `sha256`.

    Raise `VerificationFailedError` otherwise.
    """
    failures = []
    for document in documents:
        try:
            bundles = _parse_bundles(document)
        except _MALFORMED_INPUT_ERRORS as error:
            message = f"the signature of {filename} cannot be read: {_get_first_line(error)}"
            failures.append(VerificationFailedError("SIGNATURE_INVALID", message))
            continue
        for bundle in bundles:
            try:
                return _check_bundle(verifier, publisher, filename, sha256, bundle)
            except VerificationFailedError as failure:
                failures.append(failure)
    missing_error = VerificationFailedError("SIGNATURE_MISSING", f"{filename} has no signature")
    raise min(failures, key=lambda r: r.code != "BYTES_CHANGED", default=missing_error)


def _parse_bundles(document: bytes) -> list[Bundle]:
    """Parse `document` as a sigstore bundle, an attestation, or a provenance with several."""
    fields = json.loads(document)
    if "mediaType" in fields:
        return [Bundle.from_json(json.dumps(fields))]
    groups = fields.get("attestation_bundles", [{"attestations": [fields]}])
    return [
        Attestation.model_validate(attestation).to_bundle()
        for group in groups
        for attestation in group["attestations"]
    ]


class _IdentityPolicy:
    """sigstore's identity policy, with a distinct error code for a mismatch."""

    def __init__(self, publisher: Publisher, filename: str) -> None:
        self._publisher, self._filename = publisher, filename

    def verify(self, cert: x509.Certificate) -> None:
        identity, issuer = self._publisher.identity, self._publisher.issuer
        try:
            policy.Identity(identity=identity, issuer=issuer).verify(cert)
        except errors.VerificationError as error:
            names = cert.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            signers = [str(name.value) for name in names]
            detail = str(error) if identity in signers else f"{', '.join(signers)}, not {identity}"
            message = f"{self._filename} was signed by another identity: {detail}"
            raise VerificationFailedError("IDENTITY_MISMATCH", message) from None


def _check_bundle(
    verifier: Verifier, publisher: Publisher, filename: str, sha256: str, bundle: Bundle
) -> None:
    """Raise `VerificationFailedError` unless `publisher` signed `sha256` in `bundle`."""
    identity_policy = _IdentityPolicy(publisher, filename)
    changed_error = VerificationFailedError(
        "BYTES_CHANGED", f"{filename} was changed: its bytes are not those signed"
    )
    try:
        if "messageSignature" in json.loads(bundle.to_json()):
            digest = Hashed(algorithm=HashAlgorithm.SHA2_256, digest=bytes.fromhex(sha256))
            try:
                return verifier.verify_artifact(digest, bundle, identity_policy)
            except errors.VerificationError as error:
                if "digest mismatch" in str(error) or "invalid for input" in str(error):
                    raise changed_error from None
                raise
        media_type, payload = verifier.verify_dsse(bundle, identity_policy)
        statement = json.loads(payload)
        if media_type != _IN_TOTO_MEDIA_TYPE:
            raise ValueError(f"it holds a {media_type}, and no statement")
        AttestationType(statement["predicateType"])
        digests = [
            subject["digest"].get("sha256")
            for subject in statement["subject"]
            if _is_same_file(subject["name"], filename)
        ]
        if not digests:
            raise ValueError("it is the signature of another file")
    except _MALFORMED_INPUT_ERRORS as error:
        message = f"the signature of {filename} is invalid: {_get_first_line(error)}"
        raise VerificationFailedError("SIGNATURE_INVALID", message) from None
    if sha256 not in digests:
        raise changed_error
    return None


def _is_same_file(signed_filename: str, filename: str) -> bool:
    """Return whether `signed_filename` and `filename` name the same file after normalization."""
    parse_filename = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
    try:
        return parse_filename(signed_filename) == parse_filename(filename)
    except ValueError:
        return False


def _get_first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
