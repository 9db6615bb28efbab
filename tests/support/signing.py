"""Mail that dkimpy has signed or sealed, and DNS answers that need no server."""

import base64
from functools import cache

import dkim
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

from spamd.config.dns import DnsSettings
from spamd.dns.answer import NO_SUCH_NAME, Answer
from spamd.dns.lookups import Lookups
from spamd.dns.resolver import Resolver


@cache
def key_pair(selector="rsa", bits=2048):
    """The private key as dkimpy reads it, and the TXT record. The selector "ed" has an Ed25519 key."""
    if selector == "ed":
        key = ed25519.Ed25519PrivateKey.generate()
        public = base64.b64encode(key.public_key().public_bytes_raw()).decode()
        return base64.b64encode(key.private_bytes_raw()), f"v=DKIM1; k=ed25519; p={public}"
    key = rsa.generate_private_key(65537, bits)
    private = key.private_bytes(
        formats.Encoding.PEM, formats.PrivateFormat.TraditionalOpenSSL, formats.NoEncryption()
    )
    public = key.public_key().public_bytes(formats.Encoding.DER, formats.PublicFormat.SubjectPublicKeyInfo)
    return private, f"v=DKIM1; k=rsa; p={base64.b64encode(public).decode()}"


def key_records(*domains):
    return {f"{each}._domainkey.{domain}": key_pair(each)[1] for domain in domains for each in ("rsa", "ed")}


def signed(raw, domain, selector="rsa", forms="relaxed/relaxed", **options):
    options.setdefault("signature_algorithm", b"ed25519-sha256" if selector == "ed" else b"rsa-sha256")
    options["canonicalize"] = tuple(forms.encode().split(b"/"))
    return dkim.sign(raw, selector.encode(), domain.encode(), key_pair(selector)[0], **options) + raw


def sealed(raw, domain, results):
    raw = f"Authentication-Results: {domain}; {results}\r\n".encode() + raw
    return b"".join(dkim.arc_sign(raw, b"rsa", domain.encode(), key_pair("rsa")[0], domain.encode())) + raw


def texts(records):
    """Answers from a table of names with one TXT record each, or with a whole Answer."""

    def answer(name, kind):
        found = records.get(name, NO_SUCH_NAME)
        return found if isinstance(found, Answer) else Answer((found,) if kind == "TXT" else ())

    return answer


def lookups_in(answer):
    """`answer(name, type)` stands in for the cache."""
    resolver = Resolver(DnsSettings())
    resolver.cached = lambda question: answer(*question)
    return Lookups(resolver)
