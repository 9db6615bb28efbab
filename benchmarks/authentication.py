"""What checking senders costs: CPU with a warm cache, throughput with slow DNS, and memory for 50 MB.

Run: python -m benchmarks.authentication [--messages N]
"""

import argparse
import asyncio
import hashlib
import multiprocessing
import statistics
import tempfile
import time
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import uvloop
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from benchmarks.bounds import Bounds
from benchmarks.load import cpu_seconds, drive, megabytes, post, reset_peak
from spamd.checks.runner import Runner
from spamd.config.dns import DnsSettings
from spamd.config.dns import NameServer as Server
from spamd.core import Arrival
from spamd.mail.reader import read_mail
from tests.support.daemon import Daemon
from tests.support.dns import NameServer
from tests.support.learner import Learner
from tests.support.samples import sample, train
from tests.support.signing import key_pair

CLIENT, CONNECTIONS, DELAY = "192.0.2.1", 300, 0.2


@cache
def text_and_key():
    text = b"".join(sample("ham", number).partition(b"\r\n\r\n")[2] for number in range(200))
    return text, load_pem_private_key(key_pair("rsa")[0], None)


def signed_mail(domain, size=30_000):
    """It is written in the relaxed form, and so is quick to sign. dkimpy would take minutes."""
    text, key = text_and_key()
    body = (text * (size // len(text) + 1))[:size].rpartition(b"\r\n")[0] + b"\r\n"
    fields = f"from:news@{domain}\r\nto:ann@example.org\r\nsubject:news\r\n".encode()
    tags = f"v=1; a=rsa-sha256; c=relaxed/relaxed; d={domain}; s=rsa; h=from:to:subject".encode()
    own = b"dkim-signature:%s; bh=%s; b=" % (tags, b64encode(hashlib.sha256(body).digest()))
    return own + b64encode(key.sign(fields + own, PKCS1v15(), SHA256())) + b"\r\n" + fields + b"\r\n" + body


def route(domain):
    return f"/v1/classify?client={CLIENT}&helo=out.{domain}&sender=bounces@{domain}"


@contextmanager
def name_server(domains, delay=0):
    """It runs in a process of its own, so that its CPU is not counted."""
    server = NameServer().add("spf.provider.example", "TXT", f"v=spf1 ip4:198.51.100.0/24 ip4:{CLIENT} -all")
    server.faults[""] = delay
    for domain in domains:
        server.add(domain, "TXT", "v=spf1 include:spf.provider.example -all").add(
            f"out.{domain}", "A", CLIENT
        )
        server.add(f"_dmarc.{domain}", "TXT", "v=DMARC1; p=reject").add(domain, "MX", f"1 out.{domain}")
        server.add(f"rsa._domainkey.{domain}", "TXT", key_pair("rsa")[1])
    is_up = multiprocessing.Event()

    def serve():
        with server:
            is_up.set()
            time.sleep(3_600)

    process = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    process.start()
    try:
        is_up.wait(60)
        yield server
    finally:
        process.terminate()


async def warm_cache(count):
    """The milliseconds of CPU that all checks together add to a scan."""
    raw, bare, full = signed_mail("a.example"), Learner(100).filter, Learner(100).filter
    arrival = Arrival(CLIENT, "out.a.example", "bounces@a.example", ("ann@example.org",))
    bare.pipeline.checks = Runner(None, stages=())
    with name_server(["a.example"]) as server:
        full.adopt(replace(full.settings, dns=DnsSettings((Server("127.0.0.1", server.port),))), full.users)
        added, mail = [], read_mail(raw)
        for _ in range(9):
            seconds = []
            for filter in bare, full:
                started = time.process_time()
                for _ in range(count):
                    judged = await filter.pipeline.run(filter.pipeline.open(mail, arrival, lambda: [raw]))
                seconds.append(time.process_time() - started)
            assert judged.case.verified[:3] == ("pass", "pass", "pass")
            added.append((seconds[1] - seconds[0]) / count * 1000)
    return statistics.median(added)


@contextmanager
def daemon_for(domains, delay=0):
    with (
        name_server(domains, delay) as server,
        tempfile.TemporaryDirectory() as folder,
        train(Daemon(folder, dns=server.settings)) as daemon,
    ):
        yield daemon


def throughput(messages, delay):
    """Messages a second, and the worker's milliseconds of CPU for each."""
    with daemon_for({domain for domain, _ in messages}, delay) as daemon:

        def classify(message):
            answer = post(daemon.ports["http"], route(message[0]), message[1])
            assert b'"dkim":"pass"' in answer.replace(b" ", b""), answer

        classify(messages[0])
        before = cpu_seconds([daemon.process.pid])
        seconds = drive(classify, messages, CONNECTIONS)
        return len(messages) / seconds, (cpu_seconds([daemon.process.pid]) - before) / len(messages) * 1000


def memory_for_a_large_message():
    with daemon_for(["a.example"]) as daemon:
        daemon.post(route("a.example"), signed_mail("a.example"))
        raw, before = signed_mail("a.example", 50_000_000), megabytes(daemon.process.pid)
        reset_peak(daemon.process.pid)
        assert daemon.post(route("a.example"), raw)["authentication"]["dkim"] == "pass"
        return megabytes(daemon.process.pid, "VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=3_000)
    count, bounds = parser.parse_args().messages, Bounds()

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        added = runner.run(warm_cache(max(20, count // 15)))
    print(f"all checks add {added:.2f} ms of CPU to a signed 30 kB message, with a warm cache")
    bounds.at_most("ms that the checks add", added, 1)

    new = [(f"d{number}.example", signed_mail(f"d{number}.example")) for number in range(count)]
    runs = {"a warm cache": (new[:1] * count, 0), "quick DNS": (new, 0), "200 ms look-ups": (new, DELAY)}
    rates = {}
    for name, run in runs.items():
        rates[name], milliseconds = throughput(*run)
        print(f"{name:16}{rates[name]:6.0f} messages a second, {milliseconds:.2f} ms of CPU each")
    print("Without the warm cache, every message is from a new domain.")
    slow = rates["200 ms look-ups"]
    bounds.at_least("throughput with 200 ms look-ups, against quick DNS", slow / rates["quick DNS"], 0.5)
    bounds.at_least("the same against a warm cache", slow / rates["a warm cache"], 0.5)

    grown = memory_for_a_large_message()
    print(f"verifying 50 MB takes {grown:.1f} MB")
    bounds.at_most("MB to verify 50 MB", grown, 15)
    bounds.finish()


if __name__ == "__main__":
    main()
