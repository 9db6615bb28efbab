"""An IMAP server in memory that behaves as Exchange Online or Gmail is said to, and fails on request.

It knows only commands that read. Any other gets a BAD and is kept in `commands` like the rest.
"""

import base64
import re
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from imapclient.imap_utf7 import encode

TOKEN = "ya29.secret-token"
_COMMAND = re.compile(r'(\S+) (UID \w+|\w+) ?(?:"([^"]*)")?(.*)', re.S)


@dataclass
class Box:
    flags: str = ""
    validity: int = 14
    next_uid: int = 1
    messages: dict = field(default_factory=dict)


class Hang(Exception):
    """Raised by an interruption, to end the connection."""


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def say(self, text):
        self.wfile.write((text.encode() if isinstance(text, str) else text) + b"\r\n")

    def handle(self):
        self.server.sessions.append(self)
        with suppress(OSError, Hang):
            self.say("* OK The IMAP4 service is ready.")
            while line := self.rfile.readline().decode().rstrip():
                self.server.commands.append(line)
                self.tag, verb, name, rest = _COMMAND.match(line).groups()
                self.say(
                    f"{self.tag} {self.server.interruption(self, line) or self.run(verb, name, rest, line)}"
                )

    def run(self, verb, name, rest, line):
        method = getattr(self, verb.lower().removeprefix("uid "), None) if verb in _READING else None
        if not method or len(line) > 10_240:
            return "BAD Command Error. 10"
        if verb in ("STATUS", "EXAMINE") and name not in self.server.boxes:
            return "NO The folder doesn't exist."
        return method(name, rest.strip()) or "OK completed."

    def capability(self, *_):
        self.say(f"* CAPABILITY IMAP4rev1 AUTH=XOAUTH2 {self.server.capabilities}")

    def login(self, *_):
        return "NO LOGIN failed."

    def authenticate(self, *_):
        self.say("+ ")
        given = base64.b64decode(self.rfile.readline()).decode()
        self.server.logins.append(given)
        if given.endswith(f"\1auth=Bearer {self.server.token}\1\1"):
            return None
        return self.server.refuse(self)

    def list(self, *_):
        for name, box in self.server.boxes.items():
            self.say(f'* LIST ({box.flags}) "/" "{name}"')

    def status(self, name, _):
        box = self.server.boxes[name]
        numbers = f"MESSAGES {len(box.messages)} UIDNEXT {box.next_uid} UIDVALIDITY {box.validity}"
        self.say(f'* STATUS "{name}" ({numbers}) ')

    def examine(self, name, _):
        box = self.box = self.server.boxes[name]
        self.say(f"* {len(box.messages)} EXISTS\r\n* OK [UIDVALIDITY {box.validity}] UIDVALIDITY value")
        self.say(f"* OK [UIDNEXT {box.next_uid}] The next unique identifier value")

    def unselect(self, *_):
        self.box = None

    close = logout = unselect

    def search(self, _, criteria):
        if " SINCE " in criteria:
            return "NO [SERVERBUG] Internal error occurred."
        uids, (*by_uid, span) = [*self.box.messages], criteria.removesuffix(" DELETED").split()
        first = int(span.partition(":")[0])
        found = ([uid for uid in uids if uid >= first] or uids[-1:]) if by_uid else uids[first - 1 :]
        self.say(" ".join(["* SEARCH", *map(str, [] if "DELETED" in criteria else found)]))
        return None

    def fetch(self, _, request):
        for uid in map(int, request.partition(" ")[0].split(",")):
            if uid not in self.box.messages:
                return "NO Some of the requested messages no longer exist."
            message, received = self.box.messages[uid]
            date = time.strftime("%d-%b-%Y %H:%M:%S +0000", time.gmtime(received))
            size = int(len(message) * self.server.size_factor)
            items = f'FLAGS () INTERNALDATE "{date}" RFC822.SIZE {size}'.encode()
            if wanted := re.search(r"PEEK\[(.*)\]<(\d+)\.(\d+)>", request):
                whole = message.partition(b"\r\n\r\n")[0] + b"\r\n\r\n" if wanted[1] else message
                part = whole[int(wanted[2]) :][: int(wanted[3])]
                items = f"BODY[{wanted[1]}]<{wanted[2]}> {{{len(part)}}}\r\n".encode() + part + b" " + items
            # Exchange puts the UID last, behind the literal.
            self.say(b"* %d FETCH (%s UID %d)" % ([*self.box.messages].index(uid) + 1, items, uid))
        return None


_READING = ["CAPABILITY", "LOGIN", "AUTHENTICATE", "LIST", "STATUS", "EXAMINE", "UNSELECT", "CLOSE", "LOGOUT"]
_READING += ["UID SEARCH", "UID FETCH"]


class _Scripted(socketserver.ThreadingTCPServer):
    daemon_threads, allow_reuse_address, size_factor = True, True, 1

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Session)
        self.url = f"imap://ann%40example.org@127.0.0.1:{self.server_address[1]}"
        self.boxes = {encode(name).decode(): Box(flags) for name, flags in self.folders.items()}
        self.commands, self.logins, self.sessions, self.token = [], [], [], TOKEN
        self._interruptions = []

    def box(self, folder):
        return self.boxes[encode(folder).decode()]

    def add(self, folder, *messages, received=None):
        box = self.box(folder)
        for message in messages:
            box.messages[box.next_uid] = (message, received or time.time())
            box.next_uid += 1

    def remove(self, folder, message):
        """Returns when it was received."""
        messages = self.box(folder).messages
        return messages.pop(next(uid for uid, each in messages.items() if each[0] == message))[1]

    def move(self, source, target, message):
        self.add(target, message, received=self.remove(source, message))

    def interrupt(self, text, action):
        """Answer the next command that holds the text with this, or with action(session)."""
        self._interruptions.append((text, action))

    def interruption(self, session, line):
        for each in self._interruptions:
            if each[0] in line:
                self._interruptions.remove(each)
                return each[1](session) if callable(each[1]) else each[1]
        return None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        for session in self.sessions:
            with suppress(OSError):
                session.connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


def bye(text):
    def action(session):
        session.say(f"* BYE {text}")
        raise Hang

    return action


def silence(session):
    session.rfile.read()
    raise Hang


class Exchange(_Scripted):
    """A German mailbox without special-use flags, CONDSTORE or SAVEDATE, whose sizes are estimates."""

    capabilities, size_factor, junk, trash = "UIDPLUS MOVE IDLE", 0.4, "Junk-E-Mail", "Gelöschte Elemente"
    folders = dict.fromkeys(["INBOX", "Calendar", "Gesendete Elemente", "Archiv", junk, trash], "")

    def refuse(self, session):
        return "NO AUTHENTICATE failed."


class Gmail(_Scripted):
    """Folders are labels: All Mail shows whatever is in neither Spam nor Trash."""

    capabilities, junk, trash = "UNSELECT X-GM-EXT-1", "[Gmail]/迷惑メール", "[Gmail]/ゴミ箱"
    all_mail = "[Gmail]/すべてのメール"
    folders = {  # noqa: RUF012
        "INBOX": "",
        "[Gmail]": "\\Noselect",
        "[Gmail]/重要": "\\Important",
        all_mail: "\\All",
        junk: "\\Junk",
        trash: "\\Trash",
    }

    def add(self, folder, *messages, received=None):
        for each in [folder, self.all_mail] if folder == "INBOX" else [folder]:
            super().add(each, *messages, received=received)

    def move(self, source, target, message):
        if source == "INBOX" and target == self.all_mail:
            self.remove(source, message)
            return
        super().move(source, target, message)
        if source == "INBOX":
            self.remove(self.all_mail, message)

    def refuse(self, session):
        session.say(b"+ " + base64.b64encode(b'{"status":"401","schemes":"bearer"}'))
        is_empty = not session.rfile.readline().strip()
        return (
            "NO [AUTHENTICATIONFAILED] Invalid credentials (Failure)"
            if is_empty
            else "BAD Invalid SASL argument"
        )
