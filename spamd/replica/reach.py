"""Keeps one user's word from deciding anyone else's mail.

A verdict that would be the opposite one without some user's lessons becomes `unsure`, and a refusal that
needs them is not made, unless two more users taught the same. Scoring again for every user would cost too
much, so a cheap estimate of each one's sway picks the few for whom it could matter.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spamd.core import Counts, Label, Slots
from spamd.replica.entries import Floats
from spamd.replica.sways import Scale, likeness_to, picked_by_evidence, sway_by_user
from spamd.replica.user_counts import UserCounts

_AGREEING_USERS = 3
_SAME_TEACHING = 0.6
"""A user agrees with another by having taught this much of what the other's sway rests on."""
_SAMPLE = 48
"""Sway is estimated from this many features. One passage can make a long message spam, so for spam they are
picked by what they add to the score."""
_FEWEST_KEPT = 12
"""The sample comes from the features whose users are all known, or else from the first this many."""
_SCALE = Scale(sway=60.0, contradiction=150.0, prior_weight=30.0)
"""A lesson that contradicted the model is light, but Bernoulli counts it in full."""
_FALL_PER_SWAY, _FALL_PER_SOLE_SHARE, _LEAST_SCORE = 0.4, 6.0, 8.0
"""A spam score collapses if features that only one user taught become unknown. So their share counts too,
as a multiple of the score. A low score can fall far below 0, and is taken to be the least one."""
_NEAR_A_REFUSAL = 1.5
"""This close to the edge any lesson may tip the score, so the likeliest users are always checked."""
_SUSPECTS = 3
"""A message is scored again for this many users at most."""
_MARGIN = 0.1
"""How far short of an edge a score is held, so that it is still short when shown to one decimal."""


class Edges(NamedTuple):
    """The log-odds from which one recipient's mail is unsure, is spam, and is refused."""

    unsure: float
    spam: float
    refused: float = math.inf


class Reach:
    """How far each user's lessons bear on one message."""

    def __init__(
        self, slots: Slots, counts: Counts, evidence: Floats, fetch: Callable[[Slots], UserCounts]
    ) -> None:
        """`evidence` is what each slot adds to the shared model's score."""
        self._slots, self._counts, self._evidence, self._fetch = slots, counts, evidence, fetch
        self._sways: dict[Label, tuple[Floats, Floats]] = {}
        self._without: dict[int, Counts] = {}
        self._is_backed: dict[tuple[int, Label], bool] = {}

    @cached_property
    def _shares(self) -> UserCounts:
        """Fetched only if a verdict calls for it, since a command reads the ledger for it."""
        return self._fetch(self._slots)

    def limit(
        self, score: float, edges: Edges, recipient: str, rescore: Callable[[Counts], float | None]
    ) -> float:
        """The score that may stand. `rescore` gives None if the counts are too few to score by."""
        if edges.unsure <= score < edges.spam or not self._shares.users:
            return score
        label = Label.SPAM if score >= edges.spam else Label.HAM
        moves, sole_shares = self._sways_toward(label)
        if label is Label.SPAM:
            moves = _FALL_PER_SWAY * moves + _FALL_PER_SOLE_SHARE * max(score, _LEAST_SCORE) * sole_shares
        to_turn = abs(score - (edges.unsure if label else edges.spam))
        may_be_refused = score >= edges.refused
        distance = max(0.0, score - edges.refused - _NEAR_A_REFUSAL) if may_be_refused else to_turn
        limited, margin = score, min(_MARGIN, (edges.spam - edges.unsure) / 2)
        for user in self._suspects(moves, distance, recipient):
            if not may_be_refused and moves[user] <= to_turn:
                break
            rest = rescore(self._counts_without(user))
            is_turned = rest is not None and (rest < edges.unsure if label else rest >= edges.spam)
            is_needed = may_be_refused and (rest is None or rest < edges.refused)
            if not (is_turned or is_needed) or self._others_agree(user, label):
                continue
            if is_turned:
                return edges.spam - (margin or _MARGIN) if label else edges.unsure + margin
            # Spam stays spam, if there is any room between the two edges.
            limited = edges.refused - (min(_MARGIN, (edges.refused - edges.spam) / 2) or _MARGIN)
            may_be_refused = False
        return limited

    def _sways_toward(self, label: Label) -> tuple[Floats, Floats]:
        if label not in self._sways:
            shares, counts = self._shares, self._counts
            kept = max(shares.count_kept(self._slots), _FEWEST_KEPT)
            if label is Label.SPAM:
                picked = picked_by_evidence(self._evidence[:kept], _SAMPLE)
                slots, cells = self._slots.take(picked), counts.cells.take(picked, axis=0)
            else:
                slots, cells = self._slots[: min(kept, _SAMPLE)], counts.cells[: min(kept, _SAMPLE)]
            found = sway_by_user(shares.index, slots, cells, label, shares.lessons, counts.lessons, _SCALE)
            self._sways[label] = found[0], found[1]
        return self._sways[label]

    def _suspects(self, sways: Floats, distance: float, recipient: str) -> list[int]:
        """The few users, the recipient aside, who may have moved the score furthest past that distance."""
        [near] = (sways > distance).nonzero()
        if not len(near):
            return []
        if len(near) > _SUSPECTS + 1:
            near = near[sways[near] >= np.sort(sways[near])[-_SUSPECTS - 1]]
        names = self._shares.users
        ranked = sorted([(-sways.item(user), names[user], user) for user in near.tolist()])
        return [user for _, name, user in ranked if name != recipient][:_SUSPECTS]

    def _counts_without(self, user: int) -> Counts:
        if user not in self._without:
            self._without[user] = self._shares.without(user, self._slots, self._counts)
        return self._without[user]

    def _others_agree(self, user: int, label: Label) -> bool:
        if (user, label) not in self._is_backed:
            index, users = self._shares.index, len(self._shares.users)
            likeness = likeness_to(index, self._slots, self._counts.cells, label, user, users, _SCALE)
            self._is_backed[user, label] = bool(
                np.count_nonzero(likeness > _SAME_TEACHING) >= _AGREEING_USERS
            )
        return self._is_backed[user, label]
