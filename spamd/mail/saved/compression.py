"""Unpacking gzip, bzip2, xz and zstd, as Dovecot stores messages and as people save mailboxes."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import IO

from spamd.errors import SpamdError
from spamd.mail.header.syntax import BLOCK

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OPENERS: dict[str, Callable[[IO[bytes]], BufferedIOBase]] = {
    "gzip": lambda source: gzip.GzipFile(fileobj=source, mode="rb"),
    "bzip2": bz2.BZ2File,
    "xz": lzma.LZMAFile,
    "zstd": zstd.ZstdFile,
}


def unpacked_blocks(source: IO[bytes], method: str) -> Iterator[bytes]:
    """Whole blocks, and at least one. If the data is damaged, what could be unpacked precedes the error."""
    block = b""
    try:
        with _OPENERS[method](source) as unpacked:
            while piece := unpacked.read1(BLOCK - len(block)):
                block += piece
                if len(block) == BLOCK:
                    yield block
                    block = b""
    # An xz header can ask for any amount of memory.
    except (OSError, EOFError, MemoryError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        if isinstance(error, OSError) and error.errno:  # The disk failed, and not the data.
            raise
        if block:
            yield block
        raise SpamdError(f"the {method} data is damaged or cut short") from error
    yield block
