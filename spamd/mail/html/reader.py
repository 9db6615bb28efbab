"""HTML as its reader sees it. turbohtml builds the tree as a browser does. When in doubt, text is visible."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import msgspec
import turbohtml
from msgspec.structs import replace
from turbohtml import Comment, Document, Element, Node, Text

from spamd.mail.bidi import END, REVERSE
from spamd.mail.budget import Budget, OverBudget
from spamd.mail.html.colours import UNKNOWN
from spamd.mail.html.css import MIN_FONT_PIXELS
from spamd.mail.html.looks import Cascade, Look
from spamd.mail.html.sheets import Sheet
from spamd.mail.html.tags import BREAKS

MAX_LINKS = 500
MAX_LINK = 2048
MAX_ANCHORS = 50
MAX_ANCHOR_TEXT = 200
MAX_MARKUP = 500

_PAGE_COST = 40
_MAX_MARKUP_TOKENS = 400
_NOT_SHOWN = frozenset({"script", "style", "title", "noembed", "noframes", "iframe", "xml"})
_LINK_ATTRIBUTES = ("href", "src", "action", "background")
_LINKING = ",".join(f"[{name}]" for name in _LINK_ATTRIBUTES)
_EVERY_SCREEN = ("", "all", "screen")
_OUTLOOK_ONLY = re.compile(r"\[if [^\]!]{0,40}mso[^\]]{0,40}\]>", re.I)
_SOME_TEXT = re.compile(r">\s*+[^<]")
_MODERN_DOCTYPE = re.compile(r"\s*<!doctype\s+html\s*(?:>|[^>]{0,120}(?:xhtml|\.dtd|strict))", re.I)
_BODY = re.compile(r"<body", re.I)
_FRAMESET = re.compile(r"<frameset", re.I)
_REST_OF_TAG = re.compile(r"[^<>]{0,2000}>")
_PLAIN_LINK = re.compile(r"""=["']?(https?://[^\s"'<>]{1,200})""")
_BREAK = re.compile(rf"<(?=/?+(?=[a-z])(?:{'|'.join(sorted(BREAKS))})[\s/>])", re.I | re.A)
_NO_TEXT = re.compile(
    r"<(style|script|xml)\b(?:[^<]++|<(?!/\1))*+|<!--(?:[^-]++|-(?!->))*+(?:-->)?|(?:<[A-Za-z/!][^<>]*+>)++",
    re.I,
)


class Page(msgspec.Struct, frozen=True):
    text: str
    hidden: str
    markup: str
    links: tuple[str, ...]
    anchors: tuple[tuple[str, str], ...]


@dataclass(slots=True)
class _Found:
    seen: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    anchors: list[tuple[str, str]] = field(default_factory=list)


def render(pieces: Sequence[str], budget: Budget) -> Page:
    """Takes a whole page, or its start and its end. Only style sheets carry over from one to the next."""
    sheet, found = Sheet(budget, has_quirks=not _MODERN_DOCTYPE.match(pieces[0])), list[_Found]()
    for number, piece in enumerate(pieces):
        # The end of a long page begins anywhere, most likely within a table.
        html = "<table><td>" + _without_cut_tag(piece) if number else _as_mail_programs_take_it(piece)
        try:
            found.append(_read_styled(html, number, len(pieces), sheet, budget))
        except OverBudget:
            links = [link[1] for link in islice(_PLAIN_LINK.finditer(html), MAX_ANCHORS)]
            found.append(_Found([_all_text(html, budget)], links=links))
    return Page(
        _tidy("\n".join(["".join(each.seen) for each in found]).replace(END + REVERSE, "")),
        _tidy(" ".join([text for each in found for text in each.hidden])),
        _first_tags(pieces[0]) if budget.allows(_PAGE_COST) else "",
        tuple([link for each in found for link in each.links][:MAX_LINKS]),
        tuple([anchor for each in found for anchor in each.anchors][:MAX_ANCHORS]),
    )


def _as_mail_programs_take_it(html: str) -> str:
    """A browser shows no text after a frameset or an unclosed title or style sheet. Some mail programs do."""
    return _FRAMESET.sub("<div", _BODY.sub("</title></style><body", html, count=1))


def _without_cut_tag(html: str) -> str:
    return html[rest.end() :] if (rest := _REST_OF_TAG.match(html)) else html


def _read_styled(html: str, number: int, pieces: int, sheet: Sheet, budget: Budget) -> _Found:
    budget.spend(_PAGE_COST + html.count("<") + html.count("&") // 4)
    document = turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)
    # The parser may open an unclosed element several times over, so the page's tags have not paid for all.
    budget.spend(len(list(document.iter_elements())))
    if styles := list(document.iter_elements("style")):
        classes = _classes_in(document) if pieces == 1 else None
        for style in styles:
            sheet.add(style.text, (style.attr("media") or "").lower() in _EVERY_SCREEN, classes)
    cascade, found = Cascade(sheet, budget), _Found()
    page = replace(Look(), colour=UNKNOWN, background=UNKNOWN) if number else Look()
    _read_text(document, page, cascade, budget, found)
    found.links = [link for each in document.select(_LINKING)[:MAX_LINKS] if (link := _link_of(each))]
    return found


def _classes_in(document: Document) -> set[str]:
    return set(" ".join([each.attr("class") or "" for each in document.select("[class]")]).lower().split())


def _read_text(document: Document, look: Look, cascade: Cascade, budget: Budget, found: _Found) -> None:
    """Go through the tree in reading order, and sort its text into seen and hidden.

    Most elements of a page only lay it out. So at the start of a line, where one more break would change
    nothing, an element's look is worked out only once it proves to hold some text.
    """
    seen, children, hides, is_new_line = found.seen, iter(document), False, True
    # The elements that are open, outermost first, each with where its parent goes on.
    path: list[tuple[Element, Iterator[Node]]] = []
    # For as many of those as have been looked at: the look around it, its gap, and where its text starts.
    looked_at: list[tuple[Look, bool, str, int]] = []
    while True:
        node = next(children, None)
        if type(node) is Element:
            if node.tag in _NOT_SHOWN:
                continue
            path.append((node, children))
            children, text = iter(node[0] if node.tag == "template" and len(node) else node), ""
            if is_new_line:
                continue
        elif type(node) is Text:
            if (text := node.data).isspace() and is_new_line:
                continue
        elif node is None:
            if not path:
                return
            element, children = path.pop()
            if len(looked_at) > len(path):
                look, hides, gap, start = looked_at.pop()
                if element.tag == "a" and len(found.anchors) < MAX_ANCHORS:
                    _note_anchor(element, seen[start : start + MAX_ANCHOR_TEXT], found)
                elif look.indented and element.tag == "br":  # Only the first line is indented.
                    look = replace(look, indented=False)
                    hides = look.is_hidden()
                if gap and not is_new_line:
                    seen.append(gap)
                    is_new_line = True
            continue
        else:
            if type(node) is Comment and (text := _for_outlook(node.data, budget)):
                seen.append(f"\n{text}\n")
                is_new_line = True
            continue
        for element, _ in path[len(looked_at) :]:
            inner, gap, inner_hides = cascade.enter(element, look)
            if gap and not is_new_line:
                seen.append(gap)
                is_new_line = True
            looked_at.append((look, hides, gap, len(seen)))
            look, hides = inner, inner_hides
        if text and hides:
            _set_apart(text, look, found)
        elif text:
            seen.append(REVERSE + text.replace("\n", " ") + END if look.reversed else text)
            is_new_line = False


def _for_outlook(comment: str, budget: Budget) -> str:
    """Outlook shows what some comments hold."""
    if not ((condition := _OUTLOOK_ONLY.match(comment)) and _SOME_TEXT.search(comment)):
        return ""
    budget.spend(_PAGE_COST // 4)
    return _all_text(comment[condition.end() :], budget).strip()


def _set_apart(text: str, look: Look, found: _Found) -> None:
    """Hidden text that still takes room parts the words around it."""
    if not text.isspace():
        found.hidden.append(text)
    if not look.removed and (text.isspace() or (" " in text and look.size >= MIN_FONT_PIXELS)):
        found.seen.append(" ")


def _note_anchor(anchor: Element, texts: list[str], found: _Found) -> None:
    if (text := "".join(texts).strip()) and (link := _link_of(anchor)):
        found.anchors.append((link, " ".join(text[:MAX_ANCHOR_TEXT].split())))


def _link_of(element: Element) -> str:
    """Browsers drop tabs and line ends from a URL."""
    link = next(filter(None, map(element.attr, _LINK_ATTRIBUTES)), "")
    return link.strip()[:MAX_LINK].replace("\n", "").replace("\t", "").replace("\r", "")


def _all_text(html: str, budget: Budget) -> str:
    """Without building a tree or following any style, for a page that is past the budget."""
    budget.charge(html.count("<") // 2)
    return turbohtml.unescape(_NO_TEXT.sub("", _BREAK.sub("\n<", html)))


def _first_tags(html: str) -> str:
    """As they were written, which tells much about the program that wrote them."""
    tags, size = [], 0
    for token in islice(turbohtml.tokenize(html, capture_source=True), _MAX_MARKUP_TOKENS):
        if token.tag and token.tag not in _NOT_SHOWN:
            tags.append(token.source or "")
            if (size := size + len(tags[-1])) > MAX_MARKUP:
                break
    return "\n".join(tags)[:MAX_MARKUP]


def _tidy(text: str) -> str:
    return text.replace("\xa0", " ").strip()
