"""Reads a file of senders: a plain list, or one of SpamAssassin, rspamd, Postfix or Outlook.

Each line is read by itself, so the format need not be named. A line that says to allow is never taken for
a block, nor the other way round.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from spamd.errors import SettingsError
from spamd.logs import printable
from spamd.senders.entries import ListName, read_entry
from spamd.senders.lists import MOST_ENTRIES

_LONGEST_LINE = 100_000
_COMMENT = re.compile(r"""(?:^["']?|\s)#.*|^(?:;|//).*""")
_SEPARATORS = re.compile(r"[\s,;]+")
# A comma inside quotes, as in "Lee, Ann" <ann@example.org>, separates nothing.
_CELL = re.compile(r'(?:"[^"]*+"|[^,;\t])++')
# Mail::SpamAssassin::Conf. After the address, _rcvd names a relay and _dkim a signer.
_SPAMASSASSIN = re.compile(
    r"(?P<undoes>un)?(?:def_)?(?:(?P<block>bl[ao]ck)|white|welcome)list_"
    r"(?:from|auth|from_spf|(?P<has_one_address>from_rcvd|from_dkim))\s+(?P<entries>.*)",
    re.I,
)
_OTHER_SETTING = re.compile(r"[a-z]+(?:_[a-z]+)+\s|(?:score|header|body|uri|meta|describe|include)\s")
# access(5). A bare number is left out: Postfix reads even 550 as OK, and for rspamd it is a weight.
_POSTFIX_ACTION = (
    r'"?(?:(?P<allow>ok|permit)|(?P<block>reject|discard|5\d\d(?=\s+\S))'
    r"|(?P<other>\d+|dunno|hold|warn|info|filter|redirect|prepend|bcc|defer|(?:defer|permit|reject|check)_\w+))"
    r'(?:[\s,;"].*)?'
)
_POSTFIX_RULE = re.compile(rf"(?P<pattern>[^\s,;]++)[\s,;]++{_POSTFIX_ACTION}", re.I)
_STARTS_WITH_ACTION = re.compile(_POSTFIX_ACTION, re.I)
_LOOKS_LIKE_ENTRY = re.compile(r"@|\.[^\W\d]|\.\d+\.\d|:\w*:")
_FIRST_OCTETS = re.compile(r"\d+(?:\.\d+){0,2}")


@dataclass(slots=True)
class ListFile:
    entries: dict[str, None] = field(default_factory=dict)
    """In normal form, and in the file's order."""
    refused: list[tuple[int, str]] = field(default_factory=list)
    """The number of each line that cannot be taken, and why."""
    for_other_list: list[tuple[int, ListName]] = field(default_factory=list)


def read_list_file(text: str, action: ListName) -> ListFile:
    """The entries for one list. Of a line with several, the good ones are taken."""
    found = ListFile()
    for number, line in _lines(text):
        if len(found.entries) + len(found.refused) + len(found.for_other_list) > MOST_ENTRIES:
            raise SettingsError(f"the lists hold at most {MOST_ENTRIES:,} entries, and the file has more")
        try:
            meant, typed, undoes = _read_line(line)
        except SettingsError as error:
            found.refused.append((number, str(error)))
            continue
        if meant and (meant == "block") != (action == "block"):
            found.for_other_list.append((number, meant))
            continue
        for each in typed:
            try:
                entry = read_entry(each)
            except SettingsError as error:
                found.refused.append((number, str(error)))
                continue
            found.entries[entry] = None
            if undoes:
                del found.entries[entry]
    return found


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments. In an access table, an indented line continues the rule above it."""
    first, whole = 0, ""
    for number, written in enumerate(text.split("\n"), 1):
        line = _COMMENT.sub("", written.strip()).strip()
        if not line.strip(',;"\t '):
            continue
        is_continued = (
            whole
            and written[0].isspace()
            and not _POSTFIX_RULE.fullmatch(line)
            and (_STARTS_WITH_ACTION.fullmatch(line) or _POSTFIX_RULE.fullmatch(whole))
        )
        if is_continued:
            whole = f"{whole} {line}"[:_LONGEST_LINE]
            continue
        if whole:
            yield first, whole
        first, whole = number, line
    if whole:
        yield first, whole


def _read_line(line: str) -> tuple[ListName | None, list[str], bool]:
    """The list that it names, if any; its entries as typed; and whether it takes earlier ones back."""
    if len(line) > _LONGEST_LINE:
        raise SettingsError(f"it is longer than {_LONGEST_LINE:,} characters; put each entry on its own line")
    if setting := _SPAMASSASSIN.fullmatch(line):
        typed = _words(setting["entries"])[: 1 if setting["has_one_address"] else None]
        return "block" if setting["block"] else "allow", typed, bool(setting["undoes"])
    if _OTHER_SETTING.match(line):
        raise SettingsError(f'"{printable(line[:80])}" is a setting that lists no senders')
    if rule := _POSTFIX_RULE.fullmatch(line):
        if rule["other"]:
            raise SettingsError(f'"{printable(line[:80])}" says neither OK nor REJECT')
        return "block" if rule["block"] else "allow", [_as_network(rule["pattern"])], False
    return None, _plain_entries(line), False


def _plain_entries(line: str) -> list[str]:
    """A line with other words is refused whole: they may say that its address is not to be listed."""
    typed = []
    for cell in filter(None, map(str.strip, _CELL.findall(line))):
        typed += [cell] if cell.endswith((">", '>"')) else _words(cell)
    if len(typed) > 1 and not all(map(_LOOKS_LIKE_ENTRY.search, typed)):
        raise SettingsError(f'"{printable(line[:80])}" holds more than senders; put # before a remark')
    return [each[1:-1].replace('""', '"') if each.endswith('>"') else each for each in typed]


def _words(text: str) -> list[str]:
    return [word for word in _SEPARATORS.split(text) if word.strip('"')]


def _as_network(pattern: str) -> str:
    """In an access table, 192.0.2 stands for 192.0.2.0/24."""
    if not _FIRST_OCTETS.fullmatch(pattern):
        return pattern
    octets = pattern.count(".") + 1
    return f"{pattern}{'.0' * (4 - octets)}/{8 * octets}"
