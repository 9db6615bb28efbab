"""What the users' entries say about one message: who sways it, who agrees, and its counts without a user."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.core import Slots
from spamd.kernels import kernel
from spamd.replica.entries import (
    CONTRADICTS,
    LABEL,
    MOST_USERS,
    SLOT,
    USER,
    Floats,
    Index,
    Integers,
    matching,
    summed,
)

Cells = NDArray[np.uint32]


class Scale(NamedTuple):
    """How shares of the counts become an estimate in log-odds."""

    sway: float
    contradiction: float
    prior_weight: float
    """Against this, a feature that has only a light lesson gives its user little sway."""


@kernel
def picked_by_evidence(evidence: Floats, picks: int) -> NDArray[np.intp]:
    """The distinct features at even steps through the running sum of the evidence for spam."""
    sums = np.maximum(evidence, 0.0).cumsum()
    if not len(sums) or not sums[-1] > 0:
        return np.empty(0, np.intp)
    return np.unique(sums.searchsorted((np.arange(picks) + 0.5) * (sums[-1] / picks)))


@kernel
def sway_by_user(
    index: Index,
    slots: Slots,
    cells: Cells,
    label: int,
    lessons: Integers,
    totals: tuple[int, int],
    scale: Scale,
) -> Floats:
    """Two rows, with a column for each user, whose `lessons` of each class are given.

    The first is how far they may have moved the score toward the label. The second is the share of the slots
    that no one else taught with that label.
    """
    wholes, users = cells[:, 2 + label], lessons.shape[1]
    features, owners, weights = _by_user(index, slots, label)
    sways = scale.sway * np.bincount(owners, _sway(weights, wholes.take(features), scale.prior_weight), users)
    alone = np.bincount(owners[weights >= wholes.take(features)], minlength=users)
    features, owners, weights = _by_user(Index(index.runs, (0, index.limits[True])), slots, label)
    sways += scale.contradiction * np.bincount(owners, _sway(weights, wholes.take(features), 1.0), users)
    # Lessons that have none of the features still change the totals.
    by_totals = np.maximum(lessons[0] / (totals[0] + 1), lessons[1] / (totals[1] + 1))
    size = max(len(slots), 1)
    return np.array([sways / size + scale.sway * (by_totals * by_totals), alone / size])


@kernel
def likeness_to(
    index: Index, slots: Slots, cells: Cells, label: int, user: int, users: int, scale: Scale
) -> Floats:
    """The share of what one user's sway rests on that each user has taught with the same label."""
    features, owners, weights = _by_user(index, slots, label)
    sways = _sway(weights * (owners == user), cells[:, 2 + label].take(features), scale.prior_weight)
    rests_on = np.bincount(features, sways, len(slots))
    taught = np.bincount(owners, rests_on.take(features), users)
    likeness: Floats = taught / (taught[user] or 1)
    return likeness


@kernel
def cells_without(
    index: Index, slots: Slots, cells: Cells, user: int, lessons_left: tuple[int, int]
) -> Cells:
    own = np.zeros((len(slots), 4))
    for label in 0, 1:
        agreeing, contradicting = (_own(index, slots, label, user, each) for each in (False, True))
        counts, kinds = cells[:, label::2], np.minimum(cells[:, label], 0x7F)
        own[:, label::2] = _estimated(contradicting, counts, kinds, slots, index.limits[True])
        if (slots < index.limits[True]).all():
            # Once a lesson has turned the model, the user's next copy agrees with it, in the same slots.
            kinds = kinds + 0x80 * (contradicting[:, 0] > 0)
        own[:, label::2] += _estimated(agreeing, counts, kinds, slots, index.limits[False])
    # An estimate may not fit the counts, nor may a share that a command read a moment later.
    left: Cells = (cells - np.floor(own + 0.5)).clip(0).astype(np.uint32)
    left[:, :2] = np.minimum(left[:, :2], lessons_left)
    return left


def _own(index: Index, slots: Slots, label: int, user: int, contradicts: bool) -> Floats:
    """The lessons and the weight that a user has in each slot, as far as the entries show."""
    lows = slots.astype(np.int64) << SLOT | (label << LABEL | user << USER | contradicts << CONTRADICTS)
    owners, *sums = summed(matching(index, label, lows, CONTRADICTS), CONTRADICTS)
    part = np.zeros((len(slots), 2))
    part[lows.searchsorted(owners << CONTRADICTS)] = np.transpose(sums)
    return part


def _by_user(index: Index, slots: Slots, label: int) -> tuple[NDArray[np.intp], Integers, Integers]:
    """For each user who taught one of the slots with that label: its place, the user, and their weight."""
    lows = slots.astype(np.int64) << SLOT | label << LABEL
    owners, _, weights = summed(matching(index, label, lows, LABEL), USER)
    return lows.searchsorted(owners << USER, "right") - 1, owners & MOST_USERS - 1, weights


def _sway(weights: Integers, wholes: Cells, prior: float) -> Floats:
    """A little over log(whole / rest), by steps that round alike on every processor."""
    whole = wholes + prior
    found: Floats = weights / np.sqrt(whole * np.maximum(whole - weights, prior))
    return found


def _estimated(part: Floats, cells: Cells, kinds: Cells, slots: Slots, limit: int) -> Floats:
    """A slot past the limit is taken to be owned as much as a known one of its kind: about as common."""
    is_known = slots < limit
    if is_known.all() or not is_known.any():
        return part
    order = np.lexsort((slots & 0xFF, kinds))
    known = order[is_known[order]]
    nearest = np.empty_like(order)
    nearest[order] = known[(is_known[order].cumsum() - 1).clip(0)]
    estimate: Floats = (part / np.maximum(cells, 1))[nearest] * cells
    return np.where(is_known[:, None], part, estimate)
