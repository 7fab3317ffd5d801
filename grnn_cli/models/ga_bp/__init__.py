"""GA-BP: a genetic algorithm configures an MLP, which backpropagation then trains.

The default search tunes a Gaussian process (`genome`, `teacher`), which guides the training of the
MLP (`student`, `synthetic_samples`). `--fitness initial` searches for `initial_weights` instead.
"""
