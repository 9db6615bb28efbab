# The rules of syntax.py, for the kernels. Each asks about the text from `start` on.

cdef enum:
    LONGEST_NAME = 900
    LONGEST_GAP = 90


cdef inline bint starts_with(const unsigned char[::1] text, Py_ssize_t start, const char *word) except -1:
    """In either letter case. `word` is in lower case."""
    cdef Py_ssize_t each = 0
    cdef unsigned char byte
    while word[each]:
        if start + each >= text.shape[0]:
            return False
        byte = text[start + each]
        if (byte | 0x20 if c"A" <= byte <= c"Z" else byte) != word[each]:
            return False
        each += 1
    return True


cdef inline bint has_colon(const unsigned char[::1] text, Py_ssize_t start) except -1:
    """After any white space that may follow a field's name."""
    cdef Py_ssize_t position = start, stop = min(start + LONGEST_GAP, text.shape[0] - 1)
    while position < stop and text[position] in b" \t":
        position += 1
    return position <= stop and text[position] == c":"


cdef inline bint is_field(const unsigned char[::1] text, Py_ssize_t start) except -1:
    cdef Py_ssize_t position = start, stop = min(start + LONGEST_NAME, text.shape[0])
    while position < stop and c" " < text[position] <= c"~" and text[position] != c":":
        position += 1
    return position > start and has_colon(text, position)


cdef inline bint is_verdict(const unsigned char[::1] text, Py_ssize_t start) except -1:
    cdef Py_ssize_t position, stop = start + 6 + LONGEST_NAME + 1
    cdef bint has_cr = False
    if not starts_with(text, start, b"x-spam"):
        return False
    for position in range(start + 6, min(stop, text.shape[0])):
        if text[position] in b":\n":
            return text[position] == c":"
        has_cr |= text[position] == c"\r"
    return stop <= text.shape[0] and not has_cr
