"""Tokens and adjacent pairs of tokens, hashed with the name of the field that they are in."""

from bisect import bisect_right
from itertools import accumulate

import msgspec
import numpy as np
from numpy.typing import NDArray

from spamd.core import Features, Slots
from spamd.mail.content import Mail
from spamd.model.features.fields import CHUNKS, SHAPES, WORDS, Field, View, fields_of
from spamd.model.features.groups import AGREEMENT, BODY, HEADER, RECASED, SUBJECT
from spamd.model.features.hashing import Offsets, hash_fields
from spamd.model.features.words import is_unspaced

VERSION = 3
"""Rises whenever a message would get other features."""

MAX_FEATURES = 4096

LONGEST_NAME = 40
_SPACED_WORDS = WORDS.replace(b"\0", b" ")


class Phrase(msgspec.Struct, frozen=True, gc=False):
    """The text behind a feature."""

    label: str
    view: View
    text: bytes
    words: list[bytes]
    """In lower case. A text without letters or digits is one word."""

    @property
    def is_shape(self) -> bool:
        return self.view is SHAPES

    def only(self, words: list[bytes]) -> "Phrase":
        return Phrase(self.label, self.view, b" ".join(words), words)

    def name(self) -> str:
        """Such as `subject: free offer`."""
        tokens = self.text.translate(WORDS if self.view is WORDS else CHUNKS).split(b"\0")
        words = [token.decode(errors="ignore")[:LONGEST_NAME] for token in tokens if token]
        name = ("" if all(map(is_unspaced, words)) else " ").join(words)
        if self.is_shape:
            shape = name.encode().translate(SHAPES).replace(b"\0", b" ").decode()
            name = f'shaped like "{name}" ({shape})'
        return f"{self.label}: {name}" if self.label else name


class Tokens(msgspec.Struct, frozen=True, eq=False):
    """A message's features, and enough of the message to say what any of them stands for."""

    features: Features
    fields: list[Field]
    _starts: Offsets
    _ends: Offsets
    _origins: Offsets
    """These three are as `hash_fields` gives them."""

    def spans(self, indexes: list[int]) -> tuple[list[int], list[int]]:
        """Where these entries of `features.slots` start and end, counted as `hash_fields` counts."""
        origins = self._origins.take(indexes)
        return self._starts.take(origins >> 1).tolist(), self._ends.take((origins + 1) >> 1).tolist()

    def phrases(self, indexes: list[int]) -> list[Phrase]:
        """What these entries of `features.slots` stand for."""
        fields, phrases = self.fields, []
        field_starts = list(accumulate([len(field[3]) + 1 for field in fields], initial=1))
        for start, end in zip(*self.spans(indexes), strict=True):
            number = bisect_right(field_starts, start) - 1
            (label, group, view, text), offset = fields[number], field_starts[number]
            found = text[start - offset : end - offset]
            words = found.split() if group == AGREEMENT else found.translate(_SPACED_WORDS).split()
            phrases.append(Phrase("subject" if group == SUBJECT else label, view, found, words or [found]))
        return phrases

    def name(self, index: int) -> str:
        return self.phrases([index])[0].name()


def tokenise(mail: Mail) -> Tokens:
    fields = fields_of(mail)
    slots, groups, origins, starts, ends = hash_fields(fields)
    if len(slots) > MAX_FEATURES:
        kept = _thinned(slots, groups % RECASED)
        slots, groups, origins = slots.take(kept), groups.take(kept), origins.take(kept)
    return Tokens(Features(VERSION, slots, groups), fields, starts, ends, origins)


def _thinned(slots: Slots, groups: NDArray[np.uint8]) -> Offsets:
    """Which MAX_FEATURES are kept, in order. The body and the lesser headers lose the most."""
    # The low bits of a slot are as good as random, so each passage loses a like share.
    lots = (slots & 0xFFF) >> np.where((groups == HEADER) | (groups >= BODY), 0, 4)
    return np.sort(lots.astype(np.uint16).argsort(kind="stable")[:MAX_FEATURES])
