"""Log lines, as text or JSON. Whatever a peer sent stays one line of plain text in them."""

import json
import logging
import re
import sys
import time

log = logging.getLogger("spamd")

_BARE = re.compile(r"[\w.:@/+<>-]+", re.ASCII)


def printable(text: str) -> str:
    """Escape line breaks, terminal controls and undecodable bytes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def event(name: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Log a named event with fields, leaving out those that are None."""
    if log.isEnabledFor(level):
        # Log.handle skips the search for the caller's frame, which costs more than the line.
        record = logging.LogRecord(log.name, level, "", 0, name, None, None)
        record.fields = {key: value for key, value in fields.items() if value is not None}
        log.handle(record)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        words = [_stamp(record), record.levelname.lower(), printable(record.getMessage())]
        for key, value in _fields(record).items():
            text = str(value)
            words.append(f"{key}={text if _BARE.fullmatch(text) else json.dumps(text)}")
        return " ".join(words)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = {"time": _stamp(record), "level": record.levelname.lower(), "event": record.getMessage()}
        return json.dumps(head | _fields(record), default=str)


def _stamp(record: logging.LogRecord) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))


def _fields(record: logging.LogRecord) -> dict[str, object]:
    fields: dict[str, object] = getattr(record, "fields", {})
    if not record.exc_info or not record.exc_info[0]:
        return fields
    # An exception's own text may quote a message or a password, so only its kind and place are logged.
    kind, _, trace = record.exc_info
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f"{trace.tb_frame.f_globals.get('__name__')}:{trace.tb_lineno}" if trace else "unknown"
    return fields | {"fault": kind.__name__, "at": place}


def configure(format: str, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if format == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.raiseExceptions = False
    log.setLevel(level.upper())
