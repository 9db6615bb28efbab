"""TLS contexts for STARTTLS, built once per load of the settings."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spamd.config.schema import Settings
from spamd.errors import SettingsError


@dataclass(frozen=True, slots=True)
class Certificates:
    server: ssl.SSLContext | None
    relay: dict[str, ssl.SSLContext]
    """For "smtp" and "lmtp", if that front's next hop is reached over TLS. They verify name and chain."""

    @classmethod
    def load(cls, settings: Settings) -> Self:
        hops = {name: settings.proxy(name) for name in ("smtp", "lmtp")}
        relay = {name: _verifying(hop.relay_ca_file) for name, hop in hops.items() if hop.relay_tls}
        cert_file, key_file = settings.tls.cert_file, settings.tls.key_file
        return cls(_serving(cert_file, key_file) if cert_file else None, relay)


def _serving(cert_file: Path, key_file: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # An empty password makes an encrypted key fail, where OpenSSL would prompt for one.
        context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        files = f"{cert_file} with {key_file}" if key_file else cert_file
        raise SettingsError(
            f"[tls] cannot load {files}: {error.strerror}; it needs a PEM certificate and its unencrypted key"
        ) from error
    return context


def _verifying(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SettingsError(f"relay_ca_file: cannot load {ca_file}: {error.strerror}") from error
