"""The site's own rules. All those with a weight count, and of those with a verdict the first that matches."""

from urllib.parse import unquote

from spamd.checks.check import Case, Check, Findings, Site
from spamd.config.rules import RuleSettings, matcher, plain
from spamd.core import Finding, Sign
from spamd.mail.content import Mail
from spamd.mail.files.names import base_name
from spamd.mail.links import link_targets, links_in_text


class Rules(Check):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._rules = [
            (_finding_of(rule), [(place, matcher(pattern, rule.regex)) for place, pattern in rule.patterns()])
            for rule in site.settings.rule
        ]
        self.signs = [finding.sign for finding, _ in self._rules if finding.sign]

    @property
    def is_on(self) -> bool:
        return bool(self._rules)

    def run(self, case: Case) -> Findings:
        case.looked_for.update(self.signs)
        texts, is_settled = _Texts(case.mail), False
        for finding, tests in self._rules:
            if (finding.sign or not is_settled) and all(test(texts[place]) for place, test in tests):
                is_settled |= not finding.sign
                yield finding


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
