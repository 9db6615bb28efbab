"""How an element's text looks, and whether it can be seen."""

from functools import lru_cache

import msgspec
from msgspec.structs import replace

from spamd.mail.html.colours import BLACK, WHITE, Colour, blends
from spamd.mail.html.css import MIN_FONT_PIXELS, NORMAL_PIXELS, OFF_SCREEN_PIXELS
from spamd.mail.html.effects import Effect

LOOK_COST = 10
"""What working out a look takes of the budget."""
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

    def in_a_table(self, body_colour: Colour) -> "Look":
        """On a page without a modern doctype, a table starts afresh."""
        return replace(self, colour=body_colour, size=NORMAL_PIXELS, is_scaled=True)

    def leaves_gap(self, hidden: str) -> bool:
        """Hidden text that still takes room parts the words around it."""
        return not self.removed and (hidden.isspace() or (" " in hidden and self.size >= MIN_FONT_PIXELS))


class State(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """All that an element hands down to what is inside it."""

    look: Look
    hides: bool = False
    """What `look.is_hidden()` gives."""
    steps: frozenset[int] = frozenset()
    """The starts of selectors that it and its ancestors have matched."""

    def on_later_lines(self) -> "State":
        """Only the first line is indented."""
        if not self.look.indented:
            return self
        look = replace(self.look, indented=False)
        return State(look, look.is_hidden(), self.steps)


@lru_cache(maxsize=1024)
def changed(parent: Look, effect: Effect, stays_in_line: bool, root_size: float) -> tuple[Look, bool]:
    """The look that an effect makes of the one that is inherited, and whether it hides text."""
    size, is_scaled = (
        _size(effect.size, parent, root_size) if effect.size else (parent.size, parent.is_scaled)
    )
    rtl = parent.rtl if effect.rtl is None else effect.rtl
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
        rtl if effect.bidi == "override" else parent.reversed and not effect.bidi and stays_in_line,
    )
    return look, look.is_hidden()


def _size(size: tuple[float, str], parent: Look, root_size: float) -> tuple[float, bool]:
    number, unit = size
    if unit == "em":
        pixels = number * parent.size
        return max(
            pixels, _SMALLEST_SCALED_PIXELS
        ) if pixels and parent.is_scaled else pixels, parent.is_scaled
    if unit == "medium":
        return NORMAL_PIXELS, True
    return number * root_size if unit == "rem" else number, False
