"""What an element's name and attributes mean for a reader: a line break, a change in how text looks."""

import msgspec

from spamd.mail.html.colours import UNKNOWN, attribute_colour
from spamd.mail.html.css import NORMAL_SIZE, Style

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
ROW_GROUPS = frozenset({"tbody", "thead", "tfoot"})
CELLS = frozenset({"td", "th", "caption"})
TABLE_PARTS = ROW_GROUPS | CELLS | {"tr"}
BLOCKS = HEADINGS | (
    {"address", "article", "aside", "blockquote", "center", "dd", "details", "dir", "div", "dl", "dt"}
    | {"fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "li", "listing"}
    | {"main", "menu", "nav", "ol", "p", "pre", "section", "summary", "table", "ul", "dialog", "search"}
)
BREAKS = BLOCKS | CELLS | {"body", "br", "button", "img", "input", "legend", "option", "select", "tr"}
BREAKS |= {"textarea", "xmp", "plaintext"}
NOT_SHOWN = frozenset({"script", "style", "title", "noembed", "noframes", "iframe", "xml"})

_PAINTED = ("bgcolor", "background")
OLD_ATTRIBUTES = {
    **dict.fromkeys(TABLE_PARTS | {"table", "marquee"}, _PAINTED),
    "body": (*_PAINTED, "text"),
    "font": ("color", "size"),
}
"""Those from before CSS, which count only on these elements."""


class Tag(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """All that decides an element's look, but for what it inherits."""

    name: str
    classes: str
    id: str
    style: str
    direction: str
    is_hidden: bool
    is_link: bool
    old_attributes: tuple[str | None, ...]
    """The values of its OLD_ATTRIBUTES, or nothing if it has none."""

    def size(self) -> int:
        """In characters."""
        size = len(self.name) + len(self.classes) + len(self.id) + len(self.style) + len(self.direction)
        return size + sum(map(len, filter(None, self.old_attributes))) if self.old_attributes else size

    @property
    def hints(self) -> Style:
        """What its attributes say, which any style rule overrides."""
        hints: Style = {}
        if self.is_hidden:
            hints["display"] = "none"
        if self.is_link:
            hints["colour"] = UNKNOWN  # The reader's program or the body chooses it.
        if (direction := self.direction.lower()) in ("rtl", "ltr"):
            hints["rtl"], hints["bidi"] = direction == "rtl", "override" if self.name == "bdo" else "fresh"
        if not self.old_attributes:
            return hints
        old = dict(zip(OLD_ATTRIBUTES[self.name], self.old_attributes, strict=True))
        if colour := old.get("color") or old.get("text"):
            hints["colour"] = attribute_colour(colour)
        if old.get("size"):
            hints["size"] = NORMAL_SIZE  # Even size 1 can be read.
        if background := old.get("bgcolor"):
            hints["background"] = attribute_colour(background)
        if old.get("background"):
            hints["image"] = True
        return hints
