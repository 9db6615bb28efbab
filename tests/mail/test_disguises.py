"""Text that is written backwards to be shown forwards, and links behind a redirector."""

from pathlib import Path

import pytest

from spamd.mail.reader import read_mail
from spamd.model.features.structure import describe_links

CASES = Path(__file__).parent / "disguises"


def case(name):
    return read_mail((CASES / f"{name}.eml").read_bytes())


def part_of(text, subtype):
    [part] = read_mail(f"Content-Type: text/{subtype}; charset=utf-8\n\n{text}".encode()).parts
    return part


def test_a_reversed_pitch_reads_like_the_plain_one():
    assert case("reversed-text").parts[0].text == case("reversed-reference").parts[0].text


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("a \u202eezirp hsac\u202c b", "a cash prize b"),
        ("\u202eezirp\nnext line", "prize\nnext line"),
        ("\u202ewon \u202d100\u202c niw", "win 100 now"),
        ("\u202eשלום עולם\u202c", "שלום עולם"),
    ],
)
def test_bidi_controls(written, shown):
    assert part_of(written, "plain").text == shown


def test_a_reversed_subject():
    assert read_mail("Subject: \u202eezirp hsac\n\ntext".encode()).subject == "cash prize"


@pytest.mark.parametrize(
    ("html", "shown"),
    [
        ("<bdo dir=rtl>ezi<b>rp\nhsa</b>c</bdo> now", "cash prize now"),
        ("<p style='direction:rtl;unicode-bidi:bidi-override'>ezirp<br>hsac", "prize cash"),
        ("<style>i{unicode-bidi:bidi-override}</style><div dir=rtl><i>ezirp</i></div>", "prize"),
        ("&#8238;ezirp&#8236; now", "prize now"),
        ("<p dir=rtl>cash prize", "cash prize"),
        ("<div style='direction:rtl;unicode-bidi:bidi-override'><p>cash prize</div>", "cash prize"),
    ],
)
def test_reversal_by_markup_or_style(html, shown):
    assert part_of(html, "html").text.split() == shown.split()


def test_the_target_of_a_redirector_is_among_the_hosts():
    assert {"prize-desk.example", "search.example"} <= set(describe_links(case("redirect-encoded")).split())


@pytest.mark.parametrize(
    "query",
    [
        "q=https://prize.example/a&x=1",
        "url=HTTPS%3a%2f%2fprize.example%2Fa",
        "u=https%253A%252F%252Fprize.example%252Fa",
        "u=a1aHR0cHM6Ly9wcml6ZS5leGFtcGxlL2E",
        "u=https%3A%2F%2Fsecond.example%2F%3Fto%3Dhttps%253A%252F%252Fprize.example%252Fa",
    ],
)
def test_each_spelling_of_a_target_is_found_in_plain_text_too(query):
    assert (
        part_of(f"see https://search.example/?{query} now", "plain").links[-1].lower()
        == "https://prize.example/a"
    )
