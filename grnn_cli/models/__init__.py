"""Models for tabular data. A `Learner` fits a `TrainingSet` and returns an immutable `Model`."""
