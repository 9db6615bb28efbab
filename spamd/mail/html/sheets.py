"""Style sheets: their rules, and which of them hold for an element."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spamd.mail.budget import Budget
from spamd.mail.html.css import COMMENT, Style, cost_of, revealing, styles_of
from spamd.mail.html.effects import Effect, effect_of
from spamd.mail.html.tags import Tag

_BRACE = re.compile(r"([{}])")
_EVERY_SCREEN = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)")
_NEVER_READ = re.compile(r"@(?:media\s+(?:only\s+)?print$|font-face|page)")
_BRACKETS = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_COMPOUND = re.compile(r"([>+~]?)\s*([^\s>+~]+)")
_CLASS = re.compile(r"\.([\w-]++)(?!\\)")
_PSEUDO = re.compile(r"::?[\w-]*")
_PLAIN_COMPOUND = re.compile(r"(?:\*|[a-z][a-z0-9]*)?(?:[.#][a-zA-Z_-][\w-]*)*", re.I)
_SIMPLE_SELECTOR = re.compile(r"[.#]?[\w-]+")
_DOUBTFUL_WEIGHT = 1 << 30


_Match = tuple[tuple[Effect, str] | None, frozenset[int]]


class Step(NamedTuple):
    """One compound of a selector, such as the `p.note` of `div > p.note a`."""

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
        self._budget.spend(cost_of(text) + text.count('"') + 3 * text.count("{") + sum(map(text.count, "},")))
        self._matched.clear()
        for selectors, declarations, holds in _rules(text):
            selectors = _BRACKETS.sub(":", selectors.lower() if self.has_quirks else selectors)
            used = [
                each
                for each in selectors.split(",")
                if classes is None or classes.issuperset(_CLASS.findall(each.lower()))
            ]
            if not used:  # Most rules of a template are for parts that this message lacks.
                continue
            normal, important = styles = styles_of(declarations)
            if not normal and not important:
                continue
            self._budget.spend(10 + len(selectors) // 4 + 6 * sum(map(selectors.count, ",> \n\t")))
            doubtful = revealing(normal), revealing(important)
            for selector in used:
                self._add_rule(selector, styles if holds and is_certain else doubtful, doubtful)

    def _add_rule(self, selector: str, styles: tuple[Style, Style], doubtful: tuple[Style, Style]) -> None:
        compounds = _COMPOUND.findall(selector.replace(":root", "html").strip())
        weight = 0
        if not all(_PLAIN_COMPOUND.fullmatch(each) and joint in ">" for joint, each in compounds):
            # Siblings, attributes and states are not followed, so it may hold for whatever its end matches.
            compounds, styles = [("", _PSEUDO.sub("", compounds[-1][1]))], doubtful
            weight = _DOUBTFUL_WEIGHT
        previous = -1
        for position, (joint, compound) in enumerate(compounds, 1):
            needs = [each if each[0] in ".#" else each.lower() for each in _SIMPLE_SELECTOR.findall(compound)]
            weight += sum([{"#": 1 << 20, ".": 1 << 10}.get(each[0], 1) for each in needs])
            if joint:
                self._for_children_only.add(previous)
            is_last = position == len(compounds)
            step = Step(weight, self._count, frozenset(needs), previous, styles if is_last else None)
            self._steps.setdefault(needs[-1] if needs else "*", []).append(step)
            previous, self._count = self._count, self._count + 1

    def match(self, tag: Tag, above: frozenset[int]) -> _Match:
        """An element's effect if any rule holds for it, and the steps that its children go on from."""
        if (
            not (above or tag.classes or tag.id or tag.name in self._steps or "*" in self._steps)
            or not self._steps
        ):
            return None, above
        if (key := (tag, above)) not in self._matched:
            self._matched[key] = self._match(tag, above)
        return self._matched[key]

    def _match(self, tag: Tag, above: frozenset[int]) -> _Match:
        self._budget.spend(5 + cost_of(tag.style) + len(tag.classes) // 4 + len(above) // 8)
        classes, id_ = (tag.classes.lower(), tag.id.lower()) if self.has_quirks else (tag.classes, tag.id)
        selectors = {tag.name, "*", "#" + id_, *["." + each for each in classes.split()]}
        steps = [step for key in self._steps.keys() & selectors for step in self._steps[key]]
        self._budget.spend(len(steps))
        held = sorted(
            [
                step
                for step in steps
                if step.needs <= selectors and (step.previous < 0 or step.previous in above)
            ]
        )
        rules = [step.styles for step in held if step.styles]
        below = (above - self._for_children_only).union([step.number for step in held if not step.styles])
        return effect_of(tag, rules) if rules else None, below


def _rules(sheet: str) -> Iterator[tuple[str, str, bool]]:
    """Selectors, declarations, and whether the rule holds on every screen."""
    pieces = _BRACE.split(COMMENT.sub(" ", sheet).replace("<!--", " ").replace("-->", " "))
    # For each open brace: what stands before it, whether it holds everywhere, and whether anywhere.
    blocks = [("", True, True)]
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
                yield heading, text, is_certain
