"""The soak's mail and feedback, and the books that are kept on both."""

import contextlib
import http.client
import random
import re
import threading
import time
from collections import Counter
from functools import cache

from tests.support.attached import multipart, part, pdf
from tests.support.postfix import without_received
from tests.support.samples import sample
from tests.support.signing import signed
from tests.support.smtpclient import Client, for_smtp, stuffed, without_verdict

USERS = [f"user{number}@example.org" for number in range(8)]
TRAINING = 60
"""Lessons of each class that the model starts with, and gets again after a flush."""

LISTED = [f"listed{number}.example" for number in range(10)]
"""The domains that are blocked and unlisted again and again."""
CLIENT, CLIENT_NAME, SIGNER = "192.0.2.1", "client.example", "office.example"

_SENDERS = 8
_MESSAGES_PER_SESSION = 10
_MESSAGES_PER_FEEDBACK = 50
_MOST_QUEUED = 500
_OUR_RESULTS = re.compile(rb"Authentication-Results: .*\n(?:[ \t].*\n)*")


def message(number):
    """With leading dots and 8-bit text. One in two hundred is large enough for the spool file."""
    if number % 30 == 0:
        return _signed_with_a_pdf(number)
    bulk = b"bulk " * 15 + b"\r\n"
    tail = b".\r\n..\r\nnumber %d \xc3\xa9\xff\r\n" % number + bulk * 5_000 * (number % 200 == 7)
    return sample("spam" if number % 3 else "ham", 10_000 + number) + tail


@cache  # A signature holds the time.
def _signed_with_a_pdf(number):
    header, _, text = sample("ham", 10_000 + number).partition(b"\r\n\r\n")
    body = multipart(b"\n" + text, part("notes.pdf", pdf([f"Minutes of meeting {number}"])))
    return signed(for_smtp(header + b"\n" + body), SIGNER)


class Arrivals:
    """What the next hop has stored."""

    def __init__(self):
        self.copies, self.verdicts, self.damaged = Counter(), Counter(), []
        self.passed = Counter()
        """How often SPF, DKIM and DMARC each passed."""
        self.flagged_by_checks = []
        """The numbers of wanted mail that a check made spam."""
        self._lock = threading.Lock()

    def keep(self, delivery):
        found = re.search(r"<m(\d+)@", delivery.mail)
        verdict = delivery.header("X-Spamd-Verdict")
        number = int(found[1]) if found else None
        is_intact = (
            found
            and len(verdict) == 1
            and delivery.recipients == [USERS[number % len(USERS)]]
            and without_received(_OUR_RESULTS.sub(b"", without_verdict(delivery.data), 1)) == message(number)
        )
        with self._lock:
            if is_intact:
                self.copies[number] += 1
                self.verdicts[verdict[0]] += 1
                self.passed.update(
                    re.findall(r"(\w+)=pass", "".join(delivery.header("Authentication-Results")))
                )
                is_by_check = delivery.header("X-Spamd-Reason")[0] in ("checks", "attachment", "virus")
                if number % 3 == 0 and verdict == ["spam"] and is_by_check:
                    self.flagged_by_checks.append(number)
            else:
                self.damaged.append(delivery.mail)


class Traffic:
    """Senders that, like real mail servers, repeat a message until they hear 250 or a 5xx."""

    def __init__(self, ports, arrivals, daemon, seed, per_second):
        self.numbered = 0
        self.accepted = {}
        """For each number, the queue id that came with the 250."""
        self.in_doubt = Counter()
        """For each number, the attempts that failed after the final dot. SMTP lets each make a duplicate."""
        self.deferrals, self.refusals = 0, []
        self.lessons, self.feedback = {}, Counter()
        """The label that each acknowledged lesson should have, and a count of HTTP statuses."""
        self.blocked, self.sent = set(), []
        """The domains that should be blocked, and the Message-IDs that should be remembered."""
        self.teaching = threading.Lock()
        self._arrivals, self._daemon, self._random = arrivals, daemon, random.Random(seed)
        self._pause, self._lock = _SENDERS / per_second, threading.Lock()
        self._is_flowing, self._is_over = True, False
        self._threads = [
            *(
                threading.Thread(target=self._send, args=[ports[each % len(ports)]])
                for each in range(_SENDERS)
            ),
            threading.Thread(target=self._teach),
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._is_over = True
        for thread in self._threads:
            thread.join()

    def train(self):
        for number in range(TRAINING):
            for label in ("ham", "spam"):
                self._give(label, "", sample(label, number))

    def start_afresh(self):
        """The store was flushed."""
        for book in (self.lessons, self.blocked, self.sent):
            book.clear()

    def flow(self, is_flowing):
        with self._lock:
            self._is_flowing = is_flowing

    @property
    def is_answered(self):
        return len(self.accepted) + len(self.refusals) == self.numbered and not self.teaching.locked()

    def _next_number(self):
        while not self._is_over:
            with self._lock:
                if self._is_flowing and self.numbered - len(self._arrivals.copies) < _MOST_QUEUED:
                    self.numbered += 1
                    return self.numbered - 1
            time.sleep(0.02)
        return None

    def _send(self, port):
        number = self._next_number()
        while not self._is_over:
            with contextlib.suppress(OSError), Client(port) as client:
                client.say(f"XCLIENT ADDR={CLIENT} NAME={CLIENT_NAME}")
                client.say(f"EHLO {CLIENT_NAME}")
                for _ in range(_MESSAGES_PER_SESSION):
                    due = time.monotonic() + self._pause
                    if number is None or not self._attempt(client, number):
                        time.sleep(0.2)
                        break
                    time.sleep(max(0, due - time.monotonic()))
                    number = self._next_number()
                client.say("QUIT")

    def _attempt(self, client, number):
        reply = client.start_data([USERS[number % len(USERS)]], f"m{number}@example.com")
        if reply is None:
            self.in_doubt[number] += 1
            client.write(stuffed(message(number)))
            reply = client.reply()
        with self._lock:
            if reply.startswith("2"):
                self.in_doubt[number] -= 1
                self.accepted[number] = reply.split()[-1]
            elif reply.startswith("5"):
                self.refusals.append(reply)
            else:
                self.deferrals += 1
        return reply.startswith(("2", "5"))

    def _teach(self):
        """Lessons, relabels and forgetting, by the site and by users, with list changes and outgoing mail."""
        done, started = 0, time.monotonic()
        while not self._is_over:
            wanted = max(self.numbered / _MESSAGES_PER_FEEDBACK, (time.monotonic() - started) * 4)
            if done >= wanted or not self._is_flowing:
                time.sleep(0.02)
                continue
            done += 1
            key = self._random.choice(["", *USERS[:3]]), self._random.randrange(self.numbered + 1)
            label = "spam" if key[1] % 3 else "ham"
            with self.teaching:
                if not self._is_flowing:
                    continue
                if self.lessons and self._random.random() < 0.3:
                    key = self._random.choice(list(self.lessons))
                    label = self._random.choice(["spam", "ham", "forget"])
                self._give(label, key[0], message(key[1]))
                self.lessons[key] = label
                if done % 3 == 0:
                    self._change_list()
                    self._report_outgoing(done)

    def _change_list(self):
        domain = self._random.choice(LISTED)
        self._post(f"/v1/lists/{'unlist' if domain in self.blocked else 'block'}?entry={domain}")
        self.blocked ^= {domain}

    def _report_outgoing(self, number):
        message_id = f"<sent{number}@example.org>"
        raw = f"From: {USERS[0]}\r\nTo: friend@far.example\r\nMessage-ID: {message_id}\r\n\r\nHello\r\n"
        self._post(f"/v1/outgoing?user={USERS[0]}", raw.encode())
        self.sent.append(message_id)

    def _give(self, label, user, raw):
        self._post(f"/v1/feedback/{label}" + (f"?user={user}" if user else ""), raw)

    def _post(self, path, raw=b""):
        """Repeat a request until it is taken."""
        while not self._is_over:
            try:
                status = self._daemon.request("POST", path, raw)[0]
            except (OSError, http.client.HTTPException):
                status = "no answer"
            with self._lock:
                self.feedback[status] += 1
            if status == 200:
                return
            time.sleep(0.1)
