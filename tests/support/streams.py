"""Runs a milter or spamc front in the test's own loop."""

import asyncio
import contextlib
import socket
from dataclasses import replace

from spamd.config.prepared import Prepared


def configure(context, settings):
    """What a worker does on SIGHUP."""
    context.prepared = Prepared.load(settings)
    context.service.adopt(context.prepared)


def change(context, section, **keys):
    changed = replace(getattr(context.settings, section), **keys)
    configure(context, replace(context.settings, **{section: changed}))


def refusals(context, reason):
    return context.metrics.refusals.labels(reason)._value.get()


class Served:
    """An async context manager around the front in `module`."""

    def __init__(self, module, context):
        self._module, self._context, self._writers = module, context, []

    async def __aenter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.front = await self._module.start(listener, self._context)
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
