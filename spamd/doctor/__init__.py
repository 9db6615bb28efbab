"""Looks over an installation. It changes nothing and sends no mail."""

from collections.abc import Iterator

from spamd.config.schema import Settings
from spamd.doctor.finding import Finding
from spamd.doctor.network import examine_next_hops, examine_ports
from spamd.doctor.storage import examine_store

__all__ = ["examine"]


def examine(settings: Settings) -> Iterator[Finding]:
    yield from examine_store(settings)
    yield from examine_next_hops(settings)
    yield from examine_ports(settings)
