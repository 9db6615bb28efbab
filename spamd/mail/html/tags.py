"""What one HTML tag means for a reader: a line break, a link, a change in how text looks."""

import re
from sys import intern

import msgspec

from spamd.kernels import kernel
from spamd.mail.budget import Budget
from spamd.mail.html.colours import UNKNOWN, attribute_colour
from spamd.mail.html.css import NORMAL_SIZE, Style, styles_of
from spamd.mail.html.references import without_entities
from spamd.mail.memo import Memo

MAX_LINK = 2048

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
ROW_GROUPS = frozenset({"tbody", "thead", "tfoot"})
CELLS = frozenset({"td", "th", "caption"})
TABLE_PARTS = ROW_GROUPS | CELLS | {"tr"}
BLOCKS = HEADINGS | (
    {"address", "article", "aside", "blockquote", "center", "dd", "details", "dir", "div", "dl", "dt"}
    | {"fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "li", "listing"}
    | {"main", "menu", "nav", "ol", "p", "pre", "section", "summary", "table", "ul", "dialog", "search"}
)
"""Each of these ends an open paragraph."""
BREAKS = BLOCKS | CELLS | {"body", "br", "button", "img", "input", "legend", "option", "select", "tr"}

_NAME = re.compile(r"<(/?)([A-Za-z][^\s/>]*)", re.A)
_ATTRIBUTE = re.compile(r"""([^\s=/>]+)(?:\s*+=\s*(?:"([^"]*)"?|'([^']*)'?|([^\s>]*)))?""", re.A)
_OF_LOOKS = frozenset(
    {"class", "id", "style", "hidden", "href", "color", "size", "bgcolor", "background", "text"}
)
_PAINTED = TABLE_PARTS | {"body", "table", "marquee"}
_NO_STYLES: tuple[Style, Style] = ({}, {})


class Tag(msgspec.Struct, frozen=True, eq=False, gc=False):
    name: str = ""
    """Empty for a comment, a script, a style sheet or the title."""
    closes: bool = False
    gap: str = ""
    link: str = ""
    key: str = ""
    """Start tags with the same key look the same, wherever they link to."""
    classes: str = ""
    id: str = ""
    hints: Style = msgspec.field(default_factory=dict)
    """What its attributes say, which any style rule overrides."""
    styles: tuple[Style, Style] = _NO_STYLES


NOTHING = Tag()


def _parse(markup: str) -> Tag:
    if not (start := _NAME.match(markup)):
        return NOTHING
    name = intern(start[2].lower())
    gap = "\n" if name in BREAKS else ""
    if start[1]:
        return Tag(name, True, gap)
    attributes = attributes_of(markup, start.end())
    get = attributes.get
    link = get("href") or get("src") or get("action") or get("background")
    link = _target(link) if link else ""
    if _OF_LOOKS.isdisjoint(attributes) and name != "template":
        return Tag(name, False, gap, link, name)
    classes, id_, style, hints = get("class", ""), get("id", ""), get("style", ""), _hints(name, attributes)
    key = f"{name}\0{classes}\0{id_}\0{style}\0{hints or ''}"
    styles = styles_of(_decoded(style)) if style else _NO_STYLES
    return Tag(name, False, gap, link, key, classes, id_, hints, styles)


tag_of = Memo(_parse).__getitem__


@kernel
def attributes_of(markup: str, start: int) -> dict[str, str]:
    """Of two with one name, the first counts."""
    found = reversed(_ATTRIBUTE.findall(markup, start))
    return {key.lower(): double or single or bare for key, double, single, bare in found}


def _hints(name: str, attributes: dict[str, str]) -> Style:
    hints: Style = {}
    if "hidden" in attributes or name == "template":
        hints["display"] = "none"
    if name == "a":
        if "href" in attributes:
            hints["colour"] = UNKNOWN  # The reader's program or the body chooses it.
    elif name == "font":
        if colour := attributes.get("color"):
            hints["colour"] = attribute_colour(colour)
        if attributes.get("size"):
            hints["size"] = NORMAL_SIZE  # Even size 1 can be read.
    elif name in _PAINTED:
        if background := attributes.get("bgcolor"):
            hints["background"] = attribute_colour(background)
        if attributes.get("background"):
            hints["image"] = True
        if name == "body" and (colour := attributes.get("text")):
            hints["colour"] = attribute_colour(colour)
    return hints


def _target(link: str) -> str:
    """Browsers drop tabs and line ends from a URL."""
    return _decoded(link.strip()[:MAX_LINK]).replace("\n", "").replace("\t", "").replace("\r", "")


def _decoded(value: str) -> str:
    # A tag is paid for before it is parsed, so that the result can be cached.
    if "&" not in value or value.count("&") == value.count("&amp;"):
        return value.replace("&amp;", "&")
    return without_entities(value, Budget(), in_attribute=True)
