"""A message's identity: a hash of what delivery leaves alone.

Ledgers store it, so a well-formed message's identity can never change. White space is left out because
servers fold lines and change their ends, and ">" because mbox files quote with it. IMAP servers send 0x80
for NUL.
"""

import hashlib
import re
from typing import NamedTuple

from spamd.mail.header.block import Header
from spamd.mail.header.syntax import LOOKAHEAD
from spamd.mail.header.values import decode_value, encode_value
from spamd.mail.mime.entity import Entity
from spamd.mail.rewrite import ENCODED_SPACE

_NUL_AS_IMAP_SENDS_IT = bytes.maketrans(b"\0", b"\x80")
_UNSTABLE = b" \t\n\v\f\r>"
_FIELD_BYTES = 2048
_DELIMITER = re.compile(rb"\n--([^\n]{0,990})\n")


def _stable(data: bytes) -> bytes:
    return data.translate(_NUL_AS_IMAP_SENDS_IT, _UNSTABLE)


class Names(NamedTuple):
    """The fields of the same names in a Mail."""

    identity: str
    former_identity: str
    seal: bytes
    subject_prefix: str


class Identity:
    def __init__(self, header: Header, entity: Entity) -> None:
        self._header, self._entity = header, entity
        names = (b"message-id", b"date", b"from", b"subject")
        *others, subject = [_stable(header.first.get(name, b"")) for name in names]
        subjects = [subject]
        if header.subject_prefix:
            prefix = _stable(encode_value(decode_value(header.subject_prefix)))
            subjects.append(subject.removeprefix(prefix).removeprefix(ENCODED_SPACE))
        start = b"".join([value[:_FIELD_BYTES] + b"\n" for value in others])
        self._hashes = [hashlib.sha256(start + each[:_FIELD_BYTES] + b"\n") for each in subjects]
        """With the subject as it stands, and then without the prefix that the header declares."""
        self._first_delimiter = None if entity.content_type.startswith("multipart/") else b""
        self._tail = b""

    def feed(self, body: bytes) -> None:
        stable = _stable(body)
        for each in self._hashes:
            each.update(stable)
        if self._first_delimiter is None:
            data = self._tail + body
            found = _DELIMITER.search(data)
            self._first_delimiter, self._tail = found and found[1].rstrip(), data[-LOOKAHEAD:]

    def names(self, learning: bool, is_arriving: bool) -> Names:
        header, entity = self._header, self._entity
        identities = [each.hexdigest()[:32] for each in self._hashes]
        former = identities[-1]
        # The body shows a well-formed message's boundary. Any other boundary makes it another message.
        if (self._first_delimiter or b"") != entity.boundary:
            for each in self._hashes:
                each.update(b"\n" + entity.boundary)
            identities = [each.hexdigest()[:32] for each in self._hashes]
        # Only a copy that spamd has passed on can have spamd's prefix. Anyone can write the header.
        is_ours = header.above_verdict is not None if learning else header.given_identity == identities[-1]
        prefix = (
            decode_value(header.subject_prefix)
            if header.subject_prefix and is_ours and not is_arriving
            else ""
        )
        identity = identities[-1 if prefix else 0]
        encoding = entity.encoding if entity.encoding in ("base64", "quoted-printable") else ""
        shape = f"{entity.content_type} {entity.charset} {encoding} ".encode() + entity.boundary
        # Format 1 believed any declared prefix, so a forged one must not pass for the message that it copies.
        shape += b"" if prefix else header.subject_prefix or b""
        return Names(
            identity, "" if former == identity else former, hashlib.sha256(shape).digest()[:8], prefix
        )
