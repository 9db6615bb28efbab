"""spamd beside bogofilter and rspamd, on four corpora under three kinds of feedback.

Each filter starts empty, scores a message and is then taught it. Every ratio is to bogofilter taught every
message with its true label, which is the best that a peer does.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.bounds import Bounds, run_benchmark
from benchmarks.peers import Bogofilter, Rspamd
from spamd.cli.evaluation.corpus import from_index
from spamd.cli.evaluation.measures import roc_complement, spam_missed
from spamd.cli.evaluation.replay import Regime, Trial, replay
from spamd.cli.evaluation.summary import scores_by_class
from spamd.cli.evaluation.wording import aligned
from spamd.config.schema import ModelSettings, Settings
from spamd.core import Kind, Label
from spamd.mailboxes.index import read_index
from tests.support.corpora import NAMES, corpus_index

Entries = list[tuple[Label, Path]]

REGIMES = {"all": Regime(), "unsure": Regime("unsure"), "wrong": Regime(wrong_labels=0.03)}
TITLES = {
    "all": "Every message taught",
    "unsure": "Only mistakes and unsure mail taught",
    "wrong": "3% of taught labels wrong",
}
MEAN_RATIOS = {"all": (0.16, None), "unsure": (0.45, 0.37), "wrong": (0.90, 0.45)}
"""The bound and the target for the geometric mean over all four corpora. Wrong labels use one seed."""
WORST_RATIO = 0.40
"""On any one corpus, with every message taught."""


@dataclass(frozen=True)
class Result:
    errors: float
    missed: float
    taught: float

    @classmethod
    def of(cls, trials: list[Trial]) -> "Result":
        ham, spam = scores_by_class(trials, "")
        taught = float(np.mean([trial.taught for trial in trials]))
        return cls(100 * roc_complement(ham, spam), 100 * spam_missed(ham, spam, 0.001), 100 * taught)


def run_spamd(entries: Entries, regime: Regime) -> list[Trial]:
    return list(replay(from_index(entries), Settings(), regime))


def run_peer(start: type[Bogofilter | Rspamd], entries: Entries, regime: Regime) -> list[Trial]:
    """A peer is given the same first lessons that spamd gets while it abstains."""
    trials, lessons = [], [0, 0]
    with start() as peer:
        for position, (label, path) in enumerate(entries):
            raw = path.read_bytes()
            probability = peer.probability(raw)
            kind: Kind = "spam" if probability >= peer.SPAM_CUTOFF else "unsure"
            if min(lessons) < ModelSettings().min_lessons:
                kind = "unscored"
            elif probability < peer.HAM_CUTOFF:
                kind = "ham"
            if taught := regime.teaches(kind, label):
                given = regime.label_taught(label, position)
                peer.learn(raw, given is Label.SPAM)
                lessons[given] += 1
            trials.append(Trial(label, kind, probability, {}, taught))
    return trials


FILTERS: dict[str, Callable[[Entries, Regime], list[Trial]]] = {
    "spamd": run_spamd,
    "bogofilter": partial(run_peer, Bogofilter),
    "rspamd": partial(run_peer, Rspamd),
}


def table(title: str, results: dict[str, list[Result]], baseline: list[Result], corpora: list[str]) -> str:
    rows = [[title, *corpora, "geometric mean"]]
    for name, its in results.items():
        ratios = [result.errors / base.errors for result, base in zip(its, baseline, strict=True)]
        mean = statistics.geometric_mean(ratios) if all(ratios) else 0
        rows += [
            [f"{name}: (1-ROCA)%", *(f"{result.errors:.3f}" for result in its), ""],
            ["  ratio", *(f"{ratio:.2f}" for ratio in ratios), f"{mean:.3f}"],
            ["  spam missed at 0.1% ham lost", *(f"{result.missed:.1f}%" for result in its), ""],
            ["  taught", *(f"{result.taught:.1f}%" for result in its), ""],
        ]
    return aligned(rows)


def check(bounds: Bounds, regime: str, ours: list[Result], baseline: list[Result]) -> None:
    ratios = [result.errors / base.errors for result, base in zip(ours, baseline, strict=True)]
    if regime == "all":
        bounds.at_most(f"{TITLES[regime]}, worst ratio", max(ratios), WORST_RATIO)
    if len(ratios) == len(NAMES):
        bounds.at_most(
            f"{TITLES[regime]}, mean ratio", statistics.geometric_mean(ratios), *MEAN_RATIOS[regime]
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    for flag, choices in (("--corpora", NAMES), ("--regimes", REGIMES), ("--filters", FILTERS)):
        parser.add_argument(flag, nargs="+", choices=list(choices), default=list(choices))
    chosen = parser.parse_args()
    corpora = {name: read_index(corpus_index(name)) for name in chosen.corpora}

    @cache
    def measure(name: str, regime: str) -> list[Result]:
        print(f"measuring {name}: {TITLES[regime].lower()}", file=sys.stderr)
        return [Result.of(FILTERS[name](entries, REGIMES[regime])) for entries in corpora.values()]

    bounds = Bounds()
    for regime in chosen.regimes:
        results = {name: measure(name, regime) for name in chosen.filters}
        print(
            table(TITLES[regime], results, measure("bogofilter", "all"), list(corpora)),
            end="\n\n",
            flush=True,
        )
        if "spamd" in results:
            check(bounds, regime, results["spamd"], measure("bogofilter", "all"))
    print("Ratios are to bogofilter's (1-ROCA)% with every message taught its true label.")
    bounds.finish()


if __name__ == "__main__":
    run_benchmark(main)
