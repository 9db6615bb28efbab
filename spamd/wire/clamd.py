"""clamd's INSTREAM command, as `man clamd` describes it."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

MAX_REPLY = 1024


class Result(NamedTuple):
    kind: Literal["clean", "virus", "too_large", "failed"]
    detail: str = ""
    """The signature's name, or what went wrong."""


def request(chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield b"zINSTREAM\0"
    for number, chunk in enumerate(filter(None, chunks)):  # An empty one would end the stream.
        # ClamAV decodes attachments only in what starts as it expects mail to, and a sender can avoid that.
        if number == 0 and not chunk.startswith((b"Received: ", b"From ")):
            chunk = b"Received: by spamd\r\n" + chunk
        yield len(chunk).to_bytes(4) + chunk
    yield bytes(4)


def announcing(size: int) -> list[bytes]:
    """The start of a request. If this size is past its limit, clamd says so without waiting for the bytes."""
    return [b"zINSTREAM\0" + min(size, 0xFFFFFFFF).to_bytes(4)]


def result_of(reply: bytes) -> Result:
    line, end, _ = reply.partition(b"\0")
    text = "".join(filter(str.isprintable, line.decode("ascii", "ignore")))
    if end and text == "stream: OK":
        return Result("clean")
    if end and text.startswith("stream: ") and text.endswith(" FOUND"):
        name = text.removeprefix("stream: ").removesuffix(" FOUND")
        # With AlertExceedsMax, clamd reports its own limits in the form of a virus.
        return Result("too_large" if name.startswith("Heuristics.Limits.Exceeded") else "virus", name[:200])
    if text.startswith("INSTREAM size limit exceeded"):
        return Result("too_large", "StreamMaxLength")
    return Result("failed", f"it answered {text[:200]!r}" if text else "it closed the connection")
