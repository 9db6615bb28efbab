"""Transfer encodings (RFC 2045, 6), undone piece by piece. Where the pieces are cut never matters."""

import binascii
import re
import string

from spamd.mail.budget import Budget

MAX_REPAIRS = 4096
UUENCODINGS = ("x-uuencode", "uuencode", "x-uue", "uue")
UU_BEGIN = re.compile(rb"begin (?<![^\n]begin )[0-7]{3,4} ++([^\n]{1,900})")
"""The line that starts a uuencoded file in plain text. Mail programs show that as an attachment."""

_ALPHABET = (string.ascii_letters + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(byte for byte in range(256) if byte not in _ALPHABET)
_MAX_FOOTER = 4096
_NOT_A_BASE64_LINE = re.compile(rb"^(?![A-Za-z0-9+/]++=*+[ \t\r]*+$)", re.M)
_CONTROLS = bytes([*range(1, 9), *range(16, 27), *range(28, 32)])
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]{1,76}+\n")
_OPEN_ESCAPE = re.compile(rb"=(?:[ \t]{0,76}|.)\Z", re.S)
_UU_LINE = re.compile(rb"^[!-M][ -`]{1,62}$", re.M)
_FULL_UU_LINE = re.compile(rb"^M[ -`]{60}", re.M)


class Decoder:
    """For 7bit, 8bit, binary and encodings that nobody knows."""

    def __init__(self, repairs: int = MAX_REPAIRS) -> None:
        self.repairs_left = repairs
        """How many more breaches of the encoding's rules it may mend, since each takes time."""
        self._held = b""

    def decode(self, piece: bytes) -> bytes:
        return piece

    def flush(self) -> bytes:
        return b""


class Base64(Decoder):
    """Skips foreign characters, and starts afresh after padding: some senders pad every line."""

    def decode(self, piece: bytes) -> bytes:
        letters = piece.translate(None, _NOT_BASE64)
        *padded, rest = (self._held + letters).split(b"=", self.repairs_left)
        self.repairs_left -= len(padded)
        rest = rest.replace(b"=", b"")
        whole = len(rest) - len(rest) % 4
        self._held = rest[whole:]
        return b"".join(map(_decode_run, [*padded, rest[:whole]]))

    def flush(self) -> bytes:
        return _decode_run(self._held)


class Base64WithFooter(Base64):
    """For text, to which a mailing list may have added a footer without encoding it."""

    _tail = b""

    def decode(self, piece: bytes) -> bytes:
        data = self._tail + piece
        length = len(data.rstrip())
        cut = max(length - _MAX_FOOTER, 0)
        self._tail = data[cut : length + _MAX_FOOTER]
        return super().decode(data[:cut])

    def flush(self) -> bytes:
        tail, footer = self._tail.strip(), b""
        line = _NOT_A_BASE64_LINE.search(tail) if tail.translate(None, _ALPHABET + b"\n") else None
        if line and _is_noise(decode_whole(tail[line.start() :], "base64", repairs=0)):
            tail, footer = tail[: line.start()], b"\n" + tail[line.start() :]
        return super().decode(tail) + super().flush() + footer


def _is_noise(decoded: bytes) -> bool:
    """Words that are taken for base64 decode to random bytes, about a twelfth of which no text holds."""
    if len(decoded) < 60:
        return "\ufffd" in decoded.decode(errors="replace")
    return len(decoded.translate(None, _CONTROLS)) < 0.98 * len(decoded)


def _decode_run(run: bytes) -> bytes:
    return binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==")


class QuotedPrintable(Decoder):
    def decode(self, piece: bytes) -> bytes:
        data = self._held + piece.replace(b"\r", b"\n")
        cut = data.rfind(b"=", -80)
        if cut < 0 or not _OPEN_ESCAPE.match(data, cut):
            cut = len(data)
        else:  # binascii reads "==" as one escape, which must not be cut in two either.
            cut -= (cut - len(data[:cut].rstrip(b"="))) % 2
        self._held = data[cut:]
        # Servers may add white space to a line, even after the "=" that joins it to the next (RFC 2045, 6.7).
        data = data[:cut]
        if self.repairs_left:
            data, repairs = _PADDED_SOFT_BREAK.subn(b"=\n", data, self.repairs_left)
            self.repairs_left -= repairs
        return binascii.a2b_qp(data)

    def flush(self) -> bytes:
        return binascii.a2b_qp(self._held)


DECODERS: dict[str, type[Decoder]] = {"base64": Base64, "quoted-printable": QuotedPrintable}


def decoder_for(encoding: str, repairs: int = MAX_REPAIRS) -> Decoder:
    return DECODERS.get(encoding, Decoder)(repairs)


def decode_whole(data: bytes, encoding: str, repairs: int = MAX_REPAIRS) -> bytes:
    decoder = decoder_for(encoding, repairs)
    return decoder.decode(data) + decoder.flush()


def uudecoded(data: bytes, budget: Budget) -> bytes:
    """Past the budget only lines of full length are read. Text that has no such lines stays as it is."""
    lines = (_UU_LINE if budget.allows(data.count(b"\n")) else _FULL_UU_LINE).findall(data)
    # The first character gives the length. Some encoders put a checksum after that.
    return b"".join([binascii.a2b_uu(line[: 1 + ((line[0] - 32) * 4 + 2) // 3]) for line in lines]) or data
