"""One logged-in connection. Folders are opened with EXAMINE and read with BODY.PEEK, so no flag changes.

Every method may raise ImapFault, and no other error comes from what a server sends.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from imapclient.datetime_util import parse_to_datetime
from imapclient.imap_utf7 import encode as encode_name

from spamd.config.imap import ImapAccount, authorities
from spamd.errors import SpamdError
from spamd.imap.client.faults import ImapFault, fault_of
from spamd.imap.client.transport import BoundedClient, Transport
from spamd.mailboxes.purposes import decode_name

PIECE = 1 << 20
MAX_MESSAGE = 1 << 28
PAGE = 200
"""Messages per command, which keeps it within the 8,192 bytes of RFC 7162, 4, and Exchange's 10,240."""
_HEADER_BYTES = 32 << 10
# What Exchange makes up for an item that it cannot convert. Real mail has Received fields above its subject.
_EXCHANGE_STAND_IN = re.compile(
    rb"(?:(?!Received:).+\n){0,20}Subject: Retrieval using the IMAP4 protocol failed"
)

# Dovecot says the first of a message that it cannot read. If it has begun to send it, it just hangs up.
_HUNG_UP_ON_FETCH = re.compile(r"FETCH failed|the server closed the connection")


@dataclass(frozen=True, slots=True)
class Folder:
    name: str
    wire_name: str
    """As the server spells it, in modified UTF-7."""
    flags: frozenset[str]
    """In lower case."""
    separator: str

    @property
    def holds_mail(self) -> bool:
        return not self.flags & {"\\noselect", "\\nonexistent"}

    def is_named(self, typed: str) -> bool:
        """People write / between levels, and mind neither case nor a server's INBOX prefix."""
        own = self.name.replace(self.separator or "/", "/").casefold()
        typed = unicodedata.normalize("NFC", typed).replace(self.separator or "/", "/").casefold()
        return own in (typed, f"inbox/{typed}")


def find_folder(folders: Sequence[Folder], typed: str) -> Folder | None:
    fitting = [each for each in folders if each.holds_mail and each.is_named(typed)]
    return min(fitting, key=lambda each: (each.name != typed, len(each.name)), default=None)


class Status(NamedTuple):
    """It differs once a message has come or gone."""

    validity: int
    next_uid: int
    count: int  # type: ignore[assignment]
    modseq: int = 0
    """This differs after a change of flags too. 0 if it is not known."""


@dataclass(frozen=True, slots=True)
class MessageFacts:
    """What a server knows of a message without reading all of it. A time that it does not give is 0."""

    uid: int
    size: int
    flags: frozenset[str]
    received: float
    saved: float
    """When it came into this folder (RFC 8514)."""
    header: bytes


class ImapConnection:
    def __init__(self, account: ImapAccount) -> None:
        self.unreadable: set[tuple[str, int, int]] = set()
        """The messages on which the server hangs up, by folder name, UIDVALIDITY and UID."""
        self._account = account
        self._open()

    def _open(self) -> None:
        account = self._account
        url, settings, secret = account.url, account.settings, account.secret()
        self._secret: str | None = None
        self._is_examining = False
        tls = authorities(settings.ca_file) if url.is_tls else None
        try:
            self._transport = Transport(url, tls, settings.timeout_seconds)
        except Exception as error:
            raise fault_of(error, None) from None
        try:
            with self._asking():
                self._client = BoundedClient(self._transport)
                self._secure(account)
                self._log_in(account, secret)
                self._secret = secret
                self.capabilities = {each.decode() for each in self._client.capabilities()}
        except BaseException as error:
            self._transport.shutdown()
            if isinstance(error, ImapFault) and error.cause == "login" and secret != secret.strip():
                raise ImapFault("login", f"{error}; the password starts or ends with a space") from None
            raise

    def close(self) -> None:
        """It does not wait for an answer, which may never come."""
        with suppress(OSError):
            self._transport.sock.settimeout(0)
            self._transport.sock.send(b"z LOGOUT\r\n")
        self._transport.shutdown()

    def folders(self) -> list[Folder]:
        with self._asking():
            return [_folder(*entry) for entry in self._client.list_folders()]

    def foreign_prefixes(self) -> tuple[str, ...]:
        """How the names of other users' folders and of shared ones start (RFC 2342)."""
        if "NAMESPACE" not in self.capabilities:
            return ()
        with self._asking():
            _, *foreign = self._client.namespace()
            prefixes = [prefix.decode() for spaces in foreign for prefix, _ in spaces or ()]
            return tuple(decode_name(prefix) for prefix in prefixes if prefix)

    def glance(self, folders: Mapping[Folder, bool], with_listing: bool) -> int:
        """A hash of what `status(folder, with_flags)` and `folders()` would be told, in one request."""
        commands = [
            f"STATUS {_quoted(folder.wire_name)} ({' '.join(self._status_items(with_flags))})"
            for folder, with_flags in folders.items()
        ]
        with self._asking():
            self._leave_folder()
            return hash(tuple(self._transport.unparsed_answers(commands + ['LIST "" "*"'] * with_listing)))

    def status(self, folder: Folder, with_flags: bool = False) -> Status:
        items = self._status_items(with_flags)
        with self._asking():
            self._leave_folder()
            answer = self._client.folder_status(folder.wire_name, items)
            numbers = {name.decode().upper(): int(number) for name, number in answer.items()}
            validity, next_uid, count = (numbers[item] for item in items[:3])
            return Status(validity, next_uid, count, numbers.get("HIGHESTMODSEQ", 0))

    def examine(self, folder: Folder) -> Status:
        with self._asking():
            self._is_examining = False
            answer = self._client.select_folder(folder.wire_name, readonly=True)
            self._is_examining, self._examined = True, (folder, answer[b"UIDVALIDITY"])
            return Status(answer[b"UIDVALIDITY"], answer.get(b"UIDNEXT", 0), answer[b"EXISTS"])

    def search(self, *criteria: str | bytes | date) -> list[int]:
        """Ascending UIDs, from the folder that was examined last."""
        with self._asking():
            return sorted(self._client.search(list(criteria)))

    def describe(self, uids: Sequence[int], fields: str = "") -> Iterator[MessageFacts]:
        """With the header fields of these names. A message that has gone is left out."""
        items = ["FLAGS", "INTERNALDATE", "RFC822.SIZE"]
        items += ["SAVEDATE"] if fields and "SAVEDATE" in self.capabilities else []
        items += [f"BODY.PEEK[HEADER.FIELDS ({fields})]<0.{_HEADER_BYTES}>"] if fields else []
        for start in range(0, len(uids), PAGE):
            answers = self._fetch(uids[start : start + PAGE], items)
            with self._asking():
                page = [_listed(uid, answer) for uid, answer in answers.items() if b"RFC822.SIZE" in answer]
            yield from page

    def first_pieces(self, uids: Sequence[int]) -> dict[int, bytes]:
        """Up to a PIECE of each message. One that has gone, or that the server cannot read, is left out."""
        answers = self._fetch(uids, [f"BODY.PEEK[]<0.{PIECE}>"])
        pieces = {uid: _section(answer) for uid, answer in answers.items()}
        return {
            uid: piece
            for uid, piece in pieces.items()
            if piece and not _EXCHANGE_STAND_IN.match(piece, 0, 1024)
        }

    def piece(self, uid: int, offset: int) -> bytes | None:
        """Empty past the end, and None if the message has gone or the server cannot read it."""
        return _section(self._fetch([uid], [f"BODY.PEEK[]<{offset}.{PIECE}>"]).get(uid, {}))

    def _status_items(self, with_flags: bool) -> list[str]:
        has_modseq = with_flags and "CONDSTORE" in self.capabilities
        return ["UIDVALIDITY", "UIDNEXT", "MESSAGES"] + ["HIGHESTMODSEQ"] * has_modseq

    def _leave_folder(self) -> None:
        """The open folder's status may be stale (RFC 3501, 6.3.10). After EXAMINE, CLOSE removes nothing."""
        if self._is_examining and "UNSELECT" in self.capabilities:
            self._client.unselect_folder()
        elif self._is_examining:
            self._client.close_folder()
        self._is_examining = False

    def _fetch(
        self, uids: Sequence[int], items: list[str], is_retry: bool = False
    ) -> dict[int, dict[bytes, Any]]:
        """One message that is gone or damaged can fail a whole command (RFC 2180, 4.1) or the session."""
        folder, validity = self._examined
        if not (uids := [uid for uid in uids if (folder.name, validity, uid) not in self.unreadable]):
            return {}
        try:
            with self._asking():
                return dict(self._client.fetch(uids, items))
        except ImapFault as fault:
            has_hung_up = fault.cause == "unreachable" and _HUNG_UP_ON_FETCH.search(str(fault))
            if not has_hung_up and not (fault.cause == "refused" and str(fault).startswith("fetch failed")):
                raise
        if has_hung_up:
            self._transport.shutdown()
            self._open()
            if self.examine(folder).validity != validity:
                raise ImapFault("unreachable", "the server hung up, and has renumbered the folder")
        if len(uids) > 1:
            return self._fetch(uids[: len(uids) // 2], items) | self._fetch(uids[len(uids) // 2 :], items)
        if has_hung_up and not is_retry:  # Once may be chance.
            return self._fetch(uids, items, is_retry=True)
        if has_hung_up:
            self.unreadable.add((folder.name, validity, uids[0]))
        return {}

    def _secure(self, account: ImapAccount) -> None:
        url, offered = account.url, self._transport.capabilities
        wants_tls = not url.is_loopback or account.settings.ca_file or "LOGINDISABLED" in offered
        if url.is_tls or not wants_tls:
            return
        if "STARTTLS" in offered and self._transport.state == "NONAUTH":
            self._transport.start_tls(authorities(account.settings.ca_file))
        elif not url.is_loopback:
            raise ImapFault("certificate", "it offers no STARTTLS, so no password was sent; try imaps://")

    def _log_in(self, account: ImapAccount, secret: str) -> None:
        client, user = self._client, account.url.user
        client.folder_encode = False
        if account.uses_token:
            # Google explains a refusal in a challenge, and gives its NO only after an empty answer.
            answers = iter([f"user={user}\1auth=Bearer {secret}\1\1"])
            client.sasl_login("XOAUTH2", lambda _: next(answers, ""))
        elif account.master:
            client.plain_login(account.master, secret, user)
        elif (user + secret).isascii() and (user + secret).isprintable():
            # imaplib quotes the password, but not a name such as DOMAIN\user.
            client.login(user if re.fullmatch(r"[\w.@+-]+", user) else _quoted(user), secret)
        else:
            client.plain_login(user, secret)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """The library meets a malformed answer with whatever error its parsing runs into."""
        self._transport.forget_answers()
        try:
            yield
        except SpamdError:
            raise
        except Exception as error:
            raise fault_of(error, self._secret) from None


def all_pieces(first: bytes, piece_at: Callable[[int], bytes | None]) -> Iterator[bytes]:
    """A whole message. Exchange only estimates sizes, so a short piece is what marks the end."""
    size, is_whole = len(first), len(first) != PIECE
    yield first
    while not is_whole:
        if (piece := piece_at(size)) is None:
            raise SpamdError("it was removed while it was read, or the server cannot give all of it")
        size, is_whole = size + len(piece), len(piece) != PIECE
        if size > MAX_MESSAGE:
            raise SpamdError(f"it is larger than {MAX_MESSAGE >> 20} MiB")
        yield piece


def _quoted(text: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", text) + '"'


def _folder(flags: Sequence[bytes], separator: bytes | None, name: bytes | str | None) -> Folder:
    spelled = name.decode(errors="replace") if isinstance(name, bytes) else name or "NIL"
    plain = unicodedata.normalize("NFC", decode_name(spelled))
    return Folder(
        "INBOX" if plain.upper() == "INBOX" else plain,
        spelled if spelled.isascii() else encode_name(spelled).decode(),
        _lowered(flags),
        (separator or b"").decode(),
    )


def _lowered(flags: Sequence[bytes | int]) -> frozenset[str]:
    return frozenset(flag.decode(errors="replace").lower() for flag in flags if isinstance(flag, bytes))


def _section(answer: dict[bytes, Any]) -> bytes | None:
    found = [value for name, value in answer.items() if name.startswith(b"BODY[")]
    return found[0] if found and isinstance(found[0], bytes) else None


def _listed(uid: int, answer: dict[bytes, Any]) -> MessageFacts:
    received = saved = 0.0
    with suppress(AttributeError, KeyError, ValueError, OverflowError):
        received = answer[b"INTERNALDATE"].timestamp()
        saved = parse_to_datetime(answer[b"SAVEDATE"], normalise=False).timestamp()
    flags = _lowered(answer.get(b"FLAGS") or ())
    return MessageFacts(uid, int(answer[b"RFC822.SIZE"]), flags, received, saved, _section(answer) or b"")
