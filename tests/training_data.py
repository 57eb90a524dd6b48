"""Training data built straight from arrays, for tests of the families and other engine parts."""

import numpy as np

from engine.data.encoders import column_widths
from engine.data.table import Category, Table
from engine.data.training_data import NO_ROWS, Fold, TrainingData
from engine.evaluation.metrics import METRICS


def make_table(columns, dates=()):
    """From a matrix, or from a dict in which string arrays are categories ("" is a blank)."""
    if not isinstance(columns, dict):
        columns = {f"x{index}": values for index, values in enumerate(np.asarray(columns).T)}
    typed, types = {}, {}
    for name, cells in columns.items():
        cells = np.asarray(cells)
        if cells.dtype.kind in "UO":
            values, codes = np.unique(cells, return_inverse=True)
            typed[name] = Category(codes, values.tolist())
            types[name] = "category"
        else:
            typed[name] = cells.astype(float)
            types[name] = "datetime" if name in dates else "number"
    return Table(typed, types, len(cells))


def make_data(columns, y, *, folds=None, cv=0.25, metric=None, seed=1, dates=(), weights=None):
    """An integer `y` holds class codes. There is one cv set unless `folds` is given."""
    table, y = make_table(columns, dates), np.asarray(y)
    classes = int(y.max()) + 1 if y.dtype.kind == "i" else 0
    luck = np.random.default_rng(seed).permutation(len(y))
    where = np.flatnonzero
    if folds:
        parts = [Fold(k, where(luck % folds != k), where(luck % folds == k)) for k in range(folds)]
        final = Fold(folds, np.arange(len(y)), NO_ROWS)
    else:
        final = Fold(0, where(luck >= cv * len(y)), where(luck < cv * len(y)))
        parts = [final]
    metric = metric or ("log_loss" if classes else "half_mse")
    return TrainingData(
        table=table,
        y=y,
        weights=np.ones(len(y)) if weights is None else np.asarray(weights, float),
        classes=classes,
        widths=column_widths(table, classes),
        metric=METRICS[metric],
        seed=seed,
        features=list(table.columns),
        folds=parts,
        final=final,
    )


def run_exported(model, table, rows, classes=0):
    """What the model's ONNX graph predicts for these rows, in plain onnxruntime."""
    import onnxruntime

    from engine.export.graph import Graph
    from engine.export.onnx_model import assemble, member_output
    from schemas.transforms import ModelCard, ModelInput

    graph = Graph("only")
    graph.output(model.export(graph), member_output("only"))
    columns = model.transforms().columns
    card = ModelCard(
        task="classification" if classes else "regression",
        inputs=[ModelInput(name=column.name, type=column.type) for column in columns],
        labels=list(range(classes)) or None,
    )
    session = onnxruntime.InferenceSession(assemble({"only": graph.serialise()}, [1.0], card))
    feed = {}
    for column in columns:
        cells = table.columns[column.name]
        if isinstance(cells, Category):
            cells = np.array(cells.values, object)[cells.codes]
        feed[column.name] = cells[rows]
    return session.run(None, feed)[-1]
