import os
import random

import pytest

from spamd.mail.spool import Spool


@pytest.mark.parametrize("size", [0, 10, 256 << 10, (256 << 10) + 1, 1_000_003])
def test_what_was_written_can_be_read_twice_and_leaves_no_file(tmp_path, size):
    message = random.Random(size).randbytes(size)
    with Spool(tmp_path) as spool:
        for start in range(0, size, 50_000):
            spool.write(message[start : start + 50_000])
        assert spool.size == size
        assert b"".join(spool.chunks()) == b"".join(spool.chunks()) == message
        assert max(map(len, spool.chunks())) <= 256 << 10
        assert os.listdir(tmp_path) == []


def test_only_large_mail_needs_the_disk(tmp_path):
    with Spool(tmp_path / "missing") as spool:
        spool.write(b"x" * 100_000)
        with pytest.raises(FileNotFoundError):
            spool.write(b"x" * 200_000)
