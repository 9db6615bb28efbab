"""A message's identity: a hash of what delivery leaves alone.

Ledgers store it, so the recipe can never change. White space is left out because servers fold lines
and change their ends, and ">" because mbox files quote with it. IMAP servers send 0x80 for NUL.
"""

import hashlib

from spamd.mail.header import Header
from spamd.mail.rewrite import ENCODED_SPACE
from spamd.mail.values import decode_value, encode_value

_NUL_AS_IMAP_SENDS_IT = bytes.maketrans(b"\0", b"\x80")
_UNSTABLE = b" \t\n\v\f\r>"
_FIELD_BYTES = 2048


def _stable(data: bytes) -> bytes:
    return data.translate(_NUL_AS_IMAP_SENDS_IT, _UNSTABLE)


class Identity:
    def __init__(self, header: Header) -> None:
        names = (b"message-id", b"date", b"from", b"subject")
        *others, subject = (_stable(header.first.get(name, b"")) for name in names)
        if header.subject_prefix:
            prefix = _stable(encode_value(decode_value(header.subject_prefix)))
            subject = subject.removeprefix(prefix).removeprefix(ENCODED_SPACE)
        self._hash = hashlib.sha256(b"".join(value[:_FIELD_BYTES] + b"\n" for value in (*others, subject)))

    def feed(self, body: bytes) -> None:
        self._hash.update(_stable(body))

    def __str__(self) -> str:
        return self._hash.hexdigest()[:32]
