"""IMAP accounts: their settings, their URLs and their secrets. No error here quotes a secret."""

import functools
import ipaddress
import os
import re
import shlex
import signal
import ssl
import subprocess
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self
from urllib.parse import quote, unquote

from spamd.errors import SettingsError
from spamd.textfile import read_text

MAX_ACCOUNTS = 5_000
_MAX_SECRET = 16_384
_URL = re.compile(
    r"(?P<scheme>imaps?)://(?P<user>[^/]+)@(?P<host>\[[0-9a-f:.]+\]|[\w.-]{1,253})(?::(?P<port>[0-9]{1,5}))?"
    r"(?:/(?P<folder>.*))?",
    re.I,
)


@dataclass(frozen=True, slots=True)
class ImapSettings:
    url: str = field(repr=False)
    password_file: Path | None = None
    token_file: Path | None = None
    token_command: str = field(default="", repr=False)
    ca_file: Path | None = None
    user: str = ""
    users: tuple[str, ...] = ()
    users_file: Path | None = None
    junk_folders: tuple[str, ...] = ()
    trash_folders: tuple[str, ...] = ()
    teach_spam_folder: str = ""
    teach_ham_folder: str = ""
    poll_seconds: float = 5.0
    timeout_seconds: float = 20.0


@dataclass(frozen=True, slots=True)
class ImapUrl:
    is_tls: bool
    """Whether TLS starts with the connection. Otherwise it takes STARTTLS."""
    user: str
    host: str
    port: int
    folder: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _URL.fullmatch(text.strip())
        if (
            not parts
            or not 0 < int(parts["port"] or 1) < 65_536
            or re.search(r"[\0-\x1f\ud800-\udfff]", text)
        ):
            raise SettingsError("an IMAP URL is imaps://USER@HOST[:PORT]/FOLDER, with %40 for an @ in USER")
        if ":" in parts["user"]:
            raise SettingsError("an IMAP URL takes no password, as others could see it; put it in a file")
        if not (user := unquote(parts["user"], errors="surrogateescape")).isprintable():
            raise SettingsError("the USER of an IMAP URL is not percent-encoded UTF-8 text")
        is_tls = parts["scheme"].lower() == "imaps"
        port = int(parts["port"] or (993 if is_tls else 143))
        folder = unicodedata.normalize("NFC", parts["folder"] or "").rstrip("/")
        return cls(is_tls, user, parts["host"].strip("[]").lower(), port, folder)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == (993 if self.is_tls else 143) else f":{self.port}"
        server = f"{'imaps' if self.is_tls else 'imap'}://{quote(self.user, safe='')}@{host}{port}"
        return f"{server}/{self.folder}" if self.folder else server


@dataclass(frozen=True, slots=True)
class ImapAccount:
    """One user's mailbox, and how to get into it."""

    url: ImapUrl
    """It names the mailbox's owner, and no folder."""
    settings: ImapSettings
    master: str = ""
    """Who logs in on the owner's behalf."""
    password: str = field(default="", repr=False)
    """From a command's environment or prompt, in place of a file."""

    @property
    def key(self) -> str:
        return f"{self.url.user.lower()}@{self.url.host}:{self.url.port}"

    @property
    def uses_token(self) -> bool:
        return bool(self.settings.token_file or self.settings.token_command)

    def secret(self) -> str:
        """Read anew for each login, since tokens expire and passwords change."""
        settings = self.settings
        if file := settings.password_file or settings.token_file:
            return _one_line(read_text(file), str(file), self.uses_token)
        if settings.token_command:
            return _one_line(self._run_token_command(), "the token command's output", True)
        return self.password

    def _run_token_command(self) -> str:
        words, seconds = _words_of(self.settings.token_command), self.settings.timeout_seconds
        environment = os.environ | {"SPAMD_IMAP_USER": self.url.user}
        silent = subprocess.DEVNULL
        with TemporaryFile() as output:
            try:
                child = subprocess.Popen(
                    words, stdin=silent, stdout=output, stderr=silent, env=environment, process_group=0
                )
            except OSError as error:
                raise SettingsError(f"cannot run the token command: {error.strerror}") from None
            with suppress(subprocess.TimeoutExpired):
                child.wait(seconds)
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
                raise SettingsError(f"the token command did not end within {seconds:g} s")
            if child.returncode:
                raise SettingsError(f"the token command failed with status {child.returncode}")
            output.seek(0)
            return output.read(_MAX_SECRET + 1).decode(errors="replace")


def _words_of(command: str) -> list[str]:
    with suppress(ValueError):
        if words := shlex.split(command):
            return words
    raise SettingsError("the token command is empty, or has a quote that is not closed")


def _one_line(text: str, where: str, is_token: bool) -> str:
    """Spaces may belong to a password, so they stay."""
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) != 1 or len(text) > _MAX_SECRET or "\0" in text:
        raise SettingsError(f"{where} must hold the {'token' if is_token else 'password'} alone, on one line")
    if is_token and not re.fullmatch(r"[!#-~]+", lines[0].strip()):
        raise SettingsError(f"{where} must hold the access token alone, without JSON, quotes or 'Bearer'")
    return lines[0].strip() if is_token else lines[0]


@functools.cache
def authorities(ca_file: Path | None) -> ssl.SSLContext:
    """It verifies the chain and the name. Accounts share it, as the system's authorities take a megabyte."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SettingsError(f"{ca_file}: cannot load it as PEM certificates: {error.strerror}") from error


def load_accounts(entries: Sequence[ImapSettings]) -> tuple[ImapAccount, ...]:
    """Check the [[imap]] entries and the files that they name, without contacting or running anything."""
    authorities.cache_clear()
    accounts: dict[str, ImapAccount] = {}
    for number, entry in enumerate(entries, 1):
        try:
            for account in _accounts_of(entry):
                if accounts.setdefault(account.key, account) is not account:
                    raise SettingsError(f"{account.url} is named twice")
        except SettingsError as error:
            raise SettingsError(f"[[imap]] entry {number}: {error}") from None
    if len(accounts) > MAX_ACCOUNTS:
        raise SettingsError(f"[[imap]] names {len(accounts)} accounts, and the limit is {MAX_ACCOUNTS}")
    return tuple(accounts.values())


def _accounts_of(entry: ImapSettings) -> list[ImapAccount]:
    own = ImapAccount(ImapUrl.parse(entry.url), entry)
    for problem in _problems(entry, own.url):
        raise SettingsError(problem)
    if entry.ca_file:
        authorities(entry.ca_file)
    if entry.token_command:
        _words_of(entry.token_command)
    elif entry.password_file:
        own.secret()  # A token's file is not read: whatever renews it may not have run yet.
    if not (entry.users or entry.users_file):
        return [own]
    users = {user.lower(): user for user in (*entry.users, *_listed_users(entry.users_file))}
    if not users:
        raise SettingsError(f"{entry.users_file} names no user")
    return [ImapAccount(replace(own.url, user=user), entry, own.url.user) for user in users.values()]


def _problems(entry: ImapSettings, url: ImapUrl) -> Iterator[str]:
    if url.folder:
        yield "url names an account, so it takes no folder; see junk_folders and teach_spam_folder"
    if sum(map(bool, (entry.password_file, entry.token_file, entry.token_command))) != 1:
        yield "give exactly one of password_file, token_file and token_command"
    if entry.user and (entry.users or entry.users_file):
        yield "user cannot go with users or users_file, where each teaches under their own name"
    if any(re.search(r"[,;]", user) for user in entry.users):
        yield 'users is a list with one name in each pair of quotes, such as ["ann", "bob"]'
    if not (0.1 <= entry.poll_seconds <= 600 and 0.1 <= entry.timeout_seconds <= 600):
        yield "poll_seconds and timeout_seconds are numbers from 0.1 to 600"
    named = [*entry.junk_folders, *entry.trash_folders, entry.teach_spam_folder, entry.teach_ham_folder]
    if twice := [name for name in named if name and named.count(name) > 1]:
        yield f'the folder "{twice[0]}" is named twice'
    if "INBOX" in map(str.upper, (*entry.junk_folders, *entry.trash_folders)):
        yield "INBOX cannot be a Junk or Trash folder"


def _listed_users(path: Path | None) -> Iterator[str]:
    for number, line in enumerate(read_text(path).split("\n") if path else (), 1):
        # Text that was copied from a web page or a spreadsheet brings invisible characters and quotes.
        line = "".join(char for char in line if char.isprintable() or char.isspace())
        name = re.sub(r"(^|\s)#.*", "", line).strip().rstrip(",;").strip("\"'“”‘’").strip()
        if re.search(r'[\s,;:"]', name):
            raise SettingsError(f"{path}, line {number}: expected one login name and nothing else")
        if name:
            yield name
