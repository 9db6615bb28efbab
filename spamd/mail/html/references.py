"""HTML's character references."""

import re
from functools import cache
from html import unescape
from html.entities import html5

from spamd.mail.budget import Budget

_ENTITY = re.compile(r"(&(?:#[0-9]+|#[xX][0-9a-fA-F]+|[a-zA-Z][a-zA-Z0-9]{1,31});?)")
_CLOSED_ENTITY = re.compile(r"(&(?:#[0-9]+;?|#[xX][0-9a-fA-F]+;?|[a-zA-Z][a-zA-Z0-9]{1,31};))")
_LONG_NUMBER = re.compile(r"&#0*([0-9]{1,8})[0-9]*")
_ENTITY_COST = 6


def without_entities(text: str, budget: Budget, in_attribute: bool = False) -> str:
    """In an attribute "&copy=1" is no entity. Past the budget only the usual spellings are decoded."""
    if "&" not in text:
        return text
    pieces = (_CLOSED_ENTITY if in_attribute else _ENTITY).split(text.replace("&nbsp;", " "))
    found = pieces[1::2]
    budget.charge(len(found) // 3)
    distinct = set(found)
    meanings = (
        {each: _meaning(each) for each in distinct}
        if budget.allows(_ENTITY_COST * len(distinct))
        else _usual()
    )
    pieces[1::2] = map(meanings.get, found, found)
    return "".join(pieces)


def _meaning(entity: str) -> str:
    # int() refuses thousands of digits, and eight are already beyond Unicode.
    return html5.get(entity[1:]) or unescape(
        _LONG_NUMBER.sub(r"&#\1", entity) if len(entity) > 10 else entity
    )


@cache
def _usual() -> dict[str, str]:
    forms = ("&#{};", "&#{}", "&#x{:x};", "&#x{:X};")
    numbers = {form.format(code): chr(code) for code in (*range(32, 127), *range(160, 256)) for form in forms}
    return numbers | {f"&{name}": meaning for name, meaning in html5.items()}
