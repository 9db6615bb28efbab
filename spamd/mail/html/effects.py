"""What an element's styles do to the look that it inherits (the CSS cascade)."""

from collections.abc import Iterable

import msgspec

from spamd.mail.html.colours import BLACK, TRANSPARENT, UNKNOWN, Colour
from spamd.mail.html.css import NORMAL_SIZE, SIDES, Style, styles_of
from spamd.mail.html.tags import BLOCKS, BREAKS, CELLS, Tag
from spamd.mail.memo import remembered

_CONTROL: Style = {"size": NORMAL_SIZE, "colour": UNKNOWN, "background": UNKNOWN}
_BROWSER_STYLES: dict[str, Style] = {
    "h1": {"size": (2, "em")},
    "h2": {"size": (1.5, "em")},
    "big": {"size": (1.2, "em")},
    "mark": {"colour": BLACK, "background": (255, 255, 0)},
    **dict.fromkeys(("button", "select", "option"), _CONTROL),
}
_BLOCK_DISPLAYS = frozenset({"block", "flex", "grid", "list-item", "table", "table-row", "table-cell"})
_BOX_DISPLAYS = frozenset({"block", "flex", "grid", "list-item", "inline-block", "inline-flex"})


class Effect(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """The fields are those of a Look. None leaves one as it was inherited."""

    colour: Colour | None = None
    background: Colour | None = None
    size: tuple[float, str] | None = None
    shift: float = 0
    removed: bool = False
    erased: bool = False
    invisible: bool | None = None
    indented: bool | None = None
    outlined: bool = False
    rtl: bool | None = None
    bidi: str = ""


NO_EFFECT = Effect()


@remembered(room=400_000, size_of=Tag.size)
def own_effect(tag: Tag) -> tuple[Effect, str]:
    """Of an element for which no rule holds."""
    return effect_of(tag)


def effect_of(tag: Tag, rules: Iterable[tuple[Style, Style]] = ()) -> tuple[Effect, str]:
    """With what the element puts between the words before and after it. The weakest rule comes first."""
    name, rules = tag.name, [*rules, styles_of(tag.style)]
    gap = "\n" if name in BREAKS else ""
    style = _BROWSER_STYLES.get(name, {}) | tag.hints
    for normal, _ in rules:
        style |= normal
    for _, important in rules:
        style |= important
    if not style:
        return NO_EFFECT, gap
    get = style.get
    display, position = get("display"), get("position")
    floats = position in ("absolute", "fixed")
    # Inline text and tables grow to fit their content, whatever size they are given.
    is_box = floats or (display in _BOX_DISPLAYS if display else name in BLOCKS and name != "table")
    is_cut = is_box and get("overflow") and any(map(get, SIDES)) and not get("padded") and name != "body"
    background = get("background", TRANSPARENT)
    if get("image") or (floats and background == TRANSPARENT):
        background = UNKNOWN
    shift = get("left", 0) + get("top", 0) if floats or position == "relative" else 0
    effect = Effect(
        get("colour"),
        None if background == TRANSPARENT else background,
        get("size"),
        shift + get("margin-left", 0) + get("margin-top", 0) if is_box else shift,
        bool(display == "none" or is_cut or (floats and get("clip"))),
        bool(get("opacity") or get("clip-path") or (is_box and get("transform"))),
        get("visibility"),
        get("text-indent") if is_box or name in CELLS else None,
        bool(get("outlined")),
        get("rtl"),
        get("bidi") or ("fresh" if display in _BOX_DISPLAYS else ""),
    )
    gap = "" if display in ("inline", "contents") else "\n" if display in _BLOCK_DISPLAYS else gap
    return NO_EFFECT if effect == NO_EFFECT else effect, gap
