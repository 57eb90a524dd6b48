"""A stored graph, ready to run."""

from collections.abc import Mapping

import numpy as np
import onnxruntime

from engine.arrays import Array, Floats
from engine.data.terms import terms
from schemas.transforms import ModelCard, ModelInput

# The graph pads each row of text to the longest, with a vector of weights for every term.
_TEXT_BLOCK_ROWS = 32


class Model:
    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # A pool of threads or an arena for each cached model would outweigh the model.
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        card = self._session.get_modelmeta().custom_metadata_map["modelpick"]
        self.card = ModelCard.model_validate_json(card)
        # A session takes a few times its file's size, and more for trees.
        self.bytes = (14 if b"TreeEnsemble" in graph else 4) * len(graph) + 2**20
        # The widest matrix on the way has a column for each term, or for each tree and label.
        width = max(min(len(graph) // 8, 2**11), 100 * len(self.card.labels or ()))
        self.block_rows = min(2**11, 2**21 // width + 1)
        if any(column.column for column in self.card.inputs):
            self.block_rows = min(self.block_rows, _TEXT_BLOCK_ROWS)

    def run(self, columns: Mapping[str, Array]) -> list[Array]:
        """The graph's outputs: a prediction for each row, or its label and its probabilities."""
        blocks = []
        for start in range(0, len(next(iter(columns.values()))), self.block_rows):
            rows = slice(start, start + self.block_rows)
            feeds = {each.name: _feed(each, columns, rows) for each in self.card.inputs}
            blocks.append(self._session.run(None, feeds))
        return [np.concatenate(output) for output in zip(*blocks, strict=True)]

    def predict(self, columns: Mapping[str, Array]) -> Floats:
        """A number for each row, or a probability for each row and label."""
        return self.run(columns)[-1]


def _feed(wanted: ModelInput, columns: Mapping[str, Array], rows: slice) -> Array:
    if wanted.column is None:
        return columns[wanted.name][rows]
    cells = columns[wanted.column][rows]
    return np.array([[terms(cell, wanted.characters)] for cell in cells], object)
