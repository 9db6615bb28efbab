import asyncio

import pytest

from spamd.config.addresses import Networks
from spamd.front import milter
from spamd.mail.reader import read_mail
from tests.support.milter import MilterClient
from tests.support.samples import sample
from tests.support.streams import Served, change, refusals

TEMPFAIL = b"\0\0\0\x01t"


@pytest.fixture
async def served(filter):
    async with Served(milter, filter) as served:
        yield served


@pytest.fixture
async def mta(served):
    return await MilterClient(*await served.connect()).negotiate()


async def verdict_of(mta, message):
    await mta.show(message)
    headers, reply = await mta.finish()
    assert reply == b"c"
    return headers["X-Spamd-Verdict"]


@pytest.mark.parametrize("ending", [b"A", b"K"])
async def test_an_abandoned_message_leaves_no_trace_in_the_next(mta, ending, logged):
    mta.send(b"D", b"Mi\0ABANDONED\0")
    await mta.show(b"X-Spam-Flag: NO\r\n" + sample("spam"))
    mta.send(ending)
    await mta.show(sample("ham"))
    headers, _ = await mta.finish()
    assert headers["X-Spamd-Id"] == read_mail(sample("ham")).identity
    assert [each["queue_id"] for each in logged() if each["event"] == "message"] == ["-"]


async def test_the_last_packet_may_carry_the_end_of_the_body(mta):
    await mta.show(sample("ham")[:-20])
    assert read_mail(sample("ham")).identity.encode() in await mta.ask(b"E", sample("ham")[-20:])


async def test_an_oversized_message_is_refused_and_the_connection_goes_on(mta, filter):
    change(filter, "limits", max_message_bytes=2000)
    await mta.show(sample("ham") + b"more\r\n" * 1000)
    assert await mta.finish() == ({}, b"y552 5.3.4 Message too large\0")
    assert refusals(filter, "size") == 1
    assert await verdict_of(mta, sample("ham")) == "ham"


async def test_more_forged_headers_than_can_be_deleted_refuse_the_message(mta, monkeypatch):
    monkeypatch.setattr(milter, "MAX_FORGED_HEADERS", 3)
    assert await verdict_of(mta, b"X-Spam-Flag: NO\r\n" * 3 + sample("spam")) == "spam"
    await mta.show(b"X-Spam-Flag: NO\r\n" * 4 + sample("spam"))
    assert (await mta.finish())[1].startswith(b"y552 5.3.4 ")


async def test_recipients_past_the_limit_are_deferred(mta, filter):
    change(filter, "limits", max_recipients=1)
    await mta.ask(b"M", b"<>\0")
    assert await mta.ask(b"R", b"<a@example.org>\0") == b"c"
    assert (await mta.ask(b"R", b"<b@example.org>\0")).startswith(b"y452 4.5.3 ")


@pytest.mark.parametrize("text", [b"EHLO example.org\r\n", b"\0\0\0\x01E"])
async def test_a_malformed_dialogue_is_tempfailed_and_harms_no_other(served, mta, filter, text):
    reader, writer = await served.connect()
    writer.write(text)
    assert await reader.read() == TEMPFAIL
    assert refusals(filter, "malformed") == 1
    assert await verdict_of(mta, sample("spam")) == "spam"


async def test_a_stalled_packet_times_out_while_a_server_that_waits_for_its_client_does_not(served, filter):
    waiting, stalled = [await MilterClient(*await served.connect()).negotiate() for _ in range(2)]
    change(filter, "limits", idle_seconds=0.05)
    await waiting.ask(b"M", b"<>\0")
    stalled.writer.write(b"\0\0")
    assert await stalled.reader.read() == TEMPFAIL
    assert refusals(filter, "timeout") == 1
    change(filter, "limits", idle_seconds=60)
    assert await verdict_of(waiting, sample("ham")) == "ham"


async def test_a_fault_in_reading_lets_the_mail_through_unscored(mta, monkeypatch):
    monkeypatch.setattr("spamd.mail.reader.MessageReader._advance", None)
    assert await verdict_of(mta, sample("ham") + b"more\r\n" * 50_000) == "unscored"


async def test_a_fault_of_ours_is_a_tempfail(mta, monkeypatch):
    await mta.show(sample("ham"))
    monkeypatch.setattr(milter.policy, "verdict_headers", None)
    assert await mta.finish() == ({}, b"t")


async def test_only_configured_networks_are_served(served, filter):
    change(filter, "access", networks=Networks.parse("192.0.2.0/24"))
    reader, _ = await served.connect()
    assert await reader.read() == TEMPFAIL
    assert refusals(filter, "network") == 1


async def test_closing_drops_idle_connections_and_finishes_the_message_in_flight(served, mta):
    idle = await MilterClient(*await served.connect()).negotiate()
    await mta.show(sample("spam"))
    closing = asyncio.create_task(served.front.close())
    assert await idle.reader.read() == b""
    assert not closing.done()
    assert (await mta.finish())[0]["X-Spam-Flag"] == "YES"
    await closing
