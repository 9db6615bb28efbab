"""The kinds of file that can be told from a message by their first 16 bytes."""

import re

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",  # pzstd starts with a frame that is to be skipped.
}
SERVER_FORMATS = _DBOX, _LZ4, _MAIL_CRYPT, _CYRUS = (
    "in Dovecot's dbox format",
    "compressed with lz4",
    "encrypted by Dovecot's mail_crypt",
    "an index file of Cyrus",
)
"""What a mail server can read, and hands out as plain messages over IMAP."""
TEXT_FORMATS = _RTF, _UTF_16, _JSON = "an RTF document", "UTF-16 text", "JSON"
# A pattern, the word that the model learns for such an attachment, and what an error calls such a file.
# Stored models have counted the words, so they cannot change.
_SIGNATURES = (
    (rb"%PDF", "pdf", "a PDF file"),
    (rb"\x89PNG", "png", "an image"),
    (rb"GIF8", "gif", "an image"),
    (rb"\xff\xd8\xff", "jpeg", "an image"),
    (rb"PK\x03\x04", "zip", "a zip archive or a workbook"),
    (rb"Rar!", "rar", "a RAR archive"),
    (rb"7z\xbc\xaf", "7z", "a 7z archive"),
    (rb"MZ", "program", ""),  # A header's name can start so too.
    (rb"\xd0\xcf\x11\xe0", "office", "an Outlook .msg or Office file"),
    (rb"\{\\rtf", "rtf", _RTF),
    (_COMPRESSIONS["gzip"], "other", "gzipped"),
    *((_COMPRESSIONS[method], "other", f"compressed with {method}") for method in ("bzip2", "xz", "zstd")),
    (rb"[12] M[0-9a-f]{1,4} C[0-9a-f]|\x01\x02N  ", "other", _DBOX),
    (rb"Dovecot-LZ4|\x04\x22\x4d\x18|\x02\x21\x4c\x18", "other", _LZ4),
    (rb"CRYPTED\x03\x07", "other", _MAIL_CRYPT),
    (rb"\xa1\x02\x8b\x0d", "other", _CYRUS),
    (rb"-----BEGIN PGP M|-----BEGIN AGE E|age-encryption\.o|Salted__", "other", "an encrypted file"),
    (rb"!BDN", "other", "an Outlook .pst or .ost file"),
    (rb"\xff\xfe[ -~]\0|\xfe\xff\0[ -~]", "other", _UTF_16),
    (rb'\s*\{\s*"', "other", _JSON),
)
_ANY_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern, _, _ in _SIGNATURES))
_COMPRESSED = re.compile(b"|".join(b"(?P<%s>%s)" % (name.encode(), it) for name, it in _COMPRESSIONS.items()))


def attachment_kind(start: bytes) -> str:
    return _signature(start)[1]


def other_format(start: bytes) -> str:
    """What the file is, to follow "it is". Empty if it may be a message."""
    return _signature(start)[2]


def compression(start: bytes) -> str:
    """The method, if it is one that spamd unpacks."""
    found = _COMPRESSED.match(start)
    return (found and found.lastgroup) or ""


def _signature(start: bytes) -> tuple[bytes, str, str]:
    found = _ANY_SIGNATURE.match(start)
    return _SIGNATURES[found.lastindex - 1] if found and found.lastindex else (b"", "other", "")
