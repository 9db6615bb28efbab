# cython: wraparound=False, cdivision=True, initializedcheck=False, show_performance_hints=False
"""The compiled twin of `merge` in entries.py, which describes the fields."""

from libc.stdint cimport int64_t

include "entry_fields.pxi"


def merge(const int64_t[::1] first, const int64_t[::1] second, limits, int64_t[::1] into):
    cdef int64_t[2] under = limits
    cdef Py_ssize_t i = 0, j = 0, filled = 0
    cdef int64_t key, pieces, turn
    cdef Sum total
    cdef int contradicts
    with nogil:
        while i < first.shape[0] or j < second.shape[0]:
            if j == second.shape[0] or (i < first.shape[0] and first[i] < second[j]):
                key = first[i] >> CONTRADICTS
            else:
                key = second[j] >> CONTRADICTS
            contradicts = key & 1
            total.lessons[contradicts] = total.weight[contradicts] = 0
            while i < first.shape[0] and first[i] >> CONTRADICTS == key:
                add(first[i], under, &total)
                i += 1
            while j < second.shape[0] and second[j] >> CONTRADICTS == key:
                add(second[j], under, &total)
                j += 1
            if 0 < total.lessons[contradicts] <= MOST_LESSONS:
                into[filled] = key << CONTRADICTS | total.lessons[contradicts] << LESSONS | total.weight[contradicts]
                filled += 1
                continue
            pieces = (total.lessons[contradicts] + MOST_LESSONS - 1) // MOST_LESSONS
            for turn in range(pieces):
                into[filled] = (
                    key << CONTRADICTS
                    | (total.lessons[contradicts] + turn) // pieces << LESSONS
                    | (total.weight[contradicts] + turn) // pieces
                )
                filled += 1
    return filled
