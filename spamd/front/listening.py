"""What the server expects of a front, and the listener that every front with a socket is built on.

A front's module has `async def start(sock, context) -> Front`. The socket is bound and listening, TCP or
Unix, and may be shared with other workers.
"""

import asyncio
import socket
import sys
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Protocol, Self

from spamd.front.connection import Connection
from spamd.front.context import FrontContext
from spamd.logs import log


class Front(Protocol):
    async def close(self) -> None:
        """Stop accepting, drop idle connections and finish the messages in flight.

        The server cancels this call after [server] shutdown_seconds.
        """


class Listener(ABC):
    """Gives each connection a task, and closes the connection when that ends."""

    quit_seconds = 0.0
    """At shutdown, how long after its last message a client has to take its leave."""

    def __init__(self, name: str, context: FrontContext) -> None:
        self.name, self.context = name, context
        self.connections: dict[Connection, asyncio.Task[None]] = {}
        self._loop = asyncio.get_running_loop()

    @abstractmethod
    async def serve(self, connection: Connection) -> None: ...

    async def listen(self, sock: socket.socket) -> Self:
        options: dict[str, Any] = {"sock": sock, "backlog": socket.SOMAXCONN}
        is_unix = sock.family == socket.AF_UNIX
        if is_unix and sys.version_info >= (3, 13):
            options["cleanup_socket"] = False  # Other workers may go on serving the path.
        create = self._loop.create_unix_server if is_unix else self._loop.create_server
        self._server = await create(partial(Connection, self.context, self._accept), **options)
        return self

    async def close(self) -> None:
        self._server.close()
        try:
            await asyncio.sleep(0.02)  # A connection that was accepted this instant joins the others.
            while self.connections:
                for connection in self.connections:
                    connection.wind_down(self.quit_seconds)
                await asyncio.wait(self.connections.values())
        finally:
            for task in self.connections.values():
                task.cancel()

    def _accept(self, connection: Connection) -> None:
        self.connections[connection] = self._loop.create_task(self._run(connection))

    async def _run(self, connection: Connection) -> None:
        try:
            await self.serve(connection)
        except (ConnectionError, TimeoutError):
            pass
        except Exception:
            log.exception("%s connection failed", self.name)
        finally:
            del self.connections[connection]
            connection.close()
