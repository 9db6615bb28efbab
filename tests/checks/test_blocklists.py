"""DNS lists, reverse DNS and HELO, against a name server that can misbehave."""

from pathlib import Path

import pytest

from spamd.checks.blocklists import MAX_NEW_DOMAINS, Blocklist
from spamd.cli.doctor.servers import examine_blocklists
from spamd.dns.answer import Answer
from spamd.errors import SettingsError
from tests.support.dns import NameServer
from tests.support.evidence import filter_with, found, judge, settings_from
from tests.support.learner import message
from tests.support.senders import OUR_HOP, letter, passing

ADDRESSES = '[[blocklist]]\nzone = "bl.example"\nweight = 9\n'
DOMAINS = '[[blocklist]]\nzone = "dbl.example"\nkind = "domain"\nweight = 9\n'
HELLO = message("hello")
KEY = "k7w2m9x4q8z3v6t1r5y0p2s8dd"


@pytest.fixture
def server():
    with NameServer() as server:
        server.add("2.0.0.127.bl.example", "A", "127.0.0.2").add("test.dbl.example", "A", "127.0.1.2")
        yield server.add("evil.example.dbl.example", "A", "127.0.1.2")


def site(server, lists, senders="verify = false", seconds=15):
    dns = f'[dns]\nservers = ["{server.address}"]\ntimeout_seconds = {seconds}\n'
    return filter_with(f"{dns}[senders]\n{senders}\n{lists}")


def page(*links):
    return message("".join(f'<p><a href="{link}">more</a>' for link in links), subtype="html")


@pytest.mark.parametrize(
    ("client", "name"), [("192.0.2.7", "7.2.0.192"), ("2001:db8::1", "1." + "0." * 23 + "8.b.d.0.1.0.0.2")]
)
def test_a_serious_listing_flags_mail_before_any_training(server, client, name):
    server.add(f"{name}.bl.example", "A", "127.0.0.4")
    filter = site(server, ADDRESSES)
    verdict = judge(filter, HELLO, client).verdict
    assert (verdict.kind, verdict.reason, verdict.score) == ("spam", "checks", 9)
    assert verdict.findings[0].detail == f"bl.example lists the client {client} (127.0.0.4)"
    assert judge(filter, HELLO, "192.0.2.8").verdict.kind == "unscored"


def test_nothing_is_asked_without_a_client_outside(server):
    filter = site(server, ADDRESSES + DOMAINS, "verify = true")
    for peer in ("", "127.0.0.2", "10.1.2.3"):
        assert found(filter, page("http://evil.example/"), peer) == []
    assert server.asked == []


@pytest.mark.parametrize(
    "code", ["127.255.255.254", "127.0.0.1", "127.0.0.255", "127.0.1.255", "203.0.113.5"]
)
def test_an_error_code_is_never_a_listing(server, code):
    server.add("7.2.0.192.bl.example", "A", code)
    assert found(site(server, ADDRESSES), HELLO) == []


@pytest.mark.parametrize(
    ("always", "never", "fault"),
    [
        ("127.0.0.2", "127.0.0.2", "may have shut down"),
        ("127.255.255.254", "127.255.255.254", "error code 127.255.255.254"),
        (None, None, "does not name its own test entry"),
    ],
)
def test_a_list_that_fails_its_test_points_is_left_out_and_the_doctor_says_why(server, always, never, fault):
    for name, code in (("2.0.0.127", always), ("1.0.0.127", never), ("7.2.0.192", "127.0.0.2")):
        server.add(f"{name}.{KEY}.bl.example", "A", *filter(None, [code]))
    checked = site(server, ADDRESSES.replace("bl.", f"{KEY}.bl."))
    assert found(checked, HELLO) == []
    (result,) = examine_blocklists(checked.settings)
    assert result.grade == "warn" and fault in result.fact and "*.bl.example" in result.fact


@pytest.mark.parametrize("fault", ["silent", "servfail", "garbage"])
def test_dead_dns_finds_nothing(server, fault):
    server.faults[""] = fault
    filter = site(server, ADDRESSES + DOMAINS, "verify = true", seconds=0.3)
    judged = judge(filter, page("http://evil.example/"), sender="a@gone.example").verdict
    assert (judged.kind, judged.action, judged.findings) == ("unscored", "deliver", ())


def test_a_senders_slow_zone_does_not_keep_the_lists_from_being_heard(server):
    server.add("7.2.0.192.bl.example", "A", "127.0.0.2").faults |= {
        "slow.example": "silent",
        "arpa": "silent",
    }
    filter = site(server, ADDRESSES + DOMAINS, "verify = true", seconds=3)
    slow = message("see http://evil.example", sender="a@slow.example")
    assert found(filter, slow, sender="a@slow.example", helo="slow.example") == ["bl.example", "dbl.example"]


@pytest.mark.parametrize(
    "mail",
    [
        message("see (HTTPS://www.Evil.example), please"),
        message("see www.evil.example."),
        message("hello", sender="a@news.evil.example"),
        page("http://bank.example@evil.example:8080/"),
        page("http:\\\\%65vil.example\\bank.example"),
        page("//ｅvil。example"),
        page(f"http://{'x' * 150}@{'a.' * 130}evil.example"),
    ],
)
def test_a_domain_is_found_however_the_link_is_written(server, mail):
    assert found(site(server, DOMAINS), mail) == ["dbl.example"]


@pytest.mark.parametrize("place", [0, 300])
def test_padding_hides_neither_the_first_link_nor_the_last_and_costs_few_look_ups(server, place):
    links = [f"http://innocent{n}.example/" for n in range(300)]
    links.insert(place, "http://evil.example/")
    assert found(site(server, DOMAINS), page(*links)) == ["dbl.example"]
    assert len(server.asked) == MAX_NEW_DOMAINS + 2


def test_the_link_that_a_reader_sees_is_found_among_hundreds_of_unseen_ones(server):
    unseen = [
        f'<a href="http://innocent{n}.example/"></a><img src="http://i{n}.example/">' for n in range(150)
    ]
    html = "".join([*unseen[:75], '<a href="http://evil.example/">pay</a>', *unseen[75:]])
    assert found(site(server, DOMAINS), message(html, subtype="html")) == ["dbl.example"]


def test_padding_that_is_sent_again_wears_off(server):
    links = [f"http://innocent{n}.example/" for n in range(100)]
    filter, mail = site(server, DOMAINS), page(*links[:70], "http://evil.example", *links[70:])
    assert [found(filter, mail) for _ in range(4)][-1] == ["dbl.example"]


def test_a_good_domain_helps_only_its_proven_author(server):
    server.add("good.example.dbl.example", "A", "127.0.0.2")
    filter = site(server, DOMAINS.replace("9", "-6"), 'authserv_ids = ["mx.example.net"]')
    assert found(filter, message("see http://good.example/", sender="a@good.example")) == []
    verdict = judge(filter, letter("a@good.example", passing("good.example"), OUR_HOP)).verdict
    assert (verdict.kind, verdict.reason) == ("ham", "checks")


def test_two_lists_that_name_one_client_count_for_little_more_than_one(server):
    for name in ("7.2.0.192.bl", "7.2.0.192.other", "2.0.0.127.other"):
        server.add(f"{name}.example", "A", "127.0.0.2")
    filter = site(server, ADDRESSES + '[[blocklist]]\nzone = "other.example"\nweight = 5')
    assert [finding.weight for finding in judge(filter, HELLO).verdict.findings] == [9, 0.5]


def test_a_key_in_a_zone_is_never_shown(server):
    for name in ("2.0.0.127", "7.2.0.192"):
        server.add(f"{name}.{KEY}.zen.bl.example", "A", "127.0.0.2")
    filter = site(server, ADDRESSES.replace("bl.", f"{KEY}.zen.bl."))
    shown = repr((judge(filter, HELLO).explained(), filter.weights(), filter.settings))
    assert "*.zen.bl.example lists" in shown and KEY not in shown
    for mistake in (f'zone = "{KEY} .bl.example"', f"zone = {KEY}.bl.example"):
        with pytest.raises(SettingsError) as error:
            settings_from(f"[[blocklist]]\n{mistake}")
        assert KEY not in str(error.value)


def test_the_ready_settings_tell_their_codes_apart():
    ready = settings_from((Path(__file__).parents[2] / "deploy/blocklists.toml").read_text()).blocklist

    def naming(zone, code):
        answer = Answer((code,))
        return [each.name for each in ready if zone in each.zone and Blocklist(each).code_in(answer)]

    assert naming("zen.", "127.0.0.4") == ["Spamhaus ZEN"] and naming("zen.", "127.0.0.11") == [
        "Spamhaus PBL"
    ]
    assert naming("dbl.", "127.0.1.103") == ["Spamhaus DBL, abused"]
    assert naming("surbl", "127.0.0.72") == ["SURBL"] and naming("dnswl", "127.0.5.3") == ["dnswl.org"]
    assert not naming("uribl", "127.0.0.4") and not naming("dnswl", "127.0.5.0")
    assert not naming("dnswl", "127.0.0.255")


def test_false_host_names_are_found_and_together_flag_nothing(server):
    server.add("7.2.0.192.in-addr.arpa", "PTR", "mx.far.example.").add("mx.far.example", "A", "192.0.2.7")
    server.add("8.2.0.192.in-addr.arpa", "PTR", "mx.far.example.").add("far.example", "A", "192.0.2.1")
    filter, mail = site(server, "", 'own_domains = ["example.org"]'), message("hi", sender="a@far.example")
    assert found(filter, mail, helo="mx.far.example", sender="a@far.example") == []
    assert found(filter, mail, "192.0.2.8", sender="") == ["false_reverse_dns"]
    verdict = judge(filter, mail, "192.0.2.9", helo="Example.org", sender="a@gone.example").verdict
    assert [each.name for each in verdict.findings] == ["no_reverse_dns", "helo_is_ours", "no_sender_domain"]
    assert verdict.kind == "unscored"
