"""A polynomial's scores as ONNX nodes, with as few rows × terms held as can be."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Floats
from engine.data.dense_inputs import DenseInputs
from engine.data.encoders.category import CategoryEncoder
from engine.families.polynomial import monomials
from engine.families.polynomial.basis import Basis
from engine.families.polynomial.terms import Terms
from schemas.transforms import CategoryColumn

if TYPE_CHECKING:
    from engine.export.graph import Graph


def score_nodes(graph: "Graph", basis: Basis, degree: int, weights: Floats) -> str:
    """A row of scores for each example."""
    terms, add = basis.terms.up_to(degree), partial(graph.op, "Add")
    categories = [column for column in basis.columns if isinstance(column, CategoryColumn)]
    parts = []
    for column, span in zip(categories, terms.category_spans, strict=True):
        # A category's weight is looked up. The last row is for values that have no indicator.
        table = np.pad(weights[:, span].T, [(0, 1), (0, 0)])
        parts.append(
            graph.op("Gather", graph.constant(table), CategoryEncoder(column).export_codes(graph))
        )
    if terms.numbers:
        parts.append(graph.op("Transpose", reduce(add, _number_scores(graph, terms, weights))))
    return reduce(add, parts, graph.constant(weights[:, 0]))


def _number_scores(graph: "Graph", terms: Terms, weights: Floats) -> Iterator[str]:
    """With a row for each term, picking terms copies whole rows, which is fast."""

    def times(factors: Floats, values: str) -> str:
        return graph.op("MatMul", graph.constant(factors), values)

    def picked(values: str, rows: object) -> str:
        return graph.op("Gather", values, graph.ints(rows))

    variables, indicators = len(terms.numbers), terms.hinges_start - terms.indicators_start
    numbers = graph.op("Transpose", DenseInputs.load(terms.numbers).export(graph))
    if indicators:
        flags = picked(numbers, variables + np.arange(indicators))
        yield times(weights[:, terms.indicators_start : terms.hinges_start], flags)
        numbers = picked(numbers, np.arange(variables))
    numbers = graph.op("Sub", numbers, graph.constant(terms.mean[:, None]))
    numbers = graph.op("Div", numbers, graph.constant(terms.scale[:, None]))
    if len(terms.knots):
        moved = graph.op("Sub", picked(numbers, terms.bent), graph.constant(terms.knots[:, None]))
        hinges = graph.op("Max", moved, graph.constant(0))
        yield times(weights[:, terms.hinges_start : terms.powers_start], hinges)

    powers, recipe = weights[:, terms.powers_start :], monomials.recipe(variables, terms.degree)
    yield times(powers[:, :variables], numbers)
    below = numbers
    for start in range(0, len(recipe), variables):
        steps = recipe[start : start + variables]
        sources = [np.arange(s.start, s.stop) - steps[0][1].start for _, s, _ in steps]
        firsts = np.repeat(np.arange(variables), list(map(len, sources)))
        rests, own = np.concatenate(sources), powers[:, steps[0][2].start : steps[-1][2].stop]
        if start + variables == len(recipe) and len(weights) * variables < len(rests):
            # The top degree is never built: Σᵢ xᵢ·(its weights times the degree below).
            spread = np.zeros((len(weights), variables, len(sources[0])))
            spread[:, firsts, rests] = own
            products = graph.op("Mul", times(spread, below), numbers)
            yield graph.op("ReduceSum", products, graph.ints([1]), keepdims=0)
        else:
            below = graph.op("Mul", picked(numbers, firsts), picked(below, rests))
            yield times(own, below)
