"""File names, as they are once a mail program has saved the file."""

import re
import unicodedata

from spamd.mail.content import File
from spamd.mail.files.kinds import kind_of

_MAX_NAME = 200
_INVISIBLE = ("Cc", "Cf", "Cs", "Mn")
_HARMLESS = {
    "pdf",
    "doc",
    "docx",
    "xls",
    "xlsx",
    "ppt",
    "pptx",
    "rtf",
    "txt",
    "jpg",
    "jpeg",
    "png",
    "gif",
    "mp3",
}
_TURNS_TEXT_AROUND = re.compile("[\u202d\u202e]")
_STREAM = re.compile(r"::\$data$")
_TRAILING = ". \"'/\\"


def extensions(name: str) -> list[str]:
    """In lower case: `Invoice.PDF   .exe. ` has "pdf" and "exe". Windows drops dots and spaces at the end."""
    if not (name.isascii() and name.isprintable()):
        name = unicodedata.normalize("NFKC", name)
        name = "".join([letter for letter in name if unicodedata.category(letter) not in _INVISIBLE])
    name = base_name(_STREAM.sub("", name.lower()).rstrip(_TRAILING))
    return [each.strip() for each in name.split(".")[1:]]


def describe(names: list[str], start: bytes, within: tuple[str, ...] = ()) -> File:
    """A file by all the names that it is given, and by its first bytes."""
    found = [extensions(reading) for name in names for reading in _readings(name)]
    last = tuple(dict.fromkeys([each[-1][:_MAX_NAME] for each in found if each]))
    is_disguised = any(len(each) > 1 and each[-2] in _HARMLESS for each in found)
    is_disguised |= any(map(_TURNS_TEXT_AROUND.search, names))
    return File(shown(names[0]) if names else "", last, kind_of(start, last), is_disguised, within)


def _readings(name: str) -> list[str]:
    """Some programs end a name at a NUL, and others drop the NUL."""
    return [name, name.partition("\0")[0]] if "\0" in name else [name]


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def shown(name: str) -> str:
    """Short, and without the controls that would make it look like another name."""
    name = " ".join("".join([letter if letter.isprintable() else "?" for letter in name]).split())
    return name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME // 2]}…{name[-_MAX_NAME // 2 :]}"
