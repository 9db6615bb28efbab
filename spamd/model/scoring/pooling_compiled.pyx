# cython: wraparound=False, cdivision=True, initializedcheck=False
"""The compiled twin of pooling.py and evidence.py, which explain each step."""

import numpy as np

from libc.math cimport cbrt, fabs, log, sqrt
from libc.stdint cimport uint8_t, uint32_t

from spamd.model.features import groups as layout
from spamd.model.scoring.calibration import Signs

cdef enum:
    GROUPS = 128  # Every array below has this size, and every index into one is a byte modulo it.

assert GROUPS == layout.GROUPS == layout.RECASED
cdef int ADDRESS = layout.ADDRESS, AGREEMENT = layout.AGREEMENT, FALLBACK = layout.FALLBACK, BODY = layout.BODY
cdef int MARKUP = layout.MARKUP


cdef struct Sums:
    int groups
    double evidence[GROUPS]
    double size[GROUPS]
    double present[GROUPS]
    double familiar[GROUPS]
    double spammy_cubes
    double hammy_cubes
    double one_sided


def pool(const uint32_t[:, :] cells, const uint8_t[:] marked_groups, totals, tuning):
    cdef Sums sums
    cdef double[2] per_cube
    cdef double[GROUPS] trust, loudness, passages, whole, stretch, added
    cdef int group, start, stop
    cdef Py_ssize_t index
    cdef double clue, cube, headers = 0, body = 0

    trusts, loudnesses = tuning.trust, tuning.loudness
    for group in range(GROUPS):
        trust[group] = trusts[group] if group < BODY else 1.0
        loudness[group] = loudnesses[group] if group < BODY else 1.0
        added[group] = 0
    result = np.empty(marked_groups.shape[0])
    cdef double[::1] by_feature = result
    _add_evidence(cells, marked_groups, totals, tuning, loudness, by_feature, &sums)

    cdef double extra = tuning.opening, least = tuning.least_evidence, strongest = tuning.strongest
    for group in range(BODY, sums.groups):
        passages[group] = 1 + extra
        extra /= 2
    cdef double spammy = cbrt(sums.spammy_cubes), hammy = cbrt(sums.hammy_cubes)
    cdef double value = _mean(&sums, trust, passages, least, whole) + strongest * (spammy - hammy)

    cdef double left_out = 0, gain = tuning.padded_gain, half_page = tuning.half_page
    start, stop = _spammiest_stretch(&sums, tuning.stretch_floor)
    for group in range(BODY, sums.groups):
        passages[group] = start <= group < stop
        left_out += sums.size[group] * (1 - passages[group])
    cdef double margin = tuning.padding_margin + tuning.brief_padding * half_page / (half_page + left_out)
    if start == BODY:
        margin -= tuning.opening_pitch
    cdef double padded = gain * _mean(&sums, trust, passages, least, stretch) - margin

    cdef double per_spammy_cube = strongest / (spammy * spammy) if spammy else 0
    cdef double per_hammy_cube = strongest / (hammy * hammy) if hammy else 0
    if padded > value:
        value, per_spammy_cube, per_hammy_cube = padded, 0, 0
        for group in range(sums.groups):
            whole[group] = gain * stretch[group]
    whole[AGREEMENT] = tuning.agreement
    per_cube[0], per_cube[1] = per_hammy_cube, per_spammy_cube
    for index in range(by_feature.shape[0]):
        group = marked_groups[index] % GROUPS
        clue = by_feature[index] * loudness[group]
        cube = clue * clue * clue
        by_feature[index] = clue = by_feature[index] * whole[group] + cube * per_cube[cube > 0]
        added[group] += clue
    for group in range(BODY, sums.groups):
        body += added[group]
    for group in range(AGREEMENT):
        headers += added[group]
    cdef double backing = max(0.0, headers) + max(0.0, body)
    novelty, unfamiliarity = _novelty(&sums)
    signs = Signs(novelty, unfamiliarity, sums.one_sided, added[MARKUP], backing, by_feature.shape[0])
    return value + whole[AGREEMENT] * sums.evidence[AGREEMENT], result, signs


cdef int _add_evidence(
    const uint32_t[:, :] cells,
    const uint8_t[:] marked_groups,
    totals,
    tuning,
    const double *loudness,
    double[::1] clues,
    Sums *sums,
) except -1:
    """Writes each feature's evidence to `clues`, and adds it to its group's sums."""
    cdef double ham, spam, ham_weight, spam_weight
    ham, spam = totals.lessons
    ham_weight, spam_weight = totals.weight
    cdef double renewed = totals.renewed, prior = tuning.prior_lessons, discount = tuning.common_discount
    cdef double bernoulli = tuning.bernoulli, multinomial = tuning.multinomial
    cdef double least_rate = <double>tuning.pseudo_lessons / (ham + spam + 2 * prior)
    cdef double ham_pseudo = least_rate * (ham + 1), spam_pseudo = least_rate * (spam + 1)
    cdef double per_weight = (ham_weight + spam_weight) / (2 * <double>tuning.pseudo_weight)
    cdef double per_ham_weight = per_weight / ham_weight, per_spam_weight = per_weight / spam_weight
    cdef double per_ham = discount / (ham + prior), per_spam = discount / (spam + prior)
    cdef double ham_needs = <double>tuning.one_sided * max(1.0, (ham + 1) / (spam + 1))
    cdef double spam_needs = <double>tuning.one_sided * max(1.0, (spam + 1) / (ham + 1))
    cdef double in_ham, in_spam, presence, relevance, clue, loud, cube, spammy = 0, hammy = 0
    cdef double size = 0, one_sided = 0
    cdef int group, groups = BODY
    cdef Py_ssize_t index

    for group in range(GROUPS):
        sums.evidence[group] = sums.size[group] = sums.present[group] = sums.familiar[group] = 0
    for index in range(marked_groups.shape[0]):
        group = marked_groups[index] % GROUPS
        groups = max(groups, group + 1)
        presence = renewed if marked_groups[index] >= GROUPS or group == AGREEMENT else 1
        sums.present[group] += presence
        in_ham, in_spam = cells[index, 0], cells[index, 1]
        if in_ham + in_spam == 0:
            clues[index] = 0
            continue
        relevance = presence
        if group != AGREEMENT:
            relevance /= 1 + min(in_ham * per_ham, in_spam * per_spam)
        size += relevance
        one_sided += relevance * ((in_ham > ham_needs * in_spam) | (in_spam > spam_needs * in_ham))
        in_ham, in_spam = min(in_ham, ham + 1), min(in_spam, spam + 1)
        clue = relevance * (
            bernoulli * log(
                (in_spam + spam_pseudo) * (ham + 1 - in_ham + ham_pseudo)
                / ((in_ham + ham_pseudo) * (spam + 1 - in_spam + spam_pseudo))
            )
            + multinomial * log((1 + cells[index, 3] * per_spam_weight) / (1 + cells[index, 2] * per_ham_weight))
        )
        clues[index] = clue
        sums.evidence[group] += clue
        sums.size[group] += relevance
        sums.familiar[group] += presence
        loud = clue * loudness[group]
        cube = loud * loud * loud
        # A branch on the sign would be guessed wrong half the time.
        spammy += fabs(cube) + cube
        hammy += fabs(cube) - cube
    sums.groups, sums.spammy_cubes, sums.hammy_cubes = groups, spammy / 2, hammy / 2
    sums.one_sided = (one_sided + 0.1) / (size + 0.2)
    return 0


cdef double _mean(
    const Sums *sums, const double *trust, const double *passages, double least, double *factors
) noexcept:
    """The weighted mean. Writes what one unit of evidence in each group adds to it to `factors`."""
    cdef double body = 0, size = least, mean = 0
    cdef int group
    for group in range(BODY, sums.groups):
        body += passages[group] * sums.size[group]
    body = _discount(body)
    for group in range(sums.groups):
        factors[group] = trust[group] * _discount(sums.size[group]) if group < BODY else body * passages[group]
        size += factors[group] * sums.size[group]
    if sums.evidence[FALLBACK] > 0:
        factors[FALLBACK] = _discount(sums.size[FALLBACK])
    for group in range(sums.groups):
        factors[group] /= size
        mean += factors[group] * sums.evidence[group]
    return mean


cdef inline double _discount(double size) noexcept:
    return 10 / sqrt(10 + size)


cdef (int, int) _spammiest_stretch(const Sums *sums, double floor) noexcept:
    cdef double best = 0, running = 0
    cdef int group, start = BODY, best_start = BODY, best_stop = BODY
    for group in range(BODY, sums.groups):
        if running < 0:
            running, start = 0, group
        running += sums.evidence[group] - floor * sums.size[group]
        if running > best:
            best, best_start, best_stop = running, start, group + 1
    return best_start, best_stop


cdef (double, double) _novelty(const Sums *sums) noexcept:
    cdef double features = 0, unseen = 0, accusation = 0, unfamiliar = 0, unknown
    cdef int group
    for group in range(sums.groups):
        if group != ADDRESS and group != AGREEMENT and group != FALLBACK:
            unknown = sums.present[group] - sums.familiar[group]
            features += sums.present[group]
            unseen += unknown
            if sums.evidence[group] > 0:
                accusation += sums.evidence[group]
                unfamiliar += sums.evidence[group] * unknown / sums.present[group]
    return (unseen + 1) / (features + 2), unfamiliar / (accusation + 1)
