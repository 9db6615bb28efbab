"""Adds spamd's headers to a message and removes forged verdict headers. Other bytes pass unchanged."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from spamd.mail.header.syntax import BLOCK, BOM, END_OF_FIELDS, LOOKAHEAD, MBOX_LINE, is_decided
from spamd.mail.header.values import encode_value
from spamd.mail.header.verdicts import EVERY_VERDICT, VerdictNames, VerdictStripper

PREFIX_HEADER = "X-Spamd-Subject-Prefix"
ENCODED_SPACE = b"=?utf-8?q?_?="
"""White space between two encoded words is not shown (RFC 2047, 6.2), so a space there is a word too."""

_SUBJECT = re.compile(rb"\nsubject[ \t]{0,90}:", re.I)


def rewrite(
    chunks: Iterable[bytes],
    headers: Sequence[tuple[str, str]],
    subject_prefix: str = "",
    removes: VerdictNames = EVERY_VERDICT,
) -> Iterator[bytes]:
    """Stream the message out. A prefix is recorded in PREFIX_HEADER, unless `headers` has done so.

    While a flood of verdicts is dropped the pieces are empty, so that the caller can still let others run.
    """
    stream = iter(chunks)
    start = b""
    for chunk in stream:
        start += chunk
        if len(start) >= 2 * LOOKAHEAD:
            break
    mark = BOM if start.startswith(BOM) else b""
    mbox_line = MBOX_LINE.match(start, len(mark))
    above, mark = (start[: mbox_line.end()], b"") if mbox_line else (b"", mark)
    start = start[len(above) + len(mark) :]
    line_end = _line_end(start, above)

    prefix = subject_prefix.strip()
    if prefix and all(name.lower() != PREFIX_HEADER.lower() for name, _ in headers):
        headers = [*headers, (PREFIX_HEADER, prefix)]
    ours = b"".join(
        b"%s: %s%s" % (name.encode(), encode_value(value, line_end), line_end) for name, value in headers
    )
    pieces = _without_verdicts(chain([start], stream), removes)
    if start.startswith((b" ", b"\t")):
        # An indented first line would continue our last header. It starts the body, as it does in Postfix.
        ours += _subject_field(prefix, line_end) + line_end if prefix else line_end
    elif prefix:
        pieces = _with_prefix(pieces, prefix, line_end)
    yield above + ours + mark + next(pieces)
    yield from pieces


def prefixed_subject(value: bytes, prefix: str) -> bytes:
    """The value of a Subject field with the prefix in front. Leading white space stays in front."""
    text = value.lstrip(b" \t")
    lead = value[: len(value) - len(text)]
    words = [encode_value(prefix.strip())]
    if words[0].endswith(b"?=") and text.lstrip().startswith(b"=?"):
        words.append(ENCODED_SPACE)
    gap = b" " if text and not text.startswith((b"\r\n", b"\n")) else b""
    return lead + b" ".join(words) + gap + text


def _line_end(start: bytes, mbox_line: bytes) -> bytes:
    end = start.find(b"\n", 0, LOOKAHEAD)
    line = start[: end + 1] if end >= 0 else mbox_line or b"\r\n"
    return b"\r\n" if line.endswith(b"\r\n") else b"\n"


def _without_verdicts(chunks: Iterator[bytes], names: VerdictNames) -> Iterator[bytes]:
    stripper = VerdictStripper(names)
    for chunk in chunks:
        for start in range(0, len(chunk), BLOCK):
            yield stripper.feed(chunk[start : start + BLOCK])
            if stripper.in_body:
                if rest := chunk[start + BLOCK :]:
                    yield rest
                yield from chunks
                return
    yield stripper.feed(b"", final=True)


def _subject_field(prefix: str, line_end: bytes) -> bytes:
    return b"Subject: " + encode_value(prefix) + line_end


def _with_prefix(pieces: Iterator[bytes], prefix: str, line_end: bytes) -> Iterator[bytes]:
    data = b"\n"  # The first byte is never output: it shows whether a line starts after it.
    while True:
        piece = next(pieces, None)
        data += piece or b""
        end = END_OF_FIELDS.search(data)
        subject = _SUBJECT.search(data, 0, end.start() if end else len(data))
        if subject and (piece is None or len(data) - subject.end() >= LOOKAHEAD):
            cut = subject.end()
            yield data[1:cut] + prefixed_subject(data[cut : cut + LOOKAHEAD], prefix)
            yield data[cut + LOOKAHEAD :]
            break
        if not subject and (piece is None or (end and is_decided(data, end.end()))):
            cut = end.end() if end else len(data)
            added = _subject_field(prefix, line_end)
            yield data[1:cut] + (added if end else line_end + added) + data[cut:]
            break
        waiting = subject or end
        cut = waiting.start() if waiting else len(data) - 1
        yield data[1 : cut + 1]
        data = data[cut:]
    yield from pieces
