"""What Postfix's own Received header says of how a message was handed to it.

XFORWARD has no attribute for a login, and the sender address and AUTH= are the client's to choose. A client
can write Received headers too, but they stand below Postfix's, and it learns the queue id only when its
message is complete. So the topmost header with the queue id that XFORWARD gave is Postfix's own.

From version 3.10 that header says nothing of the session on the submission ports. The login then comes from a
LOGIN_HEADER above it, where no client can write.
"""

import base64
import re
from dataclasses import dataclass

LOGIN_HEADER = "X-Spamd-Login"

_OWN_HOPS = 4
"""How many Received headers from the top can be the site's own: content filters add theirs above."""

_RECEIVED = re.compile(rb"^Received:[^\n]*\n(?:[ \t][^\n]*\n)*", re.M | re.I)
# A client can put words of its own inside the lines of this header, but cannot start a line.
_STAMP = re.compile(rb"\r\n\tby \S+ \([^\r\n]*\) with (\w+)(?: id (\w+))?[;\r]")
_LOGIN = re.compile(rb"\r\n\t\(Authenticated sender: ([^\r\n]+)\)\Z")
# What Postfix forwards or writes itself has its id on the second line, so it never looks like this.
_HIDDEN = re.compile(rb"Received: by \S+ \([^\r\n(),]*\)(?: id (\w+)[;\r]|;|\r\n\tfor )")
_LOGIN_ABOVE = re.compile(rb"^%s: ([^\r\n]+(?:\r\n [^\r\n]+)*)" % LOGIN_HEADER.encode(), re.M)
_ENCODED_WORD = re.compile(rb"\s*=\?utf-8\?b\?((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2,3}=+)?)\?=")
_PICKUP = re.compile(rb"Received: by \S+ \([^\r\n]*, from userid \d+\)\r\n")


@dataclass(frozen=True, slots=True)
class Submission:
    """The message comes from a user of the site."""

    login: str = ""
    """Postfix names it only with smtpd_sasl_authenticated_header, or in a LOGIN_HEADER."""


def queued_submission(start: bytes, queue_id: str, is_remote: bool = True) -> Submission | None:
    """For a message that starts with these bytes, and that Postfix has queued under this id.

    `is_remote` is what XFORWARD's SOURCE says. The stock submission ports call their clients local.
    """
    for received in _received(start)[:_OWN_HOPS]:
        if (hidden := _HIDDEN.match(received[0])) and (hidden[1] or b"").decode() == queue_id:
            return _behind_hidden_session(received, is_remote)
        if (stamp := _STAMP.search(received[0])) and (stamp[2] or b"").decode() == queue_id:
            return _signed_in(received, stamp)
    return None


def unqueued_submission(start: bytes, client_address: str, is_remote: bool = True) -> Submission | None:
    """For smtpd_proxy_filter, where Postfix's header has no queue id but is always the first."""
    for received in _received(start)[:1] if client_address else ():
        if (hidden := _HIDDEN.match(received[0])) and not hidden[1]:
            return _behind_hidden_session(received, is_remote)
        stamp, first_line = _STAMP.search(received[0]), received[0].partition(b"\r\n")[0]
        is_of_client = first_line.replace(b"[IPv6:", b"[").endswith(b" [%s])" % client_address.encode())
        if stamp and not stamp[2] and is_of_client:
            return _signed_in(received, stamp)
    return None


def local_submission(start: bytes) -> Submission | None:
    """For mail that had no SMTP client, of which XFORWARD says only SOURCE=LOCAL.

    Forwarders, fetchmail and filters use sendmail too, but their mail has been somewhere before.
    """
    headers, is_whole = _received(start), b"\r\n\r\n" in start
    return Submission() if is_whole and len(headers) == 1 and _PICKUP.match(headers[0][0]) else None


def _received(start: bytes) -> list[re.Match[bytes]]:
    return list(_RECEIVED.finditer(start.partition(b"\r\n\r\n")[0] + b"\r\n"))


def _signed_in(received: re.Match[bytes], stamp: re.Match[bytes]) -> Submission | None:
    # RFC 3848: ESMTPA, ESMTPSA and their UTF8 forms mark a client that authenticated.
    if not stamp[1].endswith(b"A"):
        return None
    login = _LOGIN.search(received[0][: stamp.start()])
    return Submission(login[1].decode(errors="replace") if login else _login_above(received))


def _behind_hidden_session(received: re.Match[bytes], is_remote: bool) -> Submission | None:
    """The form alone proves nothing, since a site might hide the sessions of port 25 too."""
    login = _login_above(received)
    return Submission(login) if login or not is_remote else None


def _login_above(received: re.Match[bytes]) -> str:
    found = _LOGIN_ABOVE.search(received.string, 0, received.start())
    # Postfix writes a login as it is. spamd, when it hands one on, encodes what is not ASCII.
    login = _ENCODED_WORD.sub(lambda word: base64.b64decode(word[1] + b"=="), found[1]) if found else b""
    return login.decode(errors="replace")
