"""Transfer encodings (RFC 2045, 6), undone piece by piece. Where the pieces are cut never matters."""

import binascii
import string

_ALPHABET = (string.ascii_letters + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(byte for byte in range(256) if byte not in _ALPHABET)
_MAX_PADS = 4096


class Decoder:
    """For 7bit, 8bit, binary and encodings that nobody knows."""

    def decode(self, piece: bytes) -> bytes:
        return piece

    def flush(self) -> bytes:
        return b""


class Base64(Decoder):
    """Skips foreign characters, and starts afresh after padding: some senders pad every line."""

    def __init__(self) -> None:
        self._held = b""
        self._pads_left = _MAX_PADS

    def decode(self, piece: bytes) -> bytes:
        *padded, rest = (self._held + piece.translate(None, _NOT_BASE64)).split(b"=", self._pads_left)
        self._pads_left -= len(padded)
        rest = rest.replace(b"=", b"")
        whole = len(rest) - len(rest) % 4
        self._held = rest[whole:]
        return b"".join(map(_decode_run, [*padded, rest[:whole]]))

    def flush(self) -> bytes:
        return _decode_run(self._held)


def _decode_run(run: bytes) -> bytes:
    return binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==")


class QuotedPrintable(Decoder):
    def __init__(self) -> None:
        self._held = b""

    def decode(self, piece: bytes) -> bytes:
        data = self._held + piece.replace(b"\r", b"\n")
        cut = data.rfind(b"=", -2)
        if cut < 0:
            cut = len(data)
        else:  # binascii reads "==" as one escape, which must not be cut in two either.
            cut -= (cut - len(data[:cut].rstrip(b"="))) % 2
        self._held = data[cut:]
        return binascii.a2b_qp(data[:cut])

    def flush(self) -> bytes:
        return binascii.a2b_qp(self._held)


DECODERS: dict[str, type[Decoder]] = {"base64": Base64, "quoted-printable": QuotedPrintable}


def decoder_for(encoding: str) -> Decoder:
    return DECODERS.get(encoding, Decoder)()


def decode_whole(data: bytes, encoding: str) -> bytes:
    decoder = decoder_for(encoding)
    return decoder.decode(data) + decoder.flush()
