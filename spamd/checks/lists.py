"""The allow and block lists. The most specific entry wins, and of two alike the user's beats the site's."""

from spamd.checks.check import Case, Check, Findings, Site
from spamd.core import SITE, Finding, Recipient
from spamd.senders.addresses import shown_of
from spamd.senders.entries import Rule, entries_for, entries_for_domain, key_of_entry


class Lists(Check):
    def run(self, case: Case) -> Findings:
        for recipient in case.recipients if self.site.lists else ():
            if finding := self._listed(case, recipient):
                yield finding

    def _listed(self, case: Case, recipient: Recipient) -> Finding | None:
        owners = (recipient.user, SITE) if recipient.user else (SITE,)
        for claim in shown_of(case.sender.claims):
            listed = [(entry, owner) for entry in entries_for(claim) for owner in owners]
            rules = self.site.lists.get_all([key_of_entry(*each) for each in listed])
            for (entry, owner), rule in zip(listed, rules, strict=True):
                whose = "this user's" if owner else "the site's"
                if rule == Rule.BLOCK:
                    return Finding.settling("blocked", "spam", f"{entry} is on {whose} block list", recipient)
                is_trusted = case.standing == "passed" or rule == Rule.ALLOW_UNAUTHENTICATED
                if rule and case.sender.address and is_trusted:
                    return Finding.settling("allowed", "ham", f"{entry} is on {whose} allow list", recipient)
        return None


def is_excused(case: Case, site: Site, recipient: Recipient) -> bool:
    """Whether a forwarder or service on the excuse list provably wrote, signed or sent the message."""
    if not (site.lists and case.sender.address):
        return False
    entries = entries_for(case.sender.address) if case.standing == "passed" else []
    for domain in case.believed.vouched_domains():
        entries += entries_for_domain(domain)
    owners = (recipient.user, SITE)
    return any(site.lists.get_all([key_of_entry(each, owner, True) for each in entries for owner in owners]))
