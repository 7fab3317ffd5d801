"""Presentation of results: `content` decides what is shown, and `renderers` how."""
