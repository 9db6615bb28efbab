"""One worker: an event loop that serves every front from its own copy of the model."""

import asyncio
import gc
import importlib
import logging
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

import uvloop

from spamd import logs
from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.front.context import FrontContext
from spamd.front.listening import Front
from spamd.imap.watch.watcher import Watcher
from spamd.journal.journal import Journal
from spamd.journal.place import place_of
from spamd.metrics import Metrics
from spamd.server.allocator import return_freed_memory
from spamd.server.plan import SIGNALS, Plan
from spamd.service.service import Service
from spamd.store.opening import open_store


def work(
    plan: Plan,
    on_ready: Callable[[], None],
    parent: socket.socket | None = None,
    mend_metrics: Callable[[], None] = lambda: None,
) -> None:
    """Serve until SIGTERM or SIGINT, or until the other end of `parent` closes."""
    # A thread that talks to the store then holds up mail for a millisecond at most, rather than five.
    sys.setswitchinterval(0.001)
    return_freed_memory()
    importlib.import_module("spamd.mail.html.reader")  # Or the first HTML message would wait for it.
    with open_store(plan.settings.store) as store:
        filter = Filter(store, plan.settings, plan.prepared.users)
        with suppress(StoreUnavailable):
            filter.catch_up()
        uvloop.run(_serve(plan, filter, Metrics(mend_metrics), on_ready, parent))


async def _serve(
    plan: Plan, filter: Filter, metrics: Metrics, on_ready: Callable[[], None], parent: socket.socket | None
) -> None:
    service = Service(filter, metrics, Journal(place_of(plan.settings)))
    service.measure()
    context = FrontContext(service, metrics, plan.token, plan.prepared)
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stopping.set)
    loop.add_signal_handler(signal.SIGINT, stopping.set)
    loop.add_signal_handler(signal.SIGHUP, _reload, plan, context, parent is None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    if parent:
        loop.add_reader(parent, stopping.set)
    fronts: list[Front] = []
    for name, sock in plan.sockets.items():
        module, variant = ("smtp", [name]) if name in ("lmtp", "reports") else (name, [])
        fronts.append(await importlib.import_module(f"spamd.front.{module}").start(sock, context, *variant))
    fronts.append(Watcher(context))
    background = asyncio.create_task(service.run())
    gc.freeze()
    on_ready()
    await stopping.wait()
    if parent:
        loop.remove_reader(parent)
    else:
        plan.announce_stop()
    try:
        async with asyncio.timeout(plan.settings.server.shutdown_seconds):
            await asyncio.gather(*(front.close() for front in fronts))
    except TimeoutError:
        logs.event("stopped with connections open; their senders will try again", logging.WARNING)
    background.cancel()
    await service.flush()
    service.close()


def _reload(plan: Plan, context: FrontContext, is_main: bool) -> None:
    if plan.reload(aloud=is_main):
        context.prepared = plan.prepared
        context.service.adopt(plan.prepared)
