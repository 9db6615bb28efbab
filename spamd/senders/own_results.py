"""Writes spamd's own Authentication-Results field, and removes others that bear its id (RFC 8601, 5)."""

import re
import socket
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

from spamd.config.schema import SenderSettings
from spamd.mail.domains import normal_domain
from spamd.senders.results import Result
from spamd.senders.structured import masked, unmasked

FIELD_NAME = "Authentication-Results"
_LOOKAHEAD = 1_000
"""A field that has not shown its id within this many bytes is hiding it."""

_DOMAIN = re.compile(r"[\w.-]{1,253}", re.A)
_FIELD_START = re.compile(rb"\nauthentication-results[ \t]{0,90}:", re.I)
_FIELD_END = re.compile(rb"\n(?=[^ \t])")
_BLANK_LINE = re.compile(rb"\n\r?\n")


def own_id(settings: SenderSettings) -> str:
    """Empty if spamd does not check senders here."""
    return (normal_domain(settings.server_id or "") or _default_id()) if settings.checks_here else ""


def write_results(results: Sequence[Result], arc: str, is_bounce: bool) -> str:
    """What follows the id. It fits on one line, and holds no text of the sender's but well-formed domains."""
    about = {"spf": "smtp.helo" if is_bounce else "smtp.mailfrom", "dkim": "header.d", "dmarc": "header.from"}
    clauses, room = [], 600
    for method, outcome, domain in sorted(dict.fromkeys(results), key=lambda each: each.method != "dmarc"):
        clauses.append(f"{method}={outcome}")
        if domain and _DOMAIN.fullmatch(domain) and (room := room - len(domain)) >= 0:
            clauses[-1] += f" {about[method]}={domain}"
    return "; ".join([*clauses, f"arc={arc}"])


def bears_id(value: bytes, server_id: str) -> bool:
    head, semicolon, _ = masked(value[:_LOOKAHEAD]).partition(";")
    if not semicolon and len(value) >= _LOOKAHEAD:
        return True
    first_word = (head.split() or [""])[0]
    return normal_domain(unmasked(first_word).partition("/")[0]) == server_id


def without_forged_results(chunks: Iterable[bytes], server_id: str) -> Iterator[bytes]:
    """Streams the message. Like verdicts, such fields are removed up to the blank line."""
    stream, data, is_dropping = iter(chunks), b"\n", False  # The first byte of `data` is never output.
    for chunk in chain(stream, [None]):
        data += chunk or b""
        blank = _BLANK_LINE.search(data)
        if blank or chunk is None:
            end = blank.start() + 1 if blank else len(data)
            yield _strip(data, end, server_id, is_dropping)[0] + data[end:]
            yield from stream
            return
        end = max(1, len(data) - 2 * _LOOKAHEAD)
        kept, is_dropping = _strip(data, end, server_id, is_dropping)
        yield kept
        data = data[end - 1 :]


def _strip(data: bytes, end: int, server_id: str, is_dropping: bool) -> tuple[bytes, bool]:
    """What is kept of `data[1:end]`, and whether that ends within a forged field."""
    kept: list[bytes] = []
    position = 0
    while True:
        if is_dropping:
            if not (field_end := _FIELD_END.search(data, position, end + 1)):
                return b"".join(kept), True
            position = field_end.start()
        for field in _FIELD_START.finditer(data, position):
            value = _FIELD_END.split(data[field.end() : field.end() + _LOOKAHEAD], 1)[0]
            if field.start() >= end - 1 or bears_id(value, server_id):
                break
        else:
            field = None
        if not field or field.start() >= end - 1:
            return b"".join([*kept, data[position + 1 : end]]), False
        kept.append(data[position + 1 : field.start() + 1])
        position, is_dropping = field.start() + 1, True


@cache
def _default_id() -> str:
    """Not the bare host name, which other checkers on this host write."""
    return "spamd." + re.sub(r"[^a-z\d.-]", "-", socket.gethostname().lower()).strip(".")
