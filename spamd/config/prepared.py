"""Settings together with the files that they name, read at one moment and known to be good."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spamd.config.certificates import Certificates
from spamd.config.imap import ImapAccount, load_accounts
from spamd.config.owners import check_owners
from spamd.config.schema import HttpSettings, Settings, data_folder
from spamd.config.users import Users
from spamd.errors import SettingsError
from spamd.textfile import read_text


@dataclass(frozen=True, slots=True)
class Prepared:
    settings: Settings
    certificates: Certificates
    users: Users
    imap: tuple[ImapAccount, ...] = ()

    @classmethod
    def load(cls, settings: Settings) -> Self:
        spool, ca_file = settings.limits.spool_folder, settings.store.ca_file
        if spool and not (spool.is_dir() and os.access(spool, os.W_OK | os.X_OK)):
            raise SettingsError(f"[limits] spool_folder {spool} is not a folder that spamd can write to")
        if ca_file and not os.access(ca_file, os.R_OK):
            raise SettingsError(f"[store] ca_file {ca_file} cannot be read")
        accounts = load_accounts(settings.imap)
        users = Users.load(settings.users)
        check_owners(settings, users)
        return cls(settings, Certificates.load(settings), users, accounts)


def token_file(http: HttpSettings) -> Path | None:
    """The private file of the HTTP bearer token, made on first use. None if the environment gives it."""
    return None if os.environ.get("SPAMD_TOKEN", "").strip() else http.token_file or data_folder() / "token"


def load_token(http: HttpSettings) -> str:
    path = token_file(http)
    if path is None:
        return os.environ["SPAMD_TOKEN"].strip()
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                print(secrets.token_urlsafe(32), file=file)
    except FileExistsError:
        pass
    except OSError as error:
        raise SettingsError(f"{path}: cannot write the token: {error.strerror}; set SPAMD_TOKEN") from error
    token = read_text(path).strip()
    if not token:
        raise SettingsError(f"{path}: the token file is empty; delete it to have a new token made")
    return token
