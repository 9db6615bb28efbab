"""IMAP folders as the PATHs of commands."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from spamd.config.imap import ImapAccount, ImapSettings, ImapUrl
from spamd.errors import SpamdError
from spamd.imap.client import download
from spamd.imap.client.connection import PIECE
from spamd.imap.client.download import Choice, Download
from spamd.mailboxes.folders import Unreadable
from tests.support.daemon import run_spamd
from tests.support.imap_script import TOKEN, Exchange, bye
from tests.support.imap_servers import MASTER, MASTER_PASSWORD, PASSWORD, Cyrus, PlainDovecot
from tests.support.samples import sample
from tests.support.wrappers import wrapped

MAIL = [sample("ham", number) for number in range(4)]


@pytest.fixture(scope="module", params=[PlainDovecot, Cyrus])
def server(request):
    with request.param() as running:
        yield running


@pytest.fixture
def spamd(tmp_path):
    def run(*arguments, status=0, password=PASSWORD):
        done = run_spamd(tmp_path, *arguments, SPAMD_IMAP_PASSWORD=password)
        assert done.returncode == status, done.stderr
        assert not password or password not in done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def exchange(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "_PAUSES", (0, 0))
    (tmp_path / "token").write_text(TOKEN)
    with Exchange() as server:
        server.account = ImapAccount(
            ImapUrl.parse(server.url), ImapSettings("", token_file=tmp_path / "token")
        )
        yield server


def contents(account, folder="INBOX", **choice):
    items = Download(account, folder, Choice(**choice), None, print).messages()
    return [b"".join(each.chunks()) if hasattr(each, "chunks") else each for each in items]


def account_of(url, password=PASSWORD, master="", **keys):
    return ImapAccount(ImapUrl.parse(url), ImapSettings("", **keys), master, password)


def test_a_folder_teaches_what_its_files_would_and_no_flag_changes(server, spamd, tmp_path):
    user, folder = server.new_user(), "Büro & 日本/Nr #1"
    user.add(folder, MAIL[0], wrapped(MAIL[1]).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    user.add(folder, MAIL[2], flags=["\\Deleted"])
    user.add(folder, MAIL[3], flags=["$Junk"])
    before = user.flags(folder)
    done = spamd("learn", "--ham", f"{user.url}/{folder}")
    assert done.stdout == "2 learned, 2 skipped\n"
    assert "left out 1 deleted, 1 marked as spam" in done.stderr
    assert user.flags(folder) == before
    (tmp_path / "a.eml").write_bytes(MAIL[1])
    assert spamd("learn", "--ham", "a.eml").stdout == "1 unchanged\n"
    assert spamd("forget", f"{user.url}/{folder}").stdout == "2 forgotten, 2 unchanged\n"


def test_classify_and_evaluate_read_folders_too(server, spamd):
    user = server.new_user()
    user.add("INBOX", *MAIL)
    user.add("Junk", sample("spam", 1), sample("spam", 2))
    lines = spamd("classify", "--json", "--imap-newest", 2, f"{user.url}/INBOX").stdout.splitlines()
    assert [json.loads(line)["path"] for line in lines] == [f"{user.url}/INBOX/;UID={uid}" for uid in (3, 4)]
    spamd("evaluate", "--ham", f"{user.url}/INBOX", "--spam", f"{user.url}/{server.junk}", "--scores", "out")


def test_limits_go_by_when_mail_was_received(server):
    user, now = server.new_user(), datetime.now(UTC)
    for message, hours in zip(MAIL, (1, 50, 3, 2_000), strict=True):
        user.add("INBOX", message, received=now - timedelta(hours=hours))
    account = account_of(user.url)
    assert contents(account, newest=2) == [MAIL[2], MAIL[0]]
    assert contents(account, since=now.timestamp() - 2 * 3_600) == [MAIL[0]]


@pytest.mark.parametrize("size", [PIECE - 1, PIECE, 2 * PIECE + 1])
def test_a_large_message_comes_whole(server, size):
    user, message = server.new_user(), (MAIL[0] + b"0123456789abcd\r\n" * 140_000)[: size - 4] + b"..\r\n"
    user.add("INBOX", message)
    assert contents(account_of(user.url)) == [message]


def test_certificates_are_verified_with_tls_and_with_starttls(server, tmp_path):
    user = server.new_user()
    user.add("INBOX", MAIL[0])
    for url in (user.url, server.url(user.name, tls=True)):
        assert contents(account_of(url, MASTER_PASSWORD, MASTER, ca_file=server.ca_file)) == MAIL[:1]
        with pytest.raises(SpamdError, match=r"not trusted: Hostname mismatch"):
            contents(account_of(url.replace("127.0.0.1", "localhost"), ca_file=server.ca_file))
    with pytest.raises(SpamdError, match="certificate is not trusted"):
        contents(account_of(server.url(user.name, tls=True)))


def test_beyond_loopback_no_secret_is_sent_without_starttls(exchange, monkeypatch):
    monkeypatch.setattr(ImapUrl, "is_loopback", False)
    with pytest.raises(SpamdError, match="offers no STARTTLS"):
        contents(exchange.account)
    assert {line.split()[1] for line in exchange.commands} == {"CAPABILITY"}


def test_a_mistake_gets_one_line_that_names_it(spamd):
    with PlainDovecot() as server:
        url = server.url("ann")
        for path, password, status, complaint in [
            (f"{url}/INBOX", "wrong-one", 1, "the login was refused"),
            (f"{url}/INBOX", PASSWORD + " ", 1, "starts or ends with a space"),
            (f"{url}/INBOX", "", 2, "set SPAMD_IMAP_PASSWORD"),
            (f"{url}/Junk", PASSWORD, 2, "no such folder; the account has .*Unerwünschtes"),
            ("imap://ann:wrong-one@127.0.0.1/INBOX", "wrong-one", 2, "takes no password"),
        ]:
            done = spamd("learn", "--spam", path, password=password, status=status)
            assert re.fullmatch(f"spamd: .*{complaint}.*\n", done.stderr)


def test_an_import_resumes_without_downloading_what_still_stands(exchange, spamd, tmp_path):
    exchange.add("INBOX", *(sample("ham", number) for number in range(60)))

    def learn(*options, status=0):
        exchange.commands.clear()
        done = spamd("learn", *options, "--imap-token-file", "token", f"{exchange.url}/INBOX", status=status)
        fetches = [line for line in exchange.commands if "PEEK[]" in line]
        return done.stdout.strip(), sum(line.count(",") + 1 for line in fetches)

    assert learn("--ham", "--imap-newest", 20) == ("20 learned", 20)
    summary, downloads = learn("--ham")
    assert (set(summary.split(", ")), downloads) == ({"40 learned", "20 unchanged"}, 40)
    assert learn("--ham") == ("60 unchanged", 0)
    assert learn("--ham", "--user", "ann") == ("60 learned", 60)
    assert learn("--spam") == ("60 relabelled", 60)
    spamd("undo", "--since", "1h")
    assert learn("--spam") == ("60 learned", 60)


def test_a_server_that_refuses_a_search_by_date_still_gives_its_recent_mail(exchange, spamd):
    exchange.add("INBOX", sample("ham", 1))
    source = "--imap-token-file", "token", "--imap-since", "1d", f"{exchange.url}/INBOX"
    assert "1 learned" in spamd("learn", "--ham", *source).stdout


def test_verdicts_are_printed_though_a_later_source_fails(exchange, spamd, tmp_path):
    (tmp_path / "one.eml").write_bytes(sample("ham"))
    spamd("learn", "--ham", "one.eml")
    done = spamd("classify", "--imap-token-file", "token", "one.eml", f"{exchange.url}/Typo", status=2)
    assert "one.eml" in done.stdout and "no such folder" in done.stderr


def test_a_download_goes_on_after_a_drop_and_after_throttling(exchange):
    large = MAIL[0] + b"padding\r\n" * 250_000
    exchange.add("INBOX", MAIL[1], large, MAIL[2])
    exchange.interrupt("PEEK[]<0", "BAD Request is throttled. Suggested Backoff Time: 10 milliseconds")
    exchange.interrupt(f"PEEK[]<{PIECE}", bye("Connection closed"))
    assert contents(exchange.account) == [MAIL[1], large, MAIL[2]]


def test_a_download_stops_if_the_folder_is_renumbered_meanwhile(exchange):
    def renumber(session):
        exchange.box("INBOX").validity += 1
        bye("Closing")(session)

    exchange.add("INBOX", *MAIL)
    exchange.interrupt("PEEK[]", renumber)
    with pytest.raises(SpamdError, match="renumbered"):
        contents(exchange.account)


def test_one_message_that_has_gone_or_cannot_be_given_costs_no_other(exchange):
    exchange.add("INBOX", MAIL[0], b"Subject: Retrieval using the IMAP4 protocol failed\r\n\r\n", *MAIL[1:])
    exchange.interrupt("PEEK[]", lambda _: exchange.remove("INBOX", MAIL[3]) and None)
    first, unreadable, *rest, gone = contents(exchange.account)
    assert ([first, *rest], type(unreadable), gone.reason) == (MAIL[:3], Unreadable, "deleted")


def test_flagged_mail_that_lies_unread_in_the_inbox_is_no_ham(server, spamd):
    user, flagged = server.new_user(), [b"X-Spam: Yes\r\n" + each for each in MAIL]
    user.add("INBOX", MAIL[0], flagged[1])
    user.add("INBOX", flagged[2], flags=["\\Seen"])
    user.add("Mistakes", flagged[3])
    done = spamd("learn", "--ham", f"{user.url}/inbox", f"{user.url}/Mistakes")
    assert done.stdout == "3 learned, 1 skipped\n" and "1 flagged as spam and unread" in done.stderr


@pytest.mark.parametrize("damage", ["closed to the server", "cut short"])
def test_a_message_on_which_dovecot_hangs_up_is_named_and_costs_no_other(spamd, damage):
    with PlainDovecot(one_file_each=True) as dovecot:
        user = dovecot.new_user()
        user.add("INBOX", *MAIL)
        dovecot.damage(user, "INBOX", 2, damage)
        done = spamd("learn", "--ham", f"{user.url}/INBOX", status=1)
    assert done.stdout == "3 learned, 1 unreadable\n"
    assert "INBOX/;UID=2: the server cannot give this message" in done.stderr
