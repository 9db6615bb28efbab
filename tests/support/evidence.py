"""A filter with settings as a postmaster writes them, and mail from outside."""

import tempfile
from pathlib import Path

from spamd.config.loading import Source
from spamd.core import Arrival
from spamd.mail.reader import read_mail
from tests.support.learner import Learner

CLIENT = "192.0.2.7"


def settings_from(text):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "spamd.toml").write_text(text)
        return Source(Path(folder) / "spamd.toml").load()


def filter_with(text, samples=0):
    filter = Learner(samples).filter
    filter.adopt(settings_from(text), filter.users)
    return filter


def judge(filter, message, peer=CLIENT, **arrival):
    return filter.classify(read_mail(bytes(message)), Arrival(peer, **arrival), lambda: [bytes(message)])


def found(filter, message, peer=CLIENT, **arrival):
    return [finding.name for finding in judge(filter, message, peer, **arrival).verdict.findings]
