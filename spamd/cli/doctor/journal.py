"""Whether the journal can be written, has gaps, and is shared by the machines that share the store."""

import time
from collections.abc import Iterator
from pathlib import Path

from spamd.cli.doctor.result import Result
from spamd.cli.journals import has_journal, open_journal
from spamd.config.schema import Settings
from spamd.errors import SpamdError
from spamd.journal.place import place_of
from spamd.journal.rows import DAY
from spamd.journal.wording import gap_in_words, when
from spamd.store.urls import parse_url

_SHARE = 'if several machines share the store, give them all one [journal] url = "postgresql://…"'


def examine_journal(settings: Settings) -> Iterator[Result]:
    try:
        yield from _sharing(settings)
        if has_journal(settings):
            yield from _contents(settings)
        else:
            yield Result("ok", f"the journal will be made at {place_of(settings)}")
    except SpamdError as error:
        yield Result("fail", str(error), "check [journal] url; mail goes on meanwhile, but is not recorded")


def _sharing(settings: Settings) -> Iterator[Result]:
    store = parse_url(settings.store.url)
    if isinstance(store, Path) or settings.journal.url.strip():
        return
    is_here = all(each.path or each.host in ("localhost", "127.0.0.1", "::1") for each in store.addresses)
    fact = "the store is Redis, but the journal is a file that holds only this machine's mail"
    if is_here and store.topology == "single":
        yield Result("ok", f"{fact}; {_SHARE}")
    else:
        alone = f'if this is the only one, say so with url = "sqlite:///{place_of(settings)}"'
        yield Result("warn", fact, f"{_SHARE}; {alone}")


def _contents(settings: Settings) -> Iterator[Result]:
    with open_journal(settings) as journal:
        megabytes, cap = journal.database.size() / 1e6, settings.journal.max_megabytes
        held = f"begins at {when(begins)}" if (begins := journal.begins()) else "is empty"
        yield Result("ok", f"the journal {journal.name} {held}, and takes {megabytes:,.0f} of {cap:,} MB")
        if megabytes > 0.85 * cap:
            fact = "the journal is near its cap, at which it drops its oldest rows early"
            yield Result("warn", fact, "raise [journal] max_megabytes, or lower days or content_days")
        for gap in journal.gaps(time.time() - 7 * DAY)[-3:]:
            yield Result("warn", gap_in_words(gap), "the daemon's log says why, from the start of that time")
