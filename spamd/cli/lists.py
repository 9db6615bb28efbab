"""`spamd allow`, `block`, `excuse`, `unlist` and `lists`."""

import json
from collections import Counter
from datetime import datetime
from typing import get_args

import click

from spamd.cli.filters import open_filter
from spamd.cli.options import with_settings
from spamd.cli.outputs import note
from spamd.config.schema import Settings
from spamd.core import SITE
from spamd.errors import SpamdError
from spamd.logs import printable
from spamd.senders.entries import Action, ListEntry, read_entry


def _named(context: click.Context, option: click.Parameter, user: str | None) -> str | None:
    # A script's empty variable must not turn one user's entry into everyone's.
    if user is not None and not user.strip():
        raise click.BadParameter("the name is empty; leave the flag out for the whole site.")
    return user


_entries = click.argument("entries", nargs=-1, required=True, metavar="ENTRY...")
_user = click.option("--user", metavar="U", callback=_named, help="This user's lists, not the site's.")


@click.command()
@_entries
@_user
@click.option("--unauthenticated", is_flag=True, help="Also when nothing proves who sent the message.")
@with_settings
def allow(settings: Settings, entries: tuple[str, ...], user: str | None, unauthenticated: bool) -> None:
    """Make authenticated mail from an address or a domain ham.

    A domain covers its subdomains. The more specific entry wins.
    """
    _add(settings, entries, "allow", user or SITE, unauthenticated)


@click.command()
@_entries
@_user
@with_settings
def block(settings: Settings, entries: tuple[str, ...], user: str | None) -> None:
    """Make mail from an address or a domain spam.

    A domain covers its subdomains. The more specific entry wins.
    """
    _add(settings, entries, "block", user or SITE, False)


@click.command()
@_entries
@_user
@with_settings
def excuse(settings: Settings, entries: tuple[str, ...], user: str | None) -> None:
    """Let a forwarder or a service use your domains and protected names.

    Its mail is no longer impersonation, but it can still be spam.
    """
    _add(settings, entries, "excuse", user or SITE, False)


@click.command()
@_entries
@_user
@click.option("--action", type=click.Choice(get_args(Action)), help="Take it off this list only.")
@with_settings
def unlist(settings: Settings, entries: tuple[str, ...], user: str | None, action: Action | None) -> None:
    """Take an entry off the lists."""
    names = dict.fromkeys(read_entry(entry, may_be_suffix=True) for entry in entries)
    missing = []
    with open_filter(settings, required=True) as filter:
        for name in names:
            removed = filter.lists.remove(name, user or SITE, action)
            for each in removed:
                click.echo(printable(f"took {name} off {_whose(each.user)} {each.action} list"))
            if not removed:
                missing.append(name)
    if missing:
        where = f"{_whose(user or SITE)} {f'{action} list' if action else 'lists'}"
        raise SpamdError(
            f'{", ".join(missing)}: not on {where}; "spamd lists" shows every entry and its user'
        )


@click.command()
@click.option("--user", metavar="U", callback=_named, help="Only this user's entries.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@with_settings
def lists(settings: Settings, user: str | None, as_json: bool) -> None:
    """Print the entries of the lists, oldest first."""
    with open_filter(settings) as filter:
        for entry in filter.lists.entries(user):
            click.echo(json.dumps(entry.as_json()) if as_json else _describe(entry))


def _add(
    settings: Settings, entries: tuple[str, ...], action: Action, user: str, unauthenticated: bool
) -> None:
    for typed in entries:
        read_entry(typed)  # Before a store is created for it.
    with open_filter(settings, create=True) as filter:
        listed = filter.lists.add_all(entries, action, user, unauthenticated)
    what = listed[0].entry.entry if len(listed) == 1 else f"{len(listed):,} entries"
    click.echo(printable(f"put {what} on {_whose(listed[0].entry.user)} {action} list"))
    for warning, count in Counter(warning for each in listed for warning in each.warnings).items():
        flag = " (--unauthenticated)" if "allow unauthenticated" in warning else ""
        note(f"warning: {warning}{flag}" + (f" ({count:,} entries)" if count > 1 else ""))


def _whose(user: str) -> str:
    return f"{user}'s" if user else "the site's"


def _describe(entry: ListEntry) -> str:
    day = datetime.fromtimestamp(entry.time).date()
    remark = "  (also unauthenticated)" if entry.unauthenticated else ""
    return printable(f"{day}  {entry.action:6}  {entry.entry:32}  {entry.user or '(site)'}{remark}")
