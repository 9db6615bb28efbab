"""How an element's text looks, and whether it can be seen."""

from collections.abc import Iterable
from itertools import chain

import msgspec
from msgspec.structs import replace

from spamd.mail.html.colours import BLACK, WHITE, Colour, blends
from spamd.mail.html.css import MIN_FONT_PIXELS, NORMAL_PIXELS, OFF_SCREEN_PIXELS, hides
from spamd.mail.html.effects import NO_EFFECT, Effect, effect_of
from spamd.mail.html.sheets import Sheet
from spamd.mail.html.tags import Tag

_MAX_COLOUR_PAIRS = 400
_SMALLEST_SCALED_PIXELS = 6
"""Browsers do not let a share of the reader's own font size fall below this."""


class Look(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    colour: Colour = BLACK
    background: Colour = WHITE
    size: float = NORMAL_PIXELS
    is_scaled: bool = True
    """The size follows from the reader's own."""
    shift: float = 0
    """Pixels to the right and down, added up."""
    removed: bool = False
    """It takes no room, and nothing in it can be shown."""
    erased: bool = False
    """It takes room, but nothing in it can be shown."""
    invisible: bool = False
    indented: bool = False
    outlined: bool = False
    steps: frozenset[int] = frozenset()
    """The starts of selectors that it and its ancestors have matched."""

    def is_hidden(self) -> bool:
        return (
            self.removed
            or self.erased
            or self.invisible
            or self.indented
            or self.size < MIN_FONT_PIXELS
            or self.shift < OFF_SCREEN_PIXELS
            or (not self.outlined and blends(self.colour, self.background))
        )


class Cascade:
    def __init__(self, sheet: Sheet, html: Tag, body: Tag) -> None:
        self._sheet, self.has_rules = sheet, bool(sheet.styles)
        self._effects: dict[str, tuple[Effect, str]] = {}
        self._root_size = NORMAL_PIXELS
        root, _ = self.look_of(html, Look())
        self._root_size = root.size
        self.body, _ = self.look_of(body, root)

    def look_of(self, tag: Tag, parent: Look) -> tuple[Look, str]:
        """Its look, and what it puts between the words before and after it."""
        ruled, steps = self._sheet.match(tag, parent.steps) if self.has_rules else (None, parent.steps)
        effect, gap = ruled or self._own_effect(tag)
        if tag.name == "table" and self._sheet.has_quirks:  # There a table starts afresh.
            parent = replace(parent, colour=self.body.colour, size=NORMAL_PIXELS, is_scaled=True)
        if effect is NO_EFFECT and steps == parent.steps:
            return parent, "" if parent.removed else gap
        size, is_scaled = self._size(effect.size, parent) if effect.size else (parent.size, parent.is_scaled)
        look = Look(
            effect.colour or parent.colour,
            effect.background or parent.background,
            size,
            is_scaled,
            parent.shift + effect.shift,
            parent.removed or effect.removed,
            parent.erased or effect.erased,
            parent.invisible if effect.invisible is None else effect.invisible,
            parent.indented if effect.indented is None else effect.indented,
            parent.outlined or effect.outlined,
            steps,
        )
        return look, "" if look.removed else gap

    def _own_effect(self, tag: Tag) -> tuple[Effect, str]:
        if not (effect := self._effects.get(tag.key)):
            effect = self._effects[tag.key] = effect_of(tag)
        return effect

    def _size(self, size: tuple[float, str], parent: Look) -> tuple[float, bool]:
        number, unit = size
        if unit == "em":
            pixels = number * parent.size
            return max(
                pixels, _SMALLEST_SCALED_PIXELS
            ) if pixels and parent.is_scaled else pixels, parent.is_scaled
        if unit == "medium":
            return NORMAL_PIXELS, True
        return number * self._root_size if unit == "rem" else number, False


def may_matter(tags: Iterable[Tag], sheet: Sheet) -> bool:
    """Whether any style may hide text or move a line break. On plain pages none does."""
    colours, backgrounds = {BLACK}, {WHITE}
    alike = {tag.key: tag for tag in tags if tag.key != tag.name and tag.name != "img"}.values()
    styles = (style for tag in alike for style in (tag.hints, *tag.styles) if style)
    for style in chain(styles, sheet.styles):
        for name, value in style.items():
            if name == "colour":
                colours.add(value or BLACK)
            elif name == "background":
                backgrounds.add(value)
            elif name == "display" or (value and hides(name, value)):
                return True
    return len(colours) * len(backgrounds) > _MAX_COLOUR_PAIRS or any(
        blends(colour, background) for colour in colours for background in backgrounds
    )
