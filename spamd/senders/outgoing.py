"""What kind of message a user sent: one that a person wrote, an answer, a forward or an automatic reply."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from spamd.core import Arrival
from spamd.mail.content import Mail
from spamd.senders.addresses import addresses_in, normal_address
from spamd.senders.bounces import is_report
from spamd.senders.copies import content_digest
from spamd.senders.sent import Fields, copy_key, message_ids, own_id

MOST_RECIPIENTS = 1_000
_AUTO_REPLY_FIELDS = frozenset({b"x-autoreply", b"x-autorespond", b"x-autoresponder", b"x-autoreply-from"})
_FORWARD_FIELDS = frozenset({b"x-forwarded-message-id", b"resent-from", b"resent-to"})


def _subject_prefix(words: str) -> re.Pattern[str]:
    """After any tags in brackets. The words are those that mail programs write, in several languages."""
    return re.compile(rf"\s*(?:\[[^\]:]{{0,40}}\]\s*){{0,3}}\[?(?:{words})\s?(?:\[\d+\])?[:：]", re.I)


_ANSWER = _subject_prefix("re|aw|antw|sv|odp|res|r|rif|ynt|vá|απ|отв|回复|回覆|答复")
_FORWARD = _subject_prefix(
    "fwd?|wg|tr|rv|enc|i|vs|vb|vl|pd|doorst|ilt|továbbítás|πρθ|пересл|转发|轉寄|転送|전달"
)
_AUTO_REPLY = _subject_prefix(
    "auto|auto.?reply|automatic reply|out of (?:the )?office(?: auto.?reply)?|automatische antwort"
    "|réponse automatique|respuesta automática|accepted|declined|tentative(?:ly accepted)?"
)
_CALENDAR_REPLY = re.compile(r"^METHOD:(?:REPLY|COUNTER)", re.I | re.M)
_OPT_OUT = re.compile(
    r"\W*(?:please\W+)?(?:unsubscribe|(?:remove|take) me\b|opt.?out"
    r"|stop\s*(?:[.!,\n]|$|(?:e-?mail|send|spam)))",
    re.I,
)


class Outgoing(NamedTuple):
    """What counts of a message that a user sent."""

    message_id: str
    sent_as: tuple[str, ...]
    """Its From address and its envelope sender. Answers come to the one and bounces to the other."""
    copy_key: str
    parent: str
    """The Message-ID of the message that it answers or forwards, if it names one."""
    is_answer: bool
    """Whether its subject says so."""
    is_forward: bool
    is_invitation: bool
    is_automatic: bool
    is_auto_reply: bool
    """Receipts, bounces and replies to invitations are among these."""
    is_opt_out: bool
    """Whether it asks for no more mail."""

    @property
    def shows_that_parent_is_wanted(self) -> bool:
        return not (self.is_forward or self.is_invitation or self.is_automatic or self.is_opt_out)


def read_outgoing(mail: Mail, arrival: Arrival) -> Outgoing:
    fields, subject = dict(reversed(mail.fields)), mail.subject[:200]
    submitted, precedence = (
        _first_word(fields.get(name, b"")) for name in (b"auto-submitted", b"precedence")
    )
    parents = (
        message_ids(fields.get(b"in-reply-to", b""))[:1] or message_ids(fields.get(b"references", b""))[-1:]
    )
    calendars = [part.text for part in mail.parts if part.text[:15].upper() == "BEGIN:VCALENDAR"]
    is_automatic = submitted not in (b"", b"no") or precedence in (b"bulk", b"junk", b"list")
    is_auto_reply = (
        arrival.sender == ""
        or submitted == b"auto-replied"
        or precedence in (b"auto_reply", b"junk")
        or not _AUTO_REPLY_FIELDS.isdisjoint(fields)
        or is_report(fields)
        or (is_automatic and bool(parents))
        or bool(_AUTO_REPLY.match(subject))
        or any(map(_CALENDAR_REPLY.search, calendars))
    )
    authors, message_id = addresses_in([fields.get(b"from", b"")])[:1], own_id(fields)
    opening = mail.parts[0].text[:200] if mail.parts else ""
    return Outgoing(
        message_id,
        tuple(dict.fromkeys(authors + envelope_addresses([arrival.sender or ""]))),
        copy_key(message_id, "".join(authors), reply_addresses(fields), content_digest(mail)),
        "".join(parents),
        is_answer=bool(_ANSWER.match(subject)),
        is_forward=_is_forward(mail, fields, subject),
        is_invitation=bool(calendars),
        is_automatic=is_automatic or is_auto_reply,
        is_auto_reply=is_auto_reply,
        is_opt_out=bool(_OPT_OUT.match(_ANSWER.sub("", subject, 1)) or _OPT_OUT.match(opening)),
    )


def envelope_addresses(recipients: Iterable[str]) -> list[str]:
    found = [normal_address(each.strip("<>").replace('"', "")) for each in recipients if "@" in each]
    return list(dict.fromkeys(found))[:MOST_RECIPIENTS]


def header_addresses(mail: Mail) -> list[str]:
    return addresses_in(value for name, value in mail.fields if name in (b"to", b"cc"))[:MOST_RECIPIENTS]


def reply_addresses(fields: Fields) -> list[str]:
    return addresses_in([fields.get(b"reply-to", b"")])


def _is_forward(mail: Mail, fields: Fields, subject: str) -> bool:
    return (
        bool(_FORWARD.match(subject))
        or subject.endswith("(fwd)")
        or not _FORWARD_FIELDS.isdisjoint(fields)
        or any(part.content_type.startswith("message/") for part in mail.parts)
    )


def _first_word(value: bytes) -> bytes:
    return re.split(rb"[\s;(]", value.lower(), maxsplit=1)[0]
