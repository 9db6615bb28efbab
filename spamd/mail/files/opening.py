"""Opens one attachment, and the files inside it in turn. This runs in a helper process."""

import importlib
from collections import Counter
from collections.abc import Callable, Iterator

from spamd.mail.content import File, Part, Remark
from spamd.mail.files.contents import Buried, Contents, Encrypted, Member
from spamd.mail.files.helpers import Found, NotRead
from spamd.mail.files.kinds import ARCHIVES, COMPRESSIONS, CONTAINERS, DOCUMENTS, START
from spamd.mail.files.limits import (
    MAX_FILE,
    MAX_INNER_DOCUMENTS,
    MAX_NESTING,
    MAX_UNPACKED,
    not_read,
    path_of,
)
from spamd.mail.files.names import describe

_PARSERS = {
    **dict.fromkeys(ARCHIVES, "archives.read_archive"),
    **dict.fromkeys(COMPRESSIONS, "archives.read_compressed"),
    "zip": "archives.read_zip",
    "eml": "archives.read_message",
    "tnef": "tnef.read_tnef",
    "ole": "office.read_ole",
    "rtf": "office.read_rtf",
    "svg": "markup.read_svg",
    "pdf": "pdf.read_pdf",
    "image": "pictures.read_picture",
}
"""Each is imported when it is first needed, as its library takes time and memory."""


class Opener:
    def __init__(self) -> None:
        self._bytes_left = MAX_UNPACKED
        self._opened = Counter[bool]()
        """How many pictures, and how many other documents."""

    def open(self, file: File, data: bytes) -> Iterator[Found]:
        """What is inside is opened last, so that a bomb cannot hide the names beside it."""
        inner: list[tuple[File, bytes]] = []
        remarks: dict[str, Remark] = {}
        try:
            for found in _parser(file.kind)(file, data):
                if isinstance(found, Member):
                    yield from self._look_at(found, file, inner, remarks)
                elif not isinstance(found, Part):
                    remarks[found] = _remark(file, found)
                elif found.text or found.links:
                    yield found
        except Exception as fault:
            remarks["fault"] = _remark_on(file, fault)
        yield from remarks.values()
        for member, content in sorted(inner, key=lambda each: (each[0].kind in DOCUMENTS, len(each[1]))):
            yield from self.open(member, content)

    def _look_at(
        self, member: Member, outer: File, inner: list[tuple[File, bytes]], remarks: dict[str, Remark]
    ) -> Iterator[File]:
        start = b""
        try:
            start = member.read(START)
        except Exception as fault:
            remarks["fault"] = _remark_on(outer, fault)
        within = (*outer.within, outer.name)
        file = describe(member.names, start, within)
        yield file
        if file.kind in DOCUMENTS:
            self._opened[file.kind == "image"] += 1
            if self._opened[file.kind == "image"] > MAX_INNER_DOCUMENTS:
                return
        elif file.kind not in CONTAINERS:
            return
        if len(file.within) > MAX_NESTING:
            remarks["buried"] = Remark("buried", f"{within[0]} is packed more than {MAX_NESTING} times over")
            return
        try:
            room = min(MAX_FILE, self._bytes_left)
            content = start + member.read(room) if len(start) == START else start
            self._bytes_left -= min(room, len(content))
            inner.append((file, content))
            if len(content) == START + room:
                raise NotRead("it unpacks to too much")
        except Exception as fault:
            remarks[f"fault in {file.kind}"] = _remark_on(file, fault)


def _parser(kind: str) -> Callable[[File, bytes], Contents]:
    module, function = _PARSERS[kind].split(".")
    parser: Callable[[File, bytes], Contents] = getattr(
        importlib.import_module(f"spamd.mail.files.{module}"), function
    )
    return parser


def _remark(file: File, what: str) -> Remark:
    if what == "macros":
        return Remark("macros", f"{path_of(file)} holds macros")
    return Remark("encrypted", f"{path_of(file)} is encrypted")


def _remark_on(file: File, fault: Exception) -> Remark:
    if isinstance(fault, Encrypted):
        return _remark(file, "encrypted")
    if isinstance(fault, Buried):
        return Remark("buried", f"in {path_of(file)}, {fault}")
    if isinstance(fault, NotRead):
        return not_read(file, str(fault))
    if isinstance(fault, ImportError):
        return not_read(file, f"the library {fault.name} cannot be loaded")
    return not_read(file, "it needs too much memory" if isinstance(fault, MemoryError) else "it is damaged")
