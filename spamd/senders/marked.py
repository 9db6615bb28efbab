"""Whose mail has been marked as spam. Each such lesson names its author, so an undo takes that back too."""

import hashlib

from spamd.senders.addresses import without_tag
from spamd.senders.sent import party_of

_SIZE = 6


def digests_of(author: str, user: str) -> bytes:
    """A hash of the address, and for a named user one of its party. Empty if the message has no author."""
    if not author:
        return b""
    return address_digest(author) + (party_digest(author) if user else b"")


def split(digests: bytes) -> list[bytes]:
    return [digests[start : start + _SIZE] for start in range(0, len(digests), _SIZE)]


def address_digest(address: str) -> bytes:
    return _digest(without_tag(address))


def party_digest(address: str) -> bytes:
    return _digest("of " + party_of(address))


def _digest(text: str) -> bytes:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=_SIZE).digest()
