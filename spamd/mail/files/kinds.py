"""What a file really is, by its first bytes. A kind is named after the usual extension of such files."""

import re

START = 0x8006
"""The bytes that `kind_of` needs. A disc's signature comes after 32 KiB."""

_SIGNATURES = {
    "tar": rb".{257}ustar[\0 ]",  # It comes first, as a tar file starts with any name.
    "exe": rb"MZ.{0,62}?\0",
    "elf": rb"\x7fELF.{12}(?:[\2\3]\0|\0[\2\3])",  # Neither an object file nor a core dump.
    "macho": rb"\xfe\xed\xfa[\xce\xcf]|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe\0\0\0[\1-\x09]",
    "lnk": rb"L\0\0\0\x01\x14\x02\0",
    "chm": rb"ITSF\x03\0\0\0",
    "vhd": rb"conectix\0",
    "vhdx": rb"vhdxfile.\0",
    "zip": rb"(?:PK00|PK\x07\x08)?PK\x03\x04",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "rar": rb"Rar!\x1a\x07",
    "cab": rb"MSCF\0\0\0\0",
    "lzh": rb"..-l[hz][0-7ds]-.{13}[\0-\3]",
    "cpio": rb"07070[127][0-9A-Fa-f]{70}",
    "gz": rb"\x1f\x8b\x08",
    "bz2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd",
    "tnef": rb"\x78\x9f\x3e\x22",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "iso": rb".{32769}(?:CD001|BEA01)",
    # An Internet shortcut that names a web page, and no file or share.
    "bookmark": rb"(?=\[)(?=.{0,4000}\Z)(?=.*\nURL=http)"
    rb"(?!.*(?:\\\\|=\s*//|(?i:file:|\n\s*URL\s*=(?!https?://))))",
    "rtf": rb"\{\\rt",
    "image": rb"\x89PNG|GIF8[79]a|\xff\xd8\xff|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*",
    "svg": rb"(?:\xef\xbb\xbf)?(?:\s++|<\?[^>]*+>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>)*+"
    rb"<(?:\w+:)?svg[\s>]",
    "pdf": rb"%PDF-|(?![\w-]+:).{1,1024}?%PDF-[12]\.\d[ \r\n]",  # Viewers pass over junk at the start.
}
_ANY_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in _SIGNATURES.values()), re.S)
_KINDS = tuple(_SIGNATURES)
_PROGRAMS = ("exe", "elf", "macho", "lnk", "chm", "iso", "vhd", "vhdx")

COMPRESSIONS = {"gz": "gzip", "bz2": "bzip2", "xz": "xz", "zst": "zstd"}
ARCHIVES = frozenset({"zip", "tar", "7z", "rar", "cab", "lzh", "cpio", "iso", *COMPRESSIONS})
CONTAINERS = ARCHIVES | {"tnef", "ole", "eml"}
"""What is opened for the files inside."""
DOCUMENTS = frozenset({"pdf", "svg", "rtf", "image"})
"""What is opened for its text and links."""


def kind_of(start: bytes, extensions: tuple[str, ...] = ()) -> str:
    """Empty if it is none of these. The extension counts where a file can work without its signature."""
    found = _ANY_SIGNATURE.match(start, 0, START)
    kind = _KINDS[(found.lastindex or 0) - 1] if found else ""
    if not start or kind in _PROGRAMS:
        return kind
    if "zip" in extensions:  # A zip archive is read from its end, so anything may stand before it.
        return "zip"
    by_name = [each for each in extensions if each in ("rar", "7z", "tar", "eml")]
    if by_name and kind not in CONTAINERS:
        return by_name[0]
    return kind or ("svg" if "svg" in extensions else "")
