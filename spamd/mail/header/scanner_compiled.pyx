# cython: wraparound=False, initializedcheck=False
"""The compiled twin of header_scanner.py."""

from libc.string cimport memchr

include "lines.pxi"

cdef enum:
    MAX_FIELD = 8 << 10
    LONGEST_ORDINARY = 32 << 10
    MOST_ORDINARY_FIELDS = 500
    REMEMBERED_NAMES = 1024

cdef dict _lower_names = {}


def leading_fields(bytes data, str owner):
    cdef const unsigned char[::1] text = data
    cdef Py_ssize_t size = len(data), end = 0, start
    cdef bint is_message = owner == "message", is_attached = owner == "attached message"
    while end + 1 < size and text[end] == c"\n":
        start = end + 1
        if text[start] in b" \t":
            pass
        elif is_message:
            if not (is_field(text, start) or is_verdict(text, start)):
                break
        elif not (is_field(text, start) and not starts_with(text, start, b"--")):
            if not (is_attached and data.startswith((b"From ", b">From "), start)):
                break
        end = _line_end(data, start)
    return end, _unfolded(data[:end])


def ordinary_fields(bytes data):
    cdef Py_ssize_t size = len(data), end = 0, start, name_end, colon, folds
    cdef list fields = []
    cdef bytes value
    if not size or data[0] != c"\n":
        return None
    while end + 1 < size and end < LONGEST_ORDINARY:
        start = name_end = end + 1
        if data[start] == c"\n":
            return end, fields
        while name_end < size and c" " < data[name_end] <= c"~" and data[name_end] != c":":
            name_end += 1
        colon = name_end
        while colon < size and data[colon] in b" \t":
            colon += 1
        if colon == size or data[colon] != c":" or not start < name_end <= start + LONGEST_NAME:
            return None
        if colon - name_end > LONGEST_GAP or len(fields) == MOST_ORDINARY_FIELDS:
            return None
        end, folds = _line_end(data, colon), 0
        while end + 1 < size and data[end + 1] in b" \t":
            end, folds = _line_end(data, end + 1), folds + 1
        name = _lower(data[start:name_end])
        if end - start - folds > MAX_FIELD or name.startswith(b"x-spam"):
            return None
        value = _stripped(data, colon + 1, end)
        fields.append((name, _unfolded(value) if folds else value))
    return None


cdef inline Py_ssize_t _line_end(bytes data, Py_ssize_t position) except -1:
    if not 0 <= position < len(data):
        return position
    cdef const char *start = data
    cdef const char *found = <const char *>memchr(start + position, c"\n", len(data) - position)
    return found - start if found else len(data)


cdef bytes _unfolded(bytes lines):
    cdef bytearray unfolded = bytearray(lines)
    cdef Py_ssize_t filled = 0
    cdef unsigned char byte, before = 0
    for byte in lines:
        if before == c"\n" and byte in b" \t":
            unfolded[filled - 1] = c" "
        else:
            unfolded[filled] = byte
            filled += 1
        before = byte
    return (<char *>unfolded)[:filled]


cdef inline bytes _stripped(bytes data, Py_ssize_t start, Py_ssize_t end):
    while start < end and data[start] in b" \t\n\v\f\r":
        start += 1
    while start < end and data[end - 1] in b" \t\n\v\f\r":
        end -= 1
    return data[start:end]


cdef inline bytes _lower(bytes name):
    """One object for each usual name, whose hash is then known wherever it is looked up."""
    lower = _lower_names.get(name)
    if lower is None:
        if len(_lower_names) == REMEMBERED_NAMES:
            _lower_names.clear()
        lower = _lower_names[name] = name.lower()
    return lower
