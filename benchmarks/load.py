"""Clients, sinks and meters for the speed benchmarks. Everything stays on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.support.daemon import TOKEN
from tests.support.ports import free_port, is_open, need, wait_until

AS_NOBODY = os.geteuid() == 0


def cpu_seconds(pids):
    """From each process's CPU clock, which counts all its threads to the nanosecond."""
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in pids)


def megabytes(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def reset_peak(pid):
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def post(port, route, raw):
    """One request on its own connection, as mail servers make them."""
    head = (
        f"POST {route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\nConnection: close\r\n"
    )
    with socket.create_connection(("127.0.0.1", port), 120) as sock:
        sock.sendall(f"{head}Content-Length: {len(raw)}\r\n\r\n".encode() + raw)
        with sock.makefile("rb") as file:
            answer = file.read()
    assert answer[9:12] == b"200", answer[:200]
    return answer.partition(b"\r\n\r\n")[2]


def on_the_wire(raw):
    lines = re.sub(rb"\AFrom .*\n", b"", raw).splitlines()
    return b"".join(b"." * line.startswith(b".") + line + b"\r\n" for line in lines) + b".\r\n"


def send(port, wire, bytes_a_second=None):
    """One message on its own connection, command by command, as Postfix does before the queue."""
    commands = [b"EHLO bench.example", b"MAIL FROM:<a@example.net>", b"RCPT TO:<b@example.org>", b"DATA"]
    with socket.create_connection(("127.0.0.1", port), 300) as sock, sock.makefile("rb") as replies:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def expect_success():
            while (line := replies.readline())[3:4] == b"-":
                pass
            assert line[:1] in (b"2", b"3"), line

        expect_success()
        for command in commands:
            sock.sendall(command + b"\r\n")
            expect_success()
        step = bytes_a_second // 100 if bytes_a_second else len(wire)
        for start in range(0, len(wire), step):
            sock.sendall(memoryview(wire)[start : start + step])
            if bytes_a_second:
                time.sleep(0.01)
        expect_success()
        sock.sendall(b"QUIT\r\n")
        replies.readline()


def drive(work, items, clients=4):
    """The seconds that it takes to do the work for every item."""
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(lambda share: [work(item) for item in items[share::clients]], range(clients)))
    return time.perf_counter() - started


@contextmanager
def running(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: is_open(port) or process.poll() is not None, f"{command[0]} to start", 60)
            assert process.poll() is None, f"{command[0]} stopped at once"
            yield port
        finally:
            process.terminate()


def sink():
    """The context gives its port."""
    port = free_port()
    return running([sys.executable, "-m", "benchmarks.sink", str(port)], port)


def spampd(relay_port, folder):
    """SpamAssassin as a proxy: one child, local tests only. The context gives its port."""
    port = free_port()
    Path(folder).chmod(0o777)
    user = (
        ["--user=nobody", "--group=nogroup"]
        if AS_NOBODY
        else [f"--user={os.getuid()}", f"--group={os.getgid()}"]
    )
    options = ["--nodetach", "--local-only", "--tagall", "--children=1", "--maxrequests=100000", *user]
    settings = Path(folder, "settings.cf")
    settings.write_text("bayes_auto_learn 0\n")
    places = [f"--host=127.0.0.1:{port}", f"--relayhost=127.0.0.1:{relay_port}"]
    files = [f"--saconfig={settings}", f"--pid={folder}/pid"]
    # It will not start without a syslog daemon, so its log is turned off.
    logger = "Net::Server::Log::Sys::Syslog"
    script = f"require {logger}; *{logger}::initialize = sub {{ sub {{}} }}; do '{need('spampd')}'"
    return running(["perl", "-T", "-e", script, "--", *options, *places, *files], port)
