"""Style sheets: their rules, and which of them hold for an element."""

import re

import msgspec

from spamd.mail.budget import Budget
from spamd.mail.html.css import COMMENT, Style, cost_of, revealing_styles_of, styles_of
from spamd.mail.html.effects import Effect, effect_of
from spamd.mail.html.tags import Tag
from spamd.mail.memo import remembered

_BRACE = re.compile(r"([{}])")
_EVERY_SCREEN = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)")
_NEVER_READ = re.compile(r"@(?:media\s+(?:only\s+)?print$|font-face|page)")
_BRACKETS = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_COMPOUND = re.compile(r"([>+~]?)\s*([^\s>+~]+)")
_CLASS = re.compile(r"\.([\w-]++)(?!\\)")
_PSEUDO = re.compile(r"::?[\w-]*")
_PLAIN_COMPOUND = re.compile(r"(?:\*|[a-z][a-z0-9]*)?(?:[.#][a-zA-Z_-][\w-]*)*", re.I)
_SIMPLE_SELECTOR = re.compile(r"[.#]?[\w-]+")
_WEIGHTS = {"#": 1 << 20, ".": 1 << 10}
_DOUBTFUL_WEIGHT = 1 << 30


_Match = tuple[tuple[Effect, str] | None, frozenset[int]]


class Compound(msgspec.Struct, frozen=True, gc=False):
    """A part of a selector, such as the `p.note` of `div > p.note a`."""

    weight: int
    """Of the selector up to here."""
    key: str
    """The name, class or id under which it is looked up."""
    needs: frozenset[str]
    is_child: bool


class Step(msgspec.Struct, frozen=True, order=True, gc=False):
    """A compound with its place in a sheet."""

    weight: int
    number: int
    needs: frozenset[str]
    previous: int
    """The number of the step that an ancestor must have matched, or -1."""
    styles: tuple[Style, Style] | None = None
    """Only a selector's last step has them."""


class Sheet:
    def __init__(self, budget: Budget, has_quirks: bool) -> None:
        self.has_quirks = has_quirks
        """The page has no modern doctype. Among other things, a class is then the same in any case."""
        self._budget = budget
        self._steps: dict[str, list[Step]] = {}
        self._count = 0
        self._matched: dict[tuple[Tag, frozenset[int]], _Match] = {}
        self._for_children_only: set[int] = set()

    @property
    def has_rules(self) -> bool:
        return bool(self._steps)

    def add(self, text: str, is_certain: bool, classes: set[str] | None) -> None:
        """`classes` are all that the page uses, in lower case, if that is known."""
        self._budget.spend(_cost_of_sheet(text))
        self._matched.clear()
        for selectors, declarations, holds in _rules(text):
            cost, listed = _selectors(selectors.lower() if self.has_quirks else selectors)
            used = [each for each, needed in listed if classes is None or classes.issuperset(needed)]
            # Most rules of a template are for parts that this message lacks.
            if used and any(styles_of(declarations)):
                self._budget.spend(cost)
                self._add_rule(used, declarations, holds and is_certain)

    def _add_rule(self, selectors: list[str], declarations: str, is_certain: bool) -> None:
        certain, doubtful = styles_of(declarations), revealing_styles_of(declarations)
        for selector in selectors:
            compounds, is_followed = _compounds(selector)
            styles, previous = certain if is_certain and is_followed else doubtful, -1
            for each in compounds:
                if each.is_child:
                    self._for_children_only.add(previous)
                step = Step(
                    each.weight, self._count, each.needs, previous, styles if each is compounds[-1] else None
                )
                self._steps.setdefault(each.key, []).append(step)
                previous, self._count = self._count, self._count + 1

    def match(self, tag: Tag, above: frozenset[int]) -> _Match:
        """An element's effect if any rule holds for it, and the steps that its children go on from."""
        if not (above or tag.classes or tag.id or tag.name in self._steps or "*" in self._steps):
            return None, above
        if not (known := self._matched.get(key := (tag, above))):
            known = self._matched[key] = self._match(tag, above)
        return known

    def _match(self, tag: Tag, above: frozenset[int]) -> _Match:
        self._budget.spend(5 + cost_of(tag.style) + len(tag.classes) // 4 + len(above) // 8)
        classes, id_ = (tag.classes.lower(), tag.id.lower()) if self.has_quirks else (tag.classes, tag.id)
        selectors = {tag.name, "*", "#" + id_, *["." + each for each in classes.split()]}
        steps = [step for key in selectors if key in self._steps for step in self._steps[key]]
        self._budget.spend(len(steps))
        rules, started = [], []
        for step in sorted(steps):
            if step.needs <= selectors and (step.previous < 0 or step.previous in above):
                if step.styles:
                    rules.append(step.styles)
                else:
                    started.append(step.number)
        return effect_of(tag, rules) if rules else None, (above - self._for_children_only).union(started)


@remembered(room=250_000)
def _cost_of_sheet(sheet: str) -> int:
    return cost_of(sheet) + sheet.count('"') + 3 * sheet.count("{") + sheet.count("}") + sheet.count(",")


@remembered(room=100_000)
def _selectors(listed: str) -> tuple[int, list[tuple[str, tuple[str, ...]]]]:
    """What adding them takes of the budget, and each with the classes that it names, in lower case."""
    listed = _BRACKETS.sub(":", listed)
    cost = 10 + len(listed) // 4 + 6 * sum(map(listed.count, ",> \n\t"))
    return cost, [(each, tuple(_CLASS.findall(each.lower()))) for each in listed.split(",")]


@remembered(room=50_000)
def _compounds(selector: str) -> tuple[list[Compound], bool]:
    """With whether the selector is followed exactly."""
    written = _COMPOUND.findall(selector.replace(":root", "html").strip())
    compounds, weight = [], 0
    if not (is_followed := all(_PLAIN_COMPOUND.fullmatch(each) and joint in ">" for joint, each in written)):
        # Siblings, attributes and states are not followed, so it may hold for whatever its end matches.
        written, weight = [("", _PSEUDO.sub("", written[-1][1]))], _DOUBTFUL_WEIGHT
    for joint, text in written:
        needs = [each if each[0] in ".#" else each.lower() for each in _SIMPLE_SELECTOR.findall(text)]
        weight += sum([_WEIGHTS.get(each[0], 1) for each in needs])
        compounds.append(Compound(weight, needs[-1] if needs else "*", frozenset(needs), bool(joint)))
    return compounds, is_followed


@remembered(room=250_000)
def _rules(sheet: str) -> list[tuple[str, str, bool]]:
    """Selectors, declarations, and whether the rule holds on every screen."""
    pieces = _BRACE.split(COMMENT.sub(" ", sheet).replace("<!--", " ").replace("-->", " "))
    # For each open brace: what stands before it, whether it holds everywhere, and whether anywhere.
    blocks, rules = [("", True, True)], []
    for text, brace in zip(pieces[::2], [*pieces[1::2], "}"], strict=True):
        heading, is_certain, is_possible = blocks[-1]
        if brace == "{":
            if (text := text.rpartition(";")[2].strip()).startswith("@"):
                is_certain = is_certain and bool(_EVERY_SCREEN.fullmatch(text.lower()))
                blocks.append(("", is_certain, is_possible and not _NEVER_READ.match(text.lower())))
            else:
                blocks.append((text, is_certain and not heading, is_possible))
        elif len(blocks) > 1:
            blocks.pop()
            if heading and is_possible:
                rules.append((heading, text, is_certain))
    return rules
