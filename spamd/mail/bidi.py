"""Text that bidi controls make a reader see backwards (Unicode Annex 9, 2.2), put in the order shown."""

import re
from unicodedata import bidirectional

REVERSE, END = "\u202e", "\u202c"

_OPENING = "\u202a\u202b\u202d\u202e\u2066\u2067\u2068"
_CLOSING = "\u202c\u2069"
_CONTROL = re.compile(f"([{_OPENING}{_CLOSING}])")
_REVERSED_LINE = re.compile(f"{REVERSE}.*")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_MAX_CONTROLS = 4_000
_MAX_NESTING = 125


def as_shown(text: str) -> str:
    """An override lasts to the end of its line at most. A text with too many controls stays as it is."""
    if REVERSE not in text or sum(map(text.count, _OPENING + _CLOSING)) > _MAX_CONTROLS:
        return text
    return _REVERSED_LINE.sub(lambda line: _shown_line(line[0]), text)


def _shown_line(line: str) -> str:
    # For each control that is still open: whether it reverses, and the pieces of text inside it.
    levels: list[tuple[bool, list[str]]] = [(False, [])]

    def close() -> None:
        reverses, pieces = levels.pop()
        levels[-1][1].append("".join(reversed(pieces) if reverses else pieces))

    for piece in filter(None, _CONTROL.split(line)):
        if piece in _OPENING:
            if len(levels) <= _MAX_NESTING:
                levels.append((piece == REVERSE, []))
        elif piece in _CLOSING:
            if len(levels) > 1:
                close()
        else:
            reverses, pieces = levels[-1]
            pieces.append(piece[::-1] if reverses and not _is_read_from_the_right(piece) else piece)
    while len(levels) > 1:
        close()
    return "".join(levels[0][1])


def _is_read_from_the_right(text: str) -> bool:
    """Hebrew or Arabic is shown the same with the override and without it."""
    letters = sum(bidirectional(each) in ("R", "AL") for each in _NOT_ASCII.findall(text, 0, 200))
    return 3 * letters > len(text[:200])
