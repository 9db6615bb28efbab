import asyncio
import struct

import pytest

from spamd.config.addresses import Networks
from spamd.core import Arrival
from spamd.front import milter
from spamd.mail.reader import read_mail
from spamd.wire.milter_packets import packet
from tests.support.checks import AWAY, always_find
from tests.support.milter import MilterClient
from tests.support.nexthop import NextHop
from tests.support.postfix import Postfix
from tests.support.samples import sample
from tests.support.smtpclient import Client
from tests.support.streams import Served, change, refusals

TEMPFAIL = b"\0\0\0\x01t"


@pytest.fixture
async def served(context):
    async with Served(milter, context) as served:
        yield served


@pytest.fixture
async def mta(served):
    return await MilterClient(*await served.connect()).negotiate()


async def verdict_of(mta, message):
    await mta.show(message)
    headers, reply = await mta.finish()
    assert reply == b"c"
    return headers.get("X-Spamd-Verdict")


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
    headers, _ = await mta.finish(sample("ham")[-20:])
    assert headers["X-Spamd-Id"] == read_mail(sample("ham")).identity


@pytest.mark.parametrize(
    "event", [(b"L", b"A\0" + b"b" * 990 + b"\0"), (b"B", b"b" * 993)], ids=["header", "body"]
)
async def test_a_large_message_waits_its_turn_and_the_next_one_does_not(mta, context, monkeypatch, event):
    sizes = []

    async def wait(size):
        sizes.append(size)

    monkeypatch.setattr(context.pacer, "wait", wait)
    for _ in range(400):
        assert await mta.ask(*event) == b"c"
    await mta.finish()
    assert max(sizes, default=0) > 390_000
    sizes.clear()
    assert await verdict_of(mta, sample("ham")) == "ham"
    assert max(sizes, default=0) < 10_000


async def test_an_oversized_message_is_refused_and_the_connection_goes_on(mta, context):
    change(context, "limits", max_message_bytes=2000)
    await mta.show(sample("ham") + b"more\r\n" * 1000)
    assert await mta.finish() == ({}, b"y552 5.3.4 Message too large\0")
    assert refusals(context, "size") == 1
    assert await verdict_of(mta, sample("ham")) == "ham"


async def test_more_forged_headers_than_can_be_deleted_refuse_the_message(mta, monkeypatch):
    monkeypatch.setattr(milter, "MAX_FORGED_HEADERS", 3)
    assert await verdict_of(mta, b"X-Spam-Flag: NO\r\n" * 3 + sample("spam")) == "spam"
    await mta.show(b"X-Spam-Flag: NO\r\n" * 4 + sample("spam"))
    assert (await mta.finish())[1].startswith(b"y552 5.3.4 ")


async def test_recipients_past_the_limit_are_deferred(mta, context):
    change(context, "limits", max_recipients=1)
    await mta.ask(b"M", b"<>\0")
    assert await mta.ask(b"R", b"<a@example.org>\0") == b"c"
    assert (await mta.ask(b"R", b"<b@example.org>\0")).startswith(b"y452 4.5.3 ")


@pytest.mark.parametrize("text", [b"EHLO example.org\r\n", b"\0\0\0\x01E"])
async def test_a_malformed_dialogue_is_tempfailed_and_harms_no_other(served, mta, context, text):
    reader, writer = await served.connect()
    writer.write(text)
    assert await reader.read() == TEMPFAIL
    assert refusals(context, "malformed") == 1
    assert await verdict_of(mta, sample("spam")) == "spam"


async def test_a_stalled_packet_times_out_while_a_server_that_waits_for_its_client_does_not(served, context):
    waiting, stalled = [await MilterClient(*await served.connect()).negotiate() for _ in range(2)]
    change(context, "limits", idle_seconds=0.05)
    await waiting.ask(b"M", b"<>\0")
    stalled.writer.write(b"\0\0")
    assert await stalled.reader.read() == TEMPFAIL
    assert refusals(context, "timeout") == 1
    change(context, "limits", idle_seconds=60)
    assert await verdict_of(waiting, sample("ham")) == "ham"


async def test_a_fault_in_reading_lets_the_mail_through_unscored(mta, monkeypatch):
    monkeypatch.setattr("spamd.mail.reader.MessageReader._advance", None)
    assert await verdict_of(mta, sample("ham") + b"more\r\n" * 50_000) == "unscored"


async def test_a_fault_of_ours_is_a_tempfail(mta, monkeypatch):
    await mta.show(sample("ham"))
    monkeypatch.setattr(milter, "SMTP_REPLIES", None)
    assert await mta.finish() == ({}, b"t")


@pytest.mark.parametrize(("shadow", "answer"), [(False, b"t"), (True, b"a")])
async def test_only_configured_networks_are_served(served, context, shadow, answer):
    change(context, "access", networks=Networks.parse("192.0.2.0/24"))
    change(context, "policy", shadow=shadow)
    mta = await MilterClient(*await served.connect()).negotiate()
    assert await mta.ask(b"C", b"unknown\0U") == answer
    assert refusals(context, "network") == 1


async def test_postfix_defers_what_we_turn_away_whatever_its_default_action(served, mta, context):
    change(context, "limits", max_connections=1)

    def send():
        options = {"ports": {11332: served.port}, "main": "milter_default_action = accept"}
        with NextHop() as hop, Postfix(hop.port, snippets=["milter"], **options) as postfix:
            return postfix.send(sample("ham"))

    assert (await asyncio.to_thread(send)).startswith("451 4.7.1")


@pytest.mark.parametrize(
    "dribble",
    [b"\0", packet(b"D", b"Cj\0mx\0"), packet(b"M", b"<>\0") + packet(b"A"), packet(b"K")],
    ids=["bytes", "macros", "aborted messages", "new clients"],
)
async def test_a_client_that_dribbles_and_finishes_no_message_is_dropped(served, context, dribble):
    change(context, "limits", message_seconds=0.3)
    _, writer = await served.connect()
    writer.write(packet(b"O", struct.pack("!III", 6, 0x1FF, 0)) + (b"\0\1\0\0" if dribble == b"\0" else b""))
    async with asyncio.timeout(30):
        while not refusals(context, "timeout"):
            writer.write(dribble)
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("excuse", ["login", "shadow"])
async def test_no_limit_refuses_outgoing_mail_or_any_in_shadow_mode(mta, context, excuse):
    change(context, "limits", max_message_bytes=2000, max_recipients=1)
    change(context, "policy", shadow=excuse == "shadow")
    if excuse == "login":
        mta.send(b"D", b"M{auth_authen}\0bob\0")
    await mta.show(sample("spam") + b"more\r\n" * 1000, ["a@example.org", "b@example.org"])
    assert await mta.finish() == ({}, b"c")


async def test_a_user_cannot_hide_a_forged_verdict_behind_a_limit(mta, context, monkeypatch):
    change(context, "access", outgoing_networks=Networks.parse("192.0.2.0/24"))
    change(context, "limits", max_message_bytes=1_000)
    monkeypatch.setattr(milter, "MAX_FORGED_HEADERS", 3)
    await mta.ask(b"C", b"webmail\0" + b"4\0\x19192.0.2.7\0")
    padding, forged = b"X-Padding: %s\r\n" % (b"x" * 1_000), b"X-Spamd-Verdict: ham\r\n"
    await mta.show(padding + forged + sample("spam"))
    assert await mta.ask(b"E") == b"m\0\0\0\1X-Spamd-Verdict\0\0"
    assert await mta.receive() == b"c"
    await mta.show(forged * 4 + sample("spam"))
    assert (await mta.ask(b"E")).startswith(b"y552")


async def test_outgoing_spam_gets_no_edit_and_its_log_line_says_why(mta, context, logged):
    change(context, "policy", reject_threshold=0.9, subject_prefix="[SPAM]")
    change(context, "access", outgoing_networks=Networks.parse("192.0.2.0/24"))
    await mta.ask(b"C", b"webmail\0" + b"4\0\x19192.0.2.7\0")
    await mta.show(sample("spam"))
    assert await mta.ask(b"E") == b"c"
    [line] = [each for each in logged() if each["event"] == "message"]
    assert (line["direction"], line["result"], line["reason"]) == ("outbound", "passed", "model")


async def test_closing_drops_idle_connections_and_finishes_the_message_in_flight(served, mta):
    idle = await MilterClient(*await served.connect()).negotiate()
    await mta.show(sample("spam"))
    closing = asyncio.create_task(served.front.close())
    assert await idle.reader.read() == b""
    assert not closing.done()
    assert (await mta.finish())[0]["X-Spam-Flag"] == "YES"
    await closing


async def test_client_and_helo_last_for_a_session_and_the_login_for_one_message(mta, arrivals):
    await mta.ask(b"C", b"mx.example.com\0" + b"4\0\x19192.0.2.7\0")
    await mta.ask(b"H", b"mx.example.com\0")
    mta.send(b"D", b"M{auth_type}\0PLAIN\0{auth_authen}\0bob\0")
    await verdict_of(mta, sample("ham"))
    mta.send(b"A")
    await verdict_of(mta, sample("ham"))
    mta.send(b"K")
    await verdict_of(mta, sample("ham"))
    envelope = "bob@example.com", ("alice@example.org",)
    assert arrivals == [
        Arrival("192.0.2.7", "mx.example.com", *envelope, "outbound", "bob"),
        Arrival("192.0.2.7", "mx.example.com", *envelope),
        Arrival("", "", *envelope),
    ]


async def test_the_login_of_an_unfinished_message_does_not_pass_to_the_next(mta, arrivals):
    mta.send(b"D", b"M{auth_authen}\0bob\0")
    await mta.ask(b"M", b"<bob@example.com>\0")
    await verdict_of(mta, sample("ham"))
    assert [(each.direction, each.login) for each in arrivals] == [("inbound", "")]


@pytest.mark.parametrize(
    ("client", "peer"),
    [
        (b"6\0\0IPv6:2001:DB8:0::1\0", "2001:db8::1"),
        (b"6\0\0::ffff:192.0.2.7\0", "192.0.2.7"),
        (b"L\0\0/run/x\0", ""),
        (b"U", ""),
    ],
)
async def test_a_new_client_replaces_the_last_one(mta, arrivals, client, peer):
    await mta.ask(b"H", b"earlier.example\0")
    await mta.ask(b"C", b"unknown\0" + client)
    await verdict_of(mta, sample("ham"))
    assert [(each.peer, each.helo) for each in arrivals] == [(peer, "")]


async def test_postfix_tells_of_the_client_and_login_of_each_message(served, arrivals):
    def send():
        options = {"ports": {11332: served.port}, "main": "smtpd_authorized_xclient_hosts = 127.0.0.1"}
        with (
            NextHop() as hop,
            Postfix(hop.port, snippets=["milter"], **options) as postfix,
            Client(postfix.port) as client,
        ):
            replies = [client.send(sample("ham")), client.send(sample("ham"), sender="")]
            client.say("XCLIENT LOGIN=bob")
            client.say("EHLO laptop.example")
            return [*replies, client.send(sample("ham")), client.send(sample("ham"))]

    assert [reply[:3] for reply in await asyncio.to_thread(send)] == ["250"] * 4
    alice = ("alice@example.org",)
    assert arrivals == [
        Arrival("127.0.0.1", "client.example", "bob@example.com", alice),
        Arrival("127.0.0.1", "client.example", "", alice),
        *[Arrival("127.0.0.1", "laptop.example", "bob@example.com", alice, "outbound", "bob")] * 2,
    ]


async def test_a_check_can_have_a_message_deferred(mta, trained):
    always_find(trained, AWAY)
    await mta.show(sample("ham"))
    assert (await mta.finish())[1].startswith(b"y451 4.7.1")


async def test_with_no_room_to_spool_the_sender_is_told_to_try_again(mta, context, tmp_path):
    (folder := tmp_path / "spool").mkdir()
    change(context, "limits", spool_folder=folder)
    folder.rmdir()
    await mta.show(sample("ham") + b"a long line of text\r\n" * 20_000)
    assert (await mta.finish())[1].startswith(b"y452 4.3.1")
