"""From a stream of bytes to a `Mail`, in bounded memory and linear time. No bytes make it raise.

One message gets one result: chunk sizes, CRLF or LF, trailing blank lines, a byte order mark, an mbox
`From ` line and X-Spam* headers make no difference.
"""

import re
from itertools import compress

from spamd.mail.bidi import as_shown
from spamd.mail.blocks import Blocks
from spamd.mail.budget import Budget
from spamd.mail.content import Mail
from spamd.mail.header.block import Header
from spamd.mail.header.values import decode_value, decode_values
from spamd.mail.header.verdicts import VerdictStripper
from spamd.mail.identity import Identity
from spamd.mail.memo import remembered
from spamd.mail.mime.entity import Entity
from spamd.mail.mime.parts import BodyReader

# Other filters' verdicts, and what only some fronts see: Postfix turns a leading mbox line into
# X-Mailbox-Line, and Exim puts the envelope on the copy that it sends for scanning.
_NEVER_EVIDENCE = re.compile(
    r"x-.*(?:spam|junk|bogosity|crm114|mailscanner|barracuda)|x-ms-exchange-organization-[sp]cl"
    r"|x-(?:mailbox-line|text-classification|popfile|razor|pyzor|dcc-|gmail-labels)|spamdiagnostic"
    r"|x-envelope-(?:from|to)$"
)
_ADDED_BY_STORES = re.compile(
    r"(?:status|content-length|x-(?:status|uidl?|keywords|imap|imapbase|account-key|gm-thrid|label))$"
    r"|x-(?:mozilla|evolution|kmail|sieve)"
)


def read_mail(raw: bytes, learning: bool = False) -> Mail:
    reader = MessageReader(learning)
    reader.feed(raw)
    return reader.finish()


class MessageReader:
    """With `learning`, what delivery and mail stores added after the filter saw the message is left out.

    With `is_arriving` it is on its way to delivery, so any header of spamd's that it has is forged.
    """

    def __init__(self, learning: bool = False, is_arriving: bool = False) -> None:
        self._is_arriving = is_arriving
        self.size = 0
        """The bytes fed so far."""
        self._learning = learning
        self._blocks = Blocks()
        self._header = Header()
        self._content: _BodyStream | None = None
        self._mail: Mail | None = None

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        for block in self._blocks.feed(chunk):
            self._advance(block, final=False)

    def finish(self) -> Mail:
        if not self._mail:
            self._advance(self._blocks.last(), final=True)
            assert self._content, "a final feed always ends the header"
            self._mail = self._build_mail(self._content)
            self._content = None
        return self._mail

    def _advance(self, data: bytes, final: bool) -> None:
        if self._content:
            self._content.feed(data, final)
        elif (body := self._header.feed(data, final)) is not None:
            self._content = _BodyStream(self._header)
            self._content.feed(body[1:], final)

    def _build_mail(self, content: "_BodyStream") -> Mail:
        header = self._header
        parts = content.body.parts()
        charset = next((part.charset for part in parts if part.charset), "")
        fields = header.fields[header.above_verdict :] if self._learning else header.fields
        name_of = _name_in_lesson if self._learning else _name_in_scan
        names = [name_of(name) for name, _ in fields]
        values = decode_values([value for _, value in fields], charset, content.budget)
        if content.budget.fell_short:
            _decode_what_people_see(names, values, header, charset)
        headers = list(compress(zip(names, values, strict=True), names))
        known_as = content.identity.names(self._learning, self._is_arriving)
        if self._learning and known_as.subject_prefix:
            _remove_prefix(headers, known_as.subject_prefix)
        defects = content.body.defects
        if header.malformed:
            defects.add("malformed-header")
        if content.budget.fell_short:
            defects.add("too-costly")
        if header.truncated or header.has_cut_sender or header.has_cut_subject:
            defects.add("header-too-large")
        first = dict(reversed(headers))
        sender, subject = first.get("from", ""), as_shown(first.get("subject", ""))
        return Mail(
            sender=sender,
            subject=subject,
            headers=tuple(headers),
            parts=tuple(parts),
            defects=tuple(sorted(defects)),
            fields=header.fields,
            verdict_fields=header.verdict_fields,
            may_have_files=content.body.may_have_files,
            identity=known_as.identity,
            former_identity=known_as.former_identity,
            seal=known_as.seal,
            subject_prefix=known_as.subject_prefix,
        )


class _BodyStream:
    """Takes the bytes below the header, for the identity and for the parts."""

    def __init__(self, header: Header) -> None:
        self.budget = Budget()
        entity = Entity.as_shown(header, self.budget)
        is_usual = not self.budget.fell_short and not entity.is_ambiguous
        self.identity = Identity(header, entity if is_usual else Entity.of(header))
        self.body = BodyReader(entity, self.budget)
        self._stripper = VerdictStripper() if header.malformed else None
        self._line_end_before = b"\n"

    def feed(self, data: bytes, final: bool) -> None:
        if self._stripper:
            data = self._stripper.feed(data, final)
        data, self._line_end_before = self._line_end_before + data, b""
        self.identity.feed(data)
        self.body.feed(data, final)


@remembered(room=100_000)
def _name_in_scan(raw_name: bytes) -> str:
    """Empty for a field that is no evidence."""
    name = raw_name.decode("latin-1")
    return "" if _NEVER_EVIDENCE.match(name) else name


@remembered(room=100_000)
def _name_in_lesson(raw_name: bytes) -> str:
    name = _name_in_scan(raw_name)
    return "" if _ADDED_BY_STORES.match(name) else name


def _decode_what_people_see(names: list[str], values: list[str], header: Header, charset: str) -> None:
    """The subject and the sender are decoded whatever the rest has cost."""
    for name in ("subject", "from"):
        if name in names and ("=?" in (value := values[names.index(name)]) or "\ufffd" in value):
            values[names.index(name)] = decode_value(header.first[name.encode()], charset)


def _remove_prefix(headers: list[tuple[str, str]], prefix: str) -> None:
    for position, (name, value) in enumerate(headers):
        if name == "subject":
            original = value.removeprefix(prefix).lstrip()
            headers[position : position + 1] = [(name, original)] if original else []
            return
