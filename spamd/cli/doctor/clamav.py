"""Whether clamd scans, and takes messages as large as spamd does."""

import asyncio
from collections.abc import Iterator

from spamd.checks.viruses import ask_clamd
from spamd.cli.doctor.result import Result
from spamd.config.schema import Settings
from spamd.wire import clamd

_SECONDS = 10.0
_SECONDS_TO_REFUSE = 1.0


def examine_clamav(settings: Settings) -> Iterator[Result]:
    if not (address := settings.clamav.address):
        return
    result = asyncio.run(ask_clamd(address, clamd.request([b"Subject: a test\n\nof spamd\n"]), _SECONDS))
    if result.kind != "clean":
        outcome = "is deferred" if settings.clamav.when_away == "defer" else "is not scanned for viruses"
        fix = "start clamd, which needs its signatures first, or correct [clamav] address"
        yield Result("fail", f"clamd at {address} does not scan ({result.detail}), so mail {outcome}", fix)
        return
    yield Result("ok", f"clamd at {address} scans mail")
    largest = settings.limits.max_message_bytes
    if asyncio.run(ask_clamd(address, clamd.announcing(largest), _SECONDS_TO_REFUSE)).kind == "too_large":
        yield Result(
            "warn",
            "clamd takes less than [limits] max_message_bytes, so the largest messages pass unscanned",
            f"set StreamMaxLength and MaxFileSize to {(largest >> 20) + 1}M in clamd.conf",
        )
