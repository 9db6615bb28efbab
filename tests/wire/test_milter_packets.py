import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.wire import milter_packets as milter
from spamd.wire.milter_packets import Command, MilterError, Packets, Terms

POSTFIX_OFFER = struct.pack("!III", 6, 0x1FF, 0x1FFFFF)
VERSION_2_OFFER = struct.pack("!III", 2, 0x3F, 0x7F)


@pytest.mark.parametrize("size", [1, 3, 7, 1000])
def test_packets_come_out_the_same_however_the_stream_is_cut(size):
    stream, packets = b"\0\0\0\x06Bhello\0\0\0\x01E\0\0", Packets()
    found = [each for at in range(0, len(stream), size) for each in packets.feed(stream[at : at + size])]
    assert found == [(Command.BODY, b"hello"), (Command.END_OF_MESSAGE, b"")]
    assert packets.is_mid_packet


@pytest.mark.parametrize("stream", [b"\0\0\0\0", b"EHLO example.org\r\n", b"\0\0\0\x01?"])
def test_a_wrong_length_or_command_is_refused_without_waiting_for_more(stream):
    with pytest.raises(MilterError):
        list(Packets().feed(stream))


def test_only_what_was_offered_is_asked_for():
    assert Terms.negotiate(VERSION_2_OFFER).acceptance() == b"\0\0\0\x0dO" + struct.pack("!III", 2, 0x11, 0)
    with_macros = struct.pack("!IIII", 6, 0x111, 0x1C7180, 2) + b"i {auth_authen}\0"
    assert Terms.negotiate(POSTFIX_OFFER).acceptance() == b"\0\0\0\x21O" + with_macros


@pytest.mark.parametrize("offer", [b"short", struct.pack("!III", 1, 0x3F, 0), struct.pack("!III", 6, 1, 0)])
def test_an_offer_that_would_leave_forged_headers_in_is_refused(offer):
    with pytest.raises(MilterError):
        Terms.negotiate(offer)


@pytest.mark.parametrize(("offer", "space"), [(POSTFIX_OFFER, b" "), (VERSION_2_OFFER, b"")])
def test_headers_keep_one_space_after_the_colon_in_both_directions(offer, space):
    terms = Terms.negotiate(offer)
    assert terms.read_header(b"To\0" + space + b"a,\n\tb\0") == (b"To", b" a,\r\n\tb")
    assert terms.change_header(b"To", 2, b"a,\r\n\tb")[4:] == b"m\0\0\0\x02To\0" + space + b"a,\n\tb\0"
    assert terms.delete_header(b"To", 1)[4:] == b"m\0\0\0\x01To\0\0"


def test_a_reply_is_not_read_as_a_format_string():
    assert milter.smtp_reply("550 5.7.1 100% spam")[4:] == b"y550 5.7.1 100%% spam\0"


def test_macros_and_addresses_are_read():
    assert milter.macro(b"Ej\0i\0i\0ABC12\0", b"i") == milter.macro(b"E{i}\0ABC12\0", b"i") == "ABC12"
    assert milter.macro(b"Mi\0\0", b"i") == ""
    assert milter.address("<zoë@example.org>\0NOTIFY=NEVER\0".encode()) == "zoë@example.org"


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=40))
def test_any_data_is_read_or_refused_cleanly(data):
    assert len(milter.address(data)) <= len(data)
    assert len(milter.macro(data, b"i")) <= len(data)
    assert milter.client_address(data).isascii()
    try:
        name, _ = Terms.negotiate(POSTFIX_OFFER).read_header(data)
    except MilterError:
        assert data.count(b"\0") < 2 or not data.endswith(b"\0")
    else:
        assert data.startswith(name + b"\0")
