"""What the journal keeps about who wrote a message."""

import msgspec


class Author(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    address: str = ""
    """The From address in normal form. It is empty unless the message has exactly one."""
    is_authenticated: bool = False
    server_ids: tuple[str, ...] = ()
    """The configured servers whose Authentication-Results were believed."""
    other_server_id: str = ""
    """If there were none, the id in the topmost Authentication-Results."""
    reply_to: str = ""
    """The Reply-To and List-Post fields, as they were written."""
