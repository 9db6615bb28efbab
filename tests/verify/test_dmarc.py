import pytest

from spamd.dns.answer import FAILED, Answer
from spamd.senders.results import Result
from spamd.verify.dmarc import find_policy
from tests.support.signing import lookups_in, texts


async def judged(records, author, *results):
    """`records` maps a domain to its DMARC record after the version. Only www.bank.example has an address."""
    zone = {
        f"_dmarc.{name}": f"v=DMARC1; {it}" if isinstance(it, str) else it for name, it in records.items()
    }
    results = [Result(*each.split()) for each in results]
    dns = lookups_in(texts(zone | {"www.bank.example": Answer()}))
    policy = await find_policy(author, {(each.method, each.domain) for each in results}, dns)
    return policy.outcome(results), policy.request


@pytest.mark.parametrize(
    ("record", "author", "wanted"),
    [
        ("p=reject", "bank.example", "reject"),
        ("P = Reject ; pct=0; odd", "bank.example", "reject"),
        ("p=reject", "a.b.c.d.e.f.g.h.i.j.bank.example", "reject"),
        ("p=reject; sp=none", "www.bank.example", "none"),
        ("p=none; sp=quarantine; np=reject", "www.bank.example", "quarantine"),
        ("p=none; sp=quarantine; np=reject", "made-up.bank.example", "reject"),
        ("p=reject; t=y", "bank.example", "quarantine"),
        ("p=quarantine; t=y", "bank.example", "none"),
        ("p=rejected; rua=mailto:a@bank.example", "bank.example", "none"),
        ("p=reject; sp=odd", "bank.example", ""),
        (Answer(("v=DMARC1; p=reject", "v=DMARC1; p=reject")), "bank.example", ""),
        (Answer(("v=spf1 -all", "v=DMARC1; p=reject")), "bank.example", "reject"),
    ],
)
async def test_what_a_domain_asks_for(record, author, wanted):
    assert await judged({"bank.example": record}, author) == ("fail" if wanted else "none", wanted)


@pytest.mark.parametrize(
    ("records", "result", "outcome"),
    [
        ({}, "dkim pass www.bank.example", "pass"),
        ({}, "spf pass bounce.bank.example", "pass"),
        ({}, "dkim pass bank.example", "pass"),
        ({}, "spf pass evil.example", "fail"),
        ({}, "spf pass notbank.example", "fail"),
        ({}, "spf softfail www.bank.example", "fail"),
        ({}, "dkim temperror bank.example", "temperror"),
        ({}, "spf temperror evil.example", "fail"),
        ({"bank.example": "p=reject; adkim=s"}, "dkim pass bank.example", "fail"),
        ({"bank.example": "p=reject; adkim=s"}, "spf pass bank.example", "pass"),
        ({"bank.example": "p=reject; psd=y"}, "dkim pass other.bank.example", "fail"),
        ({"bank.example": "p=reject; psd=y"}, "dkim pass a.www.bank.example", "pass"),
        ({"shop.bank.example": "p=none; psd=n"}, "dkim pass shop.bank.example", "fail"),
        ({"www.bank.example": "p=reject; psd=n"}, "dkim pass bank.example", "fail"),
        ({"example": "p=none"}, "dkim pass evil.example", "fail"),
        ({"shop.bank.example": FAILED}, "dkim pass shop.bank.example", "temperror"),
        ({"evil.example": FAILED}, "dkim pass evil.example", "fail"),
        ({"bank.example": FAILED}, "spf fail www.bank.example", "temperror"),
    ],
)
async def test_which_passes_count_for_the_author(records, result, outcome):
    assert (await judged({"bank.example": "p=reject"} | records, "www.bank.example", result))[0] == outcome


async def test_a_walk_asks_eight_questions_at_most():
    asked = []
    await find_policy("a." * 100 + "example", (), lookups_in(lambda name, _: asked.append(name) or Answer()))
    assert len(asked) == 8
