"""ClamAV's own daemon, which knows one harmless signature and never fetches others."""

import subprocess
from contextlib import contextmanager

from tests.support.ports import free_port, is_open, need, wait_until

MARKER = b"a harmless line that only spamd's tests call a virus"
STREAM_MAX_LENGTH = 1 << 20


@contextmanager
def clamd(folder):
    """Gives its TCP address and its Unix one."""
    port, path = free_port(), folder / "clamd.sock"
    (folder / "test.ndb").write_text(f"Spamd.Test:0:*:{MARKER.hex()}\n")
    (folder / "clamd.conf").write_text(
        f"Foreground yes\nDatabaseDirectory {folder}\nTemporaryDirectory {folder}\nLocalSocket {path}\n"
        f"TCPAddr 127.0.0.1\nTCPSocket {port}\nStreamMaxLength {STREAM_MAX_LENGTH}\n"
    )
    process = subprocess.Popen([need("clamd"), "-c", folder / "clamd.conf"], stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: is_open(port) and path.exists(), "clamd to start")
        yield f"127.0.0.1:{port}", f"unix:{path}"
    finally:
        process.kill()
        process.wait()
