"""What Exim's `spam` condition tells of a message's arrival, which the spamc protocol has no place for.

Exim puts the envelope above its own Received field, so nothing down to that field is the sender's work.
"""

import re
from dataclasses import replace

from spamd.core import Arrival
from spamd.mail.content import Mail
from spamd.senders.client import read_hop

_SIGNED_IN = re.compile(rb"\swith\s+(?:utf8|e)smtps?a\s")


def with_exims_envelope(arrival: Arrival, mail: Mail) -> Arrival:
    """Unchanged if the message is not from Exim, or came to it from a user who signed in."""
    match mail.fields[:3]:
        case [(b"x-envelope-from", sender), (b"x-envelope-to", _), (b"received", received)]:
            pass
        case [(b"x-envelope-to", _), (b"received", received), *_]:
            sender = b""
        case _:
            return arrival
    if not (hop := read_hop(received)) or _SIGNED_IN.search(received):
        return arrival
    address = sender.decode(errors="replace").removeprefix("<").removesuffix(">")
    return replace(arrival, peer=str(hop.address), helo=hop.helo, sender=address)
