"""Puts one question to the name servers, over UDP and if need be TCP. It loads dnspython, which is slow."""

import asyncio
import os
import socket
from collections.abc import Sequence
from typing import Any

import dns.asyncquery
import dns.exception
import dns.message
import dns.name
import dns.rcode
import dns.rdatatype
import dns.resolver

from spamd.config.dns import NameServer
from spamd.dns.answer import FAILED, Answer, Question, RecordType

_UDP_BYTES = 1232
"""Larger datagrams may be split on their way, and get lost."""
_NEGATIVE_SECONDS = 60
"""For a negative answer that does not say how long it holds."""


def system_servers() -> list[NameServer]:
    try:
        system = dns.resolver.Resolver(os.environ.get("SPAMD_RESOLV_CONF", "/etc/resolv.conf"))
    except (dns.exception.DNSException, ValueError):
        return []
    return [NameServer(str(address), 53) for address in system.nameservers]


async def exchange(question: Question, servers: Sequence[NameServer], seconds: float) -> tuple[Answer, int]:
    """The answer and its TTL.

    The servers are asked in turn, and a lone one twice, as a datagram can get lost. An earlier try stays open
    meanwhile, so that a slow answer still counts.
    """
    name, kind = question
    query = dns.message.make_query(
        dns.name.Name([*name.encode().split(b"."), b""]), kind, use_edns=0, payload=_UDP_BYTES
    )
    turns = list(servers) * (2 if len(servers) == 1 else 1)
    tries: set[asyncio.Task[tuple[Answer, int]]] = set()
    try:
        async with asyncio.timeout(seconds):
            while turns or tries:
                if turns:
                    tries.add(asyncio.create_task(_ask(query, kind, turns.pop(0))))
                patience = seconds / (len(servers) + 2) if turns else None
                done, tries = await asyncio.wait(tries, timeout=patience, return_when="FIRST_COMPLETED")
                for answer, ttl in (each.result() for each in done):
                    if not answer.failed:
                        return answer, ttl
    except TimeoutError:
        pass
    finally:
        for each in tries:
            each.cancel()
    return FAILED, 0


async def _ask(query: dns.message.Message, kind: RecordType, server: NameServer) -> tuple[Answer, int]:
    try:
        try:
            response = await _over_udp(query, server)
        except dns.message.Truncated:
            response = await dns.asyncquery.tcp(query, server.host, port=server.port)
        return read_response(response, kind)
    except (OSError, EOFError, dns.exception.DNSException):
        return FAILED, 0


async def _over_udp(query: dns.message.Message, server: NameServer) -> dns.message.Message:
    """Each try has its own socket, and so a port that a forger must guess (RFC 5452, 9.2)."""
    family = socket.AF_INET6 if ":" in server.host else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as sock:
        sock.setblocking(False)
        sock.connect((server.host, server.port))
        sock.send(sent := query.to_wire())
        while True:
            data = await asyncio.get_running_loop().sock_recv(sock, 4096)
            if data[:2] == sent[:2]:
                response = dns.message.from_wire(data, raise_on_truncation=True)
                if query.is_response(response):
                    return response
            await asyncio.sleep(0)  # A flood of stray datagrams must not hold the loop.


def read_response(response: dns.message.Message, kind: RecordType) -> tuple[Answer, int]:
    code = response.rcode()
    if code not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
        return FAILED, 0
    if not isinstance(response, dns.message.QueryMessage):
        return FAILED, 0
    found = response.resolve_chaining()
    if found.answer:
        return Answer(tuple([_text(record, kind) for record in found.answer])), found.minimum_ttl
    authorities = {each.rdtype for each in response.authority}
    if dns.rdatatype.SOA in authorities:
        return Answer(exists=code == dns.rcode.NOERROR), found.minimum_ttl
    if dns.rdatatype.NS in authorities and code == dns.rcode.NOERROR:
        return FAILED, 0  # A server that does not recurse only points to others (RFC 2308, 2.2).
    return Answer(exists=code == dns.rcode.NOERROR), min(found.minimum_ttl, _NEGATIVE_SECONDS)


def _text(record: Any, kind: RecordType) -> str:
    if kind == "TXT":
        return b"".join(record.strings).decode("latin-1")
    if kind in ("A", "AAAA"):
        return str(record.address)
    host = record.exchange if kind == "MX" else record.target
    return b".".join(host.labels[:-1]).lower().decode("latin-1")
