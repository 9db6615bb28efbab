import asyncio
import gzip
import re
import tracemalloc
import zlib

import pytest

from spamd.config.addresses import Networks
from spamd.core import Arrival
from spamd.errors import StoreUnavailable
from spamd.front import spamc
from tests.support.checks import AWAY, always_find
from tests.support.other_filter import FORGED_AS_OURS, OURS_ON_SPAM, SHADOW, THEIRS
from tests.support.samples import sample
from tests.support.streams import Served, change, refusals

TEACH_SPAM = ("Message-class: spam", "Set: local")


@pytest.fixture
async def served(context):
    async with Served(spamc, context) as served:
        yield served


def request(verb, message, *fields):
    lines = [f"{verb} SPAMC/1.5", *fields, f"Content-length: {len(message)}", "", ""]
    return "\r\n".join(lines).encode() + message


async def exchange(served, text, half_close=True):
    reader, writer = await served.connect()
    writer.write(text)
    if half_close:
        writer.write_eof()
    return await reader.read()


async def test_the_length_or_the_half_close_is_enough_to_end_a_message(served):
    by_length = await exchange(served, request("CHECK", sample("spam")), half_close=False)
    assert re.fullmatch(rb"SPAMD/1.1 0 EX_OK\r\nSpam: True ; \d+\.\d / 2\.2\r\n\r\n", by_length)
    assert await exchange(served, b"CHECK SPAMC/1.0\r\n\r\n" + sample("spam")) == by_length


async def test_a_compressed_message_is_processed_like_a_plain_one(served):
    packed = request("PROCESS", zlib.compress(sample("ham")), "Compress: zlib")
    reply = await exchange(served, packed)
    assert reply.endswith(sample("ham"))
    assert reply == await exchange(served, request("PROCESS", sample("ham")))


async def test_a_fault_in_reading_lets_the_mail_through_unscored(served, monkeypatch):
    monkeypatch.setattr("spamd.mail.reader.MessageReader._advance", None)
    message = sample("ham") + b"more\r\n" * 50_000
    reply = await exchange(served, request("PROCESS", message))
    assert b"X-Spamd-Verdict: unscored" in reply and reply.endswith(message)


async def test_skip_and_a_port_probe_get_no_reply_and_count_as_no_refusal(served, context):
    assert await exchange(served, b"SKIP SPAMC/1.5\r\n\r\n") == await exchange(served, b"") == b""
    assert refusals(context, "malformed") == 0


async def test_a_report_is_printable_ascii_whatever_the_message_holds(served, context):
    message = (
        "Subject: приз\x1b[2J\r\nContent-Type: text/plain; charset=utf-8\r\n\r\nвыигрыш приз\r\n".encode()
    )
    change(context, "spamc", allow_tell=True)
    await exchange(served, request("TELL", message, *TEACH_SPAM))
    report = (await exchange(served, request("REPORT", message))).partition(b"\r\n\r\n")[2]
    assert b"\\u04" in report
    assert re.fullmatch(rb"[ -~\n]+", report)


@pytest.mark.parametrize(
    ("text", "status", "reason"),
    [
        (b"HELO\r\n", 76, "malformed"),
        (request("CHECK", b"Subject: cut short")[:-5], 76, "malformed"),
        (request("TELL", b"Subject: a", "Set: local"), 76, "malformed"),
        (request("TELL", b"Subject: a", "Remove: local", *TEACH_SPAM), 76, "malformed"),
        (request("TELL", b"", *TEACH_SPAM), 76, "malformed"),
        (request("TELL", b"%PDF-1.7\n", *TEACH_SPAM), 65, "malformed"),
        (request("TELL", gzip.compress(b"Subject: a\n\n" + b"a" * 500_000), *TEACH_SPAM), 65, "size"),
        (request("CHECK", b"a" * 500_000), 65, "size"),
        (request("CHECK", zlib.compress(b"a" * 500_000), "Compress: zlib"), 65, "size"),
    ],
    ids=[
        "verb",
        "short",
        "no class",
        "set and remove",
        "empty lesson",
        "no mail",
        "unpacks",
        "large",
        "inflates",
    ],
)
async def test_a_bad_request_gets_one_status_line_and_harms_no_other(served, context, text, status, reason):
    change(context, "limits", max_message_bytes=10_000)
    change(context, "spamc", allow_tell=True)
    assert re.fullmatch(rb"SPAMD/1.5 %d [ -~]+\r\n" % status, await exchange(served, text))
    assert refusals(context, reason) == 1
    assert b"Spam: False" in await exchange(served, request("CHECK", sample("ham")))


@pytest.mark.parametrize("limit", ["idle_seconds", "message_seconds"])
async def test_a_stalled_request_times_out(served, context, limit):
    change(context, "limits", **{limit: 0.05})
    reply = await exchange(served, request("CHECK", sample("ham"))[:-9], half_close=False)
    assert reply.startswith(b"SPAMD/1.5 79 EX_TIMEOUT")


async def test_connections_past_the_limit_are_deferred_until_one_ends(served, context):
    change(context, "limits", max_connections=1)
    _, first = await served.connect()
    assert (await exchange(served, b"PING SPAMC/1.5\r\n\r\n")).startswith(b"SPAMD/1.5 75 ")
    first.close()
    async with asyncio.timeout(30):
        while b"PONG" not in await exchange(served, b"PING SPAMC/1.5\r\n\r\n"):
            pass


async def test_teaching_needs_both_the_setting_and_a_trusted_peer(served, context):
    lesson = request("TELL", sample("spam"), *TEACH_SPAM)
    assert re.match(rb"SPAMD/1.5 77 .*allow_tell", await exchange(served, lesson))
    change(context, "spamc", allow_tell=True)
    change(context, "access", trusted_networks=Networks.parse("192.0.2.1"))
    assert re.match(rb"SPAMD/1.5 77 .*trusted_networks", await exchange(served, lesson))
    change(context, "access", trusted_networks=Networks.parse("127.0.0.1"))
    assert await exchange(served, lesson) == b"SPAMD/1.1 0 EX_OK\r\nDidSet: local\r\n\r\n"


async def test_teaching_without_the_store_is_a_temporary_failure(served, context, monkeypatch):
    def away(_):
        raise StoreUnavailable("away")

    change(context, "spamc", allow_tell=True)
    monkeypatch.setattr("spamd.filter.Filter.teach", away)
    reply = await exchange(served, request("TELL", sample("spam"), *TEACH_SPAM))
    assert re.fullmatch(rb"SPAMD/1.5 75 [ -~]+\r\n", reply)


async def test_an_unwritable_spool_defers_only_large_mail(served, context, tmp_path):
    (tmp_path / "spool").mkdir()
    change(context, "limits", spool_folder=tmp_path / "spool")
    (tmp_path / "spool").rmdir()
    message = sample("ham") + b"agenda\r\n" * 50_000
    assert (await exchange(served, request("PROCESS", message))).startswith(b"SPAMD/1.5 75 ")
    assert refusals(context, "spool") == 1
    assert b"Spam: " in await exchange(served, request("PROCESS", sample("ham")))


async def test_a_large_message_never_sits_whole_in_memory(served):
    packed = zlib.compress(b"Content-Type: image/png\r\n\r\n" + (b"A" * 76 + b"\r\n") * 200_000)
    reader, writer = await served.connect()
    tracemalloc.start()
    try:
        writer.write(request("PROCESS", packed, "Compress: zlib"))
        head, received = await reader.readuntil(b"\r\n\r\n"), 0
        while chunk := await reader.read(1 << 16):
            received += len(chunk)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert b"Content-length: %d\r\n" % received in head
    assert peak < received / 4


async def test_a_client_that_stops_reading_is_dropped_with_no_error_text_in_its_message(served, context):
    change(context, "limits", idle_seconds=1)
    text = request("PROCESS", zlib.compress(b"\r\n" + b"A" * 30_000_000), "Compress: zlib")
    reader, writer = await served.connect()
    writer.write(text)
    async with asyncio.timeout(60):
        while not refusals(context, "timeout"):
            await asyncio.sleep(0.02)
    reply = await reader.read()
    assert len(reply) < 30_000_000 and reply.endswith(b"A" * 100)


async def test_closing_finishes_the_request_in_flight(served):
    text = request("CHECK", sample("spam"))
    reader, writer = await served.connect()
    writer.write(text[:-9])
    idle, _ = await served.connect()
    await exchange(served, b"PING SPAMC/1.5\r\n\r\n")
    closing = asyncio.create_task(served.front.close())
    assert await idle.read() == b""
    writer.write(text[-9:])
    assert b"Spam: True" in await reader.read()
    writer.close()
    await closing


async def test_the_user_is_all_that_is_known_of_the_arrival(served, arrivals):
    await exchange(served, request("CHECK", sample("ham"), "User: alice"))
    await exchange(served, request("CHECK", sample("ham")))
    assert arrivals == [Arrival(recipients=("alice",)), Arrival()]


async def test_in_shadow_mode_no_client_is_told_to_act_on_spam(served, context):
    change(context, "policy", **SHADOW)
    reply = await exchange(served, request("PROCESS", FORGED_AS_OURS + THEIRS + sample("spam")))
    head, _, message = reply.partition(b"\r\n\r\n")
    assert b"Spam: False ; 0.0 / 2.2" in head
    assert re.fullmatch(OURS_ON_SPAM + re.escape(THEIRS + sample("spam")), message)
    report = await exchange(served, request("REPORT", sample("spam")))
    assert re.search(rb"verdict=spam action=accept .* reason=model shadow=yes", report)


async def test_a_request_that_dribbles_is_dropped(served, context):
    change(context, "limits", message_seconds=0.3)
    _, writer = await served.connect()
    async with asyncio.timeout(30):
        while not refusals(context, "timeout"):
            writer.write(b"C")
            await asyncio.sleep(0.02)


async def test_a_compressed_file_teaches_the_message_inside(served, context):
    change(context, "spamc", allow_tell=True)
    assert b"DidSet" in await exchange(served, request("TELL", gzip.compress(sample("spam")), *TEACH_SPAM))
    assert b"DidSet" not in await exchange(served, request("TELL", sample("spam"), *TEACH_SPAM))


async def test_a_check_can_have_a_message_deferred(served, trained):
    always_find(trained, AWAY)
    assert (await exchange(served, request("CHECK", sample("ham")))).startswith(b"SPAMD/1.5 75 ")
