"""Whose mail, lessons and lists a caller may see and change."""

from typing import Literal, NamedTuple

from spamd.config.users import Users
from spamd.core import SITE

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
