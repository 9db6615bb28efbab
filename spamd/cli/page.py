"""`spamd link` and `spamd digest`."""

import sys

import click

from spamd.cli.filters import open_filter
from spamd.cli.journals import open_journal
from spamd.cli.options import checked_owner, with_settings
from spamd.cli.outputs import note
from spamd.config.person import Person
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.errors import SettingsError
from spamd.notices.digests import Digests
from spamd.notices.links import new_link
from spamd.notices.post import MaybeSent, NotSent, Undeliverable, Unreachable, address_of


@click.command()
@click.option("--user", metavar="U", required=True, help="Their address or login.")
@with_settings
def link(settings: Settings, user: str) -> None:
    """Print a link that signs a user in to their own page. It works once, within a day."""
    if not settings.page.home:
        raise SettingsError("the users' page is off; set [page] listen")
    user = _one_user(user, settings)
    with open_filter(settings, required=True) as filter:
        click.echo(new_link(filter, user))


@click.command()
@click.option("--user", metavar="U", help="Only this user's, even if digests are off for them.")
@click.option("--dry-run", is_flag=True, help="Print them without their links, and send nothing.")
@with_settings
def digest(settings: Settings, user: str | None, dry_run: bool) -> None:
    """Send the digests now. Each lists what went to Junk or was refused since the last one."""
    if not (settings.notices.sender or dry_run):
        raise SettingsError("set [notices] sender, the address that digests come from")
    with open_filter(settings, required=True) as filter, open_journal(settings) as journal:
        digests, done, failed = Digests(filter, journal), 0, 0
        readers = digests.readers()
        if user is not None:
            user = _one_user(user, settings)
            readers = {user: readers.get(user, "weekly")}
            if not (dry_run or address_of(user, filter)):
                raise SettingsError(f'"{user}" is no address in the site\'s domains; see [notices] domains')
        elif outside := [name for name in digests.wanted() if not address_of(name, filter)]:
            note(
                f"users with no address in the site's domains get no digest ({len(outside):,}, such as "
                f"{outside[0]}); see [notices] domains"
            )
        elif not readers and settings.notices.digest == "off":
            note("nobody has digests on; set [notices] digest, or name a --user")
        for name, rhythm in readers.items():
            if not (each := digests.prepare(name, rhythm, is_scheduled=False)):
                continue
            try:
                if dry_run or digests.send(each):
                    click.echo(f"To {name}: {digests.preview(each) if dry_run else each.subject}")
                    done += 1
            except Unreachable:
                raise
            except (NotSent, Undeliverable, MaybeSent) as error:
                note(f"{name}: {error}")
                failed += 1
    click.echo(f"{done} {'would be sent' if dry_run else 'sent'}" + (f", {failed} failed" if failed else ""))
    if failed:
        sys.exit(1)


def _one_user(typed: str, settings: Settings) -> str:
    users = Users.load(settings.users)
    return checked_owner(Person(typed, users).name, settings, users)
