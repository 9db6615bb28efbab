# cython: wraparound=False, initializedcheck=False
"""The compiled twin of `without_verdicts` in verdicts.py."""

include "lines.pxi"


def without_verdicts(bytes data, names, bint is_dropping):
    cdef const unsigned char[::1] text = data
    cdef bytearray kept = bytearray(len(data))
    cdef unsigned char[::1] out = kept
    cdef Py_ssize_t position, size = 0
    cdef bint only_ours = names.only_ours
    for position in range(1, text.shape[0]):
        if text[position - 1] == c"\n" and text[position] not in b" \t":
            is_dropping = is_verdict(text, position) and (not only_ours or is_ours(text, position))
        out[size] = text[position]
        size += not is_dropping
    return bytes(kept[:size]), is_dropping


cdef bint is_ours(const unsigned char[::1] text, Py_ssize_t start) except -1:
    cdef Py_ssize_t name = start + 8
    return starts_with(text, start, b"x-spamd-") and not (
        (starts_with(text, name, b"result") and has_colon(text, name + 6))
        or (starts_with(text, name, b"bar") and has_colon(text, name + 3))
    )
