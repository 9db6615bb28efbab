"""Who is asking: the holder of a token, or a browser that signed in with one.

A session is a cookie and a proof, both signed with the site's token, so any worker or node can check them.
The store knows only which have signed out. The page keeps the proof and sends it in a header, which another
site cannot do: that is the CSRF protection. Cookies also go to a host's other ports, so the proof is handed
out only at sign-in and is needed for reading as well.
"""

import hmac
import secrets
import time
from dataclasses import dataclass
from logging import WARNING

from spamd.access.scope import POSTMASTER, Scope
from spamd.access.tokens import key_of
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError
from spamd.front.http.request import Request
from spamd.logs import event

COOKIE = "spamd_session"
PROOF_HEADER = "X-CSRF-Token"
SESSION_SECONDS = 12 * 3600
DIFFERENT_GUESSES, WRONG_TRIES = 20, 200
"""From one address in a minute. A client that repeats a stale token may be told so for longer."""
_TOO_LONG_TO_GUESS = 32


@dataclass(frozen=True, slots=True)
class ConsoleSession:
    cookie: str
    """When it expires, its name, the key of the token that signed in, and a signature, joined by dots."""
    proof: str

    @property
    def expires(self) -> int:
        return int(self.cookie.split(".")[0])

    @property
    def name(self) -> str:
        return self.cookie.split(".")[1]

    @property
    def token_key(self) -> str:
        """Empty for the site's own token."""
        return self.cookie.split(".")[2]


class Credentials:
    """Checks one worker's callers, and limits each address's wrong tokens.

    Behind a proxy all clients have one address, and one with a stale token must not lock out the others. So
    past the limit a right token still works, unless it is short enough to guess and new from that address.
    """

    def __init__(self, context: FrontContext) -> None:
        self._context = context
        self._wrong: dict[str | None, list[int]] = {}
        """The hash of each wrong token in this minute, by address."""
        self._counted_until = 0.0
        self._have_site_token: set[str | None] = set()

    async def scope_of(self, request: Request) -> Scope:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (scope := await self.of_token(given.strip(), request.remote)):
            return scope
        context = self._context
        session = session_of(request, context.token) if context.settings.http.console else None
        if session and not equals_secret(request.headers.get(PROOF_HEADER, ""), session.proof):
            raise HttpError(403, f"the {PROOF_HEADER} header is missing or wrong; sign in again")
        if session and not await context.service.access.has_signed_out(session.name):
            if not session.token_key:
                return POSTMASTER
            if scope := await context.service.access.scope_of(session.token_key):
                return scope
        reason = "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
        raise HttpError(401, reason, {"WWW-Authenticate": 'Bearer realm="spamd"'})

    async def of_token(self, given: str, peer: str | None) -> Scope | None:
        if (now := time.monotonic()) > self._counted_until:
            self._wrong, self._counted_until = {}, now + 60
        is_limited, site_token = self._is_limited(peer), self._context.token
        may_try = not is_limited or len(site_token) >= _TOO_LONG_TO_GUESS or peer in self._have_site_token
        if may_try and equals_secret(given, site_token):
            self._have_site_token.add(peer)
            return POSTMASTER
        if (key := key_of(given)) and (scope := await self._context.service.access.scope_of(key)):
            return scope
        if self._is_limited(peer):
            wait = {"Retry-After": str(int(self._counted_until - now) + 1)}
            raise HttpError(429, "too many wrong tokens came from this address; try again in a minute", wait)
        self._wrong.setdefault(peer, []).append(hash(given))
        if self._is_limited(peer):
            event("too many wrong tokens", WARNING, peer=peer or None)
        return None

    def _is_limited(self, peer: str | None) -> bool:
        wrong = self._wrong.get(peer, ())
        return len(wrong) >= WRONG_TRIES or len(set(wrong)) >= DIFFERENT_GUESSES


def equals_secret(given: str, secret: str) -> bool:
    """Compare in constant time, whatever characters were given."""
    return hmac.compare_digest(_bytes(given), _bytes(secret))


def new_session(token: str, token_key: str = "") -> ConsoleSession:
    return _signed(f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(16)}.{token_key}", token)


def cookie_name(request: Request, token: str) -> str:
    """A browser has one set of cookies for all ports of a host, so each daemon there needs its own name."""
    return f"{COOKIE}_{hmac.digest(_bytes(token), _bytes(f'spamd name {request.host}'), 'sha256')[:4].hex()}"


def session_of(request: Request, token: str) -> ConsoleSession | None:
    """The session that one of the request's cookies names, if it is ours and has not run out.

    A proxy may send each request to another machine under another Host, so any cookie's name will do.
    """
    cookies = [value for name, value in request.cookies.items() if name.startswith(COOKIE)]
    signed = [(cookie, _signed(cookie.rpartition(".")[0], token)) for cookie in cookies]
    live = [
        each for cookie, each in signed if equals_secret(cookie, each.cookie) and each.expires > time.time()
    ]
    proof = request.headers.get(PROOF_HEADER, "")
    return max(live, key=lambda each: equals_secret(proof, each.proof), default=None)


def _signed(claim: str, token: str) -> ConsoleSession:
    key, purposes = _bytes(token), ("session", "proof")
    cookie, proof = (hmac.digest(key, _bytes(f"spamd {each} {claim}"), "sha256").hex() for each in purposes)
    return ConsoleSession(f"{claim}.{cookie}", proof)


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
