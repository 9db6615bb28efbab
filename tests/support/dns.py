"""Name servers on loopback: a small one that can misbehave, and a real one."""

import heapq
import itertools
import select
import socket
import subprocess
import threading
import time

import dns.flags
import dns.message
import dns.name
import dns.query
import dns.rcode
import dns.rdata
import dns.rdatatype
import dns.rdtypes.ANY.TXT
import dns.rrset

from tests.support.ports import free_port, is_open, need, wait_until


class NameServer:
    """A context manager, which answers from a thread. Give spamd `dns=server.settings`.

    `add("example.org", "TXT", "v=spf1 -all")` adds records; any other name does not exist. `faults` maps a
    zone ("" for all) to seconds of delay, or to "silent", "servfail", "refused", "garbage" or "wrong-id".
    `asked` lists each (name, type).
    """

    def __init__(self, ttl=300):
        self.ttl, self.records, self.faults, self.asked = ttl, {}, {}, []
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.settings = {"servers": [self.address], "timeout_seconds": 15}

    def add(self, name, kind, *values):
        records = self.records.setdefault(name.lower(), {}).setdefault(kind, [])
        for value in values:
            if kind == "TXT":
                strings = [value[at : at + 255].encode() for at in range(0, len(value) or 1, 255)]
                records.append(dns.rdtypes.ANY.TXT.TXT(1, dns.rdatatype.TXT, strings))
            else:
                records.append(dns.rdata.from_text("IN", kind, value, dns.name.root, relativize=False))
        return self

    def __enter__(self):
        self._udp = socket.socket(type=socket.SOCK_DGRAM)
        self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._udp.bind(("127.0.0.1", self.port))
        self._tcp = socket.create_server(("127.0.0.1", self.port))
        self._is_running = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_running = False
        self._thread.join()
        self._udp.close()
        self._tcp.close()

    def _serve(self):
        due, order = [], itertools.count()
        while self._is_running:
            pause = min(0.05, max(0, due[0][0] - time.monotonic())) if due else 0.05
            ready = select.select([self._udp, self._tcp], [], [], pause)[0]
            if self._udp in ready:
                data, peer = self._udp.recvfrom(4096)
                query = dns.message.from_wire(data)
                delay, reply = self._reply(query, max(512, query.payload))
                if reply:
                    heapq.heappush(due, (time.monotonic() + delay, next(order), reply, peer))
            if self._tcp in ready:
                with self._tcp.accept()[0] as connection:
                    query, _ = dns.query.receive_tcp(connection, time.time() + 10)
                    dns.query.send_tcp(connection, self._reply(query, 65_535)[1])
            while due and due[0][0] <= time.monotonic():
                self._udp.sendto(*heapq.heappop(due)[2:])

    def _reply(self, query, room):
        question, response = query.question[0], dns.message.make_response(query, recursion_available=True)
        name, kind = question.name.to_text(True).lower(), dns.rdatatype.to_text(question.rdtype)
        self.asked.append((name, kind))
        zones = [zone for zone in self.faults if not zone or f".{name}".endswith(f".{zone}")]
        fault = self.faults[max(zones, key=len)] if zones else 0
        if fault in ("silent", "garbage"):
            return 0, b"" if fault == "silent" else query.to_wire()[:2] + b"\x81" * 40
        if fault in ("servfail", "refused"):
            response.set_rcode(dns.rcode.from_text(fault))
        elif records := self.records.get(name, {}).get(kind):
            response.answer.append(dns.rrset.from_rdata_list(question.name, self.ttl, records))
        else:
            response.set_rcode(dns.rcode.NOERROR if name in self.records else dns.rcode.NXDOMAIN)
            response.authority.append(
                dns.rrset.from_text(".", self.ttl, "IN", "SOA", f". . 1 1 1 1 {self.ttl}")
            )
        response.id ^= fault == "wrong-id"
        return 0 if isinstance(fault, str) else fault, response.to_wire(max_size=room, prefer_truncation=True)


class Dnsmasq:
    """A context manager. It knows only `records`, as (name, type, value), and the zones in `forwards`.

    `forwards` maps a zone to the port of another server on loopback, such as rbldnsd.
    """

    def __init__(self, records=(), forwards=None):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.settings = {"servers": [self.address], "timeout_seconds": 15}
        options = {"TXT": "txt-record", "A": "host-record", "AAAA": "host-record", "MX": "mx-host"}
        options["PTR"] = "ptr-record"
        self._command = [need("dnsmasq"), "-k", "-C", "/dev/null", "--pid-file=", "--no-resolv", "--no-hosts"]
        self._command += ["--local=/#/", "--local-ttl=300", "-z", "-a", "127.0.0.1", "-p", str(self.port)]
        self._command += [f"--{options[kind]}={name},{value}" for name, kind, value in records]
        self._command += [f"--server=/{zone}/127.0.0.1#{port}" for zone, port in (forwards or {}).items()]

    def __enter__(self):
        self._process = subprocess.Popen(self._command)
        wait_until(lambda: self._process.poll() is not None or is_open(self.port), "dnsmasq to start")
        assert self._process.poll() is None, "dnsmasq did not start"
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
