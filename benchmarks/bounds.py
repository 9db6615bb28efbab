"""How a benchmark holds its figures to bounds. It ends with `bounds.finish()`, which sets the exit status.

A bound guards what spamd does today, with room for noise. A target is what it is meant to reach one day:
one that is unmet is printed apart, and fails nothing.
"""

import sys

import pytest


def run_benchmark(main):
    """Where a test would skip, for lack of a corpus or a server, a benchmark ends and says why."""
    try:
        main()
    except pytest.skip.Exception as missing:
        sys.exit(f"cannot measure: {missing}")


class Bounds:
    def __init__(self):
        self._checked, self._missed, self._unmet = 0, [], []

    def require(self, what, is_true):
        self._checked += 1
        if not is_true:
            self._missed.append(what)

    def at_most(self, what, figure, bound, target=None):
        self.require(f"{what}: {figure:.4g}, and the bound is at most {bound:.4g}", figure <= bound)
        if target is not None and figure > target:
            self._unmet.append(f"{what}: {figure:.4g}, and the target is at most {target:.4g}")

    def at_least(self, what, figure, bound, target=None):
        self.require(f"{what}: {figure:.4g}, and the bound is at least {bound:.4g}", figure >= bound)
        if target is not None and figure < target:
            self._unmet.append(f"{what}: {figure:.4g}, and the target is at least {target:.4g}")

    def finish(self):
        """Print the outcome and exit, with status 1 if a bound was missed."""
        if self._unmet:
            print("\nTargets not yet reached, which do not fail the run:", *self._unmet, sep="\n  ")
        print(f"\n{self._checked - len(self._missed)} of {self._checked} bounds are kept.")
        for missed in self._missed:
            print(f"MISSED {missed}")
        sys.exit(1 if self._missed else 0)
