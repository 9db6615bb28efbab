"""How an element's text looks, and whether it can be seen."""

import msgspec
from msgspec.structs import replace
from turbohtml import Element

from spamd.mail.budget import Budget
from spamd.mail.html.colours import BLACK, WHITE, Colour, blends
from spamd.mail.html.css import MIN_FONT_PIXELS, NORMAL_PIXELS, OFF_SCREEN_PIXELS, cost_of
from spamd.mail.html.effects import NO_EFFECT, Effect, effect_of
from spamd.mail.html.sheets import Sheet
from spamd.mail.html.tags import Tag, tag_of

_LOOK_COST = 10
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
    rtl: bool = False
    reversed: bool = False
    """Its letters are shown from right to left, whatever their script."""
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
    def __init__(self, sheet: Sheet, budget: Budget) -> None:
        self._sheet, self._budget = sheet, budget
        self._has_rules = sheet.has_rules
        self._effects: dict[Tag, tuple[Effect, str]] = {}
        self._entered: dict[tuple[Tag, Look], tuple[Look, str, bool]] = {}
        self._root = self._body = Look()

    def enter(self, element: Element, parent: Look) -> tuple[Look, str, bool]:
        """An element's look, what it puts between the words before and after it, and if it hides its text."""
        if not (known := self._entered.get(key := (tag := tag_of(element, self._has_rules), parent))):
            self._budget.spend(_LOOK_COST)
            look, gap = self._look_of(tag, parent)
            known = self._entered[key] = look, gap, look.is_hidden()
            if tag.name == "html":
                self._root = look
            elif tag.name == "body":
                self._body = look
        return known

    def _look_of(self, tag: Tag, parent: Look) -> tuple[Look, str]:
        ruled, steps = self._sheet.match(tag, parent.steps)
        effect, gap = ruled or self._own_effect(tag)
        if tag.name == "table" and self._sheet.has_quirks:  # There a table starts afresh.
            parent = replace(parent, colour=self._body.colour, size=NORMAL_PIXELS, is_scaled=True)
        if effect is NO_EFFECT and steps == parent.steps and not parent.reversed:
            return parent, "" if parent.removed else gap
        size, is_scaled = self._size(effect.size, parent) if effect.size else (parent.size, parent.is_scaled)
        rtl = parent.rtl if effect.rtl is None else effect.rtl
        goes_on_reversed = parent.reversed and not effect.bidi and (not gap or tag.name in ("br", "img"))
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
            rtl,
            rtl if effect.bidi == "override" else goes_on_reversed,
            steps,
        )
        return look, "" if look.removed else gap

    def _own_effect(self, tag: Tag) -> tuple[Effect, str]:
        if not (effect := self._effects.get(tag)):
            self._budget.spend(cost_of(tag.style))
            effect = self._effects[tag] = effect_of(tag)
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
        return number * self._root.size if unit == "rem" else number, False
