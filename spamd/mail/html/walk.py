"""Goes through a page's tree in reading order, and sorts its text into seen and hidden."""

from collections.abc import Callable, Iterator

from turbohtml import Comment, Document, Element, Node, Text

from spamd.kernels import kernel
from spamd.mail.bidi import END, REVERSE
from spamd.mail.budget import Budget
from spamd.mail.html.colours import BLACK
from spamd.mail.html.css import NORMAL_PIXELS, cost_of
from spamd.mail.html.effects import NO_EFFECT, Effect, own_effect
from spamd.mail.html.looks import LOOK_COST, State, changed
from spamd.mail.html.sheets import Sheet
from spamd.mail.html.tags import NOT_SHOWN, OLD_ATTRIBUTES, Tag

Walked = tuple[list[str], list[str], list[tuple[Element, int, int]]]
"""The pieces of text that are seen, those that are hidden, and each <a> with its slice of the first."""


@kernel
def walk(
    document: Document, state: State, sheet: Sheet, budget: Budget, shown_of: Callable[[str], str]
) -> Walked:
    """`shown_of` gives the text that a comment shows.

    Most elements of a page only lay it out. So at the start of a line, where one more break would change
    nothing, an element's look is worked out only once it proves to hold some text.
    """
    seen: list[str] = []
    hidden: list[str] = []
    anchors: list[tuple[Element, int, int]] = []
    cascade, children, is_new_line = _Cascade(sheet, budget), iter(document), True
    # The elements that are open, outermost first, each with where its parent goes on.
    path: list[tuple[Element, Iterator[Node]]] = []
    # For as many of those as have been looked at: the state around it, its gap, and where its text starts.
    looked_at: list[tuple[State, str, int]] = []
    while True:
        node = next(children, None)
        if type(node) is Element:
            if node.tag in NOT_SHOWN:
                continue
            path.append((node, children))
            children, text = iter(node[0] if node.tag == "template" and len(node) else node), ""
            if is_new_line:
                continue
        elif type(node) is Text:
            if (text := node.data).isspace() and is_new_line:
                continue
        elif node is None:
            if not path:
                return seen, hidden, anchors
            element, children = path.pop()
            if len(looked_at) > len(path):
                state, gap, start = looked_at.pop()
                if element.tag == "a":
                    anchors.append((element, start, len(seen)))
                elif element.tag == "br":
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
        for element, _ in path[len(looked_at) :]:
            inner, gap = cascade.enter(element, state)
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


class _Cascade:
    """For one page. The budget pays once for each tag, and once for each state that the tag is met in."""

    def __init__(self, sheet: Sheet, budget: Budget) -> None:
        self._sheet, self._budget = sheet, budget
        self._entered: dict[tuple[Tag, State], tuple[State, str]] = {}
        self._paid: set[Tag] = set()
        self._root_size, self._body_colour = NORMAL_PIXELS, BLACK

    def enter(self, element: Element, parent: State) -> tuple[State, str]:
        """The state inside an element, and what it puts between the words before and after it."""
        tag = _tag_of(element, self._sheet.has_rules)
        if known := self._entered.get(key := (tag, parent)):
            return known
        self._budget.spend(LOOK_COST)
        name, look = tag.name, parent.look
        ruled, steps = self._sheet.match(tag, parent.steps)
        effect, gap = ruled or self._own_effect(tag)
        if name == "table" and self._sheet.has_quirks:
            look = look.in_a_table(self._body_colour)
        if effect is NO_EFFECT and look is parent.look and not look.reversed and steps == parent.steps:
            state = parent
        else:
            stays_in_line = not gap or name in ("br", "img")
            state = State(*changed(look, effect, stays_in_line, self._root_size), steps)
        if name == "html":
            self._root_size = state.look.size
        elif name == "body":
            self._body_colour = state.look.colour
        known = self._entered[key] = state, "" if state.look.removed else gap
        return known

    def _own_effect(self, tag: Tag) -> tuple[Effect, str]:
        if tag.style and tag not in self._paid:
            self._budget.spend(cost_of(tag.style))
            self._paid.add(tag)
        return own_effect(tag)


def _tag_of(element: Element, has_rules: bool) -> Tag:
    """Without style rules, a class or an id makes no difference."""
    name, get = element.tag, element.attr
    old_attributes = tuple(map(get, OLD_ATTRIBUTES.get(name, ())))
    return Tag(
        name,
        (has_rules and get("class")) or "",
        (has_rules and get("id")) or "",
        get("style") or "",
        get("dir") or "",
        name == "template" or get("hidden") is not None,
        name == "a" and get("href") is not None,
        old_attributes if any(old_attributes) else (),
    )
