"""Certificates for tests, made in a folder that any user can read."""

import datetime
import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

NAMES = ("localhost", "api.example.test", "other.example.test", "127.0.0.1", "::1")


@dataclass
class Identity:
    cert: Path
    key: Path
    certificate: x509.Certificate
    private: object

    @property
    def options(self):
        return ["--tls-cert", self.cert, "--tls-key", self.key]

    @property
    def der(self):
        return self.certificate.public_bytes(serialization.Encoding.DER)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        return context

    def client_context(self, *protocols):
        context = ssl.create_default_context(cafile=self.cert)
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        context.set_alpn_protocols(protocols)
        return context


def _general_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def issue(folder, label, issuer=None, names=NAMES, days=(-1, 30), is_ca=False, is_rsa=False):
    """With no issuer it signs itself. The file has the chain, short of the root."""
    key = rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(
        ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, label)])
    signer = issuer.private if issuer else key
    first, last = (datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(day)
                   for day in days)
    builder = (
        x509.CertificateBuilder(issuer.certificate.subject if issuer else subject, subject,
                                key.public_key(), x509.random_serial_number())
        .not_valid_before(first).not_valid_after(last)
        .add_extension(x509.BasicConstraints(is_ca, None), True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
                       False))
    if is_ca:
        builder = builder.add_extension(x509.KeyUsage(*[False] * 5, True, True, False, False), True)
    else:
        builder = builder.add_extension(
            x509.SubjectAlternativeName(list(map(_general_name, names))), False)
    made = Identity(folder / f"{label}.pem", folder / f"{label}.key",
                    builder.sign(signer, hashes.SHA256()), key)
    is_below_root = issuer and issuer.certificate.issuer != issuer.certificate.subject
    made.cert.write_bytes(made.certificate.public_bytes(serialization.Encoding.PEM) +
                          (issuer.cert.read_bytes() if is_below_root else b""))
    made.key.write_bytes(key.private_bytes(serialization.Encoding.PEM,
                                           serialization.PrivateFormat.PKCS8,
                                           serialization.NoEncryption()))
    return made


class Pki:
    """`server` is good by `ca`, through an intermediate. `stranger` is good by `other_ca`."""

    def __init__(self, folder):
        self.folder = folder
        self.ca = issue(folder, "ca", is_ca=True)
        self.other_ca = issue(folder, "other-ca", is_ca=True)
        self.server = issue(folder, "server", issue(folder, "middle", self.ca, is_ca=True),
                            is_rsa=True)
        self.stranger = issue(folder, "stranger", self.other_ca)
        self.expired = issue(folder, "expired", self.ca, days=(-9, -1))
        self.misnamed = issue(folder, "misnamed", self.ca, names=["elsewhere.test"])
        self.self_signed = issue(folder, "self-signed")
