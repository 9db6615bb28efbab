"""Checks that wait, fail or are late."""

import asyncio
from dataclasses import replace

import pytest

from spamd.checks.check import Check
from spamd.checks.runner import Runner
from spamd.config.schema import PolicySettings
from spamd.core import Arrival, Finding
from spamd.mail.reader import read_mail
from tests.support.samples import arrived, sample

ANN = Arrival(recipients=("ann",))


class Weighs(Check):
    def run(self, case):
        return [Finding("weighs", f"it follows {len(case.findings)} findings", weight=1.5)]


class Waits(Check):
    async def run(self, case):
        await asyncio.sleep(0)
        return [Finding("waits", b"".join(case.chunks()).decode(), weight=0.5)]


class Hangs(Check):
    async def run(self, case):
        await asyncio.Event().wait()


class FailsAtOnce(Check):
    def run(self, case):
        raise ValueError(case.mail.subject)


class FailsLater(Check):
    async def run(self, case):
        raise ValueError(case.mail.subject)


def use(filter, *stages):
    filter.pipeline.checks = Runner(None, stages)


async def test_a_later_stage_sees_what_earlier_ones_found_and_weights_add_up(filter, trained):
    use(trained, [Waits], [Weighs])
    verdict = (await filter.mail.scan(arrived(sample("spam")), ANN, explain=True)).verdict
    assert [each.detail for each in verdict.findings] == [sample("spam").decode(), "it follows 1 findings"]
    assert verdict.score == pytest.approx(verdict.model_score + 2)
    assert [clue.weight for clue in verdict.explanation.clues[:2]] == [0.5, 1.5]


async def test_the_checks_of_one_stage_wait_side_by_side(filter, trained):
    meeting = asyncio.Barrier(2)

    class Meets(Check):
        async def run(self, case):
            await meeting.wait()
            return [Finding("met", "")]

    use(trained, [Meets, Meets])
    assert len((await filter.mail.scan(arrived(sample("ham")), ANN)).verdict.findings) == 2


def test_a_command_waits_for_checks_too(trained):
    use(trained, [Waits])
    verdict = trained.classify(read_mail(sample("ham")), ANN, lambda: [b"raw"]).verdict
    assert [each.detail for each in verdict.findings] == ["raw"]


@pytest.mark.parametrize("broken", [Hangs, FailsAtOnce, FailsLater])
async def test_a_check_that_fails_or_is_late_stops_no_other_and_gets_nothing_rejected(
    filter, trained, metrics, monkeypatch, logged, broken
):
    monkeypatch.setattr("spamd.scan.pipeline.DEADLINE_SECONDS", 0.05)
    trained.adopt(replace(trained.settings, policy=PolicySettings(reject_threshold=0.9)), trained.users)
    assert (await filter.mail.scan(arrived(sample("spam")), ANN)).verdict.action == "reject"
    use(trained, [broken], [Weighs])
    verdict = (await filter.mail.scan(arrived(sample("spam")), ANN)).verdict
    assert (verdict.kind, verdict.action, len(verdict.findings)) == ("spam", "deliver", 1)
    assert b"spamd_unfinished_checks_total 1" in metrics.render()
    lines = str(logged())
    assert broken.__name__ in lines and read_mail(sample("spam")).subject not in lines
