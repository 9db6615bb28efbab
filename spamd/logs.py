"""Log lines, as text or JSON. Text from a peer is escaped, so it cannot start a line of its own."""

import json
import logging
import re
import time
from collections.abc import Mapping
from functools import lru_cache
from traceback import walk_tb

from spamd.log_output import LogOutput

log = logging.getLogger("spamd")
output = LogOutput()

_BARE = re.compile(r"[\w.:@/+<>-]+", re.ASCII)


def printable(text: str) -> str:
    """Escape line breaks, terminal controls and undecodable bytes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def event(name: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Log a named event with fields, leaving out those that are None."""
    # Every message logs an event, and building a LogRecord costs several times more than writing the line.
    if log.isEnabledFor(level):
        _lines.write(name, level, fields)


def configure(format: str, level: str) -> None:
    _lines.as_json = format == "json"
    logging.basicConfig(handlers=[_lines], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(level.upper())


class _Lines(logging.Handler):
    as_json = False

    def emit(self, record: logging.LogRecord) -> None:
        message, error = record.getMessage(), record.exc_info and record.exc_info[1]
        if record.name == "asyncio":
            # It goes on to quote a callback's arguments and the exception's text.
            message = re.split(r"[\n(<]", message)[0]
        self.write(message, record.levelno, _fault(error) if error else {})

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
        output.write(line + "\n")


_lines = _Lines()


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def _fault(error: BaseException) -> dict[str, object]:
    """Types and frames of an exception and its causes. Their text may quote mail or a password."""
    chain, parts = [error], []
    for each in chain:
        parts.append(f"{type(each).__name__}: {' > '.join(_frames(each))}")
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        causes = (each.__cause__ or each.__context__, *members)
        chain += [cause for cause in causes if cause is not None and cause not in chain]
    place = _frames(error)[-1].partition(" ")[0]
    return {"fault": type(error).__name__, "at": place, "traceback": "; caused by ".join(parts)}


def _frames(error: BaseException) -> list[str]:
    frames = walk_tb(error.__traceback__)
    names = [f"{frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}" for frame, line in frames]
    return names or ["unknown"]
