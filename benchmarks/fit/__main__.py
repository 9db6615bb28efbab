"""`make fit`: fit the score's constants with each corpus held out in turn, and then to all of them.

It is seeded. The tokenised mail and each round are saved in ~/.cache/spamd-fit, so an interrupted run goes
on where it stopped. Nothing saved is used after the code has changed.
"""

import argparse
import hashlib
import json
import statistics
import sys
from dataclasses import replace
from multiprocessing import Pool

import pytest

from benchmarks.bounds import Bounds
from benchmarks.fit import report, search
from benchmarks.fit.sites import CORPORA, FOLDER, MIXED, READING, digest, site, write_whole
from spamd.model.scoring.tuning import DEFAULT
from tests.support.corpora import NAMES

HELD_OUT = [(), *((name,) for name in NAMES), ("turkish", "sms")]
"""One fit for each. The first sees every corpus, and is where the shipped constants come from."""
REACHES = [0.3, 0.3, 0.2, 0.15, 0.1, 0.07, 0.05]
"""The longest step in each round."""
HELD_OUT_RATIOS = dict(zip(report.RATIOS, [(0.16, None), (0.49, 0.37), (0.45, None)], strict=True))
"""The bound on each mean over the first four corpora, and the target where that is not reached yet."""


def fit(held_out: tuple[str, ...]) -> dict:
    name = "-".join(("without", *held_out)) if held_out else "all"
    code = digest(*READING, "spamd/model/scoring/*.py", "benchmarks/fit/*.py")
    start = hashlib.sha256(repr(replace(DEFAULT, **search.START)).encode()).hexdigest()[:12]
    path = FOLDER / f"{name}.{code}.{start}.json"
    state = json.loads(path.read_text()) if path.exists() else {"rounds": 0, "constants": search.START}
    corpora = [corpus for corpus in CORPORA if corpus not in held_out]
    for number in range(state["rounds"], len(REACHES)):
        constants, loss = search.improved(state["constants"], corpora, number, REACHES[number])
        state = {"rounds": number + 1, "constants": constants}
        write_whole(path, json.dumps(state).encode())
        print(f"{name}: round {number + 1} of {len(REACHES)}, loss {loss:.2f}", file=sys.stderr)
    if "figures" not in state:
        model = search.model_of(state["constants"])
        state["figures"] = {corpus: report.figures(corpus, model) for corpus in held_out}
        write_whole(path, json.dumps(state).encode())
    return state


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit", description=__doc__)
    parser.add_argument("--processes", type=int, default=2)
    processes = parser.parse_args().processes
    for name in CORPORA:
        site(name)
    site(*MIXED)
    with Pool(processes) as pool:
        shipped, *others = pool.map(fit, HELD_OUT, 1)
    print("Each column is from constants that were fitted without that corpus.")
    held_out = {name: its for state in others for name, its in state["figures"].items()}
    print(report.table(held_out))
    print("\nFitted to every corpus, for spamd/model/scoring/tuning.py:")
    print(*(f"    {name}: float = {value:.3g}" for name, value in shipped["constants"].items()), sep="\n")
    bounds = Bounds()
    bounds.require("tuning.py has these constants", replace(DEFAULT, **shipped["constants"]) == DEFAULT)
    for title, limits in HELD_OUT_RATIOS.items():
        bounds.at_most(title, statistics.geometric_mean(held_out[name][title] for name in NAMES), *limits)
    bounds.finish()


if __name__ == "__main__":
    try:
        main()
    except pytest.skip.Exception as missing:
        sys.exit(f"cannot fit: {missing}")
