"""The commands of the docs on a host as Debian installs it, which already signs its mail."""

import re

import pytest

from tests.support.daemon import Daemon
from tests.support.ports import free_port, wait_until
from tests.support.samples import sample, train
from tests.support.smtpclient import forwarded
from tests.support.stock import (
    AS_ALICE,
    PARTNERS_SERVER,
    SENDERS,
    StockHost,
    is_signed_and_untouched,
    printed_commands,
    spam_from,
)

pytestmark = pytest.mark.slow

SPAM = sample("spam")
REPORTS = {"spam_address": "spam@reports.example.org", "ham_address": "ham@reports.example.org"}
FAKED_LOGIN = (
    b"Received: from client.example.com (unknown [198.51.100.66])\r\n\t(Authenticated sender: nobody)\r\n"
    b"\tby mx.example.org (Postfix) with ESMTPSA;\r\n\tFri, 1 Jan 2021 10:00:00 +0000\r\n"
)
DROPPED = "undeliverable postmaster notification discarded"


@pytest.fixture(scope="module")
def running():
    with StockHost() as host:
        yield host


@pytest.fixture
def host(running):
    running.reset_postfix()
    running.outside.delivered.clear()
    return running


@pytest.fixture(scope="module")
def daemon(running, tmp_path_factory):
    sections = {
        "smtp": {"relay": free_port()},
        "lmtp": {"relay": f"unix:{running.lmtp_socket}"},
        "milter": {},
        "reports": REPORTS,
        "policy": {"subject_prefix": "[SPAM]"},
        "senders": SENDERS,
    }
    with train(Daemon(tmp_path_factory.mktemp("stock"), **sections)) as daemon:
        yield daemon


def test_the_readme_takes_a_new_user_to_filtered_mail(host, tmp_path):
    host.fill_maildir()
    with Daemon(tmp_path) as daemon:
        host.run(printed_commands("README.md", "Filtering Postfix"), daemon)
        doctor = host.run(".venv/bin/spamd doctor", daemon).stdout
        assert re.fullmatch(r"(ok .*\n)+", doctor) and "a test message" in doctor, doctor
        assert host.deliver(SPAM).header("X-Spam-Flag") == ["YES"]
        letter = spam_from("alice@example.org")
        assert is_signed_and_untouched(host.deliver(letter, port=587, **AS_ALICE), letter)


@pytest.mark.parametrize("heading", ["Milter", "After the queue", "Before the queue"])
def test_each_way_filters_incoming_mail_and_leaves_outgoing_mail_signed(host, daemon, heading):
    before, commands = host.settings(), printed_commands("docs/connect/postfix.md", heading)
    host.run(commands, daemon)
    assert "warning" not in host.settings()
    assert "Nothing to change" in host.run(commands.replace("| sudo sh", ""), daemon).stdout

    assert host.deliver(FAKED_LOGIN + SPAM).header("X-Spam-Flag") == ["YES"]
    assert host.deliver(spam_from("boss@example.org")).header("DKIM-Signature") == []

    letter = spam_from("alice@example.org", len(heading))
    assert is_signed_and_untouched(host.deliver(letter, port=587, **AS_ALICE), letter)
    assert b"X-Spam" not in host.deliver(letter, port=25, **AS_ALICE).data
    host.outside.delivered.clear()
    (host.folder / "letter").write_bytes(letter)
    host.run("sendmail -f alice@example.org bob@example.com <letter")
    assert is_signed_and_untouched(host.outside.wait_for(1)[0], letter)

    quoted = re.search(rb"Message-ID: (.*\n)", letter)[1]
    reply = b"In-Reply-To: " + quoted + spam_from("bob@example.com", 50)
    wait_until(
        lambda: host.deliver(reply, peer=PARTNERS_SERVER).header("X-Spamd-Reason") == ["reply"],
        "the reply",
        20,
    )

    host.outside.delivered.clear()
    dropped = host.log().count(DROPPED)
    doctor = host.run(printed_commands("docs/connect/postfix.md", "Proving the path"), daemon)
    assert re.search("ok +a test message", doctor.stdout), doctor.stdout
    wait_until(lambda: host.log().count(DROPPED) > dropped, "Postfix to discard the test message")
    assert host.outside.delivered == []

    host.run("spamd postfix off | sudo sh; postconf -PX smtp/inet/smtpd_milters", daemon)
    assert host.settings() == before


@pytest.mark.parametrize("heading", ["Milter", "After the queue", "Before the queue"])
def test_each_way_stops_a_stolen_account_and_loses_none_of_its_mail(host, daemon, heading):
    host.run(printed_commands("docs/connect/postfix.md", heading), daemon)
    host.run("spamd accounts reset alice@example.org", daemon)
    alerts = daemon.metric("spamd_outgoing_limits_total")
    to_many = AS_ALICE | {"recipients": [f"victim{number}@example.com" for number in range(100)]}
    assert host.send(spam_from("alice@example.org"), port=587, **to_many).startswith("250")
    wait_until(lambda: daemon.metric("spamd_outgoing_limits_total") == alerts + 1, "the alert")
    wait_until(lambda: sum(len(each.rcpts) for each in host.outside.delivered) == 100, "the first message")

    host.outside.delivered.clear()
    more, deferrals = spam_from("alice@example.org", 1), host.log().count("451 4.7.1")
    reply = host.send(more, port=587, **AS_ALICE | {"sender": "another@example.org"})
    assert reply.startswith("250" if heading == "After the queue" else "451"), reply
    wait_until(lambda: host.log().count("451 4.7.1") > deferrals or reply.startswith("451"), "the deferral")
    assert host.deliver(sample("ham"), port=587, **AS_ALICE).data.endswith(sample("ham")[-40:])
    assert len(host.outside.delivered) == 1
    assert re.match(
        r"limited +100 +- +alice@example.org", host.run("spamd accounts", daemon).stdout.split("\n")[1]
    )

    host.run("spamd accounts lift alice@example.org; postqueue -f", daemon)
    if reply.startswith("451"):
        assert host.send(more, port=587, **AS_ALICE).startswith("250")
    assert host.outside.wait_for(2)[1].data.endswith(more[-40:])


def test_lmtp_delivers_to_system_users_once_dovecot_knows_their_addresses(host, daemon):
    refusal = host.run("spamd postfix lmtp", daemon, check=False)
    assert (refusal.returncode, refusal.stdout) == (1, "")
    assert "auth_username_format = %Ln" in refusal.stderr
    host.run(printed_commands("docs/connect/postfix.md", "LMTP in front of Dovecot"), daemon)

    def stored(act):
        act()
        [path] = wait_until(lambda: list(host.folder.glob("mail/nobody/new/*")), "the delivery")
        message = path.read_bytes()
        path.unlink()
        return message

    local = {"recipients": ["nobody@mx.example.org"]}
    (host.folder / "letter").write_bytes(SPAM)
    (host.folder / "fetched").write_bytes(FAKED_LOGIN + SPAM)
    assert b"X-Spam-Flag: YES" in stored(lambda: host.send(FAKED_LOGIN + SPAM, **local))
    assert b"X-Spam-Flag: YES" in stored(lambda: host.run("sendmail nobody <fetched"))
    assert b"X-Spam-Flag: YES" in stored(lambda: host.send(SPAM, port=587, user="nobody", **local))
    assert b"X-Spam-Flag: YES" in stored(lambda: host.run("sendmail nobody <letter"))

    assert "--test-recipient" in host.run("spamd doctor", daemon).stdout
    asked = "spamd doctor --test-recipient nobody@mx.example.org"
    assert b"X-Spamd-Reason: test" in stored(lambda: host.run(asked, daemon))
    assert host.outside.delivered == []

    # Over LMTP, the limit on a stolen account covers its mail to the site's own mailboxes.
    host.run("spamd accounts reset nobody", daemon)
    deferrals, many = host.log().count("451 4.7.1"), [f"nobody+{each}@mx.example.org" for each in range(100)]
    host.send(SPAM, port=587, user="nobody", recipients=many)
    wait_until(lambda: "limited" in host.run("spamd accounts", daemon).stdout, "the limit")
    host.send(SPAM, port=587, user="nobody", **local)
    wait_until(lambda: host.log().count("451 4.7.1") > deferrals, "the deferral")
    host.run("spamd accounts lift nobody; postqueue -f", daemon)
    wait_until(lambda: "queue is empty" in host.run("postqueue -p").stdout, "the deferred mail to go out")


def test_a_milter_for_sendmail_knows_mail_written_here_from_mail_passed_on(host, daemon):
    host.run(f"postconf non_smtpd_milters=inet:127.0.0.1:{daemon.ports['milter']}; postfix reload")
    for count, (message, flags) in enumerate([(SPAM, []), (FAKED_LOGIN + SPAM, ["YES"])]):
        (host.folder / "letter").write_bytes(message)
        host.run("sendmail bob@example.com <letter")
        assert host.outside.wait_for(count + 1)[count].header("X-Spam-Flag") == flags


def test_users_can_send_and_report_whatever_macros_the_site_lists(host, daemon):
    host.run("postconf milter_mail_macros=i; spamd postfix milter | sh", daemon)
    assert b"X-Spam" not in host.deliver(SPAM, port=587, **AS_ALICE).data
    report = {"message": forwarded(sample("spam", 70)), "recipients": [REPORTS["spam_address"]]}
    assert host.send(**report).startswith("554")
    assert host.send(**report, port=587, user="nobody").startswith("250")
    wait_until(lambda: "1 learned as spam" in host.log(), "the report")


def test_while_spamd_is_away_users_can_send_and_outsiders_wait(host, tmp_path):
    host.run("postconf milter_default_action=accept; spamd postfix milter | sh", Daemon(tmp_path, milter={}))
    letter = spam_from("alice@example.org")
    assert is_signed_and_untouched(host.deliver(letter, port=587, **AS_ALICE), letter)
    assert host.send(SPAM).startswith("451")


@pytest.mark.parametrize(
    "setting", ["always_bcc=audit@example.org", "virtual_alias_maps=inline:{@mx.example.org=a@example.org}"]
)
def test_the_doctor_sends_nothing_that_someone_would_receive(host, daemon, setting):
    host.run(f"postconf '{setting}'; spamd postfix milter | sh", daemon)
    connections = host.log().count("connect from")
    assert "someone might receive it" in host.run("spamd doctor", daemon).stdout
    assert host.log().count("connect from") == connections
