import threading

from spamd.replica.locks import FairLock
from tests.support.ports import wait_until


def test_whoever_waited_gets_in_before_a_thread_that_asks_again_at_once():
    lock, order = FairLock(), []

    def wait():
        with lock:
            order.append("waited")

    waiter = threading.Thread(target=wait)
    with lock:
        waiter.start()
        wait_until(lock._next_in_line.locked, "the other thread to queue")
    with lock:
        order.append("again")
    waiter.join()
    assert order == ["waited", "again"]
