"""Postfix's main.cf and master.cf as values, read through postconf, which honours MAIL_CONFIG."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Self

from spamd.errors import SpamdError

RETURN_LOG_NAME = "postfix/from-spamd"
"""The syslog_name that marks the service on which spamd hands mail back."""

_PORTS = {"smtp": "25", "submission": "587", "submissions": "465", "smtps": "465"}


@dataclass(slots=True)
class MasterService:
    columns: list[str]
    """Name, type, private, unprivileged, chroot, wake-up time and process limit."""
    command: str
    """With its arguments, but for the -o options."""
    options: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """As postconf names it: smtp/inet."""
        return "/".join(self.columns[:2])

    @property
    def program(self) -> str:
        return self.command.split()[0]

    @property
    def chroot(self) -> str:
        return self.columns[4]

    @property
    def host(self) -> str:
        return self.columns[0].rpartition(":")[0].strip("[]")

    @property
    def port(self) -> str:
        port = self.columns[0].rpartition(":")[2]
        return _PORTS.get(port, port) if self.columns[1] == "inet" else ""


def written_option(name: str, value: str) -> str:
    return f"-o {{{name}={value}}}" if re.search(r"\s", value) else f"-o {name}={value}"


@dataclass(slots=True)
class PostfixConfiguration:
    main: dict[str, str]
    """What main.cf sets, as written."""
    services: dict[str, MasterService]
    defaults: Mapping[str, str]
    expanded: Mapping[str, str]
    """Each parameter and each SERVICE/TYPE/option as it was read, with $names replaced."""

    @classmethod
    def read(cls) -> Self:
        services = {}
        for line in _postconf("-M").splitlines():
            *columns, command = line.split(None, 7)
            service = MasterService(columns, command)
            services[service.key] = service
        for path, value in _parameters("-P").items():
            key, _, name = path.rpartition("/")
            services[key].options[name] = value
            services[key].command = services[key].command.replace(f" {written_option(name, value)}", "", 1)
        return cls(_parameters("-n"), services, _parameters("-d"), _parameters("-x") | _parameters("-Px"))

    def copy(self) -> Self:
        return replace(self, main=dict(self.main), services=deepcopy(self.services))

    def written(self, name: str, service: MasterService | None = None) -> str:
        """The value that applies, with its $names."""
        if service and name in service.options:
            return service.options[name]
        return self.main.get(name, self.defaults.get(name, ""))

    def home_of(self, name: str, service: MasterService | None) -> tuple[dict[str, str], str]:
        """Where a list must be changed to apply to that service, and what separates its members there."""
        return (service.options, ",") if service and name in service.options else (self.main, ", ")

    def value(self, name: str, service: MasterService | None = None) -> str:
        """The value that applied when the files were read."""
        general = self.expanded.get(name, "")
        return self.expanded.get(f"{service.key}/{name}", general) if service else general

    def submission_services(self) -> list[MasterService]:
        return [service for service in self._smtp_servers() if service.port in ("587", "465")]

    def inbound_services(self) -> list[MasterService]:
        """Those of port 25, also behind postscreen. Without any, those on other ports than submission's."""
        servers = self._smtp_servers()
        usual = [service for service in servers if service.port == "25" or service.columns[1] == "pass"]
        return usual or [service for service in servers if service.port not in ("587", "465", "")]

    def hides_session(self, service: MasterService) -> bool:
        """Whether its Received header leaves out the client and the login, as on 3.10's submission ports."""
        return self.value("smtpd_hide_client_session", service).lower() == "yes"

    def is_at_least(self, *version: int) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.value("mail_version")))) >= version

    def _smtp_servers(self) -> list[MasterService]:
        return [
            service
            for service in self.services.values()
            if service.program == "smtpd" and service.options.get("syslog_name") != RETURN_LOG_NAME
        ]


def items_of(value: str) -> list[str]:
    """The members of a list. Commas and spaces inside braces do not separate."""
    items, depth = [""], 0
    for char in value:
        depth += (char == "{") - (char == "}")
        if depth <= 0 and (char == "," or char.isspace()):
            items.append("")
        else:
            items[-1] += char
    return [item for item in items if item]


def find_program(name: str) -> str | None:
    # Postfix's commands are in sbin, which is not on an ordinary user's PATH.
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/usr/local/sbin")


def _parameters(flag: str) -> dict[str, str]:
    pairs = (line.partition(" =") for line in _postconf(flag).splitlines())
    return {name: value.strip() for name, _, value in pairs}


def _postconf(flag: str) -> str:
    if not (program := find_program("postconf")):
        raise SpamdError("postconf is not installed; run this on the machine that runs Postfix")
    done = subprocess.run([program, flag], capture_output=True, text=True, errors="surrogateescape")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].rpartition("fatal: ")[2]
        raise SpamdError(f"cannot read Postfix's configuration: {cause}")
    return done.stdout
