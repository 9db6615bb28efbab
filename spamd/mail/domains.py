"""Domain names in one spelling, and the organisation that each belongs to. No text makes these raise."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

LONGEST_DOMAIN = 253


def normal_domain(text: str) -> str:
    """In lower case and without a final dot. International labels are in their xn-- form if they have one."""
    if text.isascii() or len(text) > LONGEST_DOMAIN:
        return text.lower().removesuffix(".")
    # The standard library's codec is IDNA 2003, which takes straße.de for strasse.de.
    import idna

    try:
        text = idna.uts46_remap(text, std3_rules=False)
    except idna.IDNAError:
        return text.lower().removesuffix(".")
    labels = text.removesuffix(".").split(".")
    return ".".join(each if each.isascii() else "xn--" + each.encode("punycode").decode() for each in labels)


def unicode_domain(domain: str) -> str:
    """A normal domain as people write it."""
    return ".".join(map(_in_unicode, domain.split("."))) if "xn--" in domain else domain


def organisation(domain: str) -> str:
    """The registered domain (RFC 7489, 3.2): example.co.uk for Mail.Example.co.uk.

    A public suffix, or text that is no domain, comes back whole. Callers must tell IP addresses apart.
    """
    if len(domain) > LONGEST_DOMAIN:
        return domain.lower()
    return _registered(domain) or normal_domain(domain)


def is_public_suffix(domain: str) -> bool:
    """Whether unrelated owners register names below it, as with com or co.uk."""
    return not _registered(domain)


def is_within(domain: str, parent: str) -> bool:
    """Whether a normal domain is the parent or one of its subdomains."""
    return domain == parent or domain.endswith("." + parent)


@lru_cache(maxsize=4096)
def _registered(domain: str) -> str:
    domain = normal_domain(domain)
    found = _suffixes().privatesuffix(unicode_domain(domain))
    return ".".join(domain.split(".")[-1 - found.count(".") :]) if found else ""


def _in_unicode(label: str) -> str:
    try:
        return label[4:].encode().decode("punycode") if label.startswith("xn--") else label
    except UnicodeError:
        return label


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    # Encoding every suffix would make loading six times slower, so names are looked up in Unicode.
    return PublicSuffixList(accept_encoded_idn=False)
