"""Who sent the message, by spamd's own look-ups or by the site's checker. Later checks rest on it."""

from spamd.checks.check import Case, Check, Findings, Site, Waiting
from spamd.mail.domains import normal_domain
from spamd.senders.addresses import domain_of, shown_of
from spamd.senders.authentication import Authenticator, Believed
from spamd.senders.client import Client
from spamd.senders.own_results import own_id


class Authentication(Check):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        settings = site.settings.senders
        self._authenticator, self._own_id = Authenticator(settings), own_id(settings)
        self._sealers = frozenset(normal_domain(each.lstrip("@.")) for each in settings.arc_sealers)

    def run(self, case: Case) -> Findings | Waiting:
        if self._own_id and case.client:
            return self._verify(case, case.client)
        _believe(case, self._authenticator.believe(case.mail.fields))
        return ()

    async def _verify(self, case: Case, client: Client) -> Findings:
        from spamd.verify.sender import verify

        authors = shown_of(list(dict.fromkeys(map(domain_of, case.sender.claims))))
        case.verified, results = await verify(
            case.chunks, client, case.arrival.sender, authors, self._sealers, case.dns
        )
        _believe(case, Believed(results, (self._own_id,)))
        return ()


def _believe(case: Case, believed: Believed) -> None:
    case.believed = believed
    if case.sender.address:
        case.standing = believed.standing_of(domain_of(case.sender.address), True)
