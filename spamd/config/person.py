"""One user, under all the names by which stored data may know them."""

from collections.abc import Callable
from functools import lru_cache

from spamd.config.users import Users
from spamd.errors import SettingsError


class Person:
    def __init__(self, typed: str, users: Users) -> None:
        self.name, self._users = users.owner(typed), users
        if not self.name or self.name.startswith("@"):
            raise SettingsError("name one user, by their address or login")
        aliases = [alias for alias, user in users.aliases.items() if user == self.name]
        self.names = {self.name, *aliases, *users.former_names(typed)}
        self.is_called: Callable[[str], bool] = lru_cache(10_000)(lambda it: users.owner(it) == self.name)
        """With any tag, alias or spelling."""

    @property
    def logins(self) -> set[str]:
        """Where no local domain says whose login `ann` is, it may be that of ann@ at any domain."""
        return self.names if self._users.local_domains else {*self.names, self.name.partition("@")[0]}

    def owns(self, login: str) -> bool:
        """Whether a mailbox or an account of this name is theirs."""
        return self.is_called(login) or self._users.resolve(login) in self.logins

    def is_namesake(self, name: str) -> bool:
        """Whether this is another user to spamd, but may be the same person: ann and ann@example.org."""
        is_one_bare = ("@" in name) != ("@" in self.name)
        is_alike = name.partition("@")[0] == self.name.partition("@")[0]
        return is_one_bare and is_alike and not self.is_called(name)
