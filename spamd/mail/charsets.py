"""Bytes to text, whatever the label says. Nothing here raises or yields a lone surrogate."""

import codecs
import re
from encodings.aliases import aliases

# Mail that names a charset is usually written in its Windows superset.
_SUPERSETS = {
    "latin_1": "cp1252",
    "iso8859_9": "cp1254",
    "iso8859_11": "cp874",
    "tis_620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
}
_EXTRA_LABELS = {
    "cp874": "cp874",
    "koi8u": "koi8_u",
    "windows874": "cp874",
    "windows31j": "cp932",
    "windows949": "cp949",
    "iso88598i": "iso8859_8",
    "unicode11utf7": "utf_7",
}
_SEVEN_BIT = ("utf_7", "hz", "iso2022")
_WIDE = ("utf_16", "utf_32")
_EAST_ASIAN = ("gb", "big5", "euc", "shift_jis", "cp932", "cp949", "cp950")
_FAMILIES = (
    *_SEVEN_BIT,
    *_WIDE,
    *_EAST_ASIAN,
    *_SUPERSETS,
    *("utf_8", "iso8859", "koi8", "mac_", "cp125", "cp437", "cp85", "cp866"),
)
_PUNCTUATION = re.compile(r"^x-|[^a-z0-9]")

# A closed table: `codecs.lookup` also knows zlib and punycode, and remembers every label it is asked.
_CODECS = _EXTRA_LABELS | {
    _PUNCTUATION.sub("", label.lower()): _SUPERSETS.get(codec, codec)
    for alias, codec in aliases.items()
    if codec.startswith(_FAMILIES)
    for label in (alias, codec)
}
_MARKS = (
    (codecs.BOM_UTF8, "utf_8"),
    (codecs.BOM_UTF32_LE, "utf_32_le"),
    (codecs.BOM_UTF32_BE, "utf_32_be"),
    (codecs.BOM_UTF16_LE, "utf_16_le"),
    (codecs.BOM_UTF16_BE, "utf_16_be"),
)
_ANY_MARK = tuple(mark for mark, _ in _MARKS)

# For each codec: frequent letters of its language, and roughly their share of running text.
_KANA = re.compile("[ぁ-んァ-ン]")
_RUSSIAN = re.compile("[оеаинтсрвл]")
_LANGUAGES = (
    ("cp932", _KANA, 0.5),
    ("euc_jp", _KANA, 0.5),
    ("gb18030", re.compile("[的一是不了在有人我这中大为上个们来到时要你您会可以和，。]"), 0.2),
    ("cp950", re.compile("[的一是不了在有人我這中大為上個們來到時要你您會可以和，。]"), 0.2),
    ("cp949", re.compile("[이다는의에을하고가지로한서기를은니사리시습]"), 0.3),
    ("koi8_r", _RUSSIAN, 0.6),
    ("cp1251", _RUSSIAN, 0.6),
)
_SAMPLE = 1024
_HIGH_RUN = re.compile(rb"[\x80-\xff]{4}")
_ASCII = bytes(range(128))
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode_text(data: bytes, label: str = "") -> str:
    return decode_as(data, choose_codec(data, label))


def decode_as(data: bytes, codec: str) -> str:
    try:
        text = data.decode(codec, "replace")
    except (UnicodeError, RuntimeError):  # The ISO 2022 codecs raise on some escapes even so.
        text = data.decode("cp1252", "replace")
    if codec == "utf_7":
        text = _SURROGATE.sub("\ufffd", text)
    return text.removeprefix("\ufeff")


def choose_codec(data: bytes, label: str) -> str:
    """Believe a byte order mark, then valid UTF-8, then a label that fits, then the letters."""
    if data.startswith(_ANY_MARK):
        return next(codec for mark, codec in _MARKS if data.startswith(mark))
    codec = _CODECS.get(_PUNCTUATION.sub("", label.lower()), "") if label else ""
    if codec.startswith(_WIDE):
        if b"\0" in data or not _fits(data, "utf_8"):
            return codec if codec.endswith("e") else codec + _byte_order(data)
        return "utf_8"
    if data.isascii():
        if codec.startswith(_SEVEN_BIT):
            return codec
        return "iso2022_jp_ext" if b"\x1b" in data and b"\x1b$B" in data else "utf_8"
    # A few East Asian characters can be valid UTF-8 by chance.
    if codec.startswith(_EAST_ASIAN) and len(data.translate(None, _ASCII)) < 12 and _fits(data, codec):
        return codec
    if _fits(data, "utf_8"):
        return "utf_8"
    if codec not in ("", "cp1252") and not codec.startswith(_SEVEN_BIT) and _fits(data, codec):
        return codec
    return _guess(data) or (codec if codec.startswith(_EAST_ASIAN) else "cp1252")


def _byte_order(data: bytes) -> str:
    """Without a mark the order is big-endian (RFC 2781, 4.3), unless the zero bytes say otherwise."""
    return "_le" if data[1::2].count(0) > data[::2].count(0) else "_be"


def _fits(data: bytes, codec: str) -> bool:
    """A few bad bytes, as in a cut character or a list's footer, do not disprove a codec."""
    text = data.decode(codec, "replace")
    errors = text.count("\ufffd")
    return not errors or errors * 5 <= _beyond_ascii(text)


def _beyond_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))


def _guess(data: bytes) -> str:
    run = _HIGH_RUN.search(data)
    if not run:
        return ""
    start = max(data.rfind(b"\n", 0, run.start()), run.start() - _SAMPLE // 2, 0)
    sample = data[start : start + _SAMPLE]
    best, best_fit = "", 0.55
    for codec, frequent, share in _LANGUAGES:
        text = sample.decode(codec, "replace")
        fit = (len(frequent.findall(text)) - text.count("\ufffd")) / (share * (_beyond_ascii(text) + 2))
        if fit > best_fit:
            best, best_fit = codec, fit
    return best
