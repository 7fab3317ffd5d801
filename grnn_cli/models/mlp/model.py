"""The adapter that gives a trained network the `Model` interface."""

from itertools import pairwise

import numpy as np

from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import Model, TrainingSet
from grnn_cli.models.mlp.network import Architecture, Network
from grnn_cli.serializable import serializable


@serializable("Perceptron")
class MlpModel(Model):
    """A multilayer perceptron."""

    network: Network

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.network.predict(x)

    def to_graph(self, x: Node) -> Node:
        architecture = self.network.architecture
        *hidden_layers, output_layer = self._split_layers()
        x = nodes.take(x, self.network.input_columns)
        for layer in hidden_layers:
            pre_activations = nodes.apply_dense_layer(layer[:, :-1], layer[:, -1], x)
            x = nodes.apply(architecture.activation, pre_activations).with_name("hidden layer")
        if architecture.loss != "classes":
            return nodes.apply_dense_layer(output_layer[:, :-1], output_layer[:, -1], x)
        output_layer = np.pad(output_layer, [(0, 1), (0, 0)])  # the last class has the logit 0
        return nodes.softmax(nodes.apply_dense_layer(output_layer[:, :-1], output_layer[:, -1], x))

    def _split_layers(self) -> list[np.ndarray]:
        """Return each layer's weights as (units, fan-in + 1), with the biases last."""
        sizes = self.network.architecture.layer_sizes
        shapes = [(size, fan_in + 1) for fan_in, size in pairwise(sizes)]
        layers = np.split(self.network.weights, np.cumsum(np.prod(shapes, axis=1))[:-1])
        return [layer.reshape(shape) for layer, shape in zip(layers, shapes, strict=True)]


def build_architecture(
    training: TrainingSet, input_count: int, hidden_sizes: tuple[int, ...], activation: str
) -> Architecture:
    """Return an architecture with the outputs and the loss that the task of `training` needs."""
    if training.is_classification:
        sizes = (input_count, *hidden_sizes, training.y.shape[1] - 1)
        return Architecture(sizes, activation, loss="classes")
    return Architecture(
        (input_count, *hidden_sizes, training.y.shape[1]), activation, loss="squared"
    )
