"""Bytes to text. Nothing here raises or yields a lone surrogate.

`webencodings` knows the labels, and `chardetng`, Firefox's detector, names the charset of text without one.
Mail programs write us-ascii, iso-8859-1 or utf-8 whatever the text is, so those labels count as none.
"""

import codecs
import re
from functools import cache, lru_cache

import webencodings  # type: ignore[import-untyped]
from chardetng_py import EncodingDetector  # type: ignore[import-untyped]

from spamd.mail.budget import Budget

# Charsets of mail that the web's standard leaves out, or for which Python has a wider codec.
_MAIL_CODECS = {
    **{name: name for name in ("utf-7", "iso-2022-kr", "hz-gb-2312", "cp932", "cp949", "cp950", "cp874")},
    **{name: name for name in ("utf-32", "utf-32le", "utf-32be")},
    **{prefix + page: "cp" + page for prefix in ("cp", "ibm") for page in ("437", "850", "852")},
    **dict.fromkeys(("gbk", "cp936"), "gb18030"),
    "unicode-1-1-utf-7": "utf-7",
    "iso-2022-jp": "iso2022_jp_ext",
    "euc-jp": "euc_jis_2004",
    "big5": "cp950",
}
_PUNCTUATION = re.compile(r"^x-|[^a-z0-9]")
_NAMES = {
    _PUNCTUATION.sub("", label): name
    for label, name in (webencodings.LABELS | {label: label for label in _MAIL_CODECS}).items()
    if name not in ("replacement", "x-user-defined")
}
_SEVEN_BIT = ("utf-7", "hz", "iso-2022", "iso2022")
_ONE_BYTE = ("cp125", "cp874", "iso8859")
_WIDE = ("utf-16", "utf-32")
_EAST_ASIAN = ("gb18030", "cp950", "cp932", "euc_jis_2004", "cp949")
# On the corpora, the detector takes a fifth of Western texts for Central European: "£5" becomes "Ł5".
# So it is asked only about four bytes in a row beyond ASCII, and not about a row of spaces or dots.
_NON_LATIN_WORD = re.compile(rb"([\x80-\xff])(?!\1)[\x80-\xff]{3}")
_SAMPLE = 512
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode_text(data: bytes, label: str, budget: Budget) -> str:
    return decode_as(data, choose_codec(data, label, budget))


def decode_as(data: bytes, codec: str) -> str:
    if codec.startswith(_ONE_BYTE):
        return codecs.charmap_decode(data, "strict", _characters(codec))[0]
    try:
        text = data.decode(codec, "replace")
        if codec == "iso2022_jp_ext" and "\ufffd" in text:
            # Windows adds signs such as ① to JIS X 0208. Python knows them only in JIS X 0213.
            wider = data.replace(b"\x1b$B", b"\x1b$(Q").replace(b"\x1b(J", b"\x1b(B")
            text = min(
                text, wider.decode("iso2022_jp_2004", "replace"), key=lambda each: each.count("\ufffd")
            )
    except (UnicodeError, RuntimeError):  # The ISO 2022 codecs raise on some escapes even so.
        text = data.decode("latin-1")
    return (_SURROGATE.sub("\ufffd", text) if codec == "utf-7" else text).removeprefix("\ufeff")


@cache
def _characters(codec: str) -> str:
    """Python takes a slow path for each byte that a charset leaves undefined, and this table leaves none."""
    return bytes(range(256)).decode(codec, "replace")


def choose_codec(data: bytes, label: str, budget: Budget) -> str:
    """In this order: a byte order mark, UTF-8, the label, and what the text looks like."""
    declared = codec_of(label)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-32" if data.startswith(b"\xff\xfe\0\0") else "utf-16le" if data[0] == 0xFF else "utf-16be"
    if label.lower() == "utf-16" and 0 in data:
        return "utf-16le" if data[1::2].count(0) > data[::2].count(0) else "utf-16be"
    if (declared.startswith(_SEVEN_BIT) and data.isascii()) or (declared.startswith(_WIDE) and 0 in data):
        return declared
    if data.isascii():
        return "iso2022_jp_ext" if b"\x1b" in data and b"\x1b$B" in data else "utf-8"
    # A few East Asian characters can be valid UTF-8 by chance.
    if _is_utf8(data, at_least=4 if declared in _EAST_ASIAN else 1):
        return "utf-8"
    if declared not in ("", "cp1252", "utf-8") and not declared.startswith(_SEVEN_BIT):
        return declared
    if not (word := _NON_LATIN_WORD.search(data)):
        return "cp1252"
    # From the start of a line or a word, because one character cut in two would rule out the right charset.
    start = (
        max(data.rfind(b"\n", 0, word.start()), data.rfind(b" ", 0, word.start()), word.start() - _SAMPLE) + 1
    )
    sample = data[start : word.start() + _SAMPLE]
    if not budget.allows(30 + len(sample) // 2):
        return "cp1252"
    detector = EncodingDetector()
    detector.feed(sample, last=False)
    return codec_of(detector.guess(tld=None, allow_utf8=False)) or "cp1252"


@lru_cache(maxsize=256)
def codec_of(label: str) -> str:
    """Python's name for it, or nothing if it is unknown. Senders put hyphens where they like."""
    name = _NAMES.get(_PUNCTUATION.sub("", label.lower()))
    return _MAIL_CODECS.get(name) or webencodings.lookup(name).codec_info.name if name else ""


def _is_utf8(data: bytes, at_least: int) -> bool:
    """A few bad bytes, as in a cut character or a list's footer, do not disprove it."""
    text = data.decode("utf-8", "replace")
    if at_least == 1 and "\ufffd" not in text:
        return not text.isascii()
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return text[0] == "\ufeff" or beyond_ascii >= max(at_least, 5 * text.count("\ufffd"))
