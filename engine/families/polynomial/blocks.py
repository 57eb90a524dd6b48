"""A few thousand rows of terms at a time, so that memory does not grow with rows × terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Array, Ints


@dataclass(frozen=True)
class Block:
    """The terms of the rows at `span`."""

    span: slice
    # A row for each term and a column for each example.
    dense: Array
    # Where categories are many: the leading terms, as a SciPy CSR matrix with a row an example.
    sparse: Any = None

    @property
    def dense_start(self) -> int:
        return 0 if self.sparse is None else int(self.sparse.shape[1])

    def scores(self, weights: Array) -> Array:
        """A row for each row of weights, which may stop short of the last terms."""
        start = self.dense_start
        scores: Array = weights[:, start:] @ self.dense[: weights.shape[1] - start]
        if start:
            scores += (self.sparse @ weights[:, :start].T).T
        return scores

    def sums(self, factors: Array) -> Array:
        """For each row of factors, every term's weighted sum over the examples."""
        sums: Array = factors @ self.dense.T
        if self.sparse is None:
            return sums
        return np.hstack([(self.sparse.T @ factors.T).T, sums])

    def add_gram(self, gram: Array) -> None:
        """Add the sum over the examples of each product of two terms."""
        start = self.dense_start
        gram[start:, start:] += self.dense @ self.dense.T
        if start:
            across = self.sparse.T.tocsr()
            mixed = across @ self.dense.T
            gram[:start, :start] += (across @ self.sparse).toarray()
            gram[:start, start:] += mixed
            gram[start:, :start] += mixed.T

    def weighted(self, factors: Array, examples: Ints | None) -> "Block":
        """Each example times its factor, keeping only `examples` if those are given."""
        dense, sparse = self.dense, self.sparse
        if examples is not None:
            dense, factors = dense.take(examples, axis=1), factors[examples]
            sparse = None if sparse is None else sparse[examples]
        if sparse is not None:
            data = sparse.data * np.repeat(factors, np.diff(sparse.indptr))
            sparse = type(sparse)((data, sparse.indices, sparse.indptr), sparse.shape)
        return Block(self.span, dense * factors, sparse)

    def full(self) -> Array:
        """Every term, laid out as `dense`."""
        if self.sparse is None:
            return self.dense
        return np.vstack([self.sparse.T.toarray(), self.dense])


def one_hot(positions: Ints, width: int) -> Any:
    """Ones in column 0 and at each example's `positions`, which has a row for each category."""
    from scipy.sparse import csr_array

    indices = np.zeros((positions.shape[1], len(positions) + 1), np.int32)
    indices[:, 1:] = positions.T
    data = (indices > 0).astype(np.float64)
    data[:, 0] = 1
    starts = np.arange(0, indices.size + 1, indices.shape[1], dtype=np.int32)
    return csr_array((data.ravel(), indices.ravel(), starts), (len(indices), width))
