"""Failures of SPF, DKIM and DMARC as evidence. A pass is none, as spammers have domains too.

Forwarders and mailing lists cause the same failures. The policy therefore refuses no mail for these alone.
"""

from collections.abc import Iterator
from dataclasses import replace

from spamd.checks.check import Case, Check, Findings
from spamd.checks.lists import is_excused
from spamd.core import Finding, Sign, Verified
from spamd.mail.domains import organisation

DMARC_REJECT = Sign("dmarc_reject", 6.5, "authentication")
DMARC_QUARANTINE = Sign("dmarc_quarantine", 3.5, "authentication")
DMARC_LIST = Sign("dmarc_list", 2.5, "authentication")
DMARC_FAIL = Sign("dmarc_fail", 1.0, "authentication")
SPF_FAIL = Sign("spf_fail", 2.0, "authentication")
DKIM_FAIL = Sign("dkim_fail", 0.5, "authentication")

_FOR_REQUEST = {"reject": DMARC_REJECT, "quarantine": DMARC_QUARANTINE, "none": DMARC_FAIL}


class Forgery(Check):
    signs = (DMARC_REJECT, DMARC_QUARANTINE, DMARC_LIST, DMARC_FAIL, SPF_FAIL, DKIM_FAIL)

    @property
    def is_on(self) -> bool:
        return self.site.settings.senders.checks_here

    def run(self, case: Case) -> Findings:
        if not (verified := case.verified):
            return
        if "temperror" not in (verified.spf, verified.dkim, verified.dmarc):
            case.looked_for.update(self.signs)
        if case.standing == "passed":
            return
        findings = list(_failures(case, verified))
        doubting = [each for each in case.recipients if findings and not is_excused(case, self.site, each)]
        if len(doubting) == len(case.recipients):
            yield from findings
        else:
            yield from (replace(finding, recipient=each) for finding in findings for each in doubting)


def _failures(case: Case, verified: Verified) -> Iterator[Finding]:
    if verified.dmarc == "fail":
        detail = f"it fails the DMARC policy of {verified.author}, which is {verified.request}"
        if verified.request != "none" and _seems_changed_by_a_list(case, verified.author):
            yield DMARC_LIST.found(f"{detail}, but it seems that a mailing list has changed it")
        else:
            yield _FOR_REQUEST[verified.request].found(detail)
    if verified.spf == "fail":
        yield SPF_FAIL.found("the domain of its envelope sender does not allow this client (SPF)")
    if verified.dkim == "fail":
        yield DKIM_FAIL.found("its DKIM signature is broken")


def _seems_changed_by_a_list(case: Case, author: str) -> bool:
    """It bears the author's signature, broken, and the list's own domain vouches for it.

    A forger can arrange all that, so it only makes the finding weaker.
    """
    list_name = case.fields.get(b"list-id", b"").rpartition(b"<")[2].strip(b"> ").decode("latin-1")
    broken = [
        each.domain for each in case.believed.results if each[:2] in (("dkim", "fail"), ("dkim", "policy"))
    ]
    is_vouched = organisation(list_name) in map(organisation, case.believed.vouched_domains())
    return is_vouched and organisation(author) in [organisation(domain or "") for domain in broken]
