"""`spamd erase`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from spamd.cli.filters import open_filter
from spamd.cli.journals import has_journal, open_journal
from spamd.cli.options import with_settings
from spamd.config.imap import load_accounts
from spamd.config.person import Person
from spamd.config.schema import Settings, data_folder
from spamd.config.users import Users
from spamd.errors import StoreUnavailable
from spamd.journal.erasing import erase_from_journal
from spamd.journal.place import place_of
from spamd.logs import printable
from spamd.service.erasing import Erasure
from spamd.store.urls import parse_url


@click.command()
@click.option("--user", metavar="U", required=True, help="Their address or login.")
@click.option("--yes", is_flag=True, help="Do not ask first. It asks only on a terminal.")
@with_settings
def erase(settings: Settings, user: str, yes: bool) -> None:
    """Remove all that spamd holds about one person. This cannot be undone."""
    person, watched = Person(user, Users.load(settings.users)), load_accounts(settings.imap)
    with open_filter(settings, required=True) as filter:
        if sys.stdin.isatty() and not yes:
            click.confirm(f"Erase {person.name} for good?", abort=True, err=True)
        click.echo(f"Removed for {person.name}:")
        erasure = Erasure(filter, person, watched)
        try:
            counts = [_show(what, count) for what, count in erasure.run()]
            counts.append(_show("rows of the journal", _from_journal(settings, person)))
        except StoreUnavailable as error:
            raise StoreUnavailable(f"{error}; the erasure is not complete, so run it again") from error
        if not any(counts):
            click.echo("  nothing, as spamd holds nothing under that name")
        click.echo("Left as it is:")
        click.echo("\n".join(f"  {printable(each)}" for each in erasure.remarks()))
    click.echo("Out of spamd's reach:")
    click.echo("\n".join(f"  {printable(each)}" for each in _out_of_reach(settings)))


def _show(what: str, count: int) -> int:
    if count:
        click.echo(f"  {count:7,}  {what}")
    return count


def _from_journal(settings: Settings, person: Person) -> int:
    if not has_journal(settings):
        return 0
    with open_journal(settings) as journal:
        return erase_from_journal(journal, person)


def _out_of_reach(settings: Settings) -> Iterator[str]:
    store, journal = parse_url(settings.store.url), place_of(settings)
    yield "backups, snapshots and reports; after restoring a backup, erase again"
    if isinstance(store, Path):
        saved = store.absolute().parent.glob(f"{store.name}.format-*")
    else:
        saved = data_folder().glob("format-*.backup")
        yield "Redis's own files, until it writes them anew; BGSAVE and BGREWRITEAOF do so at once"
        if isinstance(journal, Path):
            yield "the journals of other machines that share the store; run this on each"
    yield from (f"{path}, which an upgrade saved; delete it if you will not go back" for path in saved)
    if not isinstance(journal, Path):
        yield "PostgreSQL's own files, until it reuses the room; VACUUM FULL clears the tables at once"
    yield "the log, and your settings: take the user out of any aliases, thresholds and IMAP accounts"
