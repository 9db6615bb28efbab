"""What the server expects of a front.

A front's module has `async def start(sock, filter) -> Front`. The socket is bound and listening, TCP or
Unix, and may be shared with other workers.
"""

from typing import Protocol


class Front(Protocol):
    async def close(self) -> None:
        """Stop accepting, drop idle connections and finish the messages in flight.

        The server cancels this call after [server] shutdown_seconds.
        """
