"""The messages that a PATH holds: one message, an mbox, a Maildir, a folder of those, or `-`.

A Maildir gives its `cur` and `new` and none of its subfolders, so that teaching an inbox as ham never
teaches its `.Junk`. For the same reason a plain folder skips hidden names and can be told to
report what is named like Junk or Trash instead of reading it. Any of them can be given as a PATH of its own.
"""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from spamd.config.paths import require_path
from spamd.core import Label
from spamd.errors import SettingsError, SpamdError
from spamd.mail.content import Mail
from spamd.mail.header.syntax import BLOCK, FIELD_NAME, MBOX_LINE
from spamd.mail.message import Message
from spamd.mail.saved.reader import MAIL_FIELD, LessonReader
from spamd.mail.spool import Spool
from spamd.mailboxes.files import MailFile, Mbox
from spamd.mailboxes.marks import (
    Mark,
    is_read_in_maildir,
    is_read_in_mbox,
    mark_in_header,
    mark_in_name,
    mark_of_unread,
    rules_out,
)
from spamd.mailboxes.purposes import purpose_of_name

_FIELD = re.compile(FIELD_NAME)
_BOOKKEEPING = re.compile(
    r"\.|dovecot[.-]|courierimap|cyrus\.|(?:maildirfolder|maildirsize|subscriptions)$|.*\.msf$"
)
_GUID = re.compile(r"[0-9a-f]{32}")
_SIGNS_OF_A_TOP = ("dovecot-uidvalidity", "dovecot.list.index.log", "subscriptions", "maildirsize")
"""Files that servers keep only at the top of a user's folders."""
NAMELESS = "Dovecot keeps its name in an index (LAYOUT=index), and it may be Junk; read the mailbox over IMAP"
_TOP_BYTES = 512
_NUMBER = re.compile(r"([0-9]+)")


@dataclass(frozen=True, slots=True)
class Stored:
    """A message. Read it once, before the iterator that gave it advances."""

    name: str
    chunks: Callable[[], Iterable[bytes]]
    mark: Mark = field(default="", kw_only=True)

    def read(self, learning: bool = False) -> Mail:
        if not learning:
            with self.open() as message:
                return message.mail
        reader = LessonReader()
        with self._named_in_errors():
            for chunk in self.chunks():
                reader.feed(chunk)
            return reader.finish()

    def open(self) -> Message:
        """Read as a front reads it, with its bytes kept until it is closed."""
        with ExitStack() as unless_read, self._named_in_errors():
            message = unless_read.enter_context(Message())
            for chunk in self.chunks():
                message.feed(chunk)
            message.read_files()
            unless_read.pop_all()
        return message

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except SpamdError as error:
            raise SpamdError(f"{self.name}: {error}") from error


@dataclass(frozen=True, slots=True)
class Unreadable:
    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class Skipped:
    """Left out on purpose, which is counted and is no failure."""

    name: str
    reason: str


Found = Stored | Skipped | Unreadable


def to_teach(item: Found, label: Label | None) -> Found:
    """The item, unless its mailbox's mark speaks against that label."""
    return Skipped(item.name, item.mark) if isinstance(item, Stored) and rules_out(item.mark, label) else item


def stored_file(path: str | Path) -> Stored:
    """The file as exactly one message, even if it has no headers or looks like an mbox."""
    return Stored(str(path), lambda: MailFile(str(path)).blocks())


def messages(
    paths: Iterable[str], *, as_ham: bool = False, as_inbox: bool = False
) -> Iterator[Stored | Unreadable]:
    """In the order given, and within a folder by name, with numbers in numerical order.

    With `as_ham`, a Junk or Trash mailbox inside a folder is Unreadable, and an inbox's unread mail is
    marked if a filter has flagged it. `as_inbox` does the latter for every mailbox.
    """
    names = list(paths)
    for name in names:
        if name != "-":
            require_path(name)
    if names.count("-") > 1:
        raise SettingsError("-: standard input can be read only once")

    @functools.lru_cache(maxsize=8)
    def is_inbox(mailbox: Path) -> bool:
        return as_inbox or (as_ham and _is_inbox(Path(os.path.abspath(mailbox))))

    return chain.from_iterable(_in_path(name, as_ham, is_inbox) for name in names)


def _in_path(name: str, as_ham: bool, is_inbox: Callable[[Path], bool]) -> Iterator[Stored | Unreadable]:
    if name == "-":
        return _in_file(name, None, True, lambda _: False)
    if os.path.isdir(name):
        return _in_folder(Path(name), as_ham, is_inbox)
    return _in_file(name, name, True, is_inbox)


def _is_inbox(mailbox: Path) -> bool:
    """Someone who has gathered a filter's mistakes in any other mailbox means them to be taught."""
    if mailbox.name.lstrip(".").lower() in ("maildir", "mbox") or purpose_of_name(mailbox.name) == "inbox":
        return True
    if not os.path.isdir(mailbox):
        return mailbox.parent.parts[-2:] in (("var", "mail"), ("spool", "mail"))
    return _is_a_top(mailbox) or any(mailbox.glob(".?*/cur"))


def _is_a_top(folder: Path) -> bool:
    return any(os.path.exists(folder / sign) for sign in _SIGNS_OF_A_TOP)


def is_nameless(folder: Path) -> bool:
    """Whether Dovecot has named the folder by its GUID. A home may have such a name too."""
    if not _GUID.fullmatch(folder.name):
        return False
    return folder.parent.name.lower() in ("maildir", ".maildir", "mailboxes") or _is_a_top(folder.parent)


def _in_folder(top: Path, as_ham: bool, is_inbox: Callable[[Path], bool]) -> Iterator[Stored | Unreadable]:
    waiting, visited = [top], set()
    while waiting:
        path = waiting.pop()
        if as_ham and path is not top and purpose_of_name(path.name) in ("junk", "trash"):
            yield Unreadable(str(path), "its name says that it is not ham; if it is, give it as a PATH")
        elif os.path.isfile(path):
            yield from _in_file(str(path), str(path), False, is_inbox)
        elif as_ham and path is not top and is_nameless(path):
            yield Unreadable(str(path), NAMELESS)
        elif not os.path.isdir(path):
            yield Unreadable(str(path), "it is gone, is out of reach, or is not a regular file")
        elif (real := os.path.realpath(path)) not in visited:
            visited.add(real)
            try:
                waiting += reversed(_children(path))
            except OSError as error:
                yield Unreadable(str(path), error.strerror or str(error))


def maildir_folders(folder: Path) -> list[Path]:
    """`cur` and `new`. Copying often drops the empty ones, but `new` alone is no Maildir."""
    cur, new, tmp = (os.path.isdir(folder / name) for name in ("cur", "new", "tmp"))
    return [folder / "cur"] * cur + [folder / "new"] * (new and (cur or tmp))


def _is_in_maildir(path: str) -> bool:
    if "cur" not in path and "new" not in path:  # Spares most files a look at the disk.
        return False
    return (folder := Path(path).parent) in maildir_folders(folder.parent)


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.match(name))


def _children(folder: Path) -> list[Path]:
    boxes = maildir_folders(folder) or [folder]
    children = [child for box in boxes for child in box.iterdir() if not is_bookkeeping(child.name)]
    return sorted(children, key=_natural_order)


def _natural_order(path: Path) -> tuple[str, Path]:
    return _NUMBER.sub(lambda number: number[0].zfill(20), path.name), path


def _in_file(
    name: str, path: str | None, named: bool, is_inbox: Callable[[Path], bool]
) -> Iterator[Stored | Unreadable]:
    file = MailFile(path)
    blocks = file.blocks()
    try:
        first = next(blocks)
    except SpamdError as error:
        yield Unreadable(name, str(error))
        return
    whole = chain([first], blocks)
    if reason := _why_not_mail(first, named):
        yield Unreadable(name, reason)
    elif MBOX_LINE.match(first) and not (path and _is_in_maildir(path)):
        yield from _in_mbox(name, file, Mbox(whole), is_inbox(Path(name)))
    else:
        # Whoever names one saved message may be correcting the very mark that it carries.
        mark = (mark_in_name(path) if path else "") or ("" if named else mark_in_header(first))
        is_unread = not named and _is_in_maildir(name) and not is_read_in_maildir(name)
        if not mark and is_unread and is_inbox(Path(name).parent.parent):
            mark = mark_of_unread(first)
        yield Stored(name, lambda: whole, mark=mark)


def _why_not_mail(start: bytes, named: bool) -> str:
    if not start.strip():
        return "the file is empty"
    top = start[:_TOP_BYTES]
    if _FIELD.match(top) or MBOX_LINE.match(top):
        if MAIL_FIELD.search(start) or len(start) >= BLOCK or (named and 0 not in top):
            return ""
    elif MAIL_FIELD.search(top):
        line = top.lstrip().splitlines()[0][:60].decode(errors="replace")
        return f"{line!r} stands above the mail headers; remove all that is above them"
    return "not a mail message: it does not start with mail headers"


def _in_mbox(name: str, file: MailFile, mbox: Mbox, is_inbox: bool) -> Iterator[Stored | Unreadable]:
    for number in count(1):
        with Spool(None) as message:
            file.start_message()
            try:
                for chunk in mbox.message():
                    message.write(chunk)
            except SpamdError as error:
                yield Unreadable(f"{name}:{number}", str(error))
                return
            mark = mark_in_header(top := next(message.chunks()))
            if not mark and is_inbox and not is_read_in_mbox(top):
                mark = mark_of_unread(top)
            is_only_one = number == 1 and mbox.ended
            yield Stored(name if is_only_one else f"{name}:{number}", message.chunks, mark=mark)
        if mbox.ended:
            return
