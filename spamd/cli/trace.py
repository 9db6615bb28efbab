"""`spamd trace`."""

import json
from collections.abc import Iterable, Iterator

import click

from spamd.cli.journals import open_journal
from spamd.cli.options import json_lines_option, since_option, until_option, with_settings
from spamd.cli.outputs import note
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.journal.rows import Row
from spamd.journal.tracing import query_of
from spamd.journal.wording import facts_of, gap_in_words, when
from spamd.logs import printable

_SHOWN = 50


@click.command()
@click.option("--recipient", metavar="A", help="Mail for this user, under any of their tags and aliases.")
@click.option("--sender", metavar="A", help='In the envelope or in From. "<>" finds bounces.')
@click.option("--queue-id", metavar="Q", help="As the mail server's log has it.")
@click.option("--message-id", metavar="M", help="The Message-ID header.")
@click.option("--id", metavar="ID", help="The X-Spamd-Id header, or its first 8 or more digits.")
@click.option("--domain", metavar="D", help="Mail to or from the site's users at this domain.")
@since_option
@until_option
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1, 100_000),
    help=f"Only the newest N.  [default: {_SHOWN}; with --json, all]",
)
@json_lines_option
@with_settings
def trace(
    settings: Settings,
    since: float | None,
    until: float | None,
    limit: int | None,
    as_json: bool,
    **typed: str | None,
) -> None:
    """Say what became of a message, and why. It shows each recipient's copy, oldest first."""
    query, last = query_of(typed, Users.load(settings.users), since, until), None
    most = limit or (None if as_json else _SHOWN)
    with open_journal(settings) as journal:
        newest = journal.newest(query, most + 1) if most else []
        rows: Iterable[Row] = reversed(newest[:most]) if most else journal.every(query)
        for last in rows:
            click.echo(json.dumps(facts_of(last)) if as_json else "\n".join(map(printable, _lines(last))))
        if most and len(newest) > most:
            note(f"these are the newest {most:,}; narrow the search, or raise --limit")
        if last is None:
            begins = journal.begins()
            kept = f"the journal begins at {when(begins)}" if begins else "the journal is empty"
            note(f"nothing matches; {kept}. Mail that was refused before spamd is in the mail server's log")
        for gap in journal.gaps(query.since, query.until):
            note(f"warning: {gap_in_words(gap)}")


def _lines(row: Row) -> Iterator[str]:
    facts = facts_of(row)
    sender = "an unknown sender" if row.sender is None else row.sender or "<>"
    recipient = row.recipient or "an unnamed recipient"
    yield f"{when(row.time)}  {sender} -> {recipient}: {row.outcome}, {row.verdict}"
    if facts["subject"] is not None:
        yield f"  Subject: {facts['subject']}"
    if row.author and row.author != sender:
        yield f"  From: {row.author}"
    yield f"  {facts['story']}"
    for finding in facts["findings"]:
        weight = f" ({finding['weight']:+.1f})" if finding["weight"] else ""
        yield f"  Found: {finding['detail'] or finding['name']}{weight}"
    names = {"queue id": "queue_id", "client": "client", "Message-ID": "message_id", "id": "id"}
    yield "  " + ", ".join(f"{name} {facts[key]}" for name, key in names.items() if facts[key])
    yield ""
