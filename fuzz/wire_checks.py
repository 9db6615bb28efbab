"""What must hold of the protocol parsers for any bytes: only their own errors, however the bytes are cut."""

import asyncio
import contextlib
import secrets
import zlib
from types import SimpleNamespace
from typing import cast
from unittest.mock import Mock

from fuzz.mail_checks import pieces
from spamd.access.scope import POSTMASTER
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.front.connection import Connection
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError
from spamd.front.http.credentials import equals_secret, session_of
from spamd.front.http.parameters import learner_of
from spamd.front.http.request import Malformed, Request
from spamd.front.smtp.reports import signed_in_user
from spamd.wire import milter_packets as milter
from spamd.wire import smtp_data
from spamd.wire import smtp_lines as smtp
from spamd.wire import spamc_requests as spamc
from spamd.wire.received import local_submission, queued_submission, unqueued_submission

_OFFER = b"\0\0\0\6\0\0\1\xff\0\x1f\xff\xff"
_SPAMC_LIMIT = 100_000
_TOKEN = secrets.token_hex()
_SETTINGS = Settings()

WIRE_SEEDS = (
    milter.packet(b"O", _OFFER) + milter.packet(b"L", b"Subject\0 hi\0") + milter.packet(b"D", b"Ei\0AB12\0"),
    b"CHECK SPAMC/1.5\r\nUser: ann\r\nContent-length: 5\r\n\r\nhello",
    b"TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: local\r\nCompress: zlib\r\n\r\n"
    + zlib.compress(b"hello"),
    b"250-example.org\r\n250-SIZE 10\r\n250 Ok: queued as AB12\r\n",
    b'FROM:<@a:"b c"@example.org> SIZE=10 RET=HDRS',
    b"NAME=example.org ADDR=192.0.2.1 IDENT=AB12",
    b"..one\r\n.\rtwo\n.\n\r\n.\r\nQUIT\r\n",
    b"Received: from a\r\n\t(Authenticated sender: ann)\r\n\tby mx (Postfix) with ESMTPSA id AB12;\r\n\r\n",
    b"POST /?user=Ann+news%40example.org&explain=1 HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi",
    b"POST / HTTP/1.1\r\nUpgrade: h2c\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nA: b\r\n\r\n",
    b"GET http://spamd/ HTTP/1.0\r\nCookie: a; spamd_session=4102444800.00ff..00ff\r\n\r\n",
)


def milter_packets(data: bytes) -> None:
    def parse(chunks: list[bytes]) -> list[tuple[milter.Command, bytes]]:
        packets, found = milter.Packets(), []
        with contextlib.suppress(milter.MilterError):
            for chunk in chunks:
                found.extend(packets.feed(chunk))
        return found

    assert parse(pieces(data)) == parse([data])
    for payload in (data, *(payload for _, payload in parse([data]))):
        milter.macro(payload, b"i")
        milter.client_address(payload)
        milter.address(payload)
        with contextlib.suppress(milter.MilterError):
            milter.Terms.negotiate(payload).acceptance()
        with contextlib.suppress(milter.MilterError):
            milter.Terms.negotiate(_OFFER).read_header(payload)


def spamc_request(data: bytes) -> None:
    def parse(chunks: list[bytes]) -> tuple[spamc.SpamcRequest, bytes] | None:
        head, stream, whole = spamc.RequestHead(), iter(chunks), None
        try:
            while not whole:
                whole = head.feed(next(stream, b""))
            request, start = whole
            if request.verb in ("PING", "SKIP"):
                return request, b""
            body = spamc.RequestBody(request, _SPAMC_LIMIT)
            message = b"".join(piece for chunk in (start, *stream) for piece in body.feed(chunk))
            body.end()
        except spamc.SpamcError:
            return None
        assert len(message) <= _SPAMC_LIMIT
        return request, message

    assert parse(pieces(data)) == parse([data])


def smtp_replies(data: bytes) -> None:
    def parse(chunks: list[bytes]) -> list[smtp.Reply]:
        parser = smtp.ReplyParser()
        try:
            return [reply for chunk in chunks for reply in parser.feed(chunk)]
        except ValueError:
            return []

    assert parse(pieces(data)) == parse([data])
    for reply in parse([data]):
        reply.extensions()
        assert all(line[:3] == b"%d" % reply.code for line in smtp.encode(reply.text).splitlines())
        assert reply.queue_id is None or reply.queue_id.isascii()


def smtp_arguments(data: bytes) -> None:
    argument = data.decode("utf-8", "surrogateescape")
    for keyword in ("FROM", "TO"):
        if mailbox := smtp.MailPath.parse(keyword, argument):
            assert smtp.encode(mailbox.path + mailbox.parameters) == data + b"\r\n"
            assert mailbox.declared_size >= 0
    if attributes := smtp.parse_xforward(argument):
        assert all(
            command.isprintable() for command in smtp.xforward_commands(attributes, smtp.XFORWARD_NAMES)
        )


def smtp_dots(data: bytes) -> None:
    def decode(chunks: list[bytes]) -> tuple[bytes, bytes | None]:
        decoder, message, stream = smtp_data.DataDecoder(), b"", iter(chunks)
        for chunk in stream:
            message += decoder.feed(chunk)
            if decoder.rest is not None:
                return message, decoder.rest + b"".join(stream)
        return message, None

    def encode(chunks: list[bytes]) -> bytes:
        return b"".join(piece for piece, _ in smtp_data.encode_data(chunks))

    assert decode(pieces(data)) == decode([data])
    assert encode(pieces(data)) == encode([data])
    message, rest = decode([encode([data])])
    assert rest == b""
    if data.endswith(b"\r\n") and not {*b"\r\n"} & {*data.replace(b"\r\n", b"")}:
        assert message == data


def report_proof(data: bytes) -> None:
    """Nothing that a sender writes below Postfix's own header can name a user or make mail outgoing."""
    signed_in_user(data, "AB12")
    outsider = b"Received: from a\r\n\tby mx (Postfix) with ESMTP id AB12;\r\n"
    assert queued_submission(outsider + data, "AB12") is None
    unqueued_submission(data, "192.0.2.1")
    outsider = b"Received: from a (b [192.0.2.1])\r\n\tby mx (Postfix) with ESMTP;\r\n"
    assert unqueued_submission(outsider + data, "192.0.2.1") is None
    local_submission(data)
    assert local_submission(outsider + data) is None


def http_request(data: bytes) -> None:
    asyncio.run(_http_request(data))


async def _http_request(data: bytes) -> None:
    connection = Connection(cast(FrontContext, SimpleNamespace(settings=_SETTINGS)), lambda _: None)
    connection.connection_made(Mock(is_closing=lambda: False))
    connection.data_received(data)
    connection.eof_received()
    with Request(connection) as request, contextlib.suppress(Malformed, HttpError, ConnectionError):
        if await request.read_head():
            headers = request.headers.copy()
            while await request.read_piece():
                assert request.body_bytes <= len(data)
            assert request.headers == headers and session_of(request, _TOKEN) is None
            assert not equals_secret(request.headers.get("Authorization", ""), _TOKEN)
            request.scope, request.users = POSTMASTER, Users()
            assert learner_of(request)[0].isprintable()


CHECKS = (milter_packets, spamc_request, smtp_replies, smtp_arguments, smtp_dots, report_proof, http_request)
