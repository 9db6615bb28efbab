"""The [[rule]] tables, and what their patterns match."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

MAX_RULES = 200

Name = Annotated[str, Meta(max_length=60, description="a name of at most 60 characters")]
Weight = Annotated[float, Meta(ge=-100, le=100, description="log-odds from -100 to 100")]
Pattern = Annotated[str, Meta(pattern=r"^(?=.*\S).{1,1000}\Z", description="1 to 1,000 characters")]

_INVISIBLE = "\u00ad\u034f\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_LARGEST_REGEX, _REGEX_TEXT = 1_000, 32 << 10
"""In RE2's instructions and in bytes. At worst, a search takes as many steps as their product."""


@dataclass(frozen=True, slots=True)
class RuleSettings:
    name: Name
    subject: Pattern = ""
    body: Pattern = ""
    link: Pattern = ""
    attachment: Pattern = ""
    header: Mapping[str, Pattern] = field(default_factory=dict, hash=False)
    regex: bool = False
    verdict: Literal["spam", "ham", "reject"] | None = None
    weight: Weight = 0.0
    domain: str | None = None
    """The one domain for whose users it holds."""

    def patterns(self) -> list[tuple[str, str]]:
        """Each with the place where it must match. A header's place is its name and a colon."""
        places = [(place, getattr(self, place)) for place in ("subject", "link", "attachment", "body")]
        headers = [(name.strip(": ").lower() + ":", pattern) for name, pattern in self.header.items()]
        return headers + [(place, pattern) for place, pattern in places if pattern]


def plain(text: str) -> str:
    """In lower case, with single spaces, and with neither invisible characters nor fancy forms of letters."""
    if not text.isascii():
        for character in _INVISIBLE:
            text = text.replace(character, "")
        text = unicodedata.normalize("NFKC", text)
    return " ".join(text.lower().split())


def matcher(pattern: str, is_regex: bool) -> Callable[[bytes], object]:
    """A test for plain text in UTF-8. RE2 never backtracks, so its time is linear in the text."""
    if not is_regex:
        wanted = plain(pattern).encode()
        return lambda text: wanted in text
    import re2

    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = False, False, True
    try:
        compiled = re2.compile(b"(?m)" + pattern.encode(), options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None
    if compiled.programsize > _LARGEST_REGEX:
        raise ValueError("it is too large; shorten it, or its counted repeats")
    return lambda text: compiled.search(text[:_REGEX_TEXT])


def rule_conflicts(rules: Sequence[RuleSettings]) -> Iterator[str]:
    if len(rules) > MAX_RULES:
        yield f"there may be at most {MAX_RULES} [[rule]] tables"
    names = [rule.name for rule in rules]
    for rule in rules:
        where = f'[[rule]] "{rule.name}"'
        if not rule.name.strip() or names.count(rule.name) > 1:
            yield f"{where} needs a name of its own"
        if bool(rule.verdict) == bool(rule.weight):
            yield f"{where} needs either a verdict or a weight other than 0"
        if not rule.patterns():
            yield f"{where} needs a subject, body, link, attachment or header to match"
        for place, pattern in rule.patterns():
            if not place.isascii() or " " in place or place == ":":
                yield f'{where}: "{place[:-1]}" cannot be the name of a header'
            try:
                if matcher(pattern, rule.regex)(b""):
                    yield f"{where}: the pattern for {place.rstrip(':')} matches even an empty text"
            except ValueError as error:
                yield f"{where}: the regular expression for {place.rstrip(':')} cannot be used: {error}"
