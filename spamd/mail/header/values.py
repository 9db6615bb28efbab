"""The values of header fields: encoded words (RFC 2047) and parameters (RFC 2045 and 2231)."""

import base64
import binascii
import re
from urllib.parse import unquote_to_bytes

from spamd.mail.budget import Budget
from spamd.mail.charsets import decode_text
from spamd.mail.mime.transfer import decode_whole

_ENCODED_WORD = re.compile(rb"=\?([^?\s]{0,64})\?([bBqQ])\?([^?]*)\?=")
_PARAMETER = re.compile(
    rb"""[;\s]([\w-]{1,32})(?:\*(\d{1,3}))?(\*?)\s*=\s*(?:"([^"\\]*(?:\\.[^"\\]*)*)"?|([^;]*))""", re.S
)
_ESCAPE = re.compile(rb'\\(["\\])')
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]+")
_ESC, _CR, _LF = b"\x1b\r\n"
_WORD_COST = 14
_PARAMETER_COST = 3
_SECTION_COST = 6
_USUAL_PARAMETERS = (b"boundary", b"charset", b"name", b"filename")
_PLAIN_VALUE = re.compile(rb'=[ \t]?(?:"([^"]{0,990})|([^;]{0,990}))')
_WORD_CHARACTERS = 11
"""At four bytes each, these still fit the 75 characters of an encoded word."""


def decode_value(value: bytes, charset: str = "", budget: Budget | None = None) -> str:
    """`charset` is a hint for raw 8-bit text. The result holds no line end.

    Past the budget, encoded words stay as they were written.
    """
    if _is_plain(value) and _LF not in value:
        return value.decode().strip()
    budget = budget or Budget()
    if budget.allows(_WORD_COST * (1 + value.count(b"=?")) + value.count(b"=") // 2 + len(value) // 32):
        text = "".join([decode_text(data, label or charset, budget) for label, data in _runs(value)])
    else:
        text = value.decode(errors="replace")
    return text.replace("\r", " ").replace("\n", " ").strip()


def decode_values(values: list[bytes], charset: str, budget: Budget) -> list[str]:
    """`decode_value` for many unfolded, stripped values, of which nearly all are plain ASCII."""
    if values and _is_plain(joined := b"\n".join(values)):
        return joined.decode().split("\n")
    return [value.decode() if _is_plain(value) else decode_value(value, charset, budget) for value in values]


def _is_plain(data: bytes) -> bool:
    return data.isascii() and _ESC not in data and _CR not in data and data.find(b"=?") < 0


def _runs(value: bytes) -> list[tuple[str, bytes]]:
    """Neighbouring words of one charset are joined first, as senders cut characters in two."""
    runs: list[tuple[str, bytes]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        between = value[position : word.start()]
        if between.strip():
            runs.append(("", between))
        position = word.end()
        label = word[1].partition(b"*")[0].decode("latin-1").lower() or "unknown"
        data = decode_whole(word[3], "base64") if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        if runs and runs[-1][0] == label and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
            data = runs.pop()[1] + data
        runs.append((label, data))
    return [*runs, ("", value[position:])]


def encode_value(text: str, line_end: bytes = b"") -> bytes:
    """One header value in ASCII, whatever the text holds. With a line end, encoded words are folded."""
    text = _CONTROLS.sub(" ", text)
    if text.isascii():
        return text.encode()
    pieces = (text[start : start + _WORD_CHARACTERS] for start in range(0, len(text), _WORD_CHARACTERS))
    words = (b"=?utf-8?b?%s?=" % base64.b64encode(piece.encode(errors="replace")) for piece in pieces)
    return (line_end + b" ").join(words)


def parameters(value: bytes, budget: Budget) -> dict[bytes, bytes]:
    """Lower-case names with their first values. Extended values come back joined, in UTF-8.

    Past the budget only the usual names are looked for, in their plain form.
    """
    if not (count := value.count(b"=")):
        return {}
    escapes = value.count(b"\\") + value.count(b"%")
    if not budget.allows(
        _PARAMETER_COST * count + _SECTION_COST * value.count(b"*") + escapes + len(value) // 8
    ):
        return {name: found for name in _USUAL_PARAMETERS if (found := last_parameter(value, name))}
    plain: dict[bytes, bytes] = {}
    extended: dict[bytes, dict[int, tuple[bool, bytes]]] = {}
    for name, section, star, quoted, bare in _PARAMETER.findall(value):
        content = _ESCAPE.sub(rb"\1", quoted) if b"\\" in quoted else quoted or _bare(name, bare)
        if section or star:
            extended.setdefault(name.lower(), {}).setdefault(int(section or 0), (bool(star), content))
        else:
            plain.setdefault(name.lower(), content)
    return plain | {name: _join(sections) for name, sections in extended.items()} if extended else plain


def last_parameter(value: bytes, name: bytes) -> bytes:
    start = value.lower().rfind(name + b"=")
    found = _PLAIN_VALUE.match(value, start + len(name)) if start >= 0 else None
    return (found[1] or _bare(name, found[2] or b"")).rstrip() if found else b""


def _bare(name: bytes, content: bytes) -> bytes:
    """Unquoted file names often hold spaces and brackets. Elsewhere a bracket starts a comment."""
    return (content if name.lower().endswith(b"name") else content.partition(b" (")[0]).strip()


def _join(sections: dict[int, tuple[bool, bytes]]) -> bytes:
    label, pieces = b"", []
    for number, (escaped, content) in sorted(sections.items()):
        if escaped and number == 0 and content.count(b"'") >= 2:
            label, _language, content = content.split(b"'", 2)
        pieces.append(unquote_to_bytes(content) if escaped else content)
    # No charset is detected, since a message's identity may depend on the result.
    return decode_text(b"".join(pieces), label.decode("latin-1"), Budget(0)).encode()
