"""Every setting, with its default. `config.example.toml` says what each one means.

To add a section, write its dataclass and give it a line in `Settings`. A field that is a dataclass is a
nested table, and a tuple of dataclasses is an array of tables. A `Meta` limits a value, and its
description completes the error "expected ...".
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from spamd.config.addresses import LOOPBACK, Address, Networks
from spamd.config.attachments import AttachmentSettings, ClamavSettings
from spamd.config.blocklists import BlocklistSettings
from spamd.config.dns import DnsSettings
from spamd.config.imap import ImapSettings
from spamd.config.page import NoticeSettings, PageSettings
from spamd.config.rules import RuleSettings
from spamd.core import ModelKind

FRONTS = ("smtp", "lmtp", "milter", "spamc", "reports", "http", "page")


def Between(low: float, high: float) -> Meta:
    return Meta(ge=low, le=high, description=f"a number from {low} to {high}")


# Letters of any script, but no punctuation and nothing invisible; or an address in brackets.
_DOMAIN = r"^[@.]*([\w.-]|[^\x00-\xbf\u2000-\u206f\u3000-\u303f\ufe00-\uffff])++$|^\[[\w.:]+\]$"
Domain = Annotated[str, Meta(pattern=_DOMAIN, description="a domain such as example.org, with no wildcard")]
ServerId = Annotated[str, Meta(pattern=r"^\w[\w.-]*\Z", description="one server id such as mx.example.net")]
PersonName = Annotated[
    str,
    Meta(pattern=r"^(?=.*[^\W_])[^@<>*;]{1,200}\Z", description="one name such as Ann Lee, with no address"),
]
Mailbox = Annotated[
    str,
    Meta(
        pattern=r"^(?:[\w+=-]+|[\w.+='-]+@[\w.-]*)\Z",
        description="one recipient such as postmaster@ or abuse@example.org",
    ),
]
Delimiters = Annotated[
    str,
    Meta(pattern=r"^[-+=_.!#$%&*/?^|~]{0,8}\Z", description='characters such as "+" or "+-", as in Postfix'),
]
Probability = Annotated[float, Between(0.000001, 0.999999)]
Seconds = Annotated[float, Between(0.01, 86_400)]
StoreUrl = Annotated[str, Meta(description="the URL of a store")]
DatabaseUrl = Annotated[str, Meta(description="the URL of a SQLite file or a PostgreSQL database")]
Days = Annotated[float, Between(0, 3_650)]
SLOPES, INTERCEPTS = (0.1, 10), (-10, 10)


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "spamd"


@dataclass(frozen=True, slots=True)
class ServerSettings:
    workers: Annotated[int, Between(1, 256)] = 1
    shutdown_seconds: Seconds = 60.0


@dataclass(frozen=True, slots=True)
class StoreSettings:
    url: StoreUrl = field(default="", repr=False)
    prefix: str = "spamd"
    timeout_seconds: Seconds = 3.0
    wait_for_replicas: Annotated[int, Between(0, 16)] = 0
    ca_file: Path | None = None


@dataclass(frozen=True, slots=True)
class ProxySettings:
    listen: Address | None = None
    require_tls: bool = False
    relay: Address | None = None
    relay_tls: bool = False
    relay_tls_name: str = ""
    relay_ca_file: Path | None = None


@dataclass(frozen=True, slots=True)
class MilterSettings:
    listen: Address | None = None


@dataclass(frozen=True, slots=True)
class SpamcSettings:
    listen: Address | None = None
    allow_tell: bool = False


@dataclass(frozen=True, slots=True)
class HttpSettings:
    listen: Address | None = Address("127.0.0.1", 9783)
    token_file: Path | None = None
    console: bool = True


@dataclass(frozen=True, slots=True)
class ReportSettings:
    listen: Address | None = None
    spam_address: str = ""
    ham_address: str = ""


@dataclass(frozen=True, slots=True)
class AccessSettings:
    networks: Networks = LOOPBACK
    trusted_networks: Networks = LOOPBACK
    outgoing_networks: Networks = field(default_factory=Networks.parse)
    socket_mode: Literal["0600", "0660", "0666"] = "0660"


@dataclass(frozen=True, slots=True)
class TlsSettings:
    cert_file: Path | None = None
    key_file: Path | None = None


@dataclass(frozen=True, slots=True)
class PolicySettings:
    threshold: Probability = 0.9
    ham_threshold: Probability = 0.2
    reject_threshold: Probability | None = None
    subject_prefix: str = ""
    shadow: bool = False
    other_filter: Literal["keep", "ignore"] = "keep"
    user_thresholds: Mapping[str, Probability] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class SenderSettings:
    verify: bool = True
    relays: Networks = field(default_factory=Networks.parse)
    arc_sealers: tuple[Domain, ...] = ()
    server_id: ServerId | None = None
    authserv_ids: tuple[ServerId, ...] = ()
    own_domains: tuple[Domain, ...] = ()
    protected_names: tuple[PersonName, ...] = ()
    protected_names_by_domain: Mapping[str, tuple[PersonName, ...]] = field(default_factory=dict, hash=False)
    exempt_recipients: tuple[Mailbox, ...] = ()
    spam_traps: tuple[Mailbox, ...] = ()
    remember_days: Days = 180.0
    max_remembered: Annotated[int, Between(0, 2_000_000)] = 200_000
    learn_from_replies: bool = True

    @property
    def checks_here(self) -> bool:
        """Whether spamd itself checks SPF, DKIM, DMARC and ARC."""
        return self.verify and not self.authserv_ids


@dataclass(frozen=True, slots=True)
class OutgoingSettings:
    """How many recipients each user may write to in an hour. 0 means no limit."""

    max_spam_recipients: Annotated[int, Between(0, 10_000_000)] = 100
    max_recipients: Annotated[int, Between(0, 10_000_000)] = 0


@dataclass(frozen=True, slots=True)
class ModelSettings:
    kind: ModelKind = "both"
    min_lessons: Annotated[int, Between(1, 1_000_000)] = 50
    slope: Annotated[float, Between(*SLOPES)] = 1.0
    intercept: Annotated[float, Between(*INTERCEPTS)] = 0.0


@dataclass(frozen=True, slots=True)
class UserSettings:
    aliases_file: Path | None = None
    local_domains: tuple[Domain, ...] = ()
    recipient_delimiter: Delimiters = "+"
    separate_domains: bool = False
    trusted: tuple[str, ...] = ()
    cache_megabytes: Annotated[int, Between(1, 1_000_000)] = 32


@dataclass(frozen=True, slots=True)
class ExpirySettings:
    # A slot counts its lessons in 20 bits, so a class must stay well below 2**20 lessons.
    max_lessons: Annotated[int, Between(1, 900_000)] = 50_000
    max_age_days: Annotated[float, Between(0, 36_500)] = 730.0
    keep_lessons: Annotated[int, Between(0, 900_000)] = 2_000


@dataclass(frozen=True, slots=True)
class HistorySettings:
    max_age_days: Days = 30.0
    max_changes: Annotated[int, Between(0, 2_000_000)] = 200_000


@dataclass(frozen=True, slots=True)
class JournalSettings:
    url: DatabaseUrl = field(default="", repr=False)
    content_days: Days = 7.0
    days: Days = 90.0
    total_days: Days = 730.0
    max_megabytes: Annotated[int, Between(1, 10_000_000)] = 4_000


@dataclass(frozen=True, slots=True)
class RecentSettings:
    max_messages: Annotated[int, Between(0, 100_000_000)] = 1_000_000


@dataclass(frozen=True, slots=True)
class LimitSettings:
    max_message_bytes: Annotated[int, Between(1_000, 1 << 32)] = 64 << 20
    max_recipients: Annotated[int, Between(1, 100_000)] = 1_000
    max_connections: Annotated[int, Between(1, 100_000)] = 500
    idle_seconds: Seconds = 300.0
    message_seconds: Seconds = 1_800.0
    relay_seconds: Seconds = 30.0
    spool_folder: Path | None = None


@dataclass(frozen=True, slots=True)
class LogSettings:
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"


@dataclass(frozen=True, slots=True)
class Settings:
    server: ServerSettings = ServerSettings()
    store: StoreSettings = StoreSettings()
    smtp: ProxySettings = ProxySettings(Address("127.0.0.1", 10025), relay=Address("127.0.0.1", 10026))
    lmtp: ProxySettings = ProxySettings()
    milter: MilterSettings = MilterSettings()
    spamc: SpamcSettings = SpamcSettings()
    http: HttpSettings = HttpSettings()
    reports: ReportSettings = ReportSettings()
    page: PageSettings = field(default_factory=PageSettings)
    notices: NoticeSettings = field(default_factory=NoticeSettings)
    access: AccessSettings = AccessSettings()
    tls: TlsSettings = TlsSettings()
    policy: PolicySettings = PolicySettings()
    dns: DnsSettings = field(default_factory=DnsSettings)
    senders: SenderSettings = SenderSettings()
    outgoing: OutgoingSettings = OutgoingSettings()
    attachments: AttachmentSettings = field(default_factory=AttachmentSettings)
    clamav: ClamavSettings = field(default_factory=ClamavSettings)
    model: ModelSettings = ModelSettings()
    users: UserSettings = UserSettings()
    expiry: ExpirySettings = ExpirySettings()
    history: HistorySettings = HistorySettings()
    journal: JournalSettings = JournalSettings()
    recent: RecentSettings = RecentSettings()
    limits: LimitSettings = LimitSettings()
    log: LogSettings = LogSettings()
    blocklist: tuple[BlocklistSettings, ...] = ()
    rule: tuple[RuleSettings, ...] = ()
    imap: tuple[ImapSettings, ...] = ()

    def listeners(self) -> dict[str, Address]:
        """The fronts that are on, by name."""
        return {name: address for name in FRONTS if (address := getattr(self, name).listen)}

    def proxy(self, front: str) -> ProxySettings:
        """The section that names a proxy's next hop: [lmtp] without a relay of its own uses [smtp]'s."""
        return self.lmtp if front == "lmtp" and self.lmtp.relay else self.smtp
