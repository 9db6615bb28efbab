"""HTML as its reader sees it. One pass of a pattern that cannot fail, so never worse than linear."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from html import unescape

from spamd.mail.visibility import Visibility, may_hide

MAX_LINKS = 500
MAX_LINK = 2048

# The groups: an element whose content is not text, that content, a tag, and the tag's name.
_MARKUP = re.compile(
    r"""<(?:
        !--(?:-?>|.*?(?:--!?>|\Z))
      | (script|style|title)(?![^\s/>])[^>]*>?(.*?)(?:</\1[^>]*>?|(?=<body)|\Z)
      | ((/?[a-z][^\s/>]*)[^>=]*(?:=(?:\s*"[^"]*"|\s*'[^']*')?[^>=]*)*)>?
      | [!?/][^>]*>?
    )""",
    re.I | re.S | re.X | re.A,
)
_LINK = re.compile(r"""[\s"'/](?:href|src|action|background)\s*=\s*(?:"([^"]*)|'([^']*)|([^\s>]+))""", re.I)
_LONG_NUMBER = re.compile(r"&#(?=[0-9]{9})0*([0-9]{1,8})[0-9]*")
_BLOCK_NAMES = (
    "address article aside blockquote body br button caption center dd div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr img input li main nav ol option p pre section select table td "
    "textarea th tr ul"
)
_BREAKS = {slash + name: "\n" for name in _BLOCK_NAMES.split() for slash in ("", "/")}


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    hidden: str
    markup: str
    links: tuple[str, ...]


def render(pieces: Iterable[str]) -> Page:
    """Each piece starts afresh, so that a comment cut short in one does not swallow the next."""
    seen: list[str] = []
    hidden: list[str] = []
    all_tags: list[str] = []
    for piece in pieces:
        found = _MARKUP.split(piece)
        texts, tags = found[::5], found[3::5]
        names = [name and name.lower() for name in found[4::5]]
        styles = " ".join(
            content
            for element, content in zip(found[1::5], found[2::5], strict=True)
            if element and element.lower() == "style"
        )
        markup = "<" + ">\n<".join(filter(None, tags)) + ">" if any(tags) else ""
        all_tags.append(markup)
        seen += ("\n", texts[0])
        if not may_hide(markup, styles):
            seen += [_BREAKS.get(name, "") + text for name, text in zip(names, texts[1:], strict=True)]
            continue
        visibility = Visibility(styles)
        for name, tag, text in zip(names, tags, texts[1:], strict=True):
            if name and visibility.meet(name, tag):
                seen.append(_BREAKS.get(name, ""))
            if visibility.visible or (text.isspace() and visibility.takes_room):
                seen.append(text)
            elif text:
                hidden.append(text)
    markup = "\n".join(all_tags).strip()
    targets = ("".join(groups).strip()[:MAX_LINK] for groups in _LINK.findall(markup)[:MAX_LINKS])
    links = tuple(_unescape_link(target) for target in targets if target)
    return Page(_unescape("".join(seen)).strip(), _unescape(" ".join(hidden)).strip(), markup, links)


def _unescape(text: str) -> str:
    if "&" not in text:
        return text
    # int() refuses thousands of digits, and eight are already beyond Unicode.
    return unescape(_LONG_NUMBER.sub(r"&#\1", text.replace("&nbsp;", " ")))


def _unescape_link(target: str) -> str:
    """In an attribute "&copy=1" is no entity, and browsers drop tabs and line ends from a URL."""
    if "&" in target:
        target = re.sub(r"&(?:#\w+;?|\w+;)", lambda entity: _unescape(entity[0]), target)
    return target.replace("\n", "").replace("\t", "").replace("\r", "")
