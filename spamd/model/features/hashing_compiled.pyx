# cython: wraparound=False, cdivision=True, initializedcheck=False
"""The compiled twin of hashing.py, which says what the results mean."""

from zlib import crc32

import numpy as np

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from spamd.core import SLOTS
from spamd.model.features import groups as layout

cdef enum:
    SLOT_BITS = 22
    DIGIT_BITS = 11  # Slots are sorted in two passes, by this many bits in each.
    DIGITS = 1 << DIGIT_BITS
    GROUPS = 128
    RECASED = 128
    PASSAGE_BYTES = 256

assert (1 << SLOT_BITS, GROUPS, RECASED) == (SLOTS, layout.GROUPS, layout.RECASED)
assert PASSAGE_BYTES == layout.PASSAGE_BYTES
cdef int BODY = layout.BODY
cdef uint32_t BASE = 0x9E3779B1, SPREAD = 0x7FEB352D, FIRST_OF_PAIR = 0x846CA68B
# zlib's own table, since a call to zlib for each label costs more than hashing the field.
cdef uint32_t[256] CRC_OF_BYTE = [crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)]


def hash_fields(list fields):
    cdef Py_ssize_t size = 0, offset = 1, index
    for field in fields:
        size += len(field[3]) + 1
    if size >= 1 << 24:
        raise OverflowError("too much text to number its tokens")
    keys, spans = np.empty(2 * size, np.uint64), np.empty((2, size // 2), np.intp)
    cdef _Collector found = _Collector(keys, spans)
    for label, group, view, text in fields:
        found.add_field(_crc32((<str?>label).encode()), group, view, text, offset)
        offset += len(text) + 1

    cdef Py_ssize_t kept = found.keep_first_of_each()
    slots, groups, origins = np.empty(kept, np.uint32), np.empty(kept, np.uint8), np.empty(kept, np.intp)
    cdef uint32_t[::1] slot_of = slots
    cdef uint8_t[::1] group_of = groups
    cdef Py_ssize_t[::1] origin_of = origins
    cdef uint64_t key
    for index in range(kept):
        key = found.keys[index]
        slot_of[index], origin_of[index], group_of[index] = key >> 32, <uint32_t>key >> 8, <uint8_t>key
    return slots, groups, origins, spans[0, : found.tokens], spans[1, : found.tokens]


@cython.final
cdef class _Collector:
    """Keeps a key for each token and pair: 32 bits of slot, 24 of origin and 8 of group."""

    cdef uint64_t[::1] keys
    cdef Py_ssize_t[:, ::1] spans
    cdef Py_ssize_t tokens, features

    def __cinit__(self, keys, spans):
        self.keys, self.spans = keys, spans

    cdef int add_field(self, uint32_t seed, int marked, bytes view, bytes text, Py_ssize_t offset) except -1:
        if len(view) != 256:
            raise ValueError("a view has a value for each byte")
        cdef const uint8_t *read_as = view
        cdef Py_ssize_t position = 0, start = 0, size = len(text), first = self.tokens
        cdef uint32_t value = seed, power = 1, previous = 0
        cdef int field_group = marked % RECASED, group, previous_group = 0
        cdef bint has_capitals = False
        cdef uint8_t byte

        while position <= size:
            byte = read_as[<uint8_t>text[position]] if position < size else 0
            position += 1
            if byte:
                value += byte * power
                power *= BASE
                has_capitals |= <uint8_t>(byte - c"A") < 26
                continue
            if position - 1 > start:
                value = _mix(value)
                group = min(BODY + start // PASSAGE_BYTES, GROUPS - 1) if field_group == BODY else field_group
                group |= (marked & RECASED) * has_capitals
                if self.tokens > first:
                    previous_group |= group & RECASED
                    self.add_feature(previous * FIRST_OF_PAIR + value, 2 * self.tokens - 1, previous_group)
                self.add_feature(value, 2 * self.tokens, group)
                self.spans[0, self.tokens], self.spans[1, self.tokens] = offset + start, offset + position - 1
                self.tokens += 1
                previous, previous_group = value, group
            start, value, power, has_capitals = position, seed, 1, False
        return 0

    cdef inline int add_feature(self, uint32_t value, uint64_t origin, uint8_t group) except -1:
        cdef uint64_t slot = <uint32_t>(value * SPREAD) >> (32 - SLOT_BITS)
        self.keys[self.features] = slot << 32 | origin << 8 | group
        self.features += 1
        return 0

    cdef Py_ssize_t keep_first_of_each(self) except -1:
        """Leaves the first key of each slot, in ascending order, and returns their number."""
        cdef uint64_t[::1] keys = self.keys, half_sorted = self.keys[self.features :]
        cdef uint64_t key, last_slot = 1 << SLOT_BITS
        cdef Py_ssize_t index, kept = 0
        _sort_by_digit(keys, half_sorted, self.features, 32)
        _sort_by_digit(half_sorted, keys, self.features, 32 + DIGIT_BITS)
        for index in range(self.features):
            key = keys[index]
            keys[kept] = key
            kept += key >> 32 != last_slot
            last_slot = key >> 32
        return kept


cdef uint32_t _crc32(bytes label) except? 0:
    cdef uint32_t remainder = 0xFFFFFFFFU
    cdef uint8_t byte
    for byte in label:
        remainder = CRC_OF_BYTE[<uint8_t>(remainder ^ byte)] ^ remainder >> 8
    return ~remainder


cdef inline uint32_t _mix(uint32_t value) noexcept:
    value = (value ^ value >> 15) * SPREAD
    return value ^ value >> 15


cdef int _sort_by_digit(uint64_t[::1] source, uint64_t[::1] target, Py_ssize_t size, int shift) except -1:
    """A counting sort, which keeps the order of keys that have the same digit."""
    cdef uint32_t[DIGITS] places
    cdef uint32_t digit, total = 0
    cdef Py_ssize_t index
    for digit in range(DIGITS):
        places[digit] = 0
    for index in range(size):
        places[(source[index] >> shift) % DIGITS] += 1
    for digit in range(DIGITS):
        places[digit], total = total, total + places[digit]
    for index in range(size):
        digit = (source[index] >> shift) % DIGITS
        target[places[digit]] = source[index]
        places[digit] += 1
    return 0
