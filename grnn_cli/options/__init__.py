"""Every option, with its conflicts, and the model registry. Nothing here imports NumPy."""
