"""onnxruntime 1.21 to 1.23 misread some roots. Users run the file on their own version."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from engine.families.trees import export
from schemas.candidates import Boosting, Forest
from tests.training_data import make_data, run_exported
from tests.trees.fits import fitted

ROOT = Path(__file__).parents[2]
OLD_RUNTIME = ROOT / ".tools" / "onnxruntime-1.22"
SCRIPT = """
import numpy, onnxruntime
assert onnxruntime.__version__.startswith("1.22.")
session = onnxruntime.InferenceSession("model.onnx")
numpy.save("output.npy", session.run(None, dict(numpy.load("feed.npz")))[-1])
"""


@pytest.fixture
def old_runtime(monkeypatch, tmp_path):
    """Sessions run in another process, on the release that `.ci/run` puts in `.tools`."""
    if not OLD_RUNTIME.is_dir():
        pytest.skip("onnxruntime 1.22 is not installed in .tools.")

    class Session:
        def __init__(self, model):
            (tmp_path / "model.onnx").write_bytes(model)

        def run(self, _, feed):
            np.savez(tmp_path / "feed.npz", **feed)
            environment = os.environ | {"PYTHONPATH": str(OLD_RUNTIME)}
            command = [sys.executable, "-c", SCRIPT]
            subprocess.run(command, cwd=tmp_path, env=environment, check=True)
            return [np.load(tmp_path / "output.npy")]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)


def houses(classes=0):
    table = pd.read_csv(ROOT / "examples" / "houses.csv").select_dtypes("number")
    y = table.pop("price").to_numpy()
    return make_data(dict(table), pd.qcut(y, classes, labels=False) if classes else y)


def exported_and_own(spec, data):
    model, rows = fitted(spec, data), data.final.cv
    return run_exported(model, data.table, rows, data.classes), model.predict(data.table, rows)


@pytest.mark.parametrize(
    ("spec", "classes"),
    [
        (Boosting(max_leaves=3), 0),
        (Boosting(max_leaves=3), 3),
        (Forest(trees=50, max_rows=4), 0),
        (Forest(trees=50, max_rows=4), 3),
    ],
)
def test_small_trees_predict_the_same_on_onnxruntime_1_22(old_runtime, spec, classes):
    np.testing.assert_allclose(*exported_and_own(spec, houses(classes)), 1e-10, 1e-14)


def test_that_release_misreads_leaves_that_are_numbered_in_turn(old_runtime, monkeypatch):
    monkeypatch.setattr(export, "_leaf_order", lambda _, is_split: np.flatnonzero(~is_split))
    # The first tree's root has leaf 1 on one side, and split 1 on the other.
    x = np.tile([0, 1, 2], 100)
    data = make_data({"x": x}, np.array([0.0, 1.0, 9.0])[x])
    assert not np.allclose(*exported_and_own(Boosting(iterations=1, max_leaves=3), data))


def test_trees_without_a_split_export_exactly_among_others():
    # Two drawn rows are often of one class.
    data = houses(2)
    np.testing.assert_allclose(*exported_and_own(Forest(trees=30, max_rows=2), data), 1e-10, 1e-14)
