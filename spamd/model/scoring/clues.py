"""Names the strongest reasons for a score. A word is one reason, in however many views and pairs it is."""

from collections import defaultdict

from spamd.core import Clue
from spamd.kernels import kernel
from spamd.model.features import Tokens
from spamd.model.features.tokeniser import Phrase
from spamd.model.scoring.evidence import Floats

_NEGLIGIBLE = 1e-9
_FEATURES_PER_CLUE = 5
"""How many of the strongest features are looked at for each clue that is wanted."""


@kernel
def strongest_clues(weights: Floats, tokens: Tokens, most: int) -> list[Clue]:
    """Enough for `most` each way, strongest first. `weights` has what each feature adds to the score."""
    if not most:
        return []
    owners_by_field: defaultdict[str, dict[bytes, int]] = defaultdict(dict)
    owners_by_field["subject"] = owners_by_field[""]  # The subject and the body share their words.
    phrases: list[Phrase] = []
    sums: list[float] = []
    chosen = _strongest_each_way(weights.tolist(), most * _FEATURES_PER_CLUE)
    for weight, phrase in zip(weights.take(chosen).tolist(), tokens.phrases(chosen), strict=True):
        owners, words = owners_by_field[phrase.label], phrase.words
        # A pair goes with its longer word, which is the one that means more: "to unsubscribe".
        owner = owners.get(max(words, key=len) if len(words) > 1 else words[0])
        if owner is None:
            owner, fresh = len(phrases), []
            for word in words:
                if owners.setdefault(word, owner) == owner:
                    fresh.append(word)
            phrases.append(phrase if fresh == words else phrase.only(fresh))
            sums.append(0.0)
        elif phrases[owner].words == words and phrases[owner].is_shape:
            phrases[owner] = phrase
        sums[owner] += weight
    order = sorted(range(len(sums)), key=lambda owner: -abs(sums[owner]))
    spammy = [owner for owner in order if sums[owner] > _NEGLIGIBLE][:most]
    hammy = [owner for owner in order if sums[owner] < -_NEGLIGIBLE][:most]
    return [Clue(phrases[owner].name(), sums[owner]) for owner in spammy + hammy]


def _strongest_each_way(weights: list[float], most: int) -> list[int]:
    """Strongest first. Of equals the first comes first, so that every platform names the same clues."""
    ordered = sorted(range(len(weights)), key=lambda index: -abs(weights[index]))
    spammy = [index for index in ordered if weights[index] > _NEGLIGIBLE][:most]
    hammy = [index for index in ordered if weights[index] < -_NEGLIGIBLE][:most]
    return sorted(spammy + hammy, key=lambda index: (-abs(weights[index]), index))
