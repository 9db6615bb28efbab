"""The spamc front, which also serves Exim's `spam` condition.

Only PROCESS and HEADERS send the message back. The client does any rejecting.
"""

import asyncio
import re
import socket
import time
from collections.abc import AsyncIterator, Iterable, Iterator

from msgspec.structs import replace

from spamd.config.schema import PolicySettings
from spamd.core import Arrival, Fate, Label, Verdict
from spamd.errors import StoreUnavailable
from spamd.front.connection import Connection
from spamd.front.context import FrontContext, log_message
from spamd.front.exim import results_for_exim, with_exims_envelope
from spamd.front.listening import Front
from spamd.front.mail_listener import MailListener, Refused
from spamd.front.pacing import Pacer
from spamd.mail.message import Message
from spamd.mail.saved.reader import LessonReader, NotMail, UnpacksTooLarge
from spamd.metrics import Refusal
from spamd.scan.treatment import points
from spamd.wire import spamc_requests as wire
from spamd.wire.spamc_requests import SpamcError, SpamcRequest, Status

_STATUS: dict[Refusal | None, Status] = {
    "malformed": Status.EX_PROTOCOL,
    "network": Status.EX_NOPERM,
    "size": Status.EX_DATAERR,
    "timeout": Status.EX_TIMEOUT,
}
_END_OF_HEADER = re.compile(rb"\n\n|\r\n\r\n")


async def start(sock: socket.socket, context: FrontContext) -> Front:
    return await _SpamcListener("spamc", context).listen(sock)


class _SpamcListener(MailListener):
    async def converse(self, connection: Connection) -> None:
        await _serve(connection, self.context)

    def error(self, reason: Refusal | None, detail: str) -> bytes:
        return wire.failure(_STATUS.get(reason, Status.EX_TEMPFAIL), detail)


async def _serve(connection: Connection, context: FrontContext) -> None:
    head, data = wire.RequestHead(), await connection.read()
    if not data:
        return
    connection.begin_message()
    try:
        while not (found := head.feed(data)):
            data = await connection.read()
        request, data = found
        if request.verb in ("PING", "SKIP"):
            await connection.write_last(wire.PONG if request.verb == "PING" else b"")
            return
        body = wire.RequestBody(request, context.settings.limits.max_message_bytes)
        chunks = _message(connection, body, data, context.pacer)
        if request.verb == "TELL":
            await _tell(connection, context, request, chunks)
        else:
            await _scan(connection, context, request, chunks)
    except SpamcError as error:
        raise Refused("size" if isinstance(error, wire.TooLarge) else "malformed", str(error)) from error


async def _message(
    connection: Connection, body: wire.RequestBody, data: bytes, pacer: Pacer
) -> AsyncIterator[bytes]:
    size = 0
    while True:
        for chunk in body.feed(data):
            await pacer.wait(size)
            size += len(chunk)
            yield chunk
        if body.is_whole:
            return
        if not (data := await connection.read()):
            body.end()
            return


async def _scan(
    connection: Connection, context: FrontContext, request: SpamcRequest, chunks: AsyncIterator[bytes]
) -> None:
    started, echoes = time.monotonic(), request.verb in ("PROCESS", "HEADERS")
    with Message(context.settings.limits.spool_folder, is_arriving=echoes) as message:
        async for chunk in chunks:
            try:
                message.feed(chunk)
            except OSError as error:
                raise Refused("spool", f"cannot spool the message: {error.strerror}") from error
        # The socket's peer is the mail server, and only Exim says who sent the message to it.
        arrival = Arrival(recipients=request.recipients)
        if request.verb == "REPORT":
            arrival = with_exims_envelope(arrival, message)
        users = arrival.recipients
        explain = request.verb.startswith("REPORT")
        scan = await context.service.mail.scan(message, arrival, "one", explain=explain)
        verdict, settings = scan.verdict, context.settings.policy
        log_message("spamc", verdict, None, started, request.verb.lower(), arrival)
        count = len(users) or 1
        context.service.mail.finished(scan, [_fate(request, verdict)] * count, [""] * count)
        if verdict.action == "defer":
            raise Refused("check", "this message cannot be judged now; try again later")

        def body() -> Iterable[bytes]:
            if not echoes:
                results = results_for_exim(verdict, message, context.settings) if arrival.peer else ""
                return [_text(request.verb, verdict, settings).replace("\n", f"{results}\n", 1).encode()]
            original = message.chunks() if request.verb == "PROCESS" else _header_of(message.chunks())
            return scan.treatment_for_all(context.settings).apply(original)

        length = sent = 0
        for piece in body():
            length += len(piece)
            await context.pacer.wait(length)
        reply = wire.scored(request, *_spam_line(verdict, settings), length)
        for piece in body():
            if len(reply) > 1 << 15:
                connection.is_mid_reply = True
                await connection.write(reply)
                sent += len(reply)
                reply = b""
            await context.pacer.wait(sent)
            reply += piece
        await connection.write_last(reply)


def _fate(request: SpamcRequest, verdict: Verdict) -> Fate:
    """What the client is asked to do. Only a report, which is what Exim wants, can ask for a rejection."""
    if verdict.action == "reject" and request.verb.startswith("REPORT"):
        return "rejected"
    return "deferred" if verdict.action == "defer" else "delivered"


def _spam_line(verdict: Verdict, settings: PolicySettings) -> tuple[bool, float, float]:
    """Clients file and refuse mail by this line, so in shadow mode it is that of unscored mail."""
    shown = replace(verdict, kind="unscored") if settings.shadow else verdict
    return shown.kind == "spam", *points(shown, settings)


def _header_of(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The header, ended where spamc ends it. spamc appends its own copy of the rest."""
    tail = b""
    for piece in pieces:
        if blank := _END_OF_HEADER.search(tail + piece):
            yield piece[: blank.end() - len(tail)]
            return
        yield piece
        tail = (tail + piece)[-3:]


def _text(verb: str, verdict: Verdict, settings: PolicySettings) -> str:
    if verb == "SYMBOLS":
        return f"SPAMD_{verdict.kind.upper()}"
    if verb == "REPORT" or (verb == "REPORT_IFSPAM" and verdict.kind == "spam"):
        return _report(verdict, settings)
    return ""


def _report(verdict: Verdict, settings: PolicySettings) -> str:
    """A line for Exim's ${extract}, then the clues. It is ASCII, since mail servers put it in headers."""
    action = "reject" if verdict.action == "reject" else "accept"
    _, required = points(verdict, settings)
    summary = f"verdict={verdict.kind} action={action} required={required:.1f} id={verdict.identity}"
    summary += f" reason={verdict.reason} shadow={'yes' if settings.shadow else 'no'}"
    if verdict.probability is None:
        weights = [(finding.weight, finding.detail) for finding in verdict.findings]
    else:
        summary, weights = f"{summary} probability={verdict.probability:.6f}", []
        if explanation := verdict.explanation:
            weights = [(clue.weight, clue.token) for clue in explanation.clues]
            weights.append((explanation.remainder, "(all else)"))
    return f"{summary}\n" + "".join(
        f"{weight:+7.2f}  {ascii(text[:160])[1:-1][:300]}\n" for weight, text in weights
    )


async def _tell(
    connection: Connection, context: FrontContext, request: SpamcRequest, chunks: AsyncIterator[bytes]
) -> None:
    if not context.settings.spamc.allow_tell:
        raise Refused("network", "learning is off; set [spamc] allow_tell = true")
    if not context.settings.access.trusted_networks.admit(connection.peer):
        raise Refused("network", "this address is not in [access] trusted_networks")
    label, reader = _label(request), LessonReader(context.settings.limits.max_message_bytes)
    async for chunk in chunks:
        reader.feed(chunk)
    if not reader.size:
        raise Refused("malformed", "the message is empty")
    try:
        mail = await asyncio.to_thread(reader.finish)
        outcome = (await context.service.lessons.teach(mail, label, request.user, "spamc")).outcome
    except NotMail as error:
        reason: Refusal = "size" if isinstance(error, UnpacksTooLarge) else "malformed"
        context.log_refusal("spamc", connection.peer, reason, str(error))
        reply = wire.failure(Status.EX_DATAERR, str(error))
    except StoreUnavailable:
        reply = wire.failure(Status.EX_TEMPFAIL, "the store is away; try again later")
    else:
        done = "DidRemove: local" if label is None else "DidSet: local"
        reply = wire.success() if outcome == "unchanged" else wire.success(done)
    await connection.write_last(reply)


def _label(request: SpamcRequest) -> Label | None:
    if request.sets_local == request.removes_local:
        raise Refused("malformed", "TELL needs either Set: local or Remove: local")
    if request.removes_local:
        return None
    if request.message_class not in ("spam", "ham"):
        raise Refused("malformed", "Message-class must be spam or ham")
    return Label[request.message_class.upper()]
