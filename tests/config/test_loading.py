import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

import pytest

from spamd.config.addresses import Address, Networks
from spamd.config.loading import Source
from spamd.config.prepared import load_token
from spamd.config.schema import HttpSettings, Probability, Settings
from spamd.errors import SettingsError

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"


def load(folder, text, encoding="utf-8", **flags):
    (folder / "spamd.toml").write_bytes(text.encode(encoding))
    return Source(folder / "spamd.toml", flags).load()


def test_the_example_holds_every_key_with_its_default(tmp_path):
    sections, _, account = EXAMPLE.read_text().partition("#[[imap]]")
    tables = load(tmp_path, re.sub(r"(?m)^#(?=\S)", "", "[[imap]]" + account))
    assert len(tables.imap) == len(tables.blocklist) == len(tables.rule) == 1
    uncommented = re.sub(r"(?m)^#(?=\w)", "", sections)
    listed = {section: list(keys) for section, keys in tomllib.loads(uncommented).items()}
    defaults = {each.name: getattr(Settings(), each.name) for each in fields(Settings)}
    known = {name: fields(section) for name, section in defaults.items() if section != ()}
    assert listed == {name: [key.name for key in keys] for name, keys in known.items()}
    assert load(tmp_path, uncommented) == Source(EXAMPLE).load() == Settings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = '[Policy]\r\nSubject-Prefix = "[indésirable] "\r\n[model]\r\nkind = "Bernoulli"'
    settings = load(tmp_path, text, encoding)
    assert (settings.policy.subject_prefix, settings.model.kind) == ("[indésirable] ", "bernoulli")


def test_flags_beat_the_file_and_paths_start_at_the_file(tmp_path):
    text = '[smtp]\nlisten = 2525\nrelay = "mail:25"\n[users]\naliases_file = "aliases"'
    settings = load(tmp_path, text, relay=("smtp", "relay", "[::1]:26"))
    assert (settings.smtp.listen, settings.smtp.relay) == (Address("127.0.0.1", 2525), Address("::1", 26))
    assert settings.users.aliases_file == tmp_path / "aliases"
    settings = load(tmp_path, '[store]\nurl = "sqlite:///~nobody-here.db"\n[milter]\nlisten = "unix:m"')
    assert settings.store.url == f"sqlite:///{tmp_path}/~nobody-here.db"
    assert settings.milter.listen == Address(path=f"{tmp_path}/m")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[policy]\ntreshold = 0.9", 'unknown key "treshold" in [policy]; did you mean "threshold"?'),
        ("[polcy]", 'unknown section [polcy]; did you mean "policy"?'),
        ("[smtp]\nworkers = 2", "it belongs in [server]"),
        ("threshold = 0.5", "it belongs in [policy]"),
        ('store = "redis://:secret@host"', "write [store] and its keys"),
        ("[store]\nurl = ['redis://:secret@host']", "expected text in quotes"),
        ("[policy]\nthreshold = 5", "expected a number from"),
        ("[server]\nworkers = 0", "[server] workers: bad value 0: expected a number from 1 to 256"),
        ("[policy]\nthreshold =\xa00.9", "replace the no-break space"),
        ("[policy]\nthreshold = nan", "expected a number from"),
        ("[policy]\nthreshold = 0,9", "not valid TOML"),
        pytest.param("[server]\nworkers = " + "1" * 5000, "far too long", id="a huge number"),
        pytest.param("[server]\nworkers = " + "[" * 2000, "nested too deep", id="deep brackets"),
        ('[policy]\nthreshold = "0.9"', "expected a number without quotes"),
        ("[policy]\nthreshold = 0.1", "ham_threshold is above threshold"),
        ("[policy]\nreject_threshold = 0.5", "reject_threshold is below threshold"),
        ('[policy]\nsubject_prefix = "a\\r\\nBcc: b"', "line break"),
        ("[server]\nworkers = 1.5", "expected a whole number"),
        ("[server]\nworkers = true", "expected a whole number"),
        ('[model]\nkind = "gauss"', "choose from both, bernoulli, multinomial"),
        ('[smtp]\nlisten = "host:99999"', "expected HOST:PORT"),
        ('[smtp]\nrelay = "127.0.0.1:10025"', "mail would loop"),
        ('[smtp]\nrelay = "localhost:10025"', "mail would loop"),
        ('[smtp]\nlisten = "0.0.0.0:10026"', "mail would loop"),
        ('[smtp]\nrelay = "off"', "has no relay"),
        ("[smtp]\nlisten = off", 'listen = off; put text in straight "quotes"'),
        ("[policy]\nsubject_prefix = “[SPAM] ”", "subject_prefix = “[SPAM] ”"),
        ("[store]\nurl = redis://:secret@host", "url = (not shown"),
        ("[store]\nredis://:secret@host/?db=1", "(not shown"),
        ("[smtp]\nrelay = 'smtp://ann:secret@host'", "expected HOST:PORT"),
        ('[users]\nlocal_domains = ["*.example.org"]', "'*.example.org': expected a domain"),
        ('[users]\nlocal_domains = ["example.org\u200b"]', "expected a domain"),
        ('[users]\nlocal_domains = "ann@example.org"', "expected a domain"),
        ("[smtp]\nrequire_tls = true", "needs [tls] cert_file"),
        ('[access]\nnetworks = ["lan"]', "does not appear to be an IPv4 or IPv6 network"),
    ],
)
def test_a_mistake_gets_one_line_that_says_where_and_what_to_do(tmp_path, text, advice):
    with pytest.raises(SettingsError) as raised:
        load(tmp_path, text)
    message = str(raised.value)
    assert advice in message and message.startswith(str(tmp_path / "spamd.toml"))
    assert "\n" not in message and "secret" not in message


def test_networks_admit_their_members_in_either_family_and_unix_peers():
    networks = Networks.parse("192.0.2.7/24", "[2001:db8::]/32")
    peers = [
        ("192.0.2.1", 1),
        ("::ffff:192.0.2.1", 1, 0, 0),
        ("2001:db8::1%eth0", 1),
        "",
        ("192.0.3.1", 1),
        None,
    ]
    assert [networks.admit(peer) for peer in peers] == [True] * 4 + [False] * 2


def test_a_token_is_made_once_in_a_private_file_unless_the_environment_has_one(tmp_path, monkeypatch):
    monkeypatch.delenv("SPAMD_TOKEN", raising=False)
    http = HttpSettings(token_file=tmp_path / "new/token")
    assert load_token(http) == load_token(http) == http.token_file.read_text().strip()
    assert (http.token_file.stat().st_mode & 0o777, len(load_token(http))) == (0o600, 43)
    monkeypatch.setenv("SPAMD_TOKEN", "given")
    assert load_token(http) == "given"


@pytest.mark.parametrize("value", ['["a.org, bü.net"]', '"a.org bü.net"', '["a.org", " bü.net", ""]'])
def test_domains_may_share_one_pair_of_quotes(tmp_path, value):
    assert load(tmp_path, f"[users]\nlocal_domains = {value}").users.local_domains == ("a.org", "bü.net")


@dataclass(frozen=True)
class Account:
    url: str
    password_file: Path | None = None


@dataclass(frozen=True)
class People:
    names: tuple[str, ...] = ()
    thresholds: Mapping[str, Probability] = field(default_factory=dict)


@dataclass(frozen=True)
class Nested(Settings):
    people: People = field(default_factory=People)
    accounts: tuple[Account, ...] = ()


def test_a_schema_may_hold_names_tables_and_arrays_of_tables(tmp_path, monkeypatch):
    monkeypatch.setattr("spamd.config.loading.Settings", Nested)
    people = '[people]\nnames = "Head of Finance"\n[people.thresholds]\n"Ann.Lee" = 0.5\n'
    settings = load(
        tmp_path, people + '[[accounts]]\nurl = "a"\npassword-file = "p"\n[[accounts]]\nurl = "b"'
    )
    assert settings.people == People(("Head of Finance",), {"Ann.Lee": 0.5})
    assert settings.accounts == (Account("a", tmp_path / "p"), Account("b"))
    for text, advice in {
        "[[accounts]]": 'entry 1 needs the key "url"',
        "[[accounts]]\npasword_file = 'p'": 'did you mean "password_file"',
        "[people.thresholds]\nann = 5": '"ann": bad value 5: expected a number from',
        "[people.thresholds]\nann.lee = 0.5": "a name with a dot needs quotes",
    }.items():
        with pytest.raises(SettingsError, match=advice):
            load(tmp_path, text)


def test_a_long_international_domain_with_a_wildcard_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="expected a domain"):
        load(tmp_path, f'[users]\nlocal_domains = ["{"почта" * 12}.*"]')
