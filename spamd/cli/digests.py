"""Reads the messages of an import down to what teaching needs, on two cores if one is idle."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from spamd.cli.giveaways import traits_of
from spamd.cli.helper import with_help
from spamd.cli.progress import Progress
from spamd.core import Features, Label
from spamd.errors import SpamdError
from spamd.mailboxes.folders import Skipped, Stored, Unreadable
from spamd.model.features import tokenise
from spamd.replica.format_one import aliases_of

Items = Iterable[tuple[Label | None, Stored | Skipped | Unreadable]]

_MESSAGES_A_TASK, _BYTES_A_TASK = 32, 256 << 10


class Digest(NamedTuple):
    label: Label | None
    identity: str
    aliases: tuple[str, ...]
    seal: bytes
    features: Features | None
    """None for a message that is to be forgotten."""
    traits: set[str]


class _Loaded(NamedTuple):
    label: Label | None
    message: Stored


_Outcome = Digest | Skipped | Unreadable | SpamdError


def digests(items: Items, progress: Progress) -> Iterator[Digest]:
    """In order, going on past the messages that cannot be read."""
    for outcome in chain.from_iterable(with_help(_read_all, _tasks(items))):
        if isinstance(outcome, Digest):
            progress.advance()
            yield outcome
        elif isinstance(outcome, SpamdError):
            progress.skip(str(outcome))
        else:
            progress.pass_over(outcome)


def _tasks(items: Items) -> Iterator[list[_Loaded | _Outcome]]:
    task: list[_Loaded | _Outcome] = []
    size = 0
    for label, item in items:
        # A download notes what it has read, and so must be read in this process.
        if type(item) is Stored:
            entry, added = _loaded(label, item)
        else:
            entry, added = _read(label, item) if isinstance(item, Stored) else item, 0
        task.append(entry)
        size += added
        if len(task) == _MESSAGES_A_TASK or size >= _BYTES_A_TASK:
            yield task
            task, size = [], 0
    yield task


def _loaded(label: Label | None, message: Stored) -> tuple[_Loaded | _Outcome, int]:
    """A short message with its bytes, and their number. A long one is read at once, as it streams by."""
    start, size = [], 0
    try:
        for chunk in (chunks := iter(message.chunks())):
            start.append(chunk)
            if (size := size + len(chunk)) > _BYTES_A_TASK:
                return _read(label, replace(message, chunks=partial(chain, start, chunks))), size
    except SpamdError as error:
        return Unreadable(message.name, str(error)), 0
    return _Loaded(label, Stored(message.name, partial(iter, start))), size


def _read_all(task: list[_Loaded | _Outcome]) -> list[_Outcome]:
    return [_read(*entry) if isinstance(entry, _Loaded) else entry for entry in task]


def _read(label: Label | None, message: Stored) -> Digest | SpamdError:
    try:
        mail = message.read(learning=True)
    except SpamdError as error:
        return SpamdError(str(error))
    features, traits = (None, set[str]()) if label is None else (tokenise(mail).features, traits_of(mail))
    return Digest(label, mail.identity, aliases_of(mail), mail.seal, features, traits)
