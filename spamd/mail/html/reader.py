"""HTML as its reader sees it. When in doubt, text is visible.

An HTML5 tree builder can take quadratic time, since it reopens every unclosed <b> in every paragraph.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise

import msgspec
from msgspec.structs import replace

from spamd.mail.budget import Budget, OverBudget
from spamd.mail.html import markup
from spamd.mail.html.colours import UNKNOWN
from spamd.mail.html.css import cost_of
from spamd.mail.html.elements import OpenElements
from spamd.mail.html.looks import Cascade, may_matter
from spamd.mail.html.references import without_entities
from spamd.mail.html.sheets import Sheet
from spamd.mail.html.tags import NOTHING, Tag, attributes_of, tag_of

MAX_LINKS = 500
MAX_ANCHORS = 50
MAX_ANCHOR_TEXT = 200

_PAGE_COST = 40
_MAX_MERGED = 5
_TAG_COST = 6
_SPARSE_CHARACTERS = 16
_MAX_MARKUP_TAGS = 200
_MAX_PLAIN_LINKS = 50
_OUTLOOK_ONLY = re.compile(r"<!--\[if [^\]!]{0,40}mso[^\]]{0,40}\]>", re.I)
_SOME_TEXT = re.compile(r">\s*+[^<]")
_MODERN_DOCTYPE = re.compile(r"\s*<!doctype\s+html\s*(?:>|[^>]{0,120}(?:xhtml|\.dtd|strict))", re.I)
_EVERY_SCREEN = ("", "all", "screen")
_REST_OF_TAG = re.compile(r"[^<>]{0,2000}>")
_PLAIN_LINK = re.compile(r"""=["']?(https?://[^\s"'<>]{1,200})""")


class Page(msgspec.Struct, frozen=True):
    text: str
    hidden: str
    markup: str
    links: tuple[str, ...]
    anchors: tuple[tuple[str, str], ...]


@dataclass(slots=True)
class _Found:
    """The texts still have their entities."""

    seen: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    markup: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    anchors: list[tuple[str, str]] = field(default_factory=list)


def render(pieces: Sequence[str], budget: Budget) -> Page:
    """Takes a whole page, or its start and its end. Only style sheets carry over from one to the next."""
    found, sheet = _Found(), Sheet(budget, has_quirks=not _MODERN_DOCTYPE.match(pieces[0]))
    for number, piece in enumerate(pieces):
        if number and (rest := _REST_OF_TAG.match(piece)):
            piece = piece[rest.end() :]
        try:
            _read_styled(piece, number > 0, sheet, budget, found)
        except OverBudget:
            _read_plain(piece, budget, found)
    text = without_entities("\n".join(found.seen), budget).strip()
    hidden = without_entities(" ".join(found.hidden), budget).strip()
    anchors = [(link, without_entities(shown, budget).strip()) for link, shown in found.anchors[:MAX_ANCHORS]]
    return Page(text, hidden, "\n".join(found.markup), tuple(found.links[:MAX_LINKS]), tuple(anchors))


def _read_plain(html: str, budget: Budget, found: _Found) -> None:
    """Past the budget no style is followed, so all text counts as visible."""
    tags = html.count("<")
    budget.charge(tags // 2)
    is_dense = tags > 20 + len(html) // _SPARSE_CHARACTERS
    found.seen.append(markup.rough_text_of(html) if is_dense else markup.text_of(html))
    found.links += [link[1] for link in islice(_PLAIN_LINK.finditer(html), _MAX_PLAIN_LINKS)]


def _read_styled(html: str, is_cut: bool, sheet: Sheet, budget: Budget, found: _Found) -> None:
    budget.spend(_PAGE_COST + html.count("<"))
    pieces = markup.split(html)
    written, texts = pieces[1::2], pieces[2::2]
    known = dict.fromkeys(written, NOTHING)
    contents = _parse(known, sheet, budget)
    tags = list(map(known.__getitem__, written))
    gaps = [tag.gap for tag in tags]
    if may_matter(known.values(), sheet):
        root, body = (_merged(known.values(), name) for name in ("html", "body"))
        cascade = Cascade(sheet, root, body)
        page = replace(cascade.body, colour=UNKNOWN, background=UNKNOWN) if is_cut else cascade.body
        found.hidden += OpenElements(cascade, page, budget).take_hidden(tags, gaps, texts)
    if contents:
        gaps = list(map(contents.get, written, gaps))
    pieces[1::2], pieces[2::2] = gaps, texts
    found.seen.append("".join(pieces))
    found.markup += [each for each, tag in zip(written[:_MAX_MARKUP_TAGS], tags, strict=False) if tag.name]
    if any(tag.link for tag in known.values()):
        found.links += [tag.link for tag in tags if tag.link]
        found.anchors += _anchors(tags, pieces)


def _parse(known: dict[str, Tag], sheet: Sheet, budget: Budget) -> dict[str, str]:
    """Fill in the tag for each piece of markup, and return the text of those pieces that hold some."""
    budget.spend(len(known))
    contents: dict[str, str] = {}
    tags = dict(known)
    for start in filter(None, map(markup.NOT_A_TAG.match, list(known))):
        each, name = start.string, (start[1] or "").lower()
        del tags[each]
        if not name:
            if (condition := _OUTLOOK_ONLY.match(each)) and _SOME_TEXT.search(each):
                budget.spend(_TAG_COST + each.count("<"))
                if text := markup.text_of(each[condition.end() :]).strip():
                    contents[each] = f"\n{text}\n"
            continue
        budget.spend(_TAG_COST + start.end() // 4)
        content = each[start.end() : end if (end := each.rfind("</")) >= start.end() else None]
        if name == "style":
            media = attributes_of(start[0], len("<style")).get("media", "")
            sheet.add(content, is_certain=media.lower() in _EVERY_SCREEN)
        elif name in ("textarea", "xmp", "plaintext"):
            contents[each] = f"\n{content}\n"
        elif name == "iframe":
            known[each] = Tag(link=tag_of(start[0]).link)
    joined = "".join(tags)
    budget.spend(_TAG_COST * len(tags) + cost_of(joined) + joined.count(" ") // 3 + joined.count("&"))
    known.update(zip(tags, map(tag_of, tags), strict=True))
    return contents


def _merged(tags: Iterable[Tag], name: str) -> Tag:
    """All <body> tags are one element, wherever they stand, and so are all <html> tags."""
    merged, *others = [tag for tag in tags if tag.name == name and tag.key] or [tag_of(f"<{name}>")]
    for tag in others[:_MAX_MERGED]:
        styles = merged.styles if any(merged.styles) else tag.styles
        classes, id_ = merged.classes or tag.classes, merged.id or tag.id
        merged = replace(
            merged,
            key=merged.key + tag.key,
            classes=classes,
            id=id_,
            hints=tag.hints | merged.hints,
            styles=styles,
        )
    return merged


def _anchors(tags: list[Tag], pieces: list[str]) -> list[tuple[str, str]]:
    """A link's text runs to the next <a> or </a>."""
    edges = [position for position, tag in enumerate(tags) if tag.name == "a"][: 8 * MAX_ANCHORS]
    anchors = []
    for start, end in pairwise([*edges, len(tags)]):
        if (link := tags[start].link) and (text := "".join(pieces[2 * start + 2 : 2 * end + 1]).strip()):
            anchors.append((link, " ".join(text[:MAX_ANCHOR_TEXT].split())))
            if len(anchors) == MAX_ANCHORS:
                break
    return anchors
