"""Text files and folders of them, and the word counts that stand for them."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from spamd.bayes.sparse import Sparse
from spamd.cli.outputs import note
from spamd.cli.tables.cells import tidy
from spamd.errors import SettingsError, SpamdError
from spamd.mail.saved.signatures import TEXT_FORMATS, other_format
from spamd.textfile import bytes_of, decode

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


class NotText(SpamdError):
    """The file is binary."""


def read_input(path: str | Path, encoding: str | None) -> str:
    """`encoding` applies to a file with no byte-order mark. The path "-" is standard input."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        data = bytes_of(file, path)
    if (kind := other_format(data[:16])) and kind not in TEXT_FORMATS:
        raise NotText(f"{path} is {kind}, not text; save it as CSV or plain text")
    try:
        text, is_assumed = decode(data, encoding)
    except LookupError:
        raise SettingsError(f'unknown encoding "{encoding}"; try utf-8, cp1252 or gb18030') from None
    except UnicodeError as error:
        if encoding:
            raise SpamdError(f"{path}: not valid {encoding}; try utf-8, cp1252 or gb18030") from None
        advice = "save it as UTF-8, or name its encoding, such as --encoding utf-16-le"
        raise NotText(f"{path} is {error}; {advice}") from None
    if is_assumed:
        note(f"{path} was read as cp1252; if that is wrong, use --encoding")
    return text


def _is_wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _SYSTEM_FILES


def _fail(error: OSError) -> None:
    raise SpamdError(f"{error.filename}: {error.strerror}")


def readable(name: str | Path) -> str:
    """A file name or argument as the UTF-8 that it is, whatever the locale."""
    return os.fsencode(name).decode(errors="replace")


def texts_in(folder: Path, encoding: str | None) -> Iterator[tuple[Path, str]]:
    """Every text below a folder, in order of path. Hidden and binary files are left out."""
    paths: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=_fail):
        folders[:] = filter(_is_wanted, folders)
        paths += [Path(parent, name) for name in files if _is_wanted(name)]
    for path in sorted(paths):
        if not path.is_file():
            note(f"{path}: left out, as it is not a regular file")
            continue
        try:
            yield path, read_input(path, encoding)
        except NotText:
            note(f"{path}: left out, as it is not text in a known encoding")


def labelled_texts(folder: Path, encoding: str | None) -> Iterator[tuple[str, str]]:
    """Each text with its class: the name of the folder, directly inside `folder`, that holds it."""
    entries = sorted(entry for entry in folder.iterdir() if _is_wanted(entry.name))
    if not any(entry.is_dir() for entry in entries):
        return
    for entry in entries:
        if not entry.is_dir():
            note(f"{entry}: left out, as it is in no class folder")
            continue
        label, found = tidy(readable(entry.name)) or repr(entry.name), False
        for _, text in texts_in(entry, encoding):
            found = True
            yield label, text
        if not found:
            note(f"{entry}: left out, as it holds no texts")


def word_counts(documents: Sequence[Counter[str]], vocabulary: list[str]) -> Sparse:
    """A row for each document and a column for each word of the vocabulary. Other words are dropped."""
    columns = {word: column for column, word in enumerate(vocabulary)}
    rows = [[word for word in document if word in columns] for document in documents]
    data = np.array(
        [document[word] for document, row in zip(documents, rows, strict=True) for word in row], float
    )
    indices = np.array([columns[word] for row in rows for word in row], np.intp)
    return Sparse(data, indices, np.cumsum([0, *map(len, rows)]), (len(rows), len(vocabulary)))
