import math

import pytest

from fuzz.console_checks import CONSOLE_SEEDS, other_filter
from spamd.config.prepared import Prepared
from spamd.config.schema import PolicySettings, Settings
from spamd.core import Arrival, Label
from spamd.journal.comparison import Comparison
from spamd.learning.history import Selection
from spamd.mail.other_filters import other_verdict
from spamd.mail.reader import read_mail
from tests.support.samples import arrived, deliver, sample

SHADOW = Prepared.load(Settings(policy=PolicySettings(shadow=True)))
FLAGGED_HAM = b"X-Spam: Yes\r\n" + sample("ham")


@pytest.mark.parametrize(
    ("headers", "verdict"),
    [
        ("X-Spam: Yes", "spam"),
        ("x-spam-flag:YES", "spam"),
        ("X-Spam-Status: Yes, score=7.1 required=5.0 tests=BAYES_99,\n\tURIBL_BLACK", "spam"),
        ("X-Spam-Status: No, score=-1.9 required=5.0 tests=YES_NO", "ham"),
        ("X-Spamd-Result: default: True [16.10 / 15.00];\n\tBAYES_SPAM(5.10)[100.00%]", "spam"),
        ("X-Spamd-Result: default: False [-0.10 / 15.00]", "ham"),
        ("X-Spamd-Result: default: False [7.00 / 15.00]\nX-Rspamd-Action: add header", "spam"),
        ("X-Rspamd-Action: no action", "ham"),
        ("X-Rspamd-Action: greylist", "unsure"),
        ("X-Bogosity: Spam, tests=bogofilter, spamicity=1.000000, version=1.2.5", "spam"),
        ("X-Bogosity: Unsure, tests=bogofilter, spamicity=0.520000", "unsure"),
        ("X-Bogosity: No, tests=bogofilter", "ham"),
        ("X-Spam-Flag: NO\nX-Spam-Flag: YES", "spam"),
        ("X-Spam-Flag: yesterday\nX-Spam:\nX-Spam-Level: ****\nX-Spamd-Verdict: spam", "none"),
    ],
)
def test_the_other_filters_verdict_is_read_from_its_usual_headers(headers, verdict):
    assert other_verdict(read_mail(f"{headers}\nSubject: Hello\n\nX-Spam: Yes\n".encode())) == verdict


async def compared(filter):
    return await filter.journal.disagreements(math.inf, None, None)


async def test_nothing_is_compared_outside_shadow_mode_or_for_a_check(filter, metrics):
    await deliver(filter, FLAGGED_HAM, "ann")
    filter.adopt(SHADOW)
    filter.mail.checked(await filter.mail.scan(arrived(FLAGGED_HAM), Arrival()))
    found = await compared(filter)
    assert (found.rows, found.messages["all"]) == ([], 0)
    assert b'spamd_comparisons_total{other="spam",verdict="ham"} 1.0' not in metrics.render()


async def test_marks_settle_a_disagreement_and_a_restart_changes_nothing(filter, trained, journal, metrics):
    async def right():
        restarted = [
            (each.flagged_by, each.right) for each in Comparison(trained.history, journal).disagreements()
        ]
        assert list((await compared(filter)).counts.elements()) == restarted
        return restarted

    filter.adopt(SHADOW)
    identity = await deliver(filter, FLAGGED_HAM, "ann")
    await deliver(filter, sample("ham", 1), "ann", "bob")
    await deliver(filter, b"X-Spam: Yes\r\n" + sample("spam"), "ann")
    assert await right() == [("other", "unknown")]
    assert (await compared(filter)).messages == {"all": 3, "tagged": 2, "disputed": 1}
    for user, label, outcome in [
        ("ann", Label.HAM, "spamd"),
        ("bob", Label.SPAM, "unknown"),
        ("cy", Label.SPAM, "other"),
        ("", Label.HAM, "spamd"),
    ]:
        taught = await filter.lessons.teach_recent(identity, label, user, "http")
        assert await right() == [("other", outcome)]
    list(trained.history.undo(trained.history.plan_undo(Selection(event=taught.event)), ""))
    assert await right() == [("other", "other")]
    assert b'spamd_disagreements{flagged_by="other",right="other"} 1.0' in metrics.render()
    assert b'spamd_comparisons_total{other="spam",verdict="ham"} 1.0' in metrics.render()


async def test_a_mark_from_before_the_scan_counts(filter):
    filter.adopt(SHADOW)
    await filter.lessons.teach(read_mail(FLAGGED_HAM), Label.HAM, "", "http")
    await deliver(filter, FLAGGED_HAM, "ann")
    assert (await compared(filter)).counts == {("other", "spamd"): 1}


def test_the_fuzz_check_holds_on_every_start_of_a_seed():
    for seed in CONSOLE_SEEDS:
        for end in range(len(seed) + 1):
            other_filter(seed[:end])
