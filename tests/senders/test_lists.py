"""Allow and block lists, exempt recipients and the test string."""

import json
import re
from dataclasses import replace
from functools import partial

import pytest

from spamd.checks.gtube import GTUBE
from spamd.config.schema import Settings
from spamd.errors import SettingsError, StoreUnavailable
from spamd.filter import Filter
from spamd.replica.fingerprints import Fingerprints
from spamd.senders.entries import read_entry
from spamd.store.interface import LISTS, Record
from spamd.store.sqlite import ScratchStore
from tests.support.daemon import Daemon
from tests.support.learner import Learner
from tests.support.ports import wait_until
from tests.support.senders import SERVER, configure, failing, letter, passing, results, ruling
from tests.support.stores import store_maker

ALLOWED, BLOCKED, NEITHER = ("ham", "allowed"), ("spam", "blocked"), ("unscored", "model")


@pytest.fixture(params=[None, ["ann"]], ids=["in memory", "in the store"])
def site(request, monkeypatch):
    monkeypatch.setattr("spamd.filter._FEW_RECORDS", -1)
    return configure(Filter(ScratchStore(), Settings(), only_for=request.param))


def from_(site, address, user="ann"):
    return ruling(site, letter(address, passing(address.rpartition("@")[2])), user)


def test_an_allow_needs_authentication_unless_it_says_otherwise(site):
    site.lists.add("good.example", "allow")
    assert from_(site, "bob@good.example") == from_(site, "bob@news.good.example") == ALLOWED
    assert from_(site, "bob@notgood.example") == from_(site, "bob@good.example.evil.example") == NEITHER
    assert ruling(site, letter("bob@good.example", failing("good.example"))) == NEITHER
    assert ruling(site, letter("bob@good.example")) == NEITHER
    site.lists.add("good.example", "allow", unauthenticated=True)
    assert ruling(site, letter("bob@good.example")) == ALLOWED


def test_the_more_specific_entry_wins_and_then_the_users_own(site):
    site.lists.add("big.example", "block")
    site.lists.add("shop.big.example", "allow")
    site.lists.add("ads@shop.big.example", "block")
    site.lists.add("big.example", "allow", "Ann")
    senders = ["a@big.example", "a@shop.big.example", "ads+x@shop.big.example"]
    assert [from_(site, each, "bob") for each in senders] == [BLOCKED, ALLOWED, BLOCKED]
    assert [from_(site, each, "ann") for each in senders] == [ALLOWED, ALLOWED, BLOCKED]
    assert ruling(site, letter("a@shop.big.example")) == BLOCKED


def test_a_second_author_never_earns_an_allow_or_escapes_a_block(site):
    site.lists.add("good.example", "allow", unauthenticated=True)
    two = letter("bob@good.example", passing("good.example"), below=["From: eve@evil.example"])
    assert ruling(site, two) == NEITHER
    site.lists.add("evil.example", "block")
    assert ruling(site, two) == BLOCKED


def test_an_exempt_recipient_gets_everything_but_the_test_string(site):
    configure(site, exempt_recipients=("postmaster@", "Abuse@example.net")).lists.add("evil.example", "block")
    for recipient in ("Postmaster", "postmaster@far.example", "abuse+x@EXAMPLE.net"):
        assert from_(site, "eve@evil.example", recipient) == ("ham", "exempt")
    assert from_(site, "eve@evil.example", "abuse@far.example") == BLOCKED
    assert ruling(site, letter("a@b.example") + GTUBE.encode(), "postmaster") == ("spam", "test")


def test_a_users_mark_outranks_the_lists():
    learner, raw = Learner(), letter("eve@evil.example")
    learner.filter.lists.add("evil.example", "block")
    learner.teach(raw, "ham", "ann")
    assert [ruling(learner.filter, raw, user) for user in ("ann", "bob")] == [("ham", "marked"), BLOCKED]


@pytest.mark.parametrize(
    ("typed", "entry"),
    [
        *((each, "good.example") for each in (" Good.Example.\r", "@good.example", "*@good.example")),
        *(
            (each, "good.example")
            for each in ("*.good.example", "\ufeffgood\u200b.example", "“good.example”")
        ),
        *(
            (each, "bob@good.example")
            for each in ('"Lee, Bob" <Bob@good.example>', "mailto:bob@good.example")
        ),
        ("o'neil@bücher.example", "o'neil@xn--bcher-kva.example"),
        (".co.uk", "co.uk"),
        *((each, "192.0.2.7") for each in ("[192.0.2.7]", "192.0.2.7/32", "::ffff:192.0.2.7")),
        ("192.0.2.0/255.255.255.0", "192.0.2.0/24"),
        ("[2001:DB8:0::]/32", "2001:db8::/32"),
    ],
)
def test_entries_are_read_as_people_paste_them(typed, entry):
    assert read_entry(typed) == entry


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        *(
            (each, "neither")
            for each in ("", "@", "bob@", "a@b@c.example", "a..example", "http://a.example/")
        ),
        *((each, "no one's own domain") for each in ("com", "co.uk", "@co.uk", "bob")),
        *((each, "not one address") for each in ("a.example,b.example", "a.example\nb.example")),
        *((each, "neither an IP address") for each in ("192.0.2", "192.0.2.256", "192.0.2.0/33")),
        ("192.0.2.7/24", "write 192.0.2.0/24"),
        *((each, "too wide") for each in ("0.0.0.0/0", "::/0")),
        *((each, "wildcard") for each in ("news*@a.example", "user?@a.example", "%@a.example")),
        *((each, "--from") for each in ("blocked.txt", "/etc/pests.map", "#ann@old.example")),
        ("m\udcfcller.example", "not in UTF-8"),
        ("a" * 400 + "@b.example", "too long"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_entry_gets_one_line_that_names_the_cause(typed, cause):
    with pytest.raises(SettingsError, match=cause) as raised:
        read_entry(typed)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_other_nodes_follow_each_change_and_a_restore(kind, tmp_path):
    with store_maker(kind, tmp_path) as make:
        store, spare = make(), make()
        here, there = Filter(store, Settings(), only_for=()), Filter(store, Settings())
        there.catch_up()
        here.lists.add_all([f"d{number}.example" for number in range(3_000)], "block")
        there.catch_up()
        assert from_(there, "a@d2999.example") == BLOCKED
        here.back_up(tmp_path / "backup")
        assert here.lists.remove("d7.example")[0].action == "block" and not here.lists.remove("d7.example")
        here.lists.add("late.example", "block")
        there.catch_up()
        assert [from_(there, f"a@{name}.example") for name in ("d7", "late")] == [NEITHER, BLOCKED]
        here.restore(tmp_path / "backup", overwrite=True)
        there.catch_up()
        assert [from_(there, f"a@{name}.example") for name in ("d7", "late")] == [BLOCKED, BLOCKED]
        elsewhere = Filter(spare, Settings(), only_for=())
        elsewhere.restore(tmp_path / "backup", overwrite=False)
        assert len(list(elsewhere.lists.entries())) == 3_000


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_page_is_found_by_the_store(kind, tmp_path):
    with store_maker(kind, tmp_path) as make:
        lists = Filter(make(), Settings(), only_for=()).lists
        lists.add_all([f"d{number:04}.example" for number in range(2_100)], "block")
        lists.add_all(["a.example", "lee.example"], "block", "ann lee")
        lists.add("b.example", "excuse", "lee")

        def page(user=None, text="", offset=0, limit=2):
            entries, total = lists.page(user, text, offset, limit)
            return [each.entry.removesuffix(".example") for each in entries], total

        assert lists.store.entry_counts() == {"": 2_100, "ann lee": 2, "lee": 1}
        assert page("ann lee", "x@a.example") == (["a"], 1) and page("lee", "x@a.example") == ([], 0)
        assert page() == (["b", "lee"], 2_103) and page(limit=0) == ([], 2_103)
        assert page("Lee") == (["b"], 1) and page(text="lee") == (["lee"], 1)
        assert page("", offset=1_996) == (["d0103", "d0102"], 2_100)
        assert page("", "d000", offset=9) == (["d0000"], 10)


def test_a_change_is_not_confirmed_until_the_replicas_have_it(tmp_path):
    with store_maker("redis", tmp_path) as make:
        store = make()
        store._settings = replace(store._settings, wait_for_replicas=1, timeout_seconds=0.05)
        lists = Filter(store, Settings(), only_for=()).lists
        for change in (partial(lists.add, action="block"), lists.remove, lists.remove):
            with pytest.raises(StoreUnavailable, match="0 of 1 replicas"):
                change("pest.example")


def test_what_version_1_1_took_literally_can_be_unlisted(site):
    entries = ("#ann@old.example", "user?@letters.example", "blocked.txt")
    site.store.put(LISTS, [Record(f"{each} ", 1, b"1") for each in entries])
    assert all(map(site.lists.remove, entries))


def test_fingerprints_agree_with_a_dict_across_compactions():
    held, expected = Fingerprints(), {}
    for step in range(9_000):
        key, number = f"key{step * 7 % 5_003}", step % 4
        held.set(key, number)
        expected[key] = number
    assert held.get_all([*expected, "absent"]) == [*expected.values(), 0]


def test_a_postmaster_manages_the_lists_from_the_shell_while_the_daemon_runs(tmp_path):
    raw = letter("bob@good.example", results("dmarc=pass", "mail.example.net"))
    (tmp_path / "bob.eml").write_bytes(raw)
    daemon = Daemon(tmp_path)
    daemon.configure(senders={"verify": False})
    assert re.search("never match.*--unauthenticated", daemon.run("allow", "good.example").stderr)
    daemon.configure(senders={"authserv_ids": [SERVER]})
    with daemon:
        assert daemon.run("block", "Bob@good.example", "--user", "ann").returncode == 0
        wait_until(lambda: daemon.post("/v1/classify?user=ann", raw)["reason"] == "blocked")
        assert daemon.metric("spamd_reasons_total", reason="blocked") == 1
        answer = json.loads(daemon.run("classify", "--json", "--user", "ann", "bob.eml").stdout)
        assert (answer["reason"], answer["path"]) == ("blocked", "bob.eml") and answer["score"] > answer[
            "model_score"
        ]
        listed = [json.loads(line) for line in daemon.run("lists", "--json").stdout.splitlines()]
        assert [(each["entry"], each["action"], each["user"]) for each in listed] == [
            ("good.example", "allow", None),
            ("bob@good.example", "block", "ann"),
        ]
        assert daemon.run("unlist", "bob@good.example").returncode == 1
        assert daemon.run("unlist", "bob@good.example", "--user", "ann").returncode == 0
        wait_until(lambda: daemon.post("/v1/classify?user=ann", raw)["reason"] == "model")
        refused = daemon.run("block", "fine.example", "co.uk")
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    report = daemon.run("doctor").stdout
    assert re.search(rf"warn +the server id {SERVER} was never seen.*mail.example.net on top", report)
