"""Reads the messages that a command was given, going on past those that cannot be read."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import click

from spamd.errors import SpamdError
from spamd.logs import printable
from spamd.mail.content import Mail
from spamd.mailboxes.folders import Found, Skipped, Stored, Unreadable

T = TypeVar("T")
Read = TypeVar("Read")

MANY = 30
"""A command that reads more messages than this is a bulk job."""


class Progress:
    """Counts on standard error: in place on a terminal, otherwise as a line every few seconds."""

    def __init__(self, quiet: bool = False) -> None:
        self.read = self.unreadable = 0
        self.unchanged = 0
        """Messages that are known to be taught already, and so need not be taught."""
        self.left_out = Counter[str]()
        """Messages that were skipped on purpose, by reason."""
        self._quiet, self._is_terminal = quiet, sys.stderr.isatty()
        self._started = time.monotonic()
        self._due = self._started + 0.5

    def advance(self) -> None:
        self.read += 1
        if not self._quiet and (now := time.monotonic()) > self._due:
            self._due = now + (0.2 if self._is_terminal else 5)
            self._say(f"{self.read} messages, {self.read / (now - self._started):.0f} a second", passing=True)

    def skip(self, why: str) -> None:
        self.unreadable += 1
        self._say(f"spamd: skipped {printable(why)}")

    def pass_over(self, item: Skipped | Unreadable) -> None:
        if isinstance(item, Unreadable):
            self.skip(f"{item.name}: {item.reason}")
        elif item.reason == "unchanged":
            self.unchanged += 1
        else:
            self.left_out[item.reason] += 1

    def name_left_out(self) -> None:
        if reasons := ", ".join(f"{count} {reason}" for reason, count in self.left_out.items()):
            self._say(f"spamd: left out {reasons}")

    def finish(self) -> None:
        if not self._quiet and self.read > MANY:
            self._say(f"{self.read} messages in {time.monotonic() - self._started:.1f} s")

    def exit(self) -> None:
        """Fail if there was nothing to read, or if anything could not be read."""
        if self.unreadable:
            raise click.exceptions.Exit(1)
        if not (self.read or self.unchanged or self.left_out):
            raise SpamdError("found no messages there")

    def _say(self, text: str, passing: bool = False) -> None:
        if self._is_terminal:
            click.echo(f"\r\x1b[K{text}", err=True, nl=not passing)
        else:
            click.echo(text, err=True)


def read_lessons(items: Iterable[tuple[T, Found]], progress: Progress) -> Iterator[tuple[T, str, Mail]]:
    return read_each(items, progress, lambda stored: stored.read(learning=True))


def read_each(
    items: Iterable[tuple[T, Found]], progress: Progress, read: Callable[[Stored], Read]
) -> Iterator[tuple[T, str, Read]]:
    for tag, item in items:
        if not isinstance(item, Stored):
            progress.pass_over(item)
            continue
        try:
            result = read(item)
        except SpamdError as error:
            progress.skip(str(error))
        else:
            progress.advance()
            yield tag, item.name, result
