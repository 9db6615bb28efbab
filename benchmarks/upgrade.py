"""`make upgrade`: this checkout beside versions 1.0 and 1.1, each run through its own commands.

It measures their stores the day after an upgrade, on later mail and on wanted mail of a kind never taught.
It also compares small stores with those of version 1.0.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.bounds import Bounds, run_benchmark
from benchmarks.cpu import write_index
from benchmarks.fit.sites import CORPORA, KINDS, ham_sample, taught_part
from benchmarks.releases import COMMITS, python_of
from spamd.cli.evaluation.measures import log_loss, roc_complement
from spamd.cli.evaluation.wording import aligned
from spamd.core import Label
from tests.support.corpora import corpus
from tests.support.daemon import environment

MEASURED = (*CORPORA, "erofs")
SMALL_STORES = (10, 25, 45)
"""Lessons a class."""
_FIGURES = ("(1-ROCA)%", "ham flagged, %", "spam flagged, %", "strange ham flagged, %")
_ROOM = {
    "1.0": dict(zip(_FIGURES, (0.001, 0.25, -2, 0), strict=True)),
    "1.1": dict(zip(_FIGURES, (0.005, 0.25, -2, 0), strict=True)),
}
_ROOM_ON_EROFS = dict(zip(_FIGURES, (0.011, 0.25, -8, 1.1), strict=True))
"""Its spam is varied and mostly HTML, so the doubt about new kinds of mail leaves more of it unsure."""


class Store:
    """A SQLite file that one Python's spamd was taught, and that any can be asked about."""

    def __init__(self, python, labelled, parent):
        self._folder = Path(tempfile.mkdtemp(dir=parent))
        self._run(python, "learn", "--index", write_index(self._folder / "index", labelled))

    def _run(self, python, command, *arguments):
        line = [python, "-m", "spamd", command, "--store", f"sqlite:///{self._folder}/store", *arguments]
        if python == sys.executable:
            # Some of the mail carries another filter's flag, which the releases did not read.
            (self._folder / "today.toml").write_text('[policy]\nother_filter = "ignore"\n')
            line += ["--config", "today.toml"]
        env = environment(self._folder, PYTHONPATH="")
        return subprocess.run(line, cwd=self._folder, env=env, capture_output=True, text=True).stdout

    def ask(self, python, labelled):
        """Each message's score, whether it was flagged, and whether it is spam."""
        lines = self._run(python, "classify", "--json", *(path for _, path in labelled)).splitlines()
        rows = [
            (verdict["score"], verdict["verdict"] == "spam", label == "spam")
            for verdict, (label, _) in zip(map(json.loads, lines), labelled, strict=True)
        ]
        return [np.array(column) for column in zip(*rows, strict=True)]


@cache
def single_messages(name):
    """`classify` would split a file that looks like an mbox, and skip an empty one."""
    return [
        (label, path)
        for label, path in corpus(name)
        if b"\nFrom " not in (raw := path.read_bytes()) and raw.strip() and 0 not in raw
    ]


def later_mail(title, store, python, later, strange):
    scores, is_flagged, is_spam = store.ask(python, later)
    return {
        f"(1-ROCA)%: {title}": 100 * roc_complement(scores[~is_spam], scores[is_spam]),
        f"ham flagged, %: {title}": 100 * is_flagged[~is_spam].mean(),
        f"spam flagged, %: {title}": 100 * is_flagged[is_spam].mean(),
        f"strange ham flagged, %: {title}": 100 * store.ask(python, strange)[1].mean(),
    }


def strange_ham(name):
    found = []
    for mail in (single_messages(other) for other in CORPORA if KINDS[other] != KINDS.get(name)):
        found += [mail[at] for at in ham_sample([Label[label.upper()] for label, _ in mail])]
    return found


def small_store_loss(python, mail, folder):
    losses = []
    for size in SMALL_STORES:
        chance = random.Random(size)
        ham, spam = (chance.sample([m for m in mail if m[0] == its], size + 200) for its in ("ham", "spam"))
        lessons = chance.sample(ham[:size] + spam[:size], 2 * size)
        scores, _, is_spam = Store(python, lessons, folder).ask(python, ham[size:] + spam[size:])
        losses.append(log_loss(scores[~is_spam], scores[is_spam]))
    return statistics.mean(losses)


def figures(name, pythons, folder):
    mail, strange, found = single_messages(name), strange_ham(name), {}
    earlier = taught_part(mail)
    for release, old in pythons.items():
        store = Store(old, earlier, folder)
        for title, python in ((release, old), (f"{release}'s store today", sys.executable)):
            found |= later_mail(title, store, python, mail[len(earlier) :], strange)
    for title, python in (("1.0", pythons["1.0"]), ("today", sys.executable)):
        found[f"log loss of small stores: {title}"] = small_store_loss(python, mail, folder)
    return found


def check(bounds, name, found):
    """The target is to be no worse than before. Figures that miss it on some corpora have room."""
    for release in COMMITS:
        for figure, room in (_ROOM_ON_EROFS if name == "erofs" else _ROOM[release]).items():
            before, after = found[f"{figure}: {release}"], found[f"{figure}: {release}'s store today"]
            holds = bounds.at_least if room < 0 else bounds.at_most
            holds(f"{name}, from {release}, {figure}", after, before + room, target=before)
    before, after = (found[f"log loss of small stores: {title}"] for title in ("1.0", "today"))
    bounds.at_most(f"{name}, log loss of small stores", after, before + 0.06, target=before)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.upgrade", description=__doc__)
    parser.add_argument("--corpora", nargs="+", choices=MEASURED, default=MEASURED)
    names, pythons = parser.parse_args().corpora, {release: python_of(release) for release in COMMITS}
    results = []
    for name in names:
        print(f"measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="spamd-upgrade-") as folder:
            results.append(figures(name, pythons, folder))
    rows = [[title, *(f"{its[title]:.3g}" for its in results)] for title in sorted(results[0])]
    print(aligned([["", *names], *rows]))
    bounds = Bounds()
    for name, found in zip(names, results, strict=True):
        check(bounds, name, found)
    bounds.finish()


if __name__ == "__main__":
    run_benchmark(main)
