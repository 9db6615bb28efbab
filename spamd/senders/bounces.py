"""Telling a delivery report from other mail that has no envelope sender."""

import re

from spamd.core import Arrival
from spamd.mail.content import Mail
from spamd.senders.sent import Fields

_ROBOTS = (
    "mailer-daemon@",
    "mail-daemon@",
    "postmaster@",
    "microsoftexchange329e71ec88ae4615bbc36ab6ce41109e@",
)
_STATUS_TYPES = ("message/delivery-status", "message/global-delivery-status")
_ACTION = re.compile(r"^action:", re.I | re.M)
_QMAIL = "Hi. This is the "
"""How every report in qmail's format begins."""


def is_delivery_report(mail: Mail, fields: Fields, arrival: Arrival, author: str) -> bool:
    """It has no envelope sender (RFC 5321, 4.5.5), and the form of RFC 3464, or else Exim's or qmail's."""
    # Some servers sign as MAILER-DAEMON, with no domain.
    is_from_server = is_robot(author) if author else b"mailer-daemon" in fields.get(b"from", b"").lower()
    if not (is_from_server and mail.parts and _lacks_sender(fields, arrival)):
        return False
    if is_report(fields):
        return any(part.content_type in _STATUS_TYPES and _ACTION.search(part.text) for part in mail.parts)
    if mail.parts[0].content_type != "text/plain":
        return False
    return b"x-failed-recipients" in fields or mail.parts[0].text.lstrip().startswith(_QMAIL)


def is_report(fields: Fields) -> bool:
    """Of any kind, such as a read receipt (RFC 6522)."""
    return fields.get(b"content-type", b"")[:16].lower() == b"multipart/report"


def is_robot(address: str) -> bool:
    return address.startswith(_ROBOTS)


def _lacks_sender(fields: Fields, arrival: Arrival) -> bool:
    """Where the envelope is lost and no Return-Path tells of it, the message's form must do."""
    if arrival.sender is not None:
        return not arrival.sender
    return fields.get(b"return-path", b"").strip(b"<> ").lower() in (b"", b"mailer-daemon")
