"""Reading MATLAB .mat files."""
