"""Which elements are open at each place in a page, by the main rules of HTML's tree construction (13.2.6).

No tree is built. Elements that look alike share one `_Element`, which remembers where each start tag led, so
most tags cost one look-up. Only a tag that ends other elements searches the stack, and pays for that.
"""

from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from spamd.mail.budget import Budget
from spamd.mail.html.css import MIN_FONT_PIXELS
from spamd.mail.html.looks import Cascade, Look
from spamd.mail.html.tags import BLOCKS, CELLS, HEADINGS, ROW_GROUPS, TABLE_PARTS, Tag, tag_of

MAX_NESTING = 200

_MAX_REOPENED = 4
_LOOK_COST = 8
_NEVER_OPEN = frozenset(
    {"", "area", "base", "basefont", "bgsound", "br", "col", "colgroup", "embed", "frame", "frameset", "hr"}
    | {"image", "img", "input", "keygen", "link", "meta", "param", "source", "track", "wbr"}
    | {"html", "head", "body", "svg", "math"}
)
_FORMATTING = frozenset(
    {"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"}
)
_BETWEEN_CELLS = ROW_GROUPS | {"table", "tr"}
_USUAL_PARENTS = {"td": ("tr",), "tr": ("tbody", "table"), "tbody": ("table",)}
_SCOPES = CELLS | {"table", "object", "marquee", "template"}
"""A tag inside one of these ends no element outside it."""
_STRUCTURE = BLOCKS | TABLE_PARTS | _SCOPES | {"button"}
_AROUND_ITEMS = _STRUCTURE - {"address", "div", "p"}
_ENDED_BY = {
    "li": ({"li"}, _AROUND_ITEMS),
    "dd": ({"dd", "dt"}, _AROUND_ITEMS),
    "dt": ({"dd", "dt"}, _AROUND_ITEMS),
    "option": ({"option"}, _STRUCTURE),
    "button": ({"button"}, _SCOPES),
}
"""For a start tag: the elements that it ends, and those at which the search for them stops."""

_MAY_END_OTHERS = BLOCKS | {"a", *_ENDED_BY}


class _Element(msgspec.Struct, frozen=True, eq=False):
    name: str
    look: Look
    text_look: Look
    """Differs between a table's cells, since what stands there is moved in front of the table."""
    gap: str
    in_paragraph: bool
    in_link: bool
    hides: bool
    children: dict[str, "_Element"]
    """By Tag.key, for start tags that end no element here."""


class OpenElements:
    def __init__(self, cascade: Cascade, page: Look, budget: Budget) -> None:
        self._cascade, self._budget = cascade, budget
        self._known: dict[tuple[object, ...], _Element] = {}
        self._stack = [self._element("", page, page, "", False, False)]
        self._opened_by = [tag_of("")]
        self._to_reopen: list[Tag] = []
        """Formatting such as <font> goes on after the block that it was left open in."""

    def take_hidden(self, tags: list[Tag], gaps: list[str], texts: list[str]) -> list[str]:
        """Each tag has a gap and the text after it. Hidden text is taken out, and the gaps are put right."""
        try:
            return self._walk(tags, gaps, texts)
        finally:
            for element in self._known.values():
                element.children.clear()  # They refer to each other, and would wait for the collector.

    def _walk(self, tags: list[Tag], gaps: list[str], texts: list[str]) -> list[str]:
        hidden = []
        stack, opened_by, to_reopen = self._stack, self._opened_by, self._to_reopen
        current = stack[-1]
        for position, tag in enumerate(tags):
            if tag.closes and tag.name == current.name and not to_reopen:
                gaps[position] = stack.pop().gap
                opened_by.pop()
                current = stack[-1]
            elif (child := current.children.get(tag.key)) and not to_reopen and len(stack) < MAX_NESTING:
                gaps[position] = child.gap
                stack.append(current := child)
                opened_by.append(tag)
            elif tag.name and (current.hides or tag.name not in ("br", "img")):
                gaps[position] = self._end(tag) if tag.closes else self._start(tag)
                if to_reopen and texts[position].strip():
                    self._reopen()
                current = stack[-1]
            if current.hides and (text := texts[position]):
                look = current.text_look
                if not text.isspace():
                    hidden.append(text)
                    texts[position] = " " * (
                        " " in text and not look.removed and look.size >= MIN_FONT_PIXELS
                    )
                elif look.removed:
                    texts[position] = ""
        return hidden

    def _start(self, tag: Tag) -> str:
        name, before = tag.name, self._stack[-1]
        self._budget.spend(2)
        depth = len(self._stack)
        if name in TABLE_PARTS:
            is_in_place = before.name in _USUAL_PARENTS.get(name, ()) and not self._to_reopen
            if not is_in_place and not self._make_room_in_table(name):
                return tag.gap
        elif name in _MAY_END_OTHERS:
            self._end_implied(name)
        if name in _NEVER_OPEN:
            current = self._stack[-1]
            if name == "br" and current.look.indented:  # Only the first line is indented.
                look = replace(current.look, indented=False)
                self._stack[-1] = self._element(
                    current.name, look, look, current.gap, current.in_paragraph, current.in_link
                )
            return "" if current.text_look.removed else tag.gap
        is_plain = len(self._stack) == depth and self._stack[-1] is before and not self._to_reopen
        if self._to_reopen and name not in _STRUCTURE:
            self._reopen()
        child = self._push(tag)
        # Whether an item ends another depends on the whole stack, unless it stands right in its list.
        if is_plain and (name not in _ENDED_BY or before.name in _ENDED_BY[name][1]):
            before.children[tag.key] = child
        return child.gap or ("" if is_plain or before.look.removed else before.gap)

    def _end_implied(self, name: str) -> None:
        current = self._stack[-1]
        if name in _ENDED_BY:
            self._close(self._find(*_ENDED_BY[name]))
        elif name == "a" and current.in_link:
            self._end_formatting(name)
        elif name == "table" and current.name in _BETWEEN_CELLS:
            self._close(self._find({"table"}, ()))
        if name in BLOCKS and self._stack[-1].in_paragraph:
            self._close(self._find({"p"}, _SCOPES))
        if name in HEADINGS and self._stack[-1].name in HEADINGS:
            self._close(len(self._stack) - 1)

    def _make_room_in_table(self, name: str) -> bool:
        """Outside a table its parts are ignored."""
        parents = _BETWEEN_CELLS if name in ("td", "th") else ROW_GROUPS if name == "tr" else ()
        if (depth := self._find({"table", *parents}, ())) is None:
            return False
        del self._stack[depth + 1 :], self._opened_by[depth + 1 :], self._to_reopen[:]
        return True

    def _end(self, tag: Tag) -> str:
        name = tag.name
        if name in _FORMATTING:
            self._end_formatting(name)
            return ""
        if name in TABLE_PARTS or name == "table":
            depth = self._find((name,), ("table",))
        else:
            stops = _SCOPES if name in _STRUCTURE else _STRUCTURE
            depth = self._find(HEADINGS if name in HEADINGS else (name,), stops)
        if depth is None:
            return "" if self._stack[-1].text_look.removed else tag.gap
        gap = self._stack[depth].gap
        self._close(depth)
        return gap

    def _end_formatting(self, name: str) -> None:
        """Only that element ends. Those that were opened inside it stay open."""
        for position in reversed(range(len(self._to_reopen))):
            if self._to_reopen[position].name == name:
                del self._to_reopen[position]
                return
        if (depth := self._find((name,), _SCOPES)) is not None:
            inside = self._opened_by[depth + 1 :]
            del self._stack[depth:], self._opened_by[depth:]
            for tag in inside:
                if tag.name in _STRUCTURE or tag.name in _FORMATTING:
                    self._push(tag)

    def _find(self, names: Collection[str], stops: Collection[str]) -> int | None:
        stack = self._stack
        depth = len(stack) - 1
        while depth and (name := stack[depth].name) not in names and name not in stops:
            depth -= 1
        self._budget.spend(2 + (len(stack) - depth) // 6)
        return depth if depth and stack[depth].name in names else None

    def _close(self, depth: int | None) -> None:
        if depth is None:
            return
        if self._stack[depth].name in _SCOPES or self._stack[depth].name in _BETWEEN_CELLS:
            self._to_reopen.clear()
        else:
            self._to_reopen[:0] = [tag for tag in self._opened_by[depth:] if tag.name in _FORMATTING]
            del self._to_reopen[:-_MAX_REOPENED]
        del self._stack[depth:], self._opened_by[depth:]

    def _reopen(self) -> None:
        for tag in self._to_reopen:
            self._push(tag)
        self._to_reopen.clear()

    def _push(self, tag: Tag) -> _Element:
        self._budget.spend(1)
        # Old mail never closes its <font>s: the middle ones matter least.
        if len(self._stack) >= MAX_NESTING:
            middle = slice(MAX_NESTING // 2, MAX_NESTING * 3 // 4)
            del self._stack[middle], self._opened_by[middle]
        parent = self._stack[-1]
        child = parent.children.get(tag.key) or self._child(parent, tag)
        self._stack.append(child)
        self._opened_by.append(tag)
        return child

    def _child(self, parent: _Element, tag: Tag) -> _Element:
        self._budget.spend(_LOOK_COST)
        name = tag.name
        above = parent.look if name in TABLE_PARTS else parent.text_look
        if self._cascade.has_rules:  # They may name elements that the page leaves out.
            if parent.name == "table" and name in ("tr", "td", "th"):
                above, _ = self._cascade.look_of(tag_of("<tbody>"), above)
            if parent.name != "tr" and name in ("td", "th"):
                above, _ = self._cascade.look_of(tag_of("<tr>"), above)
        look, gap = self._cascade.look_of(tag, above)
        inherits = name not in _SCOPES
        in_paragraph = name == "p" or (inherits and parent.in_paragraph)
        in_link = name == "a" or (inherits and parent.in_link)
        text_look = parent.text_look if name in _BETWEEN_CELLS else look
        return self._element(name, look, text_look, gap, in_paragraph, in_link)

    def _element(
        self, name: str, look: Look, text_look: Look, gap: str, in_paragraph: bool, in_link: bool
    ) -> _Element:
        key = (name, look, text_look is look or text_look, gap, in_paragraph, in_link)
        if not (element := self._known.get(key)):
            element = _Element(name, look, text_look, gap, in_paragraph, in_link, text_look.is_hidden(), {})
            self._known[key] = element
        return element
