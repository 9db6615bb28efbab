"""The CSS declarations that decide whether text can be seen. A value that is not understood hides nothing."""

import re
from collections.abc import Callable
from typing import Any

from spamd.mail.html.colours import MIN_OPACITY, TRANSPARENT, UNKNOWN, css_colour
from spamd.mail.memo import remembered

Style = dict[str, Any]
"""What declarations come to. Styles are cached and shared, so none is ever changed. The keys are:

display, position               the keyword
size                            of the font: a number, and "px", "em", "rem" or "medium"
colour, background              a Colour; a colour of None is the parent's
image, outlined, padded         true if something that is not judged here may make the text readable
rtl                             true if the direction is right to left
bidi                            "override" if that direction is forced on all letters, or else "fresh" or ""
each of OFFSETS                 pixels
each of SWITCHES                true if the value is one that hides
"""
SIDES = ("height", "max-height", "width", "max-width")
SWITCHES = ("visibility", "opacity", "overflow", "clip", "clip-path", "transform", "text-indent", *SIDES)
OFFSETS = ("left", "top", "margin-left", "margin-top")
NORMAL_PIXELS = 16.0
NORMAL_SIZE = (1.0, "medium")
MIN_FONT_PIXELS = 2.5
OFF_SCREEN_PIXELS = -900

_MAX_VALUE = 120
_PIXELS = {"px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "em": 16, "rem": 16, "%": 10}
_PIXELS |= dict.fromkeys(("vw", "vh", "vmin", "vmax"), 20)
_OF_PARENT_SIZE = {"em": 1, "%": 0.01, "ex": 0.5, "ch": 0.5}
_SIZE_WORDS = {"inherit": 1, "unset": 1, "smaller": 0.83, "larger": 1.2}
_BIDI = dict.fromkeys(("bidi-override", "isolate-override"), "override")
_BIDI |= dict.fromkeys(("embed", "isolate", "plaintext"), "fresh")
_NUMBER = r"(?:[0-9]{1,9}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})"
_LENGTH = re.compile(rf"([+-]?{_NUMBER})([a-z%]*)")
# In the shorthand a number without a unit is a weight, and a family must follow the size.
_SIZE_IN_FONT = re.compile(rf"(?:^|\s)(0|{_NUMBER}[a-z%]+)(?:\s*/\s*\S+)?\s+[^\s/]")
_EMPTY_CLIP = re.compile(r"rect\((?:[ ,]*[01](?:px)?){4} *\)|inset\((?:50|100)%\)|circle\(0(?:px|%)?\)")
_NO_SCALE = re.compile(r"scale[xy]?\( *0(?:\.0+)? *[,)]")
_PADDING = re.compile(r"(?:padding|min-height|min-width)[a-z-]{0,8}\s{0,9}:[^;1-9]{0,40}[1-9]")
_COLOUR_IN_BACKGROUND = re.compile(r"[a-z]+\([^)]*\)?|[#\w]+")
COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f])\s?|([g-z-]))")
# A semicolon in quotes or brackets ends no declaration.
_ENCLOSED = re.compile(r"""\([^()]*\)|"[^"]*"|'[^']*'""")


def _pixels(value: str) -> float | None:
    if not (found := _LENGTH.fullmatch(value)):
        return None
    number = float(found[1])
    return number * _PIXELS[found[2]] if found[2] in _PIXELS else None if number else 0


def _font_size(value: str) -> Style:
    found = _LENGTH.fullmatch(value)
    if not found or value[0] == "-":
        return {"size": (_SIZE_WORDS[value], "em") if value in _SIZE_WORDS else NORMAL_SIZE}
    if found[2] in _OF_PARENT_SIZE:
        return {"size": (float(found[1]) * _OF_PARENT_SIZE[found[2]], "em")}
    if found[2] == "rem":
        return {"size": (float(found[1]), "rem")}
    pixels = _pixels(value)
    return {"size": NORMAL_SIZE if pixels is None else (pixels, "px")}


def _font(value: str) -> Style:
    return _font_size(found[1] if (found := _SIZE_IN_FONT.search(value)) else value * (value == "inherit"))


def _background(value: str) -> Style:
    words = _COLOUR_IN_BACKGROUND.findall(value)
    if len(words) != 1 or words == ["none"]:
        # With no image, the other words say only how one would be placed.
        known = [colour for colour in map(css_colour, words[:6]) if colour != UNKNOWN]
        is_plain = words == ["none"] or (len(known) == 1 and "(" not in value)
        return {"background": known[0] if known else TRANSPARENT, "image": not is_plain}
    return {"background": css_colour(words[0]), "image": False}


def _opacity(value: str) -> Style:
    found = _LENGTH.fullmatch(value)
    whole = {"": 1, "%": 100}.get(found[2]) if found else None
    return {"opacity": bool(found and whole and float(found[1]) / whole < MIN_OPACITY)}


def _is_between(value: str, lowest: float, highest: float) -> bool:
    return (pixels := _pixels(value)) is not None and lowest <= pixels < highest


def _side(name: str) -> Callable[[str], Style]:
    return lambda value: {name: _is_between(value, 0, 1.5)}


def _offset(name: str) -> Callable[[str], Style]:
    return lambda value: {name: _pixels(value) or 0}


def _outline(value: str) -> Style:
    return {"outlined": value not in ("none", "padding-box", "border-box")}


_PROPERTIES: dict[str, Callable[[str], Style]] = {
    "display": lambda value: {"display": value},
    "position": lambda value: {"position": value},
    "visibility": lambda value: {} if value == "inherit" else {"visibility": value in ("hidden", "collapse")},
    "direction": lambda value: {"rtl": value == "rtl"} if value in ("rtl", "ltr") else {},
    "unicode-bidi": lambda value: {"bidi": _BIDI.get(value, "")},
    "opacity": _opacity,
    "font": _font,
    "font-size": _font_size,
    "color": lambda value: {"colour": None if value in ("inherit", "currentcolor") else css_colour(value)},
    "background": _background,
    "background-color": lambda value: {"background": css_colour(value)},
    "background-image": lambda value: {"image": value != "none"},
    "clip": lambda value: {"clip": bool(_EMPTY_CLIP.fullmatch(value))},
    "clip-path": lambda value: {"clip-path": bool(_EMPTY_CLIP.fullmatch(value))},
    "transform": lambda value: {"transform": bool(_NO_SCALE.match(value))},
    "text-indent": lambda value: {"text-indent": _is_between(value, -1e12, OFF_SCREEN_PIXELS)},
    "all": lambda value: {"display": "initial", "size": NORMAL_SIZE, "outlined": True, "visibility": False},
    **dict.fromkeys(
        ("overflow", "overflow-x", "overflow-y"), lambda value: {"overflow": value in ("hidden", "clip")}
    ),
    **dict.fromkeys(("text-shadow", "background-clip", "-webkit-background-clip"), _outline),
    **dict.fromkeys(("-webkit-text-fill-color", "-webkit-text-stroke"), _outline),
    **{name: _side(name) for name in SIDES},
    **{name: _offset(name) for name in OFFSETS},
}


def cost_of(css: str) -> int:
    """What reading this much CSS takes of the budget."""
    count = css.count
    return len(css) // 32 + 2 * count(":") + count(";") // 4 + count("\\") + count("(") + count("'")


@remembered(room=400_000)
def styles_of(text: str) -> tuple[Style, Style]:
    """For some declarations, the normal style and the !important one."""
    text = text.lower()
    if "/*" in text:
        text = COMMENT.sub(" ", text)
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: found[2] or chr(int(found[1], 16)).lower(), text)
    if "(" in text or "'" in text or '"' in text:
        text = _ENCLOSED.sub(lambda found: found[0].replace(";", " "), text)
    normal: Style = {}
    important: Style = {}
    for declaration in text.split(";"):
        if ":" in declaration and (known := _read(declaration)):
            style, is_important = known
            (important if is_important else normal).update(style)
    if "overflow" in text and _PADDING.search(text):
        normal["padded"] = True
    return normal, important


@remembered(room=200_000)
def _read(declaration: str) -> tuple[Style, bool] | None:
    """Its style and whether that is !important, if it is one that matters."""
    name, _, value = declaration.partition(":")
    if not (read := _PROPERTIES.get(name.strip())):
        return None
    value, mark, priority = value.partition("!")
    if not (value := value.strip()[:_MAX_VALUE]) or (mark and priority.strip() != "important"):
        return None
    return read(value), bool(mark)


def hides(name: str, value: Any) -> bool:
    """Whether this entry of a Style may hide text whatever the colours are."""
    if name == "size":
        return bool(value[0] * (1 if value[1] == "px" else NORMAL_PIXELS) < MIN_FONT_PIXELS)
    if name in OFFSETS:
        return bool(value < OFF_SCREEN_PIXELS)
    return bool(value == "none" if name == "display" else value is True and name in SWITCHES)


@remembered(room=100_000)
def revealing_styles_of(text: str) -> tuple[Style, Style]:
    """For a rule that holds only on some screens, or that may not hold: it can show text, but hide none."""
    normal, important = styles_of(text)
    return _revealing(normal), _revealing(important)


def _revealing(style: Style) -> Style:
    kept = {name: value for name, value in style.items() if not hides(name, value)}
    kept.pop("bidi", None)
    return kept | {name: UNKNOWN for name in ("colour", "background") if name in style}
