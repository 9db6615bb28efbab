"""Maps an address or a login to the user whose lessons, lists and settings apply."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from spamd.config.aliases import alias_lines
from spamd.config.schema import UserSettings
from spamd.core import SITE
from spamd.errors import SettingsError
from spamd.logs import printable
from spamd.mail.domains import normal_domain, unicode_domain

_LONGEST_NAME = 320
# Postfix cuts no tag from these either: see owner_request_special in postconf(5).
_HYPHEN_IS_NO_DELIMITER = re.compile(r"mailer-daemon|double-bounce|owner-.*|.*-request")


@dataclass(frozen=True, slots=True)
class Users:
    local_domains: tuple[str, ...] = ()
    delimiters: str = "+"
    """Any of these characters starts a tag, as in ann+shop@."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """A key such as @example.org catches the domain's addresses that the alias file does not name."""
    named: frozenset[str] = frozenset()
    """The users in the alias file."""

    @classmethod
    def load(cls, settings: UserSettings) -> Self:
        domains = tuple(normal_domain(domain.strip("@.")) for domain in settings.local_domains)
        plain = cls(domains, settings.recipient_delimiter)
        if not (path := settings.aliases_file):
            return plain
        # A user whom the file calls mary-ann exists, whatever the delimiter.
        by_plus = replace(plain, delimiters="+" if "+" in plain.delimiters else "")
        targets: dict[str, str] = {}
        named = set()
        for where, alias, user in alias_lines(path):
            alias, user = plain._name(*_split(alias)), by_plus.resolve(user)
            named.add(user)
            if alias != user and targets.setdefault(alias, user) != user:
                raise SettingsError(f"{where}: {alias} already belongs to {targets[alias]}")
        aliases = {alias: _last_of_chain(alias, targets, path) for alias in targets}
        return replace(plain, aliases=aliases, named=frozenset(named))

    def resolve(self, address: str) -> str:
        """An empty address stays empty, which names the site."""
        local, domain = _split(address)
        tagged, name = self._name(local, domain), self._name(self._untagged(local), domain)
        for each in tagged, name:
            if each in self.aliases or each in self.named:
                return self.aliases.get(each, each)
        return self.aliases.get(domain, name)

    def owner(self, typed: str) -> str:
        """Whom an entry or a setting is for: a user, or with @example.org all users of that domain."""
        local, domain = _split(typed)
        return domain if domain and local in ("", "*") else self.resolve(typed)

    def owners(self, address: str) -> tuple[str, ...]:
        """Whose entries and settings apply to mail for this recipient: the user, the domain, the site."""
        user, domain = self.resolve(address), _split(address)[1]
        if "@" in user:
            homes = ["@" + user.rpartition("@")[2]]
        elif user and domain[1:] not in self.local_domains:
            # A bare login, or an alias from elsewhere, does not say which local domain is meant.
            homes = ["@" + each for each in self.local_domains]
        else:
            homes = []
        return (*dict.fromkeys(filter(None, (user, *homes, domain))), SITE)

    def domain_of(self, address: str) -> str:
        """That of the user behind it. The local domains share their users, so the first stands for all."""
        user = self.resolve(address)
        return user.rpartition("@")[2] if "@" in user else "".join(self.local_domains[:1] if user else ())

    def former_names(self, address: str) -> list[str]:
        """Other names that version 1.1 may have given this user. It knew one delimiter, and no IDNs."""
        if (
            self.delimiters == "+"
            and address.isascii()
            and "xn--" not in address.lower()
            and not self.aliases
        ):
            return []
        user, (local, domain) = self.resolve(address), _split(address)
        names = []
        for head, tail in _split(user), (local.partition("+")[0] or local, domain):
            names.append(self._name(head, tail))
            if "xn--" in tail:
                names += [head + tail, f"{head}@{unicode_domain(tail[1:])}"]
        return [name for name in dict.fromkeys(names) if name != user and self.resolve(name) == user]

    def without_tag(self, address: str) -> str:
        """One of the site's own addresses, in lower case, without what follows the recipient delimiter."""
        local, at, domain = address.rpartition("@")
        return self._untagged(local) + at + domain if at else self._untagged(address)

    def _untagged(self, local: str) -> str:
        if "-" in self.delimiters and _HYPHEN_IS_NO_DELIMITER.fullmatch(local):
            return local
        name = local
        for delimiter in self.delimiters:
            name = name.partition(delimiter)[0]
        return name or local

    def _name(self, local: str, domain: str) -> str:
        return local if local and domain[1:] in self.local_domains else local + domain


def _split(address: str) -> tuple[str, str]:
    """The local part, and the domain with its @ if there is one, without case, brackets or quotes."""
    text = printable(unicodedata.normalize("NFC", address.strip()[:_LONGEST_NAME].lower()))
    if text.startswith("<") and text.endswith(">") and text != "<>":
        text = text[1:-1]
    local, at, domain = text.rpartition("@")
    if not at:
        local, domain = text, ""
    return local.strip('"') or local, at + normal_domain(domain.rstrip("."))


def _last_of_chain(alias: str, targets: Mapping[str, str], path: Path) -> str:
    name, passed = alias, set()
    while name in targets:
        if name in passed:
            raise SettingsError(f"{path}: the aliases from {alias} go round in a loop")
        passed.add(name)
        name = targets[name]
    return name
