"""Starts the daemon: checks what can be checked, binds the sockets, and runs the workers."""

import atexit
import resource
import signal
from contextlib import suppress

from spamd import __version__, logs
from spamd.config.loading import Source
from spamd.config.prepared import Prepared, load_token
from spamd.errors import SettingsError, StoreUnavailable
from spamd.journal.journal import Journal
from spamd.journal.place import place_of
from spamd.kernels import which_code_runs
from spamd.server.plan import SIGNALS, Plan
from spamd.server.sockets import listening
from spamd.server.supervisor import supervise
from spamd.store.opening import open_store


def run_daemon(source: Source) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    settings = source.load()
    prepared = Prepared.load(settings)
    if not settings.listeners():
        raise SettingsError("every listener is off; turn on at least one, such as [smtp] listen")
    logs.configure(settings.log.format, settings.log.level)
    logs.output.stop_waiting()
    atexit.register(logs.output.drain)
    _allow_many_descriptors()
    # A wrong URL ends the start here, and workers share the memory of the library that this loads.
    Journal(place_of(settings))
    census = None
    with open_store(settings.store) as store, suppress(StoreUnavailable):
        census = store.census()
    with listening(settings) as sockets:
        token = load_token(settings.http) if "http" in sockets else ""
        plan = Plan(source, prepared, sockets, token, store.name, census)
        logs.event("spamd is starting", version=__version__, kernels=which_code_runs())
        if settings.server.workers > 1:
            supervise(plan)
        else:
            # Imported late, because prometheus_client must not load before `supervise` has set it up.
            from spamd.server.worker import work

            work(plan, plan.announce_start)


def _allow_many_descriptors() -> None:
    """Each proxied message takes up to three, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
