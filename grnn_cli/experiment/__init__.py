"""Running a training command: from its configuration to an `ExperimentResult`."""
