"""A quick version of benchmarks/trust.py, with the same targets."""

from benchmarks import trust
from benchmarks.trust_problems import PROBLEMS

# One variant of each kind, a different one from kind to kind.
EACH_KIND = [PROBLEMS[3 * kind + kind % 3] for kind in range(len(PROBLEMS) // 3)]


def measured(checks):
    return {claim: share for claim, (share, _) in trust.shares(checks).items()}


def test_intervals_hold_the_true_error():
    shares = measured(trust.intervals(EACH_KIND, winners=1, draws=20))
    for rows in trust.TEST_ROWS:
        assert 0.93 <= shares[f"The interval holds the truth: {rows:,} test rows"] <= 0.98


def test_ties_keep_the_best_and_drop_the_poor():
    shares = measured(trust.ties(EACH_KIND, sizes=(300, 5_000)))
    assert shares["The truly best candidate is selected or tied"] >= 0.95
    assert shares["1,000 cv rows reject one 25% worse or more"] >= 0.95


def test_advice_proves_right():
    shares = measured(trust.advice(EACH_KIND, sizes=(300, 1_000, 1_000)))
    assert shares["A `try` lowers the true error"] >= 0.85
    assert shares["`more_data` is right"] >= 0.9
    assert shares["`more_data` answers, from 300 rows"] >= 0.75
