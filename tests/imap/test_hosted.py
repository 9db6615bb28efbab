"""The quirks and limits of Exchange Online and Gmail, and servers that fail. Neither real service is run."""

import sys
import time

import pytest

from spamd.errors import SettingsError
from spamd.imap.client import transport
from spamd.imap.client.faults import ImapFault
from tests.support.imap_script import TOKEN, Exchange, Gmail, bye, silence
from tests.support.polled import Polled, lessons
from tests.support.samples import sample

A, B, C = (sample("spam", number) for number in range(3))


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    return tmp_path / "token"


@pytest.fixture(params=[Exchange, Gmail])
def server(request):
    with request.param() as running:
        yield running


@pytest.fixture
def account(server, token_file):
    polled = Polled(server.url, token_file=token_file)
    yield polled
    polled.poller.disconnect()


def failure(polled):
    with pytest.raises(ImapFault) as raised:
        polled.poll()
    return raised.value


def test_moves_teach_and_the_providers_own_filing_does_not(server, account):
    server.add("INBOX", A, B)
    assert account.poll() == []
    server.add(server.junk, C)
    server.move("INBOX", server.junk, A)
    server.move("INBOX", server.trash, B)
    assert account.poll() == lessons(spam=[A])
    server.move(server.junk, server.trash, A)
    server.move(server.junk, "INBOX", C)
    assert account.poll() == lessons(ham=[C])
    assert len(server.sessions) == 1
    assert not [line for line in server.commands if "BODY[" in line or " SELECT " in line]


def test_archiving_at_gmail_is_not_the_loss_that_explains_new_spam(token_file):
    with Gmail() as server:
        account = Polled(server.url, token_file=token_file)
        account.poll()
        server.add("INBOX", A)
        server.move("INBOX", server.all_mail, A)
        server.add(server.junk, B)
        assert account.poll() == []
        server.move(server.all_mail, server.junk, A)
        assert account.poll() == lessons(spam=[A])


def test_a_renumbered_account_teaches_only_the_move_that_was_really_made(server, account):
    server.add("INBOX", A, B)
    server.add(server.junk, C)
    account.poll()
    server.move("INBOX", server.junk, A)
    for box in server.boxes.values():
        box.validity, box.messages = 15, dict(enumerate(reversed(box.messages.values()), 1))
        box.next_uid = len(box.messages) + 1
    assert account.poll() == lessons(spam=[A])
    assert account.poll() == []


def test_gaps_mean_nothing_where_all_folders_share_one_series_of_uids(server, account):
    for box in server.boxes.values():
        box.next_uid = 5_000
    account.poll()
    server.add(server.junk, A)
    server.box("INBOX").next_uid += 1
    server.add("INBOX", B)
    assert account.poll() == []


def test_a_move_in_the_middle_of_a_look_is_not_lost(server, account):
    account.poll()
    server.add("INBOX", A)
    server.interrupt('EXAMINE "INBOX"', lambda _: server.move("INBOX", server.junk, A))
    assert account.poll() + account.poll() == lessons(spam=[A])


def test_an_expired_session_is_opened_again_with_the_token_of_the_moment(server, account, token_file):
    server.add("INBOX", A)
    account.poll()
    server.token = "renewed"
    token_file.write_text("renewed")
    server.interrupt("STATUS", bye("Session invalidated - AccessTokenExpired"))
    server.move("INBOX", server.junk, A)
    assert account.poll() == lessons(spam=[A])


def test_a_quiet_poll_notices_both_throttling_and_the_next_move(server, account):
    server.add("INBOX", A)
    assert [account.poll() for _ in range(7)] == [[]] * 7
    server.move("INBOX", server.junk, A)
    assert account.poll() == lessons(spam=[A])
    server.interrupt("STATUS", "BAD Request is throttled. Suggested Backoff Time: 2000 milliseconds")
    assert failure(account).wait == 2


def test_a_refused_token_is_a_login_failure(server, account):
    server.token = "another"
    assert failure(account).cause == "login"


@pytest.mark.parametrize(
    ("command", "answer", "cause", "wait"),
    [
        (
            "STATUS",
            "BAD Request is throttled. Suggested Backoff Time: 201317 milliseconds",
            "throttled",
            201.317,
        ),
        ("FETCH", "NO [THROTTLED] System busy", "throttled", 0),
        ("FETCH", bye("[OVERQUOTA] Account exceeded command or bandwidth limits"), "throttled", 0),
        ("AUTHENTICATE", "NO [ALERT] Too many simultaneous connections. (Failure)", "throttled", 0),
        ("AUTHENTICATE", "NO [UNAVAILABLE] Temporary System Error", "unreachable", 0),
        ("AUTHENTICATE", f"NO {TOKEN[:-2]} is not known", "login", 0),
        ("LIST", "BAD User is authenticated but not connected.", "login", 0),
        ("LIST", f"NO not for {TOKEN}", "refused", 0),
        ("FETCH", "NO Server Unavailable. 15", "unreachable", 0),
        ("FETCH", bye("Connection closed"), "unreachable", 0),
    ],
)
def test_a_failure_is_named_without_the_secret_and_loses_no_move(
    server, account, command, answer, cause, wait
):
    server.add("INBOX", A)
    account.poll()
    account.restart()
    server.move("INBOX", server.junk, A)
    server.interrupt(command, answer)
    fault = failure(account)
    assert (fault.cause, fault.wait) == (cause, wait)
    assert "secret" not in str(fault)
    assert account.poll() == lessons(spam=[A])


def drip(session):
    while True:
        session.wfile.write(b"*")
        time.sleep(0.05)


def flood(session):
    while True:
        session.say("* OK still here\r\n" * 1_000 + "* OK")


@pytest.mark.parametrize(
    "action", [silence, drip, flood, lambda session: session.say("* LIST {99999999999}")]
)
def test_no_answer_is_waited_for_or_read_without_end(token_file, action, monkeypatch):
    monkeypatch.setattr(transport, "MAX_ANSWER", 1 << 20)
    with Exchange() as server:
        server.interrupt("LIST", action)
        assert failure(Polled(server.url, token_file=token_file, timeout_seconds=0.5)).cause == "unreachable"


def test_what_is_no_mail_is_skipped_and_holds_up_nothing(server, account):
    stand_in = (
        b"From: Microsoft Exchange Server\r\nSubject: Retrieval using the IMAP4 protocol failed\r\n\r\n."
    )
    odd = [stand_in, b"%PDF-1.7\r\n\0\1"]
    server.add("INBOX", *odd, A)
    account.poll()
    for each in [*odd, A]:
        server.move("INBOX", server.junk, each)
    assert account.poll() == lessons(spam=[A])
    assert len(account.skipped) == 2


def test_a_token_command_is_told_the_user_and_its_output_is_never_shown(server):
    program = f"import os; print('{TOKEN}'); exit(os.environ['SPAMD_IMAP_USER'] != 'bob')"
    command = f'{sys.executable} -c "{program}"'
    Polled(server.url, token_command=command, users=("bob",)).poll()
    assert server.logins == [f"user=bob\1auth=Bearer {TOKEN}\1\1"]
    with pytest.raises(SettingsError, match=r"^the token command failed with status 1$"):
        Polled(server.url, token_command=command).poll()
    with pytest.raises(SettingsError, match="did not end within"):
        Polled(server.url, token_command="sleep 60", timeout_seconds=0.1).poll()
