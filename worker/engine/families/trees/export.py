"""An ensemble as one ONNX `TreeEnsemble` node."""

import numpy as np
from onnx import AttributeProto, NodeProto, numpy_helper

from worker.engine.arrays import Array, Ints
from worker.engine.families.trees.ensemble import Ensemble
from worker.engine.graph import ML, Graph

_SUM = 1
_AT_MOST = 0
_LENGTH_DELIMITED = 2


def tree_sums(graph: Graph, matrix: str, ensemble: Ensemble, targets: Ints) -> str:
    """A matrix to which each tree adds its leaf's number, in the column that `targets` gives it."""
    nodes, roots = ensemble.nodes, ensemble.roots
    is_leaf = nodes["feature"] < 0
    # ONNX has no tree without a split, so a lone leaf also stands as a split with itself each side.
    is_split = ~is_leaf
    is_split[roots] = True
    split_ids = is_split.cumsum(dtype=np.int32) - 1
    ids = np.where(is_leaf, is_leaf.cumsum(dtype=np.int32) - 1, split_ids)
    splits = nodes.compress(is_split)
    first = np.repeat(roots, np.maximum(1, ensemble.sizes // 2))
    # onnxruntime walks faster where no split sends NaN to its true side. So one that sends it
    # left asks whether −x < −threshold, which NaN fails, and goes right if so.
    mirrored, thresholds = splits["missing_left"], splits["number"]
    true = np.where(mirrored, splits["right"], splits["left"]) + first
    false = np.where(mirrored, splits["left"], splits["right"]) + first
    thresholds = np.where(mirrored, np.nextafter(-thresholds, -np.inf), thresholds)
    signed = 2 * splits["feature"].clip(min=0) + mirrored
    is_used = np.bincount(signed) > 0
    columns, negated = np.divmod(np.flatnonzero(is_used), 2)
    picked = graph.op("Gather", matrix, graph.ints(columns), axis=1)
    lists = {
        "tree_roots": split_ids[roots],
        "nodes_featureids": (is_used.cumsum(dtype=np.int32) - 1)[signed],
        "nodes_truenodeids": ids[true],
        "nodes_trueleafs": is_leaf[true],
        "nodes_falsenodeids": ids[false],
        "nodes_falseleafs": is_leaf[false],
        "leaf_targetids": np.repeat(targets, (ensemble.sizes + 1) // 2),
    }
    return graph.op(
        "TreeEnsemble",
        graph.op("Mul", picked, graph.constant(1 - 2 * negated)),
        domain=ML,
        n_targets=int(targets.max()) + 1,
        aggregate_function=_SUM,
        nodes_modes=numpy_helper.from_array(np.full(len(splits), _AT_MOST, np.uint8)),
        nodes_splits=numpy_helper.from_array(thresholds),
        leaf_weights=numpy_helper.from_array(nodes["number"][is_leaf]),
        encoded=b"".join(_ints_attribute(name, values) for name, values in lists.items()),
    )


def _ints_attribute(name: str, values: Array) -> bytes:
    """In protobuf's wire form, since its Python classes take integers one at a time."""
    head = AttributeProto(name=name, type=AttributeProto.INTS).SerializeToString()
    body = head + _field(AttributeProto.INTS_FIELD_NUMBER, _varints(values))
    return _field(NodeProto.ATTRIBUTE_FIELD_NUMBER, body)


def _field(number: int, body: bytes) -> bytes:
    return bytes([number << 3 | _LENGTH_DELIMITED]) + _varints(np.array([len(body)])) + body


def _varints(values: Array) -> bytes:
    """Seven bits a byte, lowest first, the top bit meaning "more". All get the longest's length."""
    length = max(1, -(-int(values.max()).bit_length() // 7))
    out = np.empty((len(values), length), np.uint8)
    for position in range(length):
        digits = (values >> 7 * position if position else values).astype(np.uint8)
        out[:, position] = digits | 0x80 if position < length - 1 else digits
    return out.tobytes()
