import random
import zlib

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.core import SLOTS
from spamd.mail.content import Mail, Part
from spamd.model.features import VERSION, groups, tokenise
from spamd.model.features.tokeniser import MAX_FEATURES
from spamd.model.features.words import split_words
from tests.support.learner import message, names_of


def plain(text, subject="", headers=()):
    return Mail("0" * 32, dict(headers).get("from", ""), subject, headers, (Part("text/plain", text=text),))


def test_features_change_only_with_the_version():
    headers = (("from", "Ann <ann@example.org>"), ("date", "Mon, 1 Feb 2021 10:00:00 +0100"))
    features = tokenise(plain("Save $20 at http://shop.example/now, 免费!", "Héllo", headers)).features
    fingerprint = zlib.crc32(features.slots.astype("<u4").tobytes() + features.groups.tobytes())
    assert (VERSION, fingerprint) == (3, 839497199)


def test_features_are_named_in_readable_words():
    names = names_of(message("Claim your PRIZE, now", subject="Free offer", sender="Bob <Bob@Deals.example>"))
    expected = {
        "subject: free offer",
        "your prize",
        "PRIZE,",
        "sender: bob@deals.example",
        "from: deals",
    }
    assert expected | {'shaped like "Claim your" (Aaaaa aaaa)'} <= names
    assert "免费" in names_of(message("完全免费"))


def test_a_word_is_a_different_feature_in_each_field():
    assert {"prize", "subject: prize", "x-note: prize"} <= names_of(
        plain("prize", "prize", (("x-note", "prize"),))
    )


def test_repeating_words_adds_no_feature():
    once, often = (tokenise(plain("buy now " * times)).features for times in (10, 100))
    assert np.array_equal(once.slots, often.slots)


def test_when_a_message_was_sent_is_no_evidence():
    def sent(date):
        return tokenise(
            plain("hi", headers=(("received", f"from a by b; {date}"), ("date", date)))
        ).features.slots

    assert np.array_equal(sent("Mon, 11 Feb 2002 10:00:00 +0100"), sent("Fri, 25 Dec 2026 23:59:01 +0100"))


def test_the_tokeniser_reads_the_words_that_split_words_gives():
    text = "Ｂｕｙ сhеар pills, déjà vu; скидка 免费发票 พิเศษ"
    assert set(split_words(text)) - {"票พิ"} <= names_of(plain(text))


def test_different_words_rarely_share_a_slot():
    slots = set()
    for start in range(0, 20_000, 500):
        tokens = tokenise(plain(" ".join(f"w{number}" for number in range(start, start + 500))))
        slots |= set(tokens.features.slots.tolist())
    assert len(slots) > 0.99 * 40_000


def test_a_huge_message_has_bounded_features_from_all_its_fields():
    rng = random.Random(0)
    text = "".join(chr(rng.randrange(0x4E00, 0x9000)) for _ in range(100_000))
    headers = tuple((f"x-{number}", "a b c d " * 500) for number in range(1000))
    features = tokenise(plain(text, text, headers)).features
    assert len(features.slots) == MAX_FEATURES
    assert {groups.HEADER, groups.SUBJECT, groups.BODY} <= set(features.groups.tolist())


TEXT = st.text(st.characters(), max_size=60) | st.text("a :;/@.\0\u200b免ж\ud800", max_size=60)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(TEXT, TEXT, st.sampled_from(["from", "date", "received", "x-a"]))
def test_any_text_gives_ordered_features_with_printable_names(text, value, name):
    part = Part(value, value, value, value, 1, text, text, text, (f"http://{text}",), b"x")
    tokens = tokenise(Mail("0" * 32, value, text, ((name, value),), (part,)))
    slots = tokens.features.slots
    assert slots.dtype == np.uint32 and np.all(slots[1:] > slots[:-1]) and slots[-1] < SLOTS
    assert tokens.features.groups.shape == slots.shape
    assert all(tokens.name(index).isprintable() for index in range(len(slots)))
