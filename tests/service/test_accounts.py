"""The hourly limits on a user's outgoing mail."""

import asyncio
import time
from dataclasses import replace

import pytest

from spamd.config.schema import OutgoingSettings, StoreSettings
from spamd.core import Arrival
from spamd.errors import SettingsError, StoreUnavailable
from spamd.senders.accounts import Accounts
from spamd.store.backup import restore_backup, write_backup
from spamd.store.opening import open_store
from tests.support.samples import arrived, sample


async def send(filter, label, count, login="ann", sender="ann@example.org", fate="delivered"):
    recipients = tuple(f"victim{number}@far.example" for number in range(count))
    arrival = Arrival(sender=sender, recipients=recipients, direction="outbound", login=login)
    scan = await filter.mail.scan(arrived(sample(label)), arrival, "by verdict")
    [action] = {each.action for each in (scan.verdict, *scan.by_recipient)}
    filter.mail.finished(scan, ["deferred" if action == "defer" else fate] * count, [""] * count)
    await asyncio.gather(*filter.accounts._refunds)
    return action


def configure(trained, **sections):
    trained.adopt(replace(trained.settings, **sections), trained.users)


async def test_spam_past_the_limit_is_deferred_while_ordinary_mail_and_other_users_pass(filter, metrics):
    assert await send(filter, "spam", 99) == "deliver"
    assert b"spamd_outgoing_limits_total 0" in metrics.render()
    assert await send(filter, "spam", 1, sender="other@example.org") == "deliver"
    assert b"spamd_outgoing_limits_total 1" in metrics.render()
    assert await send(filter, "spam", 1, sender="third@example.org") == "defer"
    assert await send(filter, "ham", 200) == await send(filter, "spam", 1, login="bob") == "deliver"
    ann, _ = await filter.accounts.listed()
    assert ann == {"user": "ann", "state": "limited", "spam_recipients": 100, "recipients": None}


async def test_messages_sent_side_by_side_cannot_slip_past_the_count(filter):
    actions = await asyncio.gather(*[send(filter, "spam", 50) for _ in range(6)])
    assert actions.count("deliver") == 2


def test_two_machines_that_count_the_same_number_at_once_both_count(redis_server):
    with open_store(StoreSettings(url=redis_server.url)) as store:
        here, there, now = Accounts(store), Accounts(store), time.time()

        def overtaken(account):
            if account.counts == (0, 0):
                there.change("ann", lambda same: same.plus(3, True, now))
            return account.plus(3, True, now)

        here.change("ann", overtaken)
        assert [each.counts for each in here.listed()] == [(6, 6)]


async def test_retries_of_a_message_that_was_not_taken_do_not_add_up(filter):
    assert [await send(filter, "spam", 60, fate="deferred") for _ in range(3)] == ["deliver"] * 3
    assert await filter.accounts.listed() == []


@pytest.mark.parametrize(("change", "later"), [("lift", "defer"), ("exempt", "deliver")])
async def test_a_lift_lasts_an_hour_and_an_exemption_until_it_is_reset(filter, monkeypatch, change, later):
    await send(filter, "spam", 100)
    await filter.accounts.decide("Ann", change)
    assert [await send(filter, "spam", 100) for _ in range(2)] == ["deliver"] * 2
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3_601)
    assert [await send(filter, "spam", 100) for _ in range(2)] == ["deliver", later]
    await filter.accounts.decide("ann", "reset")
    assert [await send(filter, "spam", 100) for _ in range(2)] == ["deliver", "defer"]


async def test_a_restore_brings_back_no_exemption_that_was_ended(filter, trained, tmp_path):
    for user in "ann", "bob":
        await filter.accounts.decide(user, "exempt")
    write_backup(trained.store, tmp_path / "saved")
    await filter.accounts.decide("ann", "reset")
    await send(filter, "spam", 100)
    restore_backup(trained.store, tmp_path / "saved", overwrite=True)
    states = {each["user"]: each["state"] for each in await filter.accounts.listed()}
    assert states == {"ann": "limited", "bob": "exempt"}


async def test_a_whole_domain_cannot_be_exempt(filter):
    with pytest.raises(SettingsError, match="name one user"):
        await filter.accounts.decide("@example.org", "exempt")


async def test_the_count_lapses_after_an_hour(filter, monkeypatch):
    await send(filter, "spam", 100)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3_601)
    assert await send(filter, "spam", 1) == "deliver"


async def test_the_optional_limit_covers_all_mail_and_shadow_mode_defers_none(filter, trained):
    configure(trained, outgoing=OutgoingSettings(max_recipients=10))
    assert [await send(filter, "ham", 10) for _ in range(2)] == ["deliver", "defer"]
    configure(trained, policy=replace(trained.settings.policy, shadow=True))
    assert await send(filter, "ham", 10) == "deliver"


async def test_while_the_store_is_away_a_worker_counts_on(filter, monkeypatch):
    def away(*_):
        raise StoreUnavailable("away")

    await send(filter, "spam", 60)
    monkeypatch.setattr(Accounts, "change", away)
    assert [await send(filter, "spam", 60) for _ in range(2)] == ["deliver", "defer"]
