"""`spamd accounts`."""

import json

import click

from spamd.cli.filters import open_filter
from spamd.cli.options import with_settings
from spamd.config.person import Person
from spamd.config.schema import Settings
from spamd.senders.accounts import Accounts

_CHANGES = {
    "lift": (Accounts.lift, "all mail of {} passes for the next hour"),
    "exempt": (Accounts.exempt, "{} is exempt from the limits"),
    "reset": (Accounts.reset, "the limits apply to {}, counting from now"),
}


@click.command()
@click.argument("change", type=click.Choice(list(_CHANGES)), required=False)
@click.argument("users", nargs=-1, metavar="[USER]...")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON, one object a line.")
@with_settings
def accounts(settings: Settings, change: str | None, users: tuple[str, ...], as_json: bool) -> None:
    """Show who has sent spam-like mail in the last hour, or change a user's limit.

    "lift" lets all their mail pass for an hour, and "exempt" for good. "reset" ends either, and counts from
    nothing. If the account was stolen, first change its password and delete its mail from the queue.
    """
    if not change:
        return _show(settings, as_json)
    if not users or as_json:
        raise click.UsageError(f'"{change}" takes one or more users, and no --json.')
    with open_filter(settings, required=True) as filter:
        names, (apply, outcome) = [Person(user, filter.users).name for user in users], _CHANGES[change]
        for name in names:
            apply(Accounts(filter.store), name)
            click.echo(outcome.format(name))
    return None


def _show(settings: Settings, as_json: bool) -> None:
    with open_filter(settings) as filter:
        rows = [each.as_json(settings.outgoing) for each in Accounts(filter.store).listed()]
    if not as_json:
        click.echo("state    spam-like        all  user" if rows else "nobody was counted in the last hour")
    for row in rows:
        every = "-" if row["recipients"] is None else row["recipients"]
        line = f"{row['state']:<7} {row['spam_recipients']:>10} {every:>10}  {row['user']}"
        click.echo(json.dumps(row) if as_json else line)
