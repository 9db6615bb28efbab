"""What counts as a word."""

import re
import unicodedata

_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")


def split_words(text: str) -> list[str]:
    """The words of a text, normalised and folded."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower())
