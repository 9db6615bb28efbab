"""What a set of constants achieves on one corpus, and the table of all corpora."""

import statistics

import numpy as np

from benchmarks.fit import trials
from benchmarks.fit.sites import PADDINGS
from benchmarks.fit.trials import FLAGGED, UNSURE, Trial
from spamd.cli.evaluation.measures import log_loss, roc_complement
from spamd.cli.evaluation.replay import Regime
from spamd.cli.evaluation.wording import aligned
from spamd.model.scoring import Model
from tests.support.corpora import BOGOFILTER, NAMES

Figures = dict[str, float]

RATIOS = ("every message taught", "mistakes and unsure mail taught", "3% of labels wrong")
_SEEDS = range(8)
"""The fit draws its seeds from 100 up, so it has seen none of these."""


def figures(name: str, model: Model) -> Figures:
    def ratio(trial: Trial) -> float:
        return 100 * roc_complement(*trial.by_class) / BOGOFILTER[name]

    def wrong(seed: int) -> float:
        return ratio(trials.streamed(name, model, Regime(wrong_labels=0.03, seed=seed)))

    stream, padded, strange, _ = trials.everything(name, model)
    ham, spam = stream.by_class
    small = trials.small_stores(name, model, range(20))
    found = {
        RATIOS[0]: ratio(stream),
        RATIOS[1]: ratio(trials.streamed(name, model, Regime("unsure"))),
        RATIOS[2]: statistics.mean(map(wrong, _SEEDS)),
        "(1-ROCA)%": 100 * roc_complement(ham, spam),
        "ham flagged, %": _flagged(stream.scores[stream.is_judged & ~stream.is_spam]),
        "spam flagged, %": _flagged(stream.scores[stream.is_judged & stream.is_spam]),
        "unsure, %": 100 * np.mean(((stream.scores >= UNSURE) & (stream.scores < FLAGGED))[stream.is_judged]),
        "strange ham flagged, %": statistics.mean(_flagged(trial.scores) for trial in strange.values()),
        "log loss under 50 lessons": log_loss(*small.by_class),
    }
    for layout in PADDINGS if padded else ():
        caught = padded["none"].scores >= FLAGGED
        found[f"{layout}: still flagged, %"] = _flagged(padded[layout].scores[caught])
    return {title: float(value) for title, value in found.items()}


def _flagged(scores: np.ndarray) -> float:
    return 100 * float(np.mean(scores >= FLAGGED))


def table(results: dict[str, Figures]) -> str:
    rows = [["", *results, "first four"]]
    for title in results[NAMES[0]]:
        mean = statistics.geometric_mean if title in RATIOS else statistics.mean
        values = [its.get(title) for its in results.values()] + [mean(results[name][title] for name in NAMES)]
        rows.append([title, *("" if value is None else f"{value:.3g}" for value in values)])
    return f"{aligned(rows)}\nThe first three rows are ratios to bogofilter's (1-ROCA)%."
