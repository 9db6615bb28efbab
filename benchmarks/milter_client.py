"""The mail server's side of a milter dialogue, with the events, macros and pauses that Postfix has."""

import re
import socket
import struct

from spamd.wire.milter_packets import packet

_EVERY_ACTION, _EVERY_OPTION = 0x1FF, 0x1FFFFF
_OPTIONS = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
    b"E": (0, 0),
}
"""For each event, the option with which a filter skips it, and that with which it gives no reply."""
_BODY_BYTES = 65_535


def events_of(raw, client="10.0.0.1", helo="out.example.net", sender="a@example.net"):
    """Each is a letter and its packets. By default the client is inside the site, so nothing is looked up."""
    lines = re.sub(rb"\AFrom .*\n", b"", raw).splitlines()
    head, _, body = b"".join(line + b"\r\n" for line in lines).partition(b"\r\n\r\n")
    fields = [field.partition(b":") for field in re.split(rb"\r\n(?![ \t])", head)]
    queue_id = b"i\x004F2B31C0A7\0"
    events = [
        (b"C", b"j\0mx.example.org\0", b"%s\0004\x30\x39%s\0" % (helo.encode(), client.encode())),
        (b"H", b"", helo.encode() + b"\0"),
        (b"M", b"{mail_addr}\0%s\0" % sender.encode(), b"<%s>\0" % sender.encode()),
        (b"R", b"{rcpt_mailer}\0virtual\0", b"<b@example.org>\0"),
        (b"T", queue_id, b""),
        *((b"L", queue_id, b"%s\0%s\0" % (name, value.replace(b"\r", b""))) for name, _, value in fields),
        (b"N", queue_id, b""),
        *((b"B", queue_id, body[at : at + _BODY_BYTES]) for at in range(0, len(body), _BODY_BYTES)),
        (b"E", queue_id, b""),
    ]
    return [(letter, packet(b"D", letter + macros) + packet(letter, data)) for letter, macros, data in events]


def show(port, events):
    """One message on its own connection. Returns the filter's edits."""
    with socket.create_connection(("127.0.0.1", port), 120) as sock, sock.makefile("rb") as replies:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def receive():
            return replies.read(int.from_bytes(replies.read(4)))

        sock.sendall(packet(b"O", struct.pack("!III", 6, _EVERY_ACTION, _EVERY_OPTION)))
        options, unsent, edits = int.from_bytes(receive()[9:13]), [], []
        for letter, packets in events:
            skipped, unanswered = _OPTIONS[letter]
            if not options & skipped:
                unsent.append(packets)
            if not options & (skipped | unanswered):
                sock.sendall(b"".join(unsent))
                unsent.clear()
                while (reply := receive())[:1] in (b"h", b"i", b"m"):
                    edits.append(reply)
                assert reply in (b"c", b"a"), reply
        sock.sendall(packet(b"A") + packet(b"Q"))
    return edits
