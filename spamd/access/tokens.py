"""Secrets that stand for a scope: tokens, sign-in links and the sessions that links start.

They are in the store, so every worker and machine knows them. It holds only their SHA-256, which is enough
because a secret has 256 random bits.
"""

import hashlib
import math
import re
import secrets
import time
from typing import Literal

import msgspec

from spamd.access.scope import Role, Scope
from spamd.config.users import Users
from spamd.core import SITE
from spamd.errors import SpamdError
from spamd.store.interface import SIGNED_OUT, TICK, TOKENS, Record, Store, new_mark

TokenUse = Literal["token", "link", "session"]
"""A secret is good for one purpose only. Tokens are listed and backed up. The others must expire."""

MOST_TOKENS = 100_000
MOST_PASSES = 1_000_000
"""Of links, of sessions and of sign-outs. Past that, those that would expire first are dropped."""
_KINDS: dict[TokenUse, str] = {"token": TOKENS, "link": "links", "session": "sessions"}
_SECRET = re.compile(r"spamd_[A-Za-z0-9_-]{43}")
_ID_LENGTH = 12


class Token(msgspec.Struct, array_like=True, frozen=True):
    """Stores hold these fields in this order, so new ones go last."""

    key: str
    """The digest of the secret."""
    role: Role | None
    """None once it is revoked."""
    owner: str = SITE
    created: float = 0.0
    expires: float = math.inf
    note: str = ""

    @property
    def id(self) -> str:
        return self.key[:_ID_LENGTH]

    @property
    def is_live(self) -> bool:
        return self.role is not None and self.expires > time.time()

    @property
    def scope(self) -> Scope:
        assert self.role
        return Scope(self.role, self.owner, f"token {self.id} of {self.owner or 'a scanner'}")


_decode = msgspec.msgpack.Decoder(Token).decode


def key_of(secret: str) -> str:
    """Empty if spamd cannot have made this secret."""
    return hashlib.sha256(secret.encode()).hexdigest() if _SECRET.fullmatch(secret) else ""


def scans_until(record: Record) -> float:
    """What each worker keeps of a token in memory, so that scanning goes on while the store is away."""
    token = _decode(record.summary)
    return token.expires if token.role == "scan" else 0


class AccessTokens:
    """Any method may raise StoreUnavailable."""

    def __init__(self, store: Store, users: Users) -> None:
        self._store, self._users = store, users

    def create(
        self, role: Role, owner: str, purpose: TokenUse = "token", seconds: float = math.inf, note: str = ""
    ) -> tuple[str, Token]:
        """The secret, which cannot be had again, and what is stored of it."""
        secret, now = "spamd_" + secrets.token_urlsafe(32), time.time()
        token = Token(key_of(secret), role, owner, now, now + seconds, note)
        summary = msgspec.msgpack.encode(token)
        if purpose != "token":
            self._store.put(_KINDS[purpose], [Record(token.key, token.expires, summary)], MOST_PASSES, now)
        elif self._store.count(TOKENS) >= MOST_TOKENS and len(self.listed()) >= MOST_TOKENS:
            raise SpamdError(f"there are {MOST_TOKENS} tokens already; revoke some")
        else:
            self._store.put(TOKENS, [Record(token.key, now, summary)])
        return secret, token

    def find(self, key: str, purpose: TokenUse = "token") -> Token | None:
        """The token whose secret has this key, unless it has expired or was revoked."""
        [record] = self._store.fetch(_KINDS[purpose], [key]) if key else [None]
        return token if record and (token := _decode(record.summary)).is_live else None

    def redeem(self, key: str) -> Token | None:
        """Use up a link. Of several who try at once, one gets it."""
        if link := self.find(key, "link"):
            # Redis would take two equal writes for one that was repeated.
            spent = Record(key, link.expires, msgspec.msgpack.encode(Token(key, None, note=new_mark())))
            return link if self._store.put_if(_KINDS["link"], spent, msgspec.msgpack.encode(link)) else None
        return None

    def listed(self) -> list[Token]:
        """The live ones."""
        return [token for token in self._stored("token") if token.is_live]

    def revoke(self, token: Token, purpose: TokenUse = "token") -> None:
        """A token leaves a newer record that names nobody, so restoring a backup does not bring it back."""
        summary = msgspec.msgpack.encode(Token(token.key, None)) if purpose == "token" else b""
        self._store.put(_KINDS[purpose], [Record(token.key, max(time.time(), token.created + TICK), summary)])

    def revoke_all(self, user: str) -> int:
        """Remove a user's tokens, links and sessions, under any of their names, and say how many."""
        scope, count = Scope("user", user), 0
        for purpose in _KINDS:
            for token in self._stored(purpose):
                if token.role == "user" and scope.covers(token.owner, self._users):
                    self.revoke(token, purpose)
                    count += 1
        return count

    def sign_out(self, session: str, expires: float) -> None:
        """End a session of the console. Those are only signed, so that an outage locks nobody out."""
        self._store.put(SIGNED_OUT, [Record(session, expires, b"signed out")], MOST_PASSES, time.time())

    def has_signed_out(self, session: str) -> bool:
        return any(self._store.fetch(SIGNED_OUT, [session]))

    def _stored(self, purpose: TokenUse) -> list[Token]:
        return list(
            {each.key: _decode(each.summary) for each in self._store.records(_KINDS[purpose])}.values()
        )
