"""A polynomial's scores as ONNX nodes, with as few rows × terms held as can be."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from engine.arrays import Floats
from engine.export.graph import Graph
from engine.families.polynomial import monomials
from engine.families.polynomial.terms import Terms


def score_nodes(graph: Graph, terms: Terms, coefficients: Floats) -> str:
    """A row of scores for each example."""
    add, parts = partial(graph.op, "Add"), []
    for position, span in zip(terms.one_hots, terms.one_hot_spans, strict=True):
        # A one-hot coefficient is looked up. The last row is for values that have no indicator.
        table = graph.constant(np.pad(coefficients[:, span].T, [(0, 1), (0, 0)]))
        parts.append(graph.op("Gather", table, terms.inputs.encoders[position].export_codes(graph)))
    if terms.others.encoders:
        parts.append(graph.op("Transpose", reduce(add, _other_scores(graph, terms, coefficients))))
    return reduce(add, parts, graph.constant(coefficients[:, 0]))


def _other_scores(graph: Graph, terms: Terms, coefficients: Floats) -> Iterator[str]:
    """With a row for each term, picking terms copies whole rows, which is fast."""

    def times(factors: Floats, values: str) -> str:
        return graph.op("MatMul", graph.constant(factors), values)

    def picked(values: str, rows: object) -> str:
        return graph.op("Gather", values, graph.ints(rows))

    variables, indicators = len(terms.mean), terms.others.width.indicators
    numbers = graph.op("Transpose", terms.others.export(graph))
    if indicators:
        flags = picked(numbers, variables + np.arange(indicators))
        yield times(coefficients[:, terms.indicators_start : terms.hinges_start], flags)
        if not variables:
            return
        numbers = picked(numbers, np.arange(variables))
    numbers = graph.op("Sub", numbers, graph.constant(terms.mean[:, None]))
    numbers = graph.op("Div", numbers, graph.constant(terms.scale[:, None]))
    if len(terms.knots):
        moved = graph.op("Sub", picked(numbers, terms.bent), graph.constant(terms.knots[:, None]))
        hinges = graph.op("Max", moved, graph.constant(0))
        yield times(coefficients[:, terms.hinges_start : terms.powers_start], hinges)

    powers = coefficients[:, terms.powers_start :]
    yield times(powers[:, :variables], numbers)
    below, recipe = numbers, monomials.recipe(variables, terms.degree)
    for start in range(0, len(recipe), variables):
        # Each monomial of this degree is its first variable times one of the degree below.
        _, sources, targets = zip(*recipe[start : start + variables], strict=True)
        lower = [np.arange(each.start, each.stop) - sources[0].start for each in sources]
        firsts = np.repeat(np.arange(variables), [len(each) for each in lower])
        rests, own = np.concatenate(lower), powers[:, targets[0].start : targets[-1].stop]
        is_top = start + variables == len(recipe)
        if is_top and len(coefficients) * variables < len(rests):
            # The top degree is never built: Σᵢ xᵢ·(its coefficients times the degree below).
            spread = np.zeros((len(coefficients), variables, len(lower[0])))
            spread[:, firsts, rests] = own
            products = graph.op("Mul", times(spread, below), numbers)
            yield graph.op("ReduceSum", products, graph.ints([1]), keepdims=0)
        else:
            below = graph.op("Mul", picked(numbers, firsts), picked(below, rests))
            yield times(own, below)
