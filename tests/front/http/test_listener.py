import asyncio
import gzip
import socket

import aiohttp
import pytest

from spamd.config.addresses import Networks
from spamd.front.http import connections, start
from tests.support.samples import sample

SPAM = sample("spam")
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"


async def until_closed(reader):
    return await asyncio.wait_for(reader.read(), 30)


async def begin_upload(web):
    reader, writer = await web.connect()
    writer.write(web.head(f"Content-Length: {len(SPAM)}", "Expect: 100-continue", "Connection: close"))
    assert await reader.readexactly(len(CONTINUE)) == CONTINUE
    writer.write(SPAM[:100])
    return reader, writer


def refusals(web, reason):
    return f'spamd_refusals_total{{reason="{reason}"}} 1.0' in web.context.metrics.render().decode()


async def test_a_peer_outside_the_networks_is_refused(web):
    web.configure("access", networks=Networks.parse("192.0.2.0/24"))
    response = await web.call("POST", "/v1/classify", SPAM)
    assert response.status == 403
    assert "[access] networks" in response.answer["error"]
    assert refusals(web, "network")


async def test_a_connection_past_the_limit_is_told_to_retry_but_health_checks_are_answered(web, monkeypatch):
    web.configure("limits", max_connections=1)
    monkeypatch.setattr(connections, "_DRIBBLE_SECONDS", 600)
    reader, writer = await begin_upload(web)
    response = await web.call("POST", "/v1/classify", SPAM)
    assert (response.status, response.headers["Retry-After"]) == (503, "5")
    assert refusals(web, "connections")
    for _ in range(40):
        await web.connect()
    for path in ("/healthz", "/readyz", "/metrics"):
        assert await web.ok(path)
    assert len(web.front.connections) <= 17
    writer.write(SPAM[100:])
    assert b'"verdict": "spam"' in await until_closed(reader)
    assert await web.ok("/healthz")


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /healthz HT",
        b"GET /healthz HTTP/1.1\r\nHost: spamd\r\n\r\n",
        b"POST /v1/classify HTTP/1.1\r\nHost: spamd\r\nContent-Length: 99\r\n\r\nno token",
    ],
)
async def test_idle_connections_make_way_and_an_upload_does_not(web, sent):
    web.configure("limits", max_connections=20)
    reader, writer = await begin_upload(web)
    for _ in range(60):
        (await web.connect())[1].write(sent)
    assert await web.ok("/healthz")
    assert (await web.ok("/v1/classify", SPAM))["verdict"] == "spam"
    assert len(web.front.connections) <= 20
    writer.write(SPAM[100:])
    assert b'"verdict": "spam"' in await until_closed(reader)


async def test_a_dribbling_upload_makes_way_and_is_told_to_retry(web, monkeypatch):
    web.configure("limits", max_connections=1)
    monkeypatch.setattr(connections, "_DRIBBLE_SECONDS", 0)
    monkeypatch.setattr(connections, "_DRIBBLE_BYTES_A_SECOND", 1 << 40)
    reader, _ = await begin_upload(web)
    assert (await web.ok("/v1/classify", SPAM))["verdict"] == "spam"
    assert (await reader.readline()).startswith(b"HTTP/1.1 503 ")


async def test_the_size_limit_is_exact_whether_or_not_the_length_is_declared(web):
    web.configure("limits", max_message_bytes=100_000)

    async def undeclared(size):
        yield SPAM.ljust(size)

    for size, status in ((100_000, 200), (100_001, 413), (900_000, 413)):
        for body in (SPAM.ljust(size), undeclared(size)):
            assert (await web.call("POST", "/v1/classify", body)).status == status


async def test_a_body_declared_too_large_is_not_asked_for(web):
    reader, writer = await web.connect()
    writer.write(web.head(f"Content-Length: {1 << 30}", "Expect: 100-continue"))
    assert (await reader.readline()).startswith(b"HTTP/1.1 413 ")


async def test_a_compressed_body_is_refused(web):
    headers = web.bearer | {"Content-Encoding": "gzip"}
    assert (await web.call("POST", "/v1/feedback/spam", gzip.compress(SPAM), headers)).status == 415


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HT", b"GET /healthz HTTP/1.1\r\nHost: spamd\r\n\r\n"])
async def test_an_idle_connection_is_closed(web, sent):
    web.configure("limits", idle_seconds=0.3)
    reader, writer = await web.connect()
    writer.write(sent)
    await until_closed(reader)
    assert reader.at_eof()


@pytest.mark.parametrize("limit", ["idle_seconds", "message_seconds"])
async def test_a_stalled_body_gets_408(web, limit):
    web.configure("limits", **{limit: 0.5})
    reader, _ = await begin_upload(web)
    assert (await reader.readline()).startswith(b"HTTP/1.1 408 ")
    assert refusals(web, "timeout")


async def test_a_client_that_never_reads_its_answers_is_dropped(web):
    web.configure("limits", idle_seconds=0.5)
    _, writer = await web.connect()
    writer.write(b"GET /openapi.json HTTP/1.1\r\nHost: spamd\r\n\r\n" * 3000)
    async with asyncio.timeout(30):
        for is_connected in (True, False):
            while bool(web.front.connections) != is_connected:
                await asyncio.sleep(0.01)
    assert await web.ok("/healthz")


async def test_a_stalled_upload_holds_up_no_other_request(web):
    await begin_upload(web)
    assert (await web.ok("/v1/classify", SPAM))["verdict"] == "spam"


async def test_a_body_cut_short_teaches_nothing(web, caplog):
    reader, writer = await web.connect()
    writer.write(web.head(f"Content-Length: {len(SPAM)}").replace(b"classify", b"feedback/spam") + SPAM[:-9])
    writer.write_eof()
    await until_closed(reader)
    assert await web.ok("/v1/feedback/forget", SPAM[:-9]) == {"result": "unchanged"}
    assert "failed" not in caplog.text


@pytest.mark.parametrize("line", ["Broken header", "X-Long: " + "a" * 9000, "Content-Length: many"], ids=len)
async def test_a_malformed_request_gets_a_json_400_that_quotes_nothing(web, line):
    reader, writer = await web.connect()
    writer.write(web.head(line))
    answer = await until_closed(reader)
    assert b" 400 " in answer and b'{"error": ' in answer
    assert web.context.token.encode() not in answer and line[:12].encode() not in answer.partition(b"{")[2]


async def test_broken_chunks_get_400(web):
    reader, writer = await web.connect()
    writer.write(web.head("Transfer-Encoding: chunked", "Expect: 100-continue"))
    await reader.readexactly(len(CONTINUE))
    writer.write(b"not a size\r\n")
    assert b" 400 " in await asyncio.wait_for(reader.readline(), 30)


async def answers_to(web, requests):
    reader, writer = await web.connect()
    writer.write(requests)
    return (await until_closed(reader)).split(b"HTTP/1.1 ")[1:]


async def test_requests_that_are_sent_ahead_are_answered_in_order(web):
    scan = web.head(f"Content-Length: {len(SPAM)}") + SPAM
    last = b"GET /nothing HTTP/1.1\r\nConnection: close\r\n\r\n"
    scanned, headers_only, again, missing = await answers_to(
        web, scan + b"HEAD /healthz HTTP/1.1\r\n\r\n" + scan + last
    )
    assert b'"verdict": "spam"' in scanned and b'"verdict": "spam"' in again
    assert headers_only.startswith(b"200") and headers_only.endswith(b"Content-Length: 17\r\n\r\n")
    assert missing.startswith(b"404")


async def test_a_body_that_was_not_read_is_never_taken_for_a_request(web):
    hidden = b"GET /healthz HTTP/1.1\r\n\r\n"
    reader, writer = await web.connect()
    writer.write(b"POST /v1/classify HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(hidden), hidden))
    answer = await until_closed(reader)
    assert answer.startswith(b"HTTP/1.1 401") and answer.count(b"HTTP/1.1") == 1


async def test_an_offer_of_http_2_is_passed_over(web):
    """`curl --http2` and Java's client make one with each request."""
    offer = "Connection: Upgrade, HTTP2-Settings, close", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"
    [answer] = await answers_to(web, web.head(*offer, f"Content-Length: {len(SPAM)}") + SPAM)
    assert b'"verdict": "spam"' in answer


@pytest.mark.parametrize("cut", [2, None], ids=["its first bytes", "all of it"])
async def test_a_request_behind_a_chunked_body_does_not_join_it(web, cut):
    chunked = web.head("Transfer-Encoding: chunked") + b"%x\r\n%s\r\n0\r\n\r\n" % (len(SPAM), SPAM)
    [answer] = await answers_to(web, chunked + (web.head("Content-Length: 4") + b"more")[:cut])
    assert (await web.ok("/v1/classify", SPAM))["id"].encode() in answer and b"Connection: close" in answer


@pytest.mark.parametrize(("headers", "status"), [(128, b"200"), (129, b"400")])
async def test_the_number_of_headers_is_limited(web, headers, status):
    request = b"GET /healthz HTTP/1.0\r\n" + b"A: b\r\n" * headers + b"\r\n"
    assert (await answers_to(web, request))[0].startswith(status)


async def test_closing_drops_idle_connections_and_finishes_the_upload_in_flight(web):
    idle, _ = await web.connect()
    reader, writer = await begin_upload(web)
    closing = asyncio.create_task(web.front.close())
    assert await until_closed(idle) == b""
    assert not closing.done()
    writer.write(SPAM[100:])
    assert b'"verdict": "spam"' in await until_closed(reader)
    await asyncio.wait_for(closing, 30)


async def test_it_serves_a_unix_socket(context, tmp_path):
    path = str(tmp_path / "http")
    front = await start(socket.create_server(path, family=socket.AF_UNIX), context)
    async with aiohttp.ClientSession(connector=aiohttp.UnixConnector(path)) as client:
        assert (await client.get("http://localhost/healthz")).status == 200
    await front.close()
