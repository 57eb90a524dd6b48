"""Every estimate of time, in one place.

Code counts the operations that a piece of work takes, from shapes alone, and this table prices
them. No clock has a say, so the same job makes the same choices on any machine and any number of
workers. An estimate should hold within a factor of two.

`python -m benchmarks.calibrate` times real work, and fits these rates to it.
"""

from collections.abc import Mapping

# How many of each operation.
Work = Mapping[str, float]

# Seconds for one operation, on one core of the machine in docs/performance.md.
RATES: dict[str, float] = {
    # Decoding and splitting the table, which each worker does for itself.
    "load.job": 2e-3,
    "load.cell": 7e-8,
    # Scoring the winner and making its files.
    "close.job": 5e-3,
    "close.row": 1e-7,
    "close.cell": 1e-8,
    "close.probability": 2.9e-8,
    # Weighing a blend's members, for each number that one of them predicts.
    "blend.job": 4.8e-3,
    "blend.prediction": 1.7e-7,
    # Drawing a sample, for each row that it is drawn from.
    "sample.row": 6e-8,
    # The diagnosis's reference model.
    "reference.fit": 1e-3,
    "reference.column": 1e-5,
    "reference.cell": 2e-8,
    "reference.input": 5e-5,
    "reference.input_cell": 3e-8,
    "reference.kernel": 5e-8,
    "reference.product": 2e-10,
    "reference.kernel_pair": 2e-7,
    "reference.prediction": 1e-8,
    # Text, for each column and for each byte.
    "text.fit": 5.5e-3,
    "text.prepared": 2.3e-7,
    "text.fitted": 1.1e-7,
    "text.fitted_score": 7.5e-8,
    "text.looked_up": 5.7e-8,
    # Derived columns.
    "derived.ranked_cell": 5.7e-8,
    "derived.cross": 1.3e-4,
    "derived.cross_cell": 3.9e-8,
    "derived.pair_cell": 1.2e-8,
    # Polynomials.
    "polynomial.fit": 4.3e-4,
    # What a further unit adds to a job.
    "polynomial.unit": 2e-2,
    # The overhead of one step in NumPy, whatever its size.
    "polynomial.call": 2e-5,
    # Encoding a raw cell, building a term of a row, and a multiplication in a matrix product.
    # Finding knots, for the fit and again for its transforms.
    "polynomial.sorted_cell": 5e-8,
    "polynomial.cell": 9.7e-9,
    "polynomial.term": 5e-10,
    "polynomial.product": 1.3e-11,
    # For each entry of a square matrix, and for its side cubed.
    "polynomial.entry": 1.4e-9,
    "polynomial.cholesky": 4.8e-12,
    "polynomial.eigen": 5e-11,
    # A pass of logistic regression, for each term and each score.
    "polynomial.gradient": 4.5e-11,
    "polynomial.probability": 2.5e-9,
    # Networks.
    "network.fit": 5e-3,
    "network.early_stopping": 3e-2,
    # For each row: transforming one input, and predicting through one parameter.
    "network.input": 2.5e-8,
    "network.prediction": 3e-11,
    # Making a program.
    "network.compilation": 0.6,
    "network.traced_layer": 2e-2,
    # For each step: dispatching one layer's operations, by backend.
    "network.graph_layer": 9e-6,
    "network.xla_layer": 2.8e-6,
    "network.onednn_layer": 1.5e-5,
    # For each step: a row through a weight (forward and back), a row at a unit, Adam on a weight.
    "network.product": 3.5e-11,
    "network.onednn_product": 2.8e-11,
    "network.activation": 3.5e-10,
    "network.update": 4.6e-10,
    # Each unit of trees prepares its fold again, so short runs are joined until they take this.
    "trees.least_unit": 0.15,
    # Boosting. A visit is a row at one level of one tree.
    "boosting.fit": 1.9e-3,
    "boosting.feature": 4.9e-5,
    "boosting.cell": 1.6e-7,
    "boosting.tree": 1.2e-5,
    "boosting.probability": 9.1e-9,
    "boosting.leaf": 5.0e-6,
    "boosting.leaf_feature": 1.2e-8,
    "boosting.leaf_bin": 4.1e-9,
    "boosting.visit": 3.3e-9,
    "boosting.visit_cell": 9.1e-10,
    # Forests.
    "forest.cell": 2.0e-8,
    "forest.tree": 6.8e-4,
    "forest.leaf": 2.1e-7,
    "forest.visit": 6.1e-9,
    "forest.share": 9.8e-9,
    "forest.random_cell": 1.0e-8,
    "forest.sorted_cell": 2.5e-9,
    "forest.class_cell": 7.7e-10,
}

# The winner's last steps, in units of a fit on as many rows: a refit, and predicting every row.
REFIT = 1.1
PREDICT = 0.2
# Storing a job's files and ending it, in seconds. They go to the disk and the ledger, not the CPU.
STORING = 0.1
# Predicting a cv row, as a share of fitting a training row.
CV_ROW = 0.1


def seconds(work: Work) -> float:
    return sum(RATES[operation] * count for operation, count in work.items())


def loading(rows: int, columns: int) -> Work:
    return {"load.job": 1, "load.cell": rows * columns}


def closing(rows: int, columns: int, classes: int) -> Work:
    return {
        "close.job": 1,
        "close.row": rows,
        "close.cell": rows * columns,
        "close.probability": rows * classes,
    }


def blending(rows: int, classes: int) -> Work:
    return {"blend.job": 4.8e-3, "blend.prediction": rows * max(1, classes)}


def sampling(rows: int) -> Work:
    return {"sample.row": rows}
