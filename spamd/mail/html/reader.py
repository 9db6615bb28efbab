"""HTML as its reader sees it. turbohtml builds the tree as a browser does. When in doubt, text is visible."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import msgspec
import turbohtml
from turbohtml import Document, Element

from spamd.mail.bidi import END, REVERSE
from spamd.mail.budget import Budget, OverBudget
from spamd.mail.html.colours import UNKNOWN
from spamd.mail.html.looks import Look, State
from spamd.mail.html.sheets import Sheet
from spamd.mail.html.tags import BREAKS, NOT_SHOWN
from spamd.mail.html.walk import walk

MAX_LINKS = 500
MAX_LINK = 2048
MAX_ANCHORS = 50
MAX_ANCHOR_TEXT = 200
MAX_MARKUP = 500

_PAGE_COST = 40
_MAX_MARKUP_TOKENS = 400
_LINKING = "[href],[src],[action],[background]"
_AT_START, _AFTER_A_CUT = State(Look()), State(Look(colour=UNKNOWN, background=UNKNOWN))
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
    state = _AFTER_A_CUT if number else _AT_START
    seen, hidden, anchors = walk(document, state, sheet, budget, partial(_for_outlook, budget))
    links = list(filter(None, map(_link_of, document.select(_LINKING)[:MAX_LINKS])))
    return _Found(seen, hidden, links, _with_texts(anchors, seen))


def _classes_in(document: Document) -> set[str]:
    return set(" ".join([each.attr("class") or "" for each in document.select("[class]")]).lower().split())


def _for_outlook(budget: Budget, comment: str) -> str:
    """Outlook shows what some comments hold."""
    if not ((condition := _OUTLOOK_ONLY.match(comment)) and _SOME_TEXT.search(comment)):
        return ""
    budget.spend(_PAGE_COST // 4)
    return _all_text(comment[condition.end() :], budget).strip()


def _with_texts(anchors: list[tuple[Element, int, int]], seen: list[str]) -> list[tuple[str, str]]:
    """The target and the text of the first anchors that have both."""
    found = []
    for anchor, start, end in anchors:
        text = "".join(seen[start : min(end, start + MAX_ANCHOR_TEXT)]).strip()
        if text and (link := _link_of(anchor)):
            found.append((link, " ".join(text[:MAX_ANCHOR_TEXT].split())))
            if len(found) == MAX_ANCHORS:
                break
    return found


def _link_of(element: Element) -> str:
    """Browsers drop tabs and line ends from a URL."""
    get = element.attr
    link = get("href") or get("src") or get("action") or get("background") or ""
    return link.strip()[:MAX_LINK].replace("\n", "").replace("\t", "").replace("\r", "")


def _all_text(html: str, budget: Budget) -> str:
    """Without building a tree or following any style, for a page that is past the budget."""
    budget.charge(html.count("<") // 2)
    return turbohtml.unescape(_NO_TEXT.sub("", _BREAK.sub("\n<", html)))


def _first_tags(html: str) -> str:
    """As they were written, which tells much about the program that wrote them."""
    tags, size = [], 0
    for token in islice(turbohtml.tokenize(html, capture_source=True), _MAX_MARKUP_TOKENS):
        if token.tag and token.tag not in NOT_SHOWN:
            tags.append(token.source or "")
            if (size := size + len(tags[-1])) > MAX_MARKUP:
                break
    return "\n".join(tags)[:MAX_MARKUP]


def _tidy(text: str) -> str:
    return text.replace("\xa0", " ").strip()
