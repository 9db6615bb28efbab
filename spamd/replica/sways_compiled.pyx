# cython: wraparound=False, cdivision=True, initializedcheck=False
"""The compiled twin of sways.py."""

import numpy as np

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint16_t, uint32_t

include "entry_fields.pxi"

cdef enum:
    AT_ONCE = 128  # The slots that are searched for together.


cdef struct Cursor:
    # A place in each of the two runs.
    Py_ssize_t first, second


@cython.final
cdef class Search:
    cdef const int64_t[::1] first, second
    cdef const Py_ssize_t[::1] first_starts, second_starts
    cdef const uint32_t[:] slots
    cdef int first_shift, second_shift
    cdef int64_t limits[2]
    cdef Py_ssize_t kept
    """How many of the slots are under a limit. They come first."""
    cdef Py_ssize_t[AT_ONCE] first_places, second_places

    def __init__(self, index, slots, label):
        runs, (self.limits[0], self.limits[1]) = index
        first, second = runs[label]
        self.first, self.first_starts, self.first_shift = first
        self.second, self.second_starts, self.second_shift = second
        self.slots = slots
        self.kept = self.under(max(self.limits[0], self.limits[1]))

    cdef Py_ssize_t under(self, int64_t limit) except -1:
        cdef Py_ssize_t count = self.slots.shape[0]
        while count and self.slots[count - 1] >= limit:
            count -= 1
        return count

    @cython.boundscheck(False)
    cdef inline Cursor start(self, Py_ssize_t feature, int64_t owner) noexcept:
        """Where a slot's entries begin, from that label and user on. Ask for the features in order."""
        cdef int64_t[AT_ONCE] lows
        cdef Py_ssize_t each, count = min(self.kept - feature, <Py_ssize_t>AT_ONCE)
        if feature % AT_ONCE == 0:
            for each in range(count):
                lows[each] = <int64_t>self.slots[feature + each] << SLOT | owner
            locate(self.first, self.first_starts, self.first_shift, lows, count, self.first_places)
            locate(self.second, self.second_starts, self.second_shift, lows, count, self.second_places)
        return Cursor(self.first_places[feature % AT_ONCE], self.second_places[feature % AT_ONCE])

    @cython.boundscheck(False)
    cdef inline bint next_user(self, Cursor *at, int64_t slot, int64_t label, Sum *total) noexcept:
        """Sums the next user's entries, unless the slot has no more with that label."""
        cdef Py_ssize_t first_size = self.first.shape[0], second_size = self.second.shape[0]
        cdef int64_t owner
        if at.first < first_size and (at.second == second_size or self.first[at.first] < self.second[at.second]):
            owner = self.first[at.first] >> USER
        elif at.second < second_size:
            owner = self.second[at.second] >> USER
        else:
            return False
        if owner >> (LABEL - USER) != slot << (SLOT - LABEL) | label:
            return False
        total.user = owner & (MOST_USERS - 1)
        total.lessons[0] = total.lessons[1] = total.weight[0] = total.weight[1] = 0
        while at.first < first_size and self.first[at.first] >> USER == owner:
            add(self.first[at.first], self.limits, total)
            at.first += 1
        while at.second < second_size and self.second[at.second] >> USER == owner:
            add(self.second[at.second], self.limits, total)
            at.second += 1
        return True


@cython.boundscheck(False)
cdef void locate(
    const int64_t[::1] run,
    const Py_ssize_t[::1] starts,
    int shift,
    const int64_t *lows,
    Py_ssize_t count,
    Py_ssize_t *places,
) noexcept:
    """All the binary searches go in step, so that their reads from memory overlap."""
    cdef Py_ssize_t[AT_ONCE] left
    cdef int[AT_ONCE] unfinished
    cdef Py_ssize_t each, turn, half, section, last = starts.shape[0] - 1, searches = 0, before
    for each in range(count):
        section = min(<Py_ssize_t>(lows[each] >> SLOT >> shift), last)
        places[each] = starts[section]
        left[each] = starts[min(section + 1, last)] - places[each]
        unfinished[searches] = each
        searches += left[each] > 0
    while searches:
        before, searches = searches, 0
        for turn in range(before):
            each = unfinished[turn]
            half = (left[each] + 1) >> 1
            places[each] += half * (run[places[each] + half - 1] < lows[each])
            left[each] -= half
            unfinished[searches] = each
            searches += left[each] > 0


cdef inline double sway(double weight, double whole, double prior) noexcept:
    whole += prior
    return weight / sqrt(whole * max(whole - weight, prior))


def picked_by_evidence(const double[:] evidence, int picks):
    result = np.empty(picks, np.intp)
    cdef Py_ssize_t[::1] picked = result
    cdef Py_ssize_t feature, count = 0, passed = 0
    cdef double total = 0, running = 0
    for feature in range(evidence.shape[0]):
        total += (fabs(evidence[feature]) + evidence[feature]) / 2
    cdef double step = total / picks
    for feature in range(evidence.shape[0] if total > 0 else 0):
        running += (fabs(evidence[feature]) + evidence[feature]) / 2
        if passed < picks and running >= (passed + 0.5) * step:
            picked[count] = feature
            count += 1
            while passed < picks and running >= (passed + 0.5) * step:
                passed += 1
    return result[:count]


def sway_by_user(index, slots, const uint32_t[:, :] cells, int64_t label, const int64_t[:, :] lessons, totals, scale):
    cdef Search search = Search(index, slots, label)
    result = np.zeros((3, lessons.shape[1]))
    cdef double[:, ::1] found = result
    cdef double per_sway, per_contradiction, prior, ham, spam, whole, by_totals, size = max(len(slots), 1)
    cdef Py_ssize_t feature, user
    cdef int64_t weight, slot
    cdef Cursor at
    cdef Sum total
    per_sway, per_contradiction, prior = scale
    ham, spam = totals
    for feature in range(search.kept):
        at, slot, whole = search.start(feature, label << LABEL), search.slots[feature], cells[feature, 2 + label]
        while search.next_user(&at, slot, label, &total):
            weight = total.weight[0] + total.weight[1]
            if weight:
                found[0, total.user] += sway(weight, whole, prior)
                found[1, total.user] += weight >= whole
            if total.weight[1]:
                found[2, total.user] += sway(total.weight[1], whole, 1)
    for user in range(lessons.shape[1]):
        by_totals = max(lessons[0, user] / (ham + 1), lessons[1, user] / (spam + 1))
        found[0, user] = (per_sway * found[0, user] + per_contradiction * found[2, user]) / size
        found[0, user] += per_sway * (by_totals * by_totals)
        found[1, user] /= size
    return result[:2]


def likeness_to(index, slots, const uint32_t[:, :] cells, int64_t label, int64_t user, users, scale):
    cdef Search search = Search(index, slots, label)
    result = np.zeros(users)
    cdef double[::1] taught = result
    cdef double prior = scale.prior_weight, rests_on
    cdef Py_ssize_t feature
    cdef int64_t slot
    cdef Cursor at, start
    cdef Sum total
    for feature in range(search.kept):
        start, slot, rests_on = search.start(feature, label << LABEL), search.slots[feature], 0
        at = start
        while search.next_user(&at, slot, label, &total) and total.user <= user:
            if total.user == user:
                rests_on = sway(total.weight[0] + total.weight[1], cells[feature, 2 + label], prior)
        while rests_on and search.next_user(&start, slot, label, &total):
            if total.weight[0] + total.weight[1]:
                taught[total.user] += rests_on
    return result / (taught[user] or 1)


def cells_without(index, slots, const uint32_t[:, :] cells, int64_t user, lessons_left):
    cdef Search search
    cdef Py_ssize_t size = len(slots), feature, known
    result = np.empty((size, 4), np.uint32)
    cdef uint32_t[:, ::1] left = result
    cdef double[:, ::1] parts = np.empty((size, 4))  # Lessons and weight, for each value of CONTRADICTS.
    cdef const Py_ssize_t[::1] order
    cdef int64_t label, most
    cdef int contradicts
    cdef bint is_owned
    cdef Cursor at
    cdef Sum total
    for label in range(2):
        search = Search(index, slots, label)
        for feature in range(size):
            is_owned = False
            if feature < search.kept:
                at = search.start(feature, label << LABEL | user << USER)
                is_owned = search.next_user(&at, search.slots[feature], label, &total) and total.user == user
            for contradicts in range(2):
                parts[feature, 2 * contradicts] = total.lessons[contradicts] if is_owned else 0
                parts[feature, 2 * contradicts + 1] = total.weight[contradicts] if is_owned else 0
        for contradicts in range(2):
            known = search.under(search.limits[contradicts])
            if 0 < known < size:
                order = by_kind(search.slots, cells, label, parts, search.under(search.limits[1]) == size)
                estimate(parts, 2 * contradicts, cells, label, order, known)
        most = lessons_left[label]
        for feature in range(size):
            left[feature, label] = min(most, less(cells[feature, label], parts[feature, 0] + parts[feature, 2]))
            left[feature, 2 + label] = less(cells[feature, 2 + label], parts[feature, 1] + parts[feature, 3])
    return result


cdef inline int64_t less(int64_t count, double own) noexcept:
    return max(0, count - <int64_t>(own + 0.5))


cdef by_kind(
    const uint32_t[:] slots, const uint32_t[:, :] cells, int label, const double[:, ::1] parts, bint by_contradicting
):
    result = np.empty(slots.shape[0], np.uint16)
    cdef uint16_t[::1] keys = result
    cdef Py_ssize_t feature
    for feature in range(slots.shape[0]):
        keys[feature] = min(cells[feature, label], <uint32_t>0x7F) << 8 | slots[feature] & 0xFF
        keys[feature] |= (by_contradicting and parts[feature, 2] > 0) << 15
    return result.argsort(kind="stable")


cdef int estimate(
    double[:, ::1] parts, int column, const uint32_t[:, :] cells, int label, const Py_ssize_t[::1] order, Py_ssize_t known
) except -1:
    cdef Py_ssize_t turn = 0, feature, nearest
    cdef int kind
    while order[turn] >= known:
        turn += 1
    nearest = order[turn]
    for turn in range(order.shape[0]):
        feature = order[turn]
        if feature < known:
            nearest = feature
            continue
        for kind in range(2):
            parts[feature, column + kind] = (
                parts[nearest, column + kind]
                / max(cells[nearest, label + 2 * kind], <uint32_t>1)
                * cells[feature, label + 2 * kind]
            )
    return 0
