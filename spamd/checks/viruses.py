"""Has ClamAV's daemon scan the whole message."""

import asyncio
import os
import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from logging import WARNING
from typing import Any

from spamd.checks.check import Case, Check, Findings
from spamd.config.addresses import Address
from spamd.core import Finding, Sign
from spamd.logs import event
from spamd.wire import clamd

_TOO_LARGE = Sign("too_large_for_clamd", prior=1.0, family="attachment")
_MARGIN_SECONDS = 0.5
"""The runner lets a message go on without a check that is late, so this one must give up first."""


class Viruses(Check):
    sees_outgoing_mail = True
    signs = (_TOO_LARGE,)

    @property
    def is_on(self) -> bool:
        return self.site.settings.clamav.address is not None

    async def run(self, case: Case) -> Findings:
        settings = self.site.settings.clamav
        assert settings.address
        seconds = case.deadline - time.monotonic() - _MARGIN_SECONDS
        result = await ask_clamd(settings.address, clamd.request(case.chunks()), seconds)
        case.virus_scan = result.kind
        if result.kind != "clean":
            event("virus scan", WARNING, id=case.mail.identity, result=result.kind, detail=result.detail)
        if result.kind == "failed":
            detail = f"it was not scanned for viruses, as clamd is away: {result.detail}"
            return [Finding("clamd_away", detail, action=settings.when_away)]
        case.looked_for.update(self.signs)
        if result.kind == "virus":
            detail = f"ClamAV found {result.detail}"
            return [Finding("virus", detail, allows=("spam",), reason="virus", action="reject")]
        if result.kind == "too_large":  # Deferring would not help: it will be as large the next time.
            return [
                _TOO_LARGE.found(f"it was not scanned for viruses, as it is past clamd's {result.detail}")
            ]
        return []


async def ask_clamd(address: Address, request: Iterable[bytes], seconds: float) -> clamd.Result:
    """On a bare socket, as asyncio's streams drop an answer that is followed by a reset."""
    loop, reply = asyncio.get_running_loop(), b""
    try:
        async with asyncio.timeout(seconds):
            with await _connect(address) as connection:
                with suppress(ConnectionError):  # Past its limit clamd answers at once, and hangs up.
                    for piece in request:
                        await loop.sock_sendall(connection, piece)
                        await asyncio.sleep(0)  # A large message must not hold up the others.
                while b"\0" not in reply and len(reply) < clamd.MAX_REPLY:
                    if not (piece := await loop.sock_recv(connection, clamd.MAX_REPLY)):
                        break
                    reply += piece
    except TimeoutError:
        return clamd.Result("failed", "it did not answer in time")
    except OSError as error:
        return clamd.Result(
            "failed", os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        )
    return clamd.result_of(reply)


async def _connect(address: Address) -> socket.socket:
    loop = asyncio.get_running_loop()
    places: list[tuple[socket.AddressFamily, Any]] = [(socket.AF_UNIX, address.path)]
    if not address.path:
        found = await loop.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        places = [(family, place) for family, *_, place in found]
    for family, place in places:
        with ExitStack() as unless_connected:
            connection = unless_connected.enter_context(socket.socket(family))
            connection.setblocking(False)
            try:
                await loop.sock_connect(connection, place)
            except OSError:
                if place is places[-1][1]:
                    raise
            else:
                unless_connected.pop_all()
                break
    return connection
