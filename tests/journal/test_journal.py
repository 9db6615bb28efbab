"""The journal in SQLite and in PostgreSQL, as a worker writes and reads it."""

import asyncio
import itertools
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest

from spamd.config.person import Person
from spamd.config.prepared import Prepared
from spamd.config.schema import JournalSettings, RecentSettings, Settings, StoreSettings, data_folder
from spamd.config.users import Users
from spamd.core import Arrival, Label
from spamd.errors import SettingsError
from spamd.journal.erasing import erase_from_journal
from spamd.journal.journal import Journal
from spamd.journal.place import place_of
from spamd.journal.report import Span, report_of
from spamd.journal.rows import DAY, JournalUnavailable, PendingRows, Query, Row, day_of
from spamd.journal.tables import PART_ROWS, copies, key_of
from spamd.journal.tidying import tidy
from spamd.journal.tracing import query_of
from spamd.journal.wording import story
from spamd.mail.reader import read_mail
from spamd.metrics import Metrics
from spamd.service.service import Service
from tests.support.samples import arrived, deliver, sample

SPAM = sample("spam")


def rows(journal, **query):
    return list(journal.every(Query(**query)))


def row(moment, **facts):
    plain = {"id": "a" * 32, "verdict": "ham", "reason": "model", "score": 0, "model_score": 0}
    return Row(time=moment, outcome="delivered", **plain | facts)


def totals(journal, kind):
    found = journal.daily_totals("0", "9", None)
    return {name: count for (_, each, name), count in found.items() if each == kind}


async def test_each_recipient_has_the_verdict_that_their_copy_carried(filter, journal):
    await filter.lessons.teach(read_mail(SPAM), Label.HAM, "ann@example.org", "http", True)
    await deliver(filter, SPAM, "Ann+shop@example.org", "joann@example.org", queue_id="4Xk1")
    await deliver(filter, SPAM, "ann@example.org", "cy@example.org", copies="one")
    assert [(each.recipient, each.verdict, each.reason) for each in rows(journal)] == [
        ("Ann+shop@example.org", "ham", "marked"),
        ("joann@example.org", "spam", "model"),
        ("ann@example.org", "spam", "model"),
        ("cy@example.org", "spam", "model"),
    ]
    for each in rows(journal):
        assert sum(dict(each.content.clues).values()) + each.content.remainder == pytest.approx(each.score)
    assert "one copy served several recipients" in story(rows(journal)[2])
    assert totals(journal, "verdict") == {"ham": 1, "spam": 3}


async def test_a_later_check_is_no_delivery_and_rewrites_none(filter, journal):
    identity = await deliver(filter, SPAM, "ann")
    [before] = rows(journal)
    await filter.lessons.teach_recent(identity, Label.HAM, "ann", "http", True)
    filter.mail.checked(await filter.mail.scan(arrived(SPAM), Arrival(recipients=("ann",))))
    await filter.flush()
    assert rows(journal) == [before]
    assert [each.verdict for each in rows(journal, with_checked=True)] == ["spam", "ham"]
    assert (totals(journal, "verdict"), totals(journal, "correction")) == ({"spam": 1}, {"ham": 1})


async def test_a_deferred_copy_counts_only_when_it_comes_again(filter, journal):
    for fate in ("deferred", "rejected"):
        await deliver(filter, SPAM, "ann", fate=fate)
    assert totals(journal, "outcome") == {"deferred": 1, "rejected": 1}
    assert (totals(journal, "verdict"), totals(journal, "refusal")) == ({"spam": 1}, {"model": 1})


async def test_a_row_is_found_by_each_of_its_names(filter, journal):
    raw = (
        b"Message-ID: <one@x.example> (a comment)\r\nFrom: Boss@X.example\r\nSubject: 100% \0 \xff\r\n\r\nHi"
    )
    identity = await deliver(
        filter, raw, "ann+a@example.org", sender="Bounce-7@list.example", queue_id="4Xk1"
    )
    await deliver(filter, SPAM, "joann@example.net", sender="other@list.example", queue_id="4Xk2")
    for query in (
        {"user": "ann@example.org"},
        {"sender": "bounce-7@LIST.example"},
        {"sender": "boss@x.example", "domain": "example.org"},
        {"queue_id": "4Xk1", "user": "ann@example.org"},
        {"message_id": "one@x.example"},
        {"id": identity[:8]},
        {"domain": "example.org"},
        {"words": ("%",)},
        {"words": ("ann@",)},
    ):
        assert [each.id for each in journal.newest(Query(**query), 5)] == [identity], query
    assert rows(journal, queue_id="4Xk2", user="ann@example.org") == []


async def test_an_address_is_found_as_a_log_or_a_mail_program_spells_it(filter, journal):
    raw = "From: Jörg@Bücher.example\r\n\r\nHi".encode()
    identity = await deliver(filter, raw, "b\udcfeb@example.org", sender="Post@xn--bcher-kva.example")
    await deliver(filter, SPAM, "b\udcffb@example.org", sender="other@list.example")
    for typed in (
        {"sender": "JÖRG@bücher.example"},
        {"sender": "jörg@xn--bcher-kva.example"},
        {"sender": "post@Bücher.example"},
        {"recipient": "b\udcfeb@example.org"},
        {"recipient": "b\\udcfeb@example.org"},
    ):
        assert [each.id for each in journal.every(query_of(typed, Users()))] == [identity], typed
    with pytest.raises(SettingsError, match="whole address"):
        query_of({"sender": "@list.example"}, Users())


@pytest.mark.parametrize(
    ("query", "index"),
    [
        (Query(verdict="spam"), "copies_spam"),
        (Query(verdict="unscored", domain="example.org"), "copies_unscored"),
        (Query(verdict="spam", user="ann"), "copies_by_user"),
        (Query(verdict="spam", words=("hello",)), "copies_with_content"),
    ],
)
def test_a_search_for_a_verdict_takes_the_narrowest_index(tmp_path, query, index):
    with Journal(tmp_path / "journal.db") as journal:
        with journal.database.transaction() as db:
            connection, statements = db.connection.cursor().connection, []
        connection.set_trace_callback(statements.append)
        journal.newest(query, 1)
        search = next(each for each in statements if "ORDER BY" in each)
        assert index in str(connection.execute(f"EXPLAIN QUERY PLAN {search}").fetchall())


async def test_erasing_blanks_the_rows_of_others_that_quote_the_address(filter, journal):
    for subject in ("o'brien@example.org.", "'O'Brien@example.org'", "d'o'brien@example.org"):
        await deliver(filter, f"Subject: {subject}\r\n\r\nHi".encode(), "cy@example.org")
    assert erase_from_journal(journal, Person("o'brien@example.org", Users())) == 0
    assert [bool(each.content) for each in rows(journal)] == [False, False, True]


async def test_of_mail_that_leaves_the_site_only_the_envelope_is_kept(filter, journal):
    sent = {"sender": "ann@example.org", "login": "ann", "direction": "outbound"}
    await deliver(filter, sample("ham"), "zed@far.example", **sent)
    [found] = rows(journal, domain="example.org")
    assert (found.direction, found.login, found.content) == ("outbound", "ann", None)
    assert (journal.teachable(found.id), totals(journal, "other")) == (None, {"outgoing": 1})


async def test_an_answered_message_is_found_only_for_those_who_got_it(filter):
    raw = b"Message-ID: <one@example.org> (a comment)\r\nSubject: Hello\r\n\r\nHello\r\n"
    for user in ("ann", "bob"):
        await deliver(filter, raw, user)
    [found] = await filter.recorder.answered("<one@example.org>", "ann")
    assert [each.user for each in found] == ["bob", "ann"]
    for message_id, user in (("one@example.org", "cy"), ("two@example.org", "ann"), ("", "ann")):
        assert await filter.recorder.answered(message_id, user) == []


async def test_workers_that_start_together_share_rows_totals_and_features(trained, journal, place):
    workers = [Service(trained, Metrics(), Journal(place)) for _ in range(3)]
    [identity] = set(await asyncio.gather(*(deliver(worker, SPAM, "ann") for worker in workers)))
    assert (len(rows(journal)), totals(journal, "verdict")) == (3, {"spam": 3})
    assert (await workers[0].lessons.teach_recent(identity, Label.SPAM, "", "http")).outcome == "learned"
    for worker in workers:
        worker.close()


def test_a_batch_that_is_sent_again_is_written_once(journal):
    for number in (1, 1, 2, 1):
        journal.write(PendingRows([row(number)]), "worker", number)
    assert [each.time for each in rows(journal)] == [1, 2]


def test_paging_skips_none_of_many_rows_of_one_moment(journal):
    journal.write(
        PendingRows([row(7, recipient=str(n), sender="a@b", author="a@b") for n in range(2_500)]), "w", 1
    )
    assert [int(each.recipient) for each in rows(journal, sender="a@b")] == list(range(2_500))


def test_a_search_finds_the_newest_in_any_part_and_no_row_that_only_shares_a_key(journal):
    twins = "plumless", "buckeroo"
    assert key_of(twins[0]) == key_of(twins[1])
    users = [twins[number % 2] if number % 3 == 0 else "other" for number in range(60)]
    journal.write(PendingRows([row(number, user=user) for number, user in enumerate(users)]), "w", 1)
    with journal.database.transaction(write=True) as db:
        db.execute(copies.update().values(number=copies.c.number * (PART_ROWS // 16)))
    wanted = [number for number, user in enumerate(users) if user == twins[0]]
    assert [each.time for each in rows(journal, user=twins[0])] == wanted
    assert [each.time for each in journal.newest(Query(user=twins[0]), 5)] == wanted[:-6:-1]


async def test_every_question_of_the_console_and_the_report_is_answered(filter, journal):
    identity = await deliver(filter, SPAM, "ann@example.org", "bob@example.net")
    await deliver(filter, sample("ham"), "ann@example.org", fate="rejected")
    report = report_of(journal, Span.typed(None, None, None), "example.net").as_json()
    assert report["messages"] == {"ham": 0, "unsure": 0, "spam": 1, "unscored": 0}
    assert report["top_senders"] == [{"sender": "sender0@deals.example", "messages": 1, "spam": 1}]
    assert journal.subjects([identity, "f" * 32]) == {identity: read_mail(SPAM).subject}
    assert journal.recent_users(10) == {"ann@example.org", "bob@example.net"}
    assert sum(sum(each.values()) for each in journal.hourly_counts().values()) == 3


def test_content_rows_and_totals_each_go_at_their_own_age(journal):
    batch, now = PendingRows(), time.time()
    for days in (731, 91, 8, 6):
        moment = now - days * DAY
        batch.rows.append(row(moment, id=str(days), content_json="{}", words=" hello"))
        batch.messages[str(days)] = moment, b"", "", bytes(130)
        batch.totals[day_of(moment), "", "verdict", str(days)] = 1
    journal.write(batch, "worker", 1)
    list(tidy(journal, Settings()))
    assert [(each.content_json, each.words) for each in rows(journal)] == [(None, None), ("{}", " hello")]
    assert journal.teachable("6")
    assert (journal.teachable("8"), totals(journal, "verdict").keys()) == (None, {"91", "8", "6"})


def test_past_the_cap_the_oldest_rows_go_and_no_more_than_needed(journal):
    now, settings = time.time(), Settings(journal=JournalSettings(max_megabytes=1))
    journal.write(
        PendingRows([row(now - n, recipient=str(n), helo="x" * 200) for n in range(6_000)]), "worker", 1
    )
    for _ in range(3):
        list(tidy(journal, settings))
    assert 700_000 < journal.database.size() <= 1_000_000
    assert rows(journal)[-1].recipient == "0"


async def test_max_messages_bounds_what_can_be_taught_and_at_zero_no_word_is_kept(filter, journal):
    filter.adopt(Prepared.load(Settings(recent=RecentSettings(3))))
    ids = [await deliver(filter, sample("ham", number), "ann") for number in range(5)]
    await filter.recorder.tidy()
    assert [each.id for each in rows(journal) if each.content] == ids[2:]
    assert [identity for identity in ids if journal.teachable(identity)] == ids[2:]
    assert (await filter.lessons.teach_recent(ids[4], Label.SPAM, "", "http")).outcome == "learned"

    filter.adopt(Prepared.load(Settings(recent=RecentSettings(0))))
    await filter.recorder.tidy()
    ids.append(await deliver(filter, SPAM, "ann"))
    assert [(each.content, each.words) for each in rows(journal)] == [(None, None)] * 6
    assert not any(map(journal.teachable, ids))
    assert (await filter.lessons.teach_recent(ids[4], None, "", "http")).outcome == "forgotten"


async def test_while_the_journal_is_away_rows_wait_and_the_rest_is_a_counted_gap(
    trained, metrics, postgres, monkeypatch
):
    monkeypatch.setattr("spamd.journal.backlog.MOST_BYTES", 1)
    monkeypatch.setattr("spamd.service.recorder._RETRY_SECONDS", 0)
    journal = Journal(postgres.new_database())
    worker, numbers = Service(trained, metrics, journal), itertools.count()
    await deliver(worker, SPAM, str(next(numbers)))
    postgres.stop()
    try:
        for _ in range(3):
            await deliver(worker, SPAM, str(next(numbers)))
        assert "secret" not in worker.recorder.failure and b"spamd_journal_up 0.0" in metrics.render()
        assert await worker.recorder.answered("one@example.org", "ann") == []
    finally:
        postgres.start()
    await worker.flush()
    assert [each.recipient for each in rows(journal)] == ["0", "1"]
    assert ([gap.rows for gap in journal.gaps()], totals(journal, "verdict")) == ([2], {"spam": 4})
    assert worker.recorder.failure is None and b"spamd_journal_lost_rows_total 2.0" in metrics.render()
    worker.close()


def test_another_programs_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as db:
        db.execute("CREATE TABLE accounts (name)")
    with Journal(tmp_path / "theirs.db") as journal, pytest.raises(JournalUnavailable, match="other tables"):
        journal.begins()


def test_by_default_each_store_has_a_journal_of_its_own(tmp_path):
    def place(store, url=""):
        return place_of(replace(Settings(), store=StoreSettings(store), journal=JournalSettings(url)))

    assert place("") == place("redis://127.0.0.1") == data_folder() / "spamd.journal.db"
    assert place(f"sqlite:///{tmp_path}/model.db") == tmp_path / "model.journal.db"
    for url in ("mysql://ann:secret@db/mail", "journal.db", f"sqlite:///{data_folder()}/spamd.db"):
        with pytest.raises(SettingsError, match=r"^\[journal\] url") as error:
            place("", url)
        assert "secret" not in str(error.value)
