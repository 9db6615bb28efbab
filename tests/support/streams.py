"""Runs a milter or spamc front in the test's own loop."""

import asyncio
import contextlib
import socket
from dataclasses import replace


def change(filter, section, **keys):
    changed = replace(getattr(filter.settings, section), **keys)
    filter.configure(replace(filter.settings, **{section: changed}))


def refusals(filter, reason):
    return filter.metrics.refusals.labels(reason)._value.get()


class Served:
    """An async context manager around the front in `module`."""

    def __init__(self, module, filter):
        self._module, self._filter, self._writers = module, filter, []

    async def __aenter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.front = await self._module.start(listener, self._filter)
        return self

    async def connect(self):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self._writers.append(writer)
        return reader, writer

    async def __aexit__(self, *_):
        for writer in self._writers:
            writer.close()
            with contextlib.suppress(OSError):
                await writer.wait_closed()
        await asyncio.wait_for(self.front.close(), 30)
