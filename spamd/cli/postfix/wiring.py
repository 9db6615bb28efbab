"""Connects spamd to a configuration of Postfix, and takes it out again.

No value that was there is lost. A list gains a $spamd_ name, and a single value becomes
${spamd_name?{ours}:{theirs}}. So `without_spamd` needs no record, and each way starts from its result, which
makes wiring twice, or changing to another way, the same as wiring once.
"""

import re
from pathlib import PurePath

from spamd.cli.postfix import services
from spamd.cli.postfix.configuration import RETURN_LOG_NAME, MasterService, PostfixConfiguration, items_of
from spamd.config.addresses import Address
from spamd.config.schema import Settings
from spamd.errors import SettingsError, SpamdError
from spamd.wire.received import LOGIN_HEADER

MILTER = "$spamd_milter"
TRANSPORTS = ("virtual_transport", "mailbox_transport", "local_transport")

_NAME = r"spamd_(?:milter|lmtp|report_routes|report_access|report_login|login|login_class|login_check)\b"
_IN_LIST = re.compile(rf"\${_NAME}, ?|(?:, ?)?\${_NAME}")
_CHOICE = re.compile(rf"\$\{{{_NAME}\?\{{[^{{}}]*\}}:\{{(.*)\}}\}}")
_OUR_SERVICES = (
    services.FILTER_TRANSPORT,
    services.UNLIMITED_CLEANUP,
    services.LMTP_TRANSPORT,
    services.REPORT_TRANSPORT,
)


def names_address(value: str, address: Address | None) -> bool:
    """Whether a parameter's value points at one of spamd's listeners."""
    if not address:
        return False
    if address.path:
        return any(address.path.endswith(path) for path in re.findall(r"(?:unix|local):([^\s,}]+)", value))
    found = re.findall(r"(\[[^\]]+\]|[\w.-]+):(\d+)(?![\w.])", value)
    return any(Address(host.strip("[]"), int(port)).reaches(address) for host, port in found)


def without_spamd(postfix: PostfixConfiguration, settings: Settings) -> PostfixConfiguration:
    bare = postfix.copy()
    for name, value in postfix.main.items():
        choice = _CHOICE.fullmatch(value)
        bare.main[name] = theirs = choice[1] if choice else _IN_LIST.sub("", value)
        if re.fullmatch(_NAME, name) or value != theirs == postfix.defaults.get(name):
            del bare.main[name]
    for key, service in list(bare.services.items()):
        is_ours = service.columns[0] in _OUR_SERVICES and service.program in ("smtp", "lmtp", "cleanup")
        if is_ours or service.options.get("syslog_name") == RETURN_LOG_NAME:
            del bare.services[key]
        for name, value in list(service.options.items()):
            service.options[name] = _IN_LIST.sub("", value)
            is_filter = name in ("content_filter", "smtpd_proxy_filter")
            leads_to_us = value.startswith("spamd:[") or names_address(value, settings.smtp.listen)
            if name in ("spamd_milter", "spamd_login_check") or (is_filter and leads_to_us):
                del service.options[name]
    return bare


class Wiring:
    """`result` is the configuration to be, and `notes` what the postmaster should know of it."""

    def __init__(self, postfix: PostfixConfiguration, settings: Settings) -> None:
        self.result = without_spamd(postfix, settings)
        self.notes: list[str] = []
        self._settings = settings
        self._inbound, self._submission = self.result.inbound_services(), self.result.submission_services()
        if not self._inbound:
            raise SpamdError("master.cf has no smtpd service that takes mail from outside")
        self._chroot = self._inbound[0].chroot

    def after_queue(self) -> None:
        listen = self._add_return_service(is_after_queue=True)
        self._add(services.filter_transport(self._chroot))
        self._add(services.unlimited_cleanup(self._chroot))
        for service in self._inbound + self._submission:
            if other := self._other_filter(service):
                self.notes.append(
                    f"{service.key} keeps {other}, so spamd does not see what users send there."
                )
                continue
            service.options["content_filter"] = f"spamd:[{listen.host}]:{listen.port}"
            # spamd takes the header out again. Postfix has patterns without a file from version 3.7.
            has_logins = self.result.value("smtpd_sasl_auth_enable", service) == "yes"
            if has_logins and self.result.is_at_least(3, 7):
                self._name_login(service, "$spamd_login")

    def before_queue(self) -> None:
        listen = self._add_return_service(is_after_queue=False)
        for service in self._inbound:
            if milters := self._other_milters(service):
                raise SpamdError(
                    f"smtpd_proxy_filter would hide the message from {', '.join(milters)} on {service.key}; "
                    "connect spamd as a milter, which can reject too"
                )
            service.options["smtpd_proxy_filter"] = str(listen)
        # A proxy on these would hide the message from a signing milter.
        if self._submission and self._settings.milter.listen:
            self._add_milter(self._submission, "accept")
        elif self._submission:
            self.notes.append("Set [milter] listen and run this again, for spamd to see what users send.")

    def milter(self) -> None:
        self._add_milter(self._inbound, "accept" if self._settings.policy.shadow else "tempfail")
        self._add_milter(self._submission, "accept")
        if self.result.written("smtpd_milter_maps"):
            self.notes.append(
                "Clients in smtpd_milter_maps bypass spamd, unless you add it to their entries."
            )

    def lmtp(self) -> None:
        postfix = self.result
        names = [name for name in TRANSPORTS if self._is_lmtp(postfix.written(name))]
        if not names:
            names = ["mailbox_transport"]
            self.notes.append("Dovecot takes over delivery to system users, into its own mail_location.")
        if "virtual_transport" not in names and postfix.value("virtual_mailbox_domains"):
            self.notes.append("virtual_transport is not LMTP, so mail for virtual mailboxes bypasses spamd.")
        self._add(services.lmtp_transport(services.LMTP_TRANSPORT, self._chroot))
        postfix.main["spamd_lmtp"] = f"{services.LMTP_TRANSPORT}:{self._endpoint('lmtp')}"
        for name in names:
            postfix.main[name] = _choice("spamd_lmtp", "$spamd_lmtp", postfix.written(name))

    def report_addresses(self) -> None:
        reports, postfix = self._settings.reports, self.result
        addresses = [each.strip() for each in (reports.spam_address, reports.ham_address) if each]
        if odd := [each for each in addresses if re.search(r"[\s{}$,=]", each)]:
            raise SettingsError(f'[reports]: Postfix\'s tables cannot hold the address "{odd[0]}"')
        self._add(services.lmtp_transport(services.REPORT_TRANSPORT, self._chroot, "4"))

        def table(result: str) -> str:
            return f"inline:{{{', '.join(f'{{{address}={result}}}' for address in addresses)}}}"

        route = f"{services.REPORT_TRANSPORT}:{self._endpoint('reports')}"
        postfix.main["spamd_report_routes"] = table(route)
        postfix.main["spamd_report_access"] = (
            f"check_recipient_access {table('permit_sasl_authenticated,reject')}"
        )
        self._put_first("$spamd_report_routes", "transport_maps")
        self._put_first("$spamd_report_access", "smtpd_recipient_restrictions")
        name = "smtpd_sasl_authenticated_header"
        postfix.main[name] = _choice("spamd_report_routes", "yes", postfix.written(name))
        # Where spamd sees a report on its way in, it hands the login on itself. Elsewhere nothing would take
        # the header out of other mail, so only a message for a report address alone gets it.
        for service in self._submission:
            is_seen = "spamd_milter" in service.options or "spamd_login_check" in service.options
            if postfix.hides_session(service) and not is_seen:
                postfix.main["spamd_login_class"] = "spamd_login"
                self._put_first("$spamd_login_class", "smtpd_restriction_classes")
                postfix.main["spamd_report_login"] = f"check_recipient_access {table('spamd_login')}"
                self._name_login(service, "$spamd_report_login")

    def _name_login(self, service: MasterService, restriction: str) -> None:
        """Have Postfix write the login above its Received header. `wire.received` says why."""
        postfix = self.result
        postfix.main["spamd_login"] = f"check_sasl_access regexp:{{{{/(.+)/ PREPEND {LOGIN_HEADER}: $$1}}}}"
        postfix.main["spamd_login_check"], service.options["spamd_login_check"] = "", restriction
        self._put_first("$spamd_login_check", "smtpd_data_restrictions", service)

    def _put_first(self, ours: str, name: str, service: MasterService | None = None) -> None:
        """In a list, unless it is there already."""
        home, comma = self.result.home_of(name, service)
        if ours not in (theirs := self.result.written(name, service)):
            home[name] = comma.join(filter(None, [ours, theirs]))

    def _add_milter(self, servers: list[MasterService], while_away: str) -> None:
        """$spamd_milter is empty but on these, so a non_smtpd_milters that names the list does not change."""
        postfix, endpoint = self.result, self._endpoint("milter")
        for service in servers:
            if postfix.written("smtpd_proxy_filter", service):
                raise SpamdError(f"smtpd_proxy_filter on {service.key} hides the message from milters")
            if "no_milters" in postfix.value("receive_override_options", service):
                if service in self._inbound:
                    raise SpamdError(f"{service.key} has no_milters in its receive_override_options")
                continue
            if names_address(" ".join(self._other_milters(service)), self._settings.milter.listen):
                self.notes.append(
                    f"The milters of {service.key} already have {endpoint}. "
                    "If that is another program, give spamd a port of its own."
                )
                continue
            home, comma = postfix.home_of("smtpd_milters", service)
            if MILTER not in (theirs := home.get("smtpd_milters", "")):
                home["smtpd_milters"] = comma.join(filter(None, [theirs, MILTER]))
            postfix.main["spamd_milter"] = ""
            service.options["spamd_milter"] = f"{{{endpoint},default_action={while_away}}}"

    def _other_milters(self, service: MasterService) -> list[str]:
        ours = self.result.value("spamd_milter", service)
        return [each for each in items_of(self.result.value("smtpd_milters", service)) if each != ours]

    def _other_filter(self, service: MasterService) -> str:
        for name in ("content_filter", "smtpd_proxy_filter"):
            if value := self.result.written(name, service):
                return f"{name}={value}"
        return ""

    def _is_lmtp(self, transport: str) -> bool:
        service = self.result.services.get(f"{transport.partition(':')[0]}/unix")
        return bool(service and service.program == "lmtp")

    def _add_return_service(self, is_after_queue: bool) -> Address:
        """The result is where Postfix reaches the proxy."""
        listen, relay = self._listener("smtp"), self._settings.smtp.relay
        if not (relay and listen.host.startswith("127.") and _reachable(relay).host.startswith("127.")):
            raise SettingsError(
                "[smtp] listen and relay must both be TCP ports of 127.0.0.1 for this command"
            )
        if self._settings.smtp.require_tls or self._settings.smtp.relay_tls:
            raise SettingsError("this command sets up no TLS; turn [smtp] require_tls and relay_tls off")
        for service in self.result.services.values():
            for key, address in ("listen", listen), ("relay", relay):
                if service.port == str(address.port):
                    raise SpamdError(f"master.cf already uses port {address.port}; change [smtp] {key}")
        for service in self._inbound:
            if other := self._other_filter(service):
                raise SpamdError(f"{service.key} already has {other}; connect spamd as a milter or over lmtp")
        self._add(services.return_service(str(_reachable(relay)), self._chroot, is_after_queue))
        return listen

    def _add(self, service: MasterService) -> None:
        if self.result.services.setdefault(service.key, service) is not service:
            raise SpamdError(f"master.cf has a service {service.key} that is not ours; rename it")

    def _listener(self, front: str) -> Address:
        if not (address := self._settings.listeners().get(front)):
            raise SettingsError(f"[{front}] listen is off; set it in the file that you give as --config")
        return _reachable(address)

    def _endpoint(self, front: str) -> str:
        address, queue = self._listener(front), self.result.value("queue_directory")
        if not address.path:
            return f"inet:{address}"
        path = PurePath(address.path)
        if re.search(r"[\s{}$,]", address.path):
            raise SettingsError(f"[{front}] listen: Postfix cannot name the socket {path}")
        if path.is_relative_to(queue):
            return f"unix:{path.relative_to(queue)}"
        if any(service.chroot == "y" for service in self._inbound + self._submission):
            raise SettingsError(f"[{front}] listen: Postfix's chroot hides {path}; use a TCP port")
        return f"unix:{path}"


def _reachable(address: Address) -> Address:
    is_any = address.host in ("0.0.0.0", "::", "localhost")
    return Address("127.0.0.1", address.port) if is_any else address


def _choice(name: str, ours: str, theirs: str) -> str:
    return f"${{{name}?{{{ours}}}:{{{theirs}}}}}"
