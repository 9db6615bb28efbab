"""The compiled twin of walk.py, which says what the results mean. It handles only Python objects."""

cimport cython

from turbohtml import Comment, Element, Text

from spamd.mail.bidi import END, REVERSE
from spamd.mail.html import tags
from spamd.mail.html.colours import BLACK
from spamd.mail.html.css import NORMAL_PIXELS, cost_of
from spamd.mail.html.effects import NO_EFFECT, own_effect
from spamd.mail.html.looks import LOOK_COST, State, changed

cdef object ELEMENT = Element, TEXT = Text, Tag = tags.Tag
cdef frozenset NOT_SHOWN = tags.NOT_SHOWN
cdef dict OLD_ATTRIBUTES = tags.OLD_ATTRIBUTES
cdef dict BARE = {
    name: Tag(name, "", "", "", "", False, False, ())
    for name in tags.BREAKS | {"b", "em", "html", "i", "span", "strong", "tbody", "u"}
}
"""The commonest tags without attributes."""


def walk(document, state, sheet, budget, shown_of):
    cdef list seen = [], hidden = [], anchors = [], path = [], looked_at = []
    cdef _Cascade cascade = _Cascade(sheet, budget)
    cdef bint is_new_line = True
    cdef str name, text, gap
    cdef Py_ssize_t depth
    children = iter(document)
    while True:
        node = next(children, None)
        if type(node) is ELEMENT:
            name = node.tag
            if name in NOT_SHOWN:
                continue
            path.append((node, name, children))
            children, text = iter(node[0] if name == "template" and len(node) else node), ""
            if is_new_line:
                continue
        elif type(node) is TEXT:
            text = node.data
            if is_new_line and text.isspace():
                continue
        elif node is None:
            if not path:
                return seen, hidden, anchors
            element, name, children = <tuple>path.pop()
            if len(looked_at) > len(path):
                state, gap, start = <tuple>looked_at.pop()
                if name == "a":
                    anchors.append((element, start, len(seen)))
                elif name == "br" and state.look.indented:
                    state = state.on_later_lines()
                if gap and not is_new_line:
                    seen.append(gap)
                    is_new_line = True
            continue
        else:
            if type(node) is Comment and (text := shown_of(node.data)):
                seen.append(f"\n{text}\n")
                is_new_line = True
            continue
        for depth in range(len(looked_at), len(path)):
            element, name, _ = <tuple>path[depth]
            inner, gap = cascade.enter(element, name, state)
            if gap and not is_new_line:
                seen.append(gap)
                is_new_line = True
            looked_at.append((state, gap, len(seen)))
            state = inner
        if text and state.hides:
            if not text.isspace():
                hidden.append(text)
            if state.look.leaves_gap(text):
                seen.append(" ")
        elif text:
            seen.append(REVERSE + text.replace("\n", " ") + END if state.look.reversed else text)
            is_new_line = False


@cython.final
cdef class _Cascade:
    cdef object match, spend, root_size, body_colour
    cdef bint has_rules, has_quirks
    cdef dict entered
    cdef set paid

    def __cinit__(self, sheet, budget):
        self.match, self.has_rules, self.has_quirks = sheet.match, sheet.has_rules, sheet.has_quirks
        self.spend, self.entered, self.paid = budget.spend, {}, set()
        self.root_size, self.body_colour = NORMAL_PIXELS, BLACK

    cdef tuple enter(self, element, str name, parent):
        tag = _tag_of(element, name, self.has_rules)
        key = tag, parent
        if known := self.entered.get(key):
            return known
        self.spend(LOOK_COST)
        look = parent.look
        ruled, steps = self.match(tag, parent.steps) if self.has_rules else (None, parent.steps)
        effect, gap = ruled or self.own_effect(tag)
        if name == "table" and self.has_quirks:
            look = look.in_a_table(self.body_colour)
        if effect is NO_EFFECT and look is parent.look and not look.reversed and steps == parent.steps:
            state = parent
        else:
            look, hides = changed(look, effect, not gap or name == "br" or name == "img", self.root_size)
            state = State(look, hides, steps)
        if name == "html":
            self.root_size = look.size
        elif name == "body":
            self.body_colour = look.colour
        known = self.entered[key] = state, "" if look.removed else gap
        return known

    cdef tuple own_effect(self, tag):
        if tag.style and tag not in self.paid:
            self.spend(cost_of(tag.style))
            self.paid.add(tag)
        return own_effect(tag)


cdef object _tag_of(element, str name, bint has_rules):
    bare = BARE.get(name)
    if bare is not None and not element.attrs:
        return bare
    get, old_attributes = element.attr, ()
    if name in OLD_ATTRIBUTES:
        old_attributes = tuple([get(each) for each in <tuple>OLD_ATTRIBUTES[name]])
    return Tag(
        name,
        (get("class") or "") if has_rules else "",
        (get("id") or "") if has_rules else "",
        get("style") or "",
        get("dir") or "",
        name == "template" or get("hidden") is not None,
        name == "a" and get("href") is not None,
        old_attributes if old_attributes and any(old_attributes) else (),
    )
