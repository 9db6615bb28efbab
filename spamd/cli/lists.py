"""`spamd allow`, `block`, `excuse`, `unlist` and `lists`."""

import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import click

from spamd.cli.filters import open_filter
from spamd.cli.options import Command, json_lines_option, with_settings
from spamd.cli.outputs import note
from spamd.config.schema import Settings
from spamd.core import SITE
from spamd.errors import SettingsError, SpamdError
from spamd.logs import printable
from spamd.senders.entries import ListEntry, ListName, read_entry
from spamd.senders.list_files import ListFile, read_list_file
from spamd.senders.lists import Listed
from spamd.textfile import read_text, text_of


def _named(context: click.Context, option: click.Parameter, user: str | None) -> str | None:
    # A script's empty variable must not turn one user's entry into everyone's.
    if user is not None and not user.strip():
        raise click.BadParameter("the name is empty; leave the flag out for the whole site.")
    return user


_user = click.option(
    "--user",
    metavar="U",
    callback=_named,
    help="For this user, or for all users of @DOMAIN, not the whole site.",
)


def _adding(command: Command) -> click.Command:
    """A command that takes what `_add` does."""
    kinds = "A plain list, or one of SpamAssassin, rspamd, Postfix or Outlook; - for standard input."
    files = click.option("--from", "files", metavar="FILE", multiple=True, help=kinds)
    entries = click.argument("typed", nargs=-1, metavar="[ENTRY]...")
    return click.command(entries(files(_user(with_settings(command)))))


@_adding
@click.option("--unauthenticated", is_flag=True, help="Also when nothing proves who sent the message.")
def allow(**given: Any) -> None:
    """Make authenticated mail from an address, a domain or a network ham.

    A domain covers its subdomains. The more specific entry wins.
    """
    _add("allow", **given)


@_adding
def block(**given: Any) -> None:
    """Make mail from an address, a domain or a network spam.

    A domain covers its subdomains. The more specific entry wins.
    """
    _add("block", **given)


@_adding
def excuse(**given: Any) -> None:
    """Let a forwarder or a service use your domains and protected names.

    Its mail is no longer impersonation, but it can still be spam.
    """
    _add("excuse", **given)


@click.command()
@click.argument("entries", nargs=-1, required=True, metavar="ENTRY...")
@_user
@click.option("--action", type=click.Choice(get_args(ListName)), help="Take it off this list only.")
@with_settings
def unlist(settings: Settings, entries: tuple[str, ...], user: str | None, action: ListName | None) -> None:
    """Take an entry off the lists."""
    names = dict.fromkeys(read_entry(entry, may_be_old=True) for entry in entries)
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
@click.option("--user", metavar="U", callback=_named, help="Only the entries of this user or @DOMAIN.")
@json_lines_option
@with_settings
def lists(settings: Settings, user: str | None, as_json: bool) -> None:
    """Print the entries of the lists, oldest first."""
    with open_filter(settings) as filter:
        for entry in filter.lists.entries(user):
            click.echo(json.dumps(entry.as_json()) if as_json else _describe(entry))


def _add(
    action: ListName,
    settings: Settings,
    typed: Sequence[str],
    files: Sequence[str],
    user: str | None,
    unauthenticated: bool = False,
) -> None:
    """A bad argument keeps everything out. A bad line in a file keeps only itself out."""
    if not (typed or files):
        raise click.UsageError("Give an ENTRY, or --from FILE.")
    entries = [_read_argument(each) for each in typed]
    read = [_read_file(name, action) for name in files]
    entries += [entry for each in read for entry in each.entries]
    if entries:
        with open_filter(settings, create=True) as filter:
            _report(filter.lists.add_all(entries, action, user or SITE, unauthenticated))
    elif any(each.refused or each.for_other_list for each in read):
        raise SettingsError("nothing was added")
    else:
        note("nothing was added, as there are no entries to read")
    if refused := sum(len(each.refused) for each in read):
        raise SpamdError(f"{refused:,} could not be taken; the lines are named above")


def _read_argument(typed: str) -> str:
    # Some endings of files, such as .cf and .map, are also those of domains.
    if "@" not in typed and os.path.isfile(typed):
        raise SettingsError(
            f'"{typed}" is a file; to read the entries in it, use --from, or for a domain write @{typed}'
        )
    return read_entry(typed)


def _read_file(name: str, action: ListName) -> ListFile:
    if name == "-":
        name, text = "standard input", text_of(sys.stdin.buffer, "standard input")
    else:
        text = read_text(Path(name))
    found = read_list_file(text, action)
    others = [(line, f'skipped, as it is for "spamd {meant} --from"') for line, meant in found.for_other_list]
    for number, problem in sorted(found.refused + others):
        note(f"{name}, line {number}: {problem}")
    return found


def _report(listed: Sequence[Listed]) -> None:
    what = listed[0].entry.entry if len(listed) == 1 else f"{len(listed):,} entries"
    click.echo(printable(f"put {what} on {_whose(listed[0].entry.user)} {listed[0].entry.action} list"))
    for warning, count in Counter(warning for each in listed for warning in each.warnings).items():
        flag = " (--unauthenticated)" if "allow unauthenticated" in warning else ""
        note(f"warning: {warning}{flag}" + (f" ({count:,} entries)" if count > 1 else ""))


def _whose(user: str) -> str:
    return f"{user}'s" if user else "the site's"


def _describe(entry: ListEntry) -> str:
    day = datetime.fromtimestamp(entry.time).date()
    remark = "  (also unauthenticated)" if entry.unauthenticated else ""
    return printable(f"{day}  {entry.action:6}  {entry.entry:32}  {entry.user or '(site)'}{remark}")
