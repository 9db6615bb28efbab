"""Files that a command writes."""

from pathlib import Path


def output_file(name: str) -> Path:
    """An argument type. Whoever types - expects a pipe, and would not look for a file of that name."""
    if name in ("-", ""):
        raise ValueError("give a file name; this cannot go to standard output.")
    return Path(name)
