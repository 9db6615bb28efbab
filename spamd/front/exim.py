"""What Exim's `spam` condition tells of a message's arrival, which the spamc protocol has no place for.

Exim puts the envelope above its own Received field, so nothing down to that field is the sender's work.
"""

import re

from msgspec.structs import replace

from spamd.config.schema import Settings
from spamd.core import Arrival, Verdict
from spamd.mail.message import Message
from spamd.scan.treatment import own_results
from spamd.senders.addresses import HIDES_FIELDS
from spamd.senders.client import read_hop
from spamd.senders.own_results import bears_id, own_id
from spamd.wire.spamc_requests import listed_users

_SIGNED_IN = re.compile(rb"\swith\s+(?:utf8|e)smtps?a\s")


def with_exims_envelope(arrival: Arrival, message: Message) -> Arrival:
    """Unchanged if the message is not from Exim. A user who signed in is no client to be checked."""
    match message.mail.fields[:3]:
        case [(b"x-envelope-from", sender), (b"x-envelope-to", listed), (b"received", received)]:
            pass
        case [(b"x-envelope-to", listed), (b"received", received), *_]:
            sender = b""
        case _:
            return arrival
    if arrival.recipients == ("nobody",):  # The ACL's word for more recipients than it has room to name.
        arrival = replace(arrival, recipients=listed_users(listed.decode(errors="replace")))
    if not (hop := read_hop(received)) or _SIGNED_IN.search(received):
        return arrival
    address = sender.decode(errors="replace").removeprefix("<").removesuffix(">")
    return replace(arrival, peer=str(hop.address), helo=hop.helo, sender=address)


def results_for_exim(verdict: Verdict, message: Message, settings: Settings) -> str:
    """Two more items for the report's first line, as Exim edits the header itself."""
    if not (server_id := own_id(settings.senders)):
        return ""
    brought = [value for name, value in message.mail.fields if name == b"authentication-results"]
    is_partly_read = not HIDES_FIELDS.isdisjoint(message.mail.defects)
    is_forged = is_partly_read or any(bears_id(value, server_id) for value in brought)
    return f' forged_results={"yes" if is_forged else "no"} results="{own_results(verdict, settings)}"'
