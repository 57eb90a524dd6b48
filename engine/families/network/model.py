"""A trained network. It predicts in float64, as its exports do."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Arrays, Floats, Ints
from engine.context import CancelCheck, never_cancelled
from engine.data.shape import output_count
from engine.data.table import Table
from engine.export.graph import Graph
from engine.families.network.examples import Coding
from engine.families.network.inputs import Inputs
from engine.families.network.keras_file import keras_file
from engine.families.network.layers import Layer, Layers, forward, log_probabilities
from schemas.artifacts import KERAS_MODEL
from schemas.transforms import Transforms


@dataclass(frozen=True)
class NetworkModel:
    inputs: Inputs
    # In float32, from the ramps to the coded target.
    trained: Layers
    coding: Coding
    classes: int

    @cached_property
    def layers(self) -> Layers:
        """From the transformed matrix to the target, or to the scores of all the classes."""
        layers = [Layer(*(each.astype(np.float64) for each in layer)) for layer in self.trained]
        layers[0] = self.inputs.ramps.on_hinges(layers[0])
        layers[-1] = self.coding.decoding(layers[-1], self.classes)
        return layers

    @property
    def parameters(self) -> int:
        return sum(kernel.size + bias.size for kernel, bias in self.trained)

    def predict(
        self, table: Table, rows: Ints, check_cancelled: CancelCheck = never_cancelled
    ) -> Floats:
        scores = np.empty((len(rows), output_count(self.classes)))
        with np.errstate(all="ignore"):
            for stretch, block in self.inputs.blocks(table, rows):
                scores[stretch] = forward(self.layers, block, check_cancelled)
            return np.exp(log_probabilities(scores)) if self.classes else scores[:, 0]

    def transforms(self) -> Transforms:
        return self.inputs.transforms

    def export(self, graph: Graph) -> str:
        values = self.inputs.export(graph)
        for depth, (kernel, bias) in enumerate(self.layers):
            if depth:
                values = graph.op("Relu", values)
            values = graph.op("Gemm", values, graph.constant(kernel), graph.constant(bias))
        return graph.link(values, self.classes)

    def files(self) -> Mapping[str, bytes]:
        return {KERAS_MODEL: keras_file(self.layers)}

    def save(self) -> Arrays:
        saved = {
            "transforms": np.frombuffer(self.transforms().model_dump_json().encode(), np.uint8),
            "present": self.coding.present,
            "target": np.array([self.coding.mean, self.coding.spread]),
        }
        for depth, (kernel, bias) in enumerate(self.trained):
            saved[f"layer{depth}"] = np.vstack([kernel, bias])
        return saved

    @classmethod
    def load(cls, saved: Arrays, depth: int, classes: int) -> "NetworkModel":
        stacks = [saved[f"layer{each}"] for each in range(depth)]
        return cls(
            Inputs(Transforms.model_validate_json(saved["transforms"].tobytes())),
            [Layer(stack[:-1], stack[-1]) for stack in stacks],
            Coding(saved["present"], *saved["target"].tolist()),
            classes,
        )
