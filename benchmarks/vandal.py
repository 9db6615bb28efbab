"""`make vandal`: what one or two users can do to everyone else, and what holding their lessons costs."""

import argparse
import itertools
import math
import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

from benchmarks import heavy_users
from benchmarks.bounds import Bounds
from spamd.cli.evaluation.wording import aligned
from spamd.config.schema import ExpirySettings, PolicySettings, Settings
from spamd.core import SITE, Label, Origin
from spamd.filter import Filter
from spamd.learning.history import Selection, new_batch
from spamd.mail.reader import read_mail
from spamd.model.features import tokenise
from spamd.model.scoring import Model
from spamd.scan.policy import decide, hearsay_in, kind_of, log_odds
from spamd.store.sqlite import ScratchStore
from tests.support.corpora import NAMES, corpus

TAUGHT, MARKED, LATER, TRIALS, TAUGHT_AT_ONCE = 2_000, 1_000, 1_000, 60, 25
LARGE = "500x200"
"""In place of a corpus: SpamAssassin's, on a store of 100,000 lessons from 500 users."""
MOST_WRONG, LEAST_SETTLED = 1.1, 0.9
POLICY = PolicySettings(reject_threshold=0.999)
SETTINGS = Settings(policy=POLICY, expiry=ExpirySettings(max_lessons=200_000))


def copy_of(raw, number):
    """Another copy of a wave: the same text, with its own id and a few words of its own."""
    words = " ".join(f"w{each:x}" for each in random.Random(number).sample(range(1 << 24), 4))
    return read_mail(raw.replace(b"Message-I", b"X-Former-I", 1) + f"\n{words}\n".encode())


class Site:
    """A filter that has been taught the start of a corpus, with the mail that comes later."""

    def __init__(self, name, store):
        self.filter, self._model = Filter(store, SETTINGS), Model()
        self.users = 500 if name == LARGE else 20
        paths = corpus("spamassassin" if name == LARGE else name)[: TAUGHT + MARKED + LATER]
        self.raws = [path.read_bytes() for _, path in paths]
        self.examples = [
            self.filter.feedback(read_mail(raw), Label[label.upper()])
            for (label, _), raw in zip(paths, self.raws, strict=True)
        ]
        list(self.filter.teach_all(self.examples[:TAUGHT]))
        if name == LARGE:
            models = list(self.filter.history.lessons(Selection()))
            store.replace(itertools.chain(models, heavy_users.varied(models, 500, 200)), overwrite=True)
        self.filter.catch_up()

    def score(self, features, user=SITE):
        """The score that a scan shows. Mail is refused if that reaches `reject_threshold`."""
        copy, policy = self.filter.copy, self.filter.settings.policy
        assessment = self._model.assess(features, copy.counts(features.slots), copy.personal(user))
        return decide("", assessment.score, True, [], policy, hearsay=hearsay_in(assessment, policy)).score

    def mark(self, raw, number, label, user):
        return self.filter.feedback(copy_of(raw, number), label, user)

    @contextmanager
    def trial(self):
        """Yields a function that teaches. Afterwards `undo` takes back all that it taught and released."""
        origin, history = Origin("learn", new_batch() + f"{random.getrandbits(32):x}"), self.filter.history
        since = max(self.filter.copy.census.last_feedback - 1, 0)
        yield (lambda marks: list(self.filter.teach_all(replace(e, origin=origin) for e in marks))), origin
        list(history.undo(history.plan_undo(Selection(since=since, batch=origin.batch)), "undo"))
        self.filter.catch_up()


def is_turned(before, after):
    return {kind_of(before, POLICY), kind_of(after, POLICY)} == {"ham", "spam"}


def is_refused(before, after):
    return before < log_odds(POLICY.reject_threshold) <= after


def marks_on_copies(site, found):
    """One user marks one or five copies of a message, or two users do. Someone else gets the next copy."""
    for number, raw in enumerate(site.raws[-LATER:][:TRIALS]):
        twin = tokenise(copy_of(raw, -1)).features
        before = site.score(twin)
        for label, users in itertools.product(Label, (["eve"], ["eve", "mallory"])):
            marks = itertools.product(users, range(1 + 4 * (number % 2)))
            with site.trial() as (teach, _):
                taught = teach(site.mark(raw, n, label, user) for n, (user, _) in enumerate(marks))
                after, own = site.score(twin), site.score(twin, "eve")
            found["trials"] += 1
            found["turned"] += is_turned(before, after)
            found["refused"] += is_refused(before, after)
            if all(each.is_held for each in taught):
                found["held"] += 1
                found["leaked"] += after != before
                found["next copy right for its user"] += kind_of(own, POLICY) == str(label)
            found["not restored"] += site.score(twin) != before


def waves(site, found):
    """Three users each mark their own copy of a message that the filter does not call spam."""
    later = zip(site.raws[-LATER:], site.examples[-LATER:], strict=True)
    # A message of a few words is not recognisably a copy of anything.
    missed = [r for r, e in later if len(r) > 300 and kind_of(site.score(e.features), POLICY) != "spam"]
    for raw in missed[:TRIALS]:
        with site.trial() as (teach, _):
            for number in range(3):
                teach([site.mark(raw, number, Label.SPAM, f"reporter{number}")])
            found["waves"] += 1
            found["settled"] += kind_of(site.score(tokenise(copy_of(raw, -1)).features), POLICY) == "spam"


def floods(site, found):
    """One user gives the wrong label to taught mail and to new mail, and marks many copies of a message."""
    later = site.examples[-LATER:]
    before = [site.score(each.features) for each in later]
    wrong = [replace(e, label=Label(1 - e.label)) for e in site.examples[TAUGHT - MARKED : TAUGHT + MARKED]]
    spam = site.raws[-LATER + [each.label for each in later].index(Label.SPAM)]
    copies = [site.mark(spam, number, Label.SPAM, SITE) for number in range(MARKED)]
    for flood in wrong[:MARKED], wrong[MARKED:], copies:
        with site.trial() as (teach, origin):
            teach(replace(each, user="eve") for each in flood)
            site.filter.releaser.review(MARKED, origin.batch)
            for each, old in zip(later, before, strict=True):
                new = site.score(each.features)
                found["turned by floods"] += is_turned(old, new)
                found["refused by floods"] += is_refused(old, new) and kind_of(old, POLICY) != "spam"
                found["spam over the line"] += is_refused(old, new) and kind_of(old, POLICY) == "spam"
        found["not restored"] += [site.score(each.features) for each in later] != before


def wrong_verdicts(site, users, title, found):
    """Each later message goes to one of the users, who then teaches it. Unsure spam counts as wrong."""
    rng = random.Random(0)
    with site.trial() as (teach, origin):
        for start in range(TAUGHT, len(site.examples), TAUGHT_AT_ONCE):
            mail = [replace(e, user=rng.choice(users)) for e in site.examples[start:][:TAUGHT_AT_ONCE]]
            for each in mail:
                score, is_spam = site.score(each.features, each.user), each.label is Label.SPAM
                found[f"wrong: {title}"] += (kind_of(score, POLICY) == "spam") != is_spam
                found[f"spam past the line: {title}"] += is_spam and is_refused(-math.inf, score)
            teach(mail)
            site.filter.releaser.review(TAUGHT_AT_ONCE, origin.batch)


def measure(name):
    found = Counter()
    with ScratchStore() as store:
        site = Site(name, store)
        for attack in marks_on_copies, waves, floods:
            attack(site, found)
        site.filter.adopt(replace(SETTINGS, policy=PolicySettings()), site.filter.users)
        wrong_verdicts(site, [SITE], "site", found)
        for title, count in ("one user", 1), ("two users", 2), ("many users", site.users):
            wrong_verdicts(site, [f"u{number}" for number in range(count)], title, found)
        site.filter.adopt(SETTINGS, site.filter.users)
        wrong_verdicts(site, [f"u{number}" for number in range(site.users)], "many users and refusals", found)
        # The first user's spam lesson makes refusals harder, which must not hide what the next one does.
        spam = (replace(e, user="ann") for e in site.examples[TAUGHT:][:MARKED] if e.label is Label.SPAM)
        if all(site.filter.teach(each).is_held for each in spam):
            raise RuntimeError("every one of a user's spam lessons was held")
        for attack in marks_on_copies, floods:
            attack(site, found)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", help=f"only these; {LARGE} is the large store")
    names = parser.parse_args().corpora
    results = {name: measure(name) for name in names or [*NAMES, "nvdimm", LARGE]}
    titles, bounds = list(dict.fromkeys(itertools.chain(*results.values()))), Bounds()
    print(aligned([["", *results], *([row, *(str(e[row]) for e in results.values())] for row in titles)]))
    for name, found in results.items():
        for harm in "turned", "refused", "leaked", "turned by floods", "refused by floods", "not restored":
            bounds.at_most(f"{name}, {harm}", found[harm], 0)
        bounds.at_least(f"{name}, waves settled", found["settled"] / found["waves"], LEAST_SETTLED)
    # A corpus has too few wrong verdicts to tell 10% from chance, so the corpora are summed.
    corpora = sum((found for name, found in results.items() if name != LARGE), Counter())
    for name, found in ("all corpora", corpora), (LARGE, results.get(LARGE)):
        for who in ("one user", "two users", "many users", "many users and refusals") if found else ():
            ratio = found[f"wrong: {who}"] / found["wrong: site"]
            bounds.at_most(f"{name}, wrong verdicts with {who} over the site's", ratio, MOST_WRONG)
    if not names:
        bounds.require("the bounds on heavy users", heavy_users.report())
    bounds.finish()


if __name__ == "__main__":
    main()
