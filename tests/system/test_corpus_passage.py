import itertools

import pytest

from tests.support.corpora import corpus
from tests.support.daemon import Daemon
from tests.support.nexthop import NextHop
from tests.support.samples import train
from tests.support.smtpclient import Client, for_smtp, without_verdict

pytestmark = pytest.mark.slow


def without_old_verdicts(message):
    """The slow, obvious way to drop the X-Spam* fields of a header."""
    lines = message.split(b"\r\n")
    header = list(itertools.takewhile(bool, lines))
    kept, is_verdict = [], False
    for line in header:
        if not line.startswith((b" ", b"\t")):
            is_verdict = line.lower().startswith(b"x-spam")
        if not is_verdict:
            kept.append(line)
    return b"\r\n".join(kept + lines[len(header) :])


def test_a_whole_corpus_passes_unchanged_but_for_verdict_headers(tmp_path):
    paths, changed = [path for _, path in corpus("spamassassin")], []
    with NextHop() as hop, train(Daemon(tmp_path, smtp={"relay": hop.address})) as daemon:
        with Client(daemon.ports["smtp"]) as client:
            for path in paths:
                message = for_smtp(path.read_bytes())
                assert client.send(message).startswith("250"), path
                if without_verdict(hop.delivered.pop().data) != without_old_verdicts(message):
                    changed.append(path.name)
        assert changed == []
        assert daemon.metric("spamd_messages_total") == len(paths) == 6_046
        assert daemon.metric("spamd_messages_total", verdict="unscored") == 0
