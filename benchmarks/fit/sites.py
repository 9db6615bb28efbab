"""Each corpus as the mail of one site, tokenised once and kept in a file."""

import hashlib
import pickle
import random
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

import numpy as np
from msgspec import structs

from benchmarks.fit.notices import notices
from spamd.cli.evaluation.corpus import from_index
from spamd.core import SLOTS, Features, Label
from spamd.mail.content import Mail, Part
from spamd.mail.reader import read_mail
from spamd.mailboxes.index import read_index
from spamd.model.features import tokenise
from tests.support.corpora import NAMES, corpus_index

FOLDER = Path.home() / ".cache/spamd-fit"
READING = ("spamd/mail/**/*.py", "spamd/model/features/*.py", "benchmarks/fit/sites.py")
CORPORA = (*NAMES, "turkish", "sms", "nvdimm")
MIXED = ("spamassassin", "nvdimm")
"""Together these make a large site that has old and new headers, and was never taught a notice."""
KINDS = {name: "enron" if name.startswith("enron") else name for name in CORPORA}
"""Ham is strange to a site if it comes from a corpus of another kind."""
TAUGHT_SHARE = 0.6
"""Padded spam and strange ham are scored when this much of the site's mail has been taught."""
SAMPLE = 200
PADDINGS = ("ham after", "other text after", "ham before", "ham on both sides", "ham as plain part")


class Message(NamedTuple):
    label: Label
    identity: str
    features: Features
    has_html: bool


@dataclass(frozen=True)
class Site:
    messages: list[Message]
    padded: dict[str, list[Message]]
    """The same later spam under each of PADDINGS, and under "none"."""
    strange: dict[str, list[Message]]
    """Ham by the corpus that it comes from."""
    notices: list[Message]


def taught_part(mail: list) -> list:
    return mail[: int(TAUGHT_SHARE * len(mail))]


def ham_sample(labels: list[Label]) -> list[int]:
    """The positions of the ham that other sites are asked about."""
    return random.Random(0).sample([at for at, label in enumerate(labels) if label == Label.HAM], SAMPLE)


def strangers(name: str) -> list[str]:
    return [other for other in CORPORA if KINDS[other] != KINDS[name]]


@cache
def site(*names: str) -> Site:
    """Its slots are renumbered, the commonest first, so that a replay stays in the processor's cache."""
    (messages, padded), *others = map(tokenised, names)
    messages += [message for more, _ in others for message in more]
    strange = {} if others else {other: _strange_ham(other) for other in strangers(names[0])}
    uses = np.bincount(np.concatenate([each.features.slots for each in messages]), minlength=SLOTS)
    used = uses.nonzero()[0]
    numbers = np.full(SLOTS, len(used), np.uint32)  # What the site never teaches can share one empty slot.
    numbers[used[np.argsort(-uses[used], kind="stable")]] = np.arange(len(used))

    def renumbered(some: list[Message]) -> list[Message]:
        return [
            m._replace(features=structs.replace(m.features, slots=numbers[m.features.slots])) for m in some
        ]

    padded, strange = ({key: renumbered(some) for key, some in each.items()} for each in (padded, strange))
    return Site(renumbered(messages), padded, strange, renumbered(_notices()))


@cache
def _notices() -> list[Message]:
    return [_message(Label.HAM, read_mail(raw)) for raw in notices()]


@cache
def _strange_ham(name: str) -> list[Message]:
    messages, _ = tokenised(name)
    return [messages[at] for at in ham_sample([message.label for message in messages])]


def tokenised(name: str) -> tuple[list[Message], dict[str, list[Message]]]:
    path = FOLDER / f"{name}.{digest(*READING)}.pickle"
    if not path.exists():
        mails = [(each.label, each.arriving) for each in from_index(read_index(corpus_index(name)))]
        padded = _padded_spam(mails) if name in NAMES else {}
        write_whole(path, pickle.dumps(([_message(*each) for each in mails], padded)))
    return pickle.loads(path.read_bytes())


@cache
def digest(*patterns: str) -> str:
    """Of these source files, so that nothing saved is used once the code that made it has changed."""
    root = Path(__file__).parents[2]
    paths = sorted(path for pattern in patterns for path in root.glob(pattern) if path.name != "tuning.py")
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12]


def write_whole(path: Path, content: bytes) -> None:
    """An interrupted run leaves no half of a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".new").write_bytes(content)
    path.with_suffix(".new").replace(path)


def _message(label: Label, mail: Mail) -> Message:
    has_html = any(part.content_type == "text/html" for part in mail.parts)
    return Message(label, mail.identity, tokenise(mail).features, has_html)


def _text(mail: Mail) -> str:
    return " ".join(word for part in mail.parts if not part.is_fallback for word in part.text.split())


def _padded_spam(mails: list[tuple[Label, Mail]]) -> dict[str, list[Message]]:
    """The padding is running text: ham that the site has taught, or Python's reference manual."""
    chance, earlier = random.Random(0), taught_part(mails)
    ham = [_text(mail) for label, mail in earlier if label == Label.HAM]
    own = " ".join(chance.sample(ham, len(ham)))
    other = " ".join(" ".join(topics.values()).split())

    def page(text: str, length: int) -> str:
        start = chance.randrange(len(text) - length)
        return text[start : start + length]

    padded: dict[str, list[Message]] = {layout: [] for layout in ("none", *PADDINGS)}
    later = [mail for label, mail in mails[len(earlier) :] if label == Label.SPAM and _text(mail)]
    for spam in chance.sample(later, SAMPLE):
        versions = (
            spam,
            _between("", spam, page(own, 3000)),
            _between("", spam, page(other, 4000)),
            _between(page(own, 3000), spam, ""),
            _between(page(own, 6000), spam, page(own, 3000)),
            _behind(page(own, 3000), spam),
        )
        for layout, version in zip(padded, versions, strict=True):
            padded[layout].append(_message(Label.SPAM, version))
    return padded


def _between(before: str, spam: Mail, after: str) -> Mail:
    parts = list(spam.parts)
    first, *_ = shown = [at for at, part in enumerate(parts) if part.text and not part.is_fallback]
    parts[first] = structs.replace(parts[first], text=f"{before}\n{parts[first].text}")
    parts[shown[-1]] = structs.replace(parts[shown[-1]], text=f"{parts[shown[-1]].text}\n{after}")
    return replace(spam, parts=tuple(parts))


def _behind(cover: str, spam: Mail) -> Mail:
    """The spam as the HTML that people see, with `cover` as its plain alternative."""
    seen = [part for part in spam.parts if not part.is_fallback]
    html = [structs.replace(part, content_type="text/html") if part.text else part for part in seen]
    return replace(spam, parts=(Part("text/plain", text=cover, is_fallback=True), *html))
