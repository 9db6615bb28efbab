"""Notices a name that no recipient can have, so that an entry or a setting for it would do nothing."""

import re

from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.errors import SettingsError
from spamd.logs import log
from spamd.mail.domains import is_within, normal_domain

_ADDRESS_OR_DOMAIN = re.compile(r"[^\s,;<>@*]*@(?:[\w-]+(?:\.[\w-]+)*|\[[\w.:]+\])")
_LOGIN = re.compile(r"[^,;<>@*]+")


def check_owners(settings: Settings, users: Users) -> None:
    """Of the names in the settings, refuse those that are surely wrong, and warn of those that may be."""
    named = [("[policy] user_thresholds", users.owner(each)) for each in settings.policy.user_thresholds]
    domains = [
        ("[senders] protected_names_by_domain", each) for each in settings.senders.protected_names_by_domain
    ]
    domains += [(f'[[rule]] "{rule.name}"', rule.domain) for rule in settings.rule if rule.domain]
    for where, domain in domains:
        if not _ADDRESS_OR_DOMAIN.fullmatch(owner := domain_owner(domain)):
            raise SettingsError(f'{where}: "{domain}" is no domain; give one such as example.org')
        named.append((where, owner))
    for where, owner in named:
        if fault := fault_in(owner, settings, users):
            raise SettingsError(f"{where}: {fault}")
        if doubt := doubt_about(owner, settings, users):
            log.warning("%s: %s", where, doubt)
    for owner in map(users.owner, settings.users.trusted):
        if owner.startswith("@"):
            raise SettingsError(f'[users] trusted: "{owner}" is a whole domain; name each user')
        if fault := fault_in(owner, settings, users):
            raise SettingsError(f"[users] trusted: {fault}")


def domain_owner(domain: str) -> str:
    """A domain from the settings, as `Users.owners` names it."""
    return "@" + normal_domain(domain.strip().removeprefix("*@").strip("@."))


def doubt_about(owner: str, settings: Settings, users: Users) -> str:
    """Why no mail may ever come for this user or @domain. It is empty if nothing says so."""
    if owner in users.named:
        return ""
    if fault := fault_in(owner, settings, users):
        return fault
    _, at, domain = owner.rpartition("@")
    if not at and not users.local_domains:
        return (
            f'mail to an address never counts as mail for "{owner}"; '
            "give the whole address, or @ and a domain, or set [users] local_domains"
        )
    known = _known_domains(settings, users)
    if at and known:
        aliased = {name.rpartition("@")[2] for name in (*users.aliases, *users.named)}
        if domain not in aliased and not any(is_within(domain, each) for each in known):
            return f'"{owner}" is in none of own_domains and local_domains; is it spelt right?'
    elif at and "." not in domain:
        return f'"{owner}" has no whole domain; is it spelt right?'
    return ""


def fault_in(owner: str, settings: Settings, users: Users) -> str:
    if normal_domain(owner) in _known_domains(settings, users):
        return f'"{owner}" is a domain and no user; for all its users, write @{owner}'
    if not (_ADDRESS_OR_DOMAIN.fullmatch(owner) or _LOGIN.fullmatch(owner)):
        return f'no user can be called "{owner}"; give one login, one address, or @ and a domain'
    return ""


def _known_domains(settings: Settings, users: Users) -> set[str]:
    return {*users.local_domains, *(normal_domain(each.strip("@.")) for each in settings.senders.own_domains)}
