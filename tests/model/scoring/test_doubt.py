"""Mail that the lessons cannot decide is unsure."""

import random

import pytest

from tests.support.learner import Learner, message


def invoice(number):
    """They differ in their numbers, and inside a file that spamd cannot read."""
    text = f"Dear customer, invoice {7919 * number} is attached. Payment is due within 30 days."
    built = message(text, subject=f"Your invoice {number}", sender="Accounts <billing@vendor.example>")
    built.add_attachment(random.Random(number).randbytes(900), "application", "octet-stream", filename="bill")
    return built


def taught(*runs):
    learner = Learner(100)
    for number, label in enumerate(label for label, count in runs for _ in range(count)):
        learner.teach(invoice(number), label)
    return learner


@pytest.mark.parametrize("count", [5, 40])
@pytest.mark.parametrize(("first", "last"), [("ham", "spam"), ("spam", "ham")])
def test_mail_that_looks_alike_and_was_taught_both_ways_is_unsure(first, last, count):
    learner = taught((first, count), (last, count))
    assert {learner.verdict(invoice(number)).kind for number in range(100, 110)} == {"unsure"}


@pytest.mark.parametrize(("label", "slip"), [("ham", "spam"), ("spam", "ham")])
def test_one_slip_among_many_lessons_leaves_the_verdict_firm(label, slip):
    assert taught((label, 20), (slip, 1)).verdict(invoice(100)).kind == label
