"""The filter, with its policy and log lines."""

import asyncio
import gc
import threading
import weakref
from dataclasses import replace

import pytest

from spamd import logs
from spamd.config.schema import PolicySettings
from spamd.core import Arrival, Label, Verdict
from spamd.errors import StoreUnavailable
from spamd.mail.reader import read_mail
from spamd.scan.treatment import verdict_headers
from tests.support.samples import arrived, sample


async def scan(filter, raw, *recipients):
    return await filter.mail.scan(arrived(raw), Arrival(recipients=recipients))


async def teach(filter, mail, label, user=""):
    return (await filter.lessons.teach(mail, label, user, "http")).outcome


async def teach_recent(filter, identity, label):
    taught = await filter.lessons.teach_recent(identity, label, "", "http")
    return taught and taught.outcome


async def test_a_message_is_freed_without_waiting_for_the_garbage_collector(filter):
    message = arrived(sample("spam"))
    reference = weakref.ref(message)
    gc.disable()
    try:
        await filter.mail.scan(message, Arrival(recipients=("ann@example.org", "bob@example.org")))
        del message
        assert reference() is None
    finally:
        gc.enable()


async def test_mail_to_several_users_gets_the_strictest_of_their_verdicts(filter):
    raw = sample("spam")
    await teach(filter, read_mail(raw), Label.HAM, "Ann@example.org")
    await teach(filter, read_mail(raw), Label.SPAM, "bob@example.org")
    both = await scan(filter, raw, "bob@example.org", "ann+lists@example.org")
    assert (both.verdict.kind, [each.kind for each in both.by_recipient]) == ("spam", ["spam", "ham"])
    assert (await scan(filter, raw, "ann@example.org")).verdict.kind == "ham"


@pytest.mark.parametrize("copies", ["one", "by verdict"])
async def test_one_users_lessons_and_threshold_change_nothing_in_anothers_copy(filter, trained, copies):
    async def carried(raw, *recipients):
        scanned = await filter.mail.scan(arrived(raw), Arrival(recipients=recipients), copies)
        return [(each.kind, each.score) for each in scanned.by_recipient]

    policy = PolicySettings(user_thresholds={"cat": 1e-200})
    trained.adopt(replace(trained.settings, policy=policy), trained.users)
    marked, similar = sample("ham", 1), sample("ham", 1) + b"One more line.\r\n"
    before = [await carried(raw, "bob") for raw in (marked, similar)]
    await teach(filter, read_mail(marked), Label.SPAM, "ann")
    assert await carried(similar, "ann") != before[1]
    for raw, [alone] in zip((marked, similar), before, strict=True):
        assert (await carried(raw, "ann", "cat", "bob"))[2] == alone
    assert [kind for kind, _ in await carried(marked, "ann", "cat")] == ["spam", "spam"]


async def test_a_fault_in_scoring_leaves_mail_unscored_and_its_text_out_of_the_log(
    filter, metrics, monkeypatch, capsys
):
    logs.configure("text", "info")
    monkeypatch.setattr("spamd.scan.pipeline.tokenise", lambda mail: int(mail.subject))
    mail = read_mail(sample("ham"))
    assert (await scan(filter, sample("ham"), "ann")).by_recipient == (Verdict("unscored", 0, mail.identity),)
    logged = capsys.readouterr().err
    assert "fault=ValueError" in logged and mail.subject not in logged
    assert b"spamd_scan_failures_total 1" in metrics.render()


async def test_a_store_that_hangs_holds_up_neither_scoring_nor_the_record(filter, trained, monkeypatch):
    await teach(filter, read_mail(sample("ham", 1)), Label.HAM, "ann")
    trained.copy.position = None
    trained.catch_up()
    thawed = threading.Event()
    for method in ("lessons_of", "put"):
        monkeypatch.setattr(trained.store, method, lambda *_, **__: thawed.wait(60) and [])
    flushing = asyncio.create_task(filter.flush())
    assert (await scan(filter, sample("spam"), "ann")).verdict.kind == "spam"
    assert not flushing.done()
    thawed.set()
    await flushing


@pytest.mark.parametrize(
    ("kind", "score", "flag", "status"),
    [
        ("spam", 2.1973, "YES", "Yes, score=2.2 required=2.2"),
        ("unsure", 2.19, "NO", "No, score=2.1 required=2.2"),
        ("ham", -31.27, "NO", "No, score=-31.3 required=2.2"),
        ("unscored", 9.0, "NO", "No, score=0.0 required=2.2"),
    ],
)
def test_the_headers_agree_with_each_other_even_after_rounding(kind, score, flag, status):
    headers = dict(verdict_headers(Verdict(kind, score, "abc"), PolicySettings()))
    assert [headers["X-Spam-Flag"], headers["X-Spam-Status"], headers["X-Spamd-Verdict"]] == [
        flag,
        status,
        kind,
    ]
    assert ("X-Spamd-Probability" in headers) == (kind != "unscored")


async def test_feedback_that_waited_behind_a_hanging_store_does_not_each_wait_again(
    filter, trained, monkeypatch
):
    def time_out(keys, *_, **__):
        calls.append(keys)
        trained.copy.failure = StoreUnavailable("timed out")
        raise trained.copy.failure

    calls = []
    monkeypatch.setattr(trained.store, "look", time_out)
    teaching = [teach(filter, read_mail(sample("ham", number)), Label.HAM) for number in range(8)]
    assert {type(each) for each in await asyncio.gather(*teaching, return_exceptions=True)} == {
        StoreUnavailable
    }
    assert len(calls) == 1
