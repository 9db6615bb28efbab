# cython: wraparound=False, boundscheck=False
"""The compiled twin of `canonical_lines` in canonical.py."""


def canonical_lines(bytes data, bint is_relaxed):
    cdef Py_ssize_t length = len(data), at, size = 0, text_size = 0
    cdef bytearray kept = bytearray(2 * length)  # No byte becomes more than two.
    cdef char *out = kept
    cdef const char *source = data
    cdef char byte
    cdef bint has_space = False
    for at in range(length):
        byte = source[at]
        if byte == c"\n":
            out[size], out[size + 1] = c"\r", c"\n"
            size += 2
            has_space = False
        elif byte == c"\r" and at + 1 < length and source[at + 1] == c"\n":
            pass
        elif is_relaxed and (byte == c" " or byte == c"\t"):
            has_space = True
        else:
            out[size] = c" "
            size += has_space
            out[size] = byte
            size += 1
            text_size, has_space = size, False
    return out[:text_size], (size - text_size) // 2
