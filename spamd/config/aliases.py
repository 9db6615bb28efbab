"""Reads the alias file: pairs of names as mail servers keep them, or a table from a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from spamd.errors import SettingsError
from spamd.logs import log
from spamd.textfile import find_table, read_text

_WORD = re.compile(r"""(?:"[^"]*"|[^\s:,;="])+""")
# The targets of aliases(5) that are no users: a command, a file, or a list in another file.
_FILE_OR_COMMAND = re.compile(r'(?<=[\s:,;=])(?:"(?:[|/]|:include:)[^"]*"|(?:\|(?! \w)|/|:include:)[^,]*)')
_NEVER_MATCHES = re.compile(r"[*＠]|^[/^]|^%?@?$|^%@|@$|^@[.]")
_COLUMN_TITLE = re.compile(
    r"(?P<alias>(e-?mail.?)?alias(es)?(.?address)?|source|from)|(?P<address>e-?mail(.?address)?|address)"
    r"|(?P<user>user(.?name|.?id|s)?|login|mailbox|account|owner|target|destination|goto|to)"
)


def _titles(cells: list[str]) -> list[str | None]:
    """What each cell would head: a column of aliases, of addresses, of users, or none of them."""
    return [
        title.lastgroup if (title := _COLUMN_TITLE.fullmatch(cell.strip().lower())) else None
        for cell in cells
    ]


def _two_columns(path: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines. Of a table with a heading, only the aliases' and the users' columns are left."""
    text = re.sub(r"(?m)^[ \t]*#.*", "", read_text(path))
    try:
        separator, rows = find_table(text, lambda cells: len(set(_titles(cells)) - {None}) > 1)
    except csv.Error as error:
        raise SettingsError(f"{path}, {error}") from None
    lines = list(enumerate(text.split("\n"), 1))
    if not rows:
        yield from lines
        return
    start, heading = rows[0]
    for number, line in lines[: start - 1]:
        # Above the heading, a pair of plain words such as "Alias report" is a title too.
        if len(_WORD.findall(line)) == 2 and re.search(r"[@:=,;\t]\s*\w", line):
            yield number, line
        elif line.strip(separator + " "):
            log.warning("%s, line %d: skipped as a title, since it stands above the heading", path, number)
    titles = _titles(heading)
    wanted = ("alias", "user") if {"alias", "user"} <= set(titles) else ("alias", "address", "user")
    columns = [place for place, title in enumerate(titles) if title in wanted]
    if len(named := [place for place in columns if heading[place].strip().lower() in ("alias", "user")]) == 2:
        columns = named
    if len(columns) > 2:
        raise SettingsError(f'{path}, line {start}: name the two columns to be read "alias" and "user"')
    for number, cells in rows:
        if len(cells) > 1 and any(cells):
            if len(cells) <= columns[1] or any(cells[len(heading) :]):
                problem = f"{len(cells)} cells, but the heading has {len(heading)}"
                raise SettingsError(
                    f"{path}, row {number}: {problem}; quote any text that holds {separator!r}"
                )
            cells = [cells[place].strip() for place in columns]
            cells = [f'"{cell}"' if re.fullmatch(r"[\w .@-]+", cell) else cell for cell in cells]
        yield number, ",".join(cells)


def alias_lines(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each line's place, alias and user. The alias comes first, unless a heading says otherwise."""
    user_first = False
    for number, line in _two_columns(path):
        where = f"{path}, line {number}"
        # Word processors curl quotes, and text copied from a web page brings invisible characters.
        line = "".join(char for char in line if char.isprintable() or char.isspace())
        line = re.sub(r"(^|\s)#.*", "", re.sub("[“”„«»]", '"', line))
        line, skipped = _FILE_OR_COMMAND.subn("", line)
        words = [re.sub(r"""^"(.*)"$|^['‘‚](.*)['’‘]$""", r"\1\2", word) for word in _WORD.findall(line)]
        words = [word.removeprefix("\\") for word in words if word]
        if skipped:
            log.warning("%s: skipped a file or a command, which is no user", where)
        if not words or (skipped and len(words) == 1):
            continue
        if len(words) != 2:
            raise SettingsError(f"{where}: expected one alias and one user, but found {len(words)} names")
        first, second = _titles(words)
        if first and second and first != second:
            user_first = first == "user" or second == "alias"
            continue
        alias, user = reversed(words) if user_first else words
        for word in (alias, user):
            if _NEVER_MATCHES.search(word) or (word is user and user.startswith("@")):
                advice = "only an alias may stand for a whole domain, written @example.org"
                raise SettingsError(f"{where}: {word!r} is no address or login; {advice}")
        yield where, alias, user
