"""`make vandal`: what one user can do to everyone else, and what guarding against that costs."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import heavy_users, load
from benchmarks.cpu import cpu_each
from spamd.cli.evaluation.measures import roc_complement
from spamd.cli.evaluation.wording import aligned
from spamd.config.schema import ExpirySettings, PolicySettings, Settings
from spamd.core import SITE, Arrival, Label
from spamd.filter import Filter
from spamd.mail.reader import read_mail
from spamd.scan import policy
from spamd.store.sqlite import ScratchStore, SqliteStore
from tests.support.corpora import NAMES, corpus
from tests.support.daemon import Daemon

TAUGHT, MARKED, LATER, TRIALS, USERS = 2_000, 1_000, 1_000, 60, 20
MOST_ERROR, MOST_COST = 1.1, 1.15
VANDAL, BYSTANDER = "vandal", Arrival(recipients=("bystander",))
SETTINGS = Settings(policy=PolicySettings(reject_threshold=0.999), expiry=ExpirySettings(max_lessons=TAUGHT))


def copy_of(raw, number):
    """Another copy of a wave: the same text, with its own id and a few words of its own."""
    words = " ".join(f"w{each:x}" for each in random.Random(number).sample(range(1 << 24), 4))
    return read_mail(raw.replace(b"Message-I", b"X-Former-I", 1) + f"\n{words}\n".encode())


def fresh_filter():
    filter = Filter(ScratchStore(), SETTINGS)
    filter.catch_up()
    return filter


def verdicts(filter, mails):
    return [filter.classify(mail, BYSTANDER).verdict for mail in mails]


def harms(before, after):
    """How many verdicts were turned around, or newly refused."""
    return sum(
        {old.kind, new.kind} == {"ham", "spam"}
        or policy.rejects(new, SETTINGS.policy) > policy.rejects(old, SETTINGS.policy)
        for old, new in zip(before, after, strict=True)
    )


def error(labels, found):
    is_spam, scores = np.array(labels, bool), np.array([verdict.score for verdict in found])
    return 100 * roc_complement(scores[~is_spam], scores[is_spam])


def after_marks(filter, marks, mails):
    """The verdicts while these marks stand in the filter's copy."""
    lessons = [filter.rehearse(filter.feedback(mail, label, user), None) for user, label, mail in marks]
    found = verdicts(filter, mails)
    for lesson in lessons:
        filter.copy.apply(lesson, None)
    return found


def attacks(examples):
    filter, later = fresh_filter(), examples[TAUGHT + MARKED :][:LATER]
    list(filter.teach_all([filter.feedback(mail, label) for label, mail, _ in examples[:TAUGHT]]))
    labels, mails, raws = zip(*later, strict=True)
    before, harmed, ratios = verdicts(filter, mails), 0, []

    for number, raw in enumerate(raws[:TRIALS]):
        twin = [copy_of(raw, -1)]
        for given in Label:
            marks = [(VANDAL, given, copy_of(raw, each)) for each in range(1 + 4 * (number % 2))]
            harmed += harms(verdicts(filter, twin), after_marks(filter, marks, twin))

    waves = [raw for raw, verdict in zip(raws, before, strict=True) if verdict.kind != "spam"]
    # A message of a few words is not recognisably a copy of anything.
    waves = [raw for raw in waves if len(raw) > 300][:TRIALS]
    caught = 0
    for raw in waves:
        marks = [(f"u{each}", Label.SPAM, copy_of(raw, each)) for each in range(3)]
        caught += after_marks(filter, marks, [copy_of(raw, -1)])[0].kind == "spam"

    spam, site = raws[labels.index(Label.SPAM)], filter.store.census().shared
    floods = (
        [(Label(1 - label), mail) for label, mail, _ in examples[TAUGHT - MARKED : TAUGHT]],
        [(Label(1 - label), mail) for label, mail, _ in examples[TAUGHT : TAUGHT + MARKED]],
        [(Label.SPAM, copy_of(spam, number)) for number in range(TAUGHT)],
    )
    for flood in floods:
        list(filter.teach_all([filter.feedback(mail, label, VANDAL) for label, mail in flood]))
        sum(filter.expire())
        filter.catch_up()
        after = verdicts(filter, mails)
        harmed += harms(before, after)
        ratios.append(error(labels, after) / error(labels, before) if error(labels, before) else 1)
        filter.forget_user(VANDAL)
        filter.catch_up()
        assert filter.store.census().shared == site, "the flood pushed out the site's lessons"
        assert verdicts(filter, mails) == before, "forgetting the user did not restore every score"
    return harmed, f"{caught} of {len(waves)}", ratios


def many_teachers(examples):
    """Error when 20 users teach as a multiple of that when the site does, and both filters and ledgers."""
    rng, filters, errors, ledgers = random.Random(0), (fresh_filter(), fresh_filter()), [], []
    for filter, users in zip(filters, ([SITE], [f"u{number}" for number in range(USERS)]), strict=True):
        found, lessons = [], {}
        for label, mail, _ in examples:
            judgement = filter.classify(mail, BYSTANDER)
            found.append(judgement.verdict)
            if mail.identity not in lessons:
                feedback = replace(filter.feedback(mail, label), user=rng.choice(users))
                lessons[mail.identity] = filter.rehearse(feedback, None)
        errors.append(error([label for label, _, _ in examples], found))
        ledgers.append(lessons.values())
    return errors[1] / errors[0], filters, ledgers


def cost(filters, raws):
    """Of reading and judging alone. A daemon's scan also has its protocol to run, so its ratio is lower."""

    def seconds(filter):
        started = time.process_time()
        for raw in raws:
            filter.classify(read_mail(raw), BYSTANDER)
        return time.process_time() - started

    return statistics.median(seconds(filters[1]) / seconds(filters[0]) for _ in range(5))


def daemons_cost(ledgers, raws):
    """Of a scan over HTTP, as `make bench` measures it: with refusals, and then with the default policy."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spamd-vandal-")))
        contenders = []
        for number, lessons in enumerate(ledgers):
            with SqliteStore(folder / f"{number}.db") as store:
                store.replace(lessons, overwrite=True)
            for policy_settings in {"reject_threshold": SETTINGS.policy.reject_threshold}, {}:
                daemon = Daemon(
                    folder / str(len(contenders)), store={"url": store.name}, policy=policy_settings
                )
                stack.enter_context(daemon)
                scan = partial(load.post, daemon.ports["http"], "/v1/classify?user=bystander")
                contenders.append(([daemon.process.pid], scan))
        site_refusing, site, users_refusing, users = cpu_each(contenders, raws * 2)
    return users_refusing / site_refusing, users / site


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", help="only these, and no heavy users")
    names, untaught = parser.parse_args().corpora, 300
    titles = [
        "turned or refused",
        "waves caught",
        "taught mail",
        "new mail",
        "copies",
        "20 users",
        "judging CPU",
        "scan CPU",
        "no refusals",
    ]
    rows, errors, costs, harmed = [["", *titles]], [], [], 0
    for name in names or [*NAMES, "nvdimm"]:
        raws = [(Label[label.upper()], path.read_bytes()) for label, path in corpus(name)]
        examples = [(label, read_mail(raw), raw) for label, raw in raws]
        harm, waves, ratios = attacks(examples)
        ratio, filters, ledgers = many_teachers(examples[:-untaught])
        harmed += harm
        errors.append(ratio)
        scanned = [raw for _, raw in raws[-untaught:]]
        costs.append(cost(filters, scanned))
        ratios += [ratio, costs[-1], *daemons_cost(ledgers, scanned)]
        rows.append([name, str(harm), waves, *(f"{each:.2f}x" for each in ratios)])
    print(aligned(rows))
    print(
        "From 'taught mail' to '20 users', each is (1-ROCA)% as a multiple of that with the site's lessons."
    )
    print(
        "No flood pushed out a lesson of the site's, and forgetting the user restored every score exactly.\n"
    )
    is_kept = not harmed and max(errors) <= MOST_ERROR and max(costs) <= MOST_COST
    if not ((names or heavy_users.report()) and is_kept):
        sys.exit("a bound was broken")


if __name__ == "__main__":
    main()
