# cython: wraparound=False, initializedcheck=False
"""The compiled twin of cells.py."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    CELL_BYTES = 6
    SLOT_BYTES = 12
    LESSON_BITS = 20


def add_to_cells(uint8_t[::1] data, const int64_t[:] places, const int64_t[:] steps):
    cdef Py_ssize_t each
    for each in range(places.shape[0]):
        add(cell_at(data, places[each]), steps[each])


def add_to_slots(uint8_t[::1] data, const uint32_t[:] slots, int label, int64_t step):
    cdef Py_ssize_t each
    for each in range(slots.shape[0]):
        add(cell_at(data, 2 * <int64_t>slots[each] + label), step)


def cells_at(uint8_t[::1] data, const uint32_t[:] slots):
    result = np.empty((slots.shape[0], 4), np.uint32)
    cdef uint32_t[:, ::1] rows = result
    cdef Py_ssize_t each, label
    cdef uint64_t cell
    # So short a loop has many reads from memory under way at once, and the next finds them cached.
    for each in range(slots.shape[0]):
        rows[each, 0] = data[SLOT_BYTES * <int64_t>slots[each]]
    for each in range(slots.shape[0]):
        for label in range(2):
            cell = value_of(cell_at(data, 2 * <int64_t>slots[each] + label))
            rows[each, label], rows[each, 2 + label] = cell & ((1 << LESSON_BITS) - 1), cell >> LESSON_BITS
    return result


cdef inline uint8_t *cell_at(uint8_t[::1] data, int64_t place) except NULL:
    """Taken from the cell's last byte, so that the bounds check covers all of it."""
    return &data[place * CELL_BYTES + CELL_BYTES - 1] - (CELL_BYTES - 1)


cdef inline uint64_t value_of(const uint8_t *cell) noexcept:
    cdef uint32_t high = <uint32_t>cell[0] << 24 | <uint32_t>cell[1] << 16 | <uint32_t>cell[2] << 8 | cell[3]
    return <uint64_t>high << 16 | <uint64_t>cell[4] << 8 | cell[5]


cdef inline void add(uint8_t *cell, int64_t step) noexcept:
    cdef uint64_t total = value_of(cell) + step
    cell[0], cell[1], cell[2] = total >> 40 & 0xFF, total >> 32 & 0xFF, total >> 24 & 0xFF
    cell[3], cell[4], cell[5] = total >> 16 & 0xFF, total >> 8 & 0xFF, total & 0xFF
