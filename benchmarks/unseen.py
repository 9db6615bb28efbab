"""Mail that no constant was fitted to: `erofs` and `modern`. And how much the order of an import matters."""

from functools import cache

import numpy as np

from benchmarks.bounds import Bounds, run_benchmark
from benchmarks.fit.sites import CORPORA, MIXED, Message, taught_part, tokenised
from benchmarks.fit.trials import FLAGGED, UNSURE, Replay
from spamd.cli.evaluation.measures import roc_complement
from spamd.cli.evaluation.wording import aligned
from spamd.core import Label
from spamd.model.scoring import Model

UNSEEN = ("erofs", "modern")
SITES = [("spamassassin",), MIXED, ("nvdimm",), ("enron1",), ("enron3",), ("enron5",), ("erofs",)]
ORDERS = {"mixed": None, "ham first": Label.HAM, "spam first": Label.SPAM}
_IMPORTED = 3000


@cache
def mail(name: str) -> list[Message]:
    return tokenised(name)[0]


def own_mail() -> list[list[str]]:
    rows = [["Every message taught", "(1-ROCA)%", "ham flagged", "spam flagged", "unsure"]]
    for name in UNSEEN:
        trial = Replay(Model()).teach(mail(name))
        scores, is_spam = trial.scores[trial.is_judged], trial.is_spam[trial.is_judged]
        flagged = scores >= FLAGGED
        shares = flagged[~is_spam], flagged[is_spam], (scores >= UNSURE) & ~flagged
        errors = 100 * roc_complement(*trial.by_class)
        rows.append([name, f"{errors:.3f}", *(f"{share.mean():.2%}" for share in shares)])
    return rows


def untaught_kinds() -> list[list[str]]:
    rows = [["Flagged, when taught only", *(f"{name} {label}" for name in UNSEEN for label in Label)]]
    for names in SITES:
        replay, row = Replay(Model()), [" and ".join(names)]
        replay.teach(message for name in names for message in mail(name))
        for name in UNSEEN:
            for scores in replay.ask(mail(name)).by_class:
                row.append("" if name in names else f"{np.sum(scores >= FLAGGED)} of {len(scores)}")
        rows.append(row)
    return rows


def mistakes_after_import(first: Label | None) -> np.ndarray:
    """The later ham that is flagged and spam that is not, summed over the corpora."""
    mistakes = np.zeros(2, int)
    for name in (*CORPORA, "erofs"):
        replay, imported = Replay(Model()), taught_part(mail(name))[:_IMPORTED]
        replay.teach(sorted(imported, key=lambda message: message.label != first))
        ham, spam = replay.ask(mail(name)[len(imported) :]).by_class
        mistakes += np.sum(ham >= FLAGGED), np.sum(spam < FLAGGED)
    return mistakes


def main() -> None:
    print(aligned(own_mail()), aligned(untaught_kinds()), sep="\n\n", end="\n\n")
    mistakes = {order: mistakes_after_import(first) for order, first in ORDERS.items()}
    rows = [[order, *map(str, counts)] for order, counts in mistakes.items()]
    print(aligned([["Imported", "ham flagged", "spam not flagged"], *rows]))
    bounds = Bounds()
    for order in ("ham first", "spam first"):
        ratio = mistakes[order][Label.SPAM] / mistakes["mixed"][Label.SPAM]
        bounds.at_most(f"spam not flagged, {order} against mixed", ratio, 1.25, target=1.1)
    bounds.finish()


if __name__ == "__main__":
    run_benchmark(main)
