"""Whether HTML text can be seen: the little of CSS that mail uses to keep text out of sight."""

import re
from typing import NamedTuple

MAX_NESTING = 256

_HINTS = ("none", "hidden", "color", "font-size", "font:", "opacity", ":-", ": -")
_RELEVANT = re.compile(r"style|color|hidden|class|background|id\s*=|text\s*=", re.I)
_ATTRIBUTE = re.compile(r"""([^\s=/"']+)(?:\s*=\s*(?:"([^"]*)"?|'([^']*)'?|(\S*)))?""")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.S)
_BRACE = re.compile(r"([{}])")
_LENGTH = re.compile(r"(-?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))([a-z%]*)")
_RGB = re.compile(r"rgba?\( *(\d{1,3})[ ,]+(\d{1,3})[ ,]+(\d{1,3})(?:[ ,/]+([\d.]+))?")
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})\b")
_PIXELS = {"em": 16, "rem": 16, "%": 0.16, "pt": 4 / 3, "in": 96, "cm": 38, "mm": 3.8}
_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
)
_ENDED_BY_A_SIBLING = frozenset({"p", "li", "td", "th", "tr", "dd", "dt", "option"})

Colour = tuple[int, ...]
_TRANSPARENT: Colour = ()
_NAMED: dict[str, Colour] = {"white": (255, 255, 255), "black": (0, 0, 0), "transparent": _TRANSPARENT}
_SAME_TO_THE_EYE = 24


class _Look(NamedTuple):
    """What an element passes on to its children. A colour is None where it is not known."""

    removed: bool = False
    invisible: bool = False
    tiny: bool = False
    colour: Colour | None = _NAMED["black"]
    background: Colour | None = _NAMED["white"]

    def is_visible(self) -> bool:
        if self.removed or self.invisible or self.tiny or self.colour == _TRANSPARENT:
            return False
        if not self.colour or not self.background:
            return True
        return sum(abs(a - b) for a, b in zip(self.colour, self.background, strict=True)) > _SAME_TO_THE_EYE


def may_hide(markup: str, styles: str) -> bool:
    lowered = (markup + styles).lower()
    return any(hint in lowered for hint in _HINTS)


class Visibility:
    """Follows the open elements of one page."""

    def __init__(self, styles: str) -> None:
        self.visible = True
        self.takes_room = True
        self._rules = _simple_rules(styles)
        # A rule too subtle for `_simple_rules` may paint the background, and make white text readable.
        self._root = _Look(background=None) if "background" in styles.lower() else _Look()
        self._names: list[str] = []
        self._states = [(self._root, True)]
        self._known: dict[tuple[str, _Look], tuple[_Look, bool]] = {}

    def meet(self, name: str, tag: str) -> bool:
        """Take in a tag, and say whether its element takes room on the page."""
        names, states = self._names, self._states
        if name[0] == "/":
            look = states[-1][0]
            self._close(name[1:])
        else:
            if names and names[-1] == name and name in _ENDED_BY_A_SIBLING:
                self._close(name)
            state = states[-1]
            if len(tag) > len(name) and _RELEVANT.search(tag):
                state = self._styled(name, tag, state[0])
            look = state[0]
            if name not in _VOID and len(names) < MAX_NESTING:
                names.append(name)
                states.append(state)
        inside, self.visible = states[-1]
        self.takes_room = not inside.removed
        return not look.removed

    def _close(self, name: str) -> None:
        if name in self._names:
            while self._names.pop() != name:
                pass
            del self._states[len(self._names) + 1 :]

    def _styled(self, name: str, tag: str, parent: _Look) -> tuple[_Look, bool]:
        if (tag, parent) not in self._known:
            look = _apply(self._declarations(name, tag), parent)
            self._known[tag, parent] = look, look.is_visible()
        return self._known[tag, parent]

    def _declarations(self, name: str, tag: str) -> dict[str, str]:
        found = _ATTRIBUTE.findall(tag.lower(), len(name))
        attributes = {key: double or single or bare for key, double, single, bare in reversed(found)}
        style = {}
        if "hidden" in attributes:
            style["display"] = "none"
        if colour := attributes.get("color" if name == "font" else "text"):
            style["color"] = colour
        if background := attributes.get("background") or attributes.get("bgcolor"):
            style["background"] = background
        if self._rules:
            for selector in attributes.get("class", "").split():
                style |= self._rules.get("." + selector, {})
            style |= self._rules.get("#" + attributes.get("id", ""), {})
        return style | _parse(attributes["style"]) if "style" in attributes else style


_PROPERTIES = frozenset(
    {"display", "visibility", "opacity", "overflow", "font", "font-size", "color"}
    | {"background", "background-color", "background-image"}
    | {"height", "max-height", "width", "max-width", "left", "top", "text-indent"}
)


def _parse(declarations: str) -> dict[str, str]:
    if "/*" in declarations:
        declarations = _COMMENT.sub("", declarations)
    style = {}
    for declaration in declarations.split(";"):
        name, _, value = declaration.partition(":")
        if (name := name.strip()) in _PROPERTIES:
            style[name] = value[:100].partition("!")[0].strip()
    return style


def _simple_rules(styles: str) -> dict[str, dict[str, str]]:
    """Rules for one class or id. Those inside @media hold only for some screens, and are left out."""
    rules: dict[str, dict[str, str]] = {}
    pieces = _BRACE.split(_COMMENT.sub("", styles.lower()))
    depth, selectors = 0, ""
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            depth, selectors = depth + 1, "" if depth else text
            continue
        if selectors and (style := _parse(text)):
            for selector in selectors.split(","):
                rules.setdefault(selector.strip().lstrip("abcdefghijklmnopqrstuvwxyz"), {}).update(style)
        depth, selectors = max(depth - 1, 0), ""
    return rules


def _apply(style: dict[str, str], parent: _Look) -> _Look:
    if not style:
        return parent
    removed, invisible, tiny, colour, background = parent
    removed = removed or _is_removed(style)
    if "visibility" in style:
        invisible = style["visibility"] in ("hidden", "collapse")
    if size := style.get("font-size") or style.get("font", "").startswith("0") * "0":
        tiny = _below(size, 2.5)
    if "color" in style and style["color"] != "inherit":
        colour = _colour(style["color"])
    paint = style.get("background-image") or style.get("background-color") or style.get("background")
    if paint and paint != "none" and (painted := _colour(paint)) != _TRANSPARENT:
        background = painted
    return _Look(removed, invisible, tiny, colour, background)


def _is_removed(style: dict[str, str]) -> bool:
    if style.get("display") == "none" or _below(style.get("opacity"), 0.05):
        return True
    if style.get("overflow") == "hidden" and any(
        _below(style.get(side), 1.5) for side in ("height", "max-height", "width", "max-width")
    ):
        return True
    return any(_below(style[offset], -900) for offset in ("left", "top", "text-indent") if offset in style)


def _below(length: str | None, pixels: float) -> bool:
    found = _LENGTH.match(length) if length else None
    return found is not None and float(found[1]) * _PIXELS.get(found[2], 1) < pixels


def _colour(value: str) -> Colour | None:
    if found := _HEX.match(value):
        digits = found[1] if len(found[1]) == 6 else "".join(digit * 2 for digit in found[1])
        return tuple(bytes.fromhex(digits))
    if found := _RGB.match(value):
        return _TRANSPARENT if _below(found[4], 0.05) else tuple(map(int, found.groups()[:3]))
    return _NAMED.get(value)
