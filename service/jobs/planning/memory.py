"""An estimate, from the profile alone, of the memory that one worker needs for a candidate.

The factors were set against the measured peaks of whole jobs, from reading the table to the export.
"""

from dataclasses import dataclass

from schemas.candidates import Boosting, Forest, Network, Polynomial, Requested
from schemas.spec import Spec
from schemas.widths import output_count, widths
from service.jobs.planning.columns import Columns, varies

DOUBLE, SINGLE = 8, 4
# In the trees, and again while they are exported.
TREE_NODE = 128
# The stored file, its decoded columns, and what checking and splitting the rows takes.
TABLE_COPIES = 4
# Scores, probabilities, gradients and losses.
OUTPUT_COPIES = 5
# A Gram matrix, its centred and scaled forms, and what factorising it takes.
GRAM_COPIES = 6


@dataclass(frozen=True)
class Shape:
    """What a candidate is fitted on."""

    # The bytes of the raw table, which a worker holds whichever columns it fits.
    table: int
    # The rows that are not test rows.
    rows: int
    classes: int
    columns: int
    numeric: int
    indicators: int

    @property
    def width(self) -> int:
        return self.numeric + self.indicators

    @property
    def outputs(self) -> int:
        return output_count(self.classes)


class Shapes:
    """The shapes in a resolved spec, each worked out once however many candidates share it."""

    def __init__(self, spec: Spec, columns: Columns, rows: int) -> None:
        self._spec, self._columns, self._rows = spec, columns, rows
        self._known: dict[tuple[str, ...], Shape] = {}

    def of(self, candidate: Requested) -> Shape:
        own = tuple(candidate.features or ())
        if own not in self._known:
            spec, names = self._spec, own or self._spec.features or ()
            used = [self._columns[name] for name in names if varies(self._columns[name])]
            target = self._columns[spec.target]
            self._known[own] = Shape(
                DOUBLE * self._rows * len(self._columns),
                round((self._rows - target.missing) * (1 - spec.split.test)),
                target.distinct if spec.task == "classification" else 0,
                len(used),
                *widths(used),
            )
        return self._known[own]


def peak_bytes(candidate: Requested, shape: Shape) -> int:
    held = TABLE_COPIES * shape.table
    held += DOUBLE * shape.rows * (shape.columns + OUTPUT_COPIES * shape.outputs)
    match candidate:
        case Polynomial():
            return held + _polynomial(candidate, shape)
        case Network():
            return held + _network(candidate, shape)
        case Boosting():
            return held + _boosting(candidate, shape)
        case Forest():
            return held + _forest(candidate, shape)
    # `auto` sizes its own candidates to the table.
    return held


def _polynomial(candidate: Polynomial, shape: Shape) -> int:
    terms = candidate.terms(shape.numeric, shape.indicators)
    # With more terms than rows, the Gram matrix is that of the rows.
    matrices = GRAM_COPIES * min(terms, shape.rows) ** 2
    # Otherwise ridge adds up blocks of rows. Logistic regression passes over the terms many times.
    copies = 3 if terms > shape.rows else 1 if shape.classes else 0
    return DOUBLE * (matrices + shape.rows * (shape.width + copies * terms))


def _network(candidate: Network, shape: Shape) -> int:
    inputs = candidate.inputs(shape.numeric, shape.indicators)
    # Weights, gradients, Adam's two moments, the best weights so far, and the exports in doubles.
    state = 11 * candidate.parameters(inputs, shape.outputs)
    activations = 2 * min(candidate.batch_size, shape.rows) * sum(candidate.hidden)
    return SINGLE * (shape.rows * inputs + state + activations)


def _boosting(candidate: Boosting, shape: Shape) -> int:
    leaves = min(candidate.max_leaves, shape.rows // candidate.min_leaf_rows + 1)
    nodes = candidate.iterations * shape.outputs * 2 * leaves
    return (DOUBLE + 1) * shape.rows * shape.columns + TREE_NODE * nodes


def _forest(candidate: Forest, shape: Shape) -> int:
    # A bootstrap holds 1 − 1/e of the rows, and a classifier stops at leaves of one class.
    share = (1.0 if candidate.extra_random else 0.63) * (0.3 if shape.classes else 1.0)
    rows = int(share * min(shape.rows, candidate.max_rows))
    nodes = 2 * (rows // candidate.min_leaf_rows + 1)
    # Only the tree that is growing holds a share of every class in each node.
    node_bytes = candidate.trees * TREE_NODE + DOUBLE * shape.outputs
    return (DOUBLE + SINGLE) * shape.rows * shape.columns + nodes * node_bytes
