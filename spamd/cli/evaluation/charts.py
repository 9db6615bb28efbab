"""What a small line chart shows, and where its values lie. `report.html` draws it as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Axis:
    """It runs from its first tick to its last. Values beyond either lie on the edge."""

    title: str
    ticks: Sequence[float]
    logarithmic: bool = False

    def pixel(self, value: float, start: int, end: int) -> int:
        """Where a value lies, if the axis is drawn from `start` to `end`."""
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        fraction = math.log(value / low, high / low) if self.logarithmic else (value - low) / (high - low)
        return round(start + (end - start) * fraction)


def decades(title: str, low: float, high: float) -> Axis:
    first = math.floor(math.log10(low))
    last = max(math.ceil(math.log10(high)), first + 1)
    return Axis(title, [10.0**power for power in range(first, last + 1)], logarithmic=True)


def from_zero(title: str, high: float) -> Axis:
    unit = 10 ** math.floor(math.log10(max(high / 6, 1)))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 6 >= high)
    return Axis(title, range(0, math.ceil(high / step) * step + 1, step))


@dataclass(frozen=True, slots=True)
class Chart:
    x: Axis
    y: Axis
    curves: dict[str, list[Point]]
    """By the name of the model. The first is drawn on top."""

    left, right, top, bottom = 62, 400, 12, 292

    def across(self, x: float) -> int:
        return self.x.pixel(x, self.left, self.right)

    def down(self, y: float) -> int:
        return self.y.pixel(y, self.bottom, self.top)

    def polyline(self, points: Iterable[Point]) -> str:
        """The `points` of an SVG polyline, with each pixel only once."""
        return " ".join(dict.fromkeys(f"{self.across(x)},{self.down(y)}" for x, y in points))
