import zlib

import pytest

from spamd.wire import spamc_requests as spamc
from spamd.wire.spamc_requests import RequestBody, RequestHead, SpamcError, SpamcRequest, TooLarge


def check(length, is_compressed=False):
    return SpamcRequest("CHECK", (1, 5), length=length, is_compressed=is_compressed)


@pytest.mark.parametrize("line_end", [b"\r\n", b"\n"])
def test_a_head_is_read_byte_by_byte_in_any_letter_case(line_end):
    lines = [b"TELL SPAMC/1.5", b"USER: Alice", b"content-Length:5", b"Message-class: Spam"]
    text, head = line_end.join([*lines, b"Set: local, remote", b"Later: ignored", b"", b""]), RequestHead()
    assert not any(head.feed(bytes([byte])) for byte in text[:-1])
    assert head.feed(b"\nhello") == (SpamcRequest("TELL", (1, 5), "Alice", 5, False, "spam", True), b"hello")


def test_an_old_ping_needs_no_blank_line():
    assert RequestHead().feed(b"PING SPAMC/1.2\r\n") == (SpamcRequest("PING", (1, 2)), b"")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"GET / HTTP/1.1\r\n", "first line"),
        (b"DANCE SPAMC/1.5\r\n", "unknown verb"),
        (b"CHECK SPAMC/1.5\r\nno colon\r\n\r\n", "no colon"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", "not a number"),
        ("CHECK SPAMC/1.5\r\nContent-length: ²\r\n\r\n".encode(), "not a number"),
        (b"CHECK SPAMC/1.5\r\nCompress: lzma\r\n\r\n", "zlib"),
        pytest.param(b"CHECK SPAMC/1.5\r\nUser: " + b"a" * 20_000 + b"\r\n\r\n", "longer than", id="long"),
        (b"", "ends before"),
    ],
)
def test_a_malformed_head_is_refused_with_its_cause(text, cause):
    with pytest.raises(SpamcError, match=cause):
        RequestHead().feed(text)


def test_a_body_ends_at_its_length():
    body = RequestBody(check(5), 100)
    assert b"".join([*body.feed(b"hel"), *body.feed(b"lo\r\n")]) == b"hello"
    assert body.is_whole


@pytest.mark.parametrize("size", [0, 1 << 16, (1 << 16) + 1, 1 << 20])
def test_a_compressed_body_comes_out_whole_in_small_chunks(size):
    packed = zlib.compress(b"a" * size)
    body = RequestBody(check(len(packed), True), 1 << 20)
    chunks = list(body.feed(packed))
    assert b"".join(chunks) == b"a" * size
    assert max(map(len, chunks)) <= 1 << 16
    assert body.is_whole


def test_the_limit_holds_for_declared_undeclared_and_inflated_sizes():
    with pytest.raises(TooLarge):
        RequestBody(check(1001), 1000)
    with pytest.raises(TooLarge):
        list(RequestBody(check(None), 1000).feed(b"a" * 1001))
    with pytest.raises(TooLarge):
        list(RequestBody(check(None, True), 1000).feed(zlib.compress(b"a" * 1001)))


@pytest.mark.parametrize(
    ("packed", "cause"), [(zlib.compress(b"hello")[:-2], "cut short"), (b"plain", "zlib")]
)
def test_broken_compression_is_refused(packed, cause):
    with pytest.raises(SpamcError, match=cause):
        list(RequestBody(check(len(packed), True), 1000).feed(packed))


@pytest.mark.parametrize(("version", "length"), [((1, 2), b""), ((1, 5), b"Content-length: 9\r\n")])
def test_a_report_has_a_length_only_for_clients_that_expect_one(version, length):
    reply = spamc.scored(SpamcRequest("REPORT", version), False, 1e-5, 2.2, 9)
    assert reply == b"SPAMD/1.1 0 EX_OK\r\nSpam: False ; 0.0 / 2.2\r\n" + length + b"\r\n"
