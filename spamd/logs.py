"""Log lines, as text or JSON. Whatever a peer sent stays one line of plain text in them."""

import json
import logging
import re
import sys
import time
from collections.abc import Mapping
from functools import lru_cache

log = logging.getLogger("spamd")

_BARE = re.compile(r"[\w.:@/+<>-]+", re.ASCII)


def printable(text: str) -> str:
    """Escape line breaks, terminal controls and undecodable bytes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def event(name: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Log a named event with fields, leaving out those that are None."""
    # There is one for each message, and a LogRecord would cost several times what the line does.
    if log.isEnabledFor(level):
        _lines.write(name, level, fields)


def configure(format: str, level: str) -> None:
    _lines.as_json = format == "json"
    logging.basicConfig(handlers=[_lines], level=logging.WARNING, force=True)
    log.setLevel(level.upper())


class _Lines(logging.Handler):
    as_json = False

    def emit(self, record: logging.LogRecord) -> None:
        self.write(record.getMessage(), record.levelno, _fault(record))

    def write(self, name: str, level: int, fields: Mapping[str, object]) -> None:
        stamp, grade = _stamp(int(time.time())), logging.getLevelName(level).lower()
        given = {key: value for key, value in fields.items() if value is not None}
        if self.as_json:
            line = json.dumps({"time": stamp, "level": grade, "event": name} | given, default=str)
        else:
            line = f"{stamp} {grade} {printable(name)}"
            for key, value in given.items():
                text = str(value)
                line += f" {key}={text if _BARE.fullmatch(text) else json.dumps(text)}"
        try:  # noqa: SIM105
            sys.stderr.write(line + "\n")
        except (OSError, ValueError):
            pass  # A full or closed log must not stop mail.


_lines = _Lines()


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def _fault(record: logging.LogRecord) -> dict[str, object]:
    """An exception's own text may quote a message or a password, so only its kind and place are logged."""
    if not record.exc_info or not record.exc_info[0]:
        return {}
    kind, _, trace = record.exc_info
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f"{trace.tb_frame.f_globals.get('__name__')}:{trace.tb_lineno}" if trace else "unknown"
    return {"fault": kind.__name__, "at": place}
