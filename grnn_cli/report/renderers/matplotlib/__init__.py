"""Charts as image files, drawn by Matplotlib."""
