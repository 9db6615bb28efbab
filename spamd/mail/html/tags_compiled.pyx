# cython: wraparound=False
"""The compiled twin of `attributes_of` in tags.py."""


def attributes_of(str markup, Py_ssize_t start):
    cdef dict found = {}
    cdef Py_ssize_t size = len(markup), at = start
    cdef Py_UCS4 quote
    while at < size:
        start = at
        while at < size and markup[at] not in " \t\n\v\f\r=/>":
            at += 1
        if at == start:
            at += 1
            continue
        name, value = markup[start:at].lower(), ""
        at = _past_spaces(markup, at)
        if at < size and markup[at] == "=":
            start = at = _past_spaces(markup, at + 1)
            if at < size and markup[at] in "\"'":
                quote = markup[at]
                at += 1
                while at < size and markup[at] != quote:
                    at += 1
                value = markup[start + 1 : at]
                at += 1
            else:
                while at < size and markup[at] not in " \t\n\v\f\r>":
                    at += 1
                value = markup[start:at]
        found.setdefault(name, value)
    return found


cdef inline Py_ssize_t _past_spaces(str markup, Py_ssize_t at) except -1:
    while at < len(markup) and markup[at] in " \t\n\v\f\r":
        at += 1
    return at
