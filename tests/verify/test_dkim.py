import asyncio
import base64
import hashlib
import random
import subprocess
import tracemalloc

import dkim
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.dns.answer import FAILED
from spamd.mail.spool import Spool
from spamd.verify.canonical import BodyHasher, SignedMessage
from spamd.verify.dkim import MOST_CHECKED, check_dkim, signatures_to_check
from tests.support.ports import need
from tests.support.signing import key_pair, key_records, lookups_in, signed, texts

MAIL = (
    b"From: Bob <bob@bank.example>\r\nTo: ann@example.org\r\nSubject: your  statement\r\n\r\nHello, Ann.\r\n"
)
FORMS = ["simple/simple", "simple/relaxed", "relaxed/simple", "relaxed/relaxed"]
KEY = "rsa._domainkey.bank.example"


async def outcomes(raw, records=None, chunks=None):
    message = SignedMessage(chunks or (lambda: [raw[at : at + 50] for at in range(0, len(raw), 50)]))
    dns = lookups_in(texts(key_records("bank.example") | (records or {})))
    results = await check_dkim(signatures_to_check(message, ["bank.example"]), message, dns)
    return [result.outcome for result in results]


@pytest.mark.parametrize("selector", ["rsa", "ed"])
@pytest.mark.parametrize("forms", FORMS)
async def test_a_signature_holds_until_the_message_is_changed(selector, forms):
    raw = signed(MAIL, "bank.example", selector, forms)
    assert await outcomes(raw) == await outcomes(raw.replace(b"\r\n", b"\n")) == ["pass"]
    assert await outcomes(raw.replace(b"Hello", b"Hallo")) == ["fail"]
    assert await outcomes(raw.replace(b"statement", b"bill")) == ["fail"]


async def test_a_length_does_not_vouch_for_added_text():
    raw = signed(MAIL, "bank.example", length=True)
    assert await outcomes(raw) == ["pass"]
    assert await outcomes(raw + b"Pay here.\r\n") == ["policy"]


async def test_a_second_from_breaks_a_signature_that_names_only_one():
    raw = signed(MAIL, "bank.example", include_headers=[b"from", b"subject"])
    assert await outcomes(raw) == ["pass"]
    assert await outcomes(b"From: boss@bank.example\r\n" + raw) == ["fail"]


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (lambda record: "v=DKIM1; p=", "permerror"),
        (lambda record: record + "; h=sha1", "permerror"),
        (lambda record: record + "; s=tlsrpt", "permerror"),
        (lambda record: record[:-20], "permerror"),
        (lambda record: key_pair("ed")[1], "permerror"),
        (lambda record: key_pair("other", 1024)[1], "fail"),
        (lambda record: record + "; h=sha1:sha256; s=email; t=s;", "pass"),
        (lambda record: FAILED, "temperror"),
    ],
)
async def test_a_key_must_be_meant_for_this_use(change, outcome):
    assert await outcomes(signed(MAIL, "bank.example"), {KEY: change(key_pair("rsa")[1])}) == [outcome]


@pytest.mark.parametrize(("bits", "exponent"), [(512, 65537), (8200, 65537), (2048, 2**100 + 1)])
async def test_keys_that_are_weak_or_slow_to_use_are_refused(bits, exponent):
    def der(tag, data):
        return bytes([tag]) + (bytes([len(data)]) if len(data) < 128 else size(len(data))) + data

    def size(length):
        return b"\x81" + bytes([length]) if length < 256 else b"\x82" + length.to_bytes(2)

    numbers = [der(2, each.to_bytes(each.bit_length() // 8 + 1)) for each in (2**bits - 1, exponent)]
    record = "p=" + base64.b64encode(der(0x30, b"".join(numbers))).decode()
    assert await outcomes(signed(MAIL, "bank.example"), {KEY: record}) == ["permerror"]


async def test_sha1_and_a_subdomain_that_the_key_forbids_do_not_pass():
    assert await outcomes(signed(MAIL, "bank.example", signature_algorithm=b"rsa-sha1")) == ["permerror"]
    raw = signed(MAIL, "bank.example", identity=b"@news.bank.example")
    assert await outcomes(raw) == ["pass"]
    assert await outcomes(raw, {KEY: key_pair("rsa")[1] + "; t=s"}) == ["permerror"]


async def test_of_many_signatures_a_few_are_checked_and_the_authors_first():
    other = signed(MAIL, "other.example", "ed").removesuffix(MAIL)
    found = await outcomes(other * 100 + signed(MAIL, "bank.example"))
    assert found == ["pass"] + ["permerror"] * (MOST_CHECKED - 1)


async def test_a_header_past_the_limit_is_not_read():
    assert await outcomes(b"X: y\r\n" * 50_000 + signed(MAIL, "bank.example")) == ["permerror"]


async def test_a_large_message_is_verified_in_little_memory_while_the_loop_goes_on():
    raw, turns = (
        signed(MAIL + b"0123456789 " * 7 + b"\r\n" + (b"x" * 998 + b"\r\n") * 8_000, "bank.example"),
        0,
    )
    with Spool(None) as spool:
        spool.write(raw)
        checking = asyncio.create_task(outcomes(b"", chunks=spool.chunks))
        key_records("bank.example")
        tracemalloc.start()
        while not checking.done():
            turns += 1
            await asyncio.sleep(0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (checking.result(), peak < 1 << 20, turns > 30) == (["pass"], True, True)


@given(
    st.lists(st.sampled_from([b" ", b"\t", b"\r\n", b"a", b"\rb", b"\xff"])), st.integers(1, 5), st.booleans()
)
def test_a_body_hashes_as_in_dkimpy_however_it_is_cut(pieces, size, is_relaxed):
    body, hasher = b"".join(pieces) + b"\r\n", BodyHasher(is_relaxed)
    for at in range(0, len(body), size):
        hasher.feed(body[at : at + size])
    form = dkim.canonicalization.Relaxed if is_relaxed else dkim.canonicalization.Simple
    canonical = form.canonicalize_body(body)
    assert hasher.finish() == (hashlib.sha256(canonical).digest(), len(canonical))


def odd_messages(count, more_fields=()):
    """Signed, and then most of them changed in a way that some forms forgive."""
    chance = random.Random(6376)
    lines = [
        b"",
        b" ",
        b"plain",
        b"two  spaces",
        b"\ttab ",
        b".dot",
        b"From here",
        "grüße".encode(),
        b"x" * 900,
    ]
    fields = [b"Cc: a@example.org,\r\n\tb@example.org", b"Reply-To: c@example.org ", b"X-Odd: b=c; d"]
    fields += more_fields
    changes = [
        *[(b"", b"")] * 4,
        (b"Subject: your  statement", b"SUBJECT:your\r\n statement"),
        (b"To: ann", b"To: eve"),
        (b"\r\n\r\n", b"\r\nCc: added@example.org\r\n\r\n"),
        (b"\r\n\r\n", b"\r\nX-Added: yes\r\n\r\n"),
        (b"\r\n\r\n", b"\r\n\r\n\r\n"),
        (b"plain\r\n", b"plain \t\r\n"),
        (b"two  spaces", b"two spaces"),
        (b" bh=", b" bh=A"),
        (b" b=", b" b= "),
        (b"v=1;", b"v=2;"),
        (b" s=", b" s=gone"),
    ]
    for _ in range(count):
        header = MAIL.split(b"\r\n")[:3] + chance.choices(fields, k=chance.randrange(4))
        body = chance.choices(lines, k=chance.randrange(6))
        raw = b"".join(line + b"\r\n" for line in [*header, b"", *body])
        raw = signed(raw, "bank.example", chance.choice(["rsa", "ed"]), chance.choice(FORMS))
        yield raw.replace(*chance.choice(changes), 1) + chance.choice([b"", b"", b"\r\n\r\n", b"footer\r\n"])


async def test_it_agrees_with_dkimpy_on_odd_and_broken_messages():
    records, passes = key_records("bank.example"), 0
    for raw in odd_messages(200, [b"Cc:", b"Reply-To:  c@example.org"]):
        theirs = dkim.verify(raw, dnsfunc=lambda name, timeout: records.get(name.decode()[:-1], "").encode())
        assert (await outcomes(raw) == ["pass"]) == theirs, raw
        passes += theirs
    assert 60 < passes < 140


async def test_it_agrees_with_opendkim_on_odd_and_broken_messages(tmp_path):
    (tmp_path / "keys").write_text(
        "".join(f"{n} {text}\n" for n, text in key_records("bank.example").items())
    )
    (tmp_path / "conf").write_text(f"Mode v\nTestPublicKeys {tmp_path}/keys\n")
    passes = 0
    # Each field has one space after its colon. Read from a file, any other fails opendkim's simple form.
    for raw in odd_messages(100):
        (tmp_path / "message").write_bytes(raw)
        command = [need("opendkim"), "-x", tmp_path / "conf", "-t", tmp_path / "message"]
        said = subprocess.run(command, capture_output=True).stdout
        assert (await outcomes(raw) == ["pass"]) == (b"succeeded" in said), (raw, said)
        passes += b"succeeded" in said
    assert 30 < passes < 70
