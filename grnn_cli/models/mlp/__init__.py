"""The multilayer perceptron and its trainers: the `bp` model, and the basis of other networks."""
