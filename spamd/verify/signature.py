"""What DKIM and ARC share: tag lists, keys in DNS, and checking one signature (RFC 6376, 3.5 to 3.7)."""

import base64
import hashlib
import re
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key

from spamd.dns.lookups import Lookups
from spamd.mail.domains import normal_domain
from spamd.verify.canonical import SignedMessage, canonical_field

MIN_RSA_BITS, MAX_RSA_BITS, MAX_RSA_EXPONENT = 1_024, 8_192, 1 << 64
"""Smaller keys can be broken (RFC 8301). Larger ones would let a sender choose how long a check takes."""
MAX_SIGNATURE_FIELD = 8 << 10
_MAX_KEY_RECORD, _MOST_KEY_RECORDS = 4_000, 3

_ALGORITHMS = {"rsa-sha256": RSAPublicKey, "ed25519-sha256": Ed25519PublicKey}
_TAG_NAME = re.compile(r"[A-Za-z]\w*", re.A)
_NAME = re.compile(r"[\w-]{1,63}(?:\.[\w-]{1,63})*", re.A)
_NUMBER = re.compile(r"[0-9]{1,76}")
_FORMS = re.compile(r"(simple|relaxed)(?:/(simple|relaxed))?")
_SIGNATURE_VALUE = re.compile(rb"([:;]\s*+b\s*+=)[^;]*+")


class NotValid(Exception):
    def __init__(self, outcome: str) -> None:
        self.outcome = outcome
        """A result word of RFC 8601, 2.7.1."""


class Signature(NamedTuple):
    field: bytes
    tags: dict[str, str]
    domain: str
    key_name: str

    @property
    def signed_names(self) -> list[bytes]:
        return b"".join(self.tags.get("h", "").encode().lower().split()).split(b":")


class _Key(NamedTuple):
    public: RSAPublicKey | Ed25519PublicKey
    is_for_subdomains: bool


def read_tags(text: str) -> dict[str, str]:
    tags: dict[str, str] = {}
    for part in text.rstrip().removesuffix(";").split(";"):
        name, equals, value = part.partition("=")
        if not (equals and _TAG_NAME.fullmatch(name := name.strip())) or name in tags:
            raise NotValid("permerror")
        tags[name] = value.strip()
    return tags


def read_signature(field: bytes) -> Signature:
    if len(field) > MAX_SIGNATURE_FIELD:
        raise NotValid("permerror")
    tags = read_tags(field.partition(b":")[2].decode(errors="replace"))
    domain = normal_domain(tags.get("d", ""))
    key_name = f"{normal_domain(tags.get('s', ''))}._domainkey.{domain}"
    has_numbers = all(_NUMBER.fullmatch(tags[name]) for name in "txl" if name in tags)
    if not (
        "b" in tags and "a" in tags and has_numbers and len(key_name) <= 253 and _NAME.fullmatch(key_name)
    ):
        raise NotValid("permerror")
    return Signature(field, tags, domain, key_name)


async def check_message(
    signature: Signature,
    message: SignedMessage,
    dns: Lookups,
    default_forms: str = "simple",
    signer: str = "",
) -> None:
    """Raises NotValid unless the signature holds for the fields that it names, and for the whole body."""
    tags = signature.tags
    forms = _FORMS.fullmatch(tags.get("c", default_forms).lower())
    if not (forms and "h" in tags and "bh" in tags):
        raise NotValid("permerror")
    if "x" in tags and int(tags["x"]) < time.time():
        raise NotValid("fail")
    names = signature.signed_names
    if b"from" in names:
        names.append(b"from")  # So that a From added above the signed one breaks the signature (8.15).
    await check_fields(signature, message.fields_named(names), forms[1] == "relaxed", dns, signer)
    body = await message.body_hash(forms[2] == "relaxed")
    if int(tags.get("l", body.length)) < body.length:
        raise NotValid("policy")  # Anyone may have written the rest (8.2).
    if _decode(tags["bh"]) != body.digest or int(tags.get("l", 0)) > body.length:
        raise NotValid("fail")


async def check_fields(
    signature: Signature, fields: Sequence[bytes], is_relaxed: bool, dns: Lookups, signer: str = ""
) -> None:
    """`signer` is the domain in whose name it signs, if that is a subdomain of its own."""
    if not (kind := _ALGORITHMS.get(signature.tags["a"].lower())):
        raise NotValid("permerror")  # Also rsa-sha1 (RFC 8301, 3.1).
    value, answer = _decode(signature.tags["b"]), await dns.ask(signature.key_name, "TXT")
    if answer.failed:
        raise NotValid("temperror")
    records = [text for text in answer.records if len(text) <= _MAX_KEY_RECORD and "p" in text]
    keys = [key for text in records[:_MOST_KEY_RECORDS] if (key := _read_key(text))]
    usable = [
        key.public for key in keys if isinstance(key.public, kind) and (key.is_for_subdomains or not signer)
    ]
    if not usable:
        raise NotValid("permerror")
    unsigned = _SIGNATURE_VALUE.sub(rb"\1", signature.field, count=1)
    data = b"\r\n".join([canonical_field(field, is_relaxed) for field in (*fields, unsigned)])
    if not any(_verifies(key, value, data) for key in usable):
        raise NotValid("fail")


def _verifies(key: RSAPublicKey | Ed25519PublicKey, value: bytes, data: bytes) -> bool:
    try:
        if isinstance(key, RSAPublicKey):
            key.verify(value.rjust((key.key_size + 7) // 8, b"\0"), data, PKCS1v15(), SHA256())
        else:
            key.verify(value, hashlib.sha256(data).digest())  # RFC 8463, 3
    except InvalidSignature:
        return False
    return True


@lru_cache(maxsize=1024)
def _read_key(text: str) -> _Key | None:
    """None if it is malformed, revoked, or not meant for this use (3.6.1)."""
    try:
        tags = read_tags(text)
        is_for_us = "sha256" in _listed(tags.get("h", "sha256")) and _listed(tags.get("s", "*")) & {
            "*",
            "email",
        }
        kind, data = tags.get("k", "rsa").lower(), _decode(tags.get("p", ""))
        if tags.get("v", "DKIM1") != "DKIM1" or not is_for_us:
            return None
        is_for_subdomains = "s" not in _listed(tags.get("t", ""))
        if kind == "ed25519":
            return _Key(Ed25519PublicKey.from_public_bytes(data), is_for_subdomains)
        public = load_der_public_key(data)
    except (NotValid, ValueError, UnsupportedAlgorithm):
        return None
    if kind != "rsa" or not isinstance(public, RSAPublicKey):
        return None
    is_sound = (
        MIN_RSA_BITS <= public.key_size <= MAX_RSA_BITS and public.public_numbers().e < MAX_RSA_EXPONENT
    )
    return _Key(public, is_for_subdomains) if is_sound else None


def _listed(value: str) -> set[str]:
    return {each.strip().lower() for each in value.split(":")}


def _decode(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()).rstrip("=") + "==")
    except ValueError:
        raise NotValid("permerror") from None
