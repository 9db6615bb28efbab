"""The real filter on a scratch store, taught and asked with raw messages."""

import random
from email.message import EmailMessage
from functools import cache

from spamd.config.schema import Settings
from spamd.core import SITE, Arrival, Label
from spamd.filter import Filter
from spamd.mail.reader import read_mail
from spamd.model.features import tokenise
from spamd.store.sqlite import ScratchStore
from tests.support.samples import sample


def message(text, subject="hello", sender="someone@example.net", subtype="plain", **content):
    built = EmailMessage()
    built["From"], built["To"], built["Subject"] = sender, "alice@example.org", subject
    built.set_content(text, subtype=subtype, **content)
    return built


def wave(copy, name="wave", style="ham"):
    """Copies of a message in the style of the site's ham or spam, with some words of its own."""
    familiar = sample(style, 0).partition(b"\r\n\r\n")[2].decode().split()
    own = [f"{name}{each}x" for each in random.Random(name).sample(range(1_000), 60)]
    return message(" ".join([*familiar, *own, f"copy{copy}x"]), f"About {name}", f"{name}@example.com")


def mail_of(given):
    """A Mail from a Mail, bytes or an EmailMessage."""
    return read_mail(bytes(given)) if isinstance(given, bytes | EmailMessage) else given


def names_of(given):
    tokens = tokenise(mail_of(given))
    return {tokens.name(index) for index in range(len(tokens.features.slots))}


def verdict_of(filter, given, user=SITE, clues=0):
    judgement = filter.classify(mail_of(given), Arrival(recipients=(user,)))
    return judgement.explained(clues) if clues else judgement.verdict


@cache
def _taught_store(samples):
    filter = Filter(ScratchStore(), Settings())
    filter.catch_up()
    taught = [(read_mail(sample(str(label), 1000 + n)), label) for n in range(samples) for label in Label]
    list(filter.teach_all(filter.feedback(mail, label) for mail, label in taught))
    return filter.store


class Learner:
    def __init__(self, samples=0):
        store = ScratchStore()
        if samples:  # Hundreds of tests start from the same lessons, and copying is quicker than teaching.
            _taught_store(samples)._db.backup(store._db)
        self.filter = Filter(store, Settings())
        self.filter.catch_up()

    def teach(self, given, label, user=SITE):
        return self.filter.teach(self.filter.feedback(mail_of(given), Label[label.upper()], user))

    def forget(self, given, user=SITE):
        return self.filter.teach(self.filter.feedback(mail_of(given), None, user))

    def verdict(self, given, user=SITE, clues=0):
        return verdict_of(self.filter, given, user, clues)

    def score(self, given, user=SITE):
        return self.verdict(given, user).score

    def counts(self, features):
        return self.filter.copy.counts(features.slots)
