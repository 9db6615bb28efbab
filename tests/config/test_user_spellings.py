"""One user under several spellings, and names that no user can have."""

from dataclasses import replace

import pytest

from spamd.config.owners import check_owners, doubt_about
from spamd.config.schema import PolicySettings, SenderSettings, Settings, UserSettings
from spamd.config.users import Users
from spamd.errors import SettingsError

UTE, UTE_ENCODED = "ute@müller.example", "ute@xn--mller-kva.example"


def users_with(**settings):
    return Users.load(UserSettings(**settings))


def test_both_spellings_of_a_domain_are_one_user(tmp_path):
    assert Users().resolve("Ute@MÜLLER.example") == Users().resolve(UTE_ENCODED)
    assert users_with(local_domains=("müller.example",)).resolve(UTE_ENCODED) == "ute"
    assert users_with(local_domains=("xn--mller-kva.example",)).resolve(UTE) == "ute"
    (tmp_path / "aliases").write_text(f"{UTE} ann\n@müller.example bob\n")
    users = users_with(aliases_file=tmp_path / "aliases")
    assert [users.resolve(each) for each in (UTE_ENCODED, "x@xn--mller-kva.example")] == ["ann", "bob"]


@pytest.mark.parametrize(
    ("delimiter", "local", "user"),
    [
        ("-", "ann-shop-2", "ann"),
        ("-", "ann+shop", "ann+shop"),
        ("+-", "ann-shop+x", "ann"),
        ("+-", "ann+shop-x", "ann"),
        ("", "ann+shop", "ann+shop"),
        ("-", "-ann", "-ann"),
        *(("-", each, each) for each in ("owner-talk", "talk-request", "mailer-daemon")),
    ],
)
def test_a_tag_is_cut_off_as_postfix_does(delimiter, local, user):
    users = users_with(recipient_delimiter=delimiter)
    assert users.resolve(f"{local}@my-site.example") == f"{user}@my-site.example"
    assert users.without_tag(f"{local}@my-site.example") == f"{user}@my-site.example"


def test_a_user_in_the_alias_file_keeps_a_delimiter_in_their_name(tmp_path):
    (tmp_path / "aliases").write_text("sales mary-ann\n")
    users = users_with(aliases_file=tmp_path / "aliases", recipient_delimiter="-")
    assert [users.resolve(each) for each in ("mary-ann", "sales-eu", "mary-x")] == ["mary-ann"] * 2 + ["mary"]


def test_a_domain_stands_between_its_users_and_the_site():
    assert Users().owners("Ann+x@a.example") == ("ann@a.example", "@a.example", "")
    local = users_with(local_domains=("a.example", "b.example"))
    assert local.owners("ann@b.example") == ("ann", "@b.example", "")
    assert local.owners("ann") == ("ann", "@a.example", "@b.example", "")
    assert local.owners("") == ("",)
    assert {local.owner(each) for each in ("@A.example", "*@a.example")} == {"@a.example"}


@pytest.mark.parametrize(
    ("name", "doubt"),
    [
        *((each, "") for each in ("ann@example.net", "@example.net", "ann@eu.example.net")),
        ("ann", "local_domains"),
        ("ann@exmaple.net", "spelt right"),
        ("example.net", "write @example.net"),
        *((each, "no user can") for each in ("ann@", "ann@example.net, bob@example.net", "*")),
    ],
)
def test_a_name_that_no_mail_can_come_for_is_doubted(name, doubt):
    found = doubt_about(name, Settings(senders=SenderSettings(own_domains=("example.net",))), Users())
    assert doubt in found and bool(found) == bool(doubt)


def test_a_setting_for_a_user_who_cannot_exist_is_refused_by_name():
    settings = Settings(policy=PolicySettings(user_thresholds={"ann, bob": 0.99}))
    with pytest.raises(SettingsError, match=r'user_thresholds.*"ann, bob"'):
        check_owners(settings, Users())
    with pytest.raises(SettingsError, match=r'trusted.*"@example\.net"'):
        check_owners(replace(Settings(), users=UserSettings(trusted=("@example.net",))), Users())
