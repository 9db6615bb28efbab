"""Reads a CSV file into named columns, and writes CSV."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import compress

from spamd.cli.outputs import note
from spamd.cli.tables.cells import as_numbers, key, tidy
from spamd.cli.tables.texts import read_input
from spamd.errors import SpamdError
from spamd.textfile import NumberedRow, find_table

_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt:?|合计|合計")
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]{0,99}[=+\-@＝＋－＠]|[\s"]{100}|[\t\r])""")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True, slots=True)
class Sheet:
    source: str
    separator: str
    columns: dict[str, list[str]]
    """Each name as the header writes it, and its tidy cells."""
    rows: list[int]

    def find(self, name: str) -> str | None:
        """The header's own spelling of a column's name."""
        wanted = key(tidy(name))
        return next((column for column in self.columns if key(column) == wanted), None)

    def column(self, name: str) -> str:
        """The same, of a column that must be there."""
        if (found := self.find(name)) is None:
            raise NoSuchColumn(self.source, name, self.columns)
        return found

    def fault(self, index: int, column: str, problem: str) -> SpamdError:
        return SpamdError(f'{self.source}, row {self.rows[index]}, column "{column}": {problem}')

    def only(self, wanted: list[bool]) -> "Sheet":
        columns = {name: list(compress(cells, wanted)) for name, cells in self.columns.items()}
        return Sheet(self.source, self.separator, columns, list(compress(self.rows, wanted)))


class NoSuchColumn(SpamdError):
    def __init__(self, source: str, name: str, columns: Collection[str]) -> None:
        by_key = {key(column): column for column in columns}
        close = get_close_matches(key(name), by_key, n=1)
        advice = (
            f'did you mean "{by_key[close[0]]}"?' if close else f"its columns are: {', '.join(columns)[:300]}"
        )
        super().__init__(f'{source} has no column "{name}"; {advice}')


def read_table(path: str, expected: Collection[str], encoding: str | None) -> Sheet:
    text = read_input(path, encoding)
    if not text.strip():
        raise SpamdError(f"{path} is empty")
    wanted = {key(tidy(name)) for name in expected}
    try:
        separator, rows = find_table(text, lambda cells: len(wanted & {key(tidy(cell)) for cell in cells}))
    except csv.Error as error:
        raise SpamdError(f"{path}, {error}") from None
    if not rows:
        top = [re.split(r"[,;\t|]", line.replace('"', "")) for line in text[:100_000].splitlines()[:10]]
        names = max(([name for name in map(tidy, cells) if name] for cells in top), key=len)
        raise NoSuchColumn(path, next(iter(expected)), names)
    header, *body = ((number, list(map(tidy, cells))) for number, cells in rows)
    return _assemble(path, separator, header, body)


def _assemble(path: str, separator: str, header: NumberedRow, body: list[NumberedRow]) -> Sheet:
    number, names = header
    keys = [key(name) for name in names]
    first: dict[str, int] = {}
    for place, name in enumerate(keys):
        if name and first.setdefault(name, place) != place:
            raise SpamdError(f'{path}, row {number}: two columns are named "{names[place]}"; rename one')
    start, width = min(first.values()), max(first.values()) + 1
    body = [record for record in body if _holds_values(record[1], keys, width)]
    if len(body) > 1 and _is_total(body):
        note(f"{path}, row {body.pop()[0]}: left out, as a row of totals")
    if not body:
        raise SpamdError(f"{path} has a header in row {number}, but no rows below it")
    for row, cells in body:
        if len(cells) < width or any(cells[width:]):
            found = f"{len(cells)} cells" if len(cells) > 1 else "one cell"
            quoting = f"put quotes round any value that holds {separator!r}"
            advice = "fill it in or delete the row" if len(cells) < width else quoting
            raise SpamdError(f"{path}, row {row}: {found}, but the header has {width}; {advice}")
    for place in range(width):
        if not names[place] and any(cells[place] for _, cells in body):
            if place > start:
                raise SpamdError(f"{path}, row {number}: column {place + 1} has values but no name")
            note(f"{path}: column {place + 1} has no name, so it is left out")
    columns = {names[place]: [cells[place] for _, cells in body] for place in first.values()}
    return Sheet(path, separator, columns, [row for row, _ in body])


def _holds_values(cells: list[str], header: list[str], width: int) -> bool:
    """Not a blank row, a comment, a Markdown fence, or the header again where two files were joined."""
    if not any(cells) or (len(cells) == 1 and cells[0].startswith(("#", "```") if width > 1 else "```")):
        return False
    return not (width > 1 and key(cells[0]) == header[0] and list(map(key, cells)) == header)


def _is_total(body: list[NumberedRow]) -> bool:
    caption, *rest = (cell for cell in body[-1][1] if cell)
    if not (_TOTAL.fullmatch(key(caption)) and rest and all(map(as_numbers, rest))):
        return False
    return not any(caption in cells for _, cells in body[:-1])


def as_csv(rows: Iterable[Sequence[str | float]]) -> str:
    """CSV that a spreadsheet never runs: text that would start a formula gets an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_escape_formula(cell) for cell in row] for row in rows)
    return text.getvalue()


def _escape_formula(cell: str | float) -> str | float:
    if not isinstance(cell, str) or _NEGATIVE_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA_START.sub("'", cell.replace("\r", "\n"))
