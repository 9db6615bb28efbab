"""What an SMTP session hands to the code that relays a message or learns from it."""

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from spamd.core import Arrival
from spamd.front.context import FrontContext
from spamd.mail.message import Message
from spamd.wire.smtp_lines import MailPath, Reply

SmtpFront = Literal["smtp", "lmtp", "reports"]

OK = Reply.of("250 2.0.0 Ok")
FAULT = Reply.of("451 4.3.0 Internal fault in the spam filter; try again later")


@dataclass(frozen=True, slots=True)
class SmtpPort:
    """What all sessions of one front have in common."""

    front: SmtpFront
    context: FrontContext
    hostname: str = field(default_factory=socket.gethostname)

    @property
    def is_lmtp(self) -> bool:
        return self.front != "smtp"


@dataclass(slots=True)
class Envelope:
    sender: MailPath
    xforward: dict[str, str]
    """Empty unless the peer is trusted."""
    peer: str
    helo: str
    recipients: list[MailPath] = field(default_factory=list)
    """Those accepted so far."""
    started: float = field(default_factory=time.monotonic)

    @property
    def queue_id(self) -> str | None:
        """Known only if a mail server has already queued the message."""
        ident = self.xforward.get("IDENT")
        return None if not ident or ident.startswith("[") else ident

    def arrival(self) -> Arrival:
        recipients = tuple([recipient.address for recipient in self.recipients])
        return Arrival(self.peer, self.helo, self.sender.address, recipients)


class Intake(Protocol):
    """One message, from MAIL to the last reply."""

    async def begin(self) -> Reply:
        return OK

    async def add(self, recipient: MailPath) -> Reply: ...

    async def finish(self, message: Message) -> list[Reply]:
        """A reply for each recipient."""

    def refused(self, reply: Reply) -> None:
        """In place of `finish`, if the session could not take the data in."""
        return

    def close(self) -> None:
        """Called once, at whatever stage the transaction ends."""
        return


OpenIntake = Callable[[Envelope], Intake]
