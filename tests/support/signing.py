"""A certificate authority and a transparency log on loopback, for an unmodified sigstore client."""

import base64
import datetime as dt
import hashlib
import json
import time
from pathlib import Path

import jwt
import rfc8785
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pypi_attestations import Attestation, Distribution
from sigstore.models import ClientTrustConfig
from sigstore.oidc import IdentityToken
from sigstore.sign import SigningContext

from support.package_index import LoopbackServer

OIDC_ISSUER = "https://issuer.example.invalid"
_ISSUER_EXTENSION_OID = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")
_TIMESTAMPS_EXTENSION_OID = x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.4.2")
_MEDIA_TYPE_PREFIX = "application/vnd.dev.sigstore."
_VALIDITY_PERIOD = {"start": "2000-01-01T00:00:00Z"}


def _encode_base64(data):
    return base64.b64encode(data).decode()


def _add_length_prefix(data, width):
    """Encode `data` as a TLS vector, with a length prefix of `width` bytes."""
    return len(data).to_bytes(width) + data


class _KeyPair:
    def __init__(self):
        self.private_key = ec.generate_private_key(ec.SECP256R1())
        self.public_key = self.private_key.public_key()
        self.public_key_der = self.public_key.public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.key_id = hashlib.sha256(self.public_key_der).digest()

    def sign(self, data):
        return self.private_key.sign(data, ec.ECDSA(hashes.SHA256()))

    def build_log_config(self, url):
        key = {
            "rawBytes": _encode_base64(self.public_key_der),
            "keyDetails": "PKIX_ECDSA_P256_SHA_256",
        }
        return {
            "baseUrl": url,
            "hashAlgorithm": "SHA2_256",
            "logId": {"keyId": _encode_base64(self.key_id)},
            "publicKey": {**key, "validFor": _VALIDITY_PERIOD},
        }


class _CertificateAuthority:
    """A certificate authority that accepts the identity in any token without verifying it."""

    def __init__(self):
        self.signing_key, self.timestamp_key = _KeyPair(), _KeyPair()
        self.issuer_name = x509.Name.from_rfc4514_string("CN=aidokit rehearsal")
        self.root_certificate = self._sign_certificate(
            self._create_certificate_builder(
                self.issuer_name, self.signing_key.public_key, is_authority=True
            ).add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        )

    def _create_certificate_builder(self, subject, public_key, *, is_authority):
        disabled_usages = "content_commitment key_encipherment data_encipherment key_agreement"
        usage = x509.KeyUsage(
            digital_signature=not is_authority,
            key_cert_sign=is_authority,
            crl_sign=is_authority,
            **dict.fromkeys([*disabled_usages.split(), "encipher_only", "decipher_only"], False),
        )
        now, margin = dt.datetime.now(dt.UTC), dt.timedelta(hours=2)
        return (
            x509.CertificateBuilder()
            .issuer_name(self.issuer_name)
            .subject_name(subject)
            .public_key(public_key)
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - margin)
            .not_valid_after(now + margin)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
        )

    def _sign_certificate(self, builder):
        return builder.sign(self.signing_key.private_key, hashes.SHA256())

    def issue_certificate(self, request, token):
        claims = jwt.decode(token, options={"verify_signature": False})
        signing_request = x509.load_pem_x509_csr(
            base64.b64decode(request["certificateSigningRequest"])
        )
        alternative_name = x509.SubjectAlternativeName(
            [x509.UniformResourceIdentifier(claims["sub"])]
        )
        builder = self._create_certificate_builder(
            x509.Name([]), signing_request.public_key(), is_authority=False
        )
        builder = builder.add_extension(alternative_name, critical=True)
        for extension in (
            x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.signing_key.public_key),
            x509.UnrecognizedExtension(_ISSUER_EXTENSION_OID, claims["iss"].encode()),
        ):
            builder = builder.add_extension(extension, critical=False)
        leaf = self._sign_certificate(
            builder.add_extension(self._build_timestamp_extension(builder), critical=False)
        )
        chain = [
            certificate.public_bytes(serialization.Encoding.PEM).decode()
            for certificate in (leaf, self.root_certificate)
        ]
        return {"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}}

    def _build_timestamp_extension(self, builder):
        """Build the signed certificate timestamp for `builder` (RFC 6962, section 3.2)."""
        version, signature_type, precertificate = b"\0", b"\0", b"\0\1"
        no_extensions = _add_length_prefix(b"", 2)
        sha256_with_ecdsa, octet_string = b"\4\3", b"\4"
        timestamp_ms = (int(time.time()) * 1000).to_bytes(8)
        entry = self.signing_key.key_id + _add_length_prefix(
            self._sign_certificate(builder).tbs_certificate_bytes, 3
        )
        key = self.timestamp_key
        signature = key.sign(
            version + signature_type + timestamp_ms + precertificate + entry + no_extensions
        )
        encoded_timestamp = (
            version
            + key.key_id
            + timestamp_ms
            + no_extensions
            + sha256_with_ecdsa
            + _add_length_prefix(signature, 2)
        )
        value = octet_string + _add_length_prefix(
            _add_length_prefix(_add_length_prefix(encoded_timestamp, 2), 2), 1
        )
        return x509.UnrecognizedExtension(_TIMESTAMPS_EXTENSION_OID, value)


def _build_log_response(key, entry):
    """Build the Rekor v1 response of a log that contains only `entry`, signed with `key`."""
    if entry["kind"] == "dsse":
        entry = {**entry, "spec": _build_envelope_spec(**entry["spec"]["proposedContent"])}
    body = rfc8785.dumps(entry)
    leaf = hashlib.sha256(b"\0" + body).digest()
    checkpoint = f"rehearsal\n1\n{_encode_base64(leaf)}\n"
    checkpoint_signature = _encode_base64(key.key_id[:4] + key.sign(checkpoint.encode()))
    log_entry = {
        "body": _encode_base64(body),
        "integratedTime": int(time.time()),
        "logID": key.key_id.hex(),
        "logIndex": 0,
    }
    proof = {
        "checkpoint": f"{checkpoint}\n\N{EM DASH} rehearsal {checkpoint_signature}\n",
        "hashes": [],
        "logIndex": 0,
        "rootHash": leaf.hex(),
        "treeSize": 1,
    }
    entry_timestamp = _encode_base64(key.sign(rfc8785.dumps(log_entry)))
    verification = {"inclusionProof": proof, "signedEntryTimestamp": entry_timestamp}
    return {leaf.hex(): {**log_entry, "verification": verification}}


def _build_envelope_spec(envelope, verifiers):
    fields = json.loads(envelope)
    hash_inputs = {
        "envelopeHash": envelope.encode(),
        "payloadHash": base64.b64decode(fields["payload"]),
    }
    return {
        "signatures": [{"signature": fields["signatures"][0]["sig"], "verifier": verifiers[0]}],
        **{
            name: {"algorithm": "sha256", "value": hashlib.sha256(data).hexdigest()}
            for name, data in hash_inputs.items()
        },
    }


class LocalSigstore(LoopbackServer):
    """A Sigstore instance on loopback, with its configuration files in `directory`.

    Verifiers read `trust_root_path`, and signers read `trust_config_path`.
    """

    def __init__(self, directory):
        super().__init__()
        self._authority, self._log_key = _CertificateAuthority(), _KeyPair()
        certificate = _encode_base64(
            self._authority.root_certificate.public_bytes(serialization.Encoding.DER)
        )
        trusted_root = {
            "mediaType": f"{_MEDIA_TYPE_PREFIX}trustedroot+json;version=0.1",
            "certificateAuthorities": [
                {
                    "subject": {"organization": "aidokit", "commonName": "aidokit rehearsal"},
                    "uri": self.url,
                    "certChain": {"certificates": [{"rawBytes": certificate}]},
                    "validFor": _VALIDITY_PERIOD,
                }
            ],
            "ctlogs": [self._authority.timestamp_key.build_log_config(self.url)],
            "tlogs": [self._log_key.build_log_config(self.url)],
            "timestampAuthorities": [],
        }
        services = [
            {
                "url": self.url,
                "majorApiVersion": 1,
                "validFor": _VALIDITY_PERIOD,
                "operator": "local",
            }
        ]
        signing_config = {
            "mediaType": f"{_MEDIA_TYPE_PREFIX}signingconfig.v0.2+json",
            **dict.fromkeys(("caUrls", "rekorTlogUrls"), services),
            **dict.fromkeys(("oidcUrls", "tsaUrls"), ()),
            **{name: {"selector": "ANY"} for name in ("rekorTlogConfig", "tsaConfig")},
        }
        config = {
            "mediaType": f"{_MEDIA_TYPE_PREFIX}clienttrustconfig.v0.1+json",
            "trustedRoot": trusted_root,
            "signingConfig": signing_config,
        }
        self.trust_root_path = Path(directory, "trusted_root.json")
        self.trust_config_path = Path(directory, "trust_config.json")
        self.trust_root_path.write_text(json.dumps(trusted_root))
        self.trust_config_path.write_text(json.dumps(config))

    def handle_request(self, path, headers, body):
        if "/log/" in path:
            response = _build_log_response(self._log_key, json.loads(body))
        else:
            response = self._authority.issue_certificate(
                json.loads(body), headers["Authorization"].split()[-1]
            )
        return 201, {}, json.dumps(response).encode()

    @staticmethod
    def create_token(identity, issuer=OIDC_ISSUER):
        now = int(time.time())
        claims = {"sub": identity, "iss": issuer, "aud": "sigstore", "iat": now, "exp": now + 3600}
        return jwt.encode(claims, None, algorithm="none")

    def sign_file(self, file, identity, suffix=".publish.attestation", issuer=OIDC_ISSUER):
        """Sign `file` as `identity`, and return the path of the signature: `file` plus `suffix`.

        The suffix `.sigstore.json` selects a bundle, and any other an attestation.
        """
        config = ClientTrustConfig.from_json(self.trust_config_path.read_text())
        token = IdentityToken(self.create_token(identity, issuer))
        with SigningContext.from_trust_config(config).signer(token) as signer:
            if suffix == ".sigstore.json":
                text = signer.sign_artifact(file.read_bytes()).to_json()
            else:
                text = Attestation.sign(signer, Distribution.from_file(file)).model_dump_json()
        signature = Path(f"{file}{suffix}")
        signature.write_text(text)
        return signature
