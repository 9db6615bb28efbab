"""Opens the journal for a command."""

from pathlib import Path

from spamd.config.paths import is_missing
from spamd.config.schema import Settings
from spamd.errors import SpamdError
from spamd.journal.journal import Journal
from spamd.journal.place import place_of


def has_journal(settings: Settings) -> bool:
    place = place_of(settings)
    return not (isinstance(place, Path) and is_missing(place))


def open_journal(settings: Settings) -> Journal:
    """Only the daemon makes a SQLite file. Made here, it could get a mistyped name or the wrong owner."""
    if not has_journal(settings):
        advice = "if spamd has run, give the --config that it runs with"
        raise SpamdError(f"there is no journal at {place_of(settings)} yet; {advice}")
    return Journal(place_of(settings))
