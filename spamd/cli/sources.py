"""The messages behind a command's PATHs, on disk or on an IMAP server."""

import functools
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import click

from spamd.cli.options import Command, parse_moment
from spamd.cli.outputs import note
from spamd.config.imap import ImapAccount, ImapSettings, ImapUrl, load_accounts
from spamd.config.schema import Settings
from spamd.errors import SettingsError
from spamd.imap.receipts import Resuming
from spamd.mailboxes import folders
from spamd.mailboxes.folders import Found


def is_imap(path: str) -> bool:
    return bool(re.match(r"\s*imaps?:/", path, re.I))


@dataclass(frozen=True, slots=True)
class Sources:
    """The --imap-* options."""

    since: float | None = None
    newest: int | None = None
    password_file: Path | None = None
    token_file: Path | None = None
    token_command: str | None = None
    master: str | None = None
    ca_file: Path | None = None

    def messages(
        self,
        paths: Iterable[str],
        settings: Settings,
        *,
        as_ham: bool = False,
        resuming: Resuming | None = None,
    ) -> Iterator[Found]:
        """In the order given. Every PATH is checked, and every password asked for, before any is read."""
        parts: list[Iterator[Found]] = []
        for is_remote, group in groupby(paths, is_imap):
            if is_remote:
                parts += [self._download(ImapUrl.parse(path), settings, as_ham, resuming) for path in group]
            else:
                parts.append(folders.messages(group, as_ham=as_ham))
        return chain.from_iterable(parts)

    def _download(
        self, url: ImapUrl, settings: Settings, as_ham: bool, resuming: Resuming | None
    ) -> Iterator[Found]:
        from spamd.imap.client.download import Choice, Download  # Most commands never need IMAPClient.

        choice = Choice(as_ham, -math.inf if self.since is None else self.since, self.newest)
        account = self._account(replace(url, folder=""), settings)
        return Download(account, url.folder, choice, resuming, note).messages()

    def _account(self, url: ImapUrl, settings: Settings) -> ImapAccount:
        given = ImapSettings("", self.password_file, self.token_file, self.token_command or "", self.ca_file)
        account = ImapAccount(url, given, self.master or "")
        if self.password_file or account.uses_token:
            return account
        if password := os.environ.get("SPAMD_IMAP_PASSWORD"):
            return replace(account, password=password.rstrip("\r\n"))
        for watched in () if self.master else load_accounts(settings.imap):
            if watched.key == account.key and watched.url.is_tls == url.is_tls:
                ca_file = self.ca_file or watched.settings.ca_file
                return replace(watched, settings=replace(watched.settings, ca_file=ca_file))
        return replace(account, password=_ask_password(self.master or url.user, url.host))


@functools.cache
def _ask_password(login: str, host: str) -> str:
    if not sys.stdin.isatty():
        raise SettingsError(
            f"no password for {login} at {host}; set SPAMD_IMAP_PASSWORD or give --imap-password-file"
        )
    return str(click.prompt(f"Password for {login} at {host}", hide_input=True, err=True))


def with_sources(command: Command) -> Command:
    """Add the --imap-* options, and pass the command its `sources`."""

    @click.option(
        "--imap-since", metavar="T", type=parse_moment, help="Only mail since this date, or age such as 90d."
    )
    @click.option("--imap-newest", metavar="N", type=click.IntRange(1), help="Only each folder's newest N.")
    @click.option(
        "--imap-password-file", metavar="FILE", type=Path, help="In place of SPAMD_IMAP_PASSWORD or a prompt."
    )
    @click.option("--imap-token-file", metavar="FILE", type=Path, help="Log in with this XOAUTH2 token.")
    @click.option("--imap-token-command", metavar="COMMAND", help="Or with the token that this prints.")
    @click.option("--imap-master", metavar="LOGIN", help="Log in as LOGIN on behalf of the URL's user.")
    @click.option("--imap-ca-file", metavar="FILE", type=Path, help="Trust this authority, not the system's.")
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        sources = Sources(**{each.name: arguments.pop(f"imap_{each.name}") for each in fields(Sources)})
        if sum(map(bool, (sources.password_file, sources.token_file, sources.token_command))) > 1:
            raise click.UsageError(
                "Give one of --imap-password-file, --imap-token-file and --imap-token-command."
            )
        paths = [each for value in arguments.values() if isinstance(value, tuple) for each in value]
        if (sources.since is not None or sources.newest) and not any(map(is_imap, paths)):
            raise click.UsageError("--imap-since and --imap-newest need an IMAP folder as a PATH.")
        command(sources=sources, **arguments)

    return wrapper
