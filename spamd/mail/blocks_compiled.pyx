# cython: wraparound=False, initializedcheck=False
"""The compiled twin of `to_lf` in blocks.py."""


def to_lf(bytes data):
    cdef bytearray kept = bytearray(len(data))
    cdef unsigned char[::1] out = kept
    cdef Py_ssize_t size = 0
    cdef unsigned char byte, before = 0
    for byte in data:
        if before == c"\r" and (byte == c"\r" or byte == c"\n"):
            size -= 1
        out[size] = before = byte
        size += 1
    return (<char *>kept)[:size]
