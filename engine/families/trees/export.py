"""An ensemble as one ONNX `TreeEnsemble` node."""

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, helper

from engine.arrays import Array, Ints
from engine.export import wire
from engine.export.graph import ML, Graph
from engine.families.trees.ensemble import Ensemble

_SUM = 1
_AT_MOST = 0


def tree_sums(graph: Graph, matrix: str, ensemble: Ensemble, targets: Ints) -> str:
    """A matrix to which each tree adds its leaf's number, in the column that `targets` gives it."""
    nodes = ensemble.nodes
    is_split = nodes["feature"] >= 0
    leaves = _leaf_order(ensemble, is_split)
    # onnxruntime walks faster where no split sends NaN to its true side. So one that sends it
    # left asks whether −x < −threshold, which NaN fails, and goes right if so.
    mirrored, thresholds = nodes["missing_left"][is_split], nodes["number"][is_split]
    thresholds[mirrored] = np.nextafter(-thresholds[mirrored], -np.inf)
    # Input 2i is column i, and input 2i + 1 its negative. Only those in use are built.
    signed = 2 * nodes["feature"][is_split] + mirrored
    is_used = np.bincount(signed) > 0
    columns, negated = np.divmod(np.flatnonzero(is_used), 2)
    picked = graph.op("Gather", matrix, graph.ints(columns), axis=1)
    attributes = [
        *_children(ensemble, is_split, leaves, mirrored),
        *_ints("nodes_featureids", (is_used.cumsum(dtype=np.int32) - 1)[signed]),
        *_ints("leaf_targetids", np.repeat(targets.astype(np.int32), ensemble.sizes)[leaves]),
        *_tensor("nodes_modes", np.full(len(signed), _AT_MOST, np.uint8)),
        *_tensor("nodes_splits", thresholds),
        *_tensor("leaf_weights", nodes["number"][leaves]),
    ]
    return graph.op(
        "TreeEnsemble",
        graph.op("Mul", picked, graph.constant(np.where(negated, -1, 1))),
        domain=ML,
        n_targets=int(targets.max()) + 1,
        aggregate_function=_SUM,
        encoded=attributes,
    )


def _leaf_order(ensemble: Ensemble, is_split: Array) -> Ints:
    """The leaves' nodes, in an order that gives no root two children with the same number.

    onnxruntime 1.21 to 1.23 take such a root for a leaf, though one child is a leaf and the other
    a split (microsoft/onnxruntime issue 24679). So the leaves of those roots come first. Tree t's
    then has a number of at most t, and the split beside it a number above t.
    """
    roots = ensemble.roots
    left, right = (roots + ensemble.nodes[side][roots] for side in ("left", "right"))
    first = np.where(is_split[left], right, left)[is_split[left] != is_split[right]]
    is_later = ~is_split
    is_later[first] = False
    return np.concatenate([first, np.flatnonzero(is_later)], dtype=np.int32)


def _children(ensemble: Ensemble, is_split: Array, leaves: Ints, mirrored: Array) -> list[bytes]:
    """ONNX numbers the splits and the leaves apart, across all the trees."""
    ids = is_split.cumsum(dtype=np.int32) - 1
    attributes = _ints("tree_roots", ids[ensemble.roots])
    ids[leaves] = np.arange(len(leaves), dtype=np.int32)
    first = np.repeat(ensemble.roots.astype(np.int32), ensemble.sizes // 2)
    left, right = (ensemble.nodes[side][is_split] + first for side in ("left", "right"))
    for side, goes_right in (("true", mirrored), ("false", ~mirrored)):
        child = np.where(goes_right, right, left)
        attributes += _ints(f"nodes_{side}nodeids", ids[child])
        attributes += _ints(f"nodes_{side}leafs", ~is_split[child])
    return attributes


def _ints(name: str, values: Array) -> list[bytes]:
    head = AttributeProto(name=name, type=AttributeProto.INTS).SerializeToString()
    packed = wire.field(AttributeProto.INTS_FIELD_NUMBER, wire.varints(values))
    return wire.field(NodeProto.ATTRIBUTE_FIELD_NUMBER, head, *packed)


def _tensor(name: str, values: Array) -> list[bytes]:
    head = AttributeProto(name=name, type=AttributeProto.TENSOR).SerializeToString()
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = wire.field(
        AttributeProto.T_FIELD_NUMBER,
        TensorProto(data_type=kind, dims=values.shape).SerializeToString(),
        *wire.field(TensorProto.RAW_DATA_FIELD_NUMBER, values.tobytes()),
    )
    return wire.field(NodeProto.ATTRIBUTE_FIELD_NUMBER, head, *tensor)
