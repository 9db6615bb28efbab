"""Why an IMAP server did not do what was asked, in words that quote no secret."""

import re
import ssl
from typing import Literal

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError, ProtocolError

from spamd.errors import SpamdError
from spamd.logs import printable

Cause = Literal["unreachable", "certificate", "login", "throttled", "refused"]

_THROTTLED = re.compile(
    r"throttl|\[(?:LIMIT|OVERQUOTA)\]|bandwidth limits|too many (?:simultaneous )?connections"
    r"|maximum number of connections",
    re.I,
)
_PASSING = re.compile(r"unavailable|\[INUSE\]|try again later|temporary", re.I)
_SUGGESTED_WAIT = re.compile(r"Backoff Time: ([0-9]{1,9}) milliseconds", re.I)
_CODE = re.compile(r"\[(?:AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED|PRIVACYREQUIRED|CONTACTADMIN)\]")
_LONGEST_WAIT = 3_600


class ImapFault(SpamdError):
    """After `refused` the connection is still good. `wait` is the pause that the server asked for."""

    def __init__(self, cause: Cause, text: str, wait: float = 0) -> None:
        super().__init__(text)
        self.cause, self.wait = cause, wait


def fault_of(error: Exception, secret: str | None) -> ImapFault:
    """`secret` is None until the login is over. Till then no words of the server's are passed on.

    A server may repeat a login command, or any part of it, in its refusal.
    """
    said = str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return ImapFault("certificate", f"its certificate is not trusted: {error.verify_message}")
    if isinstance(error, ssl.SSLError):
        return ImapFault("unreachable", f"TLS failed ({error.reason}); is it the right scheme for this port?")
    if isinstance(error, TimeoutError):
        return ImapFault("unreachable", "the server did not answer in time")
    if isinstance(error, OSError):
        return ImapFault("unreachable", f"cannot reach the server: {error.strerror or 'connection lost'}")
    if isinstance(error, ProtocolError) or not isinstance(error, IMAPClientError):
        return ImapFault("unreachable", "the server's answer is not valid IMAP")
    if _THROTTLED.search(said):
        wait = int(suggested[1]) / 1000 if (suggested := _SUGGESTED_WAIT.search(said)) else 0
        return ImapFault("throttled", "the server limits requests or connections", min(wait, _LONGEST_WAIT))
    if "authenticated but not connected" in said:
        return ImapFault("login", "Exchange took the login but gives no access to this mailbox")
    is_lost = isinstance(error.__context__ or error, IMAPClientAbortError | TimeoutError)
    is_lost = is_lost or isinstance(error, IMAPClientAbortError) or bool(_PASSING.search(said))
    if isinstance(error, LoginError) and not is_lost:
        code = _CODE.search(said)
        return ImapFault("login", f"the login was refused{f' {code[0]}' if code else ''}")
    if secret is None:
        return ImapFault("unreachable", "the server is unavailable, or does not speak IMAP on this port")
    shown = printable(said.replace(secret, "***")[:200])
    return ImapFault("unreachable" if is_lost else "refused", shown)
