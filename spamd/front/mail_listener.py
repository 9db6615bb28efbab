"""What the SMTP, milter and spamc fronts share: who is admitted, and how a connection is refused."""

from abc import abstractmethod

from spamd.front.connection import LINGER_SECONDS, Connection
from spamd.front.context import NOT_ADMITTED, FrontContext
from spamd.front.listening import Listener
from spamd.logs import log
from spamd.metrics import Refusal

_MAX_LINGERING = 100


class Refused(Exception):
    """Ends a connection with its protocol's error."""

    def __init__(self, reason: Refusal, detail: str) -> None:
        super().__init__(detail)
        self.reason: Refusal = reason


class MailListener(Listener):
    linger_seconds = LINGER_SECONDS
    """After an error, how long input is still read, so that the client gets to see it."""

    def __init__(self, name: str, context: FrontContext) -> None:
        super().__init__(name, context)
        self._served = 0

    @abstractmethod
    async def converse(self, connection: Connection) -> None:
        """Serve a client that is admitted."""

    @abstractmethod
    def error(self, reason: Refusal | None, detail: str) -> bytes:
        """What to send before closing, for a refusal or (with None) a fault of our own."""

    async def prepare_refusal(self, connection: Connection) -> None:
        """Take a client that is not admitted to where its protocol allows an error."""

    async def serve(self, connection: Connection) -> None:
        if reason := self.context.check_admission(self.name, connection.peer, self._served):
            if self._has_room:
                await self.prepare_refusal(connection)
            error = self.error(reason, NOT_ADMITTED[reason])
        else:
            error = await self._serve_admitted(connection)
        if error and not connection.is_mid_reply:
            await connection.write_last(error, self.linger_seconds if self._has_room else 0)

    @property
    def _has_room(self) -> bool:
        """Whether a client that is refused may keep its connection for a moment."""
        return len(self.connections) <= self.context.settings.limits.max_connections + _MAX_LINGERING

    async def _serve_admitted(self, connection: Connection) -> bytes:
        """Returns the error with which the connection ends, if there is one."""
        self._served += 1
        try:
            await self.converse(connection)
        except (Refused, TimeoutError) as error:
            refused = error if isinstance(error, Refused) else Refused("timeout", "the client is too slow")
            self.context.log_refusal(self.name, connection.peer, refused.reason, str(refused))
            return self.error(refused.reason, str(refused))
        except ConnectionError:
            pass
        except Exception:
            log.exception("%s connection failed", self.name)
            return self.error(None, "internal error")
        finally:
            self._served -= 1
        return b""
