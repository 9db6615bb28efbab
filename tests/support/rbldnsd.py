"""A real rbldnsd on loopback."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.ports import free_port, need, wait_until


@contextmanager
def rbldnsd(zones):
    """Yields its port. `zones` maps "ZONE:TYPE", such as "bl.example:ip4set", to the lines of its data."""
    program, port = need("rbldnsd"), free_port()
    # It gives up root, and its own user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="rbldnsd-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for number, lines in enumerate(zones.values()):
            (folder / str(number)).write_text("\n".join(lines) + "\n")
        specs = [f"{zone}:{number}" for number, zone in enumerate(zones)]
        with open(folder / "log", "wb") as log:
            command = [program, "-n", "-b", f"127.0.0.1/{port}", "-w", folder, *specs]
            process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_until(lambda: process.poll() is not None or "started" in (folder / "log").read_text())
            assert process.poll() is None, (folder / "log").read_text()
            yield port
        finally:
            process.terminate()
            process.wait()
