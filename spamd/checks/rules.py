"""The rules of the site and its domains.

All those with a weight count. Of those with a verdict the first that matches does, and a domain's come first.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from urllib.parse import unquote

from spamd.checks.check import Case, Check, Findings, Site
from spamd.config.owners import domain_owner
from spamd.config.rules import RuleSettings, matcher, plain
from spamd.core import SITE, Finding, Sign
from spamd.mail.content import Mail
from spamd.mail.files.names import base_name
from spamd.mail.links import link_targets, links_in_text


class Rules(Check):
    sees_outgoing_mail = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._rules: dict[str, list[tuple[Finding, list[tuple[str, Callable[[bytes], object]]]]]] = {}
        """By owner: an @domain, or the site."""
        for rule in site.settings.rule:
            tests = [(place, matcher(pattern, rule.regex)) for place, pattern in rule.patterns()]
            owner = domain_owner(rule.domain) if rule.domain else SITE
            finding = replace(_finding_of(rule), is_the_sites=not rule.domain)
            self._rules.setdefault(owner, []).append((finding, tests))
        self.signs = [finding.sign for rules in self._rules.values() for finding, _ in rules if finding.sign]

    @property
    def is_on(self) -> bool:
        return bool(self._rules)

    def run(self, case: Case) -> Findings:
        texts = _Texts(case.mail)

        @cache
        def matches(owner: str) -> list[Finding]:
            rules = self._rules.get(owner, [])
            case.looked_for.update(finding.sign for finding, _ in rules if finding.sign)
            return [finding for finding, tests in rules if all(test(texts[place]) for place, test in tests)]

        if case.arrival.direction == "inbound" and self._rules.keys() == {SITE}:
            yield from _counting(matches(SITE))
            return
        for recipient in case.inbound_for:
            found = [each for owner in self.site.users.owners(recipient.address) for each in matches(owner)]
            yield from (replace(finding, recipient=recipient) for finding in _counting(found))


def _counting(matches: list[Finding]) -> list[Finding]:
    first_verdict = next((each for each in matches if not each.sign), None)
    return [each for each in matches if each.sign or each is first_verdict]


def _finding_of(rule: RuleSettings) -> Finding:
    matches = " and ".join(f'{place.rstrip(":")} "{pattern}"' for place, pattern in rule.patterns())
    detail = f'the rule "{rule.name}" matches {matches}'
    if not rule.verdict:
        return Sign(rule.name, rule.weight, family=f"rule {rule.name}").found(detail)
    return Finding(
        rule.name,
        detail,
        allows=("ham",) if rule.verdict == "ham" else ("spam",),
        reason="rule",
        action="reject" if rule.verdict == "reject" else "deliver",
        can_refuse=rule.verdict != "spam",
    )


class _Texts(dict[str, bytes]):
    """The plain text of each place, made when a rule first needs it. It has a line for each value."""

    def __init__(self, mail: Mail) -> None:
        self._mail = mail

    def __missing__(self, place: str) -> bytes:
        self[place] = "\n".join(map(plain, self._values(place))).encode(errors="replace")
        return self[place]

    def _values(self, place: str) -> list[str]:
        mail = self._mail
        match place:
            case "subject":
                return [mail.subject]
            case "body":
                return [part.text for part in mail.parts]
            case "link":
                return [unquote(link) for link in links_in_text(mail) + link_targets(mail)]
            case "attachment":
                names = [part.filename for part in mail.parts]
                return list(dict.fromkeys(names + [base_name(file.name) for file in mail.files]))
        verdicts = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in mail.verdict_fields]
        return [value for name, value in (*mail.headers, *verdicts) if name == place[:-1]]
