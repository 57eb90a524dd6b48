"""The settings that compete for a place among `auto`'s probes. Each is specs that share one fit."""

from schemas.candidates import Boosting, Forest, Network, Polynomial


def boosting(leaves, leaf_rows, penalty, share, iterations, rate=0.05, **more):
    spec = Boosting(learning_rate=rate, max_leaves=leaves, min_leaf_rows=leaf_rows, **more)
    spec = spec.replace(lambda_=penalty, tree_features=share)
    stages = (0.03, 0.06, 0.12, 0.22, 0.38, 0.62, 1)
    return [spec.replace(iterations=round(iterations * stage)) for stage in stages]


def forest(share, leaf_rows, extra_random=True, **more):
    return [Forest(max_features=share, min_leaf_rows=leaf_rows, extra_random=extra_random, **more)]


def network(hidden, knots, penalty, **more):
    spec = Network(hidden=hidden, learning_rate=0.005, epochs=150, early_stopping=True, knots=knots)
    return [spec.replace(lambda_=penalty, **more)]


def polynomial(**more):
    return [Polynomial(**more).replace(lambda_=each) for each in (0.1, 3.0, 30.0, 300.0, 3000.0)]


CROSSED = {"crossed_columns": 5, "counts": True}
FIRST = ("boosting", "linear")
SETTINGS = {
    "boosting": boosting(12, 5, 2.0, 0.7, 500),
    "boosting, 4 thresholds": boosting(12, 3, 2.0, 0.7, 700, random_thresholds=4),
    "boosting, 4 leaves": boosting(4, 5, 2.0, 0.7, 900, random_thresholds=30),
    "boosting, stumps": boosting(2, 5, 2.0, 0.7, 900, rate=0.1, random_thresholds=30),
    "boosting, 31 leaves": boosting(31, 10, 5.0, 0.6, 300, max_features=0.5),
    "boosting, few columns": boosting(6, 10, 10.0, 0.4, 900, max_features=0.5),
    "boosting, 1 threshold": boosting(24, 2, 1.0, 0.7, 500, random_thresholds=1),
    "boosting, 12 thresholds": boosting(8, 2, 0.5, 0.5, 700, random_thresholds=12),
    "boosting, crosses": boosting(8, 10, 5.0, 0.3, 400, **CROSSED),
    "boosting, pairs": boosting(8, 5, 2.0, 0.15, 500, paired_columns=7),
    "boosting, smooth pairs": boosting(8, 5, 2.0, 0.15, 500, paired_columns=6, random_thresholds=8),
    "extra trees": forest(0.6, 1),
    "extra trees, larger leaves": forest(0.8, 4),
    "extra trees, pairs": forest(0.25, 2, paired_columns=6),
    "random forest": forest(0.3, 3, extra_random=False),
    "network": network([128, 64], 0, 0.0),
    "network, lambda 1": network([128, 128], 0, 1.0),
    "network, 8 knots": network([128, 128], 8, 3.0),
    "network, 24 knots": network([128, 64], 24, 1.0),
    "4 networks, scales": network([128, 64], 0, 1.0, input_scales=True, networks=4),
    "4 networks, scales, 24 knots": network([128, 64], 24, 0.3, input_scales=True, networks=4),
    "linear": polynomial(),
    "splines": polynomial(knots=6),
    "quadratic": polynomial(degree=2, knots=3),
    "splines, crosses": polynomial(knots=3, **CROSSED),
}
