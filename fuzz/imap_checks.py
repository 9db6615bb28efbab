"""What must hold for any IMAP URL and any answer from a server: a result, or an error of our own."""

import contextlib
import socket
from dataclasses import dataclass
from unittest import mock

from spamd.config.imap import ImapAccount, ImapSettings, ImapUrl
from spamd.errors import SettingsError
from spamd.imap.client.connection import Folder, ImapConnection
from spamd.imap.client.faults import ImapFault
from spamd.imap.watch.roles import read_layout
from spamd.imap.watch.survey import sighting_of

IMAP_SEEDS = (
    "imaps://ann%40example.org@[::1]:993/Büro/50%".encode(),
    b'* LIST (\\Junk) "/" "Unerw&APw-nscht"\r\n* LIST () "." {5}\r\nINBOX\r\n',
    b'* NAMESPACE (("" "/")) (("Other/" "/")) NIL\r\n',
    b"* STATUS INBOX (MESSAGES 1 UIDNEXT 2 UIDVALIDITY 3)\r\n* SEARCH 1 2\r\n",
    b"* 1 EXISTS\r\n* OK [UIDVALIDITY 3] .\r\n* OK [UIDNEXT 2] .\r\n",
    b'* 1 FETCH (UID 1 FLAGS (\\Seen) INTERNALDATE "01-Mar-2025 10:00:00 +0100" RFC822.SIZE 9 SAVEDATE NIL'
    b" BODY[HEADER]<0> {19}\r\nMessage-ID: <a@b>\r\n)\r\n",
)
_ACCOUNT = ImapAccount(ImapUrl(False, "ann", "127.0.0.1", 143), ImapSettings(""), password="secret")
_INBOX = Folder("INBOX", "INBOX", frozenset(), "/")


@dataclass
class _Answering:
    """A socket that lets anyone log in, and then answers every command with the same bytes and an OK."""

    answer: bytes
    waiting: bytes

    def settimeout(self, *_: object) -> None:
        pass

    setsockopt = close = settimeout

    def sendall(self, command: bytes) -> None:
        tag, _, verb = command.strip().partition(b" ")
        is_login = verb.startswith((b"CAPABILITY", b"LOGIN"))
        answer = b"* CAPABILITY IMAP4rev1 NAMESPACE SAVEDATE\r\n" if is_login else self.answer
        self.waiting = answer + tag + b" OK done\r\n"

    def recv(self, _: int) -> bytes:
        data, self.waiting = self.waiting, b""
        return data


def imap_url(data: bytes) -> None:
    with contextlib.suppress(SettingsError):
        url = ImapUrl.parse(data.decode(errors="surrogateescape"))
        assert ImapUrl.parse(str(url)).user == url.user


def imap_answers(data: bytes) -> None:
    for ask in (
        lambda server: read_layout(server, server.folders(), _ACCOUNT.settings),
        lambda server: server.status(_INBOX),
        lambda server: server.glance({_INBOX: False}, False),
        lambda server: (server.examine(_INBOX), server.search("ALL")),
        lambda server: (server.examine(_INBOX), [*map(sighting_of, server.describe([1], "DATE"))]),
        lambda server: (server.examine(_INBOX), server.first_pieces([1])),
    ):
        sock = _Answering(answer=IMAP_SEEDS[4] + data, waiting=b"* OK ready\r\n")
        with mock.patch.object(socket, "create_connection", return_value=sock):
            connection = ImapConnection(_ACCOUNT)
        with contextlib.suppress(ImapFault):
            ask(connection)


CHECKS = (imap_url, imap_answers)
