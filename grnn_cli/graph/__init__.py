"""The computation graph in which models describe their predictions, for all export formats."""
