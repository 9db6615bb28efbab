"""The domains at which anyone can get an address, so that one user there says nothing about another."""

import re

from spamd.mail.domains import organisation

_PROVIDERS = re.compile(
    r"(?:gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|icloud|me|mac|proton|protonmail|pm|gmx|web"
    r"|mail|yandex|zoho|fastmail|tuta|tutanota|qq|163|126|naver|orange|libero|t-online|seznam"
    r"|rocketmail|zohomail|posteo|freenet|freemail|laposte|wanadoo|comcast|btinternet|sina|rediffmail)\."
)


def is_public_provider(domain: str) -> bool:
    return bool(_PROVIDERS.match(organisation(domain)))
