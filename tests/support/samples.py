"""Made-up mail in two plainly different styles, for tests that need a trained filter."""

import random

from spamd.core import Arrival
from spamd.mail.message import Message

_WORDS = {
    "ham": "agenda budget meeting minutes review draft thanks schedule project lunch notes quarter report "
    "team patch release deadline office printer tomorrow attached comments design server",
    "spam": "winner lottery prize claim casino pills cheap discount jackpot million urgent bonus offer "
    "guaranteed viagra bitcoin rich free click unsubscribe limited exclusive miracle loan",
}
_COMMON = "the and you for with this that have from your are will today please here now"


def sample(label, number=0):
    """A message with CRLF line ends. The same arguments give the same bytes."""
    rng = random.Random(f"{label}{number}")
    words = rng.choices(_WORDS[label].split(), k=40) + rng.choices(_COMMON.split(), k=20)
    rng.shuffle(words)
    domain = "office.example" if label == "ham" else "deals.example"
    lines = [
        f"From: sender{number % 7}@{domain}",
        "To: alice@example.org",
        f"Subject: {' '.join(words[:4])}",
        f"Date: Mon, {number % 28 + 1} Feb 2021 10:{number % 60:02}:00 +0000",
        f"Message-ID: <{rng.getrandbits(64):x}@{domain}>",
        "",
        *(" ".join(words[start : start + 10]) for start in range(0, len(words), 10)),
    ]
    return "".join(f"{line}\r\n" for line in lines).encode()


def write_training(folder, each=100):
    """Write samples numbered from 1000, interleaved, and return their index file."""
    (folder / "training").mkdir(parents=True, exist_ok=True)
    lines = []
    for number in range(1000, 1000 + each):
        for label in ("ham", "spam"):
            (folder / "training" / f"{label}{number}").write_bytes(sample(label, number))
            lines.append(f"{label} {label}{number}\n")
    (folder / "training/index").write_text("".join(lines))
    return folder / "training/index"


def train(daemon):
    """Teach a Daemon's store 100 samples of each class. Call it before the daemon starts."""
    daemon.call("learn", "--index", write_training(daemon.folder))
    return daemon


def arrived(raw):
    """The bytes as a front hands them over."""
    message = Message()
    message.feed(raw)
    return message


async def deliver(
    service, raw, *recipients, fate="delivered", queue_id="", copies="each their own", **arrival
):
    """Scan a message and finish with it, as a mail front does. It returns the id once the journal has it."""
    scan = await service.mail.scan(arrived(raw), Arrival(recipients=recipients, **arrival), copies)
    service.mail.finished(scan, [fate] * len(recipients), [queue_id] * len(recipients))
    await service.flush()
    return scan.verdict.identity
