"""Lists that come from a file: plain ones, and those of other filters."""

import pytest

from spamd.senders.list_files import read_list_file
from tests.support.daemon import run_spamd

SPAMASSASSIN = """\
required_score 5.0
blacklist_from *@pest.example  x@bulk.example
Blocklist_From *@*.top # since May
whitelist_from_rcvd *@bank.example relay.example
welcomelist_auth ann@good.example gone@good.example
unwhitelist_auth gone@good.example
blacklist_to old@example.net
blacklist_from user?@letters.example fine.example
"""
POSTFIX = """\
pest.example    REJECT Go away, and
    mail.example too
good.example
    OK
192.0.2         554 5.7.1 No
bulk.example    DISCARD
slow.example    450 Later
any.example     DUNNO
odd.example     550
/^spam.*@/      REJECT
partner.example permissive
"""


def read(text, action="block"):
    found = read_list_file(text, action)
    return (
        list(found.entries),
        [line for line, _ in found.refused],
        [line for line, _ in found.for_other_list],
    )


def test_spamassassins_lines_go_only_to_the_list_that_they_name():
    assert read(SPAMASSASSIN) == (
        ["pest.example", "x@bulk.example", "top", "fine.example"],
        [1, 7, 8],
        [4, 5, 6],
    )
    assert read(SPAMASSASSIN, "allow") == (["bank.example", "ann@good.example"], [1, 7], [2, 3, 8])


def test_only_a_plain_ok_or_refusal_is_taken_from_an_access_table():
    assert read(POSTFIX) == (["pest.example", "192.0.2.0/24", "bulk.example"], [7, 8, 9, 10, 11], [3])
    assert read(POSTFIX, "allow")[0] == ["good.example"]


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        (
            "# pests\npest.example\n\n  bulk.example # since May\n#ann@old.example",
            ["pest.example", "bulk.example"],
        ),
        ("sean.o'neil@a.example\n@b.example\n", ["sean.o'neil@a.example", "b.example"]),
        ('"Lee, Ann" <ann@a.example>; Bo <bo@a.example>;', ["ann@a.example", "bo@a.example"]),
        (
            '"a.example",,\n,,\nb.example c.example,2001:db8::/32',
            ["a.example", "b.example", "c.example", "2001:db8::/32"],
        ),
    ],
)
def test_a_plain_list_is_read_as_people_save_it(text, entries):
    assert read(text) == (entries, [], [])


def test_a_line_with_other_words_is_refused_whole():
    assert read("never block good.example\ngood.example,allowed\ngood.example -5.0") == ([], [1, 2, 3], [])


@pytest.fixture
def spamd(tmp_path):
    def run(*arguments, given=b""):
        done = run_spamd(tmp_path, *arguments, "--store", f"sqlite:///{tmp_path}/store.db", input=given)
        return done.returncode, done.stdout + done.stderr

    return run


def test_the_shell_takes_the_good_lines_in_any_usual_encoding_and_names_the_rest(spamd, tmp_path):
    (tmp_path / "outlook.txt").write_text("bo@client.example\r\nuser?@letters.example\r\n", "utf-16")
    status, said = spamd(
        "block", "--from", "outlook.txt", "--from", "-", given="müller.example".encode("cp1252")
    )
    assert status == 1 and "put 2 entries" in said and 'outlook.txt, line 2: "user?@' in said
    assert spamd("lists")[1].split()[2::4] == ["bo@client.example", "xn--mller-kva.example"]


def test_a_file_given_as_an_entry_is_refused_with_a_pointer(spamd, tmp_path):
    (tmp_path / "pests.map").write_text("pest.example\n")
    status, said = spamd("block", "pests.map")
    assert status == 2 and "--from" in said and not (tmp_path / "store.db").exists()
