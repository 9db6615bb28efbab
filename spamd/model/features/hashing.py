"""Finds and hashes all tokens of a message, and their pairs.

All arithmetic is modulo 2³², so a hash is the same in every process and on every platform.
"""

import re
import zlib

import numpy as np
from numpy.typing import NDArray

from spamd.core import SLOTS, Slots
from spamd.kernels import kernel
from spamd.model.features.fields import Field
from spamd.model.features.groups import BODY, GROUPS, PASSAGE_BYTES, RECASED

Offsets = NDArray[np.intp]

_BASE, _SPREAD, _FIRST_OF_PAIR = 0x9E3779B1, 0x7FEB352D, 0x846CA68B
_MODULUS = 1 << 32
_TOKEN = re.compile(rb"[^\0]+")


@kernel
def hash_fields(fields: list[Field]) -> tuple[Slots, NDArray[np.uint8], Offsets, Offsets, Offsets]:
    """The distinct slots in ascending order, each one's group and origin, and each token's start and end.

    An origin is twice the number of the token where the feature first occurs, plus 1 for a pair. Starts and
    ends count bytes in the fields' texts, joined with one byte before each.
    """
    found: dict[int, tuple[int, int]] = {}
    starts: list[int] = []
    ends: list[int] = []
    field_start = 1
    for label, group, view, text in fields:
        tokens = list(_TOKEN.finditer(text.translate(view)))
        hashes = [_hash(token[0], label) for token in tokens]
        for place, token in enumerate(tokens):
            origin = 2 * len(starts)
            starts.append(field_start + token.start())
            ends.append(field_start + token.end())
            found.setdefault(_slot(hashes[place]), (_group(group, token.start(), token[0]), origin))
            if place + 1 < len(tokens):
                pair, words = (
                    hashes[place] * _FIRST_OF_PAIR + hashes[place + 1],
                    token[0] + tokens[place + 1][0],
                )
                found.setdefault(_slot(pair), (_group(group, token.start(), words), origin + 1))
        field_start += len(text) + 1
    slots = sorted(found)
    return (
        np.array(slots, np.uint32),
        np.array([found[slot][0] for slot in slots], np.uint8),
        np.array([found[slot][1] for slot in slots], np.intp),
        np.array(starts, np.intp),
        np.array(ends, np.intp),
    )


def _hash(token: bytes, label: str) -> int:
    """A polynomial in the token's bytes, plus the label's checksum, with each bit spread over the others."""
    value = 0
    for byte in reversed(token):
        value = (value * _BASE + byte) % _MODULUS
    value = (value + zlib.crc32(label.encode())) % _MODULUS
    value = (value ^ value >> 15) * _SPREAD % _MODULUS
    return value ^ value >> 15


def _slot(value: int) -> int:
    return value * _SPREAD % _MODULUS * SLOTS // _MODULUS


def _group(of_field: int, position: int, text: bytes) -> int:
    """Each passage of the body is a group. Only a feature with capitals keeps its field's RECASED mark."""
    group = of_field % RECASED
    if group == BODY:
        group = min(BODY + position // PASSAGE_BYTES, GROUPS - 1)
    return group + RECASED if of_field >= RECASED and text != text.lower() else group
