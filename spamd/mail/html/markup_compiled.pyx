# cython: wraparound=False
"""The compiled twin of `split` in markup.py. Each function takes a position and gives where its piece ends."""

from cpython.unicode cimport PyUnicode_FindChar

cdef tuple RAW_TEXT = ("script", "style", "title")
cdef tuple SHOWN_AS_TEXT = ("textarea", "xmp", "plaintext")
cdef tuple ONLY_IF_CLOSED = ("noembed", "noframes", "iframe", "xml")


def split(str html):
    cdef list pieces = []
    cdef Py_ssize_t size = len(html), text_start = 0, end, start = _find(html, "<", 0)
    while start + 1 < size:
        end = _markup_end(html, start + 1)
        if end:
            pieces.append(html[text_start:start])
            pieces.append(html[start:end])
            text_start = end
        start = _find(html, "<", end or start + 1)
    pieces.append(html[text_start:])
    return pieces


cdef Py_ssize_t _markup_end(str html, Py_ssize_t at) except -1:
    """0 if the "<" before `at` is only text."""
    cdef Py_UCS4 first = html[at]
    if "a" <= first <= "z" or "A" <= first <= "Z":
        return (first in "sStTxXpPnNiI" and _element_end(html, at)) or _tag_end(html, at)
    if _has(html, at, "!--"):
        return _comment_end(html, at + 3)
    return _past_bracket(html, at) if first in "/!?" else 0


cdef Py_ssize_t _tag_end(str html, Py_ssize_t at) except -1:
    cdef Py_ssize_t size = len(html), closing
    cdef Py_UCS4 letter
    while at < size:
        letter = html[at]
        at += 1
        if letter == ">":
            break
        if letter == "=":
            while at < size and _is_space(html[at]):
                at += 1
            closing = _find(html, html[at], at + 1) if at < size and html[at] in "\"'" else size
            if closing < size:
                at = closing + 1
            else:
                while at < size and not _is_space(html[at]) and html[at] != ">":
                    at += 1
    return at


cdef Py_ssize_t _comment_end(str html, Py_ssize_t at) except -1:
    if _has(html, at, ">") or _has(html, at, "->"):
        return _past_bracket(html, at)
    while at < len(html) and not (_has(html, at, "-->") or _has(html, at, "--!>")):
        at = _find(html, "-", at + 1)
    return _past_bracket(html, at)


cdef Py_ssize_t _element_end(str html, Py_ssize_t at) except -1:
    """Of an element whose content is not HTML, or 0."""
    cdef Py_ssize_t size = len(html)
    cdef str name = _name_among(html, at, RAW_TEXT)
    cdef bint is_raw = name is not None, must_close = False
    name = name or _name_among(html, at, SHOWN_AS_TEXT)
    if name is None:
        name, must_close = _name_among(html, at, ONLY_IF_CLOSED), True
        if name is None:
            return 0
    while True:
        at = _find(html, "<", at)
        if at == size:
            return 0 if must_close else size
        at += 1
        if _has(html, at, "/") and _has(html, at + 1, name):
            if not is_raw or _ends_name(html, at + 1 + len(name)):
                return _past_bracket(html, at)
        elif must_close and _has(html, at, name):
            return 0
        elif is_raw and _has(html, at, "body") and name != "script":
            return at - 1


cdef str _name_among(str html, Py_ssize_t at, tuple names):
    cdef str name
    for name in names:
        if _has(html, at, name) and _ends_name(html, at + len(name)):
            return name
    return None


cdef inline bint _has(str html, Py_ssize_t at, str lower_case) except -1:
    cdef Py_UCS4 wanted, letter
    for wanted in lower_case:
        if at >= len(html):
            return False
        letter = html[at]
        if letter != wanted and not ("A" <= letter <= "Z" and <unsigned int>letter + 32 == wanted):
            return False
        at += 1
    return True


cdef inline bint _ends_name(str html, Py_ssize_t at) except -1:
    return at == len(html) or _is_space(html[at]) or html[at] in "/>"


cdef inline bint _is_space(Py_UCS4 letter) noexcept:
    return letter in " \t\n\v\f\r"


cdef inline Py_ssize_t _past_bracket(str html, Py_ssize_t at) except -1:
    return min(_find(html, ">", at) + 1, len(html))


cdef inline Py_ssize_t _find(str html, Py_UCS4 wanted, Py_ssize_t at) except -1:
    """The length of the text if it is not there."""
    cdef Py_ssize_t found = PyUnicode_FindChar(html, wanted, at, len(html), 1)
    return len(html) if found < 0 else found
