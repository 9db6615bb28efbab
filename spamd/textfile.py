"""Turns the bytes of a file that someone saved into text, and that text into the rows of a table."""

import csv
import io
import math
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from spamd.errors import SettingsError
from spamd.logs import log

# A short file fits dozens of code pages equally well, so only these may be chosen.
# UTF-16 and UTF-32 need their byte-order mark: without it they win over valid UTF-8 in short files.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_MAX_SIZE = 1 << 28
_UTF8_READ_AS_CP1252 = re.compile("^ï»¿|Ã[\xa0-\xbf]")
_HEADER_WITHIN = 100

NumberedRow = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""


def decode(data: bytes, encoding: str | None = None) -> tuple[str, bool]:
    """The text, and whether it was assumed to be Windows-1252. Raises UnicodeError if it is no text.

    A byte-order mark outranks `encoding`.
    """
    from charset_normalizer import from_bytes  # Slow to import, and many commands read no text file.

    # A sample of one character leaves the choice to which encoding decodes the whole file, UTF-8 first.
    # Judged by how its text looks, valid UTF-8 such as "[垃圾邮件]" can lose to Windows-1252.
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if encoding and not (match and match.bom):
        return data.decode(encoding), False
    if match is None or str(match).count("\0") > max(8, len(data) // 20):
        raise UnicodeError("not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark")
    if match.encoding == "cp1252" and _UTF8_READ_AS_CP1252.search(str(match)):
        raise UnicodeError("a mixture of UTF-8 and another encoding, such as Windows-1252")
    return str(match), match.encoding == "cp1252"


def read_text(path: Path) -> str:
    """Every kind of line end becomes a line feed."""
    try:
        with path.open("rb") as file:
            return text_of(file, str(path))
    except OSError as error:
        raise SettingsError(f"{path}: cannot read it: {error.strerror}") from error


def text_of(file: BinaryIO, name: str) -> str:
    """As `read_text`, for a file that is open already."""
    try:
        text, is_assumed = decode(bytes_of(file, name))
    except UnicodeError as error:
        raise SettingsError(f"{name}: {error}; save it as UTF-8") from None
    if is_assumed:
        log.warning("%s was read as Windows-1252; if that is wrong, save it as UTF-8", name)
    return re.sub(r"\r{1,2}\n|\r", "\n", text)


def bytes_of(file: BinaryIO, name: str | Path) -> bytes:
    if len(data := file.read(_MAX_SIZE + 1)) > _MAX_SIZE:
        raise SettingsError(f"{name}: too large (over {_MAX_SIZE >> 20} MiB)")
    return data


def find_table(text: str, count_titles: Callable[[list[str]], int]) -> tuple[str, list[NumberedRow]]:
    """The separator of a CSV text, and its rows from the header on. There are none if it has no header.

    The header is the first row in which `count_titles` knows the most column names. That tells it from a
    title, and one separator from another, with no guessing. A stray quote raises csv.Error.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    declared = re.match(r'(?i)"?sep=(.)', text)
    best, separator, above = (0, True, 0), "", 0
    for candidate in declared[1] if declared else "\t|;,":
        top = csv.reader(io.StringIO(text, newline=""), delimiter=candidate, skipinitialspace=True)
        for place, cells in enumerate(islice(top, _HEADER_WITHIN)):
            # A title may be a column's name too, but it stands alone in its row.
            if (fit := (count_titles(cells), sum(map(bool, cells)) > 1, -place)) > best:
                best, separator, above = fit, candidate, place
    if not separator:
        return "", []
    # The strict reader would take a space after a closing quote for a stray quote.
    lines = io.StringIO(re.sub(rf'"[ \xa0]++(?=[{re.escape(separator)}\r\n]|\Z)', '"', text), newline="")
    list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), above))
    rows: list[NumberedRow] = []
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            rows.append((above + len(rows) + 1, cells))
    except csv.Error:
        problem = "a quote opens here and does not close at the end of its cell; close it or remove it"
        raise csv.Error(f"row {above + len(rows) + 1}: {problem}") from None
    return separator, rows
