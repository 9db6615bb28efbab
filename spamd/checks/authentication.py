"""Who sent the message, by the results of the site's own checker. Later checks rest on it."""

from spamd.checks.check import Case, Check, Findings, Site
from spamd.senders.addresses import domain_of
from spamd.senders.authentication import Authenticator


class Authentication(Check):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._authenticator = Authenticator(site.settings.senders)

    def run(self, case: Case) -> Findings:
        case.believed = self._authenticator.believe(case.mail.fields)
        if case.sender.address:
            case.standing = case.believed.standing_of(domain_of(case.sender.address), True)
        return ()
