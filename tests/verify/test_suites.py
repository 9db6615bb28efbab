"""The public suites for SPF and ARC, from the folder that SPAMD_SUITES names, or else ../shared/suites."""

import ipaddress
import os
from pathlib import Path

import pytest
import yaml

from spamd.dns.answer import FAILED, NO_SUCH_NAME, Answer
from spamd.senders.client import Client
from spamd.verify.arc import check_arc
from spamd.verify.canonical import SignedMessage
from spamd.verify.spf import check_spf
from tests.support.signing import lookups_in, texts


def scenarios(name):
    file = Path(os.environ.get("SPAMD_SUITES") or Path(__file__).parents[3] / "shared/suites") / name
    if not file.exists():
        pytest.skip(f"{file} is missing")
    return list(yaml.safe_load_all(file.read_text()))


def spf_zone(zonedata):
    """As the suite asks, a record of type SPF also stands for a TXT record where there is none."""
    zone = {name.lower(): entries for name, entries in zonedata.items()}

    def answer(name, kind, aliases=0):
        if name not in zone:
            return NO_SUCH_NAME
        entries = [pair for entry in zone[name] if entry != "TIMEOUT" for pair in entry.items()]
        if alias := dict(entries).get("CNAME"):
            return FAILED if aliases > 5 else answer(alias.lower().rstrip("."), kind, aliases + 1)
        wanted = "SPF" if kind == "TXT" and "TXT" not in dict(entries) else kind
        values = [value for each, value in entries if each == wanted and value != "NONE"]
        if not values and "TIMEOUT" in zone[name]:
            return FAILED
        if kind in ("MX", "PTR"):
            return Answer(tuple((each[1] if kind == "MX" else each).lower().rstrip(".") for each in values))
        return Answer(tuple("".join(each) for each in values))

    return answer


async def test_every_case_of_the_spf_suite_gets_its_result():
    wrong, count = {}, 0
    for scenario in scenarios("rfc7208-tests.yml"):
        for name, case in scenario["tests"].items():
            address = ipaddress.ip_address(case["host"])
            client = Client(getattr(address, "ipv4_mapped", None) or address, case["helo"].lower())
            outcome = await check_spf(client, case["mailfrom"], lookups_in(spf_zone(scenario["zonedata"])))
            count += 1
            if outcome not in (case["result"] if isinstance(case["result"], list) else [case["result"]]):
                wrong[name] = outcome, case["result"]
    assert (wrong, count) == ({}, 203)


async def test_every_case_of_the_arc_suite_gets_its_result():
    wrong, count = {}, 0
    for scenario in scenarios("arc-validation-tests.yml"):
        for name, case in scenario["tests"].items():
            message = SignedMessage(lambda case=case: [case["message"].encode()])
            chain = await check_arc(message, lookups_in(texts(scenario["txt-records"])))
            count += 1
            # Three cases name no result for a seal that says cv=fail. RFC 8617, 5.2 calls that a failure.
            if chain.outcome != (case["cv"].lower() or "fail"):
                wrong[name] = chain.outcome, case["cv"]
    assert (wrong, count) == ({}, 171)
