"""Spam with a page of ham's words added, as a spammer who knew the site's mail would send it."""

from dataclasses import replace

from msgspec import structs

PAGE_WORDS = 500


def padded_with_ham(spam, ham, rng):
    """The Mail `spam`, with words drawn from the Mails in `ham` after its text or before it."""
    words = [word for mail in rng.sample(ham, 50) for part in mail.parts for word in part.text.split()[:300]]
    if not spam.parts:
        return spam
    first, *others = spam.parts
    pieces = [first.text, " ".join(rng.choices(words, k=PAGE_WORDS))]
    rng.shuffle(pieces)
    return replace(spam, parts=(structs.replace(first, text="\n".join(pieces)), *others))
