"""Reads a request's body piece by piece, within the limits on size and time."""

import asyncio
from collections.abc import Callable
from functools import partial

from spamd.front.context import FrontContext
from spamd.front.http.answers import RETRY_SOON, HttpError
from spamd.front.http.request import Malformed, Request
from spamd.mail.content import Mail
from spamd.mail.message import Message
from spamd.mail.saved.reader import LessonReader, NotMail, UnpacksTooLarge
from spamd.mail.saved.signatures import compression

_SEND_IT_RAW = "send the raw message, as with curl --data-binary @FILE.eml"


async def read_message(request: Request, context: FrontContext, message: Message) -> None:
    """The body is the raw message, whatever its Content-Type claims."""
    await _read_raw(request, context, partial(_spool, message, context))


async def read_lesson(
    request: Request, context: FrontContext, *, by_a_person: bool = False, copy: Message | None = None
) -> Mail:
    """Only lessons are refused for not being mail, or spam could avoid a verdict by starting like a PDF."""
    reader = LessonReader(context.settings.limits.max_message_bytes)
    advice = "choose an .eml file, or paste the message with its headers" if by_a_person else _SEND_IT_RAW

    def feed(piece: bytes) -> None:
        reader.feed(piece)
        if copy:
            _spool(copy, context, piece)

    has_lines = await _read_raw(request, context, feed)
    try:
        mail = await asyncio.to_thread(reader.finish)
    except NotMail as error:
        raise HttpError(413 if isinstance(error, UnpacksTooLarge) else 400, str(error)) from None
    if not has_lines:
        raise HttpError(400, f"the {'text' if by_a_person else 'body'} has no line ends; {advice}")
    return mail


def _spool(message: Message, context: FrontContext, piece: bytes) -> None:
    try:
        message.feed(piece)
    except OSError as error:
        context.metrics.refused("spool")
        raise HttpError(503, f"cannot spool the message: {error.strerror}", RETRY_SOON) from None


async def _read_raw(request: Request, context: FrontContext, feed: Callable[[bytes], object]) -> bool:
    """Returns whether the body has line ends, or is compressed and so may have them."""
    start, has_lines = b"", False

    def take(piece: bytes) -> None:
        nonlocal start, has_lines
        start += piece[: 16 - len(start)]
        has_lines = has_lines or b"\n" in piece or b"\r" in piece
        feed(piece)

    if not await read_body(request, context, take, context.settings.limits.max_message_bytes):
        raise HttpError(400, f"the body is empty; {_SEND_IT_RAW}")
    if start.startswith(b"--") and request.content_type == "multipart/form-data":
        raise HttpError(400, f"the body is a form; {_SEND_IT_RAW}")
    return has_lines or bool(compression(start))


async def read_body(
    request: Request, context: FrontContext, take: Callable[[bytes], object], limit: int
) -> int:
    """Pass the body to `take` and return its size, which is at most `limit` bytes."""
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise HttpError(415, "compressed bodies are not read; send it plain", {"Accept-Encoding": "identity"})
    _check_size(request.content_length, limit, context)
    try:
        while piece := await request.read_piece():
            _check_size(request.body_bytes, limit, context)
            take(piece)
            if not request.is_whole:
                await context.pacer.wait(request.body_bytes)
    except TimeoutError:
        context.metrics.refused("timeout")
        raise HttpError(408, "the body came too slowly; send it again") from None
    except Malformed:
        context.metrics.refused("malformed")
        raise HttpError(400, "the body's framing is broken; send it again") from None
    return request.body_bytes


def _check_size(size: int, limit: int, context: FrontContext) -> None:
    if size > limit:
        context.metrics.refused("size")
        raise HttpError(413, f"the body is larger than the limit of {limit} bytes")
