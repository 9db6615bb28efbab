import json
import time

import pytest

from spamd.access.scope import Scope
from spamd.access.tokens import AccessTokens, key_of
from spamd.config.schema import OutgoingSettings
from spamd.config.users import Users
from spamd.senders.accounts import Accounts
from spamd.store.backup import restore_backup, write_backup
from tests.support.daemon import call_spamd, run_spamd
from tests.support.stores import store_maker

USERS = Users(aliases={"info@a.example": "bob@b.example"})


@pytest.fixture(params=["sqlite", "fakeredis"])
def new_store(request, tmp_path):
    with store_maker(request.param, tmp_path) as make:
        yield make


@pytest.fixture
def tokens(new_store):
    return AccessTokens(new_store(), USERS)


def test_a_secret_is_good_for_its_purpose_until_it_expires(tokens, monkeypatch):
    secret, _ = tokens.create("user", "ann@a.example", "session", seconds=60)
    assert tokens.find(key_of(secret), "session").owner == "ann@a.example"
    assert tokens.find(key_of(secret)) is tokens.find(key_of(secret), "link") is None
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert tokens.find(key_of(secret), "session") is None


def test_a_link_works_once(tokens):
    _, link = tokens.create("user", "ann@a.example", "link", seconds=60)
    assert [tokens.redeem(link.key), tokens.redeem(link.key)] == [link, None]


def test_all_of_one_users_secrets_go_together(tokens):
    made = [
        (tokens.create("user", user, purpose, seconds=60)[1], purpose)
        for purpose in ("token", "link", "session")
        for user in ("ann@a.example", "info@a.example", "bob@b.example")
    ]
    assert tokens.revoke_all("Bob+x@b.example") == 6
    assert [each.owner for each, purpose in made if tokens.find(each.key, purpose)] == ["ann@a.example"] * 3


def test_backups_keep_tokens_and_exemptions_but_revive_no_revoked_token(new_store, tmp_path):
    old, new, file = new_store(), new_store(), tmp_path / "backup"
    (secret, kept), (_, revoked) = (AccessTokens(old, USERS).create("domain", "@a.example") for _ in range(2))
    Accounts(old).decide("news@a.example", "exempt")
    write_backup(old, file)
    assert secret.encode() not in file.read_bytes()
    AccessTokens(old, USERS).revoke(revoked)
    for store in old, new:
        restore_backup(store, file, overwrite=True)
    assert AccessTokens(old, USERS).listed() == [kept]
    assert AccessTokens(new, USERS).find(key_of(secret)) == kept
    assert [each.state(OutgoingSettings()) for each in Accounts(new).listed()] == ["exempt"]


@pytest.mark.parametrize(
    ("scope", "inside"),
    [
        (Scope("domain", "@a.example"), {"@a.example", "Ann+x@A.example", "cy@a.example"}),
        (Scope("domain", "@b.example"), {"info@a.example"}),
        (Scope("user", "ann@a.example"), {"Ann+x@A.example"}),
        (Scope("scan"), set()),
    ],
)
def test_what_a_scope_covers(scope, inside):
    names = "", "@a.example", "Ann+x@A.example", "cy@a.example", "info@a.example", "ann@sub.a.example", "ann"
    assert {name for name in names if scope.covers(name, USERS)} == inside


def test_tokens_in_the_shell(tmp_path):
    made = run_spamd(tmp_path, "token", "create", "--domain", "A.example", "--note", "Ann's office")
    [secret] = made.stdout.splitlines()
    [listed] = map(json.loads, call_spamd(tmp_path, "token", "list", "--json").splitlines())
    assert (listed["scope"], listed["owner"], listed["note"]) == ("domain", "@a.example", "Ann's office")
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert "none was revoked" in run_spamd(tmp_path, "token", "revoke", listed["id"], "f00").stderr
    assert call_spamd(tmp_path, "token", "revoke", secret) == "1 revoked\n"
    assert call_spamd(tmp_path, "token", "list") == ""
    assert "use --domain" in run_spamd(tmp_path, "token", "create", "--user", "@a.example").stderr
