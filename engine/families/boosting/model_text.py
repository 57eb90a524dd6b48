"""Reading the trees from LightGBM's model text, which is far quicker than its JSON."""

import re
from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from engine.families.boosting.recoding import Recoding
from engine.families.trees.ensemble import NODE

# Bits of a split's `decision_type`.
_DEFAULT_LEFT, _MET_NAN = 2, 8


def read_trees(text: str, recodings: Sequence[Recoding], copies: int) -> list[Array]:
    """Each tree's splits and then its leaves. LightGBM had `copies` features for each column."""

    def numbers(name: str, kind: type) -> Array:
        """Those of all the trees, end to end."""
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), kind)

    leaf_counts = numbers("num_leaves", int)
    split_counts = leaf_counts - 1
    counts = np.column_stack([split_counts, leaf_counts]).ravel()
    is_split = np.repeat(np.resize([True, False], len(counts)), counts)
    nodes = np.zeros(len(is_split), NODE)
    nodes["feature"], nodes["number"][~is_split] = -1, numbers("leaf_value", float)

    columns, copy = np.divmod(numbers("split_feature", int), copies)
    kinds, thresholds = numbers("decision_type", int), numbers("threshold", float)
    # In a column where LightGBM met no NaN, it takes one for zero.
    missing_left = np.where(kinds & _MET_NAN, kinds & _DEFAULT_LEFT, thresholds >= 0)
    for column in np.unique(columns):
        own = columns == column
        thresholds[own] = recodings[column].restore(copy[own], thresholds[own])
    nodes["feature"][is_split], nodes["number"][is_split] = columns, thresholds
    nodes["missing_left"][is_split] = missing_left

    first_leaf = np.repeat(split_counts, split_counts)
    for side in ("left", "right"):
        # Leaf i is written as −1 − i.
        children = numbers(f"{side}_child", int)
        nodes[side][is_split] = np.where(children < 0, first_leaf - 1 - children, children)
    return np.split(nodes, np.cumsum(split_counts + leaf_counts)[:-1])
