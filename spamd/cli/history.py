"""`spamd lessons`, `spamd approve` and `spamd undo`."""

import functools
import json
import sys
import time
from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Any

import click

from spamd.cli.batch import can_be_undone, name_batch, shell_actor
from spamd.cli.filters import open_filter
from spamd.cli.options import Command, json_lines_option, since_option, until_option, with_settings
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.core import Lesson, Origin
from spamd.learning.history import Event, Selection, UndoResult, new_batch
from spamd.logs import printable

_SHOWN = 20


def _with_selection(command: Command) -> Command:
    @click.option(
        "--user", metavar="U", help='Only those of this user or @DOMAIN, or with "" only the site\'s.'
    )
    @since_option
    @until_option
    @click.option("--batch", metavar="B", help="Only this batch, as learn, forget or undo printed it.")
    @with_settings
    @functools.wraps(command)
    def wrapper(settings: Settings, user: str | None, batch: str | None, **rest: Any) -> None:
        span = {end: moment for end in ("since", "until") if (moment := rest.pop(end)) is not None}
        selection = Selection(batch=batch, **span)
        if user is not None:
            users = Users.load(settings.users)
            selection = replace(selection, user=users.owner(user), owners_of=functools.cache(users.owners))
        if selection.since > selection.until:
            raise click.UsageError("--since is later than --until.")
        if batch is not None and not batch.strip():
            raise click.UsageError("--batch is empty.")
        command(settings=settings, selection=selection, **rest)

    return wrapper


@click.command()
@json_lines_option
@click.option("--held", is_flag=True, help="Only those that count for their user alone until others agree.")
@_with_selection
def lessons(settings: Settings, selection: Selection, as_json: bool, held: bool) -> None:
    """List the lessons that stand, oldest first: who taught what, when and how."""
    with open_filter(settings) as filter:
        found = filter.history.held(selection) if held else filter.history.lessons(selection)
        rows = sorted(map(_facts, found), key=lambda row: row["time"])
        actors = filter.history.actors(rows[0]["time"]) if rows else {}
    for row in rows:
        row["actor"] = actors.get((row["user"], row["id"])) or None
        reach = "shared" if row["shared"] else "held" if row["held"] else "personal"
        how = f"{row['source']} {row['batch'] or ''}".strip() + _by(row["actor"])
        line = f"{_when(row['time'])}  {row['id']}  {row['label']:4}  {reach:8}  {_who(row['user'])}  {how}"
        click.echo(json.dumps(row) if as_json else line)
    if not rows and not as_json:
        click.echo("no lessons match", err=True)


def _facts(lesson: Lesson) -> dict[str, Any]:
    return {
        "id": lesson.identity,
        "user": lesson.user,
        "label": str(lesson.label),
        "time": lesson.time,
        "source": lesson.source,
        "batch": lesson.batch or None,
        "shared": lesson.weight > 0,
        "held": lesson.is_held,
        "weight": lesson.weight,
        "tokeniser": lesson.version,
    }


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@_with_selection
def approve(settings: Settings, selection: Selection, ids: tuple[str, ...]) -> None:
    """Let held lessons count for everyone.

    "spamd lessons --held" lists them with their IDs. An approval can be undone.
    """
    if selection == Selection() and not ids:
        raise click.UsageError("Say what to approve, with an ID, --user, --since, --until or --batch.")
    wanted, batch = {each.strip().lower() for each in ids}, new_batch()
    with open_filter(settings) as filter:
        held = [each for each in filter.history.held(selection) if not wanted or each.identity in wanted]
        if missing := wanted - {each.identity for each in held}:
            raise click.ClickException(
                f"no held lesson matches the ID {printable(min(missing))!r}, so nothing was approved;"
                ' "spamd lessons --held" lists them'
            )
        count = filter.releaser.approve(held, batch, shell_actor())
    click.echo(f"{count} approved")
    if count:
        name_batch(Origin(batch=batch))


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be undone, and change nothing.")
@_with_selection
def undo(settings: Settings, selection: Selection, dry_run: bool) -> None:
    """Take back changes to the lessons, exactly.

    Relabelled and forgotten lessons return as they were. It is safe to interrupt this and to run it again.
    """
    if selection == Selection() and not dry_run:
        raise click.UsageError("Say what to undo, with --user, --since, --until or --batch.")
    with open_filter(settings) as filter:
        history, batch, started = filter.history, new_batch(), time.time()
        plan, fates = history.plan_undo(selection), Counter[UndoResult]()
        count = sum(fate == "undone" for _, fate in plan)
        asks = count and not dry_run and sys.stdin.isatty() and sys.stderr.isatty()
        if dry_run or asks:
            for event in [event for event, fate in plan if fate == "undone"][:_SHOWN]:
                click.echo(_describe(event))
            if count > _SHOWN:
                click.echo(f"and {count - _SHOWN} earlier changes")
        if asks:
            click.confirm(f"Undo {count} changes?", abort=True, err=True)
        try:
            for event, fate in plan if dry_run else history.undo(plan, batch, shell_actor()):
                fates[fate] += 1
                if fate != "undone" and fates[fate] <= _SHOWN:
                    click.echo(f"{fate}, so left alone: {_describe(event)}")
        except BaseException:
            click.echo(f"stopped early, with at least {fates['undone']} undone; run it again to finish")
            raise
        fates["too old"] += history.count_too_old(selection)
        is_done = fates["undone"] and not dry_run
        can_redo = is_done and can_be_undone(filter, Origin("undo", batch), fates["undone"], started)
    summary = [f"{fates['undone']} {'would be undone' if dry_run else 'undone'}"]
    click.echo(", ".join(summary + [f"{n} {fate}" for fate, n in fates.items() if n and fate != "undone"]))
    if fates["too old"]:
        click.echo('The history does not reach back to those that are too old; "spamd forget" removes them.')
    if can_redo:
        click.echo(f"To put them back: spamd undo --batch {batch}")
    elif not plan and not fates["too old"]:
        days = settings.history.max_age_days
        click.echo(f"No change of the last {days:g} days matches, or each is undone already.")


def _describe(event: Event) -> str:
    if event.label is None:
        what = f"forgot {event.old_label!s}"
    elif event.is_release:
        what = f"released {event.label!s}"
    elif event.old_label in (None, event.label):
        what = f"{'learned' if event.old_label is None else 'renewed'} {event.label!s}"
    else:
        what = f"relabelled as {event.label!s}"
    how = event.source + _by(event.actor)
    return f"{_when(event.time)}  {event.identity}  {_who(event.user)}  {what} ({how})"


def _by(actor: str | None) -> str:
    return f" by {printable(actor)}" if actor else ""


def _when(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def _who(user: str) -> str:
    return printable(user) or "(site)"
