"""What counts as a word.

`fold` undoes the ways of writing one word that look alike to a reader, and leaves a text whose words
are its runs of ASCII letters, digits and anything outside ASCII. Scripts without spaces come out a
character (or a Thai cluster) to a word, so that pairs of words are their bigrams.
"""

import re
import unicodedata
from itertools import pairwise

from spamd.model.features.lookalikes import may_be_masked, unmask

SPLITTER_VERSION = 2
"""Rises whenever `split_words` would give other words. The text models of `spamd bayes` record it."""

WORD = re.compile(r"[0-9A-Za-z$\x80-\U0010ffff]+")

# Korean has spaces, but its words take so many endings that syllables make better features.
_IDEOGRAPHS = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Burmese and Khmer: a consonant with the vowels and marks that surround it, and a bare
# consonant after them. That is roughly a syllable.
_CLUSTERED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
_VOWEL_BEFORE = "\u0e40-\u0e44\u0ec0-\u0ec4"
_SIGN_AFTER = "\u0e30-\u0e3a\u0e45\u0e47-\u0e4e\u0eb0-\u0ebc\u0ec8-\u0ecd\u102b-\u103e\u17b4-\u17d3"
_BARE_CONSONANT = f"(?![{_VOWEL_BEFORE}])[{_CLUSTERED}](?![{_SIGN_AFTER}])"
_CLUSTER = re.compile(f"([{_VOWEL_BEFORE}]?[{_CLUSTERED}][{_SIGN_AFTER}]*+(?:{_BARE_CONSONANT})?)")
_ANY_CLUSTERED = re.compile(f"[{_CLUSTERED}]")
_UNSPACED = re.compile(f"[{_IDEOGRAPHS}{_CLUSTERED}]")
_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]")
_BEYOND_ASCII = re.compile(r"([^\0-\x7f][^!-\x7f]{0,255})")
_LATIN_NAME = re.compile(r"LATIN .*LETTER (?!SHARP)(?:[A-Z]+ )*?([A-Z])(?: WITH |$)")
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"
_TYPOGRAPHY = dict(zip("‘’‚“”„«»‐‑–—−。、", '\'\'\'"""""-----.,', strict=True))
_TO_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b" " * 9)
_SPACES = re.compile(b"   *+")
"""Two or more."""
_REMEMBERED = 20_000


def _is_decoration(character: str) -> bool:
    """Whether this is invisible, or an accent that can be put on any letter."""
    category, point = unicodedata.category(character), ord(character)
    if category in ("Mn", "Me"):
        return point < 0x490 or 0x1AB0 <= point < 0x2100 or point >= 0xFE00 or 0x180B <= point <= 0x180F
    return category == "Cf"


def _fold_character(character: str) -> str:
    if character.isascii():
        return character
    if _is_decoration(character):
        return ""
    category = unicodedata.category(character)
    if category[0] in "CPZ" or character in _BLANK_LETTERS:
        return _TYPOGRAPHY.get(character, " ")
    if latin := _LATIN_NAME.search(unicodedata.name(character, "")):
        return latin[1].lower() if character.islower() else latin[1]
    return f" {character} " if category[0] == "S" or _IDEOGRAPH.match(character) else character


class _Folding(dict[int, str]):
    """A table for str.translate that works each character out when it is first met."""

    def __missing__(self, point: int) -> str:
        if len(self) >= _REMEMBERED:
            self.clear()
        folded = self[point] = _fold_character(chr(point))
        return folded


_FOLDING = _Folding()


def _lower_run(run: re.Match[str]) -> str:
    return run[0].casefold()


def fold(text: str) -> str:
    """The text in the form that words are cut from. ASCII letters keep their case."""
    if text.isascii():
        return text
    pieces = _BEYOND_ASCII.split(text)
    pieces[1::2] = runs = [unicodedata.normalize("NFKC", run).translate(_FOLDING) for run in pieces[1::2]]
    # Most text has few such runs. They tell which of the slow steps below have anything to do.
    text, sample = "".join(pieces), "".join(runs)
    if may_be_masked(sample):
        text = sample = unmask(text)
    if sample.isascii():
        return text
    if sample.casefold() != sample:
        text = _BEYOND_ASCII.sub(_lower_run, text)
    return " ".join(_CLUSTER.split(text)) if _ANY_CLUSTERED.search(sample) else text


def squeezed(folded: str) -> str:
    """Folded text with one space between words, and none at its ends."""
    # Most words already have one space between them, so this is twice as quick as splitting at each.
    return b" ".join(_SPACES.split(folded.encode().translate(_TO_SPACES))).strip().decode()


def is_unspaced(word: str) -> bool:
    """Whether a word is in a script that is written without spaces."""
    return _UNSPACED.match(word) is not None


def split_words(text: str) -> list[str]:
    """The folded, lower-case words of a text, followed by the bigrams of its unspaced scripts."""
    words: list[str] = WORD.findall(fold(text).lower())
    if text.isascii():
        return words
    return words + [a + b for a, b in pairwise(words) if is_unspaced(a) and is_unspaced(b)]
