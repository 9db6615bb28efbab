"""A seeded simulation of a DNS list over the real corpora.

The mail and the model's scores are real, with mistakes and unsure mail taught. The list is made up: it names
messages at random, whatever the model thinks of them, which is kinder than a real list. Its weight is learned
by the daemon's own code, once from the model's verdicts alone and once with every mistake marked.
"""

import argparse
import itertools
import random
import struct
from collections import Counter

from benchmarks.bounds import Bounds, run_benchmark
from spamd.cli.evaluation.corpus import from_index
from spamd.cli.evaluation.replay import Regime, replay
from spamd.cli.evaluation.wording import aligned
from spamd.config.schema import Settings
from spamd.core import SITE, Label, Sign
from spamd.learning.sightings import Sighting, count_signs, key_of_sign
from spamd.mailboxes.index import read_index
from spamd.scan.policy import decide
from spamd.scan.weights import SignCounts, weighed
from tests.support.corpora import NAMES, corpus_index

SPAM_LISTED, HAM_LISTED, HAM_LISTED_WHEN_BAD = 0.8, 0.001, 0.5
PRIORS = (5, 9)
CLIENTS = 2_000
RECOUNT_EVERY = 25
"""A daemon counts again each second, so this stands for 25 messages a second."""


def simulate(trials, prior, marks_mistakes, seed, bad_from=None):
    """Yields each trial with the verdict that it gets when the list is heard too."""
    sign, rng, policy = Sign("list", prior, "lists"), random.Random(seed), Settings().policy
    key, seen, counts = key_of_sign(sign), [], {}
    for position, trial in enumerate(trials):
        if position % RECOUNT_EVERY == 0:
            counts = count_signs(reversed(seen))
        ham_listed = HAM_LISTED if bad_from is None or position < bad_from else HAM_LISTED_WHEN_BAD
        is_listed = rng.random() < (SPAM_LISTED if trial.label is Label.SPAM else ham_listed)
        now = counts.get(key, SignCounts())
        findings = weighed([sign.found("listed")] * is_listed, lambda _, now=now: now)
        kind = decide("", trial.score, trial.kind != "unscored", findings, policy).kind
        yield trial, kind
        by_model = {"ham": Label.HAM, "spam": Label.SPAM}.get(trial.kind)
        client = 1 + 2 * rng.randrange(CLIENTS) + trial.label
        is_marked = marks_mistakes and (kind == "spam") != (trial.label is Label.SPAM)
        sighting = Sighting(struct.pack("<I", key), (key,) * is_listed, by_model, client, 0)
        seen.append((sighting, {SITE: trial.label} if is_marked else None))


def count_mistakes(corpora, prior, marks_mistakes, seeds):
    """Of the mail that the model scored, summed over corpora and seeds."""
    found = Counter()
    for (name, trials), seed in itertools.product(corpora.items(), seeds):
        for trial, kind in simulate(trials, prior, marks_mistakes, f"{name} {seed}"):
            if trial.kind != "unscored":
                is_spam = trial.label is Label.SPAM
                found[trial.label] += 1
                found[trial.label, "alone"] += (trial.kind == "spam") != is_spam
                found[trial.label, "with list"] += (kind == "spam") != is_spam
    return found


def last_change(corpora, prior, marks_mistakes, seeds):
    """How many messages after going bad the list last changed a verdict, at worst."""
    worst = 0
    for (name, trials), seed in itertools.product(corpora.items(), seeds):
        bad_from = len(trials) // 2
        results = simulate(trials, prior, marks_mistakes, f"{name} {seed}", bad_from)
        changed = [position for position, (trial, kind) in enumerate(results) if kind != trial.kind]
        worst = max(worst, changed[-1] + 1 - bad_from)
    return worst


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evidence", description=__doc__)
    parser.add_argument("--corpora", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    chosen, bounds = parser.parse_args(), Bounds()
    corpora = {
        name: list(replay(from_index(read_index(corpus_index(name))), Settings(), Regime("unsure")))
        for name in chosen.corpora
    }
    rows = [["Simulated list", "spam unflagged", "with it", "ham flagged", "with it", "gone bad, last heard"]]
    for prior, marks_mistakes in itertools.product(PRIORS, (False, True)):
        title = f"prior {prior}, {'mistakes marked' if marks_mistakes else 'no marks'}"
        found = count_mistakes(corpora, prior, marks_mistakes, chosen.seeds)
        spam, spam_after, ham, ham_after = shares = [
            100 * found[label, how] / found[label]
            for label in (Label.SPAM, Label.HAM)
            for how in ("alone", "with list")
        ]
        last = last_change(corpora, prior, marks_mistakes, chosen.seeds)
        rows.append([title, *(f"{share:.3f}%" for share in shares), f"message {last}"])
        bounds.at_most(f"{title}: unflagged spam as a ratio to the model alone", spam_after / spam, 0.5)
        bounds.at_most(f"{title}: more ham flagged, in percent of all ham", ham_after - ham, 0.1)
        bounds.at_most(f"{title}: messages until a list gone bad changes no verdict", last, 500)
    print(aligned(rows))
    print("This is a simulation: the list names 80% of spam and 0.1% of ham, at random.")
    bounds.finish()


if __name__ == "__main__":
    run_benchmark(main)
