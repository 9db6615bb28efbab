"""`spamd import`: every user's folders in one batch.

The lessons are the site's. The postmaster vouches for them by running the command, as with `learn`, and as
users' lessons each would reach the others only once several users agreed.
"""

import itertools
import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

import click

from spamd.cli.batch import give_way, shell_actor, teach_batch
from spamd.cli.filters import open_filter
from spamd.cli.options import with_settings
from spamd.cli.outputs import note
from spamd.cli.progress import Progress, read_each, read_lessons
from spamd.config.schema import Settings
from spamd.core import SITE, Label, Origin
from spamd.errors import SpamdError
from spamd.learning.giveaways import Traits, traits_of
from spamd.learning.history import new_batch
from spamd.learning.planning import Feedback
from spamd.logs import printable
from spamd.mailboxes.dates import arrival_time
from spamd.mailboxes.folders import Found, Skipped, Stored, Unreadable, messages, to_teach
from spamd.mailboxes.homes import Folder, find_folders

# The identity breaks ties, so that one class does not always come first.
_RANKED = """
    SELECT identity, copies, is_disputed,
           row_number() OVER (PARTITION BY label, is_disputed ORDER BY time DESC, identity DESC) AS rank
    FROM (SELECT identity, min(label) AS label, min(label) < max(label) AS is_disputed,
                 min(time) AS time, count(*) AS copies
          FROM copies GROUP BY identity)"""


@click.command("import")
@click.option("--dry-run", is_flag=True, help="List the folders and what each would teach. Change nothing.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@with_settings
def import_(settings: Settings, dry_run: bool, paths: tuple[str, ...]) -> None:
    """Teach a whole site: each user's Junk as spam, and their other folders as ham.

    A PATH is a home or a folder with homes below it, such as /home or /var/vmail. Trash, Drafts and Sent
    are left out. The mail is taught oldest first, as one batch that "spamd undo" can take back.
    """
    progress, folders = Progress(quiet=dry_run), []
    for found in find_folders(paths):
        if isinstance(found, Unreadable):
            progress.pass_over(found)
        else:
            folders.append(found)
    if not folders:
        raise SpamdError("found no Maildir or mbox that can be read there")
    if dry_run:
        _show_plan(folders, settings, progress)
    else:
        _import(folders, settings, progress)
    progress.exit()


def _contents(folder: Folder) -> Iterator[tuple[Label | None, Found]]:
    for item in messages([str(folder.path)], as_inbox=folder.label is Label.HAM):
        # Some clients rescue a message by copying it and then marking the one in Junk as deleted.
        is_deleted = isinstance(item, Stored) and item.mark == "deleted"
        yield folder.label, Skipped(item.name, "deleted") if is_deleted else to_teach(item, folder.label)


def _show_plan(folders: Sequence[Folder], settings: Settings, progress: Progress) -> None:
    totals = Counter[Label]()
    for folder in folders:
        if folder.label is None:
            line = f"{'skip':12}  {folder.path}  ({folder.name}: {folder.why_left_out})"
        else:
            count = sum(1 for _ in read_each(_contents(folder), progress, lambda _: None))
            totals[folder.label] += count
            line = f"{folder.label!s:4} {count:7}  {folder.path}  ({folder.name})"
        click.echo(printable(line))
    progress.name_left_out()
    limit = settings.expiry.max_lessons
    newest = f", of each the newest {limit} at most" if max(totals.values(), default=0) > limit else ""
    click.echo(f"would teach {totals[Label.HAM]} ham and {totals[Label.SPAM]} spam{newest}")


def _import(folders: Sequence[Folder], settings: Settings, progress: Progress) -> None:
    origin, traits = Origin("learn", new_batch(), shell_actor()), (Traits(), Traits())
    give_way()
    with open_filter(settings, create=True) as filter, closing(_Waiting()) as waiting:
        for folder in folders:
            if (label := folder.label) is None:
                continue
            arrived, owner = 0.0, printable(folder.owner)
            for _, _, mail in read_lessons(_contents(folder), progress):
                arrived = arrival_time(mail) or arrived  # Undated mail stays beside its neighbour.
                traits[label].add(traits_of(mail))
                waiting.add(filter.feedback(mail, label, SITE, origin), arrived, owner)
        progress.finish()
        # First, so that no interrupted import leaves a lesson that "spamd erase" cannot find.
        filter.note_owners(waiting.owners(settings.expiry.max_lessons))
        teaching = Progress()
        teaching.unreadable, teaching.left_out = progress.unreadable, progress.left_out.copy()
        teach_batch(filter, waiting.oldest_first(settings.expiry.max_lessons, teaching), origin, teaching)
        for sentence in filter.giveaways(SITE, *traits):
            note(f"warning: {sentence}")


class _Waiting:
    """The lessons wait in a temporary database on disk, so memory does not grow with the site."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._run("CREATE TABLE copies (identity TEXT, label INT, time REAL, owner TEXT)")
        self._run("CREATE TABLE lessons (identity TEXT PRIMARY KEY, feedback BLOB)")

    def add(self, feedback: Feedback, time: float, owner: str) -> None:
        self._run("INSERT INTO copies VALUES (?, ?, ?, ?)", feedback.identity, feedback.label, time, owner)
        self._run("INSERT OR IGNORE INTO lessons VALUES (?, ?)", feedback.identity, pickle.dumps(feedback))

    def owners(self, limit: int) -> Iterator[tuple[str, set[str]]]:
        """Of each message that will be taught."""
        taught = f"SELECT identity FROM ({_RANKED}) WHERE NOT is_disputed AND rank <= ?"
        rows = self._run(f"SELECT identity, owner FROM copies WHERE identity IN ({taught}) ORDER BY 1", limit)
        for identity, copies in itertools.groupby(rows, lambda row: row[0]):
            yield identity, {owner for _, owner in copies}

    def oldest_first(self, limit: int, progress: Progress) -> Iterator[Feedback]:
        """Older mail than a class's newest `limit` would only expire again, and crowd the history."""
        for identity, copies, is_disputed, rank in self._run(f"{_RANKED} ORDER BY time, identity"):
            if is_disputed:
                progress.left_out["filed as both spam and ham"] += copies
            elif rank > limit:
                progress.left_out["too old for [expiry] max_lessons"] += copies
            else:
                progress.unchanged += copies - 1
                progress.advance()
                [feedback] = self._run("SELECT feedback FROM lessons WHERE identity = ?", identity).fetchone()
                yield pickle.loads(feedback)

    def close(self) -> None:
        self._database.close()

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise SpamdError(f"cannot sort the mail in a temporary file: {error}; set TMPDIR") from error
