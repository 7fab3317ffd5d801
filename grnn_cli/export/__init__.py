"""Export of a model as a file that runs without grnn-cli, from its computation graph."""
