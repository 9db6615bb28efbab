"""What a mailbox says about a message that it holds: that it is spam, deleted, or no received mail."""

import functools
import re
from pathlib import Path
from typing import Literal

from spamd.core import Label
from spamd.mail.header.block import Header
from spamd.mail.header.syntax import MBOX_LINE
from spamd.mail.header.values import decode_value
from spamd.mail.other_filters import has_spam_flag
from spamd.mailboxes.purposes import purpose_of_name

Mark = Literal[
    "",
    "marked as spam",
    "flagged as spam and unread",
    "sent, draft or chat",
    "deleted",
    "expunged",
    "mailbox placeholder",
]
"""A deleted message is still shown, struck out. An expunged one is gone, and may have been moved."""

_MARKING_FIELD = re.compile(
    rb"\nX-(?:Gmail-Labels|Mozilla-Status|Status|Keywords|IMAP)|\nSubject: DON'T", re.I
)
_THUNDERBIRDS_LINE = re.compile(rb"From (?:- |\r?\n)")
_PLACEHOLDER_SUBJECT = b"DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"
_JUNK_KEYWORDS = frozenset({b"$junk", b"junk"})
_CHAT_LABELS = frozenset({"chat", "chats", "tchat", "czat", "чат", "チャット", "채팅", "聊天"})
# Some filters only tag the subject, as in *** SPAM *** or [Spam?].
_SUBJECT_TAG = re.compile(rb"[*\[{(][^\w]{0,8}(?:\w+ )?(?:spam|junk) ?[?*\]})]", re.I)
_MOZILLA_READ = 0x0001
_MOZILLA_EXPUNGED = 0x0008
_MOZILLA_IMAP_DELETED = 0x0020_0000
# Windows allows no colon in a name, so copies have another character there.
_MAILDIR_FLAGS = re.compile(r"[:;!\uf022]2,([A-Za-z]*)(?:\.(?:gz|bz2|xz|zst))?$")


def rules_out(mark: Mark, label: Label | None) -> bool:
    """Whether a message so marked must not be taught with this label. Deleted spam is still spam."""
    if label is Label.HAM:
        return bool(mark)
    return label is Label.SPAM and mark in ("expunged", "mailbox placeholder")


def mark_in_header(start: bytes) -> Mark:
    if not _MARKING_FIELD.search(b"\n" + start.partition(b"\n\n")[0].partition(b"\n\r\n")[0]):
        return ""
    first = _header_of(start).first
    if first.get(b"subject") == _PLACEHOLDER_SUBJECT and (b"x-imap" in first or b"x-imapbase" in first):
        return "mailbox placeholder"
    if _has_bit(first.get(b"x-mozilla-status", b""), _MOZILLA_EXPUNGED):
        # Elsewhere the sender may have written the field, to keep their spam from being taught.
        return "expunged" if _THUNDERBIRDS_LINE.match(start) else "deleted"
    names = _gmail_labels(first)
    labels = set(map(purpose_of_name, names))
    keywords = first.get(b"x-keywords", b"") + b" " + first.get(b"x-mozilla-keys", b"")
    if "junk" in labels or _JUNK_KEYWORDS.intersection(keywords.lower().replace(b",", b" ").split()):
        return "marked as spam"
    if labels & {"sent", "drafts"} or names & _CHAT_LABELS:
        return "sent, draft or chat"
    is_deleted = (
        "trash" in labels
        or re.fullmatch(rb"[A-Z$ ]*D[A-Z$ ]*", first.get(b"x-status", b"")[:8])
        or _has_bit(first.get(b"x-mozilla-status2", b""), _MOZILLA_IMAP_DELETED)
    )
    return "deleted" if is_deleted else ""


def mark_of_unread(start: bytes) -> Mark:
    """For a message that nobody has read, and so nobody has found a filter's flag on it to be wrong."""
    header = _header_of(start)
    is_tagged = _SUBJECT_TAG.match(decode_value(header.first.get(b"subject", b"")).encode(errors="replace"))
    is_flagged = is_tagged or has_spam_flag([*header.verdict_fields, *header.fields])
    return "flagged as spam and unread" if is_flagged else ""


def is_read_in_mbox(start: bytes) -> bool:
    first = _header_of(start).first
    return (
        first.get(b"status") in (b"R", b"RO", b"OR")
        or _has_bit(first.get(b"x-mozilla-status", b""), _MOZILLA_READ)
        or "opened" in _gmail_labels(first)
    )


def is_read_in_maildir(path: str) -> bool:
    return "S" in _maildir_flags(path)


def mark_in_name(path: str) -> Mark:
    """By the flags that end the name of a Maildir's file."""
    flags = _maildir_flags(path)
    if "T" in flags:
        return "deleted"
    is_junk = flags != flags.upper() and _junk_letters(Path(path).absolute().parent.parent).intersection(
        flags
    )
    return "marked as spam" if is_junk else ""


def _maildir_flags(path: str) -> str:
    return found[1] if (found := _MAILDIR_FLAGS.search(path)) else ""


def _header_of(start: bytes) -> Header:
    from_line, header = MBOX_LINE.match(start), Header()
    header.feed(
        b"\n" + start[from_line.end() if from_line else 0 :].replace(b"\r\n", b"\n") + b"\n", final=True
    )
    return header


def _gmail_labels(fields: dict[bytes, bytes]) -> set[str]:
    return {each.strip().lower() for each in decode_value(fields.get(b"x-gmail-labels", b"")).split(",")}


def _has_bit(hexadecimal: bytes, bit: int) -> bool:
    return bool(re.fullmatch(rb"[0-9A-Fa-f]{1,8}", hexadecimal) and int(hexadecimal, 16) & bit)


@functools.lru_cache(maxsize=8)
def _junk_letters(maildir: Path) -> frozenset[str]:
    """Dovecot writes keyword 0 as the letter a, and names the keywords in a file of the folder."""
    names = maildir / "dovecot-keywords"
    try:
        if not names.is_file():
            return frozenset()
        with names.open("rb") as file:
            entries = re.findall(rb"^([0-9]{1,2}) (\S+)", file.read(1 << 16).lower(), re.M)
    except OSError:
        return frozenset()
    return frozenset(chr(ord("a") + int(number)) for number, name in entries if name in _JUNK_KEYWORDS)
