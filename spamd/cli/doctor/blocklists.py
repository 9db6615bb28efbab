"""Whether each DNS list passes its test points."""

import asyncio
from collections.abc import Iterator

from spamd.checks.blocklists import Blocklist
from spamd.cli.doctor.result import Result
from spamd.config.schema import Settings
from spamd.dns.lookups import Lookups
from spamd.dns.resolver import Resolver

_FIX = "check its zone and its terms; most lists refuse public resolvers, so name your own in [dns] servers"


def examine_blocklists(settings: Settings) -> Iterator[Result]:
    lists = list(map(Blocklist, settings.blocklist))

    async def faults() -> list[str]:
        dns = Lookups(Resolver(settings.dns))
        return await asyncio.gather(*[each.fault(dns) for each in lists])

    for each, fault in zip(lists, asyncio.run(faults()), strict=True):
        if fault:
            yield Result("warn", f"the DNS list {each.sign.name} is left out, since it {fault}", _FIX)
        else:
            yield Result("ok", f"the DNS list {each.sign.name} passes its test points")
