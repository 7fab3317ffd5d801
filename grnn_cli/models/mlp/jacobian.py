"""The Jacobian of an MLP in factored form."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Jacobian:
    """J has a row for each pair of an output and a data row, and a column for each weight.

    An entry is the delta of a unit times the input of that weight. Storing these two factors makes
    JJᵀ cost time in proportion to the number of units instead of the number of weights.
    """

    # For each layer: its inputs (rows, fan-in + 1), ending in 1; its deltas (outputs, rows, units).
    layers: list[tuple[np.ndarray, np.ndarray]]

    @property
    def _output_shape(self) -> tuple[int, int]:
        _, deltas = self.layers[0]
        return deltas.shape[0], deltas.shape[1]

    def multiply(self, vector: np.ndarray) -> np.ndarray:
        """Return J @ `vector`."""
        product = np.zeros(self._output_shape)
        start = 0
        for inputs, deltas in self.layers:
            stop = start + inputs.shape[1] * deltas.shape[2]
            pre_activations = inputs @ vector[start:stop].reshape(-1, inputs.shape[1]).T
            product = product + np.einsum("kru,ru->kr", deltas, pre_activations)
            start = stop
        return product.ravel()

    def multiply_transposed(self, vector: np.ndarray) -> np.ndarray:
        """Return Jᵀ @ `vector`."""
        by_output = vector.reshape(self._output_shape)
        products = [
            np.einsum("kru,kr->ur", deltas, by_output) @ inputs for inputs, deltas in self.layers
        ]
        return np.concatenate(products, axis=None)

    def compute_row_gram(self) -> np.ndarray:
        """Return JJᵀ."""
        output_count, row_count = self._output_shape
        gram = np.zeros((output_count, row_count, output_count, row_count))
        for inputs, deltas in self.layers:
            flat_deltas = deltas.reshape(output_count * row_count, -1)
            # The copies avoid NumPy's symmetric product, which is slow to mirror its triangle.
            layer_gram = (flat_deltas @ flat_deltas.T.copy()).reshape(gram.shape)
            layer_gram *= (inputs @ inputs.T.copy())[:, None]
            gram += layer_gram
        return gram.reshape(output_count * row_count, -1)
