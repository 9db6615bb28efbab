"""Signs what only this site may make: the page's forms, and the mail that spamd itself sends.

The key is in the store, so every worker, machine and command has the same one.
"""

import hmac
import re
import secrets
import time

from spamd.mail.content import Mail
from spamd.store.interface import KEYS, Record, Store

NOTICE_FIELD = b"spamd-notice"
_SHOWN_FIELD = re.compile(rb"from|sender|reply-to|to|cc|bcc|subject|date|(content|list|resent)-(?!length).*")
_BARE_ADDRESS = re.compile(rb"\A[^\s@<>]+@[\w.-]+\Z")


def signature(store: Store, *parts: str) -> str:
    while not (record := store.fetch(KEYS, ["site"])[0]):
        store.put_if(KEYS, Record("site", time.time(), secrets.token_bytes(32)), b"")
    return _signed(record, parts)


def notice_field(store: Store, mail: Mail, user: str) -> bytes:
    """The header line that proves a message to be spamd's own. It fits no other content."""
    recipient = signature(store, "recipient", user)
    proof = signature(store, "notice", _content_of(mail), recipient)
    return f"{NOTICE_FIELD.decode().title()}: {recipient}.{proof}\r\n".encode()


def claims_to_be_notice(mail: Mail) -> bool:
    return NOTICE_FIELD in [name for name, _ in mail.fields]


def is_notice(store: Store, mail: Mail, user: str | None = None) -> bool:
    """Whether spamd wrote this message, and if a user is given, to them."""
    if not (claims_to_be_notice(mail) and (key := store.fetch(KEYS, ["site"])[0])):
        return False
    recipient, _, proof = dict(mail.fields)[NOTICE_FIELD].strip().decode(errors="replace").partition(".")
    right = _signed(key, ("notice", _content_of(mail), recipient))
    is_for_them = user is None or recipient == _signed(key, ("recipient", user))
    return hmac.compare_digest(proof.encode(), right.encode()) and is_for_them


def _content_of(mail: Mail) -> str:
    """All that a reader is shown. The identity alone would miss a second Subject, or an added Reply-To."""
    # A mail server may rewrite the recipient's address.
    fields = [
        (name, _BARE_ADDRESS.sub(b"", value) if name == b"to" else value)
        for name, value in mail.fields
        if _SHOWN_FIELD.fullmatch(name)
    ]
    texts = [(part.text.split(), part.links) for part in mail.parts]
    return ascii((mail.identity, mail.seal, mail.defects, sorted(fields), texts))


def _signed(key: Record, parts: tuple[str, ...]) -> str:
    return hmac.digest(key.summary, ascii(parts).encode(), "sha256")[:14].hex()
