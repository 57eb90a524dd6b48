"""Network jobs over HTTP, against the lab's Keras loop and scikit-learn's MLP.

    python -m benchmarks.networks [lab] [tall] [wide] [--peers Keras MLP] [--scale SHARE]

Every contender trains the same networks on the same rows for the same epochs, and predicts the
train and cv rows. Each job is timed once, the first time that the service meets its shapes. The
peers' imports and first calls are not timed. Keras has both cores in one process, as in the lab.
The MLP runs in float32 on two processes, longest network first.
"""

import argparse
import io
import logging
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_header, print_row, service, timed

PEERS = ("Keras", "MLP")
LAB_NETWORKS = [[32, 16, 8, 4, 12], [20, 12, 12, 20], [25, 15]]


@dataclass(frozen=True)
class Case:
    rows: int
    inputs: int
    hidden: list
    learning_rate: float
    epochs: int
    batch_size: int
    # How many times faster than each of the peers the service should be.
    targets: tuple


CASES = {
    "lab": Case(200, 2, LAB_NETWORKS, 0.01, 200, 32, (50, 2)),
    "tall": Case(20_000, 8, LAB_NETWORKS, 0.001, 20, 32, (10, 3)),
    "wide": Case(100_000, 30, [[256, 128], [128, 64]], 0.001, 10, 256, (4, 2)),
}


def make_table(case):
    """Two classes with a curved border, and noise that no model can explain."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(case.rows, case.inputs))
    signal = x[:, 0] * x[:, 1] + np.sin(2 * x[:, -1]) + x.mean(axis=1)
    table = pd.DataFrame(x.round(5)).add_prefix("x")
    return table.assign(y=(signal + 0.3 * rng.normal(size=case.rows) > 0).astype(int))


def run_service(client, case, table):
    """The lowest cv error, the seconds, and the job's train and cv rows for the peers."""
    names = ("hidden", "learning_rate", "epochs", "batch_size")
    candidate = {"family": "network"} | {name: getattr(case, name) for name in names}
    dataset = client.upload(table)
    job, seconds = timed(
        client.succeed, dataset, target="y", candidates=[candidate], diagnose=False
    )
    assert all(each["state"] == "fitted" for each in job["result"]["candidates"])
    part = pd.read_csv(io.BytesIO(client.artifact(job, "split.csv").content))["part"]
    x, y = table.drop(columns="y").to_numpy(np.float32), table["y"].to_numpy()
    parts = [(x[part == name], y[part == name]) for name in ("train", "cv")]
    return job["result"]["selected"]["cv_error"], seconds, parts


def scaled(parts):
    scaler = StandardScaler().fit(parts[0][0])
    return [(scaler.transform(x), y) for x, y in parts]


def keras_cv_error(case, parts, hidden):
    import keras

    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    keras.utils.set_random_seed(1)
    layers = [keras.layers.Dense(width, "relu") for width in hidden]
    model = keras.Sequential([*layers, keras.layers.Dense(1)])
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(case.learning_rate), loss)
    model.fit(*parts[0], epochs=case.epochs, batch_size=case.batch_size, verbose=0)
    predict = partial(model.predict, batch_size=4096, verbose=0)
    return [np.mean((predict(x)[:, 0] >= 0) != y) for x, y in parts][-1]


def mlp_cv_error(case, parts, hidden):
    warnings.simplefilter("ignore", ConvergenceWarning)
    model = MLPClassifier(
        hidden,
        alpha=0,
        batch_size=case.batch_size,
        learning_rate_init=case.learning_rate,
        max_iter=case.epochs,
        n_iter_no_change=case.epochs,
        random_state=1,
    ).fit(*parts[0])
    assert model.n_iter_ == case.epochs
    return [1 - model.score(x, y) for x, y in parts][-1]


def one_thread():
    threadpool_limits(1)


def lowest_cv_error(spread, cv_error, case, parts):
    return min(spread(partial(cv_error, case, scaled(parts)), case.hidden))


def run_peer(spread, cv_error, case, parts):
    few_rows = [(x[: 2 * case.batch_size], y[: 2 * case.batch_size]) for x, y in parts]
    lowest_cv_error(spread, cv_error, replace(case, epochs=1), few_rows)
    return timed(lowest_cv_error, spread, cv_error, case, parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="a share of the epochs, for a trial")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    options = parser.parse_args()
    cases = [CASES[name] for name in options.cases]
    cases = [replace(case, epochs=max(1, round(case.epochs * options.scale))) for case in cases]

    with service() as client:
        # A job of another shape, so that the API's own first-use imports are not timed either.
        trial = Case(90, 3, [[3], [4]], 0.01, 1, 16, ())
        run_service(client, trial, make_table(trial))
        ours = [run_service(client, case, make_table(case)) for case in cases]

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    print_header("Job", "Peer", "Ours, s", "Peer, s", "Ratio", "Target", "Our cv error", "Peer's")
    with ProcessPoolExecutor(2, get_context("spawn"), one_thread) as pool:
        peers = {"Keras": (map, keras_cv_error), "MLP": (pool.map, mlp_cv_error)}
        for case, (error, seconds, parts) in zip(cases, ours, strict=True):
            job = (
                f"{len(case.hidden)} networks, {case.rows:,} × {case.inputs}, {case.epochs} epochs"
            )
            for name in options.peers:
                target = case.targets[PEERS.index(name)]
                their_error, theirs = run_peer(*peers[name], case, parts)
                ratio = f"{theirs / seconds:.1f}×"
                print_row(job, name, seconds, theirs, ratio, f"{target}×", error, their_error)


if __name__ == "__main__":
    main()
