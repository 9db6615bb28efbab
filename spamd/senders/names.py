"""Finds a protected name or an own domain, however it is spelled to look the same (Unicode TS 39)."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from spamd.mail.domains import LONGEST_DOMAIN, unicode_domain

_WORD = re.compile(r"[^\W_]+")
_LATIN_VARIANT = re.compile(
    r"LATIN (?:SMALL |CAPITAL )?LETTER (?:SMALL CAPITAL |DOTLESS |SCRIPT |OPEN )?([A-Z])(?: WITH .*)?"
)
_GAPS = re.compile(r"[\s\u115f\u1160\u3164\uffa0™℠]")
"""White space, letters that show as blanks, and signs that would become letters of the word before them."""
_RIGHT_TO_LEFT_OVERRIDE = re.compile("\u202e([^\u202c]*)")
# Letter case must not matter, so i joins l, which its capital looks like.
_ASCII_TWINS = str.maketrans("i1|0", "lllo")
# Unicode's table links these to no Latin letter, though readers take them for one.
_MORE_TWINS = dict(zip("ĸкκεєпτχωцш", "kkkeentxwuw", strict=True))
_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_SEPARATOR = re.compile(r"[,/|\n]| [-–—] ")
_TWO_NAMES = re.compile(r"^(\S+ \S+) (?:and|&) (\S+ \S+)$")
_TITLE = re.compile(
    r"(?:dr|prof|professor|mr|mrs|ms|mx|miss|sir|dame|rev|herr|frau|mme|ing|dipl\.?-ing|med|mag|jr|sr|esq"
    r"|ph\.?d|m\.?d|mba|cpa|c[efiot]o|president|director|manager|founder|owner|[a-z])\.?",
    re.I,
)
"""What an impostor may well leave out, initials included."""
_DOT = re.compile("[.。․﹒]")
_DOMAIN = re.compile(r"(?<![\w-])[\w-]++(?:\.[\w-]++)++")
_MOST_LABELS = 10


class ProtectedNames:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = [
            (name, words) for text in names for name in _names_in(text) for words in _readings(name) if words
        ]
        # Every way to write a name holds its longest word, so one search clears most display names.
        self._hint = re.compile("|".join({max(words, key=len) for _, words in self._names}))
        if self._names:
            _confusables()  # Loading takes too long to do while a message waits.

    def __bool__(self) -> bool:
        return bool(self._names)

    def find(self, display: str) -> str:
        """The first name whose words are all there, in any order, or with the spaces moved. Else nothing."""
        for shown in _readings(_as_shown(display)):
            if not self._hint.search(joined := "".join(shown)):
                continue
            present = set(shown)
            for name, words in self._names:
                if present.issuperset(words) or (
                    (whole := "".join(words)) in joined and _spells(shown, whole)
                ):
                    return name
        return ""


class OwnDomains:
    def __init__(self, domains: Iterable[str]) -> None:
        self._by_look = {look: domain for domain in domains for look in _looks(domain)}
        if self._by_look:
            _confusables()

    def resembled_by(self, domain: str) -> str:
        """The own domain that this one looks like, or that one of its parents does. Else nothing."""
        for look in _looks(domain):
            for length in range(2, min(len(look), _MOST_LABELS) + 1):
                if own := self._by_look.get(look[-length:]):
                    return own
        return ""

    def find(self, display: str) -> str:
        """The first that a display name shows, alone or in an address. Else nothing."""
        if not self._by_look or (display.isascii() and "." not in display):
            return ""
        text = _DOT.sub(".", unicodedata.normalize("NFKC", _as_shown(display)))
        return next(filter(None, map(self.resembled_by, _DOMAIN.findall(text))), "")


def _names_in(text: str) -> list[str]:
    """The bare names in a setting such as "Dr. Jane Doe (CEO), Mark Lee". "Doe, Jane" is one name."""
    pieces = _SEPARATOR.split(_REMARK.sub(" ", text))
    bare = [[word for word in piece.split() if not _TITLE.fullmatch(word)] for piece in pieces]
    if sum(map(len, bare)) < 2:  # A single word, as in "Dr. Doe", would match too many people.
        return [text]
    names = [" ".join(words) for words in bare if words]
    if any(len(words) == 1 for words in bare):
        return [" ".join(names)]
    return [each for name in names for each in _TWO_NAMES.split(name) if each]


def _as_shown(display: str) -> str:
    if display.isascii():
        return display
    display = _RIGHT_TO_LEFT_OVERRIDE.sub(lambda found: found[1][::-1], display)
    return "".join(filter(str.isprintable, _GAPS.sub(" ", display)))


def _looks(domain: str) -> list[tuple[str, ...]]:
    """Its labels, in letters that are the same for all domains that look alike."""
    shown = unicode_domain(domain[-LONGEST_DOMAIN:]) if "xn--" in domain else domain
    return [tuple(_folded(each).split(".")) for each in _plain_forms(shown)]


def _spells(words: list[str], whole: str) -> bool:
    """Whether some neighbouring words make up the whole."""
    return bool(re.search(rf"(?<!\S){' ?'.join(whole)}(?!\S)", " ".join(words)))


def _readings(text: str) -> list[list[str]]:
    return [_WORD.findall(_folded(each)) for each in _plain_forms(text)]


def _plain_forms(text: str) -> list[str]:
    """A Greek capital can look like one Latin letter and its small form like another, so there may be two."""
    if text.isascii():
        return [text]
    text = unicodedata.normalize("NFKD", text)
    return ["".join(map(_plain, each)) for each in (text, text.casefold())]


def _folded(text: str) -> str:
    return text.lower().translate(_ASCII_TWINS).replace("m", "rn").replace("w", "vv")


@lru_cache(maxsize=4096)
def _plain(char: str) -> str:
    """The Latin letters that a character looks like, or itself. Accents and invisible characters vanish."""
    if char.isascii():
        return char
    twin = _MORE_TWINS.get(char) or _confusables().get(char, char)
    letters = []
    for each in unicodedata.normalize("NFKD", twin):
        if variant := _LATIN_VARIANT.fullmatch(unicodedata.name(each, "")):
            letters.append(variant[1])
        elif unicodedata.category(each) not in ("Mn", "Me", "Cf"):
            letters.append(each)
    return "".join(letters)


@cache
def _confusables() -> dict[str, str]:
    from confusable_homoglyphs.utils import load

    twins = {}
    for char, alike in load("confusables.json").items():
        # The table lists each pair both ways, and the lowest code point is the most familiar letter.
        lowest = min(each["c"].strip("\u200e") for each in alike)
        if len(char := char.strip("\u200e")) == 1 and lowest < char:
            twins[char] = lowest
    return twins
