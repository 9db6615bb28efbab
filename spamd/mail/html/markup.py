"""Splits HTML into markup and text, with regular expressions that never backtrack far."""

import re

from spamd.kernels import kernel
from spamd.mail.html.tags import BREAKS

_ENDS_NAME = r"(?![^\s/>])"
_WHOLE_ELEMENTS = "|".join(
    [
        # A style sheet or title that is never closed ends at the body, as some mail programs have it.
        *(
            rf"{name}{_ENDS_NAME}(?:[^<]++|<(?!/{name}{_ENDS_NAME}{other_end}))*+(?:</{name}[^>]*>?)?"
            for name, other_end in (("script", ""), ("style", "|body"), ("title", "|body"))
        ),
        *(
            rf"{name}{_ENDS_NAME}(?:[^<]++|<(?!/{name}))*+(?:</{name}[^>]*>?)?"
            for name in ("textarea", "xmp", "plaintext")
        ),
        *(
            rf"{name}{_ENDS_NAME}(?:[^<]++|<(?!/?{name}))*+</{name}[^>]*>?"
            for name in ("noembed", "noframes", "iframe", "xml")
        ),
    ]
)
_MARKUP = rf"""<(?:
        /[^>]*+>?
      | (?=[sStTxXpPnNiI][cCtTiIeEmMlLoOfF])(?i:{_WHOLE_ELEMENTS})
      | [A-Za-z][^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+)[^>=]*+)*+>?
      | !--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>)?)
      | [!?][^>]*+>?
    )"""
_ONE_PIECE = re.compile(f"({_MARKUP})", re.X | re.A)
NOT_A_TAG = re.compile(
    r"<!|<(?=[stxpni][ctiemlof])(script|style|title|textarea|xmp|plaintext|noembed|noframes|iframe|xml)"
    rf"{_ENDS_NAME}[^>]*>?",
    re.I | re.A,
)
"""The start of a comment, or of an element whose content is not HTML."""
_ANY_MARKUP = re.compile(rf"(?:{_MARKUP})(?:{_MARKUP})*+", re.X | re.A)
_ANY_TAGS = re.compile(r"<[A-Za-z/!][^<>]*+>(?:<[A-Za-z/!][^<>]*+>)*+")
_FIRST_LETTERS = "".join(sorted({name[0] for name in BREAKS}))
_BREAK = re.compile(rf"<(?=/?+(?=[{_FIRST_LETTERS}])(?:{'|'.join(sorted(BREAKS))})[\s/>])", re.I | re.A)


@kernel
def split(html: str) -> list[str]:
    """Text and markup by turns. An element whose content is not HTML is one piece of markup."""
    return _ONE_PIECE.split(html)


def text_of(html: str) -> str:
    """All the text, hidden or not, with its entities. No step is taken in Python for any tag."""
    return _ANY_MARKUP.sub("", _BREAK.sub("\n<", html))


def rough_text_of(html: str) -> str:
    """Several times quicker where tags are dense. Any tag ends a word, and style sheets count as text."""
    return _ANY_TAGS.sub(" ", html)
