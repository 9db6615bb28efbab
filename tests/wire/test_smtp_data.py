import re

from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.wire.smtp_data import DataDecoder, encode_data

CHUNKS = st.lists(st.lists(st.sampled_from([b".", b"\r", b"\n", b"\r\n", b"a"]), max_size=5).map(b"".join))


def decode_slowly(wire):
    lines = wire.split(b"\r\n")
    end = lines.index(b".")
    return b"".join(line.removeprefix(b".") + b"\r\n" for line in lines[:end]), b"\r\n".join(lines[end + 1 :])


@settings(max_examples=500)
@given(CHUNKS)
def test_decoding_chunks_equals_decoding_lines(chunks):
    chunks = [*chunks, b"\r\n.", b"\r\nQUIT\r\n"]
    decoder, message, unread = DataDecoder(), b"", iter(chunks)
    while decoder.rest is None:
        message += decoder.feed(next(unread))
    assert (message, decoder.rest + b"".join(unread)) == decode_slowly(b"".join(chunks))


@settings(max_examples=500)
@given(CHUNKS)
def test_no_server_ends_the_data_early_and_only_lone_dots_change(chunks):
    pieces = list(encode_data(chunks))
    assert [is_last for _, is_last in pieces] == [False] * (len(pieces) - 1) + [True]
    wire, message = b"".join(piece for piece, _ in pieces), b"".join(chunks)
    assert not re.search(rb"[\r\n]\.[\r\n]", b"\r\n" + wire[:-3])
    if message and not message.endswith(b"\r\n"):
        message += b"\r\n"
    lone_dot = rb"(?<=[\r\n])(?<!\r\n)\.(?=[\r\n])"
    assert decode_slowly(wire) == (re.sub(lone_dot, b"..", message), b"")
