"""Output formats: terminal, text, HTML, images and Excel workbooks."""
