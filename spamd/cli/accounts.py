"""`spamd accounts`."""

import json

import click

from spamd.cli.filters import open_filter
from spamd.cli.options import with_settings
from spamd.config.person import Person
from spamd.config.schema import Settings
from spamd.senders.accounts import Decision

_OUTCOMES: dict[Decision, str] = {
    "lift": "all mail of {} passes for the next hour",
    "exempt": "{} is exempt from the limits",
    "reset": "the limits apply to {}, counting from now",
}


@click.command()
@click.argument("change", type=click.Choice(list(_OUTCOMES)), required=False)
@click.argument("users", nargs=-1, metavar="[USER]...")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON, one object a line.")
@with_settings
def accounts(settings: Settings, change: Decision | None, users: tuple[str, ...], as_json: bool) -> None:
    """Show who has sent spam-like mail in the last hour, or change a user's limit.

    "lift" lets all their mail pass for an hour, and "exempt" for good. "reset" ends either, and counts from
    nothing. If the account was stolen, first change its password and delete its mail from the queue.
    """
    if not change:
        return _show(settings, as_json)
    if not users or as_json:
        raise click.UsageError(f'"{change}" takes one or more users, and no --json.')
    with open_filter(settings, required=True) as filter:
        for name in [Person(user, filter.users).name for user in users]:
            filter.accounts.decide(name, change)
            click.echo(_OUTCOMES[change].format(name))
    return None


def _show(settings: Settings, as_json: bool) -> None:
    with open_filter(settings) as filter:
        rows = [each.as_json(settings.outgoing) for each in filter.accounts.listed()]
    if not as_json:
        click.echo("state    spam-like        all  user" if rows else "nobody was counted in the last hour")
    for row in rows:
        every = "-" if row["recipients"] is None else row["recipients"]
        line = f"{row['state']:<7} {row['spam_recipients']:>10} {every:>10}  {row['user']}"
        click.echo(json.dumps(row) if as_json else line)
