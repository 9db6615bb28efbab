"""Finding a whole site's mail folders on disk: Maildir++, Maildirs in a tree (LAYOUT=fs), and mbox files.

Only mail is searched for folders, never the rest of a home. A link inside a home is not followed: the
import can read everyone's mail, so a user could otherwise link another's inbox as their own Junk.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from spamd.config.paths import require_path
from spamd.core import Label
from spamd.errors import SettingsError, SpamdError
from spamd.mail.header.syntax import MBOX_LINE
from spamd.mailboxes.files import MailFile
from spamd.mailboxes.folders import NAMELESS, Unreadable, is_bookkeeping, is_nameless, maildir_folders
from spamd.mailboxes.purposes import decode_name, purpose_of, purpose_of_name

MAX_HOME_DEPTH = 4
MAX_FOLDER_DEPTH = 32

_PLACES_IN_A_HOME = ("Maildir", "maildir", ".maildir", "mail", "Mail", "mbox", "mdbox", "sdbox", "dbox")
_SIGNS_OF_FOLDERS = ("INBOX", "Inbox", "inbox", ".Junk/cur", ".imap")
_DBOX_SIGNS = ("dbox-Mails", "storage/dovecot.map.index.log", "storage/m.1", "mailboxes/INBOX/dbox-Mails")
_JUNK_IN_A_NAME = re.compile(r"spam|junk|quarant|phish|virus", re.I)

_LIKE_A_DOMAIN = re.compile(r"(?:[\w-]+\.)+(?:[^\W\d_A-Z]{2,}|xn--[\w-]+)")

_COLLECTS_SPAM = re.compile(
    r"(?<![a-z])(?:spam|junk|virus|phish|abuse)(?:s|ing|es|box|bin|mail|traps?|reports?)?(?![a-z])"
    r"|quarant|cuarent|honeypot",
    re.I,
)
"""In the name of a user. One who is called Junker is a person."""


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path
    name: str
    label: Label | None
    why_left_out: str = ""
    owner: str = ""
    """The name of the home, with the domain if the home lies in a folder that is named like one."""


def find_folders(paths: Iterable[str]) -> Iterator[Folder | Unreadable]:
    """Each path is a home, or has homes or users' inboxes below it. A folder comes once."""
    tops, seen = list(paths), set()
    for top in tops:
        if not os.path.exists(top) and re.match(r"-$|imaps?:", top, re.I):
            raise SettingsError("a site is imported from folders on disk; for IMAP or a pipe use learn")
        require_path(top)
    for top in tops:
        for found in _in_site(Path(top), 0):
            key = (
                found if isinstance(found, Unreadable) else (os.path.realpath(found.path), found.why_left_out)
            )
            if key not in seen:
                seen.add(key)
                yield found


def _in_site(path: Path, depth: int) -> Iterator[Folder | Unreadable]:
    try:
        if not path.is_dir():
            if depth <= 1:  # As in /var/mail, where each user's inbox is a file with their name.
                name = f"INBOX of {path.name}" if purpose_of(path.name) is None else path.name
                yield from _of_user(path, _in_file(path, name))
        elif _is_mail(path):
            whole = Path(os.path.abspath(path))
            home = whole.parent if whole.name in _PLACES_IN_A_HOME else whole
            yield from _of_user(home, _in_mail(path, ()))
        elif places := _places_in_home(path):
            for place in places:
                yield from _of_user(path, _in_mail(place, ()))
        elif depth < MAX_HOME_DEPTH:
            for child in sorted(path.iterdir()):
                is_users_link = depth > 0 and child.is_symlink()
                is_loose_file = depth == 0 and not child.is_dir() and _is_a_home(path)
                if not (child.name.startswith(".") or is_users_link or is_loose_file):
                    yield from _in_site(child, depth + 1)
    except OSError as error:
        yield Unreadable(str(path), error.strerror or str(error))


def _of_user(home: Path, folders: Iterator[Folder | Unreadable]) -> Iterator[Folder | Unreadable]:
    """Many sites send what they catch, or what users report, to an account such as spam@."""
    home = Path(os.path.abspath(home))
    user, name = home.name, home.name.partition("@")[0]
    # Large sites sort homes by their first letters, as in example.org/a/an/ann.
    above = next((each.name for each in home.parents if not _is_start_of(each.name, user)), "")
    owner = f"{user}@{above}" if "@" not in user and _LIKE_A_DOMAIN.fullmatch(above) else user
    collects_spam = _COLLECTS_SPAM.search(name) or purpose_of_name(name) == "junk"
    for each in folders:
        if collects_spam and isinstance(each, Folder) and each.label is Label.HAM:
            yield Folder(each.path, each.name, None, f"the user {user} may collect spam")
        else:
            yield replace(each, owner=owner) if isinstance(each, Folder) else each


def _is_start_of(folder: str, user: str) -> bool:
    return len(folder) <= 2 and folder in user[:3]


def _is_a_home(path: Path) -> bool:
    return any(os.path.exists(path / name) for name in (".profile", ".bashrc", ".ssh"))


def _places_in_home(path: Path) -> list[Path]:
    """A folder named `mail` that holds homes, as /srv/mail may, is none."""
    places = [path / name for name in _PLACES_IN_A_HOME if os.path.lexists(path / name)]
    return [
        place
        for place in places
        if place.is_symlink() or not place.is_dir() or _is_mail(place) or not _holds_homes(place)
    ]


def _holds_homes(path: Path) -> bool:
    return any(os.path.isdir(child / "Maildir") for child in path.iterdir())


def _is_dbox(path: Path) -> bool:
    return any(os.path.exists(path / sign) for sign in _DBOX_SIGNS)


def _is_mail(path: Path) -> bool:
    """Whether this is the top of one user's folders."""
    if maildir_folders(path) or _is_dbox(path):
        return True
    has_folders = any(os.path.exists(path / name) for name in _SIGNS_OF_FOLDERS) or (path / "Junk").is_file()
    return has_folders and not _is_a_home(path)


def _in_mail(path: Path, levels: tuple[str, ...]) -> Iterator[Folder | Unreadable]:
    name = "/".join(levels) or "INBOX"
    try:
        if path.is_symlink() and (levels or path.name in _PLACES_IN_A_HOME):
            yield Folder(path, name, None, "a link")
        elif not path.is_dir():
            yield from _in_file(path, name)
        elif _is_dbox(path):
            yield Unreadable(str(path), "it is in Dovecot's dbox format; read the mailbox over IMAP")
        elif is_nameless(path):
            yield Unreadable(str(path), NAMELESS)
        elif len(levels) > MAX_FOLDER_DEPTH:
            yield Unreadable(str(path), f"it lies more than {MAX_FOLDER_DEPTH} folders deep")
        else:
            if boxes := maildir_folders(path):
                is_link = any(box.is_symlink() for box in boxes)
                yield Folder(path, name, None, "a link") if is_link else _sorted_by_name(path, name)
            for child in sorted(path.iterdir()):
                if child.name.startswith("."):
                    if maildir_folders(child):
                        yield from _in_mail(child, (*levels, *decode_name(child.name[1:]).split(".")))
                elif not (is_bookkeeping(child.name) or (boxes and child.name in ("cur", "new", "tmp"))):
                    yield from _in_mail(child, (*levels, decode_name(child.name)))
    except OSError as error:
        yield Unreadable(str(path), error.strerror or str(error))


def _in_file(path: Path, name: str) -> Iterator[Folder | Unreadable]:
    """Files that are no mbox, such as a client's indexes, are passed over."""
    if not path.is_file():
        return
    path.open("rb").close()  # One that is out of reach must not pass for another kind of file.
    with suppress(SpamdError):
        if MBOX_LINE.match(next(MailFile(str(path)).blocks())):
            yield _sorted_by_name(path, name)


def _sorted_by_name(path: Path, name: str) -> Folder:
    purpose = purpose_of(name)
    if purpose in ("trash", "drafts", "sent"):
        return Folder(path, name, None, purpose)
    # Below Junk there may be a "Not spam", and "Spam 2019" or "Quarantine" is hardly wanted mail.
    if purpose == "junk" and purpose_of_name(name.rpartition("/")[2]) == "junk":
        return Folder(path, name, Label.SPAM)
    if purpose == "junk" or (_JUNK_IN_A_NAME.search(name) and not name.startswith("INBOX of ")):
        return Folder(path, name, None, "may be spam or not")
    return Folder(path, name, Label.HAM)
