# cython: wraparound=False, initializedcheck=False
"""The compiled twin of clues.py, and of the methods of `Tokens` and `Phrase` that it calls."""

from array import array

cimport cython

from spamd.core import Clue
from spamd.model.features import fields, groups
from spamd.model.features.tokeniser import LONGEST_NAME, Phrase

cdef double NEGLIGIBLE = 1e-9
cdef Py_ssize_t FEATURES_PER_CLUE = 5, LONGEST = LONGEST_NAME
cdef int AGREEMENT = groups.AGREEMENT, SUBJECT = groups.SUBJECT
cdef bytes WORDS = fields.WORDS, CHUNKS = fields.CHUNKS, SHAPES = fields.SHAPES
cdef object ONE_INDEX = array("l", [1]), ONE_WEIGHT = array("d", [0.0])


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class _Phrase:
    cdef str label
    cdef bytes view, text
    cdef list words
    cdef double weight


def strongest_clues(const double[:] weights, tokens, Py_ssize_t most):
    if not most:
        return []
    cdef list chosen = _strongest_each_way(weights, most * FEATURES_PER_CLUE), reasons = [], fresh
    cdef list all_fields = tokens.fields
    cdef Py_ssize_t[::1] field_starts = _field_starts(all_fields)
    cdef dict owners_by_field = {}, owners
    cdef _Phrase phrase, owner
    cdef Py_ssize_t index
    cdef const Py_ssize_t[:] starts = tokens._starts, ends = tokens._ends, origins = tokens._origins
    for index in chosen:
        phrase = _phrase(all_fields, field_starts, starts[origins[index] >> 1], ends[(origins[index] + 1) >> 1])
        owners = owners_by_field.setdefault("" if phrase.label == "subject" else phrase.label, {})
        owner = owners.get(_longest(phrase.words))
        if owner is None:
            owner = phrase
            fresh = [word for word in phrase.words if owners.setdefault(word, owner) is owner]
            if len(fresh) < len(phrase.words):
                owner.text, owner.words = b" ".join(fresh), fresh
            reasons.append(owner)
        elif owner.view is SHAPES and owner.words == phrase.words:
            owner.label, owner.view, owner.text = phrase.label, phrase.view, phrase.text
        owner.weight += weights[index]

    cdef double[::1] sums = ONE_WEIGHT * len(reasons)
    for index in range(len(reasons)):
        sums[index] = (<_Phrase>reasons[index]).weight
    chosen = _strongest(sums, 1, most) + _strongest(sums, -1, most)
    return [Clue(_name(reasons[index]), sums[index]) for index in chosen]


cdef list _strongest_each_way(const double[:] weights, Py_ssize_t most):
    cdef list spammy = _strongest(weights, 1, most), hammy = _strongest(weights, -1, most), merged = []
    cdef Py_ssize_t i = 0, j = 0, for_spam, for_ham
    while i < len(spammy) and j < len(hammy):
        for_spam, for_ham = spammy[i], hammy[j]
        if weights[for_spam] > -weights[for_ham] or (weights[for_spam] == -weights[for_ham] and for_spam < for_ham):
            merged.append(spammy[i])
            i += 1
        else:
            merged.append(hammy[j])
            j += 1
    return merged + spammy[i:] + hammy[j:]


cdef list _strongest(const double[:] weights, double sign, Py_ssize_t most):
    """The indexes of the strongest weights of this sign. Of equals, the first comes first."""
    cdef Py_ssize_t[::1] best = ONE_INDEX * (most + 1)
    cdef Py_ssize_t count = 0, index, place
    cdef double strength, bar = NEGLIGIBLE
    for index in range(weights.shape[0]):
        strength = sign * weights[index]
        if strength > bar:
            place = count
            while place and sign * weights[best[place - 1]] < strength:
                best[place] = best[place - 1]
                place -= 1
            best[place] = index
            count = min(count + 1, most)
            if count == most:
                bar = sign * weights[best[most - 1]]
    return [best[place] for place in range(count)]


cdef Py_ssize_t[::1] _field_starts(list all_fields):
    """With the end of the last."""
    cdef Py_ssize_t[::1] starts = ONE_INDEX * (len(all_fields) + 1)
    cdef Py_ssize_t number
    for number in range(len(all_fields)):
        starts[number + 1] = starts[number] + len(all_fields[number][3]) + 1
    return starts


cdef _Phrase _phrase(list all_fields, Py_ssize_t[::1] field_starts, Py_ssize_t start, Py_ssize_t end):
    cdef Py_ssize_t number = 0
    cdef int group
    cdef bytes text
    cdef _Phrase phrase = _Phrase.__new__(_Phrase)
    while field_starts[number + 1] <= start:
        number += 1
    phrase.label, group, phrase.view, text = all_fields[number]
    if group == SUBJECT:
        phrase.label = "subject"
    phrase.text = text[start - field_starts[number] : end - field_starts[number]]
    phrase.words = (phrase.text.split() if group == AGREEMENT else _split(phrase.text, WORDS)) or [phrase.text]
    return phrase


cdef list _split(bytes text, bytes view):
    """The tokens of a text, as the view reads them."""
    cdef bytearray read = bytearray(len(text))
    cdef list tokens = []
    cdef Py_ssize_t at = 0, start = 0
    cdef unsigned char byte
    for byte in text:
        read[at] = byte = view[<Py_ssize_t>byte]
        if not byte:
            if start < at:
                tokens.append((<char *>read)[start:at])
            start = at + 1
        at += 1
    if start < at:
        tokens.append((<char *>read)[start:at])
    return tokens


cdef bytes _longest(list words):
    cdef bytes word, longest = words[0]
    for word in words:
        if len(word) > len(longest):
            longest = word
    return longest


cdef str _name(_Phrase phrase):
    if phrase.view is SHAPES or len(phrase.text) > LONGEST or not phrase.text.isascii():
        return Phrase(phrase.label, phrase.view, phrase.text, phrase.words).name()
    name = b" ".join(_split(phrase.text, WORDS if phrase.view is WORDS else CHUNKS)).decode("ascii")
    return f"{phrase.label}: {name}" if phrase.label else name
