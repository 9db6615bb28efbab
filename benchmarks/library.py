"""Times spamd.bayes beside scikit-learn in one run: python -m benchmarks.library

Each figure is the least CPU time of several alternating rounds, on one thread. The exit status is 1
if a batch call is slower than scikit-learn's, or a one-row call is not 5 times faster. MultinomialNB's
batch predictions are only level with scikit-learn's, so their bound has room for noise.
"""

import time

import numpy as np
from scipy import sparse
from sklearn import datasets, naive_bayes
from threadpoolctl import threadpool_limits

from benchmarks.bounds import Bounds
from spamd import bayes

ROUNDS = 7
ROUND_SECONDS = 0.03
LEVEL = {("MultinomialNB", "predict"): 0.85, ("MultinomialNB", "predict_proba"): 0.85}


def word_counts(n_texts=6000, n_words=100_000, length=300):
    """Two classes of texts with Zipf's word frequencies, columns unsorted as CountVectorizer leaves them."""
    random = np.random.default_rng(0)
    words = (n_words ** random.random(n_texts * length)).astype(int)
    X = sparse.csr_matrix((np.ones_like(words), (np.arange(len(words)) // length, words)), (n_texts, n_words))
    shuffled = random.permutation(n_words).astype(X.indices.dtype)
    return sparse.csr_matrix((X.data, shuffled[X.indices], X.indptr), X.shape), random.integers(
        2, size=n_texts
    )


def cases():
    iris, (pixels, digit) = datasets.load_iris(return_X_y=True), datasets.load_digits(return_X_y=True)
    digits = np.tile(pixels, (10, 1)), np.tile(digit, 10)
    for name in ("BernoulliNB", "MultinomialNB", "CategoricalNB", "GaussianNB"):
        yield name, "iris", *iris
        yield name, "digits × 10", *digits
    words, label = word_counts()
    topic = np.arange(len(label)) % 20
    for name in ("BernoulliNB", "MultinomialNB"):
        yield name, "texts, 2 classes", words, label
        yield name, "texts, 20 classes", words, topic


def calls(kind, X, y):
    """Each call to time, with the ratio that it should reach."""
    fitted, learning, row, label = kind().fit(X, y), kind().fit(X, y), X[:1], y[:1]
    return {
        # Ours derives probabilities at the first prediction, so that is counted as part of fitting.
        "fit": (lambda: kind().fit(X, y).predict(X[:2]), 1),
        "predict": (lambda: fitted.predict(X), 1),
        "predict_proba": (lambda: fitted.predict_proba(X), 1),
        "predict 1": (lambda: fitted.predict(row), 5),
        "partial_fit 1": (lambda: learning.partial_fit(row, label), 5),
        "both in turn": (lambda: learning.partial_fit(row, label).predict(row), 0),
    }


def seconds(call):
    start, repeats = time.process_time(), 0
    while (spent := time.process_time() - start) < ROUND_SECONDS:
        call()
        repeats += 1
    return spent / repeats


def main():
    bounds = Bounds()
    print("scikit-learn's CPU time divided by ours (and ours in µs)\n")
    for number, (name, data, X, y) in enumerate(cases()):
        ours, theirs = calls(getattr(bayes, name), X, y), calls(getattr(naive_bayes, name), X, y)
        if not number:
            print("| model | data |", " | ".join(ours), "|\n" + "|---" * (len(ours) + 2) + "|")
        cells = []
        for title, (call, target) in ours.items():
            mine, peer = np.min([(seconds(call), seconds(theirs[title][0])) for _ in range(ROUNDS)], axis=0)
            cells.append(f"{peer / mine:.1f}× ({mine * 1e6:,.0f})")
            if target:
                bound = LEVEL.get((name, title), target)
                bounds.at_least(f"{name} {title} on {data}", peer / mine, bound, target)
        print(f"| {name} | {data} |", " | ".join(cells), "|", flush=True)
    bounds.finish()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
