"""The site's own rules."""

import pytest

from spamd.core import Arrival
from spamd.errors import SettingsError
from tests.support.attached import carrying, scanned, zipped
from tests.support.evidence import filter_with, found, judge, settings_from
from tests.support.learner import message
from tests.support.samples import sample


def rule(keys, name="cards"):
    return f'[[rule]]\nname = "{name}"\n{keys}\n'


def offer():
    built = message(
        'Buy a <b>GIFT</b>\n ca&shy;rd <a href="http://x.example/%70ay">now</a>', "Ünit 5", subtype="html"
    )
    built["X-Mailer"], built["X-Spam-Flag"] = "Blaster 2", "no"
    built.add_attachment(b"x", "application", "pdf", filename="Invoice.pdf")
    return built


@pytest.mark.parametrize(
    ("keys", "matches"),
    [
        ('subject = "ünit"', True),
        ('body = "gift  card"', True),
        ('link = "x.example/pay"', True),
        ('attachment = "invoice"', True),
        ('header = { "x-mailer:" = "blaster" }', True),
        ('header = { "X-Spam-Flag" = "NO" }', True),
        ('subject = "ünit"\nbody = "voucher"', False),
        ('header = { "X-Other" = "blaster" }', False),
        ('body = "gift.*card"', False),
        ('body = "Gift.*card"\nregex = true', True),
        ("attachment = '^invoice\\.(pdf|doc)$'\nregex = true", True),
    ],
)
def test_a_rule_matches_what_a_reader_sees_if_all_its_patterns_do(keys, matches):
    assert found(filter_with(rule(f"{keys}\nweight = 1")), offer(), "") == ["cards"] * matches


@pytest.mark.parametrize(
    ("verdict", "outcome"),
    [("spam", ("spam", "deliver")), ("ham", ("ham", "deliver")), ("reject", ("spam", "reject"))],
)
def test_the_first_rule_with_a_verdict_decides_and_is_explained(verdict, outcome):
    rules = rule(f'body = "gift card"\nverdict = "{verdict}"') + rule(
        'body = "buy"\nverdict = "reject"', "later"
    )
    result = judge(filter_with(f"[policy]\nreject_threshold = 0.99\n{rules}"), offer(), "").explained()
    assert (result.kind, result.action, result.reason) == (*outcome, "rule")
    assert result.explanation.clues[0].token == 'the rule "cards" matches body "gift card"'


def test_a_rule_sees_the_names_inside_an_archive():
    raw = carrying("a.zip", zipped({"bills/invoice.one": b"inert"}))
    site = filter_with(rule("attachment = '^invoice.one$'\nregex = true\nverdict = 'spam'"))
    assert site.classify(scanned(raw), Arrival(), lambda: [raw]).verdict.reason == "rule"


def test_a_stated_weight_is_added_to_the_first_message():
    filter = filter_with(rule('header = { To = "alice" }\nweight = 3'), samples=100)
    verdict = judge(filter, sample("ham"), "").verdict
    assert verdict.score == pytest.approx(verdict.model_score + 3)


def test_a_pattern_that_would_backtrack_for_ever_comes_to_an_end():
    filter = filter_with(rule('body = "^(a+)+$"\nregex = true\nweight = 1'))
    assert found(filter, message("a" * 30_000 + "!"), "") == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (rule('verdict = "spam"'), "needs a subject, body"),
        (rule('body = "x"'), "either a verdict or a weight"),
        (rule('body = "x"\nverdict = "spam"\nweight = 2'), "either a verdict or a weight"),
        (rule('body = " "\nweight = 2'), "1 to 1,000 characters"),
        (rule('body = "x"\nweight = nan'), "log-odds from"),
        (rule('body = "x|"\nregex = true\nweight = 2'), "matches even an empty text"),
        (rule('body = "(?<!a)b"\nregex = true\nweight = 2'), "regular expression for body"),
        (rule('body = "a.{999}b"\nregex = true\nweight = 2'), "too large"),
        (rule('body = "x"\nweight = 2') * 2, "a name of its own"),
        ('[[blocklist]]\nzone = "bl.example"\n' * 2, "stands twice"),
        ('[[blocklist]]\nzone = "bl.example"\ncodes = ["10.0.0.2"]', "such as 127.0.0.2"),
    ],
)
def test_a_rule_or_list_that_cannot_work_is_refused(text, problem):
    with pytest.raises(SettingsError, match=problem):
        settings_from(text)
