"""Colours as CSS and HTML write them, and whether text in one can be seen on another."""

import re
from colorsys import hls_to_rgb
from functools import cache, lru_cache

Colour = tuple[int, ...]
"""Red, green and blue, or one of the two values below."""
TRANSPARENT: Colour = (-1000, -1000, -1000)
UNKNOWN: Colour = (1000, 1000, 1000)
WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)

MIN_OPACITY = 0.05
_MAX_INVISIBLE_CONTRAST = 24
_HEX = re.compile(r"#(?:[0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")
_NUMBER = r"(\d{1,3}(?:\.\d*)?|\.\d+)(%?)"
_FUNCTION = re.compile(
    rf"(rgb|hsl)a?\( *{_NUMBER}(?:deg)?[ ,]+{_NUMBER}[ ,]+{_NUMBER}(?:[ ,/]+{_NUMBER})? *\)", re.A
)


def blends(colour: Colour, background: Colour) -> bool:
    if not 0 <= colour[0] <= 255:
        return colour == TRANSPARENT
    distance = (
        abs(colour[0] - background[0]) + abs(colour[1] - background[1]) + abs(colour[2] - background[2])
    )
    return distance <= _MAX_INVISIBLE_CONTRAST


@lru_cache(maxsize=512)
def css_colour(value: str) -> Colour:
    """Takes lower case. A colour that lets another show through is unknown."""
    if _HEX.fullmatch(value):
        digits = value[1:] if len(value) > 5 else "".join([digit * 2 for digit in value[1:]])
        red, green, blue, *alpha = bytes.fromhex(digits)
        return _with_opacity((red, green, blue), alpha[0] / 255 if alpha else 1)
    if found := _FUNCTION.fullmatch(value):
        return _from_function(found)
    return _named_colours().get(value, UNKNOWN)


@cache
def _named_colours() -> dict[str, Colour]:
    import webcolors

    names = {name: tuple(webcolors.name_to_rgb(name)) for name in webcolors.names()}
    return names | {"rebeccapurple": (102, 51, 153), "transparent": TRANSPARENT}


def attribute_colour(value: str) -> Colour:
    """An attribute may leave out the "#" before six digits, and knows neither functions nor opacity."""
    value = value.strip().lower()[:30]
    if len(value) == 6 and _HEX.fullmatch("#" + value):
        value = "#" + value
    is_plain = (value.isalpha() and value != "transparent") or (value[:1] == "#" and len(value) in (4, 7))
    return css_colour(value) if is_plain else UNKNOWN


def _from_function(found: re.Match[str]) -> Colour:
    first, second, third = float(found[2]), float(found[4]), float(found[6])
    if found[1] == "hsl":
        shares = hls_to_rgb(first / 360, min(third / 100, 1), min(second / 100, 1))
    else:
        whole = 100 if found[3] else 255
        shares = (first / whole, second / whole, third / whole)
    opacity = float(found[8] or 1) / (100 if found[9] else 1)
    return _with_opacity(tuple([round(min(share, 1) * 255) for share in shares]), opacity)


def _with_opacity(colour: Colour, opacity: float) -> Colour:
    return colour if opacity >= 1 else TRANSPARENT if opacity < MIN_OPACITY else UNKNOWN
