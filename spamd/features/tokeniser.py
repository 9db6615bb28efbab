"""Words and adjacent pairs, by the part of the message that they stand in."""

import zlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spamd.core import SLOTS, Features
from spamd.features.words import split_words
from spamd.mail.content import Mail

VERSION = 1


@dataclass(frozen=True, slots=True)
class Tokens:
    features: Features
    names: list[str]

    def name(self, index: int) -> str:
        return self.names[index]


def tokenise(mail: Mail) -> Tokens:
    texts = [(0, f"{name}: ", value) for name, value in mail.headers] + [(1, "subject: ", mail.subject)]
    for part in mail.parts:
        texts += [(2, "", part.text), (3, "html: ", f"{part.content_type} {part.filename} {part.markup}")]
    found: dict[int, tuple[int, str]] = {}
    for group, prefix, text in texts:
        words = split_words(text[:8192])
        for word in words + [" ".join(pair) for pair in pairwise(words)]:
            found[zlib.crc32((prefix + word).encode(errors="replace")) % SLOTS] = group, prefix + word
    slots = sorted(found)[:4096]
    groups = np.array([found[slot][0] for slot in slots], np.uint8)
    return Tokens(Features(VERSION, np.array(slots, np.uint32), groups), [found[slot][1] for slot in slots])
