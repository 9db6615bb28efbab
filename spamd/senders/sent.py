"""What is remembered of outgoing mail. Each fact is a key: a hash of its kind, its user and its subject."""

import hashlib
import re
from collections.abc import Sequence

from spamd.mail.domains import organisation
from spamd.senders.addresses import domain_of, without_tag
from spamd.senders.providers import is_public_provider

_MOST_REFERENCES = 20
_MESSAGE_ID = re.compile(rb"<([^<>]{1,900})>")

Fields = dict[bytes, bytes]
"""The first value of each name."""


def message_ids(value: bytes) -> list[str]:
    """Without brackets, or the white space that folding puts into long ones."""
    found = _MESSAGE_ID.findall(value) or (value.split()[:1] if b"@" in value else [])
    return [each.replace(b" ", b"").decode(errors="replace") for each in found]


def own_id(fields: Fields) -> str:
    return "".join(message_ids(fields.get(b"message-id", b""))[:1])


def thread_ids(fields: Fields) -> list[str]:
    """The messages that this one follows: the first of the thread, and the latest."""
    ids = message_ids(fields.get(b"references", b"")) + message_ids(fields.get(b"in-reply-to", b""))
    return list(dict.fromkeys(ids[:1] + ids[1 - _MOST_REFERENCES :]))


def party_of(address: str) -> str:
    """Who may answer mail to this address: its organisation, as a colleague often does."""
    owner = organisation(domain_of(address))
    return without_tag(address) if is_public_provider(owner) else owner


def correspondent_key(user: str, address: str) -> str:
    """With SITE for the user, it says that anyone at the site has written to the address."""
    return _key(f"to\n{user}\n{without_tag(address)}")


def message_key(user: str, message_id: str) -> str:
    return _key(f"id\n{user}\n{message_id}")


def reply_key(user: str, message_id: str, party: str) -> str:
    return _key(f"re\n{user}\n{message_id}\n{party}")


def copy_key(message_id: str, author: str, reply_to: Sequence[str], content: str) -> str:
    return _key(f"copy\n{message_id}\n{author}\n{' '.join(reply_to)}\n{content}")


def holder_of(user: str) -> bytes:
    """What the user's records hold. Those that format 2 wrote all hold "1"."""
    return _key(f"by\n{user}")[:10].encode()


def _key(fact: str) -> str:
    return hashlib.blake2s(fact.encode(errors="replace"), digest_size=10).hexdigest()
