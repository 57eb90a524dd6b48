"""A few thousand rows of terms at a time, so that memory does not grow with rows × terms."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from engine.arrays import Array, Ints


@dataclass(frozen=True)
class Block:
    """The terms of the examples at `span`."""

    span: slice
    # A row for each term and a column for each example.
    dense: Array
    # Where one-hot terms are many: the leading terms, with a row for each example.
    sparse: csr_array | None = None

    @property
    def dense_start(self) -> int:
        return 0 if self.sparse is None else int(self.sparse.shape[1])

    @property
    def nbytes(self) -> int:
        if self.sparse is None:
            return self.dense.nbytes
        return int(self.dense.nbytes + self.sparse.data.nbytes + self.sparse.indices.nbytes)

    def scores(self, coefficients: Array) -> Array:
        """A row for each row of coefficients, which may stop short of the last terms."""
        start = self.dense_start
        scores: Array = coefficients[:, start:] @ self.dense[: coefficients.shape[1] - start]
        if self.sparse is not None:
            scores += (self.sparse @ coefficients[:, :start].T).T
        return scores

    def sums(self, factors: Array) -> Array:
        """For each row of factors, every term's weighted sum over the examples."""
        sums: Array = factors @ self.dense.T
        if self.sparse is None:
            return sums
        return np.hstack([(self.sparse.T @ factors.T).T, sums])

    def add_gram(self, gram: Array, weights: Array) -> None:
        """Add the weighted sum over the examples of each product of two terms."""
        start, dense = self.dense_start, times_roots(self.dense, weights)
        gram[start:, start:] += dense @ dense.T
        if self.sparse is not None:
            weighted = self.sparse.T.tocsr()
            weighted.data *= weights[weighted.indices]
            mixed = weighted @ self.dense.T
            gram[:start, :start] += (weighted @ self.sparse).toarray()
            gram[:start, start:] += mixed
            gram[start:, :start] += mixed.T

    def full(self) -> Array:
        """Every term, laid out as `dense`."""
        if self.sparse is None:
            return self.dense
        return np.vstack([self.sparse.T.toarray(), self.dense])


def times_roots(dense: Array, weights: Array) -> Array:
    """Each example times the root of its weight, so that products of two terms are weighted."""
    return dense if (weights == 1).all() else dense * np.sqrt(weights)


def sparse_ones(positions: Ints, width: int) -> csr_array:
    """Ones in column 0 and at each example's `positions`, which has a row for each group."""
    indices = np.zeros((positions.shape[1], len(positions) + 1), np.int32)
    indices[:, 1:] = positions.T
    values = np.where(indices > 0, 1.0, 0.0)
    values[:, 0] = 1
    starts = np.arange(0, indices.size + 1, indices.shape[1], dtype=np.int32)
    return csr_array((values.ravel(), indices.ravel(), starts), (len(indices), width))
