"""From the kept bytes of one text part to what it says."""

import re

from spamd.mail.bidi import as_shown
from spamd.mail.budget import Budget
from spamd.mail.charsets import choose_codec, codec_of, decode_as
from spamd.mail.content import Part
from spamd.mail.mime.entity import Entity
from spamd.mail.mime.transfer import DECODERS
from spamd.mail.mime.tree import MESSAGE_TYPES
from spamd.mail.redirects import redirect_targets

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HTML_FILES = (".htm", ".html", ".shtml", ".xhtml")
_CALENDAR_TYPES = ("text/calendar", "text/x-vcalendar", "application/ics", "application/calendar")
_CALENDAR_FILES = (".ics", ".ical", ".vcs")
_TEXT_TYPES = ("text/", "multipart/", "message/", *_HTML_TYPES, *_CALENDAR_TYPES)
_TEXT_FILES = (".txt", ".eml", *_HTML_FILES, *_CALENDAR_FILES)
_MBOX_QUOTING = re.compile(r"\n>++(?=From )")
_SOFT_BREAK = re.compile(r" (?<!^-- )\n>* ?", re.M)
_EARLY_CHARSET = re.compile(rb"""charset\s{0,9}=[\s"']{0,9}([\w-]{1,40})""", re.I)
_DECLARED_CHARSET = re.compile(
    rb"""<(?:meta\s[^<>]{0,200}?charset|\?xml\s[^<>]{0,40}?encoding)\s{0,9}=[\s"']{0,9}([\w-]{1,40})""", re.I
)


def has_text(entity: Entity) -> bool:
    """Mail programs open a file by its name, whatever type it is given."""
    return entity.content_type.startswith(_TEXT_TYPES) or entity.filename.lower().endswith(_TEXT_FILES)


def is_bare_text(entity: Entity) -> bool:
    """Whether it is where mail programs look for uuencoded files."""
    return entity.content_type == "text/plain" and entity.encoding not in DECODERS


def is_html(entity: Entity) -> bool:
    return entity.content_type in _HTML_TYPES or entity.filename.lower().endswith(_HTML_FILES)


def is_message(entity: Entity) -> bool:
    is_file = entity.filename.lower().endswith(".eml") and not entity.boundary and not is_html(entity)
    return is_file or entity.content_type in MESSAGE_TYPES


def text_part(entity: Entity, pieces: list[bytes], size: int, budget: Budget) -> Part:
    """`pieces` is the whole content, or its start and its end."""
    data, label = b"".join(pieces), entity.charset
    if (is_page := is_html(entity)) and not codec_of(label):
        meta = _EARLY_CHARSET.search(data, 0, 2048) or (not data.isascii() and _DECLARED_CHARSET.search(data))
        label = meta[1].decode() if meta else label
    codec = choose_codec(data, label, budget)
    texts = [_without_mbox_quoting(decode_as(piece, codec)) for piece in pieces]
    if not codec.startswith("utf-8"):  # Python is slow over each byte that it cannot decode.
        budget.charge(sum([text.count("\ufffd") for text in texts]) // 4)
    described = (entity.content_type, entity.filename, entity.charset, entity.encoding, size)
    if is_page:
        from spamd.mail.html.reader import render  # Importing the parser would slow every command's start.

        page = render(texts, budget)
        links = (*redirect_targets(" ".join([*page.links, page.text])), *page.links)
        return Part(*described, as_shown(page.text), page.hidden, page.markup, links, anchors=page.anchors)
    text = "\n".join(texts)
    if entity.joins_lines:
        text = _SOFT_BREAK.sub("", text)
    if entity.content_type in _CALENDAR_TYPES or entity.filename.lower().endswith(_CALENDAR_FILES):
        text = _unfolded_calendar(text)
    return Part(*described, as_shown(text).rstrip(), links=tuple(redirect_targets(text)))


def _without_mbox_quoting(text: str) -> str:
    """Nobody can tell an mbox's ">From " from the author's, so both lose their quoting."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return _MBOX_QUOTING.sub("\n", "\n" + text)[1:] if ">From " in text else text


def _unfolded_calendar(text: str) -> str:
    """RFC 5545, 3.1 and 3.3.11."""
    for written, meant in (
        ("\n ", ""),
        ("\n\t", ""),
        ("\\n", "\n"),
        ("\\N", "\n"),
        ("\\,", ","),
        ("\\;", ";"),
    ):
        text = text.replace(written, meant)
    return text
