"""Runs several workers on the same sockets, and replaces any that dies."""

import logging
import os
import signal
import socket
import time
from contextlib import suppress
from multiprocessing.connection import wait
from typing import NoReturn

from spamd import logs
from spamd.errors import SpamdError
from spamd.server.metrics_folder import WorkerFiles, metrics_folder, remove_metrics_folder
from spamd.server.plan import SIGNALS, Plan

_SHORTEST_LIFE_SECONDS = 1.0
"""A worker that dies sooner is replaced only after this long, so that a lasting fault cannot spin."""


def supervise(plan: Plan) -> None:
    with metrics_folder():
        _Supervisor(plan).run()


class _Supervisor:
    """Each worker holds one end of a socket pair: it sends a byte when ready, and EOF means death."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._pid = plan, os.getpid()
        self._workers: dict[socket.socket, tuple[int, float]] = {}
        self._starts = [0.0] * plan.settings.server.workers
        self._unready = len(self._starts)
        self._signals, self._signal_writer = socket.socketpair()

    def run(self) -> None:
        self._signal_writer.setblocking(False)
        signal.set_wakeup_fd(self._signal_writer.fileno())
        for number in SIGNALS:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        try:
            while self._step():
                pass
            self._plan.announce_stop()
        finally:
            self._stop()

    def _step(self) -> bool:
        while self._starts and self._starts[0] <= time.monotonic():
            self._starts.pop(0)
            self._fork()
        ready = wait([self._signals, *self._workers], timeout=0.1 if self._starts else None)
        if self._signals in ready:
            if set(self._signals.recv(64)) != {signal.SIGHUP}:
                return False
            if self._plan.reload(aloud=True):
                self._signal_workers(signal.SIGHUP)
        for line in [line for line in self._workers if line in ready]:
            if not line.recv(1):
                self._bury(line)
            elif self._unready:
                self._unready -= 1
                if not self._unready:
                    self._plan.announce_start()
        return True

    def _fork(self) -> None:
        ours, theirs = socket.socketpair()
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        pid = os.fork()
        if not pid:
            for sock in (ours, self._signals, self._signal_writer, *self._workers):
                sock.close()
            self._become_worker(theirs)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        theirs.close()
        self._workers[ours] = pid, time.monotonic()

    def _become_worker(self, line: socket.socket) -> NoReturn:
        status = 1
        try:
            logs.output.stop_waiting()
            from spamd.server.worker import work

            signal.set_wakeup_fd(-1)
            work(self._plan, lambda: line.sendall(b"."), line, WorkerFiles().mend)
            status = 0
            if os.getppid() != self._pid:
                remove_metrics_folder()
        except SpamdError as error:
            logs.event("a worker cannot run", logging.ERROR, cause=error)
        except BaseException:
            logs.log.exception("a worker failed")
        finally:
            logs.output.drain()
            os._exit(status)

    def _bury(self, line: socket.socket) -> None:
        from prometheus_client import multiprocess

        pid, born = self._workers.pop(line)
        line.close()
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with suppress(FileNotFoundError):
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
        if self._unready and status > 0:
            raise SpamdError("a worker failed to start; the log above says why")
        logs.event("a worker died and is replaced", logging.WARNING, pid=pid, status=status)
        self._starts = sorted([*self._starts, born + _SHORTEST_LIFE_SECONDS])

    def _signal_workers(self, number: int) -> None:
        for pid, _ in self._workers.values():
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _stop(self) -> None:
        for sock in self._plan.sockets.values():
            sock.close()
        self._signal_workers(signal.SIGTERM)
        deadline = time.monotonic() + self._plan.settings.server.shutdown_seconds + 10
        for line, (pid, _) in self._workers.items():
            line.settimeout(max(0.01, deadline - time.monotonic()))
            try:
                while line.recv(1):
                    pass
            except TimeoutError:
                os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
