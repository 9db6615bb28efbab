"""`spamd learn` and `spamd forget`."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from spamd.cli.batch import can_be_undone, name_batch, shell_actor, teach_batch
from spamd.cli.filters import open_filter
from spamd.cli.options import with_settings
from spamd.cli.outputs import note
from spamd.cli.progress import Progress, read_lessons
from spamd.cli.sources import Sources, is_imap, with_sources
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.core import SITE, Label, Origin
from spamd.filter import Filter
from spamd.imap.receipts import Resuming
from spamd.learning.giveaways import Traits, traits_of
from spamd.learning.history import new_batch
from spamd.learning.planning import Feedback
from spamd.mailboxes.folders import Found, stored_file, to_teach
from spamd.mailboxes.index import read_index
from spamd.mailboxes.purposes import purpose_of

Items = Iterable[tuple[Label | None, Found]]
"""Each message with its label, or with None if it is to be forgotten."""


@click.command()
@click.option("--spam", is_flag=True, help="The messages are spam.")
@click.option("--ham", is_flag=True, help="The messages are wanted mail.")
@click.option("--index", metavar="INDEX", type=Path, help='A file of "spam PATH" and "ham PATH" lines.')
@click.option("--user", metavar="U", help="Whose lessons these are.  [default: the site's]")
@click.option("--personal", is_flag=True, help="Teach that user alone, and change nobody else's scores.")
@click.argument("paths", nargs=-1, metavar="PATH...")
@with_sources
@with_settings
def learn(
    settings: Settings,
    sources: Sources,
    spam: bool,
    ham: bool,
    index: Path | None,
    user: str | None,
    personal: bool,
    paths: tuple[str, ...],
) -> None:
    """Teach messages as spam or ham.

    A PATH is a message, an mbox (also compressed), a Maildir, a folder of messages, - for standard input,
    or imaps://USER@HOST/FOLDER. It is safe to interrupt this and to run it again: a message counts once.
    """
    if spam + ham + bool(index) != 1:
        raise click.UsageError("Give exactly one of --spam, --ham and --index.")
    if bool(index) == bool(paths):
        raise click.UsageError("--index takes no PATH." if index else "Give a PATH, or - for standard input.")
    if personal and not Users.load(settings.users).resolve(user or ""):
        raise click.UsageError("--personal needs --user.")
    items: Items = [(label, stored_file(path)) for label, path in read_index(index)] if index else []
    sources.messages(paths, settings)  # A wrong PATH fails here, before a store is made.
    if ham:
        _warn_of_junk(paths)
    with open_filter(settings, create=True) as filter:
        if paths:
            resuming = Resuming(filter, Label(spam), user or SITE, personal)
            found = sources.messages(paths, settings, as_ham=ham, resuming=resuming)
            items = ((Label(spam), to_teach(item, Label(spam))) for item in found)
        _teach(filter, user or SITE, items, Origin("learn", new_batch(), shell_actor()), personal)


@click.command()
@click.option("--user", metavar="U", help="Whose lessons to undo.  [default: the site's]")
@click.option("--all", "everything", is_flag=True, help="Undo every lesson of that user.")
@click.argument("paths", nargs=-1, metavar="PATH...")
@with_sources
@with_settings
def forget(
    settings: Settings, sources: Sources, user: str | None, everything: bool, paths: tuple[str, ...]
) -> None:
    """Undo lessons exactly."""
    if everything == bool(paths):
        raise click.UsageError("Give either a PATH or --user U --all.")
    origin, started = Origin("forget", new_batch(), shell_actor()), time.time()
    with open_filter(settings) as filter:
        if not everything:
            items = ((None, each) for each in sources.messages(paths, settings))
            _teach(filter, user or SITE, items, origin)
        elif user and filter.users.resolve(user):
            forgotten = filter.forget_user(user, origin)
            click.echo(f"{forgotten} forgotten")
            if forgotten and can_be_undone(filter, origin, forgotten, started):
                name_batch(origin)
        else:
            raise click.UsageError("--all needs --user.")


def _teach(filter: Filter, user: str, items: Items, origin: Origin, personal: bool = False) -> None:
    progress, traits = Progress(), (Traits(), Traits())

    def feedback() -> Iterator[Feedback]:
        for label, _, mail in read_lessons(items, progress):
            if label is not None:
                traits[label].add(traits_of(mail))
            yield filter.feedback(mail, label, user, origin, personal)

    teach_batch(filter, feedback(), origin, progress)
    for sentence in filter.giveaways(filter.users.resolve(user), *traits):
        note(f"warning: {sentence}")
    progress.exit()


def _warn_of_junk(paths: Sequence[str]) -> None:
    """Also where the shell has expanded a pattern to the files in such a folder."""
    folders = Counter[str]()
    for path in paths:
        if is_imap(path):
            folders[path.partition("://")[2].partition("/")[2]] += 2
            continue
        place = Path(os.path.abspath(path))
        if is_message := place.suffix.lower() in (".eml", ".emlx") or place.parent.name in ("cur", "new"):
            place = place.parent
        folders[place.parent.name if place.name in ("cur", "new") else place.name] += 1 if is_message else 2
    # One message out of Junk is a rescue.
    for folder, weight in folders.items():
        if weight > 1 and (purpose := purpose_of(folder)) in ("junk", "trash"):
            note(f"warning: {folder} is named like a {purpose} folder, yet is taught as ham")
