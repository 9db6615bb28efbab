"""What `spamd postfix` prints, applied by the real postconf to Debian's files. No Postfix runs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from spamd.cli.doctor.network import examine_next_hops
from spamd.cli.doctor.postfix import examine_postfix, fronts_in_use
from spamd.cli.postfix.command import postfix
from spamd.cli.postfix.configuration import PostfixConfiguration, items_of
from spamd.config.addresses import Address
from spamd.config.schema import MilterSettings, ProxySettings, Settings
from spamd.errors import SpamdError
from tests.support.ports import free_port, need
from tests.support.postfix import SNIPPETS

DEBIAN = Path("/usr/share/postfix")
SETTINGS = """
[milter]
listen = "127.0.0.1:10028"
[lmtp]
listen = "127.0.0.1:10024"
relay = "unix:no-dovecot"
[reports]
listen = "127.0.0.1:10027"
spam_address = "spam@reports.example.org"
"""
GROWN_MAIN = """
smtpd_milters = { unix:/dkim/sock, default_action=accept },
    inet:localhost:8893
non_smtpd_milters = $smtpd_milters
virtual_transport = lmtp:unix:private/dovecot-lmtp
transport_maps = inline:{ it's.example=smtp:[`gate`] }
header_checks = regexp:/a, regexp:/b
"""
GROWN_MASTER = """
smtp inet n - y - 1 postscreen
smtpd pass - - y - - smtpd -o syslog_name=in
submission inet n - y - - smtpd -v
  -o { smtpd_milters = unix:/dkim/sock, inet:localhost:7357 }
  -o milter_macro_daemon_name=ORIGINATING
"""


class Files:
    def __init__(self, folder):
        self.folder = folder
        shutil.copy(DEBIAN / "main.cf.debian", folder / "main.cf")
        shutil.copy(DEBIAN / "master.cf.dist", folder / "master.cf")
        (folder / "spamd.toml").write_text(SETTINGS)

    def add(self, main="", master=""):
        theirs = (self.folder / "master.cf").read_text()
        if re.search(r"(?m)^smtp +inet", master):
            theirs = re.sub(r"(?m)^smtp +inet.*\n", "", theirs)
        (self.folder / "master.cf").write_text(f"{theirs}{master}\n")
        with (self.folder / "main.cf").open("a") as file:
            file.write(f"{main}\n")

    def _settle(self):
        """postconf waits for a file that has only just changed."""
        for path in self.folder.glob("*.cf"):
            os.utime(path, (0, 1e9))

    def read(self):
        self._settle()
        return PostfixConfiguration.read()

    def script(self, *arguments):
        self._settle()
        arguments = [*arguments, "--config", self.folder / "spamd.toml"]
        return CliRunner().invoke(postfix, arguments, catch_exceptions=False).stdout

    def apply(self, script):
        prelude = "PATH=$PATH:/usr/sbin; postfix() { :; }\n"
        prelude += 'postconf() { touch -d @1000000000 "$MAIL_CONFIG"/*.cf; command postconf "$@"; }\n'
        subprocess.run(["sh", "-c", prelude + script], check=True)
        return self.read()


@pytest.fixture
def files(tmp_path, monkeypatch):
    need("postconf")
    if not (DEBIAN / "main.cf.debian").exists():
        pytest.skip("this needs Debian's Postfix")
    monkeypatch.setenv("MAIL_CONFIG", str(tmp_path))
    return Files(tmp_path)


def reverting(script):
    return "\n".join(line[1:] for line in script.partition("# To revert:")[2].splitlines())


@pytest.mark.parametrize("way", ["milter", "after-queue", "lmtp", "verifiers inet:127.0.0.1:8891"])
def test_a_grown_configuration_loses_nothing_and_the_printed_revert_restores_it(files, way):
    files.add(GROWN_MAIN, GROWN_MASTER)
    before, script = files.read(), files.script(*way.split())
    after = files.apply(script)
    for name, value in before.expanded.items():
        is_replaced = way == "lmtp" and name.endswith("virtual_transport")
        if name.endswith(("milters", "_maps", "_transport")) and not is_replaced:
            assert set(items_of(value)) <= set(items_of(after.expanded[name])), name
    assert all(after.services[key].columns == each.columns for key, each in before.services.items())
    assert after.services["smtp/inet"] == before.services["smtp/inet"]
    assert files.script(*way.split()).endswith("# Nothing to change.\n")
    restored = files.apply(reverting(script))
    assert (restored.main, restored.services) == (before.main, before.services)


def test_one_way_replaces_another_and_off_leaves_what_was_there(files):
    before = files.read()
    listeners = {
        "milter": MilterSettings(Address.parse("10028")),
        "lmtp": ProxySettings(Address.parse("10024")),
    }
    for way, front in (
        ("before-queue", "smtp"),
        ("milter", "milter"),
        ("after-queue", "smtp"),
        ("lmtp", "lmtp"),
    ):
        assert fronts_in_use(files.apply(files.script(way)), Settings(**listeners)) == [front]
    after = files.apply(files.script("off"))
    assert (after.main, after.services) == (before.main, before.services)


def test_spamd_comes_after_the_verifiers_and_is_not_added_for_sendmail(files):
    files.add(GROWN_MAIN, GROWN_MASTER)
    files.apply(files.script("milter"))
    after = files.apply(files.script("verifiers", "inet:127.0.0.1:8893", "inet:127.0.0.1:8899"))
    theirs = ["{ unix:/dkim/sock, default_action=accept }", "inet:localhost:8893", "inet:127.0.0.1:8899"]
    assert items_of(after.value("non_smtpd_milters")) == theirs
    assert after.main["smtpd_milters"].endswith("8899, $spamd_milter")
    assert after.services["cleanup-border/unix"].options["nested_header_checks"] == "regexp:/a, regexp:/b"


@pytest.mark.parametrize("way", ["after-queue", "before-queue"])
def test_the_examples_are_what_the_command_makes(files, way):
    (files.folder / "spamd.toml").write_text("")
    files.add(master=(SNIPPETS / f"{way}.master.cf").read_text())
    example = files.read()
    made = files.apply(files.script(way))
    assert {key: each.options for key, each in made.services.items()} == {
        key: each.options for key, each in example.services.items()
    }


@pytest.mark.parametrize(
    ("way", "main", "master", "cause"),
    [
        ("after-queue", "content_filter = amavis:[127.0.0.1]:10030", "", "already has content_filter=amavis"),
        ("after-queue", "", "127.0.0.1:10025 inet n - y - - smtpd", "already uses port 10025"),
        ("after-queue", "", "spamd unix - n n - - pipe argv=/bin/spamc", "spamd/unix that is not ours"),
        ("before-queue", "smtpd_milters = unix:dkim", "", "would hide the message from unix:dkim"),
        ("milter", "receive_override_options = no_milters", "", "has no_milters"),
        ("milter", "", "smtp inet n - y - - smtpd -o smtpd_proxy_filter=127.0.0.1:9", "hides the message"),
        ("verifiers", "smtpd_proxy_filter = 127.0.0.1:10025", "", "hides the message"),
        ("verifiers 8893", "", "", "is no milter"),
        ("off", "no equals sign", "", "cannot read Postfix's configuration"),
    ],
)
def test_what_would_break_something_is_refused_with_its_cause(files, way, main, master, cause):
    files.add(main, master)
    with pytest.raises(SpamdError, match=cause):
        files.script(*way.split())


def test_a_socket_must_be_inside_the_chroot(files):
    (files.folder / "spamd.toml").write_text('[milter]\nlisten = "unix:/run/spamd/milter"')
    with pytest.raises(SpamdError, match="chroot hides /run/spamd/milter"):
        files.script("milter")
    (files.folder / "spamd.toml").write_text('[milter]\nlisten = "unix:/var/spool/postfix/spamd/milter"')
    assert "{unix:spamd/milter," in files.script("milter")


def test_a_milter_that_already_has_our_port_is_pointed_out_and_kept(files):
    files.add("smtpd_milters = inet:localhost:10028")
    assert "give spamd a port of its own" in files.script("milter")
    assert files.apply(files.script("off")).main["smtpd_milters"] == "inet:localhost:10028"


def test_a_silent_next_hop_is_a_failure_only_if_the_proxy_may_be_in_use():
    proxy = ProxySettings(Address("127.0.0.1", free_port()), relay=Address("127.0.0.1", free_port()))
    with_milter = Settings(smtp=proxy, milter=MilterSettings(Address("127.0.0.1", free_port())))
    cases = (Settings(smtp=proxy), []), (with_milter, ["smtp"]), (with_milter, [])
    assert [next(examine_next_hops(*case)).grade for case in cases] == ["fail", "fail", "warn"]


def test_aliases_that_a_milter_would_miss_are_named_until_spamd_knows_them(files):
    (files.folder / "virtual").write_text(
        "example.org anything\nsales@example.org bob@example.org\n"
        "all@example.org a@example.org, b@example.org\n"
        "bob@example.org bob@example.org\n@example.net carol@example.org\n"
    )
    (files.folder / "aliases").write_text("postmaster: root\nhelp: dan\nlog: /dev/null\nlist: |/bin/list\n")
    files.add(f"myorigin = example.org\nalias_maps = hash:{files.folder}/aliases")
    files.add(f"virtual_alias_maps = texthash:{files.folder}/virtual, regexp:{files.folder}/patterns")
    files.read()
    subprocess.run([need("postalias"), files.folder / "aliases"], check=True)
    script = files.script("milter")
    assert "3 of Postfix's aliases get (@example.net, help@example.org, sales@example.org)" in script
    assert "does not know the aliases in regexp:" in script
    assert "aliases" not in files.script("after-queue").partition("set -e")[0]

    connected, settings = files.apply(script), Settings(milter=MilterSettings(Address("127.0.0.1", 10028)))
    results = examine_postfix(connected, settings, None)
    assert "sales@example.org" in next(results).fact

    (files.folder / "known").write_text("sales bob\nhelp dan\n@example.net carol\n")
    users = f'[users]\nlocal_domains = ["example.org"]\naliases_file = "{files.folder}/known"\n'
    (files.folder / "spamd.toml").write_text(SETTINGS + users)
    assert files.script("milter") == "# Nothing to change.\n"


@pytest.mark.parametrize("way", ["after-queue", "lmtp"])
def test_naming_the_login_keeps_the_sites_restrictions_and_can_be_taken_out(files, way):
    main = "smtpd_sasl_auth_enable = yes\nsmtpd_data_restrictions = reject_unauth_pipelining"
    files.add(main, "submission inet n - y - - smtpd -o smtpd_hide_client_session=yes")
    before = files.read()
    after = files.apply(files.script(way))
    assert after.main["smtpd_data_restrictions"] == "$spamd_login_check, reject_unauth_pipelining"
    assert "check_" in after.value("spamd_login_check", after.services["submission/inet"])
    assert files.script(way).endswith("# Nothing to change.\n")
    restored = files.apply(files.script("off"))
    assert (restored.main, restored.services) == (before.main, before.services)
