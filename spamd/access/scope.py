"""Whose mail, lessons and lists a caller may see and change."""

from typing import Literal, NamedTuple

from spamd.config.users import Users
from spamd.core import SITE
from spamd.errors import SpamdError

Role = Literal["site", "domain", "user", "scan"]
"""The postmaster, one domain's administrator, one user, or a program that only scans."""


class Scope(NamedTuple):
    role: Role
    owner: str = SITE
    """The user, or @ and the domain."""
    actor: str = ""
    """What the history and the log call whoever acts in this scope."""

    def covers(self, name: str, users: Users) -> bool:
        """Whether what belongs to this user or @domain, or with SITE to the site, lies inside."""
        if self.role == "site":
            return True
        if self.role == "scan" or not (owner := users.owner(name)):
            return False
        # An alias counts for the user behind it, who may be in another domain.
        is_member = self.role == "domain" and not owner.startswith("@") and self.owner in users.owners(owner)
        return is_member or owner == users.owner(self.owner)

    def require(self, name: str, users: Users) -> None:
        """The error is the same whether or not there is such a user."""
        if not self.covers(name, users):
            raise OutOfScope(self)


POSTMASTER = Scope("site", actor="the site's token")


class OutOfScope(SpamdError):
    def __init__(self, scope: Scope, what: str = "") -> None:
        is_for = {"site": "the site", "scan": "scanning"}.get(scope.role, scope.owner)
        super().__init__(f"this token is only for {is_for}, and {what or 'that is outside it'}")
